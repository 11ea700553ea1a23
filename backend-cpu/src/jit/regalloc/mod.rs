//! Register allocation, by priority.
//!
//! Live ranges choose in the order of what they save for the room that they take. One that finds no
//! register free throughout stays in memory. That never takes a second round, because each instruction
//! holds back a register for every operand that has none yet.

mod liveness;

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use liveness::{LiveRange, Liveness};

use super::frame;
use super::lir::{Arg, Class, Function, Inst, Op, Reg};
use super::target::Target;

/// Added to every range's length, so that a short one does not win by its shortness alone.
const BASE_LENGTH: u32 = 50;
/// Spilling a loop's parameter puts a store and a load between each iteration and the next.
const VARIABLE_URGENCY: f32 = 3.0;
/// In [`Registers::taken`], where all that is free is held back.
const FULL: u64 = 1 << 32;

/// One class of the machine's registers, through the whole function.
struct Registers {
    all: u32,
    /// By position.
    taken: Vec<u64>,
    /// By position, the operands that have no register.
    waiting: Vec<u8>,
}

impl Registers {
    fn update(&mut self, at: usize, taken: u32, waiting: i8) {
        let taken = self.taken[at] as u32 | taken;
        self.waiting[at] = self.waiting[at].wrapping_add_signed(waiting);
        let is_full = taken.count_ones() + u32::from(self.waiting[at]) >= self.all.count_ones();
        self.taken[at] = u64::from(taken) | if is_full { FULL } else { 0 };
    }

    fn wait(&mut self, range: &LiveRange, count: i8) {
        range
            .refs
            .iter()
            .for_each(|&at| self.update(at as usize, 0, count));
    }

    /// Those that are free throughout a range.
    fn free(&self, range: &LiveRange) -> u32 {
        let (segments, mut taken) = (range.segments.iter(), 0);
        for chunk in
            segments.flat_map(|it| self.taken[it.start as usize..it.end as usize].chunks(64))
        {
            taken = chunk.iter().fold(taken, |all, it| all | it);
            if taken & FULL != 0 || self.all & !taken as u32 == 0 {
                return 0;
            }
        }
        self.all & !taken as u32
    }

    /// Takes one for a range, and one of `hints` if it can.
    fn take(&mut self, range: &LiveRange, mut hints: impl Iterator<Item = u32>) -> Option<u32> {
        self.wait(range, -1);
        let free = self.free(range);
        if free == 0 {
            self.wait(range, 1);
            return None;
        }
        let chosen = hints
            .find(|it| free >> it & 1 != 0)
            .unwrap_or(free.trailing_zeros());
        let positions = range.segments.iter().cloned().flatten();
        positions.for_each(|at| self.update(at as usize, 1 << chosen, 0));
        Some(chosen)
    }

    /// One of those that were held back at a position.
    fn borrow(&mut self, at: usize) -> u32 {
        let chosen = (self.all & !self.taken[at] as u32).trailing_zeros();
        self.taken[at] |= 1 << chosen;
        chosen
    }
}

/// Gives every instruction the machine's registers. Spills go in the frame from `spill_start` on, and
/// the result is where they end.
pub(super) fn allocate(f: &mut Function, target: &dyn Target, spill_start: usize) -> usize {
    let liveness = Liveness::new(f, target);
    let mut classes = [Class::Scalar, Class::Vector, Class::Mask].map(|class| Registers {
        all: target.registers(class),
        taken: vec![0; liveness.positions],
        waiting: vec![0; liveness.positions],
    });
    let mut queue = Vec::new();
    for (id, range) in liveness
        .ranges
        .iter()
        .enumerate()
        .filter(|it| !it.1.segments.is_empty())
    {
        classes[f.regs[id].class as usize].wait(range, 1);
        let length: u32 = range.segments.iter().map(|it| it.end - it.start).sum();
        let urgency = if range.is_variable {
            VARIABLE_URGENCY
        } else {
            1.0
        };
        queue.push((urgency * range.weight / (length + BASE_LENGTH) as f32, id));
    }
    queue.sort_by(|a, b| b.0.total_cmp(&a.0));

    let (mut places, mut spilled) = (vec![Arg::None; f.regs.len()], Vec::new());
    for (_, id) in queue {
        let (range, info) = (&liveness.ranges[id], f.regs[id]);
        let hints = range
            .hints
            .iter()
            .filter_map(|&it| Some(places[liveness.find(it)].reg()?.id));
        let class = info.class;
        places[id] = classes[class as usize]
            .take(range, hints)
            .map_or(info.home, |id| Reg { class, id }.into());
        if places[id] == Arg::None {
            spilled.push(id);
        }
    }

    // A slot is reused once its range has ended.
    spilled.sort_by_key(|&id| liveness.ranges[id].segments[0].start);
    let (mut slots, mut end) = (<[BinaryHeap<_>; 3]>::default(), spill_start);
    for id in spilled {
        let (segments, class) = (&liveness.ranges[id].segments, f.regs[id].class);
        let (slots, bytes) = (&mut slots[class as usize], usize::from(target.bytes(class)));
        let offset = match slots.peek() {
            Some(&Reverse((until, offset))) if until <= segments[0].start => {
                slots.pop();
                offset
            }
            _ => {
                end = end.next_multiple_of(bytes) + bytes;
                end - bytes
            }
        };
        slots.push(Reverse((segments[segments.len() - 1].end, offset)));
        places[id] = frame::at(offset).into();
    }

    let mut rewriter = Rewriter {
        target,
        classes,
        places: Vec::from_iter((0..f.regs.len() as u32).map(|id| places[liveness.find(id)])),
        position: 0,
        out: Vec::new(),
    };
    for &block in &f.order {
        let insts = &mut f.blocks[block as usize].insts;
        insts.iter().for_each(|&inst| rewriter.inst(inst));
        *insts = std::mem::take(&mut rewriter.out);
    }
    end
}

