//! Copies a program through the [`Builder`], which simplifies it. Most passes are such a copy, with
//! [`Rules`] for the statements that they replace.

use super::{Address, Block, Build, Builder, Each, Exit, Index, Label, Program, Scope, ScopeKind};
use super::{Stmt, StmtKind, Type, Value, Var};

/// How a pass departs from a plain copy.
pub(crate) trait Rules: Sized {
    /// Adds what `stmt` becomes, and defines its results.
    fn stmt(r: &mut Rewriter<'_, Self>, stmt: &Stmt) {
        r.copy(stmt);
    }

    /// Ends the current block as a break to the old `label` would.
    fn leave(r: &mut Rewriter<'_, Self>, label: Label, values: &[Value]) {
        r.copy_break(label, values);
    }

    /// The new value to pass for the old `value`, to the old result or loop parameter `receiver`.
    fn pass(r: &mut Rewriter<'_, Self>, _receiver: Var, value: Value) -> Value {
        r.value(value)
    }

    /// New values that follow the old scope's own along each of its edges, as they are just now.
    fn carried(&self, _scope: Label) -> Vec<Value> {
        Vec::new()
    }

    /// Takes the values that arrive for [`Self::carried`].
    fn arrive(&mut self, _scope: Label, _values: &[Value]) {}
}

/// A plain copy.
impl Rules for () {}

pub(crate) struct Rewriter<'a, R> {
    pub(crate) old: &'a Program,
    pub(crate) b: Builder,
    pub(crate) rules: R,
    /// What each old variable and label has become, in the latest copy of the code that defines it.
    values: Vec<Value>,
    labels: Vec<Label>,
    /// The old results of each old scope that has been entered.
    results: Vec<Vec<Var>>,
}

impl<R> Build for Rewriter<'_, R> {
    fn b(&mut self) -> &mut Builder {
        &mut self.b
    }
}

impl<'a, R: Rules> Rewriter<'a, R> {
    pub(crate) fn new(old: &'a Program, rules: R) -> Self {
        Self::with(old, |_| rules)
    }

    /// For rules that start by adding to the program.
    pub(crate) fn with(old: &'a Program, rules: impl FnOnce(&mut Builder) -> R) -> Self {
        let mut b = Builder::new(old.memories.clone());
        Self {
            old,
            rules: rules(&mut b),
            b,
            values: vec![Value::int(0); old.vars as usize],
            labels: vec![Label::ROOT; old.labels as usize],
            results: vec![Vec::new(); old.labels as usize],
        }
    }

    /// Rewrites the whole program.
    pub(crate) fn run(mut self) -> Program {
        self.inline(&self.old.body);
        self.finish()
    }

    pub(crate) fn finish(self) -> Program {
        Program {
            has_tiles: self.old.has_tiles,
            ..(self.b).finish(self.old.name.clone(), self.old.workgroup_size)
        }
    }

    pub(crate) fn value(&self, old: Value) -> Value {
        old.var().map_or(old, |var| self.values[var.id as usize])
    }

    pub(crate) fn values(&self, old: &[Value]) -> Vec<Value> {
        old.iter().map(|&value| self.value(value)).collect()
    }

    pub(crate) fn define(&mut self, old: &[Var], new: &[Value]) {
        for (var, &value) in old.iter().zip(new) {
            self.values[var.id as usize] = value;
        }
    }

    pub(crate) fn label(&self, old: Label) -> Label {
        self.labels[old.0 as usize]
    }

    /// Sends breaks to the `old` label to the `new` one.
    pub(crate) fn bind(&mut self, old: Label, new: Label) {
        self.labels[old.0 as usize] = new;
    }

    pub(crate) fn address(&self, old: &Address) -> Address {
        let mut address = Address {
            offset: old.offset,
            vector: old.vector.clone(),
            ..Address::start_of(old.memory)
        };
        for index in &old.indexes {
            let value = self.value(index.value);
            address.push(Index { value, ..*index });
        }
        if let Some(vector) = &mut address.vector {
            for value in vector
                .pattern
                .operand_mut()
                .into_iter()
                .chain([&mut vector.mask])
            {
                *value = self.value(*value);
            }
        }
        address
    }

