//! Copies a program through the builder, which simplifies it. On the way, private memories become
//! values where they can, and short loops are unrolled.

use std::collections::HashMap;

use super::cells::{Cell, Cells};
use super::{Goal, unroll};
use crate::ir::{Address, Binary, Block, Builder, Exit, Index, Label, Program, Scope, ScopeKind};
use crate::ir::{Stmt, StmtKind, Type, Value, Var, WORD};

/// The new program, and whether anything was promoted or unrolled.
pub(super) fn rebuild(program: &Program, goal: Goal) -> (Program, bool) {
    let cells = Cells::find(program);
    let mut rebuilder = Rebuilder {
        program,
        b: Builder::new(program.memories.clone(), goal == Goal::Speed),
        values: vec![Value::int(0); program.vars as usize],
        labels: vec![Label::ROOT; program.labels as usize],
        cells: &cells,
        contents: HashMap::new(),
        growth: 0,
    };
    rebuilder.inline(&program.body);
    let progressed = rebuilder.growth > 0 || !cells.is_empty();
    (
        rebuilder
            .b
            .finish(program.name.clone(), program.workgroup_size),
        progressed,
    )
}

struct Rebuilder<'a> {
    program: &'a Program,
    b: Builder,
    /// What each old variable and label has become.
    values: Vec<Value>,
    labels: Vec<Label>,
    cells: &'a Cells,
    /// What each cell holds at this point. One that is absent holds zero.
    contents: HashMap<Cell, Value>,
    /// The statements that unrolling has made.
    growth: usize,
}

impl<'a> Rebuilder<'a> {
    fn value(&self, old: Value) -> Value {
        old.var().map_or(old, |var| self.values[var.id as usize])
    }

    fn read(&self, cell: Cell, ty: Type) -> Value {
        self.contents
            .get(&cell)
            .copied()
            .unwrap_or(Value::Const(ty, 0))
    }

    /// `values`, followed by the contents of the cells that the scope `label` carries.
    fn with_cells(&self, values: &[Value], label: Label) -> Vec<Value> {
        let cells = self
            .cells
            .written_in(label)
            .iter()
            .map(|&(cell, ty)| self.read(cell, ty));
        values
            .iter()
            .map(|&value| self.value(value))
            .chain(cells)
            .collect()
    }

    /// The reverse of [`Self::with_cells`].
    fn assign(&mut self, vars: &[Var], label: Label, values: &[Value]) {
        self.define(vars, values);
        let cells = self.cells.written_in(label).iter().map(|&(cell, _)| cell);
        self.contents
            .extend(cells.zip(values[vars.len()..].iter().copied()));
    }

    fn define(&mut self, vars: &[Var], values: &[Value]) {
        for (var, &value) in vars.iter().zip(values) {
            self.values[var.id as usize] = value;
        }
    }

    fn address(&self, old: &Address) -> Address {
        let mut address = Address {
            indexes: Vec::new(),
            ..*old
        };
        for index in &old.indexes {
            Builder::index(
                &mut address,
                Index {
                    value: self.value(index.value),
                    ..*index
                },
            );
        }
        address
    }

    /// Adds the block's statements and its break to the current block.
    fn inline(&mut self, block: &'a Block) {
        for stmt in &block.stmts {
            if !self.b.is_reachable() {
                return;
            }
            self.b.span = stmt.span;
            self.stmt(stmt);
        }
        if let Exit::Break(label, values) = &block.exit {
            let values = self.with_cells(values, *label);
            self.b
                .exit(Exit::Break(self.labels[label.0 as usize], values));
        }
    }

    fn nested(&mut self, block: &'a Block) -> Block {
        self.b.open();
        self.inline(block);
        self.b.close(Exit::Unreachable)
    }

