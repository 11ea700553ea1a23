#!/usr/bin/env python3
"""Times the particle example on `cpu` beside the same in plain Rust and in NVIDIA Warp.

    pip install numpy warp-lang
    cargo rustc --release -p tripod-particles --no-default-features --example particles-speed -- -C target-cpu=native
    bench/particles.py target/release/examples/particles-speed

That flag reaches only plain Rust's side; Tripod and Warp find the processor's instructions themselves.
All start from the same particles, half a second into the scene, when they are packed and draining.
Every run is a process of its own, and they alternate. Exits with 1 if their results differ, or if
Tripod is not the fastest on the same threads.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

CORES = len(os.sched_getaffinity(0))
# The particles that the scene starts with, and the steps that are timed.
STEPS = {10_000: 1000, 100_000: 100, 500_000: 40}
START_SECONDS = 0.5
# The motion is chaotic, so each particle is compared after only this many steps.
CHECKED_STEPS = 10
PARTICLE = np.dtype([("position", "3f4"), ("id", "u4"), ("velocity", "3f4"), ("padding", "u4")])

# A program and its threads. Warp's CPU device has only one.
Side = tuple[str, int]
NAMES = {"tripod": "Tripod", "rust": "Rust", "sorted": "Warp's sort", "hash-grid": "Warp's HashGrid"}
SIDES = list(dict.fromkeys((name, threads) for threads in (CORES, 1) for name in ("tripod", "rust")))
SIDES += [("sorted", 1), ("hash-grid", 1)]


def label(side: Side) -> str:
    return f"{NAMES[side[0]]} on {side[1]}"


def output_of(*command: object) -> Any:
    ran = subprocess.run([str(word) for word in command], capture_output=True, text=True, check=False)
    if ran.returncode != 0:
        sys.exit(f"{ran.args} failed:\n{ran.stderr}")
    return json.loads(ran.stdout)


class Scene:
    def __init__(self, program: str, particles: int, folder: str) -> None:
        self.command = [program, "--particles", particles]
        self.start, self.end = Path(folder, "start"), Path(folder, "end")
        prepare = [*self.command, "tripod", "--threads", CORES, "--end", self.start, "--steps"]
        self.params = output_of(*prepare, 0)["params"]
        output_of(*prepare, round(START_SECONDS / self.params["dt"]))
        self.count = len(np.fromfile(self.start, PARTICLE))

    def run(self, side: Side, steps: int) -> tuple[float, Any]:
        """The seconds that the steps took, and the particles that are left."""
        name, threads = side
        if name in ("tripod", "rust"):
            files = ["--start", self.start, "--end", self.end]
            seconds = output_of(*self.command, name, "--threads", threads, "--steps", steps, *files)["seconds"]
        else:
            warp = [sys.executable, "-B", Path(__file__).with_name("particles_warp.py")]
            seconds = output_of(*warp, name, json.dumps(self.params), self.start, steps, self.end)
        particles = np.fromfile(self.end, PARTICLE)
        return seconds, particles[np.argsort(particles["id"])]

    def check_each_particle(self) -> None:
        ours = self.run(SIDES[0], CHECKED_STEPS)[1]
        for side in SIDES[1:]:
            theirs = self.run(side, CHECKED_STEPS)[1]
            if not np.array_equal(ours["id"], theirs["id"]):
                sys.exit(f"{label(side)} keeps other particles than Tripod")
            error = np.abs(ours["position"] - theirs["position"]).max() / self.params["diameter"]
            if not error < 1e-3:
                sys.exit(f"{label(side)} puts a particle {error:.2g} diameters from Tripod's")

    def totals(self, particles: Any) -> Any:
        """What chaos leaves alike: how many died, and the mean height and speed."""
        speed = np.linalg.norm(particles["velocity"], axis=1).mean()
        return np.array([self.count - len(particles), particles["position"][:, 1].mean(), speed])

    def time(self, steps: int, rounds: int) -> dict[Side, float]:
        """The median milliseconds of a step."""
        times: dict[Side, list[float]] = {side: [] for side in SIDES}
        totals = {}
        for _ in range(rounds):
            for side in SIDES:
                seconds, particles = self.run(side, steps)
                times[side].append(1000 * seconds / steps)
                totals[side] = self.totals(particles)
                theirs, ours = totals[side], totals[SIDES[0]]
                if ours[0] == 0 or not np.allclose(theirs, ours, rtol=0.05, atol=0):
                    sys.exit(f"deaths, height and speed are {theirs} for {label(side)}, and {ours} for Tripod")
        return {side: median(it) for side, it in times.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("program", help="a release build of particles-speed")
    parser.add_argument("--only", type=int, nargs="+", choices=STEPS, default=list(STEPS), help="the sizes to time")
    parser.add_argument("--rounds", type=int, default=3, help="runs of each side, whose median is shown")
    args = parser.parse_args()
    if args.rounds < 1:
        parser.error("--rounds must be at least 1")

    print("Milliseconds for a step, by program and threads:\n")
    print("| Particles |", " | ".join(map(label, SIDES)), "|")
    print("| ---: " * (1 + len(SIDES)) + "|")
    verdicts, misses = [], []
    for particles in args.only:
        with tempfile.TemporaryDirectory() as folder:
            scene = Scene(args.program, particles, folder)
            scene.check_each_particle()
            times = scene.time(STEPS[particles], args.rounds)
        print(f"| {particles:,} |", " | ".join(f"{it:.2f}" for it in times.values()), "|", flush=True)
        speeds = {side: it / times["tripod", side[1]] for side, it in times.items() if side[0] != "tripod"}
        verdicts.append(f"{particles:,}: " + ", ".join(f"{it:.2f} times {label(side)}" for side, it in speeds.items()))
        misses += [f"{label(side)} is as fast with {particles:,}" for side, it in speeds.items() if it <= 1]
    print("\nTripod's speed on the same threads:", *verdicts, sep="\n")
    if misses:
        sys.exit("missed: " + "; ".join(misses))


if __name__ == "__main__":
    main()
