//! Brings data to the host, through staging buffers of a bounded size.

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use tripod_core::Result;
use wgpu::BufferUsages;

use crate::batch::CHUNK_BYTES;
use crate::gpu::{Gpu, Submission};
use crate::queue::Queue;

/// Data on its way to the host.
pub(crate) struct Readback {
    staging: wgpu::Buffer,
    pub(crate) submission: Submission,
    mapped: Arc<OnceLock<Result<(), wgpu::BufferAsyncError>>>,
}

pub(crate) fn staging(gpu: &Gpu, bytes: usize) -> Result<wgpu::Buffer> {
    let usage = BufferUsages::MAP_READ | BufferUsages::COPY_DST;
    gpu.buffer(bytes as u64, usage)
}

impl Readback {
    /// Submits `fill`, which writes the first `bytes` of `staging`.
    pub(crate) fn start(
        queue: &Queue,
        staging: wgpu::Buffer,
        bytes: u64,
        fill: impl FnOnce(&mut wgpu::CommandEncoder, &wgpu::Buffer),
    ) -> Result<Self> {
        let submission = queue.submit_with(|encoder| fill(encoder, &staging))?;
        let mapped = Arc::new(OnceLock::new());
        let on_mapped = mapped.clone();
        staging.map_async(wgpu::MapMode::Read, ..bytes, move |outcome| {
            on_mapped.get_or_init(|| outcome);
        });
        Ok(Self {
            staging,
            submission,
            mapped,
        })
    }

    /// Waits for the data, which has the size of `into`.
    pub(crate) fn copy_to(&self, gpu: &Gpu, into: &mut [u8]) -> Result<()> {
        let mapped = loop {
            gpu.wait(self.submission)?;
            match self.mapped.get() {
                Some(outcome) => break outcome,
                // Another thread's poll took the callback, and is about to run it.
                None => std::thread::yield_now(),
            }
        };
        mapped.as_ref().map_err(|error| gpu.failure(error))?;
        let view = self.staging.get_mapped_range(..into.len() as u64);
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
            let spare = self.spare.lock().pop();
            let staging = spare.map_or_else(|| staging(&queue.gpu, CHUNK_BYTES), Ok)?;
            let bytes = chunk.len() as u64;
            let readback = Readback::start(queue, staging, bytes, |encoder, staging| {
                encoder.copy_buffer_to_buffer(from, offset, staging, 0, bytes);
            })?;
            if let Some(previous) = previous.replace((readback, chunk)) {
                self.collect(&queue.gpu, previous)?;
            }
        }
        previous.map_or(Ok(()), |last| self.collect(&queue.gpu, last))
    }

    fn collect(&self, gpu: &Gpu, (readback, chunk): (Readback, &mut [u8])) -> Result<()> {
        readback.copy_to(gpu, chunk)?;
        readback.staging.unmap();
        let mut spare = self.spare.lock();
        if spare.len() < Self::CHUNKS_IN_FLIGHT {
            spare.push(readback.staging);
        }
        Ok(())
    }
}
