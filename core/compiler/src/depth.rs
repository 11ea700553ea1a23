//! Keeps recursion over a kernel from overflowing the stack, which would abort the process.
//!
//! naga limits the nesting of brackets, but recurses once per link of a chain: of operators, of
//! `else if`s, and of declarations that use each other. A scan of the text bounds those first, and
//! the work then runs on a stack that is large enough for what the scan found.

use std::cell::Cell;
use std::{io, thread};

use crate::diagnostic::Diagnostic;
use crate::limits::{DECLARATIONS, EXPRESSION_OPERATORS, NESTING};

const MIN_STACK_BYTES: usize = 8 << 20;
/// What a kernel at any one of the limits gets. Untouched pages still count against `ulimit -d`.
const MAX_STACK_BYTES: usize = 256 << 20;

/// Why work on a kernel did not finish.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages explain the variants")]
pub enum Unfinished {
    #[error("the compiler could not start a thread with a stack of {bytes} bytes: {cause}")]
    NoStack { bytes: usize, cause: io::Error },
    #[error("the compiler panicked; this is a bug in Tripod or a library")]
    Panicked,
}

/// Runs `work` on a stack that is large enough for recursion over the kernels of `text`.
pub fn on_large_stack<T: Send>(
    text: &str,
    work: impl FnOnce() -> T + Send,
) -> Result<T, Unfinished> {
    thread_local!(static STACK_BYTES: Cell<usize> = const { Cell::new(0) });
    // Text that is past a limit is refused before anything recurses.
    let bytes = check(text).unwrap_or(MIN_STACK_BYTES);
    if STACK_BYTES.try_with(Cell::get).is_ok_and(|it| it >= bytes) {
        return Ok(work());
    }
    thread::scope(|scope| {
        let builder = thread::Builder::new()
            .name("tripod-compiler".to_owned())
            .stack_size(bytes);
        let spawned = builder.spawn_scoped(scope, || {
            STACK_BYTES.set(bytes);
            work()
        });
        let thread = spawned.map_err(|cause| Unfinished::NoStack { bytes, cause })?;
        thread.join().map_err(|_| Unfinished::Panicked)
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

/// Holds `text` to the limits, and gives the bytes of stack that it needs.
pub(crate) fn check(text: &str) -> Result<usize, Diagnostic> {
    // Inlining can nest any function in any other, so the needs of the declarations add up.
    let (mut earlier_bytes, mut current_bytes) = (MIN_STACK_BYTES, 0);
    let (mut operators, mut branches) = (Chains::default(), Chains::default());
    let (mut declarations, mut all_operators, mut previous) = (0, 0, "");
    for (at, token) in tokens(text) {
        if previous == "}" && token != "else" {
            branches.restart();
        }
        let length_before = operators.length;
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
        all_operators += usize::from(operators.length > length_before);
        // Lowering computes again, as one expression, what `continuing` uses from after a `continue`.
        let chain = match token {
            "continuing" => all_operators.min(EXPRESSION_OPERATORS),
            _ => operators.length,
        };
        let bytes = chain * (MAX_STACK_BYTES / EXPRESSION_OPERATORS)
            + branches.length * (MAX_STACK_BYTES / NESTING);
        current_bytes = bytes.max(current_bytes);
        if matches!(token, ";" | "}") && branches.outside.is_empty() {
            declarations += 1;
            all_operators = 0;
            earlier_bytes += std::mem::take(&mut current_bytes) + MAX_STACK_BYTES / DECLARATIONS;
            earlier_bytes = earlier_bytes.min(MAX_STACK_BYTES);
        }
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
    Ok(MAX_STACK_BYTES.min(earlier_bytes + current_bytes))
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
