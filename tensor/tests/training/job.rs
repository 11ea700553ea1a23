//! One small training run, which tests vary, break and compare. It can run in a child process.

use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::{env, fs, thread};

use serde::{Deserialize, Serialize};
use signal_hook::low_level::raise;
use tripod_tensor::loss::{Reduction, cross_entropy};
use tripod_tensor::nn::{BatchNorm, Conv2d, Dropout, Linear, Module, Store};
use tripod_tensor::optim::{Adam, Ema, LossScaler, Optimizer, Schedule};
use tripod_tensor::train::{Checkpoint, Loader, Outcome, Ranks, Record, Sample, Summary, Trainer};
use tripod_tensor::{Device, Precision, Result, Tensor};

use crate::assert_says;

pub const AFTER_THE_RUN: u64 = u64::MAX;
const VARIABLE: &str = "TRIPOD_TEST_JOB";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    pub folder: PathBuf,
    pub device: String,
    pub seed: u64,
    pub steps: u64,
    pub batch_size: usize,
    pub accumulate: usize,
    pub threads: usize,
    /// Whether it has batch norm and dropout, which make the result depend on the ranks.
    pub has_state: bool,
    /// Whether it keeps an average of the weights, and evaluates that.
    pub has_ema: bool,
    pub precision: Precision,
    pub uses_mpi: bool,
    /// What happens on the last rank, and in which batch. Batch 0 is before the run.
    pub fault: Option<(u64, Fault)>,
    pub fault_on_rank_0: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Fault {
    Signals(Vec<i32>),
    Hang,
    Error,
    Panic,
    NanLoss,
    NanGradient,
    NoClipping,
}

impl Job {
    pub fn new(folder: impl AsRef<Path>) -> Self {
        Self {
            folder: folder.as_ref().to_owned(),
            device: "cpu".to_owned(),
            seed: 1,
            steps: 20,
            batch_size: 4,
            accumulate: 1,
            threads: 2,
            has_state: true,
            has_ema: false,
            precision: Precision::F32,
            uses_mpi: false,
            fault: None,
            fault_on_rank_0: false,
        }
    }

    pub fn with(&self, change: impl FnOnce(&mut Self)) -> Self {
        let mut job = self.clone();
        change(&mut job);
        job
    }

    pub fn with_fault(&self, step: u64, fault: Fault) -> Self {
        self.with(|job| job.fault = Some((step, fault)))
    }

    pub fn run(&self) -> Result<Summary> {
        #[cfg(feature = "mpi")]
        if self.uses_mpi {
            let mpi = tripod_tensor::train::Mpi::init()?;
            let (rank, local_rank, local_size) = (mpi.rank(), mpi.local_rank(), mpi.local_size());
            let cores = tripod::__private::cores::affinity(0).unwrap_or_default();
            let cpu = tripod::open("cpu")?.info().description.clone();
            let threads = cpu.rsplit(", ").next().unwrap().trim_end_matches('s');
            // In one write, so that the ranks' lines do not mix.
            let line = format!(
                "rank {rank} is {local_rank} of {local_size} here, with {threads}s on {cores:?}\n"
            );
            print!("{line}");
            return self.run_among(Some(&mpi));
        }
        self.run_among(None)
    }

