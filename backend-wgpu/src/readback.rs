//! Brings data to the host, through staging buffers of a bounded size.

use parking_lot::Mutex;
use tripod_core::Result;
use wgpu::BufferUsages;

use crate::batch::{Batch, CHUNK_BYTES};
use crate::gpu::{Gpu, Mapping};
use crate::pass_counter::{self, COUNTER_BYTES};
use crate::queue::{Queue, Submitted};

/// Data on its way to the host.
pub(crate) struct Readback {
    staging: wgpu::Buffer,
    pub(crate) submitted: Submitted,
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
        let submitted = queue.submit_with(|batch| fill(batch, &staging))?;
        let mapping = Mapping::start(&queue.gpu, &staging, wgpu::MapMode::Read, bytes);
        Ok(Self {
            staging,
            submitted,
            mapping,
        })
    }

    /// Waits for the data, and fills `into` from `offset` on. That is a multiple of 8.
    pub(crate) fn copy_to(&self, gpu: &Gpu, offset: u64, into: &mut [u8]) -> Result<()> {
        self.mapping.wait(gpu, self.submitted.last)?;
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

    /// The size of the buffers that are kept.
    const SPARE_BYTES: u64 = Self::DATA_OFFSET + CHUNK_BYTES as u64;

    /// A read that does not wait has all its chunks in flight at once, and each is a submission. This
    /// many bytes fit in a buffer of any device.
    const STARTED_CHUNK_BYTES: usize = 128 << 20;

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
            let source = Some((from, offset, chunk.len() as u64));
            let readback = Self::start(queue, self.spare(queue)?, source)?;
            if let Some(previous) = previous.replace((readback, chunk)) {
                self.collect(&queue.gpu, previous)?;
            }
        }
        previous.map_or(Ok(()), |last| self.collect(&queue.gpu, last))
    }

    /// Submits a read, for [`Self::finish_read`].
    pub(crate) fn start_read(
        &self,
        queue: &Queue,
        from: &wgpu::Buffer,
        offset: u64,
        bytes: u64,
    ) -> Result<Vec<Readback>> {
        let start = |done: u64| {
            let bytes = (bytes - done).min(Self::STARTED_CHUNK_BYTES as u64);
            // Any number of these may be in flight, so none takes a buffer that is far too large.
            let staging = match (CHUNK_BYTES / 4..=CHUNK_BYTES).contains(&(bytes as usize)) {
                true => self.spare(queue)?,
                false => staging(queue, (Self::DATA_OFFSET + bytes) as usize)?,
            };
            Self::start(queue, staging, Some((from, offset + done, bytes)))
        };
        let starts = (0..bytes).step_by(Self::STARTED_CHUNK_BYTES);
        starts.map(start).collect()
    }

    pub(crate) fn finish_read(
        &self,
        gpu: &Gpu,
        chunks: Vec<Readback>,
        data: &mut [u8],
    ) -> Result<()> {
        let pieces = data.chunks_mut(Self::STARTED_CHUNK_BYTES);
        if chunks.len() != pieces.len() {
            return Err(gpu.failure("it was asked for a read that it had not started"));
        }
        // The stream may have reported that failure already, to another call.
        if chunks.iter().any(|it| !it.submitted.was_taken) {
            return Err(gpu.failure("a download was lost with the batch of work that it was in"));
        }
        (chunks.into_iter().zip(pieces)).try_for_each(|it| self.collect(gpu, it))
    }

    /// Waits for everything that has been queued, and makes sure that it ran.
    pub(crate) fn finish(&self, queue: &Queue) -> Result<()> {
        if !queue.gpu.quirks.hides_killed_work {
            return queue.finish().map(drop);
        }
        let readback = Self::start(queue, self.spare(queue)?, None)?;
        self.collect(&queue.gpu, (readback, &mut []))
    }

    fn spare(&self, queue: &Queue) -> Result<wgpu::Buffer> {
        let spare = self.spare.lock().pop();
        spare.map_or_else(|| staging(queue, Self::SPARE_BYTES as usize), Ok)
    }

    /// `source` is a buffer, an offset and a size.
    fn start(
        queue: &Queue,
        staging: wgpu::Buffer,
        source: Option<(&wgpu::Buffer, u64, u64)>,
    ) -> Result<Readback> {
        let end = Self::DATA_OFFSET + source.map_or(0, |it| it.2);
        Readback::start(queue, staging, end, |batch, staging| {
            if let Some((from, offset, bytes)) = source {
                let encoder = batch.command(&queue.gpu);
                encoder.copy_buffer_to_buffer(from, offset, staging, Self::DATA_OFFSET, bytes);
            }
            // The count is copied last, since it shows that everything before it ran.
            batch.copy_pass_count(&queue.gpu, staging, 0);
        })
    }

    fn collect(&self, gpu: &Gpu, (readback, chunk): (Readback, &mut [u8])) -> Result<()> {
        let mut count = [0; COUNTER_BYTES as usize];
        readback.copy_to(gpu, 0, &mut count)?;
        if let Some(expected) = readback.submitted.expected_pass_count {
            pass_counter::check(gpu, count, expected)?;
        }
        if !chunk.is_empty() {
            readback.copy_to(gpu, Self::DATA_OFFSET, chunk)?;
        }
        gpu.catch_late(|| readback.staging.unmap());
        let mut spare = self.spare.lock();
        if spare.len() < Self::CHUNKS_IN_FLIGHT && readback.staging.size() == Self::SPARE_BYTES {
            spare.push(readback.staging);
        }
        Ok(())
    }
}
