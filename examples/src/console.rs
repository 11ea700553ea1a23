//! Results go to standard output, and everything else to standard error.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write as _};

use anyhow::{Context as _, Result};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// Prints a result. A closed pipe, as after `| head`, is not an error.
pub fn print(line: impl Display) -> Result<()> {
    match writeln!(io::stdout(), "{line}") {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome.context("cannot write to standard output"),
    }
}

/// Prints a remark on standard error. While a bar is shown, call it inside `bar.suspend`.
pub fn note(line: impl Display) {
    let _ = writeln!(io::stderr(), "{line}");
}

/// A bar on standard error, if that is a terminal. It is cleared when it is dropped.
pub fn progress(what: &str, steps: usize) -> ProgressBar {
    let template = "{prefix} [{bar:30}] {pos}/{len}, {eta} left  {wide_msg}";
    let style = ProgressStyle::with_template(template).expect("the template is valid");
    ProgressBar::new(steps as u64)
        .with_style(style.progress_chars("=> "))
        .with_prefix(what.to_owned())
        .with_finish(ProgressFinish::AndClear)
}
