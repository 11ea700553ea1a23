//! `Call` and `Launch`: a kernel with its arguments, and then with its grid.

use std::ops::Range;

use pyo3::exceptions::{PyOverflowError, PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyTuple};
use smallvec::SmallVec;

use crate::array::has_buffer_protocol;
use crate::buffer::Buffer;
use crate::error::{Misfit, type_name};
use crate::kernel::{Kernel, Slot};
use crate::torch::Torch;
use crate::values;

/// What was given for one binding.
pub(crate) enum Argument {
    /// A range of [`Call::values`].
    Value(Range<usize>),
    Buffer(Py<Buffer>),
    Tensor(Py<PyAny>),
    /// Anything else that has the buffer protocol or DLPack.
    Array(Py<PyAny>),
}

/// A kernel with its arguments. Give it a grid with `over` or `groups`.
#[pyclass(module = "tripod", frozen)]
pub(crate) struct Call {
    pub(crate) kernel: Py<Kernel>,
    /// One for each of the kernel's slots.
    pub(crate) arguments: SmallVec<[Argument; 6]>,
    pub(crate) values: SmallVec<[u8; 64]>,
}

/// A kernel, its arguments and its grid, for `Device.launch`. It can be launched many times.
#[pyclass(module = "tripod", frozen)]
pub(crate) struct Launch {
    pub(crate) call: Py<Call>,
    pub(crate) grid: [u64; 3],
    pub(crate) in_groups: bool,
}

impl Call {
    pub(crate) fn new(
        owner: &Bound<'_, Kernel>,
        given: Option<&Bound<'_, PyDict>>,
    ) -> PyResult<Self> {
        let (py, kernel) = (owner.py(), owner.get());
        if given.map_or(0, |it| it.len()) != kernel.slots.len() {
            check_names(kernel, given)?;
        }
        let mut call = Self {
            kernel: owner.clone().unbind(),
            arguments: SmallVec::new(),
            values: SmallVec::new(),
        };
        for slot in &kernel.slots {
            let object = given.map(|it| it.get_item(slot.key.bind(py)));
            let Some(object) = object.transpose()?.flatten() else {
                // A misspelt name is the likelier mistake.
                check_names(kernel, given)?;
                let problem = format!("({}) was not given", slot.binding.type_name);
                return Err(kernel.refuse(py, slot, Misfit::Type(problem)));
            };
            let argument = call.argument(slot, object);
            call.arguments
                .push(argument.map_err(|it| kernel.refuse(py, slot, it))?);
        }
        Ok(call)
    }

    fn argument(&mut self, slot: &Slot, object: Bound<'_, PyAny>) -> Result<Argument, Misfit> {
        let py = object.py();
        if let Ok(buffer) = object.cast_exact::<Buffer>() {
            return Ok(Argument::Buffer(buffer.clone().unbind()));
        }
        // A uniform that is on a GPU is read there, when the launch runs.
        if slot.binding.kind.is_value() && !values::is_on_gpu(&object) {
            let start = self.values.len();
            let bytes = slot.binding.min_bytes as usize;
            (self.values.try_reserve(bytes))
                .map_err(|_| Misfit::Value("is too large for the host's memory".to_owned()))?;
            self.values.resize(start + bytes, 0);
            values::pack(&object, &slot.layout, &mut self.values[start..])?;
            return Ok(Argument::Value(start..start + bytes));
        }
        if has_buffer_protocol(&object) {
            Ok(Argument::Array(object.unbind()))
        } else if Torch::imported(py).is_some_and(|it| it.is_tensor(&object)) {
            Ok(Argument::Tensor(object.unbind()))
        } else if object.hasattr(intern!(py, "__dlpack__"))? {
            Ok(Argument::Array(object.unbind()))
        } else {
            Err(Misfit::Type(format!(
                "is {} in storage, so it takes an array or a tripod.Buffer, not {}",
                slot.binding.type_name,
                type_name(&object)
            )))
        }
    }
}

#[cold]
fn check_names(kernel: &Kernel, given: Option<&Bound<'_, PyDict>>) -> PyResult<()> {
    let mut names = given.into_iter().flat_map(|it| it.keys());
    names.try_for_each(|name| kernel.slot(&name.to_string()).map(drop))
}

/// A grid from its sizes, or from one tuple or list of them.
fn grid(x: &Bound<'_, PyAny>, y: Size, z: Size) -> PyResult<[u64; 3]> {
    if !x.is_instance_of::<PyTuple>() && !x.is_instance_of::<PyList>() {
        return Ok([x.extract::<Size>()?.0, y.0, z.0]);
    }
    if (y.0, z.0) != (1, 1) {
        return Err(PyTypeError::new_err(
            "give a grid as one tuple or as separate sizes, not both",
        ));
    }
    let (mut grid, axes) = ([1; 3], x.len()?);
    if !(1..=3).contains(&axes) {
        return Err(PyValueError::new_err(format!(
            "a grid has 1, 2 or 3 sizes, not {axes}"
        )));
    }
    for (axis, size) in grid.iter_mut().enumerate().take(axes) {
        *size = x.get_item(axis)?.extract::<Size>()?.0;
    }
    Ok(grid)
}

/// A grid's size along one axis.
#[derive(Clone, Copy)]
struct Size(u64);

impl FromPyObject<'_, '_> for Size {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        object.extract().map(Self).map_err(|error: PyErr| {
            if error.is_instance_of::<PyOverflowError>(object.py()) {
                PyValueError::new_err(format!("a grid cannot have a size of {}", *object))
            } else {
                let given = type_name(&object);
                PyTypeError::new_err(format!("a grid's size is an integer, not {given}"))
            }
        })
    }
}

#[pymethods]
impl Call {
    /// Runs at least this many invocations along each axis. That is rounded up to whole workgroups, so the
    /// kernel must ignore the extra ones.
    #[pyo3(signature = (x, y = Size(1), z = Size(1)), text_signature = "($self, x, y=1, z=1)")]
    fn over(this: Py<Self>, x: &Bound<'_, PyAny>, y: Size, z: Size) -> PyResult<Launch> {
        Ok(Launch {
            call: this,
            grid: grid(x, y, z)?,
            in_groups: false,
        })
    }

    /// Runs this many workgroups along each axis.
    #[pyo3(signature = (x, y = Size(1), z = Size(1)), text_signature = "($self, x, y=1, z=1)")]
    fn groups(this: Py<Self>, x: &Bound<'_, PyAny>, y: Size, z: Size) -> PyResult<Launch> {
        Ok(Launch {
            in_groups: true,
            ..Self::over(this, x, y, z)?
        })
    }

    fn __repr__(&self) -> String {
        format!("<tripod.Call of {}>", self.kernel.get().inner.name())
    }
}

#[pymethods]
impl Launch {
    fn __repr__(&self) -> String {
        let (name, [x, y, z]) = (self.call.get().kernel.get().inner.name(), self.grid);
        let unit = if self.in_groups {
            "workgroups"
        } else {
            "invocations"
        };
        format!("<tripod.Launch of {name} over {x} x {y} x {z} {unit}>")
    }
}
