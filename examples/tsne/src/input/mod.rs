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

use anyhow::{Context as _, Result, bail, ensure};
use flate2::bufread::MultiGzDecoder;
use tripod_examples::{Idx, files, text};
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
        let mut names = files.iter().take(1).flat_map(Rows::names).zip(rows.names());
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

    // A dropped row has a label too, until all are counted.
    let (mut names, mut is_kept) = (Vec::new(), Vec::new());
    for file in files {
        if let Contents::Table(table) = file.contents {
            names.extend(table.labels.into_iter().filter(|_| labels.is_empty()));
            is_kept.extend(table.is_kept);
        } else {
            is_kept.extend(vec![true; file.count]);
        }
    }
    let count = is_kept.len();
    for path in labels {
        let due = (labels.len() == 1).then_some(count);
        let read = read_labels(path, due, options, &mut notes);
        names.extend(read.with_context(|| cannot_read(path))?);
    }
    ensure!(
        names.len() == count || names.is_empty() && labels.is_empty(),
        "there are {count} points, but {} labels in {}; give one label for each point",
        names.len(),
        list(if labels.is_empty() { inputs } else { labels })
    );
    let mut is_kept = is_kept.into_iter();
    names.retain(|_| is_kept.next() == Some(true));
    let labels = (!names.is_empty()).then(|| Labels::new(&names));
    notes.extend(labels.as_ref().and_then(lone_label));
    Ok(Input {
        points,
        labels,
        notes,
    })
}

/// Among large classes, one of a single point is often a typing error, or a header.
fn lone_label(labels: &Labels) -> Option<String> {
    let mut sizes = vec![0; labels.names.len()];
    labels.classes.iter().for_each(|&class| sizes[class] += 1);
    let lone = (0..sizes.len()).find(|&it| sizes[it] == 1 && labels.names[it] != "(none)")?;
    let name = layout::quoted(&labels.names[lone]);
    let cause = ["misspelt", "a header"][usize::from(lone == labels.classes[0])];
    (4 * sizes.len() <= labels.classes.len())
        .then(|| format!("warning: only one point has the label {name}, which may be {cause}"))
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
        let contents = match Decoded::read(path, options, notes)? {
            Decoded::Array(array) => array,
            Decoded::Text(text) => match Table::parse(path, &text, options, notes) {
                Ok(table) => Contents::Table(table),
                Err(error) => {
                    // A note that names a flag tells of a guess, which may be the cause.
                    notes.retain(|it| it.contains(" --"));
                    bail!([&[error.to_string()], &notes[..]].concat().join("\n"))
                }
            },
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
    /// Its lines end in `\n`.
    Text(String),
}

impl Decoded {
    fn read(path: &Path, options: &TableOptions, notes: &mut Vec<String>) -> Result<Self> {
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
            _ => {
                let remedy = "name its encoding, as in --encoding windows-1250";
                let (text, remark) = text::decode(path, &bytes, options.encoding, remedy);
                ensure!(
                    !text.contains('\0'),
                    "it is not a .npy, IDX or text file; save text as UTF-8"
                );
                notes.extend(remark);
                Ok(Self::Text(text.replace("\r\n", "\n").replace('\r', "\n")))
            }
        }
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

/// A text file has a label on each line, and perhaps a header. `due` is their number, if it is known.
fn read_labels(
    path: &Path,
    due: Option<usize>,
    options: &TableOptions,
    notes: &mut Vec<String>,
) -> Result<Vec<String>> {
    let text = match Decoded::read(path, options, notes)? {
        Decoded::Text(text) => text,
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
    // A header is not repeated below. A file that is just one label too long repeats its first line.
    let has_header = |lines: &[&str]| {
        lines.split_first().is_some_and(|(first, rest)| {
            let is_extra = Some(rest.len()) == due && !rest.contains(first);
            is_extra && !first.trim().is_empty() || layout::names_labels(&unquote(first.trim()))
        })
    };
    // Blank lines are missing labels if that gives each point a line.
    let mut lines = Vec::from_iter(text.trim_end().lines());
    let fits = Some(lines.len() - usize::from(has_header(&lines))) == due;
    lines.retain(|it| fits || !it.trim().is_empty());
    if let Some(index) = lines.iter().position(|it| it.trim().is_empty()) {
        let place = format!("line {} of --labels {}", index + 1, path.display());
        notes.push(format!(
            "warning: {place} is blank, so a point has no label"
        ));
    }
    let lines = without_index(lines)?;
    let labels = lines.iter().skip(has_header(&lines).into());
    Ok(labels.map(|it| unquote(it.trim())).collect())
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
