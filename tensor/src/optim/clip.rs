//! Clips gradients by their norm.

use tripod::Buffer;

use super::multi_tensor::{MultiTensor, SPAN};
use crate::{DType, Device, Error, Gradients, Parameter, Result, Tensor};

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
    let mut tensors = gradients.all_mut(parameters);
    let Some(device) = tensors.first().map(|it| it.device().clone()) else {
        return Err(Error::invalid(NAME, "no parameter has a gradient"));
    };
    for tensor in &tensors {
        tensors[0].expect_same_device(NAME, tensor)?;
        tensor.expect_dtype(NAME, DType::F32)?;
    }
    tensors.retain(|it| it.numel() > 0);
    if tensors.is_empty() {
        return Tensor::zeros(&device, []);
    }
    for tensor in &mut tensors {
        tensor.make_unique()?;
    }

    let (squares, mut norm) = (
        sums_of_squares(&device, &tensors)?,
        device.alloc::<f32>([2])?,
    );
    let call = kernels::gradient_norm(limit, squares.elements()?, norm.view_mut().overwritten());
    device.enqueue(call.groups(1))?;
    divide(&device, &mut tensors, &norm)?;
    Tensor::from_buffer(&device, norm, [2])?.select(0, 0)
}

/// Numbers that add up to the sum of the squares of all the elements.
fn sums_of_squares(device: &Device, tensors: &[&mut Tensor]) -> Result<Tensor> {
    if !device.generates_kernels()? {
        let sums = tensors
            .iter()
            .map(|it| it.sum_of_products(it, &..)?.reshape([1]));
        return Tensor::cat(&sums.collect::<Result<Vec<_>>>()?, 0);
    }
    let count = |tensors: &[&mut Tensor]| {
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
