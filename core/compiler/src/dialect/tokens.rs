//! The tokens of a text, with its brackets matched. The text need not be valid.

use std::ops::Range;

use crate::depth::tokens;

/// Tokens are named by their index. Those past the last are empty, and lie at the end of the text.
pub(super) struct Tokens<'a> {
    pub text: &'a str,
    list: Vec<(usize, &'a str)>,
    /// For an opening bracket, the token that closes it. For any other token, itself.
    closers: Vec<usize>,
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str) -> Self {
        let list = Vec::from_iter(tokens(text));
        let (mut closers, mut open) = (Vec::from_iter(0..list.len()), Vec::new());
        for (at, (_, word)) in list.iter().enumerate() {
            match *word {
                "(" | "[" | "{" => open.push(at),
                ")" | "]" | "}" => closers[open.pop().unwrap_or(at)] = at,
                _ => {}
            }
        }
        Self {
            text,
            list,
            closers,
        }
    }

    pub fn len(&self) -> usize {
        self.list.len()
    }

    pub fn word(&self, at: usize) -> &'a str {
        self.list.get(at).map_or("", |it| it.1)
    }

    pub fn word_before(&self, at: usize) -> &'a str {
        at.checked_sub(1).map_or("", |it| self.word(it))
    }

    /// The offset of a token's first byte.
    pub fn start(&self, at: usize) -> usize {
        self.list.get(at).map_or(self.text.len(), |it| it.0)
    }

    /// The offset after its last byte.
    pub fn end(&self, at: usize) -> usize {
        self.start(at) + self.word(at).len()
    }

    /// The bytes of a run of tokens.
    pub fn bytes(&self, run: Range<usize>) -> Range<usize> {
        self.start(run.start)..self.end(run.end.saturating_sub(1).max(run.start))
    }

    /// The first token that starts at `offset` or later.
    pub fn at_offset(&self, offset: usize) -> usize {
        self.list.partition_point(|it| it.0 < offset)
    }

    pub fn closer(&self, at: usize) -> usize {
        self.closers.get(at).copied().unwrap_or(at)
    }

    /// The first of `words` from `at` on, outside the brackets that open on the way.
    pub fn find(&self, mut at: usize, words: &[&str]) -> usize {
        while at < self.len() && !words.contains(&self.word(at)) {
            at = self.closer(at) + 1;
        }
        at
    }

    /// The token after the template list that opens at `at`, or `at` if none does.
    pub fn skip_template(&self, mut at: usize) -> usize {
        let mut depth = 0;
        loop {
            match self.word(at) {
                "<" => depth += 1,
                _ if depth == 0 => return at,
                "" | ";" | ")" | "{" | "}" | "=" => return at,
                ">" if depth == 1 => return at + 1,
                ">" => depth -= 1,
                _ => {}
            }
            at = self.closer(at) + 1;
        }
    }

    /// The arguments of the call whose `(` is at `open`.
    pub fn arguments(&self, open: usize) -> Vec<Range<usize>> {
        let (mut arguments, mut start, mut at) = (Vec::new(), open + 1, open + 1);
        let close = self.closer(open);
        while at < close {
            if self.word(at) == "," {
                arguments.push(start..at);
                start = at + 1;
            }
            at = match self.word(at) {
                // No other type of value has a comma in its template list.
                "array" => self.skip_template(at + 1),
                _ => self.closer(at) + 1,
            };
        }
        arguments.extend((start < close).then_some(start..close));
        arguments
    }
}
