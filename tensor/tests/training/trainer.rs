//! The loader, the hooks, the metrics and the schedules.

use std::cell::RefCell;
use std::fs;

use tempfile::tempdir;
use tripod_tensor::nn::{Init, Store};
use tripod_tensor::optim::{Optimizer, Schedule, Sgd};
use tripod_tensor::train::{Checkpoint, Ending, Loader, Outcome, Record, Sample, Summary, Trainer};
use tripod_tensor::{Error, Parameter, Result, Tensor};

use crate::job::{Fault, Job};
use crate::{assert_fails, cpu};

/// One number, whose loss is itself, so that each step takes 1 from it.
struct Countdown {
    store: Store,
    x: Parameter,
}

impl Countdown {
    fn new() -> Self {
        let store = Store::new(&cpu(), 0);
        let x = store.parameter("x", [], Init::Constant(0.0)).unwrap();
        Self { store, x }
    }

    fn trainer<'a>(&self, steps: u64) -> Trainer<'a> {
        let optimizer = Optimizer::new([self.x.clone()], Sgd::new(1.0)).unwrap();
        Trainer::new(&self.store, optimizer, steps).quiet(true)
    }

    fn run(&self, trainer: Trainer<'_>) -> Result<Summary> {
        trainer.run(&Loader::new(4, 2, |_| Ok(())), |()| Ok(self.x.tensor()))
    }

    fn value(&self) -> f32 {
        self.x.tensor().item().unwrap()
    }
}

type Seen = (u64, usize, u64);

fn describe(samples: &mut [Sample]) -> Outcome<Vec<Seen>> {
    Ok(samples
        .iter_mut()
        .map(|it| (it.epoch, it.index, it.rng.bits()))
        .collect())
}

fn seen(
    loader: Loader<impl Fn(&mut [Sample]) -> Outcome<Vec<Seen>> + Sync>,
    steps: u64,
) -> Vec<Seen> {
    let (model, mut seen) = (Countdown::new(), Vec::new());
    let loss = |batch| {
        seen.extend(batch);
        Ok(model.x.tensor())
    };
    model.trainer(steps).run(&loader, loss).unwrap();
    seen
}

#[test]
fn each_epoch_has_every_sample_once_whatever_the_batches_and_threads() {
    let all = seen(Loader::new(10, 3, describe), 10);
    let indexes = |samples: &[Seen]| Vec::from_iter(samples.iter().map(|it| it.1));
    for (epoch, samples) in all.chunks(10).enumerate() {
        assert!(samples.iter().all(|it| it.0 == epoch as u64));
        assert!((0..10).all(|index| indexes(samples).contains(&index)));
    }
    assert_ne!(indexes(&all[..10]), indexes(&all[10..20]));
    assert!(
        all.iter()
            .all(|a| all.iter().filter(|b| a.2 == b.2).count() == 1)
    );

    assert_eq!(seen(Loader::new(10, 2, describe).threads(4), 15), all);
    assert_eq!(seen(Loader::new(10, 30, describe).threads(4), 1), all);
    assert_ne!(
        indexes(&seen(Loader::new(10, 3, describe).seed(1), 10)),
        indexes(&all)
    );
    assert_eq!(
        indexes(&seen(Loader::new(3, 2, describe).shuffle(false), 2)),
        [0, 1, 2, 0]
    );
}

