//! Finds where a table's data starts, and what each of its columns is for.

use std::collections::HashSet;

use anyhow::{Context as _, Result, ensure};
use encoding_rs::Encoding;

use super::dialect::{Row, SAMPLE_ROWS, Sheet};
use super::number::{Decimal, is, is_missing, is_number, number};

const LABEL_NAMES: &[&str] = &["label", "labels", "class", "target", "category", "cluster"];
/// R and pandas write the row numbers under an empty name.
const INDEX_NAMES: &[&str] = &["", "id", "index"];

/// Whether a table has a row of names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Header {
    /// The first whole row has the columns' names, even if they are numbers
    Yes,
    /// The first whole row is a point
    No,
}

/// What a table does not make clear itself.
#[derive(clap::Args, Clone, Debug, Default)]
#[command(about = None, long_about = None, next_help_heading = "CSV and TSV")]
pub struct TableOptions {
    /// The column of labels, by name or by number from 1 [default: one named `label`, `class`,
    /// `target`, `category` or `cluster`, or else one of text]
    #[arg(long, value_name = "COLUMN")]
    pub label_column: Option<String>,
    /// A column to leave out; may be given again
    #[arg(long, value_name = "COLUMN")]
    pub ignore_column: Vec<String>,
    /// The decimal mark, if no value shows it
    #[arg(long)]
    pub decimal: Option<Decimal>,
    /// Whether there is a header, if its names could be values
    #[arg(long)]
    pub header: Option<Header>,
    /// Skip the rows that have an empty cell, or a coordinate such as NA
    #[arg(long)]
    pub drop_incomplete: bool,
    /// The encoding, such as windows-1250 [default: UTF-8, or else a guess]
    #[arg(long, value_name = "NAME", value_parser = tripod_examples::text::encoding)]
    pub encoding: Option<&'static Encoding>,
}

pub(super) fn names_labels(name: &str) -> bool {
    LABEL_NAMES.iter().any(is(name))
}

pub(super) struct Layout {
    /// The rows above the data.
    pub skipped: usize,
    /// The header, or nothing.
    pub names: Vec<String>,
    pub width: usize,
    pub coordinates: Vec<usize>,
    pub label: Option<usize>,
}

impl Layout {
    /// Adds to `notes` whatever it leaves out.
    pub fn of(sheet: &Sheet, options: &TableOptions, notes: &mut Vec<String>) -> Result<Self> {
        let sample = Vec::from_iter(sheet.rows().take(SAMPLE_ROWS));
        // Titles come first, so the second half of the sample is data.
        let body = &sample[sample.len() / 2..];
        let mut widths = Vec::from_iter(body.iter().map(Row::width));
        widths.sort_unstable();
        let width = *widths.get(widths.len() / 2).context("it has no rows")?;
        let is_numeric = |&column: &usize| {
            let cells = body.iter().map(|row| row.cell(column));
            let (numbers, text): (Vec<_>, Vec<_>) =
                (cells.filter(|it| !is_missing(it))).partition(|it| is_number(it));
            numbers.len() >= text.len()
        };
        let numeric = Vec::from_iter((0..width).filter(is_numeric));
        ensure!(
            !numeric.is_empty(),
            "no column holds numbers; give a row of numbers for each point"
        );

        let (skipped, names) = find_start(sheet, &sample, width, &numeric, options.header, notes)?;
        let mut layout = Self {
            skipped,
            width: width.max(names.len()),
            names,
            coordinates: Vec::new(),
            label: None,
        };
        let first = sample.get(skipped).context("it has no rows of numbers")?;
        // R leaves the column of row names out of the header.
        if layout.names.len() + 1 == width && width > 1 && first.width() == width {
            let row = sheet.number_of(first);
            ensure!(
                !numeric.contains(&0) || first.cell(0) == "1",
                "row {row} has {width} values, but the header has {} names",
                width - 1
            );
            layout.names.insert(0, String::new());
        }
        layout.choose_columns(&sample[skipped..], options, notes)?;
        Ok(layout)
    }

