//! The exceptions, and which of them each of Tripod's errors is.

use std::fmt::Display;

use pyo3::create_exception;
use pyo3::exceptions::{PyException, PyTypeError, PyValueError};
use pyo3::prelude::*;

create_exception!(
    tripod,
    Error,
    PyException,
    "A failure of Tripod's own. A bad argument is a TypeError or a ValueError."
);
create_exception!(
    tripod,
    CompileError,
    Error,
    "The WGSL was refused. The message shows the line, with a caret."
);
create_exception!(
    tripod,
    DeviceUnavailable,
    Error,
    "There is no such device, or this process cannot use it."
);
create_exception!(
    tripod,
    DeviceLost,
    Error,
    "The device is gone, and raises this from now on."
);
create_exception!(
    tripod,
    OutOfMemory,
    Error,
    "The device or the host has too little memory. The device is still usable."
);
create_exception!(
    tripod,
    KernelBug,
    Error,
    "cpu:check found a race, a bad index, a failed assertion or an endless loop."
);

pub(crate) fn raise(error: tripod::Error) -> PyErr {
    use tripod::Error as E;
    let message = error.to_string();
    match error {
        E::Compile { .. } => CompileError::new_err(message),
        E::UnknownDevice { .. } | E::Unavailable { .. } | E::NoDevice { .. } => {
            DeviceUnavailable::new_err(message)
        }
        E::DeviceLost { .. } => DeviceLost::new_err(message),
        E::OutOfMemory { .. } => OutOfMemory::new_err(message),
        E::KernelBug { .. } => KernelBug::new_err(message),
        E::MissingBinding { .. } | E::UnknownBinding { .. } => PyTypeError::new_err(message),
        E::BadBinding { .. } | E::WrongDevice { .. } | E::InvalidArgument { .. } => {
            PyValueError::new_err(message)
        }
        _ => Error::new_err(message),
    }
}

/// What is wrong with an argument. Each text starts with a verb, and follows the binding's name.
pub(crate) enum Misfit {
    Type(String),
    Value(String),
    /// The argument's own code raised this.
    Raised(PyErr),
}

impl From<PyErr> for Misfit {
    fn from(error: PyErr) -> Self {
        Self::Raised(error)
    }
}

impl Misfit {
    /// The exception about `subject`, such as a binding.
    #[cold]
    pub(crate) fn about(self, py: Python<'_>, subject: impl Display) -> PyErr {
        match self {
            Self::Type(problem) => PyTypeError::new_err(format!("{subject} {problem}")),
            Self::Value(problem) => PyValueError::new_err(format!("{subject} {problem}")),
            // KeyboardInterrupt and its kin say nothing about the argument.
            Self::Raised(cause) if !cause.is_instance_of::<PyException>(py) => cause,
            Self::Raised(cause) => {
                // PyTorch adds its C++ stack, which the cause still shows.
                let text = cause.to_string();
                let line = text.lines().next().unwrap_or_default();
                let error =
                    PyTypeError::new_err(format!("{subject} cannot take its argument: {line}"));
                error.set_cause(py, Some(cause));
                error
            }
        }
    }
}

/// The name of an object's type, for a message.
pub(crate) fn type_name(object: &Bound<'_, PyAny>) -> String {
    let name = object.get_type().fully_qualified_name();
    name.map_or_else(|_| "an object".to_owned(), |it| it.to_string())
}
