#!/usr/bin/env python3
"""Times Tripod's CPU backend beside PoCL, lavapipe and ISPC, in alternating rounds of one run.

Run it through scripts/compare-speed, which installs the peers. Each peer is run at every version
or setting given, and is shown at its best. Exits with 1 if Tripod misses a target. A target for a
group of kernels is skipped unless all of them ran.
"""

import argparse
import json
import os
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any, NamedTuple

HERE = Path(__file__).parent

# The CPU backend was designed on the first eight, and tuned on all but the held-out five.
EIGHT = ["saxpy", "black_scholes", "mandelbrot", "nbody", "reduce", "matmul_tiled", "blur", "histogram"]
SIX = ["scan", "transpose_tiled", "softmax", "spmv", "sort", "ray_march"]
TUNED = ["sph_density", "bvh_trace", "sha256", "fft", "attention"]
TUNED += ["triangle_count", "volume_render", "aes_ctr", "q4_matvec", "biquads"]
TUNED += ["voxel_trace", "lattice_boltzmann", "moe_route", "bfs", "cloth"]
TUNED += ["modexp", "path_trace", "node2vec", "lennard_jones", "selective_scan"]
HELD_OUT = ["shallow_water", "kyber_ntt", "bpe_merge", "atmosphere", "beamform"]
KERNELS = EIGHT + SIX + TUNED + HELD_OUT
GROUPS = {
    "the first eight": EIGHT,
    "the next six": SIX,
    "the 20 tuned": TUNED,
    "the five held out": HELD_OUT,
    "the first 14": EIGHT + SIX,
    "the five in ISPC": ["saxpy", "black_scholes", "mandelbrot", "nbody", "blur"],
    "all": KERNELS,
}

TRIPOD, AVX2, FROM_SOURCE, BEFORE = "Tripod", "Tripod, AVX2", "Tripod, from source", "Before"
TRIPOD_COLUMNS = {
    TRIPOD: ["--device", "cpu"],
    AVX2: ["--device", "cpu:avx2"],
    FROM_SOURCE: ["--device", "cpu", "--from-source"],
}
PEER_COLUMNS = {"pocl": "PoCL", "wgpu": "lavapipe", "ispc": "ISPC"}
FASTER_PEER = "the faster of PoCL and lavapipe"


class Target(NamedTuple):
    """The least speed of one column beside another on a group: in geometric mean, and on each kernel."""

    column: str
    beside: str
    group: str
    mean: float | None = None
    each: float | None = None


TARGETS = [
    Target(TRIPOD, FASTER_PEER, "all", each=1.0),
    Target(TRIPOD, FASTER_PEER, "the first eight", mean=7.0),
    Target(AVX2, FASTER_PEER, "the first eight", mean=3.0),
    Target(TRIPOD, FASTER_PEER, "the five held out", mean=3.5),
    Target(TRIPOD, "ISPC", "the five in ISPC", mean=1.1, each=0.9),
    Target(FROM_SOURCE, TRIPOD, "the first 14", mean=1 / 1.25, each=1 / 2),
    Target(TRIPOD, BEFORE, "the first eight", mean=1.0),
]
MAX_LAUNCH_MICROSECONDS = 2.0

# Numbers by column and then by row.
Table = dict[str, dict[str, float]]


def run_json(command: list[str], **variables: str) -> Any:
    done = subprocess.run(command, env=os.environ | variables, stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout)


def measure(
    ours: dict[str, list[str]], kernels: list[str], pocl_vendors: list[str], rounds: int
) -> tuple[Table, float]:
    """Milliseconds by column and kernel, and the microseconds of a one-workgroup launch."""
    samples: dict[tuple[str, str, str], list[float]] = defaultdict(list)
    launches = []
    for _ in range(rounds):
        for vendors, width in zip(pocl_vendors, ["256", "512"], strict=True):
            command = [sys.executable, "-B", str(HERE / "peers.py"), "--only", *kernels]
            peers = run_json(command, OCL_ICD_VENDORS=vendors, LP_NATIVE_VECTOR_WIDTH=width)
            for peer, column in PEER_COLUMNS.items():
                for kernel, ms in peers[peer].items():
                    samples[column, kernel, width].append(ms)
        for column, command in ours.items():
            report = run_json(command)
            for kernel, ms in report["kernels_ms"].items():
                samples[column, kernel, ""].append(ms)
            if column == TRIPOD:
                launches.append(report["launch_us"])
    times: Table = defaultdict(dict)
    for (column, kernel, _setting), runs in samples.items():
        if kernel in kernels:
            times[column][kernel] = min(median(runs), times[column].get(kernel, float("inf")))
    return dict(times), median(launches)


