//! What statements define, use and contain.

use smallvec::SmallVec;

use super::{Address, Block, Each, Exit, Input, MemoryId, Op, Scope, ScopeKind, Stmt, StmtKind};
use super::{Type, Value, Var};

impl Stmt {
    /// The values that it defines for the statements after it.
    pub fn results(&self) -> &[Var] {
        match &self.kind {
            StmtKind::Let(var, _) | StmtKind::Atomic(var, ..) | StmtKind::Subgroup(var, ..) => {
                std::slice::from_ref(var)
            }
            StmtKind::Load(results, _)
            | StmtKind::Tile(results, ..)
            | StmtKind::Scope(Scope { results, .. }) => results,
            StmtKind::Store(..) | StmtKind::Zero(_) | StmtKind::Barrier { .. } => &[],
        }
    }

    /// The values that it uses itself, leaving out those in nested blocks.
    pub fn operands(&self) -> SmallVec<[Value; 4]> {
        let mut operands = SmallVec::new();
        if let Some(address) = self.address() {
            operands.extend(address.indexes.iter().map(|index| index.value));
            if let Some(&(mut vector)) = address.vector.as_deref() {
                operands.push(vector.mask);
                operands.extend(vector.pattern.operand_mut().copied());
            }
        }
        match &self.kind {
            StmtKind::Let(_, op) => operands.extend(op.operands()),
            StmtKind::Store(_, values)
            | StmtKind::Atomic(.., values)
            | StmtKind::Tile(.., values) => operands.extend_from_slice(values),
            StmtKind::Subgroup(.., values, mask) => {
                operands.extend(values.iter().chain(mask).copied())
            }
            StmtKind::Scope(scope) => match &scope.kind {
                ScopeKind::If(value, ..) | ScopeKind::Each(Each::Invocation(value), _) => {
                    operands.push(*value);
                }
                ScopeKind::Loop(params, _) => operands.extend(params.iter().map(|param| param.1)),
                ScopeKind::Block(_) | ScopeKind::Each(Each::Workgroup, _) => {}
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
            | StmtKind::Atomic(_, _, address, _)
            | StmtKind::Zero(address) => Some(address),
            StmtKind::Tile(_, _, array, _) => array.as_ref(),
            _ => None,
        }
    }

    /// The type of the first scalar that it reads or writes.
    pub fn accessed_type(&self) -> Option<Type> {
        match &self.kind {
            StmtKind::Load(vars, _) => Some(vars.first()?.ty),
            StmtKind::Store(_, values) => Some(values.first()?.ty()),
            StmtKind::Atomic(var, ..) => Some(var.ty),
            _ => None,
        }
    }

    /// How many consecutive scalars of that type it reads or writes.
    pub fn accessed_count(&self) -> usize {
        match &self.kind {
            StmtKind::Load(vars, _) => vars.len(),
            StmtKind::Store(_, values) => values.len(),
            StmtKind::Atomic(..) => 1,
            _ => 0,
        }
    }

    /// The memory that it mentions.
    pub fn memory(&self) -> Option<MemoryId> {
        match self.kind {
            StmtKind::Let(_, Op::Input(Input::ArrayLength(memory))) => Some(memory),
            _ => self.address().map(|address| address.memory),
        }
    }

    /// Whether it is a barrier.
    pub fn is_barrier(&self) -> bool {
        matches!(self.kind, StmtKind::Barrier { .. })
    }

    /// The blocks directly inside it.
    pub fn blocks(&self) -> impl Iterator<Item = &Block> {
        self.scope().into_iter().flat_map(Scope::blocks)
    }

    /// The scope that it is.
    pub fn scope(&self) -> Option<&Scope> {
        match &self.kind {
            StmtKind::Scope(scope) => Some(scope),
            _ => None,
        }
    }
}

impl StmtKind {
    /// The place that it reads or writes, to change.
    pub fn address_mut(&mut self) -> Option<&mut Address> {
        match self {
            Self::Load(_, address)
            | Self::Store(address, _)
            | Self::Atomic(_, _, address, _)
            | Self::Zero(address) => Some(address),
            Self::Tile(_, _, array, _) => array.as_mut(),
            _ => None,
        }
    }
}

impl Scope {
    /// The blocks directly inside.
    pub fn blocks(&self) -> impl Iterator<Item = &Block> {
        let (first, second) = match &self.kind {
            ScopeKind::Block(body) | ScopeKind::Loop(_, body) | ScopeKind::Each(_, body) => {
                (body, None)
            }
            ScopeKind::If(_, then, otherwise) => (then, Some(otherwise)),
        };
        std::iter::once(first).chain(second)
    }

    /// The blocks directly inside, to change.
    pub fn blocks_mut(&mut self) -> impl Iterator<Item = &mut Block> {
        let (first, second) = match &mut self.kind {
            ScopeKind::Block(body) | ScopeKind::Loop(_, body) | ScopeKind::Each(_, body) => {
                (body, None)
            }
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
            for block in stmt.blocks() {
                block.walk(visit);
            }
        }
    }

    /// Visits this block and every block inside it, the inner ones first.
    pub fn walk_blocks<'a>(&'a self, visit: &mut impl FnMut(&'a Block)) {
        for block in self.stmts.iter().flat_map(Stmt::blocks) {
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

    /// Whether `test` holds for a statement at any depth.
    pub fn any(&self, test: &impl Fn(&Stmt) -> bool) -> bool {
        let holds = |stmt: &Stmt| test(stmt) || stmt.blocks().any(|block| block.any(test));
        self.stmts.iter().any(holds)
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
