//! Finds the directives among the comments, and splits each into its format and its expressions.

use std::ops::Range;

use super::format::{Part, Style};
use crate::depth::tokens;
use crate::diagnostic::Diagnostic;

const MARK: &str = "//@";

/// A directive as it was written. The ranges are those of the source.
pub(super) struct Comment {
    /// From the mark to the closing parenthesis, and any semicolon.
    pub(super) range: Range<usize>,
    pub(super) condition: Option<Range<usize>>,
    pub(super) parts: Vec<Part>,
    pub(super) values: Vec<Range<usize>>,
}

fn fault(message: impl Into<String>, at: Range<usize>) -> Diagnostic {
    Diagnostic::new(message).label(at.into(), "")
}

/// The directives of `text`, in order.
pub(super) fn find(text: &str) -> Result<Vec<Comment>, Diagnostic> {
    let mut found = Vec::new();
    if !text.contains(MARK) {
        return Ok(found);
    }
    let (mut position, mut gap) = (Position::default(), 0);
    for (at, token) in tokens(text).chain([(text.len(), "")]) {
        for line in line_comments(&text[..at], gap) {
            let Some(comment) = (Cursor {
                text: &text[..line.end],
                at: line.start,
            })
            .directive()?
            else {
                continue;
            };
            if let Some(problem) = position.refusal(token) {
                return Err(fault(problem, comment.range));
            }
            found.push(comment);
        }
        position.pass(token);
        gap = at + token.len();
    }
    Ok(found)
}

/// The line comments from `at` on, where `text` has only spaces and comments left.
fn line_comments(text: &str, mut at: usize) -> impl Iterator<Item = Range<usize>> {
    let ends_line = |c| matches!(c, '\n'..='\r' | '\u{85}' | '\u{2028}' | '\u{2029}');
    let mut open_comments = 0;
    std::iter::from_fn(move || {
        loop {
            let (start, rest) = (at, &text[at..]);
            at += match rest.get(..2) {
                Some("//") if open_comments == 0 => {
                    at += rest.find(ends_line).unwrap_or(rest.len());
                    return Some(start..at);
                }
                Some(mark @ ("/*" | "*/")) => {
                    open_comments += if mark == "/*" { 1 } else { -1 };
                    mark.len()
                }
                _ => rest.chars().next()?.len_utf8(),
            };
        }
    })
}

/// Enough of WGSL's grammar to tell whether a statement can stand after the tokens so far.
#[derive(Default)]
struct Position {
    /// For each open brace, whether it holds statements, and not members or cases.
    braces: Vec<bool>,
    next_brace_is_list: bool,
    parentheses: usize,
    is_in_statement: bool,
    has_left_block: bool,
}

impl Position {
    fn pass(&mut self, token: &str) {
        match token {
            "(" => self.parentheses += 1,
            ")" => self.parentheses = self.parentheses.saturating_sub(1),
            "struct" | "switch" => self.next_brace_is_list = true,
            "return" | "break" | "continue" => self.has_left_block = true,
            "{" => self
                .braces
                .push(!std::mem::take(&mut self.next_brace_is_list)),
            "}" => (_, self.has_left_block) = (self.braces.pop(), false),
            _ => {}
        }
        self.is_in_statement = self.parentheses > 0 || !matches!(token, ";" | "{" | "}");
    }

    /// Why a directive cannot stand here, before the token `next`.
    fn refusal(&self, next: &str) -> Option<&'static str> {
        if self.braces.last() != Some(&true) || self.is_in_statement || next == "else" {
            return Some("a directive must stand between the statements of a function");
        }
        let unreached = "a directive after `return`, `break` or `continue` would never run";
        self.has_left_block.then_some(unreached)
    }
}

/// A place in one line comment, with which `text` ends.
struct Cursor<'a> {
    text: &'a str,
    at: usize,
}

