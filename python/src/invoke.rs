//! Calls into Python that cannot abort the process at its exit. Use them in place of pyo3's.
//!
//! Whatever is called may release the GIL. Before Python 3.14, a daemon thread that takes it back while the
//! interpreter exits is ended by `pthread_exit`, and unwinding through Rust's frames then aborts. These park
//! the thread instead, as later Pythons do.
#![allow(unsafe_code)]

use std::hint::black_box;
use std::mem::transmute;
use std::ptr::null_mut;

use pyo3::BoundObject as _;
use pyo3::ffi::{self, PyObject};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString, PyTuple};

type Plain = unsafe extern "C" fn(*mut PyObject, *mut PyObject, *mut PyObject) -> *mut PyObject;
type Unwinding =
    unsafe extern "C-unwind" fn(*mut PyObject, *mut PyObject, *mut PyObject) -> *mut PyObject;

struct ParkOnUnwind;

impl Drop for ParkOnUnwind {
    fn drop(&mut self) {
        loop {
            std::thread::park();
        }
    }
}

pub(crate) trait Invoke<'py> {
    fn invoke(
        &self,
        arguments: impl IntoPyObject<'py, Target = PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>>;

    fn invoke_method(
        &self,
        name: impl IntoPyObject<'py, Target = PyString>,
        arguments: impl IntoPyObject<'py, Target = PyTuple>,
    ) -> PyResult<Bound<'py, PyAny>>;
}

impl<'py> Invoke<'py> for Bound<'py, PyAny> {
    fn invoke(
        &self,
        arguments: impl IntoPyObject<'py, Target = PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let arguments = arguments.into_pyobject(self.py()).map_err(Into::into)?;
        let keywords = keywords.map_or(null_mut(), Bound::as_ptr);
        // SAFETY: the two ABIs differ only in unwinding. `black_box` hides that pyo3 declares it not to.
        let call = unsafe { transmute::<Plain, Unwinding>(black_box(ffi::PyObject_Call)) };
        let guard = ParkOnUnwind;
        // SAFETY: the GIL is held, and these are a live object, a tuple, and a dict or null.
        let result = unsafe { call(self.as_ptr(), arguments.as_ptr(), keywords) };
        std::mem::forget(guard);
        // SAFETY: it returns a new reference, or null with an exception set.
        unsafe { Bound::from_owned_ptr_or_err(self.py(), result) }
    }

    fn invoke_method(
        &self,
        name: impl IntoPyObject<'py, Target = PyString>,
        arguments: impl IntoPyObject<'py, Target = PyTuple>,
    ) -> PyResult<Bound<'py, PyAny>> {
        self.getattr(name)?.invoke(arguments, None)
    }
}
