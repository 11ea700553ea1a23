#!/usr/bin/env python3
"""PyTorch's side of `tripod bench --tensors BATCH`, with the same sizes and the same nine runs.

Usage: gpu_peer.py DEVICE BATCH, where DEVICE is PyTorch's name, such as cuda:0 or mps.
"""

import sys
import time
from collections.abc import Callable
from statistics import median

import torch
from tensor_peers import resnet18

RUNS = 9
Work = Callable[[], object]


def matmul(device: torch.device, batch: int) -> Work:
    a, b = torch.randn(2, 128 * batch, 128 * batch, device=device)
    return lambda: a @ b


def convolution(device: torch.device, batch: int) -> Work:
    images = torch.randn(batch, 128, 56, 56, device=device)
    filters = torch.randn(128, 128, 3, 3, device=device)
    return lambda: torch.nn.functional.conv2d(images, filters, padding=1)


def resnet18_step(device: torch.device, batch: int) -> Work:
    network = resnet18(folded=False).to(device)
    optimizer = torch.optim.SGD(network.parameters(), lr=0.001, momentum=0.9)
    images = torch.randn(batch, 3, 224, 224, device=device)
    labels = torch.arange(batch, device=device) % 1000

    def step() -> object:
        loss = torch.nn.functional.cross_entropy(network(images), labels)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return loss.item()

    return step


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
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    device, batch = torch.device(sys.argv[1]), int(sys.argv[2])
    torch.backends.cudnn.benchmark = True
    # Tripod computes in f32. PyTorch's convolutions use TF32 unless they are told not to.
    precisions = ["f32", "TF32"] if device.type == "cuda" else ["f32"]
    print(f"PyTorch {torch.__version__} on {device}")
    print(" " * 16 + "".join(f"{'wall, ' + name:>13}" for name in precisions))
    for operation in (matmul, convolution, resnet18_step):
        row = f"{operation.__name__:<16}"
        for precision in precisions:
            torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = precision == "TF32"
            row += f"{milliseconds(device, operation(device, batch)):>10.3f} ms"
        print(row, flush=True)


if __name__ == "__main__":
    main()
