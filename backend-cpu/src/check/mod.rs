//! `cpu:check`: the interpreter, watched. The first finding ends the launch with an error.
//!
//! Workgroups run one after another on the calling thread, and the program is compiled as it was
//! written, so a finding is the same on every run and points at a line of the source.

mod races;

use std::ops::Range;

use tripod_compiler::BindingKind;
use tripod_compiler::diagnostic::Diagnostic;
use tripod_compiler::ir::{Program, Space, Span, Type, WORD};

use crate::interpreter::{Events, NonFinite, Site, Watcher};
use races::{Clock, Shadow, SubgroupClock, Touch};

/// What `cpu:check` looks for, besides races and indexes out of range.
#[derive(Clone, Copy)]
pub(crate) struct Settings {
    /// The iterations of all its loops that one workgroup may make.
    pub(crate) loop_budget: u64,
    /// Whether making a NaN or an infinity is a finding.
    pub(crate) finite: bool,
}

impl Settings {
    /// What the interpreter must report.
    pub(crate) fn events(self) -> Events {
        if self.finite {
            Events::EffectsAndFloats
        } else {
            Events::Effects
        }
    }
}

fn verb(writes: bool) -> &'static str {
    if writes { "writes" } else { "reads" }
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
    granularity: Vec<usize>,
    /// The loops that are running, the outermost first, with the iterations of each.
    loops: Vec<(Span, u64)>,
    iterations: u64,
    /// By invocation, the expression in which it has just made a NaN or an infinity.
    made: Vec<Option<Span>>,
    pub(crate) finding: Option<Diagnostic>,
}

impl<'a> Checker<'a> {
    pub(crate) fn new(program: &'a Program, settings: Settings) -> Self {
        let mut granularity = vec![WORD as usize; program.memories.len()];
        program.body.walk(&mut |stmt| {
            if let Some(address) = stmt
                .address()
                .filter(|_| stmt.accessed_type() == Some(Type::I16))
            {
                granularity[address.memory.0 as usize] = 2;
            }
        });
        Self {
            granularity,
            program,
            settings,
            groups: Vec::new(),
            storage: Clock::default(),
            workgroup: Clock::default(),
            subgroups: SubgroupClock::new(program.invocations() as usize),
            shadows: program.memories.iter().map(|_| Shadow::default()).collect(),
            loops: Vec::new(),
            iterations: 0,
            made: vec![None; program.invocations() as usize],
            finding: None,
        }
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

    fn touch(&mut self, site: Site, invocation: usize, byte: usize) {
        let memory = &self.program.memories[site.memory];
        let (clock, shared) = match memory.space {
            // Atomics never race: WGSL's types keep their words from any other access.
            _ if site.atomic || self.has_finding() => return,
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
        let Some(cell) = self.shadows[site.memory].cell(byte / self.granularity[site.memory])
        else {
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
                format!("{} {} here", self.current(invocation), verb(site.writes)),
            )
            .label(
                earlier.span,
                format!(
                    "{} {} here",
                    self.who(earlier.invocation.into(), when),
                    verb(earlier.writes)
                ),
            )
            .note(remedy);
        self.report(finding);
    }
}

impl Watcher for Checker<'_> {
    fn has_finding(&self) -> bool {
        self.finding.is_some()
    }

    fn start_workgroup(&mut self, id: [u32; 3]) {
        self.storage.start_workgroup();
        self.workgroup.start_workgroup();
        self.subgroups.start_workgroup();
        self.groups.push((id, self.storage.now));
        self.iterations = 0;
    }

    fn barrier(&mut self, workgroup: bool, storage: bool) {
        self.workgroup.now += u64::from(workgroup);
        self.storage.now += u64::from(storage);
    }

    fn subgroup_barrier(&mut self, invocations: &mut dyn Iterator<Item = usize>) {
        self.subgroups.barrier(invocations);
    }

    fn out_of_range(&mut self, site: Site, invocation: usize, index: u32, bound: u32) {
        if self.has_finding() {
            return;
        }
        let name = &self.program.memories[site.memory].name;
        // No array is so long, and a negative index is the usual way to get there.
        let index = index as i32;
        let message =
            format!("index {index} is out of range in `{name}`, where the length is {bound}");
        let remark = format!("{} {} here", self.current(invocation), verb(site.writes));
        self.report(Diagnostic::new(message).label(site.span, remark));
    }

    fn access(&mut self, site: Site, invocation: usize, bytes: Range<usize>) {
        for byte in bytes.step_by(self.granularity[site.memory]) {
            self.touch(site, invocation, byte);
        }
    }

    fn enter_loop(&mut self, depth: usize, span: Span) {
        self.loops.truncate(depth);
        self.loops.push((span, 0));
    }

    fn repeat_loop(&mut self, depth: usize, invocation: &dyn Fn() -> usize) {
        self.loops.truncate(depth + 1);
        self.loops[depth].1 += 1;
        self.iterations += 1;
        let budget = self.settings.loop_budget;
        if self.iterations > budget
            && let Some(&(span, iterations)) =
                self.loops.iter().max_by_key(|(_, iterations)| *iterations)
        {
            let finding = Diagnostic::new(format!(
                "a workgroup's loops passed the budget of {budget} iterations"
            ))
            .label(
                span,
                format!(
                    "{} is in iteration {iterations} of this loop",
                    self.current(invocation())
                ),
            )
            .note("if the loop does end, raise the budget with `Options::loop_budget`");
            self.report(finding);
        }
    }

    /// A built-in function may make one on its way to a finite answer, so it counts only if it is
    /// what the whole expression gives.
    fn non_finite(&mut self, invocation: usize, result: NonFinite) {
        let NonFinite {
            span,
            value,
            is_new,
            is_last,
        } = result;
        if is_new {
            self.made[invocation] = Some(span);
        }
        if is_last && self.made[invocation] == Some(span) {
            let what = if value.is_nan() {
                "a NaN"
            } else {
                "an infinity"
            };
            let remark = format!("by {}", self.current(invocation));
            self.report(Diagnostic::new(format!("{what} was made")).label(span, remark));
        }
    }

    fn end_expression(&mut self) {
        self.made.fill(None);
    }
}
