//! The benchmark's kernels, by kind of work.

pub(crate) mod big_numbers;
pub(crate) mod geometry;
pub(crate) mod graphs;
pub(crate) mod held_out;
pub(crate) mod images;
pub(crate) mod matrices;
pub(crate) mod monte_carlo;
pub(crate) mod numeric;
pub(crate) mod primitives;
pub(crate) mod simulations;
pub(crate) mod transforms;
