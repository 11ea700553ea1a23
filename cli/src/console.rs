//! Tables, notes and progress bars, beside the plain output that the doctor has too.

use std::fmt::Display;

use anyhow::Result;
pub use tripod_doctor::console::{exit_status, json, line, report};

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
    report(format_args!("note: {text}"));
}

/// A bar on standard error, if that is a terminal and `is_shown`.
pub fn bar(length: u64, is_shown: bool) -> indicatif::ProgressBar {
    match is_shown {
        true => indicatif::ProgressBar::new(length),
        false => indicatif::ProgressBar::hidden(),
    }
}
