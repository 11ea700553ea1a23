//! Wavefront OBJ files. Only positions and faces matter here, so materials are never looked for.

use std::fmt::Write as _;
use std::path::Path;

use anyhow::{Context as _, Result, bail, ensure};
use tripod_examples::files;

use crate::{Mesh, Point, polygon};

const MAX_BYTES: u64 = 1 << 30;
const MAX_CORNERS: usize = 10_000;

/// Reads a file. Polygons become triangles.
pub fn read(path: &Path) -> Result<Mesh> {
    let text = files::read_text(path, MAX_BYTES)?;
    parse(&text).with_context(|| format!("cannot read {} as an OBJ file", path.display()))
}

/// Reads the text of a file. An error names its line.
pub fn parse(text: &str) -> Result<Mesh> {
    let mut reader = Reader::default();
    let (mut joined, mut first_line) = (String::new(), 1);
    let lines = text
        .lines()
        .flat_map(|line| line.trim_end_matches('\r').split('\r'));
    // The empty line at the end finishes a record that ends in a backslash.
    for (line, number) in lines.chain([""]).zip(1..) {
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

/// Writes the whole file or none of it.
pub fn write(path: &Path, mesh: &Mesh) -> Result<()> {
    // Eight digits of the mesh's size, however far it is from the origin.
    let decimals = (8.0 - mesh.placement().size.log10()).max(0.0) as usize;
    let mut text = String::new();
    for [x, y, z] in &mesh.vertices {
        writeln!(text, "v {x:.decimals$} {y:.decimals$} {z:.decimals$}")?;
    }
    for [a, b, c] in &mesh.faces {
        writeln!(text, "f {} {} {}", a + 1, b + 1, c + 1)?;
    }
    files::write(path, text)
}

#[derive(Default)]
struct Reader {
    vertices: Vec<Point>,
    /// Of all the polygons, one after another.
    corners: Vec<u32>,
    /// Each polygon's line and number of corners. A face may come before its vertices.
    polygons: Vec<(usize, usize)>,
}

impl Reader {
    fn record(&mut self, record: &str, line: usize) -> Result<()> {
        // Joining files leaves byte-order marks in the middle.
        let mut words = record.trim_start_matches('\u{feff}').split_whitespace();
        match words.next() {
            Some("v") => {
                // A weight or a colour may follow.
                let mut next = || coordinate(words.next().context("a vertex needs x, y and z")?);
                self.vertices.push([next()?, next()?, next()?]);
            }
            Some("f") => {
                let before = self.corners.len();
                for word in words {
                    self.corners.push(self.index(word)?);
                }
                let count = self.corners.len() - before;
                ensure!(
                    count <= MAX_CORNERS,
                    "a face has {count} corners, and the limit is {MAX_CORNERS}; export it as triangles"
                );
                self.polygons.push((line, count));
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

    fn finish(self) -> Result<Mesh> {
        let (vertices, mut faces, mut rest) = (self.vertices, Vec::new(), &self.corners[..]);
        for (line, count) in self.polygons {
            let polygon;
            (polygon, rest) = rest.split_at(count);
            if let Some(index) = polygon.iter().find(|&&it| it as usize >= vertices.len()) {
                let (index, count) = (index + 1, vertices.len());
                bail!("line {line}: vertex index {index} is past the file's {count} vertices");
            }
            polygon::triangulate(polygon, &vertices, &mut faces);
        }
        ensure!(
            !faces.is_empty(),
            "it has no faces (`f` lines); export the model as a polygon mesh"
        );
        Ok(Mesh { vertices, faces })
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
