//! The passes that every back end gains from. Low-level optimisation is left to rustc or the driver.

mod cells;
mod contract;
mod prune;
mod rebuild;
mod unroll;

use crate::diagnostic::Diagnostic;
use crate::ir::Program;
use crate::limits;

/// A round unrolls one level of a loop nest, which can let the next turn an array into values.
const MOST_ROUNDS: usize = 8;

/// What a program is compiled for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Goal {
    Speed,
    /// Nothing is computed that the source would not compute, and no two expressions are fused.
    Checking,
}

pub(crate) fn optimise(mut program: Program, goal: Goal) -> Result<Program, Diagnostic> {
    for round in 0..MOST_ROUNDS {
        let (rebuilt, progressed) = rebuild::rebuild(&program, goal);
        program = rebuilt;
        prune::prune(&mut program);
        if !progressed && round > 0 {
            break;
        }
    }
    if goal == Goal::Speed {
        contract::fuse_multiply_adds(&mut program);
        prune::prune(&mut program);
    }

    let bytes = program.private_bytes();
    if bytes > limits::PRIVATE_BYTES {
        return Err(Diagnostic::new(format!(
            "each invocation of `{}` needs {bytes} bytes for its arrays; the limit is {}",
            program.name,
            limits::PRIVATE_BYTES
        )));
    }
    Ok(program)
}
