//! Tensors to and from safetensors files.
//!
//! A model's weights go through [`Store::save`](crate::nn::Store::save) and
//! [`Store::load`](crate::nn::Store::load).

mod convert;
mod header;
mod writer;

pub(crate) use convert::{decode, nearest_type};
pub(crate) use header::read_header;
pub(crate) use writer::Contents;
pub use writer::save;

pub use crate::weights::{Mismatch, Misshapen, Reader};

/// The format allows 100 MB, which takes seconds to refuse. This has room for 100,000 tensors.
pub(crate) const MAX_HEADER_BYTES: usize = 16 << 20;

/// Four bytes at the very end of a checkpoint, which hold the CRC-32 of all that comes before.
pub(crate) const CHECKSUM: &str = "__crc32__";

/// Starts the names of a checkpoint's optimiser state.
pub(crate) const OPTIMIZER: &str = "__optimizer__.";

/// Whether a tensor of this name is part of a checkpoint, and not of a model.
pub(crate) fn is_reserved(name: &str) -> bool {
    name == CHECKSUM || name.starts_with(OPTIMIZER)
}
