//! `Buffer`: memory that a device owns, with a shape and a dtype.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use pyo3::exceptions::{PyBufferError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyTuple};
use tripod::{SharedBuffer, Stream, ViewMut};

use crate::array::{Array, Element, Shape, View, show};
use crate::device::{Device, Opened};
use crate::dlpack::{self, DEFAULT_STREAM, Place};
use crate::invoke::Invoke as _;
use crate::{dtype, streams};

/// A buffer's memory, which its DLPack exports share. It has no Python object, so any thread may drop it.
pub(crate) struct Storage {
    pub(crate) device: &'static Opened,
    /// It is padded to whole words.
    memory: SharedBuffer<u8>,
    pub(crate) bytes: usize,
    /// Known once it has been exported.
    address: OnceLock<usize>,
}

impl Storage {
    fn new(device: &'static Opened, stream: &Stream, bytes: usize) -> tripod::Result<Self> {
        device.reclaim()?;
        let padded = bytes.checked_next_multiple_of(4).unwrap_or(bytes);
        Ok(Self {
            device,
            memory: stream.alloc(padded)?.into_shared(),
            bytes,
            address: OnceLock::new(),
        })
    }

    pub(crate) fn view(&self) -> tripod::Result<ViewMut<'_, u8>> {
        self.memory.slice_mut(..self.bytes)
    }

    /// Its addresses, if another library can know them.
    pub(crate) fn exported(&self) -> Option<Range<usize>> {
        self.address.get().map(|&start| start..start + self.bytes)
    }

    fn write(&self, stream: &Stream, data: &[u8]) -> tripod::Result<()> {
        let (words, rest) = data.split_at(data.len() / 4 * 4);
        stream.write(self.memory.slice_mut(..words.len())?, words)?;
        if rest.is_empty() {
            return Ok(());
        }
        let mut last = [0; 4];
        last[..rest.len()].copy_from_slice(rest);
        stream.write(self.memory.slice_mut(words.len()..)?, &last)
    }

    fn read(&self, stream: &Stream, data: &mut [u8]) -> tripod::Result<()> {
        let (words, rest) = data.split_at_mut(data.len() / 4 * 4);
        stream.read(self.memory.slice(..words.len())?, words)?;
        if !rest.is_empty() {
            let mut last = [0; 4];
            stream.read(self.memory.slice(words.len()..)?, &mut last)?;
            rest.copy_from_slice(&last[..rest.len()]);
        }
        Ok(())
    }

    /// Its address, once `stream` has been put after every earlier use.
    fn lend(&self, stream: &Stream) -> tripod::Result<usize> {
        let buffers = [self.memory.view_mut().into()];
        let address = match self.device.place {
            Some(Place::Host) => {
                tripod::cpu::interop::lend(stream, buffers, |[it]| it.expose_provenance())
            }
            _ => tripod::cuda::interop::lend(stream, buffers, |_, [it]| it.address as usize),
        }?;
        Ok(*self.address.get_or_init(|| address))
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        if self.device.is_orphaned() {
            std::mem::forget(self.memory.clone());
        } else if self.address.get().is_some() && self.device.place != Some(Place::Host) {
            // A consumer calls the deleter when it has queued its last work, not when that is done.
            self.device.returned.lock().push(self.memory.clone());
        }
    }
}

/// An array in a device's own memory, from `Device.upload` or `Device.zeros`.
#[pyclass(module = "tripod", frozen)]
pub(crate) struct Buffer {
    pub(crate) storage: Arc<Storage>,
    /// Its place and address are filled in only for an export.
    pub(crate) array: Array,
    #[pyo3(get)]
    pub(crate) dtype: Py<PyAny>,
    #[pyo3(get)]
    device: Py<Device>,
}

