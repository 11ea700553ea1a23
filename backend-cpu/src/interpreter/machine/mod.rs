//! Executes a [`Plan`].

mod probes;
mod vectors;

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use fearless_simd::Simd;
use tripod_compiler::ir::{AtomicOp, Input, Op, Value};

use super::{ACTIVE, Access, Block, Flow, Home, Memory, OFFSETS, Pair, Plan, Register, Scope};
use super::{ScopeKind, Step, Watcher};
use crate::grid::Groups;
use crate::memory::Words;
use crate::native::{Frame, update, update_pair};
use vectors::Vectors;

/// The offset of a lane that is inactive or out of range. No memory is that long, even in halves.
const NOWHERE: u32 = u32::MAX;

pub(super) fn run<S: Simd>(
    simd: S,
    plan: &Plan,
    frame: &Frame<'_>,
    groups: Groups<'_>,
    scratch: Words<'_>,
    mut watcher: Option<&mut dyn Watcher>,
) -> Option<()> {
    let memories = plan.memories.iter().map(|memory| match memory {
        Memory::Binding(index, array) => {
            let words = *frame.bindings.get(*index)?;
            Some((
                words.atomics(),
                array.map_or(0, |(offset, stride)| words.array_length(offset, stride)),
            ))
        }
        Memory::Table(words) => Some((&words[..], 0)),
        Memory::Workgroup(range) | Memory::Private(range) => {
            Some((scratch.atomics().get(range.clone())?, 0))
        }
    });
    let mut machine = Machine {
        plan,
        memories: memories.collect::<Option<_>>()?,
        slots: plan.slots.clone(),
        vectors: Vectors::new(simd, plan.registers, plan.lanes)?,
        group: [0; 3],
        count: frame.groups,
    };
    plan.constants
        .iter()
        .for_each(|&(register, bits)| machine.vectors.spread(register, bits, 0));
    let workgroup_memory = scratch.part(0, plan.workgroup_words as u64 * 4)?;
    let invocations = plan.workgroup_size.iter().product::<u32>() as usize;
    for group in groups {
        if let Some(watcher) = &mut watcher {
            if watcher.has_finding() {
                break;
            }
            watcher.start_workgroup(group);
        }
        machine.group = group;
        workgroup_memory.fill(0);
        machine
            .vectors
            .write(ACTIVE, |active, _| active[..invocations].fill(1));
        machine.block(&plan.body, &mut watcher);
    }
    Some(())
}

/// Another thread may be writing the other half of the word.
fn store_half(words: &[AtomicU32], offset: u32, value: u32) {
    let shift = offset % 2 * 16;
    let replace = |old: u32| Some((old & !(0xffff << shift)) | ((value & 0xffff) << shift));
    if let Some(word) = words.get(offset as usize / 2) {
        _ = word.fetch_update(Relaxed, Relaxed, replace);
    }
}

struct Machine<'a, S> {
    plan: &'a Plan,
    /// Each memory's words, and the length of its run-time array.
    memories: Vec<(&'a [AtomicU32], u32)>,
    slots: Vec<u32>,
    vectors: Vectors<S>,
    group: [u32; 3],
    count: [u32; 3],
}

impl<'a, S: Simd> Machine<'a, S> {
    fn block(&mut self, block: &Block, watcher: &mut Option<&mut dyn Watcher>) -> Flow {
        for step in &block.steps {
            match *step {
                Step::Scalar(slot, op) => self.scalar(slot, op),
                Step::Vector(to, Op::Input(Input::LocalId(axis))) => self.local_ids(to, axis),
                Step::Vector(to, op) => self.vectors.compute(to, op),
                Step::Wide(op, ref registers) => {
                    self.vectors.compute_wide(registers.0, op, registers.1)
                }
                Step::Spread { to, from, step } => self.vectors.spread(to, self.slots[from], step),
                Step::Copy {
                    to: Home::Slot(to),
                    from,
                } => self.slots[to] = self.slots[from],
                Step::Copy {
                    to: Home::Register(to),
                    from,
                } => _ = self.copy(to, from),
                Step::Merge { to, from } => {
                    self.vectors.combine(
                        to,
                        [from, ACTIVE],
                        |old, new, on| if on != 0 { new } else { old },
                    );
                }
                Step::Park(arrived) => {
                    _ = self
                        .vectors
                        .combine(arrived, [ACTIVE; 2], move |old, on, _| old | on)
                }
                Step::Load(to, ref access) => self.load(to, access),
                Step::Store(ref access, from) => self.store(access, from),
                Step::Atomic(to, op, ref access, operands) => self.atomic(to, op, access, operands),
                Step::WideAtomic(to, op, ref access, operands) => {
                    self.wide_atomic(to, op, access, operands)
                }
                Step::Subgroup(to, op, operands) => {
                    self.vectors
                        .subgroups(self.plan.subgroup_size, to, op, operands)
                }
                Step::Zero(memory) => self.zero(memory),
                Step::Probe(ref probe) => {
                    if let Some(watcher) = watcher {
                        self.probe(probe, *watcher);
                        // Every access and every iteration has a probe, so nothing more can happen.
                        if watcher.has_finding() {
                            return Flow::Parked;
                        }
                    }
                }
                Step::Scope(ref scope) => match self.scope(scope, watcher) {
                    Flow::Onward => {}
                    leaving => return leaving,
                },
            }
        }
        block.exit
    }

