//! Runs neighbouring workgroups along `x` as one, where their invocations share nothing.
//!
//! A GPU likes small square workgroups. Their rows are too short for a gang or for the processor's
//! prefetching, and a workgroup of a few invocations leaves lanes idle.

use crate::ir::{Binary, Input, Op, Program, Rewriter, Rules, Space, Stmt, StmtKind, Value};
use crate::limits::MAX_GANG;
use crate::passes::dce;

/// The width of a merged workgroup. A wider one gains little, and reuses less of what its rows share.
const WIDTH: u32 = 64;

/// A program whose workgroup `g` along `x` does the work of `count` from `g * count` on.
#[derive(Clone, Debug)]
pub struct Merged {
    /// It still sees the launch's own `num_workgroups`.
    pub program: Program,
    /// The workgroups in each.
    pub count: u32,
}

/// The program must have no subgroup operation.
pub(super) fn run(program: &Program) -> Option<Merged> {
    let [x, y, z] = program.workgroup_size;
    let shares = |stmt: &Stmt| {
        let space = stmt.memory().map(|it| &program.memory(it).space);
        stmt.is_barrier() || space == Some(&Space::Workgroup)
    };
    if x > WIDTH / 4 || program.body.any(&shares) {
        return None;
    }
    // A row must divide into gangs.
    let count = (WIDTH / x).max(MAX_GANG >> x.trailing_zeros());
    let merger = Merger {
        count,
        definitions: vec![None; program.vars as usize],
    };
    let mut program = Program {
        workgroup_size: [x * count, y, z],
        ..Rewriter::new(program, merger).run()
    };
    dce::run(&mut program);
    Some(Merged { program, count })
}

struct Merger {
    count: u32,
    /// By old variable.
    definitions: Vec<Option<Op>>,
}

impl Rules for Merger {
    fn stmt(r: &mut Rewriter<'_, Self>, stmt: &Stmt) {
        let StmtKind::Let(var, op) = stmt.kind else {
            return r.copy(stmt);
        };
        r.rules.definitions[var.id as usize] = Some(op);
        match r.id(op) {
            Some(value) => r.define(&[var], &[value]),
            None => r.copy(stmt),
        }
    }
}

impl Rewriter<'_, Merger> {
    /// The new value of an id that changes.
    fn id(&mut self, op: Op) -> Option<Value> {
        let ([x, y, _], count) = (self.old.workgroup_size, self.rules.count);
        // It stays a plain sum, so that it is still known to be linear.
        if self.is_global_id(op) {
            let local = self.b.input(Input::LocalId(0));
            return Some(self.scaled(Input::GroupId(0), x * count, local));
        }
        let Op::Input(input @ (Input::GroupId(0) | Input::LocalId(0) | Input::LocalIndex)) = op
        else {
            return None;
        };
        let local = self.b.input(Input::LocalId(0));
        let [group, within] =
            [Binary::DivU, Binary::RemU].map(|op| self.b.binary(op, local, Value::int(x)));
        Some(match input {
            Input::GroupId(_) => self.scaled(input, count, group),
            Input::LocalId(_) => within,
            _ => {
                let in_layer = self.scaled(Input::LocalId(1), x, within);
                self.scaled(Input::LocalId(2), x * y, in_layer)
            }
        })
    }

    /// `input * factor + rest`.
    fn scaled(&mut self, input: Input, factor: u32, rest: Value) -> Value {
        if matches!(input, Input::LocalId(axis) if self.old.workgroup_size[axis] == 1 && axis > 0) {
            return rest;
        }
        let input = self.b.input(input);
        let first = self.b.binary(Binary::Mul, input, Value::int(factor));
        self.b.binary(Binary::Add, first, rest)
    }

    /// Whether it is `global_invocation_id.x`, as lowering writes that.
    fn is_global_id(&self, op: Op) -> bool {
        let definition = |value: Value| self.rules.definitions[value.var()?.id as usize];
        let Op::Binary(Binary::Add, first, local) = op else {
            return false;
        };
        let Some(Op::Binary(Binary::Mul, group, width)) = definition(first) else {
            return false;
        };
        width == Value::int(self.old.workgroup_size[0])
            && definition(group) == Some(Op::Input(Input::GroupId(0)))
            && definition(local) == Some(Op::Input(Input::LocalId(0)))
    }
}

#[cfg(test)]
mod tests {
    use crate::ir::Program;
    use crate::passes::testing::{assert_pass, optimised};

    fn narrow(body: &str) -> Program {
        Program {
            workgroup_size: [8, 4, 1],
            ..optimised(body)
        }
    }

    #[test]
    fn the_ids_are_worked_out_from_the_merged_ones() {
        assert_pass!(narrow("data[group.x] = lane;"), |it| *it =
            super::run(it).unwrap().program);
    }

    #[test]
    fn workgroups_that_share_memory_stay_apart() {
        for body in ["tile[lane] = n;", "data[lane] = n; storageBarrier();"] {
            assert!(super::run(&narrow(body)).is_none(), "{body}");
        }
    }
}
