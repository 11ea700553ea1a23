//! Tripod's WGSL compiler. **Internal**: its API changes in any release. Use the `tripod` crate.
//!
//! ```text
//!                                           +-> PTX passes -> PTX text
//! WGSL -> naga -> rules -> lower -> passes -+-> CPU passes -> SIMD Rust, or the CPU backend's JIT
//!                                           +-> the interpreter
//! ```
//!
//! - Lowering happens once. It inlines calls, splits composites into scalars, gives each index its
//!   bound and spells out WGSL's edge rules, so that a back end handles a few dozen plain
//!   operations (see [`ir`]).
//! - Every optimisation is one of the [`passes`], from IR to IR. The code generators, [`ptx`] and
//!   [`rust`], only select instructions.
//! - The compiler knows no device, and writes only text.
//! - Every fault in a kernel is a [`CompileError`] that shows the file, the line and a caret.

pub mod analysis;
mod constants;
pub mod depth;
pub mod diagnostic;
pub mod dialect;
pub mod directives;
mod front;
mod interface;
pub mod ir;
pub mod layout;
pub mod limits;
mod lower;
mod overrides;
pub mod passes;
pub mod ptx;
mod reflect;
mod rules;
pub mod rust;
mod source;
pub mod split;

pub use front::Module;
pub use interface::{Binding, BindingKind, Capability, Interface, Scalar, TileShape};
pub use lower::Compiled;
pub use reflect::Constant;
pub use source::{CompileError, Source};
