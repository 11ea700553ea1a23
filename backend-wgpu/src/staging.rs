//! Buffers that carry data from the host to the device.
//!
//! `wgpu::Queue::write_buffer` makes its own, but loses the device if there is no memory for one.

use std::collections::VecDeque;

use tripod_core::Result;
use wgpu::{BufferUsages, MapMode};

use crate::gpu::{Gpu, Mapping};

fn mapped(gpu: &Gpu, bytes: u64) -> Result<wgpu::Buffer> {
    gpu.buffer(bytes, BufferUsages::MAP_WRITE | BufferUsages::COPY_SRC)
}

fn fill(gpu: &Gpu, staging: wgpu::Buffer, data: &[u8]) -> Result<wgpu::Buffer> {
    let view = staging.get_mapped_range_mut(..data.len() as u64);
    view.map_err(|error| gpu.failure(error))?
        .copy_from_slice(data);
    gpu.create("stage a write", |_| staging.unmap())?;
    Ok(staging)
}

/// A new buffer to copy `data` from.
pub(crate) fn stage(gpu: &Gpu, data: &[u8]) -> Result<wgpu::Buffer> {
    fill(gpu, mapped(gpu, data.len() as u64)?, data)
}

/// Staging buffers of one size, used in turn. There is always one, so submitting a batch needs no
/// new memory. Waiting for some would deadlock, since a batch holds its buffers until it has run.
pub(crate) struct StagingBelt {
    bytes: u64,
    /// Oldest first.
    buffers: VecDeque<(wgpu::Buffer, Mapping)>,
}

impl StagingBelt {
    pub(crate) fn new(gpu: &Gpu, bytes: u64) -> Result<Self> {
        let buffers = VecDeque::new();
        let mut belt = Self { bytes, buffers };
        belt.give_back(gpu, fill(gpu, mapped(gpu, bytes)?, &[0; 4])?);
        Ok(belt)
    }

    /// A buffer that starts with `data`.
    pub(crate) fn stage(&mut self, gpu: &Gpu, data: &[u8]) -> Result<wgpu::Buffer> {
        let is_free = self.buffers.front().is_some_and(|it| it.1.is_done());
        if !is_free && let Ok(new) = mapped(gpu, self.bytes) {
            return fill(gpu, new, data);
        }
        let oldest = self.buffers.pop_front();
        let (staging, mapping) = oldest.ok_or_else(|| gpu.failure("it has lost its staging"))?;
        let last = if is_free { None } else { gpu.last_submission() };
        mapping.wait(gpu, last.unwrap_or(0))?;
        fill(gpu, staging, data)
    }

    /// Called once the copy from `staging` has been submitted.
    pub(crate) fn give_back(&mut self, gpu: &Gpu, staging: wgpu::Buffer) {
        let mapping = Mapping::start(gpu, &staging, MapMode::Write, self.bytes);
        self.buffers.push_back((staging, mapping));
    }
}
