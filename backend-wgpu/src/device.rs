//! Tripod's `Device` trait, in terms of the other modules.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tripod_core::backend::{self, RawArgument, RawBuffer, RawEvent, RawKernel, RawStream, Region};
use tripod_core::{DeviceInfo, Kernel, Result};
use wgpu::BufferUsages;

use crate::event::{Clock, Timestamp};
use crate::fill::Filler;
use crate::gpu::{Gpu, SeenFailures};
use crate::pipeline::Pipeline;
use crate::queue::Queue;
use crate::readback::{Readback, Reader};

pub(crate) struct Device {
    info: DeviceInfo,
    clock: Clock,
    filler: Filler,
    reader: Reader,
    pub(crate) queue: Queue,
}

/// Streams share the queue, so a stream's only state is which failures it has reported.
type Stream = Arc<SeenFailures>;

struct Event {
    timestamp: Timestamp,
    stream: Stream,
    /// The data of a read that was started.
    chunks: Mutex<Vec<Readback>>,
}

impl Event {
    fn raw(timestamp: Timestamp, stream: &Stream, chunks: Vec<Readback>) -> RawEvent {
        RawEvent::new(Self {
            timestamp,
            stream: stream.clone(),
            chunks: chunks.into(),
        })
    }
}

/// What a buffer needs for bindings and transfers.
pub(crate) const BASIC_USAGES: BufferUsages = BufferUsages::STORAGE
    .union(BufferUsages::COPY_SRC)
    .union(BufferUsages::COPY_DST);

impl Device {
    pub(crate) fn new(info: DeviceInfo, gpu: Gpu) -> Result<Self> {
        let clock = match info.capabilities.device_timing {
            true => Clock::of_device(&gpu)?,
            false => Clock::Host,
        };
        Ok(Self {
            info,
            clock,
            filler: Filler::default(),
            reader: Reader::default(),
            queue: Queue::new(gpu)?,
        })
    }
}

impl backend::Device for Device {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn stream(&self) -> Result<RawStream> {
        self.queue.gpu.check_alive()?;
        Ok(RawStream::new(Stream::new(self.queue.gpu.seen_failures())))
    }

    fn alloc(&self, bytes: u64) -> Result<RawBuffer> {
        let mut usage = BASIC_USAGES | BufferUsages::UNIFORM | BufferUsages::INDIRECT;
        let for_drawing = BufferUsages::VERTEX | BufferUsages::INDEX;
        usage.set(for_drawing, self.queue.gpu.is_shared);
        let buffer = self.queue.allocate(|gpu| gpu.buffer(bytes, usage));
        buffer.map(RawBuffer::new)
    }

    fn load(&self, kernel: &Kernel) -> Result<RawKernel> {
        Pipeline::new(&self.queue.gpu, kernel).map(RawKernel::new)
    }

    fn launch(
        &self,
        _: &RawStream,
        kernel: &RawKernel,
        arguments: &[RawArgument<'_>],
        groups: [u32; 3],
    ) -> Result<()> {
        self.queue.launch(kernel.get()?, arguments, groups, None)
    }

    fn launch_indirect(
        &self,
        _: &RawStream,
        kernel: &RawKernel,
        arguments: &[RawArgument<'_>],
        max_groups: [u32; 3],
        groups: Option<Region<'_>>,
    ) -> Result<()> {
        let counts = groups.map(|it| it.buffer.get().map(|buffer| (buffer, it.offset)));
        let (pipeline, counts) = (kernel.get()?, counts.transpose()?);
        self.queue.launch(pipeline, arguments, max_groups, counts)
    }

    fn write(&self, _: &RawStream, to: Region<'_>, data: &[u8]) -> Result<()> {
        self.queue.write(to.buffer.get()?, to.offset, data)
    }

    fn read(&self, stream: &RawStream, from: Region<'_>, data: &mut [u8]) -> Result<()> {
        let buffer = from.buffer.get()?;
        self.reader.read(&self.queue, buffer, from.offset, data)?;
        self.queue.gpu.check_late(stream.get::<Stream>()?)
    }

    fn start_read(&self, stream: &RawStream, from: Region<'_>) -> Result<Option<RawEvent>> {
        let (stream, buffer) = (stream.get()?, from.buffer.get()?);
        let chunks = (self.reader).start_read(&self.queue, buffer, from.offset, from.bytes)?;
        let last = chunks.last().map_or(0, |it| it.submitted.last);
        let timestamp = Timestamp::Host(last, Instant::now());
        Ok(Some(Event::raw(timestamp, stream, chunks)))
    }

    fn finish_read(&self, event: &RawEvent, data: &mut [u8]) -> Result<()> {
        let chunks = std::mem::take(&mut *event.get::<Event>()?.chunks.lock());
        self.reader.finish_read(&self.queue.gpu, chunks, data)
    }

    fn copy(&self, _: &RawStream, from: Region<'_>, to: Region<'_>) -> Result<()> {
        let (source, target) = (from.buffer.get()?, to.buffer.get()?);
        self.queue.encode(|encoder| {
            encoder.copy_buffer_to_buffer(source, from.offset, target, to.offset, from.bytes);
        })
    }

    fn fill(&self, _: &RawStream, to: Region<'_>, word: u32) -> Result<()> {
        self.filler.fill(&self.queue, to, word)
    }

    fn record(&self, stream: &RawStream) -> Result<RawEvent> {
        let (stream, timestamp) = (stream.get()?, self.clock.record(&self.queue)?);
        Ok(Event::raw(timestamp, stream, Vec::new()))
    }

    fn record_around(
        &self,
        stream: &RawStream,
        queue_work: &mut dyn FnMut(),
    ) -> Result<[RawEvent; 2]> {
        let stream = stream.get::<Stream>()?;
        let timestamps = self.clock.record_around(&self.queue, queue_work)?;
        Ok(timestamps.map(|it| Event::raw(it, stream, Vec::new())))
    }

    fn flush(&self, _: &RawStream) -> Result<()> {
        self.queue.submit_with(|_| ()).map(drop)
    }

    fn wait(&self, _: &RawStream, _: &RawEvent) -> Result<()> {
        // The event's work is ahead of the stream's in the one queue already.
        self.queue.gpu.check_alive()
    }

    fn is_done(&self, event: &RawEvent) -> Result<bool> {
        let Event { timestamp, .. } = event.get()?;
        self.queue.gpu.is_done(timestamp.submission())
    }

    fn synchronize_event(&self, event: &RawEvent) -> Result<()> {
        let event = event.get::<Event>()?;
        self.queue.gpu.wait(event.timestamp.submission())?;
        self.queue.gpu.check_late(&event.stream)
    }

    fn elapsed(&self, start: &RawEvent, end: &RawEvent) -> Result<Duration> {
        let (start, end) = (start.get::<Event>()?, end.get::<Event>()?);
        end.timestamp.since(&start.timestamp, &self.queue.gpu)
    }

    fn synchronize(&self, stream: &RawStream) -> Result<()> {
        self.reader.finish(&self.queue)?;
        self.queue.gpu.check_late(stream.get::<Stream>()?)
    }
}
