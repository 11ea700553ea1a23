//! What `face_recognition.face_encodings` does, from dlib's model files but without dlib.
//!
//! A photo passes through the [`Detector`], the [`Predictor`] of landmarks, [`chip()`] and the
//! [`Descriptor`]. The first and the last are networks, and run on the device.

mod chip;
mod command;
mod descriptor;
mod detector;
mod geometry;
mod landmarks;
mod model;
mod pyramid;
mod upsample;

pub use chip::chip;
pub use command::main;
pub use descriptor::{Descriptor, Encoding, distance};
pub use detector::{Detection, Detector};
pub use geometry::Rect;
pub use landmarks::{Landmarks, Predictor};
