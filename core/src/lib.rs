//! Tripod's devices, streams, buffers and kernels. Applications use these through `tripod`.
//!
//! This crate knows no backend. A backend implements the small [`backend::Device`] trait, and the
//! [`Device`] handle does once what each would otherwise repeat: it checks every argument, orders
//! streams that share a buffer, zeroes and pools memory, retries when memory runs out, and keeps
//! the first error of a lost device. It forbids everywhere what wgpu forbids, so that code that ran
//! on one backend runs on the others.

mod allocation;
mod arrays;
pub mod backend;
mod buffer;
mod check;
mod device;
mod download;
mod element;
mod error;
mod foreign;
mod indirect;
mod info;
mod kernel;
mod large_grid;
mod launch;
mod locks;
mod pool;
mod profile;
mod queue;
mod raw;
mod select;
mod stream;
mod view;

pub use buffer::{Buffer, SharedBuffer};
pub use device::Device;
pub use download::Download;
pub use element::{Element, F64};
pub use error::{Error, Result};
pub use info::{
    Capabilities, CooperativeMatrix, DeclaredDefect, Defect, DeviceInfo, DeviceKind, Execution,
    Limits,
};
pub use kernel::{Kernel, Wgsl};
pub use launch::{Argument, Call, Grid, Launch, Uniform};
pub use pool::MemoryStats;
pub use profile::{Profile, ProfileRow, Profiler};
pub use stream::{Event, Stream};
#[doc(hidden)]
pub use tripod_compiler::TileShape;
pub use tripod_compiler::{Binding, BindingKind, Capability, Interface, Scalar};
pub use view::{View, ViewMut};
