#!/usr/bin/env python3
"""Times the detector and the descriptor of `faces` beside dlib's, in alternating rounds of one run.

Each PYTHON has a build of dlib, and Pillow:

    micromamba create -p DIR -c conda-forge 'dlib=*=cpu*' pillow
    pip install dlib-bin numpy pillow

Both sides start from decoded pixels and loaded models, and upsample once. The descriptor's time
includes cutting out the chips. Exits with 1 if a box differs, or if any dlib is faster.
"""
import argparse
import json
import math
import os
import re
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path
from statistics import median

STAGES = ["detector", "descriptor"]
# Each process does a photo this often, and the first time is not counted.
REPEATS = 3


def run_dlib(models: str, photo: str) -> dict:
    import dlib
    import numpy
    from PIL import Image

    detector = dlib.cnn_face_detection_model_v1(f"{models}/mmod_human_face_detector.dat")
    predictor = dlib.shape_predictor(f"{models}/shape_predictor_5_face_landmarks.dat")
    descriptor = dlib.face_recognition_model_v1(f"{models}/dlib_face_recognition_resnet_model_v1.dat")
    pixels = numpy.array(Image.open(photo).convert("RGB"))
    times = defaultdict(list)
    for _ in range(REPEATS):
        start = time.perf_counter()
        boxes = [face.rect for face in detector(pixels, 1)]
        times["detector"].append(1e3 * (time.perf_counter() - start))
        shapes = dlib.full_object_detections([predictor(pixels, box) for box in boxes])
        start = time.perf_counter()
        encodings = descriptor.compute_face_descriptor(pixels, shapes)
        times["descriptor"].append(1e3 * (time.perf_counter() - start))
    return {
        "times": times,
        "boxes": [[box.left(), box.top(), box.right(), box.bottom()] for box in boxes],
        "encodings": [list(encoding) for encoding in encodings],
    }


def run_peer(python: str, models: str, photo: str) -> dict:
    return json.loads(subprocess.check_output([python, __file__, "--as-peer", models, photo]))


def run_tripod(program: str, models: str, photo: str) -> dict:
    command = [program, "encode", "--device", "cpu", "--timings", "--models", models]
    done = subprocess.run(command + [photo] * REPEATS, capture_output=True, text=True, check=True)
    faces = json.loads(done.stdout)[0]["faces"]
    return {
        "times": {
            stage: [float(ms) for ms in re.findall(rf"{stage} ([\d.]+) ms", done.stderr)]
            for stage in STAGES
        },
        "boxes": [[face["box"][edge] for edge in ["left", "top", "right", "bottom"]] for face in faces],
        "encodings": [face["encoding"] for face in faces],
    }


def compare(args: argparse.Namespace, photo: str) -> bool:
    """Prints a photo's rows, and tells whether the targets are met."""
    runs = defaultdict(list)
    for _ in range(args.rounds):
        runs["Tripod"].append(run_tripod(args.program, args.models, photo))
        for python in args.pythons:
            runs[python].append(run_peer(python, args.models, photo))

    name, is_met = Path(photo).name, True
    for stage in STAGES:
        ours, *peers = [
            median(ms for run in side for ms in run["times"][stage][1:]) for side in runs.values()
        ]
        cells = " | ".join(f"{ms:.1f}" for ms in [ours, *peers])
        print(f"| {name} | {stage} | {cells} | {min(peers) / ours:.1f} |", flush=True)
        is_met &= ours < min(peers)

    ours, theirs = runs["Tripod"][0], runs[args.pythons[0]][0]
    if ours["boxes"] != theirs["boxes"]:
        print(f"{name}: boxes {ours['boxes']}, but dlib has {theirs['boxes']}", file=sys.stderr)
        return False
    apart = max(map(math.dist, ours["encodings"], theirs["encodings"]), default=0)
    print(f"{name}: the same boxes, and encodings at most {apart:.1e} apart", file=sys.stderr)
    return is_met


def main() -> int:
    if sys.argv[1:2] == ["--as-peer"]:
        json.dump(run_dlib(*sys.argv[2:]), sys.stdout)
        return 0

    samples = Path(os.environ.get("TRIPOD_DATA", ".")) / "faces"
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("program", help="the `faces` binary")
    parser.add_argument("pythons", nargs="+", metavar="PYTHON")
    models = os.environ.get("TRIPOD_FACE_MODELS")
    parser.add_argument("--models", default=models, required=not models, metavar="DIR")
    photos = [str(samples / name) for name in ["astronaut.png", "two_people_640.png"]]
    parser.add_argument("--photos", nargs="+", default=photos)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()

    peers = " | ".join(f"dlib in {python}, ms" for python in args.pythons)
    print(f"| Photo | Stage | Tripod, ms | {peers} | Times as fast |")
    print("|" + " --- |" * (4 + len(args.pythons)))
    return 0 if all([compare(args, photo) for photo in args.photos]) else 1


if __name__ == "__main__":
    sys.exit(main())
