//! The cases of `tripod-tensor`, which have a crate of their own so that they build in parallel.

use tripod_tensor::Device;
use tripod_tensor_cases::{Stop as TensorStop, cases};

use crate::case::Group;
use crate::check::Stop;

pub(crate) fn add(group: &mut Group) {
    for (name, body) in cases() {
        group.plain(&name, move |rig| {
            let run = || body(&Device::new(&rig.device)?);
            run().map_err(|stop| match stop {
                TensorStop::Wrong(problem) => Stop::Wrong(problem),
                TensorStop::Skip(reason) => Stop::Skip(reason),
            })
        });
    }
}
