//! Finds where each virtual register is live, and joins those that only copies connect.
//!
//! Instruction `i`, counted in source order, reads at position `2i` and writes at `2i + 1`.

use std::ops::Range;

use smallvec::SmallVec;

use crate::jit::lir::{Arg, BlockId, Class, Function, Inst, Op, Reg};
use crate::jit::target::Target;

/// How many times more a loop's body is taken to run than the code round it.
const LOOP_WEIGHT: f32 = 8.0;
const COLD_WEIGHT: f32 = 1.0 / 256.0;
/// Deeper loops count no more, so that weights stay finite.
const MAX_DEPTH: u32 = 20;

/// Where a register, or several that were joined, needs its value kept.
#[derive(Clone, Default)]
pub(super) struct LiveRange {
    /// In order, and apart.
    pub(super) segments: SmallVec<[Range<u32>; 1]>,
    /// The positions at which it is an operand.
    pub(super) refs: SmallVec<[u32; 4]>,
    /// What keeping it in memory would cost.
    pub(super) weight: f32,
    pub(super) is_variable: bool,
    /// The ranges whose register it would save a copy to share.
    pub(super) hints: SmallVec<[u32; 2]>,
}

pub(super) struct Liveness {
    /// By register. One that was joined to another has no segments.
    pub(super) ranges: Vec<LiveRange>,
    /// By register, one that it was joined to, or itself.
    parents: Vec<u32>,
    pub(super) positions: usize,
}

/// Whether it writes its result before it has read every argument.
pub(super) fn is_early_clobber(inst: &Inst) -> bool {
    inst.op == Op::Gather
}

/// Whether some target needs a copy unless the result replaces an argument.
fn prefers_in_place(inst: &Inst) -> bool {
    use Op::{Binary, Choose, Fma, Insert, Logic, Move, PermutePair, Select};
    let is_scalar = inst.to.is_some_and(|it| it.class == Class::Scalar);
    matches!(
        inst.op,
        Move | Fma { .. } | Logic(_) | PermutePair | Select | Insert { .. } | Choose(_)
    ) || (is_scalar && matches!(inst.op, Binary(..)))
}

impl Liveness {
    pub(super) fn new(f: &Function, target: &dyn Target) -> Self {
        let (mut spans, mut position) = (vec![0..0; f.blocks.len()], 0);
        let mut predecessors = vec![SmallVec::<[BlockId; 2]>::new(); f.blocks.len()];
        for &id in &f.order {
            let block = &f.blocks[id as usize];
            spans[id as usize] = position..position + 2 * block.insts.len() as u32;
            position = spans[id as usize].end;
            block
                .next
                .iter()
                .flatten()
                .for_each(|&it| predecessors[it as usize].push(id));
        }
        let mut liveness = Self {
            ranges: vec![LiveRange::default(); f.regs.len()],
            parents: (0..f.regs.len() as u32).collect(),
            positions: position as usize,
        };
        let mut copies = liveness.scan(f, target, &spans);
        let mut is_exact = Vec::from_iter(f.regs.iter().map(|it| it.is_variable));
        copies.iter().for_each(|&(_, a, b)| {
            [a, b]
                .into_iter()
                .for_each(|it| is_exact[it as usize] = true)
        });
        let mut flow = Flow {
            spans,
            predecessors,
            definitions: vec![SmallVec::new(); f.regs.len()],
            uses: vec![SmallVec::new(); f.regs.len()],
            visited_for: vec![u32::MAX; f.blocks.len()],
        };
        flow.collect(f, &is_exact);
        for id in (0..f.regs.len()).filter(|&it| is_exact[it]) {
            liveness.ranges[id].is_variable = f.regs[id].is_variable;
            liveness.ranges[id].segments = flow.segments(id as u32);
        }
        copies.sort_by(|a, b| b.0.total_cmp(&a.0));
        copies.into_iter().for_each(|(_, a, b)| liveness.join(a, b));
        liveness
    }

