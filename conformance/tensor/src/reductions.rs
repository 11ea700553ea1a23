//! Sums, extremes and statistics over axes.

use tripod::ndarray::{ArrayView1, Axis};
use tripod_tensor::{Keep, Result, Tensor};

use crate::check::{Check, cases, equal, has_non_finite_arithmetic};
use crate::compare::{Array, TOLERANCE, differentiable, noise, upload};
use crate::shapes::reshaped;
use crate::target::Target;

cases!(
    over_every_set_of_axes,
    across_each_chunk_and_pass,
    statistics,
    products_with_zeros,
    of_integers_and_bools,
    of_nothing,
    the_first_best_index,
    running_sums,
);

/// `function` of each group of elements that differ only along `axes`, which are kept.
pub(crate) fn over(
    array: &Array,
    axes: &[usize],
    function: impl Fn(ArrayView1<f64>) -> f64,
) -> Array {
    let kept = (0..array.ndim()).filter(|axis| !axes.contains(axis));
    let order: Vec<usize> = kept.chain(axes.iter().copied()).collect();
    let mut shape = array.shape().to_vec();
    let count = axes
        .iter()
        .map(|&axis| std::mem::replace(&mut shape[axis], 1))
        .product();
    let rows = reshaped(
        &array.clone().permuted_axes(order),
        &[shape.iter().product(), count],
    );
    reshaped(&rows.map_axis(Axis(1), function), &shape)
}

pub(crate) fn mean(row: ArrayView1<f64>) -> f64 {
    row.sum() / row.len() as f64
}

fn largest(row: ArrayView1<f64>) -> f64 {
    row.fold(f64::MIN, |a, &b| a.max(b))
}

fn over_every_set_of_axes(on: &Target) -> Check {
    for set in 0..16 {
        let axes: Vec<usize> = (0..4).filter(|axis| set >> axis & 1 == 1).collect();
        let x = || [on.distinct_noise(&[3, 2, 1, 5], 1)];
        differentiable(
            on,
            x(),
            |[x]| x.sum(Keep(&axes[..])),
            |[x]| over(x, &axes, |it| it.sum()),
        )?;
        differentiable(
            on,
            x(),
            |[x]| x.max(Keep(&axes[..])),
            |[x]| over(x, &axes, largest),
        )?;
    }
    let x = upload(on, &on.noise(&[3, 2, 1, 5], 1))?;
    equal(x.sum([0, -1])?.shape(), &[2, 1])?;
    equal(x.sum(..)?.rank(), 0)?;
    on.holds(&on.tensor(2.5)?.mean(..)?, &[2.5])
}

fn across_each_chunk_and_pass(on: &Target) -> Check {
    let shapes = [
        [3, 31, 1],
        [3, 33, 1],
        // A row is summed in blocks of 256, and then what is left.
        [2, 255, 1],
        [2, 256, 1],
        [2, 583, 1],
        [2, 4097, 1],
        [2, 65, 3],
        [2, 65, 13],
        [1, 3, 130],
        [1, 4200, 2],
    ];
    for shape in shapes {
        let array = on.noise(&shape, 1);
        let x = upload(on, &array)?;
        on.close(
            "sum",
            &x.sum(Keep(1))?,
            &over(&array, &[1], |it| it.sum()),
            TOLERANCE,
        )?;
        on.close(
            "norm",
            &x.norm(Keep(1))?,
            &over(&array, &[1], |it| it.dot(&it).sqrt()),
            TOLERANCE,
        )?;
        on.close("min", &x.min(Keep(1))?, &-over(&-array, &[1], largest), 0.0)?;
    }
    Ok(())
}

