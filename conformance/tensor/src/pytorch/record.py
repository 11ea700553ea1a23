#!/usr/bin/env python3
"""Writes results.txt, which holds what PyTorch and transformers give for the cases in mod.rs.

A line has a case, a key, a shape and numbers. Those of an output are its values, and those of an input or a
parameter are its gradient. Inputs, parameters and the outputs' gradients come from `pattern`.
"""

import math
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import nn
from torch.nn import functional as F
from transformers.models.gptj import modeling_gptj as gptj
from transformers.models.llama import modeling_llama as llama

LINES = [f"# Written by record.py, with torch {torch.__version__} and transformers {transformers.__version__}."]


def pattern(shape: Any, seed: int) -> Any:
    """Sixteenths from -1.5 to 1.5, which every type of float holds."""
    at = torch.arange(math.prod(shape)) + 17 * seed
    return (((at**3 + 7 * at) % 251 % 49 - 24).double() / 16).reshape(shape)


def write(case: str, key: str, shape: Any, values: Any) -> None:
    assert values.isfinite().all(), (case, key)
    numbers = " ".join(f"{it + 0.0:.7g}" for it in values.flatten().tolist())
    LINES.append(f"{case} {key} {'x'.join(map(str, shape))} {numbers}")


def record(case: str, shapes: list[list[int]], run: Callable[..., Any], layer: Any = None) -> None:
    """Runs in float64. `run` gives one tensor or several."""
    leaves = [("input", pattern(shape, at).requires_grad_()) for at, shape in enumerate(shapes)]
    for name, parameter in layer.double().named_parameters() if layer else []:
        parameter.data = pattern(parameter.shape, len(leaves)) / 2
        leaves.append((name, parameter))
    outputs = run(*(it for key, it in leaves if key == "input"))
    outputs = [outputs] if torch.is_tensor(outputs) else outputs
    torch.autograd.backward(outputs, [pattern(it.shape, 100 + at) for at, it in enumerate(outputs)])
    for output in outputs:
        write(case, "output", output.shape, output)
    for key, leaf in leaves:
        write(case, key, leaf.shape, torch.zeros_like(leaf) if leaf.grad is None else leaf.grad)


def module(case: str, shape: list[int], layer: Any) -> None:
    record(case, [shape], layer, layer)


def operations() -> None:
    record("gelu_tanh", [[40]], lambda x: F.gelu(x * 4, approximate="tanh"))
    record("triangles", [[2, 3, 4]], lambda x: [x.tril(), x.tril(-1), x.triu(2)])
    record("pad_reflect", [[2, 3, 4]], lambda x: F.pad(x, (3, 0, 1, 2), mode="reflect"))
    # In the last, a window that would start in the padding is left out, and another is larger than the input.
    for name, pool in [("max_pool", F.max_pool2d), ("avg_pool", F.avg_pool2d)]:
        for at, (kernel, stride, padding) in enumerate([(3, 2, 0), (3, 2, 1), ((2, 7), (2, 3), (1, 0))]):
            record(
                f"{name}.{at}",
                [[1, 5, 6]],
                partial(pool, kernel_size=kernel, stride=stride, padding=padding, ceil_mode=True),
            )


def grid_samples() -> None:
    for mode, padding, aligns in product(["bilinear", "nearest"], ["zeros", "border", "reflection"], [False, True]):
        sample = partial(F.grid_sample, mode=mode, padding_mode=padding, align_corners=aligns)
        record(f"grid_sample.{mode}.{padding}.{int(aligns)}", [[2, 2, 3, 5], [2, 3, 3, 2]], sample)
    far = partial(F.grid_sample, padding_mode="reflection", align_corners=False)
    record("grid_sample.far", [[1, 1, 3, 5], [1, 3, 3, 2]], lambda x, grid: far(x, grid * 8))
    record("grid_sample.one_row", [[1, 1, 1, 3], [1, 2, 3, 2]], partial(far, align_corners=True))


def convolutions_and_norms() -> None:
    module("conv1d", [2, 4, 9], nn.Conv1d(4, 6, 3, stride=2, padding=3, dilation=2, groups=2))
    module("conv1d.unbatched", [2, 5], nn.Conv1d(2, 3, 2, bias=False))
    module("transposed", [2, 4, 2, 3], nn.ConvTranspose2d(4, 2, (3, 2), (2, 3), (1, 0), (1, 2), groups=2))
    module("transposed.dilated", [2, 3, 2], nn.ConvTranspose2d(2, 3, 2, (1, 2), 1, 2, bias=False, dilation=3))
    module("transposed.wide", [1, 10, 2, 2], nn.ConvTranspose2d(10, 8, (1, 2), 2))
    module("group_norm", [2, 6, 3], nn.GroupNorm(2, 6))
    module("rms_norm", [3, 2, 5], nn.RMSNorm([2, 5], eps=torch.finfo(torch.float32).eps))


