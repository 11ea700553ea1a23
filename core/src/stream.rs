//! Queues of work, and the events that order and time it.

use std::fmt;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};
use std::time::Duration;

use crate::allocation::{Access, Allocation, conflict, submit};
use crate::check::{self, Bound};
use crate::indirect::{self, Parts};
use crate::launch::Payload;
use crate::profile::{Transfer, Work};
use crate::queue::Queue;
use crate::raw::{self, RawEvent, RawStream, Region};
use crate::view::Extent;
use crate::{
    Argument, Buffer, Device, Element, Execution, Launch, Result, View, ViewMut, large_grid,
};

/// A queue of work on one device, which runs in order.
///
/// Only `download`, `read` and `synchronize` wait for the device, and a failure of
/// earlier work surfaces there. Streams that share a buffer are ordered for you. Copies and fills
/// start and end at multiples of 4 bytes. Several threads may share one.
///
/// ```
/// # let device = tripod::open("cpu")?;
/// let stream = device.stream()?;
/// let source = stream.upload(&[1u32, 2])?;
/// let mut target = device.alloc::<u32>(4)?;
/// stream.fill(&mut target, 9)?;
/// stream.copy(&source, target.slice_mut(1..3)?)?;
/// assert_eq!(stream.download(&target)?, [9, 1, 2, 9]);
/// # Ok::<(), tripod::Error>(())
/// ```
pub struct Stream {
    pub(crate) queue: Arc<Queue>,
    device: Device,
}

impl Stream {
    pub(crate) fn new(device: Device, raw: RawStream, number: u32) -> Self {
        let is_concurrent = device.info().capabilities.concurrent_streams;
        let queue = Arc::new(Queue::new(raw, number, is_concurrent));
        Self { queue, device }
    }

    /// The device that it belongs to.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Queues a kernel. With an empty grid, it checks the arguments and does nothing.
    pub fn launch(&self, launch: Launch<'_>) -> Result<()> {
        self.device.call(|backend| {
            let mut groups = check::groups(&self.device, &launch)?;
            let runs = groups != [0; 3];
            let (mut parts, mut bound) = (None, Bound::default());
            bound.add_all(&self.device, &launch.call, runs)?;
            let kernel = self.device.loaded(launch.call.kernel)?;
            if !runs {
                return Ok(());
            }
            let info = self.device.info();
            let mut counts = launch.counts;
            if let Some(counts) = counts.take_if(|_| !info.capabilities.asynchronous) {
                groups = indirect::read(self, &launch, counts, groups)?;
                if groups.contains(&0) {
                    return Ok(());
                }
            }
            let mut part = large_grid::part(&info.limits, groups, launch.cost);
            // A host routine takes the whole grid. Splitting would run the WGSL in its place.
            if part != groups && backend.execution(&kernel) == Execution::Twin {
                part = groups;
            }
            if let Some(counts) = counts {
                parts = Some(Parts::queue(self, &launch, counts, groups, part)?);
            }
            let parts = parts.as_ref();
            if let Some(allocation) = parts.and_then(Parts::allocation) {
                bound.uses.push((allocation, Access::Read));
            }

            let (device, queue, arguments) = (&self.device, &*self.queue, &bound.arguments);
            let work = Work::Launch(launch.call.kernel, &kernel, groups);
            self.submit(work, &mut bound.uses, || {
                if part != groups {
                    let sizes = (groups, part);
                    return large_grid::launch(device, queue, &launch, arguments, sizes, parts);
                }
                large_grid::flush_if_over_budget(device, queue, launch.cost)?;
                let counts = parts.and_then(|it| it.get(0)).map(|[_, counts]| counts);
                device.dispatch(queue, &kernel, arguments, groups, counts)
            })
        })
    }

    /// A buffer of `len` zeros, as from [`Device::alloc`]. Where streams are
    /// [concurrent](crate::Capabilities::concurrent_streams), it avoids pooled memory that another
    /// may still be using, so this stream's first use of it does not wait for that one.
    pub fn alloc<T: Element>(&self, len: usize) -> Result<Buffer<T>> {
        let queue = self.queue.is_concurrent.then_some(&*self.queue);
        self.device.alloc_for(len, queue)
    }

    /// A new buffer that holds a copy of `data`.
    pub fn upload<T: Element>(&self, data: &[T]) -> Result<Buffer<T>> {
        let mut buffer = self.alloc(data.len())?;
        self.write(&mut buffer, data)?;
        Ok(buffer)
    }

