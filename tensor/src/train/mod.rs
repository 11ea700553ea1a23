//! The training loop, with its batches, checkpoints, metrics and data parallelism.
//!
//! ```
//! use tripod_tensor::nn::{Init, Store};
//! use tripod_tensor::optim::{Optimizer, Sgd};
//! use tripod_tensor::train::{Loader, Trainer};
//! use tripod_tensor::{Device, Tensor};
//!
//! # let folder = tempfile::tempdir().unwrap();
//! let device = Device::open("cpu")?;
//! let store = Store::new(&device, 0);
//! let slope = store.parameter("slope", [], Init::Constant(0.0))?;
//!
//! let loader = Loader::new(100, 8, |samples| {
//!     let x = Vec::from_iter(samples.iter().map(|sample| sample.index as f32 / 100.0));
//!     Ok(Tensor::new(&device, x)?)
//! });
//! let summary = Trainer::new(&store, Optimizer::new(store.parameters(), Sgd::new(0.5))?, 100)
//!     .folder(&folder)
//!     .resume(true)
//!     .checkpoint_every(20)
//!     .evaluate_every(20, || Ok([("slope", slope.tensor().item::<f32>()?)]))
//!     .run(&loader, |x| Ok(x.mul(slope.tensor())?.sub(x.mul(3.0)?)?.square()?.mean(..)?))?;
//! assert!((summary.evaluation["slope"] - 3.0).abs() < 1e-4);
//! # Ok::<(), tripod_tensor::Error>(())
//! ```

#[cfg(all(feature = "mpi", unix))]
mod binding;
mod buckets;
mod checkpoint;
mod folder;
mod interrupt;
mod loader;
mod metrics;
#[cfg(feature = "mpi")]
mod mpi;
mod progress;
mod ranks;
mod run;
mod trainer;

pub use checkpoint::Checkpoint;
pub use loader::{Loader, Sample};
pub use metrics::Record;
pub use ranks::Ranks;
pub use trainer::{Ending, Losses, Summary, Trainer};

#[cfg(feature = "mpi")]
pub use self::mpi::Mpi;
use crate::Error;

/// What your closures return, so that `?` takes any error in them.
pub type Outcome<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

fn unboxed(error: Box<dyn std::error::Error + Send + Sync>) -> Error {
    error.downcast().map_or_else(Error::Other, |own| *own)
}
