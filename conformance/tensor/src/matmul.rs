//! The matrix product.

use tripod::ndarray::{ArrayView2, Axis, Ix2, s};
use tripod_tensor::{DType, Result, Tensor};

use crate::check::{Check, cases, equal, fails, nan_or};
use crate::compare::{Array, TOLERANCE, differentiable, upload};
use crate::target::Target;

cases!(
    vectors_and_matrices,
    batches_broadcast,
    sizes_across_the_tiles,
    a_long_sum_is_split,
    few_rows_or_columns_in_each_order,
    one_query_over_a_cache,
    views_are_read_in_place,
    aligned_operands_in_each_order,
    a_transposed_weight_gets_a_contiguous_gradient,
    empty_shapes,
    nan_reaches_only_its_row_and_column,
    mismatches_are_errors,
);

/// By NumPy's rules.
fn reference(a: &Array, b: &Array) -> Array {
    match (a.ndim(), b.ndim()) {
        (1, rank) => {
            let product = reference(&a.clone().insert_axis(Axis(0)), b);
            product.remove_axis(Axis(rank.saturating_sub(2)))
        }
        (rank, 1) => reference(a, &b.clone().insert_axis(Axis(1))).remove_axis(Axis(rank - 1)),
        (2, 2) => matrix(a).dot(&matrix(b)).into_dyn(),
        (left, right) => {
            let rank = left.max(right);
            let length = |it: &Array| if it.ndim() < rank { 1 } else { it.shape()[0] };
            let part = |it: &Array, at: usize| match it.ndim() < rank {
                true => it.clone(),
                false => it.index_axis(Axis(0), at % length(it)).to_owned(),
            };
            let places = 0..length(a).max(length(b));
            let parts: Vec<_> = places
                .map(|at| reference(&part(a, at), &part(b, at)))
                .collect();
            let shape = [&[parts.len()], parts[0].shape()].concat();
            let values = parts.iter().flatten().copied().collect();
            Array::from_shape_vec(shape, values).expect("the parts have one shape")
        }
    }
}

fn matrix(array: &Array) -> ArrayView2<'_, f64> {
    array
        .view()
        .into_dimensionality::<Ix2>()
        .expect("it has two axes")
}

fn with_gradients(on: &Target, shapes: &[[&[usize]; 2]]) -> Check {
    shapes.iter().try_for_each(|[a, b]| {
        let inputs = [on.noise(a, 1), on.noise(b, 2)];
        differentiable(on, inputs, |[a, b]| a.matmul(b), |[a, b]| reference(a, b))
            .map_err(|stop| stop.about(format!("{a:?} by {b:?}")))
    })
}

fn vectors_and_matrices(on: &Target) -> Check {
    with_gradients(
        on,
        &[
            [&[7], &[7]],
            [&[5], &[5, 3]],
            [&[3, 9], &[9]],
            [&[5, 1], &[1, 3]],
            [&[7, 11], &[11, 19]],
        ],
    )
}

fn batches_broadcast(on: &Target) -> Check {
    // The gradient of an operand that is broadcast is a sum of rounded products.
    with_gradients(
        &on.with_roundings(0, 1),
        &[
            [&[2, 3, 5], &[2, 5, 4]],
            [&[2, 3, 5], &[5, 4]],
            [&[5], &[2, 5, 4]],
            [&[2, 3, 5], &[5]],
            [&[2, 1, 3, 2], &[3, 2, 4]],
        ],
    )?;
    // Three axes that cannot be merged, and then more than the kernel supports.
    with_values(on, &[2, 1, 2, 3, 2], &[2, 1, 2, 2])?;
    with_values(on, &[2, 1, 2, 9, 2], &[2, 1, 2, 9])?;
    with_values(on, &[2, 1, 2, 1, 3, 2], &[2, 1, 2, 2, 2])
}

fn with_values(on: &Target, a: &[usize], b: &[usize]) -> Check {
    let (what, a, b) = (format!("{a:?} by {b:?}"), on.noise(a, 1), on.noise(b, 2));
    let found = upload(on, &a)?.matmul(&upload(on, &b)?)?;
    on.close(&what, &found, &reference(&a, &b), TOLERANCE)
}