    /// Waits for the work queued so far, and returns a buffer's contents.
    pub fn download<'a, T: Element>(&self, from: impl Into<View<'a, T>>) -> Result<Vec<T>> {
        let from = from.into();
        let mut data = self.device.host_vec(from.len())?;
        data.resize(from.len(), T::zeroed());
        self.read(from, &mut data)?;
        Ok(data)
    }

    /// Queues a copy of `data` into a buffer of the same length.
    pub fn write<'a, T: Element>(&self, to: impl Into<ViewMut<'a, T>>, data: &[T]) -> Result<()> {
        const ACTION: &str = "write to a buffer";
        let to = to.into().0;
        self.check_lengths(ACTION, data.len(), to.len())?;
        self.transfer(
            (ACTION, Transfer::Write),
            to.extent,
            to.extent.overwrite(),
            |backend, region| backend.write(&self.queue.raw, region, bytemuck::cast_slice(data)),
        )
    }

    /// Waits for the work queued so far, and copies a buffer into a slice of the same length.
    pub fn read<'a, T: Element>(&self, from: impl Into<View<'a, T>>, data: &mut [T]) -> Result<()> {
        const ACTION: &str = "read a buffer";
        let from = from.into();
        self.check_lengths(ACTION, from.len(), data.len())?;
        let epoch = self.queue.end_epoch();
        self.transfer(
            (ACTION, Transfer::Read),
            from.extent,
            Access::Read,
            |backend, region| backend.read(&self.queue.raw, region, bytemuck::cast_slice_mut(data)),
        )?;
        if from.extent.bytes == 0 {
            return self.synchronize();
        }
        self.queue.note_finished(epoch);
        self.device.release_retired(true);
        Ok(())
    }

    /// Queues setting every element to `value`, which must be one 32-bit pattern repeated.
    pub fn fill<'a, T: Element>(&self, to: impl Into<ViewMut<'a, T>>, value: T) -> Result<()> {
        const ACTION: &str = "fill a buffer";
        let to = to.into().0.extent;
        let four = [value; 4];
        let (words, _) = bytemuck::bytes_of(&four).as_chunks::<4>();
        let word = words.first().copied().unwrap_or_default();
        if words.iter().any(|other| *other != word) {
            let problem = "the value is not one 32-bit pattern repeated; use `write` or a kernel";
            return Err(self.device.invalid(ACTION, problem.to_owned()));
        }
        self.transfer(
            (ACTION, Transfer::Fill),
            to,
            to.overwrite(),
            |backend, region| backend.fill(&self.queue.raw, region, u32::from_ne_bytes(word)),
        )
    }

    /// Queues a copy between two different buffers of the same length.
    pub fn copy<'a, T: Element>(
        &self,
        from: impl Into<View<'a, T>>,
        to: impl Into<ViewMut<'a, T>>,
    ) -> Result<()> {
        const ACTION: &str = "copy a buffer";
        let (from, to) = (from.into(), to.into().0);
        self.check_lengths(ACTION, from.len(), to.len())?;
        self.device.call(|backend| {
            self.check_extent(ACTION, from.extent)?;
            self.check_extent(ACTION, to.extent)?;
            let (Some(source), Some(target)) = (from.extent.memory(), to.extent.memory()) else {
                return Ok(());
            };
            if std::ptr::eq(source.0, target.0) {
                let problem = "the source and the destination are the same buffer";
                return Err(self.device.invalid(ACTION, problem.to_owned()));
            }
            let uses = &mut [(source.0, Access::Read), (target.0, to.extent.overwrite())];
            self.submit(Work::Transfer(Transfer::Copy, source.1.bytes), uses, || {
                backend.copy(&self.queue.raw, source.1, target.1)
            })
        })
    }

    /// An event that is done when the work queued so far is.
    pub fn record(&self) -> Result<Event> {
        let epoch = self.queue.end_epoch();
        let raw = self
            .device
            .call(|backend| self.device.with_retry(|_| backend.record(&self.queue.raw)))?;
        Ok(self.event(raw, epoch))
    }

    /// Wraps an event that was made after `epoch` had ended.
    pub(crate) fn event(&self, raw: RawEvent, epoch: u64) -> Event {
        Event {
            raw,
            device: self.device.clone(),
            queue: Arc::downgrade(&self.queue),
            epoch,
        }
    }

    /// Makes the work queued from now on wait for `event`. The host does not wait.
    pub fn wait(&self, event: &Event) -> Result<()> {
        self.device.check_owns(&event.device, "the event")?;
        self.device
            .call(|backend| backend.wait(&self.queue.raw, &event.raw))?;
        if let Some(other) = event.queue.upgrade() {
            self.queue.note_wait(&other, event.epoch);
        }
        Ok(())
    }

    /// Waits for the work queued so far.
    pub fn synchronize(&self) -> Result<()> {
        let epoch = self.queue.end_epoch();
        let outcome = self.device.call(|backend| {
            self.device
                .with_retry(|_| backend.synchronize(&self.queue.raw))
        });
        self.device.release_retired(true);
        outcome?;
        self.queue.note_finished(epoch);
        Ok(())
    }

    /// Lets code that knows the backend queue work of its own on this stream. The buffers are
    /// zeroed if new, and ordered against other streams, as for a launch. An empty one has no
    /// region. They are locked meanwhile, so `queue_work` must not pass them to Tripod.
    pub fn with_raw<T, const N: usize>(
        &self,
        buffers: [Argument<'_>; N],
        queue_work: impl FnOnce(&RawStream, [Option<Region<'_>>; N]) -> Result<T>,
    ) -> Result<T> {
        const ACTION: &str = "lend buffers";
        self.device.call(|_| {
            let (mut regions, mut uses) = ([None; N], Vec::new());
            for (region, buffer) in regions.iter_mut().zip(&buffers) {
                let Payload::Buffer { extent, writable } = buffer.payload else {
                    continue;
                };
                self.device.check_owns(extent.device, "the buffer")?;
                let Some((allocation, memory)) = extent.memory() else {
                    continue;
                };
                let access = if writable {
                    Access::Write
                } else {
                    Access::Read
                };
                if uses
                    .iter()
                    .any(|&other| conflict(other, (allocation, access)))
                {
                    let problem = "a buffer that may be written is given twice";
                    return Err(self.device.invalid(ACTION, problem.to_owned()));
                }
                uses.push((allocation, access));
                *region = Some(memory);
            }
            // The caller's error may be another device's, so it must not mark this one as lost.
            self.submit(Work::Raw, &mut uses, || {
                Ok(queue_work(&self.queue.raw, regions))
            })
        })?
    }

    /// Calls `queue_work` once `uses` are safe on this stream, and profiles it if a profiler is
    /// running.
    #[inline]
    pub(crate) fn submit<T>(
        &self,
        work: Work<'_>,
        uses: &mut [(&Allocation, Access)],
        queue_work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        submit(&self.queue, uses, || {
            self.device.profiled(&self.queue, work, queue_work)
        })
    }

    /// Queues work on one range, unless it is empty.
    fn transfer(
        &self,
        (action, transfer): (&'static str, Transfer),
        extent: Extent<'_>,
        access: Access,
        mut work: impl FnMut(&dyn raw::Device, Region<'_>) -> Result<()>,
    ) -> Result<()> {
        self.device.call(|backend| {
            self.check_extent(action, extent)?;
            let Some((allocation, region)) = extent.memory() else {
                return Ok(());
            };
            let kind = Work::Transfer(transfer, region.bytes);
            // A backend may need memory to stage the data. Doing a transfer twice is harmless.
            self.submit(kind, &mut [(allocation, access)], || {
                self.device.with_retry(|_| work(backend, region))
            })
        })
    }

    pub(crate) fn check_extent(&self, action: &'static str, extent: Extent<'_>) -> Result<()> {
        self.device.check_owns(extent.device, "the buffer")?;
        self.device.check_words(action, extent.offset, extent.bytes)
    }

    pub(crate) fn check_lengths(&self, action: &'static str, from: usize, to: usize) -> Result<()> {
        if from == to {
            return Ok(());
        }
        let problem = format!("the source has {from} elements, and the destination has {to}");
        Err(self.device.invalid(action, problem))
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.queue.closed.store(true, Ordering::Release);
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Stream").field(&self.device).finish()
    }
}

/// A point in a stream's work, from [`Stream::record`].
///
/// ```
/// # let device = tripod::open("cpu")?;
/// # let stream = device.stream()?;
/// let start = stream.record()?;
/// stream.upload(&vec![1.0f32; 1 << 20])?;
/// let time = stream.record()?.elapsed_since(&start)?;
/// assert!(!time.is_zero());
/// # Ok::<(), tripod::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "an event does nothing until it is waited for or timed"]
pub struct Event {
    pub(crate) raw: RawEvent,
    device: Device,
    /// Its stream, and the epoch of it that this ends.
    queue: Weak<Queue>,
    epoch: u64,
}

impl Event {
    /// The device that it belongs to.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Whether the work before it is done. This does not wait.
    pub fn is_done(&self) -> Result<bool> {
        let is_done = self.device.call(|backend| backend.is_done(&self.raw))?;
        if is_done {
            self.note_finished();
        }
        Ok(is_done)
    }

    /// Waits for the work before it.
    pub fn synchronize(&self) -> Result<()> {
        self.device
            .call(|backend| backend.synchronize_event(&self.raw))?;
        self.note_finished();
        Ok(())
    }

    fn note_finished(&self) {
        if let Some(queue) = self.queue.upgrade() {
            queue.note_finished(self.epoch);
        }
    }

    /// Waits for both events, and gives the time from `start` to this one: zero if this came first.
    pub fn elapsed_since(&self, start: &Self) -> Result<Duration> {
        self.device.check_owns(&start.device, "the event")?;
        start.synchronize()?;
        self.synchronize()?;
        self.device
            .call(|backend| backend.elapsed(&start.raw, &self.raw))
    }
}
