//! The generated kernels' classes of layout, and the limits of an expression.

use tripod::ndarray::{Axis, Slice, concatenate};
use tripod_tensor::Tensor;

use crate::check::{Check, cases};
use crate::compare::{Array, TOLERANCE, noise, upload};
use crate::shapes::reshaped;
use crate::target::Target;

cases!(
    transposes_through_tiles,
    rows_with_broadcast_and_unaligned_operands,
    operands_whose_axes_have_no_common_cut,
    chains_beyond_the_limits_are_cut,
    reductions_read_through_pending_work,
);

/// Whole numbers, so that sums and small products are exact.
fn integers(shape: &[usize], seed: u64) -> Array {
    noise(shape, seed).mapv(|it| (8.0 * it).round())
}

fn transposes_through_tiles(on: &Target) -> Check {
    let x = integers(&[2, 35, 3, 41], 1);
    for order in [[0, 3, 2, 1], [2, 3, 0, 1], [0, 2, 3, 1], [3, 1, 0, 2]] {
        let found = upload(on, &x)?.permute(order)?.contiguous()?;
        on.close("a copy", &found, &x.clone().permuted_axes(&order[..]), 0.0)?;
    }
    // That is more transposed operands than have room for a tile.
    let (plain, all) = (
        integers(&[9, 33], 0),
        [1, 2, 3, 4].map(|seed| integers(&[33, 9], seed)),
    );
    let mut sum = upload(on, &plain)?;
    for x in &all {
        sum = sum.add(upload(on, x)?.t()?)?;
    }
    on.close(
        "a sum",
        &sum,
        &all.iter().fold(plain, |sum, x| sum + x.t()),
        0.0,
    )
}

fn rows_with_broadcast_and_unaligned_operands(on: &Target) -> Check {
    // A CPU takes rows of 512 or more one at a time.
    for width in [68, 67, 515] {
        let shapes = [
            [2, 3, 9, width],
            [1, 3, 1, 1],
            [2, 1, 9, width],
            [1, 1, 1, width + 1],
        ];
        let [a, b, c, d] = shapes.map(|shape| integers(&shape, 1));
        let [x, y, z, w] = [&a, &b, &c, &d].map(|it| upload(on, it));
        let found = x?.mul(y?)?.add(z?.flip(3)?)?.sub(w?.slice(3, 1..)?)?;
        let expected = on.rounded(&(&a * &b + c.slice_axis(Axis(3), Slice::new(0, None, -1))))
            - d.slice_axis(Axis(3), (1..).into());
        let upside_down = c.slice_axis(Axis(2), Slice::new(0, None, -1)).to_owned();
        on.close("flipped rows", &upload(on, &c)?.flip(2)?, &upside_down, 0.0)?;
        let joined = Tensor::cat(&[&found, &found.neg()?], 3)?;
        let both =
            concatenate(Axis(3), &[expected.view(), (-&expected).view()]).unwrap_or_default();
        on.close("the joined rows", &joined, &both, 0.0)?;
    }
    Ok(())
}

fn operands_whose_axes_have_no_common_cut(on: &Target) -> Check {
    let (x, a, b) = (
        integers(&[70, 66], 1),
        integers(&[66], 2),
        integers(&[70], 3),
    );
    let found = upload(on, &x)?
        .add(upload(on, &a)?)?
        .reshape([66, 70])?
        .mul(upload(on, &b)?)?;
    let expected = on.rounded(&(reshaped(&(&x + &a), &[66, 70]) * &b));
    on.close("the sums", &found.sum(1)?, &expected.sum_axis(Axis(1)), 0.0)?;
    on.close("the elements", &found, &expected, 0.0)
}

fn chains_beyond_the_limits_are_cut(on: &Target) -> Check {
    let mut expected = integers(&[12], 0);
    let mut found = upload(on, &expected)?;
    for seed in 1..20 {
        let term = integers(&[12], seed);
        (found, expected) = (found.add(upload(on, &term)?)?, expected + term);
    }
    for _ in 0..130 {
        (found, expected) = (found.add(1)?, expected + 1.0);
    }
    on.close("the total", &found, &expected, 0.0)
}

fn reductions_read_through_pending_work(on: &Target) -> Check {
    let (x, bias) = (on.noise(&[70, 3, 37], 1), on.noise(&[3, 1], 2));
    let (values, expected) = (
        || upload(on, &x)?.add(upload(on, &bias)?)?.abs(),
        on.rounded(&(&x + &bias)).abs(),
    );
    for axis in 0..3 {
        on.close(
            "the sums",
            &values()?.sum(axis)?,
            &expected.sum_axis(Axis(axis)),
            TOLERANCE,
        )?;
    }
    let tall = integers(&[600, 13], 3);
    on.close(
        "long columns",
        &upload(on, &tall)?.neg()?.sum(0)?,
        &-tall.sum_axis(Axis(0)),
        0.0,
    )?;
    let largest = expected.fold_axis(Axis(0), 0.0, |&a, &b| f64::max(a, b));
    on.close("the maxima", &values()?.max(0)?, &largest, TOLERANCE)?;
    on.close(
        "the total",
        &values()?.sum(..)?,
        &Array::from_elem(&[][..], expected.sum()),
        TOLERANCE,
    )
}
