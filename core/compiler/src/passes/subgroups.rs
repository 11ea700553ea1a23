//! Removes what only `cpu:check` needs of a subgroup operation: the words of a ballot beyond 32
//! lanes, and whether a shuffle's lane is in range.

use crate::ir::{Program, Stmt, StmtKind, SubgroupOp, Value, expand};

pub(super) fn has_optional_operand(stmt: &Stmt) -> bool {
    matches!(&stmt.kind, StmtKind::Subgroup(_, op, values, _)
        if matches!((op, values.len()), (SubgroupOp::Ballot, 2) | (SubgroupOp::Shuffle, 3)))
}

pub(super) fn run(program: &mut Program) {
    let applies = |_: &Program, stmt: &Stmt| has_optional_operand(stmt);
    expand(program, applies, |b, kind| match kind {
        StmtKind::Subgroup(_, op @ SubgroupOp::Shuffle, values, _) => {
            vec![b.subgroup(op, &values[..2], None)]
        }
        _ => vec![Value::int(0)],
    });
}

#[cfg(test)]
mod tests {
    use crate::passes::testing::{after, assert_pass};

    #[test]
    fn the_later_words_and_the_range_test_go() {
        let body = "data[lane] = subgroupShuffleUp(u32(subgroupAny(lane == n)), 1u);";
        assert_pass!(after("lower", body), super::run);
    }
}
