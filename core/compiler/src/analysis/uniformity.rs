//! Tells, for invocations that run together in lanes, how each value differs between them.
//!
//! A value's uniformity is that of the lanes that are active where it is defined. So a loop counter
//! stays uniform inside a loop that lanes leave at different times, and only its result varies.

use crate::ir::{Address, Annotations, Binary, Block, Exit, Input, Label, Op, Pattern, Program};
use crate::ir::{Scope, ScopeKind, Space, Stmt, StmtKind, Unary, Uniformity, Value, Var};

fn with_step(step: Option<u32>) -> Uniformity {
    match step {
        Some(0) => Uniformity::Uniform,
        Some(step) => Uniformity::Linear(step),
        None => Uniformity::Varying,
    }
}

fn join(a: Uniformity, b: Uniformity) -> Uniformity {
    if a == b { a } else { Uniformity::Varying }
}

/// Which invocations run together. Their `local_invocation_index`es are consecutive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lanes {
    /// Each runs by itself.
    Alone,
    /// They share `local_invocation_id.y` and `.z`.
    InOneRow,
    /// They may come from several rows of the workgroup.
    AcrossRows,
}

impl Lanes {
    /// For the gangs of native code. A workgroup of several rows is kept in rows if they divide
    /// into gangs of eight or more, even where that leaves wider registers unused.
    pub fn gang([x, y, z]: [u32; 3]) -> Self {
        if y * z == 1 || x.is_multiple_of(8) {
            Self::InOneRow
        } else {
            Self::AcrossRows
        }
    }

    /// For a whole workgroup at once.
    pub fn workgroup([_, y, z]: [u32; 3]) -> Self {
        if y * z == 1 {
            Self::InOneRow
        } else {
            Self::AcrossRows
        }
    }
}

/// The uniformity of each value, and which scopes need a mask.
#[derive(Debug)]
pub struct Divergence {
    values: Vec<Option<Uniformity>>,
    divergent: Vec<bool>,
}

impl Divergence {
    /// Analyses the whole program.
    pub fn new(program: &Program, lanes: Lanes) -> Self {
        Self::solve(program, lanes, None)
    }

    /// The same for gangs that each lie within an aligned run of `size` invocations. A test such as
    /// `lane < 64` is then uniform, and `lane % 64` is linear.
    pub fn in_gangs(program: &Program, lanes: Lanes, size: u32) -> Self {
        Self::solve(program, lanes, Some(size.ilog2()))
    }

    fn solve(program: &Program, lanes: Lanes, gang_bits: Option<u32>) -> Self {
        let analysis = Self {
            values: vec![None; program.vars as usize],
            divergent: vec![false; program.labels as usize],
        };
        let mut solver = Solver {
            program,
            lanes,
            gang_bits,
            zeros: vec![u32::BITS; program.vars as usize],
            analysis,
            enclosing: Vec::new(),
            changed: true,
        };
        // A value only ever becomes less uniform or less aligned, so this ends.
        while std::mem::take(&mut solver.changed) {
            solver.block(&program.body);
        }
        solver.analysis
    }

    /// The uniformity of `value`.
    pub fn of(&self, value: Value) -> Uniformity {
        value
            .var()
            .and_then(|var| self.values[var.id as usize])
            .unwrap_or(Uniformity::Uniform)
    }

    /// Whether `value` needs a vector: it is neither uniform nor linear.
    pub fn is_varying(&self, value: Value) -> bool {
        self.of(value) == Uniformity::Varying
    }

    /// Whether lanes that enter the scope together can reach its end apart. Those that arrive
    /// early wait there for the rest.
    pub fn is_divergent(&self, label: Label) -> bool {
        self.divergent[label.0 as usize]
    }

    /// Whether every lane addresses the same offset.
    pub fn is_uniform(&self, address: &Address) -> bool {
        address
            .indexes
            .iter()
            .all(|index| self.of(index.value) == Uniformity::Uniform)
    }
}

impl Annotations for Divergence {
    fn uniformity_of(&self, var: Var) -> Uniformity {
        self.of(var.into())
    }

    fn diverges(&self, label: Label) -> bool {
        self.is_divergent(label)
    }
}

struct Solver<'a> {
    program: &'a Program,
    lanes: Lanes,
    gang_bits: Option<u32>,
    /// By variable, the low bits that are zero in `value - step * local_invocation_index`.
    zeros: Vec<u32>,
    analysis: Divergence,
    enclosing: Vec<&'a Scope>,
    changed: bool,
}

impl<'a> Solver<'a> {
    fn widen(&mut self, var: Var, uniformity: Uniformity) {
        let slot = &mut self.analysis.values[var.id as usize];
        let joined = Some(slot.map_or(uniformity, |old| join(old, uniformity)));
        self.changed |= std::mem::replace(slot, joined) != joined;
    }

