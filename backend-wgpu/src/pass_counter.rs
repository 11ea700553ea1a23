//! Finds out when work was killed, on an API where wgpu reports it as done.
//!
//! Each compute pass ends by adding one to a counter on the device, and each batch ends with a pass.
//! A read or a stream's synchronisation brings the counter back last. If it is behind the host's
//! count, some batch did not run to its end.

use tripod_core::{Kernel, Result};
use wgpu::BufferUsages;

use crate::gpu::Gpu;
use crate::pipeline::Pipeline;

pub(crate) const COUNTER_BYTES: u64 = 4;

const SOURCE: &str = "
    @group(0) @binding(0) var<storage, read_write> passes: u32;
    @compute @workgroup_size(1) fn count_pass() { passes += 1; }";

pub(crate) struct PassCounter {
    pipeline: Pipeline,
    bind_group: wgpu::BindGroup,
    pub(crate) buffer: wgpu::Buffer,
    /// The passes that have been submitted.
    pub(crate) submitted: u32,
    /// Those in the batch that is being gathered.
    pending: u32,
}

impl PassCounter {
    pub(crate) fn new(gpu: &Gpu) -> Result<Self> {
        let pipeline = Pipeline::new(gpu, &Kernel::from_wgsl(SOURCE)?)?;
        let buffer = gpu.buffer(
            COUNTER_BYTES,
            BufferUsages::STORAGE | BufferUsages::COPY_SRC,
        )?;
        let bind_group = gpu.create("count passes", |device| {
            let resource = buffer.as_entire_binding();
            device.create_bind_group(&wgpu::BindGroupDescriptor {
                label: None,
                layout: &pipeline.groups[0].layout,
                entries: &[wgpu::BindGroupEntry {
                    binding: 0,
                    resource,
                }],
            })
        })?;
        Ok(Self {
            pipeline,
            bind_group,
            buffer,
            submitted: 0,
            pending: 0,
        })
    }

    pub(crate) fn end_pass(&mut self, mut pass: wgpu::ComputePass<'_>) {
        pass.set_pipeline(&self.pipeline.raw);
        pass.set_bind_group(0, &self.bind_group, &[]);
        pass.dispatch_workgroups(1, 1, 1);
        self.pending += 1;
    }

    /// A batch that wgpu refused is reported in another way, and its passes are not counted.
    pub(crate) fn end_batch(&mut self, was_taken: bool) {
        let pending = std::mem::take(&mut self.pending);
        if was_taken {
            self.submitted = self.submitted.wrapping_add(pending);
        }
    }
}

/// Compares the count that a read brought back with the host's count when the read was submitted.
pub(crate) fn check(gpu: &Gpu, count: [u8; COUNTER_BYTES as usize], expected: u32) -> Result<()> {
    match u32::from_ne_bytes(count) == expected {
        true => Ok(()),
        false => Err(gpu.lose(
            "the system stopped some of its work, as it does when a launch takes several seconds. \
             Split long launches, or state their `cost`",
        )),
    }
}