struct Rewriter<'a> {
    target: &'a dyn Target,
    classes: [Registers; 3],
    /// By virtual register.
    places: Vec<Arg>,
    position: usize,
    out: Vec<Inst>,
}

impl Rewriter<'_> {
    fn borrow(&mut self, class: Class, position: usize) -> Reg {
        let id = self.classes[class as usize].borrow(position);
        Reg { class, id }
    }

    /// The register that the last instruction stored in `slot`, if it is still free to borrow.
    fn just_spilled(&mut self, slot: Arg, position: usize) -> Option<Reg> {
        let Inst {
            op: Op::Store(_),
            args,
            ..
        } = self.out.last()?
        else {
            return None;
        };
        let reg = args[1].reg().filter(|_| args[0] == slot)?;
        let taken = &mut self.classes[reg.class as usize].taken[position];
        let is_free = *taken >> reg.id & 1 == 0;
        *taken |= 1 << reg.id;
        is_free.then_some(reg)
    }

    fn spill(&mut self, slot: Arg, reg: Reg) {
        let op = Op::Store(self.target.bytes(reg.class));
        self.out.push(Inst::new(op, None, &[slot, reg.into()]));
    }

    fn inst(&mut self, mut inst: Inst) {
        let read = self.position;
        self.position += 2;
        let place = inst.to.map(|it| self.places[it.id as usize]);
        if inst.op == Op::Move {
            inst.args[0] =
                (inst.args[0].reg()).map_or(inst.args[0], |it| self.places[it.id as usize]);
            match (place, inst.args[0]) {
                (Some(to), from) if to == from => return,
                (Some(slot @ Arg::Mem(_)), Arg::Reg(from)) => return self.spill(slot, from),
                _ => {}
            }
        } else {
            self.arguments(&mut inst, read);
        }
        let (Some(to), Some(place)) = (inst.to, place) else {
            return self.out.push(inst);
        };
        let written = read + usize::from(!liveness::is_early_clobber(&inst));
        let reg = place
            .reg()
            .unwrap_or_else(|| self.borrow(to.class, written));
        inst.to = Some(reg);
        self.out.push(inst);
        if place.is_memory() {
            self.spill(place, reg);
        }
    }

    /// A spilled argument is read in place if it can be, and is otherwise loaded just before.
    fn arguments(&mut self, inst: &mut Inst, position: usize) {
        for at in (0..inst.args.len()).rev() {
            let mut arg = inst.args[at];
            if let Some(place) = arg.reg().map(|it| self.places[it.id as usize])
                && place.is_memory()
                && !inst.args.iter().any(|it| it.is_memory())
                && self.target.takes_memory(inst, at)
            {
                inst.args[at] = place;
                continue;
            }
            arg.regs_mut(|reg| {
                let place = self.places[reg.id as usize];
                *reg = place.reg().unwrap_or_else(|| {
                    if let Some(spilled) = self.just_spilled(place, position) {
                        return spilled;
                    }
                    let borrowed = self.borrow(reg.class, position);
                    self.out.push(Inst::new(Op::Move, Some(borrowed), &[place]));
                    borrowed
                });
            });
            inst.args[at] = arg;
        }
    }
}
