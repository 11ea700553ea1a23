#!/usr/bin/env python3
"""Times Tripod's CPU backend beside PoCL, lavapipe and ISPC, in alternating rounds of one run.

Run it through scripts/compare-speed, which installs the peers. Each peer is run at every version
or setting given, and is shown at its best. Exits with 1 if Tripod misses a target.
"""
import argparse
import json
import os
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from statistics import geometric_mean, median

HERE = Path(__file__).parent
# The kernels that the CPU backend was designed on.
EIGHT = "saxpy black_scholes mandelbrot nbody reduce matmul_tiled blur histogram".split()
MIN_SPEEDUP = {"Tripod": 7.0, "Tripod, AVX2": 3.0}
MIN_BESIDE_ISPC = 1.2
MIN_BESIDE_ISPC_IN_EACH = 0.9
MAX_LAUNCH_MICROSECONDS = 2.0
TRIPOD_COLUMNS = {
    "Tripod": ["--device", "cpu"],
    "Tripod, AVX2": ["--device", "cpu:avx2"],
    "Tripod, interpreted": ["--device", "cpu", "--from-source"],
}
PEER_COLUMNS = {"pocl": "PoCL", "wgpu": "lavapipe", "ispc": "ISPC"}

Times = dict[str, float]


def run_json(command: list[str], **variables: str) -> dict:
    done = subprocess.run(command, env=os.environ | variables, stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout)


def measure(ours: dict[str, list[str]], pocl_vendors: list[str], rounds: int) -> tuple[dict[str, Times], float]:
    """Milliseconds by column and kernel, and the microseconds of a one-workgroup launch."""
    samples = defaultdict(lambda: defaultdict(lambda: defaultdict(list)))
    launches = []
    for _ in range(rounds):
        for setting, (vendors, width) in enumerate(zip(pocl_vendors, ["256", "512"])):
            peers = run_json(
                [sys.executable, str(HERE / "peers.py")],
                OCL_ICD_VENDORS=vendors,
                LP_NATIVE_VECTOR_WIDTH=width,
            )
            for peer, column in PEER_COLUMNS.items():
                for kernel, ms in peers[peer].items():
                    samples[column][kernel][setting].append(ms)
        for column, command in ours.items():
            report = run_json(command)
            for kernel, ms in report["kernels_ms"].items():
                samples[column][kernel][0].append(ms)
            if column == "Tripod":
                launches.append(report["launch_us"])
    times = {
        column: {kernel: min(map(median, runs.values())) for kernel, runs in kernels.items()}
        for column, kernels in samples.items()
    }
    return times, median(launches)


def speedup(ours: Times, theirs: Times) -> float:
    return geometric_mean(theirs[kernel] / ours[kernel] for kernel in theirs)


def print_table(corner: str, columns: dict[str, dict[str, float]], digits: int) -> None:
    print(f"| {corner} |", " | ".join(columns), "|")
    print("| --- |" + " ---: |" * len(columns))
    for row in columns["Tripod"]:
        cells = (f"{column[row]:.{digits}f}" if row in column else "" for column in columns.values())
        print(f"| {row} |", " | ".join(cells), "|")
    print()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tripod", help="a release build of the tripod command")
    parser.add_argument("pocl", nargs=2, help="the OpenCL vendors folder of each of two PoCLs")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--before", metavar="TRIPOD", help="an earlier build, for a column of its own")
    args = parser.parse_args()

    commands = {column: [args.tripod, "bench", "--json", *flags] for column, flags in TRIPOD_COLUMNS.items()}
    if args.before:
        commands["Before"] = [args.before, "bench", "--json", *TRIPOD_COLUMNS["Tripod"]]
    times, launch = measure(commands, args.pocl, args.rounds)
    ours, ispc = times["Tripod"], times["ISPC"]
    faster_peer = {kernel: min(times["PoCL"][kernel], times["lavapipe"][kernel]) for kernel in ours}
    eight = {kernel: faster_peer[kernel] for kernel in EIGHT}
    peers = {
        "the faster of PoCL and lavapipe, on the eight": eight,
        "the same, on the six": {kernel: ms for kernel, ms in faster_peer.items() if kernel not in eight},
        "lavapipe, on the eight": {kernel: times["lavapipe"][kernel] for kernel in EIGHT},
        "ISPC": ispc,
    }
    speeds = {column: {name: speedup(times[column], peer) for name, peer in peers.items()} for column in commands}
    print_table("Milliseconds", times, 1)
    print_table("Speed in geometric mean, beside", speeds, 2)
    print(f"A one-workgroup launch: {launch:.2f} microseconds")

    misses = [f"{kernel} is slower than a peer" for kernel in ours if ours[kernel] > faster_peer[kernel]]
    for column, least in MIN_SPEEDUP.items():
        if speedup(times[column], eight) < least:
            misses.append(f"{column} is below {least} times PoCL and lavapipe")
    if speedup(ours, ispc) < MIN_BESIDE_ISPC:
        misses.append(f"Tripod is below {MIN_BESIDE_ISPC} times ISPC")
    for kernel, ms in ispc.items():
        if ms / ours[kernel] < MIN_BESIDE_ISPC_IN_EACH:
            misses.append(f"{kernel} is below {MIN_BESIDE_ISPC_IN_EACH} times ISPC")
    if launch >= MAX_LAUNCH_MICROSECONDS:
        misses.append(f"a launch takes {MAX_LAUNCH_MICROSECONDS} microseconds or more")
    if misses:
        sys.exit("missed: " + "; ".join(misses))


if __name__ == "__main__":
    main()
