//! Builds a [`Function`]. A pure instruction is computed once, and outside every loop in which its
//! arguments do not change.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tripod_compiler::ir::Binary;

use super::lir::{Address, Arg, Base, Block, BlockId, Class, Function, Inst, Op};
use super::lir::{Reg, RegInfo, Size, Test};
use super::target::Target;

/// The registers of one value across a gang, or several values.
pub(super) type Regs = SmallVec<[Reg; 4]>;

/// A loop that is being built.
struct Loop {
    /// The block before it, and that block's scope.
    preheader: BlockId,
    scope: usize,
    header: BlockId,
}

pub(super) struct Builder<'a> {
    pub(super) target: &'a dyn Target,
    /// The registers that a gang's 32-bit lanes fill.
    pub(super) parts: usize,
    f: Function,
    /// The block that is being filled, unless control cannot get here.
    current: Option<BlockId>,
    /// By register, the pure instruction that sets it.
    definitions: Vec<Option<Inst>>,
    /// By register, a constant's bits. For a vector they repeat.
    known: Vec<Option<u64>>,
    constants: FxHashMap<(Class, Arg), Reg>,
    tables: FxHashMap<(Class, Vec<u32>), Reg>,
    /// The results of instructions, with the scope in which each can be reused.
    available: FxHashMap<(Inst, Class), (Reg, usize)>,
    /// A constant's register for the loop with this preheader.
    copies: FxHashMap<(Reg, BlockId), Reg>,
    is_open: Vec<bool>,
    scope: usize,
    loops: Vec<Loop>,
    /// Inside cold code, the depth at which that began. Nothing is moved out of it.
    cold_from: Option<usize>,
    is_deferred: bool,
}

/// How likely code is to run, and so where it is laid out.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Odds {
    Usual,
    /// As for the exit from a loop.
    Unlikely,
    Cold,
}

impl<'a> Builder<'a> {
    pub(super) fn new(target: &'a dyn Target, parts: usize) -> Self {
        let mut builder = Self {
            target,
            parts,
            f: Function::default(),
            current: None,
            definitions: Vec::new(),
            known: Vec::new(),
            constants: FxHashMap::default(),
            tables: FxHashMap::default(),
            available: FxHashMap::default(),
            copies: FxHashMap::default(),
            is_open: vec![true],
            scope: 0,
            loops: Vec::new(),
            cold_from: None,
            is_deferred: false,
        };
        let entry = builder.block();
        builder.start(entry);
        builder
    }

    pub(super) fn finish(self) -> Function {
        self.f
    }

    fn reg(&mut self, class: Class, depth: usize, home: Arg) -> Reg {
        self.f.regs.push(RegInfo {
            class,
            depth: depth as u32,
            is_variable: false,
            home,
        });
        self.definitions.push(None);
        self.known.push(None);
        let id = self.known.len() as u32 - 1;
        Reg { class, id }
    }

    fn info(&self, reg: Reg) -> RegInfo {
        self.f.regs[reg.id as usize]
    }

    /// A value that stays the same throughout a call, and can be read from `home`. It gets a
    /// register of its own in each loop that uses it.
    pub(super) fn constant_at(&mut self, class: Class, home: Arg) -> Reg {
        if let Some(&reg) = self.constants.get(&(class, home)) {
            return reg;
        }
        let reg = self.reg(class, 0, home);
        self.constants.insert((class, home), reg);
        reg
    }

    /// A constant vector or mask, with `word(lane)` in each lane.
    pub(super) fn table(&mut self, class: Class, word: impl Fn(usize) -> u32) -> Reg {
        let words = Vec::from_iter((0..self.target.lanes()).map(word));
        if let Some(&reg) = self.tables.get(&(class, words.clone())) {
            return reg;
        }
        let home = Address::new(Base::Pool, size_of_val(&self.f.pool[..]) as i32);
        let bits = words.iter().rfold(0, |bits, word| bits << 1 | word & 1);
        let stored = words
            .iter()
            .map(|&word| if class == Class::Mask { bits } else { word });
        self.f.pool.extend(stored);
        let reg = self.reg(class, 0, home.into());
        let repeats = words.chunks(2).all(|it| it == &words[..2]);
        self.known[reg.id as usize] =
            repeats.then(|| u64::from(words[1]) << 32 | u64::from(words[0]));
        self.tables.insert((class, words), reg);
        reg
    }

