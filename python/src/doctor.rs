//! `python -m tripod`, whose one command is the doctor.

use std::ffi::OsString;

use pyo3::prelude::*;

/// Runs the command on `argv`, which lacks the program's name, and returns its exit status.
/// `child_command` starts the same command again.
#[pyfunction]
pub fn _doctor(py: Python<'_>, argv: Vec<OsString>, child_command: Vec<OsString>) -> i32 {
    py.detach(|| tripod_doctor::python_main(&argv, &child_command).into())
}
