//! Scopes as labels and branches.

use std::fmt::Write as _;

use super::memory::Fetches;
use super::{Writer, emit, next, operand, unroll};
use crate::ir::{Block, Exit, Label, Scope, ScopeKind, StmtKind, Value, Var};

impl<'a> Writer<'a> {
    pub(super) fn body(&mut self) {
        self.block(&self.program.body, &mut Vec::new(), Some(Label::ROOT));
        self.place_end(Label::ROOT);
        emit!(self, "ret");
    }

    pub(super) fn label(&mut self) -> u32 {
        next(&mut self.labels)
    }

    pub(super) fn place(&mut self, label: u32) {
        let _ = writeln!(self.code, "$L{label}:");
    }

    pub(super) fn end_of(&self, scope: Label) -> u32 {
        self.ends[scope.0 as usize]
    }

    fn place_end(&mut self, scope: Label) {
        let label = self.end_of(scope);
        if self.reached.contains(&label) {
            self.place(label);
        }
    }

    /// `guard` is empty, or a predicate such as `@%p1 `.
    pub(super) fn branch(&mut self, guard: &str, label: u32) {
        self.reached.insert(label);
        emit!(self, "{guard}bra $L{label}");
    }

    /// `follows` is the scope whose end comes next in the text, and so needs no branch.
    fn block(&mut self, block: &'a Block, enclosing: &mut Vec<&'a Scope>, follows: Option<Label>) {
        let mut fetches = Fetches::plan(self.program, block, &self.uses);
        for (at, stmt) in block.stmts.iter().enumerate() {
            match &stmt.kind {
                StmtKind::Let(var, _) if self.known_true == Some(*var) => {
                    self.copy(&operand(*var), "1", var.ty);
                }
                StmtKind::Let(var, op) => self.operation(*var, *op),
                StmtKind::Load(vars, address) if address.half => self.load_half(vars[0], address),
                StmtKind::Store(address, values) if address.half => {
                    self.store_half(address, values[0])
                }
                StmtKind::Load(vars, address) => self.load(vars, address, &mut fetches, at),
                StmtKind::Store(address, values) => self.store(address, values),
                StmtKind::Atomic(old, op, address, values) => {
                    self.atomic(*old, *op, address, values);
                }
                StmtKind::Subgroup(result, op, values) => self.subgroup(*result, *op, values),
                StmtKind::Zero(memory) => self.zero_private(*memory),
                StmtKind::Barrier { .. } => emit!(self, "bar.sync 0"),
                StmtKind::Scope(scope) => {
                    enclosing.push(scope);
                    let entered = self.diverge(scope);
                    self.scope(scope, enclosing);
                    if let Some(entered) = entered {
                        self.converge(&entered, enclosing);
                    }
                    enclosing.pop();
                }
            }
        }
        match &block.exit {
            Exit::Break(label, values) => {
                let target = enclosing.iter().rfind(|scope| scope.label == *label);
                let results = target.into_iter().flat_map(|scope| &scope.results);
                self.assign(results.copied().zip(values.iter().copied()));
                if let Some(stop) = self.masks.stop_before(*label, enclosing) {
                    emit!(self, "mov.b32 %leaving, {}", label.0);
                    self.branch("", self.end_of(stop));
                } else if follows != Some(*label) {
                    self.branch("", self.end_of(*label));
                }
            }
            Exit::Continue(values) => {
                let params = enclosing.last().map_or(&[][..], |scope| scope.params());
                self.advance(params, values);
            }
            Exit::Unreachable => {}
        }
    }

    fn scope(&mut self, scope: &'a Scope, enclosing: &mut Vec<&'a Scope>) {
        self.ends[scope.label.0 as usize] = self.label();
        let end = Some(scope.label);
        match &scope.kind {
            ScopeKind::Block(body) => self.block(body, enclosing, end),
            ScopeKind::If(condition, then, otherwise) => {
                let condition = self.register(*condition);
                let (yes, no) = (format!("@{condition} "), format!("@!{condition} "));
                let is_direct = |label: &Label| self.masks.stop_before(*label, enclosing).is_none();
                let [first, second] =
                    [then, otherwise].map(|arm| bare_break(arm).filter(is_direct));
                let (guard, label, rest) = match (first, second) {
                    (Some(label), other) if Some(label) != end || other.is_none() => {
                        (yes, label, otherwise)
                    }
                    (_, Some(label)) => (no, label, then),
                    _ => {
                        let second = self.label();
                        self.branch(&no, second);
                        self.block(then, enclosing, None);
                        self.place(second);
                        self.block(otherwise, enclosing, end);
                        return self.place_end(scope.label);
                    }
                };
                self.branch(&guard, self.end_of(label));
                self.block(rest, enclosing, end);
            }
            ScopeKind::Loop(params, body) => {
                self.assign(params.iter().copied());
                let top = self.label();
                self.place(top);
                self.block(body, enclosing, end);
                if let Some((copies, test)) = unroll::plan(scope) {
                    self.known_true = Some(test);
                    (1..copies).for_each(|_| self.block(body, enclosing, end));
                    self.known_true = None;
                }
                if matches!(body.exit, Exit::Continue(_)) {
                    self.branch("", top);
                }
            }
        }
        self.place_end(scope.label);
    }

    fn assign(&mut self, pairs: impl Iterator<Item = (Var, Value)>) {
        for (var, value) in pairs {
            self.copy(&operand(var), &operand(value), var.ty);
        }
    }

    /// Sets a loop's parameters all at once: one may be the next value of another.
    fn advance(&mut self, params: &[(Var, Value)], values: &[Value]) {
        let own: std::collections::HashSet<Value> = params.iter().map(|it| it.0.into()).collect();
        let mut sources = Vec::new();
        for &value in values {
            let mut source = operand(value);
            if own.contains(&value) {
                let saved = self.temporary(value.ty());
                self.copy(&saved, &source, value.ty());
                source = saved;
            }
            sources.push(source);
        }
        for (&(param, _), source) in params.iter().zip(sources) {
            self.copy(&operand(param), &source, param.ty);
        }
    }
}

/// Where a block goes, if it does nothing else.
fn bare_break(block: &Block) -> Option<Label> {
    match &block.exit {
        Exit::Break(label, values) if values.is_empty() && block.stmts.is_empty() => Some(*label),
        _ => None,
    }
}
