//! Trains a small CNN on Fashion-MNIST.

fn main() {}
