//! t-SNE, with its neighbour search, on any device.

fn main() {}
