//! `cpu:check`: the interpreter, watched. The first finding ends the launch with an error.
//!
//! Workgroups run one after another on the calling thread, and the program is compiled as it was
//! written, so a finding is the same on every run and points at a line of the source.

mod lanes;
mod messages;
mod races;
mod settings;

use std::ops::Range;

use tripod_compiler::BindingKind;
use tripod_compiler::diagnostic::Diagnostic;
use tripod_compiler::directives::{Checked, Directive};
use tripod_compiler::ir::{Program, Space, Span, Type, WORD, Watch};

use crate::interpreter::{NonFinite, Site, Watcher};
use messages::Output;
pub use messages::Printer;
use races::{Clock, Shadow, SubgroupClocks, Touch};
pub(crate) use settings::Settings;

fn verb(writes: bool) -> &'static str {
    if writes { "writes" } else { "reads" }
}

/// Watches one launch.
pub(crate) struct Checker<'a> {
    program: &'a Program,
    directives: &'a [Directive],
    loop_budget: u64,
    /// The workgroups so far, each with the storage clock at its start.
    groups: Vec<([u32; 3], u64)>,
    storage: Clock,
    workgroup: Clock,
    subgroups: SubgroupClocks,
    shadows: Vec<Shadow>,
    /// By memory, the bytes of its narrowest access, and so of each cell of its shadow.
    granularity: Vec<usize>,
    /// The loops that are running, the outermost first, with the iterations of each.
    loops: Vec<(Span, u64)>,
    iterations: u64,
    /// By invocation, the expression in which it has just made a NaN or an infinity.
    made: Vec<Option<Span>>,
    /// By invocation, the expression that it is evaluating, if that is indeterminate.
    excused: Vec<Option<Span>>,
    /// By slot of the directives, the last value of each word in each invocation.
    slots: Vec<Vec<u32>>,
    pub(crate) output: Output,
    pub(crate) finding: Option<Diagnostic>,
}

impl<'a> Checker<'a> {
    pub(crate) fn new(kernel: &'a Checked, settings: &Settings) -> Self {
        let (program, directives) = (&kernel.program, &kernel.directives[..]);
        let invocations = program.invocations() as usize;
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
            directives,
            loop_budget: settings.loop_budget,
            groups: Vec::new(),
            storage: Clock::default(),
            workgroup: Clock::default(),
            subgroups: SubgroupClocks::new(invocations, settings.subgroup_size_for(program)),
            shadows: program.memories.iter().map(|_| Shadow::default()).collect(),
            loops: Vec::new(),
            iterations: 0,
            made: vec![None; invocations],
            excused: vec![None; invocations],
            slots: vec![Vec::new(); directives.last().map_or(0, Directive::last_slot)],
            output: Output::default(),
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
        let (subgroup, subgroup_time) = self.subgroups.of(invocation);
        let touch = Touch {
            time: clock.now,
            subgroup,
            subgroup_time,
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
        let mut finding =
            Diagnostic::new(format!("data race on `{}` at byte {}", memory.name, byte))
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
        let (_, its_time) = self.subgroups.of(earlier.invocation.into());
        if earlier.time == touch.time && earlier.subgroup_time != its_time {
            finding = finding.note(match subgroup == earlier.subgroup {
                true => "`subgroupBarrier()` orders only the invocations that reach it together, and these did not".to_owned(),
                false => format!(
                    "`subgroupBarrier()` orders only one subgroup of {}, and these are in subgroups {subgroup} and {}",
                    self.subgroups.size, earlier.subgroup
                ),
            });
        }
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

    fn subgroup_barrier(&mut self, active: &[u32]) {
        self.subgroups
            .barrier(&active[..self.program.invocations() as usize]);
    }

    fn watched(&mut self, site: Site, word: usize, values: &[u32], active: &[u32]) {
        let values = &values[..self.program.invocations() as usize];
        let lanes = values.iter().zip(active).enumerate();
        let mut nonzero =
            lanes.filter_map(|(at, (&it, &on))| (it != 0 && on != 0).then_some((at, it)));
        match &self.program.memories[site.memory].space {
            _ if self.has_finding() => {}
            Space::Watched(Watch::Indeterminate(places)) => {
                if let Some((invocation, shadow)) = nonzero.next() {
                    self.use_bad_read(site.span, word, invocation, shadow, places);
                }
            }
            Space::Watched(Watch::Excused) => {
                self.excused.fill(None);
                nonzero.for_each(|it| self.excused[it.0] = Some(site.span));
            }
            &Space::Watched(Watch::Printed(slot)) => {
                let (slot, directives) = (slot as usize, self.directives);
                match directives.binary_search_by_key(&slot, Directive::last_slot) {
                    Ok(at) => nonzero.for_each(|it| self.send(&directives[at], site.span, it.0)),
                    Err(_) => self.keep(slot, word, values),
                }
            }
            _ => {}
        }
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
        let budget = self.loop_budget;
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
        if is_new && self.excused[invocation] != Some(span) {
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
        self.excused.fill(None);
    }
}
