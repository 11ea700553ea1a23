//! From IR to a [`Plan`]. Registers are reused, so that a workgroup's values stay in the cache.

mod probes;

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap, HashSet};

use tripod_compiler::analysis::{Divergence, Lanes, estimated_cost};
use tripod_compiler::ir::{self, Exit, Label, Op, Program, Space, Stmt, StmtKind, Type};
use tripod_compiler::ir::{Uniformity, Value, Var, WORD};

use super::{Access, Block, Events, Flow, Home, Memory, OFFSETS, Pair, Plan, Register, Scope};
use super::{ScopeKind, Slot, Step};

/// Roughly how much longer an interpreted operation takes than a native one.
const SLOWDOWN: u64 = 8;

impl Plan {
    /// The plan has probes for the `events` that it is to report.
    pub(crate) fn new(program: &Program, events: Events, subgroup_size: usize) -> Self {
        // A shuffle wraps round within the lanes that a subgroup has here, so those are a power of two.
        let (lanes, vars) = (
            (program.invocations() as usize).next_multiple_of(match subgroup_size {
                ..=32 => 16,
                wider => wider,
            }),
            program.vars as usize,
        );
        let mut planner = Planner {
            program,
            divergence: Divergence::new(program, Lanes::workgroup(program.workgroup_size)),
            vars: program.vars,
            last_use: vec![0; vars],
            position: 0,
            homes: vec![0; 2 * vars],
            slots: vec![0; 2 * vars],
            registers: OFFSETS + 1,
            free: Vec::new(),
            temporaries: Vec::new(),
            constants: HashMap::new(),
            enclosing: Vec::new(),
            steps: Vec::new(),
            events,
            whole_results: probes::whole_results(program, events),
        };
        planner.find_last_uses(&program.body);
        planner.position = 0;
        let body = planner.block(&program.body);
        let (memories, workgroup_words, memory_words) = place_memories(program, lanes);
        Self {
            cost: estimated_cost(program) * SLOWDOWN,
            workgroup_size: program.workgroup_size,
            subgroup_size,
            lanes,
            registers: planner.registers,
            slots: planner.slots,
            high_words: vars,
            constants: planner
                .constants
                .into_iter()
                .map(|(bits, register)| (register, bits))
                .collect(),
            memories,
            workgroup_words,
            memory_words,
            body,
        }
    }
}

/// The memories, the words of workgroup memory, and the words of that and private memory together.
fn place_memories(program: &Program, lanes: usize) -> (Vec<Memory>, usize, usize) {
    let used = program.used_memories();
    let words = |id| {
        if used.contains(&id) {
            // A 64-bit atomic is aligned.
            (program.memory(id).size / WORD).next_multiple_of(2) as usize
        } else {
            0
        }
    };
    let ids = || (0..program.memories.len() as u32).map(ir::MemoryId);
    let shared = ids()
        .filter(|&id| program.memory(id).space == Space::Workgroup)
        .map(words)
        .sum();
    let (mut workgroup_end, mut private_end) = (0, shared);
    let take = |end: &mut usize, words: usize| std::mem::replace(end, *end + words)..*end;
    let memories = ids().map(|id| match &program.memory(id).space {
        Space::Binding(index, _) => {
            Memory::Binding(*index as usize, program.memory(id).runtime_array)
        }
        Space::Constant(table) => Memory::Table(table.iter().map(|&word| word.into()).collect()),
        Space::Watched(_) => Memory::Table(Vec::new()),
        Space::Workgroup => Memory::Workgroup(take(&mut workgroup_end, words(id))),
        _ => Memory::Private(take(&mut private_end, words(id) * lanes)),
    });
    (memories.collect(), shared, private_end)
}

struct Planner<'a> {
    program: &'a Program,
    divergence: Divergence,
    /// The program's variables. The high word of a 64-bit one is numbered this much later.
    vars: u32,
    /// By variable, the position of the last statement or exit that uses it.
    last_use: Vec<usize>,
    position: usize,
    /// By varying variable, its register. Any other variable's slot is its id.
    homes: Vec<Register>,
    slots: Vec<u32>,
    registers: usize,
    free: Vec<Register>,
    /// Registers to free after the current statement.
    temporaries: Vec<Register>,
    constants: HashMap<u32, Register>,
    enclosing: Vec<(&'a ir::Scope, Option<Register>)>,
    steps: Vec<Step>,
    events: Events,
    whole_results: HashSet<Var>,
}

