//! Two spellings that naga's parser misreads.

use super::edits::Edits;
use super::tokens::Tokens;

pub(super) fn clarify(tokens: &Tokens<'_>, edits: &mut Edits) {
    // The token before which everything is part of a value, and so is no statement's own `--`.
    let mut value_end = 0;
    for at in 0..tokens.len() {
        if at >= value_end {
            value_end = match tokens.word(at) {
                "(" | "[" => tokens.closer(at),
                "=" | "<" | "return" | "if" | "while" | "switch" | "case" | "const_assert" => {
                    tokens.find(at, &[";", "{", "}"])
                }
                _ => at,
            };
        }
        match tokens.word(at) {
            // WGSL reads `a--b` as `a - -b`, and `--a` as two negations. naga sees a decrement.
            "-" if tokens.text[tokens.start(at)..].starts_with("--")
                && at < value_end
                && !matches!(tokens.word(at + 2), ";" | ")") =>
            {
                edits.insert(tokens.end(at), " ");
            }
            // naga ends `const_assert (a) == b;` at the bracket, and a folded call may start with one.
            "const_assert" => {
                let end = tokens.find(at + 1, &[";", "const_assert"]);
                if tokens.word(end) == ";" {
                    edits.insert(tokens.end(at), "(");
                    edits.insert(tokens.start(end), ")");
                }
            }
            _ => {}
        }
    }
}
