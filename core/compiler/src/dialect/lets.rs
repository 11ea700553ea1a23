//! A `let` is never a constant expression in WGSL, but naga looks through it to its value. So it
//! refuses `let b = 0; a / b`, and likewise a shift, an index or an overflow that WGSL leaves to run
//! time. It also takes a function's `const` for a run-time value once a `let` has copied it.
//!
//! Passing the value through a variable hides it: `var b_ = 0; let b = b_;`.

use super::edits::Edits;
use super::names::{Declaration, Kind, Names};

/// Ends the name of such a variable. Messages leave it out.
pub(super) const SUFFIX: &str = "_tripod_let";

/// Hides each `let` whose value is known before the kernel runs.
pub(super) fn hide_all(names: &Names<'_>, edits: &mut Edits) {
    known(names).for_each(|it| hide(names, it, edits));
}

/// Hides those of them that use a function's `const`.
pub(super) fn hide_copies(names: &Names<'_>, edits: &mut Edits) {
    let copies = |it: &&Declaration| names.mentioned(it.value.clone()).any(|it| it.is_local);
    (known(names).filter(copies)).for_each(|it| hide(names, it, edits));
}

fn known<'a>(names: &'a Names<'_>) -> impl Iterator<Item = &'a Declaration> {
    let is_known = |it: &Declaration| !matches!(it.kind, Kind::Let | Kind::Other);
    (names.declarations.iter())
        .filter(|it| it.kind == Kind::Let && names.tokens.word(it.tokens.end) == ";")
        // The header of a `for` has room for only one declaration.
        .filter(|it| names.tokens.word_before(it.tokens.start) != "(")
        .filter(move |it| names.mentioned(it.value.clone()).all(is_known))
}

fn hide(names: &Names<'_>, declaration: &Declaration, edits: &mut Edits) {
    let (tokens, keyword) = (names.tokens, declaration.tokens.start);
    let name = tokens.word(declaration.name);
    edits.replace(tokens.bytes(keyword..keyword + 1), "var");
    edits.replace(
        tokens.bytes(declaration.name..declaration.name + 1),
        format!("{name}{SUFFIX}"),
    );
    let semicolon = declaration.tokens.end;
    edits.insert(
        tokens.end(semicolon),
        format!(" let {name} = {name}{SUFFIX};"),
    );
}
