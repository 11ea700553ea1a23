//! Builds IR block by block, simplifying as it goes.

use naga::FastHashMap;

use super::{Address, Binary, Block, Convert, Each, Exit, Input, Label, Memory, MemoryId, Op};
use super::{AtomicOp, Program, Scope, ScopeKind, SubgroupOp, TileOp};
use super::{Space, Stmt, StmtKind, Type, Unary, Value, Var, WORD};

/// An `if` whose arms hold at most this many pure operations becomes selects.
const MAX_SPECULATED: usize = 8;

/// A computation that need not be repeated while its result is in scope.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Reusable {
    Op(Op),
    Load(Address, Vec<Type>),
}

#[derive(Default)]
struct OpenBlock {
    stmts: Vec<Stmt>,
    exit: Option<Exit>,
    reusable: Vec<Reusable>,
}

/// What is known about a label while its scope is being built.
struct Target {
    /// Variables numbered below this were defined outside the scope.
    first_var: u32,
    breaks: usize,
    /// For each result, the value that every break so far has passed.
    agreed: Vec<Option<Value>>,
}

pub(crate) struct Builder {
    pub(crate) memories: Vec<Memory>,
    /// The source of the statements being added.
    pub(crate) span: naga::Span,
    /// Whether a short `if` may become selects, which computes what the source would not.
    pub(crate) speculates: bool,
    current: OpenBlock,
    enclosing: Vec<OpenBlock>,
    /// By variable, the operation that defined it.
    definitions: Vec<Option<Op>>,
    targets: Vec<Target>,
    available: FastHashMap<Reusable, Vec<Var>>,
}

impl Builder {
    pub(crate) fn new(memories: Vec<Memory>) -> Self {
        let mut builder = Self {
            memories,
            span: naga::Span::UNDEFINED,
            speculates: false,
            current: OpenBlock::default(),
            enclosing: Vec::new(),
            definitions: Vec::new(),
            targets: Vec::new(),
            available: FastHashMap::default(),
        };
        builder.label();
        builder
    }

    pub(crate) fn finish(self, name: String, workgroup_size: [u32; 3]) -> Program {
        let exit = self
            .current
            .exit
            .unwrap_or(Exit::Break(Label::ROOT, Vec::new()));
        let body = Block {
            stmts: self.current.stmts,
            exit,
        };
        let (vars, labels) = (self.definitions.len() as u32, self.targets.len() as u32);
        Program {
            name,
            workgroup_size,
            has_tiles: false,
            memories: self.memories,
            body,
            vars,
            labels,
        }
    }

    pub(crate) fn memory(&mut self, name: &str, space: Space, size: u32) -> MemoryId {
        self.memories.push(Memory::new(name, space, size));
        MemoryId(self.memories.len() as u32 - 1)
    }

    pub(crate) fn space(&self, memory: MemoryId) -> &Space {
        &self.memories[memory.0 as usize].space
    }

    /// The bytes that a scalar takes in a memory.
    pub(crate) fn size_in(&self, memory: MemoryId, ty: Type) -> u32 {
        self.memories[memory.0 as usize].size_of(ty)
    }

    /// A private scalar that holds zero, for `mem2reg` to turn into values.
    pub(crate) fn local(&mut self, name: &str, ty: Type) -> Address {
        let memory = self.memory(name, Space::Private, Space::Private.size_of(ty));
        self.push(StmtKind::Zero(Address::start_of(memory)));
        Address::start_of(memory)
    }

    pub(crate) fn var(&mut self, ty: Type) -> Var {
        self.definitions.push(None);
        Var {
            id: self.definitions.len() as u32 - 1,
            ty,
        }
    }

    /// A label for a scope whose contents are about to be built.
    pub(crate) fn label(&mut self) -> Label {
        let first_var = self.definitions.len() as u32;
        self.targets.push(Target {
            first_var,
            breaks: 0,
            agreed: Vec::new(),
        });
        Label(self.targets.len() as u32 - 1)
    }

    pub(crate) fn definition(&self, value: Value) -> Option<Op> {
        self.definitions[value.var()?.id as usize]
    }

    /// Whether control can reach the end of the current block.
    pub(crate) fn is_reachable(&self) -> bool {
        self.current.exit.is_none()
    }

    /// Adds a statement, unless control cannot reach it.
    pub(crate) fn push(&mut self, kind: StmtKind) {
        if self.is_reachable() {
            let span = self.span;
            self.current.stmts.push(Stmt { kind, span });
        }
    }

