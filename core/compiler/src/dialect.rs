//! Standard WGSL that naga refuses, in a form that it takes.

use std::borrow::Cow;
use std::ops::Range;

use crate::depth::tokens;

const ELECT: &str = "\nfn subgroupElect() -> bool { return subgroupExclusiveAdd(1u) == 0u; }\n";

/// `text` without `enable subgroups;`, since naga has subgroups but not the directive, and with a
/// definition of `subgroupElect` if it needs one. Every other token keeps its offset.
pub fn for_naga(text: &str) -> Cow<'_, str> {
    if !text.contains("subgroups") {
        return text.into();
    }
    let tokens: Vec<(usize, &str)> = tokens(text).collect();
    let statements = tokens.split_inclusive(|(_, token)| *token == ";");
    let directives =
        statements.take_while(|it| matches!(it[0].1, "enable" | "requires" | "diagnostic"));
    let blanks: Vec<Range<usize>> = directives.flat_map(mentions).collect();
    if blanks.is_empty() {
        return text.into();
    }
    let mut text = text.to_owned();
    for range in blanks {
        text.replace_range(range.clone(), &" ".repeat(range.len()));
    }
    let mut before_elect = tokens
        .windows(2)
        .filter(|it| it[1].1 == "subgroupElect")
        .peekable();
    if before_elect.peek().is_some() && before_elect.all(|it| it[0].1 != "fn") {
        text += ELECT;
    }
    text.into()
}

/// The tokens of a directive that go: each `subgroups` with its comma, or all if no name is left.
fn mentions(directive: &[(usize, &str)]) -> Vec<Range<usize>> {
    let [(_, "enable"), list @ .., (_, ";")] = directive else {
        return Vec::new();
    };
    let is_subgroups =
        |item: &&[(usize, &str)]| matches!(item, [(_, "subgroups")] | [(_, "subgroups"), (_, ",")]);
    let items = list.split_inclusive(|(_, token)| *token == ",");
    let mut going: Vec<_> = items.filter(is_subgroups).flatten().collect();
    if going.len() == list.len() && !list.is_empty() {
        going = directive.iter().collect();
    }
    going
        .iter()
        .map(|(at, token)| *at..at + token.len())
        .collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_directive_goes_and_nothing_moves() {
        for (text, wanted) in [
            ("enable /* é */ subgroups; x", "       /* é */            x"),
            ("enable subgroups, f16;", "enable            f16;"),
            (
                "requires a; enable f16, subgroups;",
                "requires a; enable f16,          ;",
            ),
            ("// enable subgroups;\n", "// enable subgroups;\n"),
            (
                "const a = 1; enable subgroups;",
                "const a = 1; enable subgroups;",
            ),
        ] {
            assert_eq!(super::for_naga(text), wanted);
        }
    }
}
