//! What statements define, use and contain.

use super::{Address, Block, Exit, Input, MemoryId, Op, Scope, ScopeKind, Stmt, StmtKind};
use super::{Type, Value, Var};

impl Op {
    /// The type of the result.
    pub fn ty(self) -> Type {
        match self {
            Self::Input(_) => Type::I32,
            Self::Unary(op, a) => op.result(a.ty()),
            Self::Binary(op, ..) if op.compares() => Type::Bool,
            Self::Binary(_, a, _) | Self::Fma(a, ..) | Self::Select(_, a, _) => a.ty(),
        }
    }

    /// Whether it takes only an instruction or two, and so is not worth branching round.
    pub fn is_cheap(self) -> bool {
        use super::Binary::{DivS, DivU, RemS, RemU};
        use super::Unary::{Cos, Exp, Exp2, Log, Log2, Sin};
        !matches!(self, Self::Unary(Exp | Exp2 | Log | Log2 | Sin | Cos, _))
            && !matches!(self, Self::Binary(DivS | DivU | RemS | RemU, ..))
    }

    /// The same operation on other operands.
    #[must_use]
    pub fn map(self, mut f: impl FnMut(Value) -> Value) -> Self {
        match self {
            Self::Input(_) => self,
            Self::Unary(op, a) => Self::Unary(op, f(a)),
            Self::Binary(op, a, b) => Self::Binary(op, f(a), f(b)),
            Self::Fma(a, b, c) => Self::Fma(f(a), f(b), f(c)),
            Self::Select(c, a, b) => Self::Select(f(c), f(a), f(b)),
        }
    }

    /// The operands, in order.
    pub fn operands(self) -> impl Iterator<Item = Value> {
        let operands = match self {
            Self::Input(_) => [None; 3],
            Self::Unary(_, a) => [Some(a), None, None],
            Self::Binary(_, a, b) => [Some(a), Some(b), None],
            Self::Fma(a, b, c) | Self::Select(a, b, c) => [a, b, c].map(Some),
        };
        operands.into_iter().flatten()
    }
}

impl Stmt {
    /// The values that it defines for the statements after it.
    pub fn results(&self) -> &[Var] {
        match &self.kind {
            StmtKind::Let(var, _) | StmtKind::Atomic(var, ..) | StmtKind::Subgroup(var, ..) => {
                std::slice::from_ref(var)
            }
            StmtKind::Load(results, _) | StmtKind::Scope(Scope { results, .. }) => results,
            StmtKind::Store(..) | StmtKind::Zero(_) | StmtKind::Barrier { .. } => &[],
        }
    }

    /// The values that it uses itself, leaving out those in nested blocks.
    pub fn operands(&self) -> Vec<Value> {
        let indexes = self
            .address()
            .into_iter()
            .flat_map(|address| &address.indexes);
        let mut operands: Vec<Value> = indexes.map(|index| index.value).collect();
        match &self.kind {
            StmtKind::Let(_, op) => operands.extend(op.operands()),
            StmtKind::Store(_, values)
            | StmtKind::Atomic(.., values)
            | StmtKind::Subgroup(.., values) => operands.extend(values),
            StmtKind::Scope(scope) => match &scope.kind {
                ScopeKind::If(condition, ..) => operands.push(*condition),
                ScopeKind::Loop(params, _) => operands.extend(params.iter().map(|param| param.1)),
                ScopeKind::Block(_) => {}
            },
            StmtKind::Load(..) | StmtKind::Zero(_) | StmtKind::Barrier { .. } => {}
        }
        operands
    }

    /// The place that it reads or writes.
    pub fn address(&self) -> Option<&Address> {
        match &self.kind {
            StmtKind::Load(_, address)
            | StmtKind::Store(address, _)
            | StmtKind::Atomic(_, _, address, _) => Some(address),
            _ => None,
        }
    }

    /// The memory that it mentions.
    pub fn memory(&self) -> Option<MemoryId> {
        match self.kind {
            StmtKind::Zero(memory) | StmtKind::Let(_, Op::Input(Input::ArrayLength(memory))) => {
                Some(memory)
            }
            _ => self.address().map(|address| address.memory),
        }
    }

    /// The scope that it is.
    pub fn scope(&self) -> Option<&Scope> {
        match &self.kind {
            StmtKind::Scope(scope) => Some(scope),
            _ => None,
        }
    }
}

impl Scope {
    /// The blocks directly inside.
    pub fn blocks(&self) -> impl Iterator<Item = &Block> {
        let (first, second) = match &self.kind {
            ScopeKind::Block(body) | ScopeKind::Loop(_, body) => (body, None),
            ScopeKind::If(_, then, otherwise) => (then, Some(otherwise)),
        };
        std::iter::once(first).chain(second)
    }

    /// The blocks directly inside, to change.
    pub fn blocks_mut(&mut self) -> impl Iterator<Item = &mut Block> {
        let (first, second) = match &mut self.kind {
            ScopeKind::Block(body) | ScopeKind::Loop(_, body) => (body, None),
            ScopeKind::If(_, then, otherwise) => (then, Some(otherwise)),
        };
        std::iter::once(first).chain(second)
    }

    /// A loop's parameters with their first values. Other scopes have none.
    pub fn params(&self) -> &[(Var, Value)] {
        match &self.kind {
            ScopeKind::Loop(params, _) => params,
            _ => &[],
        }
    }

    /// Whether it is a loop.
    pub fn is_loop(&self) -> bool {
        matches!(self.kind, ScopeKind::Loop(..))
    }
}

impl Exit {
    /// The values that it passes on.
    pub fn operands(&self) -> &[Value] {
        match self {
            Self::Break(_, values) | Self::Continue(values) => values,
            Self::Unreachable => &[],
        }
    }
}

impl Block {
    /// Visits every statement at any depth, in source order.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Stmt)) {
        for stmt in &self.stmts {
            visit(stmt);
            for block in stmt.scope().into_iter().flat_map(Scope::blocks) {
                block.walk(visit);
            }
        }
    }

    /// Visits this block and every block inside it, the inner ones first.
    pub fn walk_blocks<'a>(&'a self, visit: &mut impl FnMut(&'a Block)) {
        for block in self
            .stmts
            .iter()
            .filter_map(Stmt::scope)
            .flat_map(Scope::blocks)
        {
            block.walk_blocks(visit);
        }
        visit(self);
    }

    /// Like [`Self::walk_blocks`], to change them.
    pub fn walk_blocks_mut(&mut self, visit: &mut impl FnMut(&mut Block)) {
        for stmt in &mut self.stmts {
            if let StmtKind::Scope(scope) = &mut stmt.kind {
                scope
                    .blocks_mut()
                    .for_each(|block| block.walk_blocks_mut(visit));
            }
        }
        visit(self);
    }

    /// The number of statements at any depth.
    pub fn size(&self) -> usize {
        let mut size = 0;
        self.walk(&mut |_| size += 1);
        size
    }

    /// How often each variable is used, by id. `vars` is [`super::Program::vars`].
    pub fn use_counts(&self, vars: u32) -> Vec<u32> {
        let mut counts = vec![0; vars as usize];
        self.walk_blocks(&mut |block| {
            let operands = block.stmts.iter().flat_map(Stmt::operands);
            for var in operands
                .chain(block.exit.operands().iter().copied())
                .filter_map(Value::var)
            {
                counts[var.id as usize] += 1;
            }
        });
        counts
    }
}
