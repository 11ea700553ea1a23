//! Downloads that do not block.

use std::fmt;
use std::pin::Pin;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, Waker};
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;

use crate::allocation::{Access, Allocation, submit};
use crate::profile::{Transfer, Work};
use crate::raw::Region;
use crate::{Buffer, Device, Element, Error, Event, Result, Stream, View};

/// The pauses of a thread that watches an event grow from the first of these to the second.
const MIN_PAUSE: Duration = Duration::from_micros(20);
const MAX_PAUSE: Duration = Duration::from_millis(1);

/// A buffer's contents on their way to the host, from [`Stream::start_download`]. Poll it with
/// [`Self::is_done`], [`Self::wait`] for it, or `.await` it on any executor. Dropping it is safe.
///
/// ```
/// # let stream = tripod::open("cpu")?.stream()?;
/// let mut buffer = stream.upload(&[1u32, 2])?;
/// let download = stream.start_download(&buffer)?;
/// stream.fill(&mut buffer, 9)?; // later work neither changes it nor holds it up
/// assert_eq!(download.wait()?, [1, 2]);
/// # Ok::<(), tripod::Error>(())
/// ```
#[must_use = "the data comes from `wait` or `.await`"]
#[doc(alias = "map_async", alias = "readback")]
pub struct Download<T> {
    device: Device,
    len: usize,
    /// It is gone once the future has finished.
    source: Option<Source<T>>,
    /// The task to wake. While there is one, a thread is watching the event.
    waker: Arc<Mutex<Option<Waker>>>,
}

enum Source<T> {
    Host(Vec<T>),
    /// The backend holds the data with the event.
    Backend(Event),
    /// A copy on the device, which no later work touches, and the event that follows it.
    Snapshot(Event, Buffer<T>),
}

impl Stream {
    /// Queues a download of what a buffer holds after the work queued so far, and does not wait.
    pub fn start_download<'a, T: Element>(
        &self,
        from: impl Into<View<'a, T>>,
    ) -> Result<Download<T>> {
        let (from, device) = (from.into(), self.device());
        let source = device.call(|_| {
            self.check_extent("read a buffer", from.extent)?;
            match from.extent.memory() {
                None => Ok(Source::Host(Vec::new())),
                Some(memory) if device.info().capabilities.asynchronous => {
                    self.queue_download(memory, from.len())
                }
                Some(_) => self.download(from).map(Source::Host),
            }
        })?;
        Ok(Download {
            device: device.clone(),
            len: from.len(),
            source: Some(source),
            waker: Arc::default(),
        })
    }

    fn queue_download<T: Element>(
        &self,
        (allocation, from): (&Allocation, Region<'_>),
        len: usize,
    ) -> Result<Source<T>> {
        let (device, queue) = (self.device(), &self.queue);
        let (backend, epoch) = (device.backend(), queue.end_epoch());
        // The profiler waits for the stream before a read, so it is told of a copy.
        let work = Work::Transfer(Transfer::Copy, from.bytes);
        self.submit(work, &mut [(allocation, Access::Read)], || {
            if let Some(raw) = device.with_retry(|_| backend.start_read(&queue.raw, from))? {
                return Ok(Source::Backend(self.event(raw, epoch)));
            }
            let snapshot = self.alloc::<T>(len)?;
            if let Some((target, to)) = snapshot.view().extent.memory() {
                let copy = || backend.copy(&queue.raw, from, to);
                submit(queue, &mut [(target, Access::Replace)], copy)?;
            }
            Ok(Source::Snapshot(self.record()?, snapshot))
        })
    }
}

impl<T: Element> Download<T> {
    /// Whether [`Self::wait`] would only have to copy the data. This does not wait.
    pub fn is_done(&self) -> Result<bool> {
        self.event().map_or(Ok(true), Event::is_done)
    }

    /// Waits for the data. A failure of earlier work surfaces here.
    pub fn wait(mut self) -> Result<Vec<T>> {
        self.finish()
    }

    fn event(&self) -> Option<&Event> {
        match self.source.as_ref()? {
            Source::Host(_) => None,
            Source::Backend(event) | Source::Snapshot(event, _) => Some(event),
        }
    }

    fn finish(&mut self) -> Result<Vec<T>> {
        let device = &self.device;
        let (event, snapshot) = match self.source.take() {
            Some(Source::Host(data)) => return Ok(data),
            Some(Source::Backend(event)) => (event, None),
            Some(Source::Snapshot(event, buffer)) => (event, Some(buffer)),
            None => {
                let problem = "its data has been taken already".to_owned();
                return Err(device.invalid("finish a download", problem));
            }
        };
        event.synchronize()?;
        let mut data = device.host_vec(self.len)?;
        data.resize(self.len, T::zeroed());
        let bytes = bytemuck::cast_slice_mut(&mut data);
        let snapshot = snapshot.as_ref().and_then(|it| it.view().extent.memory());
        device.call(|backend| match snapshot {
            // On a new stream, the read waits for no kernel.
            Some((_, from)) => device.with_retry(|_| backend.read(&backend.stream()?, from, bytes)),
            None => backend.finish_read(&event.raw, bytes),
        })?;
        Ok(data)
    }
}

/// Wakes a task when `event` is done, unless its download is dropped first.
///
/// It polls, because a wait would take a late failure away from the caller that must hear of it, and on
/// wgpu would keep a renderer from presenting.
fn watch(event: Event, waker: &Weak<Mutex<Option<Waker>>>) {
    let mut pause = MIN_PAUSE;
    while waker.strong_count() > 0 && event.is_done() == Ok(false) {
        thread::sleep(pause);
        pause = MAX_PAUSE.min(pause + pause / 4);
    }
    // The program may end as soon as the task runs, so this thread must not be left to close the device.
    drop(event);
    if let Some(waker) = waker.upgrade().and_then(|it| it.lock().take()) {
        waker.wake();
    }
}

impl<T> Unpin for Download<T> {}

/// A download that is not done when it is polled starts a thread, which watches it.
impl<T: Element> Future for Download<T> {
    type Output = Result<Vec<T>>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let event = match self.event() {
            Some(event) if !event.is_done()? => event.clone(),
            _ => return Poll::Ready(self.finish()),
        };
        let mut slot = self.waker.lock();
        if slot.is_none() {
            let waker = Arc::downgrade(&self.waker);
            let builder = thread::Builder::new().name("tripod-download".to_owned());
            let spawned = builder.spawn(move || watch(event, &waker));
            spawned.map_err(|cause| Error::Backend {
                device: self.device.name().to_owned(),
                reason: format!("cannot start a thread to await a download: {cause}"),
            })?;
        }
        *slot = Some(context.waker().clone());
        Poll::Pending
    }
}

impl<T> fmt::Debug for Download<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (element, device) = (std::any::type_name::<T>(), self.device.name());
        write!(f, "Download<{element}>({} from {device})", self.len)
    }
}
