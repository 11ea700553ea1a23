//! The extensions that Tripod has and naga has no directive for.

use std::ops::Range;

use super::edits::Edits;
use crate::depth::tokens;

const TF32: &str = "tripod_tf32";

/// Each directive, and the names in it that naga does not know.
const UNKNOWN: [(&str, &[&str]); 2] = [
    ("enable", &["subgroups", TF32]),
    (
        "requires",
        &[
            "unrestricted_pointer_parameters",
            "subgroup_id",
            "subgroup_uniformity",
        ],
    ),
];

const ELECT: &str = "\nfn subgroupElect() -> bool { return subgroupExclusiveAdd(1u) == 0u; }\n";

type Token<'a> = (usize, &'a str);

/// The directives that `text` starts with.
fn directives(text: &str) -> impl Iterator<Item = Vec<Token<'_>>> {
    let mut tokens = tokens(text);
    std::iter::from_fn(move || {
        let is_keyword = |it: &Token<'_>| matches!(it.1, "enable" | "requires" | "diagnostic");
        let mut directive = vec![tokens.next().filter(is_keyword)?];
        while directive.last()?.1 != ";" {
            directive.push(tokens.next()?);
        }
        Some(directive)
    })
}

/// Whether `text` has `enable tripod_tf32;`.
pub(crate) fn enables_tf32(text: &str) -> bool {
    directives(text).any(|it| it[0].1 == "enable" && it.iter().any(|it| it.1 == TF32))
}

/// The text's directives alone, as naga takes them.
pub(super) fn known(text: &str) -> String {
    let mut known = String::new();
    for directive in directives(text).filter(|it| it[0].1 == "enable") {
        let going = unknown(&directive);
        let stays = |it: &&Token<'_>| going.binary_search_by_key(&it.0, |it| it.start).is_err();
        known.extend(directive.iter().filter(stays).flat_map(|it| [it.1, " "]));
    }
    known
}

/// Blanks the names that naga does not know, and defines `subgroupElect` if that is needed.
pub(super) fn edits(text: &str) -> Edits {
    let mut edits = Edits::default();
    for range in directives(text).flat_map(|it| unknown(&it)) {
        edits.replace(range.clone(), " ".repeat(range.len()));
    }
    if edits.count() > 0 && text.contains("subgroupElect") {
        let pairs = tokens(text).zip(tokens(text).skip(1));
        let mut before_elect = pairs.filter(|it| it.1.1 == "subgroupElect").peekable();
        if before_elect.peek().is_some() && before_elect.all(|it| it.0.1 != "fn") {
            edits.insert(text.len(), ELECT);
        }
    }
    edits
}

/// The tokens of a directive that go: each unknown name with its comma, or all if no name is left.
fn unknown(directive: &[Token<'_>]) -> Vec<Range<usize>> {
    let [(_, keyword), list @ .., _] = directive else {
        return Vec::new();
    };
    let names = UNKNOWN
        .iter()
        .find(|it| it.0 == *keyword)
        .map_or(&[][..], |it| it.1);
    let is_unknown = |item: &&[Token<'_>]| matches!(item, [(_, name)] | [(_, name), (_, ",")] if names.contains(name));
    let items = list.split_inclusive(|(_, token)| *token == ",");
    let mut going: Vec<_> = items.filter(is_unknown).flatten().collect();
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
            (
                "enable tripod_tf32, subgroups;",
                "                              ",
            ),
            ("// enable subgroups;\n", "// enable subgroups;\n"),
            (
                "const a = 1; enable subgroups;",
                "const a = 1; enable subgroups;",
            ),
        ] {
            assert_eq!(super::edits(text).apply(text).0, wanted);
        }
    }
}