    /// Returns whether any lane is set.
    fn copy(&mut self, to: Register, from: Register) -> bool {
        self.vectors.combine(to, [from; 2], move |_, new, _| new)
    }

    fn scope(&mut self, scope: &Scope, watcher: &mut Option<&mut dyn Watcher>) -> Flow {
        if let Some(arrived) = scope.arrived {
            self.vectors.spread(arrived, 0, 0);
        }
        let flow = match &scope.kind {
            ScopeKind::Block(body) => self.block(body, watcher),
            ScopeKind::If(test, arms) => {
                self.block(&arms[usize::from(self.slots[*test] == 0)], watcher)
            }
            ScopeKind::Loop(body) => loop {
                match self.block(body, watcher) {
                    Flow::Onward => {}
                    leaving => break leaving,
                }
            },
            &ScopeKind::MaskedIf(test, waiting, [ref then, ref otherwise]) => {
                self.vectors
                    .combine(waiting, [ACTIVE, test], |_, on, test| on & !test);
                if self
                    .vectors
                    .combine(ACTIVE, [test; 2], move |on, test, _| on & test)
                {
                    self.block(then, watcher);
                }
                if self.copy(ACTIVE, waiting) {
                    self.block(otherwise, watcher);
                }
                Flow::Parked
            }
        };
        match scope.arrived {
            Some(arrived) if self.copy(ACTIVE, arrived) => Flow::Onward,
            None if flow == Flow::Break(scope.label) => Flow::Onward,
            _ => flow,
        }
    }

    fn scalar(&mut self, to: usize, op: Op) {
        let high = self.plan.high_words;
        self.slots[to] = match op {
            // These are linear, and their first lane is the workgroup's first invocation.
            Op::Input(Input::LocalIndex | Input::LocalId(_)) => 0,
            Op::Input(Input::SubgroupSize) => self.plan.subgroup_size as u32,
            Op::Input(Input::GroupId(axis)) => self.group[axis],
            Op::Input(Input::GroupCount(axis)) => self.count[axis],
            Op::Input(Input::ArrayLength(memory)) => self.memories[memory.0 as usize].1,
            _ => {
                // A narrower value's high word stays zero.
                let both = |at: usize| {
                    u64::from(self.slots[at]) | (u64::from(self.slots[at + high]) << 32)
                };
                let bits = |value: Value| {
                    value
                        .bits()
                        .or_else(|| Some(both(value.var()?.id as usize)))
                };
                let result = op.eval(bits).unwrap_or(0);
                self.slots[to + high] = (result >> 32) as u32;
                result as u32
            }
        };
    }

    fn local_ids(&mut self, to: Register, axis: usize) {
        let size = self.plan.workgroup_size;
        let run = size[..axis].iter().product::<u32>() as usize;
        self.vectors.write(to, move |out, _| {
            out.chunks_mut(run)
                .zip((0..size[axis]).cycle())
                .for_each(|(lanes, id)| lanes.fill(id));
        });
    }

    /// The offset from the constant and uniform parts of an address, if those are in range.
    fn uniform_offset(&self, access: &Access) -> Option<u32> {
        let length = self.memories[access.memory].1;
        access
            .indexes
            .iter()
            .try_fold(access.word, |offset, &(index, stride, bound)| match index {
                Home::Slot(slot) => {
                    let index = self.slots[slot];
                    (index < bound.unwrap_or(length)).then(|| offset + index * stride)
                }
                Home::Register(_) => Some(offset),
            })
    }

