//! The matrix product.

use tripod::ndarray::{ArrayView2, Axis, Ix2, s};
use tripod_tensor::{DType, Device, Result, Tensor};

use crate::check::{Check, cases, equal, fails, holds, nan_or};
use crate::compare::{Array, TOLERANCE, close, differentiable, noise, upload};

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

fn with_gradients(device: &Device, shapes: &[[&[usize]; 2]]) -> Check {
    shapes.iter().try_for_each(|[a, b]| {
        let inputs = [noise(a, 1), noise(b, 2)];
        differentiable(
            device,
            inputs,
            |[a, b]| a.matmul(b),
            |[a, b]| reference(a, b),
        )
        .map_err(|stop| stop.about(format!("{a:?} by {b:?}")))
    })
}

fn vectors_and_matrices(device: &Device) -> Check {
    with_gradients(
        device,
        &[
            [&[7], &[7]],
            [&[5], &[5, 3]],
            [&[3, 9], &[9]],
            [&[5, 1], &[1, 3]],
            [&[7, 11], &[11, 19]],
        ],
    )
}

fn batches_broadcast(device: &Device) -> Check {
    with_gradients(
        device,
        &[
            [&[2, 3, 5], &[2, 5, 4]],
            [&[2, 3, 5], &[5, 4]],
            [&[5], &[2, 5, 4]],
            [&[2, 3, 5], &[5]],
            [&[2, 1, 3, 2], &[3, 2, 4]],
        ],
    )?;
    // Three axes that cannot be merged, and then more than the kernel supports.
    with_values(device, &[2, 1, 2, 3, 2], &[2, 1, 2, 2])?;
    with_values(device, &[2, 1, 2, 9, 2], &[2, 1, 2, 9])?;
    with_values(device, &[2, 1, 2, 1, 3, 2], &[2, 1, 2, 2, 2])
}

fn with_values(device: &Device, a: &[usize], b: &[usize]) -> Check {
    let (what, a, b) = (format!("{a:?} by {b:?}"), noise(a, 1), noise(b, 2));
    let found = upload(device, &a)?.matmul(&upload(device, &b)?)?;
    close(&what, &found, &reference(&a, &b), TOLERANCE)
}

fn sizes_across_the_tiles(device: &Device) -> Check {
    with_gradients(device, &[[&[67, 9], &[9, 131]]])?;
    with_values(device, &[64, 8], &[8, 128])?;
    with_values(device, &[9, 3], &[3, 531])
}

fn a_long_sum_is_split(device: &Device) -> Check {
    with_values(device, &[2, 9, 531], &[2, 531, 10])?;
    with_values(device, &[2, 3, 1031], &[2, 1031, 5])?;
    with_values(device, &[3, 4101], &[4101, 2])
}

/// The thin kernel runs these, or `gemv`.
fn few_rows_or_columns_in_each_order(device: &Device) -> Check {
    let sizes = [
        [1, 131, 37],
        [7, 35, 19],
        [67, 21, 1],
        [19, 33, 6],
        [2, 3, 531],
    ];
    for (size, by_columns) in sizes.into_iter().flat_map(|it| ORDERS.map(|by| (it, by))) {
        with_storage(device, size, by_columns, [[0, 0], [1, 2]])?;
    }
    with_gradients(device, &[[&[17], &[17, 19]], [&[19, 17], &[17, 2]]])
}

/// Attention's two products, on the heads of a cache that is partly filled.
fn one_query_over_a_cache(device: &Device) -> Check {
    let (query, cache) = (noise(&[3, 1, 17], 1), noise(&[21, 3, 17], 2));
    let heads = upload(device, &cache)?.narrow(0, 0, 19)?.transpose(0, 1)?;
    let scores = upload(device, &query)?.matmul(&heads.transpose(1, 2)?)?;
    let part = |axes| {
        cache
            .slice(s![..19, .., ..])
            .permuted_axes(axes)
            .to_owned()
            .into_dyn()
    };
    let expected = reference(&query, &part([1, 2, 0]));
    close("the scores", &scores, &expected, TOLERANCE)?;
    let mixed = upload(device, &expected)?.matmul(&heads)?;
    close(
        "the values",
        &mixed,
        &reference(&expected, &part([1, 0, 2])),
        TOLERANCE,
    )
}

fn views_are_read_in_place(device: &Device) -> Check {
    let (a, b) = (noise(&[9, 70], 1), noise(&[5, 9], 2));
    let (left, right) = (upload(device, &a)?.t()?, upload(device, &b)?.t()?);
    let (a, b) = (a.reversed_axes(), b.reversed_axes());
    let expected = reference(&a, &b);
    close("transposes", &left.matmul(&right)?, &expected, TOLERANCE)?;

    let part = left.narrow(0, 3, 11)?.matmul(&right.step_by(1, 2)?)?;
    let expected_part = matrix(&expected).slice(s![3..14, ..;2]).to_owned();
    close("slices", &part, &expected_part.into_dyn(), TOLERANCE)?;

    let twos = Tensor::new(device, 2.0)?.expand([2, 3, 4])?;
    holds(&twos.matmul(&twos.transpose(1, 2)?)?, &[16.0f32; 18])
}

