//! Makes the zeroing of workgroup memory explicit, and leaves it out where no read can tell.

use crate::analysis::zeroing::seen_before_written;
use crate::ir::{Address, Program, Span, Stmt, StmtKind};

/// Starts the program with a statement for each memory that needs it. The whole workgroup does
/// those together, and waits for them.
pub(super) fn run(program: &mut Program) {
    let zero = |memory| Stmt {
        kind: StmtKind::Zero(Address::start_of(memory)),
        span: Span::UNDEFINED,
    };
    let stmts = Vec::from_iter(seen_before_written(program).into_iter().map(zero));
    program.body.stmts.splice(0..0, stmts);
}

/// How many statements the program starts with that [`run`] added.
pub(super) fn prologue(program: &Program) -> usize {
    let is_added = |stmt: &&Stmt| match &stmt.kind {
        StmtKind::Zero(at) => !program.memory(at.memory).space.is_per_invocation(),
        _ => false,
    };
    program.body.stmts.iter().take_while(is_added).count()
}

#[cfg(test)]
mod tests {
    use crate::passes::testing::{assert_pass, optimised};

    #[test]
    fn only_the_memory_that_is_partly_written_is_zeroed() {
        let body =
            "tile[lane] = 1; large[lane] = 1; workgroupBarrier(); data[0] = tile[n] + large[n];";
        assert_pass!(optimised(body), super::run);
    }
}
