//! CSV, TSV and columns between spaces. What is unclear is an error that names the row.

use std::path::Path;

use anyhow::{Result, bail, ensure};

use super::dialect::{Row, Sheet};
use super::layout::{Layout, TableOptions, quoted};
use super::number::{Decimal, is, is_missing, is_number};

/// What a spreadsheet's last row may be called.
const TOTALS: &[&str] = &["total", "totals", "grand total", "sum", "mean", "average"];
const FILL_IN: &str = "fill it in, or use --drop-incomplete";

pub(super) struct Table {
    pub values: Vec<f64>,
    pub dimensions: usize,
    /// The header's name for each coordinate, or none.
    pub names: Vec<String>,
    /// One for each row, even a dropped one, or none.
    pub labels: Vec<String>,
    /// For each row of data, whether `--drop-incomplete` kept it.
    pub is_kept: Vec<bool>,
}

impl Table {
    pub fn parse(
        path: &Path,
        text: &str,
        options: &TableOptions,
        notes: &mut Vec<String>,
    ) -> Result<Self> {
        let sheet = Sheet::new(text);
        sheet.check_quotes()?;
        let layout = Layout::of(&sheet, options, notes)?;
        let reader = Reader { sheet, layout };
        let decimal = options.decimal.map_or_else(|| reader.decimal(), Ok)?;

        let (mut values, mut labels, mut last) = (Vec::new(), Vec::new(), None);
        let (mut is_kept, mut dropped) = (Vec::new(), Vec::new());
        for row in reader.rows() {
            labels.extend(reader.layout.label.map(|it| row.cell(it).to_owned()));
            let is_dropped = options.drop_incomplete && reader.is_incomplete(&row);
            is_kept.push(!is_dropped);
            if is_dropped {
                dropped.push(reader.sheet.number_of(&row).to_string());
                continue;
            }
            reader.check_width(&row)?;
            for &column in &reader.layout.coordinates {
                values.push(reader.value(&row, column, decimal)?);
            }
            last = Some(row);
        }
        if let Some(last) = last {
            reader.check_last(&last, &labels)?;
        }
        if !dropped.is_empty() {
            let (path, rows) = (path.display(), dropped.join(", "));
            notes.push(format!("skipped the incomplete rows of {path}: {rows}"));
        }
        let (names, coordinates) = (&reader.layout.names, &reader.layout.coordinates);
        Ok(Self {
            names: Vec::from_iter(coordinates.iter().filter_map(|&it| names.get(it).cloned())),
            values,
            dimensions: coordinates.len(),
            labels,
            is_kept,
        })
    }
}

struct Reader<'a> {
    sheet: Sheet<'a>,
    layout: Layout,
}

impl Reader<'_> {
    /// Files that were joined have their header more than once.
    fn rows(&self) -> impl Iterator<Item = Row> {
        let is_header = |row: &Row| row.cells().eq(&self.layout.names);
        let rows = self.sheet.rows().skip(self.layout.skipped);
        rows.filter(move |row| !is_header(row))
    }

    fn place(&self, row: &Row, column: usize) -> String {
        let (number, column) = (self.sheet.number_of(row), self.layout.describe(column));
        format!("row {number}, {column}")
    }

    /// The decimal mark, from the first value that parses with only one of the two.
    fn decimal(&self) -> Result<Decimal> {
        let mut unclear = None;
        for row in self.rows() {
            for &column in &self.layout.coordinates {
                let cell = row.cell(column);
                if !cell.contains(['.', ',']) {
                    continue;
                }
                match [Decimal::Point, Decimal::Comma].map(|mark| mark.parse(cell)) {
                    [Some(_), None] => return Ok(Decimal::Point),
                    [None, Some(_)] => return Ok(Decimal::Comma),
                    // Locales that separate cells with semicolons use a point to group thousands.
                    [Some(_), Some(_)] if cell.contains(',') || self.sheet.delimiter == b';' => {
                        unclear.get_or_insert_with(|| (self.place(&row, column), quoted(cell)));
                    }
                    _ => {}
                }
            }
        }
        let Some((place, cell)) = unclear else {
            return Ok(Decimal::Point);
        };
        bail!(
            "{place}: {cell} may have thousands or a fraction; say which mark starts the fraction \
             with --decimal point or --decimal comma"
        )
    }

    fn is_incomplete(&self, row: &Row) -> bool {
        let is_unlabelled = self.layout.label.is_some_and(|it| row.cell(it).is_empty());
        is_unlabelled || (self.layout.coordinates.iter()).any(|&it| is_missing(row.cell(it)))
    }

    fn check_width(&self, row: &Row) -> Result<()> {
        let wanted = self.layout.width;
        let found = row.width().max(row.written_width().min(wanted));
        let is_whole = found <= wanted && self.layout.coordinates.last() < Some(&found);
        ensure!(
            is_whole,
            "row {}, which starts {}, has {found} column{}, not {wanted}; mend or remove it",
            self.sheet.number_of(row),
            quoted(row.cell(0)),
            if found == 1 { "" } else { "s" }
        );
        Ok(())
    }

    fn value(&self, row: &Row, column: usize, decimal: Decimal) -> Result<f64> {
        let (cell, place) = (row.cell(column), || self.place(row, column));
        let problem = match decimal.parse(cell) {
            Some(value) if value.is_finite() => return Ok(value),
            _ if cell.is_empty() => bail!("{}: the cell is empty; {FILL_IN}", place()),
            _ if is_missing(cell) => &format!("is a missing value; {FILL_IN}"),
            Some(_) => "is infinite; mend it, or remove the row",
            None if is_number(cell) => "has another decimal mark than the other values; use one",
            None => "is not a number; mend it, or use --label-column, --ignore-column or --header",
        };
        bail!("{}: {} {problem}", place(), quoted(cell))
    }

    /// Refuses a row of totals at the end, which would otherwise be read as a point.
    fn check_last(&self, row: &Row, labels: &[String]) -> Result<()> {
        let is_alone = |cell: &str| labels.iter().filter(|it| *it == cell).count() < 2;
        let is_total = |cell: &&str| TOTALS.iter().any(is(cell)) && is_alone(cell);
        if let Some(name) = row.cells().find(is_total).map(quoted) {
            let number = self.sheet.number_of(row);
            bail!("row {number}, {name}, sums up the others; remove it");
        }
        Ok(())
    }
}
