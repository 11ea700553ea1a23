//! Gives an array to a DLPack consumer.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::ptr::{NonNull, null_mut, with_exposed_provenance_mut};

use pyo3::exceptions::PyBufferError;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use super::{DataType, IS_COPIED, LEGACY, Legacy, Tensor, VERSION, VERSIONED, Versioned};
use crate::array::{Array, Element};

/// One of DLPack's two structs, first so that its address is the whole's, and what it points to.
#[repr(C)]
struct Exported<H> {
    header: H,
    _axes: Vec<i64>,
    _owner: Box<dyn Send>,
}

/// # Safety
/// `header` starts a boxed [`Exported`], which is not used again.
unsafe extern "C" fn delete<H>(header: *mut H) {
    // SAFETY: the caller's promise.
    drop(unsafe { Box::from_raw(header.cast::<Exported<H>>()) });
}

/// A consumer renames the capsule, and calls the deleter itself.
///
/// # Safety
/// `capsule` is one that [`export`] made, and is being destroyed.
unsafe extern "C" fn delete_unless_used(capsule: *mut ffi::PyObject) {
    // SAFETY: a capsule that still has its first name owns the struct that the name stands for.
    unsafe {
        if ffi::PyCapsule_IsValid(capsule, VERSIONED.as_ptr()) != 0 {
            delete::<Versioned>(ffi::PyCapsule_GetPointer(capsule, VERSIONED.as_ptr()).cast());
        } else if ffi::PyCapsule_IsValid(capsule, LEGACY.as_ptr()) != 0 {
            delete::<Legacy>(ffi::PyCapsule_GetPointer(capsule, LEGACY.as_ptr()).cast());
        }
    }
}

fn boxed<H>(header: H, axes: Vec<i64>, owner: Box<dyn Send>) -> NonNull<c_void> {
    let exported = Exported {
        header,
        _axes: axes,
        _owner: owner,
    };
    NonNull::from(Box::leak(Box::new(exported))).cast()
}

/// A capsule for a contiguous array. `owner` keeps it alive, and may be dropped on any thread, without the GIL.
pub(crate) fn export<'py>(
    py: Python<'py>,
    array: &Array,
    owner: Box<dyn Send>,
    is_versioned: bool,
    is_copy: bool,
) -> PyResult<Bound<'py, PyCapsule>> {
    let (Element::Number(class, bytes @ ..=16), count) = (array.element, array.shape.len()) else {
        let message = format!("DLPack has no type for {}; use `.numpy()`", array.element);
        return Err(PyBufferError::new_err(message));
    };
    // The shape, and then the strides.
    let mut axes = Vec::from_iter(array.shape.iter().map(|&it| it as i64));
    let after = |axis: usize| array.shape[axis + 1..].iter().product::<usize>() as i64;
    axes.extend((0..count).map(after));
    let ((device_type, device_id), shape) = (array.place.code(), axes.as_mut_ptr());
    let tensor = Tensor {
        data: with_exposed_provenance_mut(array.address),
        device_type,
        device_id,
        ndim: count as i32,
        data_type: DataType {
            code: class as u8,
            bits: 8 * bytes as u8,
            lanes: 1,
        },
        shape,
        strides: shape.wrapping_add(count),
        byte_offset: 0,
    };
    let (pointer, name) = if is_versioned {
        let header = Versioned {
            version: VERSION,
            context: null_mut(),
            deleter: Some(delete),
            flags: if is_copy { IS_COPIED } else { 0 },
            tensor,
        };
        (boxed(header, axes, owner), VERSIONED)
    } else {
        let header = Legacy {
            tensor,
            context: null_mut(),
            deleter: Some(delete),
        };
        (boxed(header, axes, owner), LEGACY)
    };
    // SAFETY: the pointer is to the struct that the name stands for, and the destructor frees it at most once.
    unsafe {
        PyCapsule::new_with_pointer_and_destructor(py, pointer, name, Some(delete_unless_used))
    }
}
