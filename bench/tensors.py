#!/usr/bin/env python3
"""Times tripod-tensor on the CPU beside PyTorch, candle and numpy, in alternating rounds of one run.

Run it through scripts/compare-tensors, which installs the peers. Each peer is run at every setting
given here, and is held at its best. Exits with 1 if Tripod misses a target.
"""
import argparse
import json
import os
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median
from tempfile import TemporaryDirectory

from compare import run_json

HERE = Path(__file__).parent
SIZES = [128, 256, 512, 1024, 2048]
MAX_MICROSECONDS_TO_ADD = 1.0
MAX_GROWTH = 1.01
# Speeds beside eager PyTorch's.
MIN_GPT2_SPEED = 1.1
MIN_SMALL_MEAN, MIN_SMALL_SPEED = 1.3, 0.6
# distilgpt2 in bf16, beside f32.
MIN_BF16_SPEED, MAX_BF16_MEMORY = 1.3, 0.6
# distilgpt2's logits are near -100, where floats are 8e-6 apart.
MAX_LOGIT_ERROR = 2e-3

# Each runs a new process, and gives its figures and its memory in MiB, before and at the peak.
Contestants = dict[str, Callable[[], dict]]


def python(*arguments: str, **variables: str) -> Callable[[], dict]:
    return partial(run_json, [sys.executable, str(HERE / "tensor_peers.py"), *arguments], **variables)


def models(*arguments: str) -> Callable[[], dict]:
    return partial(run_json, [sys.executable, str(HERE / "models.py"), *arguments])


def tripod(target: Path, *arguments: str) -> Callable[[], dict]:
    return partial(run_json, [str(target / "release/examples/tensor-speed"), *arguments])


def candle(target: Path, job: str) -> Callable[[], dict]:
    return partial(run_json, [str(target / "candle/release/candle-speed"), job])


def pytorch(job: str) -> Contestants:
    return {"PyTorch": python(job), "PyTorch, channels last": python(job, "--channels-last")}


def measure(contestants: Contestants, rounds: int) -> dict[str, dict]:
    """Each one's median figures, and the most memory that it used in all and for the work alone."""
    runs = {name: [] for name in contestants}
    for _ in range(rounds):
        for name, run in contestants.items():
            runs[name].append(run())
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


