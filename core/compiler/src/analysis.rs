//! Tells, for invocations that run together in lanes, how each value differs between them.
//!
//! A shape describes the lanes that are active where the value is defined. So a loop counter stays
//! uniform inside a loop that lanes leave at different times, and only its result varies.

use crate::ir::{Address, Binary, Block, Exit, Input, Label, Op, Program, Scope, ScopeKind};
use crate::ir::{Space, Stmt, StmtKind, Value, Var};

/// How a value differs from lane to lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// The same in every lane.
    Uniform,
    /// An integer that is `base + lane * step`, wrapping. The step is not zero.
    Linear(u32),
    /// Anything.
    Varying,
}

impl Shape {
    fn with_step(step: Option<u32>) -> Self {
        match step {
            Some(0) => Self::Uniform,
            Some(step) => Self::Linear(step),
            None => Self::Varying,
        }
    }

    pub(crate) fn step(self) -> Option<u32> {
        match self {
            Self::Uniform => Some(0),
            Self::Linear(step) => Some(step),
            Self::Varying => None,
        }
    }

    fn join(self, other: Self) -> Self {
        if self == other { self } else { Self::Varying }
    }
}

/// Which invocations run together. Either way their `local_invocation_index`es are consecutive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lanes {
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

/// The shape of each value, and which scopes need a mask.
#[derive(Debug)]
pub struct Analysis {
    shapes: Vec<Option<Shape>>,
    divergent: Vec<bool>,
}

impl Analysis {
    /// Analyses `body`, which is the program's or is made from it.
    pub fn new(program: &Program, body: &Block, lanes: Lanes) -> Self {
        Self::assuming(program, body, lanes, &|_| false)
    }

    /// The same, where some statements are known to give every lane the same value.
    pub(crate) fn assuming(
        program: &Program,
        body: &Block,
        lanes: Lanes,
        is_uniform: &dyn Fn(&Stmt) -> bool,
    ) -> Self {
        let analysis = Self {
            shapes: vec![None; program.vars as usize],
            divergent: vec![false; program.labels as usize],
        };
        let mut solver = Solver {
            program,
            lanes,
            is_uniform,
            analysis,
            enclosing: Vec::new(),
            changed: true,
        };
        // Facts only ever get worse, and each can do so twice.
        while std::mem::take(&mut solver.changed) {
            solver.block(body);
        }
        solver.analysis
    }

    /// The shape of `value`.
    pub fn shape(&self, value: Value) -> Shape {
        value
            .var()
            .and_then(|var| self.shapes[var.id as usize])
            .unwrap_or(Shape::Uniform)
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
            .all(|index| self.shape(index.value) == Shape::Uniform)
    }
}

struct Solver<'a> {
    program: &'a Program,
    lanes: Lanes,
    is_uniform: &'a dyn Fn(&Stmt) -> bool,
    analysis: Analysis,
    enclosing: Vec<&'a Scope>,
    changed: bool,
}

impl<'a> Solver<'a> {
    fn widen(&mut self, var: Var, shape: Shape) {
        let slot = &mut self.analysis.shapes[var.id as usize];
        let joined = Some(slot.map_or(shape, |old| old.join(shape)));
        self.changed |= std::mem::replace(slot, joined) != joined;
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
                    self.widen(param, self.analysis.shape(value));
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
            self.widen(
                result,
                if apart {
                    Shape::Varying
                } else {
                    self.analysis.shape(value)
                },
            );
        }
    }

    fn stmt(&mut self, stmt: &'a Stmt) {
        let shape = match &stmt.kind {
            StmtKind::Scope(scope) => return self.scope(scope),
            StmtKind::Let(..) if (self.is_uniform)(stmt) => Shape::Uniform,
            StmtKind::Let(_, op) => self.op(*op),
            StmtKind::Load(_, address) => match self.program.memory(address.memory).space {
                Space::Carried(shape) => shape,
                Space::Private => Shape::Varying,
                _ if self.analysis.is_uniform(address) => Shape::Uniform,
                _ => Shape::Varying,
            },
            _ => Shape::Varying,
        };
        stmt.results()
            .iter()
            .for_each(|&var| self.widen(var, shape));
    }

    fn scope(&mut self, scope: &'a Scope) {
        if let ScopeKind::If(condition, ..) = scope.kind
            && self.analysis.shape(condition) != Shape::Uniform
        {
            self.diverge(scope.label);
        }
        for &(param, first) in scope.params() {
            self.widen(param, self.analysis.shape(first));
        }
        self.enclosing.push(scope);
        scope.blocks().for_each(|block| self.block(block));
        self.enclosing.pop();
    }

    fn op(&self, op: Op) -> Shape {
        let shape = |value| self.analysis.shape(value);
        let step = |value| shape(value).step();
        match op {
            Op::Input(Input::LocalIndex) => Shape::Linear(1),
            Op::Input(Input::LocalId(axis)) => match (self.lanes, axis) {
                (Lanes::InOneRow, 0) => Shape::Linear(1),
                (Lanes::InOneRow, _) => Shape::Uniform,
                (Lanes::AcrossRows, _) => Shape::Varying,
            },
            _ if op.operands().all(|value| shape(value) == Shape::Uniform) => Shape::Uniform,
            Op::Binary(op @ (Binary::Add | Binary::Sub), a, b) => {
                Shape::with_step(step(a).zip(step(b)).map(|(a, b)| op.eval(a, b)))
            }
            Op::Binary(op @ (Binary::Mul | Binary::Shl), a, Value::Const(_, by)) => {
                Shape::with_step(step(a).map(|step| op.eval(step, by)))
            }
            Op::Select(condition, yes, no) if shape(condition) == Shape::Uniform => {
                shape(yes).join(shape(no))
            }
            _ => Shape::Varying,
        }
    }
}

/// A rough count of the operations in one workgroup, for deciding whether a launch is worth other
/// threads. A loop's length is unknown, and is guessed on the long side: that is the cheaper error.
pub fn estimated_cost(program: &Program) -> u64 {
    fn cost(block: &Block) -> u64 {
        let each = block.stmts.iter().map(|stmt| match stmt.scope() {
            Some(scope) => {
                let rounds = if scope.is_loop() { 256 } else { 1 };
                scope.blocks().map(cost).sum::<u64>() * rounds
            }
            None => 1,
        });
        each.sum::<u64>().clamp(1, u32::MAX.into())
    }
    cost(&program.body) * u64::from(program.invocations().max(16))
}