fn statistics(on: &Target) -> Check {
    type Pair = (
        fn(&Tensor, Keep<[i32; 2]>) -> Result<Tensor>,
        fn(ArrayView1<f64>) -> f64,
    );
    let pairs: [Pair; 7] = [
        (|x, axes| x.mean(axes), mean),
        (|x, axes| x.var(axes, 1), |it| it.var(1.0)),
        (|x, axes| x.std(axes, 0), |it| it.std(0.0)),
        (|x, axes| x.prod(axes), |it| it.product()),
        (
            |x, axes| x.min(axes),
            |it| it.fold(f64::MAX, |a, &b| a.min(b)),
        ),
        (|x, axes| x.norm(axes), |it| it.dot(&it).sqrt()),
        (|x, axes| x.logsumexp(axes), |it| it.exp().sum().ln()),
    ];
    for (operation, function) in pairs {
        let inputs = [noise(&[3, 2, 5], 1)];
        differentiable(
            on,
            inputs,
            |[x]| operation(x, Keep([0, 2])),
            |[x]| over(x, &[0, 2], function),
        )?;
    }
    let far_out = on.tensor([1.0, 2.0, 3.0].map(|it| it + on.pick([10_000.0, 2000.0, 250.0])))?;
    equal((on.read(&far_out.var(0, 1)?)?[0] - 1.0).abs() < 1e-6, true)?;
    let extremes = [
        [on.finite(1e30), 0.0],
        [f32::NEG_INFINITY; 2],
        [f32::INFINITY, 0.0],
    ];
    let rows = if has_non_finite_arithmetic(on) { 3 } else { 1 };
    on.holds(
        &on.tensor(&extremes[..rows])?.logsumexp(1)?,
        &extremes.map(|row| row[0])[..rows],
    )?;
    let zero = on.zeros([2])?.requires_grad()?;
    on.holds(zero.std(.., 1)?.backward()?.of(&zero)?, &[0.0; 2])?;
    on.holds(zero.norm(..)?.backward()?.of(&zero)?, &[0.0; 2])
}

fn products_with_zeros(on: &Target) -> Check {
    let rows = tripod::ndarray::arr2(&[[2.0, 0.0, 3.0], [0.0, 0.0, 5.0], [1.0, -2.0, 4.0]]);
    differentiable(
        on,
        [rows.into_dyn()],
        |[x]| x.prod(Keep(1)),
        |[x]| over(x, &[1], |it| it.product()),
    )
}

fn of_integers_and_bools(on: &Target) -> Check {
    let x = on.tensor([[-3, 16_777_217, 1], [i32::MIN, -5, -1]])?;
    on.holds(&x.sum(1)?, &[16_777_215, i32::MAX - 5])?;
    on.holds(&x.prod(0)?, &[i32::MIN, -83_886_085, -1])?;
    on.holds(&x.max(1)?, &[16_777_217, -1])?;
    on.holds(&x.min(1)?, &[-3, i32::MIN])?;
    on.holds(&on.tensor([1, u32::MAX, 7])?.max(0)?, &[u32::MAX])?;
    on.holds(&x.gt(0)?.sum(1)?, &[2u32, 0])?;
    on.holds(&x.gt(0)?.any(1)?, &[true, false])?;
    on.holds(&x.lt(0)?.all(1)?, &[false, true])
}

fn of_nothing(on: &Target) -> Check {
    let x = on.zeros([2, 0])?.requires_grad()?;
    on.holds(&x.sum(1)?, &[0.0; 2])?;
    on.holds(&x.prod(1)?, &[1.0; 2])?;
    if has_non_finite_arithmetic(on) {
        on.holds(&x.mean(1)?, &[f32::NAN; 2])?;
        on.holds(&x.logsumexp(1)?, &[f32::NEG_INFINITY; 2])?;
    }
    on.holds(&x.any(1)?, &[false; 2])?;
    on.holds(&x.all(1)?, &[true; 2])?;
    for empty in [x.max(0)?, x.argmax(0)?, x.sum(0)?] {
        equal(empty.shape(), &[0])?;
    }
    for same in [
        x.cumsum(1)?,
        x.softmax(1)?,
        x.log_softmax(0)?,
        x.standardize(1, 1e-5)?,
    ] {
        equal(same.sum(..)?.backward()?.of(&x)?.shape(), &[2, 0])?;
    }
    Ok(())
}

fn the_first_best_index(on: &Target) -> Check {
    let array = noise(&[3, 70, 2], 1).mapv(f64::round);
    let x = upload(on, &array)?;
    for axis in 0..3 {
        let first = |array: &Array| {
            let index = |row: ArrayView1<f64>| {
                row.iter().take_while(|&&it| it != largest(row)).count() as u32
            };
            array.map_axis(Axis(axis), index)
        };
        equal(x.argmax(axis)?.to_array()?, first(&array))?;
        equal(x.argmin(axis)?.to_array()?, first(&-&array))?;
    }
    Ok(())
}

fn running_sums(on: &Target) -> Check {
    for (shape, axis) in [([3, 5, 2], 0), ([2, 67, 3], 1), ([1, 2, 129], 2)] {
        let reference = |[x]: &[Array; 1]| {
            let mut sums = x.clone();
            sums.accumulate_axis_inplace(Axis(axis), |&before, sum| *sum += before);
            sums
        };
        differentiable(on, [noise(&shape, 1)], |[x]| x.cumsum(axis), reference)?;
    }
    let counts = Tensor::full(on, [4200], true)?.cumsum(0)?;
    on.holds(&counts, &(1..=4200u32).collect::<Vec<_>>())
}
