//! Wavefront OBJ files, and the MTL files and textures that they name.

mod colours;
mod materials;
mod mtl;
mod search;
mod writing;

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail, ensure};
use tripod_examples::files;
use tripod_examples::text::Encoding;

use crate::{Appearance, Mesh, Point, polygon};
use colours::Colours;
pub use writing::{write, write_textured};

const MAX_BYTES: u64 = 1 << 30;
const MAX_CORNERS: usize = 10_000;

/// A mesh with its colours.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Model {
    /// Its shape.
    pub mesh: Mesh,
    /// As much of its colours as could be read.
    pub appearance: Appearance,
    /// What could not, such as a missing texture. Each names its file.
    pub warnings: Vec<String>,
    /// The MTL files and textures that were read.
    pub files: Vec<PathBuf>,
}

/// Reads a file's shape, and opens no other file. Polygons become triangles.
pub fn read(path: &Path) -> Result<Mesh> {
    Ok(read_records(path, &mut None)?.0)
}

/// Reads a file with its colours and textures. Only a fault in the shape is an error.
pub fn read_model(path: &Path) -> Result<Model> {
    let mut encoding = None;
    let (mesh, colours) = read_records(path, &mut encoding)?;
    Ok(materials::load(path, mesh, colours, encoding))
}

/// Reads the shape in the text of a file. An error names its line.
pub fn parse(text: &str) -> Result<Mesh> {
    Ok(parse_records(text)?.0)
}

fn read_records(path: &Path, encoding: &mut Option<&'static Encoding>) -> Result<(Mesh, Colours)> {
    let text = files::read_related_text(path, MAX_BYTES, encoding)?;
    parse_records(&text).with_context(|| format!("cannot read {} as an OBJ file", path.display()))
}

fn parse_records(text: &str) -> Result<(Mesh, Colours)> {
    let mut reader = Reader::default();
    let (mut joined, mut first_line) = (String::new(), 1);
    // The empty line at the end finishes a record that ends in a backslash.
    for (line, number) in lines(text).chain([""]).zip(1..) {
        if joined.is_empty() {
            reader.colours.whole_line(line);
        }
        let line = line.split('#').next().unwrap_or_default().trim_end();
        // Only `v` and `f` continue on the next line, since a material's path may end in a backslash.
        let may_continue =
            || !joined.is_empty() || matches!(line.split_whitespace().next(), Some("v" | "f"));
        if let Some(part) = line.strip_suffix('\\').filter(|_| may_continue()) {
            joined.extend([part, " "]);
            continue;
        }
        joined += line;
        let record = reader.record(&joined, first_line);
        record.with_context(|| format!("line {first_line}"))?;
        joined.clear();
        first_line = number + 1;
    }
    reader.finish()
}

fn lines(text: &str) -> impl Iterator<Item = &str> {
    let lines = text.lines();
    lines.flat_map(|line| line.trim_end_matches('\r').split('\r'))
}

/// A record's keyword, and the rest of it. That may be a name with spaces or a `#`, such as
/// `Material #25`, so only a `#` between spaces starts a comment.
fn keyword_and_rest(line: &str) -> (&str, &str) {
    let line = line.trim_start_matches('\u{feff}').trim();
    let comment = line
        .as_bytes()
        .windows(3)
        .position(|it| matches!(it, [b' ' | b'\t', b'#', b' ' | b'\t']));
    let line = &line[..comment.unwrap_or(line.len())];
    let (keyword, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    (keyword, rest.trim())
}

#[derive(Default)]
struct Reader {
    vertices: Vec<Point>,
    /// Of all the polygons, one after another.
    corners: Vec<u32>,
    /// Each polygon's line and number of corners. A face may come before its vertices.
    polygons: Vec<(usize, usize)>,
    colours: Colours,
}

impl Reader {
    fn record(&mut self, record: &str, line: usize) -> Result<()> {
        // Joining files leaves byte-order marks in the middle.
        let mut words = record.trim_start_matches('\u{feff}').split_whitespace();
        match words.next() {
            Some("v") => {
                let mut next = || coordinate(words.next().context("a vertex needs x, y and z")?);
                self.vertices.push([next()?, next()?, next()?]);
                self.colours.vertex(words, line);
            }
            Some("vt") => self.colours.uv(words, line),
            Some("f") => {
                let before = self.corners.len();
                for word in words {
                    self.corners.push(self.index(word)?);
                    self.colours.corner(word);
                }
                let count = self.corners.len() - before;
                ensure!(
                    count <= MAX_CORNERS,
                    "a face has {count} corners, and the limit is {MAX_CORNERS}; export it as triangles"
                );
                self.polygons.push((line, count));
                self.colours.end_polygon();
            }
            _ => {}
        }
        Ok(())
    }

    /// From `v`, `v/vt`, `v//vn` or `v/vt/vn`.
    fn index(&self, word: &str) -> Result<u32> {
        let first = word.split('/').next().unwrap_or_default();
        let Ok(index) = first.parse::<i32>() else {
            bail!("`{word:.40}` is not a vertex index");
        };
        let count = self.vertices.len() as u32;
        match index {
            0 => bail!("vertex index 0 does not exist, since indexes start at 1"),
            1.. => Ok(index.unsigned_abs() - 1),
            _ => count.checked_add_signed(index).with_context(|| {
                format!("vertex index {index} goes back past the {count} vertices so far")
            }),
        }
    }

    fn finish(mut self) -> Result<(Mesh, Colours)> {
        let (vertices, mut faces, mut first) = (self.vertices, Vec::new(), 0);
        let (mut points, mut triangles) = (Vec::new(), Vec::new());
        for (number, (line, count)) in self.polygons.into_iter().enumerate() {
            let polygon = &self.corners[first..first + count];
            if let Some(index) = polygon.iter().find(|&&it| it as usize >= vertices.len()) {
                let (index, count) = (index + 1, vertices.len());
                bail!("line {line}: vertex index {index} is past the file's {count} vertices");
            }
            points.clear();
            points.extend(polygon.iter().map(|&it| vertices[it as usize]));
            polygon::triangulate(&points, &mut triangles);
            for corners in triangles.drain(..) {
                faces.push(corners.map(|it| polygon[it]));
                self.colours
                    .face(number, corners.map(|it| first + it), line);
            }
            first += count;
        }
        ensure!(
            !faces.is_empty(),
            "it has no faces (`f` lines); export the model as a polygon mesh"
        );
        Ok((Mesh { vertices, faces }, self.colours))
    }
}

fn coordinate(word: &str) -> Result<f64> {
    match word.parse::<f64>() {
        Ok(number) if number.abs() <= f32::MAX.into() => Ok(number),
        Ok(_) => bail!("the coordinate `{word:.40}` is not finite, or is too large"),
        Err(_) if word.contains(',') => {
            bail!("`{word:.40}` is not a number; write it with a decimal point and no comma")
        }
        Err(_) => bail!("`{word:.40}` is not a number"),
    }
}
