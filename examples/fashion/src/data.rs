//! Fashion-MNIST's pictures and labels.

use std::path::Path;

use anyhow::{Context as _, ensure};
use tripod_examples::Idx;
use tripod_tensor::{Device, Result, Tensor};

pub const CLASSES: usize = 10;
const SIDE: usize = 28;

pub struct Split {
    pictures: Idx,
    labels: Vec<u32>,
}

impl Split {
    /// `name` is `train` or `t10k`.
    pub fn open(folder: &Path, name: &str) -> anyhow::Result<Self> {
        let pictures = open(folder, &format!("{name}-images-idx3-ubyte"))?;
        let labels = open(folder, &format!("{name}-labels-idx1-ubyte"))?;
        let (count, folder) = (pictures.shape()[0], folder.display());
        ensure!(
            count > 0 && pictures.shape()[1..] == [SIDE, SIDE] && labels.shape() == [count],
            "the {name} files in {folder} have shapes {:?} and {:?}, and not 28 by 28 pictures with a label each",
            pictures.shape(),
            labels.shape()
        );
        let class = |label: f32| {
            let class = (0..CLASSES as u32).find(|&class| class as f32 == label);
            class.with_context(|| format!("a {name} label in {folder} is {label}, and not 0 to 9"))
        };
        let labels = labels.values().map(class).collect::<anyhow::Result<_>>()?;
        Ok(Self { pictures, labels })
    }

    pub fn len(&self) -> usize {
        self.labels.len()
    }

    /// Pictures of shape (count, 1, 28, 28), from 0 to 1, and their labels.
    pub fn batch(
        &self,
        device: &Device,
        indexes: impl Iterator<Item = usize>,
    ) -> Result<(Tensor, Tensor)> {
        let (mut pixels, mut labels) = (Vec::new(), Vec::new());
        for index in indexes {
            pixels.extend(self.pictures.item(index).into_iter().flatten());
            labels.push(self.labels[index]);
        }
        let pictures = Tensor::from_slice(device, &pixels, [labels.len(), 1, SIDE, SIDE])?;
        Ok((pictures.div(255)?, Tensor::new(device, labels)?))
    }
}

fn open(folder: &Path, name: &str) -> anyhow::Result<Idx> {
    let paths = [folder.join(name), folder.join(format!("{name}.gz"))];
    let path = paths.iter().find(|path| path.is_file()).with_context(|| {
        format!(
            "{} has no {name} or {name}.gz; install Debian's dataset-fashion-mnist, or name the folder with --data",
            folder.display()
        )
    })?;
    Idx::open(path)
}
