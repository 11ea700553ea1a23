#!/usr/bin/env python3
"""Times the tsne example on `cpu` beside faiss-cpu and openTSNE, each with every core.

    pip install faiss-cpu openTSNE
    cargo build --release -p tripod-tsne
    bench/tsne.py target/release/tsne [PART...]

It needs MNIST-5k under TRIPOD_DATA, and Debian's dataset-fashion-mnist. Every run is a process of
its own, and they alternate. Exits with 1 if Tripod misses a target.
"""
import argparse
import gzip
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np

CORES = len(os.sched_getaffinity(0))
NEIGHBOURS = 90
FASHION = Path("/usr/share/datasets/fashion-mnist")
MAX_MIB = 2048


def files(data: str, kind: str) -> list[Path]:
    """The files of a data set's `images` or `labels`."""
    if data == "mnist":
        return [Path(os.environ["TRIPOD_DATA"], "points", f"mnist5k_{'x' if kind == 'images' else 'y'}.npy")]
    return [next(FASHION.glob(f"{part}-{kind}-*.gz")) for part in ("train", "t10k")]


def load(data: str, kind: str) -> np.ndarray:
    if data == "mnist":
        return np.load(files(data, kind)[0])
    header, shape = (16, (-1, 784)) if kind == "images" else (8, (-1,))
    parts = [np.frombuffer(gzip.open(file).read(), np.uint8, offset=header) for file in files(data, kind)]
    return np.concatenate(parts).reshape(shape)


def peer(name: str, data: str, out: str) -> dict:
    """Runs in a child. Imports and reading the data are not timed."""
    points = load(data, "images").astype(np.float32)
    if name == "faiss":
        import faiss

        faiss.omp_set_num_threads(CORES)
        began = time.perf_counter()
        index = faiss.IndexFlatL2(points.shape[1])
        index.add(points)
        index.search(points, NEIGHBOURS + 1)
        return {"time": time.perf_counter() - began}

    from openTSNE import TSNE

    began = time.perf_counter()
    embedding = TSNE(n_jobs=CORES, random_state=0).fit(points)
    seconds = time.perf_counter() - began
    np.save(out, np.asarray(embedding, np.float32))
    return {"time": seconds, "kl_divergence": embedding.kl_divergence}


def run(command: list) -> dict:
    """The JSON that a command prints, with its peak memory and, unless it has one, its whole time."""
    began = time.perf_counter()
    child = subprocess.Popen(command, stdout=subprocess.PIPE)
    output = child.stdout.read()
    _, status, usage = os.wait4(child.pid, 0)
    if status != 0:
        sys.exit(f"{command} failed")
    return {"time": time.perf_counter() - began, "mib": usage.ru_maxrss / 1024} | json.loads(output)


def accuracy(data: str, out: str) -> dict:
    """Of a vote among each point's 10 nearest others in the map. Runs in a child, because Linux
    counts a parent's memory in the peak of its later children."""
    from sklearn.neighbors import NearestNeighbors

    labels = load(data, "labels")
    near = NearestNeighbors(n_neighbors=10).fit(np.load(out)).kneighbors(return_distance=False)
    votes = (labels[near][:, :, None] == np.arange(10)).sum(axis=1)
    return {"accuracy": float((votes.argmax(axis=1) == labels).mean())}


def compare(tsne: str, name: str, data: str, rounds: int) -> tuple[float, float]:
    """Prints a row for each side. Returns Tripod's speed over the peer's, and its peak MiB."""
    myself = [sys.executable, __file__, "--child"]
    with tempfile.TemporaryDirectory() as folder:
        maps = {"Tripod": f"{folder}/ours.npy", name: f"{folder}/theirs.npy"}
        ours = [tsne, "embed", *files(data, "images"), "--out", maps["Tripod"], "--device", "cpu", "--json"]
        ours += ["--iterations", "0"] if name == "faiss" else []
        runs = {"Tripod": [], name: []}
        for _ in range(rounds):
            report = run(ours)
            runs["Tripod"].append(report | ({"time": report["seconds"]["neighbours"]} if name == "faiss" else {}))
            runs[name].append(run([*myself, "peer", name, data, maps[name]]))
        times = {side: median(it["time"] for it in reports) for side, reports in runs.items()}
        peaks = {side: max(it["mib"] for it in reports) for side, reports in runs.items()}
        for side, reports in runs.items():
            job, scores = "neighbours", " | "
            if name != "faiss":
                voted = run([*myself, "accuracy", data, maps[side]])["accuracy"]
                job, scores = "t-SNE", f"{reports[-1]['kl_divergence']:.3f} | {voted:.3f}"
            print(f"| {job} | {data} | {side} | {times[side]:.2f} | {peaks[side]:.0f} | {scores} |", flush=True)
    return times[name] / times["Tripod"], peaks["Tripod"]


def main() -> None:
    if sys.argv[1:2] == ["--child"]:
        print(json.dumps({"peer": peer, "accuracy": accuracy}[sys.argv[2]](*sys.argv[3:])))
        return
    # The peer, the data, the rounds and the least speed beside the peer.
    parts = {
        "neighbours": ("faiss", "mnist", 5, 1.0),
        "neighbours-fashion": ("faiss", "fashion", 1, 1.0),
        "mnist": ("openTSNE", "mnist", 3, 2.0),
        "fashion": ("openTSNE", "fashion", 1, 1.0),
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tsne", help="a release build of the tsne example")
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(parts)}; all by default")
    parser.add_argument("--rounds", type=int, help="runs of each side, whose median is shown")
    args = parser.parse_args()
    if unknown := set(args.parts) - set(parts):
        parser.error(f"no such part: {', '.join(unknown)}")

    print("| Job | Data | Program | Seconds | Peak MiB | KL | 10-NN accuracy |")
    print("| --- | --- | --- | ---: | ---: | ---: | ---: |")
    verdicts, misses = [], []
    for part in args.parts or parts:
        name, data, rounds, least = parts[part]
        speed, mib = compare(args.tsne, name, data, args.rounds or rounds)
        verdicts.append(f"{part}: {speed:.2f} times the speed of {name}")
        misses += [f"{part} is below {least} times {name}"] * (speed < least)
        misses += [f"{part} takes {MAX_MIB} MiB or more"] * (mib >= MAX_MIB)
    print("", *verdicts, sep="\n")
    if misses:
        sys.exit("missed: " + "; ".join(misses))


if __name__ == "__main__":
    main()
