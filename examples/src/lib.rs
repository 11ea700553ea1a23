//! What the example programs share, none of which is about Tripod.

mod idx;
mod photo;

pub use idx::Idx;
pub use photo::{Output, Photo};
