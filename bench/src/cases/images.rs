//! Kernels that make or filter an image, each with its input and its reference.

use std::array::from_fn;

use tripod::bytemuck::cast_slice;

use crate::Bench;
use crate::data::{Timing, check, check_close, poison, random_floats, uniform};

tripod::kernels! {
    mod mandelbrot = "mandelbrot.wgsl";
    mod blur = "blur.wgsl";
    mod ray_march = "ray_march.wgsl";
    mod volume_render = "volume_render.wgsl";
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

pub(crate) fn blur(bench: &Bench) -> Timing {
    const N: usize = 2048;
    let image = random_floats(N * N, 9);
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
        |kernel, got| check_close(kernel, got, &expected, 0.0),
    )
}

pub(crate) fn ray_march(bench: &Bench) -> Timing {
    const N: usize = 512;
    let scene = Scene(from_fn(|ball| {
        let angle = ball as f32 - 2.5 + 1.0 / N as f32;
        [1.5 * angle.cos(), 0.5, 1.5 * angle.sin()]
    }));
    let screen = |at: usize| at as f32 / N as f32 - 0.5;
    let shade = |at: usize| scene.shade([screen(at % N), -0.4 - screen(at / N), 1.0]);
    let expected: Vec<f32> = (0..N * N).map(shade).collect();
    bench.measure::<u32, _, 0>(
        [],
        &poison(N * N),
        [N / 8; 2],
        |_, image| ray_march::ray_march(image, N as u32),
        // Rounding decides the last step of a ray, and whether one that grazes a ball hits it.
        |kernel, got| {
            check(
                kernel,
                got,
                &expected,
                |a, b| (a - b).abs() < 2e-3,
                N * N / 1000,
            )
        },
    )
}

type Point = [f32; 3];

fn dot(a: Point, b: Point) -> f32 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

fn along(from: Point, distance: f32, direction: Point) -> Point {
    from_fn(|axis| from[axis] + distance * direction[axis])
}

fn unit(a: Point) -> Point {
    along([0.0; 3], dot(a, a).sqrt().recip(), a)
}

/// The centres of the balls.
struct Scene([Point; 6]);

impl Scene {
    /// Where a ray ends and on which ball, unless it leaves the scene.
    fn march(&self, origin: Point, direction: Point) -> Option<(Point, Option<usize>)> {
        let (mut travelled, mut nearest) = (0.0, (f32::MAX, None));
        for _ in 0..64 {
            if travelled >= 12.0 || nearest.0 < 0.001 {
                break;
            }
            let here = along(origin, travelled, direction);
            nearest = (here[1], None);
            for (ball, &centre) in self.0.iter().enumerate() {
                let apart = along(here, -1.0, centre);
                let distance = dot(apart, apart).sqrt() - 0.5;
                if distance < nearest.0 {
                    nearest = (distance, Some(ball));
                }
            }
            travelled += nearest.0;
        }
        (travelled < 12.0).then(|| (along(origin, travelled, direction), nearest.1))
    }

    fn shade(&self, direction: Point) -> f32 {
        let Some((point, ball)) = self.march([0.0, 2.0, -4.0], unit(direction)) else {
            return 0.05;
        };
        let (normal, albedo) = ball.map_or(([0.0, 1.0, 0.0], 0.4), |ball| {
            let normal = unit(along(point, -1.0, self.0[ball]));
            (normal, 0.5 + 0.1 * ball as f32)
        });
        let sun = [0.48, 0.8, -0.36];
        let light = match self.march(along(point, 0.01, normal), sun) {
            Some(_) => 0.0,
            None => dot(normal, sun).max(0.0),
        };
        albedo * (0.1 + light)
    }
}

const SIDE: usize = volume_render::SIDE as usize;

pub(crate) fn volume_render(bench: &Bench) -> Timing {
    const N: usize = 256;
    // A noisy ball that fades to nothing at the faces of the cube.
    let mut volume = uniform(SIDE.pow(3), 28, 0.5..1.0);
    let square = |at: usize| ((at % SIDE) as f32 / (SIDE - 1) as f32 - 0.5).powi(2);
    for (at, density) in volume.iter_mut().enumerate() {
        let distance = square(at) + square(at / SIDE) + square(at / SIDE / SIDE);
        *density *= (1.0 - 4.0 * distance).max(0.0);
    }
    let pixel = |at: usize| {
        let [x, y] = [at % N, at / N].map(|it| (it as f32 + 0.5) / N as f32 - 0.5);
        let length = (x * x + y * y + 1.7 * 1.7).sqrt();
        let direction = [1.7 * 0.6 + 0.8 * x, -y, 1.7 * 0.8 - 0.6 * x];
        composite(&volume, direction.map(|it| it / length))
    };
    let expected: Vec<f32> = (0..N * N).flat_map(pixel).collect();
    bench.measure(
        [&volume],
        &vec![[f32::NAN; 4]; N * N],
        [N / 8; 2],
        |volume, image| volume_render::volume_render(&volume[0], image, N as u32),
        // Rounding decides whether a nearly opaque ray takes one more step, which adds up to 0.001.
        |kernel, got| check_close(kernel, cast_slice(got), &expected, 1.1e-3),
    )
}

fn composite(volume: &[f32], direction: [f32; 3]) -> [f32; 4] {
    const EYE: [f32; 3] = [-0.7, 0.5, -1.1];
    let (mut t, mut leave) = (0.0f32, f32::MAX);
    for (eye, direction) in EYE.into_iter().zip(direction) {
        let (a, b) = (-eye / direction, (1.0 - eye) / direction);
        (t, leave) = (t.max(a.min(b)), leave.min(a.max(b)));
    }
    let (mut transmittance, mut warmth) = (1.0, 0.0);
    while t < leave && transmittance >= 0.01 {
        let locate = |axis: usize| {
            let at = (EYE[axis] + t * direction[axis]) * (SIDE - 1) as f32;
            let low = (at as u32).min(SIDE as u32 - 2);
            (low as usize, at - low as f32)
        };
        let ((x, u), (y, v), (z, w)) = (locate(0), locate(1), locate(2));
        let line = |at: usize| (1.0 - u) * volume[at] + u * volume[at + 1];
        let face = |at: usize| (1.0 - v) * line(at) + v * line(at + SIDE);
        let corner = (z * SIDE + y) * SIDE + x;
        let density = (1.0 - w) * face(corner) + w * face(corner + SIDE * SIDE);
        let ramp = ((density - 0.1) / 0.8).clamp(0.0, 1.0);
        let absorbed = transmittance * 0.1 * ramp * ramp * (3.0 - 2.0 * ramp);
        (transmittance, warmth) = (transmittance - absorbed, warmth + absorbed * density);
        t += 1.0 / SIDE as f32;
    }
    [(0.1, 1.0), (0.3, 0.6), (0.9, 0.2), (1.0, 1.0)]
        .map(|(cold, warm)| cold * (1.0 - transmittance - warmth) + warm * warmth)
}
