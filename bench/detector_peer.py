"""torchvision's Faster R-CNN, made like examples/detector, and the data that both learn from.

As a program, it writes that data into the folder given.
"""
import json
import random
import sys
from itertools import cycle
from pathlib import Path

import torch
from PIL import Image, ImageDraw
from safetensors.torch import save_file
from torch import nn
from torchvision import models, ops
from torchvision.models.detection import FasterRCNN
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor
from torchvision.models.detection.rpn import AnchorGenerator
from torchvision.transforms.functional import to_tensor

WIDTH, HEIGHT = 384, 256
ANCHOR_SIZES = (16, 32, 64)
PICTURES = 8


def scenes() -> list[tuple[Image.Image, list[list[int]]]]:
    """Pictures of eight ovals each, with their boxes' corners."""
    generator, made = random.Random(0), []
    for _ in range(PICTURES):
        picture, boxes = Image.new("RGB", (WIDTH, HEIGHT), "white"), []
        for _ in range(8):
            width, height = (generator.randrange(20, 70) for _ in "xy")
            left, top = generator.randrange(WIDTH - width), generator.randrange(HEIGHT - height)
            boxes.append([left, top, left + width, top + height])
            ImageDraw.Draw(picture).ellipse(boxes[-1], tuple(generator.randrange(200) for _ in "rgb"))
        made.append((picture, boxes))
    return made


def resnet18() -> nn.Module:
    """With random weights, which take as long as trained ones."""
    torch.manual_seed(0)
    network = models.resnet18(norm_layer=ops.FrozenBatchNorm2d)
    del network.layer4, network.avgpool, network.fc
    return network


def write_run(folder: Path) -> None:
    """Writes `run.toml`, and the files that it names, for `detector train`."""
    images, annotations = [], []
    for number, (picture, boxes) in enumerate(scenes(), 1):
        picture.save(folder / f"{number}.png")
        images.append({"id": number, "file_name": f"{number}.png", "width": WIDTH, "height": HEIGHT})
        for left, top, right, bottom in boxes:
            box = [left, top, right - left, bottom - top]
            annotations.append({"id": len(annotations) + 1, "image_id": number, "category_id": 1, "bbox": box})
    coco = {"images": images, "annotations": annotations, "categories": [{"id": 1, "name": "oval"}]}
    (folder / "instances.json").write_text(json.dumps(coco))
    save_file(resnet18().state_dict(), folder / "resnet18.safetensors")
    (folder / "run.toml").write_text(
        f'train = "instances.json"\nbackbone = "resnet18.safetensors"\nanchor_sizes = {list(ANCHOR_SIZES)}\n'
    )


def faster_rcnn() -> nn.Module:
    """Its numbers are the defaults of `detector train`."""
    network = resnet18()
    network.conv1.requires_grad_(False)
    network.layer1.requires_grad_(False)
    backbone = nn.Sequential(*network.children())
    backbone.out_channels = 256
    hidden = lambda inputs: [nn.Linear(inputs, 256), nn.LayerNorm(256), nn.ReLU(inplace=True)]
    return FasterRCNN(
        backbone,
        min_size=256,
        max_size=448,
        size_divisible=16,
        rpn_anchor_generator=AnchorGenerator((ANCHOR_SIZES,), ((0.5, 1.0, 2.0),)),
        rpn_pre_nms_top_n_train=600,
        rpn_post_nms_top_n_train=128,
        rpn_batch_size_per_image=128,
        box_roi_pool=ops.MultiScaleRoIAlign(["0"], 7, 2),
        box_head=nn.Sequential(nn.Flatten(), *hidden(256 * 7 * 7), *hidden(256)),
        box_predictor=FastRCNNPredictor(256, 2),
        box_batch_size_per_image=64,
    )


def training_step(layout: torch.memory_format):
    """A function that runs one iteration, on two pictures that are already tensors."""
    network = faster_rcnn().to(memory_format=layout)
    trained = [parameter for parameter in network.parameters() if parameter.requires_grad]
    optimizer = torch.optim.SGD(trained, lr=0.01, momentum=0.9, weight_decay=1e-4, fused=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1 / 30, total_iters=29)
    target = lambda boxes: {"boxes": torch.tensor(boxes).float(), "labels": torch.ones(len(boxes)).long()}
    examples = cycle([(to_tensor(picture), target(boxes)) for picture, boxes in scenes()])

    def step():
        loss = sum(network(*map(list, zip(next(examples), next(examples)))).values())
        loss.backward()
        nn.utils.clip_grad_norm_(trained, 10.0, foreach=True)
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
        assert loss.isfinite().item()

    return step


if __name__ == "__main__":
    write_run(Path(sys.argv[1]))
