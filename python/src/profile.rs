//! `Profile`: a context manager round the profiler, and then its results.

use std::io::Write as _;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use tripod_atomic_file::AtomicFile;

use crate::device::{Opened, execution_name};
use crate::error::Error;

/// The times of a device's work inside a `with` block. It prints as a table.
#[pyclass(module = "tripod", frozen)]
pub(crate) struct Profile {
    device: &'static Opened,
    has_started: AtomicBool,
    running: Mutex<Option<tripod::Profiler>>,
    result: OnceLock<tripod::Profile>,
}

impl Profile {
    pub(crate) fn new(device: &'static Opened) -> Self {
        Self {
            device,
            has_started: false.into(),
            running: Mutex::default(),
            result: OnceLock::new(),
        }
    }

    fn result(&self) -> PyResult<&tripod::Profile> {
        let too_soon = || Error::new_err("a profile has its results only after its `with` block");
        self.result.get().ok_or_else(too_soon)
    }
}

impl Drop for Profile {
    fn drop(&mut self) {
        if self.device.is_orphaned() {
            std::mem::forget(self.running.get_mut().take());
        }
    }
}

#[pymethods]
impl Profile {
    fn __enter__(this: Bound<'_, Self>) -> PyResult<Bound<'_, Self>> {
        let profile = this.get();
        if profile.has_started.swap(true, Ordering::Relaxed) {
            return Err(Error::new_err(
                "a profile is used once; call `device.profile()` again",
            ));
        }
        let profiler = profile
            .device
            .run(this.py(), || profile.device.inner.profiler())?;
        *profile.running.lock() = Some(profiler);
        Ok(this)
    }

    #[pyo3(signature = (kind, _error, _traceback, /))]
    fn __exit__(
        &self,
        kind: &Bound<'_, PyAny>,
        _error: &Bound<'_, PyAny>,
        _traceback: &Bound<'_, PyAny>,
    ) -> PyResult<()> {
        let finish = || {
            let running = self.running.lock().take();
            running.map(tripod::Profiler::finish).transpose()
        };
        match self.device.run(kind.py(), finish) {
            Ok(Some(profile)) => _ = self.result.set(profile),
            // The block's own exception says more.
            Err(error) if kind.is_none() => return Err(error),
            _ => {}
        }
        Ok(())
    }

    /// The totals of each kernel and each kind of copy, the largest time first.
    #[getter]
    fn rows<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        let rows = self.result()?.rows().iter().map(|row| ProfileRow {
            name: row.name.clone(),
            label: row.label.clone(),
            execution: row.execution.as_ref().map(execution_name),
            calls: row.calls,
            total: row.total.as_secs_f64(),
            longest: row.longest.as_secs_f64(),
            bytes: row.bytes,
        });
        PyTuple::new(py, rows)
    }

    /// The sum of the rows' times, in seconds.
    #[getter]
    fn device_time(&self) -> PyResult<f64> {
        Ok(self.result()?.device_time().as_secs_f64())
    }

    /// How long the block took by the host's clock, in seconds.
    #[getter]
    fn host_time(&self) -> PyResult<f64> {
        Ok(self.result()?.host_time().as_secs_f64())
    }

    /// Saves the timeline as JSON, for Perfetto.
    fn save_trace(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        let profile = self.result()?;
        let saved = py.detach(|| {
            let mut file = AtomicFile::create(&path)?;
            file.write_all(profile.trace_json().as_bytes())?;
            file.commit()
        });
        let explain = |it: std::io::Error| {
            std::io::Error::new(it.kind(), format!("cannot write {}: {it}", path.display()))
        };
        Ok(saved.map_err(explain)?)
    }

    fn __repr__(&self) -> String {
        match self.result.get() {
            Some(profile) => profile.to_string(),
            None => format!(
                "<tripod.Profile of {}, with no results yet>",
                self.device.name()
            ),
        }
    }
}

/// The totals of one kernel, or of one kind of copy such as "(write)". Times are in seconds.
#[pyclass(module = "tripod", frozen, get_all)]
pub(crate) struct ProfileRow {
    name: String,
    /// The name, and what tells it from other kernels of that name.
    label: String,
    /// "native" or "interpreted", or None for a copy.
    execution: Option<&'static str>,
    calls: u64,
    total: f64,
    longest: f64,
    /// The bytes that it copied or filled.
    bytes: u64,
}

#[pymethods]
impl ProfileRow {
    fn __repr__(&self) -> String {
        format!(
            "<tripod.ProfileRow {}: calls={}, total={}>",
            self.label, self.calls, self.total
        )
    }
}
