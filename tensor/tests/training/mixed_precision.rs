//! Loss scaling, and the trainer in mixed precision.

use tempfile::tempdir;
use tripod_tensor::nn::{Init, Store};
use tripod_tensor::optim::{LossScaler, Optimizer, Sgd};
use tripod_tensor::train::{Checkpoint, Loader, Record, Trainer};
use tripod_tensor::{DType, Gradients, Parameter, Precision, Result, Tensor, autocast};

use crate::job::Job;
use crate::{assert_fails, cpu};

/// A weight of 1, in a product whose gradient is `slope`.
struct Slope {
    store: Store,
    weight: Parameter,
    slope: f32,
}

impl Slope {
    fn new(slope: f32) -> Self {
        let store = Store::new(&cpu(), 0);
        let weight = store.parameter("weight", [1, 1], Init::Constant(1.0));
        Self {
            weight: weight.unwrap(),
            store,
            slope,
        }
    }

    fn optimizer(&self, lr: f64) -> Optimizer {
        Optimizer::new([self.weight.clone()], Sgd::new(lr).momentum(0.5)).unwrap()
    }

    fn loss(&self) -> Result<Tensor> {
        let one = Tensor::ones(self.store.device(), [1, 1])?;
        one.matmul(&self.weight.tensor())?.sum(..)?.mul(self.slope)
    }

    fn step(&self, optimizer: &mut Optimizer) -> Result<(f32, Option<f32>)> {
        let loss = autocast(Precision::F16, || self.loss())?;
        optimizer.step(&optimizer.backward(&loss)?)?;
        Ok((self.weight.tensor().item()?, optimizer.loss_scale()))
    }
}

#[test]
fn an_overflow_skips_the_step_and_lowers_the_scale() -> Result<()> {
    let model = Slope::new(2.0);
    let scaler = LossScaler::default().growth_interval(2);
    let mut optimizer = model.optimizer(0.125).loss_scaler(scaler);
    // The largest `f16` is just under 2 * 32,768. A skipped step leaves the momentum alone too.
    let expected = [
        (1.0, 32_768.0),
        (1.0, 16_384.0),
        (0.75, 16_384.0),
        (0.375, 32_768.0),
        (0.375, 16_384.0),
        (-0.0625, 16_384.0),
    ];
    for (weight, scale) in expected {
        assert_eq!(model.step(&mut optimizer)?, (weight, Some(scale)));
    }
    assert_eq!(optimizer.steps(), 6);
    Ok(())
}

#[test]
fn clamping_the_gradients_does_not_hide_an_overflow() -> Result<()> {
    let model = Slope::new(2.0);
    let clamp =
        |all: &mut Gradients| all.insert(&model.weight, &all.of(&model.weight)?.clamp(-1, 1)?);
    let mut optimizer = model.optimizer(0.125).loss_scaler(LossScaler::default());
    let mut gradients = optimizer.backward(&autocast(Precision::F16, || model.loss())?)?;
    clamp(&mut gradients)?;
    optimizer.step(&gradients)?;
    assert_eq!(optimizer.loss_scale(), Some(32_768.0));
    Trainer::new(&model.store, optimizer, 2)
        .quiet(true)
        .mixed_precision(Precision::F16)
        .on_gradients(|all| Ok(clamp(all)?))
        .run(&Loader::new(1, 1, |_| Ok(())), |()| Ok(model.loss()?))?;
    assert_eq!(model.weight.tensor().item::<f32>()?, 1.0);
    Ok(())
}

#[test]
fn scaling_refuses_weights_of_f16() -> Result<()> {
    let model = Slope::new(2.0);
    model.store.cast(DType::F16)?;
    let mut optimizer = model.optimizer(0.1).loss_scaler(LossScaler::default());
    assert_fails(model.step(&mut optimizer), &["keep the weights in f32"]);
    Ok(())
}

#[test]
fn scaling_keeps_a_gradient_that_f16_would_lose() -> Result<()> {
    let (model, lr) = (Slope::new(2f32.powi(-30)), 2f64.powi(29));
    assert_eq!(model.step(&mut model.optimizer(lr))?, (1.0, None));
    let mut scaled = model.optimizer(lr).loss_scaler(LossScaler::default());
    assert_eq!(model.step(&mut scaled)?, (0.5, Some(65_536.0)));
    Ok(())
}

