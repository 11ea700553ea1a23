//! Making tensors, viewing them and joining them.

use tripod::half::f16;
use tripod::ndarray::{self, Axis, Slice, s};
use tripod_tensor::{DType, REST, Rng, Tensor};

use crate::check::{Check, cases, equal};
use crate::compare::{Array, differentiable, noise, upload, upload_strided};
use crate::target::Target;

cases!(
    creation,
    arrays_of_any_strides_go_in_and_out,
    views_and_their_gradients,
    chains_of_random_views,
    cat_and_stack,
    pad,
    a_dense_view_off_the_binding_alignment,
    changing_in_place_spares_other_tensors,
);

pub(crate) fn reshaped(array: &Array, shape: &[usize]) -> Array {
    let mut values = array.iter().copied();
    Array::from_shape_simple_fn(shape, || values.next().unwrap_or(f64::NAN))
}

fn creation(on: &Target) -> Check {
    on.holds(&Tensor::full(on, [2, 1], -7)?, &[-7, -7])?;
    on.holds(&on.ones([3])?.zeros_like()?, &[0.0; 3])?;
    on.holds(
        &Tensor::arange(on, 5..305)?,
        &(5..305u32).collect::<Vec<_>>(),
    )?;
    on.holds::<u32>(&Tensor::arange(on, 5..5)?, &[])?;
    on.in_f32().holds(
        &Tensor::linspace(on, 1.0, -1.0, 5)?,
        &[1.0, 0.5, 0.0, -0.5, -1.0],
    )?;
    on.in_f32()
        .holds(&Tensor::eye(on, 2)?, &[1.0, 0.0, 0.0, 1.0])?;
    equal(on.tensor(vec![[[true; 3]; 2]; 4])?.shape(), &[4, 2, 3])?;
    equal(on.tensor(Vec::<[f32; 4]>::new())?.shape(), &[0, 4])
}

fn arrays_of_any_strides_go_in_and_out(on: &Target) -> Check {
    let array =
        ndarray::Array3::from_shape_fn([3, 4, 5], |(a, b, c)| (a * 100 + b * 10 + c) as i32);
    let view = array.slice(s![..;-1, 1..;2, ..]).reversed_axes();
    equal(
        Tensor::from_array(on, &view)?.to_array()?,
        view.into_dyn().to_owned(),
    )
}

fn views_and_their_gradients(on: &Target) -> Check {
    let x = || [noise(&[3, 4, 5], 1)];
    differentiable(
        on,
        x(),
        |[x]| x.reshape([6, REST]),
        |[x]| reshaped(x, &[6, 10]),
    )?;
    differentiable(
        on,
        x(),
        |[x]| x.flatten(1)?.unsqueeze(-1),
        |[x]| reshaped(x, &[3, 20, 1]),
    )?;
    differentiable(
        on,
        x(),
        |[x]| x.permute([2, 0, -2]),
        |[x]| x.clone().permuted_axes(&[2, 0, 1][..]),
    )?;
    differentiable(
        on,
        x(),
        |[x]| x.t(),
        |[x]| x.clone().permuted_axes(&[0, 2, 1][..]),
    )?;
    differentiable(
        on,
        x(),
        |[x]| x.flip([0, 2])?.narrow(1, 1, 2)?.step_by(2, 2),
        |[x]| x.slice(s![..;-1, 1..3, ..;-2]).into_dyn().to_owned(),
    )?;
    differentiable(
        on,
        x(),
        |[x]| x.select(1, -1),
        |[x]| x.index_axis(Axis(1), 3).to_owned(),
    )?;
    differentiable(
        on,
        x(),
        |[x]| x.slice(0, 3..),
        |_| Array::zeros(&[0, 4, 5][..]),
    )?;
    differentiable(
        on,
        x(),
        |[x]| {
            x.split(1, [1, 0, 3])
                .and_then(|parts| &parts[0] * &parts[2])
        },
        |[x]| (&x.slice(s![.., ..1, ..]) * &x.slice(s![.., 1.., ..])).into_dyn(),
    )?;
    differentiable(on, x(), |[x]| x.repeat(1, 3), |[x]| joined(1, &[x, x, x]))?;
    let grown = |[x]: &[Array; 1]| x + Array::zeros(&[2, 3, 4, 5][..]);
    differentiable(
        on,
        [noise(&[3, 1, 5], 1)],
        |[x]| x.expand([2, 3, 4, 5]),
        grown,
    )
}

