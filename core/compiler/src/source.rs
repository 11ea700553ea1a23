//! WGSL files joined into one text, and diagnostics shown against the file they came from.

use std::fmt::Write as _;
use std::fs::File;
use std::io::{self, Read as _};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use crate::diagnostic::Diagnostic;
use crate::limits::SOURCE_BYTES;

/// Characters of a long line that are shown on each side of the caret.
const EXCERPT_REACH: usize = 80;

/// Why a kernel was refused, with the file, the line and a caret where there is a place to show.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct CompileError(String);

impl CompileError {
    /// Adds a line at the end.
    pub(crate) fn note(self, note: &str) -> Self {
        Self(format!("{}\n  = {note}", self.0))
    }
}

/// The text of a kernel: one or more files, joined in order.
#[derive(Clone, Debug, Default)]
pub struct Source {
    text: String,
    /// Each file's name, and where it starts in `text`.
    files: Vec<(String, usize)>,
    /// Whether a product and a sum must each be rounded, unless the text says `fma`.
    pub forbids_contraction: bool,
    /// What the text was rewritten from. Diagnostics are shown against that.
    origin: Option<Arc<Origin>>,
}

#[derive(Debug)]
struct Origin {
    source: Source,
    /// In order. The last is a copy.
    pieces: Vec<Piece>,
}

/// A part of a rewritten text.
#[derive(Debug)]
struct Piece {
    start: usize,
    /// What it is a copy of, or else stands for.
    original: Range<usize>,
    is_copy: bool,
}

impl Origin {
    /// What the byte at an offset of the rewritten text came from.
    fn of(&self, at: usize) -> Range<usize> {
        let piece = &self.pieces[self.pieces.partition_point(|it| it.start <= at) - 1];
        let moved = piece.original.start + (at - piece.start);
        match piece.is_copy {
            true => moved..moved + 1,
            false => piece.original.clone(),
        }
    }

    fn error(&self, diagnostic: &Diagnostic) -> CompileError {
        let mut moved = diagnostic.clone();
        for (range, _) in &mut moved.labels {
            let last = range.end.saturating_sub(1).max(range.start);
            *range = self.of(range.start).start..self.of(last).end;
        }
        self.source.error(&moved)
    }
}

/// Writes a new text from parts of a source, whose diagnostics still show what the user wrote.
pub(crate) struct Rewrite<'a> {
    source: &'a Source,
    text: String,
    pieces: Vec<Piece>,
}

impl<'a> Rewrite<'a> {
    pub(crate) fn new(source: &'a Source) -> Self {
        Self {
            source,
            text: String::new(),
            pieces: Vec::new(),
        }
    }

    /// The length of the new text so far.
    pub(crate) fn position(&self) -> usize {
        self.text.len()
    }

    /// Appends a part of the source.
    pub(crate) fn copy(&mut self, original: Range<usize>) {
        self.push(&self.source.text[original.clone()], original, true);
    }

    /// Appends new text, whose faults are blamed on `original`.
    pub(crate) fn insert(&mut self, text: &str, original: &Range<usize>) {
        self.push(text, original.clone(), false);
    }

    fn push(&mut self, text: &str, original: Range<usize>, is_copy: bool) {
        self.pieces.push(Piece {
            start: self.text.len(),
            original,
            is_copy,
        });
        self.text.push_str(text);
    }

    /// Appends the source from `rest` on.
    pub(crate) fn finish(mut self, rest: usize) -> Source {
        self.copy(rest..self.source.text.len());
        Source {
            text: self.text,
            files: self.source.files.iter().take(1).cloned().collect(),
            forbids_contraction: self.source.forbids_contraction,
            origin: Some(Arc::new(Origin {
                source: self.source.clone(),
                pieces: self.pieces,
            })),
        }
    }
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

    /// The file's name and the line's number for each of these offsets, which must ascend.
    pub(crate) fn lines(&self, offsets: impl Iterator<Item = usize>) -> Vec<(&str, usize)> {
        let (mut counted, mut line) = (0, 1);
        let place = |at: usize| {
            let (name, start) = &self.files[self.files.partition_point(|it| it.1 <= at) - 1];
            if *start > counted {
                (counted, line) = (*start, 1);
            }
            line += self.text[counted..at].matches('\n').count();
            counted = at;
            (&**name, line)
        };
        offsets.map(place).collect()
    }

    /// Shows `diagnostic` against this source.
    pub fn error(&self, diagnostic: &Diagnostic) -> CompileError {
        if let Some(origin) = &self.origin {
            return origin.error(diagnostic);
        }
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
