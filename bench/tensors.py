#!/usr/bin/env python3
"""Times tripod-tensor on the CPU beside PyTorch and numpy, in alternating rounds of one run.

Run it through scripts/compare-tensors, which installs the peers. Each peer is run at every setting
given here, and is held at its best. Exits with 1 if Tripod misses a target.
"""
import argparse
import sys
from pathlib import Path
from statistics import median

from compare import run_json

PEERS = [sys.executable, str(Path(__file__).parent / "tensor_peers.py")]
SIZES = [128, 256, 512, 1024, 2048]
MOST_STEP_RATIO = 1.5
MOST_GROWTH = 1.01

Contestants = dict[str, tuple[list[str], dict[str, str]]]


def measure(contestants: Contestants, rounds: int) -> dict[str, dict]:
    """Each one's median figures, and the most memory that it used in all and for the work alone."""
    runs = {name: [] for name in contestants}
    for _ in range(rounds):
        for name, (command, variables) in contestants.items():
            runs[name].append(run_json(command, **variables))
    return {
        name: {
            "figures": [median(column) for column in zip(*(run["figures"] for run in reports))],
            "peak": max(run["peak"] for run in reports),
            "work": max(run["peak"] - run["before"] for run in reports),
        }
        for name, reports in runs.items()
    }


def table(heading: list[str], rows: dict[str, list[float]], digits: int) -> None:
    print("\n|", " | ".join(heading), "|")
    print("| --- |" + " ---: |" * (len(heading) - 1))
    for name, cells in rows.items():
        print(f"| {name} |", " | ".join(f"{cell:.{digits}f}" for cell in cells), "|", flush=True)


def matmul(tripod: str, rounds: int) -> list[str]:
    sizes = list(map(str, SIZES))
    peers = {"PyTorch": ([*PEERS, "matmul", *sizes], {}), "numpy": ([*PEERS, "numpy", *sizes], {})}
    # OpenBLAS takes some processors with AVX-512 for older ones.
    if "avx512vl" in Path("/proc/cpuinfo").read_text():
        peers["numpy, told to use AVX-512"] = (peers["numpy"][0], {"OPENBLAS_CORETYPE": "SkylakeX"})
    ours = {
        "Tripod": ([tripod, "matmul", *sizes], {}),
        "Tripod, twins off": ([tripod, "matmul", *sizes, "--no-twins"], {}),
    }
    speeds = {
        name: [2e-6 * size**3 / ms for size, ms in zip(SIZES, result["figures"])]
        for name, result in measure(peers | ours, rounds).items()
    }
    table(["GFLOP/s at size", *sizes], speeds, 0)
    return [
        f"the product of size {size} is slower than {peer}"
        for peer in peers
        for size, theirs, mine in zip(SIZES, speeds[peer], speeds["Tripod"])
        if mine < theirs
    ]


def network(job: str, title: str, most_ratio: float, tripod: str, rounds: int) -> list[str]:
    peers = {"PyTorch": ([*PEERS, job], {}), "PyTorch, channels last": ([*PEERS, job, "--channels-last"], {})}
    results = measure(peers | {"Tripod": ([tripod, job], {})}, rounds)
    rows = {name: [*result["figures"], result["work"], result["peak"]] for name, result in results.items()}
    table([title, "Milliseconds", "Peak MiB for the work", "Peak MiB in all"], rows, 1)
    time, memory = (rows["Tripod"][at] / min(rows[peer][at] for peer in peers) for at in (0, 1))
    print(f"\n{time:.2f} of PyTorch's best time, and {memory:.2f} of its least memory for the work")
    checks = [(time > most_ratio, f"takes {time:.2f} times as long"), (memory > 1, "takes more memory")]
    return [f"{title} {problem}" for failed, problem in checks if failed]


def memory(tripod: str, _rounds: int) -> list[str]:
    resident = run_json([tripod, "memory"])["figures"]
    table(["After step", *(str(100 * at) for at in range(1, 11))], {"Resident MiB": resident}, 1)
    return ["memory grows"] if max(resident) > MOST_GROWTH * resident[0] else []


JOBS = {
    "matmul": matmul,
    "train": lambda *args: network("train", "ResNet-18 training step", MOST_STEP_RATIO, *args),
    "infer": lambda *args: network("infer", "ResNet-18 inference", 1.0, *args),
    "memory": memory,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tripod", help="a release build of the example tensor-speed")
    parser.add_argument("--job", choices=JOBS, action="append", help="run only this; it may be repeated")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    misses = [miss for job in args.job or JOBS for miss in JOBS[job](args.tripod, args.rounds)]
    if misses:
        sys.exit("missed: " + "; ".join(misses))


if __name__ == "__main__":
    main()