/// Whether each operand is stored by columns.
const ORDERS: [[bool; 2]; 4] = [[false, false], [false, true], [true, false], [true, true]];

/// Multiplies operands that are stored by rows or by columns, each with a margin of NaNs around it.
fn with_storage(
    device: &Device,
    [rows, depth, columns]: [usize; 3],
    by_columns: [bool; 2],
    margins: [[usize; 2]; 2],
) -> Check {
    let stored = |array: &Array, by_columns: bool, margin: [usize; 2]| -> Result<Tensor> {
        let transposed = |it: Tensor| if by_columns { it.t() } else { Ok(it) };
        let tensor = transposed(upload(device, array)?)?;
        let [rows, columns] = tensor.dims()?;
        let padded = tensor.pad([margin; 2], f32::NAN)?.contiguous()?;
        transposed(
            padded
                .narrow(0, margin[0], rows)?
                .narrow(1, margin[0], columns)?,
        )
    };
    let (a, b) = (noise(&[rows, depth], 1), noise(&[depth, columns], 2));
    let left = stored(&a, by_columns[0], margins[0])?;
    let found = left.matmul(&stored(&b, by_columns[1], margins[1])?)?;
    let what = format!("{rows} x {depth} x {columns}, {by_columns:?}, within {margins:?}");
    close(&what, &found, &reference(&a, &b), TOLERANCE)
}

/// These are read as vectors, along the depth or across it, unless a view starts within one.
fn aligned_operands_in_each_order(device: &Device) -> Check {
    let (none, whole, broken) = ([0, 0], [4, 4], [1, 3]);
    for by_columns in ORDERS {
        with_storage(device, [44, 36, 84], by_columns, [none, whole])?;
        with_storage(device, [12, 12, 12], by_columns, [whole, broken])?;
        with_storage(device, [12, 12, 12], by_columns, [broken, whole])?;
        // Rows that start on a vector, but end within one.
        with_storage(device, [11, 7, 11], by_columns, [[0, 1]; 2])?;
    }
    with_storage(device, [68, 4, 132], [true, false], [none; 2])?;
    with_storage(device, [12, 516, 12], [false, true], [none; 2])
}

fn a_transposed_weight_gets_a_contiguous_gradient(device: &Device) -> Check {
    let inputs = [noise(&[2, 3, 5], 1), noise(&[4, 5], 2)];
    let linear = |[x, weight]: &[Tensor; 2]| x.matmul(&weight.t()?);
    let expected = |[x, weight]: &[Array; 2]| reference(x, &weight.t().to_owned());
    differentiable(device, inputs.clone(), linear, expected)?;

    let tensors = [
        upload(device, &inputs[0])?,
        upload(device, &inputs[1])?.requires_grad()?,
    ];
    let gradients = linear(&tensors)?.sum(..)?.backward()?;
    equal(gradients.of(&tensors[1])?.is_contiguous(), true)
}

fn empty_shapes(device: &Device) -> Check {
    let cases: [[&[usize]; 3]; 5] = [
        [&[0, 3], &[3, 2], &[0, 2]],
        [&[2, 3], &[3, 0], &[2, 0]],
        [&[2, 0], &[0, 3], &[2, 3]],
        [&[0, 2, 3], &[1, 3, 4], &[0, 2, 4]],
        [&[0], &[0], &[]],
    ];
    for [a, b, shape] in cases {
        let a = Tensor::ones(device, a)?.requires_grad()?;
        let b = Tensor::ones(device, b)?.requires_grad()?;
        let product = a.matmul(&b)?;
        close("the product", &product, &Array::zeros(shape), 0.0)?;
        let gradients = product.sum(..)?.backward()?;
        for operand in [&a, &b] {
            close(
                "a gradient",
                gradients.of(operand)?,
                &Array::zeros(operand.shape()),
                0.0,
            )?;
        }
    }
    Ok(())
}

fn nan_reaches_only_its_row_and_column(device: &Device) -> Check {
    // They are in the last row and column, which a kernel rereads instead of reading past the edge.
    for [rows, depth, columns] in [[3, 17, 18], [11, 5, 10]] {
        let (mut a, mut b) = (noise(&[rows, depth], 1), noise(&[depth, columns], 2));
        [a[[rows - 1, depth - 1]], b[[depth - 1, columns - 1]]] = [nan_or(device, 100.0).into(); 2];
        let found = upload(device, &a)?.matmul(&upload(device, &b)?)?;
        close("the product", &found, &reference(&a, &b), TOLERANCE)?;
    }
    Ok(())
}

fn mismatches_are_errors(device: &Device) -> Check {
    let product =
        |a: &[usize], b: &[usize]| Tensor::ones(device, a)?.matmul(&Tensor::ones(device, b)?);
    fails(product(&[2, 3], &[4, 2]), "[2, 3] and [4, 2]")?;
    fails(product(&[2, 1, 3], &[3, 3, 1]), "[2, 1, 3] and [3, 3, 1]")?;
    fails(product(&[], &[1]), "each needs an axis")?;
    let integers = Tensor::ones(device, [2])?.cast(DType::I32)?;
    fails(integers.matmul(&integers), "expected f32")?;
    let tall = Tensor::ones(device, [1, 1])?.expand([1 << 20, 1])?;
    fails(tall.matmul(&tall.t()?), "elements")
}
