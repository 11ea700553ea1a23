//! Shapes, text and plots for the example programs. All of it runs on the host, and none of it is
//! needed to use Tripod.

pub mod draw;
mod font;
pub mod plot;
