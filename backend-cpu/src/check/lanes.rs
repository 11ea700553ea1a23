//! Findings about the lanes of a subgroup: those that miss a barrier, and those that are read though
//! they do not take part.

use std::ops::Range;

use tripod_compiler::diagnostic::Diagnostic;
use tripod_compiler::ir::{BadRead, Span, Use};

use super::Checker;

impl Checker<'_> {
    pub(super) fn pass_subgroup_barrier(&mut self, span: Span, active: &[u32]) {
        let size = self.subgroups.size;
        for (subgroup, lanes) in active.chunks(size).enumerate() {
            let first = |on: u32| Some(subgroup * size + lanes.iter().position(|&it| it == on)?);
            match (first(1), first(0)) {
                (None, _) => {}
                (Some(_), None) => self.subgroups.tick(subgroup),
                (Some(present), Some(absent)) => {
                    let (present, absent) = (self.current(present), self.current(absent));
                    let finding = Diagnostic::new(
                        "only part of a subgroup reaches `subgroupBarrier()`",
                    )
                    .label(span, format!("{present} waits here"))
                    .note(format!(
                        "{absent} is in the same subgroup of {size}, and does not come"
                    ))
                    .note("move it out of the branch or the loop, or above the early `return`");
                    return self.report(finding);
                }
            }
        }
    }

    /// `invocation` uses a value with this shadow, in the way that `word` numbers.
    pub(super) fn use_bad_read(
        &mut self,
        span: Span,
        word: usize,
        invocation: usize,
        shadow: u32,
        places: &[Range<usize>],
    ) {
        let Some(read) = BadRead::unpack(shadow) else {
            return;
        };
        let size = self.subgroups.size;
        let existing = self.program.invocations() as usize - read.reader / size * size;
        let (what, lane) = match read.lane {
            None => ("is out of range", "a lane out of range".to_owned()),
            Some(lane) if lane >= existing => {
                ("does not exist", format!("lane {lane} of {existing}"))
            }
            Some(lane) => ("is not active", format!("lane {lane}")),
        };
        let verb = match Use::ALL[word] {
            Use::Store => "stores",
            Use::Branch => "branches on",
            Use::Index => "indexes with",
            Use::Print => "prints",
        };
        let place = read.place.and_then(|it| places.get(it).cloned());
        let finding = Diagnostic::new(format!("a value from a lane that {what} is used"))
            .label(span, format!("{} {verb} it here", self.current(invocation)))
            .label(
                place.map_or(Span::UNDEFINED, Span::from),
                format!("{} reads {lane} here", self.current(read.reader)),
            )
            .note(format!(
                "the value is indeterminate, so discard it with `if` or `select`; a whole subgroup has {size} lanes here"
            ));
        self.report(finding);
    }
}