    /// Puts each lane's offset in `OFFSETS`, and returns the memory that they index.
    fn locate(&mut self, access: &Access) -> &'a [AtomicU32] {
        let (words, length) = self.memories[access.memory];
        let start = self.uniform_offset(access).unwrap_or(NOWHERE);
        self.vectors.combine(
            OFFSETS,
            [ACTIVE; 2],
            move |_, on, _| if on != 0 { start } else { NOWHERE },
        );
        for &(index, stride, bound) in &access.indexes {
            if let Home::Register(index) = index {
                let bound = bound.unwrap_or(length);
                self.vectors
                    .combine(OFFSETS, [index; 2], move |offset, index, _| {
                        let moved = offset.wrapping_add(index.wrapping_mul(stride));
                        if (offset != NOWHERE) & (index < bound) {
                            moved
                        } else {
                            NOWHERE
                        }
                    });
            }
        }
        if let Memory::Private(_) = self.plan.memories[access.memory] {
            let lanes = self.plan.lanes as u32;
            self.vectors.write(OFFSETS, move |offsets, _| {
                for (offset, lane) in offsets.iter_mut().zip(0..lanes) {
                    *offset = offset.saturating_mul(lanes).saturating_add(lane);
                }
            });
        }
        words
    }

    fn load(&mut self, to: Home, access: &Access) {
        let read =
            |words: &[AtomicU32], at: u32| words.get(at as usize).map_or(0, |it| it.load(Relaxed));
        if access.half {
            self.load_with(to, access, move |words, at| {
                (read(words, at / 2) >> (at % 2 * 16)) & 0xffff
            });
        } else {
            self.load_with(to, access, read);
        }
    }

    fn load_with(&mut self, to: Home, access: &Access, read: impl Fn(&[AtomicU32], u32) -> u32) {
        match to {
            Home::Slot(slot) => {
                let offset = self.uniform_offset(access).unwrap_or(NOWHERE);
                self.slots[slot] = read(self.memories[access.memory].0, offset);
            }
            Home::Register(to) => {
                let words = self.locate(access);
                self.vectors
                    .combine(to, [OFFSETS; 2], move |_, offset, _| read(words, offset));
            }
        }
    }

    fn store(&mut self, access: &Access, from: Register) {
        let words = self.locate(access);
        let lanes = self.vectors.get(OFFSETS).iter().zip(self.vectors.get(from));
        if access.half {
            return lanes.for_each(|(&offset, &value)| store_half(words, offset, value));
        }
        for (&offset, &value) in lanes {
            if let Some(word) = words.get(offset as usize) {
                word.store(value, Relaxed);
            }
        }
    }

    fn atomic(&mut self, to: Register, op: AtomicOp, access: &Access, [a, b]: [Register; 2]) {
        let words = self.locate(access);
        let is_local = matches!(self.plan.memories[access.memory], Memory::Workgroup(_));
        self.vectors.write(to, move |out, others| {
            let operands = others.get(a).iter().zip(others.get(b));
            for ((old, &offset), (&a, &b)) in out.iter_mut().zip(others.get(OFFSETS)).zip(operands)
            {
                *old = match words.get(offset as usize) {
                    Some(word) if is_local => {
                        let old = word.load(Relaxed);
                        word.store(op.eval32(old, a, b), Relaxed);
                        old
                    }
                    Some(word) => update(op, word, a, b),
                    None => 0,
                };
            }
        });
    }

    fn wide_atomic(&mut self, to: Pair, op: AtomicOp, access: &Access, operands: [Pair; 2]) {
        let words = self.locate(access);
        self.vectors.combine_wide(
            to,
            [operands[0], operands[1], [OFFSETS; 2]],
            |[a, b, offset]| {
                let pair = words
                    .get(offset as u32 as usize..)
                    .and_then(<[_]>::first_chunk);
                pair.map_or(0, |pair| update_pair(op, pair, a, b))
            },
        );
    }

    fn zero(&mut self, memory: usize) {
        let active = self.vectors.get(ACTIVE);
        for lanes in self.memories[memory].0.chunks_exact(active.len()) {
            for (word, _) in lanes.iter().zip(active).filter(|(_, on)| **on != 0) {
                word.store(0, Relaxed);
            }
        }
    }
}
