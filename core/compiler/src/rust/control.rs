//! Control flow. A scope that is not divergent is ordinary Rust.
//!
//! A divergent scope collects in `at<label>` the lanes that have reached its end. A break parks its
//! lanes there, and then skips to the end of the nearest divergent scope, where other lanes may be
//! waiting. Code with an effect never runs with an empty mask, so a uniform store needs no test and
//! a uniform loop cannot spin on values that no lane owns.

use std::ptr::from_ref;

use super::{Writer, declarations, emit, suffix};
use crate::analysis::Shape;
use crate::ir::{Block, Exit, Label, Scope, ScopeKind, Stmt, StmtKind, Value};

/// An arm of at most this many harmless statements runs without testing its mask, because a
/// mispredicted branch costs more.
const MOST_UNGUARDED: usize = 6;

impl<'a> Writer<'a> {
    pub(super) fn block(&mut self, block: &'a Block) {
        let declare = |stmt: &'a Stmt| {
            let prefix = if stmt.scope().is_some() { "mut " } else { "" };
            stmt.results()
                .iter()
                .map(move |var| format!("{prefix}v{},", var.id))
        };
        let names: Vec<String> = block.stmts.iter().flat_map(declare).collect();
        declarations(&names).for_each(|line| self.line(&line));
        block.stmts.iter().for_each(|stmt| self.stmt(stmt));
        match &block.exit {
            Exit::Break(label, values) => self.leave(*label, values),
            Exit::Continue(values) => {
                let params = self
                    .enclosing
                    .last()
                    .map_or(&[][..], |scope| scope.params());
                let names: Vec<String> = params.iter().map(|it| format!("v{},", it.0.id)).collect();
                let next = params
                    .iter()
                    .zip(values)
                    .map(|(it, &value)| self.like(it.0, value) + ",");
                emit!(
                    self,
                    "({}) = ({});",
                    names.join(" "),
                    next.collect::<Vec<_>>().join(" ")
                );
            }
            Exit::Unreachable => {}
        }
    }

    fn stmt(&mut self, stmt: &'a Stmt) {
        match &stmt.kind {
            StmtKind::Let(var, op) => {
                let known = [&self.hoisted, &self.regular.comparisons];
                match known.iter().find_map(|it| it.get(&from_ref(stmt))) {
                    Some(value) => self.assign(*var, value.clone(), Shape::Uniform),
                    None => emit!(self, "v{} = {};", var.id, self.op(*var, *op)),
                }
            }
            StmtKind::Load(vars, address) if address.half => self.load_half(vars[0], address),
            StmtKind::Store(address, values) if address.half => self.store_half(address, values[0]),
            StmtKind::Load(vars, address) => self.load(vars, address),
            StmtKind::Store(address, values) => self.store(address, values),
            StmtKind::Atomic(var, op, address, values) => self.atomic(*var, *op, address, values),
            StmtKind::Subgroup(var, op, values) => {
                emit!(self, "v{} = {};", var.id, self.subgroup(*op, values))
            }
            StmtKind::Zero(memory) => self.zero(*memory),
            StmtKind::Scope(scope) => self.scope(scope),
            // Splitting into phases has removed them.
            StmtKind::Barrier { .. } => {}
        }
    }

    fn nearest_divergent(&self) -> Label {
        let mut labels = self.enclosing.iter().rev().map(|scope| scope.label);
        labels
            .find(|&label| self.analysis.is_divergent(label))
            .unwrap_or(Label::ROOT)
    }

    fn leave(&mut self, label: Label, values: &[Value]) {
        let parks = self.analysis.is_divergent(label);
        if let Some(depth) = self
            .enclosing
            .iter()
            .rposition(|scope| scope.label == label)
        {
            let repeats = self.enclosing[depth..].iter().any(|scope| scope.is_loop());
            let keeps_earlier = parks && (repeats || self.reached.contains(&label));
            for (&result, &value) in self.enclosing[depth].results.iter().zip(values) {
                let (id, value) = (result.id, self.like(result, value));
                match keeps_earlier {
                    true => emit!(
                        self,
                        "v{id} = v::select_{}(m, {value}, v{id});",
                        suffix(result.ty)
                    ),
                    false => emit!(self, "v{id} = {value};"),
                }
            }
            if parks {
                emit!(self, "at{0} = v::or_bool(at{0}, m);", label.0);
            }
            self.reached.push(label);
        } else if let [phase] = values {
            emit!(self, "next = {phase};");
        }
        emit!(
            self,
            "break 'l{};",
            if parks {
                self.nearest_divergent()
            } else {
                label
            }
            .0
        );
    }

    fn scope(&mut self, scope: &'a Scope) {
        let (id, divergent) = (scope.label.0, self.analysis.is_divergent(scope.label));
        for &result in &scope.results {
            emit!(
                self,
                "v{} = {};",
                result.id,
                self.like(result, Value::Const(result.ty, 0))
            );
        }
        self.line("{");
        if divergent {
            emit!(
                self,
                "let (entered{id}, mut at{id}) = (m, v::splat_bool(false));"
            );
        }
        self.reached.retain(|&label| label != scope.label);
        self.enclosing.push(scope);
        match &scope.kind {
            ScopeKind::Block(body) => self.labelled(id, "", body),
            ScopeKind::Loop(params, body) => {
                // All at once: after a barrier the first values can be the parameters' old ones.
                let names: String = params
                    .iter()
                    .map(|it| format!("mut v{}, ", it.0.id))
                    .collect();
                let first: String = params
                    .iter()
                    .map(|it| self.like(it.0, it.1) + ", ")
                    .collect();
                emit!(self, "let ({}) = ({});", names.trim_end(), first.trim_end());
                self.labelled(id, "loop ", body);
            }
            ScopeKind::If(test, then, otherwise)
                if self.analysis.shape(*test) == Shape::Uniform =>
            {
                emit!(self, "if {} {{", self.scalar(*test));
                self.labelled(id, "", then);
                self.line("} else {");
                self.labelled(id, "", otherwise);
                self.line("}");
            }
            ScopeKind::If(test, then, otherwise) => {
                let test = self.vector(*test);
                self.masked_arm(id, &test, then);
                self.masked_arm(id, &format!("v::not({test})"), otherwise);
            }
        }
        self.enclosing.pop();
        if divergent {
            self.reconverge(scope);
        }
        self.line("}");
    }

    fn labelled(&mut self, id: u32, keyword: &str, block: &'a Block) {
        emit!(self, "'l{id}: {keyword}{{");
        self.block(block);
        self.line("}");
    }

    fn masked_arm(&mut self, id: u32, test: &str, arm: &'a Block) {
        emit!(self, "m = v::and_bool(entered{id}, {test});");
        let is_harmless = |stmt: &Stmt| match &stmt.kind {
            StmtKind::Let(_, op) => op.is_cheap(),
            StmtKind::Load(_, address) => self.is_cheap_to_load(address),
            _ => false,
        };
        let picks_phase = matches!(&arm.exit, Exit::Break(Label::ROOT, next) if !next.is_empty());
        if arm.stmts.len() <= MOST_UNGUARDED && arm.stmts.iter().all(is_harmless) && !picks_phase {
            return self.labelled(id, "", arm);
        }
        self.line("if v::any(m) {");
        self.labelled(id, "", arm);
        self.line("}");
    }

    fn reconverge(&mut self, scope: &Scope) {
        let mut escapes = false;
        let is_outside =
            |label| label == Label::ROOT || self.enclosing.iter().any(|outer| outer.label == label);
        for block in scope.blocks() {
            block.walk_blocks(&mut |inner| {
                escapes |= matches!(inner.exit, Exit::Break(label, _) if is_outside(label));
            });
        }
        if escapes {
            emit!(self, "m = at{};", scope.label.0);
            emit!(
                self,
                "if !v::any(m) {{ break 'l{}; }}",
                self.nearest_divergent().0
            );
        } else {
            emit!(self, "m = entered{};", scope.label.0);
        }
    }
}
