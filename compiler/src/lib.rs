//! Tripod's WGSL compiler.

pub mod diagnostic;
pub mod rules;
