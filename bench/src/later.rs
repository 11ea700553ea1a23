//! Six kernels that were written once the CPU backend was finished, to see whether its speed carries
//! over: each one's input, and its reference.

use std::array::from_fn;

use tripod::bytemuck::cast_slice;

use crate::Bench;
use crate::data::{M, Timing, check, close, floats, poison, words};

tripod::kernels! {
    mod scan = "scan.wgsl";
    mod transpose_tiled = "transpose_tiled.wgsl";
    mod softmax = "softmax.wgsl";
    mod spmv = "spmv.wgsl";
    mod sort = "sort.wgsl";
    mod ray_march = "ray_march.wgsl";
}

/// The numbers that one workgroup scans or sorts.
const BLOCK: usize = 512;

pub(crate) fn scan(bench: &Bench) -> Timing {
    const N: usize = 2 * M;
    let x: Vec<u32> = words(N, 11).map(|word| word % 1000).collect();
    let before = |sum: &mut u32, x: &u32| Some(std::mem::replace(sum, *sum + x));
    let blocks = x.chunks(BLOCK);
    let expected: Vec<u32> = blocks.flat_map(|it| it.iter().scan(0, before)).collect();
    bench.measure(
        [&x],
        &vec![u32::MAX; N],
        [N / BLOCK, 1],
        |x, sums| scan::scan(&x[0], sums, N as u32),
        |kernel, got| check(kernel, got, &expected, |a, b| a == b, 0),
    )
}

pub(crate) fn transpose_tiled(bench: &Bench) -> Timing {
    const N: usize = 2048;
    let matrix = floats(N * N, 12);
    let expected: Vec<f32> = (0..N * N).map(|at| matrix[at % N * N + at / N]).collect();
    bench.measure(
        [&matrix],
        &poison(N * N),
        [N / 32; 2],
        |matrix, flipped| transpose_tiled::transpose_tiled(&matrix[0], flipped, N as u32),
        |kernel, got| check(kernel, got, &expected, |a, b| a == b, 0),
    )
}

pub(crate) fn softmax(bench: &Bench) -> Timing {
    const ROWS: usize = 4096;
    const N: usize = 256;
    let x = floats(ROWS * N * 4, 13);
    let mut expected: Vec<f32> = x.iter().map(|x| x.exp()).collect();
    for row in expected.chunks_mut(N * 4) {
        let sum: f32 = row.iter().sum();
        row.iter_mut().for_each(|it| *it /= sum);
    }
    bench.measure(
        [cast_slice(&x)],
        &vec![[f32::NAN; 4]; ROWS * N],
        [ROWS, 1],
        |x, y| softmax::softmax(&x[0], y, N as u32),
        |kernel, got| close(kernel, cast_slice(got), &expected, 0.0),
    )
}

pub(crate) fn spmv(bench: &Bench) -> Timing {
    const N: usize = M / 4;
    let mut starts = vec![0];
    for (row, word) in words(N, 14).enumerate() {
        starts.push(starts[row] + 4 + word % 24);
    }
    let entries = starts[N] as usize;
    let columns: Vec<u32> = words(entries, 15).map(|word| word % N as u32).collect();
    let (values, x) = (floats(entries, 16), floats(N, 17));
    let term = |at: u32| values[at as usize] * x[columns[at as usize] as usize];
    let rows = starts.windows(2);
    let expected: Vec<f32> = rows.map(|it| (it[0]..it[1]).map(term).sum()).collect();
    let stream = &bench.stream;
    let places = [stream.upload(&starts)?, stream.upload(&columns)?];
    bench.measure_on(
        &(places, stream.upload(&values)?, stream.upload(&x)?),
        &poison(N),
        [N / 256, 1],
        |([starts, columns], values, x), y| spmv::spmv(starts, columns, values, x, y, N as u32),
        |kernel, got| close(kernel, got, &expected, 0.0),
    )
}

pub(crate) fn sort(bench: &Bench) -> Timing {
    const N: usize = M / 2;
    let keys: Vec<u32> = words(N, 18).collect();
    let mut expected = keys.clone();
    expected.chunks_mut(BLOCK).for_each(<[u32]>::sort_unstable);
    bench.measure(
        [&keys],
        &vec![0; N],
        [N / BLOCK, 1],
        |keys, sorted| sort::sort(&keys[0], sorted, N as u32),
        |kernel, got| check(kernel, got, &expected, |a, b| a == b, 0),
    )
}

pub(crate) fn ray_march(bench: &Bench) -> Timing {
    const N: usize = 512;
    let scene = Scene(from_fn(|ball| {
        let turn = ball as f32 - 2.5 + 1.0 / N as f32;
        [1.5 * turn.cos(), 0.5, 1.5 * turn.sin()]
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
        let (mut gone, mut nearest) = (0.0, (f32::MAX, None));
        for _ in 0..64 {
            if gone >= 12.0 || nearest.0 < 0.001 {
                break;
            }
            let here = along(origin, gone, direction);
            nearest = (here[1], None);
            for (ball, &centre) in self.0.iter().enumerate() {
                let apart = along(here, -1.0, centre);
                let distance = dot(apart, apart).sqrt() - 0.5;
                if distance < nearest.0 {
                    nearest = (distance, Some(ball));
                }
            }
            gone += nearest.0;
        }
        (gone < 12.0).then(|| (along(origin, gone, direction), nearest.1))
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
