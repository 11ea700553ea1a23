//! Reads weights: safetensors, whole or in shards, and PyTorch's `.pt` and `.pth`.
//!
//! ```no_run
//! # let store = tripod_tensor::nn::Store::new(&tripod_tensor::Device::open("cpu")?, 0);
//! use tripod_tensor::weights::Reader;
//!
//! // Saved from inside `DataParallel`.
//! let file = Reader::open("model.pth")?.rename(|name| Some(name.replacen("module.", "", 1)))?;
//! store.load_from(&file)?;
//! # Ok::<(), tripod_tensor::Error>(())
//! ```

mod entry;
mod format;
mod pytorch;
mod reader;
mod shards;
mod store;

pub(crate) use entry::Entry;
pub(crate) use format::{Fault, Source, Table, checksum, expect_length};
pub use reader::Reader;
pub use store::{Mismatch, Misshapen};
