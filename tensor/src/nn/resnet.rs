//! Residual networks, as torchvision and timm lay them out.

use super::{BatchNorm, Conv2d, Init, Linear, Module, Store};
use crate::ops::{Epilogue, NormEpilogue};
use crate::{Conv2dOptions, Error, Pool2dOptions, Result, Tensor};

/// ResNet-18, -34, -50, -101 or -152, which takes torchvision's and timm's weights by their names.
///
/// Its input is (batch, 3, height, width). Those weights expect RGB from 0 to 1, less
/// (0.485, 0.456, 0.406) and divided by (0.229, 0.224, 0.225).
#[derive(Clone, Debug)]
pub struct ResNet {
    stem: ConvNorm,
    stages: Vec<Vec<Block>>,
    /// Of each stage's output.
    channels: Vec<usize>,
    classifier: Option<Linear>,
}

impl ResNet {
    /// The whole network, which gives logits.
    pub fn new(store: &Store, depth: usize, classes: usize) -> Result<Self> {
        let mut network = Self::backbone(store, depth, 4)?;
        network.classifier = Some(Linear::new(
            &store.scope("fc"),
            network.channels(),
            classes,
        )?);
        Ok(network)
    }

    /// The stem and `layer1` to at most `layer4`, which give features with a stride of 4 to 32.
    pub fn backbone(store: &Store, depth: usize, stages: usize) -> Result<Self> {
        let refuse = |problem| Err(Error::invalid("resnet", problem));
        let counts = match depth {
            18 => [2, 2, 2, 2],
            34 | 50 => [3, 4, 6, 3],
            101 => [3, 4, 23, 3],
            152 => [3, 8, 36, 3],
            _ => return refuse(format!("the depth is {depth}, not 18, 34, 50, 101 or 152")),
        };
        if !(1..=4).contains(&stages) {
            return refuse(format!("there are {stages} stages, not 1 to 4"));
        }
        let stem = ConvNorm::new(store, ["conv1", "bn1"], [3, 64], 7, 2)?;
        let (mut all, mut widths, mut channels) = (Vec::new(), Vec::new(), 64);
        for (stage, &count) in counts[..stages].iter().enumerate() {
            let mut blocks = Vec::new();
            let width = 64 << stage;
            for block in 0..count {
                let stride = if stage > 0 && block == 0 { 2 } else { 1 };
                let layers: &[_] = match depth {
                    18 | 34 => &[(width, 3, stride), (width, 3, 1)],
                    _ => &[(width, 1, 1), (width, 3, stride), (4 * width, 1, 1)],
                };
                let scope = store.scope(format!("layer{}.{block}", stage + 1));
                blocks.push(Block::new(&scope, &mut channels, layers, stride)?);
            }
            all.push(blocks);
            widths.push(channels);
        }
        Ok(Self {
            stem,
            stages: all,
            channels: widths,
            classifier: None,
        })
    }

    /// The channels of its features.
    pub fn channels(&self) -> usize {
        self.channels[self.channels.len() - 1]
    }

    /// The output of its last stage.
    pub fn features(&self, images: &Tensor) -> Result<Tensor> {
        self.stages.forward(&self.pooled_stem(images)?)
    }

    /// The channels of each stage's features.
    pub fn stage_channels(&self) -> &[usize] {
        &self.channels
    }

    /// The output of each stage, from `layer1` on, as a feature pyramid takes them.
    pub fn stage_features(&self, images: &Tensor) -> Result<Vec<Tensor>> {
        let mut x = self.pooled_stem(images)?;
        let forward = |stage: &Vec<Block>| {
            x = stage.forward(&x)?;
            Ok(x.clone())
        };
        self.stages.iter().map(forward).collect()
    }

    fn pooled_stem(&self, images: &Tensor) -> Result<Tensor> {
        let pool = Pool2dOptions::new(3).stride(2).padding(1);
        let features = self.stem.forward(images, NormEpilogue::Relu(None))?;
        features.max_pool2d(pool)
    }

    /// Freezes every batch norm, as is usual for fine-tuning on small batches.
    pub fn freeze_norms(&self) {
        let blocks = self.stages.iter().flatten();
        let units = blocks.flat_map(|it| it.units.iter().chain(&it.shortcut));
        for ConvNorm { norm, .. } in units.chain([&self.stem]) {
            norm.weight.set_frozen(true);
            norm.bias.set_frozen(true);
        }
    }

