#!/usr/bin/env python3
"""Times the Python package on `cpu`: a launch, a first call, and five kernels beside Warp and Numba.

The five are those with no barrier among the first eight, which ISPC runs too. The CPU backend was tuned on them.
It needs tripod, numba and warp-lang, and an idle machine. Exits with 1 if Tripod misses a target.
"""

import argparse
import functools
import importlib.metadata
import os
import subprocess
import sys
import time
import timeit
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from multiprocessing import get_context
from pathlib import Path
from statistics import geometric_mean, median

import numpy as np
from compare import GROUPS
from inputs import CASES, Array

import tripod

HERE = Path(__file__).parent
KERNELS = GROUPS["the five in ISPC"]
TRIPOD, WARP, NUMBA, FASTMATH = COLUMNS = ["Tripod", "Warp", "Numba", "Numba, fastmath"]
RUNS = 9

MAX_LAUNCH_US = 5
MAX_FIRST_CALL_MS = 50
MIN_SPEED_BESIDE_WARP = 3
MIN_SPEED_BESIDE_NUMBA = 1

# The clock starts once Python and NumPy are there. The arrays are large enough for 16 by 16 items.
FIRST_CALL = """
import sys, time
import numpy as np
path, names = sys.argv[1], sys.argv[2:]
arrays = {name: np.ones(256, np.uint32 if name == "steps" else np.float32) for name in names}
start = time.perf_counter()
import tripod
device = tripod.open("cpu")
device.launch(tripod.Kernel.from_file(path)(n=16, **arrays).groups(1))
device.synchronize()
print(1e3 * (time.perf_counter() - start))
"""


def kernel_of(name: str) -> tuple[tripod.Kernel, list[str]]:
    """The kernel, and the names of its buffers."""
    kernel = tripod.Kernel.from_file(HERE / f"{name}.wgsl")
    return kernel, [it.name for it in kernel.bindings if it.name != "n"]


def launch_us() -> float:
    """The whole expression, on one workgroup: binding two arrays and a number, the checks, and the work."""
    count, repeats = 256, 20_000
    x, y = np.ones(count, np.float32), np.zeros(count, np.float32)
    names = {"device": tripod.open("cpu"), "saxpy": kernel_of("saxpy")[0], "x": x, "y": y, "n": count}
    timer = timeit.Timer("device.launch(saxpy(x=x, y=y, n=n).over(n))", "import gc; gc.enable()", globals=names)
    seconds = median(timer.repeat(RUNS, repeats))
    if not (y == 0.5 * RUNS * repeats).all():
        sys.exit("the launches that were timed did not all run")
    return 1e6 * seconds / repeats


def first_call_ms(name: str) -> float:
    """In a new process: importing tripod, opening the device, reading and compiling the kernel, and running it."""
    command = [sys.executable, "-c", FIRST_CALL, str(HERE / f"{name}.wgsl"), *kernel_of(name)[1]]
    return median(float(subprocess.check_output(command)) for _ in range(RUNS))


def on_tripod(name: str, arrays: list[Array], n: int) -> Callable[[], None]:
    device, (kernel, buffers) = tripod.open("cpu"), kernel_of(name)
    arguments = dict(zip(buffers, arrays, strict=True))
    return lambda: device.launch(kernel(n=n, **arguments).groups(CASES[name].groups))


@functools.cache
def prepared(column: str, name: str) -> tuple[Callable[[], None], Array]:
    """A function that runs the kernel, and the output of its first run. Each process imports only its own peer."""
    arrays, n = CASES[name].buffers(), CASES[name].n
    if column == TRIPOD:
        run = on_tripod(name, arrays, n)
    elif column == WARP:
        import python_warp

        run = python_warp.prepare(name, arrays, n)
    else:
        import python_numba

        run = python_numba.prepare(name, arrays, n, fastmath=column == FASTMATH)
    run()
    return run, arrays[-1].copy()


def output_of(column: str, name: str) -> Array:
    return prepared(column, name)[1]


def kernel_ms(column: str, name: str) -> float:
    run, _ = prepared(column, name)
    # The last peer's threads may still be spinning.
    time.sleep(0.3)
    run()
    return 1e3 * median(timeit.repeat(run, number=1, repeat=RUNS))


def check(name: str, outputs: dict[str, Array]) -> None:
    case = CASES[name]
    for column, output in outputs.items():
        if not output.any():
            sys.exit(f"{name}: {column} wrote nothing")
        wrong = 1 - np.isclose(output, outputs[TRIPOD], rtol=1e-3, atol=case.floor).mean()
        if wrong > case.max_wrong:
            sys.exit(f"{name}: {column} differs from Tripod on {wrong:.4%} of the output")


def time_kernels(rounds: int) -> dict[str, dict[str, float]]:
    """Milliseconds by kernel and column. The columns take turns, each in a process of its own."""
    table = {}
    print(f"{'Milliseconds':<16}" + "".join(f"{it:>17}" for it in COLUMNS))
    with ExitStack() as stack:
        workers = {it: stack.enter_context(ProcessPoolExecutor(1, get_context("spawn"))) for it in COLUMNS}
        for name in KERNELS:
            check(name, {it: workers[it].submit(output_of, it, name).result() for it in COLUMNS})
            times = [{it: workers[it].submit(kernel_ms, it, name).result() for it in COLUMNS} for _ in range(rounds)]
            table[name] = {column: median(it[column] for it in times) for column in COLUMNS}
            print(f"{name:<16}" + "".join(f"{ms:>17.2f}" for ms in table[name].values()), flush=True)
    return table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="how often the columns take turns (default: 3)")
    rounds = parser.parse_args().rounds
    if rounds < 1:
        parser.error("--rounds must be at least 1")
    peers = ", ".join(f"{it} {importlib.metadata.version(it)}" for it in ("numpy", "warp-lang", "numba"))
    print(f"tripod {tripod.__version__} on {tripod.open('cpu').info.description}; {peers}")
    print(
        f"Warp has one thread on the CPU, and Numba has {os.environ.get('NUMBA_NUM_THREADS', 'one for each core')}.\n"
    )

    launch, first_calls = launch_us(), {name: first_call_ms(name) for name in KERNELS}
    print("First calls, in ms:", ", ".join(f"{name} {ms:.1f}" for name, ms in first_calls.items()), end="\n\n")
    rows = time_kernels(rounds).values()
    first_call = max(first_calls.values())
    warp = geometric_mean(it[WARP] / it[TRIPOD] for it in rows)
    numba = geometric_mean(min(it[NUMBA], it[FASTMATH]) / it[TRIPOD] for it in rows)
    targets = {
        f"a launch takes {launch:.2f} us, of {MAX_LAUNCH_US}": launch < MAX_LAUNCH_US,
        f"the slowest first call takes {first_call:.1f} ms, of {MAX_FIRST_CALL_MS}": first_call < MAX_FIRST_CALL_MS,
        f"{warp:.2f} times Warp's speed, for {MIN_SPEED_BESIDE_WARP}": warp >= MIN_SPEED_BESIDE_WARP,
        f"{numba:.2f} times Numba's at its better setting, for {MIN_SPEED_BESIDE_NUMBA}": numba
        > MIN_SPEED_BESIDE_NUMBA,
    }
    print()
    for text, is_met in targets.items():
        print(f"{'met' if is_met else 'MISSED':<8}{text}")
    sys.exit(0 if all(targets.values()) else 1)


if __name__ == "__main__":
    main()
