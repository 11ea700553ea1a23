//! Remembers who touched each word, to tell whether the next access races.
//!
//! Two accesses are ordered if one invocation makes both, or if a barrier for that kind of memory
//! lies between them in one workgroup, or a subgroup barrier in one subgroup. Any other pair races
//! if one of them writes, however they happened to be scheduled.

use tripod_compiler::ir::Span;

use crate::interpreter::SUBGROUP_SIZE;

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

/// Ticks at each subgroup barrier.
pub(super) struct SubgroupClock {
    pub(super) now: u32,
    /// By invocation, the time just after its last one.
    passed: Vec<u32>,
}

impl SubgroupClock {
    pub(super) fn new(invocations: usize) -> Self {
        Self {
            now: 0,
            passed: vec![0; invocations],
        }
    }

    pub(super) fn start_workgroup(&mut self) {
        self.now = 0;
        self.passed.fill(0);
    }

    pub(super) fn barrier(&mut self, invocations: impl Iterator<Item = usize>) {
        self.now = self.now.saturating_add(1);
        invocations.for_each(|at| self.passed[at] = self.now);
    }

    fn orders(&self, earlier: &Touch, later: &Touch) -> bool {
        let [a, b] = [earlier, later].map(|it| usize::from(it.invocation));
        a == b
            || (a / SUBGROUP_SIZE == b / SUBGROUP_SIZE
                && earlier.subgroup_time < self.passed[a].min(self.passed[b]))
    }
}

#[derive(Clone, Copy)]
pub(super) struct Touch {
    pub(super) subgroup_time: u32,
    pub(super) time: u64,
    pub(super) invocation: u16,
    pub(super) writes: bool,
    pub(super) span: Span,
}

/// The last write, and enough reads that one of them races with any write that some read does:
/// one from an earlier workgroup, or else two by different invocations since the last barrier.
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
        subgroups: &SubgroupClock,
        shared: bool,
    ) -> Option<Touch> {
        let from_another_group = |earlier: &Touch| shared && earlier.time < clock.workgroup_start;
        let unordered = |earlier: &Touch| {
            from_another_group(earlier)
                || (earlier.time == touch.time && !subgroups.orders(earlier, &touch))
        };
        let reads = if touch.writes { self.reads } else { [None; 2] };
        let race = std::iter::once(self.write)
            .chain(reads)
            .flatten()
            .find(unordered);
        match self.reads[0] {
            _ if touch.writes => self.write = Some(touch),
            Some(first) if unordered(&first) => self.reads[1] = Some(touch),
            Some(first) if first.time == touch.time => self.reads[0] = Some(touch),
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
