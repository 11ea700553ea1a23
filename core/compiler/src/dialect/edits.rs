//! Changes to a text, and the way back from a place in the result to the user's own text.

use std::borrow::Cow;
use std::ops::Range;

use naga::{Arena, Function, Module, Span};

use super::renumber::for_each_block;
use crate::diagnostic::Diagnostic;

/// Ranges of the original text, each with what replaces it. One inside another has no effect.
#[derive(Default)]
pub(super) struct Edits(Vec<(Range<usize>, String)>);

impl Edits {
    pub fn replace(&mut self, range: Range<usize>, text: impl Into<String>) {
        self.0.push((range, text.into()));
    }

    pub fn insert(&mut self, at: usize, text: impl Into<String>) {
        self.replace(at..at, text);
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// Whether the place of `error` meets an edit.
    pub fn touch(&self, error: &Diagnostic) -> bool {
        let meets = |at: &Range<usize>| {
            (self.0.iter()).any(|it| it.0.start <= at.end && at.start <= it.0.end)
        };
        error.labels.first().is_some_and(|it| meets(&it.0))
    }

    pub fn apply<'a>(&mut self, text: &'a str) -> (Cow<'a, str>, Origins) {
        if self.0.is_empty() {
            return (text.into(), Origins(Vec::new()));
        }
        let order = |it: &Range<usize>| (it.start, !it.is_empty(), std::cmp::Reverse(it.end));
        self.0.sort_by_key(|(range, _)| order(range));
        let (mut edited, mut moves, mut done) = (String::new(), Vec::new(), 0);
        for (old, replacement) in &self.0 {
            if old.start < done {
                continue;
            }
            edited += &text[done..old.start];
            // Spaces in place of as many bytes move nothing, and hold no token.
            if replacement.len() != old.len() || !replacement.trim().is_empty() {
                moves.push((edited.len()..edited.len() + replacement.len(), old.clone()));
            }
            edited += replacement;
            done = old.end;
        }
        edited += &text[done..];
        (edited.into(), Origins(moves))
    }
}

/// The range of each replacement in the edited text, and the range that it replaced, in order.
pub(super) struct Origins(Vec<(Range<usize>, Range<usize>)>);

impl Origins {
    /// Whether an edit wrote this byte of the edited text.
    pub fn is_new(&self, at: usize) -> bool {
        let next = self.0.get(self.0.partition_point(|it| it.0.end <= at));
        next.is_some_and(|it| it.0.contains(&at))
    }

    /// Where `span` of the edited text came from. Part of a replacement stands for all it replaced.
    pub fn of(&self, span: Span) -> Span {
        let Some(Range { start, end }) = span.to_range() else {
            return span;
        };
        let last_before = |at| self.0[..self.0.partition_point(|it| it.0.start < at)].last();
        let start = match last_before(start + 1) {
            Some((new, old)) if start < new.end => old.start,
            Some((new, old)) => old.end + (start - new.end),
            None => start,
        };
        let end = match last_before(end) {
            Some((new, old)) => old.end + end.saturating_sub(new.end),
            None => end,
        };
        Span::from(start..end.max(start))
    }

    /// Makes every span of `module` refer to the original text.
    pub fn restore(&self, module: &mut Module) {
        if self.0.is_empty() {
            return;
        }
        let types = module.types.take();
        for (handle, ty) in types.iter() {
            (module.types).insert(ty.clone(), self.of(types.get_span(handle)));
        }
        self.restore_arena(&mut module.constants);
        self.restore_arena(&mut module.overrides);
        self.restore_arena(&mut module.global_variables);
        self.restore_arena(&mut module.global_expressions);
        self.restore_arena(&mut module.functions);
        self.restore_arena(&mut module.diagnostic_filters);
        super::all_functions_mut(module).for_each(|it| self.restore_function(it));
    }

    fn restore_function(&self, function: &mut Function) {
        self.restore_arena(&mut function.local_variables);
        self.restore_arena(&mut function.expressions);
        for_each_block(&mut function.body, |block| {
            for span in block.span_iter_mut().filter_map(|it| it.1) {
                *span = self.of(*span);
            }
        });
    }

    /// naga lets no span be changed in place. The items keep their order, and so their handles.
    fn restore_arena<T>(&self, arena: &mut Arena<T>) {
        for (_, item, span) in arena.take().drain() {
            arena.append(item, self.of(span));
        }
    }
}