/// `object` as a contiguous NumPy array.
fn on_host<'py>(object: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    let py = object.py();
    if let Some(place) = dlpack::place_of(object)
        .ok()
        .flatten()
        .filter(|it| *it != Place::Host)
    {
        let message = format!(
            "a buffer is filled from the host, but the array is {place}. Copy it to the host first"
        );
        return Err(PyValueError::new_err(message));
    }
    let (numpy, mut object) = (dtype::numpy(py)?, object.clone());
    // `asarray` would take it for a single object.
    if object.hasattr("__dlpack__")? && !object.hasattr("__array__")? {
        object = numpy.invoke_method("from_dlpack", (object,))?;
    }
    numpy.invoke_method("asarray", (object, py.None(), "C"))
}

fn shape_of(array: &Bound<'_, PyAny>) -> PyResult<Shape> {
    Ok(array.getattr("shape")?.extract::<Vec<usize>>()?.into())
}

impl Buffer {
    fn new(device: &Bound<'_, Device>, shape: Shape, dtype: Bound<'_, PyAny>) -> PyResult<Self> {
        let (py, opened, element) = (device.py(), device.get().0, dtype::element(&dtype)?);
        if matches!(element, Element::Swapped | Element::Other)
            || dtype.getattr("hasobject")?.is_truthy()?
        {
            let message =
                format!("a buffer holds numbers or records in the native byte order, not {dtype}");
            return Err(PyTypeError::new_err(message));
        }
        let size: usize = dtype.getattr("itemsize")?.extract()?;
        // As in NumPy, the other axes must fit even if one is empty.
        let room = shape
            .iter()
            .try_fold(size.max(1), |all, &it| all.checked_mul(it.max(1)));
        if room.is_none_or(|it| it > isize::MAX as usize) {
            return Err(PyValueError::new_err(format!(
                "a buffer of shape {} is too large",
                show(&shape)
            )));
        }
        let bytes = size * shape.iter().product::<usize>();
        let storage = opened.on_stream(py, |it| Storage::new(opened, &it.stream, bytes))?;
        Ok(Self {
            storage: Arc::new(storage),
            array: Array {
                place: Place::Host,
                address: 0,
                bytes,
                shape,
                element,
                is_contiguous: true,
                is_read_only: false,
            },
            dtype: dtype.unbind(),
            device: device.clone().unbind(),
        })
    }

    pub(crate) fn upload(device: &Bound<'_, Device>, array: &Bound<'_, PyAny>) -> PyResult<Self> {
        let array = on_host(array)?;
        let buffer = Self::new(device, shape_of(&array)?, array.getattr("dtype")?)?;
        buffer.write(&array).map(|()| buffer)
    }

