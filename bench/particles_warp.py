"""The particle example in NVIDIA Warp, on its CPU device, which has one thread. particles.py runs it.

There are two forms. `HashGrid` is that of Warp's own examples. `Sorted` is a port of Tripod's, on Warp's
radix sort and scan. Both read the count on the host, which costs a CPU nothing.
"""

import json
import sys
import time
from typing import Any

import numpy as np
import warp as wp

wp.config.log_level = wp.LOG_WARNING
wp.set_module_options({"enable_backward": False, "fast_math": True, "optimization_level": 3})

# As in examples/particles/src/simulation.wgsl.
GRAVITY = wp.vec3(0.0, -9.81, 0.0)
WALL = 0.5
LIP = wp.vec2(0.1, 0.3)
SLOPE = wp.vec2(0.8, 0.6)
PARTICLE = np.dtype([("position", "3f4"), ("id", "u4"), ("velocity", "3f4"), ("padding", "u4")])


@wp.struct
class Params:
    diameter: float
    dt: float
    stiffness: float
    damping: float
    side: int


@wp.struct
class Particle:
    position: wp.vec3
    id: wp.uint32
    velocity: wp.vec3
    padding: wp.uint32


@wp.func
def contact(params: Params, offset: wp.vec3, velocity: wp.vec3) -> wp.vec3:
    square = wp.dot(offset, offset)
    if square >= params.diameter * params.diameter or square == 0.0:
        return wp.vec3()
    distance = wp.sqrt(square)
    return (params.diameter - distance) * (params.stiffness / distance * offset - params.damping * velocity)


@wp.func
def integrate(params: Params, it: Particle, push: wp.vec3) -> Particle:
    across = wp.vec3(it.position[0], 0.0, it.position[2])
    radius = wp.length(across)
    outward = wp.where(radius > 0.0, across / radius, wp.vec3(1.0, 0.0, 0.0))
    from_lip = wp.vec2(radius, it.position[1]) - LIP
    gap = from_lip - wp.max(wp.dot(from_lip, SLOPE), 0.0) * SLOPE
    funnel = contact(params, gap[0] * outward + wp.vec3(0.0, gap[1], 0.0), it.velocity)
    wall = contact(params, (radius - WALL) * outward, it.velocity)
    it.velocity = it.velocity + params.dt * (GRAVITY + funnel + wall + push)
    it.position = it.position + params.dt * it.velocity
    return it


@wp.func
def cell_of(params: Params, position: wp.vec3) -> int:
    at = (position + wp.vec3(WALL, 0.0, WALL)) / params.diameter
    x = wp.clamp(int(at[0]), 1, params.side - 2)
    y = wp.clamp(int(at[1]), 1, params.side - 2)
    z = wp.clamp(int(at[2]), 1, params.side - 2)
    return int((y * params.side + z) * params.side + x)


@wp.kernel
def advance_sorted(
    params: Params,
    particles: wp.array[Particle],
    starts: wp.array[int],
    moved: wp.array[Particle],
    alive: wp.array[int],
) -> None:
    i = wp.tid()
    it = particles[i]
    home = cell_of(params, it.position)
    push = wp.vec3()
    for y in range(-1, 2):
        for z in range(-1, 2):
            cell = home + (y * params.side + z) * params.side
            for j in range(starts[cell - 1], starts[cell + 2]):
                push += contact(params, it.position - particles[j].position, it.velocity - particles[j].velocity)
    it = integrate(params, it, push)
    moved[i] = it
    alive[i] = wp.where(it.position[1] >= 0.0, 1, 0)


@wp.kernel
def compact_keys(
    params: Params,
    moved: wp.array[Particle],
    alive: wp.array[int],
    ranks: wp.array[int],
    keys: wp.array[int],
    order: wp.array[int],
    sizes: wp.array[int],
) -> None:
    i = wp.tid()
    if alive[i] != 0:
        cell = cell_of(params, moved[i].position)
        keys[ranks[i] - 1] = cell
        order[ranks[i] - 1] = i
        wp.atomic_add(sizes, cell, 1)


@wp.kernel
def gather(moved: wp.array[Particle], order: wp.array[int], particles: wp.array[Particle]) -> None:
    i = wp.tid()
    particles[i] = moved[order[i]]


