//! DETR: a transformer turns each of a fixed set of queries into one object, or none.

mod loss;
mod matching;
mod transformer;

use serde::{Deserialize, Serialize};
use tripod_tensor::nn::{Conv2d, Init, Linear, Module as _, Store};
use tripod_tensor::{Conv2dOptions, DType, Parameter, Result, Tensor};

use super::{Features, Found, Losses, MIN_SCORE, Network, suppress};
use crate::boxes;
use crate::preprocess::Example;
use transformer::{Cells, Transformer};

pub const CLASS_HEAD: &str = "class_labels_classifier";

/// With the names and defaults of transformers' `config.json`. The narrow types are the limits.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct Design {
    d_model: u16,
    pub num_queries: u16,
    encoder_layers: u8,
    decoder_layers: u8,
    encoder_attention_heads: u8,
    decoder_attention_heads: u8,
    encoder_ffn_dim: u16,
    decoder_ffn_dim: u16,
    dropout: f32,
}

impl Default for Design {
    fn default() -> Self {
        Self {
            d_model: 256,
            num_queries: 100,
            encoder_layers: 6,
            decoder_layers: 6,
            encoder_attention_heads: 8,
            decoder_attention_heads: 8,
            encoder_ffn_dim: 2048,
            decoder_ffn_dim: 2048,
            dropout: 0.1,
        }
    }
}

pub struct Detr {
    projection: Conv2d,
    queries: Parameter,
    transformer: Transformer,
    /// Its last output stands for no object.
    classifier: Linear,
    box_layers: [Linear; 3],
}

/// One row for each image and query, in `f32`.
struct Prediction {
    logits: Tensor,
    /// The centre, width and height, as fractions of the picture.
    boxes: Tensor,
}

impl Detr {
    pub fn new(store: &Store, design: &Design, channels: usize, classes: usize) -> Result<Self> {
        let [width, queries] = [design.d_model, design.num_queries].map(usize::from);
        let linear = |name: &str, outputs| Linear::new(&store.scope(name), width, outputs);
        let (projection, options) = (store.scope("input_projection"), Conv2dOptions::default());
        let name = "query_position_embeddings.weight";
        Ok(Self {
            projection: Conv2d::new(&projection, channels, width, 1, options)?,
            queries: store.parameter(name, [queries, width], Init::Normal(1.0))?,
            transformer: Transformer::new(store, design)?,
            classifier: linear(CLASS_HEAD, classes + 1)?,
            box_layers: [
                linear("bbox_predictor.layers.0", width)?,
                linear("bbox_predictor.layers.1", width)?,
                linear("bbox_predictor.layers.2", 4)?,
            ],
        })
    }

    /// `sizes` are each picture's width and height before padding.
    fn predict(&self, features: &Features, sizes: &[[f32; 2]]) -> Result<Prediction> {
        let map = self.projection.forward(&features.stages[0])?;
        let cells = Cells::new(&map, features.padded, sizes)?;
        let objects = self.transformer.forward(cells, &self.queries.tensor())?;
        let [first, second, last] = &self.box_layers;
        let hidden = second.forward(&first.forward(&objects)?.relu()?)?.relu()?;
        Ok(Prediction {
            logits: self.classifier.forward(&objects)?.cast(DType::F32)?,
            boxes: last.forward(&hidden)?.cast(DType::F32)?.sigmoid()?,
        })
    }
}

impl Network for Detr {
    fn losses(&self, features: &Features, batch: &[Example], _: usize) -> Result<Losses> {
        let sizes = Vec::from_iter(batch.iter().map(|it| it.picture.size()));
        loss::losses(&self.predict(features, &sizes)?, batch)
    }

    fn detect(&self, features: &Features, size: [f32; 2], nms: Option<f32>) -> Result<Vec<Found>> {
        let Prediction { logits, boxes } = self.predict(features, &[size])?;
        let scores = logits.softmax(-1)?.slice(-1, ..logits.size(-1)? - 1)?;
        let best = scores.argmax(-1)?.to_vec::<u32>()?.into_iter();
        let rows = best
            .zip(scores.max(-1)?.to_vec::<f32>()?)
            .zip(boxes::download(&boxes)?);
        let found = rows.map(|((class, score), centred)| Found {
            rect: boxes::rescale(corners(centred), [1.0; 2], size),
            class: class as usize,
            score,
        });
        let mut found = Vec::from_iter(found.filter(|it| it.score > MIN_SCORE));
        found.sort_by(|a, b| b.score.total_cmp(&a.score));
        // It was trained to find each object once.
        match nms {
            Some(threshold) => suppress(logits.device(), &found, threshold),
            None => Ok(found),
        }
    }
}

fn corners([x, y, width, height]: [f32; 4]) -> boxes::Rect {
    let (across, down) = (width / 2.0, height / 2.0);
    [x - across, y - down, x + across, y + down]
}

fn centred([left, top, right, bottom]: boxes::Rect) -> [f32; 4] {
    let (x, y) = (left.midpoint(right), top.midpoint(bottom));
    [x, y, right - left, bottom - top]
}