#[test]
fn the_trainers_switch_scales_for_f16_only() -> Result<()> {
    for (precision, first_scale, skipped, weight) in [
        (Precision::F16, Some(65_536.0), [true, true, false], 0.75),
        (Precision::BF16, None, [false; 3], -0.0625),
    ] {
        let (model, folder) = (Slope::new(2.0), tempdir().unwrap());
        let trainer = Trainer::new(&model.store, model.optimizer(0.125), 3);
        let trainer = trainer
            .quiet(true)
            .folder(&folder)
            .mixed_precision(precision);
        trainer.run(&Loader::new(1, 1, |_| Ok(())), |()| {
            let weight = model.weight.tensor();
            assert_eq!(weight.matmul(&weight)?.dtype(), precision.dtype());
            Ok(model.loss()?)
        })?;
        let records = Record::read_all(folder.path().join(Record::FILE_NAME))?;
        assert_eq!(records[0].loss_scale, first_scale);
        assert!(records.iter().map(|it| it.skipped).eq(skipped));
        assert_eq!(model.weight.tensor().dtype(), DType::F32);
        assert_eq!(model.weight.tensor().item::<f32>()?, weight);
    }
    Ok(())
}

#[test]
fn gradients_that_are_never_finite_end_the_run() {
    let model = Slope::new(1e30);
    let trainer = Trainer::new(&model.store, model.optimizer(0.1), 100).quiet(true);
    let outcome = trainer
        .mixed_precision(Precision::F16)
        .run(&Loader::new(1, 1, |_| Ok(())), |()| Ok(model.loss()?));
    assert_fails(outcome, &["step 33", "the gradients' norm is inf"]);
}

#[test]
fn a_run_resumes_bit_for_bit() -> Result<()> {
    for precision in [Precision::F16, Precision::BF16] {
        let folder = tempdir().unwrap();
        let job = Job::new(&folder).with(|job| job.precision = precision);
        for steps in [4, 7, 8, 20] {
            job.with(|job| job.steps = steps).run()?;
        }
        let records = job.records();
        let grows = records
            .windows(2)
            .any(|it| it[1].loss_scale > it[0].loss_scale);
        let skips = records[8..].iter().any(|it| it.skipped);
        assert_eq!([grows, skips], [precision == Precision::F16; 2]);
        // The shorter runs also evaluated at their ends.
        let unbroken_folder = tempdir().unwrap();
        let unbroken = job.with(|job| job.folder = unbroken_folder.path().into());
        unbroken.run()?;
        let read = |job: &Job| std::fs::read(job.checkpoint()).unwrap();
        assert!(read(&job) == read(&unbroken));
    }
    Ok(())
}

#[test]
fn a_run_may_change_its_precision_when_it_resumes() -> Result<()> {
    let folder = tempdir().unwrap();
    for (steps, precision) in [
        (2, Precision::F32),
        (4, Precision::F16),
        (6, Precision::F32),
    ] {
        Job::new(&folder)
            .with(|job| (job.steps, job.precision) = (steps, precision))
            .run()?;
    }
    let scaled = Job::new(&folder)
        .records()
        .into_iter()
        .map(|it| it.loss_scale.is_some());
    assert!(scaled.eq([false, false, true, true, false, false]));
    Ok(())
}

#[test]
fn a_loop_of_your_own_saves_the_scale() -> Result<()> {
    let (model, folder) = (Slope::new(2.0), tempdir().unwrap());
    let path = folder.path().join("checkpoint");
    let new = || model.optimizer(0.1).loss_scaler(LossScaler::default());
    let (mut first, mut second) = (new(), new());
    model.step(&mut first)?;
    Checkpoint::save(&path, &model.store, &first, &())?;
    Checkpoint::open(&path)?.restore(&model.store, &mut second)?;
    assert_eq!(second.loss_scale(), Some(32_768.0));
    for scale in [0.0, -1.0, f32::NAN, f32::INFINITY] {
        assert_fails(LossScaler::new(scale), &["is not from 2^-16 to 2^60"]);
    }
    Ok(())
}
