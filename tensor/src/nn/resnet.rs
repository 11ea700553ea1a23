//! Residual networks, as torchvision and timm lay them out.

use super::{BatchNorm, Conv2d, Init, Linear, Module, Store};
use crate::ops::{Epilogue, Then};
use crate::{Conv2dOptions, Error, Pool2dOptions, Result, Tensor};

/// ResNet-18, -34, -50, -101 or -152, which takes torchvision's and timm's weights by their names.
///
/// Its input is (batch, 3, height, width). Those weights expect RGB from 0 to 1, less
/// (0.485, 0.456, 0.406) and divided by (0.229, 0.224, 0.225).
#[derive(Clone, Debug)]
pub struct ResNet {
    stem: Unit,
    blocks: Vec<Block>,
    channels: usize,
    classifier: Option<Linear>,
}

impl ResNet {
    /// The whole network, which gives logits.
    pub fn new(store: &Store, depth: usize, classes: usize) -> Result<Self> {
        let mut network = Self::backbone(store, depth, 4)?;
        network.classifier = Some(Linear::new(&store.scope("fc"), network.channels, classes)?);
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
        let stem = Unit::new(store, ["conv1", "bn1"], [3, 64], 7, 2)?;
        let (mut blocks, mut channels) = (Vec::new(), 64);
        for (stage, &count) in counts[..stages].iter().enumerate() {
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
        }
        Ok(Self {
            stem,
            blocks,
            channels,
            classifier: None,
        })
    }

    /// The channels of its features.
    pub fn channels(&self) -> usize {
        self.channels
    }

    /// The output of its last stage.
    pub fn features(&self, images: &Tensor) -> Result<Tensor> {
        let pool = Pool2dOptions::new(3).stride(2).padding(1);
        self.blocks.forward(
            &self
                .stem
                .forward(images, Then::Relu(None))?
                .max_pool2d(pool)?,
        )
    }

    /// Freezes every batch norm, as is usual for fine-tuning on small batches.
    pub fn freeze_norms(&self) {
        let units = self
            .blocks
            .iter()
            .flat_map(|it| it.units.iter().chain(&it.shortcut));
        for Unit { norm, .. } in units.chain([&self.stem]) {
            norm.weight.set_frozen(true);
            norm.bias.set_frozen(true);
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
    units: Vec<Unit>,
    shortcut: Option<Unit>,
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
            units.push(Unit::new(
                store,
                names,
                [*channels, outputs],
                kernel,
                stride,
            )?);
            *channels = outputs;
        }
        let (names, sizes) = (["downsample.0", "downsample.1"], [inputs, *channels]);
        let shortcut =
            (stride > 1 || inputs != *channels).then(|| Unit::new(store, names, sizes, 1, stride));
        let shortcut = shortcut.transpose()?;
        Ok(Self { units, shortcut })
    }
}

impl Module for Block {
    fn forward(&self, input: &Tensor) -> Result<Tensor> {
        let residual = match &self.shortcut {
            Some(shortcut) => &shortcut.forward(input, Then::Nothing)?,
            None => input,
        };
        let mut x = input.clone();
        for (number, unit) in (1..).zip(&self.units) {
            let residual = (number == self.units.len()).then_some(residual);
            x = unit.forward(&x, Then::Relu(residual))?;
        }
        Ok(x)
    }
}

/// A convolution and its batch norm.
#[derive(Clone, Debug)]
struct Unit {
    conv: Conv2d,
    norm: BatchNorm,
}

impl Unit {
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

    /// A norm that neither learns nor depends on the batch is done by the convolution's kernel.
    fn forward(&self, x: &Tensor, then: Then<'_>) -> Result<Tensor> {
        let affine = self.norm.fixed_affine()?;
        let Some([scale, shift]) = affine.filter(|[scale, _]| !scale.is_tracked()) else {
            return self.norm.forward_then(&self.conv.forward(x)?, then);
        };
        let mut epilogue = Epilogue {
            scale: Some(&scale),
            bias: Some(&shift),
            ..Epilogue::default()
        };
        if let Then::Relu(residual) = then {
            (epilogue.residual, epilogue.relu) = (residual, true);
        }
        x.convolved(&self.conv.weight.tensor(), epilogue, self.conv.options)
    }
}
