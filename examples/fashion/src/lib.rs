//! Trains a small CNN on Fashion-MNIST.
//!
//! ```text
//! sudo apt-get install dataset-fashion-mnist
//! cargo run --release -p tripod-fashion -- --device cpu
//! ```

mod data;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use tripod_examples::console;
use tripod_examples::program::{self, Context, DeviceArg};
use tripod_tensor::loss::{Reduction, cross_entropy};
use tripod_tensor::nn::{BatchNorm, Conv2d, Dropout, Linear, Module, Store};
use tripod_tensor::optim::{Adam, Optimizer, Schedule};
use tripod_tensor::train::{Ending, Loader, Trainer};
use tripod_tensor::{Conv2dOptions, DType, Device, Pool2dOptions, Precision, Result, Tensor};

use data::{CLASSES, Split};

/// Trains a small CNN on Fashion-MNIST
#[derive(Parser)]
struct Args {
    /// The folder with the four IDX files, gzipped or not
    #[arg(long, default_value = "/usr/share/datasets/fashion-mnist")]
    data: PathBuf,
    /// The folder for the checkpoint and the metrics
    #[arg(long, default_value = "fashion-run")]
    out: PathBuf,
    /// How many batches of 64 to train on
    #[arg(long, default_value_t = 3000)]
    steps: u64,
    /// Decides the initial weights, the order of the pictures and the dropout
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// The type of products and convolutions: f32, or f16 or bf16 for mixed precision
    #[arg(long, default_value_t)]
    precision: Precision,
    /// Go on from the checkpoint, if there is one
    #[arg(long)]
    resume: bool,
    /// Train together with the other processes that `mpirun` started. `{local_rank}` in the device's
    /// name then stands for the process's number on its machine, as in `cuda:{local_rank}`
    #[cfg(feature = "mpi")]
    #[arg(long)]
    mpi: bool,
    #[command(flatten)]
    device: DeviceArg,
}

/// Halves the height and the width.
fn block(store: &Store, inputs: usize, outputs: usize) -> Result<impl Module + use<>> {
    let padded = Conv2dOptions::default().padding(1);
    let conv = Conv2d::without_bias(&store.scope("conv"), inputs, outputs, 3, padded)?;
    let norm = BatchNorm::new(&store.scope("norm"), outputs)?;
    Ok(move |x: &Tensor| {
        let x = norm.forward(&conv.forward(x)?)?;
        x.max_pool2d(Pool2dOptions::new(2))?.relu()
    })
}

fn network(store: &Store) -> Result<impl Module> {
    let blocks = vec![
        block(&store.scope("block1"), 1, 16)?,
        block(&store.scope("block2"), 16, 32)?,
    ];
    let hidden = Linear::new(&store.scope("hidden"), 32 * 7 * 7, 128)?;
    let dropout = Dropout::new(store, 0.2);
    let head = Linear::new(&store.scope("head"), 128, CLASSES)?;
    Ok(move |x: &Tensor| {
        let x = hidden.forward(&blocks.forward(x)?.flatten(1)?)?.relu()?;
        head.forward(&dropout.forward(&x)?)
    })
}

fn accuracy(network: &impl Module, split: &Split, device: &Device) -> Result<f64> {
    let mut right = 0;
    for indexes in Vec::from_iter(0..split.len()).chunks(100) {
        let (pictures, labels) = split.batch(device, indexes.iter().copied())?;
        let is_right = network.forward(&pictures)?.argmax(1)?.eq(labels)?;
        right += is_right.cast(DType::U32)?.sum(..)?.item::<u32>()?;
    }
    Ok(f64::from(right) / split.len() as f64)
}

fn run(args: Args, context: &mut Context) -> anyhow::Result<()> {
    #[cfg(feature = "mpi")]
    let mpi = args.mpi.then(tripod_tensor::train::Mpi::init).transpose()?;
    let (train, test) = (
        Split::open(&args.data, "train")?,
        Split::open(&args.data, "t10k")?,
    );
    let device = args.device;
    #[cfg(feature = "mpi")]
    let device = match &mpi {
        Some(mpi) => DeviceArg {
            name: (device.name).replace("{local_rank}", &mpi.local_rank().to_string()),
        },
        None => device,
    };
    let device = Device::new(&device.open(context)?)?;
    let store = Store::new(&device, args.seed);
    let network = network(&store)?;

    let optimizer = Optimizer::new(store.parameters(), Adam::new(3e-3).decoupled_decay(0.05))?
        .schedule(Schedule::warm_up(50).times(Schedule::cosine(args.steps, 0.0)));
    let loader = Loader::new(train.len(), 64, |samples| {
        Ok(train.batch(&device, samples.iter().map(|sample| sample.index))?)
    });
    let trainer = Trainer::new(&store, optimizer, args.steps)
        .folder(&args.out)
        .resume(args.resume)
        .mixed_precision(args.precision)
        .checkpoint_every(500)
        .evaluate_every(500, || {
            Ok([("accuracy", accuracy(&network, &test, &device)?)])
        });
    #[cfg(feature = "mpi")]
    let trainer = match &mpi {
        Some(mpi) => trainer.ranks(mpi),
        None => trainer,
    };
    let summary = trainer.run(&loader.seed(args.seed), |(pictures, labels)| {
        Ok(cross_entropy(
            &network.forward(&pictures)?,
            &labels,
            Reduction::Mean,
        )?)
    })?;

    anyhow::ensure!(
        summary.ending == Ending::Finished,
        "not finished; go on with --resume"
    );
    match summary.evaluation.get("accuracy") {
        Some(accuracy) => console::print(format!("test accuracy {:.2}%", 100.0 * accuracy)),
        None => Ok(()), // Only the first rank evaluates.
    }
}

/// Runs the program on this process's arguments. It opens its device with `options`.
pub fn main(options: tripod::Options) -> ExitCode {
    program::main(options, run)
}