    /// It checkpoints every 3 steps, evaluates every 4, and resumes.
    fn run_among(&self, ranks: Option<&dyn Ranks>) -> Result<Summary> {
        let rank = ranks.map_or(0, Ranks::rank);
        let is_unlucky = ranks.is_none() || (rank == 0) == self.fault_on_rank_0;
        let fault = |step| {
            self.fault
                .iter()
                .find(|it| it.0 == step && is_unlucky)
                .map(|it| &it.1)
        };
        if fault(0).is_some() {
            return Err(tripod_tensor::Error::other("the data is missing"));
        }
        let device = Device::open(&self.device)?;
        // The ranks differ in all that rank 0 is meant to decide.
        let (store, folder) = match rank {
            0 => (Store::new(&device, self.seed), self.folder.clone()),
            _ => (Store::new(&device, 99), self.folder.join("others")),
        };
        let model = self.model(&store)?;
        let loader = Loader::new(11, self.batch_size, |samples| batch(&device, samples));
        let loader = loader.seed(self.seed + rank as u64).threads(self.threads);
        let mut optimizer = Optimizer::new(
            store.parameters(),
            Adam::new(0.02).epsilon(1e-4).decoupled_decay(0.1),
        )?;
        if self.precision == Precision::F16 {
            // So that within a few steps it both overflows and grows.
            optimizer = optimizer.loss_scaler(LossScaler::new(262_144.0)?.growth_interval(2));
        }
        let ema = Ema::new(&store, 0.8)?;
        if self.has_ema {
            optimizer = optimizer.ema(&ema);
        }
        let evaluate = || {
            let input = store.with_rng(|rng| Tensor::rand(&device, [2, 1, 3, 3], rng))?;
            Ok([(
                "mean",
                ema.apply(|| model(&input)?.mean(..)?.item::<f32>())?,
            )])
        };
        let mut trainer = Trainer::new(
            &store,
            optimizer.schedule(Schedule::cosine(50, 0.1)),
            self.steps,
        )
        .folder(folder)
        .resume(true)
        .quiet(env::var_os(VARIABLE).is_none())
        .mixed_precision(self.precision)
        .accumulate(self.accumulate)
        .checkpoint_every(3)
        .evaluate_every(4, evaluate)
        .after_step(|record| {
            println!("took step {}", record.step);
            Ok(())
        });
        // Clipping would detect a NaN gradient at once.
        if !(is_unlucky
            && matches!(
                self.fault,
                Some((_, Fault::NanGradient | Fault::NoClipping))
            ))
        {
            trainer = trainer.clip_norm(1.0);
        }
        if let Some(ranks) = ranks {
            trainer = trainer.ranks(ranks);
        }
        let step = Checkpoint::open(self.checkpoint()).map_or(0, |it| it.step());
        let mut batches = step * self.accumulate as u64;
        trainer.run(&loader, |(input, classes)| {
            batches += 1;
            let logits = model(&input)?;
            let size = logits.square()?.mean(..)?.mul(0.01)?;
            let size = fault(batches).map_or(Ok(size.clone()), |it| it.inject(size))?;
            Ok([
                ("class", cross_entropy(&logits, &classes, Reduction::Mean)?),
                ("size", size),
            ])
        })
    }

    fn model(&self, store: &Store) -> Result<impl Fn(&Tensor) -> Result<Tensor>> {
        let conv = Conv2d::new(&store.scope("conv"), 1, 3, 2, Default::default())?;
        let (norm, dropout) = (
            BatchNorm::new(&store.scope("norm"), 3)?,
            Dropout::new(store, 0.25),
        );
        let head = Linear::new(&store.scope("head"), 12, 2)?;
        Ok(move |x: &Tensor| {
            let mut x = conv.forward(x)?.tanh()?;
            if self.has_state {
                x = dropout.forward(&norm.forward(&x)?)?;
            }
            head.forward(&x.flatten(1)?)
        })
    }

    pub fn checkpoint(&self) -> PathBuf {
        self.folder.join(Checkpoint::FILE_NAME)
    }

    pub fn saved_step(&self) -> u64 {
        Checkpoint::open(self.checkpoint()).unwrap().step()
    }

    /// Without their timings.
    pub fn records(&self) -> Vec<Record> {
        let mut records = Record::read_all(self.folder.join(Record::FILE_NAME)).unwrap();
        records.iter_mut().for_each(|record| record.seconds = 0.0);
        records
    }

    pub fn files(&self) -> Vec<String> {
        let entries = fs::read_dir(&self.folder).unwrap();
        let mut names =
            Vec::from_iter(entries.map(|it| it.unwrap().file_name().display().to_string()));
        names.sort();
        names
    }

    /// The same job, run without a fault in a folder of its own, leaves the same bits.
    #[track_caller]
    pub fn assert_as_if_unbroken(&self) {
        let folder = tempfile::tempdir().unwrap();
        let unbroken = self.with(|job| (job.folder, job.fault) = (folder.path().into(), None));
        unbroken.run().unwrap();
        self.assert_same_bits(&unbroken);
    }

