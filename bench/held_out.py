"""The sizes and inputs of the held-out kernels. They are those of src/cases/held_out.rs, value for value."""

from dataclasses import replace

import numpy as np
from inputs import Array, Case, M, floats, words, zeros

EDGES = M // 2


def graph(vertices: int) -> list[Array]:
    """Communities of 256 in which a few vertices are popular: where each one's neighbours start, those, and edges."""
    choice, first, second = words(3 * 2 * EDGES, 27).reshape(-1, 3).T.astype(np.int64)
    home, away = (choice % vertices) & ~255, (choice >> 16) % vertices & ~255
    u = home + (first & 255) * (first >> 8 & 255) // 256
    v = np.where(first >> 29 == 0, away, home) + (second & 255) * (second >> 8 & 255) // 256
    pairs = (np.minimum(u, v) * vertices + np.maximum(u, v))[u != v]
    u, v = np.divmod(np.sort(pairs[np.sort(np.unique(pairs, return_index=True)[1])[:EDGES]]), vertices)
    sources, neighbours = np.divmod(np.sort([*(u * vertices + v), *(v * vertices + u)]), vertices)
    starts = np.searchsorted(sources, np.arange(vertices + 1))
    return [it.astype(np.uint32) for it in (starts, neighbours, np.stack([u, v], axis=1))]


def cloud(side: int) -> Array:
    """A noisy ball that fades to nothing at the faces of the cube."""
    squares = (np.arange(side, dtype=np.float32) / (side - 1) - 0.5) ** 2
    distances = squares + squares[:, None] + squares[:, None, None]
    return np.maximum(1 - 4 * distances.ravel(), 0) * floats(side**3, 28, 0.5, 1)


def aes_tables() -> list[Array]:
    """The S-box and the round keys."""
    powers = [1]
    while len(powers) < 255:
        powers.append(powers[-1] ^ powers[-1] << 1 ^ (powers[-1] >> 7) * 0x11B)
    inverses = np.zeros(256, np.uint32)
    inverses[powers] = [powers[-at] for at in range(255)]
    spread = inverses ^ inverses << 1 ^ inverses << 2 ^ inverses << 3 ^ inverses << 4
    sbox = (spread ^ spread >> 8 ^ 0x63) & 255
    columns = list(words(4, 29).view(np.uint8).reshape(4, 4))
    for constant in (1, 2, 4, 8, 16, 32, 64, 128, 27, 54):
        column = sbox[np.roll(columns[-1], -1)] ^ [constant, 0, 0, 0]
        for _ in range(4):
            column = column ^ columns[-4]
            columns.append(column)
    return [sbox, np.array(columns, np.uint8).view(np.uint32)]


def quantised(blocks: int) -> Array:
    return np.column_stack([floats(blocks, 31, 0.01, 0.02).view(np.uint32), words(4 * blocks, 32).reshape(-1, 4)])


def equalisers(count: int) -> Array:
    """Peaks and dips: a pair of zeros and a pair of poles at one frequency."""
    cosine, zero, pole = floats(count, 34, -0.9, 0.9), floats(count, 35, 0.7, 0.9), floats(count, 36, 0.7, 0.9)
    return np.column_stack([np.ones_like(zero), -2 * zero * cosine, zero * zero, -2 * pole * cosine, pole * pole])


CASES = {
    "triangle_count": Case(EDGES, (EDGES // 256, 1), (256, 1), lambda: [*graph(65536), zeros(EDGES, np.uint32)]),
    # Rounding decides whether a nearly opaque ray takes one more step, which adds up to 0.001.
    "volume_render": Case(256, (32, 32), (8, 8), lambda: [cloud(128), zeros(4 * 65536)]),
    "aes_ctr": Case(M // 4, (M // 1024, 1), (256, 1), lambda: [*aes_tables(), words(M, 30), zeros(M, np.uint32)]),
    "q4_matvec": Case(
        128, (11008, 1), (64, 1), lambda: [quantised(11008 * 128), floats(4096, 33, -1, 1), zeros(11008)]
    ),
    "biquads": Case(
        4000, (63, 1), (64, 1), lambda: [equalisers(4 * 4000), floats(1024 * 4000, 37, -1, 1), zeros(1024 * 4000)]
    ),
}
CASES = {name: replace(case, opencl="held_out.cl") for name, case in CASES.items()}