#[test]
fn hooks_run_in_order_and_can_stop_the_run() -> Result<()> {
    let (folder, model, calls) = (
        tempdir().unwrap(),
        Countdown::new(),
        RefCell::new(Vec::new()),
    );
    let call = |what: String| calls.borrow_mut().push(what);
    let trainer = model
        .trainer(100)
        .folder(&folder)
        .checkpoint_every(2)
        .metadata(&"mine")?
        .on_gradients(|gradients| Ok(gradients.insert(&model.x, &gradients.of(&model.x)?.mul(8)?)?))
        .clip_norm(2.0)
        .evaluate_every(2, || {
            assert!(!model.store.is_training() && !model.x.tensor().is_tracked());
            call("evaluate".to_owned());
            Ok([("x", model.value().round()), ("undefined", f32::NAN)])
        })
        .stop_when(|record| record.step == 3)
        .after_step(|record| {
            let saved = Checkpoint::open(folder.path().join(Checkpoint::FILE_NAME));
            call(format!(
                "{} saved {:?}",
                record.step,
                saved.ok().map(|it| it.step())
            ));
            Ok(())
        });
    let summary = model.run(trainer)?;
    assert_eq!(
        (summary.ending, summary.step, summary.evaluation["x"]),
        (Ending::Stopped, 3, -4.0)
    );
    assert_eq!(
        *calls.borrow(),
        [
            "1 saved None",
            "evaluate",
            "2 saved Some(2)",
            "3 saved Some(3)"
        ]
    );
    let checkpoint = Checkpoint::open(folder.path().join(Checkpoint::FILE_NAME))?;
    assert_eq!(checkpoint.metadata::<String>()?, "mine");

    let path = folder.path().join(Record::FILE_NAME);
    let text = fs::read_to_string(&path).unwrap();
    let first = r#"{"step":1,"epoch":0.5,"lr":1.0,"loss":0.0,"gradient_norm":8.0,"seconds":"#;
    assert!(text.starts_with(first), "{text}");
    assert!(
        text.contains(r#""evaluation":{"undefined":null,"x":-4.0}"#),
        "{text}"
    );
    assert!(Record::read_all(&path)?[1].evaluation["undefined"].is_nan());
    fs::write(&path, format!("{text}oops\n")).unwrap();
    assert_fails(Record::read_all(&path), &["metrics.jsonl: line 4"]);
    Ok(())
}

#[test]
fn a_folder_holds_one_run() -> Result<()> {
    let (folder, model) = (tempdir().unwrap(), Countdown::new());
    let trainer = |steps| model.trainer(steps).folder(&folder);
    model.run(trainer(2).after_step(|_| {
        assert_fails(
            model.run(trainer(2).resume(true)),
            &["another run is using this folder"],
        );
        Ok(())
    }))?;
    assert_fails(model.run(trainer(2)), &["holds an earlier run; resume"]);
    let other_data = trainer(3)
        .resume(true)
        .run(&Loader::new(5, 2, |_| Ok(())), |()| Ok(model.x.tensor()));
    assert_fails(other_data, &["has 4 samples, and this loader 5"]);

    // A finished run is only evaluated, and more steps extend it.
    for (steps, value) in [(2, -2.0), (1, -2.0), (5, -5.0)] {
        let evaluate = || Ok([("x", model.value())]);
        let summary = model.run(trainer(steps).resume(true).evaluate_every(0, evaluate))?;
        assert_eq!(
            (summary.ending, summary.evaluation["x"]),
            (Ending::Finished, value)
        );
    }
    assert_eq!(
        Record::read_all(folder.path().join(Record::FILE_NAME))?.len(),
        5
    );
    Ok(())
}

#[test]
fn mistakes_and_your_own_errors_end_the_run() {
    let model = Countdown::new();
    let (trainer, x) = (|| model.trainer(100), || model.x.tensor());
    assert_fails(model.run(trainer().resume(true)), &["need a `folder`"]);
    assert_fails(
        trainer().run(&Loader::new(0, 2, |_| Ok(())), |()| Ok(x())),
        &["samples must be from 1"],
    );
    let loader = Loader::new(4, 2, |_| Ok(()));
    assert_fails(
        trainer().run(&loader, |()| Ok(x().expand([2])?)),
        &["shape [2]; reduce it"],
    );
    assert_fails(
        trainer().run(&loader, |()| Ok(Vec::<(&str, Tensor)>::new())),
        &["no loss"],
    );
    assert_fails(
        trainer().run(&loader, |()| Ok(x().add(f32::INFINITY)?)),
        &["step 1: the loss is inf"],
    );
    let steep = trainer().clip_norm(1.0).run(&loader, |()| Ok(x().sqrt()?));
    assert_fails(steep, &["the gradients' norm is"]);
    let own = trainer().run(&loader, |()| Ok(x().expand([2])?.add(x().expand([3])?)?));
    assert!(matches!(own, Err(Error::ShapeMismatch { .. })));
    assert_eq!(model.value(), 0.0);

    // The error comes at its own batch, although the threads are ahead.
    let failing = Loader::new(9, 1, |samples| match samples[0].index {
        6 => Err("6.png is corrupt".into()),
        _ => Ok(()),
    });
    assert_fails(
        trainer().run(&failing.shuffle(false).threads(3), |()| Ok(x())),
        &["6.png is corrupt"],
    );
    assert_eq!(model.value(), -6.0);
}

#[test]
fn a_resumed_run_keeps_its_own_seeds() {
    let folder = tempdir().unwrap();
    let job = Job::new(&folder);
    assert_fails(
        job.with_fault(11, Fault::Error).run(),
        &["an image is corrupt"],
    );
    job.with(|job| job.seed = 2).run().unwrap();
    job.assert_as_if_unbroken();
    let records = job.records();
    assert!(
        records[19].losses["class"] < records[0].losses["class"] / 2.0,
        "{records:?}"
    );
}

#[test]
fn schedules_have_their_shapes() {
    let first_six =
        |schedule: Schedule| std::array::from_fn(|at| (schedule.at(at as u64) * 1e3).round() / 1e3);
    assert_eq!(
        first_six(Schedule::warm_up(4)),
        [0.25, 0.5, 0.75, 1.0, 1.0, 1.0]
    );
    assert_eq!(first_six(Schedule::warm_up(0)), [1.0; 6]);
    assert_eq!(
        first_six(Schedule::steps([4, 2], 0.1)),
        [1.0, 1.0, 0.1, 0.1, 0.01, 0.01]
    );
    assert_eq!(
        first_six(Schedule::cosine(3, 0.2)),
        [1.0, 0.8, 0.4, 0.2, 0.2, 0.2]
    );
    assert_eq!(first_six(Schedule::cosine(0, 0.2)), [0.2; 6]);
    let both = Schedule::warm_up(2).then(2, Schedule::cosine(2, 0.0));
    assert_eq!(first_six(both), [0.5, 1.0, 1.0, 0.5, 0.0, 0.0]);
}

#[test]
fn a_panic_in_an_evaluation_unwinds_and_leaves_training_mode_on() {
    let model = Countdown::new();
    let evaluate = || -> Outcome<[(&str, f64); 0]> { panic!("a bug of the user's") };
    let trainer = model.trainer(3).evaluate_every(1, evaluate);
    let panic = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| model.run(trainer)));
    assert_eq!(
        panic.unwrap_err().downcast_ref(),
        Some(&"a bug of the user's")
    );
    assert!(model.store.is_training());
}

