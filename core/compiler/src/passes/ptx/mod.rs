//! The passes for NVIDIA's GPUs.
//!
//! The driver's compiler allocates registers, schedules, unrolls and shares subexpressions. These
//! passes do only what it cannot know to be right, what PTX has no instruction for, and what it gets
//! wrong. Afterwards:
//!
//! - A load or a store is one instruction: 1, 2 or 4 words that are aligned to their size.
//! - Each subgroup operation has its mask, as a bit for each lane.
//! - An operation on tiles is one instruction.
//! - There is no `zero` statement, and no transcendental function but the hardware's estimates.

mod atomics;
mod coalesce;
mod join_stores;
mod narrow;
mod offsets;
mod reconverge;
mod streams;
mod tiles;
mod workarounds;
mod zero;

use super::{Observer, Pipeline, bounds, dce, legalise, math, mem2reg, unroll, zeroing};
use crate::ir::Program;
use crate::ptx::Target;
pub(crate) use narrow::access;
pub(crate) use reconverge::WARP;

/// The bytes in the widest access. Every memory starts at a multiple of it, unless `narrow` is told otherwise.
pub(crate) const VECTOR_BYTES: u32 = 16;

/// The terms that an index into a tile's array may have. The lane's own place takes several.
const MAX_INDEX_TERMS: usize = 16;

pub(crate) fn prepare(
    program: Program,
    target: Target,
    alignments: &[(u32, u32)],
    observer: Observer<'_>,
) -> Program {
    let (has_tiles, has_wide_atomics) = (program.has_tiles, target >= Target::SM_35);
    let mut passes = Pipeline::new(program, observer);
    if has_tiles {
        passes.run("ptx-bounds", bounds::run);
        passes.run("ptx-tiles", |it| tiles::run(it, target));
        passes.run("ptx-legalise", legalise::run);
    }
    passes.run("ptx-zeroing", zeroing::run);
    passes.run("ptx-zero-stores", zero::run);
    // This comes before unrolling drops the tests that it learns from.
    passes.run("ptx-bounds", bounds::run);
    passes.run("ptx-unroll", unroll::partly);
    passes.run("ptx-streams", streams::run);
    passes.run("ptx-math", |it| math::run(it, math::Target::Gpu));
    passes.run("ptx-atomics", |it| atomics::run(it, has_wide_atomics));
    passes.run("ptx-coalesce", coalesce::run);
    passes.run("ptx-join-stores", join_stores::run);
    if has_tiles {
        passes.run("ptx-offsets", offsets::run);
    }
    if !alignments.is_empty() {
        passes.run("ptx-narrow", |it| narrow::run(it, alignments));
    }
    passes.run("ptx-reconverge", reconverge::run);
    passes.run("ptx-mem2reg", mem2reg::run);
    passes.run("ptx-workarounds", workarounds::run);
    passes.run("ptx-dce", dce::run);
    passes.finish()
}
