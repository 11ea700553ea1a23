//! The conformance suite's cases for `tripod-tensor`. Use them through `tripod-conformance`.
//!
//! Values are compared with references in `f64`, and gradients with finite differences of those
//! references. Each input is given once densely and once as a strided view. Sizes are odd, and just
//! large enough to cross the kernels' tiles, because the cases also run on a simulated GPU.

mod check;
mod compare;

mod algorithms;
mod attention;
mod autocast;
mod conv;
mod elementwise;
mod fusion;
mod graphs;
mod indexing;
mod knn;
mod layers;
mod matmul;
mod norms;
mod optim;
mod packed;
mod pitfalls;
mod pool;
mod random;
mod reductions;
mod regions;
mod shapes;

use tripod_tensor::Device;

pub use check::{Check, Stop};
pub use graphs::check_random_graphs;

/// A case, and its name within the group `tensor`.
pub type Case = (String, fn(&Device) -> Check);

/// Every case.
pub fn cases() -> Vec<Case> {
    let files: &[(&str, check::Cases)] = &[
        ("attention", attention::CASES),
        ("autocast", autocast::CASES),
        ("fusion", fusion::CASES),
        ("graphs", graphs::CASES),
        ("norms", norms::CASES),
        ("algorithms", algorithms::CASES),
        ("conv", conv::CASES),
        ("elementwise", elementwise::CASES),
        ("knn", knn::CASES),
        ("matmul", matmul::CASES),
        ("optim", optim::CASES),
        ("packed", packed::CASES),
        ("pool", pool::CASES),
        ("regions", regions::CASES),
        ("indexing", indexing::CASES),
        ("layers", layers::CASES),
        ("pitfalls", pitfalls::CASES),
        ("random", random::CASES),
        ("reductions", reductions::CASES),
        ("shapes", shapes::CASES),
    ];
    let named = files.iter().flat_map(|&(file, cases)| {
        cases
            .iter()
            .map(move |&(name, body)| (format!("{file}.{name}"), body))
    });
    named.collect()
}