def attention() -> None:
    def attend(layer: Any, *inputs: Any, **masks: Any) -> Any:
        return layer(*inputs, average_attn_weights=False, **masks)

    a = nn.MultiheadAttention(4, 2)
    record(
        "multihead.bools",
        [[3, 2, 4], [5, 2, 4], [5, 2, 4], [3, 5], [2, 5]],
        lambda q, k, v, pairs, keys: attend(a, q, k, v, attn_mask=pairs > 0.5, key_padding_mask=keys > 0.5),
        a,
    )
    b = nn.MultiheadAttention(4, 2, kdim=3, vdim=5, batch_first=True)
    record(
        "multihead.floats",
        [[2, 3, 4], [2, 4, 3], [2, 4, 5], [4, 3, 4], [2, 4]],
        lambda q, k, v, pairs, keys: attend(b, q, k, v, attn_mask=pairs, key_padding_mask=keys),
        b,
    )
    c = nn.MultiheadAttention(4, 2, bias=False)
    later = torch.ones(5, 5).triu(1).bool()
    record(
        "multihead.causal",
        [[5, 4], [5]],
        lambda x, keys: attend(c, x, x, x, attn_mask=later, key_padding_mask=keys > 0.5),
        c,
    )
    grouped = partial(F.scaled_dot_product_attention, is_causal=True, enable_gqa=True)
    record("cached", [[1, 4, 6, 2], [1, 2, 6, 2], [1, 2, 6, 3]], grouped)


def rotary() -> None:
    def halves(x: Any, positions: Any) -> Any:
        config = transformers.LlamaConfig(head_dim=6, rope_parameters={"rope_type": "default", "rope_theta": 100.0})
        return llama.apply_rotary_pos_emb(x, x, *llama.LlamaRotaryEmbedding(config)(x, torch.tensor(positions)))[0]

    def interleaved(x: Any) -> Any:
        sin, cos = gptj.create_sinusoidal_positions(5, 4)[None, 2:].chunk(2, -1)
        turned = gptj.apply_rotary_pos_emb(x[..., :4].transpose(1, 2), sin, cos).transpose(1, 2)
        return torch.cat([turned, x[..., 4:]], -1)

    record("rotary", [[1, 2, 3, 6]], partial(halves, positions=[[5, 6, 7]]))
    record("rotary.at", [[2, 2, 2, 6]], partial(halves, positions=[[0, 1], [7, 3]]))
    record("rotary.interleaved", [[1, 2, 3, 6]], interleaved)


def recurrent() -> None:
    def flat(output: Any, state: Any) -> list[Any]:
        return [output, *state]

    lstm = nn.LSTM(3, 2, 2, bidirectional=True)
    record("lstm", [[3, 2, 3], [4, 2, 2], [4, 2, 2]], lambda x, h, c: flat(*lstm(x, (h, c))), lstm)
    plain = nn.LSTM(3, 2, bias=False)
    record("lstm.unbatched", [[3, 3]], lambda x: flat(*plain(x)), plain)
    gru = nn.GRU(3, 2, 2, bidirectional=True, batch_first=True)
    record("gru", [[2, 3, 3], [4, 2, 2]], gru, gru)


def initial_values() -> None:
    """Each parameter's least and greatest first value, over many layers."""
    makers: dict[str, Callable[[], Any]] = {
        "conv1d": lambda: nn.Conv1d(8, 64, 3, groups=2),
        "transposed": lambda: nn.ConvTranspose2d(4, 64, 2, groups=2),
        "group_norm": lambda: nn.GroupNorm(2, 4),
        "rms_norm": lambda: nn.RMSNorm(4),
        "multihead": lambda: nn.MultiheadAttention(8, 2),
        "multihead.separate": lambda: nn.MultiheadAttention(8, 2, kdim=24),
        "lstm": lambda: nn.LSTM(2, 16),
        "gru": lambda: nn.GRU(2, 24),
    }
    torch.manual_seed(0)
    for case, make in makers.items():
        states = [make().state_dict() for _ in range(100)]
        for name, first in states[0].items():
            write(f"initial.{case}", name, first.shape, torch.stack(torch.stack([it[name] for it in states]).aminmax()))


if __name__ == "__main__":
    for group in [operations, grid_samples, convolutions_and_norms, attention, rotary, recurrent, initial_values]:
        group()
    Path(__file__).with_name("results.txt").write_text("\n".join(LINES) + "\n")
