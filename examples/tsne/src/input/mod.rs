//! Reads points and labels from `.npy`, `.npz`, IDX and text files, gzipped or not. A file's
//! contents tell its format. `data.npz:x` names the array `x` of an archive.

mod dialect;
mod layout;
mod number;
mod table;

use std::collections::HashSet;
use std::fs::File;
use std::io::{BufRead as _, BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use encoding_rs::Encoding;
use flate2::bufread::MultiGzDecoder;
use tripod_examples::{Idx, files};
use tripod_npy::{Array, Dtype, Number, npz, product, tuple};

use crate::{Labels, Points};
pub use layout::{Header, TableOptions};
pub use number::Decimal;
use table::Table;

/// The largest file, once it is unzipped.
const MAX_BYTES: u64 = 8 << 30;

/// What the files hold.
#[derive(Debug)]
pub struct Input {
    /// The points.
    pub points: Points,
    /// Their labels, if there are any.
    pub labels: Option<Labels>,
    /// What the user should know of how the files were understood.
    pub notes: Vec<String>,
}

/// The points of all `inputs`, one file after another.
/// `labels` take the place of a table's own.
pub fn read(inputs: &[PathBuf], labels: &[PathBuf], options: &TableOptions) -> Result<Input> {
    let mut notes = Vec::new();
    let mut files: Vec<Rows> = Vec::new();
    for path in inputs {
        let rows = Rows::read(path, options, &mut notes).with_context(|| cannot_read(path))?;
        let wanted = files.first().unwrap_or(&rows).dimensions;
        ensure!(
            rows.dimensions == wanted,
            "the points of {} have {} coordinates, but those of {} have {wanted}",
            path.display(),
            rows.dimensions,
            inputs[0].display()
        );
        let mut names = files
            .first()
            .map_or(&[][..], Rows::names)
            .iter()
            .zip(rows.names());
        if let Some((first, own)) = names.find(|(a, b)| !a.eq_ignore_ascii_case(b)) {
            bail!(
                "{} has the column {} where {} has {}; give the files the same columns, in one order",
                path.display(),
                layout::quoted(own),
                inputs[0].display(),
                layout::quoted(first)
            );
        }
        files.push(rows);
    }
    let count = files.iter().map(|it| it.count).sum();
    let dimensions = files.first().map_or(0, |it| it.dimensions);
    let values = || files.iter().flat_map(|it| it.contents.values());
    let points = Points::new(count, dimensions, values);
    let points = points.with_context(|| format!("cannot embed {}", list(inputs)))?;

    let mut names = Vec::new();
    for path in labels {
        let lines_with_header = (labels.len() == 1).then_some(count + 1);
        let read = read_labels(path, lines_with_header, options, &mut notes);
        names.extend(read.with_context(|| cannot_read(path))?);
    }
    if labels.is_empty() {
        names.extend(files.into_iter().flat_map(|it| match it.contents {
            Contents::Table(table) => table.labels,
            _ => Vec::new(),
        }));
        if names.is_empty() {
            return Ok(Input {
                points,
                labels: None,
                notes,
            });
        }
    }
    ensure!(
        names.len() == count,
        "there are {count} points, but {} labels in {}; give one label for each point",
        names.len(),
        list(if labels.is_empty() { inputs } else { labels })
    );
    let labels = Labels::new(&names);
    notes.extend(lone_label(&labels));
    Ok(Input {
        points,
        labels: Some(labels),
        notes,
    })
}

/// Among large classes, one of a single point is often a typing error.
fn lone_label(labels: &Labels) -> Option<String> {
    let mut sizes = vec![0; labels.names.len()];
    labels.classes.iter().for_each(|&class| sizes[class] += 1);
    let lone = sizes.iter().position(|&size| size == 1)?;
    let name = layout::quoted(&labels.names[lone]);
    (4 * sizes.len() <= labels.classes.len())
        .then(|| format!("warning: only one point has the label {name}, which may be misspelt"))
}

fn cannot_read(path: &Path) -> String {
    format!("cannot read {}", path.display())
}

fn list(paths: &[PathBuf]) -> String {
    Vec::from_iter(paths.iter().map(|it| it.display().to_string())).join(" and ")
}

/// One file's points.
struct Rows {
    count: usize,
    dimensions: usize,
    contents: Contents,
}

impl Rows {
    fn names(&self) -> &[String] {
        match &self.contents {
            Contents::Table(table) => &table.names,
            _ => &[],
        }
    }

    fn read(path: &Path, options: &TableOptions, notes: &mut Vec<String>) -> Result<Self> {
        let contents = match Decoded::read(path, options)? {
            Decoded::Array(array) => array,
            Decoded::Text { text, warning } => {
                // Text in the wrong encoding may be why a column or a number is not understood.
                let table = Table::parse(&text, options, notes).map_err(|error| match &warning {
                    Some(warning) => anyhow!("{error:#}\n{warning}"),
                    None => error,
                });
                notes.extend(warning);
                Contents::Table(table?)
            }
        };
        let is_table = matches!(contents, Contents::Table(_));
        ensure!(
            is_table || options.label_column.is_none() && options.ignore_column.is_empty(),
            "it is an array, and --label-column and --ignore-column are for CSV; use --labels"
        );
        let shape = contents.shape()?;
        let [count, item @ ..] = &shape[..] else {
            bail!("it holds one number; save an array with a row for each point");
        };
        ensure!(
            product(&shape) > 0,
            "it holds no values: its shape is {}",
            tuple(&shape)
        );
        Ok(Self {
            count: *count,
            dimensions: product(item),
            contents,
        })
    }
}

/// Arrays stay as compact as they are in their files.
enum Contents {
    Npy(Vec<u8>),
    Idx(Idx),
    Table(Table),
}

/// A file before its text, if it has any, is parsed.
enum Decoded {
    Array(Contents),
    Text {
        /// Its lines end in `\n`.
        text: String,
        /// For the user, if some bytes were not text.
        warning: Option<String>,
    },
}

impl Decoded {
    fn read(path: &Path, options: &TableOptions) -> Result<Self> {
        let (file, name) = npz::split_name(path);
        let bytes = gunzip(File::open(&file)?)?;
        if name.is_some() || bytes.starts_with(npz::MAGIC) {
            return match npz::extract(&bytes, name.as_deref(), MAX_BYTES) {
                Ok(array) => Ok(Self::Array(Contents::Npy(array))),
                Err(error) if files::extension(&file) == "npz" => Err(error),
                Err(error) => bail!("{error}; if it is a workbook, save it as .npy or CSV"),
            };
        }
        match bytes[..] {
            [] => bail!("it is empty"),
            [0, 0, ..] => Ok(Self::Array(Contents::Idx(Idx::read(&bytes[..])?))),
            _ if bytes.starts_with(tripod_npy::MAGIC) => Ok(Self::Array(Contents::Npy(bytes))),
            _ => Self::text(path, &bytes, options.encoding.unwrap_or(encoding_rs::UTF_8)),
        }
    }

    /// A byte-order mark overrides `encoding`.
    fn text(path: &Path, bytes: &[u8], encoding: &'static Encoding) -> Result<Self> {
        let (text, encoding, has_errors) = encoding.decode(bytes);
        ensure!(
            !text.contains('\0'),
            "it is not a .npy, IDX or text file; save text as UTF-8"
        );
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let is_damaged = |line: &str| has_errors && line.contains(char::REPLACEMENT_CHARACTER);
        let warning = text.lines().position(is_damaged).map(|index| {
            format!(
                "warning: line {} of {} is not {}, so letters are lost and labels may merge; name \
                 the file's encoding, as in --encoding windows-1252",
                index + 1,
                path.display(),
                encoding.name()
            )
        });
        Ok(Self::Text { text, warning })
    }
}

impl Contents {
    fn shape(&self) -> Result<Vec<usize>> {
        Ok(match self {
            Self::Npy(bytes) => {
                let array = Array::parse(bytes)?;
                let fields = matches!(array.dtype, Dtype::Record(_)).then(|| array.dtype.numbers());
                array.shape.into_iter().chain(fields).collect()
            }
            Self::Idx(idx) => idx.shape().to_vec(),
            Self::Table(table) => vec![table.values.len() / table.dimensions, table.dimensions],
        })
    }

    /// In row-major order. There are none if [`Self::shape`] fails.
    fn values(&self) -> Box<dyn Iterator<Item = f64> + '_> {
        match self {
            Self::Npy(bytes) => {
                let arrays = Array::parse(bytes).into_iter();
                Box::new(arrays.flat_map(|it| it.iter()).map(Number::to_f64))
            }
            Self::Idx(idx) => Box::new(idx.values().map(f64::from)),
            Self::Table(table) => Box::new(table.values.iter().copied()),
        }
    }
}