fn sizes_across_the_tiles(on: &Target) -> Check {
    with_gradients(on, &[[&[67, 9], &[9, 131]]])?;
    with_values(on, &[64, 8], &[8, 128])?;
    with_values(on, &[9, 3], &[3, 531])
}

fn a_long_sum_is_split(on: &Target) -> Check {
    with_values(on, &[2, 9, 531], &[2, 531, 10])?;
    with_values(on, &[2, 3, 1031], &[2, 1031, 5])?;
    with_values(on, &[3, 4101], &[4101, 2])
}

/// The thin kernel runs these, or `gemv`.
fn few_rows_or_columns_in_each_order(on: &Target) -> Check {
    let sizes = [
        [1, 131, 37],
        [7, 35, 19],
        [67, 21, 1],
        [19, 33, 6],
        [2, 3, 531],
    ];
    for (size, by_columns) in sizes.into_iter().flat_map(|it| ORDERS.map(|by| (it, by))) {
        with_storage(on, size, by_columns, [[0, 0], [1, 2]])?;
    }
    with_gradients(on, &[[&[17], &[17, 19]], [&[19, 17], &[17, 2]]])
}

/// Attention's two products, on the heads of a cache that is partly filled.
fn one_query_over_a_cache(on: &Target) -> Check {
    let (query, cache) = (on.noise(&[3, 1, 17], 1), on.noise(&[21, 3, 17], 2));
    let heads = upload(on, &cache)?.narrow(0, 0, 19)?.transpose(0, 1)?;
    let scores = upload(on, &query)?.matmul(&heads.transpose(1, 2)?)?;
    let part = |axes| {
        cache
            .slice(s![..19, .., ..])
            .permuted_axes(axes)
            .to_owned()
            .into_dyn()
    };
    let expected = reference(&query, &part([1, 2, 0]));
    on.close("the scores", &scores, &expected, TOLERANCE)?;
    let expected = on.rounded(&expected);
    let mixed = upload(on, &expected)?.matmul(&heads)?;
    on.close(
        "the values",
        &mixed,
        &reference(&expected, &part([1, 0, 2])),
        TOLERANCE,
    )
}

fn views_are_read_in_place(on: &Target) -> Check {
    let (a, b) = (on.noise(&[9, 70], 1), on.noise(&[5, 9], 2));
    let (left, right) = (upload(on, &a)?.t()?, upload(on, &b)?.t()?);
    let (a, b) = (a.reversed_axes(), b.reversed_axes());
    let expected = reference(&a, &b);
    on.close("transposes", &left.matmul(&right)?, &expected, TOLERANCE)?;

    let part = left.narrow(0, 3, 11)?.matmul(&right.step_by(1, 2)?)?;
    let expected_part = matrix(&expected).slice(s![3..14, ..;2]).to_owned();
    on.close("slices", &part, &expected_part.into_dyn(), TOLERANCE)?;

    let twos = on.tensor(2.0)?.expand([2, 3, 4])?;
    on.holds(&twos.matmul(&twos.transpose(1, 2)?)?, &[16.0f32; 18])
}

/// Whether each operand is stored by columns.
const ORDERS: [[bool; 2]; 4] = [[false, false], [false, true], [true, false], [true, true]];

/// Multiplies operands that are stored by rows or by columns, each with a margin of NaNs around it.
fn with_storage(
    on: &Target,
    [rows, depth, columns]: [usize; 3],
    by_columns: [bool; 2],
    margins: [[usize; 2]; 2],
) -> Check {
    let stored = |array: &Array, by_columns: bool, margin: [usize; 2]| -> Result<Tensor> {
        let transposed = |it: Tensor| if by_columns { it.t() } else { Ok(it) };
        let tensor = transposed(upload(on, array)?)?;
        let [rows, columns] = tensor.dims()?;
        let padded = tensor.pad([margin; 2], f32::NAN)?.contiguous()?;
        transposed(
            padded
                .narrow(0, margin[0], rows)?
                .narrow(1, margin[0], columns)?,
        )
    };
    let (a, b) = (on.noise(&[rows, depth], 1), on.noise(&[depth, columns], 2));
    let left = stored(&a, by_columns[0], margins[0])?;
    let found = left.matmul(&stored(&b, by_columns[1], margins[1])?)?;
    let what = format!("{rows} x {depth} x {columns}, {by_columns:?}, within {margins:?}");
    on.close(&what, &found, &reference(&a, &b), TOLERANCE)
}