    #[track_caller]
    pub fn assert_same_bits(&self, other: &Self) {
        assert_eq!(self.records(), other.records());
        assert_eq!(self.records().len() as u64, self.steps);
        let [own, other] = [self, other].map(|job| fs::read(job.checkpoint()).unwrap());
        assert!(own == other, "the checkpoints differ");
        assert_eq!(self.files(), [Checkpoint::FILE_NAME, Record::FILE_NAME]);
    }

    /// Every step's loss and score agree to four digits, which allows for the order of sums.
    #[track_caller]
    pub fn assert_close_to(&self, other: &Self) {
        let (own, other) = (self.records(), other.records());
        assert_eq!([own.len(), other.len()], [self.steps as usize; 2]);
        for (own, other) in own.iter().zip(&other) {
            let numbers = |it: &Record| {
                [
                    it.epoch,
                    it.loss,
                    it.gradient_norm.unwrap(),
                    it.evaluation.values().sum(),
                ]
            };
            let agree = |(a, b): (f64, f64)| (a - b).abs() <= 1e-4 * a.abs().max(0.1);
            assert!(
                numbers(own).into_iter().zip(numbers(other)).all(agree),
                "{own:?}\n{other:?}"
            );
        }
    }

    /// Makes `command`, which runs this test binary, do the job. The test must call [`serve`].
    pub fn pass_to<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command.args([thread::current().name().unwrap(), "--exact", "--nocapture"]);
        command.arg("--include-ignored");
        command.env(VARIABLE, serde_json::to_string(self).unwrap())
    }

    pub fn run_by(&self, command: &mut Command) -> Ended {
        let output = self.pass_to(command).output().unwrap();
        Ended {
            status: output.status,
            said: String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
        }
    }
}

pub fn this_binary() -> PathBuf {
    env::current_exe().unwrap()
}

/// In a child process, does the job and exits.
pub fn serve() {
    let Ok(job) = env::var(VARIABLE) else { return };
    let job: Job = serde_json::from_str(&job).unwrap();
    let outcome = job.run();
    match &outcome {
        Ok(summary) => println!("{:?} at step {}", summary.ending, summary.step),
        Err(error) => println!("error: {error}"),
    }
    if let Some((AFTER_THE_RUN, Fault::Signals(signals))) = job.fault {
        raise(signals[0]).unwrap();
    }
    std::process::exit(outcome.is_err().into());
}

pub struct Ended {
    pub status: ExitStatus,
    pub said: String,
}

impl Ended {
    #[track_caller]
    pub fn is(self, succeeded: bool, phrases: &[&str]) -> Self {
        assert_eq!(self.status.success(), succeeded, "{}", self.said);
        assert_says(&self.said, phrases);
        self
    }
}

impl Fault {
    fn inject(&self, loss: Tensor) -> Outcome<Tensor> {
        match self {
            Self::Signals(signals) => signals.iter().try_for_each(|&it| raise(it))?,
            Self::NoClipping => {}
            Self::Hang => loop {
                thread::park();
            },
            Self::Error => return Err("an image is corrupt".into()),
            Self::Panic => panic!("a bug in the model"),
            Self::NanLoss => return Ok(loss.mul(f32::NAN)?),
            Self::NanGradient => {
                return Ok(loss
                    .detach()
                    .with_gradient([&loss], |it, _| Ok([Some(it.mul(f32::NAN)?)])));
            }
        }
        Ok(loss)
    }
}

/// Noisy 3 by 3 pictures, whose class is the parity of their index.
fn batch(device: &Device, samples: &mut [Sample]) -> Outcome<(Tensor, Tensor)> {
    let (mut pixels, mut classes) = (Vec::new(), Vec::new());
    for Sample { index, rng, .. } in samples {
        pixels.extend((0..9).map(|at| ((at + *index) % 2) as f32 + rng.uniform()));
        classes.push(*index as u32 % 2);
    }
    let pixels = Tensor::from_slice(device, &pixels, [classes.len(), 1, 3, 3])?;
    Ok((pixels, Tensor::new(device, classes)?))
}