    /// Sets what every batch norm adds to its variance. It starts as 1e-5, but some of
    /// torchvision's detectors were trained with 0.
    pub fn set_norm_epsilon(&mut self, epsilon: f32) {
        let blocks = self.stages.iter_mut().flatten();
        let units = blocks.flat_map(|it| it.units.iter_mut().chain(&mut it.shortcut));
        for unit in units.chain([&mut self.stem]) {
            unit.norm.epsilon = epsilon;
        }
    }
}

impl Module for ResNet {
    fn forward(&self, images: &Tensor) -> Result<Tensor> {
        let features = self.features(images)?;
        match &self.classifier {
            Some(classifier) => classifier.forward(&features.mean([2, 3])?),
            None => Ok(features),
        }
    }
}

#[derive(Clone, Debug)]
struct Block {
    units: Vec<ConvNorm>,
    shortcut: Option<ConvNorm>,
}

impl Block {
    /// Each layer is its outputs, kernel and stride. `channels` goes from the input's to the output's.
    fn new(
        store: &Store,
        channels: &mut usize,
        layers: &[(usize, usize, usize)],
        stride: usize,
    ) -> Result<Self> {
        let (inputs, mut units) = (*channels, Vec::new());
        for (number, &(outputs, kernel, stride)) in (1..).zip(layers) {
            let names = [&*format!("conv{number}"), &*format!("bn{number}")];
            units.push(ConvNorm::new(
                store,
                names,
                [*channels, outputs],
                kernel,
                stride,
            )?);
            *channels = outputs;
        }
        let (names, sizes) = (["downsample.0", "downsample.1"], [inputs, *channels]);
        let shortcut = (stride > 1 || inputs != *channels)
            .then(|| ConvNorm::new(store, names, sizes, 1, stride));
        let shortcut = shortcut.transpose()?;
        Ok(Self { units, shortcut })
    }
}

impl Module for Block {
    fn forward(&self, input: &Tensor) -> Result<Tensor> {
        let residual = match &self.shortcut {
            Some(shortcut) => &shortcut.forward(input, NormEpilogue::Identity)?,
            None => input,
        };
        let mut x = input.clone();
        for (number, unit) in (1..).zip(&self.units) {
            let residual = (number == self.units.len()).then_some(residual);
            x = unit.forward(&x, NormEpilogue::Relu(residual))?;
        }
        Ok(x)
    }
}

/// A convolution and its batch norm.
#[derive(Clone, Debug)]
struct ConvNorm {
    conv: Conv2d,
    norm: BatchNorm,
}

impl ConvNorm {
    fn new(
        store: &Store,
        [conv, norm]: [&str; 2],
        [inputs, outputs]: [usize; 2],
        kernel: usize,
        stride: usize,
    ) -> Result<Self> {
        let init = Init::Normal((2.0 / (outputs * kernel * kernel) as f32).sqrt());
        let conv = Conv2d {
            weight: store.scope(conv).parameter(
                "weight",
                [outputs, inputs, kernel, kernel],
                init,
            )?,
            bias: None,
            options: Conv2dOptions::default().stride(stride).padding(kernel / 2),
        };
        let norm = BatchNorm::new(&store.scope(norm), outputs)?;
        Ok(Self { conv, norm })
    }

    /// A norm that neither learns nor depends on the batch is folded into the convolution's
    /// epilogue.
    fn forward(&self, x: &Tensor, epilogue: NormEpilogue<'_>) -> Result<Tensor> {
        let affine = self.norm.fixed_affine()?;
        let Some([scale, shift]) = affine.filter(|[scale, _]| !scale.is_tracked()) else {
            return self
                .norm
                .forward_with_epilogue(&self.conv.forward(x)?, epilogue);
        };
        let mut fused = Epilogue {
            scale: Some(&scale),
            bias: Some(&shift),
            ..Epilogue::default()
        };
        if let NormEpilogue::Relu(residual) = epilogue {
            (fused.residual, fused.relu) = (residual, true);
        }
        x.conv2d_with_epilogue(&self.conv.weight.tensor(), fused, self.conv.options)
    }
}
