//! Device-wide reduce, scan, compaction, sorting and top-k on buffers.
//!
#![doc = include_str!("../../docs/algorithms.md")]

mod compact;
mod elements;
mod kernels;
mod reduce;
mod routines;
mod scan;
mod segments;
mod sort;

pub use compact::{compact, nonzero};
pub use elements::{Number, Operation, Order};
pub use reduce::reduce;
pub use scan::{exclusive_scan, scan};
pub use segments::Segments;
pub use sort::{sort, sort_pairs, top_k};