    /// Gives each register one segment, which lasts through every loop that it is used in but not set
    /// in. Returns the copies whose ends might be joined, with their weights.
    fn scan(
        &mut self,
        f: &Function,
        target: &dyn Target,
        spans: &[Range<u32>],
    ) -> Vec<(f32, u32, u32)> {
        let (mut copies, mut loop_ends) = (Vec::new(), Vec::new());
        for &id in &f.order {
            let block = &f.blocks[id as usize];
            loop_ends.truncate(block.depth as usize - usize::from(block.loop_end.is_some()));
            loop_ends.extend(block.loop_end.map(|it| spans[it as usize].end));
            let weight = LOOP_WEIGHT.powi(block.depth.min(MAX_DEPTH) as i32)
                * if block.is_cold { COLD_WEIGHT } else { 1.0 };
            for (inst, read) in block
                .insts
                .iter()
                .zip(spans[id as usize].clone().step_by(2))
            {
                let early = u32::from(is_early_clobber(inst));
                let mut note = |reg: Reg, at: Range<u32>, until: u32, weight: f32| {
                    let range = &mut self.ranges[reg.id as usize];
                    match range.segments.first_mut() {
                        Some(segment) => segment.end = segment.end.max(until),
                        None => range.segments.push(at.start..until),
                    }
                    range.refs.extend(at);
                    range.weight += weight;
                };
                for (at, mut arg) in inst.args.into_iter().enumerate() {
                    let cost = if arg.reg().is_some() && target.takes_memory(inst, at) {
                        weight / 2.0
                    } else {
                        weight
                    };
                    arg.regs_mut(|reg| {
                        let end = read + 1 + early;
                        let around = loop_ends.get(f.regs[reg.id as usize].depth as usize);
                        note(*reg, read..end, around.map_or(end, |&it| end.max(it)), cost);
                    });
                }
                let Some(to) = inst.to else { continue };
                let is_free = f.regs[to.id as usize].home != Arg::None;
                note(
                    to,
                    read + 1 - early..read + 2,
                    read + 2,
                    if is_free { 0.0 } else { weight },
                );
                if let Some((_, from)) = inst.copy()
                    && f.regs[from.id as usize].depth >= block.depth
                {
                    copies.push((weight, to.id, from.id));
                }
                for from in inst.args.iter().filter_map(|it| it.reg()) {
                    if from.class == to.class && prefers_in_place(inst) {
                        self.ranges[to.id as usize].hints.push(from.id);
                        self.ranges[from.id as usize].hints.push(to.id);
                    }
                }
            }
        }
        copies
    }

    /// The range that a register belongs to.
    pub(super) fn find(&self, mut id: u32) -> usize {
        while self.parents[id as usize] != id {
            id = self.parents[id as usize];
        }
        id as usize
    }

    /// Makes two ranges one, unless they overlap. The smaller goes into the larger.
    fn join(&mut self, a: u32, b: u32) {
        let mut pair = [self.find(a), self.find(b)];
        pair.sort_by_key(|&it| self.ranges[it].refs.len());
        let Ok([small, large]) = self.ranges.get_disjoint_mut(pair) else {
            return;
        };
        let place = |large: &LiveRange, of: &Range<u32>| {
            large.segments.partition_point(|it| it.end <= of.start)
        };
        let overlaps = |it: &Range<u32>| {
            large
                .segments
                .get(place(large, it))
                .is_some_and(|next| next.start < it.end)
        };
        if small.segments.iter().any(overlaps) {
            return;
        }
        let small = std::mem::take(small);
        small
            .segments
            .into_iter()
            .for_each(|it| large.segments.insert(place(large, &it), it));
        large.refs.extend(small.refs);
        large.hints.extend(small.hints);
        large.is_variable |= small.is_variable;
        large.weight += small.weight;
        self.parents[pair[0]] = pair[1] as u32;
    }
}

/// Follows the control flow, for the registers whose holes matter.
struct Flow {
    spans: Vec<Range<u32>>,
    predecessors: Vec<SmallVec<[BlockId; 2]>>,
    /// By register, where it is set, in order.
    definitions: Vec<SmallVec<[u32; 2]>>,
    /// By register, each block that reads it and the position after that.
    uses: Vec<SmallVec<[(BlockId, u32); 2]>>,
    /// By block, the last register that was found live at its end.
    visited_for: Vec<u32>,
}

impl Flow {
    fn collect(&mut self, f: &Function, is_exact: &[bool]) {
        for &id in &f.order {
            let positions = self.spans[id as usize].clone().step_by(2);
            for (inst, read) in f.blocks[id as usize].insts.iter().zip(positions) {
                let early = u32::from(is_early_clobber(inst));
                inst.uses(|reg| {
                    if is_exact[reg.id as usize] {
                        self.uses[reg.id as usize].push((id, read + 1 + early));
                    }
                });
                if let Some(to) = inst.to.filter(|it| is_exact[it.id as usize]) {
                    self.definitions[to.id as usize].push(read + 1 - early);
                }
            }
        }
    }

    /// Walks back from each use to the definitions that reach it.
    fn segments(&mut self, id: u32) -> SmallVec<[Range<u32>; 1]> {
        let definitions = &self.definitions[id as usize];
        let mut found = Vec::from_iter(definitions.iter().map(|&it| it..(it | 1) + 1));
        let mut work = self.uses[id as usize].to_vec();
        while let Some((block, end)) = work.pop() {
            let start = self.spans[block as usize].start;
            let last = definitions[..definitions.partition_point(|&it| it < end)].last();
            if let Some(&defined) = last.filter(|&&it| it >= start) {
                found.push(defined..end);
                continue;
            }
            found.push(start..end);
            for &before in &self.predecessors[block as usize] {
                if std::mem::replace(&mut self.visited_for[before as usize], id) != id {
                    work.push((before, self.spans[before as usize].end));
                }
            }
        }
        found.sort_unstable_by_key(|it| it.start);
        let mut segments = SmallVec::<[Range<u32>; 1]>::new();
        for next in found.into_iter().filter(|it| !it.is_empty()) {
            match segments.last_mut() {
                Some(last) if next.start <= last.end => last.end = last.end.max(next.end),
                _ => segments.push(next),
            }
        }
        segments
    }
}
