//! The generated kernels' classes of layout, and the limits of an expression.

use tripod::ndarray::{Axis, Slice, concatenate};
use tripod_tensor::{Device, Tensor};

use crate::check::{Check, cases};
use crate::compare::{Array, TOLERANCE, close, noise, upload};
use crate::shapes::reshaped;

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

fn transposes_through_tiles(device: &Device) -> Check {
    let x = integers(&[2, 35, 3, 41], 1);
    for order in [[0, 3, 2, 1], [2, 3, 0, 1], [0, 2, 3, 1], [3, 1, 0, 2]] {
        let found = upload(device, &x)?.permute(order)?.contiguous()?;
        close("a copy", &found, &x.clone().permuted_axes(&order[..]), 0.0)?;
    }
    // That is more transposed operands than have room for a tile.
    let (plain, all) = (
        integers(&[9, 33], 0),
        [1, 2, 3, 4].map(|seed| integers(&[33, 9], seed)),
    );
    let mut sum = upload(device, &plain)?;
    for x in &all {
        sum = sum.add(upload(device, x)?.t()?)?;
    }
    close(
        "a sum",
        &sum,
        &all.iter().fold(plain, |sum, x| sum + x.t()),
        0.0,
    )
}

fn rows_with_broadcast_and_unaligned_operands(device: &Device) -> Check {
    for width in [68, 67] {
        let shapes = [
            [2, 3, 9, width],
            [1, 3, 1, 1],
            [2, 1, 9, width],
            [1, 1, 1, width + 1],
        ];
        let [a, b, c, d] = shapes.map(|shape| integers(&shape, 1));
        let [x, y, z, w] = [&a, &b, &c, &d].map(|it| upload(device, it));
        let found = x?.mul(y?)?.add(z?.flip(3)?)?.sub(w?.slice(3, 1..)?)?;
        let expected = &a * &b + c.slice_axis(Axis(3), Slice::new(0, None, -1))
            - d.slice_axis(Axis(3), (1..).into());
        let upside_down = c.slice_axis(Axis(2), Slice::new(0, None, -1)).to_owned();
        close(
            "flipped rows",
            &upload(device, &c)?.flip(2)?,
            &upside_down,
            0.0,
        )?;
        let joined = Tensor::cat(&[&found, &found.neg()?], 3)?;
        let both =
            concatenate(Axis(3), &[expected.view(), (-&expected).view()]).unwrap_or_default();
        close("the joined rows", &joined, &both, 0.0)?;
    }
    Ok(())
}

fn operands_whose_axes_have_no_common_cut(device: &Device) -> Check {
    let (x, a, b) = (
        integers(&[70, 66], 1),
        integers(&[66], 2),
        integers(&[70], 3),
    );
    let found = upload(device, &x)?
        .add(upload(device, &a)?)?
        .reshape([66, 70])?
        .mul(upload(device, &b)?)?;
    let expected = reshaped(&(&x + &a), &[66, 70]) * &b;
    close("the sums", &found.sum(1)?, &expected.sum_axis(Axis(1)), 0.0)?;
    close("the elements", &found, &expected, 0.0)
}

fn chains_beyond_the_limits_are_cut(device: &Device) -> Check {
    let mut expected = integers(&[12], 0);
    let mut found = upload(device, &expected)?;
    for seed in 1..20 {
        let term = integers(&[12], seed);
        (found, expected) = (found.add(upload(device, &term)?)?, expected + term);
    }
    for _ in 0..130 {
        (found, expected) = (found.add(1)?, expected + 1.0);
    }
    close("the total", &found, &expected, 0.0)
}

fn reductions_read_through_pending_work(device: &Device) -> Check {
    let (x, bias) = (noise(&[70, 3, 37], 1), noise(&[3, 1], 2));
    let (values, expected) = (
        || upload(device, &x)?.add(upload(device, &bias)?)?.abs(),
        (&x + &bias).abs(),
    );
    for axis in 0..3 {
        close(
            "the sums",
            &values()?.sum(axis)?,
            &expected.sum_axis(Axis(axis)),
            TOLERANCE,
        )?;
    }
    let tall = integers(&[600, 13], 3);
    close(
        "long columns",
        &upload(device, &tall)?.neg()?.sum(0)?,
        &-tall.sum_axis(Axis(0)),
        0.0,
    )?;
    let largest = expected.fold_axis(Axis(0), 0.0, |&a, &b| f64::max(a, b));
    close("the maxima", &values()?.max(0)?, &largest, TOLERANCE)?;
    close(
        "the total",
        &values()?.sum(..)?,
        &Array::from_elem(&[][..], expected.sum()),
        TOLERANCE,
    )
}
