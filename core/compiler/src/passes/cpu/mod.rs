//! The passes for the CPU, where one thread runs a workgroup as gangs of invocations in SIMD lanes.
//!
//! Afterwards the program is what one thread does, in scalars and vectors:
//!
//! - Its only [`Each`](crate::ir::Each) scope is the one over workgroups. There is no barrier, and
//!   every branch is on a scalar. Divergence is in masks, which are ordinary values.
//! - Each access in a gang has its mask and its [`Pattern`](crate::ir::Pattern).
//! - The transcendental functions are polynomials, and any that is left is a call.

mod barriers;
mod estimate;
mod gang;
mod hoist;
mod interval;
mod merge;
mod privatise;
mod rows;
mod scratch;
mod vectorise;
mod walks;

use super::{Observer, Pipeline, bounds, dce, legalise, math, mem2reg, simplify, zeroing};
use crate::analysis::{Divergence, estimated_cost};
use crate::ir::Program;
pub use gang::{Gang, Gangs, Others, Registers, Width};
pub use merge::Merged;
pub use scratch::Scratch;

/// The largest program that is worth a last copy, which finds little.
const MAX_SIMPLIFIED: usize = 5000;

/// A program that is ready for instruction selection, with what a code generator must know of it.
#[derive(Debug)]
pub struct Vectorised {
    /// The code.
    pub program: Program,
    /// Which values are vectors: the varying ones.
    pub divergence: Divergence,
    /// The invocations that run together.
    pub gang: Gang,
    /// Where its variables lie.
    pub scratch: Scratch,
    /// See [`estimated_cost`].
    pub cost: u64,
}

/// Runs the passes, unless the program has over `max_statements` once it is split at its barriers.
pub fn prepare(
    program: &Program,
    gang: Gang,
    max_statements: usize,
    observer: Observer<'_>,
) -> Option<Vectorised> {
    // Such a program is too large even if half of it is barriers, and is not worth analysing.
    if program.body.size() / 2 > max_statements {
        return None;
    }
    let (lanes, cost) = (gang.lanes, estimated_cost(program));
    let mut passes = Pipeline::new(program.clone(), observer);
    passes.run("cpu-zeroing", zeroing::run);
    passes.run("cpu-privatise", privatise::run);
    passes.run("cpu-barriers", |it| barriers::run(it, gang, max_statements))?;
    passes.run("cpu-legalise", legalise::run);
    passes.run("cpu-hoist", |it| hoist::run(it, gang));
    // This comes after the split, so that no proof rests on all invocations reaching a barrier.
    passes.run("cpu-bounds", bounds::run);
    passes.run("cpu-math", |it| {
        math::run(
            it,
            math::Target::Cpu {
                has_scale: gang.has_scale,
            },
        )
    });
    passes.run("cpu-unroll", |it| walks::run(it, gang));
    passes.run("cpu-rows", |it| rows::run(it, gang));
    passes.run("cpu-vectorise", |it| vectorise::run(it, gang));
    passes.run("cpu-mem2reg", mem2reg::run);
    passes.run("cpu-simplify", |it| {
        dce::run(it);
        if it.body.size() <= MAX_SIMPLIFIED {
            simplify(it, false);
            dce::run(it);
        }
    });
    let program = passes.finish();
    Some(Vectorised {
        divergence: Divergence::new(&program, lanes),
        scratch: Scratch::plan(&program, gang),
        program,
        gang,
        cost,
    })
}

#[cfg(test)]
const TEST_GANG: Gang = Gang {
    lanes: crate::analysis::Lanes::InOneRow,
    size: 16,
    is_exact: false,
    has_scale: false,
};

/// Small programs for the tests of these passes.
#[cfg(test)]
fn after(pass: &str, body: &str) -> Program {
    use super::testing::{first_after, optimised};
    let run = |observer: Observer<'_>| drop(prepare(&optimised(body), TEST_GANG, 1000, observer));
    let mut program = first_after(pass, run);
    dce::run(&mut program);
    program
}
