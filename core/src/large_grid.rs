//! Launches a grid that is larger than the device takes at once, in parts.

use smallvec::SmallVec;
use tripod_compiler::split::BINDING;

use crate::backend::{RawArgument, RawStream};
use crate::{Device, Kernel, Result};

pub(crate) fn launch(
    device: &Device,
    stream: &RawStream,
    kernel: &Kernel,
    arguments: &[RawArgument<'_>],
    groups: [u32; 3],
) -> Result<()> {
    let kernel = kernel.for_parts()?;
    let loaded = device.loaded(kernel)?;
    let bindings = &kernel.interface().bindings;
    let position = bindings
        .iter()
        .take_while(|binding| binding.name != BINDING)
        .count();

    let most = device.info().limits.workgroups.map(|most| most.max(1));
    let starts = move |axis: usize| (0..groups[axis]).step_by(most[axis] as usize);
    let parts =
        starts(2).flat_map(|z| starts(1).flat_map(move |y| starts(0).map(move |x| [x, y, z])));
    for first in parts {
        let place = [first, groups].map(|[x, y, z]| [x, y, z, 0]);
        let mut arguments = SmallVec::<[RawArgument<'_>; 9]>::from_slice(arguments);
        // A kernel that never asks where it is does not use the uniform.
        if position < bindings.len() {
            arguments.insert(position, RawArgument::Value(bytemuck::bytes_of(&place)));
        }
        let size = [0, 1, 2].map(|axis| most[axis].min(groups[axis] - first[axis]));
        device.with_retry(|_| device.backend().launch(stream, &loaded, &arguments, size))?;
    }
    Ok(())
}
