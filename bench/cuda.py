#!/usr/bin/env python3
"""Counts the sm_90 machine instructions of the eight kernels, from Tripod and from NVRTC.

    scripts/fetch-nvidia-tools DIR nvrtc-12.9 ptxas-12.9 nvdisasm
    TRIPOD_NVIDIA_TOOLS=DIR bench/cuda.py [--keep FOLDER]

No GPU is needed, and nothing is timed. Both sides go through the same ptxas. The exit status is 1
if one of Tripod's kernels spills, or passes 1.25 times NVRTC's with the same range checks.

The two sides may unroll differently, so a loop is measured by the work in it: each kernel names an
instruction that occurs a known number of times in one iteration of its source loop.

- Where the number of iterations depends on the data, the count is per iteration, in the loop that does the
  most iterations at once. Any others only handle its remainder.
- Otherwise it is the whole kernel, with a loop that was not unrolled counted once for each trip.

Padding and the subroutines for rare cases of division and square root are left out on both sides.
"""

import argparse
import ctypes
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

BENCH = Path(__file__).resolve().parent
TARGET = 1.25

# The instruction that marks the work, how often it runs, and in what.
KERNELS = {
    "saxpy": ("STG", 1, "kernel"),
    "black_scholes": ("STG", 1, "kernel"),
    "mandelbrot": ("FSETP", 1, "iteration"),
    "nbody": ("MUFU.RSQ", 1, "iteration"),
    "reduce": ("BAR", 9, "kernel"),
    "matmul_tiled": ("FFMA", 16, "iteration"),
    "blur": ("LDG", 9, "kernel"),
    "histogram": ("ATOMS", 16, "kernel"),
}


def run(*command):
    done = subprocess.run(command, cwd=BENCH.parent, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{command[0]} failed:\n{done.stderr}")
    return done


def tripod_ptx(name):
    emit = "cargo run --quiet --release -- emit --target ptx --arch sm_90".split()
    return run(*emit, BENCH / f"{name}.wgsl").stdout


def nvrtc_ptx(tools, *options):
    ctypes.CDLL(tools / "nvrtc-12.9/libnvrtc-builtins.so")
    nvrtc = ctypes.CDLL(tools / "nvrtc-12.9/libnvrtc.so")
    program = ctypes.c_void_p()

    def text(getter):
        size = ctypes.c_size_t()
        getattr(nvrtc, getter + "Size")(program, ctypes.byref(size))
        buffer = ctypes.create_string_buffer(size.value)
        getattr(nvrtc, getter)(program, buffer)
        return buffer.value.decode()

    source = (BENCH / "kernels.cu").read_bytes()
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), source, b"kernels.cu", 0, None, None)
    options = [b"-arch=compute_90", *options]
    if nvrtc.nvrtcCompileProgram(program, len(options), (ctypes.c_char_p * len(options))(*options)):
        sys.exit(text("nvrtcGetProgramLog"))
    return text("nvrtcGetPTX")


def assemble(tools, ptx, entry, stem):
    """The kernel's disassembly, its registers, and the bytes that it spills."""
    source, cubin = stem.with_suffix(".ptx"), stem.with_suffix(".cubin")
    source.write_text(ptx)
    log = run(tools / "ptxas-12.9/ptxas", "-v", "-arch=sm_90", "-e", entry, source, "-o", cubin).stderr
    listing = run(tools / "nvdisasm/nvdisasm", "-c", cubin).stdout
    stem.with_suffix(".sass").write_text(listing)
    spilled = sum(map(int, re.findall(r"(\d+) bytes spill", log)))
    return listing, int(re.search(r"Used (\d+) registers", log)[1]), spilled


def parse(listing):
    """The kernel's opcodes, and its loops as ranges of them."""
    opcodes, labels, loops = [], {}, []
    for line in listing.splitlines():
        if re.match(r"\$__internal.*:", line):
            break
        if label := re.match(r"(\.L_x_\d+):", line):
            labels[label[1]] = len(opcodes)
        elif found := re.match(r"\s+/\*\w+\*/\s+(?:@!?U?P\w+ )?(\S+?)[ ;]", line):
            target = re.search(r"`\((\.L_x_\d+)\)", line)
            start = labels.get(target[1]) if target and found[1].startswith("BRA") else None
            # A branch to itself follows the last exit.
            if found[1] == "NOP" or start == len(opcodes):
                continue
            opcodes.append(found[1])
            if start is not None:
                loops.append(slice(start, len(opcodes)))
    return opcodes, loops


def count(listing, marker, times, unit):
    opcodes, loops = parse(listing)

    def marks(part):
        return sum(opcode.startswith(marker) for opcode in part)

    hot = max((opcodes[loop] for loop in loops), key=marks, default=[])
    if unit == "iteration":
        return len(hot) * times / marks(hot)
    missing = times - marks(opcodes)
    if missing < 0 or (missing and not marks(hot)):
        sys.exit(f"expected {times} of {marker}, and found {marks(opcodes)}")
    return len(opcodes) + (missing and len(hot) * missing / marks(hot))


def report(tools, folder):
    checked, unchecked = nvrtc_ptx(tools, b"-DCHECKED"), nvrtc_ptx(tools)
    print("| kernel | per | Tripod | NVRTC, checked | ratio | NVRTC, unchecked | ratio | registers | spilled bytes |")
    print("| --- " * 9 + "|")
    holds = True
    for name, work in KERNELS.items():
        ours, registers, spilled = assemble(tools, tripod_ptx(name), f"wgsl_{name}", folder / name)
        same, their_registers, _ = assemble(tools, checked, name, folder / f"{name}-checked")
        bare, _, _ = assemble(tools, unchecked, name, folder / f"{name}-unchecked")
        ours, same, bare = (count(listing, *work) for listing in (ours, same, bare))
        print(
            f"| {name} | {work[2]} | {ours:.4g} | {same:.4g} | {ours / same:.2f} | {bare:.4g} "
            f"| {ours / bare:.2f} | {registers} ({their_registers}) | {spilled} |"
        )
        holds &= spilled == 0 and ours <= TARGET * same
    return holds


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="leave the PTX and the disassembly here")
    keep = parser.parse_args().keep
    if "TRIPOD_NVIDIA_TOOLS" not in os.environ:
        parser.error("set TRIPOD_NVIDIA_TOOLS to the folder that scripts/fetch-nvidia-tools filled")
    with tempfile.TemporaryDirectory() as scratch:
        folder = (keep or Path(scratch)).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        return 0 if report(Path(os.environ["TRIPOD_NVIDIA_TOOLS"]).resolve(), folder) else 1


if __name__ == "__main__":
    sys.exit(main())
