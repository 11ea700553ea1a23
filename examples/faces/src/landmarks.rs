//! Finds the corners of the eyes and the base of the nose, with a cascade of regression trees
//! (Kazemi and Sullivan, 2014). It reads 12,000 pixels of a face, so it runs on the host.

use std::array;
use std::path::Path;

use anyhow::Result;
use image::RgbImage;

use crate::geometry::{Point, Rect, Similarity};
use crate::model::{self, Fields};

/// Pixels as `[x, y]`: the outer and inner corner of the eye on the picture's right, the same of
/// the other eye, and the base of the nose.
pub type Landmarks = [[i64; 2]; POINTS];

const POINTS: usize = 5;
const STAGES: usize = 15;
const TREES: usize = 500;
const SPLITS: usize = 15;
const SAMPLES: usize = 800;

/// Pairs of x and y, with the face's box as the unit square.
type Shape = [f32; 2 * POINTS];

/// dlib's five-point shape predictor.
pub struct Predictor {
    mean: Shape,
    stages: Vec<Stage>,
}

struct Stage {
    trees: Vec<Tree>,
    /// Each sample is at an offset from one landmark, in the frame of the mean shape.
    anchors: Vec<usize>,
    offsets: Vec<[f32; 2]>,
}

/// A complete binary tree, in breadth-first order.
struct Tree {
    splits: Vec<Split>,
    leaves: Vec<Shape>,
}

struct Split {
    samples: [usize; 2],
    threshold: f32,
}

impl Predictor {
    /// The name of its model file.
    pub const FILE: &str = "shape_predictor_5_face_landmarks.dat";

    /// Reads [`Self::FILE`] in the folder `models`.
    pub fn open(models: &Path) -> Result<Self> {
        model::read(models, Self::FILE, "five-point landmark model", Self::parse)
    }

    fn parse(file: &mut Fields) -> Result<Self> {
        const STAGE_COUNT: &str = "the number of stages";
        const SAMPLE_COUNT: &str = "the number of samples";
        file.expect("the version", &[1])?;
        let mean = file.column()?;
        let forests = file.list(STAGE_COUNT, STAGES, |file| {
            file.list("the number of trees", TREES, Tree::parse)
        })?;
        let anchors = file.list(STAGE_COUNT, STAGES, |file| {
            file.list(SAMPLE_COUNT, SAMPLES, |it| it.index("a landmark", POINTS))
        })?;
        let offsets = file.list(STAGE_COUNT, STAGES, |file| {
            file.list(SAMPLE_COUNT, SAMPLES, Fields::floats)
        })?;
        let stages = (forests.into_iter().zip(anchors).zip(offsets))
            .map(|((trees, anchors), offsets)| Stage {
                trees,
                anchors,
                offsets,
            })
            .collect();
        Ok(Self { mean, stages })
    }

    /// The landmarks of the face in `bounds`.
    pub fn landmarks(&self, photo: &RgbImage, bounds: Rect) -> Landmarks {
        let [first, last] = bounds.corners();
        let pixel = |point: Point| {
            let x = first.x + point.x * (last.x - first.x);
            let y = first.y + point.y * (last.y - first.y);
            // Through i32, so that a damaged model cannot overflow the arithmetic that follows.
            [x, y].map(|along| i64::from((along + 0.5).floor() as i32))
        };

        let mut shape = self.mean;
        for stage in &self.stages {
            let now = points(&shape);
            let rotation = Similarity::fit(points(&self.mean), now).rotation;
            let samples: Vec<f32> = (stage.anchors.iter().zip(&stage.offsets))
                .map(|(&anchor, &[x, y])| rotation * Point::new(x.into(), y.into()) + now[anchor])
                .map(|point| brightness(photo, pixel(point)))
                .collect();
            for tree in &stage.trees {
                for (along, step) in shape.iter_mut().zip(tree.leaf(&samples)) {
                    *along += step;
                }
            }
        }
        points(&shape).map(pixel)
    }
}

impl Tree {
    fn parse(file: &mut Fields) -> Result<Self> {
        let splits = file.list("the number of splits", SPLITS, |file| {
            let mut sample = || file.index("a sample", SAMPLES);
            Ok(Split {
                samples: [sample()?, sample()?],
                threshold: file.float()?,
            })
        })?;
        let leaves = file.list("the number of leaves", SPLITS + 1, Fields::column)?;
        Ok(Self { splits, leaves })
    }

    fn leaf(&self, samples: &[f32]) -> &Shape {
        let mut node = 0;
        while let Some(split) = self.splits.get(node) {
            let [a, b] = split.samples.map(|index| samples[index]);
            node = 2 * node + if a - b > split.threshold { 1 } else { 2 };
        }
        &self.leaves[node - SPLITS]
    }
}

fn points(shape: &Shape) -> [Point; POINTS] {
    array::from_fn(|at| Point::new(shape[2 * at].into(), shape[2 * at + 1].into()))
}

/// Zero outside the photo.
fn brightness(photo: &RgbImage, [x, y]: [i64; 2]) -> f32 {
    let inside = u32::try_from(x).ok().zip(u32::try_from(y).ok());
    let pixel = inside.and_then(|(x, y)| photo.get_pixel_checked(x, y));
    let sum: u16 = pixel.map_or(0, |pixel| pixel.0.map(u16::from).iter().sum());
    (sum / 3).into()
}