    fn zeros(&self, value: Value) -> u32 {
        match value {
            Value::Var(var) => self.zeros[var.id as usize],
            Value::Const(_, bits) => (bits as u32).trailing_zeros(),
        }
    }

    /// One that loses alignment twice loses it all, so that a loop takes few walks.
    fn unalign(&mut self, var: Var, zeros: u32) {
        let known = &mut self.zeros[var.id as usize];
        if zeros < *known && self.gang_bits.is_some() {
            let is_enough = Some(zeros) >= self.gang_bits;
            *known = if *known == u32::BITS || is_enough {
                zeros
            } else {
                0
            };
            self.changed = true;
        }
    }

    /// For a loop's parameter or a scope's result.
    fn receive(&mut self, var: Var, value: Value) {
        self.widen(var, self.analysis.of(value));
        self.unalign(var, self.zeros(value));
    }

    fn diverge(&mut self, label: Label) {
        self.changed |= !std::mem::replace(&mut self.analysis.divergent[label.0 as usize], true);
    }

    fn block(&mut self, block: &'a Block) {
        block.stmts.iter().for_each(|stmt| self.stmt(stmt));
        match &block.exit {
            Exit::Break(label, values) => self.leave(*label, values),
            Exit::Continue(values) => {
                let params = self
                    .enclosing
                    .last()
                    .map_or(&[][..], |scope| scope.params());
                for (&(param, _), &value) in params.iter().zip(values) {
                    self.receive(param, value);
                }
            }
            Exit::Unreachable => {}
        }
    }

    /// A break takes only some lanes to its target if it passes a scope where others may wait.
    fn leave(&mut self, label: Label, values: &[Value]) {
        let depth = self
            .enclosing
            .iter()
            .rposition(|scope| scope.label == label);
        let passed = &self.enclosing[depth.unwrap_or(0)..];
        let apart = passed
            .iter()
            .any(|scope| self.analysis.is_divergent(scope.label));
        if apart {
            self.diverge(label);
        }
        let results = depth.map_or(&[][..], |depth| &self.enclosing[depth].results);
        for (&result, &value) in results.iter().zip(values) {
            self.receive(result, value);
            if apart {
                self.widen(result, Uniformity::Varying);
            }
        }
    }

    fn stmt(&mut self, stmt: &'a Stmt) {
        let pattern = stmt.address().and_then(Address::pattern);
        let uniformity = match &stmt.kind {
            StmtKind::Scope(scope) => return self.scope(scope),
            StmtKind::Let(var, op) => {
                let (uniformity, zeros) = self
                    .aligned(*op)
                    .unwrap_or_else(|| (self.op(*op), self.zeros_of(*op)));
                self.widen(*var, uniformity);
                return self.unalign(*var, zeros);
            }
            _ if pattern == Some(Pattern::Scalar) => Uniformity::Uniform,
            _ if pattern.is_some() => Uniformity::Varying,
            StmtKind::Load(_, address) => match self.program.memory(address.memory).space {
                Space::Carried(uniformity) => uniformity,
                Space::Private if self.lanes != Lanes::Alone => Uniformity::Varying,
                _ if self.analysis.is_uniform(address) => Uniformity::Uniform,
                _ => Uniformity::Varying,
            },
            _ if self.lanes == Lanes::Alone => Uniformity::Uniform,
            _ => Uniformity::Varying,
        };
        for &var in stmt.results() {
            self.widen(var, uniformity);
            self.unalign(var, 0);
        }
    }

    fn zeros_of(&self, op: Op) -> u32 {
        let [x, y, z] = self.program.workgroup_size;
        let zeros = |value| self.zeros(value);
        match op {
            Op::Input(Input::LocalIndex | Input::LocalId(_)) if self.lanes == Lanes::Alone => 0,
            Op::Input(Input::LocalIndex) => u32::BITS,
            Op::Input(Input::LocalId(0)) if y * z == 1 => u32::BITS,
            Op::Input(Input::LocalId(0)) => x.trailing_zeros(),
            Op::Binary(Binary::Add | Binary::Sub, a, b) | Op::Select(_, a, b) => {
                zeros(a).min(zeros(b))
            }
            Op::Binary(Binary::Mul, a, b) => (zeros(a) + zeros(b)).min(u32::BITS),
            Op::Binary(Binary::Shl, a, Value::Const(_, by)) => {
                (zeros(a) + (by as u32) % u32::BITS).min(u32::BITS)
            }
            _ => 0,
        }
    }

