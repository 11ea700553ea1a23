//! Scopes as labels and branches.

use std::fmt::Write as _;

use super::{AXES, Writer, emit, next, operand};
use crate::ir::{Block, Exit, Label, Scope, ScopeKind, StmtKind, Type, Value, Var};

impl<'a> Writer<'a> {
    pub(super) fn body(&mut self) {
        if let Some(at) = self.parameters.grid {
            self.end_extra_workgroups(at);
        }
        self.block(&self.program.body, &mut Vec::new(), Some(Label::ROOT));
        self.place(Label::ROOT.0);
        emit!(self, "ret");
    }

    /// CUDA takes a grid only from the host, so an indirect launch starts its upper bound.
    fn end_extra_workgroups(&mut self, at: u32) {
        let grid = self.pointer();
        emit!(self, "ld.param.b64 {grid}, [arguments+{at}]");
        // All the loads come first, so that they take the time of one.
        self.group_counts = [0, 4, 8].map(|offset| {
            let count = self.temporary(Type::I32);
            emit!(self, "ld.global.b32 {count}, [{grid}+{offset}]");
            count
        });
        let (id, is_extra) = (self.temporary(Type::I32), self.temporary(Type::Bool));
        self.copy(&is_extra, "0", Type::Bool);
        for (axis, count) in AXES.into_iter().zip(self.group_counts.clone()) {
            emit!(self, "mov.u32 {id}, %ctaid.{axis}");
            emit!(self, "setp.ge.or.u32 {is_extra}, {id}, {count}, {is_extra}");
        }
        self.branch(&format!("@{is_extra} "), Label::ROOT.0);
    }

    pub(super) fn label(&mut self) -> u32 {
        next(&mut self.labels)
    }

    /// Places a label, if anything has branched to it.
    pub(super) fn place(&mut self, label: u32) {
        if self.reached.contains(&label) {
            let _ = writeln!(self.code, "$L{label}:");
        }
    }

    /// Places a label that will be branched back to.
    pub(super) fn loop_top(&mut self) -> u32 {
        let top = self.label();
        self.reached.insert(top);
        self.place(top);
        top
    }

    /// `guard` is empty, or a predicate such as `@%p1 `.
    pub(super) fn branch(&mut self, guard: &str, label: u32) {
        self.reached.insert(label);
        emit!(self, "{guard}bra $L{label}");
    }

    /// `follows` is the scope whose end comes next in the text, and so needs no branch.
    fn block(&mut self, block: &'a Block, enclosing: &mut Vec<&'a Scope>, follows: Option<Label>) {
        for stmt in &block.stmts {
            match &stmt.kind {
                StmtKind::Let(var, op) => self.operation(*var, *op),
                StmtKind::Load(vars, address) => self.load(vars, address),
                StmtKind::Store(address, values) => self.store(address, values),
                StmtKind::Atomic(old, op, at, values) => self.atomic(*old, *op, at, values),
                StmtKind::Subgroup(to, op, values, Some(mask)) => {
                    self.subgroup(*to, *op, values, *mask)
                }
                StmtKind::Tile(to, op, array, values) => self.tile(to, *op, array.as_ref(), values),
                StmtKind::Barrier { .. } => emit!(self, "bar.sync 0"),
                StmtKind::Scope(scope) => {
                    enclosing.push(scope);
                    self.scope(scope, enclosing);
                    enclosing.pop();
                    self.place(scope.label.0);
                }
                StmtKind::Subgroup(.., None) | StmtKind::Zero(_) => {
                    unreachable!("the passes leave none")
                }
            }
        }
        match &block.exit {
            Exit::Break(label, values) => {
                let target = enclosing.iter().rfind(|scope| scope.label == *label);
                let results = target.into_iter().flat_map(|scope| &scope.results);
                self.assign(results.copied().zip(values.iter().copied()));
                if follows != Some(*label) {
                    self.branch("", label.0);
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
        let end = Some(scope.label);
        match &scope.kind {
            ScopeKind::Block(body) => self.block(body, enclosing, end),
            ScopeKind::If(condition, then, otherwise) => {
                let condition = self.register(*condition);
                let (yes, no) = (format!("@{condition} "), format!("@!{condition} "));
                let rest = match [then, otherwise].map(bare_break) {
                    [Some(label), other] if Some(label) != end || other.is_none() => {
                        self.branch(&yes, label.0);
                        otherwise
                    }
                    [_, Some(label)] => {
                        self.branch(&no, label.0);
                        then
                    }
                    _ => {
                        let second = self.label();
                        self.branch(&no, second);
                        self.block(then, enclosing, None);
                        self.place(second);
                        otherwise
                    }
                };
                self.block(rest, enclosing, end);
            }
            ScopeKind::Loop(params, body) => {
                self.assign(params.iter().copied());
                let top = self.loop_top();
                self.block(body, enclosing, end);
                if matches!(body.exit, Exit::Continue(_)) {
                    self.branch("", top);
                }
            }
            ScopeKind::Each(..) => unreachable!("only the CPU's passes make it"),
        }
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
