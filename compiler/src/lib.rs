//! Tripod's WGSL compiler.

pub mod diagnostic;
