//! The cases of `tripod-tensor`, which have a crate of their own so that they build in parallel.

use tripod::half::{bf16, f16};
use tripod_tensor::{
    Conv2dOptions, DType, Device, Interpolation, Pool2dOptions, Result, RoiAlignOptions, Tensor,
};
use tripod_tensor_cases::{Stop as TensorStop, cases, is_quick};

use crate::case::Group;
use crate::check::{Check, Stop, alike, ensure};
use crate::contract::proxy::{Method, Proxy};
use crate::rig::Rig;

pub(crate) fn add(group: &mut Group) {
    for (name, body) in cases() {
        group.plain(&name, move |rig| {
            let run = || body(&Device::new(&rig.device)?);
            run().map_err(|stop| match stop {
                TensorStop::Wrong(problem) => Stop::Wrong(problem),
                TensorStop::Skip(reason) => Stop::Skip(reason),
            })
        });
        group.set_quick(is_quick(&name));
    }
    group.plain("long_work_goes_in_parts", |rig| {
        long_work_goes_in_parts(rig, DType::F32)
    });
    for float in [DType::F16, DType::BF16] {
        let name = format!("{float}.long_work_goes_in_parts");
        group.plain(&name, move |rig| long_work_goes_in_parts(rig, float));
        group.set_quick(is_quick(&name));
    }
}

/// Each operation whose work can outgrow its memory states its cost, and is as right in parts.
fn long_work_goes_in_parts(rig: &Rig, float: DType) -> Check {
    type Operation = fn(&Tensor) -> Result<Tensor>;
    let operations: [(&str, Operation); 6] = [
        ("matmul", |x| x.matmul(&x.t()?)),
        ("conv2d", |x| {
            x.conv2d(
                &x.slice(2, ..1)?.slice(3, ..1)?,
                None,
                // The padding makes enough pixels for several workgroups.
                Conv2dOptions::default().padding(5),
            )
        }),
        ("max_pool2d", |x| x.max_pool2d(Pool2dOptions::new(3))),
        ("resize", |x| x.resize(30, Interpolation::Bilinear)),
        ("knn", |x| Ok(x.reshape([200, 6])?.knn_graph(2)?.0)),
        ("roi_align", |x| {
            let regions = Tensor::new(x.device(), [[0.0, 1.0, 1.0, 9.0, 9.0]; 2])?;
            x.roi_align(&regions, RoiAlignOptions::new(2, 1.0))
        }),
    ];
    // Two sums that differ in `f32` may round to neighbours.
    let tolerance = match float {
        DType::F16 => f16::EPSILON.into(),
        DType::BF16 => bf16::EPSILON.into(),
        _ => 1e-5f32,
    };
    for (name, operation) in operations {
        let run = |launch_cost: u64| -> Check<_> {
            let (proxy, rig) = Proxy::with_info(rig, |it| it.limits.launch_cost = launch_cost)?;
            // A host routine would take the whole grid, whatever its cost.
            *proxy.hides_host_routines.lock() = true;
            let values = Vec::from_iter((0..1200u16).map(|at| f32::from(at * 7 % 11)));
            let compute = || {
                let x = Tensor::from_slice(&Device::new(&rig.device)?, &values, [2, 3, 10, 20])?;
                let result = operation(&x.cast(float)?)?;
                Result::<_>::Ok((result.dtype(), result.cast(DType::F32)?.to_vec::<f32>()?))
            };
            let (dtype, result) = compute().map_err(|error| Stop::Wrong(error.to_string()))?;
            ensure!(dtype == float, "{name} gave {dtype}");
            Ok((result, proxy.count(Method::Launch)))
        };
        let ((whole, few), (parts, many)) = (run(u64::MAX)?, run(1000)?);
        ensure!(
            many > few,
            "{name} took {many} launches, as it does with no limit"
        );
        alike(&parts, &whole, |a, b| (a - b).abs() <= tolerance * b.abs())?;
    }
    Ok(())
}