fn chains_of_random_views(on: &Target) -> Check {
    let mut rng = Rng::new(1);
    for _ in 0..30 {
        let mut array = on.noise(&[4, 3, 2, 6], rng.bits());
        let mut tensor = upload(on, &array)?;
        for _ in 0..6 {
            let [a, b] = [(); 2].map(|()| rng.below(array.ndim()));
            match rng.below(5) {
                0 => {
                    array.swap_axes(a, b);
                    tensor = tensor.transpose(a, b)?;
                }
                1 => {
                    array.invert_axis(Axis(a));
                    tensor = tensor.flip(a)?;
                }
                2 => {
                    array.slice_axis_inplace(Axis(a), Slice::new(0, None, 2));
                    tensor = tensor.step_by(a, 2)?;
                }
                _ => {
                    let mut shape = array.shape().to_vec();
                    let factor = [3, 2, 1]
                        .into_iter()
                        .find(|&it| shape[a].is_multiple_of(it))
                        .unwrap_or(1);
                    shape[a] /= factor;
                    shape[b] *= factor;
                    (array, tensor) = (reshaped(&array, &shape), tensor.reshape(&shape)?);
                }
            }
        }
        on.close("the view", &tensor, &array, 0.0)?;
    }
    Ok(())
}

fn joined(axis: usize, parts: &[&Array]) -> Array {
    let views: Vec<_> = parts.iter().map(|part| part.view()).collect();
    ndarray::concatenate(Axis(axis), &views).unwrap_or_default()
}

fn cat_and_stack(on: &Target) -> Check {
    for axis in 0..3 {
        let part = |length: usize| {
            let mut shape = [2, 3, 29];
            shape[axis] = length;
            noise(&shape, 1)
        };
        let inputs = [part(2), part(0), part(25), part(1)];
        differentiable(
            on,
            inputs,
            |all| Tensor::cat(all, axis),
            |all| joined(axis, &all.each_ref()),
        )?;
    }
    differentiable(
        on,
        [noise(&[3, 5], 1), noise(&[3, 5], 2)],
        |[a, b]| Tensor::stack(&[a, b, a], -1),
        |[a, b]| joined(2, &[a, b, a].map(|it| reshaped(it, &[3, 5, 1])).each_ref()),
    )
}

fn pad(on: &Target) -> Check {
    differentiable(
        on,
        [noise(&[2, 3, 27], 1)],
        |[x]| x.pad([[1, 0], [2, 3]], -1.5),
        |[x]| {
            let mut padded = Array::from_elem(&[2, 4, 32][..], -1.5);
            padded.slice_mut(s![.., 1.., 2..29]).assign(x);
            padded
        },
    )?;
    on.holds(&Tensor::full(on, [0], 1)?.pad([[1, 1]], 9)?, &[9, 9])
}

fn a_dense_view_off_the_binding_alignment(on: &Target) -> Check {
    let numbers = Tensor::arange(on, 0..200)?;
    for start in [1, 64, 65] {
        let view = numbers.narrow(0, start, 70)?;
        equal(view.is_contiguous(), start == 64)?;
        equal(
            view.sum(..)?.item()?,
            (start as u32..).take(70).sum::<u32>(),
        )?;
        equal(
            on.stream().download(view.contiguous()?.buffer::<u32>()?)?,
            view.to_vec()?,
        )?;
    }
    Ok(())
}

fn changing_in_place_spares_other_tensors(on: &Target) -> Check {
    // A fill starts on a word.
    let width = on.pick([5, 6, 6]);
    let array = on.noise(&[3, width], 1);
    for upload in [upload, upload_strided] {
        let original = upload(on, &array)?;
        let mut changed = original.clone();
        let stream = on.stream();
        match on.float {
            DType::F16 => stream.fill(changed.buffer_mut()?.slice(width..)?, f16::ONE),
            // WGSL has no `bf16`, so a kernel sees words.
            DType::BF16 => stream.fill(changed.buffer_mut()?.slice(width / 2..)?, 0x3f80_3f80u32),
            _ => stream.fill(changed.buffer_mut()?.slice(width..)?, 1f32),
        }?;
        on.close("the original", &original, &array, 0.0)?;
        let mut expected = array.clone();
        expected.slice_mut(s![1.., ..]).fill(1.0);
        on.close("the changed tensor", &changed, &expected, 0.0)?;
    }
    Ok(())
}
