//! Events, and the clocks that time them.

use std::time::{Duration, Instant};

use tripod_core::Result;
use wgpu::BufferUsages;

use crate::gpu::{Gpu, Submission};
use crate::queue::Queue;
use crate::readback::{Readback, staging};

const TIMESTAMP_BYTES: u64 = wgpu::QUERY_SIZE as u64;

pub(crate) enum Clock {
    /// One query serves every event, since each is copied out in the batch that writes it.
    Device {
        query: wgpu::QuerySet,
        resolved: wgpu::Buffer,
    },
    Host,
}

/// When the device reached an event.
pub(crate) enum Moment {
    Device(Readback),
    Host(Submission, Instant),
}

impl Clock {
    pub(crate) fn of_device(gpu: &Gpu) -> Result<Self> {
        let query = gpu.create("make a timestamp query", |device| {
            device.create_query_set(&wgpu::QuerySetDescriptor {
                label: None,
                ty: wgpu::QueryType::Timestamp,
                count: 1,
            })
        })?;
        let usage = BufferUsages::QUERY_RESOLVE | BufferUsages::COPY_SRC;
        let resolved = gpu.buffer(TIMESTAMP_BYTES, usage)?;
        Ok(Self::Device { query, resolved })
    }

    /// Submits the work so far, so that it runs while the host does something else.
    pub(crate) fn record(&self, queue: &Queue) -> Result<Moment> {
        let Self::Device { query, resolved } = self else {
            return Ok(Moment::Host(queue.finish()?, Instant::now()));
        };
        let staging = staging(&queue.gpu, TIMESTAMP_BYTES as usize)?;
        Readback::start(queue, staging, TIMESTAMP_BYTES, |encoder, staging| {
            encoder.write_timestamp(query, 0);
            encoder.resolve_query_set(query, 0..1, resolved, 0);
            encoder.copy_buffer_to_buffer(resolved, 0, staging, 0, TIMESTAMP_BYTES);
        })
        .map(Moment::Device)
    }
}

impl Moment {
    pub(crate) fn submission(&self) -> Submission {
        match self {
            Self::Device(readback) => readback.submission,
            Self::Host(submission, _) => *submission,
        }
    }

    /// Zero if `start` came later.
    pub(crate) fn since(&self, start: &Self, gpu: &Gpu) -> Result<Duration> {
        let ticks = |readback: &Readback| {
            let mut bytes = [0; TIMESTAMP_BYTES as usize];
            let copied = readback.copy_to(gpu, &mut bytes);
            copied.map(|()| u64::from_ne_bytes(bytes))
        };
        match (start, self) {
            (Self::Device(start), Self::Device(end)) => {
                let ticks = ticks(end)?.saturating_sub(ticks(start)?);
                let nanoseconds = ticks as f64 * gpu.nanoseconds_per_tick();
                Ok(Duration::from_nanos(nanoseconds as u64))
            }
            (Self::Host(_, start), Self::Host(_, end)) => Ok(end.saturating_duration_since(*start)),
            _ => Err(gpu.failure("it was given another device's event")),
        }
    }
}
