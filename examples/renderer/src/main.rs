//! A differentiable mesh renderer.

fn main() {}