@wp.kernel
def advance_hashed(
    params: Params,
    grid: wp.uint64,
    particles: wp.array[Particle],
    moved: wp.array[Particle],
    alive: wp.array[int],
) -> None:
    # Writing in the grid's order keeps neighbours close in memory.
    i = wp.tid()
    it = particles[wp.hash_grid_point_id(grid, i)]
    push = wp.vec3()
    for j in wp.hash_grid_query(grid, it.position, params.diameter):
        push += contact(params, it.position - particles[j].position, it.velocity - particles[j].velocity)
    it = integrate(params, it, push)
    moved[i] = it
    alive[i] = wp.where(it.position[1] >= 0.0, 1, 0)


@wp.kernel
def compact(
    moved: wp.array[Particle],
    alive: wp.array[int],
    ranks: wp.array[int],
    particles: wp.array[Particle],
    positions: wp.array[wp.vec3],
) -> None:
    i = wp.tid()
    if alive[i] != 0:
        particles[ranks[i] - 1] = moved[i]
        positions[ranks[i] - 1] = moved[i].position


class Simulation:
    def __init__(self, params: Any, start: Any) -> None:
        self.params, self.count = params, len(start)
        self.moved, self.particles = wp.empty(self.count, dtype=Particle), wp.empty(self.count, dtype=Particle)
        self.moved.numpy().view(PARTICLE)[:] = start
        self.alive, self.ranks = wp.ones(self.count, dtype=int), wp.empty(self.count, dtype=int)

    def rank_survivors(self) -> int:
        """Updates the count, and returns the old one."""
        before = self.count
        wp.utils.array_scan(self.alive[:before], self.ranks[:before], inclusive=True)
        self.count = int(self.ranks.numpy()[before - 1])
        return before

    def step(self) -> None:
        raise NotImplementedError


class Sorted(Simulation):
    def __init__(self, params: Any, start: Any) -> None:
        super().__init__(params, start)
        self.keys, self.order = wp.empty(2 * self.count, dtype=int), wp.empty(2 * self.count, dtype=int)
        self.sizes, self.starts = wp.empty(params.side**3 + 1, dtype=int), wp.empty(params.side**3 + 1, dtype=int)
        self.arrange()

    def arrange(self) -> None:
        before = self.rank_survivors()
        self.sizes.zero_()
        inputs = [self.params, self.moved, self.alive, self.ranks, self.keys, self.order, self.sizes]
        wp.launch(compact_keys, before, inputs)
        wp.utils.radix_sort_pairs(self.keys, self.order, self.count)
        wp.launch(gather, self.count, [self.moved, self.order, self.particles])
        wp.utils.array_scan(self.sizes, self.starts, inclusive=False)

    def step(self) -> None:
        wp.launch(advance_sorted, self.count, [self.params, self.particles, self.starts, self.moved, self.alive])
        self.arrange()


class HashGrid(Simulation):
    def __init__(self, params: Any, start: Any) -> None:
        super().__init__(params, start)
        self.positions = wp.empty(self.count, dtype=wp.vec3)
        self.grid = wp.HashGrid(params.side, params.side, params.side)
        self.arrange()

    def arrange(self) -> None:
        before = self.rank_survivors()
        wp.launch(compact, before, [self.moved, self.alive, self.ranks, self.particles, self.positions])
        self.grid.build(self.positions[: self.count], self.params.diameter)

    def step(self) -> None:
        wp.launch(advance_hashed, self.count, [self.params, self.grid.id, self.particles, self.moved, self.alive])
        self.arrange()


def main(form: str, settings: str, start: str, steps: str, end: str) -> None:
    """Prints the seconds that the steps took, and saves the particles."""
    wp.set_device("cpu")
    params = Params()
    for name, value in json.loads(settings).items():
        setattr(params, name, value)
    make, particles = {"sorted": Sorted, "hash-grid": HashGrid}[form], np.fromfile(start, PARTICLE)
    make(params, particles).step()  # This compiles the kernels.
    simulation = make(params, particles)
    began = time.perf_counter()
    for _ in range(int(steps)):
        simulation.step()
    print(time.perf_counter() - began)
    simulation.particles.numpy()[: simulation.count].tofile(end)


if __name__ == "__main__":
    main(*sys.argv[1:])
