//! Another library's array, as the buffer protocol or DLPack describes it.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_int};
use std::fmt;
use std::marker::PhantomData;

use pyo3::ffi;
use pyo3::prelude::*;
use smallvec::SmallVec;
use tripod::Scalar;

use crate::dlpack::Place;
use crate::invoke::Invoke as _;

pub(crate) type Shape = SmallVec<[usize; 4]>;

/// An array's memory. It is valid while the export that it came from is held.
#[derive(Clone)]
pub(crate) struct Array {
    pub(crate) place: Place,
    pub(crate) address: usize,
    /// The size of its elements together.
    pub(crate) bytes: usize,
    pub(crate) shape: Shape,
    pub(crate) element: Element,
    /// Whether it is in C's order, with no gaps or repeats.
    pub(crate) is_contiguous: bool,
    pub(crate) is_read_only: bool,
}

/// What an array holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Element {
    Number(Class, u32),
    /// Numbers in the other byte order.
    Swapped,
    /// NumPy's structured elements, which only their dtype describes.
    Record,
    Other,
}

/// The kinds of number, with DLPack's codes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Class {
    Int = 0,
    Uint = 1,
    Float = 2,
    Bfloat = 4,
    Complex = 5,
    Bool = 6,
}

impl Element {
    pub(crate) const BYTE: Self = Self::Number(Class::Uint, 1);

    pub(crate) fn of(scalar: Scalar) -> Self {
        let class = match scalar {
            Scalar::F16 | Scalar::F32 | Scalar::F64 => Class::Float,
            Scalar::I16 | Scalar::I32 | Scalar::I64 => Class::Int,
            _ => Class::Uint,
        };
        Self::Number(class, scalar.bytes())
    }

    /// From a format of Python's `struct` module.
    fn parse(format: &[u8], bytes: u32) -> Self {
        let (is_swapped, code) = match format {
            [b'>' | b'!', code @ ..] => (cfg!(target_endian = "little"), code),
            [b'<', code @ ..] => (cfg!(target_endian = "big"), code),
            [b'@' | b'=' | b'^', code @ ..] | code => (false, code),
        };
        let class = match code {
            [b'T', ..] => return Self::Record,
            [b'e' | b'f' | b'd' | b'g'] => Class::Float,
            [b'b' | b'h' | b'i' | b'l' | b'q' | b'n'] => Class::Int,
            [b'B' | b'H' | b'I' | b'L' | b'Q' | b'N'] => Class::Uint,
            [b'Z', _] => Class::Complex,
            [b'?'] => Class::Bool,
            _ => return Self::Other,
        };
        match is_swapped && bytes > 1 {
            true => Self::Swapped,
            false => Self::Number(class, bytes),
        }
    }
}

/// As NumPy and PyTorch name it.
impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (class, bits) = match *self {
            Self::Number(class, bytes) => (class, 8 * bytes),
            Self::Swapped => return f.write_str("numbers in the other byte order"),
            Self::Record => return f.write_str("records"),
            Self::Other => return f.write_str("elements that WGSL has no type for"),
        };
        match class {
            Class::Int => write!(f, "int{bits}"),
            Class::Uint => write!(f, "uint{bits}"),
            Class::Float => write!(f, "float{bits}"),
            Class::Bfloat => write!(f, "bfloat{bits}"),
            Class::Complex => write!(f, "complex{bits}"),
            Class::Bool => f.write_str("bool"),
        }
    }
}

/// Whether `strides` are those of C's order, in which the last is `unit`. The stride of an axis of one
/// element means nothing, and nor does any in an empty array.
pub(crate) fn is_contiguous(
    shape: &[usize],
    strides: impl DoubleEndedIterator<Item = i64>,
    unit: usize,
) -> bool {
    let mut expected = unit as i64;
    let mut axes = shape.iter().rev().zip(strides.rev());
    shape.contains(&0)
        || axes.all(|(&size, stride)| {
            let fits = size == 1 || stride == expected;
            expected = expected.saturating_mul(size as i64);
            fits
        })
}

/// A shape as Python writes it.
pub(crate) fn show(shape: &[usize]) -> String {
    match shape {
        [only] => format!("({only},)"),
        _ => format!(
            "({})",
            Vec::from_iter(shape.iter().map(usize::to_string)).join(", ")
        ),
    }
}

