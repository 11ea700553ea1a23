//! ResNet-18 in candle's layers.

use candle_core::{DType, Device, Result, Tensor};
use candle_nn::{BatchNorm, Conv2d, Conv2dConfig, Linear, VarBuilder, VarMap};

pub struct ResNet18 {
    stem: Unit,
    blocks: Vec<Block>,
    classifier: Linear,
}

struct Block {
    first: Unit,
    second: Unit,
    shortcut: Option<Unit>,
}

/// A convolution, with its norm unless that is folded into it.
struct Unit(Conv2d, Option<BatchNorm>);

impl ResNet18 {
    /// It trains if it is given a place for its variables. Otherwise it keeps no graph.
    pub fn new(variables: Option<&VarMap>) -> Result<Self> {
        let mut count = 0;
        let mut scope = || {
            count += 1;
            let variables = variables.cloned().unwrap_or_else(VarMap::new);
            VarBuilder::from_varmap(&variables, DType::F32, &Device::Cpu).pp(count)
        };
        let classifier = candle_nn::linear(512, 1000, scope())?;
        let mut unit = |inputs, outputs, kernel: usize, stride| -> Result<Unit> {
            let config = Conv2dConfig {
                stride,
                padding: kernel / 2,
                ..Default::default()
            };
            let conv = candle_nn::conv2d_no_bias(inputs, outputs, kernel, config, scope())?;
            let norm = candle_nn::batch_norm(outputs, 1e-5, scope())?;
            if variables.is_some() {
                return Ok(Unit(conv, Some(norm)));
            }
            let folded = conv.absorb_bn(&norm)?;
            let (weight, bias) = (folded.weight().detach(), folded.bias().map(Tensor::detach));
            Ok(Unit(Conv2d::new(weight, bias, config), None))
        };
        let mut blocks = Vec::new();
        for pair in [64, 64, 64, 128, 128, 256, 256, 512, 512].windows(2) {
            let (inputs, outputs, stride) = (pair[0], pair[1], pair[1] / pair[0]);
            let shortcut = (stride > 1).then(|| unit(inputs, outputs, 1, stride));
            blocks.push(Block {
                shortcut: shortcut.transpose()?,
                first: unit(inputs, outputs, 3, stride)?,
                second: unit(outputs, outputs, 3, 1)?,
            });
        }
        Ok(Self {
            stem: unit(3, 64, 7, 2)?,
            blocks,
            classifier: match (variables, classifier.bias().map(Tensor::detach)) {
                (Some(_), _) => classifier,
                (None, bias) => Linear::new(classifier.weight().detach(), bias),
            },
        })
    }

    pub fn forward(&self, images: &Tensor) -> Result<Tensor> {
        let x = self.stem.forward(images)?.relu()?;
        // candle has no gradient for windows that overlap, so it trains with cheaper ones. After
        // ReLU, zeros are as good as any padding.
        let mut x = match x.track_op() {
            true => x.max_pool2d(2)?,
            false => {
                let padded = x.pad_with_zeros(2, 1, 1)?.pad_with_zeros(3, 1, 1)?;
                padded.max_pool2d_with_stride(3, 2)?
            }
        };
        for block in &self.blocks {
            let main = block.second.forward(&block.first.forward(&x)?.relu()?)?;
            if let Some(shortcut) = &block.shortcut {
                x = shortcut.forward(&x)?;
            }
            x = main.add(&x)?.relu()?;
        }
        x.mean((2, 3))?.apply(&self.classifier)
    }
}

impl Unit {
    fn forward(&self, x: &Tensor) -> Result<Tensor> {
        match self {
            Self(conv, Some(norm)) => norm.forward_train(&x.apply(conv)?),
            Self(conv, None) => x.apply(conv),
        }
    }
}
