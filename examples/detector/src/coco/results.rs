//! COCO's results format: a list of scored boxes.

use std::path::Path;

use anyhow::Result;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};
use tripod_examples::files;

use super::json::Document;
use super::lenient::{Id, Number, four};
use crate::boxes::Rect;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(expecting = "a detection with `image_id`, `category_id`, `bbox` and `score`")]
pub struct Detection {
    pub image_id: Id,
    pub category_id: Id,
    /// Left, top, width and height.
    #[serde(deserialize_with = "bbox")]
    pub bbox: [f64; 4],
    #[serde(deserialize_with = "number")]
    pub score: f64,
    /// Not part of the format, and ignored by its readers.
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    pub file_name: Option<String>,
}

impl Detection {
    /// Rounded as it is written, so that it scores the same from memory and from the file.
    pub fn new(image: &Id, category: &Id, [left, top, right, bottom]: Rect, score: f32) -> Self {
        let round = |value: f32, steps: f64| (f64::from(value) * steps).round() / steps;
        Self {
            image_id: image.clone(),
            category_id: category.clone(),
            bbox: [left, top, right - left, bottom - top].map(|it| round(it, 100.0)),
            score: round(score, 1e6),
            file_name: None,
        }
    }
}

fn bbox<'de, D: Deserializer<'de>>(deserializer: D) -> Result<[f64; 4], D::Error> {
    four(&Vec::deserialize(deserializer)?)
        .ok_or_else(|| D::Error::custom("a `bbox` is [x, y, width, height]"))
}

fn number<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
    Ok(Number::deserialize(deserializer)?.0)
}

/// Reads a list, or a whole COCO file whose annotations have scores.
pub fn read_results(path: &Path) -> Result<Vec<Detection>> {
    #[derive(Deserialize)]
    struct Whole {
        annotations: Vec<Detection>,
    }
    let document = Document::read(path)?;
    match document.is_list() {
        true => document.parse("COCO results"),
        false => Ok(document.parse::<Whole>("COCO results")?.annotations),
    }
}

/// Writes one detection to a line.
pub fn write_results(path: &Path, detections: &[Detection]) -> Result<()> {
    let lines: Result<Vec<_>, _> = detections.iter().map(serde_json::to_string).collect();
    files::write(path, format!("[\n{}\n]\n", lines?.join(",\n")))
}
