//! What an OBJ file itself says of colour. A fault in that is a warning, as the shape is still good.

use std::collections::{BTreeMap, HashMap};

use image::Rgb;

use super::keyword_and_rest;
use crate::Appearance;

/// In place of an index into `uvs`.
const ABSENT: u32 = u32::MAX;
const FAULTY: u32 = u32::MAX - 1;

#[derive(Default)]
pub struct Colours {
    /// The rest of each `mtllib` record.
    pub libraries: Vec<String>,
    /// Each name in a `usemtl` record, and its index in `face_materials`.
    pub names: HashMap<String, u32>,
    /// Each kind of fault, and the first line that has it.
    pub faults: BTreeMap<&'static str, usize>,
    appearance: Appearance,
    /// It ends at the last vertex that has a colour.
    vertices: Vec<Option<[f32; 3]>>,
    vertex_count: usize,
    /// From ZBrush's `#MRGB` comments, which follow the vertices that they colour.
    polypaint: Vec<Option<[f32; 3]>>,
    uvs: Vec<Option<[f32; 2]>>,
    /// For all the polygons, one after another.
    corner_uvs: Vec<u32>,
    polygon_materials: Vec<Option<u32>>,
    material: Option<u32>,
}

impl Colours {
    /// Takes note of the records in which a `#` need not start a comment.
    pub fn whole_line(&mut self, line: &str) {
        if line.starts_with(['v', 'f']) {
            return;
        }
        match keyword_and_rest(line) {
            ("mtllib", names) if !names.is_empty() => self.libraries.push(names.to_owned()),
            ("usemtl", name) => {
                let next = self.names.len() as u32;
                self.material = Some(*self.names.entry(name.to_owned()).or_insert(next));
            }
            ("#MRGB", digits) => self.polypaint.extend(digits.as_bytes().chunks(8).map(|it| {
                let word = u32::from_str_radix(str::from_utf8(it).ok()?, 16).ok()?;
                let [_mask, colour @ ..] = word.to_be_bytes();
                Some(colour.map(|it| f32::from(it) / 255.0))
            })),
            _ => {}
        }
    }

    /// `words` follow the position: a weight, or red, green, blue and perhaps alpha.
    pub fn vertex<'a>(&mut self, words: impl Iterator<Item = &'a str>, line: usize) {
        self.apply_polypaint();
        let mut numbers = words.map(|it| number(it).filter(|&it| it >= 0.0));
        match [(); 3].map(|()| numbers.next()) {
            [Some(Some(red)), Some(Some(green)), Some(Some(blue))] => {
                self.vertices.resize(self.vertex_count, None);
                self.vertices.push(Some([red, green, blue]));
            }
            [_, _, Some(_)] => self.fault("a vertex's colour is not three numbers from 0 up", line),
            _ => {}
        }
        self.vertex_count += 1;
    }

    pub fn uv<'a>(&mut self, mut words: impl Iterator<Item = &'a str>, line: usize) {
        let (u, v) = (
            words.next().and_then(number),
            words.next().map_or(Some(0.0), number),
        );
        self.uvs.push(u.zip(v).map(Into::into));
        if u.zip(v).is_none() {
            self.fault(
                "a `vt` record is not finite numbers with decimal points",
                line,
            );
        }
    }

    /// From `v`, `v/vt`, `v//vn` or `v/vt/vn`.
    pub fn corner(&mut self, word: &str) {
        let word = word.split('/').nth(1).unwrap_or_default();
        self.corner_uvs.push(match word.parse::<i32>() {
            Ok(index @ 1..) => index.unsigned_abs() - 1,
            Ok(index @ ..0) => (self.uvs.len() as u32)
                .checked_add_signed(index)
                .unwrap_or(FAULTY),
            // Some exporters write 0 for none.
            Ok(0) => ABSENT,
            Err(_) if word.is_empty() => ABSENT,
            Err(_) => FAULTY,
        });
    }

    pub fn end_polygon(&mut self) {
        self.polygon_materials.push(self.material);
    }

    /// Adds the next triangle, once the whole file is read. `corners` count through all the polygons.
    pub fn face(&mut self, polygon: usize, corners: [usize; 3], line: usize) {
        if !self.names.is_empty() {
            self.appearance
                .face_materials
                .push(self.polygon_materials[polygon]);
        }
        let indexes = corners.map(|it| self.corner_uvs[it]);
        if indexes
            .iter()
            .any(|&it| it != ABSENT && it as usize >= self.uvs.len())
        {
            self.fault("a face names a `vt` record that does not exist", line);
        }
        if !self.uvs.is_empty() {
            let [a, b, c] = indexes.map(|it| *self.uvs.get(it as usize)?);
            self.appearance
                .uvs
                .push(a.zip(b).zip(c).map(|((a, b), c)| [a, b, c]));
        }
    }

    /// All but its materials.
    pub fn into_appearance(mut self) -> Appearance {
        self.apply_polypaint();
        let convert = converter(self.vertices.iter().flatten().flatten().copied());
        let vertex_colours = self.vertices.iter().map(|it| it.map(&convert)).collect();
        Appearance {
            vertex_colours,
            ..self.appearance
        }
    }

    fn apply_polypaint(&mut self) {
        if !self.polypaint.is_empty() {
            self.polypaint.truncate(self.vertex_count);
            let first = self.vertex_count - self.polypaint.len();
            self.vertices.resize(first, None);
            self.vertices.append(&mut self.polypaint);
        }
    }

    fn fault(&mut self, what: &'static str, line: usize) {
        self.faults.entry(what).or_insert(line);
    }
}

pub fn number(word: &str) -> Option<f32> {
    word.parse().ok().filter(|it: &f32| it.is_finite())
}

/// Turns colours into bytes. They run to 1, to 255 or to 65,535, as the largest of `all` their numbers
/// shows. A little over 1, or a large one among fractions, is only too bright.
pub fn converter(all: impl IntoIterator<Item = f32>) -> impl Fn([f32; 3]) -> Rgb<u8> {
    let (mut largest, mut fractions, mut large) = (0f32, 0usize, 0);
    for value in all {
        largest = largest.max(value);
        fractions += usize::from(value > 0.0 && value < 1.0);
        large += usize::from(value > 2.0);
    }
    let scale = match largest {
        _ if fractions >= large => 255.0,
        ..=256.0 => 1.0,
        _ => 1.0 / 257.0,
    };
    move |colour| Rgb(colour.map(|it| (it * scale).round() as u8))
}
