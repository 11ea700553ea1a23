//! naga ends every path of a function with `return;`, even one that no invocation can take, such as
//! the path past a `loop` with no `break`. It then refuses that for returning no value.

use std::collections::{HashMap, HashSet};

use naga::{Block, Function, Module, Statement};

use super::edits::Edits;
use super::tokens::Tokens;
use crate::rules::nested_statements;

/// Ends each such function with a `return` of zero, which is never reached.
pub(super) fn complete(text: &str, module: &Module, edits: &mut Edits) {
    let functions = super::all_functions(module);
    let names: HashSet<&str> = (functions.filter(|it| needs_return(it)))
        .filter_map(|it| it.name.as_deref())
        .collect();
    if names.is_empty() {
        return;
    }
    let tokens = Tokens::new(text);
    // A parameter or a local can hide the name of the type, so it gets a new one.
    let mut aliases = HashMap::new();
    for name in (0..tokens.len()).filter(|&at| tokens.word_before(at) == "fn") {
        if !names.contains(tokens.word(name)) {
            continue;
        }
        let mut ty = tokens.find(name, &[">"]) + 1;
        while tokens.word(ty) == "@" {
            ty = match tokens.word(ty + 2) {
                "(" => tokens.closer(ty + 2) + 1,
                _ => ty + 2,
            };
        }
        let end = tokens.closer(tokens.find(ty, &["{"]));
        let ty = &text[tokens.bytes(ty..tokens.find(ty, &["{", "@"]))];
        let count = aliases.len();
        let number = *aliases.entry(ty).or_insert_with(|| {
            let alias = format!(" alias tripod_result_{count} = {ty};");
            edits.insert(tokens.end(end), alias);
            count
        });
        let zero = format!("return tripod_result_{number}(); ");
        edits.insert(tokens.start(end), zero);
    }
}

fn needs_return(function: &Function) -> bool {
    let is_added = |(statement, span): (&Statement, naga::Span)| {
        matches!(statement, Statement::Return { value: None }) && !span.is_defined()
    };
    function.result.is_some()
        && nested_statements(&function.body).any(is_added)
        && !exits(&function.body).goes_on
}

/// The ways out of a block, as WGSL's behaviour analysis finds them, less `return`.
#[derive(Clone, Copy, Default)]
struct Exits {
    goes_on: bool,
    breaks: bool,
    continues: bool,
}

impl Exits {
    fn or(self, other: Self) -> Self {
        Self {
            goes_on: self.goes_on || other.goes_on,
            breaks: self.breaks || other.breaks,
            continues: self.continues || other.continues,
        }
    }
}

fn exits(block: &Block) -> Exits {
    let mut all = Exits::default();
    for (statement, span) in block.span_iter() {
        let mut own = Exits::default();
        match statement {
            Statement::Return { value } => own.goes_on = value.is_none() && !span.is_defined(),
            Statement::Break => own.breaks = true,
            Statement::Continue => own.continues = true,
            Statement::Block(inner) => own = exits(inner),
            Statement::If { accept, reject, .. } => own = exits(accept).or(exits(reject)),
            Statement::Switch { cases, .. } => {
                // Only an empty case falls through.
                let bodies = cases.iter().filter(|it| !it.fall_through);
                let inner = bodies.fold(own, |all, it| all.or(exits(&it.body)));
                (own.goes_on, own.continues) = (inner.goes_on || inner.breaks, inner.continues);
            }
            Statement::Loop { body, break_if, .. } => {
                let inner = exits(body);
                let repeats = inner.goes_on || inner.continues;
                own.goes_on = inner.breaks || (repeats && break_if.is_some());
            }
            _ => own.goes_on = true,
        }
        all = Exits {
            goes_on: false,
            ..all.or(own)
        };
        if !own.goes_on {
            return all;
        }
    }
    Exits {
        goes_on: true,
        ..all
    }
}
