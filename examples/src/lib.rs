//! The [`quickstart`], and what the other example programs share.
//!
//! [`program`] and [`profiling`] show how a program opens a device and profiles it, and are the parts
//! to copy. The other modules are about files and the terminal, and not about Tripod. Drawing is in
//! `examples/drawing`, and the tests' helpers are in `examples/testing`.

pub mod console;
pub mod files;
mod idx;
mod jpeg;
pub mod picture;
pub mod profiling;
pub mod program;
pub mod quickstart;
pub mod text;

pub use idx::Idx;
