//! Remembers who touched each word, to tell whether the next access races.
//!
//! Two accesses are ordered if one invocation makes both, or if a barrier for that kind of memory
//! lies between them in one workgroup, or a subgroup barrier in one subgroup. Any other pair races
//! if one of them writes, however they happened to be scheduled.

use tripod_compiler::ir::Span;

const PAGE_WORDS: usize = 1024;

/// Ticks at each barrier and each new workgroup.
#[derive(Clone, Copy, Default)]
pub(super) struct Clock {
    pub(super) now: u64,
    pub(super) workgroup_start: u64,
}

impl Clock {
    pub(super) fn start_workgroup(&mut self) {
        self.now += 1;
        self.workgroup_start = self.now;
    }
}

/// A clock for each subgroup, which ticks at each of its barriers. All of a subgroup passes one together.
pub(super) struct SubgroupClocks {
    pub(super) size: usize,
    times: Vec<u32>,
}

impl SubgroupClocks {
    pub(super) fn new(invocations: usize, size: usize) -> Self {
        Self {
            size,
            times: vec![0; invocations.div_ceil(size)],
        }
    }

    pub(super) fn tick(&mut self, subgroup: usize) {
        self.times[subgroup] = self.times[subgroup].wrapping_add(1);
    }

    /// An invocation's subgroup, of at most 256, and the time there.
    pub(super) fn of(&self, invocation: usize) -> (u8, u32) {
        let subgroup = invocation / self.size;
        (subgroup as u8, self.times[subgroup])
    }
}

#[derive(Clone, Copy)]
pub(super) struct Touch {
    pub(super) time: u64,
    pub(super) subgroup_time: u32,
    pub(super) subgroup: u8,
    pub(super) invocation: u16,
    pub(super) writes: bool,
    pub(super) span: Span,
}

/// The last write, and enough reads that one of them races with any write that some read does. Those
/// are one from an earlier workgroup, or else two from different subgroups since the last barrier, or
/// else two by different invocations since their subgroup's last barrier.
#[derive(Clone, Default)]
pub(super) struct Cell {
    write: Option<Touch>,
    reads: [Option<Touch>; 2],
}

impl Cell {
    /// Records `touch`, or gives the earlier one that it races with. `shared` is whether
    /// workgroups share the memory.
    pub(super) fn touch(&mut self, touch: Touch, clock: Clock, shared: bool) -> Option<Touch> {
        let from_another_subgroup = |earlier: &Touch| {
            (shared && earlier.time < clock.workgroup_start)
                || (earlier.time == touch.time && earlier.subgroup != touch.subgroup)
        };
        let is_recent = |earlier: &Touch| {
            (earlier.time, earlier.subgroup_time) == (touch.time, touch.subgroup_time)
        };
        let unordered = |earlier: &Touch| {
            from_another_subgroup(earlier)
                || (is_recent(earlier) && earlier.invocation != touch.invocation)
        };
        let reads = if touch.writes { self.reads } else { [None; 2] };
        let race = std::iter::once(self.write)
            .chain(reads)
            .flatten()
            .find(unordered);
        match self.reads {
            _ if touch.writes => self.write = Some(touch),
            [Some(first), _] if from_another_subgroup(&first) => self.reads[1] = Some(touch),
            [_, Some(second)] if from_another_subgroup(&second) => self.reads[0] = Some(touch),
            [Some(first), _] if unordered(&first) => self.reads[1] = Some(touch),
            [Some(first), _] if is_recent(&first) => self.reads[0] = Some(touch),
            _ => self.reads = [Some(touch), None],
        }
        race
    }
}

/// A cell for each word of one variable, or each half, made a page at a time as they are touched.
#[derive(Default)]
pub(super) struct Shadow(Vec<Vec<Cell>>);

impl Shadow {
    pub(super) fn cell(&mut self, word: usize) -> Option<&mut Cell> {
        if self.0.len() <= word / PAGE_WORDS {
            self.0.resize(word / PAGE_WORDS + 1, Vec::new());
        }
        let page = &mut self.0[word / PAGE_WORDS];
        if page.is_empty() {
            page.try_reserve_exact(PAGE_WORDS).ok()?;
            page.resize(PAGE_WORDS, Cell::default());
        }
        page.get_mut(word % PAGE_WORDS)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Every history of six steps in two subgroups of two, against a cell that forgets nothing.
    #[test]
    fn two_reads_are_enough() {
        const STEPS: u32 = 11;
        let mut races = 0;
        for history in 0..STEPS.pow(6) {
            let (mut clock, mut subgroups) = (Clock::default(), SubgroupClocks::new(4, 2));
            let (mut cell, mut all) = (Cell::default(), Vec::<Touch>::new());
            for step in (0..6).map(|at| (history / STEPS.pow(at) % STEPS) as usize) {
                match step {
                    8 | 9 => subgroups.tick(step - 8),
                    10 => clock.now += 1,
                    _ => {
                        let (subgroup, subgroup_time) = subgroups.of(step % 4);
                        let touch = Touch {
                            time: clock.now,
                            subgroup_time,
                            subgroup,
                            invocation: step as u16 % 4,
                            writes: step >= 4,
                            span: Span::UNDEFINED,
                        };
                        let is_race = all.iter().any(|it| {
                            (it.writes || touch.writes)
                                && it.invocation != touch.invocation
                                && it.time == touch.time
                                && (it.subgroup != subgroup || it.subgroup_time == subgroup_time)
                        });
                        assert_eq!(
                            cell.touch(touch, clock, false).is_some(),
                            is_race,
                            "{history}"
                        );
                        if is_race {
                            races += 1;
                            break;
                        }
                        all.push(touch);
                    }
                }
            }
        }
        assert!(races > 0);
    }
}