    pub(crate) fn zeros(
        device: &Bound<'_, Device>,
        shape: &Bound<'_, PyAny>,
        dtype: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<Self> {
        let new_dtype = dtype::numpy(device.py())?.getattr("dtype")?;
        let dtype = dtype.map_or_else(
            || new_dtype.call1(("float32",)),
            |it| new_dtype.call1((it,)),
        )?;
        let sizes = shape
            .extract()
            .map(|it| vec![it])
            .or_else(|_: PyErr| shape.extract::<Vec<i64>>());
        let sizes = sizes.map_err(|_| {
            PyTypeError::new_err(format!(
                "a shape is an integer or a tuple of them, not {shape:?}"
            ))
        })?;
        let sizes = sizes
            .into_iter()
            .map(|it| usize::try_from(it).ok())
            .collect::<Option<Shape>>();
        let mut sizes = sizes.ok_or_else(|| {
            PyValueError::new_err(format!("the shape {shape} has a negative size"))
        })?;
        // A vector's dtype adds an axis, as in `np.zeros`.
        sizes.extend(shape_of(&dtype)?);
        Self::new(device, sizes, dtype.getattr("base")?)
    }

    fn place(&self) -> PyResult<Place> {
        let device = self.storage.device;
        let refusal = || {
            PyBufferError::new_err(format!(
                "{} cannot share its memory; copy it with `.numpy()`",
                device.name()
            ))
        };
        device.place.ok_or_else(refusal)
    }
}

#[pymethods]
impl Buffer {
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, &self.array.shape)
    }

    #[getter]
    fn nbytes(&self) -> usize {
        self.storage.bytes
    }

    fn __len__(&self) -> PyResult<usize> {
        let first = self.array.shape.first().copied();
        first.ok_or_else(|| PyTypeError::new_err("a buffer of shape () has no length"))
    }

    /// Waits for the work on it, and returns a copy.
    fn numpy<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let storage = &self.storage;
        View::fill_new(self.shape(py)?.as_any(), self.dtype.bind(py), |data| {
            storage
                .device
                .on_stream(py, |it| storage.read(&it.stream, data))
        })
    }

    /// Copies in an array of the same shape and dtype. The array is free to change once this returns.
    fn write(&self, array: &Bound<'_, PyAny>) -> PyResult<()> {
        let (py, array, storage) = (array.py(), on_host(array)?, &self.storage);
        let (dtype, shape) = (array.getattr("dtype")?, shape_of(&array)?);
        if !dtype.eq(&self.dtype)? {
            return Err(PyTypeError::new_err(format!(
                "the buffer holds {}, and the array {dtype}",
                self.dtype
            )));
        }
        if shape != self.array.shape {
            let (own, given) = (show(&self.array.shape), show(&shape));
            return Err(PyValueError::new_err(format!(
                "the buffer has shape {own}, and the array {given}"
            )));
        }
        View::read(&array, |data| {
            storage
                .device
                .on_stream(py, |it| storage.write(&it.stream, data))
        })
    }

    #[pyo3(signature = (dtype = None, copy = None))]
    fn __array__<'py>(
        &self,
        py: Python<'py>,
        dtype: Option<&Bound<'py, PyAny>>,
        copy: Option<bool>,
    ) -> PyResult<Bound<'py, PyAny>> {
        if copy == Some(false) {
            return Err(PyValueError::new_err(
                "this would copy the buffer; `np.from_dlpack` shares one of `cpu`",
            ));
        }
        dtype::numpy(py)?.invoke_method("asarray", (self.numpy(py)?, dtype))
    }

    fn __dlpack_device__(&self) -> PyResult<(i32, i32)> {
        Ok(self.place()?.code())
    }

    /// Shares its memory, on `cpu` and `cuda`. The consumer's stream waits for the work on it so far.
    #[pyo3(signature = (*, stream = None, max_version = None, dl_device = None, copy = None))]
    fn __dlpack__<'py>(
        &self,
        py: Python<'py>,
        stream: Option<isize>,
        max_version: Option<(u32, u32)>,
        dl_device: Option<(i32, i32)>,
        copy: Option<bool>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        let (place, device, is_copy) = (self.place()?, self.storage.device, copy == Some(true));
        if dl_device.is_some_and(|it| it != place.code()) {
            let message = format!(
                "the buffer is {place}, and DLPack gives it only there; copy it with `.numpy()`"
            );
            return Err(PyBufferError::new_err(message));
        }
        let consumer = match (place, stream) {
            (_, Some(-1)) => None,
            (Place::Cuda(_), None) => Some(DEFAULT_STREAM),
            (Place::Cuda(_), Some(handle @ 0..)) => Some(handle as usize),
            (_, Some(handle)) => {
                return Err(PyValueError::new_err(format!(
                    "{} has no stream {handle}",
                    device.name()
                )));
            }
            (_, None) => None,
        };
        let (storage, address) = device.on_stream(py, |own| {
            let mut storage = self.storage.clone();
            if is_copy {
                storage = Arc::new(Storage::new(device, &own.stream, storage.bytes)?);
                own.stream
                    .copy(&self.storage.memory, storage.memory.view_mut())?;
            }
            let address = storage.lend(&own.stream)?;
            consumer.map_or(Ok(()), |it| streams::hand_over(own, it))?;
            Ok((storage, address))
        })?;
        let array = Array {
            place,
            address,
            ..self.array.clone()
        };
        let is_versioned = max_version.is_some_and(|(major, _)| major >= 1);
        dlpack::export(py, &array, Box::new(storage), is_versioned, is_copy)
    }

    fn __repr__(&self) -> String {
        let (shape, device) = (show(&self.array.shape), self.storage.device.name());
        format!(
            "<tripod.Buffer of {}, shape {shape}, on {device}>",
            self.dtype
        )
    }
}
