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
LEAST_SPEEDUP = 3.0
MOST_LAUNCH_MICROSECONDS = 2.0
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


def measure(tripod: str, pocl_vendors: list[str], rounds: int) -> tuple[dict[str, Times], float]:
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
        for column, flags in TRIPOD_COLUMNS.items():
            report = run_json([tripod, "bench", "--json", *flags])
            for kernel, ms in report["kernels"].items():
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tripod", help="a release build of the tripod command")
    parser.add_argument("pocl", nargs=2, help="the OpenCL vendors folder of each of two PoCLs")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()

    times, launch = measure(args.tripod, args.pocl, args.rounds)
    ours = times["Tripod"]
    faster_peer = {kernel: min(times["PoCL"][kernel], times["lavapipe"][kernel]) for kernel in ours}

    print("| Kernel |", " | ".join(times), "|")
    print("| --- |" + " ---: |" * len(times))
    for kernel in ours:
        cells = (f"{column[kernel]:.1f}" if kernel in column else "" for column in times.values())
        print(f"| {kernel} |", " | ".join(cells), "|")
    print("\nMilliseconds. Speed in geometric mean:")
    for column in TRIPOD_COLUMNS:
        print(
            f"{column}: {speedup(times[column], faster_peer):.2f}x the faster of PoCL and lavapipe,",
            f"{speedup(times[column], times['lavapipe']):.2f}x lavapipe,",
            f"{speedup(times[column], times['ISPC']):.2f}x ISPC",
        )
    print(f"A one-workgroup launch: {launch:.2f} microseconds")

    misses = [f"{kernel} is slower than a peer" for kernel in ours if ours[kernel] > faster_peer[kernel]]
    if speedup(ours, faster_peer) < LEAST_SPEEDUP:
        misses.append(f"the geometric mean is below {LEAST_SPEEDUP}x")
    if launch >= MOST_LAUNCH_MICROSECONDS:
        misses.append(f"a launch takes {MOST_LAUNCH_MICROSECONDS} microseconds or more")
    if misses:
        sys.exit("missed: " + "; ".join(misses))


if __name__ == "__main__":
    main()
