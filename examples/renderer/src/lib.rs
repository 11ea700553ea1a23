//! A differentiable mesh renderer. Its manual is `docs/renderer.md`.
//!
//! To see how a kernel of your own joins autograd, read `soft.rs` and `kernels/soft.wgsl`.

mod appearance;
mod bins;
mod camera;
mod command;
mod diffusion;
mod fit;
mod fragments;
mod hard;
mod mask;
mod mesh;
pub mod obj;
mod painted;
mod polygon;
pub mod shapes;
mod soft;
mod texture;
mod unwrap;
mod vector;
mod views;

pub use appearance::{Appearance, Material, Texture, Uvs};
pub use camera::{Camera, Cameras};
pub use command::main;
pub use fit::{Fit, Settings};
pub use fragments::Fragments;
pub use hard::Scene;
pub use mask::mask;
pub use mesh::{Mesh, Placement};
pub use painted::{Lighting, PaintedScene};
pub use soft::soft_silhouettes;
pub use texture::sample_texture;
pub use tripod_examples::picture::on_white;
pub use unwrap::unwrap_uvs;
pub use vector::Point;
pub use views::Views;

/// A picture's width and height.
pub type Size = [usize; 2];

#[cfg(doctest)]
#[doc = include_str!("../../../docs/renderer.md")]
struct RendererPage;
