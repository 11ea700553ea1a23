//! The moving average of the weights. `devices.rs` has it on every backend.

use std::fs;

use tempfile::tempdir;
use tripod_cuda_sim::testing::simulate;
use tripod_tensor::nn::{BatchNorm, Init, Linear, Module, Store};
use tripod_tensor::optim::{Ema, LossScaler, Optimizer, Sgd};
use tripod_tensor::train::Checkpoint;
use tripod_tensor::weights::Reader;
use tripod_tensor::{DType, Device, Error, Precision, Result, Tensor};

use crate::job::{Fault, Job};
use crate::{assert_fails, assert_says, cpu};

/// It has buffers of floats and of integers, a frozen weight, an empty one and a mask of infinities.
struct Model {
    store: Store,
    layers: Vec<Box<dyn Module>>,
    ema: Ema,
    optimizer: Optimizer,
}

impl Model {
    fn new(device: &Device, seed: u64, warm_up: bool) -> Result<Self> {
        let store = Store::new(device, seed);
        let layers: Vec<Box<dyn Module>> = vec![
            Box::new(Linear::new(&store.scope("frozen"), 3, 70)?),
            Box::new(Linear::new(&store.scope("linear"), 70, 70)?),
            Box::new(BatchNorm::new(&store.scope("norm"), 70)?),
        ];
        store.scope("frozen").set_frozen(true);
        store.parameter("empty", [0], Init::Constant(0.0))?;
        store.buffer("mask", &Tensor::new(device, [0.0, f32::NEG_INFINITY])?)?;
        let ema = Ema::new(&store, 0.3)?.warm_up(warm_up);
        let optimizer = Optimizer::new(store.parameters(), Sgd::new(0.1).momentum(0.5))?.ema(&ema);
        Ok(Self {
            store,
            layers,
            ema,
            optimizer,
        })
    }

    fn step(&mut self) -> Result<()> {
        let x = (self.store).with_rng(|rng| Tensor::randn(self.store.device(), [5, 3], rng))?;
        let loss = self.layers.forward(&x)?.exp()?.mean(..)?;
        self.optimizer.step(&loss.backward()?)
    }

    fn floats(&self) -> Result<Vec<f32>> {
        let all = self.store.state().into_iter().map(|it| it.1.tensor());
        let floats = all.filter(|it| it.dtype().is_float()).map(|it| it.to_vec());
        Ok(floats.collect::<Result<Vec<_>>>()?.concat())
    }

    fn averages(&self) -> Result<Vec<f32>> {
        self.ema.apply(|| self.floats())
    }
}

#[test]
fn it_follows_its_formula_with_and_without_a_jit() -> Result<()> {
    for (jit, warm_up) in [(true, false), (true, true), (false, true)] {
        let device = Device::new(&tripod::Options::new().jit(jit).open("cpu")?)?;
        let mut model = Model::new(&device, 0, warm_up)?;
        assert_eq!(model.averages()?, model.floats()?);
        model.step()?;
        let mut expected = model.floats()?;
        for updates in 1..6u8 {
            // The same values in other memory.
            let (_, mask) = model.store.state().pop().unwrap();
            mask.set(&mask.tensor().mul(1)?)?;
            model.step()?;
            let limit = f32::from(1 + updates) / f32::from(10 + updates);
            let decay = if warm_up { limit.min(0.3) } else { 0.3 };
            let weights = model.floats()?;
            for (average, weight) in expected.iter_mut().zip(&weights) {
                *average = decay * *average + (1.0 - decay) * weight;
            }
            for (found, expected) in model.averages()?.into_iter().zip(&expected) {
                assert!(
                    found == *expected || (found - expected).abs() < 1e-6,
                    "{found} {expected}"
                );
            }
            assert_eq!(model.floats()?, weights);
        }
    }
    Ok(())
}

#[test]
fn one_launch_updates_many_and_a_frozen_weight_is_not_copied() -> Result<()> {
    let (folder, device) = (tempdir().unwrap(), cpu());
    let (path, mut model) = (
        folder.path().join("checkpoint"),
        Model::new(&device, 0, false)?,
    );
    model.step()?;
    let profiler = device.raw().profiler()?;
    model.step()?;
    let profile = profiler.finish()?;
    let mut rows = profile.rows().iter();
    assert_eq!(
        rows.find(|it| it.name == "ema_steps").map(|it| it.calls),
        Some(1)
    );
    Checkpoint::save(&path, &model.store, &model.optimizer, &())?;
    let names = Reader::open(path)?.names();
    let averaged = names
        .iter()
        .filter_map(|it| it.strip_prefix("__optimizer__.__ema__."));
    assert_eq!(
        Vec::from_iter(averaged).join(" "),
        "linear.weight linear.bias norm.weight norm.bias norm.running_mean norm.running_var"
    );
    Ok(())
}