impl<'a> Planner<'a> {
    fn find_last_uses(&mut self, block: &ir::Block) {
        for stmt in &block.stmts {
            self.note_uses(&stmt.operands());
            stmt.scope()
                .into_iter()
                .flat_map(ir::Scope::blocks)
                .for_each(|it| self.find_last_uses(it));
        }
        self.note_uses(block.exit.operands());
    }

    fn note_uses(&mut self, values: &[Value]) {
        self.position += 1;
        for var in values.iter().filter_map(|value| value.var()) {
            self.last_use[var.id as usize] = self.position;
        }
    }

    fn loop_depth(&self) -> usize {
        self.enclosing
            .iter()
            .filter(|(scope, _)| scope.is_loop())
            .count()
    }

    fn fresh(&mut self) -> Register {
        self.registers += 1;
        self.registers - 1
    }

    fn allocate(&mut self) -> Register {
        self.free.pop().unwrap_or_else(|| self.fresh())
    }

    fn temporary(&mut self) -> Register {
        let register = self.allocate();
        self.temporaries.push(register);
        register
    }

    fn new_slot(&mut self, bits: u32) -> Slot {
        self.slots.push(bits);
        self.slots.len() - 1
    }

    /// A 64-bit value as its two words, and any other as itself.
    fn words(&self, value: Value) -> impl Iterator<Item = Value> + use<> {
        let (low, high) = match value {
            _ if value.ty().width() < 64 => (value, None),
            Value::Const(_, bits) => (
                Value::int(bits as u32),
                Some(Value::int((bits >> 32) as u32)),
            ),
            Value::Var(var) => {
                let [low, high] = [var.id, var.id + self.vars].map(|id| Var { id, ty: Type::I32 });
                (low.into(), Some(high.into()))
            }
        };
        std::iter::once(low).chain(high)
    }

    /// Each variable with the value that it is to get, word by word.
    fn assignments(&self, pairs: impl Iterator<Item = (Var, Value)>) -> Vec<(Var, Value)> {
        let words = pairs.flat_map(|(to, from)| self.words(to.into()).zip(self.words(from)));
        words
            .filter_map(|(to, from)| Some((to.var()?, from)))
            .collect()
    }

    fn uniformity(&self, value: Value) -> Uniformity {
        let whole = |var: Var| {
            Var {
                id: var.id % self.vars,
                ..var
            }
            .into()
        };
        self.divergence.of(value.var().map_or(value, whole))
    }

    fn is_varying(&self, value: Value) -> bool {
        self.uniformity(value) == Uniformity::Varying
    }

    fn home(&self, var: Var) -> Home {
        match self.is_varying(var.into()) {
            true => Home::Register(self.homes[var.id as usize]),
            false => Home::Slot(var.id as usize),
        }
    }

    /// Gives a register to `var` if it needs one.
    fn define(&mut self, var: Var) -> Option<Register> {
        let register = self.is_varying(var.into()).then(|| self.allocate())?;
        self.homes[var.id as usize] = register;
        Some(register)
    }

    fn slot(&mut self, value: Value) -> Slot {
        match value {
            Value::Var(var) => var.id as usize,
            Value::Const(_, bits) => self.new_slot(bits as u32),
        }
    }

    fn register(&mut self, value: Value) -> Register {
        let (var, step) = match (value, self.uniformity(value)) {
            (Value::Const(_, bits), _) => {
                let bits = bits as u32;
                let register = self
                    .constants
                    .get(&bits)
                    .copied()
                    .unwrap_or_else(|| self.fresh());
                return *self.constants.entry(bits).or_insert(register);
            }
            (Value::Var(var), Uniformity::Varying) => return self.homes[var.id as usize],
            (Value::Var(var), Uniformity::Uniform) => (var, 0),
            (Value::Var(var), Uniformity::Linear(step)) => (var, step),
        };
        let to = self.temporary();
        self.steps.push(Step::Spread {
            to,
            from: var.id as usize,
            step,
        });
        to
    }

    fn pair(&mut self, value: Value) -> Pair {
        let mut words = self.words(value);
        [(); 2].map(|()| self.register(words.next().unwrap_or(Value::int(0))))
    }

