//! What a backend implements.
//!
//! Implement [`Device`], and wrap it with [`crate::Device::new`]; to have it opened by name,
//! implement [`Backend`] too. The conformance suite is the definition of what it must do, and the
//! manual's page "Writing a backend" is the guide.
//!
//! The handle passes on only values that it has checked: objects are this device's own; regions lie
//! inside their buffers, are not empty, and are multiples of 4 bytes; kernels, bindings and grids
//! are within the device's limits, except for the grid of a kernel that runs as [`crate::Execution::Twin`];
//! and grids are not empty. These methods can also be called directly, so a backend with `unsafe`
//! code must not rest its memory safety on those checks.

#[doc(hidden)]
pub use crate::check::kernel as check_limits;
#[doc(hidden)]
pub use crate::locks::with_locks;
pub use crate::raw::*;
pub use crate::select::{announce, open};
