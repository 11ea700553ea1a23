#!/usr/bin/env python3
"""RoI pooling as a PyTorch operator with its gradient, from the two kernels in roi_pool.wgsl.

As a script it holds the operator to torchvision's, exits with 1 if they differ, and times both.
"""

import argparse
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor

import tripod
import tripod.torch

SOURCE = Path(__file__).with_suffix(".wgsl")
FORWARD = tripod.Kernel.from_file(SOURCE, entry="forward")
BACKWARD = tripod.Kernel.from_file(SOURCE, entry="backward")


@tripod.torch.operator("tripod_examples::roi_pool", FORWARD, BACKWARD)
def roi_pool_with_argmax(
    features: Tensor, rois: Tensor, spatial_scale: float, rows: int, columns: int
) -> tripod.torch.Plan:
    if features.dim() != 4 or rois.dim() != 2 or rois.shape[1] != 5:
        raise ValueError(f"expected features [N, C, H, W] and rois [K, 5], not {features.shape} and {rois.shape}")
    images, channels, height, width = features.shape
    pooled = features.new_empty(rois.shape[0], channels, rows, columns)
    if features.numel() >= 2**31 or pooled.numel() >= 2**31:
        raise ValueError("the features or the result have too many elements for 32-bit indexes")
    argmax = torch.empty_like(pooled, dtype=torch.int32)
    sizes = {"images": images, "channels": channels, "image": (width, height), "bins": (columns, rows)}
    return tripod.torch.Plan({"sizes": sizes, "pooled": pooled, "argmax": argmax}, over=pooled.numel())


def roi_pool(
    input: Tensor, boxes: Tensor | list[Tensor], output_size: int | tuple[int, int], spatial_scale: float = 1.0
) -> Tensor:
    """Stands in for `torchvision.ops.roi_pool`, on `float32`."""
    if not isinstance(boxes, Tensor):
        boxes = torch.cat([torch.nn.functional.pad(it, (1, 0), value=image) for image, it in enumerate(boxes)])
    rows, columns = (output_size, output_size) if isinstance(output_size, int) else output_size
    pooled, _ = roi_pool_with_argmax(input, boxes, spatial_scale, rows, columns)
    return pooled


def milliseconds(work: Callable[[], object], device: torch.device) -> float:
    """The median of nine runs, after one that warms up."""
    times = []
    for _ in range(10):
        start = time.perf_counter()
        work()
        if device.type == "cuda":
            torch.cuda.synchronize(device)
        times.append(1e3 * (time.perf_counter() - start))
    return statistics.median(times[1:])


def compare(device: torch.device, count: int) -> bool:
    """Faster R-CNN's sizes: VGG-16's features of two 600 by 800 pictures, pooled to 7 by 7."""
    import torchvision

    chosen = tripod.torch.device(device)
    torch.manual_seed(0)
    features = torch.randn(2, 512, 38, 50, device=device, requires_grad=True)
    # Some boxes reach out of the picture.
    centres, sides = torch.rand(count, 2) * torch.tensor([800, 600]), 16 + 400 * torch.rand(count, 2)
    rois = torch.cat([torch.randint(2, (count, 1)), centres - sides / 2, centres + sides / 2], dim=1).to(device)
    # Whole numbers have the same sum in any order, so the gradients must be equal too.
    grad = torch.randint(-8, 9, (count, 512, 7, 7), device=device).float()

    def measure(name: str, pool: Callable[..., Tensor]) -> tuple[Tensor, Tensor]:
        pooled = pool(features, rois, 7, 1 / 16)
        forward = milliseconds(lambda: pool(features, rois, 7, 1 / 16), device)
        backward = milliseconds(lambda: torch.autograd.grad(pooled, features, grad, retain_graph=True), device)
        print(f"{name:<12}{forward:>12.3f}{backward:>13.3f}")
        return pooled, torch.autograd.grad(pooled, features, grad)[0]

    print(f"{count} boxes on {chosen.name} ({chosen.info.description})")
    print(f"{'':<12}{'forward, ms':>12}{'backward, ms':>13}")
    ours, theirs = measure("Tripod", roi_pool), measure("torchvision", torchvision.ops.roi_pool)
    wrong = [int((a != b).sum()) for a, b in zip(ours, theirs, strict=True)]
    print(f"{wrong[0]} of {ours[0].numel()} values and {wrong[1]} of {ours[1].numel()} gradients differ")
    return not any(wrong)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu", help="cpu, cuda, cuda:N, or another CPU device such as cpu:check")
    parser.add_argument("--boxes", type=int, default=256, metavar="N", help="how many boxes to pool (default: 256)")
    args = parser.parse_args()
    if args.boxes < 1:
        parser.error("--boxes must be at least 1")
    is_cuda = args.device.partition(":")[0] == "cuda"
    if is_cuda and not torch.cuda.is_available():
        sys.exit("error: PyTorch finds no CUDA GPU; `python -m tripod doctor` may say why")
    try:
        with tripod.torch.using("cpu" if is_cuda else args.device):
            agrees = compare(torch.device(args.device if is_cuda else "cpu"), args.boxes)
    except (tripod.Error, RuntimeError, ValueError, ModuleNotFoundError) as error:
        sys.exit(f"error: {error}")
    sys.exit(0 if agrees else 1)


if __name__ == "__main__":
    main()
