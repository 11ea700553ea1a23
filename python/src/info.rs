//! `DeviceInfo`: what a device says about itself.

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyFrozenSet};

/// A device's identity, limits and capabilities.
#[pyclass(module = "tripod", frozen, eq)]
#[derive(PartialEq)]
pub(crate) struct DeviceInfo(pub(crate) tripod::DeviceInfo);

#[pymethods]
impl DeviceInfo {
    /// The name that opens it.
    #[getter]
    fn name(&self) -> &str {
        &self.0.name
    }

    /// "cpu", "gpu", "software" or "simulated".
    #[getter]
    fn kind(&self) -> String {
        self.0.kind.to_string()
    }

    /// The hardware and its driver, for people.
    #[getter]
    fn description(&self) -> &str {
        &self.0.description
    }

    /// The parts of WGSL that it has and not every device does, such as "f16" and "subgroups".
    #[getter]
    fn capabilities<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyFrozenSet>> {
        use tripod::Capability::*;
        let all = [
            F16,
            F32Atomics,
            Subgroups,
            F64,
            I64,
            I64Atomics,
            I16,
            CooperativeMatrix,
        ];
        let present = all.into_iter().filter(|&it| self.0.capabilities.has(it));
        PyFrozenSet::new(py, present.map(|it| it.to_string()))
    }

    /// The most that it takes, by the names that errors use.
    #[getter]
    fn limits<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let (all, limits) = (PyDict::new(py), &self.0.limits);
        macro_rules! add {
            ($($name:ident),*) => { $(all.set_item(stringify!($name), limits.$name)?;)* };
        }
        add!(
            buffer_bytes,
            storage_binding_bytes,
            uniform_binding_bytes,
            immediate_bytes
        );
        add!(storage_bindings, uniform_bindings, bindings, bind_groups);
        add!(workgroup_invocations, workgroup_bytes);
        all.set_item(
            "workgroup_size",
            <(u32, u32, u32)>::from(limits.workgroup_size),
        )?;
        Ok(all)
    }

    fn __str__(&self) -> String {
        self.0.to_string()
    }

    fn __repr__(&self) -> String {
        format!("<tripod.DeviceInfo {}>", self.0)
    }
}