    /// A statement other than a scope, with its new operands and its old results.
    pub(crate) fn map(&self, kind: &StmtKind) -> StmtKind {
        match kind {
            StmtKind::Let(var, op) => StmtKind::Let(*var, op.map(|value| self.value(value))),
            StmtKind::Load(vars, at) => StmtKind::Load(vars.clone(), self.address(at)),
            StmtKind::Store(at, values) => StmtKind::Store(self.address(at), self.values(values)),
            StmtKind::Atomic(var, op, at, values) => {
                StmtKind::Atomic(*var, *op, self.address(at), self.values(values))
            }
            StmtKind::Subgroup(var, op, values, mask) => StmtKind::Subgroup(
                *var,
                *op,
                self.values(values),
                mask.map(|it| self.value(it)),
            ),
            StmtKind::Tile(vars, op, at, values) => {
                let at = at.as_ref().map(|it| self.address(it));
                StmtKind::Tile(vars.clone(), *op, at, self.values(values))
            }
            StmtKind::Zero(at) => StmtKind::Zero(self.address(at)),
            StmtKind::Barrier { .. } | StmtKind::Scope(_) => kind.clone(),
        }
    }

    /// Adds the block's statements and its break to the current block.
    pub(crate) fn inline(&mut self, block: &Block) {
        self.stmts(&block.stmts);
        if let (Exit::Break(label, values), true) = (&block.exit, self.b.is_reachable()) {
            R::leave(self, *label, values);
        }
    }

    pub(crate) fn stmts(&mut self, stmts: &[Stmt]) {
        for stmt in stmts {
            if !self.b.is_reachable() {
                return;
            }
            self.b.span = stmt.span;
            R::stmt(self, stmt);
        }
    }

    /// Copies one statement. The rules still apply to those inside it.
    pub(crate) fn copy(&mut self, stmt: &Stmt) {
        match &stmt.kind {
            StmtKind::Let(var, op) => {
                self.values[var.id as usize] = self.b.op(op.map(|value| self.value(value)));
            }
            StmtKind::Scope(scope) => {
                let results = self.copy_scope(scope, &scope.results);
                self.define(&scope.results, &results);
            }
            kind => {
                let results = self.b.add(self.map(kind));
                self.define(stmt.results(), &results);
            }
        }
    }

    pub(crate) fn copy_break(&mut self, label: Label, values: &[Value]) {
        let receivers = self.results[label.0 as usize].clone();
        let values = self.pass_all(label, receivers.into_iter().zip(values.iter().copied()));
        self.b.exit(Exit::Break(self.label(label), values));
    }

    fn pass_all(&mut self, scope: Label, pairs: impl Iterator<Item = (Var, Value)>) -> Vec<Value> {
        let mut values = Vec::from_iter(pairs.map(|(to, value)| R::pass(self, to, value)));
        values.extend(self.rules.carried(scope));
        values
    }

    /// Copies a scope, and gives the values of `results`. Those are its own, or none if the rules
    /// pass them on in another way.
    pub(crate) fn copy_scope(&mut self, scope: &Scope, results: &[Var]) -> Vec<Value> {
        self.replace_scope(scope, results, |r| match &scope.kind {
            ScopeKind::Block(body) => ScopeKind::Block(r.nested(body)),
            ScopeKind::If(condition, then, otherwise) => match r.value(*condition) {
                Value::Const(_, 0) => ScopeKind::Block(r.nested(otherwise)),
                Value::Const(..) => ScopeKind::Block(r.nested(then)),
                condition => {
                    let on_entry = r.rules.carried(scope.label);
                    let then = r.nested(then);
                    r.rules.arrive(scope.label, &on_entry);
                    ScopeKind::If(condition, then, r.nested(otherwise))
                }
            },
            ScopeKind::Loop(_, body) => r.copy_loop(scope, body, |r| r.inline(body)),
            ScopeKind::Each(Each::Invocation(count), body) => {
                ScopeKind::Each(Each::Invocation(r.value(*count)), r.nested(body))
            }
            ScopeKind::Each(each, body) => ScopeKind::Each(*each, r.nested(body)),
        })
    }

