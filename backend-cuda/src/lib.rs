//! Tripod's CUDA backend. Applications reach it through `tripod::open("cuda")`.
//!
//! - It needs NVIDIA's driver and nothing else, to build or to run. Kernels become PTX with the
//!   lowest header that works, and the driver compiles that for whatever GPU it has.
//! - Every function is found before the first is called, and returns a plain integer, so a missing
//!   function or an unknown code is an error like any other.
//! - Only functions that CUDA 9 had are called, and errors have Tripod's own texts, because an old
//!   driver or a stub cannot name them.
//! - A device uses its GPU's primary context, as other libraries do, so memory can be shared with
//!   them (see [`interop`]). Each call pushes that context and pops it again: any thread may call,
//!   and its own current context is left as it was.
//! - Pooling, ordering between streams and the cache of loaded kernels are `tripod-core`'s.

mod context;
mod device;
#[doc(hidden)]
pub mod diagnosis;
mod driver;
mod failure;
mod gpu;
pub mod interop;
mod kernel;
mod local_memory;
mod memory;
mod search_path;
mod staging;
mod stream;

use std::sync::Arc;

use tripod_core::backend::{self, Backend};
use tripod_core::{DeviceInfo, Error, Result};

use device::CudaDevice;
use driver::Driver;
use gpu::Gpu;

/// The devices `cuda:0`, `cuda:1` and so on. Plain `cuda` is `cuda:0`, which the driver takes to
/// be the fastest.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Cuda;

impl Cuda {
    /// Loads nothing. The driver is first touched when a device is listed or opened.
    pub fn new() -> Self {
        Self
    }
}

impl Backend for Cuda {
    fn name(&self) -> &str {
        "cuda"
    }

    fn devices(&self) -> Result<Vec<DeviceInfo>> {
        let (driver, count) = start()?;
        let describe = |ordinal| Ok(Gpu::describe(driver, ordinal)?.info);
        (0..count).map(describe).collect()
    }

    fn open(&self, variant: Option<&str>) -> Result<Arc<dyn backend::Device>> {
        let (driver, count) = start()?;
        let variant = variant.unwrap_or("0");
        let ordinal = variant.parse().ok().filter(|it| (0..count).contains(it));
        let ordinal = ordinal.ok_or_else(|| Error::UnknownDevice {
            name: format!("cuda:{variant}"),
            available: (0..count).map(|it| format!("cuda:{it}")).collect(),
        })?;
        Ok(Arc::new(CudaDevice::open(Gpu::describe(driver, ordinal)?)?))
    }
}

/// The initialised driver, and its number of GPUs.
fn start() -> Result<(&'static Driver, i32)> {
    let start = || {
        let driver = Driver::load()?;
        let count = driver.initialise().map_err(|it| driver.explain(&it))?;
        Ok((driver, count))
    };
    start().map_err(|reason| Error::Unavailable {
        device: "cuda".to_owned(),
        reason,
    })
}
