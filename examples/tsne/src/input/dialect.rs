//! Cuts text into rows and cells, by whichever delimiter it uses.

use std::borrow::Cow;

use anyhow::{Result, bail};
use csv::{ReaderBuilder, StringRecord};

use super::number::is_number;

/// The rows that tell a file's delimiter and which of its columns hold numbers.
pub(super) const SAMPLE_ROWS: usize = 200;

pub(super) struct Sheet<'a> {
    text: Cow<'a, str>,
    pub delimiter: u8,
}

/// A row that is not blank.
pub(super) struct Row(StringRecord);

impl Row {
    /// Empty beyond the row's end.
    pub fn cell(&self, column: usize) -> &str {
        self.0.get(column).map_or("", str::trim)
    }

    /// Without the empty cells at its end.
    pub fn width(&self) -> usize {
        let last = (0..self.0.len()).rfind(|&column| !self.cell(column).is_empty());
        last.map_or(0, |last| last + 1)
    }

    pub fn cells(&self) -> impl Iterator<Item = &str> {
        self.0.iter().take(self.width()).map(str::trim)
    }

    /// With the empty cells at its end.
    pub fn written_width(&self) -> usize {
        self.0.len()
    }
}

impl<'a> Sheet<'a> {
    /// Takes the delimiter that makes the largest share of the cells numbers, so `1,5;2,5` is two
    /// cells and not three. Lines end in `\n`.
    pub fn new(text: &'a str) -> Self {
        let end = text.match_indices('\n').nth(SAMPLE_ROWS);
        let sample = &text[..end.map_or(text.len(), |(at, _)| at)];
        let mut best = (0.0, b',');
        for delimiter in *b"\t;|, " {
            let share = Sheet::with(sample, delimiter).share_of_numbers();
            // Between tabs, spaces are part of the cells.
            if share > best.0 && (delimiter, best.1) != (b' ', b'\t') {
                best = (share, delimiter);
            }
        }
        Self::with(text, best.1)
    }

    fn with(text: &'a str, delimiter: u8) -> Self {
        let squeeze = |line: &str| match &Vec::from_iter(line.split_ascii_whitespace())[..] {
            // As with other delimiters, a comment's mark is a part of its first cell.
            ["#", first, rest @ ..] => {
                format!("\"# {}\" {}\n", first.replace('"', ""), rest.join(" "))
            }
            words => words.join(" ") + "\n",
        };
        let text = match delimiter {
            b' ' => text.lines().map(squeeze).collect(),
            _ => text.into(),
        };
        Self { text, delimiter }
    }

    /// Zero unless most rows have several cells.
    fn share_of_numbers(&self) -> f64 {
        let (mut rows, mut cut, mut cells, mut numbers) = (0, 0, 0, 0);
        for row in self.rows() {
            rows += 1;
            if row.written_width() > 1 {
                cut += 1;
                cells += row.width();
                numbers += row.cells().filter(|it| is_number(it)).count();
            }
        }
        match 2 * cut > rows {
            true => numbers as f64 / cells as f64,
            false => 0.0,
        }
    }

    pub fn rows(&self) -> impl Iterator<Item = Row> {
        let reader = ReaderBuilder::new()
            .delimiter(self.delimiter)
            .has_headers(false)
            .flexible(true)
            .from_reader(self.text.as_bytes());
        // Text in memory, with rows of any length, gives no errors.
        let rows = reader.into_records().flatten().map(Row);
        rows.filter(|row| row.width() > 0)
    }

    /// Refuses a stray quote, which makes one cell of all up to the next quote. Unlike a cell of several
    /// lines, its first line completes the row, and the rest has a number and reaches its column again.
    pub fn check_quotes(&self) -> Result<()> {
        let (gap, mut previous) = (char::from(self.delimiter), None);
        for row in self.rows() {
            let width = previous.replace(row.0.len()).unwrap_or(row.0.len());
            let is_stray = |(column, cell): (usize, &str)| {
                cell.split_once('\n').is_some_and(|(first, rest)| {
                    column + first.split(gap).count() == width
                        && rest.matches(gap).count() >= column
                        && cell.split([gap, '\n']).any(|it| is_number(it.trim()))
                })
            };
            if row.0.iter().enumerate().any(is_stray) {
                let number = self.number_of(&row);
                bail!("row {number} opens a quote that takes in the next rows; close or remove it");
            }
        }
        Ok(())
    }

    /// The row's line in the file, from 1.
    pub fn number_of(&self, row: &Row) -> usize {
        let (line, start) = row.0.position().map_or((1, 0), |it| (it.line(), it.byte()));
        let blank = self.text.as_bytes()[start as usize..].iter();
        line as usize + blank.take_while(|&&it| it == b'\n').count()
    }
}
