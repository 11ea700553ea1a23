//! Launches a grid in parts, if it is larger than the device takes at once, or would run so long that
//! the system's watchdog resets the GPU.

use std::sync::atomic::Ordering;

use smallvec::SmallVec;
use tripod_compiler::split::BINDING;

use crate::indirect::Parts;
use crate::queue::Queue;
use crate::raw::RawArgument;
use crate::{Device, Launch, Limits, Result};

fn count(groups: [u32; 3]) -> u64 {
    groups.into_iter().map(u64::from).product()
}

/// The size of the parts of a grid that costs `cost` in all.
#[inline]
pub(crate) fn part(limits: &Limits, groups: [u32; 3], cost: u64) -> [u32; 3] {
    let mut part = [0, 1, 2].map(|axis| groups[axis].min(limits.workgroups[axis].max(1)));
    if cost > limits.launch_cost {
        let mut affordable = limits.launch_cost / cost.div_ceil(count(groups));
        for size in &mut part {
            *size = affordable.clamp(1, (*size).into()) as u32;
            affordable /= u64::from(*size);
        }
    }
    part
}

/// A watchdog times a whole submission, so this flushes the current one if `cost` would take it
/// over the limit.
#[inline]
pub(crate) fn flush_if_over_budget(device: &Device, queue: &Queue, cost: u64) -> Result<()> {
    if cost == 0 {
        return Ok(());
    }
    let earlier = queue.unsubmitted_cost.fetch_add(cost, Ordering::Relaxed);
    if earlier.saturating_add(cost) > device.info().limits.launch_cost {
        device.with_retry(|_| device.backend().flush(&queue.raw))?;
        queue.unsubmitted_cost.store(cost, Ordering::Relaxed);
    }
    Ok(())
}

pub(crate) fn launch(
    device: &Device,
    queue: &Queue,
    launch: &Launch<'_>,
    arguments: &[RawArgument<'_>],
    (groups, max): ([u32; 3], [u32; 3]),
    indirect: Option<&Parts>,
) -> Result<()> {
    // The kernel has compiled before, so this can fail only for lack of memory for the compiler's
    // stack.
    let kernel = launch.call.kernel.for_parts().or_else(|_| {
        device.release_pool();
        launch.call.kernel.for_parts()
    })?;
    let loaded = device.loaded(kernel)?;
    let bindings = &kernel.interface().bindings;
    let position = bindings
        .iter()
        .take_while(|binding| binding.name != BINDING)
        .count();

    let group_cost = launch.cost.div_ceil(count(groups));
    let starts = move |axis: usize| (0..groups[axis]).step_by(max[axis] as usize);
    let parts =
        starts(2).flat_map(|z| starts(1).flat_map(move |y| starts(0).map(move |x| [x, y, z])));
    for (index, first) in parts.enumerate() {
        let place = [first, groups].map(|[x, y, z]| [x, y, z, 0]);
        let (place, counts) = match indirect.and_then(|it| it.get(index)) {
            Some([place, counts]) => (RawArgument::Uniform(place), Some(counts)),
            None => (RawArgument::Value(bytemuck::bytes_of(&place)), None),
        };
        let mut arguments = SmallVec::<[RawArgument<'_>; 9]>::from_slice(arguments);
        // A kernel that reads no built-in id does not use the uniform.
        if position < bindings.len() {
            arguments.insert(position, place);
        }
        let size = [0, 1, 2].map(|axis| max[axis].min(groups[axis] - first[axis]));
        flush_if_over_budget(device, queue, group_cost.saturating_mul(count(size)))?;
        device.dispatch(queue, &loaded, &arguments, size, counts)?;
    }
    Ok(())
}
