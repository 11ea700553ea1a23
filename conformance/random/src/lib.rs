//! Random WGSL kernels that have exactly one right answer. **Internal**: it changes in any release.
//!
//! - A kernel is valid, ends, and is free of races by construction. Nothing is filtered afterwards.
//! - Each statement and expression draws from a seed of its own. Shrinking generates the kernel
//!   again with some of them left out, so a shrunk kernel has the same guarantees.
//! - Some indexes go out of range on purpose. A device that does not then read zero and drop the
//!   write sets the override [`GUARDED`], and the kernel does so itself.
//! - Floats hold small whole numbers, and subgroup operations appear only in forms whose result is the
//!   same for any subgroup size, so every device must give the same bits.
//! - It depends on nothing, so a build script can use it cheaply.

mod choices;
mod control;
mod expression;
mod extensions;
mod generator;
mod module;
mod shrink;
mod statement;
mod subgroup;
mod types;

use choices::{Edits, Node};
pub use extensions::Extensions;
use generator::Generator;

/// The override that keeps every index in range.
pub const GUARDED: &str = "GUARDED";

/// A kernel whose entry point is `main`, with all that a launch needs.
#[derive(Clone, Debug)]
pub struct Sample {
    /// What it was generated from.
    pub seed: u64,
    /// Its source.
    pub wgsl: String,
    /// The workgroups to launch.
    pub groups: [u32; 3],
    /// The first contents of each binding that it may use.
    pub bindings: Vec<(&'static str, Vec<u32>)>,
    /// What it was allowed to use. It uses a random part of that.
    allowed: Extensions,
    invocations: u32,
    edits: Edits,
    nodes: Vec<Node>,
}

impl Sample {
    /// The kernel for `seed` that needs no more than `allowed`. It is the same on every machine.
    pub fn new(seed: u64, allowed: Extensions) -> Self {
        Generator::sample(seed, allowed, Edits::new())
    }

    /// The kernels for `count` consecutive seeds.
    pub fn batch(first_seed: u64, count: u64, allowed: Extensions) -> impl Iterator<Item = Self> {
        (0..count).map(move |at| Self::new(first_seed.wrapping_add(at), allowed))
    }
}
