//! Splits PTX text into tokens.

use super::LoadError;

/// A word, a number, a quoted string or one punctuation mark. A directive keeps its leading dot,
/// and an opcode all its modifiers.
#[derive(Clone, Copy)]
pub struct Token<'a> {
    pub text: &'a str,
    pub line: u32,
}

pub fn tokenize(source: &[u8]) -> Result<Vec<Token<'_>>, LoadError> {
    // Some versions of ptxas refuse such a character even in a comment.
    if let Some(at) = source.iter().position(|byte| !byte.is_ascii()) {
        let line = 1 + line_breaks(&source[..at]);
        return Err(LoadError::at(line, "PTX must be ASCII"));
    }
    let mut rest = str::from_utf8(source).unwrap_or_default();
    let mut tokens = Vec::new();
    let mut line = 1;
    while let Some(first) = rest.bytes().next() {
        let unclosed = || LoadError::at(line, "a comment or string never ends");
        let (length, is_token) = if first.is_ascii_whitespace() {
            (1, false)
        } else if rest.starts_with("//") {
            (rest.find('\n').unwrap_or(rest.len()), false)
        } else if let Some(comment) = rest.strip_prefix("/*") {
            (comment.find("*/").ok_or_else(unclosed)? + 4, false)
        } else if let Some(string) = rest.strip_prefix('"') {
            (string.find('"').ok_or_else(unclosed)? + 2, true)
        } else if is_word_byte(first) {
            (word_length(rest.as_bytes()), true)
        } else {
            (1, true)
        };
        let text;
        (text, rest) = rest.split_at(length);
        if is_token {
            tokens.push(Token { text, line });
        }
        line += line_breaks(text.as_bytes());
    }
    Ok(tokens)
}

fn line_breaks(text: &[u8]) -> u32 {
    text.iter().filter(|&&byte| byte == b'\n').count() as u32
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_.$%".contains(&byte)
}

fn word_length(text: &[u8]) -> usize {
    let is_decimal = |digits: &[u8]| digits.iter().all(|b| b.is_ascii_digit() || *b == b'.');
    let continues = |at: usize| match (&text[..at], text[at]) {
        // `.reg.b32` is two directives.
        ([b'.', ..], b'.') => false,
        ([mantissa @ .., b'e' | b'E'], b'+' | b'-') => at > 1 && is_decimal(mantissa),
        (_, byte) => is_word_byte(byte),
    };
    (1..text.len())
        .find(|&at| !continues(at))
        .unwrap_or(text.len())
}
