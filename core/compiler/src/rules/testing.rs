//! Shared by the tests of both analyses.

use naga::valid::ModuleInfo;

use crate::diagnostic::Diagnostic;

pub(super) fn validate(source: &str) -> (naga::Module, ModuleInfo) {
    crate::dialect::parse(source).unwrap_or_else(|error| panic!("{error:?} in {source}"))
}

pub(super) fn check(source: &str) -> Result<(), Diagnostic> {
    let (module, info) = validate(source);
    super::check(source, &module, &info)
}

/// One of the two programs in `pair`, where `«a¦b»` is `a` in the accepted one and `b` in the other.
fn one_of(pair: &str, refused: bool) -> String {
    let pieces = pair.split(['«', '¦', '»']).enumerate();
    let dropped = if refused { 1 } else { 2 };
    pieces
        .filter(|(index, _)| index % 3 != dropped)
        .map(|(_, piece)| piece)
        .collect()
}

/// Asserts that the first of each pair is accepted, and the second refused with labels on the given text.
pub(super) fn assert_pairs(wrap: impl Fn(&str) -> String, cases: &[(&str, &[&str])]) {
    let mut failures = Vec::new();
    for &(pair, expected) in cases {
        if let Err(diagnostic) = check(&wrap(&one_of(pair, false))) {
            failures.push(format!("{pair}\n  refused the first: {diagnostic:?}"));
        }
        let source = wrap(&one_of(pair, true));
        match check(&source) {
            Ok(()) => failures.push(format!("{pair}\n  accepted the second")),
            Err(Diagnostic { labels, .. }) => {
                let found: Vec<_> = labels
                    .into_iter()
                    .map(|(range, _)| &source[range])
                    .collect();
                if found != expected {
                    failures.push(format!("{pair}\n  labelled {found:?}, not {expected:?}"));
                }
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

/// The lines that `line` makes of `0..count`.
pub(super) fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|index| line(index) + "\n").collect()
}
