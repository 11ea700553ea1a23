//! A `let` is never a constant expression in WGSL, but naga looks through it to its value. So it
//! refuses `let b = 0; a / b`, and likewise a shift, an index or an overflow that WGSL leaves to run
//! time. It also takes a function's `const` for a run-time value once a `let` has copied it, and
//! panics if that is then the size of an array.
//!
//! Passing the value through a variable hides it: `var b_ = 0; let b = b_;`.

use std::collections::HashSet;

use super::edits::Edits;
use super::names::{Declaration, Kind, Names};

/// Ends the name of such a variable. Messages leave it out.
pub(super) const SUFFIX: &str = "_tripod_let";

/// Hides each `let` that may copy a function's `const`. With `all`, also each whose value is known
/// before the kernel runs, and each new vector, of which a part may be.
pub(super) fn hide(names: &Names<'_>, all: bool, edits: &mut Edits) {
    let tokens = names.tokens;
    let lanes = in_lanes(names);
    for (index, declaration) in names.declarations.iter().enumerate() {
        if declaration.kind != Kind::Let || tokens.word(declaration.tokens.end) != ";" {
            continue;
        }
        let used = || names.mentioned(declaration.value.clone());
        let is_known = used().all(|it| !matches!(it.kind, Kind::Let | Kind::Other));
        let first = declaration.value.clone().find(|&at| tokens.word(at) != "(");
        if match all {
            true => is_known || first.and_then(|at| names.vector_size(at)).is_some(),
            false => is_known && used().any(|it| it.is_local) && !lanes.contains(&index),
        } {
            hide_one(names, declaration, edits);
        }
    }
}

/// The declarations that the lane of a broadcast comes from. WGSL wants a constant there, but naga
/// takes a `let` that copies one, and programs rely on that.
fn in_lanes(names: &Names<'_>) -> HashSet<usize> {
    let tokens = names.tokens;
    let broadcasts = (0..tokens.len()).filter(|&at| tokens.word(at).ends_with("Broadcast"));
    let mut waiting = Vec::from_iter(broadcasts.filter_map(|at| tokens.arguments(at + 1).pop()));
    let mut found = HashSet::new();
    while let Some(run) = waiting.pop() {
        let new = run.filter_map(|at| names.meaning(at).filter(|&it| found.insert(it)));
        waiting.extend(new.map(|it| names.declarations[it].value.clone()));
    }
    found
}

fn hide_one(names: &Names<'_>, declaration: &Declaration, edits: &mut Edits) {
    let (tokens, keyword) = (names.tokens, declaration.tokens.start);
    let (name, mut header) = (tokens.word(declaration.name), "");
    if tokens.word_before(keyword) == "(" {
        // The header of a `for` has room for one declaration, so the variable goes in a block round it.
        let body = tokens.closer(keyword - 1) + 1;
        if tokens.word_before(keyword - 1) != "for" || tokens.word(body) != "{" {
            return;
        }
        edits.replace(tokens.bytes(keyword - 2..keyword), "{");
        edits.insert(tokens.end(tokens.closer(body)), "}");
        header = "for (";
    }
    edits.replace(tokens.bytes(keyword..keyword + 1), "var");
    edits.replace(
        tokens.bytes(declaration.name..declaration.name + 1),
        format!("{name}{SUFFIX}"),
    );
    edits.insert(
        tokens.end(declaration.tokens.end),
        format!(" {header}let {name} = {name}{SUFFIX};"),
    );
}
