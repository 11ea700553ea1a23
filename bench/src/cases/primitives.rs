//! Reductions, a scan, a histogram, a sort and a selection, each with its input and its reference.

use std::array::from_fn;

use approx::relative_eq;
use tripod::bytemuck::cast_slice;

use crate::Bench;
use crate::data::{MEBI, Timing, check, check_close, poison, random_floats, random_words, uniform};

tripod::kernels! {
    mod reduce = "reduce.wgsl";
    mod histogram = "histogram.wgsl";
    mod scan = "scan.wgsl";
    mod softmax = "softmax.wgsl";
    mod sort = "sort.wgsl";
    mod moe_route = "moe_route.wgsl";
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

pub(crate) fn moe_route(bench: &Bench) -> Timing {
    use moe_route::Route;
    const TOKENS: usize = 16_384;
    const EXPERTS: usize = moe_route::EXPERTS as usize;
    const TOP: usize = moe_route::TOP as usize;
    let logits = uniform(TOKENS * EXPERTS, 42, -4.0..4.0);
    let route = |logits: &[f32]| {
        // The sort is stable, so a tie goes to the lower expert.
        let mut experts: [usize; EXPERTS] = from_fn(|it| it);
        experts.sort_by(|&a, &b| logits[b].total_cmp(&logits[a]));
        let best: [usize; TOP] = from_fn(|rank| experts[rank]);
        let total: f32 = best.iter().map(|&it| logits[it].exp()).sum();
        best.map(|it| Route::new(it as u32, logits[it].exp() / total))
    };
    let expected: Vec<Route> = logits.chunks(EXPERTS).flat_map(route).collect();
    // Two ways to a softmax round differently, but the choice of experts is exact.
    let agree = |a: &Route, b: &Route| {
        a.expert == b.expert && relative_eq!(a.weight, b.weight, max_relative = 1e-4)
    };
    bench.measure(
        [&logits],
        &vec![Route::new(u32::MAX, f32::NAN); TOKENS * TOP],
        [TOKENS, 1],
        |logits, routes| moe_route::moe_route(&logits[0], routes, TOKENS as u32),
        |kernel, got| check(kernel, got, &expected, agree, 0),
    )
}
