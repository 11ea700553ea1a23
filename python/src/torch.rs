//! What PyTorch's tensors need beyond DLPack. PyTorch is consulted only once someone else has imported it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyString, PyType};

use crate::dlpack::{Exchange, Managed, Place};
use crate::error::Misfit;
use crate::invoke::Invoke as _;

/// A module, if it has been imported.
pub(crate) fn imported<'py>(name: &Bound<'py, PyString>) -> Option<Bound<'py, PyAny>> {
    static MODULES: PyOnceLock<Py<PyDict>> = PyOnceLock::new();
    let modules = MODULES.import(name.py(), "sys", "modules").ok()?;
    modules.get_item(name).ok()?
}

pub(crate) struct Torch {
    module: Py<PyAny>,
    tensor: Py<PyType>,
    exchange: Option<Exchange>,
    increment_version: Option<Py<PyAny>>,
    has_started_cuda: AtomicBool,
}

impl Torch {
    pub(crate) fn imported(py: Python<'_>) -> Option<Arc<Self>> {
        static KNOWN: Mutex<Option<Arc<Torch>>> = Mutex::new(None);
        let module = imported(intern!(py, "torch"))?;
        let known = KNOWN.lock().clone();
        if let Some(known) = known.filter(|it| it.module.is(&module)) {
            return Some(known);
        }
        // Another thread may be partway through importing it, and `autograd` comes late in that.
        let tensor = module.getattr("Tensor").ok()?.cast_into::<PyType>().ok()?;
        let path = ["autograd", "graph", "increment_version"];
        let increment_version = path
            .iter()
            .try_fold(module.clone(), |it, name| it.getattr(name))
            .ok();
        let torch = Arc::new(Self {
            module: module.unbind(),
            exchange: Exchange::of(&tensor),
            tensor: tensor.unbind(),
            increment_version: increment_version.map(Bound::unbind),
            has_started_cuda: false.into(),
        });
        if torch.increment_version.is_some() {
            let earlier = KNOWN.lock().replace(torch.clone());
            drop(earlier);
        }
        Some(torch)
    }

    pub(crate) fn is_tensor(&self, object: &Bound<'_, PyAny>) -> bool {
        let class = self.tensor.bind(object.py());
        object.get_type().is_subclass(class).unwrap_or(false)
    }

    /// Refuses what DLPack cannot say of a tensor.
    pub(crate) fn check(&self, tensor: &Bound<'_, PyAny>, is_written: bool) -> Result<(), Misfit> {
        let py = tensor.py();
        if tensor
            .invoke_method(intern!(py, "is_neg"), ())?
            .is_truthy()?
        {
            let problem =
                "was given a tensor whose memory holds its values negated. Call `.resolve_neg()`";
            return Err(Misfit::Value(problem.to_owned()));
        }
        if is_written
            && tensor.getattr(intern!(py, "requires_grad"))?.is_truthy()?
            && self
                .module
                .bind(py)
                .invoke_method("is_grad_enabled", ())?
                .is_truthy()?
        {
            return Err(Misfit::Value(
                "is read_write, but its tensor requires a gradient, and autograd cannot follow a launch. Make an \
                 operator with `tripod.torch`, or launch under `torch.no_grad()`"
                    .to_owned(),
            ));
        }
        Ok(())
    }

    /// It orders no streams, since the launch goes on the current one.
    pub(crate) fn export(
        &self,
        tensor: &Bound<'_, PyAny>,
        place: Option<Place>,
    ) -> PyResult<Managed> {
        match self.exchange {
            Some(exchange) => exchange.export(tensor),
            None => {
                let stream = matches!(place, Some(Place::Cuda(_))).then_some(-1);
                Managed::request(
                    &tensor.invoke_method(intern!(tensor.py(), "detach"), ())?,
                    stream,
                )
            }
        }
    }

    /// A tensor keeps its shape when its storage is shrunk.
    pub(crate) fn check_storage(tensor: &Bound<'_, PyAny>, end: usize) -> Result<(), Misfit> {
        let py = tensor.py();
        let storage = tensor.invoke_method(intern!(py, "untyped_storage"), ())?;
        let ask = |name| storage.invoke_method(name, ())?.extract::<usize>();
        let (start, bytes) = (ask(intern!(py, "data_ptr"))?, ask(intern!(py, "nbytes"))?);
        match end <= start.saturating_add(bytes) {
            true => Ok(()),
            false => Err(Misfit::Value(format!(
                "was given a tensor that is larger than its storage of {bytes} bytes"
            ))),
        }
    }

    /// Tells autograd, so that it refuses to use a saved tensor that has been overwritten.
    pub(crate) fn note_write(&self, tensor: &Bound<'_, PyAny>) {
        if let Some(increment) = &self.increment_version {
            // It fails only for a tensor of inference mode, which has no version and is never saved.
            let _ = increment.bind(tensor.py()).invoke((tensor,), None);
        }
    }

    /// Its current stream on a GPU, unless it has not started CUDA, which asking would do.
    pub(crate) fn current_stream(&self, py: Python<'_>, index: i32) -> PyResult<Option<usize>> {
        let cuda = || self.module.bind(py).getattr(intern!(py, "cuda"));
        if !self.has_started_cuda.load(Relaxed) {
            let has_started = cuda().and_then(|it| {
                it.invoke_method(intern!(py, "is_initialized"), ())?
                    .is_truthy()
            });
            if !has_started.unwrap_or(false) {
                return Ok(None);
            }
            self.has_started_cuda.store(true, Relaxed);
        }
        let quickly = self
            .exchange
            .and_then(|it| it.current_stream(py, Place::Cuda(index)));
        let slowly = || {
            let stream = cuda()?.invoke_method(intern!(py, "current_stream"), (index,))?;
            stream.getattr(intern!(py, "cuda_stream"))?.extract()
        };
        quickly.unwrap_or_else(slowly).map(Some)
    }
}
