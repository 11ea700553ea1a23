//! Downloads that do not block.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};
use std::thread;

use parking_lot::{Condvar, Mutex};

use crate::allocation::{Access, Allocation, submit};
use crate::profile::{Transfer, Work};
use crate::raw::Region;
use crate::{Buffer, Element, Error, Event, Result, Stream, View};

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
    /// Done once the data can be taken without waiting for a kernel.
    event: Event,
    len: usize,
    /// It is gone once the future has finished.
    source: Option<Source<T>>,
    waiter: Option<Arc<Waiter>>,
}

enum Source<T> {
    Host(Vec<T>),
    /// The backend holds the data with the event.
    Backend,
    /// A copy on the device, which no later work touches.
    Snapshot(Buffer<T>),
}

/// What a future shares with a thread that waits for its event. wgpu reports nothing unless some thread
/// polls it, and this way any executor will do.
#[derive(Default)]
struct Waiter {
    /// The task to wake, and then the outcome. A late failure is reported only once, so it must come
    /// from the thread that met it.
    state: Mutex<(Option<Waker>, Option<Result<()>>)>,
    finished: Condvar,
}

impl Waiter {
    fn spawn(event: &Event) -> Result<Arc<Self>> {
        let waiter = Arc::<Self>::default();
        let (shared, own_event) = (waiter.clone(), event.clone());
        let builder = thread::Builder::new().name("tripod-download".to_owned());
        let spawned = builder.spawn(move || {
            let outcome = own_event.synchronize();
            // The program may end as soon as it hears, and the device should be closed by its owner.
            drop(own_event);
            let (waker, _) = std::mem::replace(&mut *shared.state.lock(), (None, Some(outcome)));
            shared.finished.notify_one();
            waker.into_iter().for_each(Waker::wake);
        });
        spawned.map(|_| waiter).map_err(|cause| Error::Backend {
            device: event.device().name().to_owned(),
            reason: format!("cannot start a thread to await a download: {cause}"),
        })
    }

    fn poll(&self, waker: &Waker) -> Poll<Result<()>> {
        let (slot, outcome) = &mut *self.state.lock();
        *slot = outcome.is_none().then(|| waker.clone());
        outcome.clone().map_or(Poll::Pending, Poll::Ready)
    }

    fn wait(&self) -> Result<()> {
        let mut state = self.state.lock();
        loop {
            match &state.1 {
                Some(outcome) => return outcome.clone(),
                None => self.finished.wait(&mut state),
            }
        }
    }
}

impl Stream {
    /// Queues a download of what a buffer holds after the work queued so far, and does not wait.
    pub fn start_download<'a, T: Element>(
        &self,
        from: impl Into<View<'a, T>>,
    ) -> Result<Download<T>> {
        let (from, device) = (from.into(), self.device());
        self.check_extent("read a buffer", from.extent)?;
        let (event, source) = match from.extent.memory() {
            None => (self.record()?, Source::Host(Vec::new())),
            Some(memory) if device.info().capabilities.asynchronous => {
                device.call(|_| self.queue_download(memory, from.len()))?
            }
            Some(_) => {
                let data = self.download(from)?;
                (self.record()?, Source::Host(data))
            }
        };
        Ok(Download {
            event,
            len: from.len(),
            source: Some(source),
            waiter: None,
        })
    }

    fn queue_download<T: Element>(
        &self,
        (allocation, from): (&Allocation, Region<'_>),
        len: usize,
    ) -> Result<(Event, Source<T>)> {
        let (device, queue) = (self.device(), &self.queue);
        let (backend, epoch) = (device.backend(), queue.end_epoch());
        // The profiler waits for the stream before a read, so it is told of a copy.
        let work = Work::Transfer(Transfer::Copy, from.bytes);
        self.submit(work, &mut [(allocation, Access::Read)], || {
            if let Some(raw) = device.with_retry(|_| backend.start_read(&queue.raw, from))? {
                return Ok((self.event(raw, epoch), Source::Backend));
            }
            let snapshot = self.alloc::<T>(len)?;
            if let Some((target, to)) = snapshot.view().extent.memory() {
                let copy = || backend.copy(&queue.raw, from, to);
                submit(queue, &mut [(target, Access::Replace)], copy)?;
            }
            Ok((self.record()?, Source::Snapshot(snapshot)))
        })
    }
}

impl<T: Element> Download<T> {
    /// Whether [`Self::wait`] would only have to copy the data. This does not wait.
    pub fn is_done(&self) -> Result<bool> {
        self.event.is_done()
    }

    /// Waits for the data. A failure of earlier work surfaces here.
    pub fn wait(mut self) -> Result<Vec<T>> {
        match &self.waiter {
            Some(waiter) => waiter.wait(),
            None => self.event.synchronize(),
        }?;
        self.take()
    }

    /// The event must be done.
    fn take(&mut self) -> Result<Vec<T>> {
        let device = self.event.device();
        let snapshot = match self.source.take() {
            Some(Source::Host(data)) => return Ok(data),
            Some(Source::Backend) => None,
            Some(Source::Snapshot(buffer)) => Some(buffer),
            None => {
                let problem = "its data has been taken already".to_owned();
                return Err(device.invalid("finish a download", problem));
            }
        };
        let mut data = device.host_vec(self.len)?;
        data.resize(self.len, T::zeroed());
        let bytes = bytemuck::cast_slice_mut(&mut data);
        let snapshot = snapshot.as_ref().and_then(|it| it.view().extent.memory());
        device.call(|backend| match snapshot {
            Some((_, from)) => {
                device.with_retry(|_| backend.read(device.idle_stream()?, from, bytes))
            }
            None => backend.finish_read(&self.event.raw, bytes),
        })?;
        Ok(data)
    }
}

impl<T> Unpin for Download<T> {}

/// A download that is not done at its first poll starts a thread, which waits for it.
impl<T: Element> Future for Download<T> {
    type Output = Result<Vec<T>>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        if self.waiter.is_none() && !self.is_done()? {
            self.waiter = Some(Waiter::spawn(&self.event)?);
        }
        match &self.waiter {
            Some(waiter) => ready!(waiter.poll(context.waker())),
            None => self.event.synchronize(),
        }?;
        Poll::Ready(self.take())
    }
}

impl<T> fmt::Debug for Download<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (element, device) = (std::any::type_name::<T>(), self.event.device().name());
        write!(f, "Download<{element}>({} from {device})", self.len)
    }
}
