//! WGSL files joined into one text, and diagnostics shown against the file they came from.

use std::fmt::Write as _;
use std::fs::File;
use std::io::{self, Read as _};
use std::ops::Range;
use std::path::Path;

use crate::diagnostic::Diagnostic;
use crate::limits::SOURCE_BYTES;

/// Characters of a long line that are shown on each side of the caret.
const EXCERPT_REACH: usize = 80;

/// Why a kernel was refused, with the file, the line and a caret where there is a place to show.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct CompileError(String);

/// The text of a kernel: one or more files, joined in order.
#[derive(Clone, Debug, Default)]
pub struct Source {
    text: String,
    /// Each file's name, and where it starts in `text`.
    files: Vec<(String, usize)>,
    /// Whether a product and a sum must each be rounded, unless the text says `fma`.
    pub forbids_contraction: bool,
}

impl Source {
    /// A source of one file. `name` appears in diagnostics.
    pub fn new(name: &str, text: &str) -> Self {
        let mut source = Self::default();
        source.push(name, text);
        source
    }

    /// Appends a file, less its byte-order mark and with plain line ends.
    pub fn push(&mut self, name: &str, text: &str) {
        self.files.push((name.to_owned(), self.text.len()));
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        self.text
            .push_str(&text.replace("\r\n", "\n").replace('\r', "\n"));
        if !self.text.ends_with('\n') {
            self.text.push('\n');
        }
    }

    /// Appends `alias name = ty;`.
    pub fn push_alias(&mut self, name: &str, ty: &str) {
        self.push("aliases", &format!("alias {name} = {ty};"));
    }

    /// Appends the file at `path`: UTF-8, or UTF-16 with a byte-order mark. Other bytes become
    /// U+FFFD, which is harmless in a comment and a syntax error elsewhere.
    pub fn push_file(&mut self, name: &str, path: &Path) -> io::Result<()> {
        let mut bytes = Vec::new();
        File::open(path)?
            .take(SOURCE_BYTES as u64 + 1)
            .read_to_end(&mut bytes)?;
        if bytes.len() > SOURCE_BYTES {
            return Err(io::Error::other(format!(
                "it is over the limit of {SOURCE_BYTES} bytes"
            )));
        }
        self.push(name, &encoding_rs::UTF_8.decode(&bytes).0);
        Ok(())
    }

    /// The joined text.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Each file's name and text.
    pub fn files(&self) -> impl Iterator<Item = (&str, &str)> {
        let ends = self
            .files
            .iter()
            .skip(1)
            .map(|(_, start)| *start)
            .chain([self.text.len()]);
        self.files
            .iter()
            .zip(ends)
            .map(|((name, start), end)| (&**name, &self.text[*start..end]))
    }

    /// Shows `diagnostic` against this source.
    pub fn error(&self, diagnostic: &Diagnostic) -> CompileError {
        let mut out = diagnostic.message.clone();
        for (range, remark) in &diagnostic.labels {
            self.excerpt(&mut out, range, remark);
        }
        if let ([], [(name, _), ..]) = (&diagnostic.labels[..], &self.files[..]) {
            let _ = write!(out, "\n --> {name}");
        }
        for note in &diagnostic.notes {
            let _ = write!(out, "\n  = {note}");
        }
        CompileError(out)
    }

    fn excerpt(&self, out: &mut String, range: &Range<usize>, remark: &str) {
        // A fault at the very end of the text is shown after its last character.
        let at = self
            .text
            .floor_char_boundary(range.start.min(self.text.trim_end().len()));
        let Some((name, file_start)) = self.files.iter().rfind(|(_, start)| *start <= at) else {
            return;
        };
        let before = &self.text[*file_start..at];
        let line = before.matches('\n').count() + 1;
        let left: Vec<char> = before.rsplit('\n').next().unwrap_or("").chars().collect();
        let right = self.text[at..].lines().next().unwrap_or("");
        let marked = right
            .char_indices()
            .take_while(|(offset, _)| *offset < range.len())
            .count();

        let column = left.len() + 1;
        let left = &left[left.len().saturating_sub(EXCERPT_REACH)..];
        let shown = left
            .iter()
            .copied()
            .chain(right.chars().take(EXCERPT_REACH));
        let shown: String = shown
            .map(|c| if c.is_control() { ' ' } else { c })
            .collect();
        let gutter = " ".repeat(line.to_string().len());
        let carets = " ".repeat(left.len()) + &"^".repeat(marked.clamp(1, EXCERPT_REACH));
        let _ = write!(
            out,
            "\n{gutter}--> {name}:{line}:{column}\n{gutter} |\n{line} | {shown}"
        );
        let _ = write!(
            out,
            "\n{gutter} | {}",
            format!("{carets} {remark}").trim_end()
        );
    }
}
