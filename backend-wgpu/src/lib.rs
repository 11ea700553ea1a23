//! Tripod's backend for Vulkan, Metal and DirectX 12, through wgpu. Applications open it by name,
//! with `tripod::open("wgpu")`.
//!
//! - wgpu gets naga's module of a kernel, never Tripod's IR, so it is an independent check of the
//!   compiler that the other backends share. Forms that a writer or a compiler behind wgpu gets wrong
//!   are rewritten on the way.
//! - Making a wgpu instance loads every installed driver, so that waits until a device is listed or
//!   opened. OpenGL is left out, because it gives wrong results for integer division and more.
//! - A wgpu device has one queue, so all streams share it: their work runs in the order of the
//!   calls, and waiting for an event costs nothing.
//! - A submission costs many times what a dispatch does, so work is gathered into batches. A batch
//!   goes to the device when the host needs it, or when it has grown large or old. The host waits
//!   if it runs too far ahead, which bounds the memory that is in flight.
//! - Uniform values and small writes travel in one buffer that every batch reuses.
//! - wgpu panics on an error that nobody catches. Here each becomes a value: at once where the call
//!   can tell, and otherwise at the next synchronising call of every stream.

mod adapters;
mod batch;
mod catch;
mod defects;
mod device;
mod event;
mod fill;
mod gpu;
#[cfg(test)]
mod injection;
pub mod interop;
mod legalise;
mod pass_counter;
mod pipeline;
mod queue;
mod quirks;
mod readback;
mod staging;
#[cfg(test)]
mod tests;
mod vulkan;

use std::sync::Arc;

use tripod_core::backend::{self, Backend};
use tripod_core::{DeviceInfo, Result};

/// The backend of the devices `wgpu` and `wgpu:N`.
///
/// Discrete GPUs are numbered first, then integrated ones, and software last. `wgpu` is `wgpu:0`.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Wgpu;

impl Wgpu {
    /// The backend. This loads no driver.
    pub const fn new() -> Self {
        Self
    }
}

impl Backend for Wgpu {
    fn name(&self) -> &str {
        "wgpu"
    }

    fn devices(&self) -> Result<Vec<DeviceInfo>> {
        Ok(adapters::all()?.iter().map(|it| it.info()).collect())
    }

    fn open(&self, variant: Option<&str>) -> Result<Arc<dyn backend::Device>> {
        Ok(Arc::new(adapters::find(variant)?.open()?))
    }
}
