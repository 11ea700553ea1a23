"""PyTorch's side of examples/tensor-speed/small.rs, under the same names."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch.nn import functional

Work = Callable[[], object]
Shape = Sequence[int]

TOKENS = (2048, 768)
IMAGES = (8, 64, 56, 56)
LONG = (1 << 22,)
MILLION = (1 << 20,)
HEADS = (1, 12, 1024, 64)


def forward(shapes: list[Shape], operation: Callable[..., Any]) -> Work:
    return partial(operation, *map(torch.randn, shapes))


def both_ways(shapes: list[Shape], operation: Callable[..., Any], parameters: Sequence[Any] = ()) -> Work:
    inputs = [torch.randn(shape, requires_grad=True) for shape in shapes]
    grad = torch.randn(operation(*inputs).shape)
    return lambda: torch.autograd.grad(operation(*inputs), [*inputs, *parameters], grad)


def batch_norm() -> Work:
    norm = torch.nn.BatchNorm2d(64)
    return both_ways([IMAGES], norm, list(norm.parameters()))


def rotary(x: Any, cos: Any, sin: Any) -> Any:
    return x * cos + torch.cat([-x[..., 32:], x[..., :32]], -1) * sin


def depthwise(images: Shape, stride: int) -> Work:
    convolve = partial(functional.conv2d, stride=stride, padding=1, groups=images[1])
    return both_ways([images, (images[1], 1, 3, 3)], convolve)


def adam() -> Work:
    parameters = [torch.randn(shape, requires_grad=True) for shape in [(256, 256), (256,)] * 32]
    for parameter in parameters:
        parameter.grad = torch.randn(parameter.shape)
    optimizer = torch.optim.AdamW(parameters, fused=True)

    def step() -> None:
        torch.nn.utils.clip_grad_norm_(parameters, 100.0, foreach=True)
        optimizer.step()

    return step


WORKLOADS: dict[str, Callable[[], Work]] = {
    "gelu*": lambda: both_ways([(2048, 3072)], functional.gelu),
    "swiglu*": lambda: both_ways([TOKENS] * 2, lambda a, b: functional.silu(a) * b),
    "bias and relu*": lambda: both_ways([TOKENS, (768,)], lambda x, b: (x + b).relu_()),
    "layer norm*": lambda: both_ways([TOKENS, (768,), (768,)], lambda x, w, b: functional.layer_norm(x, [768], w, b)),
    "rms norm*": lambda: both_ways([TOKENS, (768,)], lambda x, w: functional.rms_norm(x, [768], w, 1e-5)),
    "group norm*": lambda: both_ways([IMAGES, (64,), (64,)], lambda x, w, b: functional.group_norm(x, 8, w, b)),
    "batch norm*": batch_norm,
    "softmax*": lambda: both_ways([(4096, 1024)], lambda x: x.softmax(-1)),
    "log-softmax of channels*": lambda: both_ways([(8, 21, 96, 96)], lambda x: x.log_softmax(1)),
    "cross-entropy of 128 by 50k*": lambda: both_ways(
        [(128, 50257)], partial(functional.cross_entropy, target=torch.randint(50257, [128]))
    ),
    "binary cross-entropy*": lambda: both_ways(
        [MILLION], partial(functional.binary_cross_entropy_with_logits, target=torch.rand(MILLION))
    ),
    "dropout*": lambda: both_ways([TOKENS], partial(functional.dropout, p=0.1)),
    "causal attention, 12 by 1024 by 64*": lambda: both_ways(
        [HEADS] * 3, partial(functional.scaled_dot_product_attention, is_causal=True)
    ),
    "rotary embedding": lambda: forward([HEADS, (1024, 64), (1024, 64)], rotary),
    "eight elementwise operations on 4M": lambda: forward(
        [LONG] * 2, lambda a, b: (((a * b + 1).abs().sqrt() - a) * 0.5).tanh() + b
    ),
    "add of 4M": lambda: forward([LONG] * 2, torch.add),
    "power of 1M": lambda: forward([MILLION], lambda x: x.abs().pow(2.2)),
    "sum of 4M": lambda: forward([LONG], torch.sum),
    "sum of columns": lambda: forward([TOKENS], lambda x: x.sum(0)),
    "variance of rows": lambda: forward([TOKENS], lambda x: x.var(1, keepdim=True)),
    "argmax of 128 by 50k": lambda: forward([(128, 50257)], lambda x: x.argmax(1)),
    "transpose of 2048 by 2048": lambda: forward([(2048, 2048)], lambda x: x.t().contiguous()),
    "transpose to channels last": lambda: forward([IMAGES], lambda x: x.permute(0, 2, 3, 1).contiguous()),
    "transpose of heads": lambda: forward([HEADS], lambda x: x.transpose(1, 2).contiguous()),
    "depthwise 3x3 on 56 by 56*": lambda: depthwise(IMAGES, 1),
    "depthwise 3x3 on 14 by 14*": lambda: depthwise((8, 384, 14, 14), 1),
    "depthwise 3x3 with stride 2*": lambda: depthwise(IMAGES, 2),
    "one-row linear": lambda: forward([(1, 768), (3072, 768), (3072,)], functional.linear),
    "embedding*": lambda: both_ways([(8192, 768)], partial(functional.embedding, torch.randint(8192, [2048]))),
    "topk 50 of 50k": lambda: forward([(50257,)], lambda x: x.topk(50)),
    "topk 50 of 32 by 50k": lambda: forward([(32, 50257)], lambda x: x.topk(50)),
    "sort of 1M": lambda: forward([MILLION], lambda x: x.sort(stable=True)),
    "nonzero of 1M": lambda: (torch.randn(MILLION) > 0).nonzero,
    "cumsum of 1M": lambda: forward([MILLION], lambda x: x.cumsum(0)),
    "randn of 1M": lambda: partial(torch.randn, MILLION),
    "AdamW with clipping, 64 parameters": adam,
}
