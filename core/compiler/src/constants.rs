//! Refuses constants that naga would expand without bound.
//!
//! naga copies a `const` wherever it is used, so forty arrays that each hold the last one twice
//! exhaust memory while the source is still being parsed. Their sizes are estimated from the text.

use std::collections::HashMap;

use crate::depth::tokens;
use crate::diagnostic::Diagnostic;
use crate::limits::INLINED_SIZE;

type Tokens<'a> = &'a [(usize, &'a str)];

#[derive(Default)]
struct Sizes<'a> {
    /// The definitions at module scope that have not been sized, which may come in any order.
    waiting: HashMap<&'a str, Tokens<'a>>,
    known: HashMap<&'a str, usize>,
}

impl<'a> Sizes<'a> {
    fn of_name(&mut self, name: &'a str) -> usize {
        if let Some(definition) = self.waiting.remove(name) {
            let size = self.of_definition(definition);
            self.known.insert(name, size);
        }
        self.known.get(name).copied().unwrap_or(0)
    }

    /// Only a list can hold its parts side by side. Anything else is no larger than its largest.
    fn of_definition(&mut self, definition: Tokens<'a>) -> usize {
        let commas = definition.iter().filter(|(_, token)| *token == ",").count();
        let parts = definition.iter().map(|(_, token)| self.of_name(token));
        match commas {
            0 => parts.max().unwrap_or(0),
            _ => parts.fold(commas + 1, usize::saturating_add),
        }
    }
}

pub(crate) fn check(text: &str) -> Result<(), Diagnostic> {
    let tokens: Vec<(usize, &str)> = tokens(text).collect();
    let (mut sizes, mut constants, mut depth) = (Sizes::default(), Vec::new(), 0);
    for statement in tokens.split_inclusive(|(_, token)| matches!(*token, ";" | "{" | "}")) {
        if let [(_, "const"), (at, name), definition @ ..] = statement {
            constants.push((depth > 0, *at, *name, definition));
            if depth == 0 {
                sizes.waiting.insert(name, definition);
            }
        }
        depth += statement.last().map_or(0, |(_, end)| {
            i64::from(*end == "{") - i64::from(*end == "}")
        });
    }
    // A function's constants come after the module's and in order, and may hide earlier ones.
    constants.sort_by_key(|constant| constant.0);
    for (is_local, at, name, definition) in constants {
        let size = if is_local {
            sizes.of_definition(definition)
        } else {
            0
        }
        .max(sizes.of_name(name));
        sizes.known.insert(name, size);
        if size > INLINED_SIZE {
            let message = format!("`{name}` expands past the limit of {INLINED_SIZE} numbers");
            return Err(Diagnostic::new(message).label(naga::Span::from(at..at + name.len()), ""));
        }
    }
    Ok(())
}
