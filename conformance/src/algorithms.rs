//! Whole algorithms, some of several launches, and some large enough to use every core.

use approx::{abs_diff_eq, relative_eq};
use tripod::bytemuck::cast_slice;
use tripod::ndarray::{Array2, Axis};

use crate::case::Group;
use crate::check::{Check, alike};
use crate::guarded::Guarded;
use crate::random;
use crate::rig::Rig;

tripod::kernels! {
    mod scans = "kernels/algorithms/scan.wgsl";
    mod sorts = "kernels/algorithms/sort.wgsl";
    mod matrices = "kernels/algorithms/matrices.wgsl";
    mod game_of_life = "kernels/algorithms/life.wgsl";
    mod histograms = "kernels/algorithms/histogram.wgsl";
}

const EPSILON: f64 = f32::EPSILON as f64;

pub(crate) fn add(group: &mut Group) {
    group.kernel("scan", scan);
    group.kernel("sort", sort);
    group.kernel("matrix_product", matrix_product);
    group.kernel("transpose", transpose);
    group.kernel("softmax", softmax);
    group.kernel("life", life);
    group.kernel("histogram", histogram);
}

fn scan_in_place(rig: &Rig, values: &mut Guarded<u32>, len: usize) -> Check {
    let groups = len.div_ceil(scans::scan::WORKGROUP_SIZE[0] as usize);
    let mut totals = rig.output(groups)?;
    rig.groups(scans::scan(&mut *values, &mut totals), groups)?;
    if groups > 1 {
        scan_in_place(rig, &mut totals, groups)?;
        rig.groups(scans::add_totals(values, &mut totals), groups)?;
    }
    Ok(())
}

fn scan(rig: &Rig) -> Check {
    for len in [1, 64, 65, 40_001] {
        let data = random::below(20, len, 1000);
        let mut values = rig.input(&data)?;
        scan_in_place(rig, &mut values, len)?;
        let running = |sum: &mut u32, value| {
            *sum += value;
            Some(*sum)
        };
        rig.expect(&values, data.into_iter().scan(0, running))?;
    }
    Ok(())
}

fn sort(rig: &Rig) -> Check {
    for len in [1, 63, 1999] {
        // Few enough values that many are equal.
        let mut data: Vec<i32> = cast_slice(&random::below(21, len, 700))
            .iter()
            .map(|key: &i32| key - 350)
            .collect();
        let mut sorted = rig.output(len)?;
        rig.over(sorts::sort_tiles(&rig.input(&data)?, &mut sorted), len)?;
        let mut run = sorts::sort_tiles::WORKGROUP_SIZE[0];
        while run < len as u32 {
            let mut merged = rig.output(len)?;
            rig.over(sorts::merge(&sorted, &mut merged, run), len)?;
            (sorted, run) = (merged, run * 2);
        }
        data.sort_unstable();
        rig.expect(&sorted, data)?;
    }
    Ok(())
}

/// Numbers within `size` of zero, on the device and as f64.
fn matrix(
    rig: &Rig,
    seed: u64,
    (rows, columns): (u32, u32),
    size: f32,
) -> Check<(Guarded<f32>, Array2<f64>)> {
    let (rows, columns) = (rows as usize, columns as usize);
    let data = random::floats(seed, rows * columns, -size, size);
    let exact = Array2::from_shape_fn((rows, columns), |(row, column)| {
        data[row * columns + column].into()
    });
    Ok((rig.input(&data)?, exact))
}

fn matrix_product(rig: &Rig) -> Check {
    for (rows, inner, columns) in [(1, 1, 1), (8, 16, 8), (67, 45, 53)] {
        let (left, exact_left) = matrix(rig, 22, (rows, inner), 1.0)?;
        let (right, exact_right) = matrix(rig, 23, (inner, columns), 1.0)?;
        let mut result = rig.output((rows * columns) as usize)?;
        let shape = matrices::Shape::new(rows, inner, columns);
        rig.over(
            matrices::product(shape, &left, &right, &mut result),
            [columns, rows],
        )?;
        // Each term is rounded once as a product, and then once in each sum that holds it.
        let errors = exact_left.abs().dot(&exact_right.abs()) * f64::from(inner) * EPSILON;
        let wanted = Vec::from_iter(exact_left.dot(&exact_right).into_iter().zip(errors));
        alike(&rig.read(&result)?, &wanted, |&got, &(value, error)| {
            abs_diff_eq!(f64::from(got), value, epsilon = error)
        })?;
    }
    Ok(())
}

fn transpose(rig: &Rig) -> Check {
    for (rows, columns) in [(1, 17), (301, 199)] {
        let (source, exact) = matrix(rig, 24, (rows, columns), 1.0)?;
        let mut result = rig.output(exact.len())?;
        rig.over(
            matrices::transposed(matrices::Shape::new(rows, 0, columns), &source, &mut result),
            [columns, rows],
        )?;
        rig.expect(&result, exact.t().iter().map(|&value| value as f32))?;
    }
    Ok(())
}

fn softmax(rig: &Rig) -> Check {
    for (rows, columns) in [(3, 5), (9, 101)] {
        let (source, exact) = matrix(rig, 25, (rows, columns), 4.0)?;
        let mut result = rig.output(exact.len())?;
        rig.groups(
            matrices::softmax(matrices::Shape::new(rows, 0, columns), &source, &mut result),
            rows,
        )?;
        let wanted = exact.exp() / exact.exp().sum_axis(Axis(1)).insert_axis(Axis(1));
        // In the numerator and the denominator, an exponent of up to 8 is rounded, and `exp` adds 19 units.
        // Then come 9 sums and a division.
        let error = (2.0 * (8.0 + 19.0) + 9.0 + 2.5) * EPSILON;
        alike(
            &rig.read(&result)?,
            &Vec::from_iter(wanted),
            |&got, &value| relative_eq!(f64::from(got), value, epsilon = 0.0, max_relative = error),
        )?;
    }
    Ok(())
}

fn life(rig: &Rig) -> Check {
    let (width, height) = (29, 19);
    let first = random::below(26, width * height, 2);
    let mut board = Array2::from_shape_fn((height, width), |(y, x)| first[y * width + x]);
    let (mut now, mut next) = (rig.input(&first)?, rig.output(first.len())?);
    for _ in 0..7 {
        rig.over(
            game_of_life::life(&now, &mut next, [width as i32, height as i32]),
            [width, height],
        )?;
        std::mem::swap(&mut now, &mut next);
        board = Array2::from_shape_fn(board.dim(), |(y, x)| {
            let cell = |at: usize| {
                board[(
                    (y + height + at / 3 - 1) % height,
                    (x + width + at % 3 - 1) % width,
                )]
            };
            let neighbours: u32 = [0, 1, 2, 3, 5, 6, 7, 8].map(cell).iter().sum();
            u32::from(neighbours == 3 || (neighbours == 2 && cell(4) == 1))
        });
    }
    rig.expect(&now, board)
}

fn histogram(rig: &Rig) -> Check {
    let data = random::below(27, 300_007, 100);
    let (mut bins, mut wanted) = (rig.input(&[0; 100])?, [0; 100]);
    rig.groups(histograms::histogram(&rig.input(&data)?, &mut bins), 61)?;
    data.iter().for_each(|&value| wanted[value as usize] += 1);
    rig.expect(&bins, wanted)
}
