//! `Kernel`, and what it knows of its bindings.

use std::path::PathBuf;
use std::sync::Arc;

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyMapping, PyString, PyTuple};
use tripod::{BindingKind, Wgsl};
use tripod_compiler::diagnostic::choices;
use tripod_compiler::layout::Layout;

use crate::call::Call;
use crate::dtype;
use crate::error::{CompileError, Misfit, raise, type_name};
use crate::fit::Fit;
use crate::process::{Fork, released};

/// A checked WGSL compute entry point, which any device can run. Call it with its bindings by name.
#[pyclass(module = "tripod", frozen)]
pub(crate) struct Kernel {
    pub(crate) inner: tripod::Kernel,
    /// One for each of the interface's bindings.
    pub(crate) slots: Vec<Slot>,
}

/// What a launch needs of a binding, worked out once.
pub(crate) struct Slot {
    pub(crate) binding: tripod::Binding,
    /// Its name, interned as keywords are.
    pub(crate) key: Py<PyString>,
    pub(crate) layout: Arc<Layout>,
    pub(crate) fit: Fit,
}

impl Kernel {
    fn compile(
        py: Python<'_>,
        source: impl FnOnce() -> tripod::Result<Wgsl> + Send,
        entry: Option<&str>,
        overrides: Option<&Bound<'_, PyMapping>>,
    ) -> PyResult<Self> {
        let overrides = overrides.map_or(Ok(Vec::new()), numbers)?;
        let inner = released(py, Fork::Survives, || {
            let mut wgsl = source()?;
            if let Some(entry) = entry {
                wgsl = wgsl.entry(entry);
            }
            let wgsl = (overrides.iter()).fold(wgsl, |wgsl, (name, value)| wgsl.set(name, *value));
            tripod::Kernel::from_wgsl(wgsl)
        })?;
        let bindings = inner.interface().bindings.iter();
        let slots = bindings.zip(inner.layouts().map_err(raise)?);
        let slots = slots.map(|(binding, layout)| Slot {
            binding: binding.clone(),
            key: PyString::intern(py, &binding.name).unbind(),
            layout: layout.clone(),
            fit: Fit::new(layout),
        });
        let slots = slots.collect();
        Ok(Self { inner, slots })
    }

    /// The exception for a bad argument of `slot`.
    #[cold]
    pub(crate) fn refuse(&self, py: Python<'_>, slot: &Slot, misfit: Misfit) -> PyErr {
        let (binding, kernel) = (&slot.binding.name, self.inner.name());
        misfit.about(py, format_args!("binding `{binding}` of kernel `{kernel}`"))
    }

    pub(crate) fn slot(&self, name: &str) -> PyResult<&Slot> {
        let found = self.slots.iter().find(|it| it.binding.name == name);
        found.ok_or_else(|| {
            let hint = choices(name, self.slots.iter().map(|it| &*it.binding.name));
            let kernel = self.inner.name();
            PyTypeError::new_err(format!(
                "kernel `{kernel}` uses no binding `{name}`; {hint}"
            ))
        })
    }
}

/// Overrides are keyed by name or by `@id`.
fn numbers(overrides: &Bound<'_, PyMapping>) -> PyResult<Vec<(String, f64)>> {
    let number = |item: Bound<'_, PyAny>| {
        let (key, value): (Bound<'_, PyAny>, Bound<'_, PyAny>) = item.extract()?;
        let key = key.str()?.to_string();
        let number = value.extract().map_err(|_: PyErr| {
            let given = type_name(&value);
            PyTypeError::new_err(format!(
                "override `{key}` takes a number or a bool, not {given}"
            ))
        })?;
        Ok((key, number))
    };
    overrides.items()?.iter().map(number).collect()
}

#[pymethods]
impl Kernel {
    #[new]
    #[pyo3(signature = (source, *, entry = None, overrides = None))]
    fn new(
        py: Python<'_>,
        source: &str,
        entry: Option<&str>,
        overrides: Option<&Bound<'_, PyMapping>>,
    ) -> PyResult<Self> {
        if source.ends_with(".wgsl") && !source.contains('{') {
            let message = format!(
                "`Kernel` takes WGSL itself. For a file, write `Kernel.from_file({source:?})`"
            );
            return Err(CompileError::new_err(message));
        }
        Self::compile(py, || Ok(source.into()), entry, overrides)
    }

