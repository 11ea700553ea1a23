//! `cpu:check`: the interpreter, watched. The first finding ends the launch with an error.
//!
//! Workgroups run one after another on the calling thread, and the program is compiled as it was
//! written, so a finding is the same on every run and points at a line of the source.

mod races;

use std::ops::Range;

use tripod_compiler::BindingKind;
use tripod_compiler::diagnostic::Diagnostic;
use tripod_compiler::ir::{Program, Space, Span, WORD};

use races::{Clock, Shadow, SubgroupClock, Touch};

/// What `cpu:check` looks for, besides races and indexes out of range.
#[derive(Clone, Copy)]
pub(crate) struct Settings {
    /// The rounds of all its loops that one workgroup may make.
    pub(crate) loop_budget: u64,
    /// Whether making a NaN or an infinity is a finding.
    pub(crate) finite: bool,
}

/// A read or a write of one variable by the statement at `span`.
#[derive(Clone, Copy)]
pub(crate) struct Site {
    pub(crate) memory: usize,
    pub(crate) writes: bool,
    /// Atomics never race: WGSL's types keep their words from any other access.
    pub(crate) atomic: bool,
    pub(crate) span: Span,
}

impl Site {
    fn verb(self) -> &'static str {
        if self.writes { "writes" } else { "reads" }
    }
}

/// Watches one launch.
pub(crate) struct Checker<'a> {
    program: &'a Program,
    settings: Settings,
    /// The workgroups so far, each with the storage clock at its start.
    groups: Vec<([u32; 3], u64)>,
    storage: Clock,
    workgroup: Clock,
    subgroups: SubgroupClock,
    shadows: Vec<Shadow>,
    /// By memory, the bytes of its narrowest access, and so of each cell of its shadow.
    grains: Vec<usize>,
    /// The loops that are running, the outermost first, with the rounds of each.
    loops: Vec<(Span, u64)>,
    rounds: u64,
    /// By invocation, the expression in which it has just made a NaN or an infinity.
    made: Vec<Option<Span>>,
    pub(crate) finding: Option<Diagnostic>,
}

impl<'a> Checker<'a> {
    pub(crate) fn new(program: &'a Program, settings: Settings) -> Self {
        let mut grains = vec![WORD as usize; program.memories.len()];
        program.body.walk(&mut |stmt| {
            if let Some(address) = stmt.address().filter(|address| address.half) {
                grains[address.memory.0 as usize] = address.unit() as usize;
            }
        });
        Self {
            grains,
            program,
            settings,
            groups: Vec::new(),
            storage: Clock::default(),
            workgroup: Clock::default(),
            subgroups: SubgroupClock::new(program.invocations() as usize),
            shadows: program.memories.iter().map(|_| Shadow::default()).collect(),
            loops: Vec::new(),
            rounds: 0,
            made: vec![None; program.invocations() as usize],
            finding: None,
        }
    }

    pub(crate) fn start_workgroup(&mut self, id: [u32; 3]) {
        self.storage.start_workgroup();
        self.workgroup.start_workgroup();
        self.subgroups.start_workgroup();
        self.groups.push((id, self.storage.now));
        self.rounds = 0;
    }

    pub(crate) fn barrier(&mut self, workgroup: bool, storage: bool) {
        self.workgroup.now += u64::from(workgroup);
        self.storage.now += u64::from(storage);
    }

    pub(crate) fn subgroup_barrier(&mut self, invocations: impl Iterator<Item = usize>) {
        self.subgroups.barrier(invocations);
    }

    fn report(&mut self, finding: Diagnostic) {
        self.finding.get_or_insert(finding);
    }

    /// Names an invocation of the workgroup that was running at a time on the storage clock.
    fn who(&self, invocation: usize, time: u64) -> String {
        let [x, y, _] = self.program.workgroup_size.map(|axis| axis as usize);
        let local = [invocation % x, invocation / x % y, invocation / x / y];
        let started = self.groups.partition_point(|(_, start)| *start <= time);
        let group = self.groups[..started].last().map_or([0; 3], |(id, _)| *id);
        format!("invocation {local:?} of workgroup {group:?}")
    }

    fn current(&self, invocation: usize) -> String {
        self.who(invocation, self.storage.now)
    }

