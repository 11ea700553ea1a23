"""The sizes and inputs of the held-out kernels. They are those of src/cases/held_out.rs, value for value."""

from dataclasses import replace

import numpy as np
from inputs import Array, Case, M, floats, words, zeros

# The vertices that the search reaches in five steps and no fewer.
FRONTIER = 141_412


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


CASES = {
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
}
CASES = {name: replace(case, opencl="held_out.cl") for name, case in CASES.items()}