    fn stmt(&mut self, stmt: &'a Stmt) {
        let cells = |address: &'a Address| {
            (address.offset..)
                .step_by(WORD as usize)
                .map(|offset| (address.memory, offset))
        };
        match &stmt.kind {
            StmtKind::Let(var, op) => {
                self.values[var.id as usize] = self.b.op(op.map(|value| self.value(value)));
            }
            StmtKind::Load(vars, address) if self.cells.holds(address.memory) => {
                for (var, cell) in vars.iter().zip(cells(address)) {
                    self.values[var.id as usize] = self.read(cell, var.ty);
                }
            }
            StmtKind::Store(address, values) if self.cells.holds(address.memory) => {
                for (&value, cell) in values.iter().zip(cells(address)) {
                    self.contents.insert(cell, self.value(value));
                }
            }
            StmtKind::Zero(memory) if self.cells.holds(*memory) => {
                for (cell, _) in self.cells.of(*memory) {
                    self.contents.remove(&cell);
                }
            }
            StmtKind::Load(vars, address) => self.load(vars, self.address(address)),
            StmtKind::Store(address, values) => self.store(self.address(address), values),
            StmtKind::Atomic(var, op, address, values) => {
                let old = self.b.var(var.ty);
                let values = values.iter().map(|&value| self.value(value)).collect();
                self.b
                    .push(StmtKind::Atomic(old, *op, self.address(address), values));
                self.define(&[*var], &[old.into()]);
            }
            StmtKind::Subgroup(var, op, values) => {
                let result = self.b.var(var.ty);
                let values = values.iter().map(|&value| self.value(value)).collect();
                self.b.push(StmtKind::Subgroup(result, *op, values));
                self.define(&[*var], &[result.into()]);
            }
            StmtKind::Zero(_) | StmtKind::Barrier { .. } => self.b.push(stmt.kind.clone()),
            StmtKind::Scope(scope) => self.scope(scope),
        }
    }

    /// A boolean that stays in memory is kept there as an integer.
    fn load(&mut self, vars: &[Var], address: Address) {
        let stored = |var: &Var| {
            if var.ty == Type::Bool {
                Type::I32
            } else {
                var.ty
            }
        };
        let words = self
            .b
            .load(address, &vars.iter().map(stored).collect::<Vec<_>>());
        for (var, word) in vars.iter().zip(words) {
            self.values[var.id as usize] = match var.ty {
                Type::Bool => self.b.binary(Binary::Ne, word, Value::int(0)),
                _ => word,
            };
        }
    }

    fn store(&mut self, address: Address, values: &[Value]) {
        let words = values.iter().map(|&old| match (self.value(old), old.ty()) {
            (value, Type::Bool) => self.b.select(value, Value::int(1), Value::int(0)),
            (value, _) => value,
        });
        let words = words.collect();
        self.b.push(StmtKind::Store(address, words));
    }

    fn scope(&mut self, scope: &'a Scope) {
        let (label, span) = (self.b.label(), self.b.span);
        self.labels[scope.label.0 as usize] = label;
        let kind = match &scope.kind {
            ScopeKind::Block(body) => ScopeKind::Block(self.nested(body)),
            ScopeKind::If(condition, then, otherwise) => match self.value(*condition) {
                Value::Const(_, 0) => ScopeKind::Block(self.nested(otherwise)),
                Value::Const(..) => ScopeKind::Block(self.nested(then)),
                condition => {
                    let on_entry = self.with_cells(&[], scope.label);
                    let then = self.nested(then);
                    self.assign(&[], scope.label, &on_entry);
                    ScopeKind::If(condition, then, self.nested(otherwise))
                }
            },
            ScopeKind::Loop(params, body) => self.repeat(scope, params, body),
        };
        let cells = self.cells.written_in(scope.label).iter().map(|&(_, ty)| ty);
        let types: Vec<Type> = scope
            .results
            .iter()
            .map(|var| var.ty)
            .chain(cells)
            .collect();
        self.b.span = span;
        let results = self.b.scope(label, &types, kind);
        self.assign(&scope.results, scope.label, &results);
    }

    fn repeat(&mut self, scope: &Scope, params: &[(Var, Value)], body: &'a Block) -> ScopeKind {
        let (vars, first): (Vec<Var>, Vec<Value>) = params.iter().copied().unzip();
        let mut carried = self.with_cells(&first, scope.label);
        let rounds = unroll::rounds(self.program, scope, &carried, self.growth);
        self.b.open();
        if let Some(rounds) = rounds {
            self.growth += rounds * body.size();
            for _ in 0..rounds {
                self.assign(&vars, scope.label, &carried);
                self.inline(body);
                carried = self.with_cells(body.exit.operands(), scope.label);
            }
            return ScopeKind::Block(self.b.close(Exit::Unreachable));
        }
        let params: Vec<_> = carried
            .iter()
            .map(|&first| (self.b.var(first.ty()), first))
            .collect();
        let values: Vec<Value> = params.iter().map(|&(param, _)| param.into()).collect();
        self.assign(&vars, scope.label, &values);
        self.inline(body);
        let next = self.with_cells(body.exit.operands(), scope.label);
        ScopeKind::Loop(params, self.b.close(Exit::Continue(next)))
    }
}
