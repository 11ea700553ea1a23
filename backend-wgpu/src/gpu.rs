//! A wgpu device whose failures are values.

use std::fmt::Display;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use tripod_core::{Error, Result};
use wgpu::wgc::device::WaitIdleError;
use wgpu::{BufferUsages, wgc, wgt};

use crate::catch::{catch, in_scopes, offer};
use crate::quirks::Quirks;

/// Numbers the submissions to a queue, from 1.
pub(crate) type Submission = u64;

pub(crate) struct Gpu {
    pub(crate) device: wgpu::Device,
    pub(crate) queue: wgpu::Queue,
    /// Whether the device is an application's, which keeps its own handlers.
    pub(crate) is_shared: bool,
    /// `wgpu::Device::poll` panics when the driver loses the device. The layer below it does not.
    core_device: Arc<wgc::device::Device>,
    core_queue: Arc<wgc::device::queue::Queue>,
    name: String,
    faults: Arc<Faults>,
    pub(crate) quirks: Quirks,
    #[cfg(test)]
    pub(crate) injected: crate::injection::Injected,
}

/// What wgpu reports outside the call that caused it.
#[derive(Default)]
struct Faults {
    why_lost: OnceLock<String>,
    /// How many late failures there have been, and the last of them.
    late: Mutex<(u64, String)>,
}

/// How many late failures have been reported to a stream. A batch mixes the work of all streams, so
/// its failure is reported to each.
pub(crate) struct SeenFailures(AtomicU64);

impl Faults {
    fn collect_from(self: &Arc<Self>, device: &wgpu::Device) {
        let (on_error, on_loss) = (self.clone(), self.clone());
        device.on_uncaptured_error(Arc::new(move |error| {
            if let Some(error) = offer(error) {
                on_error.add_late(describe(&error));
            }
        }));
        device.set_device_lost_callback(move |reason, message| {
            on_loss.why_lost.get_or_init(|| match reason {
                wgpu::DeviceLostReason::Destroyed => "it was destroyed".to_owned(),
                wgpu::DeviceLostReason::Unknown => message,
            });
        });
    }

    fn add_late(&self, reason: String) {
        let mut late = self.late.lock();
        *late = (late.0 + 1, reason);
    }
}

impl Gpu {
    pub(crate) fn new(
        name: &str,
        device: wgpu::Device,
        queue: wgpu::Queue,
        quirks: Quirks,
        is_shared: bool,
    ) -> Result<Self> {
        let Some((core_device, core_queue)) = device.as_core().zip(queue.as_core()) else {
            return Err(Error::Unavailable {
                device: name.to_owned(),
                reason: "it is not a native wgpu device".to_owned(),
            });
        };
        let faults = Arc::<Faults>::default();
        if !is_shared {
            faults.collect_from(&device);
        }
        Ok(Self {
            device,
            queue,
            is_shared,
            core_device,
            core_queue,
            name: name.to_owned(),
            faults,
            quirks,
            #[cfg(test)]
            injected: Default::default(),
        })
    }

    pub(crate) fn failure(&self, reason: impl Display) -> Error {
        self.check_alive().err().unwrap_or_else(|| Error::Backend {
            device: self.name.clone(),
            reason: reason.to_string(),
        })
    }

    /// A lost device raises no errors: wgpu just ignores what it is given.
    pub(crate) fn check_alive(&self) -> Result<()> {
        let cause = self.faults.why_lost.get();
        if self.core_device.is_valid() && cause.is_none() {
            return Ok(());
        }
        let cause = cause.map_or("its driver gave no reason", String::as_str);
        Err(Error::DeviceLost {
            device: self.name.clone(),
            reason: format!("{cause}; open it again to go on"),
        })
    }

    /// Marks the device as lost, for a cause that wgpu does not see.
    pub(crate) fn lose(&self, cause: &str) -> Error {
        self.faults.why_lost.get_or_init(|| cause.to_owned());
        self.failure(cause)
    }

    pub(crate) fn seen_failures(&self) -> SeenFailures {
        SeenFailures(self.faults.late.lock().0.into())
    }

    /// Returns the last late failure, if the stream has not seen it yet.
    pub(crate) fn check_late(&self, seen: &SeenFailures) -> Result<()> {
        self.check_alive()?;
        let (count, reason) = &*self.faults.late.lock();
        match seen.0.swap(*count, Ordering::Relaxed) == *count {
            true => Ok(()),
            false => Err(self.failure(format_args!("in work that was queued earlier: {reason}"))),
        }
    }

    fn catch<T>(&self, work: impl FnOnce() -> T) -> Result<T, wgpu::Error> {
        if !self.is_shared {
            return catch(work);
        }
        let (value, error) = in_scopes(&self.device, work);
        error.map_or(Ok(value), Err)
    }

