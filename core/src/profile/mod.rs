//! The profiler: it records events around each piece of work while a [`Profiler`] lives.

mod recorder;
mod rows;
mod table;
mod trace;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;

use crate::queue::Queue;
use crate::raw::RawKernel;
use crate::{Device, Execution, Kernel, Result};
use recorder::Recorder;

/// Times all the work that a device is given, on any stream or thread, until it is finished or
/// dropped. It comes from [`Device::profiler`].
///
/// ```
/// # let device = tripod::open("cpu")?;
/// # let stream = device.stream()?;
/// let profiler = device.profiler()?;
/// let x = stream.upload(&[1.0f32; 256])?;
/// stream.download(&x)?;
/// let profile = profiler.finish()?;
///
/// println!("{profile}"); // a table
/// let json = profile.trace_json(); // save it as a file for Perfetto
/// let write = profile.rows().iter().find(|row| row.name == "(write)").unwrap();
/// assert_eq!((write.calls, write.bytes), (1, 1024));
/// # Ok::<(), tripod::Error>(())
/// ```
#[must_use = "dropping it stops the profiling; call `finish` for the result"]
pub struct Profiler {
    device: Device,
    recorder: Arc<Recorder>,
}

/// What a [`Profiler`] found. It displays as a table.
#[derive(Clone)]
pub struct Profile {
    device: String,
    host_time: Duration,
    rows: Vec<ProfileRow>,
    /// The latest work, in the order in which it was queued.
    spans: Vec<Span>,
}

/// The totals of one kernel, or of one kind of other work.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ProfileRow {
    /// The kernel's entry point. Other work is `(write)`, `(read)`, `(copy)`, `(fill)`, `(zero)` for
    /// clearing new memory, and `(raw)` for [`crate::Stream::with_raw`].
    pub name: String,
    /// The name as it is shown. Where kernels share one, it adds the files, aliases and overrides
    /// in which they differ. If a host routine ran, it ends in `by` and the routine's name.
    pub label: String,
    /// The Rust module that `kernels!` wrote the kernel in, or for a kernel made at run time the name
    /// of its last file. Other work has an empty one.
    pub module: String,
    /// How the kernel ran. Other work has none.
    pub execution: Option<Execution>,
    /// How often it ran.
    pub calls: u64,
    /// The device's time for all the calls.
    pub total: Duration,
    /// The same for the slowest.
    pub longest: Duration,
    /// The bytes that it copied or filled. A kernel has none.
    pub bytes: u64,
}

/// One piece of work on the timeline.
#[derive(Clone, Copy)]
struct Span {
    row: usize,
    stream: u32,
    /// In nanoseconds. Work on another stream can start before the first that was queued.
    start: i64,
    time: Duration,
    size: Size,
}

#[derive(Clone, Copy)]
enum Size {
    Groups([u32; 3]),
    Bytes(u64),
    Unknown,
}

/// A piece of work that is about to be queued.
#[derive(Clone, Copy)]
pub(crate) enum Work<'a> {
    Launch(&'a Kernel, &'a RawKernel, [u32; 3]),
    Transfer(Transfer, u64),
    Raw,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Transfer {
    Write,
    Read,
    Copy,
    Fill,
    Zero,
}

/// Holds a device's profiler, if it has one.
#[derive(Default)]
pub(crate) struct Slot {
    /// Whether there is a recorder. With no profiler, reading this flag is the only cost.
    is_taken: AtomicBool,
    recorder: Mutex<Option<Arc<Recorder>>>,
}

impl Device {
    /// Starts to time its kernels, copies and fills. It takes one profiler at a time.
    pub fn profiler(&self) -> Result<Profiler> {
        let slot = self.call(|_| Ok(self.profiler_slot()))?;
        let mut recorder = slot.recorder.lock();
        if recorder.is_some() {
            let problem = "it has one already; finish or drop that first";
            return Err(self.invalid("start a profiler", problem.to_owned()));
        }
        slot.is_taken.store(true, Ordering::Relaxed);
        Ok(Profiler {
            device: self.clone(),
            recorder: recorder.insert(Arc::new(Recorder::new())).clone(),
        })
    }

    /// Calls `queue_work`, and times what it queues if a profiler is running.
    #[inline]
    pub(crate) fn profiled<T>(
        &self,
        queue: &Queue,
        work: Work<'_>,
        queue_work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let slot = self.profiler_slot();
        if slot.is_taken.load(Ordering::Relaxed) {
            let recorder = slot.recorder.lock().clone();
            if let Some(recorder) = recorder {
                return recorder.time(&**self.backend(), queue, work, queue_work);
            }
        }
        queue_work()
    }
}

impl Profiler {
    /// Stops, waits for the work that it saw, and gives the result.
    pub fn finish(self) -> Result<Profile> {
        let (device, recorder) = (self.device.clone(), self.recorder.clone());
        drop(self);
        device.call(|backend| recorder.finish(backend))
    }
}

impl Drop for Profiler {
    fn drop(&mut self) {
        let slot = self.device.profiler_slot();
        let mut recorder = slot.recorder.lock();
        slot.is_taken.store(false, Ordering::Relaxed);
        *recorder = None;
    }
}

impl Profile {
    /// The totals of the whole run, the largest time first.
    pub fn rows(&self) -> &[ProfileRow] {
        &self.rows
    }

    /// The sum of the rows' times. Streams that run side by side each add theirs.
    pub fn device_time(&self) -> Duration {
        let times = self.rows.iter().map(|row| row.total);
        times.fold(Duration::ZERO, Duration::saturating_add)
    }

    /// How long the profiler ran, by the host's clock.
    pub fn host_time(&self) -> Duration {
        self.host_time
    }

    fn calls(&self) -> u64 {
        self.rows.iter().map(|row| row.calls).sum()
    }
}

impl ProfileRow {
    /// The word for its execution in the table and the trace.
    fn how(&self) -> Option<&'static str> {
        self.execution.as_ref().map(|execution| match execution {
            Execution::Native => "native",
            Execution::Interpreted(_) => "interpreted",
            Execution::Twin => "twin",
        })
    }
}

impl fmt::Debug for Profiler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Profiler").field(&self.device).finish()
    }
}

impl fmt::Debug for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Profile")
            .field("device", &self.device)
            .field("host_time", &self.host_time)
            .field("rows", &self.rows)
            .finish_non_exhaustive()
    }
}
