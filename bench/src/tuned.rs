//! The eight kernels that the CPU backend was designed on: each one's input, and its reference.

use tripod::Kernel;
use tripod::bytemuck::cast_slice;
use tripod::ndarray::Array2;

use crate::Bench;
use crate::data::{M, Timing, check, close, floats, poison, words};

tripod::kernels! {
    pub(crate) mod saxpy = "saxpy.wgsl";
    mod black_scholes = "black_scholes.wgsl";
    mod mandelbrot = "mandelbrot.wgsl";
    mod nbody = "nbody.wgsl";
    mod reduce = "reduce.wgsl";
    mod matmul_tiled = "matmul_tiled.wgsl";
    mod blur = "blur.wgsl";
    mod histogram = "histogram.wgsl";
}

pub(crate) fn saxpy(bench: &Bench) -> Timing {
    const N: usize = 8 * M;
    let (x, y) = (floats(N, 1), floats(N, 2));
    let expected: Vec<f32> = x.iter().zip(&y).map(|(x, y)| 0.5 * x + y).collect();
    let verify = |kernel: &Kernel, got: &[f32]| close(kernel, got, &expected, 0.0);
    bench.measure(
        [&x],
        &y,
        [N / 256, 1],
        |x, y| saxpy::saxpy(&x[0], y, N as u32),
        verify,
    )
}

pub(crate) fn black_scholes(bench: &Bench) -> Timing {
    const N: usize = 4 * M;
    let (spot, years) = (floats(N, 3), floats(N, 4));
    let normal_cdf = |d: f64| {
        let k = 1.0 / (1.0 + 0.2316419 * d.abs());
        let terms = [
            1.330274429,
            -1.821255978,
            1.781477937,
            -0.356563782,
            0.31938153,
        ];
        let tail =
            0.3989422804 * (-0.5 * d * d).exp() * terms.iter().fold(0.0, |sum, c| (sum + c) * k);
        if d > 0.0 { 1.0 - tail } else { tail }
    };
    let price = |(&s, &t): (&f32, &f32)| {
        let (s, t) = (f64::from(s), f64::from(t));
        let spread = 0.3 * t.sqrt();
        let d1 = (s.ln() + 0.065 * t) / spread;
        (s * normal_cdf(d1) - (-0.02 * t).exp() * normal_cdf(d1 - spread)) as f32
    };
    let expected: Vec<f32> = spot.iter().zip(&years).map(price).collect();
    bench.measure(
        [&spot, &years],
        &poison(N),
        [N / 256, 1],
        |inputs, price| black_scholes::black_scholes(&inputs[0], &inputs[1], price, N as u32),
        // A price is the difference of two terms near 1.
        |kernel, got| close(kernel, got, &expected, 1e-5),
    )
}

pub(crate) fn mandelbrot(bench: &Bench) -> Timing {
    const N: usize = 1024;
    let steps = |at: usize| {
        let (cx, cy) = (
            3.0 * (at % N) as f32 / N as f32 - 2.0,
            2.0 * (at / N) as f32 / N as f32 - 1.0,
        );
        let step = |&(x, y): &(f32, f32)| Some((x * x - y * y + cx, 2.0 * x * y + cy));
        let orbit = std::iter::successors(Some((0.0, 0.0)), step).take(256);
        orbit.take_while(|(x, y)| x * x + y * y <= 4.0).count() as u32
    };
    let expected: Vec<u32> = (0..N * N).map(steps).collect();
    bench.measure::<u32, _, 0>(
        [],
        &vec![u32::MAX; N * N],
        [N / 16; 2],
        |_, steps| mandelbrot::mandelbrot(steps, N as u32),
        // Points on the fractal's edge depend on whether products are fused, which WGSL leaves open.
        |kernel, got| check(kernel, got, &expected, |a, b| a == b, N * N / 100),
    )
}

pub(crate) fn nbody(bench: &Bench) -> Timing {
    const N: usize = 8192;
    let bodies = floats(4 * N, 5);
    let bodies: &[[f32; 4]] = cast_slice(&bodies);
    let pull = |here: &[f32; 4]| {
        let sum = bodies.iter().fold([0.0; 3], |sum, body| {
            let d = [0, 1, 2].map(|axis| f64::from(body[axis] - here[axis]));
            let square = d.iter().map(|d| d * d).sum::<f64>() + 0.01;
            let strength = f64::from(body[3]) / (square * square.sqrt());
            [0, 1, 2].map(|axis| sum[axis] + d[axis] * strength)
        });
        [sum[0] as f32, sum[1] as f32, sum[2] as f32, 0.0]
    };
    let expected: Vec<f32> = bodies.iter().flat_map(pull).collect();
    bench.measure(
        [bodies],
        &vec![[f32::NAN; 4]; N],
        [N / 256, 1],
        |bodies, pull| nbody::nbody(&bodies[0], pull, N as u32),
        // Terms whose sizes add up to about 20,000 can cancel to nothing.
        |kernel, got| close(kernel, cast_slice(got), &expected, 0.02),
    )
}

pub(crate) fn reduce(bench: &Bench) -> Timing {
    const N: usize = 8 * M;
    let x = floats(N, 6);
    let expected: Vec<f32> = x.chunks(256).map(|group| group.iter().sum()).collect();
    bench.measure(
        [&x],
        &poison(N / 256),
        [N / 256, 1],
        |x, sums| reduce::reduce(&x[0], sums, N as u32),
        |kernel, got| close(kernel, got, &expected, 0.0),
    )
}

pub(crate) fn matmul_tiled(bench: &Bench) -> Timing {
    const N: usize = 512;
    let (a, b) = (floats(N * N, 7), floats(N * N, 8));
    let matrix =
        |values: &[f32]| Array2::from_shape_fn((N, N), |(row, column)| values[row * N + column]);
    let expected: Vec<f32> = matrix(&a).dot(&matrix(&b)).iter().copied().collect();
    bench.measure(
        [&a, &b],
        &poison(N * N),
        [N / 16; 2],
        |inputs, c| matmul_tiled::matmul_tiled(&inputs[0], &inputs[1], c, N as u32),
        |kernel, got| close(kernel, got, &expected, 0.0),
    )
}

pub(crate) fn blur(bench: &Bench) -> Timing {
    const N: usize = 2048;
    let image = floats(N * N, 9);
    let around = |at: usize| at.saturating_sub(1)..(at + 2).min(N);
    let mean = |at: usize| {
        around(at / N)
            .flat_map(|row| &image[row * N..][around(at % N)])
            .sum::<f32>()
            / 9.0
    };
    let expected: Vec<f32> = (0..N * N).map(mean).collect();
    bench.measure(
        [&image],
        &poison(N * N),
        [N / 64, N / 4],
        |image, blurred| blur::blur(&image[0], blurred, N as u32),
        |kernel, got| close(kernel, got, &expected, 0.0),
    )
}

pub(crate) fn histogram(bench: &Bench) -> Timing {
    const N: usize = 8 * M;
    let values: Vec<u32> = words(N, 10).collect();
    let mut expected = [0; 256];
    values
        .iter()
        .for_each(|&value| expected[value as usize % 256] += 1);
    bench.measure(
        [&values],
        &[0; 256],
        [N / 4096, 1],
        |values, counts| histogram::histogram(&values[0], counts, N as u32),
        |kernel, got| check(kernel, got, &expected, |a, b| a == b, 0),
    )
}
