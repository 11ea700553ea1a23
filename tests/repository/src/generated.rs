//! A sample of the kernels that the tensor library makes at run time, with each of their forms.

use tripod_core::{CooperativeMatrix, DeviceInfo, DeviceKind, Kernel, Limits, Scalar};
use tripod_tensor::loss::{Reduction, cross_entropy};
use tripod_tensor::optim::{Adam, Optimizer, Sgd, clip_norm};
use tripod_tensor::tripod::algorithms::{self, Operation, Segments};
use tripod_tensor::{DType, Device, Order, Parameter, Result, Rng, Tensor};

use crate::DryRun;

pub(crate) fn kernels() -> Vec<Kernel> {
    let (backend, device) = DryRun::open(Limits::default());
    elementwise(&device)
        .and_then(|()| training(&device))
        .and_then(|()| sorts_and_scans(&device))
        .and_then(|()| products(&device))
        .unwrap();
    [backend.take_loaded(), cooperative_product().unwrap()].concat()
}

/// With the shape that Metal has too.
fn cooperative_product() -> Result<Vec<Kernel>> {
    let mut info = DeviceInfo::new("dry-run", "nothing", DeviceKind::Gpu);
    let can = &mut info.capabilities;
    [can.f16, can.subgroups, can.cooperative_matrix] = [true; 3];
    info.cooperative_matrices = vec![CooperativeMatrix::new(8, Scalar::F16, Scalar::F32, true)];
    info.limits.workgroup_bytes = 32 << 10;
    let (backend, device) = DryRun::open_as(info);
    let matrix = Tensor::ones(&device, [64, 64])?.cast(DType::F16)?;
    matrix.contiguous()?.matmul(&matrix)?;
    Ok(backend.take_loaded())
}

fn elementwise(device: &Device) -> Result<()> {
    let (x, row, odd) = (
        Tensor::ones(device, [9, 64, 64])?,
        Tensor::ones(device, [64])?,
        Tensor::ones(device, [7])?,
    );
    let _kept = [
        x.add(&x)?,
        x.mul_add(&row, 1)?
            .gelu()?
            .relu()?
            .dropout(0.5, &mut Rng::new(0))?,
        x.t()?.add(&x)?,
        x.narrow(2, 1, 7)?.flip(1)?.sub(&odd)?,
        odd.pow(&odd)?
            .sin()?
            .log1p()?
            .rem(3)?
            .softplus()?
            .tanh()?
            .round()?
            .cast(DType::I32)?
            .div(3)?,
        x.square()?.sum(2)?,
        x.add(&row)?.max(1)?,
        x.abs()?.min([0, 1])?,
        odd.neg()?.prod(0)?,
    ];
    device.synchronize()
}

fn training(device: &Device) -> Result<()> {
    let parameter = |_| Tensor::ones(device, [2048]).map(|it| Parameter::new(&it));
    let parameters = (0..2).map(parameter).collect::<Result<Vec<_>>>()?;
    let x = Tensor::ones(device, [4, 2048])?.mul(parameters[0].tensor())?;
    let x = x
        .layer_norm(&parameters[1].tensor(), None, 1e-5)?
        .softmax(1)?;
    let logits = x.slice(1, ..1024)?.add(x.slice(1, 1024..)?)?;
    let mut gradients =
        cross_entropy(&logits, &Tensor::arange(device, 0..4)?, Reduction::Sum)?.backward()?;
    clip_norm(&parameters, &mut gradients, 1.0)?;
    Optimizer::new(parameters.clone(), Adam::new(1.0))?.step(&gradients)?;
    Optimizer::new(parameters, Sgd::new(1.0).momentum(0.5))?.step(&gradients)
}

fn products(device: &Device) -> Result<()> {
    let matrix = Tensor::ones(device, [1024, 1024])?.contiguous()?;
    matrix.matmul(&matrix)?;
    let packed = |shape| Tensor::ones(device, shape)?.cast(DType::F16);
    packed([1, 9, 8, 8])?.conv2d(&packed([9, 9, 3, 3])?, None, Default::default())?;
    Ok(())
}

fn sorts_and_scans(device: &Device) -> Result<()> {
    for length in [100, 5000, 100_000] {
        let x = Tensor::ones(device, [length])?;
        x.sort(0, Order::Descending)?;
        x.topk(5, 0, Order::Descending)?;
        x.cumsum(0)?;
        x.nonzero()?;
        let (stream, input, whole) = (device.stream(), x.buffer::<f32>()?, Segments::Whole);
        algorithms::reduce(
            stream,
            Operation::Max,
            whole,
            input,
            &mut device.alloc([1])?,
        )?;
        algorithms::scan(
            stream,
            Operation::Min,
            whole,
            input.cast::<i32>()?,
            &mut device.alloc([length])?,
        )?;
    }
    Ok(())
}
