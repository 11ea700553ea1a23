//! Turns a face into 128 numbers, with dlib's ResNet of 29 convolutions.

use std::path::Path;

use anyhow::{Result, ensure};
use image::RgbImage;
use tripod_tensor::{Device, Pool2dOptions, Tensor};

use crate::chip::SIDE;
use crate::model::{self, Conv, Fields, NetworkFile};

const LENGTH: usize = 128;
const STEM_CHANNELS: usize = 32;
/// Channels and blocks. Each stage but the first starts by halving the picture.
const STAGES: [(usize, usize); 5] = [(32, 3), (64, 4), (128, 3), (256, 3), (256, 1)];
/// The largest tensor is then 21 MB, however many faces there are.
const BATCH: usize = 32;

/// A face as 128 numbers. Its length is about 1.4, not 1.
pub type Encoding = [f32; LENGTH];

/// The Euclidean distance, which is usually at most 0.6 between pictures of one person.
pub fn distance(a: &Encoding, b: &Encoding) -> f32 {
    let squares = a.iter().zip(b).map(|(a, b)| (a - b) * (a - b));
    squares.sum::<f32>().sqrt()
}

/// dlib's face recognition network.
pub struct Descriptor {
    device: Device,
    means: [f32; 3],
    stem: Conv,
    blocks: Vec<Block>,
    projection: Tensor,
}

struct Block {
    first: Conv,
    second: Conv,
    halves: bool,
}

impl Descriptor {
    /// The name of its model file.
    pub const FILE: &str = "dlib_face_recognition_resnet_model_v1.dat";

    /// Reads [`Self::FILE`] in the folder `models`.
    pub fn open(models: &Path, device: &Device) -> Result<Self> {
        let parse = |fields: &mut Fields| Self::parse(fields, device);
        model::read(models, Self::FILE, "face recognition network", parse)
    }

    fn parse(fields: &mut Fields, device: &Device) -> Result<Self> {
        fields.expect("the version", &[1])?;
        fields.name(&["loss_metric_2"])?;
        let [_margin, _threshold] = fields.floats()?;

        let (mut file, means) = NetworkFile::new(fields, device, "input_rgb_image_sized")?;
        file.input_size(SIDE as usize)?;
        let stem = file.normalised_conv([STEM_CHANNELS, 3, 7], 2)?;
        file.relu()?;
        file.pool("max_pool_2", 3, 2)?;
        let (mut blocks, mut inputs) = (Vec::new(), STEM_CHANNELS);
        for (stage, (channels, count)) in STAGES.into_iter().enumerate() {
            for block in 0..count {
                let halves = stage > 0 && block == 0;
                blocks.push(Block::parse(&mut file, inputs, channels, halves)?);
                inputs = channels;
            }
        }
        file.pool("avg_pool_2", 0, 1)?;
        Ok(Self {
            device: device.clone(),
            means,
            stem,
            blocks,
            projection: file.linear(inputs, LENGTH)?,
        })
    }

    /// The encoding of each [`chip`](crate::chip()).
    pub fn encode(&self, chips: &[RgbImage]) -> Result<Vec<Encoding>> {
        let mut encodings = Vec::new();
        for batch in chips.chunks(BATCH) {
            let mut x = self.stem.forward_relu(&self.input(batch)?, None)?;
            x = x.max_pool2d(Pool2dOptions::new(3).stride(2))?;
            for block in &self.blocks {
                x = block.forward(&x)?;
            }
            let features = x.adaptive_avg_pool2d(1)?.flatten(1)?;
            let numbers: Vec<f32> = features.matmul(&self.projection)?.to_vec()?;
            ensure!(
                numbers.iter().all(|number| number.is_finite()),
                "an encoding is not finite, so {} is damaged",
                Self::FILE
            );
            encodings.extend(numbers.as_chunks().0);
        }
        Ok(encodings)
    }

    fn input(&self, chips: &[RgbImage]) -> Result<Tensor> {
        let shape = [chips.len(), 3, SIDE as usize, SIDE as usize];
        let mut values = Vec::with_capacity(shape.iter().product());
        for chip in chips {
            ensure!(
                chip.dimensions() == (SIDE, SIDE),
                "a chip must be {SIDE} pixels a side"
            );
            for (plane, mean) in self.means.into_iter().enumerate() {
                values.extend((chip.pixels()).map(|it| (f32::from(it[plane]) - mean) / 256.0));
            }
        }
        Ok(Tensor::from_slice(&self.device, &values, shape)?)
    }
}

impl Block {
    fn parse(file: &mut NetworkFile, inputs: usize, outputs: usize, halves: bool) -> Result<Self> {
        let first = file.normalised_conv([outputs, inputs, 3], if halves { 2 } else { 1 })?;
        file.relu()?;
        let second = file.normalised_conv([outputs, outputs, 3], 1)?;
        if halves {
            file.pool("avg_pool_2", 2, 2)?;
        }
        file.add()?;
        file.relu()?;
        Ok(Self {
            first,
            second,
            halves,
        })
    }

    fn forward(&self, x: &Tensor) -> tripod_tensor::Result<Tensor> {
        let hidden = self.first.forward_relu(x, None)?;
        if !self.halves {
            return self.second.forward_relu(&hidden, Some(x));
        }
        let main = self.second.forward(&hidden)?;
        // The two differ in channels, and without padding in size too.
        let skip = x.avg_pool2d(Pool2dOptions::new(2))?;
        (zero_padded(&main, &skip)?.add(&zero_padded(&skip, &main)?))?.relu()
    }
}

/// `x`, with zeros at the end of each axis on which `other` is longer.
fn zero_padded(x: &Tensor, other: &Tensor) -> tripod_tensor::Result<Tensor> {
    let sizes = x.shape().iter().zip(other.shape());
    let padding = sizes.map(|(&own, other)| [0, other.saturating_sub(own)]);
    x.pad(Vec::from_iter(padding), 0.0)
}
