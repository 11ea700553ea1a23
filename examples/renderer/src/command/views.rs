//! The user's pictures, and the CSV file that gives their cameras.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use image::imageops::{self, FilterType};
use image::{DynamicImage, GrayImage, Rgba, RgbaImage};
use tripod_examples::{console, files, picture};

use super::values;
use crate::{Camera, Size, mask};

const COLUMNS: [&str; 4] = ["file", "distance", "elevation", "azimuth"];
const MAX_VIEWS: usize = 1000;

pub struct Pictures {
    pub cameras: Vec<Camera>,
    pub size: Size,
    /// One picture after another, from 0 to 1.
    pub coverage: Vec<f32>,
    /// The object, cut out of each picture, if colours were asked for.
    pub colours: Vec<RgbaImage>,
    pub files: Vec<PathBuf>,
}

/// Pictures with a side above `longest` are shrunk.
pub fn read(path: &Path, longest: u32, has_colours: bool) -> Result<Pictures> {
    let text = files::read_text(path, 1 << 20)?;
    let rows = parse(&text).with_context(|| format!("cannot read {}", path.display()))?;
    let (mut size, mut coverage) = (None, Vec::new());
    let (mut colours, mut files) = (Vec::new(), Vec::new());
    for (file, _) in &rows {
        let file = path.with_file_name("").join(file);
        let image = picture::read(&file)?;
        let mask = mask(&image, &file)?;
        let (width, height) = mask.dimensions();
        let scale = (f64::from(longest) / f64::from(width.max(height))).min(1.0);
        let shrunk = [width, height].map(|side| (f64::from(side) * scale).round().max(1.0) as u32);
        let [columns, rows] = *size.get_or_insert(shrunk);
        let stretch = f64::from(width) * f64::from(rows) / f64::from(height) / f64::from(columns);
        ensure!(
            shrunk == [columns, rows] || (stretch - 1.0).abs() < 0.01,
            "{} is {width} by {height}, but all the pictures must have the first one's proportions",
            file.display()
        );
        if has_colours {
            colours.push(cut_out(image, &mask, columns, rows));
        }
        files.push(file);
        let mask = imageops::resize(&mask, columns, rows, FilterType::Triangle);
        coverage.extend(mask.iter().map(|&it| f32::from(it) / 255.0));
    }
    let size = size.with_context(|| format!("{} lists no pictures", path.display()))?;
    Ok(Pictures {
        cameras: rows.into_iter().map(|(_, camera)| camera).collect(),
        size: size.map(|it| it as usize),
        coverage,
        colours,
        files,
    })
}

/// The object at a new size, with nothing of the background mixed into its edge.
fn cut_out(image: DynamicImage, mask: &GrayImage, width: u32, height: u32) -> RgbaImage {
    let mut image = image.into_rgba8();
    for (pixel, &alpha) in image.pixels_mut().zip(mask.iter()) {
        pixel.0 = [pixel[0], pixel[1], pixel[2], 255].map(|it| it & alpha);
    }
    let mut image = imageops::resize(&image, width, height, FilterType::Triangle);
    for Rgba([colour @ .., alpha]) in image.pixels_mut() {
        *colour = colour.map(|it| (255.0 * f32::from(it) / f32::from(*alpha)).round() as u8);
    }
    image
}

fn parse(text: &str) -> Result<Vec<(PathBuf, Camera)>> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    // The header is the first line that names the columns, and it shows the delimiter.
    let is_header = |line: &&str| COLUMNS.iter().all(|it| line.to_lowercase().contains(it));
    let Some((header, skipped)) = text.lines().zip(0..).find(|(line, _)| is_header(line)) else {
        bail!("it needs a header such as `{},fov`", COLUMNS.join(","));
    };
    let delimiter = b"\t;|,".iter().find(|it| header.as_bytes().contains(it));
    let delimiter = *delimiter.context("separate its columns with commas, semicolons or tabs")?;
    let table: String = text.split_inclusive('\n').skip(skipped).collect();
    let mut reader = csv::ReaderBuilder::new()
        .delimiter(delimiter)
        .flexible(true)
        .trim(csv::Trim::All)
        .from_reader(table.as_bytes());
    let names = Vec::from_iter(reader.headers()?.iter().map(str::to_lowercase));
    let is_known = |name: &str| COLUMNS.contains(&name) || name == "fov" || name.is_empty();
    if let Some(name) = COLUMNS
        .iter()
        .find(|&name| !names.iter().any(|it| it == name))
    {
        bail!("it has no column named just `{name}`");
    }
    // Other columns are ignored with a note, since one may be a misspelt `fov`.
    for name in names.iter().filter(|name| !is_known(name)) {
        console::note(format_args!(
            "ignoring the column `{name:.40}`, which is none of {} and fov",
            COLUMNS.join(", ")
        ));
    }

    let mut rows = Vec::new();
    for record in reader.records() {
        let record = record?;
        if record.iter().all(str::is_empty) || record[0].starts_with('#') {
            continue;
        }
        // The reader's position is before any blank lines that it then skipped.
        let position = record.position().context("a row has no position")?;
        let blanks = table
            .bytes()
            .skip(position.byte() as usize)
            .take_while(|&it| it == b'\n');
        let line = skipped + position.line() as usize + blanks.count();
        ensure!(
            record.iter().skip(names.len()).all(str::is_empty),
            "line {line} has more cells than the header"
        );
        let cell = |name: &str| record.get(names.iter().position(|it| it == name)?);
        let number = |name: &str, parse: fn(&str) -> Result<f64, String>| {
            let text = cell(name).unwrap_or_default();
            // A spreadsheet that writes decimal commas separates its cells with something else.
            let plain = if delimiter == b',' {
                text
            } else {
                &text.replace(',', ".")
            };
            parse(plain).map_err(|why| anyhow!("line {line}: the {name} is `{text:.40}`; {why}"))
        };
        let mut camera = Camera::new(
            number("distance", values::positive)?,
            number("elevation", values::number)?,
            number("azimuth", values::number)?,
        );
        if cell("fov").is_some_and(|it| !it.is_empty()) {
            camera.field_of_view = number("fov", values::field_of_view)?;
        }
        let file = cell("file").filter(|it| !it.is_empty());
        let file = file.with_context(|| format!("line {line} names no file"))?;
        rows.push((file.replace('\\', "/").into(), camera));
        ensure!(rows.len() <= MAX_VIEWS, "the limit is {MAX_VIEWS} pictures");
    }
    Ok(rows)
}