#[inline]
pub(crate) fn has_buffer_protocol(object: &Bound<'_, PyAny>) -> bool {
    // SAFETY: the object is alive, and the GIL is held.
    unsafe { ffi::PyObject_CheckBuffer(object.as_ptr()) != 0 }
}

/// An export by the buffer protocol. It is boxed, because it may point into itself.
///
/// pyo3's own asks for suboffsets, and takes the GIL again to release it, on every launch.
pub(crate) struct View<'py>(Box<ffi::Py_buffer>, PhantomData<Python<'py>>);

impl<'py> View<'py> {
    fn get(object: &Bound<'py, PyAny>, flags: c_int) -> PyResult<Self> {
        let mut view = Box::new(ffi::Py_buffer::new());
        // SAFETY: the object is alive, the GIL is held, and the view is ours to fill.
        match unsafe { ffi::PyObject_GetBuffer(object.as_ptr(), &mut *view, flags) } {
            0 => Ok(Self(view, PhantomData)),
            _ => Err(PyErr::fetch(object.py())),
        }
    }

    /// With the object's shape, strides and format.
    #[inline]
    pub(crate) fn of(object: &Bound<'py, PyAny>) -> PyResult<(Self, Array)> {
        let view = Self::get(object, ffi::PyBUF_RECORDS_RO)?;
        let raw = &*view.0;
        let axes = |start: *mut ffi::Py_ssize_t| match start.is_null() {
            true => &[][..],
            // SAFETY: a shape or strides that is not null has a number for each axis, until it is released.
            false => unsafe { std::slice::from_raw_parts(start, raw.ndim as usize) },
        };
        let format = match raw.format.is_null() {
            true => c"B",
            // SAFETY: it is a C string, until it is released.
            false => unsafe { CStr::from_ptr(raw.format) },
        };
        let shape = Shape::from_iter(axes(raw.shape).iter().map(|&it| it as usize));
        let strides = axes(raw.strides).iter().map(|&it| it as i64);
        let array = Array {
            place: Place::Host,
            address: raw.buf.expose_provenance(),
            bytes: raw.len as usize,
            is_contiguous: is_contiguous(&shape, strides, raw.itemsize as usize),
            shape,
            element: Element::parse(format.to_bytes(), raw.itemsize as u32),
            is_read_only: raw.readonly != 0,
        };
        Ok((view, array))
    }

    /// Calls `work` with the bytes of a contiguous array.
    pub(crate) fn read<T>(
        object: &Bound<'py, PyAny>,
        work: impl FnOnce(&[u8]) -> PyResult<T>,
    ) -> PyResult<T> {
        let view = Self::get(object, ffi::PyBUF_C_CONTIGUOUS)?;
        work(match view.0.len as usize {
            0 => &[],
            // SAFETY: the export keeps that many bytes alive. They are only copied, so a thread that writes
            // them meanwhile gets a mixture of old and new, as it would from NumPy's own copy.
            len => unsafe { std::slice::from_raw_parts(view.0.buf.cast(), len) },
        })
    }

    /// Makes a NumPy array, and calls `work` to fill in its bytes.
    pub(crate) fn fill_new(
        shape: &Bound<'py, PyAny>,
        dtype: &Bound<'py, PyAny>,
        work: impl FnOnce(&mut [u8]) -> PyResult<()>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let array = crate::dtype::numpy(shape.py())?.invoke_method("zeros", (shape, dtype))?;
        let view = Self::get(&array, ffi::PyBUF_C_CONTIGUOUS | ffi::PyBUF_WRITABLE)?;
        work(match view.0.len as usize {
            0 => &mut [],
            // SAFETY: the export keeps that many bytes alive, and nothing else has the array yet.
            len => unsafe { std::slice::from_raw_parts_mut(view.0.buf.cast(), len) },
        })?;
        Ok(array)
    }
}

impl Drop for View<'_> {
    fn drop(&mut self) {
        // SAFETY: it was filled in once, and its lifetime shows that the GIL is held.
        unsafe { ffi::PyBuffer_Release(&mut *self.0) }
    }
}