    pub(crate) fn out_of_range(&mut self, site: Site, invocation: usize, index: u32, bound: u32) {
        let name = &self.program.memories[site.memory].name;
        // No array is so long, and a negative index is the usual way to get there.
        let index = index as i32;
        let message =
            format!("index {index} is out of range in `{name}`, where the length is {bound}");
        let remark = format!("{} {} here", self.current(invocation), site.verb());
        self.report(Diagnostic::new(message).label(site.span, remark));
    }

    /// Notes an access to bytes that are in range.
    pub(crate) fn access(&mut self, site: Site, invocation: usize, bytes: Range<usize>) {
        for byte in bytes.step_by(self.grains[site.memory]) {
            self.touch(site, invocation, byte);
        }
    }

    fn touch(&mut self, site: Site, invocation: usize, byte: usize) {
        let memory = &self.program.memories[site.memory];
        let (clock, shared) = match memory.space {
            _ if site.atomic => return,
            Space::Workgroup => (self.workgroup, false),
            Space::Binding(_, BindingKind::ReadWrite) => (self.storage, true),
            _ => return,
        };
        let touch = Touch {
            time: clock.now,
            subgroup_time: self.subgroups.now,
            invocation: invocation as u16,
            writes: site.writes,
            span: site.span,
        };
        let Some(cell) = self.shadows[site.memory].cell(byte / self.grains[site.memory]) else {
            return self.report(Diagnostic::new(
                "there is no memory left to look for races with",
            ));
        };
        let Some(earlier) = cell.touch(touch, clock, &self.subgroups, shared) else {
            return;
        };

        let when = if shared {
            earlier.time
        } else {
            self.storage.now
        };
        let first = Site {
            writes: earlier.writes,
            ..site
        };
        let remedy = match (shared, earlier.time < clock.workgroup_start) {
            (true, true) => "no barrier orders workgroups: use atomics, or a second launch",
            (true, false) => {
                "put `storageBarrier()` between them; `workgroupBarrier()` does not order storage"
            }
            (false, _) => "put `workgroupBarrier()` between them, or use atomics",
        };
        let finding = Diagnostic::new(format!("data race on `{}` at byte {}", memory.name, byte))
            .label(
                site.span,
                format!("{} {} here", self.current(invocation), site.verb()),
            )
            .label(
                earlier.span,
                format!(
                    "{} {} here",
                    self.who(earlier.invocation.into(), when),
                    first.verb()
                ),
            )
            .note(remedy);
        self.report(finding);
    }

    /// A loop with `depth` loops round it is about to start.
    pub(crate) fn enter_loop(&mut self, depth: usize, span: Span) {
        self.loops.truncate(depth);
        self.loops.push((span, 0));
    }

    pub(crate) fn round(&mut self, depth: usize, invocation: impl FnOnce() -> usize) {
        self.loops.truncate(depth + 1);
        self.loops[depth].1 += 1;
        self.rounds += 1;
        let budget = self.settings.loop_budget;
        if self.rounds > budget
            && let Some(&(span, rounds)) = self.loops.iter().max_by_key(|(_, rounds)| *rounds)
        {
            let finding = Diagnostic::new(format!(
                "a workgroup's loops passed the budget of {budget} rounds"
            ))
            .label(
                span,
                format!(
                    "{} is in round {rounds} of this loop",
                    self.current(invocation())
                ),
            )
            .note("if the loop does end, raise the budget with `Options::loop_budget`");
            self.report(finding);
        }
    }

    /// Notes a float result that is not finite. A built-in function may make one on its way to a
    /// finite answer, so it counts only if it is what the whole expression gives.
    pub(crate) fn non_finite(
        &mut self,
        span: Span,
        invocation: usize,
        result: f32,
        is_new: bool,
        is_last: bool,
    ) {
        if is_new {
            self.made[invocation] = Some(span);
        }
        if is_last && self.made[invocation] == Some(span) {
            let what = if result.is_nan() {
                "a NaN"
            } else {
                "an infinity"
            };
            let remark = format!("by {}", self.current(invocation));
            self.report(Diagnostic::new(format!("{what} was made")).label(span, remark));
        }
    }

    /// The expression has given its result.
    pub(crate) fn end_expression(&mut self) {
        self.made.fill(None);
    }
}
