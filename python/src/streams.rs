//! Chooses the CUDA stream for each piece of work, so that users need not think of streams.
//!
//! Work goes where the caller's other GPU work does: on PyTorch's current stream, on CuPy's for a launch
//! with its arrays and no tensor, and otherwise on the legacy default stream, which those start with.
//! Tripod orders its own buffers between them.
#![allow(unsafe_code)]

use std::ptr::with_exposed_provenance_mut;
use std::sync::Arc;
use std::thread::{self, ThreadId};

use parking_lot::Mutex;
use pyo3::intern;
use pyo3::prelude::*;
use tripod::Stream;
use tripod::cuda::interop::adopt_stream;

use crate::call::Argument;
use crate::dlpack::DEFAULT_STREAM;
use crate::error::raise;
use crate::invoke::Invoke as _;
use crate::torch::{Torch, imported};

const PER_THREAD_STREAM: usize = 2;
/// Forgetting a stream costs only an event, the next time that it uses a buffer.
const MAX_STREAMS: usize = 64;

/// A stream, with the number by which DLPack knows it.
pub(crate) struct Numbered {
    pub(crate) stream: Stream,
    pub(crate) handle: usize,
    /// The per-thread default stream has one handle on every thread.
    thread: Option<ThreadId>,
}

/// A device's streams. Off CUDA there is only the first.
pub(crate) struct Streams {
    pub(crate) default: Arc<Numbered>,
    cuda_index: Option<i32>,
    adopted: Mutex<Vec<Arc<Numbered>>>,
}

/// # Safety
/// `handle` is a stream of the device's primary context, for as long as `owner` lives.
unsafe fn adopt(
    device: &tripod::Device,
    handle: usize,
    owner: Option<Py<PyAny>>,
) -> tripod::Result<Stream> {
    // SAFETY: the caller's promise.
    unsafe { adopt_stream(device, with_exposed_provenance_mut(handle), owner) }
}

/// Makes a DLPack consumer's stream wait for the work on `stream` so far. Nothing remembers it afterwards.
pub(crate) fn hand_over(stream: &Numbered, consumer: usize) -> tripod::Result<()> {
    let consumer = consumer.max(DEFAULT_STREAM);
    if consumer == stream.handle {
        return Ok(());
    }
    // SAFETY: DLPack has the consumer pass a stream of this device, which lives until `__dlpack__` returns.
    let consumer = unsafe { adopt(stream.stream.device(), consumer, None) }?;
    consumer.wait(&stream.stream.record()?)
}

impl Streams {
    pub(crate) fn new(device: &tripod::Device, cuda_index: Option<i32>) -> tripod::Result<Self> {
        let stream = match cuda_index {
            // SAFETY: the default stream always exists.
            Some(_) => unsafe { adopt(device, DEFAULT_STREAM, None) }?,
            None => device.stream()?,
        };
        let default = Arc::new(Numbered {
            stream,
            handle: DEFAULT_STREAM,
            thread: None,
        });
        Ok(Self {
            default,
            cuda_index,
            adopted: Mutex::default(),
        })
    }

    /// The stream for a launch with these arguments. Other work has none.
    #[inline]
    pub(crate) fn current(
        &self,
        py: Python<'_>,
        arguments: &[Argument],
    ) -> PyResult<Arc<Numbered>> {
        let Some(index) = self.cuda_index else {
            return Ok(self.default.clone());
        };
        let cupy = arguments.iter().find_map(|it| match it {
            Argument::Array(array) => cupy_of(array.bind(py), arguments),
            _ => None,
        });
        if let Some(cupy) = cupy {
            let cuda = cupy.getattr(intern!(py, "cuda"))?;
            let stream = cuda.invoke_method(intern!(py, "get_current_stream"), (index,))?;
            return self.named(
                stream.getattr(intern!(py, "ptr"))?.extract()?,
                Some(stream.unbind()),
            );
        }
        let stream = Torch::imported(py).map(|it| it.current_stream(py, index));
        self.named(
            stream.transpose()?.flatten().unwrap_or(DEFAULT_STREAM),
            None,
        )
    }

    fn named(&self, handle: usize, owner: Option<Py<PyAny>>) -> PyResult<Arc<Numbered>> {
        if handle <= DEFAULT_STREAM {
            return Ok(self.default.clone());
        }
        let thread = (handle == PER_THREAD_STREAM).then(|| thread::current().id());
        let is_it = |it: &&Arc<Numbered>| (it.handle, it.thread) == (handle, thread);
        let known = self.adopted.lock().iter().find(is_it).cloned();
        if let Some(known) = known {
            return Ok(known);
        }
        // SAFETY: the handle is PyTorch's, which never destroys a stream, or else CuPy's, with its owner.
        let stream =
            unsafe { adopt(self.default.stream.device(), handle, owner) }.map_err(raise)?;
        let stream = Arc::new(Numbered {
            stream,
            handle,
            thread,
        });
        let mut adopted = self.adopted.lock();
        adopted.push(stream.clone());
        let oldest = (adopted.len() > MAX_STREAMS).then(|| adopted.remove(0));
        // Dropping its owner may run Python.
        drop(adopted);
        drop(oldest);
        Ok(stream)
    }
}

/// CuPy, if `array` is its own and none of the launch's `arguments` is a tensor. The launch is then on its stream.
pub(crate) fn cupy_of<'py>(
    array: &Bound<'py, PyAny>,
    arguments: &[Argument],
) -> Option<Bound<'py, PyAny>> {
    let cupy = imported(intern!(array.py(), "cupy"))?;
    let class = cupy.getattr(intern!(array.py(), "ndarray")).ok()?;
    let has_tensor = arguments.iter().any(|it| matches!(it, Argument::Tensor(_)));
    (!has_tensor && array.is_instance(&class).ok()?).then_some(cupy)
}