    /// `value` in the same kind of home as `to`.
    fn source(&mut self, to: Home, value: Value) -> usize {
        match to {
            Home::Slot(_) => self.slot(value),
            Home::Register(_) => self.register(value),
        }
    }

    /// A variable is freed only by the block that defines it, so a loop never loses one that its
    /// next iteration needs.
    fn block(&mut self, block: &'a ir::Block) -> Block {
        let outer = (
            std::mem::take(&mut self.steps),
            std::mem::take(&mut self.temporaries),
        );
        let mut live = BinaryHeap::new();
        for stmt in &block.stmts {
            self.position += 1;
            for &var in stmt.results() {
                for word in self.words(var.into()).filter_map(Value::var) {
                    let register = self.define(word);
                    live.extend(register.map(|it| Reverse((self.last_use[var.id as usize], it))));
                }
            }
            self.probe_before(stmt);
            self.stmt(stmt);
            self.probe_after(stmt);
            self.free.append(&mut self.temporaries);
            while live
                .peek()
                .is_some_and(|Reverse((last_use, _))| *last_use <= self.position)
            {
                self.free
                    .extend(live.pop().map(|Reverse((_, register))| register));
            }
        }
        self.position += 1;
        let exit = match &block.exit {
            Exit::Break(label, values) => self.leave(*label, values),
            Exit::Continue(values) => self.repeat(values),
            Exit::Unreachable => Flow::Parked,
        };
        self.free
            .extend(live.into_iter().map(|Reverse((_, register))| register));
        self.free
            .extend(std::mem::replace(&mut self.temporaries, outer.1));
        Block {
            steps: std::mem::replace(&mut self.steps, outer.0),
            exit,
        }
    }

    fn leave(&mut self, label: Label, values: &[Value]) -> Flow {
        let Some(&(scope, arrived)) = self.enclosing.iter().rfind(|it| it.0.label == label) else {
            return Flow::Parked;
        };
        let results = scope.results.iter().copied();
        for (result, value) in self.assignments(results.zip(values.iter().copied())) {
            let to = self.home(result);
            let from = self.source(to, value);
            self.steps.push(match (to, arrived) {
                (Home::Register(to), Some(_)) => Step::Merge { to, from },
                _ => Step::Copy { to, from },
            });
        }
        self.steps.extend(arrived.map(Step::Park));
        if arrived.is_some() {
            Flow::Parked
        } else {
            Flow::Break(label)
        }
    }

    /// Sets the loop's parameters. One that feeds another is copied aside first.
    fn repeat(&mut self, values: &[Value]) -> Flow {
        let params = self
            .enclosing
            .last()
            .map_or(&[][..], |(scope, _)| scope.params());
        let params = self.assignments(params.iter().map(|it| it.0).zip(values.iter().copied()));
        self.probe_repeat();
        let mut copies = Vec::new();
        for &(param, value) in &params {
            let to = self.home(param);
            let mut from = self.source(to, value);
            if params.iter().any(|&(other, _)| value == other.into()) {
                let aside = match to {
                    Home::Slot(_) => Home::Slot(self.new_slot(0)),
                    Home::Register(_) => Home::Register(self.temporary()),
                };
                self.steps.push(Step::Copy { to: aside, from });
                let (Home::Slot(index) | Home::Register(index)) = aside;
                from = index;
            }
            copies.push(Step::Copy { to, from });
        }
        self.steps.extend(copies);
        Flow::Onward
    }

    /// The place of one of the scalars of type `ty` at `address`.
    fn access(&mut self, address: &ir::Address, ty: Type, word: usize) -> Access {
        let half = ty == Type::I16;
        let unit = if half { WORD / 2 } else { WORD };
        let indexes = address.indexes.iter().map(|index| {
            let home = match self.uniformity(index.value) {
                Uniformity::Uniform => Home::Slot(self.slot(index.value)),
                _ => Home::Register(self.register(index.value)),
            };
            (home, index.stride / unit, index.bound)
        });
        let word = address.offset / unit + word as u32;
        Access {
            half,
            memory: address.memory.0 as usize,
            word,
            indexes: indexes.collect(),
        }
    }

