//! Reductions, a scan, a histogram and a sort, each with its input and its reference.

use tripod::bytemuck::cast_slice;

use crate::Bench;
use crate::data::{MEBI, Timing, check, check_close, poison, random_floats, random_words};

tripod::kernels! {
    mod reduce = "reduce.wgsl";
    mod histogram = "histogram.wgsl";
    mod scan = "scan.wgsl";
    mod softmax = "softmax.wgsl";
    mod sort = "sort.wgsl";
}

/// The numbers that one workgroup scans or sorts.
const BLOCK: usize = 512;

pub(crate) fn reduce(bench: &Bench) -> Timing {
    const N: usize = 8 * MEBI;
    let x = random_floats(N, 6);
    let expected: Vec<f32> = x.chunks(256).map(|group| group.iter().sum()).collect();
    bench.measure(
        [&x],
        &poison(N / 256),
        [N / 256, 1],
        |x, sums| reduce::reduce(&x[0], sums, N as u32),
        |kernel, got| check_close(kernel, got, &expected, 0.0),
    )
}

pub(crate) fn histogram(bench: &Bench) -> Timing {
    const N: usize = 8 * MEBI;
    let values: Vec<u32> = random_words(N, 10).collect();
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

pub(crate) fn scan(bench: &Bench) -> Timing {
    const N: usize = 2 * MEBI;
    let x: Vec<u32> = random_words(N, 11).map(|word| word % 1000).collect();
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

pub(crate) fn softmax(bench: &Bench) -> Timing {
    const ROWS: usize = 4096;
    const N: usize = 256;
    let x = random_floats(ROWS * N * 4, 13);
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
        |kernel, got| check_close(kernel, cast_slice(got), &expected, 0.0),
    )
}

pub(crate) fn sort(bench: &Bench) -> Timing {
    const N: usize = MEBI / 2;
    let keys: Vec<u32> = random_words(N, 18).collect();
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
