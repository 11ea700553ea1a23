//! What is wrong with a kernel, and where in its source.

use std::ops::Range;

/// A fault in a kernel, with places given as byte ranges of the joined source text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    /// One line that names the cause.
    pub message: String,
    /// The places to show, the main one first, each with a short remark.
    pub labels: Vec<(Range<usize>, String)>,
    /// Further explanation, or what to do.
    pub notes: Vec<String>,
}

impl Diagnostic {
    /// A fault with no place yet.
    pub fn new(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            labels: Vec::new(),
            notes: Vec::new(),
        }
    }

    /// Points at `span`, unless naga recorded no place for it.
    #[must_use]
    pub fn label(mut self, span: naga::Span, remark: impl Into<String>) -> Self {
        self.labels
            .extend(span.to_range().map(|range| (range, remark.into())));
        self
    }

    /// Adds a line under the source excerpts.
    #[must_use]
    pub fn note(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }
}

impl Diagnostic {
    /// Something that WGSL allows and Tripod does not run.
    pub(crate) fn unsupported(what: impl std::fmt::Display, span: naga::Span) -> Self {
        Self::new(format!("{what} is not supported")).label(span, "")
    }
}

/// Lists `names` for an error about `wanted`, and suggests one that is spelt nearly the same.
pub fn choices<'a>(wanted: &str, names: impl IntoIterator<Item = &'a str>) -> String {
    let names: Vec<&str> = names.into_iter().collect();
    let distance = |name: &str| strsim::osa_distance(&name.to_lowercase(), &wanted.to_lowercase());
    let nearest = names.iter().min_by_key(|name| distance(name));
    let suggestion = nearest.filter(|name| distance(name) <= (name.len() + 1) / 3);
    let quoted: Vec<String> = names.iter().map(|name| format!("`{name}`")).collect();
    match suggestion {
        _ if names.is_empty() => "there are none".to_owned(),
        Some(name) => format!("did you mean `{name}`? Available: {}", quoted.join(", ")),
        None => format!("available: {}", quoted.join(", ")),
    }
}
