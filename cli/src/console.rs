//! Standard output and standard error. `println!` would panic on a closed pipe.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write as _};

use anyhow::{Context as _, Result};
use serde::Serialize;

/// Prints a result. A closed pipe, as after `| head`, is not an error.
pub fn line(text: impl Display) -> Result<()> {
    match writeln!(io::stdout(), "{text}") {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome.context("cannot write to standard output"),
    }
}

pub fn json(value: &impl Serialize) -> Result<()> {
    line(serde_json::to_string_pretty(value)?)
}

/// Prints rows with their columns lined up.
pub fn table(rows: &[Vec<String>]) -> Result<()> {
    let width = |column: usize| {
        let cells = rows.iter().filter_map(|row| row.get(column));
        cells.map(|cell| cell.chars().count()).max().unwrap_or(0)
    };
    rows.iter().try_for_each(|row| {
        let pad = |(column, cell)| format!("{cell:0$}  ", width(column));
        let padded: String = row.iter().enumerate().map(pad).collect();
        line(padded.trim_end())
    })
}

pub fn note(text: impl Display) {
    let _ = writeln!(io::stderr(), "note: {text}");
}

/// Prints on standard error, with no prefix.
pub fn report(text: impl Display) {
    let _ = writeln!(io::stderr(), "{text}");
}

pub fn error(error: &anyhow::Error) {
    let _ = writeln!(io::stderr(), "error: {error:#}");
}

/// A bar on standard error, if that is a terminal and `is_shown`.
pub fn bar(length: u64, is_shown: bool) -> indicatif::ProgressBar {
    match is_shown {
        true => indicatif::ProgressBar::new(length),
        false => indicatif::ProgressBar::hidden(),
    }
}
