//! Turns the counts of an indirect launch into workgroups, within its upper bound.
//!
//! That is done before the launch starts, on the host or by a kernel. So a backend never sees a grid
//! past the bound, and a kernel may change the counts that it was launched with.

use std::sync::OnceLock;

use crate::allocation::{Access, Allocation, submit};
use crate::check::BINDING_ALIGNMENT;
use crate::raw::Region;
use crate::view::Extent;
use crate::{Buffer, Kernel, Launch, Result, Stream, View};

/// The bytes of a `Part` in `indirect.wgsl`. Its start can be bound.
const PART_BYTES: u64 = BINDING_ALIGNMENT;
/// Those of its first two fields.
const PLACE_BYTES: u64 = 32;

/// What one workgroup takes off a count.
fn unit(launch: &Launch<'_>) -> [u32; 3] {
    match launch.in_groups {
        true => [1; 3],
        false => launch.call.kernel.interface().workgroup_size,
    }
}

/// The workgroups, for a device whose work is done as soon as it is queued.
pub(crate) fn read(
    stream: &Stream,
    launch: &Launch<'_>,
    counts: Extent<'_>,
    mut groups: [u32; 3],
) -> Result<[u32; 3]> {
    let (device, queue, mut all) = (stream.device(), &stream.queue, [0u32; 3]);
    let given = &mut all[..counts.bytes as usize / 4];
    if let Some((allocation, region)) = counts.memory() {
        let data = bytemuck::cast_slice_mut(given);
        submit(queue, &mut [(allocation, Access::Read)], || {
            device.with_retry(|_| device.backend().read(&queue.raw, region, data))
        })?;
    }
    for ((groups, count), unit) in groups.iter_mut().zip(given).zip(unit(launch)) {
        *groups = count.div_ceil(unit).min(*groups);
    }
    Ok(groups)
}

/// The grid of each part of a launch, on the device. Most launches have one part.
pub(crate) struct Parts(Buffer<[u32; PART_BYTES as usize / 4]>);

impl Parts {
    /// Queues the kernel that writes them.
    pub(crate) fn queue(
        stream: &Stream,
        launch: &Launch<'_>,
        counts: Extent<'_>,
        max_groups: [u32; 3],
        part_size: [u32; 3],
    ) -> Result<Self> {
        static KERNEL: OnceLock<Kernel> = OnceLock::new();
        let kernel = match KERNEL.get() {
            Some(kernel) => kernel,
            None => {
                let wgsl = crate::Wgsl::new().text("indirect.wgsl", include_str!("indirect.wgsl"));
                let kernel = Kernel::from_wgsl(wgsl)?;
                KERNEL.get_or_init(|| kernel)
            }
        };
        // Counts start at any word, but a binding does not.
        let skipped = counts.offset % BINDING_ALIGNMENT;
        let bound = Extent {
            offset: counts.offset - skipped,
            bytes: counts.bytes + skipped,
            ..counts
        };
        let bound = View::<u32>::new(bound, bound.bytes as usize / 4);
        let fields = [
            (max_groups, skipped as u32 / 4),
            (unit(launch), counts.bytes as u32 / 4),
            (part_size, 0),
        ];
        let fields = fields.map(|([x, y, z], w)| [x, y, z, w]);

        let grid = [0, 1, 2].map(|axis| max_groups[axis].div_ceil(part_size[axis]) as usize);
        let mut parts = stream.alloc(grid.into_iter().product())?;
        let call = kernel.call().value("launch", fields).bind("counts", bound);
        let call = call.bind("parts", parts.view_mut().overwritten());
        stream.launch(call.groups(grid))?;
        Ok(Self(parts))
    }

    pub(crate) fn allocation(&self) -> Option<&Allocation> {
        self.0.view().extent.allocation
    }

    /// Where a part lies in the whole grid, and its own workgroups. Parts are numbered along x first.
    pub(crate) fn get(&self, index: usize) -> Option<[Region<'_>; 2]> {
        let (buffer, start) = (&self.allocation()?.raw, index as u64 * PART_BYTES);
        let ranges = [(start, PLACE_BYTES), (start + PLACE_BYTES, 12)];
        Some(ranges.map(|(offset, bytes)| Region {
            buffer,
            offset,
            bytes,
        }))
    }
}
