//! Remembers who touched each word, to tell whether the next access races.
//!
//! Two accesses are ordered if one invocation makes both, or if a barrier for that kind of memory
//! lies between them in one workgroup, or a chain of subgroup barriers leads from the one invocation
//! to the other. Any other pair races if one of them writes, however they were scheduled.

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

/// A clock for each subgroup, which ticks at each of its barriers. A barrier orders the lanes that
/// reach it together, so those that only some reach need vector clocks.
pub(super) struct SubgroupClocks {
    pub(super) size: usize,
    times: Vec<u32>,
    /// By subgroup, the time just after the last barrier that all of it passed.
    all_met: Vec<u32>,
    /// By invocation and then by lane, the time before which that lane's accesses are ordered before
    /// the invocation's next. It is empty until part of a subgroup passes a barrier.
    known: Vec<u32>,
}

impl SubgroupClocks {
    pub(super) fn new(invocations: usize, size: usize) -> Self {
        let times = vec![0; invocations.div_ceil(size)];
        Self {
            size,
            all_met: times.clone(),
            times,
            known: Vec::new(),
        }
    }

    pub(super) fn start_workgroup(&mut self) {
        self.times.fill(0);
        self.all_met.fill(0);
        self.known.clear();
    }

    /// `active` has a word for each invocation, which is 0 unless it is at the barrier.
    pub(super) fn barrier(&mut self, active: &[u32]) {
        let size = self.size;
        for (subgroup, lanes) in active.chunks(size).enumerate() {
            let present = || (0..lanes.len()).filter(|&it| lanes[it] != 0);
            let count = present().count();
            let now = self.times[subgroup].saturating_add(u32::from(count > 0));
            self.times[subgroup] = now;
            if count == lanes.len() {
                self.all_met[subgroup] = now;
            } else if count > 0 {
                self.known.resize(active.len() * size, 0);
                let row =
                    |lane| (subgroup * size + lane) * size..(subgroup * size + lane + 1) * size;
                let mut joined = vec![0; size];
                for lane in present() {
                    let pairs = joined.iter_mut().zip(&self.known[row(lane)]);
                    pairs.for_each(|(all, &it)| *all = it.max(*all));
                    joined[lane] = now;
                }
                present().for_each(|lane| self.known[row(lane)].copy_from_slice(&joined));
            }
        }
    }

    /// Whether `earlier` is ordered before the next access of `invocation`, in the same subgroup.
    fn orders(&self, earlier: &Touch, invocation: u16) -> bool {
        let at =
            || usize::from(invocation) * self.size + usize::from(earlier.invocation) % self.size;
        earlier.invocation == invocation
            || earlier.subgroup_time < self.all_met[usize::from(earlier.subgroup)]
            || (!self.known.is_empty() && earlier.subgroup_time < self.known[at()])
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
/// else two by different invocations since their subgroup's last barrier. After a barrier that only
/// part of a subgroup passed, two may be too few, and a race with a third read is missed.
#[derive(Clone, Default)]
pub(super) struct Cell {
    write: Option<Touch>,
    reads: [Option<Touch>; 2],
}

impl Cell {
    /// Records `touch`, or gives the earlier one that it races with. `shared` is whether
    /// workgroups share the memory.
    pub(super) fn touch(
        &mut self,
        touch: Touch,
        clock: Clock,
        subgroups: &SubgroupClocks,
        shared: bool,
    ) -> Option<Touch> {
        let from_another_subgroup = |earlier: &Touch| {
            (shared && earlier.time < clock.workgroup_start)
                || (earlier.time == touch.time && earlier.subgroup != touch.subgroup)
        };
        let unordered = |earlier: &Touch| {
            from_another_subgroup(earlier)
                || (earlier.time == touch.time && !subgroups.orders(earlier, touch.invocation))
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
            [_, second] => self.reads = [Some(touch), second.filter(unordered)],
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
                    8 => subgroups.barrier(&[1, 1, 0, 0]),
                    9 => subgroups.barrier(&[0, 0, 1, 1]),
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
                            cell.touch(touch, clock, &subgroups, false).is_some(),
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
