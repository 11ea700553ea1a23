#!/usr/bin/env python3
"""Fails if a package, feature, flag or JSON field of a release is gone or has changed its kind.

Usage: tests/release/commands.py [--list]

It runs the programs that `cargo test --workspace` built, with the variables of
scripts/install-tools. `--list` prints what they have now, for a new release's commands.txt.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
INTERNAL = re.compile(
    "tripod-(atomic-file|backend|bench|compiler|cuda-sim|doctor|examples|macros|npy|python|random|release|repository"
    "|tensor-cases)"
)
PROGRAMS = ["tripod", "detector", "faces", "fashion", "renderer", "tsne"]
# What follows this in a line may shrink, and must not grow.
NEEDS = " needs only:"

KERNEL = "@group(0) @binding(0) var<storage, read_write> x: u32; @compute @workgroup_size(1) fn f() { x = 1; }"
BOXES = {
    "images": [{"id": 1, "file_name": "known/face.jpg"}],
    "annotations": [{"id": 1, "image_id": 1, "category_id": 1, "bbox": [90, 40, 120, 120]}],
    "categories": [{"id": 1, "name": "face"}],
}
FAILING_GPU = "LD_LIBRARY_PATH=. TRIPOD_SIM_FAIL=cuLaunchKernel=1 CUDA_VISIBLE_DEVICES=0"
# Each command with the files that it writes, where `-` is standard output. They run in order.
REPORTS = {
    "install-simulated-cuda .": [],
    "CUDA_VISIBLE_DEVICES= tripod devices --json": ["-"],
    "CUDA_VISIBLE_DEVICES= tripod doctor --json": ["-"],
    f"{FAILING_GPU} tripod doctor --json": ["-"],
    f"{FAILING_GPU} tripod conformance --device cuda --device none --filter ids/ --json": ["-"],
    "VK_ICD_FILENAMES=$TRIPOD_SWIFTSHADER tripod conformance --device wgpu --filter _f16 --json": ["-"],
    "tripod bench --device cpu --json": ["-"],
    "tripod run f.wgsl --device cpu --groups 1 --zeros x=1 --out x=x.npy --trace trace.json": ["trace.json"],
    "detector train --train boxes.json --val boxes.json --out run --backbone untrained --short-side 48"
    " --head-width 16 --proposals 8 --rois-per-image 8 --iterations 1": [
        "run/metrics.jsonl",
        "run/resolved-config.toml",
        "run/val_detections.json",
    ],
    "detector detect run known/face.jpg": ["detections/detections.json"],
    "detector eval --truth boxes.json --checkpoint run --json": ["-"],
    "faces encode --models $TRIPOD_FACE_MODELS known/face.jpg": ["-"],
    "faces match --models $TRIPOD_FACE_MODELS known known/face.jpg --json": ["-"],
    "tsne embed points.csv --labels labels.txt --perplexity 3 --iterations 20 --out map.npy --json": ["-"],
}


def output(command: list[str], folder: Path = ROOT) -> str:
    """A command that reports a failure still prints its JSON, so only silence is an error."""
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode != 0 and not done.stdout:
        sys.exit(f"`{' '.join(command)}` failed:\n{done.stderr}")
    return done.stdout


def packages(metadata: list[dict[str, Any]]) -> Iterator[str]:
    for package in (it for it in metadata if not INTERNAL.match(it["name"])):
        name, features = f"package {package['name']}", package["features"]
        yield name
        yield from (f"{name} feature {it}" for it in features)
        yield from (f"{name} default feature {it}" for it in features.get("default", []))


def flags(binaries: Path, command: list[str]) -> Iterator[str]:
    """What clap's help says of a command, and of those under it."""
    name, text = " ".join(command), output([str(binaries / command[0]), *command[1:], "-h"])
    usage = re.sub(r"(--[\w-]+) <[^>]*>", r"\1", text.partition("Usage: ")[2].splitlines()[0])
    places = re.findall(r"<(?!--)[^>]*>", usage)
    needed = re.findall(r"(?<= )--[\w-]+|<--\S*>", usage) + [f"#{at + 1}" for at in range(len(places))]
    yield " ".join([name + NEEDS, *needed])
    position = 0
    for line in text.splitlines():
        if option := re.match(r" +(?:(-\w), )?(--[\w-]+)( <)?", line):
            spellings = [f"{name} {it}{' VALUE' * bool(option[3])}" for it in option.group(1, 2) if it]
        elif argument := re.match(r"  [<[]\S*[>\]](\.\.\.)?", line):
            position += 1
            spellings = [f"{name} #{position}"] + [f"{name} #{position} repeats"] * bool(argument[1])
        else:
            continue
        yield from spellings
        for kind, values in re.findall(r"\[(possible values|default|env): ([^]=]*)", line):
            if kind == "possible values" or " " not in values:
                yield from (f"{spellings[-1]} {kind}: {it}" for it in values.split(", "))
    for under in re.findall(r"^  (\S+)", text.partition("Commands:")[2].partition("\n\n")[0], re.MULTILINE):
        if under != "help":
            yield from flags(binaries, [*command, under])


