#!/usr/bin/env python3
"""Times `tripod bench --tensors BATCH --mixed-precision`, and then the same work in PyTorch.

Usage: gpu_peer.py TRIPOD DEVICE BATCH, where TRIPOD is the command. PyTorch takes `mps` for a wgpu device.
It prints Tripod's speed as a share of PyTorch's, and exits with 1 if one is under its target for a GPU.
"""

import json
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from statistics import median
from typing import Any

import torch
from torch import nn
from torch.nn import functional

RUNS = 9
Work = Callable[[], object]


def matmul(dtype: Any, batch: int) -> Work:
    a, b = torch.randn(2, 64 * batch, 64 * batch, dtype=dtype)
    return lambda: a @ b


def add(batch: int) -> Work:
    a, b = torch.randn(2, batch, 1 << 20)
    return lambda: a + b


def training_step(optimizer: Any, loss: Callable[[], Any]) -> Work:
    kind = torch.get_default_device().type
    scaler = torch.amp.GradScaler(kind, init_scale=1024.0)

    def step() -> object:
        with torch.autocast(kind, torch.float16):
            value = loss()
        scaler.scale(value).backward()
        scaler.step(optimizer)
        scaler.update()
        optimizer.zero_grad()
        return value.item()

    return step


def resnet50_step(layout: Any, batch: int) -> Work:
    def unit(inputs: int, outputs: int, kernel: int, stride: int = 1) -> Any:
        return nn.Sequential(
            nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False), nn.BatchNorm2d(outputs)
        )

    stem, head, blocks, inputs = unit(3, 64, 7, 2), nn.Linear(2048, 1000), [], 64
    for width, count in [(64, 3), (128, 4), (256, 6), (512, 3)]:
        for at in range(count):
            stride = 2 if at == 0 and width > 64 else 1
            shortcut = unit(inputs, 4 * width, 1, stride) if at == 0 else nn.Identity()
            units = [unit(inputs, width, 1), unit(width, width, 3, stride), unit(width, 4 * width, 1), shortcut]
            blocks.append(nn.ModuleList(units))
            inputs = 4 * width
    network = nn.ModuleList([stem, *blocks, head]).to(memory_format=layout)
    images, labels = torch.randn(batch, 3, 224, 224).to(memory_format=layout), torch.arange(batch) % 1000

    def loss() -> Any:
        x = functional.max_pool2d(stem(images).relu_(), 3, 2, 1)
        for first, second, third, shortcut in blocks:
            x = third(second(first(x).relu_()).relu_()).add_(shortcut(x)).relu_()
        return functional.cross_entropy(head(x.mean((2, 3))), labels)

    return training_step(torch.optim.SGD(network.parameters(), lr=0.001, momentum=0.9, fused=True), loss)


def distilgpt2_step(batch: int) -> Work:
    count, length, width = -(-batch // 8), 64 * min(batch, 8), 768
    tokens, positions, last_norm = nn.Embedding(50257, width), nn.Embedding(1024, width), nn.LayerNorm(width)
    sizes = [(width, 3 * width), (width, width), (width, 4 * width), (4 * width, width)]
    blocks = [
        nn.ModuleList([nn.LayerNorm(width), nn.LayerNorm(width), *(nn.Linear(*size) for size in sizes)])
        for _ in range(6)
    ]
    network = nn.ModuleList([tokens, positions, last_norm, *blocks])
    text = (torch.arange(count * (length + 1)) * 7919 % 50257).reshape(count, length + 1)

    def loss() -> Any:
        x = tokens(text[:, :-1]) + positions.weight[:length]
        for first_norm, second_norm, qkv, attended, up, down in blocks:
            heads = qkv(first_norm(x)).view(count, length, 3, 12, -1).permute(2, 0, 3, 1, 4)
            x = x + attended(functional.scaled_dot_product_attention(*heads, is_causal=True).transpose(1, 2).flatten(2))
            x = x + down(functional.gelu(up(second_norm(x)), approximate="tanh"))
        return functional.cross_entropy((last_norm(x) @ tokens.weight.T).flatten(0, 1), text[:, 1:].flatten())

    return training_step(torch.optim.AdamW(network.parameters(), lr=1e-4, weight_decay=0.01, fused=True), loss)


# Each with its target, and its forms, of which PyTorch's fastest counts.
JOBS: dict[str, tuple[float, list[Callable[[int], Work]]]] = {
    "matmul_f32": (0.8, [partial(matmul, torch.float32)]),
    "matmul_f16": (0.5, [partial(matmul, torch.float16)]),
    "add": (0.9, [add]),
    "distilgpt2_step": (0.7, [distilgpt2_step]),
    "resnet50_step": (0.7, [partial(resnet50_step, it) for it in (torch.contiguous_format, torch.channels_last)]),
}


def milliseconds(device: torch.device, work: Work) -> float:
    """The median wall time, each run with its wait, after three that let cuDNN choose."""
    times = []
    for _ in range(3 + RUNS):
        start = time.perf_counter()
        work()
        getattr(torch, device.type).synchronize(*([device] if device.type == "cuda" else []))
        times.append(time.perf_counter() - start)
    return median(times[3:]) * 1e3


def main() -> None:
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    tripod, name, batch = sys.argv[1:]
    command = [tripod, "bench", "--device", name, "--tensors", batch, "--mixed-precision", "--json"]
    ours = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)["tensors_ms"]
    device = torch.device("mps" if name.startswith("wgpu") else name)
    torch.set_default_device(device)
    torch.backends.cudnn.benchmark = True
    print(f"PyTorch {torch.__version__} on {device}")
    print(f"{'':<16}{'Tripod':>13}{'PyTorch':>13}{'speed':>8}{'target':>8}")
    has_missed = False
    for job, (target, forms) in JOBS.items():
        theirs = min(milliseconds(device, form(int(batch))) for form in forms)
        speed = theirs / ours[job]
        has_missed |= speed < target
        verdict = "met" if speed >= target else "MISSED"
        print(f"{job:<16}{ours[job]:>10.3f} ms{theirs:>10.3f} ms{speed:>8.2f}{target:>8.1f}  {verdict}", flush=True)
    sys.exit(int(has_missed))


if __name__ == "__main__":
    main()
