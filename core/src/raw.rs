//! The traits that a backend implements, and the objects that they pass. `backend` exports them.

use std::any::Any;
use std::fmt;
use std::sync::{Arc, Once};
use std::time::Duration;

use smallvec::SmallVec;

use crate::{DeviceInfo, Error, Execution, Kernel, Result};

/// A family of devices that are opened by name, such as `wgpu`.
///
/// Making one must not load or probe anything: only [`Self::devices`] and [`Self::open`] may.
pub trait Backend: Send + Sync {
    /// The part of a device's name before the colon, in lower case.
    fn name(&self) -> &str;

    /// The devices on this machine. Having none is [`Error::Unavailable`], with the reason.
    fn devices(&self) -> Result<Vec<DeviceInfo>>;

    /// Opens the device with this text after the colon, or the best one if there is no colon.
    /// An index out of range is [`Error::UnknownDevice`].
    fn open(&self, variant: Option<&str>) -> Result<Arc<dyn Device>>;
}

/// One device of a backend.
///
/// Work on one stream runs in order, and may finish inside the call that queues it. Any object,
/// the device included, may be dropped while work that uses it is in flight, and in any order.
/// If `alloc`, `load` or a launch returns [`Error::OutOfMemory`], it has done nothing: the handle
/// releases its pool and calls it once more. So it does for `write`, a read and `fill`, which may
/// have done a part.
/// A failure that is found late is returned by the next of `read`, `synchronize` and
/// `synchronize_event`.
pub trait Device: Any + Send + Sync {
    /// Its identity, limits and capabilities.
    fn info(&self) -> &DeviceInfo;

    /// A new stream.
    fn stream(&self) -> Result<RawStream>;

    /// Memory with any contents, or [`Error::OutOfMemory`]. The handle fills it before it is read.
    fn alloc(&self, bytes: u64) -> Result<RawBuffer>;

    /// Drops many buffers, as when the pool is released. A backend that must wait for its work
    /// before it frees memory can wait once for all of them.
    fn free(&self, buffers: Vec<RawBuffer>) {
        drop(buffers);
    }

    /// Prepares a kernel, from its [`Kernel::source`] and [`Kernel::interface`]. The handle keeps
    /// the result for as long as `kernel` lives, so it must not hold a clone of `kernel`.
    fn load(&self, kernel: &Kernel) -> Result<RawKernel>;

    /// How a kernel that was loaded will run.
    fn execution(&self, _kernel: &RawKernel) -> Execution {
        Execution::Native
    }