    /// Runs calls whose errors are late failures, so that none reaches an application's handler.
    pub(crate) fn catch_late<T>(&self, work: impl FnOnce() -> T) -> T {
        if !self.is_shared {
            return work();
        }
        let (value, error) = in_scopes(&self.device, work);
        if let Some(error) = error {
            self.faults.add_late(describe(&error));
        }
        value
    }

    /// Makes a wgpu object. `what` completes "cannot ...".
    pub(crate) fn create<T>(
        &self,
        what: impl Display,
        make: impl FnOnce(&wgpu::Device) -> T,
    ) -> Result<T> {
        let made = self.catch(|| make(&self.device));
        self.check_alive()?;
        made.map_err(|error| self.failure(format_args!("cannot {what}: {}", describe(&error))))
    }

    pub(crate) fn buffer(&self, bytes: u64, usage: BufferUsages) -> Result<wgpu::Buffer> {
        // One that the host fills starts out mapped.
        let mapped_at_creation = usage.contains(BufferUsages::MAP_WRITE);
        #[cfg(test)]
        let bytes = self.injected.size_of_buffer(bytes, usage);
        let made = self.catch(|| {
            self.device.create_buffer(&wgpu::BufferDescriptor {
                label: None,
                size: bytes,
                usage,
                mapped_at_creation,
            })
        });
        self.check_alive()?;
        made.map_err(|error| {
            let reason = match error {
                wgpu::Error::OutOfMemory { .. } => "its driver has no more memory".to_owned(),
                // wgpu counts a size over the limit as a validation error.
                _ if bytes > self.device.limits().max_buffer_size => describe(&error),
                _ => return self.failure(describe(&error)),
            };
            Error::OutOfMemory {
                device: self.name.clone(),
                bytes,
                reason,
            }
        })
    }

    /// Returns whether wgpu took the work. If it did not, that is a late failure.
    pub(crate) fn submit(&self, encoders: [Option<wgpu::CommandEncoder>; 2]) -> bool {
        #[cfg(test)]
        let encoders = self.injected.surviving(encoders);
        let finished = self.catch(|| encoders.map(|it| it.map(wgpu::CommandEncoder::finish)));
        let submitted =
            finished.and_then(|all| self.catch(|| self.queue.submit(all.into_iter().flatten())));
        submitted
            .inspect_err(|error| self.faults.add_late(describe(error)))
            .is_ok()
    }

    /// The submission to wait for, unless everything is done already.
    pub(crate) fn last_submission(&self) -> Option<Submission> {
        // The index from `submit` is opaque. This gives it as the number that `poll` takes.
        self.core_queue.on_submitted_work_done(Box::new(|| ()))
    }

    pub(crate) fn wait(&self, submission: Submission) -> Result<()> {
        while !self.poll(submission, None)? {}
        Ok(())
    }

    pub(crate) fn is_done(&self, submission: Submission) -> Result<bool> {
        self.poll(submission, Some(Duration::ZERO))
    }

    fn poll(&self, submission: Submission, timeout: Option<Duration>) -> Result<bool> {
        let outcome = self.core_device.poll(wgt::PollType::Wait {
            submission_index: Some(submission),
            timeout,
        });
        self.check_alive()?;
        match outcome {
            Ok(_) => Ok(true),
            Err(WaitIdleError::Timeout) => Ok(false),
            Err(error) => Err(self.failure(error)),
        }
    }

    pub(crate) fn nanoseconds_per_tick(&self) -> f64 {
        self.queue.get_timestamp_period().into()
    }
}

/// A request to map the start of a buffer.
pub(crate) struct Mapping(Arc<OnceLock<Result<(), wgpu::BufferAsyncError>>>);

impl Mapping {
    pub(crate) fn start(gpu: &Gpu, buffer: &wgpu::Buffer, mode: wgpu::MapMode, bytes: u64) -> Self {
        let mapped = Arc::new(OnceLock::new());
        let on_mapped = mapped.clone();
        gpu.catch_late(|| {
            buffer.map_async(mode, ..bytes, move |outcome| {
                on_mapped.get_or_init(|| outcome);
            });
        });
        Self(mapped)
    }

    pub(crate) fn is_done(&self) -> bool {
        self.0.get().is_some()
    }

    /// `submission` is the last that uses the buffer, or a later one.
    pub(crate) fn wait(&self, gpu: &Gpu, submission: Submission) -> Result<()> {
        loop {
            if let Some(outcome) = self.0.get() {
                return outcome.clone().map_err(|error| gpu.failure(error));
            }
            gpu.wait(submission)?;
            if !self.is_done() {
                // Another thread's poll took the callback, and is about to run it.
                std::thread::yield_now();
            }
        }
    }
}

/// An error's causes on one line. wgpu's own text for it is an indented tree.
fn describe(error: &wgpu::Error) -> String {
    let causes = std::iter::successors(std::error::Error::source(error), |it| it.source());
    let text = causes.map(|it| it.to_string()).collect::<Vec<_>>();
    let text = text.join(": ");
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