    fn choose_columns(
        &mut self,
        rows: &[Row],
        options: &TableOptions,
        notes: &mut Vec<String>,
    ) -> Result<()> {
        let ignored = options.ignore_column.iter().map(|it| self.find(it));
        let ignored = ignored.collect::<Result<Vec<_>>>()?;
        let is_blank = |column| rows.iter().all(|row| row.cell(column).is_empty());
        let is_used = |&column: &usize| {
            !(ignored.contains(&column) || self.name(column).is_empty() && is_blank(column))
        };
        let mut columns = Vec::from_iter((0..self.width).filter(is_used));

        let chosen = options.label_column.as_ref().map(|it| self.find(it));
        let is_named = |&column: &usize| names_labels(self.name(column));
        let mut label = (chosen.transpose()?).or_else(|| columns.iter().copied().find(is_named));
        let first = columns.first().copied();
        for index in columns.extract_if(.., |&mut it| {
            Some(it) != label && self.is_index(it, first, rows)
        }) {
            notes.push(format!("left out {}, an index", self.describe(index)));
        }
        // Amounts with units, dates and the like are neither coordinates nor labels.
        let is_text = |&column: &usize| {
            let cells = rows.iter().map(|row| row.cell(column));
            let cells = Vec::from_iter(cells.filter(|it| !is_missing(it)));
            let is_word = |cell: &&&str| cell.starts_with(char::is_alphabetic);
            2 * cells.iter().filter(is_word).count() > cells.len()
        };
        let text = Vec::from_iter(columns.iter().copied().filter(is_text));
        // The likeliest labels are a column with no empty cell and few distinct values.
        let unlikeliness = |&column: &usize| {
            let values = HashSet::<_>::from_iter(rows.iter().map(|row| row.cell(column)));
            (values.len() < 2, values.contains(""), values.len())
        };
        label = label.or_else(|| text.iter().copied().min_by_key(unlikeliness));
        for &column in text.iter().filter(|&&it| Some(it) != label) {
            let other = self.describe(column);
            notes.push(format!("left out {other}, which holds text"));
        }
        notes.extend(label.map(|it| format!("the labels are {}", self.describe(it))));
        columns.retain(|column| Some(*column) != label && !text.contains(column));
        ensure!(!columns.is_empty(), "no column is left for coordinates");
        for &column in columns.iter().filter(|&&it| self.may_be_ids(it, rows)) {
            let (name, flag) = (self.describe(column), column + 1);
            notes.push(format!(
                "warning: {name} may hold row numbers or IDs; if so, give --ignore-column {flag}"
            ));
        }
        (self.coordinates, self.label) = (columns, label);
        Ok(())
    }

    /// Whether the column is named like an index, and either comes first or holds distinct integers.
    fn is_index(&self, column: usize, first: Option<usize>, rows: &[Row]) -> bool {
        let name = self.name(column).to_lowercase();
        let is_named =
            INDEX_NAMES.contains(&&*name) || name.ends_with("_id") || name.ends_with(" id");
        let is_plausible = Some(column) == first || distinct_integers(column, rows).is_some();
        // pandas gives this name, with `.1` and so on, to each index that it saved and read again.
        name.starts_with("unnamed: 0") || !self.names.is_empty() && is_named && is_plausible
    }

    fn may_be_ids(&self, column: usize, rows: &[Row]) -> bool {
        let is_named = self.name(column).to_lowercase().ends_with("id");
        distinct_integers(column, rows)
            .is_some_and(|it| it.len() > 3 && (is_named || it.is_sorted()))
    }

    fn name(&self, column: usize) -> &str {
        self.names.get(column).map_or("", String::as_str)
    }

    /// For a message.
    pub fn describe(&self, column: usize) -> String {
        match self.name(column) {
            "" => format!("column {}", column + 1),
            name => format!("column {} ({})", column + 1, quoted(name)),
        }
    }

    /// The column with this name, or else with this number.
    fn find(&self, wanted: &str) -> Result<usize> {
        let named =
            |same: fn(&str, &str) -> bool| self.names.iter().position(|it| same(it, wanted.trim()));
        let numbered = || wanted.parse::<usize>().ok()?.checked_sub(1);
        let found = named(|a, b| a == b).or_else(|| named(str::eq_ignore_ascii_case));
        let found = found.or_else(numbered).filter(|&it| it < self.width);
        found.with_context(|| {
            format!(
                "it has no column `{wanted}`; give a name from its header, or a number from 1 to {}",
                self.width
            )
        })
    }
}

fn distinct_integers(column: usize, rows: &[Row]) -> Option<Vec<u64>> {
    let mut seen = HashSet::new();
    let new = |row: &Row| row.cell(column).parse().ok().filter(|&it| seen.insert(it));
    rows.iter().map(new).collect()
}