def fields(value: object, path: str) -> Iterator[str]:
    """Each field with its kind. One that is null has none to keep."""
    yield path
    match value:
        case dict():
            for key, inner in value.items():
                yield from fields(inner, f"{path}.{key}")
        case list():
            for inner in value:
                yield from fields(inner, f"{path}[]")
        case bool() | str() | int() | float():
            yield f"{path} is {'number' if type(value) in (int, float) else type(value).__name__}"


def parse(file: str, text: str) -> object:
    if file.endswith(".jsonl"):
        return [json.loads(line) for line in text.splitlines()]
    return tomllib.loads(text) if file.endswith(".toml") else json.loads(text)


def reports(binaries: Path, folder: Path) -> Iterator[str]:
    (folder / "known").mkdir()
    shutil.copy(ROOT / "docs/pictures/faces.jpg", folder / "known/face.jpg")
    (folder / "f.wgsl").write_text(KERNEL)
    (folder / "boxes.json").write_text(json.dumps(BOXES))
    (folder / "points.csv").write_text("".join(f"{at % 5}.5,{at % 7}.5,{at % 3}.5\n" for at in range(24)))
    (folder / "labels.txt").write_text("a\nb\n" * 12)
    for command, files in REPORTS.items():
        words = [os.path.expandvars(word) for word in command.split()]
        variables = list(takewhile(lambda word: "=" in word, words))
        program, *arguments = words[len(variables) :]
        printed = output(["env", *variables, str(binaries / program), *arguments], folder)
        for file in files:
            value = parse(file, printed if file == "-" else (folder / file).read_text())
            yield from fields(value, f"{program} {arguments[0]} > {'JSON' if file == '-' else file}")


def present() -> set[str]:
    metadata = json.loads(output(["cargo", "metadata", "--no-deps", "--format-version=1"]))
    binaries = Path(metadata["target_directory"], "debug")
    lines = {*packages(metadata["packages"]), *(it for name in PROGRAMS for it in flags(binaries, [name]))}
    with tempfile.TemporaryDirectory() as folder:
        return lines | set(reports(binaries, Path(folder)))


def still_holds(line: str, lines: set[str]) -> bool:
    command, needs, released = line.partition(NEEDS)
    if not needs:
        return line in lines
    now = (it.removeprefix(command + needs) for it in lines if it.startswith(command + needs))
    return any(set(it.split()) <= set(released.split()) for it in now)


def main() -> None:
    lines = present()
    if sys.argv[1:] == ["--list"]:
        print(*sorted(lines), sep="\n")
        return
    for listing in sorted(HERE.glob("*/commands.txt")):
        released = listing.read_text().splitlines()
        if broken := [line for line in released if not still_holds(line, lines)]:
            sys.exit("\n  ".join([f"release {listing.parent.name} had these, and they are gone:", *broken]))
        print(f"release {listing.parent.name}: all {len(released)} features, flags and fields are still there")


if __name__ == "__main__":
    main()
