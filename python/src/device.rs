//! `open`, `devices` and `Device`.

use std::sync::Arc;

use parking_lot::Mutex;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyDict;
use tripod::backend::{self, Backend};
use tripod::cuda::interop::synchronize_context;
use tripod::{DeviceKind, Execution, Options, SharedBuffer};

use crate::buffer::Buffer;
use crate::call::{Call, Launch};
use crate::dlpack::Place;
use crate::error::{raise, type_name};
use crate::info::DeviceInfo;
use crate::kernel::Kernel;
use crate::launch;
use crate::process::{Fork, Generation, released};
use crate::profile::Profile;
use crate::streams::{Numbered, Streams};

/// An open device. It is never closed, so nothing depends on the order in which Python drops things at exit.
pub(crate) struct Opened {
    pub(crate) inner: tripod::Device,
    pub(crate) streams: Streams,
    /// Where the arrays are that it can use in place. wgpu can use none.
    pub(crate) place: Option<Place>,
    generation: Generation,
    /// Dropped CUDA buffers that another library may still have work queued on.
    pub(crate) returned: Mutex<Vec<SharedBuffer<u8>>>,
}

impl Opened {
    fn new(inner: tripod::Device) -> tripod::Result<Self> {
        let cuda_index = inner
            .name()
            .strip_prefix("cuda:")
            .and_then(|it| it.parse().ok());
        let host = (inner.info().kind == DeviceKind::Cpu).then_some(Place::Host);
        Ok(Self {
            streams: Streams::new(&inner, cuda_index)?,
            place: cuda_index.map(Place::Cuda).or(host),
            inner,
            generation: Generation::current(),
            returned: Mutex::default(),
        })
    }

    pub(crate) fn name(&self) -> &str {
        self.inner.name()
    }

    /// Whether it is a GPU that an ancestor of this process opened. Even dropping its objects could hang.
    #[inline]
    pub(crate) fn is_orphaned(&self) -> bool {
        self.place != Some(Place::Host) && self.generation != Generation::current()
    }

    #[inline]
    pub(crate) fn check_process(&self) -> PyResult<()> {
        match self.is_orphaned() {
            true => Err(raise(forked(self.name()))),
            false => Ok(()),
        }
    }

    /// Calls `work`, which uses this device, with the GIL released.
    #[inline]
    pub(crate) fn run<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce() -> tripod::Result<T> + Send,
    ) -> PyResult<T> {
        self.check_process()?;
        let is_cpu = self.place == Some(Place::Host);
        released(py, if is_cpu { Fork::Survives } else { Fork::Breaks }, work)
    }

    /// The same for work that is no launch, with the stream to queue it on.
    pub(crate) fn on_stream<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&Numbered) -> tripod::Result<T> + Send,
    ) -> PyResult<T> {
        self.check_process()?;
        let stream = self.streams.current(py, &[])?;
        self.run(py, || work(&stream))
    }

    /// On CUDA, launches went on other libraries' streams, which may be gone by now. So it waits for the context.
    fn wait(&self) -> tripod::Result<()> {
        let returned = std::mem::take(&mut *self.returned.lock());
        let others = match self.place {
            Some(Place::Cuda(_)) => synchronize_context(&self.inner),
            _ => Ok(()),
        };
        drop(returned);
        // Even after a failure this lets go of other libraries' arrays.
        others.and(self.streams.default.stream.synchronize())
    }

    /// Lets the pool have the buffers that other libraries have returned, before an allocation.
    pub(crate) fn reclaim(&self) -> tripod::Result<()> {
        let has_any = !self.returned.lock().is_empty();
        if has_any { self.wait() } else { Ok(()) }
    }
}

fn forked(device: &str) -> tripod::Error {
    tripod::Error::Unavailable {
        device: device.to_owned(),
        reason: "its driver was started before this process was forked, and does not survive a fork. Use `cpu` \
                 here, or start processes with the method `spawn`"
            .to_owned(),
    }
}

/// Stands in for a backend whose driver an ancestor of this process started.
struct Forked(&'static str);

impl Backend for Forked {
    fn name(&self) -> &str {
        self.0
    }

    fn devices(&self) -> tripod::Result<Vec<tripod::DeviceInfo>> {
        Err(forked(self.0))
    }

    fn open(&self, _: Option<&str>) -> tripod::Result<Arc<dyn backend::Device>> {
        Err(forked(self.0))
    }
}

/// The GPU backends, each with the process that started its driver. It is locked only with the GIL held.
static DRIVERS: Mutex<[(&str, Option<Generation>); 2]> =
    Mutex::new([("cuda", None), ("wgpu", None)]);

/// Options for something that starts the drivers that `starts` picks.
fn options(starts: impl Fn(&str) -> bool) -> Options {
    let mut options = Options::new().on_print(launch::print_later);
    for (backend, started) in &mut *DRIVERS.lock() {
        if starts(backend) && *started.get_or_insert(Generation::current()) != Generation::current()
        {
            options = options.backend(Forked(backend));
        }
    }
    options
}

/// The open devices, by their own names and by those that they were asked for by.
fn opened(py: Python<'_>) -> &Bound<'_, PyDict> {
    static OPENED: PyOnceLock<Py<PyDict>> = PyOnceLock::new();
    OPENED.get_or_init(py, || PyDict::new(py).unbind()).bind(py)
}

fn usable<'py>(py: Python<'py>, name: &str) -> PyResult<Option<Bound<'py, Device>>> {
    let device = opened(py)
        .get_item(name)?
        .map(Bound::cast_into::<Device>)
        .transpose()?;
    // A device that was lost fails even this.
    let works = |it: &Opened| !it.is_orphaned() && it.inner.alloc::<u32>(0).is_ok();
    Ok(device.filter(|it| works(it.get().0)))
}