/// How many rows come before the data, and the header among them. A row that mixes numbers and
/// text is data, so that a typing error in the first point is reported and not skipped.
fn find_start(
    sheet: &Sheet,
    sample: &[Row],
    width: usize,
    numeric: &[usize],
    header: Option<Header>,
    notes: &mut Vec<String>,
) -> Result<(usize, Vec<String>)> {
    let mut names = Vec::new();
    for (index, row) in sample.iter().enumerate() {
        let cells = || numeric.iter().map(|&column| row.cell(column));
        let is_word = |cell: &str| !is_missing(cell) && !is_number(cell);
        let is_comment = row.cell(0).starts_with("# ") || row.cell(0).starts_with("sep=");
        let filled = row.cells().filter(|it| !it.is_empty()).count();
        let is_short = filled + 1 < width || (filled == 1 && width == 2 && !row.cell(0).is_empty());
        let is_above_header = row.width() < width
            && sample.get(index + 1).is_some_and(|next| {
                next.width() == width && next.cells().all(|it| it.is_empty() || is_word(it))
            });
        let is_short = is_short || is_above_header;
        let is_title = is_short && is_word(row.cell(0)) && names.is_empty();
        // pandas names columns 0, 1, 2 unless it is told otherwise.
        let numbers = Vec::from_iter(cells().filter(|it| is_number(it)));
        let counts =
            numbers.len() > 2 && (numbers.iter().zip(0..)).all(|(a, b)| a.parse() == Ok(b));
        let (has_words, below) = (cells().any(is_word), &sample[index + 1..]);
        let is_header = match header {
            Some(Header::Yes) if names.is_empty() => true,
            Some(Header::No) => false,
            _ if names.is_empty() && counts && (has_words || row.cell(0).is_empty()) => true,
            _ if names.is_empty() && !has_words && !is_title && !is_comment => {
                names_a_text_column(row, below) || counts && row.cells().any(names_labels)
            }
            _ => has_words && numbers.is_empty(),
        };
        if !(is_comment || is_title || is_header) {
            if header.is_none() && names.is_empty() && may_be_names(row, below, numeric) {
                notes.push(format!(
                    "warning: row {} is read as a point, but may be a header; say which with \
                     --header yes or --header no",
                    sheet.number_of(row)
                ));
            }
            return Ok((index, names));
        }
        if is_header && !is_short && names.is_empty() && (!is_comment || filled == width) {
            let plain = |name: &str| name.trim_start_matches("# ").to_owned();
            names = row.cells().map(plain).collect();
        } else {
            let (number, start) = (sheet.number_of(row), quoted(row.cell(0)));
            notes.push(format!("skipped row {number}, which starts {start}"));
        }
    }
    Ok((sample.len(), names))
}

/// Whether a cell such as `label` shows that the numbers beside it are names too.
fn names_a_text_column(row: &Row, below: &[Row]) -> bool {
    row.cells().enumerate().any(|(column, cell)| {
        (names_labels(cell) || ["id", "index", "name", "sample"].iter().any(is(cell)))
            && below.iter().all(|it| it.cell(column) != cell)
    })
}

/// Whether the numbers could be years, wavelengths or the like: they are whole and in order, or
/// either of these as few other rows are, or each lies outside the range of its column.
fn may_be_names(row: &Row, below: &[Row], numeric: &[usize]) -> bool {
    let values = |row: &Row| Vec::from_iter(numeric.iter().map(|&it| number(row.cell(it))));
    let (own, below) = (values(row), Vec::from_iter(below.iter().map(values)));
    let is_whole = |it: &[Option<f64>]| it.iter().flatten().all(|it| it.fract() == 0.0);
    let is_ordered =
        |it: &[Option<f64>]| it.is_sorted_by(|a, b| a < b) || it.is_sorted_by(|a, b| a > b);
    let is_rare = |test: fn(&[Option<f64>]) -> bool| {
        test(&own) && 10 * below.iter().filter(|it| test(it)).count() < below.len()
    };
    let is_outside = |at: usize| {
        below.iter().all(|it| it[at] < own[at]) || below.iter().all(|it| it[at] > own[at])
    };
    let stands_out = is_rare(is_whole) || is_rare(is_ordered) || (0..own.len()).all(is_outside);
    stands_out || is_whole(&own) && is_ordered(&own)
}

/// A cell for a message: on one line, and not too long.
pub(super) fn quoted(cell: &str) -> String {
    let printable = |it: char| if it.is_control() { ' ' } else { it };
    let start = String::from_iter(cell.chars().take(40).map(printable));
    let more = cell.chars().nth(40).map_or("", |_| "...");
    format!("`{start}{more}`")
}
