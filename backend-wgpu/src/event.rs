//! Events, and the clocks that time them.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use tripod_core::Result;
use wgpu::BufferUsages;

use crate::gpu::{Gpu, Submission};
use crate::queue::Queue;
use crate::readback::{Readback, staging};

const TIMESTAMP_BYTES: usize = wgpu::QUERY_SIZE as usize;

/// Each thread that is timing some work takes one pair of queries, so this many can at once.
const PAIRS: u32 = 32;

pub(crate) enum Clock {
    Device(QueryPool),
    Host,
}

/// A few queries serve every event, since each is copied out in the batch that writes it.
pub(crate) struct QueryPool {
    queries: wgpu::QuerySet,
    resolved: wgpu::Buffer,
    pairs_taken: AtomicU32,
}

/// When the device reached an event.
pub(crate) enum Timestamp {
    /// The timestamp with this index among those that are read back.
    Device(Arc<Readback>, usize),
    Host(Submission, Instant),
}

impl Clock {
    pub(crate) fn of_device(gpu: &Gpu) -> Result<Self> {
        let queries = gpu.create("make timestamp queries", |device| {
            device.create_query_set(&wgpu::QuerySetDescriptor {
                label: None,
                ty: wgpu::QueryType::Timestamp,
                count: 2 * PAIRS + 1,
            })
        })?;
        let usage = BufferUsages::QUERY_RESOLVE | BufferUsages::COPY_SRC;
        Ok(Self::Device(QueryPool {
            queries,
            resolved: gpu.buffer(2 * TIMESTAMP_BYTES as u64, usage)?,
            pairs_taken: AtomicU32::new(0),
        }))
    }

    /// Submits the work so far, so that it runs while the host does something else.
    pub(crate) fn record(&self, queue: &Queue) -> Result<Timestamp> {
        match self {
            Self::Device(it) => Ok(Timestamp::Device(it.finish(queue, 2 * PAIRS, 1)?, 0)),
            Self::Host => Ok(Timestamp::Host(queue.finish()?, Instant::now())),
        }
    }

    /// Puts both timestamps in the batch of the work, so that the device never idles between them.
    pub(crate) fn record_around(
        &self,
        queue: &Queue,
        queue_work: &mut dyn FnMut(),
    ) -> Result<[Timestamp; 2]> {
        let Self::Device(pool) = self else {
            let start = self.record(queue)?;
            queue_work();
            return Ok([start, self.record(queue)?]);
        };
        let first = 2 * (pool.pairs_taken.fetch_add(1, Ordering::Relaxed) % PAIRS);
        let _hold = queue.hold();
        queue.encode(|encoder| encoder.write_timestamp(&pool.queries, first))?;
        queue_work();
        let both = pool.finish(queue, first, 2)?;
        Ok([
            Timestamp::Device(both.clone(), 0),
            Timestamp::Device(both, 1),
        ])
    }
}

impl QueryPool {
    /// Writes the last of `count` queries, and submits a copy of them all to the host.
    fn finish(&self, queue: &Queue, first: u32, count: u32) -> Result<Arc<Readback>> {
        let bytes = count as usize * TIMESTAMP_BYTES;
        let staging = staging(queue, bytes)?;
        Readback::start(queue, staging, bytes as u64, |batch, staging| {
            let encoder = batch.command(&queue.gpu);
            encoder.write_timestamp(&self.queries, first + count - 1);
            encoder.resolve_query_set(&self.queries, first..first + count, &self.resolved, 0);
            encoder.copy_buffer_to_buffer(&self.resolved, 0, staging, 0, bytes as u64);
        })
        .map(Arc::new)
    }
}

impl Timestamp {
    pub(crate) fn submission(&self) -> Submission {
        match self {
            Self::Device(readback, _) => readback.submitted.last,
            Self::Host(submission, _) => *submission,
        }
    }

    /// Zero if `start` came later.
    pub(crate) fn since(&self, start: &Self, gpu: &Gpu) -> Result<Duration> {
        let ticks = |readback: &Readback, index: usize| {
            let mut all = [[0; TIMESTAMP_BYTES]; 2];
            let copied = readback.copy_to(gpu, 0, all[..=index].as_flattened_mut());
            copied.map(|()| u64::from_ne_bytes(all[index]))
        };
        match (start, self) {
            (Self::Device(start, from), Self::Device(end, to)) => {
                let ticks = ticks(end, *to)?.saturating_sub(ticks(start, *from)?);
                let nanoseconds = ticks as f64 * gpu.nanoseconds_per_tick();
                Ok(Duration::from_nanos(nanoseconds as u64))
            }
            (Self::Host(_, start), Self::Host(_, end)) => Ok(end.saturating_duration_since(*start)),
            _ => Err(gpu.failure("it was given another device's event")),
        }
    }
}
