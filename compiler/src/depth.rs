//! Keeps recursion over a kernel from overflowing the stack, which would abort the process.
//!
//! naga limits the nesting of brackets, but recurses once per link of a chain: of operators, of
//! `else if`s, and of declarations that use each other. A scan of the text bounds those first, and
//! the work then runs on a stack that is large enough for the bounds.

use std::thread;

use crate::diagnostic::Diagnostic;
use crate::limits::{DECLARATIONS, EXPRESSION_OPERATORS, NESTING};

/// Only the pages that are touched cost memory.
const STACK_BYTES: usize = 256 << 20;

/// Runs `work` on such a stack. The error tells why it did not finish.
pub fn on_large_stack<T: Send>(work: impl FnOnce() -> T + Send) -> Result<T, String> {
    thread::scope(|scope| {
        let builder = thread::Builder::new()
            .name("tripod-compiler".to_owned())
            .stack_size(STACK_BYTES);
        let spawned = builder.spawn_scoped(scope, work);
        let outcome = spawned
            .map_err(|error| format!("the compiler could not start: {error}"))?
            .join();
        outcome
            .map_err(|_| "the compiler panicked; this is a bug in Tripod or a library".to_owned())
    })
}

/// The length of a chain at each open bracket, with those outside it added in.
#[derive(Default)]
struct Chains {
    outside: Vec<(usize, usize)>,
    length: usize,
    /// The `<`s that are open in this bracket. A comma in a template list starts no new chain.
    angles: usize,
}

impl Chains {
    fn open(&mut self) {
        self.length += 1;
        self.outside
            .push((self.length, std::mem::take(&mut self.angles)));
    }

    fn close(&mut self) {
        (self.length, self.angles) = self.outside.pop().unwrap_or_default();
    }

    fn restart(&mut self) {
        self.length = self.outside.last().map_or(0, |(length, _)| *length);
        self.angles = 0;
    }
}

pub(crate) fn check(text: &str) -> Result<(), Diagnostic> {
    let (mut operators, mut branches) = (Chains::default(), Chains::default());
    let (mut declarations, mut previous) = (0, "");
    for (at, token) in tokens(text) {
        if previous == "}" && token != "else" {
            branches.restart();
        }
        match token {
            "(" | "[" => operators.open(),
            ")" | "]" => operators.close(),
            "," if operators.angles > 0 => {}
            "," | ";" => operators.restart(),
            "{" => branches.open(),
            "}" => branches.close(),
            _ => operators.length += usize::from("+-*/%&|^~!<>.".contains(token)),
        }
        match token {
            "{" | "}" => operators = Chains::default(),
            "<" => operators.angles += 1,
            ">" => operators.angles = operators.angles.saturating_sub(1),
            _ => {}
        }
        declarations += usize::from(matches!(token, ";" | "}") && branches.outside.is_empty());
        previous = token;

        let counts = [
            (
                operators.length,
                EXPRESSION_OPERATORS,
                "operators in one expression",
            ),
            (
                branches.length,
                NESTING,
                "nested blocks and `else` branches",
            ),
            (declarations, DECLARATIONS, "declarations"),
        ];
        if let Some((_, limit, what)) = counts.iter().find(|(count, limit, _)| count > limit) {
            let span = naga::Span::from(at..at + token.len());
            let message = format!("the kernel passes the limit of {limit} {what}");
            return Err(Diagnostic::new(message).label(span, "reached here"));
        }
    }
    Ok(())
}

/// Words and single marks with their offsets, leaving out spaces and comments.
pub(crate) fn tokens(text: &str) -> impl Iterator<Item = (usize, &str)> {
    const LINE_BREAKS: [char; 6] = ['\n', '\u{b}', '\u{c}', '\u{85}', '\u{2028}', '\u{2029}'];
    let (mut rest, mut open_comments) = (text, 0);
    std::iter::from_fn(move || {
        loop {
            let (at, first) = (text.len() - rest.len(), rest.chars().next()?);
            let is_word = |c: char| c.is_alphanumeric() || c == '_';
            let length = match rest.get(..2) {
                Some("//") if open_comments == 0 => rest.find(LINE_BREAKS),
                Some("/*") => Some(2),
                Some("*/") if open_comments > 0 => Some(2),
                _ if is_word(first) => rest.find(|c| !is_word(c)),
                _ => Some(first.len_utf8()),
            };
            let token;
            (token, rest) = rest.split_at(length.unwrap_or(rest.len()));
            match token {
                "/*" => open_comments += 1,
                "*/" => open_comments -= 1,
                _ if open_comments > 0 || first.is_whitespace() || token.starts_with("//") => {}
                _ => return Some((at, token)),
            }
        }
    })
}
