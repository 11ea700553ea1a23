#!/usr/bin/env python3
"""Writes recorded.json: what torchvision and transformers give for small models.

The weights and pictures come from formulas that mod.rs repeats, so only their names and shapes are kept.
"""

import json
import os
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
import torchvision
import transformers
from PIL import Image
from torchvision.models import detection


def values(name: str, shape: list[int]) -> Any:
    bits = np.arange(np.prod(shape), dtype=np.uint32) + np.uint32(
        sum(place * it for place, it in enumerate(name.encode()))
    )
    for _ in range(2):
        bits = (bits ^ bits >> 15) * np.uint32(2654435761)
    noise = torch.from_numpy((bits >> 8).astype(np.float32) / 2**23 - 1).reshape(shape)
    if len(shape) > 1:
        return noise * (3 / np.prod(shape[1:])) ** 0.5
    # Variances are small, so that the norms' epsilon matters.
    if name.endswith("running_var"):
        return (noise / 2 + 1) * 1e-4
    if name.endswith("weight"):
        return (noise / 4 + 1) * (0.008 if "backbone" in name else 1)
    return noise / 10


def picture(width: int, height: int) -> Any:
    y, x, channel = np.mgrid[:height, :width, :3]
    return ((x // 7 * 37 + y // 5 * 59 + x * y // 9 + channel * 85) % 256).astype(np.uint8)


def rows(found: dict[str, Any], count: int) -> list[list[float]]:
    table = torch.cat([found["labels"][:, None], found["scores"][:, None], found["boxes"]], 1)
    return [[round(it, 5) for it in row] for row in table[found["scores"].argsort(descending=True)][:count].tolist()]


def faster_rcnn() -> dict[str, Any]:
    body = torchvision.models.resnet18(norm_layer=torchvision.ops.FrozenBatchNorm2d)
    stages = {f"layer{it + 1}": str(it) for it in range(4)}
    model = detection.FasterRCNN(
        detection.backbone_utils.BackboneWithFPN(body, stages, [64, 128, 256, 512], 8),
        box_head=detection.faster_rcnn.TwoMLPHead(8 * 7 * 7, 16),
        box_predictor=detection.faster_rcnn.FastRCNNPredictor(16, 3),
    ).eval()
    shapes = {name: list(it.shape) for name, it in model.state_dict().items()}
    model.load_state_dict({name: values(name, shape) for name, shape in shapes.items()})
    recorded: dict[str, Any] = {"shapes": shapes}
    for key in ["detections", "detections with an epsilon of 0"]:
        recorded[key] = rows(model([torch.from_numpy(picture(150, 31)).permute(2, 0, 1) / 255])[0], 20)
        detection._utils.overwrite_eps(model, 0.0)
    return recorded


def detr() -> dict[str, Any]:
    backbone = transformers.ResNetConfig(
        layer_type="basic", depths=[2] * 4, hidden_sizes=[64, 128, 256, 512], out_features=["stage4"]
    )
    settings: dict[str, Any] = {"d_model": 16, "num_queries": 6, "dropout": 0.0, "id2label": {0: "cat", 1: "dog"}}
    for part, layers, heads, width in [("encoder", 1, 2, 24), ("decoder", 2, 4, 20)]:
        settings |= {f"{part}_layers": layers, f"{part}_attention_heads": heads, f"{part}_ffn_dim": width}
    with tempfile.TemporaryDirectory() as folder:
        transformers.DetrForObjectDetection(
            transformers.DetrConfig(backbone_config=backbone, **settings)
        ).save_pretrained(folder)
        config, path = json.loads(Path(folder, "config.json").read_text()), Path(folder, "model.safetensors")
        shapes = {name: list(it.shape) for name, it in safetensors.torch.load_file(path).items()}
        safetensors.torch.save_file({name: values(name, shape) for name, shape in shapes.items()}, path)
        model = transformers.DetrForObjectDetection.from_pretrained(folder)

    processor = transformers.DetrImageProcessor(do_resize=False, image_mean=[0.5] * 3, image_std=[0.2, 0.3, 0.4])
    outputs = model(**processor(images=picture(100, 70), return_tensors="pt"))
    [found] = processor.post_process_object_detection(outputs, 0.05, [(70, 100)])

    objects = [[([10, 5, 40, 30], 0), ([50, 30, 45, 35], 1)], [([5, 60, 30, 40], 1)]]
    annotations = [
        {"image_id": 0, "annotations": [{"bbox": box, "category_id": label, "area": 1} for box, label in it]}
        for it in objects
    ]
    # One at a time, so that the boxes are fractions of each picture and not of the padded batch.
    pictures = [picture(100, 70), picture(60, 130)]
    labels = [
        processor(images=a, annotations=b, return_tensors="pt").labels[0]
        for a, b in zip(pictures, annotations, strict=True)
    ]
    loss = model(**processor(images=pictures, return_tensors="pt"), labels=labels).loss
    loss.backward()
    return {
        "shapes": shapes,
        "config": config,
        "preprocessor": json.loads(processor.to_json_string()),
        "detections": rows(found, 6),
        "loss": loss.item(),
        "gradient of the projection's bias": model.model.input_projection.bias.grad.tolist(),
    }


def coffee() -> list[list[float]]:
    """What the published DETR is sure of in a photograph."""
    name, photo = "facebook/detr-resnet-50", Image.open(Path(os.environ["TRIPOD_DATA"], "faces/coffee.png"))
    processor = transformers.DetrImageProcessor.from_pretrained(name)
    outputs = transformers.DetrForObjectDetection.from_pretrained(name)(**processor(photo, return_tensors="pt"))
    return rows(processor.post_process_object_detection(outputs, 0.5, [photo.size[::-1]])[0], 100)


def sizes() -> list[list[int]]:
    """Each row is a width and a height, and what transformers and then torchvision make of them."""
    theirs = detection.transform.GeneralizedRCNNTransform(800, 1333, [0], [1]).eval()
    table = []
    for width, height in [(451, 300), (640, 427), (427, 640), (1920, 1080), (3000, 401), (1334, 800), (333, 500)]:
        first = transformers.image_transforms.get_size_with_aspect_ratio((height, width), 800, 1333)
        second = theirs.resize(torch.zeros(1, height, width))[0].shape
        table.append([width, height, first[1], first[0], second[2], second[1]])
    return table


def resized() -> list[list[int]]:
    """Each row is a width and a height, and a checksum of a picture that transformers resizes to them."""
    table = []
    for width, height in [(267, 187), (33, 21), (100, 9), (1, 70)]:
        size = {"width": width, "height": height}
        processor = transformers.DetrImageProcessor(size=size, do_rescale=False, do_normalize=False)
        [pixels] = processor(images=picture(100, 70), return_tensors="pt").pixel_values
        values = pixels.permute(1, 2, 0).flatten().long()
        table.append([width, height, int(values @ torch.arange(1, len(values) + 1))])
    return table


if __name__ == "__main__":
    versions = f"torchvision {torchvision.__version__}, transformers {transformers.__version__}"
    parts = {
        "versions": versions,
        "sizes": sizes(),
        "resized": resized(),
        "coffee": coffee(),
        "faster_rcnn": faster_rcnn(),
        "detr": detr(),
    }
    lines = [f"{json.dumps(key)}:{json.dumps(value, separators=(',', ':'))}" for key, value in parts.items()]
    Path(__file__).with_name("recorded.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
