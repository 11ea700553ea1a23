#!/usr/bin/env python3
"""Holds the detector to transformers' DETR and torchvision's Faster R-CNN.

Usage: detection_peers.py DETECTOR [--only CHECK], where DETECTOR is the program and TRIPOD_DATA is set.

  detect       DETR's detections in three photographs, and the time that they take
  torchvision  a Faster R-CNN that torchvision trains briefly and saves as .pth
  fine-tune    DETR's AP50 on the chess set; it takes a quarter of an hour on two cores

It prints both sides' figures, and exits with 1 if one misses its target.
"""

import argparse
import collections
import contextlib
import io
import json
import math
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import huggingface_hub
import safetensors.torch
import torch
import transformers
from PIL import Image, ImageOps
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from torchvision.models.detection import fasterrcnn_resnet50_fpn
from torchvision.ops import box_convert
from torchvision.transforms.functional import to_tensor

DETR = "facebook/detr-resnet-50"
DATA = Path(os.environ["TRIPOD_DATA"])
CHESS = DATA / "detect/chess"
PHOTOS = [DATA / it for it in ["detect/reference/chelsea.png", "faces/coffee.png", "faces/astronaut.png"]]
ITERATIONS, BATCH, WARMUP = 300, 4, 30


def chess_batches(size: int) -> Iterator[list[tuple[Any, list[list[float]]]]]:
    """Endless shuffled batches of pictures with their COCO boxes, half of them mirrored."""
    truth, generator = json.loads((CHESS / "train/instances.json").read_text()), random.Random(0)
    batch = []
    while True:
        for image in generator.sample(truth["images"], len(truth["images"])):
            picture = Image.open(CHESS / "train" / image["file_name"]).convert("RGB")
            boxes = [it["bbox"] for it in truth["annotations"] if it["image_id"] == image["id"]]
            if generator.random() < 0.5:
                picture = ImageOps.mirror(picture)
                boxes = [[picture.width - x - width, y, width, height] for x, y, width, height in boxes]
            if boxes:
                batch.append((picture, boxes))
            if len(batch) == size:
                yield batch
                batch = []


def detr_detections(model: Any, processor: Any, picture: Any) -> list[dict[str, Any]]:
    with torch.inference_mode():
        outputs = model(**processor(images=picture, return_tensors="pt"))
    [found] = processor.post_process_object_detection(outputs, 0.0, [picture.size[::-1]])
    return results(found)


def results(found: dict[str, Any]) -> list[dict[str, Any]]:
    rows = zip(*(found[key].tolist() for key in ["labels", "scores", "boxes"]), strict=True)
    return [
        {"category_id": label, "score": score, "bbox": [left, top, right - left, bottom - top]}
        for label, score, (left, top, right, bottom) in rows
    ]


def scores(found: list[dict[str, Any]]) -> list[float]:
    """COCO's twelve, on the chess set's validation pictures."""
    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO(CHESS / "val/instances.json")
        scoring = COCOeval(truth, truth.loadRes(found), "bbox")
        scoring.evaluate()
        scoring.accumulate()
        scoring.summarize()
    return list(scoring.stats)