def matmul(target: Path, rounds: int) -> list[str]:
    sizes = list(map(str, SIZES))
    peers = {"PyTorch": python("matmul", *sizes), "numpy": python("numpy", *sizes)}
    # OpenBLAS takes some processors with AVX-512 for older ones.
    if "avx512vl" in Path("/proc/cpuinfo").read_text():
        peers["numpy, told to use AVX-512"] = python("numpy", *sizes, OPENBLAS_CORETYPE="SkylakeX")
    ours = {
        "Tripod": tripod(target, "matmul", *sizes),
        "Tripod, host routines off": tripod(target, "matmul", *sizes, "--no-twins"),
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


def add(target: Path, rounds: int) -> list[str]:
    contestants = {"PyTorch": python("add"), "candle": candle(target, "add"), "Tripod": tripod(target, "add")}
    rows = {name: result["figures"] for name, result in measure(contestants, rounds).items()}
    table(["Adding 16 numbers", "Microseconds"], rows, 2)
    return ["a small addition is too slow"] if rows["Tripod"][0] >= MAX_MICROSECONDS_TO_ADD else []


def race(
    title: str, peers: Contestants, ours: Callable[[], dict], rounds: int, speed: float = 1, shown: Contestants = {}
) -> list[str]:
    """Holds Tripod to `speed` times that of every peer, and to less memory for the work. `shown` are only listed."""
    results = measure(peers | shown | {"Tripod": ours}, rounds)
    rows = {name: [*result["figures"], result["work"], result["peak"]] for name, result in results.items()}
    table([title, "Milliseconds", "Peak MiB for the work", "Peak MiB in all"], rows, 1)
    return [
        f"{title} takes too much {what} beside {peer}"
        for peer in peers
        for what, factor, mine, theirs in zip(["time", "memory"], [speed, 1], rows["Tripod"], rows[peer])
        if factor * mine > theirs
    ]


def resnet(job: str, title: str, target: Path, rounds: int) -> list[str]:
    return race(title, pytorch(job) | {"candle": candle(target, job)}, tripod(target, job), rounds)


def detector_train(target: Path, config: Path) -> dict:
    """The real program, whose whole process counts as the work."""
    with TemporaryDirectory() as out:
        command = [target / "release/detector", "train", config, "--out", out, "--iterations", "20"]
        process = subprocess.Popen(command, stderr=subprocess.PIPE)
        said = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(said.decode())
        records = map(json.loads, (Path(out) / "metrics.jsonl").read_text().splitlines())
        times = [1e3 * record["seconds"] for record in records if record["step"] > 4]
    return {"figures": [median(times)], "before": 0, "peak": usage.ru_maxrss / 1024}


def detector(target: Path, rounds: int) -> list[str]:
    with TemporaryDirectory() as folder:
        # In a process of its own, since a child's peak memory starts at its parent's size.
        subprocess.run([sys.executable, HERE / "detector_peer.py", folder], check=True)
        ours = partial(detector_train, target, Path(folder) / "run.toml")
        return race("Detector iteration", pytorch("detector"), ours, rounds)


def memory(target: Path, _rounds: int) -> list[str]:
    jobs = {"ResNet-18": "memory", "Batches of varying length": "memory-varying"}
    resident = {name: tripod(target, job)()["figures"] for name, job in jobs.items()}
    table(["Resident MiB after step", *(str(100 * at) for at in range(1, 11))], resident, 1)
    # With nearly 200 lengths, the pool may not have met every size before step 300.
    settled = {name: row[2 if "varying" in name else 0] for name, row in resident.items()}
    return [f"memory grows: {name}" for name, row in resident.items() if max(row) > MAX_GROWTH * settled[name]]


def small(target: Path, rounds: int) -> list[str]:
    names = tripod(target, "list")()
    results = measure({"PyTorch": models("small", *names), "Tripod": tripod(target, "small", *names)}, rounds)
    times = zip(names, results["PyTorch"]["figures"], results["Tripod"]["figures"])
    rows = {name: [theirs, mine, theirs / mine] for name, theirs, mine in times}
    table(["Milliseconds", "PyTorch", "Tripod", "Speed"], rows, 2)
    mean, (theirs, mine) = geometric_mean(row[2] for row in rows.values()), (it["work"] for it in results.values())
    print(f"\nGeometric mean {mean:.2f}. Peak MiB for the work: PyTorch {theirs:.0f}, Tripod {mine:.0f}.")
    misses = [f"{name} is too slow" for name, row in rows.items() if row[2] < MIN_SMALL_SPEED]
    misses += ["the small workloads are too slow"] * (mean < MIN_SMALL_MEAN)
    return misses + ["the small workloads take too much memory"] * (mine > theirs)


def gpt2_weights() -> str:
    from huggingface_hub import hf_hub_download

    return hf_hub_download("distilbert/distilgpt2", "model.safetensors")


def gpt2_check(target: Path, _rounds: int) -> list[str]:
    """Compares 32 generated tokens, the losses of two training steps, and the last token's logits."""
    theirs, errors = models("gpt2-check")()["figures"], {}
    for name, flags in {"Tripod": [], "Tripod, attention by hand": ["--by-hand"]}.items():
        mine = tripod(target, "gpt2-check", gpt2_weights(), *flags)()["figures"]
        gaps = [abs(a - b) for a, b in zip(mine, theirs, strict=True)]
        errors[name] = [max(gaps[:32]), max(gaps[32:34]), max(gaps[34:])]
    table(["distilgpt2's largest difference", "Tokens", "Losses", "Logits"], errors, 6)
    load = tripod(target, "gpt2-load", gpt2_weights())()
    print(f"\nLoading takes {load['figures'][0]:.0f} ms and {load['peak'] - load['before']:.0f} MiB.")
    return [f"{name} differs from transformers" for name, row in errors.items() if not max(row) <= MAX_LOGIT_ERROR]


def gpt2(job: str, title: str, target: Path, rounds: int) -> list[str]:
    shown = {"Tripod, attention by hand": tripod(target, job, gpt2_weights(), "--by-hand")}
    if "--no-compile" not in sys.argv:
        shown["torch.compile"] = models(job, "--compile")
    return race(title, {"PyTorch": models(job)}, tripod(target, job, gpt2_weights()), rounds, MIN_GPT2_SPEED, shown)


def gpt2_bf16(target: Path, rounds: int) -> list[str]:
    """Generating with the weights rounded to bf16, beside the same in f32."""
    contestants = {
        "PyTorch, bf16": models("gpt2-generate", "--bf16"),
        "Tripod, f32": tripod(target, "gpt2-generate", gpt2_weights()),
        "Tripod, bf16": tripod(target, "gpt2-generate", gpt2_weights(), "--bf16"),
    }
    rows = {name: [*it["figures"], it["work"], it["peak"]] for name, it in measure(contestants, rounds).items()}
    table(["distilgpt2 generating", "Milliseconds", "Peak MiB for the work", "Peak MiB in all"], rows, 1)
    time, _, peak = (narrow / wide for narrow, wide in zip(rows["Tripod, bf16"], rows["Tripod, f32"]))
    # Rounding can change which token is likeliest, so the tokens are compared with PyTorch's in both types.
    mine = tripod(target, "gpt2-check", gpt2_weights(), "--bf16")()["figures"]
    print(f"\nbf16 is {1 / time:.2f} times as fast, in {peak:.2f} of the memory.")
    for name, flags in {"bf16": ["--bf16"], "f32": []}.items():
        theirs = models("gpt2-tokens", *flags)()["figures"]
        same = next((at for at in range(32) if mine[at] != theirs[at]), 32)
        print(f"{same} of 32 tokens are PyTorch's in {name}.")
    return ["bf16 is too slow"] * (1 / time < MIN_BF16_SPEED) + ["bf16 takes too much memory"] * (peak > MAX_BF16_MEMORY)


def held_out(job: str, title: str, target: Path, rounds: int) -> list[str]:
    (weights,) = models("count", job)()["figures"]
    peers = {"PyTorch": models(job), "PyTorch, channels last": models(job, "--channels-last")}
    return race(title, peers, tripod(target, job, str(weights)), rounds)


JOBS = {
    "matmul": matmul,
    "add": add,
    "train": partial(resnet, "train", "ResNet-18 training step"),
    "infer": partial(resnet, "infer", "ResNet-18 inference"),
    "detector": detector,
    "small": small,
    "gpt2-check": gpt2_check,
    "gpt2-train": partial(gpt2, "gpt2-train", "distilgpt2 training step"),
    "gpt2-generate": partial(gpt2, "gpt2-generate", "distilgpt2 generating"),
    "gpt2-bf16": gpt2_bf16,
    "vit": partial(held_out, "vit", "ViT-S/16 training step"),
    "mobilenet": partial(held_out, "mobilenet", "MobileNetV2 training step"),
    "memory": memory,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", type=Path, help="cargo's folder, once scripts/compare-tensors has built")
    parser.add_argument("--job", choices=JOBS, action="append", help="run only this; it may be repeated")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--no-compile", action="store_true", help="leave out torch.compile, which takes minutes")
    args = parser.parse_args()
    misses = [miss for job in args.job or JOBS for miss in JOBS[job](args.target, args.rounds)]
    if misses:
        sys.exit("missed: " + "; ".join(misses))


if __name__ == "__main__":
    main()