    pub(crate) fn op(&mut self, op: Op) -> Value {
        let op = match op {
            Op::Binary(op, a @ Value::Const(..), b) if op.commutes() => Op::Binary(op, b, a),
            _ => op,
        };
        if let Some(simpler) = self.fold(op) {
            return simpler;
        }
        if let Some(known) = self.available.get(&Reusable::Op(op)) {
            return known[0].into();
        }
        let var = self.var(op.ty());
        self.definitions[var.id as usize] = Some(op);
        self.push(StmtKind::Let(var, op));
        self.remember(Reusable::Op(op), vec![var]);
        var.into()
    }

    pub(crate) fn unary(&mut self, op: Unary, a: Value) -> Value {
        self.op(Op::Unary(op, a))
    }

    pub(crate) fn binary(&mut self, op: Binary, a: Value, b: Value) -> Value {
        self.op(Op::Binary(op, a, b))
    }

    pub(crate) fn select(&mut self, condition: Value, yes: Value, no: Value) -> Value {
        self.op(Op::Select(condition, yes, no))
    }

    pub(crate) fn input(&mut self, input: Input) -> Value {
        self.op(Op::Input(input))
    }

    pub(crate) fn fma(&mut self, a: Value, b: Value, c: Value) -> Value {
        self.op(Op::Fma(a, b, c))
    }

    /// Does nothing if `a` has the type already.
    pub(crate) fn convert(&mut self, op: Convert, to: Type, a: Value) -> Value {
        match a.ty() == to {
            true => a,
            false => self.op(Op::Convert(op, to, a)),
        }
    }

    pub(crate) fn bitcast(&mut self, to: Type, a: Value) -> Value {
        self.convert(Convert::Bitcast, to, a)
    }

    /// The bits of a number, as an integer.
    pub(crate) fn bits_of(&mut self, a: Value) -> Value {
        self.bitcast(a.ty().as_integer(), a)
    }

    /// Cuts a number into pieces of a narrower type, the lowest first.
    pub(crate) fn split(&mut self, whole: Value, to: Type) -> Vec<Value> {
        let bits = self.bits_of(whole);
        let piece = |shift: u32| {
            let moved = self.binary(Binary::ShrU, bits, bits.ty().int(shift.into()));
            let low = self.resize(moved, to.as_integer(), Convert::ExtendU);
            self.bitcast(to, low)
        };
        let shifts = (0..whole.ty().width()).step_by(to.width() as usize);
        shifts.map(piece).collect()
    }

    /// The reverse of [`Self::split`].
    pub(crate) fn join(&mut self, pieces: &[Value], to: Type) -> Value {
        let ty = to.as_integer();
        let mut whole = ty.int(0);
        for (&piece, at) in pieces.iter().zip(0..) {
            let bits = self.bits_of(piece);
            let wide = self.resize(bits, ty, Convert::ExtendU);
            let placed = self.binary(Binary::Shl, wide, ty.int(at * i64::from(bits.ty().width())));
            whole = self.binary(Binary::Or, whole, placed);
        }
        self.bitcast(to, whole)
    }

    /// An integer in another width. `extend` says how it gets wider.
    pub(crate) fn resize(&mut self, mut a: Value, to: Type, extend: Convert) -> Value {
        if a.ty() != to {
            for ty in [Type::I32, to] {
                let narrows = ty.width() < a.ty().width();
                a = self.convert(if narrows { Convert::Truncate } else { extend }, ty, a);
            }
        }
        a
    }

    fn remember(&mut self, key: Reusable, vars: Vec<Var>) {
        self.available.insert(key.clone(), vars);
        self.current.reusable.push(key);
    }

    pub(crate) fn load(&mut self, address: Address, types: &[Type]) -> Vec<Value> {
        let space = self.space(address.memory);
        if let (Space::Constant(words), true) = (space, address.is_constant()) {
            let words = &words[(address.offset / WORD) as usize..];
            let scalars = words.chunks((space.size_of(types[0]) / WORD) as usize);
            let bits = scalars.map(|it| {
                it.iter()
                    .rfold(0, |high, &low| (high << 32) | u64::from(low))
            });
            return (types
                .iter()
                .zip(bits)
                .map(|(&ty, bits)| Value::Const(ty, bits)))
            .collect();
        }
        let key = space
            .is_read_only()
            .then(|| Reusable::Load(address.clone(), types.to_vec()));
        let known = key
            .as_ref()
            .and_then(|key| self.available.get(key))
            .cloned();
        let vars = known.unwrap_or_else(|| {
            let vars: Vec<Var> = types.iter().map(|&ty| self.var(ty)).collect();
            self.push(StmtKind::Load(vars.clone(), address));
            if let Some(key) = key {
                self.remember(key, vars.clone());
            }
            vars
        });
        vars.into_iter().map(Value::from).collect()
    }