    /// Like [`Self::copy_scope`], with the contents that `build` gives.
    pub(crate) fn replace_scope(
        &mut self,
        scope: &Scope,
        results: &[Var],
        build: impl FnOnce(&mut Self) -> ScopeKind,
    ) -> Vec<Value> {
        let (label, span) = (self.b.label(), self.b.span);
        self.bind(scope.label, label);
        self.results[scope.label.0 as usize] = results.to_vec();
        let carried = self.rules.carried(scope.label).into_iter().map(Value::ty);
        let types: Vec<Type> = results.iter().map(|var| var.ty).chain(carried).collect();
        let kind = build(self);
        self.b.span = span;
        let mut values = self.b.scope(label, &types, kind);
        self.rules.arrive(scope.label, &values[results.len()..]);
        values.truncate(results.len());
        values
    }

    pub(crate) fn nested(&mut self, block: &Block) -> Block {
        self.b.open();
        self.inline(block);
        self.b.close(Exit::Unreachable)
    }

    /// A loop round what `fill` adds, which ends with a copy of `body`. A parameter that never
    /// changes is replaced by its first value, and a loop that never repeats by a block.
    pub(crate) fn copy_loop(
        &mut self,
        scope: &Scope,
        body: &Block,
        fill: impl FnOnce(&mut Self),
    ) -> ScopeKind {
        let first = self.pass_all(scope.label, scope.params().iter().copied());
        let vars = Vec::from_iter(scope.params().iter().map(|param| param.0));
        let Exit::Continue(next) = &body.exit else {
            self.define(&vars, &first);
            return ScopeKind::Block(self.nested(body));
        };
        let changes = |at: usize| vars.get(at).is_none_or(|&var| next[at] != var.into());
        let (mut params, mut values) = (Vec::new(), first);
        for (_, value) in values.iter_mut().enumerate().filter(|it| changes(it.0)) {
            let param = self.b.var(value.ty());
            params.push((param, std::mem::replace(value, param.into())));
        }
        self.define(&vars, &values);
        self.rules.arrive(scope.label, &values[vars.len()..]);
        self.b.open();
        fill(self);
        let changing = vars.iter().zip(next).enumerate().filter(|it| changes(it.0));
        let next = match self.b.is_reachable() {
            true => self.pass_all(scope.label, changing.map(|(_, (&var, &next))| (var, next))),
            false => Vec::new(),
        };
        ScopeKind::Loop(params, self.b.close(Exit::Continue(next)))
    }
}

/// Replaces single statements. `replace` gets each one that `applies` to, with its new operands, and
/// gives the values of its results. A program with no such statement is left as it is.
pub(crate) fn expand(
    program: &mut Program,
    applies: impl Fn(&Program, &Stmt) -> bool,
    replace: impl FnMut(&mut Builder, StmtKind) -> Vec<Value>,
) {
    struct Expansion<A, F>(A, F);

    impl<A, F> Rules for Expansion<A, F>
    where
        A: Fn(&Program, &Stmt) -> bool,
        F: FnMut(&mut Builder, StmtKind) -> Vec<Value>,
    {
        fn stmt(r: &mut Rewriter<'_, Self>, stmt: &Stmt) {
            if stmt.scope().is_some() || !(r.rules.0)(r.old, stmt) {
                return r.copy(stmt);
            }
            let kind = r.map(&stmt.kind);
            let results = (r.rules.1)(&mut r.b, kind);
            r.define(stmt.results(), &results);
        }
    }

    if program.body.any(&|stmt| applies(program, stmt)) {
        *program = Rewriter::new(program, Expansion(applies, replace)).run();
    }
}
