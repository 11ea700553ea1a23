"""Five of the benchmark's kernels in NVIDIA Warp, on its CPU device. python_speed.py runs them."""

from collections.abc import Callable

import warp as wp
from inputs import Array

wp.config.log_level = wp.LOG_WARNING
wp.set_module_options({"enable_backward": False, "fast_math": True, "optimization_level": 3})


@wp.kernel
def saxpy(x: wp.array[float], y: wp.array[float]) -> None:
    i = wp.tid()
    y[i] = 0.5 * x[i] + y[i]


@wp.func
def normal_cdf(d: float) -> float:
    k = 1.0 / (1.0 + 0.2316419 * wp.abs(d))
    poly = k * (0.31938153 + k * (-0.356563782 + k * (1.781477937 + k * (-1.821255978 + k * 1.330274429))))
    tail = 0.3989422804 * wp.exp(-0.5 * d * d) * poly
    return float(wp.where(d > 0.0, 1.0 - tail, tail))


@wp.kernel
def black_scholes(spot: wp.array[float], years: wp.array[float], price: wp.array[float]) -> None:
    i = wp.tid()
    s = spot[i]
    t = years[i]
    spread = 0.3 * wp.sqrt(t)
    d1 = (wp.log(s) + 0.065 * t) / spread
    price[i] = s * normal_cdf(d1) - wp.exp(-0.02 * t) * normal_cdf(d1 - spread)


@wp.kernel
def mandelbrot(steps: wp.array2d[wp.uint32]) -> None:
    row, column = wp.tid()
    n = float(steps.shape[0])
    cx = 3.0 * float(column) / n - 2.0
    cy = 2.0 * float(row) / n - 1.0
    # Warp takes a bare literal for a constant.
    x = float(0.0)  # noqa: UP018
    y = float(0.0)  # noqa: UP018
    i = int(0)  # noqa: RUF046, UP018
    while i < 256 and x * x + y * y <= 4.0:
        following = x * x - y * y + cx
        y = 2.0 * x * y + cy
        x = following
        i += 1
    steps[row, column] = wp.uint32(i)


@wp.kernel
def nbody(bodies: wp.array[wp.vec4], pull: wp.array[wp.vec4]) -> None:
    i = wp.tid()
    here = bodies[i]
    total = wp.vec3()
    for j in range(bodies.shape[0]):
        other = bodies[j]
        d = wp.vec3(other[0] - here[0], other[1] - here[1], other[2] - here[2])
        r = 1.0 / wp.sqrt(wp.dot(d, d) + 0.01)
        total += d * (other[3] * r * r * r)
    pull[i] = wp.vec4(total[0], total[1], total[2], 0.0)


@wp.kernel
def blur(image: wp.array2d[float], blurred: wp.array2d[float]) -> None:
    row, column = wp.tid()
    n = image.shape[0]
    total = float(0.0)  # noqa: UP018
    for dy in range(-1, 2):
        for dx in range(-1, 2):
            y = row + dy
            x = column + dx
            if x >= 0 and x < n and y >= 0 and y < n:
                total += image[y, x]
    blurred[row, column] = total / 9.0


def prepare(name: str, arrays: list[Array], n: int) -> Callable[[], None]:
    """A function that runs the kernel on the arrays' own memory."""
    shape = (n, n) if name in ("mandelbrot", "blur") else (n,)
    dtype = {"mandelbrot": wp.uint32, "nbody": wp.vec4}.get(name, wp.float32)
    views = [wp.array(ptr=it.ctypes.data, dtype=dtype, shape=shape, device="cpu") for it in arrays]

    def run(_keeps_alive: object = arrays) -> None:
        wp.launch(globals()[name], shape, views, device="cpu")

    return run
