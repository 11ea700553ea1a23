//! t-SNE on any Tripod device, in memory that grows with the number of points and not its square.
//!
//! 1. [`Neighbours`]: each point's nearest, exactly.
//! 2. [`Affinities`]: a Gaussian of the wanted perplexity over them, made symmetric.
//! 3. [`Init`]: a first map.
//! 4. [`Descent`]: neighbours attract, and all points repel.

mod affinities;
mod attraction;
mod command;
mod descent;
mod init;
pub mod input;
mod neighbours;
mod points;
mod repulsion;

pub use affinities::Affinities;
pub use command::main;
pub use descent::Descent;
pub use init::Init;
pub use neighbours::Neighbours;
pub use points::{Labels, Points};
pub use repulsion::Method;

/// How many rows of `width` numbers one binding holds. It is at least 1, so that a row that is too
/// wide gets the device's own error.
fn rows_in_binding(device: &tripod_tensor::Device, width: usize) -> usize {
    let bytes = device.raw().info().limits.storage_binding_bytes;
    // The kernels' indexes have 32 bits.
    ((bytes / 4).min(1 << 30) as usize / width).max(1)
}
