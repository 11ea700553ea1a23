//! Clips gradients by their norm.

use tripod::Buffer;

use super::multi_tensor::{MultiTensor, SPAN};
use crate::{Device, Error, Gradients, Parameter, Result, Tensor};

tripod::kernels! {
    mod kernels = [
        "kernels/bits.wgsl",
        "kernels/elementwise/arithmetic.wgsl",
        "kernels/normalise/shared.wgsl",
        "kernels/clip.wgsl",
    ] { override WIDTH = 256; };
}

const NAME: &str = "clip_norm";

static SQUARES: MultiTensor = MultiTensor {
    name: "gradient_squares",
    source: "@group(0) @binding(0) var<uniform> first_sum: u32;
        @group(0) @binding(1) var<storage, read_write> sums: array<f32>;",
    arrays: &[("gradient", false)],
    statement: "sum += gradient#[at] * gradient#[at];",
    around: [
        "var sum = 0.0;",
        "sum = across(sum, lane, false); if lane == 0u { sums[first_sum + group.x] = sum; }",
    ],
};

static DIVIDE: MultiTensor = MultiTensor {
    name: "clip_gradients",
    source: "@group(0) @binding(0) var<storage> norm: vec2f;",
    arrays: &[("gradient", true)],
    statement: "gradient#[at] /= norm.y;",
    // Most steps clip nothing, and then need not touch the gradients.
    around: [
        "if bitcast<u32>(norm.y) == bitcast<u32>(1.0f) { return; }",
        "",
    ],
};

/// Scales these parameters' gradients so that their norm, taken as one vector, is at most `limit`.
/// Returns the norm that they had, as PyTorch's `clip_grad_norm_` does.
pub fn clip_norm(
    parameters: &[Parameter],
    gradients: &mut Gradients,
    limit: f32,
) -> Result<Tensor> {
    if limit.is_nan() || limit <= 0.0 {
        let problem = format!("the limit is {limit}, but must be above 0");
        return Err(Error::invalid(NAME, problem));
    }
    let tensors = gradients.all_mut(parameters);
    let Some(device) = tensors.first().map(|it| it.device().clone()) else {
        return Err(Error::invalid(NAME, "no parameter has a gradient"));
    };
    for tensor in &tensors {
        tensors[0].expect_same_device(NAME, tensor)?;
        tensor.expect_floats(NAME)?;
    }
    change_as_f32(tensors, |tensors| {
        let norm = norm_and_divisor(&device, tensors.iter().map(|it| &**it), limit)?;
        divide(&device, tensors, &norm)?;
        let norm = Tensor::from_buffer(&device, norm, [2])?.select(0, 0)?;
        Ok(norm.as_gradient())
    })
}

/// A number on `device` that is not finite if any gradient is not: the sum of each device's norm.
pub(crate) fn overflow_check(device: &Device, gradients: &Gradients) -> Result<Tensor> {
    let wide = gradients.values().filter(|it| it.numel() > 0);
    let wide = Result::<Vec<_>>::from_iter(wide.map(|it| it.widened()?.contiguous()))?;
    let mut sum = Tensor::zeros(device, [])?;
    for alike in wide.chunk_by(|a, b| a.device() == b.device()) {
        let own = alike[0].device();
        let norm = Tensor::from_buffer(own, norm_and_divisor(own, alike.iter(), 1.0)?, [2])?;
        sum = sum.add(norm.select(0, 0)?.to(device)?)?;
    }
    Ok(sum)
}

/// Divides gradients, on any devices, by a number.
pub(super) fn unscale(gradients: &mut Gradients, scale: f32) -> Result<()> {
    change_as_f32(gradients.values_mut(), |tensors| {
        for alike in tensors.chunk_by_mut(|a, b| a.device() == b.device()) {
            let device = alike[0].device().clone();
            divide(&device, alike, &device.queue().upload(&[0.0, scale])?)?;
        }
        Ok(())
    })
}

/// Lends those that are not empty as contiguous `f32`s, and then gives them their types back.
fn change_as_f32<T>(
    mut tensors: Vec<&mut Tensor>,
    change: impl FnOnce(&mut [&mut Tensor]) -> Result<T>,
) -> Result<T> {
    tensors.retain(|it| it.numel() > 0);
    let dtypes = Vec::from_iter(tensors.iter().map(|it| it.dtype()));
    for tensor in &mut tensors {
        **tensor = tensor.widened()?;
        tensor.make_unique()?;
    }
    let outcome = change(&mut tensors)?;
    for (tensor, dtype) in tensors.into_iter().zip(dtypes) {
        *tensor = tensor.cast(dtype)?.as_gradient();
    }
    Ok(outcome)
}

/// The norm of contiguous `f32`s, and the divisor that brings it within `limit`.
fn norm_and_divisor<'a>(
    device: &Device,
    tensors: impl Iterator<Item = &'a Tensor>,
    limit: f32,
) -> Result<Buffer<f32>> {
    let (tensors, mut norm) = (Vec::from_iter(tensors), device.alloc::<f32>([2])?);
    if !tensors.is_empty() {
        let squares = sums_of_squares(device, &tensors)?;
        let output = norm.view_mut().overwritten();
        device.enqueue(kernels::gradient_norm(limit, squares.elements()?, output).groups(1))?;
    }
    Ok(norm)
}

/// Numbers that add up to the sum of the squares of all the elements.
fn sums_of_squares(device: &Device, tensors: &[&Tensor]) -> Result<Tensor> {
    if !device.generates_kernels()? {
        let sums = tensors
            .iter()
            .map(|it| it.sum_of_products(it, &..)?.reshape([1]));
        return Tensor::cat(&sums.collect::<Result<Vec<_>>>()?, 0);
    }
    let count = |tensors: &[&Tensor]| {
        tensors
            .iter()
            .map(|it| it.numel().div_ceil(SPAN))
            .sum::<usize>()
    };
    let (mut sums, mut first) = (device.alloc::<f32>([count(tensors)])?, 0);
    for batch in tensors.chunks(SQUARES.capacity(device)) {
        let lengths = Vec::from_iter(batch.iter().map(|it| it.numel()));
        let arrays = batch.iter().map(|it| Ok(it.elements::<f32>()?.into()));
        let uniform = ("first_sum", &(first as u32).to_ne_bytes()[..]);
        let output = ("sums", sums.view_mut().overwritten().into());
        SQUARES.launch(
            device,
            &lengths,
            arrays.collect::<Result<_>>()?,
            Some(uniform),
            Some(output),
        )?;
        first += count(batch);
    }
    Tensor::from_buffer(device, sums, [first])
}

fn divide(device: &Device, tensors: &mut [&mut Tensor], norm: &Buffer<f32>) -> Result<()> {
    if !device.generates_kernels()? {
        return tensors.iter_mut().try_for_each(|tensor| {
            let count = tensor.numel();
            device.enqueue(
                kernels::clip_gradient(norm.view().cast()?, tensor.elements_mut()?).over(count),
            )
        });
    }
    for batch in tensors.chunks_mut(DIVIDE.capacity(device)) {
        let lengths = Vec::from_iter(batch.iter().map(|it| it.numel()));
        let arrays = batch
            .iter_mut()
            .map(|it| Ok(it.elements_mut::<f32>()?.into()));
        DIVIDE.launch(
            device,
            &lengths,
            arrays.collect::<Result<_>>()?,
            None,
            Some(("norm", norm.into())),
        )?;
    }
    Ok(())
}
