"""The sizes and inputs that peers.py gives each kernel. They are those of src/cases/, value for value."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
M = 1 << 20
EDGES = M // 2
# The vertices that the search reaches in five steps and no fewer.
FRONTIER = 141_412


@dataclass
class Case:
    n: int
    groups: tuple[int, int]
    workgroup_size: tuple[int, int]
    # In binding order. The last is the output.
    buffers: Callable[[], list[Array]]
    # Two floats that differ by less than this agree, however small they are. Integers must be equal.
    floor: float = 1e-3
    # The share of the output that may differ, where rounding decides a branch.
    max_wrong: float = 0.0
    opencl: str = "kernels.cl"


def words(count: int, seed: int) -> Array:
    """The high halves of a seeded linear congruential sequence."""
    powers = np.cumprod(np.full(count, 6_364_136_223_846_793_005, np.uint64))
    sums = np.cumsum(powers) - powers + np.uint64(1)
    states = powers * np.uint64(seed) + sums * np.uint64(1_442_695_040_888_963_407)
    return (states >> np.uint64(32)).astype(np.uint32)


def floats(count: int, seed: int, low: float = 0.5, high: float = 1.5) -> Array:
    fractions = (words(count, seed) >> 8).astype(np.float32) / np.float32(1 << 24)
    return np.float32(low) + np.float32(high - low) * fractions


def zeros(count: int, dtype: type = np.float32) -> Array:
    return np.zeros(count, dtype)


def sparse(rows: int) -> list[Array]:
    """A square matrix with 4 to 27 entries in each row, in any columns, and a vector."""
    starts = np.cumsum([0, *(4 + words(rows, 14) % 24)]).astype(np.uint32)
    entries = int(starts[-1])
    return [starts, words(entries, 15) % rows, floats(entries, 16), floats(rows, 17)]


def fluid(count: int, grid: int) -> list[Array]:
    """Particles sorted by cell, and where each cell starts."""
    particles = floats(8 * count, 19, 0, 1).reshape(count, 8)
    cells = (particles[:, :3] * grid).astype(int) @ [1, grid, grid * grid]
    order = np.argsort(cells, kind="stable")
    return [particles[order], np.searchsorted(cells[order], np.arange(grid**3 + 1)).astype(np.uint32)]


def bvh(count: int) -> list[Array]:
    """Nodes, split at the median of each axis in turn down to leaves of four, and their triangles."""
    leaf = 4
    triangles = floats(3 * count, 20, 0, 1).reshape(-1, 1, 3) + floats(9 * count, 21, -0.025, 0.025).reshape(-1, 3, 3)
    levels = []
    for depth in range((count // leaf).bit_length()):
        parts = triangles.reshape(1 << depth, -1, 3, 3)
        order = np.argsort(parts[..., depth % 3].sum(axis=2), kind="stable")
        triangles = np.take_along_axis(parts, order[..., None, None], axis=1)
        nodes, at = np.zeros((1 << depth, 8), np.float32), np.arange(1 << depth)
        nodes[:, 0:3], nodes[:, 4:7] = parts.min(axis=(1, 2)), parts.max(axis=(1, 2))
        links = nodes.view(np.uint32)
        links[:, 3], links[:, 7] = (at * leaf, leaf) if count >> depth == leaf else (2 * (at + len(at)) - 1, 0)
        levels.append(nodes)
    return [np.concatenate(levels), np.pad(triangles.reshape(-1, 3), [(0, 0), (0, 1)])]


def attention(heads: int) -> list[Array]:
    """Queries, and caches of keys and values."""
    return [floats(heads * 128, 24, -4, 4), *(floats(heads * 1024 * 128, seed, -1, 1) for seed in (25, 26))]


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


def terrain(side: int) -> Array:
    """Hills between random heights 16 voxels apart, with a post here and there. The material goes by height."""
    knots = (8 + words(81, 38) % 48).reshape(9, 9).astype(np.int64)
    shares = np.maximum(16 - abs(np.arange(side)[:, None] - 16 * np.arange(9)), 0)
    heights = shares @ knots @ shares.T // 256 + 8 * (words(side * side, 39) % 128 == 0).reshape(side, side)
    y = np.arange(side)[:, None]
    return np.where(y < heights[:, None], 1 + y // 4, 0).astype(np.uint8).ravel().view(np.uint32)


def flow(side: int) -> list[Array]:
    """Rows of cylinders, and a fluid that is nearly at rest."""
    squares = (np.arange(side) % 128 - 64) ** 2
    weights = np.float32(1) / np.array([2.25, 9, 9, 9, 9, 36, 36, 36, 36], np.float32)
    fluid = weights[:, None] * floats(9 * side * side, 41, 0.75, 1.25).reshape(9, -1)
    return [(squares + squares[:, None] < 20 * 20).astype(np.uint32), fluid]


def search(vertices: int) -> list[Array]:
    """A directed graph in which most vertices have few edges, and the state of a search from its first vertex."""
    word = words(vertices, 43).astype(np.int64)
    degrees = 4 + ((word & 255) * (word >> 8 & 255) * (word >> 16 & 255) >> 18)
    starts = np.concatenate([[0], np.cumsum(degrees)]).astype(np.uint32)
    neighbours = words(int(starts[-1]), 44) % vertices
    frontier = visited = np.arange(vertices) == 0
    for _ in range(5):
        frontier = (np.bincount(neighbours[np.repeat(frontier, degrees)], minlength=vertices) > 0) & ~visited
        visited = visited | frontier
    assert frontier.sum() == FRONTIER
    bits = np.packbits(visited, bitorder="little").view(np.uint32)
    return [starts, neighbours, np.flatnonzero(frontier).astype(np.uint32), bits]


def sheet(side: int) -> Array:
    """A level cloth, crumpled and shaking, of 1 g masses. Its first row is pinned."""
    particles = np.zeros((side, side, 8), np.float32)
    along = np.arange(side, dtype=np.float32) / 128
    particles[..., 0:3] = floats(3 * side * side, 45, -1 / 1024, 1 / 1024).reshape(side, side, 3)
    particles[..., 0] += along
    particles[..., 2] += along[:, None]
    particles[1:, :, 3] = 1000
    particles[1:, :, 4:7] = floats(3 * side * side, 46, -1, 1).reshape(side, side, 3)[1:]
    return particles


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
    "saxpy": Case(8 * M, (8 * M // 256, 1), (256, 1), lambda: [floats(8 * M, 1), floats(8 * M, 2)]),
    "black_scholes": Case(
        4 * M, (4 * M // 256, 1), (256, 1), lambda: [floats(4 * M, 3), floats(4 * M, 4), zeros(4 * M)]
    ),
    "mandelbrot": Case(1024, (64, 64), (16, 16), lambda: [zeros(M, np.uint32)], max_wrong=0.01),
    # Terms whose sizes add up to about 20,000 can cancel to nothing.
    "nbody": Case(8192, (32, 1), (256, 1), lambda: [floats(4 * 8192, 5), zeros(4 * 8192)], floor=0.02),
    "reduce": Case(8 * M, (8 * M // 256, 1), (256, 1), lambda: [floats(8 * M, 6), zeros(8 * M // 256)]),
    "matmul_tiled": Case(512, (32, 32), (16, 16), lambda: [floats(M // 4, 7), floats(M // 4, 8), zeros(M // 4)]),
    "blur": Case(2048, (32, 512), (64, 4), lambda: [floats(4 * M, 9), zeros(4 * M)]),
    "histogram": Case(8 * M, (2048, 1), (256, 1), lambda: [words(8 * M, 10), zeros(256, np.uint32)]),
    "scan": Case(2 * M, (2 * M // 512, 1), (256, 1), lambda: [words(2 * M, 11) % 1000, zeros(2 * M, np.uint32)]),
    "transpose_tiled": Case(2048, (64, 64), (32, 8), lambda: [floats(4 * M, 12), zeros(4 * M)]),
    "softmax": Case(256, (4096, 1), (64, 1), lambda: [floats(4 * M, 13), zeros(4 * M)], floor=0),
    "spmv": Case(M // 4, (M // 1024, 1), (256, 1), lambda: [*sparse(M // 4), zeros(M // 4)]),
    "sort": Case(M // 2, (M // 1024, 1), (256, 1), lambda: [words(M // 2, 18), zeros(M // 2, np.uint32)]),
    "ray_march": Case(512, (64, 64), (8, 8), lambda: [zeros(M // 4)], max_wrong=0.01),
    "sph_density": Case(65536, (512, 1), (128, 1), lambda: [*fluid(65536, 20), zeros(65536)]),
    "bvh_trace": Case(256, (32, 32), (8, 8), lambda: [*bvh(16384), zeros(65536)], max_wrong=0.001),
    "sha256": Case(65536, (1024, 1), (64, 1), lambda: [words(65536 * 28, 22), zeros(65536 * 8, np.uint32)]),
    "fft": Case(1024, (1024, 1), (256, 1), lambda: [floats(2 * M, 23, -0.5, 0.5), zeros(2 * M)]),
    "attention": Case(1000, (64, 1), (128, 1), lambda: [*attention(64), zeros(64 * 128)], floor=1e-5),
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
    # Rounding decides which voxel or face a ray meets where it grazes an edge.
    "voxel_trace": Case(
        512, (64, 64), (8, 8), lambda: [terrain(128), floats(4 * 256, 40, 0, 1), zeros(M)], max_wrong=0.001
    ),
    "lattice_boltzmann": Case(1024, (32, 128), (32, 8), lambda: [*flow(1024), zeros(9 * M)], floor=0),
    # Read as floats, the experts' numbers are tiny. With no floor, any two of them still differ.
    "moe_route": Case(16384, (16384, 1), (64, 1), lambda: [floats(2 * M, 42, -4, 4), zeros(16384 * 8 * 2)], floor=0),
    "bfs": Case(FRONTIER, ((FRONTIER + 255) // 256, 1), (256, 1), lambda: [*search(M), zeros(M // 32, np.uint32)]),
    # Rounding the distance to the ball moves a velocity by about 0.00001, and velocities pass through zero.
    "cloth": Case(768, (48, 48), (16, 16), lambda: [sheet(768), zeros(8 * 768 * 768)], floor=5e-5),
    "modexp": Case(1024, (16, 1), (64, 1), lambda: [*messages(1024), zeros(24 * 1024, np.uint32)]),
    # Each bounce off a ball magnifies rounding, until a path goes another way.
    "path_trace": Case(256, (32, 32), (8, 8), lambda: [scene(), zeros(4 * 65536)], max_wrong=0.01),
    "node2vec": Case(32768, (256, 1), (128, 1), lambda: [*small_world(32768), zeros(32 * 32768, np.uint32)]),
    # Forces of some hundreds can cancel to nothing, and rounding decides a pair that is right at the cutoff.
    "lennard_jones": Case(64000, (500, 1), (128, 1), lambda: [*atoms(40), zeros(4 * 64000)], max_wrong=0.0001),
    # An output is a sum of terms near 1, of either sign.
    "selective_scan": Case(192, (24, 2), (64, 1), lambda: [*layer(2 * 192, 1536), zeros(2 * 192 * 1536)], floor=2e-5),
}
