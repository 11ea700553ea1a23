//! Soft spheres that drain out of a hopper, on any device. `simulation.rs` and its WGSL are the
//! parts to read, and `renderer.rs` draws the particles where they lie on a GPU.

mod command;
#[cfg(feature = "wgpu")]
mod renderer;
pub mod scene;
mod simulation;

pub use command::{Run, main};
#[cfg(feature = "wgpu")]
pub use renderer::Renderer;
pub use simulation::{Params, Particle, Simulation};
