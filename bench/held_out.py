"""The sizes and inputs of the held-out kernels. They are those of src/cases/held_out.rs, value for value."""

from dataclasses import replace
from itertools import product

import numpy as np
from inputs import Array, Case, floats, words, zeros


def messages(count: int) -> list[Array]:
    """A key with an odd modulus of 768 bits, and numbers below that."""
    modulus = int.from_bytes(words(24, 47).tobytes(), "little") | 1 << 767 | 1
    limbs = [number >> at & 0xFFFF for number in (modulus, pow(2, 2 * 768, modulus)) for at in range(0, 768, 16)]
    bases = words(24 * count, 48)
    bases[23::24] >>= 1
    return [np.array([*limbs, pow(-modulus, -1, 1 << 16), 65537], np.uint32), bases]


def scene() -> Array:
    """Six rows of six balls, on a large matt one."""
    at, random = np.arange(36, dtype=np.float32), floats(6 * 36, 49, 0, 1).reshape(36, 6)
    radii = 0.25 + random[:, 2] / 8
    x, z = at % 6 - 2.625 + random[:, 0] / 4, at // 6 - 2.625 + random[:, 1] / 4
    materials = np.maximum(words(36, 50) % 4, 1) - 1
    albedos = np.where(materials[:, None] == 2, np.float32(1), 0.25 + random[:, 3:] * 0.75)
    balls = np.column_stack([x, radii - (x * x + z * z) / 64, z, radii, albedos, materials.view(np.float32)])
    return np.vstack([np.array([0, -32, 0, 32, 0.5, 0.5, 0.5, 0], np.float32), balls])


def small_world(vertices: int) -> list[Array]:
    """A ring on which each vertex picks six that are close and two from anywhere, of which a few are popular."""
    word, u = words(8 * vertices, 51).reshape(-1, 8).astype(np.int64), np.arange(vertices)[:, None]
    far = (word & 0xFFFF) * (word >> 16) * vertices >> 32
    v = np.where(np.arange(8) < 6, (u + 1 + (word >> 28)) % vertices, far)
    pairs = np.unique([(u * vertices + v)[u != v], (v * vertices + u)[u != v]])
    sources, neighbours = np.divmod(pairs, vertices)
    return [it.astype(np.uint32) for it in (np.searchsorted(sources, np.arange(vertices + 1)), neighbours)]


def atoms(side: int) -> list[Array]:
    """A shaken cubic lattice, and for each atom the others within 2.75."""
    count, spacing = side**3, 17 << 12
    sites = np.indices((side,) * 3).reshape(3, -1)[::-1].T
    fixed = sites * spacing + (words(3 * count, 52) >> 18).reshape(-1, 3)
    counts, lists = zeros(count, np.uint32), np.zeros((124, count), np.uint32)
    for z, y, x in product(range(-2, 3), repeat=3):
        others = (sites + [x, y, z]) % side @ [1, side, side * side]
        apart = (fixed - fixed[others] + side * spacing // 2) % (side * spacing) - side * spacing // 2
        squares = (apart * apart).sum(axis=1)
        close = np.flatnonzero((squares > 0) & (squares < (11 << 14) ** 2))
        lists[counts[close], close] = others[close]
        counts[close] += 1
    return [np.pad(fixed / 65536, [(0, 0), (0, 1)]).astype(np.float32, order="C"), counts, lists[: counts.max()]]


def layer(tokens: int, channels: int) -> list[Array]:
    """The weights of each channel, and what the tokens project to."""
    a = floats(16 * channels, 53, -16, -0.5).reshape(-1, 16)
    weights = np.column_stack([a, floats(channels, 54), floats(channels, 55, -4, -2)])
    return [weights, floats(32 * tokens, 56, -1, 1), *(floats(tokens * channels, seed, -2, 2) for seed in (57, 58, 59))]


CASES = {
    "modexp": Case(1024, (16, 1), (64, 1), lambda: [*messages(1024), zeros(24 * 1024, np.uint32)]),
    # Each bounce off a ball magnifies rounding, until a path goes another way.
    "path_trace": Case(256, (32, 32), (8, 8), lambda: [scene(), zeros(4 * 65536)], max_wrong=0.01),
    "node2vec": Case(32768, (256, 1), (128, 1), lambda: [*small_world(32768), zeros(32 * 32768, np.uint32)]),
    # Forces of some hundreds can cancel to nothing, and rounding decides a pair that is right at the cutoff.
    "lennard_jones": Case(64000, (500, 1), (128, 1), lambda: [*atoms(40), zeros(4 * 64000)], max_wrong=0.0001),
    # An output is a sum of terms near 1, of either sign.
    "selective_scan": Case(192, (24, 2), (64, 1), lambda: [*layer(2 * 192, 1536), zeros(2 * 192 * 1536)], floor=2e-5),
}
CASES = {name: replace(case, opencl="held_out.cl") for name, case in CASES.items()}
