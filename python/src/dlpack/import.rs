//! Takes an array from a DLPack producer.
#![allow(unsafe_code)]

use std::ptr::{NonNull, null_mut};

use pyo3::exceptions::{PyBufferError, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyDict};
use pyo3::{ffi, intern};

use super::{DataType, ExchangeApi, Legacy, Place, Tensor, Versioned};
use super::{IS_COPIED, LEGACY, READ_ONLY, VERSION, VERSIONED};
use crate::array::{Array, Class, Element, Shape, is_contiguous};
use crate::error::{Misfit, type_name};
use crate::invoke::Invoke as _;

/// No system maps the first page. A tensor with no memory has an address there.
const FIRST_ADDRESS: usize = 4096;

/// A producer's tensor, which this owns. Drop it with the GIL held, since some deleters need that.
pub(crate) struct Managed(Pointer);

enum Pointer {
    Legacy(NonNull<Legacy>),
    Versioned(NonNull<Versioned>),
}

// SAFETY: DLPack lets any thread read the struct and call its deleter.
unsafe impl Send for Managed {}

impl Drop for Managed {
    fn drop(&mut self) {
        // SAFETY: this is its only owner. The deleter keeps its place in every version.
        unsafe {
            match self.0 {
                Pointer::Legacy(it) => (*it.as_ptr()).deleter.map(|delete| delete(it.as_ptr())),
                Pointer::Versioned(it) => (*it.as_ptr()).deleter.map(|delete| delete(it.as_ptr())),
            }
        };
    }
}

impl Managed {
    /// Calls `__dlpack__`. The producer makes `stream` wait for its own work on the array, unless that is -1.
    pub(crate) fn request(object: &Bound<'_, PyAny>, stream: Option<isize>) -> PyResult<Self> {
        let py = object.py();
        let (method, options) = (object.getattr(intern!(py, "__dlpack__"))?, PyDict::new(py));
        if let Some(stream) = stream {
            options.set_item(intern!(py, "stream"), stream)?;
        }
        let max_version = intern!(py, "max_version");
        options.set_item(max_version, (VERSION.major, VERSION.minor))?;
        let result = match method.invoke((), Some(&options)) {
            // A producer from before DLPack 1.0.
            Err(error) if error.is_instance_of::<PyTypeError>(py) => {
                options.del_item(max_version)?;
                method.invoke((), Some(&options))
            }
            result => result,
        }?;
        let refusal = || {
            let given = type_name(&result);
            PyBufferError::new_err(format!(
                "`__dlpack__` returned {given}, and not an unused DLPack capsule"
            ))
        };
        let capsule = result.cast::<PyCapsule>().map_err(|_| refusal())?;
        let (pointer, used) = if capsule.is_valid_checked(Some(VERSIONED)) {
            let pointer = capsule.pointer_checked(Some(VERSIONED))?;
            (
                Pointer::Versioned(pointer.cast()),
                c"used_dltensor_versioned",
            )
        } else {
            let pointer = capsule
                .pointer_checked(Some(LEGACY))
                .map_err(|_| refusal())?;
            (Pointer::Legacy(pointer.cast()), c"used_dltensor")
        };
        // SAFETY: the capsule is alive, and the name is static. With it, the capsule no longer owns the tensor.
        match unsafe { ffi::PyCapsule_SetName(capsule.as_ptr(), used.as_ptr()) } {
            0 => Ok(Self(pointer)),
            _ => Err(PyErr::fetch(py)),
        }
    }

    fn tensor(&self) -> Result<(&Tensor, u64), Misfit> {
        // SAFETY: it lives until `self` is dropped. Only the version is read before that is known.
        unsafe {
            match self.0 {
                Pointer::Legacy(it) => Ok((&it.as_ref().tensor, 0)),
                Pointer::Versioned(it) => match (*it.as_ptr()).version.major {
                    major if major == VERSION.major => Ok((&it.as_ref().tensor, it.as_ref().flags)),
                    major => Err(Misfit::Type(format!(
                        "was given an array of DLPack {major}, and Tripod knows only DLPack {}",
                        VERSION.major
                    ))),
                },
            }
        }
    }