    /// The same from a file, whose name then appears in errors.
    #[staticmethod]
    #[pyo3(signature = (path, *, entry = None, overrides = None))]
    fn from_file(
        py: Python<'_>,
        path: PathBuf,
        entry: Option<&str>,
        overrides: Option<&Bound<'_, PyMapping>>,
    ) -> PyResult<Self> {
        Self::compile(py, || Wgsl::new().file(path), entry, overrides)
    }

    /// The entry point's name.
    #[getter]
    fn name(&self) -> &str {
        self.inner.name()
    }

    #[getter]
    fn workgroup_size(&self) -> (u32, u32, u32) {
        self.inner.interface().workgroup_size.into()
    }

    /// The bindings that the entry point uses, by group and then by binding.
    #[getter]
    fn bindings<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, self.slots.iter().map(|it| Binding(it.binding.clone())))
    }

    /// The NumPy dtype of one element of a binding, padding included: `np.zeros(n, kernel.dtype("x"))` fits it.
    ///
    /// A struct that ends in a run-time array is one record, whose array has `length` elements.
    #[pyo3(signature = (binding, length = 1))]
    fn dtype<'py>(
        &self,
        py: Python<'py>,
        binding: &str,
        length: u32,
    ) -> PyResult<Bound<'py, PyAny>> {
        dtype::of(py, self.slot(binding)?.fit.element(), length)
    }

    // With both `*` and `**`, pyo3 passes the keywords on without copying them.
    #[pyo3(signature = (*positional, **arguments))]
    fn __call__(
        this: &Bound<'_, Self>,
        positional: &Bound<'_, PyTuple>,
        arguments: Option<&Bound<'_, PyDict>>,
    ) -> PyResult<Call> {
        if !positional.is_empty() {
            let kernel = this.get();
            let names = Vec::from_iter(
                kernel
                    .slots
                    .iter()
                    .map(|it| format!("{}=...", it.binding.name)),
            );
            return Err(PyTypeError::new_err(format!(
                "a kernel takes its arguments by name, as in `{}({})`",
                kernel.name(),
                names.join(", ")
            )));
        }
        Call::new(this, arguments)
    }

    fn __getnewargs_ex__<'py>(&self, py: Python<'py>) -> PyResult<((&str,), Bound<'py, PyDict>)> {
        let (options, overrides) = (PyDict::new(py), PyDict::new(py));
        for (key, value) in &self.inner.interface().overrides {
            overrides.set_item(key, value)?;
        }
        options.set_item("entry", self.name())?;
        options.set_item("overrides", overrides)?;
        Ok(((self.inner.source(),), options))
    }

    fn __repr__(&self) -> String {
        let binding = |it: &Slot| format!("{}: {}", it.binding.name, it.binding.type_name);
        let bindings = Vec::from_iter(self.slots.iter().map(binding));
        format!("<tripod.Kernel {}({})>", self.name(), bindings.join(", "))
    }
}

/// A variable that a kernel takes from its caller.
#[pyclass(module = "tripod", frozen)]
pub(crate) struct Binding(tripod::Binding);

#[pymethods]
impl Binding {
    #[getter]
    fn name(&self) -> &str {
        &self.0.name
    }

    /// Its type, as WGSL spells it.
    #[getter]
    fn r#type(&self) -> &str {
        &self.0.type_name
    }

    /// "uniform" or "immediate", which take a value, or "read" or "read_write", which take an array.
    #[getter]
    fn kind(&self) -> &'static str {
        match self.0.kind {
            BindingKind::Read => "read",
            BindingKind::ReadWrite => "read_write",
            BindingKind::Immediate => "immediate",
            _ => "uniform",
        }
    }

    fn __repr__(&self) -> String {
        format!(
            "<tripod.Binding {}: {}, {}>",
            self.name(),
            self.0.type_name,
            self.kind()
        )
    }
}
