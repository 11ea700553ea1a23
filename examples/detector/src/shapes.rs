//! The demo's data set: discs, squares and triangles of any colour, among stray lines.

use std::f32::consts::TAU;
use std::path::Path;

use anyhow::Result;
use image::{Rgb, RgbImage};
use serde_json::json;
use tripod_examples::{files, picture};
use tripod_examples_drawing::draw;
use tripod_tensor::Rng;

use crate::boxes::{Rect, iou};

pub const SIDE: u32 = 320;
const NAMES: [&str; 3] = ["disc", "square", "triangle"];

/// Writes `count` pictures and their COCO file.
pub fn write_set(folder: &Path, count: usize, rng: &mut Rng) -> Result<()> {
    files::create_folder(folder)?;
    let (mut images, mut annotations) = (Vec::new(), Vec::new());
    for id in 1..=count {
        let (scene, shapes) = scene(rng);
        let file_name = format!("{id:03}.png");
        picture::save(&folder.join(&file_name), &scene)?;
        images.push(json!({"id": id, "file_name": file_name, "width": SIDE, "height": SIDE}));
        for (kind, [left, top, right, _]) in shapes {
            let side = right - left;
            annotations.push(json!({
                "id": annotations.len() + 1, "image_id": id, "category_id": kind + 1,
                "bbox": [left, top, side, side], "area": side * side, "iscrowd": 0,
            }));
        }
    }
    let categories = Vec::from_iter(
        (1..)
            .zip(NAMES)
            .map(|(id, name)| json!({"id": id, "name": name})),
    );
    let coco = json!({"images": images, "annotations": annotations, "categories": categories});
    files::write(&folder.join("instances.json"), coco.to_string())
}

/// A picture, and the kind and box of each shape in it.
pub fn scene(rng: &mut Rng) -> (RgbImage, Vec<(usize, Rect)>) {
    let side = SIDE as f32;
    let mut scene = RgbImage::from_pixel(SIDE, SIDE, colour(rng, 225.0, 18.0));
    for _ in 0..6 {
        let [from, to] = [(); 2].map(|()| [(); 2].map(|()| rng.uniform() * side));
        draw::line(&mut scene, from, to, 3.0, colour(rng, 170.0, 50.0));
    }
    let mut shapes = Vec::<(usize, Rect)>::new();
    for _ in 0..8 {
        let size = (side * (0.18 + 0.18 * rng.uniform())).round();
        let [left, top] = [(); 2].map(|()| (rng.uniform() * (side - size)).round());
        let rect = [left, top, left + size, top + size];
        if shapes.iter().any(|(_, other)| iou(rect, *other) > 0.0) {
            continue;
        }
        let (kind, paint, half) = (rng.below(NAMES.len()), colour(rng, 115.0, 90.0), size / 2.0);
        match NAMES[kind] {
            "disc" => draw::dot(&mut scene, [left + half, top + half], half, paint),
            "square" => draw::fill(&mut scene, rect, paint),
            _ => {
                for row in (0..size as u32).map(|it| it as f32) {
                    let (middle, reach, y) = (left + half, (row + 0.5) / 2.0, top + row);
                    draw::fill(
                        &mut scene,
                        [middle - reach, y, middle + reach, y + 1.0],
                        paint,
                    );
                }
            }
        }
        shapes.push((kind, rect));
    }
    (scene, shapes)
}

/// A colour of a random hue.
fn colour(rng: &mut Rng, lightness: f32, strength: f32) -> draw::Colour {
    let hue = rng.uniform();
    Rgb([0.0, 1.0, 2.0].map(|it| (lightness + strength * ((hue + it / 3.0) * TAU).cos()) as u8))
}
