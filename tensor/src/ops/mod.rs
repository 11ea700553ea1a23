//! The operations, each beside its gradient.

mod activations;
mod elementwise;
mod index;
mod join;
mod logic;
mod norm;
mod operators;
mod passes;
mod reduce;
mod sort;
mod views;
mod walk;

pub use sort::Order;
pub use walk::Operand;