    fn stmt(&mut self, stmt: &'a Stmt) {
        match &stmt.kind {
            StmtKind::Let(var, op) => {
                let step = match self.home(*var) {
                    Home::Slot(slot) => Step::Scalar(slot, *op),
                    Home::Register(_) if op.has_width(64) => {
                        let mut operands = op.operands();
                        let from =
                            [(); 3].map(|()| self.pair(operands.next().unwrap_or(Value::int(0))));
                        Step::Wide(*op, Box::new((self.pair((*var).into()), from)))
                    }
                    Home::Register(register) => Step::Vector(register, self.in_registers(*op)),
                };
                self.steps.push(step);
            }
            StmtKind::Load(vars, address) => {
                for (word, &var) in vars.iter().enumerate() {
                    let step = Step::Load(self.home(var), self.access(address, var.ty, word));
                    self.steps.push(step);
                }
            }
            StmtKind::Store(address, values) if self.is_watched(address) => {
                self.probe_watched(stmt.span, address, values);
            }
            StmtKind::Store(address, values) => {
                for (word, &value) in values.iter().enumerate() {
                    let step =
                        Step::Store(self.access(address, value.ty(), word), self.register(value));
                    self.steps.push(step);
                }
            }
            StmtKind::Atomic(var, op, address, values) if var.ty == Type::I64 => {
                let operands =
                    [0, 1].map(|at| self.pair(values.get(at).copied().unwrap_or(Value::int(0))));
                let (to, access) = (self.pair((*var).into()), self.access(address, var.ty, 0));
                self.steps.push(Step::WideAtomic(to, *op, access, operands));
            }
            StmtKind::Atomic(var, op, address, values) => {
                let operands = self.operands(values);
                let step = Step::Atomic(
                    self.homes[var.id as usize],
                    *op,
                    self.access(address, var.ty, 0),
                    operands,
                );
                self.steps.push(step);
            }
            StmtKind::Subgroup(var, op, values, _) => {
                let operands = self.operands(values);
                self.steps
                    .push(Step::Subgroup(self.homes[var.id as usize], *op, operands));
            }
            StmtKind::Zero(at) if self.is_watched(at) => {
                let words = self.program.memory(at.memory).size / WORD;
                self.probe_watched(stmt.span, at, &vec![Value::int(0); words as usize]);
            }
            StmtKind::Zero(at) => self.steps.push(Step::Zero(at.memory.0 as usize)),
            StmtKind::Barrier { .. } => {}
            StmtKind::Tile(..) => unreachable!("only a program for PTX has it"),
            StmtKind::Scope(scope) => self.scope(scope),
        }
    }

    /// Up to two values. Those that are missing are zero.
    fn operands(&mut self, values: &[Value]) -> [Register; 2] {
        [0, 1].map(|at| self.register(values.get(at).copied().unwrap_or(Value::int(0))))
    }

    fn in_registers(&mut self, op: Op) -> Op {
        op.map(|value| {
            Var {
                id: self.register(value) as u32,
                ty: value.ty(),
            }
            .into()
        })
    }

    fn scope(&mut self, scope: &'a ir::Scope) {
        let arrived = self
            .divergence
            .is_divergent(scope.label)
            .then(|| self.temporary());
        for (param, first) in self.assignments(scope.params().iter().copied()) {
            let register = self.define(param);
            self.temporaries.extend(register);
            let to = self.home(param);
            let from = self.source(to, first);
            self.steps.push(Step::Copy { to, from });
        }
        self.enclosing.push((scope, arrived));
        let kind = match &scope.kind {
            ir::ScopeKind::Block(body) => ScopeKind::Block(self.block(body)),
            ir::ScopeKind::Each(..) => unreachable!("only the passes for native code make it"),
            ir::ScopeKind::Loop(_, body) => ScopeKind::Loop(self.block(body)),
            ir::ScopeKind::If(test, then, otherwise) if self.is_varying(*test) => {
                let (test, waiting) = (self.register(*test), self.temporary());
                ScopeKind::MaskedIf(test, waiting, [then, otherwise].map(|arm| self.block(arm)))
            }
            ir::ScopeKind::If(test, then, otherwise) => ScopeKind::If(
                self.slot(*test),
                [then, otherwise].map(|arm| self.block(arm)),
            ),
        };
        self.enclosing.pop();
        self.steps.push(Step::Scope(Box::new(Scope {
            label: scope.label,
            arrived,
            kind,
        })));
    }
}
