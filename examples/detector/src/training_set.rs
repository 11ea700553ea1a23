//! The images that have boxes, as training examples.

use std::fmt;

use anyhow::{Result, ensure};

use crate::boxes::{self, Rect};
use crate::coco::{self, Category};
use crate::dataset::{Dataset, Source};
use crate::preprocess::{self, Example, Resize};

pub struct TrainingSet<'a> {
    /// The categories that have boxes.
    pub classes: Vec<Category>,
    images: Vec<Labelled<'a>>,
    resize: Resize,
}

struct Labelled<'a> {
    source: &'a Source,
    boxes: Vec<Rect>,
    labels: Vec<u32>,
}

impl<'a> TrainingSet<'a> {
    /// Leaves out crowds, and images without boxes.
    pub fn new(data: &'a Dataset, resize: Resize) -> Result<Self> {
        let (truth, used) = (&data.truth, data.truth.used_categories());
        ensure!(
            !used.is_empty(),
            "{} has no boxes to learn from",
            truth.path.display()
        );
        let mut images = Vec::new();
        for (image, source) in truth.images.iter().zip(&data.sources) {
            let objects = image.annotations.iter().filter(|it| !it.is_crowd);
            let (boxes, labels): (Vec<_>, _) = (objects.map(|object| {
                let [left, top, width, height] = object.bbox;
                let corners = [left, top, left + width, top + height];
                let clipped = |it: usize| corners[it].clamp(0.0, source.size[it % 2].into()) as f32;
                let class = used.partition_point(|&it| it < object.category);
                (std::array::from_fn(clipped), class as u32 + 1)
            }))
            .unzip();
            if !boxes.is_empty() {
                images.push(Labelled {
                    source,
                    boxes,
                    labels,
                });
            }
        }
        let classes = used
            .iter()
            .map(|&it| truth.categories[it].clone())
            .collect();
        Ok(Self {
            classes,
            images,
            resize,
        })
    }

    pub fn len(&self) -> usize {
        self.images.len()
    }

    pub fn example(&self, index: usize, is_mirrored: bool) -> Result<Example> {
        let Labelled {
            source,
            boxes,
            labels,
        } = &self.images[index];
        let picture = self.resize.apply(&source.read()?);
        let (from, to) = (source.size.map(|it| it as f32), preprocess::size(&picture));
        let boxes = boxes
            .iter()
            .map(|&it| boxes::rescale(it, from, to))
            .collect();
        let mut example = Example {
            picture,
            boxes,
            labels: labels.clone(),
        };
        if is_mirrored {
            example.mirror();
        }
        Ok(example)
    }

    /// The square root of each box's area, after resizing.
    pub fn box_sides(&self) -> Vec<f32> {
        let sides = self.images.iter().flat_map(|image| {
            let factor = self.resize.factor(image.source.size);
            image
                .boxes
                .iter()
                .map(move |&it| boxes::size(it).iter().product::<f32>().sqrt() * factor)
        });
        sides.collect()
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
