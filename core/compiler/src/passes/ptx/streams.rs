//! Unrolls the counted loops that read one buffer and write another, so that several iterations' loads
//! are in flight together. NVIDIA's compiler leaves such a loop rolled, and it then waits out the
//! memory's latency in every iteration.

use std::collections::HashMap;

use crate::analysis::loops::{Counter, changing_values, counters, is_innermost, trip_count};
use crate::ir::{Block, Program, Scope, Space, Stmt, StmtKind, Type};
use crate::passes::unroll::{self, Plan};

const COPIES: u32 = 4;
/// The largest loop body that is repeated.
const MAX_STATEMENTS: usize = 64;
/// An iteration that loads more words than this has enough in flight by itself.
const MAX_WORDS: usize = 4;

pub(super) fn run(program: &mut Program) {
    let mut plans = HashMap::new();
    program.body.walk(&mut |stmt| {
        if let Some(scope) = stmt.scope().filter(|it| is_innermost(it))
            && let Some(body) = scope.blocks().find(|it| streams(program, it))
            && let Some(counter) = counter(program, scope, body)
        {
            plans.insert(scope.label, Plan::WithRemainder(COPIES, counter));
        }
    });
    unroll::by(program, &plans);
}

/// Whether it stores to a buffer, and has a few loads that no store can change.
fn streams(program: &Program, body: &Block) -> bool {
    let (mut words, mut stores, mut is_plain) = (0, false, true);
    body.walk(&mut |stmt| {
        let space = stmt.memory().map(|it| &program.memory(it).space);
        let buffer = space.filter(|it| matches!(it, Space::Binding(_, kind) if !kind.is_value()));
        match &stmt.kind {
            StmtKind::Load(vars, _) if buffer.is_some_and(Space::is_read_only) => {
                words += vars.len();
            }
            StmtKind::Store(..) => stores |= buffer.is_some(),
            StmtKind::Let(..) | StmtKind::Load(..) | StmtKind::Scope(_) => {}
            // Lanes that meet at a barrier or a subgroup operation must be in the same copy.
            _ => is_plain = false,
        }
    });
    is_plain && stores && (1..=MAX_WORDS).contains(&words) && body.size() <= MAX_STATEMENTS
}

/// The counter that the loop starts by testing, against an end that is fixed but not a constant.
fn counter(program: &Program, scope: &Scope, body: &Block) -> Option<Counter> {
    let counter = *counters(scope).first()?;
    let is_pure = |it: &Stmt| matches!(it.kind, StmtKind::Let(..)) || program.is_uniform_load(it);
    let mut before = (body.stmts.iter()).take_while(|it| it.results() != [counter.test]);
    let is_usable = before.all(is_pure)
        && counter.end.ty() == Type::I32
        && !changing_values(program, scope, body).contains(&counter.end)
        && trip_count(scope, 0).is_none();
    is_usable.then_some(counter)
}

#[cfg(test)]
mod tests {
    use crate::passes::testing::optimised;

    #[test]
    fn only_a_counted_loop_from_a_read_only_buffer_to_another_is_repeated() {
        let loads = |end: &str, body: &str| {
            let text = format!("for (var i = lane; i < {end}; i += 64u) {{ {body} }}");
            let mut program = optimised(&text);
            super::run(&mut program);
            program.verify().unwrap();
            program.to_string().matches("xor(").count()
        };
        // Four copies, and one for the remainder.
        assert_eq!(loads("n", "data[i] = source[i] ^ lane;"), 5);
        assert_eq!(loads("n", "data[i] = other[i] ^ lane;"), 1);
        assert_eq!(loads("n", "large[i] = source[i] ^ lane;"), 1);
        assert_eq!(loads("data[0]", "data[i] = source[i] ^ lane;"), 1);
        assert_eq!(loads("n - i", "data[i] = source[i] ^ lane;"), 1);
    }
}
