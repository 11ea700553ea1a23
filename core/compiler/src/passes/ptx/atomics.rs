//! Turns the 64-bit atomics that the oldest GPUs lack into loops of compare-and-swap.

use crate::ir::{AtomicOp, Binary, Build, Program, Stmt, StmtKind, Type, expand};

pub(super) fn run(program: &mut Program, has_wide_atomics: bool) {
    let is_missing = |_: &Program, stmt: &Stmt| match stmt.kind {
        StmtKind::Atomic(old, op, ..) if old.ty == Type::I64 && !has_wide_atomics => {
            op.binary().is_some_and(|it| it != Binary::Add)
        }
        _ => false,
    };
    expand(program, is_missing, |b, kind| {
        let StmtKind::Atomic(_, op, address, values) = &kind else {
            return b.add(kind);
        };
        let Some(op) = op.binary() else {
            return b.add(kind);
        };
        // Out of range, both accesses give zero, so the loop ends.
        let first = b.atomic(AtomicOp::Load, Type::I64, address.clone(), Vec::new());
        b.build_loop(&[first], &[Type::I64], |b, label, expected| {
            let operands = vec![b.binary(op, expected[0], values[0]), expected[0]];
            let old = b.atomic(
                AtomicOp::CompareExchange,
                Type::I64,
                address.clone(),
                operands,
            );
            let has_failed = b.binary(Binary::Ne, old, expected[0]);
            b.break_unless(has_failed, label, &[old]);
            vec![old]
        })
    });
}

#[cfg(test)]
mod tests {
    use crate::passes::testing::{assert_pass, optimised};

    #[test]
    fn max_becomes_a_loop_and_add_stays() {
        let body = "longs[0] = atomicMax(&peak, 7lu); atomicAdd(&peak, 1lu);";
        assert_pass!(optimised(body), |it| super::run(it, false));
    }
}
