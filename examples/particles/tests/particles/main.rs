//! The simulation on each device, the programs, and the picture.

mod command;
#[cfg(feature = "wgpu")]
mod picture;
mod reference;
mod simulation;