    /// The lanes of a constant vector or mask.
    pub(super) fn contents(&self, reg: Reg) -> Option<Vec<u32>> {
        let Arg::Mem(Address {
            base: Base::Pool,
            offset,
            ..
        }) = self.info(reg).home
        else {
            return None;
        };
        let words = self.f.pool[offset as usize / 4..][..self.target.lanes()]
            .iter()
            .zip(0..);
        let lanes = words.map(|(&word, lane): (_, u32)| match reg.class {
            Class::Mask => 0u32.wrapping_sub(word >> lane & 1),
            _ => word,
        });
        Some(lanes.collect())
    }

    /// A scalar, or the same in every lane. A mask is full or empty.
    pub(super) fn constant(&mut self, class: Class, size: Size, bits: u64) -> Reg {
        let bits = bits & size.integer().all_ones();
        if class != Class::Scalar {
            return self.table(class, |lane| {
                (bits >> (lane * 32 % size.integer().width() as usize)) as u32
            });
        }
        let reg = self.constant_at(class, Arg::Imm(bits));
        self.known[reg.id as usize] = Some(bits);
        reg
    }

    /// A constant's bits.
    pub(super) fn known(&self, reg: Reg, size: Size) -> Option<u64> {
        let bits = self.known[reg.id as usize]?;
        let repeats =
            reg.class == Class::Scalar || size == Size::S64 || bits.rotate_left(32) == bits;
        repeats.then_some(bits & size.integer().all_ones())
    }

    /// The operation and the first two registers of the pure instruction that set `reg`.
    pub(super) fn definition(&self, reg: Reg) -> Option<(Op, Reg, Reg)> {
        let Inst { op, args, .. } = self.definitions[reg.id as usize]?;
        let a = args[0].reg()?;
        Some((op, a, args[1].reg().unwrap_or(a)))
    }

    /// Whether it is the same throughout a call.
    pub(super) fn is_invariant(&self, reg: Reg) -> bool {
        self.info(reg).depth == 0
    }

    /// Whether it is the same throughout the innermost loop.
    pub(super) fn is_outside_loop(&self, reg: Reg) -> bool {
        (self.info(reg).depth as usize) < self.loops.len()
    }

    /// Adds an instruction whose result depends only on its arguments.
    pub(super) fn pure(&mut self, op: Op, class: Class, regs: &[Reg]) -> Reg {
        let mut inst = Inst::new(op, None, &[]);
        let mut depth = self.cold_from.unwrap_or(0);
        for (arg, &reg) in inst.args.iter_mut().zip(regs) {
            *arg = reg.into();
            depth = depth.max(self.info(reg).depth as usize);
        }
        if let Some(&(reg, scope)) = self.available.get(&(inst, class))
            && self.is_open[scope]
        {
            return reg;
        }
        let depth = depth.min(self.loops.len());
        let to = self.reg(class, depth, Arg::None);
        let scope = self.loops.get(depth).map_or(self.scope, |it| it.scope);
        self.available.insert((inst, class), (to, scope));
        inst.to = Some(to);
        self.definitions[to.id as usize] = Some(inst);
        self.place(inst, depth);
        to
    }

    /// Adds an instruction that reads memory, and gives its result.
    pub(super) fn read(&mut self, op: Op, class: Class, args: &[Arg]) -> Reg {
        let to = self.reg(class, self.loops.len(), Arg::None);
        self.place(Inst::new(op, Some(to), args), self.loops.len());
        to
    }

    /// Adds an instruction that has no result.
    pub(super) fn write(&mut self, op: Op, args: &[Arg]) {
        self.place(Inst::new(op, None, args), self.loops.len());
    }