#[test]
fn a_loop_of_your_own_resumes_saves_and_loads_it() -> Result<()> {
    let (folder, device) = (tempdir().unwrap(), cpu());
    let [checkpoint, weights] = ["checkpoint", "weights"].map(|it| folder.path().join(it));
    let (mut model, mut other) = (Model::new(&device, 0, true)?, Model::new(&device, 1, true)?);
    for _ in 0..4 {
        // What the other has averaged so far must go.
        other.step()?;
        Checkpoint::save(&checkpoint, &model.store, &model.optimizer, &())?;
        Checkpoint::open(&checkpoint)?.restore(&other.store, &mut other.optimizer)?;
        model.step()?;
        other.step()?;
        assert_eq!(other.averages()?, model.averages()?);
    }
    assert_ne!(model.averages()?, model.floats()?);

    model.ema.save(&weights)?;
    other.store.load(&weights)?;
    assert_eq!(other.floats()?, model.averages()?);
    Checkpoint::save(&checkpoint, &model.store, &model.optimizer, &())?;
    other.store.load(&checkpoint)?;
    assert_eq!(other.floats()?, model.floats()?);
    Checkpoint::open(&checkpoint)?.load_ema(&other.store)?;
    assert_eq!(other.floats()?, model.averages()?);
    Ok(())
}

#[test]
fn the_trainer_resumes_it_bit_for_bit() {
    let folder = tempdir().unwrap();
    let job = Job::new(&folder).with(|job| (job.has_ema, job.precision) = (true, Precision::F16));
    assert_fails(job.with_fault(11, Fault::Error).run(), &["corrupt"]);
    job.run().unwrap();
    job.assert_as_if_unbroken();
}

#[test]
fn it_changes_no_step_and_may_be_added_or_dropped_at_a_resume() {
    let warnings = simulate(&[], || {
        let folder = tempdir().unwrap();
        let [job, plain] = ["job", "plain"].map(|it| Job::new(folder.path().join(it)));
        for (steps, has_ema) in [(4, false), (12, true), (20, false)] {
            job.with(|job| (job.steps, job.has_ema) = (steps, has_ema))
                .run()
                .unwrap();
        }
        plain.run().unwrap();
        assert!(fs::read(job.checkpoint()).unwrap() == fs::read(plain.checkpoint()).unwrap());
        assert_ne!(job.records()[11].evaluation, plain.records()[11].evaluation);
        let checkpoint = Checkpoint::open(job.checkpoint()).unwrap();
        assert_fails(
            checkpoint.load_ema(&Store::new(&cpu(), 0)),
            &["kept no average"],
        );
    });
    if let Some(warnings) = warnings {
        assert_says(
            &warnings,
            &["checkpoint.safetensors has an average", "no `ema`"],
        );
        assert_eq!(warnings.lines().count(), 1, "{warnings}");
    }
}

#[test]
fn it_is_kept_in_f32_and_passes_over_a_skipped_step() -> Result<()> {
    let store = Store::new(&cpu(), 0);
    let x = store.parameter("x", [], Init::Constant(256.0))?;
    store.cast(DType::BF16)?;
    let ema = Ema::new(&store, 0.875)?;
    let optimizer = Optimizer::new(store.parameters(), Sgd::new(1.0))?;
    let mut optimizer = optimizer.ema(&ema).loss_scaler(LossScaler::new(1.0)?);
    let mut step = |slope: f32| {
        optimizer.step(&optimizer.backward(&x.tensor().mul(slope)?)?)?;
        ema.apply(|| x.tensor().cast(DType::F32)?.item::<f32>())
    };
    // The average is 256.5 and then 256.94, 257.32, which `bf16` has only to the nearest 2.
    let slopes = [0.0, -4.0, 0.0, f32::INFINITY, 0.0];
    let averages = slopes.map(&mut step).map(Result::unwrap);
    assert_eq!(averages, [256.0, 256.0, 256.0, 256.0, 258.0]);
    assert_fails(ema.apply(|| Err::<(), _>(Error::other("mine"))), &["mine"]);
    assert_eq!(x.tensor().cast(DType::F32)?.item::<f32>()?, 260.0);
    Ok(())
}

#[test]
fn mistakes_are_errors() -> Result<()> {
    let (model, other) = (Model::new(&cpu(), 0, false)?, Model::new(&cpu(), 0, false)?);
    for decay in [-0.1, 1.1, f64::NAN] {
        assert_fails(Ema::new(&model.store, decay), &["must be from 0 to 1"]);
    }
    let (folder, optimizer) = (tempdir().unwrap(), model.optimizer.ema(&other.ema));
    let saved = Checkpoint::save(folder.path().join("x"), &model.store, &optimizer, &());
    assert_fails(saved, &["not in the store"]);
    Ok(())
}