def fine_tune_transformers() -> list[float]:
    torch.manual_seed(0)
    processor = transformers.DetrImageProcessor.from_pretrained(DETR, do_resize=False)
    model = transformers.DetrForObjectDetection.from_pretrained(DETR, num_labels=1, ignore_mismatched_sizes=True)
    trained = [(name, it) for name, it in model.named_parameters() if it.requires_grad]
    groups = [
        {"params": [it for name, it in trained if "backbone" not in name], "lr": 1e-4},
        {"params": [it for name, it in trained if "backbone" in name], "lr": 1e-5},
    ]
    optimizer = torch.optim.AdamW(groups, weight_decay=1e-4, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / WARMUP, 1) * (0.1 if step >= ITERATIONS - ITERATIONS // 5 else 1)
    )
    model.train()
    for step, batch in zip(range(1, ITERATIONS + 1), chess_batches(BATCH), strict=False):
        annotations = [
            {"image_id": 0, "annotations": [{"bbox": it, "category_id": 0, "area": it[2] * it[3]} for it in boxes]}
            for _, boxes in batch
        ]
        loss = model(**processor(images=[it for it, _ in batch], annotations=annotations, return_tensors="pt")).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_([it for _, it in trained], 0.1, foreach=True)
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
        if step % 20 == 0:
            print(f"transformers, step {step}: loss {loss.item():.3f}", file=sys.stderr)
    model.eval()
    truth = json.loads((CHESS / "val/instances.json").read_text())
    [category] = truth["categories"]
    return scores(
        [
            it | {"image_id": image["id"], "category_id": category["id"]}
            for image in truth["images"]
            for it in detr_detections(model, processor, Image.open(CHESS / "val" / image["file_name"]).convert("RGB"))
        ]
    )


def run(*command: object) -> float:
    """The seconds that it takes."""
    start = time.perf_counter()
    done = subprocess.run([str(it) for it in command], capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stderr)
    return time.perf_counter() - start


def differences(ours: list[dict[str, Any]], theirs: list[dict[str, Any]]) -> tuple[float, float]:
    """The most that a score and a box's edge differ by, from each of theirs to the nearest of ours."""

    def difference(a: dict[str, Any], b: dict[str, Any]) -> tuple[float, float]:
        x, y, width, height = (p - q for p, q in zip(a["bbox"], b["bbox"], strict=True))
        return abs(a["score"] - b["score"]), max(abs(x), abs(y), abs(x + width), abs(y + height))

    nearest = [
        min(
            (difference(it, wanted) for it in ours if it["category_id"] == wanted["category_id"]),
            key=lambda it: 150 * it[0] + it[1],
            default=(math.inf, math.inf),
        )
        for wanted in theirs
    ]
    return max(it[0] for it in nearest), max(it[1] for it in nearest)


def detections_by_file(folder: Path) -> dict[str, list[dict[str, Any]]]:
    found = collections.defaultdict(list)
    for detection in json.loads((folder / "detections.json").read_text()):
        found[detection["file_name"]].append(detection)
    return found


def detect(detector: str, folder: Path) -> bool:
    processor = transformers.DetrImageProcessor.from_pretrained(DETR)
    model = transformers.DetrForObjectDetection.from_pretrained(DETR)

    def theirs(photo: Path) -> list[dict[str, Any]]:
        return detr_detections(model, processor, Image.open(photo).convert("RGB"))

    command = [detector, "detect", DETR, "--out", folder]
    run(*command, *PHOTOS)
    found, is_met = detections_by_file(folder), True
    for photo in PHOTOS:
        wanted = [it for it in theirs(photo) if it["score"] > 0.5]
        score, edge = differences(found[str(photo)], wanted)
        print(f"{photo.name}: {len(wanted)} objects, scores within {score:.6f}, boxes within {edge:.2f} pixels")
        is_met &= score <= 0.02 and edge <= 3

    def their_time(layout: Any) -> float:
        model.to(memory_format=layout)
        start = time.perf_counter()
        for photo in PHOTOS:
            theirs(photo)
        return (time.perf_counter() - start) / len(PHOTOS)

    rounds = [
        {
            "Tripod, the whole program on one photograph": run(*command, PHOTOS[0]),
            # The difference leaves out starting and loading, as transformers' time does.
            "Tripod": (run(*command, *PHOTOS, *PHOTOS) - run(*command, *PHOTOS)) / len(PHOTOS),
            "transformers": their_time(torch.contiguous_format),
            "transformers, channels last": their_time(torch.channels_last),
        }
        for _ in range(5)
    ]
    times = {name: statistics.median(it[name] for it in rounds) for name in rounds[0]}
    print(*(f"{name}: {seconds:.2f} s" for name, seconds in times.items()), sep="\n")
    return is_met and times["Tripod"] < min(times["transformers"], times["transformers, channels last"])


