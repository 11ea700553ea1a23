//! COCO's files of annotations and of results, and its scores.

mod categories;
mod json;
mod lenient;
mod results;
mod score;
mod truth;

pub use categories::categories;
pub use lenient::Id;
pub use results::{Detection, read_results, write_results};
pub use score::{Scores, score};
pub use truth::{Annotation, Category, Image, Truth, names};