#[test]
fn metrics_without_a_checkpoint_are_kept_under_another_name() -> Result<()> {
    let folder = tempdir().unwrap();
    for (steps, resume) in [(2, false), (3, true), (4, false)] {
        let model = Countdown::new();
        model.run(model.trainer(steps).folder(&folder).resume(resume))?;
        fs::remove_file(folder.path().join(Checkpoint::FILE_NAME)).unwrap();
    }
    for (name, steps) in [
        ("metrics.1.jsonl", 2),
        ("metrics.2.jsonl", 3),
        ("metrics.jsonl", 4),
    ] {
        assert_eq!(Record::read_all(folder.path().join(name))?.len(), steps);
    }
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 3);
    Ok(())
}

#[test]
fn finite_metadata_comes_back_exactly() -> Result<()> {
    let (folder, model, mut rng) = (
        tempdir().unwrap(),
        Countdown::new(),
        tripod_tensor::Rng::new(1),
    );
    let random = (0..2000)
        .map(|_| f64::from_bits(rng.bits()))
        .filter(|it| it.is_finite());
    let doubles = Vec::from_iter(random.chain([1.0 / 11.0, -0.0, 5e-324, f64::MAX]));
    let saved = (doubles, [0.1f32, f32::MAX, 1e-45], u64::MAX, i64::MIN);
    model.run(model.trainer(1).folder(&folder).metadata(&saved)?)?;
    let checkpoint = Checkpoint::open(folder.path().join(Checkpoint::FILE_NAME))?;
    let read: (Vec<f64>, [f32; 3], u64, i64) = checkpoint.metadata()?;
    assert!(format!("{read:?}") == format!("{saved:?}"));
    Ok(())
}

#[test]
fn metadata_that_is_not_finite_warns() {
    // For its child process, whose standard error it returns.
    let warnings = tripod_cuda_sim::testing::simulate(&[], || {
        let best = [None, Some(1.0), Some(f64::INFINITY)];
        let metadata = std::collections::BTreeMap::from([("best", best)]);
        drop(Countdown::new().trainer(1).metadata(&metadata).unwrap());
    });
    if let Some(warnings) = warnings {
        crate::assert_says(&warnings, &["`metadata.best[2]` is inf", "saved as null"]);
        assert_eq!(warnings.lines().count(), 1);
    }
}