impl Cursor<'_> {
    fn rest(&self) -> &str {
        &self.text[self.at..]
    }

    /// Skips spaces, and then `mark` if it is next.
    fn eat(&mut self, mark: &str) -> bool {
        self.at = self.text.len() - self.rest().trim_start().len();
        let is_next = self.rest().starts_with(mark);
        self.at += if is_next { mark.len() } else { 0 };
        is_next
    }

    fn expected<T>(&self, what: &str) -> Result<T, Diagnostic> {
        let message = format!("expected {what} in this directive");
        Err(fault(message, self.at..self.at + 1))
    }

    /// `None` for an ordinary comment, such as `//@group(0)` or `//@print the result`.
    fn directive(mut self) -> Result<Option<Comment>, Diagnostic> {
        let start = self.at;
        let after_mark = self.rest().strip_prefix(MARK).unwrap_or_default();
        let mut words = after_mark.split(|c: char| !c.is_alphanumeric() && c != '_');
        let is_assertion = match words.next() {
            Some("print") => false,
            Some("assert") => true,
            _ => return Ok(None),
        };
        self.at += MARK.len() + if is_assertion { "assert" } else { "print" }.len();
        if !self.eat("(") {
            return Ok(None);
        }
        let condition = is_assertion.then(|| self.expression()).transpose()?;
        let (mut format, mut values) = (None, Vec::new());
        let mut is_open = !is_assertion || self.eat(",");
        if is_open && self.eat("\"") {
            format = Some(self.format()?);
            is_open = self.eat(",");
        }
        while !self.eat(")") {
            if !is_open {
                return self.expected("`,` or `)`");
            }
            values.push(self.expression()?);
            is_open = self.eat(",");
        }
        let closed = self.at;
        let range = start..if self.eat(";") { self.at } else { closed };
        if !self.eat("//") && !self.rest().is_empty() {
            return self.expected("the end of the line");
        }
        let parts = format.unwrap_or_else(|| labelled(self.text, &values));
        let places = parts.iter().filter(|it| matches!(it, Part::Value(_)));
        let (places, count) = (places.count(), values.len());
        if places != count {
            let plural = if count == 1 { "" } else { "s" };
            let message = format!("the format has {places} `{{}}` for {count} value{plural}");
            return Err(fault(message, range));
        }
        Ok(Some(Comment {
            range,
            condition,
            parts,
            values,
        }))
    }

    /// Up to the next comma or parenthesis that is not the expression's own.
    fn expression(&mut self) -> Result<Range<usize>, Diagnostic> {
        self.eat("");
        let (text, start) = (self.text, self.at);
        let (mut brackets, mut angles, mut previous) = (0, 0, "");
        for (at, token) in tokens(&text[start..]) {
            // Of what an expression can name, only these have a comma in a template list.
            let is_template = angles > 0 || previous == "array" || previous.starts_with("coop_mat");
            match token {
                ";" | "{" | "}" | "\"" => break,
                "," | ")" | "]" if brackets == 0 && angles == 0 => break,
                "(" | "[" => brackets += 1,
                ")" | "]" if brackets > 0 => brackets -= 1,
                "<" if brackets == 0 && is_template => angles += 1,
                ">" if brackets == 0 && angles > 0 => angles -= 1,
                _ => {}
            }
            (self.at, previous) = (start + at + token.len(), token);
        }
        match self.at > start {
            true => Ok(start..self.at),
            false => self.expected("an expression"),
        }
    }

    /// The rest of a string, after its opening quote.
    fn format(&mut self) -> Result<Vec<Part>, Diagnostic> {
        const PLACES: [(&str, Style); 2] = [("{}", Style::Decimal), ("{:x}", Style::Hexadecimal)];
        let (mut parts, mut literal) = (Vec::new(), String::new());
        loop {
            let rest = self.rest();
            let Some(first) = rest.chars().next() else {
                return self.expected("the closing `\"`");
            };
            self.at += match (first, rest.get(..2)) {
                (_, Some(pair @ ("{{" | "}}" | "\\\"" | "\\\\"))) => {
                    literal += &pair[1..];
                    pair.len()
                }
                ('"', _) => break,
                ('\\', _) => return self.expected(r#"`\"` or `\\`"#),
                ('{' | '}', _) => {
                    let Some(&(mark, style)) = PLACES.iter().find(|it| rest.starts_with(it.0))
                    else {
                        return self.expected("`{}`, `{:x}`, `{{` or `}}`");
                    };
                    parts.extend([Part::Text(std::mem::take(&mut literal)), Part::Value(style)]);
                    mark.len()
                }
                _ => {
                    literal.push(first);
                    first.len_utf8()
                }
            };
        }
        self.at += 1;
        parts.push(Part::Text(literal));
        Ok(parts)
    }
}

/// The format of a directive that has none: each expression's own text, and its value.
fn labelled(text: &str, values: &[Range<usize>]) -> Vec<Part> {
    let pair = |(at, value): (usize, &Range<usize>)| {
        let comma = if at == 0 { "" } else { ", " };
        let label = format!("{comma}{} = ", &text[value.clone()]);
        [Part::Text(label), Part::Value(Style::Decimal)]
    };
    values.iter().enumerate().flat_map(pair).collect()
}
