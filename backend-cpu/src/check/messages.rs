//! What `//@print` and `//@assert` do.

use std::fmt;
use std::io::Write as _;
use std::sync::Arc;

use tripod_compiler::diagnostic::Diagnostic;
use tripod_compiler::directives::Directive;
use tripod_compiler::ir::Span;

use super::Checker;

/// What one launch may print. The line that passes the bytes is still printed whole.
const MAX_LINES: usize = 10_000;
const MAX_BYTES: usize = 16 << 20;

type Hook = dyn Fn(&str) + Send + Sync;

/// Where `cpu:check` sends the lines that kernels print. The default is standard error.
#[derive(Clone, Default)]
pub struct Printer(Option<Arc<Hook>>);

impl Printer {
    /// One that calls `hook` with each line.
    pub fn new(hook: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(hook)))
    }

    pub(crate) fn print(
        &self,
        kernel: &str,
        Output {
            mut lines, omitted, ..
        }: Output,
    ) {
        if omitted > 0 {
            let shown = lines.len();
            lines.push(format!(
                "kernel `{kernel}` printed {omitted} more after these {shown} lines; print under an `if` to see others"
            ));
        }
        match &self.0 {
            Some(hook) => lines.iter().for_each(|it| hook(it)),
            None if lines.is_empty() => {}
            // One write keeps a launch's lines together. A closed standard error is no reason to fail.
            None => _ = std::io::stderr().write_all((lines.join("\n") + "\n").as_bytes()),
        }
    }
}

impl fmt::Debug for Printer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.as_ref().map_or("stderr", |_| "hook"))
    }
}

/// What a launch has printed. It is kept to the end, so that no hook runs inside the interpreter.
#[derive(Default)]
pub(crate) struct Output {
    lines: Vec<String>,
    bytes: usize,
    omitted: u64,
}

impl Checker<'_> {
    /// Keeps a word of a slot for every invocation. One that is not active has garbage there, but
    /// stores its own before it sends, unless the value is a constant and so the same for all.
    pub(super) fn keep(&mut self, slot: usize, word: usize, values: &[u32]) {
        let (words, end) = (&mut self.slots[slot], (word + 1) * values.len());
        words.resize(words.len().max(end), 0);
        words[end - values.len()..end].copy_from_slice(values);
    }

    /// An invocation has stored all the values of a print, or of an assertion that failed.
    pub(super) fn send(&mut self, directive: &Directive, span: Span, invocation: usize) {
        let is_full = self.output.lines.len() >= MAX_LINES || self.output.bytes >= MAX_BYTES;
        if self.finding.is_some() || (is_full && directive.condition.is_none()) {
            self.output.omitted += u64::from(self.finding.is_none());
            return;
        }
        let invocations = self.program.invocations() as usize;
        let word = |slot: usize, at: usize| self.slots[slot].get(at * invocations + invocation);
        let text = directive.message(|slot, at| word(slot, at).copied().unwrap_or(0));
        let (who, colon) = (
            self.current(invocation),
            if text.is_empty() { "" } else { ": " },
        );
        if let Some(condition) = &directive.condition {
            let finding = Diagnostic::new(format!("assertion `{condition}` failed{colon}{text}"));
            return self.report(finding.label(span, format!("in {who}")));
        }
        let line = format!("{}: {who}{colon}{text}", directive.place);
        self.output.bytes += line.len();
        self.output.lines.push(line);
    }
}
