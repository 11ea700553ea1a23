//! Builds IR block by block, simplifying as it goes.

use std::collections::HashMap;

use super::{Address, Binary, Block, Exit, Index, Label, Memory, MemoryId, Op, Program, Scope};
use super::{ScopeKind, Space, Stmt, StmtKind, Type, Unary, Value, Var, WORD};

/// An `if` whose arms hold at most this many pure operations becomes selects.
const MOST_SPECULATED: usize = 8;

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
    speculates: bool,
    current: OpenBlock,
    enclosing: Vec<OpenBlock>,
    /// By variable, the operation that defined it.
    definitions: Vec<Option<Op>>,
    targets: Vec<Target>,
    available: HashMap<Reusable, Vec<Var>>,
}

impl Builder {
    pub(crate) fn new(memories: Vec<Memory>, speculates: bool) -> Self {
        let mut builder = Self {
            memories,
            span: naga::Span::UNDEFINED,
            speculates,
            current: OpenBlock::default(),
            enclosing: Vec::new(),
            definitions: Vec::new(),
            targets: Vec::new(),
            available: HashMap::new(),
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
            memories: self.memories,
            body,
            vars,
            labels,
        }
    }

    pub(crate) fn memory(&mut self, name: &str, space: Space, size: u32) -> MemoryId {
        self.memories.push(Memory {
            name: name.to_owned(),
            space,
            size,
            runtime_array: None,
        });
        MemoryId(self.memories.len() as u32 - 1)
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

    pub(super) fn definition(&self, value: Value) -> Option<Op> {
        self.definitions[value.var()?.id as usize]
    }

    /// Whether control can reach the end of the current block.
    pub(crate) fn is_reachable(&self) -> bool {
        self.current.exit.is_none()
    }

    pub(crate) fn push(&mut self, kind: StmtKind) {
        self.current.stmts.push(Stmt {
            kind,
            span: self.span,
        });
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

    fn remember(&mut self, key: Reusable, vars: Vec<Var>) {
        self.available.insert(key.clone(), vars);
        self.current.reusable.push(key);
    }

    /// Adds an index to `address`, as part of its offset if it is sure to be in range.
    pub(crate) fn index(address: &mut Address, index: Index) {
        // A run-time array has at least one element.
        let constant = index
            .value
            .bits()
            .filter(|&at| at < index.bound.unwrap_or(1));
        match constant.and_then(|at| address.offset.checked_add(at.checked_mul(index.stride)?)) {
            Some(offset) => address.offset = offset,
            None => address.indexes.push(index),
        }
    }

    pub(crate) fn load(&mut self, address: Address, types: &[Type]) -> Vec<Value> {
        let space = &self.memories[address.memory.0 as usize].space;
        if let (Space::Constant(words), []) = (space, &address.indexes[..]) {
            let words = &words[(address.offset / WORD) as usize..];
            return types
                .iter()
                .zip(words)
                .map(|(&ty, &bits)| Value::Const(ty, bits))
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
        self.enclosing.push(std::mem::take(&mut self.current));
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
                if breaks == 0 {
                    self.exit(Exit::Unreachable);
                }
                values
            }
        }
    }
}

fn is_cheap(arm: &Block) -> bool {
    arm.stmts.len() <= MOST_SPECULATED
        && arm
            .stmts
            .iter()
            .all(|stmt| matches!(stmt.kind, StmtKind::Let(_, op) if op.is_cheap()))
}
