//! What the example programs share, none of which is about Tripod.

pub mod draw;
pub mod files;
mod idx;
mod photo;
pub mod picture;
pub mod plot;
pub mod program;
pub mod testing;

pub use idx::Idx;
pub use photo::{Output, Photo};