def speedups(times: Table, column: str, beside: str, group: str) -> dict[str, float]:
    """For each kernel of the group that both columns ran."""
    ours, theirs = times.get(column, {}), times.get(beside, {})
    return {kernel: theirs[kernel] / ours[kernel] for kernel in GROUPS[group] if kernel in ours and kernel in theirs}


def mean_speedup(times: Table, column: str, beside: str, group: str) -> float | None:
    """None unless both columns ran the whole group."""
    each = speedups(times, column, beside, group)
    return geometric_mean(each.values()) if each and len(each) == len(GROUPS[group]) else None


def means(times: Table, columns: list[str]) -> Table:
    rows = [
        *((FASTER_PEER, group) for group in ("the first eight", "the next six", "the 20 tuned", "the five held out")),
        ("lavapipe", "the first eight"),
        ("ISPC", "the five in ISPC"),
        *((TRIPOD, group) for group in ("the first 14", "the 20 tuned", "the five held out")),
    ]
    return {
        column: {
            f"{beside}, on {group}": mean
            for beside, group in rows
            if (mean := mean_speedup(times, column, beside, group)) is not None
        }
        for column in columns
    }


def misses(times: Table) -> list[str]:
    found = []
    for column, beside, group, min_mean, min_each in TARGETS:
        results = [(kernel, it, min_each) for kernel, it in speedups(times, column, beside, group).items()]
        if (mean := mean_speedup(times, column, beside, group)) is not None:
            results.append((group, mean, min_mean))
        found += [
            f"{column} has {speed:.2f} times the speed of {beside} on {what}, and the target is {least:g}"
            for what, speed, least in results
            if least is not None and speed < least
        ]
    return found


def print_table(corner: str, columns: Table, digits: int) -> None:
    if not columns[TRIPOD]:
        return
    print(f"| {corner} |", " | ".join(columns), "|")
    print("| --- |" + " ---: |" * len(columns))
    for row in columns[TRIPOD]:
        cells = (f"{column[row]:.{digits}f}" if row in column else "" for column in columns.values())
        print(f"| {row} |", " | ".join(cells), "|")
    print()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tripod", help="a release build of the tripod command")
    parser.add_argument("pocl", nargs=2, help="the OpenCL vendors folder of each of two PoCLs")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--before", metavar="TRIPOD", help="an earlier build, for a column of its own")
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--only", nargs="+", choices=KERNELS, metavar="NAME", help="the kernels to time")
    choice.add_argument("--no-held-out", action="store_true", help="leave the held-out five untimed, while tuning")
    args = parser.parse_args()
    if args.rounds < 1:
        parser.error("--rounds must be at least 1")

    wanted = args.only or (EIGHT + SIX + TUNED if args.no_held_out else KERNELS)
    kernels = [kernel for kernel in KERNELS if kernel in wanted]
    chosen = [f"--kernel={kernel}" for kernel in kernels]
    commands = {column: [args.tripod, "bench", "--json", *flags, *chosen] for column, flags in TRIPOD_COLUMNS.items()}
    if args.before:
        # Every build has the first 14. One that has no `--kernel` has only those, and runs them all.
        usage = subprocess.run([args.before, "bench", "--help"], capture_output=True, text=True, check=True).stdout
        flags = [f"--kernel={kernel}" for kernel in EIGHT + SIX] if "--kernel" in usage else []
        commands[BEFORE] = [args.before, "bench", "--json", *TRIPOD_COLUMNS[TRIPOD], *flags]
    times, launch = measure(commands, kernels, args.pocl, args.rounds)
    times[TRIPOD] = {kernel: times[TRIPOD][kernel] for kernel in kernels}
    print_table("Milliseconds", times, 1)
    times[FASTER_PEER] = {kernel: min(times["PoCL"][kernel], times["lavapipe"][kernel]) for kernel in kernels}
    print_table("Speed in geometric mean, beside", means(times, list(commands)), 2)
    print(f"A one-workgroup launch: {launch:.2f} microseconds")

    missed = misses(times)
    if launch >= MAX_LAUNCH_MICROSECONDS:
        missed.append(f"a launch takes {MAX_LAUNCH_MICROSECONDS} microseconds or more")
    if missed:
        sys.exit("\n  ".join(["missed:", *missed]))


if __name__ == "__main__":
    main()