    pub(crate) fn array(&self) -> Result<Array, Misfit> {
        let (tensor, flags) = self.tensor()?;
        let malformed =
            || Misfit::Value("was given a DLPack tensor whose shape is not valid".to_owned());
        let count = usize::try_from(tensor.ndim).map_err(|_| malformed())?;
        let axes = |start: *mut i64| match start.is_null() {
            true => &[][..],
            // SAFETY: a shape or strides that is not null has a number for each axis.
            false => unsafe { std::slice::from_raw_parts(start, count) },
        };
        let sizes = axes(tensor.shape)
            .iter()
            .map(|&it| usize::try_from(it).ok());
        let shape = sizes
            .collect::<Option<Shape>>()
            .filter(|it| it.len() == count);
        let mut shape = shape.ok_or_else(malformed)?;
        // Null strides are C's.
        let is_contiguous = is_contiguous(&shape, axes(tensor.strides).iter().copied(), 1);
        let DataType { code, bits, lanes } = tensor.data_type;
        if lanes != 1 {
            shape.push(lanes.into());
        }
        let classes = [
            Class::Int,
            Class::Uint,
            Class::Float,
            Class::Bfloat,
            Class::Complex,
            Class::Bool,
        ];
        let class = classes
            .into_iter()
            .find(|&it| it as u8 == code && bits % 8 == 0);
        let bytes = shape
            .iter()
            .try_fold(usize::from(bits / 8), |all, &it| all.checked_mul(it));
        let address = usize::try_from(tensor.byte_offset).ok();
        let address = address.and_then(|it| it.checked_add(tensor.data.expose_provenance()));
        let (address, bytes) = address.zip(bytes).ok_or_else(malformed)?;
        address.checked_add(bytes).ok_or_else(malformed)?;
        if bytes > 0 && (tensor.data.is_null() || address < FIRST_ADDRESS) {
            return Err(Misfit::Value(
                "was given a tensor that has no memory".to_owned(),
            ));
        }
        Ok(Array {
            place: Place::new(tensor.device_type, tensor.device_id),
            address,
            bytes,
            shape,
            element: class.map_or(Element::Other, |it| Element::Number(it, (bits / 8).into())),
            is_contiguous,
            // What is written to a copy would be lost.
            is_read_only: flags & (READ_ONLY | IS_COPIED) != 0,
        })
    }
}

/// A library's C functions for DLPack, which save the microseconds of `__dlpack__`.
#[derive(Clone, Copy)]
pub(crate) struct Exchange(&'static ExchangeApi);

// SAFETY: the table is constant.
unsafe impl Send for Exchange {}
// SAFETY: as above.
unsafe impl Sync for Exchange {}

impl Exchange {
    /// That of an array's class, if it has one in a version that is known.
    pub(crate) fn of(class: &Bound<'_, PyAny>) -> Option<Self> {
        let capsule = class.getattr("__dlpack_c_exchange_api__").ok()?;
        let pointer = capsule
            .cast::<PyCapsule>()
            .ok()?
            .pointer_checked(Some(c"dlpack_exchange_api"));
        let table = pointer.ok()?.cast::<ExchangeApi>().as_ptr();
        // SAFETY: DLPack has the table live as long as the process, and start with its version.
        let table = unsafe { ((*table).version.major == VERSION.major).then(|| &*table) }?;
        Some(Self(table))
    }

    /// Exports an instance of the class, and orders no streams.
    pub(crate) fn export(self, object: &Bound<'_, PyAny>) -> PyResult<Managed> {
        let mut tensor = null_mut();
        // SAFETY: the object is alive, the GIL is held, and the other pointer is to a local.
        let code = self
            .0
            .export
            .map(|it| unsafe { it(object.as_ptr(), &mut tensor) });
        match NonNull::new(tensor) {
            Some(tensor) if code == Some(0) => Ok(Managed(Pointer::Versioned(tensor))),
            _ => Err(PyErr::fetch(object.py())),
        }
    }

    /// The library's current stream on a GPU, unless it has no way to tell.
    pub(crate) fn current_stream(self, py: Python<'_>, place: Place) -> Option<PyResult<usize>> {
        let (function, (device_type, id), mut stream) =
            (self.0.current_stream?, place.code(), null_mut());
        // SAFETY: the GIL is held, and the pointer is to a local.
        Some(match unsafe { function(device_type, id, &mut stream) } {
            0 => Ok(stream.expose_provenance()),
            _ => Err(PyErr::fetch(py)),
        })
    }
}
