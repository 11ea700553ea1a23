//! A `let` is never a constant expression in WGSL, but naga looks through it to its value. So it
//! refuses `let b = 0; a / b`, and likewise a shift, an index or an overflow that WGSL leaves to run
//! time. It also takes a function's `const` for a run-time value once a `let` has copied it.
//!
//! Passing the value through a variable hides it: `var b_ = 0; let b = b_;`.

use super::edits::Edits;
use super::names::{Declaration, Kind, Names};

/// Ends the name of such a variable. Messages leave it out.
pub(super) const SUFFIX: &str = "_tripod_let";

/// Hides each `let` whose value is known before the kernel runs. naga must have read the text before.
pub(super) fn hide_all(names: &Names<'_>, edits: &mut Edits) {
    for declaration in known(names) {
        let keyword = declaration.tokens.start;
        match is_in_header(names, declaration) {
            // naga has seen that nothing assigns to it.
            true => edits.replace(names.tokens.bytes(keyword..keyword + 1), "var"),
            false => hide(names, declaration, edits),
        }
    }
}

/// Hides those of them that use a function's `const`.
pub(super) fn hide_copies(names: &Names<'_>, edits: &mut Edits) {
    for declaration in known(names).filter(|it| !is_in_header(names, it)) {
        if names
            .mentioned(declaration.value.clone())
            .any(|it| it.is_local)
        {
            hide(names, declaration, edits);
        }
    }
}

fn known<'a>(names: &'a Names<'_>) -> impl Iterator<Item = &'a Declaration> {
    let is_known = |it: &Declaration| !matches!(it.kind, Kind::Let | Kind::Other);
    (names.declarations.iter())
        .filter(|it| it.kind == Kind::Let && names.tokens.word(it.tokens.end) == ";")
        .filter(move |it| names.mentioned(it.value.clone()).all(is_known))
}

/// The header of a `for` has room for only one declaration.
fn is_in_header(names: &Names<'_>, declaration: &Declaration) -> bool {
    names.tokens.word_before(declaration.tokens.start) == "("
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
