//! The finding about a lane that is read though it does not take part.

use std::ops::Range;

use tripod_compiler::diagnostic::Diagnostic;
use tripod_compiler::ir::{BadRead, Span, Use};

use super::Checker;

impl Checker<'_> {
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
        let mut finding = Diagnostic::new(format!("a value from a lane that {what} is used"))
            .label(span, format!("{} {verb} it here", self.current(invocation)))
            .label(
                place.map_or(Span::UNDEFINED, Span::from),
                format!("{} reads {lane} here", self.current(read.reader)),
            )
            .note(format!(
                "the value is indeterminate, so discard it with `if` or `select`; a whole subgroup has {size} lanes here"
            ));
        if Use::ALL[word] == Use::Branch {
            finding = finding
                .note("test the lane first: in an outer `if`, or on the left of `&&` or `||`");
        }
        self.report(finding);
    }
}
