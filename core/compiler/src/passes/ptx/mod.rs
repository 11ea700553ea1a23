//! The passes for NVIDIA's GPUs.
//!
//! The driver's compiler allocates registers, schedules, unrolls and shares subexpressions. These
//! passes do only what it cannot know to be right, what PTX has no instruction for, and what it gets
//! wrong. Afterwards:
//!
//! - A load or a store is one instruction: 1, 2 or 4 words that are aligned to their size.
//! - Each subgroup operation has its mask, as a bit for each lane.
//! - There is no `zero` statement, and no transcendental function but the hardware's estimates.

mod atomics;
mod coalesce;
mod reconverge;
mod workarounds;
mod zero;

use super::{Observer, Pipeline, bounds, dce, math, mem2reg, unroll, zeroing};
use crate::ir::Program;
pub(crate) use reconverge::WARP;

/// The bytes in the widest access. Every memory starts at a multiple of it.
pub(crate) const VECTOR_BYTES: u32 = 16;

/// `has_wide_atomics` tells whether the GPU has `min`, `max` and logic on 64-bit atomics.
pub(crate) fn prepare(program: Program, has_wide_atomics: bool, observer: Observer<'_>) -> Program {
    let mut passes = Pipeline::new(program, observer);
    passes.run("ptx-zeroing", zeroing::run);
    passes.run("ptx-zero-stores", zero::run);
    // This comes before unrolling drops the tests that it learns from.
    passes.run("ptx-bounds", bounds::run);
    passes.run("ptx-unroll", unroll::partly);
    passes.run("ptx-math", |it| math::run(it, math::Target::Gpu));
    passes.run("ptx-atomics", |it| atomics::run(it, has_wide_atomics));
    passes.run("ptx-coalesce", coalesce::run);
    passes.run("ptx-reconverge", reconverge::run);
    passes.run("ptx-mem2reg", mem2reg::run);
    passes.run("ptx-workarounds", workarounds::run);
    passes.run("ptx-dce", dce::run);
    passes.finish()
}
