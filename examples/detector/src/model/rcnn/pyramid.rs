//! The feature pyramid network (FPN): each stage's features, with those of the coarser stages added.

use tripod_tensor::nn::{Conv2d, Init, Module as _, Store};
use tripod_tensor::{Interpolation, Result, Tensor};

use super::convolution;
use crate::boxes::{self, Rect};

/// One for each of the backbone's stages, and a coarser one that only the RPN reads.
pub const LEVELS: usize = 5;

/// Each stage's lateral convolution, and the one that smooths the sum.
pub struct Pyramid(Vec<[Conv2d; 2]>);

impl Pyramid {
    pub fn new(store: &Store, channels: &[usize], width: usize) -> Result<Self> {
        let level = |(level, &inputs): (usize, &usize)| {
            let layer = |name: &str, inputs: usize, side: usize| {
                let init = Init::Uniform((3.0 / inputs as f32).sqrt() / side as f32);
                convolution(&store.scope(name).scope(level), [inputs, width], side, init)
            };
            Ok([
                layer("inner_blocks", inputs, 1)?,
                layer("layer_blocks", width, 3)?,
            ])
        };
        let levels = channels.iter().enumerate().map(level);
        levels.collect::<Result<_>>().map(Self)
    }

    /// Both go from fine to coarse.
    pub fn forward(&self, stages: &[Tensor]) -> Result<Vec<Tensor>> {
        let (mut levels, mut coarser) = (Vec::new(), None::<Tensor>);
        for ([lateral, smoothing], stage) in self.0.iter().zip(stages).rev() {
            let mut sum = lateral.forward(stage)?;
            if let Some(coarser) = coarser {
                let [_, _, height, width] = sum.dims()?;
                sum = sum.add(coarser.resize([height, width], Interpolation::Nearest)?)?;
            }
            levels.insert(0, smoothing.forward(&sum)?);
            coarser = Some(sum);
        }
        levels.push(levels[levels.len() - 1].step_by(2, 2)?.step_by(3, 2)?);
        Ok(levels)
    }
}

/// The level that a region is pooled from. One of 224 pixels takes the third, and one of half that
/// size the second.
pub fn level_of(region: Rect) -> usize {
    ((4.0 + (boxes::side(region) / 224.0).log2() + 1e-6) as usize).clamp(2, LEVELS) - 2
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_level_takes_regions_up_to_twice_its_size() {
        let sides = [0.0, 111.0, 112.0, 223.0, 224.0, 447.0, 448.0, 5000.0];
        let levels = sides.map(|it| super::level_of([0.0, 0.0, it, it]));
        assert_eq!(levels, [0, 0, 1, 1, 2, 2, 3, 3]);
    }
}
