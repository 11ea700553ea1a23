//! Write a compute kernel once, in WGSL, and run it on the device that you name and no other.
//!
//! ```
//! tripod::kernels!(mod blas = "bench/saxpy.wgsl"); // a bad kernel is a compile error
//!
//! # fn main() -> tripod::Result<()> {
//! let device = tripod::open("cpu")?; // or "wgpu", "cuda:1", "cuda,wgpu,cpu"
//! let stream = device.stream()?;
//! let x = stream.upload(&[1.0f32; 1000])?;
//! let mut y = device.alloc::<f32>(1000)?;
//! stream.launch(blas::saxpy(&x, &mut y, 1000).over(1000))?;
//! assert_eq!(stream.download(&y)?, [0.5; 1000]);
//! # Ok(())
//! # }
//! ```
//!
//! - [`open`] gives a [`Device`]. There is no current or default device, and nothing falls back
//!   silently: opening `cpu` never loads a GPU driver.
//! - A device makes [`Buffer`]s and [`Stream`]s. A stream queues copies and launches.
//! - [`kernels!`] compiles WGSL while your crate builds, and [`Kernel::from_wgsl`] at run time.
//! - [`algorithms`] has reduce, scan, compaction, sorting and top-k, ready to run on buffers.
//! - A kernel can carry a [`host`] routine: Rust that the CPU runs in place of its WGSL.
//! - [`Device::profiler`] tells where the time goes.
//! - Every failure is an [`Error`].
//! - To add a backend, see [`backend`].

pub mod algorithms;
mod kernels;
mod open;
mod runtime_sized;

pub use open::{BackendDevices, Options, open};
pub use runtime_sized::{RuntimeSized, RuntimeSizedBuffer};
pub use tripod_backend_cpu::InstructionSet;
pub use tripod_core::*;
pub use {bytemuck, half, ndarray};

/// Host routines: Rust functions that the CPU runs in place of a kernel's WGSL.
///
/// A kernel shaped for a GPU can leave most of a CPU idle. [`host::attach`] gives it a second
/// implementation, which gets the same arguments through a [`host::Context`]. Other devices run the WGSL,
/// and so do `cpu:check` and a CPU that was opened with [`Options::twins`] off.
///
/// ```
/// use std::sync::LazyLock;
/// use tripod::{Execution, Kernel, host};
///
/// tripod::kernels!(mod blas = "bench/saxpy.wgsl"); // y[i] += 0.5 * x[i], for i < n
///
/// static SAXPY: LazyLock<Kernel> =
///     LazyLock::new(|| host::attach(blas::saxpy::kernel(), "chunked", saxpy));
///
/// fn saxpy(context: &host::Context) -> tripod::Result<()> {
///     const CHUNK: usize = 4096;
///     let n = context.value::<u32>("n")? as usize; // or a struct that `kernels!` wrote
///     let (x, y) = (context.input::<f32>("x")?, context.output::<f32>("y")?);
///     let (Some(x), Some(y)) = (x.get(..n), y.get_mut(..n)) else {
///         return Err(context.error("n is larger than a buffer"));
///     };
///     context.for_each_chunk(y, CHUNK, CHUNK as u64, |index, y| {
///         y.iter_mut().zip(&x[index * CHUNK..]).for_each(|(y, x)| *y += 0.5 * x);
///         Ok(())
///     })
/// }
///
/// # fn main() -> tripod::Result<()> {
/// let device = tripod::open("cpu")?;
/// assert_eq!(device.load(&SAXPY)?, Execution::Twin);
/// let stream = device.stream()?;
/// let (x, mut y) = (stream.upload(&[2.0f32; 5000])?, device.alloc::<f32>(5000)?);
/// stream.launch(blas::saxpy(&x, &mut y, 5000).with_kernel(&SAXPY).over(5000))?;
/// assert_eq!(stream.download(&y)?, [1.0; 5000]);
/// # Ok(())
/// # }
/// ```
///
/// A routine cannot fall back to the WGSL, so [`Device::load`] and the profiler always tell what ran.
/// For arguments that it does not handle, launch the plain kernel or one with another routine.
pub mod host {
    pub use tripod_backend_cpu::host::{Context, attach};
}

/// What only the `cpu` devices have.
pub mod cpu {
    pub use tripod_backend_cpu::interop;
}

/// What only the `cuda` devices have.
#[cfg(feature = "cuda")]
pub mod cuda {
    #[doc(hidden)]
    pub use tripod_backend_cuda::diagnosis;
    pub use tripod_backend_cuda::interop;
}

#[cfg(feature = "wgpu-31")]
#[doc(inline)]
pub use tripod_backend_wgpu::interop as wgpu_31;

/// What the code from `kernels!` names. It changes in any release.
#[doc(hidden)]
pub mod __private {
    pub use crate::{RuntimeSized, RuntimeSizedBuffer};
    pub use tripod_backend_cpu::{cores, native};
    pub use tripod_core::*;
    pub use tripod_macros::kernels;
    pub use {bytemuck, half};
}
