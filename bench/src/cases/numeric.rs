//! Kernels that compute one number or vector in each invocation, each with its input and its reference.

use tripod::Kernel;
use tripod::bytemuck::cast_slice;

use crate::Bench;
use crate::data::{MEBI, Timing, check_close, poison, random_floats};

tripod::kernels! {
    pub(crate) mod saxpy = "saxpy.wgsl";
    mod black_scholes = "black_scholes.wgsl";
    mod nbody = "nbody.wgsl";
}

pub(crate) fn saxpy(bench: &Bench) -> Timing {
    const N: usize = 8 * MEBI;
    let (x, y) = (random_floats(N, 1), random_floats(N, 2));
    let expected: Vec<f32> = x.iter().zip(&y).map(|(x, y)| 0.5 * x + y).collect();
    let verify = |kernel: &Kernel, got: &[f32]| check_close(kernel, got, &expected, 0.0);
    bench.measure(
        [&x],
        &y,
        [N / 256, 1],
        |x, y| saxpy::saxpy(&x[0], y, N as u32),
        verify,
    )
}

pub(crate) fn black_scholes(bench: &Bench) -> Timing {
    const N: usize = 4 * MEBI;
    let (spot, years) = (random_floats(N, 3), random_floats(N, 4));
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
        |kernel, got| check_close(kernel, got, &expected, 1e-5),
    )
}

pub(crate) fn nbody(bench: &Bench) -> Timing {
    const N: usize = 8192;
    let bodies = random_floats(4 * N, 5);
    let bodies: &[[f32; 4]] = cast_slice(&bodies);
    let acceleration = |here: &[f32; 4]| {
        let sum = bodies.iter().fold([0.0; 3], |sum, body| {
            let d = [0, 1, 2].map(|axis| f64::from(body[axis] - here[axis]));
            let square = d.iter().map(|d| d * d).sum::<f64>() + 0.01;
            let strength = f64::from(body[3]) / (square * square.sqrt());
            [0, 1, 2].map(|axis| sum[axis] + d[axis] * strength)
        });
        [sum[0] as f32, sum[1] as f32, sum[2] as f32, 0.0]
    };
    let expected: Vec<f32> = bodies.iter().flat_map(acceleration).collect();
    bench.measure(
        [bodies],
        &vec![[f32::NAN; 4]; N],
        [N / 256, 1],
        |bodies, acceleration| nbody::nbody(&bodies[0], acceleration, N as u32),
        // Terms whose sizes add up to about 20,000 can cancel to nothing.
        |kernel, got| check_close(kernel, cast_slice(got), &expected, 0.02),
    )
}
