//! DLPack: the structs of `dlpack.h` 1.3, and where an array is.

mod export;
mod import;

use std::ffi::{CStr, c_int, c_void};
use std::fmt;

pub(crate) use export::export;
pub(crate) use import::{Exchange, Managed};
use pyo3::prelude::*;
use pyo3::{ffi, intern};

use crate::invoke::Invoke as _;

const VERSION: Version = Version { major: 1, minor: 3 };
const READ_ONLY: u64 = 1;
const IS_COPIED: u64 = 2;
const VERSIONED: &CStr = c"dltensor_versioned";
const LEGACY: &CStr = c"dltensor";

/// The legacy default stream, which DLPack does not let 0 stand for.
pub(crate) const DEFAULT_STREAM: usize = 1;

#[repr(C)]
#[derive(Clone, Copy)]
struct Version {
    major: u32,
    minor: u32,
}

#[repr(C)]
struct Tensor {
    data: *mut c_void,
    device_type: i32,
    device_id: i32,
    ndim: i32,
    data_type: DataType,
    shape: *mut i64,
    strides: *mut i64,
    byte_offset: u64,
}

#[repr(C)]
#[derive(Clone, Copy)]
struct DataType {
    code: u8,
    bits: u8,
    lanes: u16,
}

#[repr(C)]
struct Legacy {
    tensor: Tensor,
    context: *mut c_void,
    deleter: Option<unsafe extern "C" fn(*mut Self)>,
}

#[repr(C)]
struct Versioned {
    version: Version,
    context: *mut c_void,
    deleter: Option<unsafe extern "C" fn(*mut Self)>,
    flags: u64,
    tensor: Tensor,
}

/// The table behind `__dlpack_c_exchange_api__`. Its functions return 0, or set a Python exception.
#[repr(C)]
struct ExchangeApi {
    version: Version,
    older: *const Self,
    allocate: *const c_void,
    export: Option<unsafe extern "C" fn(*mut ffi::PyObject, *mut *mut Versioned) -> c_int>,
    import: *const c_void,
    borrow: *const c_void,
    current_stream: Option<unsafe extern "C" fn(i32, i32, *mut *mut c_void) -> c_int>,
}

/// Where memory is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Place {
    Host,
    Cuda(i32),
    /// CUDA's managed memory, which every GPU can use.
    Managed,
    Other(i32),
}

impl Place {
    fn new(device_type: i32, id: i32) -> Self {
        match device_type {
            // Pinned memory, for CUDA or for ROCm, is the host's.
            1 | 3 | 11 => Self::Host,
            2 => Self::Cuda(id),
            13 => Self::Managed,
            other => Self::Other(other),
        }
    }

    /// Its type of device and its index.
    pub(crate) fn code(self) -> (i32, i32) {
        match self {
            Self::Host => (1, 0),
            Self::Cuda(id) => (2, id),
            Self::Managed => (13, 0),
            Self::Other(code) => (code, 0),
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Host => f.write_str("in the host's memory"),
            Self::Cuda(id) => write!(f, "on cuda:{id}"),
            Self::Managed => f.write_str("in CUDA's managed memory"),
            Self::Other(code) => write!(f, "on a device of DLPack's type {code}"),
        }
    }
}

/// Where an object says that it is, if it has `__dlpack_device__`.
pub(crate) fn place_of(object: &Bound<'_, PyAny>) -> PyResult<Option<Place>> {
    let Some(method) = object.getattr_opt(intern!(object.py(), "__dlpack_device__"))? else {
        return Ok(None);
    };
    let (device_type, id) = method.invoke((), None)?.extract()?;
    Ok(Some(Place::new(device_type, id)))
}