    /// Puts it at the end of the code so far that has `depth` loops round it.
    fn place(&mut self, mut inst: Inst, depth: usize) {
        let Some(block) = (self.loops.get(depth).map(|it| it.preheader)).or(self.current) else {
            return;
        };
        for at in 0..inst.args.len() {
            let mut arg = inst.args[at];
            if let Arg::Reg(reg) = arg {
                let size = match inst.op {
                    Op::Binary(_, size) => size,
                    _ if reg.class == Class::Scalar => Size::S64,
                    _ => Size::S32,
                };
                match (self.known(reg, size), self.info(reg).home) {
                    (_, Arg::None) => {}
                    (_, home) if inst.op == Op::Move => arg = home,
                    (Some(bits), _) if self.target.takes_immediate(&inst, at, bits) => {
                        arg = Arg::Imm(bits);
                    }
                    _ => {}
                }
            }
            arg.regs_mut(|reg| *reg = self.in_register(*reg, block, depth));
            inst.args[at] = arg;
        }
        self.f.blocks[block as usize].insts.push(inst);
    }

    /// Loads a constant before the innermost loop round `block`, and leaves other registers alone.
    fn in_register(&mut self, reg: Reg, mut block: BlockId, mut depth: usize) -> Reg {
        let home = self.info(reg).home;
        if home == Arg::None {
            return reg;
        }
        if depth > self.cold_from.unwrap_or(0) {
            depth -= 1;
            block = self.loops[depth].preheader;
        }
        if let Some(&copy) = self.copies.get(&(reg, block)) {
            return copy;
        }
        let copy = self.reg(reg.class, depth, home);
        self.copies.insert((reg, block), copy);
        let inst = Inst::new(Op::Move, Some(copy), &[home]);
        self.f.blocks[block as usize].insts.push(inst);
        copy
    }

    /// Registers that [`Self::assign`] can set.
    pub(super) fn variables(&mut self, classes: impl IntoIterator<Item = Class>) -> Regs {
        let each = classes.into_iter().map(|class| {
            let reg = self.reg(class, self.loops.len(), Arg::None);
            self.f.regs[reg.id as usize].is_variable = true;
            reg
        });
        each.collect()
    }

    /// Sets variables all at once.
    pub(super) fn assign(&mut self, variables: &[Reg], values: &[Reg]) {
        let mut pairs = Vec::from_iter(variables.iter().copied().zip(values.iter().copied()));
        pairs.retain(|(to, from)| to != from);
        // One call made the variables, so they are consecutive.
        let ids = variables.first().map_or(0, |it| it.id)..;
        let ids = ids.start..ids.start + variables.len() as u32;
        for (_, from) in pairs.iter_mut().filter(|it| ids.contains(&it.1.id)) {
            *from = self.read(Op::Move, from.class, &[(*from).into()]);
        }
        for (to, from) in pairs {
            let inst = Inst::new(Op::Move, Some(to), &[from.into()]);
            self.place(inst, self.loops.len());
        }
    }

    /// A block to [`Self::start`] later.
    pub(super) fn block(&mut self) -> BlockId {
        self.f.blocks.push(Block::default());
        self.f.blocks.len() as BlockId - 1
    }

    /// Goes on in `id`. The block before it falls into it, unless that has ended.
    pub(super) fn start(&mut self, id: BlockId) {
        self.jump(id);
        let block = &mut self.f.blocks[id as usize];
        block.depth = self.loops.len() as u32;
        (block.is_cold, block.is_deferred) = (self.cold_from.is_some(), self.is_deferred);
        self.f.order.push(id);
        self.current = Some(id);
    }

    fn end(&mut self, next: [Option<BlockId>; 2]) {
        if let Some(block) = self.current.take() {
            self.f.blocks[block as usize].next = next;
        }
    }

    pub(super) fn jump(&mut self, to: BlockId) {
        self.end([Some(to), None]);
    }

    pub(super) fn ret(&mut self) {
        self.end([None; 2]);
    }

    /// The test that gave a boolean scalar, its arguments, and whether the boolean is its opposite.
    pub(super) fn test(&mut self, condition: Reg) -> (Test, [Reg; 2], bool) {
        match self.definition(condition) {
            Some((Op::Set(test), a, b)) if !self.is_outside_loop(condition) => {
                (test, [a, b], false)
            }
            Some((Op::Binary(Binary::Xor, _), a, b)) if self.known(b, Size::S32) == Some(1) => {
                let (test, args, is_opposite) = self.test(a);
                (test, args, !is_opposite)
            }
            _ => {
                let zero = self.constant(Class::Scalar, Size::S32, 0);
                let test = Test::Compare(Binary::Ne, Size::S32);
                (test, [condition, zero], false)
            }
        }
    }