/// These are read as vectors, along the depth or across it, unless a view starts within one.
fn aligned_operands_in_each_order(on: &Target) -> Check {
    let (none, whole, broken) = ([0, 0], [4, 4], [1, 3]);
    for by_columns in ORDERS {
        with_storage(on, [44, 36, 84], by_columns, [none, whole])?;
        with_storage(on, [12, 12, 12], by_columns, [whole, broken])?;
        with_storage(on, [12, 12, 12], by_columns, [broken, whole])?;
        // Rows that start on a vector, but end within one.
        with_storage(on, [11, 7, 11], by_columns, [[0, 1]; 2])?;
    }
    with_storage(on, [68, 4, 132], [true, false], [none; 2])?;
    with_storage(on, [12, 516, 12], [false, true], [none; 2])
}

fn a_transposed_weight_gets_a_contiguous_gradient(on: &Target) -> Check {
    let inputs = [on.noise(&[2, 3, 5], 1), on.noise(&[4, 5], 2)];
    let linear = |[x, weight]: &[Tensor; 2]| x.matmul(&weight.t()?);
    let expected = |[x, weight]: &[Array; 2]| reference(x, &weight.t().to_owned());
    differentiable(on, inputs.clone(), linear, expected)?;

    let tensors = [
        upload(on, &inputs[0])?,
        upload(on, &inputs[1])?.requires_grad()?,
    ];
    let gradients = linear(&tensors)?.sum(..)?.backward()?;
    equal(gradients.of(&tensors[1])?.is_contiguous(), true)
}

fn empty_shapes(on: &Target) -> Check {
    let cases: [[&[usize]; 3]; 5] = [
        [&[0, 3], &[3, 2], &[0, 2]],
        [&[2, 3], &[3, 0], &[2, 0]],
        [&[2, 0], &[0, 3], &[2, 3]],
        [&[0, 2, 3], &[1, 3, 4], &[0, 2, 4]],
        [&[0], &[0], &[]],
    ];
    for [a, b, shape] in cases {
        let a = on.ones(a)?.requires_grad()?;
        let b = on.ones(b)?.requires_grad()?;
        let product = a.matmul(&b)?;
        on.close("the product", &product, &Array::zeros(shape), 0.0)?;
        let gradients = product.sum(..)?.backward()?;
        for operand in [&a, &b] {
            on.close(
                "a gradient",
                gradients.of(operand)?,
                &Array::zeros(operand.shape()),
                0.0,
            )?;
        }
    }
    Ok(())
}

fn nan_reaches_only_its_row_and_column(on: &Target) -> Check {
    // They are in the last row and column, which a kernel rereads instead of reading past the edge.
    for [rows, depth, columns] in [[3, 17, 18], [11, 5, 10]] {
        let (mut a, mut b) = (on.noise(&[rows, depth], 1), on.noise(&[depth, columns], 2));
        [a[[rows - 1, depth - 1]], b[[depth - 1, columns - 1]]] = [nan_or(on, 100.0).into(); 2];
        let found = upload(on, &a)?.matmul(&upload(on, &b)?)?;
        on.close("the product", &found, &reference(&a, &b), TOLERANCE)?;
    }
    Ok(())
}

fn mismatches_are_errors(on: &Target) -> Check {
    let product = |a: &[usize], b: &[usize]| on.ones(a)?.matmul(&on.ones(b)?);
    fails(product(&[2, 3], &[4, 2]), "[2, 3] and [4, 2]")?;
    fails(product(&[2, 1, 3], &[3, 3, 1]), "[2, 1, 3] and [3, 3, 1]")?;
    fails(product(&[], &[1]), "each needs an axis")?;
    let integers = on.ones([2])?.cast(DType::I32)?;
    fails(integers.matmul(&integers), "expected f32")?;
    let tall = on.ones([1, 1])?.expand([1 << 20, 1])?;
    fails(tall.matmul(&tall.t()?), "elements")
}