fn gunzip(file: File) -> Result<Vec<u8>> {
    let too_large = || format!("it is larger than the limit of {} GiB", MAX_BYTES >> 30);
    ensure!(file.metadata()?.len() <= MAX_BYTES, too_large());
    let mut file = BufReader::new(file);
    let file: Box<dyn Read> = match file.fill_buf()?.starts_with(&[0x1f, 0x8b]) {
        true => Box::new(MultiGzDecoder::new(file)),
        false => Box::new(file),
    };
    let mut bytes = Vec::new();
    file.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MAX_BYTES, too_large());
    Ok(bytes)
}

/// A text file has a label on each line, and a header if it has `lines_with_header` lines.
fn read_labels(
    path: &Path,
    lines_with_header: Option<usize>,
    options: &TableOptions,
    notes: &mut Vec<String>,
) -> Result<Vec<String>> {
    let text = match Decoded::read(path, options)? {
        Decoded::Text { text, warning } => {
            notes.extend(warning);
            text
        }
        Decoded::Array(array) => {
            let shape = array.shape()?;
            ensure!(
                shape.iter().filter(|&&length| length != 1).count() <= 1,
                "its shape is {}; labels are one number for each point",
                tuple(&shape)
            );
            return Ok(array.values().map(|it| it.to_string()).collect());
        }
    };
    let unquote = |line: &str| match line.strip_prefix('"').and_then(|it| it.strip_suffix('"')) {
        Some(inside) => inside.replace("\"\"", "\""),
        None => line.to_owned(),
    };
    let lines = Vec::from_iter(text.lines().filter(|it| !it.trim().is_empty()));
    let mut labels = Vec::from_iter(
        without_index(lines)?
            .into_iter()
            .map(str::trim)
            .map(unquote),
    );
    // A header is not repeated below. A file that is just one label too long repeats its first line.
    let has_header = (Some(labels.len()) == lines_with_header && !labels[1..].contains(&labels[0]))
        || labels.first().is_some_and(|it| layout::names_labels(it));
    labels.drain(..usize::from(has_header));
    Ok(labels)
}

/// pandas and R write each row's number before its label, which would make every line a class.
fn without_index(lines: Vec<&str>) -> Result<Vec<&str>> {
    let is_everywhere = |&it: &char| lines.iter().all(|line| line.contains(it));
    let are_distinct = HashSet::<_>::from_iter(&lines).len() == lines.len();
    let Some(delimiter) = ['\t', ';', ',']
        .into_iter()
        .find(is_everywhere)
        .filter(|_| are_distinct)
    else {
        return Ok(lines);
    };
    let rest = Vec::from_iter(
        lines
            .iter()
            .filter_map(|it| Some(it.split_once(delimiter)?.1)),
    );
    ensure!(
        HashSet::<_>::from_iter(&rest).len() < rest.len()
            && !rest.iter().all(|it| it.contains(delimiter)),
        "it has several columns; save the labels alone, or after one column of row names"
    );
    Ok(rest)
}
