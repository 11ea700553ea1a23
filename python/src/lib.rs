//! `tripod._native`, the native module of the Python package. `tripod/_native.pyi` has its types.
//!
//! - It binds the device layer and adds only what Python needs: it turns objects into arguments, checks
//!   them against the bindings' types, and chooses a CUDA stream.
//! - It is built against neither NumPy nor PyTorch. Arrays come by the buffer protocol or by DLPack.
//! - A call holds its arrays as objects, and asks for their memory only when it is launched. So it can be
//!   launched again, and never has a stale pointer.
//! - Tripod runs with the GIL released, and no lock is held while Python runs.

mod array;
mod buffer;
mod call;
mod device;
mod dlpack;
mod doctor;
mod dtype;
mod error;
mod fit;
mod info;
mod invoke;
mod kernel;
mod launch;
mod process;
mod profile;
mod streams;
mod torch;
mod values;

use pyo3::prelude::*;

// The wait before a fork, and the list of open devices, rely on the GIL.
#[pymodule(gil_used = true)]
mod _native {
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        buffer::Buffer,
        call::{Call, Launch},
        device::{Device, devices, open},
        doctor::_doctor,
        error::{CompileError, DeviceLost, DeviceUnavailable, Error, KernelBug, OutOfMemory},
        info::DeviceInfo,
        kernel::{Binding, Kernel},
        profile::{Profile, ProfileRow},
    };

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        crate::process::watch_forks();
        let finish = wrap_pyfunction!(crate::device::finish_before_exit, module)?;
        let atexit = module.py().import("atexit")?;
        atexit.call_method1("register", (finish,))?;
        module.add("__version__", env!("CARGO_PKG_VERSION"))
    }
}
