//! Runs one warp as far as it can go.
//!
//! Lanes that are at the same step take it together. After a divergent branch the group that is
//! furthest behind goes first, so groups meet again where their paths join.

use super::Cause;
use super::kernel::{Kernel, Matrix, Operation};
use super::lanes::{Mask, Register, Row, WARP, lanes};
use super::spaces::{Active, Spaces};

#[derive(Clone, Copy)]
struct Group {
    step: usize,
    mask: Mask,
}

pub struct Warp {
    pub rows: Vec<Row>,
    pub first_thread: usize,
    /// The lanes that the block has threads for.
    present: Mask,
    /// Those that have not exited.
    live: Mask,
    /// Groups that can run, the furthest behind last.
    ready: Vec<Group>,
    /// Groups that stand at a barrier, a collective or a matrix instruction.
    waiting: Vec<Group>,
    /// The line of the last step taken, for reports.
    pub line: u32,
    /// The `mma.sync` instructions taken, in every block so far.
    pub mma_count: u64,
}

impl Warp {
    pub fn new(first_thread: usize, threads_in_block: usize) -> Self {
        Self {
            rows: Vec::new(),
            first_thread,
            present: Mask::MAX >> WARP.saturating_sub(threads_in_block - first_thread),
            live: 0,
            ready: Vec::new(),
            waiting: Vec::new(),
            line: 0,
            mma_count: 0,
        }
    }

    pub fn start(&mut self, kernel: &Kernel) {
        let initial = kernel.initial_registers.iter();
        self.rows.clear();
        self.rows.extend(initial.map(|&value| [value; WARP]));
        self.live = self.present;
        self.schedule(0, self.present);
    }

    /// Returns the barrier at which the whole warp stands, or none if it has exited.
    pub fn run(
        &mut self,
        kernel: &Kernel,
        spaces: &mut Spaces,
        budget: &mut u64,
    ) -> Result<Option<usize>, Cause> {
        loop {
            while let Some(group) = self.ready.pop() {
                self.advance(group, kernel, spaces, budget)?;
            }
            if !self.finish_collective(kernel)? {
                break;
            }
        }
        for group in &self.waiting {
            let step = &kernel.steps[group.step];
            if let Operation::Matrix(_) = step.operation {
                self.line = step.line;
                return Err(Cause::PartialWarp { lanes: group.mask });
            }
        }
        match self.waiting[..] {
            [] => Ok(None),
            [Group { step, mask }] if mask == self.present => Ok(Some(step)),
            [Group { step, .. }, ..] => {
                self.line = kernel.steps[step].line;
                Err(Cause::Divergence)
            }
        }
    }

    pub fn pass_barrier(&mut self) {
        if let Some(group) = self.waiting.pop() {
            self.schedule(group.step + 1, group.mask);
        }
    }

    /// Runs a group until it branches, stops, or catches up with another.
    fn advance(
        &mut self,
        group: Group,
        kernel: &Kernel,
        spaces: &mut Spaces,
        budget: &mut u64,
    ) -> Result<(), Cause> {
        let next_group = self.ready.last().map(|group| group.step);
        let end = next_group.unwrap_or(kernel.steps.len());
        for (index, step) in (group.step..end).zip(&kernel.steps[group.step..]) {
            self.line = step.line;
            *budget = budget.checked_sub(1).ok_or(Cause::StepLimit)?;
            let mask = group.mask & step.guard.map_or(Mask::MAX, |guard| guard.mask(&self.rows));
            if mask == 0 {
                continue;
            }
            let active = Active {
                rows: &mut self.rows,
                mask,
                first_thread: self.first_thread,
            };
            match &step.operation {
                Operation::Compute(compute) => compute(active.rows, mask),
                Operation::Load(access, destinations) => {
                    spaces.load(active, *access, destinations)?
                }
                Operation::Store(access, sources) => spaces.store(active, *access, sources)?,
                Operation::Atomic(access, result, sources, update) => {
                    spaces.atomic(active, *access, *result, *sources, update)?;
                }
                Operation::Matrix(matrix) if mask == Mask::MAX => match matrix {
                    Matrix::Load(load) => spaces.load_matrices(active, load)?,
                    Matrix::Multiply(multiply) => {
                        multiply(active.rows);
                        self.mma_count += 1;
                    }
                },
                Operation::Matrix(_) if mask != group.mask => {
                    return Err(Cause::PartialWarp { lanes: mask });
                }
                Operation::Trap => return Err(Cause::Trap),
                leaves => {
                    match *leaves {
                        Operation::Branch(target) => self.schedule(target, mask),
                        Operation::Exit => self.live &= !mask,
                        _ => join(&mut self.waiting, index, mask),
                    }
                    self.schedule(index + 1, group.mask & !mask);
                    return Ok(());
                }
            }
        }
        match next_group {
            Some(step) => self.schedule(step, group.mask),
            None => self.live &= !group.mask,
        }
        Ok(())
    }

    /// Carries out one collective whose members have all arrived, if there is one.
    fn finish_collective(&mut self, kernel: &Kernel) -> Result<bool, Cause> {
        for (position, &group) in self.waiting.iter().enumerate() {
            let step = &kernel.steps[group.step];
            if let (Operation::Matrix(_), Mask::MAX) = (&step.operation, group.mask) {
                // The lanes came in several groups, and now take the step as one.
                self.ready.push(self.waiting.remove(position));
                return Ok(true);
            }
            let Operation::Collective(members, collective) = &step.operation else {
                continue;
            };
            self.line = step.line;
            if self.awaited(group.mask, *members)? & !group.mask == 0 {
                collective.run(&mut self.rows, group.mask, *members);
                self.waiting.remove(position);
                self.schedule(group.step + 1, group.mask);
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn awaited(&self, arrived: Mask, members: Register) -> Result<Mask, Cause> {
        lanes(arrived).try_fold(0, |awaited, lane| {
            let named = self.rows[members][lane] as Mask;
            if (named >> lane) & 1 == 0 {
                let thread = self.first_thread + lane;
                return Err(Cause::NotAMember { thread });
            }
            Ok(awaited | (named & self.live))
        })
    }

    fn schedule(&mut self, step: usize, mask: Mask) {
        if mask != 0 {
            join(&mut self.ready, step, mask);
        }
    }
}

/// Adds lanes to the group at `step`, keeping the groups in descending order.
fn join(groups: &mut Vec<Group>, step: usize, mask: Mask) {
    match groups.binary_search_by(|group| step.cmp(&group.step)) {
        Ok(at) => groups[at].mask |= mask,
        Err(at) => groups.insert(at, Group { step, mask }),
    }
}
