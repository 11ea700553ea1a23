//! What the command prints.

use std::path::Path;

use anyhow::Result;
use serde::Serialize;

use super::finder::Face;
use super::known::Known;
use crate::{Landmarks, Rect};

#[derive(Serialize)]
pub struct Report<T> {
    image: String,
    faces: Vec<T>,
}

impl<T> Report<T> {
    pub fn new(path: &Path, faces: Vec<T>) -> Self {
        let image = path.display().to_string();
        Self { image, faces }
    }
}

#[derive(Serialize)]
pub struct Encoded {
    r#box: Rect,
    score: f32,
    landmarks: Landmarks,
    encoding: Vec<f32>,
}

impl Encoded {
    pub fn new(face: &Face) -> Self {
        Self {
            r#box: face.detection.bounds,
            score: face.detection.score,
            landmarks: face.landmarks,
            encoding: face.encoding.to_vec(),
        }
    }
}

#[derive(Serialize)]
pub struct Matched {
    r#box: Rect,
    name: Option<String>,
    /// To the nearest known face, even if that is too far.
    distance: f32,
}

impl Matched {
    pub fn new(face: &Face, known: &Known, tolerance: f32) -> Self {
        let (name, distance) = known.nearest(&face.encoding);
        Self {
            r#box: face.detection.bounds,
            name: (distance <= tolerance).then(|| name.to_owned()),
            distance,
        }
    }

    pub fn label(&self) -> &str {
        self.name.as_deref().unwrap_or("unknown")
    }
}

/// One array, with a line for each photo.
pub fn json(reports: &[Report<impl Serialize>]) -> Result<String> {
    let lines: Result<Vec<_>, _> = reports.iter().map(serde_json::to_string).collect();
    Ok(format!("[{}]", lines?.join(",\n ")))
}

/// A line for each face, and one for a photo that has none.
pub fn lines(reports: &[Report<Matched>]) -> impl Iterator<Item = String> {
    reports.iter().flat_map(|Report { image, faces }| {
        let none = faces.is_empty().then(|| format!("{image}: no face"));
        let line = move |face: &Matched| {
            let (label, distance, at) = (face.label(), face.distance, face.r#box);
            format!(
                "{image}: {label} (distance {distance:.3}) from {},{} to {},{}",
                at.left, at.top, at.right, at.bottom
            )
        };
        faces.iter().map(line).chain(none)
    })
}