def faster_rcnn(detector: str, folder: Path) -> bool:
    torch.manual_seed(0)
    # Small pictures keep the training brief. The weights are then run at the default size.
    model = fasterrcnn_resnet50_fpn(
        weights_backbone=None, num_classes=2, min_size=278, max_size=416, box_batch_size_per_image=64
    )
    body = safetensors.torch.load_file(huggingface_hub.hf_hub_download("timm/resnet50.a1_in1k", "model.safetensors"))
    model.backbone.body.load_state_dict({name: it for name, it in body.items() if not name.startswith("fc.")})
    model.backbone.body.requires_grad_(False).eval()
    optimizer = torch.optim.AdamW([it for it in model.parameters() if it.requires_grad], 1e-4)
    for _, [(picture, boxes)] in zip(range(60), chess_batches(1), strict=False):
        target = {"boxes": box_convert(torch.tensor(boxes), "xywh", "xyxy"), "labels": torch.ones(len(boxes)).long()}
        torch.stack([*model([to_tensor(picture)], [target]).values()]).sum().backward()
        optimizer.step()
        optimizer.zero_grad()
    torch.save({"model": model.state_dict(), "optimizer": optimizer.state_dict()}, folder / "model.pth")

    saved, model = model.state_dict(), fasterrcnn_resnet50_fpn(weights_backbone=None, num_classes=2).eval()
    model.load_state_dict(saved)
    # As PNG, since JPEG's decoders differ by a few levels. The second is shrunk, and the first enlarged.
    photos = [folder / "small.png", folder / "large.png"]
    Image.open(CHESS / "val/val_000.jpg").save(photos[0])
    Image.open(CHESS / "val/val_001.jpg").resize((1700, 950)).save(photos[1])
    run(detector, "detect", folder / "model.pth", *photos, "--out", folder)
    found, is_met = detections_by_file(folder), True
    for photo in photos:
        with torch.inference_mode():
            ours, wanted = found[str(photo)], results(model([to_tensor(Image.open(photo))])[0])
        score, edge = differences(ours, wanted)
        print(f"{len(ours)} detections beside {len(wanted)}, scores within {score:.6f}, boxes within {edge:.3f} pixels")
        is_met &= len(ours) == len(wanted) and score <= 1e-3 and edge <= 0.1
    return is_met


def fine_tune(detector: str, folder: Path) -> bool:
    train, val = CHESS / "train/instances.json", CHESS / "val/instances.json"
    flags = f"--short-side 278 --iterations {ITERATIONS} --batch-size {BATCH} --warmup {WARMUP} --eval-every 1000"
    seconds = run(detector, "train", "--from", DETR, "--train", train, "--val", val, "--out", folder, *flags.split())
    ours = scores(json.loads((folder / "val_detections.json").read_text()))
    print(f"Tripod: AP50 {ours[1]:.3f} and AP {ours[0]:.3f}, in {seconds:.0f} s")
    start = time.perf_counter()
    theirs = fine_tune_transformers()
    print(f"transformers: AP50 {theirs[1]:.3f} and AP {theirs[0]:.3f}, in {time.perf_counter() - start:.0f} s")
    return theirs[1] > 0.5 and ours[1] >= theirs[1] - 0.05


def main() -> int:
    checks = {"detect": detect, "torchvision": faster_rcnn, "fine-tune": fine_tune}
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("detector")
    parser.add_argument("--only", choices=checks)
    arguments, missed = parser.parse_args(), []
    transformers.logging.set_verbosity_error()
    for name in [arguments.only] if arguments.only else checks:
        with tempfile.TemporaryDirectory() as folder:
            if not checks[name](arguments.detector, Path(folder)):
                missed.append(name)
    if missed:
        print("missed:", *missed)
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())
