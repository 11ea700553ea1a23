//! The images that have boxes, as training examples.

use std::fmt;

use anyhow::{Result, ensure};

use crate::boxes::{self, Rect};
use crate::coco::{self, Category};
use crate::dataset::{Dataset, Source};
use crate::preprocess::{Example, Preprocessor};

pub struct TrainingSet<'a> {
    /// The categories that have boxes.
    pub classes: Vec<Category>,
    images: Vec<Labelled<'a>>,
}

struct Labelled<'a> {
    source: &'a Source,
    boxes: Vec<Rect>,
    classes: Vec<usize>,
}

impl<'a> TrainingSet<'a> {
    /// Leaves out crowds, and images without boxes.
    pub fn new(data: &'a Dataset) -> Result<Self> {
        let (truth, used) = (&data.truth, data.truth.used_categories());
        ensure!(
            !used.is_empty(),
            "{} has no boxes to learn from",
            truth.path.display()
        );
        let mut images = Vec::new();
        for (image, source) in truth.images.iter().zip(&data.sources) {
            let objects = image.annotations.iter().filter(|it| !it.is_crowd);
            let (boxes, classes): (Vec<_>, _) = (objects.map(|object| {
                let [left, top, width, height] = object.bbox;
                let corners = [left, top, left + width, top + height];
                let clipped = |it: usize| corners[it].clamp(0.0, source.size[it % 2].into()) as f32;
                let class = used.partition_point(|&it| it < object.category);
                (std::array::from_fn(clipped), class)
            }))
            .unzip();
            if !boxes.is_empty() {
                images.push(Labelled {
                    source,
                    boxes,
                    classes,
                });
            }
        }
        let classes = used
            .iter()
            .map(|&it| truth.categories[it].clone())
            .collect();
        Ok(Self { classes, images })
    }

    pub fn len(&self) -> usize {
        self.images.len()
    }

    pub fn example(
        &self,
        index: usize,
        preprocessor: &Preprocessor,
        is_mirrored: bool,
    ) -> Result<Example> {
        let image = &self.images[index];
        let mut example = Example {
            picture: preprocessor.resize(&image.source.read()?),
            boxes: image.resized_boxes(preprocessor).collect(),
            classes: image.classes.clone(),
        };
        if is_mirrored {
            example.mirror();
        }
        Ok(example)
    }

    /// The square root of each box's area, after resizing.
    pub fn box_sides(&self, preprocessor: &Preprocessor) -> Vec<f32> {
        let all = self
            .images
            .iter()
            .flat_map(|it| it.resized_boxes(preprocessor));
        all.map(boxes::side).collect()
    }

    /// The most objects in one image.
    pub fn max_objects(&self) -> usize {
        self.images
            .iter()
            .map(|it| it.boxes.len())
            .max()
            .unwrap_or(0)
    }
}

impl Labelled<'_> {
    fn resized_boxes(&self, preprocessor: &Preprocessor) -> impl Iterator<Item = Rect> {
        let sizes = [self.source.size, preprocessor.size_for(self.source.size)];
        let [from, to] = sizes.map(|size| size.map(|it| it as f32));
        self.boxes
            .iter()
            .map(move |&it| boxes::rescale(it, from, to))
    }
}

impl fmt::Display for TrainingSet<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let (images, classes) = (self.len(), self.classes.len());
        let (s, es) = (
            if images == 1 { "" } else { "s" },
            if classes == 1 { "" } else { "es" },
        );
        write!(
            formatter,
            "{images} image{s} of {classes} class{es} ({})",
            coco::names(&self.classes)
        )
    }
}