    /// The uniformity and the zeros of an operation on the lanes' own numbers plus a multiple of the
    /// gang's size, where the other operand treats all the lanes alike.
    fn aligned(&self, op: Op) -> Option<(Uniformity, u32)> {
        use Binary::*;
        let (Op::Binary(op, a, b), bits) = (op, self.gang_bits?) else {
            return None;
        };
        let is =
            |uniformity, value| self.analysis.of(value) == uniformity && self.zeros(value) >= bits;
        let counts = |value| is(Uniformity::Linear(1), value);
        let starts_run = |value| is(Uniformity::Uniform, value);
        let ends_run = |value: Value| value.as_u32().is_some_and(|it| it.trailing_ones() >= bits);
        let (uniform, linear) = (
            Some((Uniformity::Uniform, 0)),
            Some((Uniformity::Linear(1), bits)),
        );
        match op {
            LeU | LeS if starts_run(a) && counts(b) => uniform,
            LtU | LtS if ends_run(a) && counts(b) => uniform,
            Or | Xor if starts_run(a) && counts(b) => linear,
            _ if !counts(a) => None,
            LtU | LtS | DivU if starts_run(b) => uniform,
            LeU | LeS if ends_run(b) => uniform,
            ShrU | ShrS if b.as_u32().is_some_and(|it| (bits..u32::BITS).contains(&it)) => uniform,
            And if starts_run(b) => Some((Uniformity::Uniform, bits)),
            And if ends_run(b) => linear,
            Or | Xor if starts_run(b) => linear,
            RemU if starts_run(b) && b.as_u32().is_some_and(|it| it > 0) => linear,
            _ => None,
        }
    }

    fn scope(&mut self, scope: &'a Scope) {
        if let ScopeKind::If(condition, ..) = scope.kind
            && self.analysis.of(condition) != Uniformity::Uniform
        {
            self.diverge(scope.label);
        }
        for &(param, first) in scope.params() {
            self.receive(param, first);
        }
        self.enclosing.push(scope);
        scope.blocks().for_each(|block| self.block(block));
        self.enclosing.pop();
    }

    fn op(&self, op: Op) -> Uniformity {
        let uniformity = |value| self.analysis.of(value);
        let step = |value| uniformity(value).step();
        match op {
            Op::Input(input) => match (input, self.lanes) {
                (Input::Lane, _) | (Input::LocalId(_), Lanes::AcrossRows) => Uniformity::Varying,
                (_, Lanes::Alone) => Uniformity::Uniform,
                (Input::LocalIndex | Input::LocalId(0), _) => Uniformity::Linear(1),
                _ => Uniformity::Uniform,
            },
            Op::Unary(Unary::AnyLane | Unary::FirstLane, _) => Uniformity::Uniform,
            _ if op
                .operands()
                .all(|value| uniformity(value) == Uniformity::Uniform) =>
            {
                Uniformity::Uniform
            }
            Op::Binary(op @ (Binary::Add | Binary::Sub), a, b) => {
                with_step(step(a).zip(step(b)).map(|(a, b)| op.eval32(a, b)))
            }
            Op::Binary(op @ (Binary::Mul | Binary::Shl), a, Value::Const(_, by)) => {
                with_step(step(a).map(|step| op.eval32(step, by as u32)))
            }
            Op::Select(condition, yes, no) if uniformity(condition) == Uniformity::Uniform => {
                join(uniformity(yes), uniformity(no))
            }
            _ => Uniformity::Varying,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::passes::testing::optimised;

    #[test]
    fn a_gang_is_uniform_only_where_it_cannot_straddle_an_edge() {
        use Uniformity::*;
        for (expression, wanted) in [
            ("u32(lane < 32u)", Uniform),
            ("u32(lane + 16u * n <= 47u)", Uniform),
            ("u32(lane < 24u)", Varying),
            ("u32(lane + n < 32u)", Varying),
            ("lane / 48u", Uniform),
            ("lane >> 3u", Varying),
            ("u32(i32(lane - 32u) / 16)", Varying),
            ("(lane ^ 32u) % 48u", Linear(1)),
            ("(lane + 1u) & 31u", Varying),
            ("(2u * lane) & 31u", Varying),
        ] {
            let program = optimised(&format!("data[0] = {expression};"));
            let stored = *program
                .body
                .stmts
                .last()
                .unwrap()
                .operands()
                .last()
                .unwrap();
            assert_eq!(
                Divergence::in_gangs(&program, Lanes::InOneRow, 16).of(stored),
                wanted,
                "{expression}"
            );
        }
    }

    #[test]
    fn a_counter_stays_uniform_in_a_loop_that_lanes_leave_apart() {
        let program = optimised(
            "var i = 0u; loop { if data[2u * lane + i] == 0u { break; } i++; } data[lane] = i;",
        );
        let divergence = Divergence::new(&program, Lanes::InOneRow);
        insta::assert_snapshot!(program.annotated(&divergence));
    }
}