    pub(super) fn branch(&mut self, condition: Reg, yes: BlockId, no: BlockId) {
        if let Some(bits) = self.known(condition, Size::S32) {
            return self.jump(if bits != 0 { yes } else { no });
        }
        let (test, args, is_opposite) = self.test(condition);
        // Two branches are fewer instructions than the booleans of two comparisons.
        let is_comparison = |it| matches!(self.definition(it), Some((Op::Set(_), ..)));
        if let Some((Op::Binary(Binary::And, _), a, b)) = self.definition(args[0])
            && args[0] == condition
            && !self.is_outside_loop(condition)
            && [a, b].into_iter().all(is_comparison)
        {
            self.jump_unless(a, no);
            return self.branch(b, yes, no);
        }
        self.write(Op::Branch(test), &args.map(Arg::Reg));
        self.end(if is_opposite { [no, yes] } else { [yes, no] }.map(Some));
    }

    /// Goes to `exit` unless `condition` holds.
    pub(super) fn jump_unless(&mut self, condition: Reg, exit: BlockId) {
        let next = self.block();
        self.branch(condition, next, exit);
        self.start(next);
    }
}

/// Builds control flow from closures, for whatever holds a builder.
pub(super) trait Build<'a>: Sized {
    fn b(&mut self) -> &mut Builder<'a>;

    /// For code that what follows may not have run, so that its results are not reused there.
    fn scoped<T>(&mut self, odds: Odds, body: impl FnOnce(&mut Self) -> T) -> T {
        let b = self.b();
        let outer = (b.scope, b.cold_from, b.is_deferred);
        b.scope = b.is_open.len();
        b.is_open.push(true);
        b.is_deferred |= odds != Odds::Usual;
        if odds == Odds::Cold {
            b.cold_from = Some(b.loops.len());
        }
        let outcome = body(self);
        let b = self.b();
        b.is_open[b.scope] = false;
        (b.scope, b.cold_from, b.is_deferred) = outer;
        outcome
    }

    /// A loop that `body` jumps out of. That gets the parameters, and gives their next values.
    fn repeat(&mut self, first: &[Reg], body: impl FnOnce(&mut Self, &[Reg]) -> Regs) {
        let b = self.b();
        let (preheader, header) = (b.block(), b.block());
        b.start(preheader);
        let params = b.variables(first.iter().map(|it| it.class));
        b.assign(&params, first);
        params
            .iter()
            .for_each(|it| b.f.regs[it.id as usize].depth += 1);
        let scope = b.scope;
        b.loops.push(Loop {
            preheader,
            scope,
            header,
        });
        b.start(header);
        let next = self.scoped(Odds::Usual, |this| body(this, &params));
        let b = self.b();
        b.assign(&params, &next);
        if let Some(Loop { header, .. }) = b.loops.pop() {
            b.jump(header);
            b.f.blocks[header as usize].loop_end = b.f.order.last().copied();
        }
    }

    /// Runs `yes` if all the `conditions` hold, and otherwise `no`, which has these `odds`.
    fn either(
        &mut self,
        conditions: &[Reg],
        odds: Odds,
        yes: impl FnOnce(&mut Self) -> Regs,
        no: impl FnOnce(&mut Self) -> Regs,
    ) -> Regs {
        let b = self.b();
        if conditions
            .iter()
            .all(|&it| b.known(it, Size::S32) == Some(1))
        {
            return yes(self);
        }
        if conditions
            .iter()
            .any(|&it| b.known(it, Size::S32) == Some(0))
        {
            return no(self);
        }
        let (otherwise, end) = (b.block(), b.block());
        conditions
            .iter()
            .for_each(|&it| b.jump_unless(it, otherwise));
        let results = self.scoped(Odds::Usual, |this| {
            let (values, b) = (yes(this), this.b());
            let results = b.variables(values.iter().map(|it| it.class));
            b.assign(&results, &values);
            b.jump(end);
            results
        });
        self.scoped(odds, |this| {
            this.b().start(otherwise);
            let values = no(this);
            this.b().assign(&results, &values);
        });
        self.b().start(end);
        results
    }
}

impl<'a> Build<'a> for Builder<'a> {
    fn b(&mut self) -> &mut Builder<'a> {
        self
    }
}
