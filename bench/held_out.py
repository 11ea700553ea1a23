"""The sizes and inputs of the held-out kernels. They are those of src/cases/held_out.rs, value for value."""

from dataclasses import replace

import numpy as np
from inputs import Array, Case, floats, words, zeros


def flood(side: int) -> Array:
    """Rough hills, whose tops stand out of choppy water. A dam has just broken a third of the way across."""
    ridge = abs(np.arange(side, dtype=np.float32) % 128 - 64) / 32
    bed = ridge + ridge[:, None] + (words(side * side, 60) >> 24).astype(np.float32).reshape(side, side) / 4096
    level = np.where(np.arange(side) < side // 3, np.float32(3.5), np.float32(2.25))
    depth = np.maximum(level - bed, 0)[..., None]
    return np.dstack([depth * floats(2 * side * side, 61, -1, 1).reshape(side, side, 2), depth, bed])


def polynomials(count: int) -> list[Array]:
    """The roots of unity, and two lists of polynomials."""
    zetas = [(17 ** int(f"{at:07b}"[::-1], 2) << 16) % 3329 for at in range(128)]
    return [np.array(zetas, np.int32), *((words(256 * count, seed) % 3329).astype(np.int32) for seed in (62, 63))]


def corpus(count: int) -> list[Array]:
    """A table of merges, a text whose words are each two of their tokens, where those start, and the output."""
    vocabulary = [(letter, bytes([letter])) for letter in b"abcdefghijklmnopqrstuvwxyz"]

    def pick(word: int) -> tuple[int, bytes]:
        return vocabulary[(word >> 20) ** 4 * len(vocabulary) >> 48]

    table, pairs = np.full((1 << 15, 2), 0xFFFFFFFF, np.uint32), set[int]()
    for first, second in words(2 * 32768, 64).reshape(-1, 2).tolist():
        (left, head), (right, tail) = pick(first), pick(second)
        pair, token = left << 16 | right, 256 + len(pairs)
        if len(pairs) < len(table) // 2 and len(head + tail) <= 8 and pair not in pairs:
            slot = (pair * 2654435769 & 0xFFFFFFFF) >> 17
            while table[slot, 0] != 0xFFFFFFFF:
                slot = (slot + 1) % len(table)
            table[slot] = pair, token
            pairs.add(pair)
            vocabulary.append((token, head + tail))
    halves = [pick(word)[1] for word in words(2 * count, 65).tolist()]
    starts, text = np.cumsum([0, *map(len, halves)])[::2].astype(np.uint32), b"".join(halves)
    return [table, np.frombuffer(text + bytes(-len(text) % 4), np.uint32), starts, zeros(len(text), np.uint32)]


CASES = {
    # Pressures of up to 60 on opposite faces cancel.
    "shallow_water": Case(768, (48, 48), (16, 16), lambda: [flood(768), zeros(4 * 768 * 768)], floor=1e-5),
    "kyber_ntt": Case(2048, (2048, 1), (128, 1), lambda: [*polynomials(2048), zeros(256 * 2048, np.int32)]),
    "bpe_merge": Case(131072, (1024, 1), (128, 1), lambda: corpus(131072)),
    # A height is a difference of radii, good to half a metre, and haze thins by 0.04% in that.
    "atmosphere": Case(192, (24, 24), (8, 8), lambda: [zeros(4 * 192 * 192)]),
    # A delay of 300 cycles is good to 0.0004 radians, in each of up to 96 terms that can cancel.
    "beamform": Case(
        192, (12, 12), (16, 16), lambda: [floats(2 * 128 * 640, 66, -1, 1), zeros(2 * 192 * 192)], floor=1e-2
    ),
}
CASES = {name: replace(case, opencl="held_out.cl") for name, case in CASES.items()}
