//! Kernels on dense, sparse and quantised matrices, each with its input and its reference.

use tripod::bytemuck::cast_slice;
use tripod::ndarray::Array2;

use crate::Bench;
use crate::data::{MEBI, Timing, check, check_close, poison, random_floats, random_words, uniform};

tripod::kernels! {
    mod matmul_tiled = "matmul_tiled.wgsl";
    mod transpose_tiled = "transpose_tiled.wgsl";
    mod spmv = "spmv.wgsl";
    mod q4_matvec = "q4_matvec.wgsl";
}

pub(crate) fn matmul_tiled(bench: &Bench) -> Timing {
    const N: usize = 512;
    let (a, b) = (random_floats(N * N, 7), random_floats(N * N, 8));
    let matrix =
        |values: &[f32]| Array2::from_shape_fn((N, N), |(row, column)| values[row * N + column]);
    let expected: Vec<f32> = matrix(&a).dot(&matrix(&b)).iter().copied().collect();
    bench.measure(
        [&a, &b],
        &poison(N * N),
        [N / 16; 2],
        |inputs, c| matmul_tiled::matmul_tiled(&inputs[0], &inputs[1], c, N as u32),
        |kernel, got| check_close(kernel, got, &expected, 0.0),
    )
}

pub(crate) fn transpose_tiled(bench: &Bench) -> Timing {
    const N: usize = 2048;
    let matrix = random_floats(N * N, 12);
    let expected: Vec<f32> = (0..N * N).map(|at| matrix[at % N * N + at / N]).collect();
    bench.measure(
        [&matrix],
        &poison(N * N),
        [N / 32; 2],
        |matrix, transposed| transpose_tiled::transpose_tiled(&matrix[0], transposed, N as u32),
        |kernel, got| check(kernel, got, &expected, |a, b| a == b, 0),
    )
}

pub(crate) fn spmv(bench: &Bench) -> Timing {
    const N: usize = MEBI / 4;
    let mut starts = vec![0];
    for (row, word) in random_words(N, 14).enumerate() {
        starts.push(starts[row] + 4 + word % 24);
    }
    let entries = starts[N] as usize;
    let columns: Vec<u32> = random_words(entries, 15)
        .map(|word| word % N as u32)
        .collect();
    let (values, x) = (random_floats(entries, 16), random_floats(N, 17));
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
        |kernel, got| check_close(kernel, got, &expected, 0.0),
    )
}

pub(crate) fn q4_matvec(bench: &Bench) -> Timing {
    // A feed-forward layer of a model with 7 billion weights.
    const ROWS: usize = 11_008;
    const N: usize = 4096 / 32;
    let quants: Vec<u32> = random_words(4 * ROWS * N, 32).collect();
    let blocks = uniform(ROWS * N, 31, 0.01..0.02).into_iter();
    let weights: Vec<_> = blocks
        .zip(cast_slice(&quants))
        .map(|(scale, &quants)| q4_matvec::Block::new(scale, quants))
        .collect();
    let x = uniform(32 * N, 33, -1.0..1.0);
    let product = |(block, x): (&q4_matvec::Block, &[f32])| {
        let mut sum = 0.0;
        for (at, byte) in cast_slice::<_, u8>(&block.quants).iter().enumerate() {
            sum += (f32::from(byte % 16) - 8.0) * x[at] + (f32::from(byte / 16) - 8.0) * x[at + 16];
        }
        block.scale * sum
    };
    let expected: Vec<f32> = weights
        .chunks(N)
        .map(|row| row.iter().zip(x.chunks(32)).map(product).sum())
        .collect();
    let stream = &bench.stream;
    let x = stream.upload::<[f32; 4]>(cast_slice::<f32, _>(&x))?;
    bench.measure_on(
        &(stream.upload(&weights)?, x),
        &poison(ROWS),
        [ROWS, 1],
        |(weights, x), y| q4_matvec::q4_matvec(weights, x, y, N as u32),
        // Terms whose sizes add up to about 120 can cancel to nothing.
        |kernel, got| check_close(kernel, got, &expected, 1e-4),
    )
}
