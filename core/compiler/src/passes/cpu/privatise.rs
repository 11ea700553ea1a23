//! Finds the bindings whose atomics a thread may apply to a copy of its own, so that threads do not
//! contend. Those are touched by only one kind of operation, whose order does not matter and whose
//! results are not used. Nothing in the launch can tell when such updates reach the buffer.

use std::collections::BTreeMap;

use crate::ir::{Program, Space, StmtKind, Type};

pub(super) fn run(program: &mut Program) {
    let uses = program.body.use_counts(program.vars);
    let mut only = BTreeMap::new();
    program.body.walk(&mut |stmt| {
        let op = match stmt.kind {
            StmtKind::Atomic(old, op, ..) if uses[old.id as usize] == 0 && old.ty == Type::I32 => {
                Some(op).filter(|op| op.binary().is_some_and(|it| !it.is_float()))
            }
            _ => None,
        };
        if let Some(address) = stmt.address() {
            let so_far = only.entry(address.memory).or_insert(op);
            *so_far = so_far.filter(|_| *so_far == op);
        }
    });
    for (id, op) in only {
        let memory = &mut program.memories[id.0 as usize];
        memory.privatised = op.filter(|_| matches!(memory.space, Space::Binding(..)));
    }
}

#[cfg(test)]
mod tests {
    use crate::passes::testing::{assert_pass, optimised};

    #[test]
    fn a_histogram_is_privatised() {
        assert_pass!(optimised("atomicAdd(&counts[data[lane]], 1u);"), super::run);
    }

    #[test]
    fn a_used_result_or_a_second_operation_prevents_it() {
        for body in [
            "data[0] = atomicAdd(&counts[lane], 1u);",
            "atomicAdd(&counts[lane], 1u); atomicMax(&counts[0], n);",
            "atomicExchange(&counts[lane], 1u);",
        ] {
            let mut program = optimised(body);
            super::run(&mut program);
            assert!(
                program.memories.iter().all(|it| it.privatised.is_none()),
                "{body}"
            );
        }
    }
}