    /// Queues a launch. There is one argument for each of the interface's bindings, in order.
    fn launch(
        &self,
        stream: &RawStream,
        kernel: &RawKernel,
        arguments: &[RawArgument<'_>],
        groups: [u32; 3],
    ) -> Result<()>;

    /// Queues a launch that takes its grid, or a [uniform](RawArgument::Uniform), from a buffer.
    ///
    /// `groups` holds three `u32`s, which may be zero and are at most `max_groups`. Without it, the grid
    /// is `max_groups`. A device that cannot take a grid from memory can launch `max_groups`, and end
    /// the extra workgroups at once.
    ///
    /// The default reads the buffers and calls [`Self::launch`]. That waits for the device, so on an
    /// asynchronous one it warns, once.
    fn launch_indirect(
        &self,
        stream: &RawStream,
        kernel: &RawKernel,
        arguments: &[RawArgument<'_>],
        max_groups: [u32; 3],
        groups: Option<Region<'_>>,
    ) -> Result<()> {
        static WARNING: Once = Once::new();
        if self.info().capabilities.asynchronous {
            let name = &self.info().name;
            WARNING.call_once(|| {
                warn(format_args!(
                    "{name} takes no grid or uniform from a buffer, so such a launch waits for the device"
                ));
            });
        }
        let mut grid = max_groups;
        if let Some(region) = groups {
            self.read(stream, region, bytemuck::bytes_of_mut(&mut grid))?;
        }
        if grid.contains(&0) {
            return Ok(());
        }
        let mut values = SmallVec::<[u8; 256]>::new();
        for argument in arguments {
            if let RawArgument::Uniform(region) = *argument {
                let start = values.len();
                values.resize(start + region.bytes as usize, 0);
                self.read(stream, region, &mut values[start..])?;
            }
        }
        let mut rest = &values[..];
        let with_values = arguments.iter().map(|argument| match *argument {
            RawArgument::Uniform(region) => {
                RawArgument::Value(rest.split_off(..region.bytes as usize).unwrap_or_default())
            }
            other => other,
        });
        let arguments: SmallVec<[_; 8]> = with_values.collect();
        self.launch(stream, kernel, &arguments, grid)
    }

    /// Queues a copy from the host. `data` is free to change once the call returns.
    fn write(&self, stream: &RawStream, to: Region<'_>, data: &[u8]) -> Result<()>;

    /// Waits for the stream's earlier work, and copies to the host.
    fn read(&self, stream: &RawStream, from: Region<'_>, data: &mut [u8]) -> Result<()>;

    /// Queues a copy to the host, and returns an event that is done when the data is there.
    ///
    /// The default does nothing and returns `None`. The handle then copies the region on the device,
    /// and later reads that on a stream of its own. So only an asynchronous device whose streams are
    /// not concurrent needs this, since there that read would wait for later work too.
    fn start_read(&self, _stream: &RawStream, _from: Region<'_>) -> Result<Option<RawEvent>> {
        Ok(None)
    }

    /// Hands over the data of an event from [`Self::start_read`] that is done. It is called at most once.
    fn finish_read(&self, _event: &RawEvent, _data: &mut [u8]) -> Result<()> {
        Err(Error::Backend {
            device: self.info().name.clone(),
            reason: "it has `start_read`, but no `finish_read`".to_owned(),
        })
    }

    /// Queues a copy between regions of equal size in different buffers.
    fn copy(&self, stream: &RawStream, from: Region<'_>, to: Region<'_>) -> Result<()>;

    /// Queues setting every word of a region.
    fn fill(&self, stream: &RawStream, to: Region<'_>, word: u32) -> Result<()>;

    /// Marks the end of the work queued on the stream so far.
    fn record(&self, stream: &RawStream) -> Result<RawEvent>;

    /// Calls `queue_work` at most once, between two events that time it for the profiler. The
    /// work is one launch or transfer.
    ///
    /// A backend that gathers work into batches can keep all three in one, so that the measurement
    /// excludes the host's time between submissions.
    fn record_around(
        &self,
        stream: &RawStream,
        queue_work: &mut dyn FnMut(),
    ) -> Result<[RawEvent; 2]> {
        let start = self.record(stream)?;
        queue_work();
        Ok([start, self.record(stream)?])
    }

    /// Submits the work queued so far to the device, separately from later work. It should not
    /// wait.
    fn flush(&self, stream: &RawStream) -> Result<()> {
        self.is_done(&self.record(stream)?).map(drop)
    }

    /// Makes the stream's later work wait for an event.
    fn wait(&self, stream: &RawStream, event: &RawEvent) -> Result<()>;

    /// Whether the work before an event is done. Polling this must be enough for the work to
    /// finish.
    fn is_done(&self, event: &RawEvent) -> Result<bool>;

    /// Waits for the work before an event.
    fn synchronize_event(&self, event: &RawEvent) -> Result<()>;

    /// The time between two events that are done, or zero if `end` came first.
    fn elapsed(&self, start: &RawEvent, end: &RawEvent) -> Result<Duration>;

    /// Waits for all the work queued on the stream.
    fn synchronize(&self, stream: &RawStream) -> Result<()>;
}

impl fmt::Debug for dyn Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = &self.info().name;
        f.debug_tuple("backend::Device").field(name).finish()
    }
}

#[cold]
fn foreign(what: &str) -> Error {
    Error::Backend {
        device: "a backend".to_owned(),
        reason: format!("it was given another backend's {what}"),
    }
}

/// Declares a shared handle to a value of whatever type a backend chooses.
macro_rules! raw_object {
    ($name:ident, $what:literal) => {
        #[doc = concat!("A backend's own ", $what, ". Clones share it.")]
        #[derive(Clone)]
        pub struct $name(Arc<dyn Any + Send + Sync>);

        impl $name {
            /// Wraps the backend's value.
            pub fn new(value: impl Any + Send + Sync) -> Self {
                Self(Arc::new(value))
            }

            /// The value that was wrapped, or an error if it has another type.
            #[inline]
            pub fn get<T: Any>(&self) -> Result<&T> {
                self.0.downcast_ref().ok_or_else(|| foreign($what))
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(
                    f,
                    "{}({:p})",
                    stringify!($name),
                    Arc::as_ptr(&self.0).cast::<()>()
                )
            }
        }
    };
}

raw_object!(RawStream, "stream");
raw_object!(RawBuffer, "buffer");
raw_object!(RawKernel, "kernel");
raw_object!(RawEvent, "event");

impl RawBuffer {
    /// The value that was wrapped, if it has this type and there is no other clone.
    pub fn get_mut<T: Any>(&mut self) -> Option<&mut T> {
        Arc::get_mut(&mut self.0)?.downcast_mut()
    }
}

/// A range of a buffer's bytes. A backend may build one, so its fields are fixed.
#[derive(Clone, Copy, Debug)]
pub struct Region<'a> {
    /// The buffer, which may be larger than its user asked for.
    pub buffer: &'a RawBuffer,
    /// Where the range starts. In a binding it is a multiple of 256.
    pub offset: u64,
    /// Its size, which sets `arrayLength` and the range checks of a binding.
    pub bytes: u64,
}

/// What a launch gives for one binding.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum RawArgument<'a> {
    /// For a storage binding. A buffer that the kernel may write is bound only once.
    Buffer(Region<'a>),
    /// For a uniform binding: exactly its `min_bytes`, at any alignment.
    Value(&'a [u8]),
    /// The same in a buffer. Only [`Device::launch_indirect`] is given this.
    Uniform(Region<'a>),
}

/// Tells the user something that is not an error: through `tracing` if the application has set up
/// a subscriber, and otherwise on standard error.
pub fn warn(message: impl fmt::Display) {
    use std::io::Write as _;
    if tracing::dispatcher::has_been_set() {
        tracing::warn!(target: "tripod", "{message}");
    } else {
        // A closed standard error is no reason to fail.
        let _ = writeln!(std::io::stderr(), "tripod: {message}");
    }
}
