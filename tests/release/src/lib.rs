//! Holds Tripod to what its releases promised. `docs/testing.md` tells how.
//!
//! This is the training run whose files each release leaves here. Never edit it.

use std::collections::BTreeMap;
use std::path::Path;

use tripod_tensor::loss::{Reduction, cross_entropy};
use tripod_tensor::nn::{BatchNorm, Conv2d, Dropout, Linear, Module, Store};
use tripod_tensor::optim::{Adam, Optimizer, Schedule};
use tripod_tensor::train::{Loader, Summary, Trainer};
use tripod_tensor::{Device, Result, Tensor};

/// The step that a release's checkpoint holds.
pub const SAVED_STEP: u64 = 6;
/// The last step of the unbroken run beside it.
pub const LAST_STEP: u64 = 12;

/// What the checkpoint's metadata holds.
pub fn metadata() -> BTreeMap<String, f64> {
    BTreeMap::from([("classes".to_owned(), 2.0), ("dropout".to_owned(), 0.25)])
}

/// Trains up to `steps`, from the folder's checkpoint if it has one, and otherwise from `seed`.
///
/// Its losses depend on all that a checkpoint holds: weights, running statistics, Adam's moments,
/// the schedule's step, the generator and the order of the data.
pub fn train(folder: &Path, seed: u64, steps: u64) -> Result<Summary> {
    let device = Device::open("cpu")?;
    let store = Store::new(&device, seed);
    let conv = Conv2d::new(&store.scope("conv"), 1, 3, 2, Default::default())?;
    let norm = BatchNorm::new(&store.scope("norm"), 3)?;
    let dropout = Dropout::new(&store, 0.25);
    let head = Linear::new(&store.scope("head"), 12, 2)?;
    let model = |x: &Tensor| {
        let features = norm.forward(&conv.forward(x)?.tanh()?)?;
        head.forward(&dropout.forward(&features)?.flatten(1)?)
    };

    let loader = Loader::new(11, 4, |samples| {
        let (mut pixels, mut classes) = (Vec::new(), Vec::new());
        for sample in samples {
            pixels.extend((0..9).map(|at| ((at + sample.index) % 2) as f32 + sample.rng.uniform()));
            classes.push(sample.index as u32 % 2);
        }
        let pixels = Tensor::from_slice(&device, &pixels, [4, 1, 3, 3])?;
        Ok((pixels, Tensor::new(&device, classes)?))
    });
    let optimizer = Optimizer::new(store.parameters(), Adam::new(0.02).epsilon(1e-4))?;
    let ones = Tensor::ones(&device, [1, 1, 3, 3])?;
    Trainer::new(&store, optimizer.schedule(Schedule::cosine(20, 0.1)), steps)
        .folder(folder)
        .resume(true)
        .quiet(true)
        .clip_norm(1.0)
        .metadata(&metadata())?
        .evaluate_every(3, || Ok([("logit", model(&ones)?.max(..)?.item::<f32>()?)]))
        .run(&loader.seed(seed), |(pixels, classes)| {
            let loss = cross_entropy(&model(&pixels)?, &classes, Reduction::Mean)?;
            Ok([("class", loss)])
        })
}
