//! A differentiable mesh renderer. Its manual is `docs/renderer.md`.
//!
//! To see how a kernel of your own joins autograd, read `soft.rs` and `kernels/soft.wgsl`.

mod bins;
mod camera;
mod diffusion;
mod fit;
mod hard;
mod mesh;
pub mod obj;
mod polygon;
pub mod shapes;
mod soft;
mod vector;

pub use camera::{Camera, Cameras};
pub use fit::{Fit, Settings, Views};
pub use hard::Scene;
pub use mesh::{Mesh, Placement};
pub use soft::soft_silhouettes;
pub use vector::Point;

/// A picture's width and height.
pub type Size = [usize; 2];