    pub(crate) fn load_one(&mut self, address: &Address, ty: Type) -> Value {
        self.load(address.clone(), &[ty])[0]
    }

    pub(crate) fn store_one(&mut self, address: &Address, value: Value) {
        self.push(StmtKind::Store(address.clone(), vec![value]));
    }

    /// Gives the old value, which is an integer of type `ty`.
    pub(crate) fn atomic(
        &mut self,
        op: AtomicOp,
        ty: Type,
        at: Address,
        values: Vec<Value>,
    ) -> Value {
        let old = self.var(ty);
        self.push(StmtKind::Atomic(old, op, at, values));
        old.into()
    }

    pub(crate) fn subgroup(
        &mut self,
        op: SubgroupOp,
        values: &[Value],
        mask: Option<Value>,
    ) -> Value {
        let result = self.var(match op {
            SubgroupOp::Ballot | SubgroupOp::Barrier => Type::I32,
            _ => values[0].ty(),
        });
        self.push(StmtKind::Subgroup(result, op, values.to_vec(), mask));
        result.into()
    }

    pub(crate) fn tile(
        &mut self,
        op: TileOp,
        at: Option<Address>,
        values: Vec<Value>,
    ) -> Vec<Value> {
        let results = Vec::from_iter(op.results().into_iter().map(|ty| self.var(ty)));
        self.push(StmtKind::Tile(results.clone(), op, at, values));
        results.into_iter().map(Value::from).collect()
    }

    /// Adds a statement other than a scope, and gives the values that stand for its results.
    pub(crate) fn add(&mut self, kind: StmtKind) -> Vec<Value> {
        match kind {
            StmtKind::Let(_, op) => vec![self.op(op)],
            StmtKind::Load(vars, address) => {
                self.load(address, &Vec::from_iter(vars.iter().map(|var| var.ty)))
            }
            StmtKind::Atomic(old, op, at, values) => vec![self.atomic(op, old.ty, at, values)],
            StmtKind::Subgroup(_, op, values, mask) => vec![self.subgroup(op, &values, mask)],
            StmtKind::Tile(_, op, at, values) => self.tile(op, at, values),
            _ => {
                self.push(kind);
                Vec::new()
            }
        }
    }

    /// Ends the current block, unless it has already ended.
    pub(crate) fn exit(&mut self, exit: Exit) {
        if !self.is_reachable() {
            return;
        }
        if let Exit::Break(label, values) = &exit {
            let target = &mut self.targets[label.0 as usize];
            if target.breaks == 0 {
                target.agreed = values.iter().copied().map(Some).collect();
            }
            target.breaks += 1;
            for (agreed, value) in target.agreed.iter_mut().zip(values) {
                *agreed = agreed.filter(|agreed| agreed == value);
            }
        }
        self.current.exit = Some(exit);
    }

    /// The number of blocks that enclose the current one.
    pub(crate) fn depth(&self) -> usize {
        self.enclosing.len()
    }

    /// Starts a nested block.
    pub(crate) fn open(&mut self) {
        // A block inside unreachable code is unreachable too, so its breaks must not count.
        let inner = OpenBlock {
            exit: self.current.exit.as_ref().map(|_| Exit::Unreachable),
            ..OpenBlock::default()
        };
        self.enclosing
            .push(std::mem::replace(&mut self.current, inner));
    }

    /// Finishes the block that [`Self::open`] started, with `exit` if it has not ended yet.
    pub(crate) fn close(&mut self, exit: Exit) -> Block {
        self.exit(exit);
        let outer = self.enclosing.pop().unwrap_or_default();
        let block = std::mem::replace(&mut self.current, outer);
        for key in &block.reusable {
            self.available.remove(key);
        }
        Block {
            stmts: block.stmts,
            exit: block.exit.unwrap_or(Exit::Unreachable),
        }
    }