/// Opens a device by name, such as "cpu", "cpu:check", "cuda:1" or "wgpu", or the first that opens of a list such as
/// "cuda,cpu". Every name of a device gives the same object.
#[pyfunction]
pub(crate) fn open<'py>(py: Python<'py>, name: &str) -> PyResult<Bound<'py, Device>> {
    if let Some(device) = usable(py, name)? {
        return Ok(device);
    }
    // What follows the CPU in a list is never tried.
    let tidy = name.split_whitespace().collect::<String>().to_lowercase();
    let tried = || tidy.split(',').take_while(|it| *it != "cpu");
    let options = options(|backend| tried().any(|it| it.starts_with(backend)));
    // Nothing else has the device yet, so a fork need not wait for this.
    let new = released(py, Fork::Breaks, || Opened::new(options.open(name)?))?;
    let device = match usable(py, new.name())? {
        Some(device) => device,
        None => Bound::new(py, Device(Box::leak(Box::new(new))))?,
    };
    opened(py).set_item(device.get().0.name(), &device)?;
    opened(py).set_item(name, &device)?;
    Ok(device)
}

/// The devices of this machine. Unlike opening one, this loads every driver.
#[pyfunction]
pub(crate) fn devices(py: Python<'_>) -> PyResult<Vec<DeviceInfo>> {
    let options = options(|_| true);
    let backends = released(py, Fork::Breaks, || Ok(options.devices()))?;
    let all = backends
        .into_iter()
        .filter_map(|it| it.devices.ok())
        .flatten();
    Ok(all.map(DeviceInfo).collect())
}

/// A Vulkan driver's threads can crash if the process exits while they work.
#[pyfunction]
pub(crate) fn finish_before_exit(py: Python<'_>) {
    for device in opened(py).values() {
        if let Ok(device) = device.cast::<Device>()
            && device.get().0.place.is_none()
        {
            let _ = device.get().synchronize(py);
        }
    }
}

/// A CPU or a GPU, from `tripod.open`.
#[pyclass(module = "tripod", frozen)]
pub(crate) struct Device(pub(crate) &'static Opened);

#[pymethods]
impl Device {
    /// The name that opens it.
    #[getter]
    fn name(&self) -> &str {
        self.0.name()
    }

    #[getter]
    fn info(&self) -> DeviceInfo {
        DeviceInfo(self.0.inner.info().clone())
    }

    /// Checks the arrays and runs the kernel. On a GPU it only queues it: on CUDA, on PyTorch's current stream.
    #[pyo3(signature = (launch, /))]
    fn launch(&self, launch: &Bound<'_, PyAny>) -> PyResult<()> {
        match launch.cast_exact::<Launch>() {
            Ok(given) => launch::launch(launch.py(), self.0, given.get()),
            Err(_) if launch.is_instance_of::<Call>() => Err(PyTypeError::new_err(
                "a launch needs a grid: add `.over(n)` or `.groups(x, y, z)`",
            )),
            Err(_) => Err(PyTypeError::new_err(format!(
                "`launch` takes `kernel(...).over(n)`, not {}",
                type_name(launch)
            ))),
        }
    }

    /// Waits for all the work so far. On CUDA that includes other libraries' work on this GPU.
    fn synchronize(&self, py: Python<'_>) -> PyResult<()> {
        self.0.run(py, || self.0.wait())
    }

    /// Compiles a kernel now, which its first launch would otherwise do. It returns "native" or "interpreted".
    fn load(&self, py: Python<'_>, kernel: &Kernel) -> PyResult<&'static str> {
        let execution = self.0.run(py, || self.0.inner.load(&kernel.inner))?;
        Ok(execution_name(&execution))
    }

    /// A new buffer with a copy of an array of the host's, or of anything that `np.asarray` takes.
    fn upload(this: &Bound<'_, Self>, array: &Bound<'_, PyAny>) -> PyResult<Buffer> {
        Buffer::upload(this, array)
    }

    /// A new buffer of zeros. Its dtype is float32 unless one is given.
    #[pyo3(signature = (shape, dtype = None))]
    fn zeros(
        this: &Bound<'_, Self>,
        shape: &Bound<'_, PyAny>,
        dtype: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<Buffer> {
        Buffer::zeros(this, shape, dtype)
    }

    /// Times the device's work inside a `with` block. Print the profile afterwards.
    fn profile(&self) -> Profile {
        Profile::new(self.0)
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyAny>, (&str,))> {
        Ok((py.import("tripod")?.getattr("open")?, (self.name(),)))
    }

    fn __str__(&self) -> String {
        self.0.inner.to_string()
    }

    fn __repr__(&self) -> String {
        format!("<tripod.Device {}>", self.0.inner)
    }
}

pub(crate) fn execution_name(execution: &Execution) -> &'static str {
    match execution {
        Execution::Interpreted(_) => "interpreted",
        _ => "native",
    }
}
