//! Copies of the photos with their faces marked.

use std::collections::HashMap;
use std::path::Path;

use anyhow::Result;
use image::RgbImage;
use tripod_examples::{files, picture};
use tripod_examples_drawing::draw;

use super::finder::Face;

pub struct Drawings<'a> {
    folder: &'a Path,
    /// How often each name has come up, since photos in different folders may share one.
    seen: HashMap<String, usize>,
}

impl<'a> Drawings<'a> {
    pub fn new(folder: &'a Path) -> Result<Self> {
        files::create_folder(folder)?;
        let seen = HashMap::new();
        Ok(Self { folder, seen })
    }

    /// Saves `NAME.jpg` as `NAME.faces.jpg`, so that the original is safe even in its own folder.
    pub fn save<'f>(
        &mut self,
        original: &Path,
        mut photo: RgbImage,
        faces: impl Iterator<Item = (&'f Face, String)>,
    ) -> Result<()> {
        for (index, (face, label)) in faces.enumerate() {
            let (at, colour) = (face.detection.bounds, draw::palette(index));
            let corners = [at.left, at.top, at.right + 1, at.bottom + 1].map(|it| it as f32);
            draw::labelled_box(&mut photo, corners, &label, colour);
            let radius = ((corners[2] - corners[0]) / 50.0).max(1.5);
            for landmark in face.landmarks {
                let centre = landmark.map(|along| along as f32 + 0.5);
                draw::dot(&mut photo, centre, 1.4 * radius, draw::WHITE);
                draw::dot(&mut photo, centre, radius, colour);
            }
        }

        let stem = original.file_stem().unwrap_or_default().to_string_lossy();
        let ending = match &*files::extension(original) {
            "jpg" | "jpeg" => "jpg",
            _ => "png",
        };
        let key = format!("{}.{ending}", stem.to_lowercase());
        let name = match self.seen.entry(key).and_modify(|it| *it += 1).or_insert(1) {
            1 => format!("{stem}.faces.{ending}"),
            count => format!("{stem}.faces-{count}.{ending}"),
        };
        picture::save(&self.folder.join(name), &photo)
    }
}