    /// Adds a scope whose blocks have been built, and gives its results.
    pub(crate) fn scope(&mut self, label: Label, types: &[Type], kind: ScopeKind) -> Vec<Value> {
        let target = &mut self.targets[label.0 as usize];
        let (breaks, first_var) = (target.breaks, target.first_var);
        let agreed = std::mem::take(&mut target.agreed);
        let falls_out = |block: &Block| matches!(block.exit, Exit::Break(to, _) if to == label);
        match kind {
            _ if !self.is_reachable() => types.iter().map(|&ty| Value::Const(ty, 0)).collect(),
            ScopeKind::Block(body) if breaks == 1 && falls_out(&body) => {
                self.current.stmts.extend(body.stmts);
                body.exit.operands().to_vec()
            }
            ScopeKind::Block(body) if breaks == 0 => {
                self.current.stmts.extend(body.stmts);
                self.current.exit = Some(body.exit);
                types.iter().map(|&ty| Value::Const(ty, 0)).collect()
            }
            ScopeKind::If(condition, then, otherwise)
                if self.speculates
                    && [&then, &otherwise]
                        .iter()
                        .all(|arm| falls_out(arm) && is_cheap(arm)) =>
            {
                self.current
                    .stmts
                    .extend(then.stmts.into_iter().chain(otherwise.stmts));
                let pairs = then.exit.operands().iter().zip(otherwise.exit.operands());
                pairs
                    .map(|(&yes, &no)| self.select(condition, yes, no))
                    .collect()
            }
            kind => {
                let never_ends = breaks == 0 && !matches!(kind, ScopeKind::Each(..));
                let results: Vec<Var> = types.iter().map(|&ty| self.var(ty)).collect();
                let from_outside = |value: &Value| value.var().is_none_or(|var| var.id < first_var);
                let values = results.iter().enumerate().map(|(at, &result)| {
                    agreed
                        .get(at)
                        .copied()
                        .flatten()
                        .filter(from_outside)
                        .unwrap_or(result.into())
                });
                let values = values.collect();
                self.push(StmtKind::Scope(Scope {
                    label,
                    results,
                    kind,
                }));
                if never_ends {
                    self.exit(Exit::Unreachable);
                }
                values
            }
        }
    }
}

/// Builds scopes from closures, for whatever holds a builder. A closure gets the scope's label, and
/// gives the values that its block ends with.
pub(crate) trait Build: Sized {
    fn b(&mut self) -> &mut Builder;

    /// A block that ends by breaking to `label`, unless `body` has ended it.
    fn arm(&mut self, label: Label, body: impl FnOnce(&mut Self) -> Vec<Value>) -> Block {
        self.b().open();
        let values = body(self);
        self.b().close(Exit::Break(label, values))
    }

    fn build_block(
        &mut self,
        types: &[Type],
        body: impl FnOnce(&mut Self, Label) -> Vec<Value>,
    ) -> Vec<Value> {
        let label = self.b().label();
        let block = self.arm(label, |this| body(this, label));
        self.b().scope(label, types, ScopeKind::Block(block))
    }

    /// Calls `arm` for each outcome of the condition that is possible.
    fn build_if(
        &mut self,
        condition: Value,
        types: &[Type],
        mut arm: impl FnMut(&mut Self, Label, bool) -> Vec<Value>,
    ) -> Vec<Value> {
        if let Some(bits) = condition.bits() {
            return self.build_block(types, |this, label| arm(this, label, bits != 0));
        }
        let label = self.b().label();
        let [then, otherwise] =
            [true, false].map(|it| self.arm(label, |this| arm(this, label, it)));
        self.b()
            .scope(label, types, ScopeKind::If(condition, then, otherwise))
    }

    /// `body` also gets the parameters, and gives their next values.
    fn build_loop(
        &mut self,
        first: &[Value],
        types: &[Type],
        body: impl FnOnce(&mut Self, Label, &[Value]) -> Vec<Value>,
    ) -> Vec<Value> {
        let label = self.b().label();
        let params = Vec::from_iter(first.iter().map(|&it| (self.b().var(it.ty()), it)));
        self.b().open();
        let next = body(
            self,
            label,
            &Vec::from_iter(params.iter().map(|it| it.0.into())),
        );
        let block = self.b().close(Exit::Continue(next));
        self.b().scope(label, types, ScopeKind::Loop(params, block))
    }

    fn build_each(&mut self, each: Each, body: impl FnOnce(&mut Self, Label)) {
        let label = self.b().label();
        self.b().open();
        body(self, label);
        let block = self.b().close(Exit::Break(label, Vec::new()));
        self.b().scope(label, &[], ScopeKind::Each(each, block));
    }

    /// Breaks to `label` with `values`, unless `condition` holds.
    fn break_unless(&mut self, condition: Value, label: Label, values: &[Value]) {
        self.build_if(condition, &[], |this, _, holds| {
            if !holds {
                this.b().exit(Exit::Break(label, values.to_vec()));
            }
            Vec::new()
        });
    }
}

impl Build for Builder {
    fn b(&mut self) -> &mut Builder {
        self
    }
}

fn is_cheap(arm: &Block) -> bool {
    arm.stmts.len() <= MAX_SPECULATED
        && arm
            .stmts
            .iter()
            .all(|stmt| matches!(stmt.kind, StmtKind::Let(_, op) if op.is_cheap()))
}
