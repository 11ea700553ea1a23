//! What the example programs share, none of which is about Tripod.

mod photo;

pub use photo::{Output, Photo};
