"""Five of the benchmark's kernels in Numba, with `parallel=True`. python_speed.py runs them.

They are written for a CPU. Every constant is a `float32`, since one plain float would make the arithmetic 64-bit,
and NumPy's error model lets a loop with a division be vectorised.
"""

import functools
from collections.abc import Callable

import numpy as np
from inputs import Array
from numba import njit, prange, set_parallel_chunksize
from numpy import float32 as f32


def saxpy(x: Array, y: Array) -> None:
    for i in prange(len(y)):
        y[i] = f32(0.5) * x[i] + y[i]


@njit(inline="always")
def normal_cdf(d: f32) -> f32:
    k = f32(1) / (f32(1) + f32(0.2316419) * abs(d))
    poly = f32(1.781477937) + k * (f32(-1.821255978) + k * f32(1.330274429))
    poly = k * (f32(0.31938153) + k * (f32(-0.356563782) + k * poly))
    tail = f32(0.3989422804) * np.exp(f32(-0.5) * d * d) * poly
    return f32(1) - tail if d > 0 else tail


def black_scholes(spot: Array, years: Array, price: Array) -> None:
    for i in prange(len(price)):
        s, t = spot[i], years[i]
        spread = f32(0.3) * np.sqrt(t)
        d1 = (np.log(s) + f32(0.065) * t) / spread
        price[i] = s * normal_cdf(d1) - np.exp(f32(-0.02) * t) * normal_cdf(d1 - spread)


def mandelbrot(steps: Array) -> None:
    n = len(steps)
    # Rows differ in cost, so threads take a few at a time.
    before = set_parallel_chunksize(8)
    for row in prange(n):
        cy = f32(2) * f32(row) / f32(n) - f32(1)
        for column in range(n):
            cx = f32(3) * f32(column) / f32(n) - f32(2)
            x, y, i = f32(0), f32(0), 0
            while i < 256 and x * x + y * y <= f32(4):
                x, y, i = x * x - y * y + cx, f32(2) * x * y + cy, i + 1
            steps[row, column] = i
    set_parallel_chunksize(before)


def nbody(bodies: Array, pull: Array) -> None:
    # With each coordinate in an array of its own, the inner loop is vectorised. The copy is timed too.
    x, y, z, mass = bodies[0::4].copy(), bodies[1::4].copy(), bodies[2::4].copy(), bodies[3::4].copy()
    for i in prange(len(x)):
        sx, sy, sz = f32(0), f32(0), f32(0)
        for j in range(len(x)):
            dx, dy, dz = x[j] - x[i], y[j] - y[i], z[j] - z[i]
            r = f32(1) / np.sqrt(dx * dx + dy * dy + dz * dz + f32(0.01))
            weight = mass[j] * r * r * r
            sx += dx * weight
            sy += dy * weight
            sz += dz * weight
        pull[4 * i], pull[4 * i + 1], pull[4 * i + 2], pull[4 * i + 3] = sx, sy, sz, 0


@njit(inline="always")
def blur_at_border(image: Array, row: int, column: int) -> f32:
    total = f32(0)
    for y in range(max(row - 1, 0), min(row + 2, len(image))):
        for x in range(max(column - 1, 0), min(column + 2, len(image))):
            total += image[y, x]
    return total / f32(9)


def blur(image: Array, blurred: Array) -> None:
    n = len(image)
    # The inside needs no tests, so it is vectorised.
    for row in prange(n - 2):
        a, b, c, out = image[row], image[row + 1], image[row + 2], blurred[row + 1]
        for x in range(n - 2):
            total = a[x] + a[x + 1] + a[x + 2] + b[x] + b[x + 1] + b[x + 2] + c[x] + c[x + 1] + c[x + 2]
            out[x + 1] = total / f32(9)
    for at in range(n):
        for edge in (0, n - 1):
            blurred[edge, at] = blur_at_border(image, edge, at)
            blurred[at, edge] = blur_at_border(image, at, edge)


def prepare(name: str, arrays: list[Array], n: int, fastmath: bool) -> Callable[[], None]:
    """A function that runs the kernel on the arrays' own memory."""
    compiled = njit(globals()[name], parallel=True, fastmath=fastmath, error_model="numpy")
    views = [it.reshape(n, n) for it in arrays] if name in ("mandelbrot", "blur") else arrays
    return functools.partial(compiled, *views)
