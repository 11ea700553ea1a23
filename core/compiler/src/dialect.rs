//! WGSL that naga refuses or misreads, in a form that it takes.

use std::borrow::Cow;
use std::ops::Range;

use naga::diagnostic_filter::{DiagnosticFilter, DiagnosticFilterNode, FilterableTriggeringRule};
use naga::diagnostic_filter::{Severity, StandardFilterableTriggeringRule};
use naga::front::wgsl::{ParseError, parse_str};
use naga::{Block, Module, Span, Statement};

use crate::depth::tokens;
use crate::rules;

const TF32: &str = "tripod_tf32";

/// The extensions that naga has no directive for.
const UNKNOWN: [&str; 2] = ["subgroups", TF32];

const ELECT: &str = "\nfn subgroupElect() -> bool { return subgroupExclusiveAdd(1u) == 0u; }\n";

/// naga's module for `text`, with two faults in its reading of cooperative matrices put right.
pub fn parse(text: &str) -> Result<Module, ParseError> {
    let mut module = parse_str(&for_naga(text))?;
    if !rules::mentions_tiles(&module) {
        return Ok(module);
    }
    // naga would refuse a branch on `subgroup_id`. Tripod's own rule takes the place of its check.
    let rule = StandardFilterableTriggeringRule::DerivativeUniformity;
    let inner = DiagnosticFilter {
        new_severity: Severity::Off,
        triggering_rule: FilterableTriggeringRule::Standard(rule),
    };
    let off = DiagnosticFilterNode {
        inner,
        parent: None,
    };
    let off = module.diagnostic_filters.append(off, Span::UNDEFINED);
    let entries = module.entry_points.iter_mut().map(|it| &mut it.function);
    for function in module.functions.iter_mut().map(|it| it.1).chain(entries) {
        function.diagnostic_filter_leaf = Some(off);
        emit_before_stores(&mut function.body);
    }
    Ok(module)
}

/// naga evaluates the last arguments of `coopStore` after the store.
fn emit_before_stores(body: &mut Block) {
    let mut waiting = vec![body];
    while let Some(block) = waiting.pop() {
        for at in 1..block.len() {
            if let [
                Statement::CooperativeStore { target, data },
                Statement::Emit(range),
            ] = &block[at - 1..=at]
                && (range.clone()).any(|it| [*target, data.pointer, data.stride].contains(&it))
            {
                let mut both = block.span_iter_mut().skip(at - 1);
                if let (Some((a, Some(a_span))), Some((b, Some(b_span)))) =
                    (both.next(), both.next())
                {
                    std::mem::swap(a, b);
                    std::mem::swap(a_span, b_span);
                }
            }
        }
        for statement in block.iter_mut() {
            match statement {
                Statement::Block(inner) => waiting.push(inner),
                Statement::If { accept, reject, .. } => waiting.extend([accept, reject]),
                Statement::Loop {
                    body, continuing, ..
                } => waiting.extend([body, continuing]),
                Statement::Switch { cases, .. } => {
                    waiting.extend(cases.iter_mut().map(|it| &mut it.body));
                }
                _ => {}
            }
        }
    }
}

type Token<'a> = (usize, &'a str);

fn directives<'a, 't>(tokens: &'a [Token<'t>]) -> impl Iterator<Item = &'a [Token<'t>]> {
    let statements = tokens.split_inclusive(|(_, token)| *token == ";");
    statements.take_while(|it| matches!(it[0].1, "enable" | "requires" | "diagnostic"))
}

/// Whether `text` has `enable tripod_tf32;`.
pub(crate) fn enables_tf32(text: &str) -> bool {
    let is_it = |it: &[Token<'_>]| it[0].1 == "enable" && it.iter().any(|it| it.1 == TF32);
    text.contains(TF32) && directives(&Vec::from_iter(tokens(text))).any(is_it)
}

/// `text` without `enable subgroups;` and `enable tripod_tf32;`, and with a definition of
/// `subgroupElect` if it needs one. Every other token keeps its offset.
pub fn for_naga(text: &str) -> Cow<'_, str> {
    if !UNKNOWN.iter().any(|it| text.contains(it)) {
        return text.into();
    }
    let tokens = Vec::from_iter(tokens(text));
    let blanks: Vec<Range<usize>> = directives(&tokens).flat_map(mentions).collect();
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

/// The tokens of a directive that go: each unknown name with its comma, or all if no name is left.
fn mentions(directive: &[Token<'_>]) -> Vec<Range<usize>> {
    let [(_, "enable"), list @ .., (_, ";")] = directive else {
        return Vec::new();
    };
    let is_unknown = |item: &&[Token<'_>]| matches!(item, [(_, name)] | [(_, name), (_, ",")] if UNKNOWN.contains(name));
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
            assert_eq!(super::for_naga(text), wanted);
        }
    }
}
