//! Brings data to the host, through staging buffers of a bounded size.

use parking_lot::Mutex;
use tripod_core::Result;
use wgpu::BufferUsages;

use crate::batch::{Batch, CHUNK_BYTES};
use crate::gpu::{Gpu, Mapping, Submission};
use crate::pass_counter::{self, COUNTER_BYTES};
use crate::queue::Queue;

/// Data on its way to the host.
pub(crate) struct Readback {
    staging: wgpu::Buffer,
    pub(crate) submission: Submission,
    expected_pass_count: Option<u32>,
    mapping: Mapping,
}

pub(crate) fn staging(queue: &Queue, bytes: usize) -> Result<wgpu::Buffer> {
    let usage = BufferUsages::MAP_READ | BufferUsages::COPY_DST;
    queue.allocate(|gpu| gpu.buffer(bytes as u64, usage))
}

impl Readback {
    /// Submits `fill`, which writes the first `bytes` of `staging`.
    pub(crate) fn start(
        queue: &Queue,
        staging: wgpu::Buffer,
        bytes: u64,
        fill: impl FnOnce(&mut Batch, &wgpu::Buffer),
    ) -> Result<Self> {
        let (submission, expected_pass_count) = queue.submit_with(|batch| fill(batch, &staging))?;
        let mapping = Mapping::start(&staging, wgpu::MapMode::Read, bytes);
        Ok(Self {
            staging,
            submission,
            expected_pass_count,
            mapping,
        })
    }

    /// Waits for the data, and fills `into` from `offset` on. That is a multiple of 8.
    pub(crate) fn copy_to(&self, gpu: &Gpu, offset: u64, into: &mut [u8]) -> Result<()> {
        self.mapping.wait(gpu, self.submission)?;
        let view = self
            .staging
            .get_mapped_range(offset..offset + into.len() as u64);
        into.copy_from_slice(&view.map_err(|error| gpu.failure(error))?);
        Ok(())
    }
}

/// Reads buffers. It keeps the staging of one read for the next.
#[derive(Default)]
pub(crate) struct Reader {
    spare: Mutex<Vec<wgpu::Buffer>>,
}

impl Reader {
    /// The device fills one chunk while the host empties the other.
    const CHUNKS_IN_FLIGHT: usize = 2;

    /// In a staging buffer, the data follows the pass count.
    const DATA_OFFSET: u64 = wgpu::MAP_ALIGNMENT;

    pub(crate) fn read(
        &self,
        queue: &Queue,
        from: &wgpu::Buffer,
        offset: u64,
        data: &mut [u8],
    ) -> Result<()> {
        let offsets = (offset..).step_by(CHUNK_BYTES);
        let mut previous = None;
        for (chunk, offset) in data.chunks_mut(CHUNK_BYTES).zip(offsets) {
            let bytes = chunk.len() as u64;
            let readback = self.start(queue, bytes, |batch, staging| {
                let encoder = batch.command(&queue.gpu);
                encoder.copy_buffer_to_buffer(from, offset, staging, Self::DATA_OFFSET, bytes);
            })?;
            if let Some(previous) = previous.replace((readback, chunk)) {
                self.collect(&queue.gpu, previous)?;
            }
        }
        previous.map_or(Ok(()), |last| self.collect(&queue.gpu, last))
    }

    /// Waits for everything that has been queued, and makes sure that it ran.
    pub(crate) fn finish(&self, queue: &Queue) -> Result<()> {
        match queue.gpu.quirks.hides_killed_work {
            true => self.collect(&queue.gpu, (self.start(queue, 0, |_, _| ())?, &mut [])),
            false => queue.finish().map(drop),
        }
    }

    fn start(
        &self,
        queue: &Queue,
        bytes: u64,
        fill: impl FnOnce(&mut Batch, &wgpu::Buffer),
    ) -> Result<Readback> {
        let (spare, size) = (
            self.spare.lock().pop(),
            Self::DATA_OFFSET as usize + CHUNK_BYTES,
        );
        let staging = spare.map_or_else(|| staging(queue, size), Ok)?;
        Readback::start(
            queue,
            staging,
            Self::DATA_OFFSET + bytes,
            |batch, staging| {
                fill(batch, staging);
                // The count is copied last, since it shows that everything before it ran.
                batch.copy_pass_count(&queue.gpu, staging, 0);
            },
        )
    }

    fn collect(&self, gpu: &Gpu, (readback, chunk): (Readback, &mut [u8])) -> Result<()> {
        let mut count = [0; COUNTER_BYTES as usize];
        readback.copy_to(gpu, 0, &mut count)?;
        if let Some(expected) = readback.expected_pass_count {
            pass_counter::check(gpu, count, expected)?;
        }
        if !chunk.is_empty() {
            readback.copy_to(gpu, Self::DATA_OFFSET, chunk)?;
        }
        readback.staging.unmap();
        let mut spare = self.spare.lock();
        if spare.len() < Self::CHUNKS_IN_FLIGHT {
            spare.push(readback.staging);
        }
        Ok(())
    }
}
