#!/usr/bin/env python3
"""PyTorch's and numpy's side of tensors.py. Prints one line of JSON, as examples/tensor-speed does.

Usage: tensor_peers.py (numpy SIZE... | matmul SIZE... | add | train | infer | detector) [--channels-last]
"""
import json
import sys
import time
from pathlib import Path
from statistics import median

CLASSES = 1000


def milliseconds(seconds: float, work) -> float:
    """The median of the runs in `seconds`, after a quarter of that to warm up."""

    def runs(seconds: float) -> list[float]:
        times, first = [], time.perf_counter()
        while not times or time.perf_counter() - first < seconds:
            start = time.perf_counter()
            work()
            times.append((time.perf_counter() - start) * 1e3)
        return times

    runs(seconds / 4)
    return median(runs(seconds))


def mebibytes(field: str) -> float:
    words = Path("/proc/self/status").read_text().split()
    return int(words[words.index(field) + 1]) / 1024


def products(sizes: list[str], random) -> list[float]:
    pairs = ((random(size, size), random(size, size)) for size in map(int, sizes))
    return [milliseconds(0.3, lambda: a @ b) for a, b in pairs]


def resnet18(folded: bool):
    """torchvision's layers. `folded` merges each norm into its convolution, for inference."""
    from torch import nn

    def unit(inputs, outputs, kernel, stride):
        conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
        nn.init.kaiming_normal_(conv.weight, mode="fan_out")
        norm = nn.BatchNorm2d(outputs)
        return nn.utils.fuse_conv_bn_eval(conv.eval(), norm.eval()) if folded else nn.Sequential(conv, norm)

    class Block(nn.Module):
        def __init__(self, inputs, outputs):
            super().__init__()
            stride = outputs // inputs
            self.first, self.second = unit(inputs, outputs, 3, stride), unit(outputs, outputs, 3, 1)
            self.shortcut = unit(inputs, outputs, 1, stride) if stride > 1 else nn.Identity()

        def forward(self, x):
            return self.second(self.first(x).relu_()).add_(self.shortcut(x)).relu_()

    widths = [64, 64, 64, 128, 128, 256, 256, 512, 512]
    stem = [unit(3, 64, 7, 2), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1)]
    head = [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(512, CLASSES)]
    return nn.Sequential(*stem, *map(Block, widths, widths[1:]), *head)


def network_job(job: str, layout) -> float:
    import torch

    network = resnet18(folded=job == "infer").to(memory_format=layout)
    images = torch.randn(8 if job == "train" else 1, 3, 224, 224).to(memory_format=layout)
    if job == "infer":
        with torch.inference_mode():
            return milliseconds(1.0, lambda: network(images))

    optimizer = torch.optim.SGD(network.parameters(), lr=0.001, momentum=0.9, fused=True)
    labels = torch.arange(len(images))

    def step():
        loss = torch.nn.functional.cross_entropy(network(images), labels)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        assert loss.isfinite().item()

    return milliseconds(2.0, step)


def small_additions(random) -> float:
    a, b = random(16), random(16)

    def thousand():
        for _ in range(1000):
            a + b

    return milliseconds(0.3, thousand)


def main() -> None:
    job, *rest = sys.argv[1:]
    if job == "numpy":
        import numpy

        generator = numpy.random.default_rng(0)
        random = lambda *shape: generator.standard_normal(shape, numpy.float32)
    else:
        import torch

        # The first optimiser imports much more of PyTorch, which is no part of the work.
        if job in ("train", "detector"):
            torch.optim.SGD([torch.zeros(1)])
        if job == "detector":
            import detector_peer
        random = torch.randn
        layout = torch.channels_last if "--channels-last" in rest else torch.contiguous_format
    before = mebibytes("VmRSS:")
    match job:
        case "numpy" | "matmul":
            figures = products(rest, random)
        case "add":
            figures = [small_additions(random)]
        case "detector":
            figures = [milliseconds(3.0, detector_peer.training_step(layout))]
        case _:
            figures = [network_job(job, layout)]
    print(json.dumps({"figures": figures, "before": before, "peak": mebibytes("VmHWM:")}))


if __name__ == "__main__":
    main()
