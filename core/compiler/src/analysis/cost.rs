//! Estimates how much work a workgroup is.

use crate::ir::{Block, Program};

/// A loop's length is unknown, and is guessed on the long side: that is the cheaper error.
const GUESSED_ITERATIONS: u64 = 256;

/// A rough count of the operations in one workgroup, for deciding whether a launch is worth other
/// threads.
pub fn estimated_cost(program: &Program) -> u64 {
    cost(&program.body) * u64::from(program.invocations().max(16))
}

fn cost(block: &Block) -> u64 {
    let each = block.stmts.iter().map(|stmt| match stmt.scope() {
        Some(scope) => {
            let iterations = if scope.is_loop() {
                GUESSED_ITERATIONS
            } else {
                1
            };
            scope.blocks().map(cost).sum::<u64>() * iterations
        }
        None => 1,
    });
    each.sum::<u64>().clamp(1, u32::MAX.into())
}
