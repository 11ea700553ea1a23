//! The conformance suite's cases for `tripod-tensor`. Use them through `tripod-conformance`.
//!
//! Values are compared with references in `f64`, and gradients with finite differences of those
//! references. Each input is given once densely and once as a strided view. Sizes are odd, and just
//! large enough to cross the kernels' tiles, because the cases also run on a simulated GPU.
//!
//! The cases of `pytorch` are held to numbers that PyTorch made instead.
//!
//! A case runs in `f32`, and then again in `f16` and in `bf16`, with the type before its name.

mod check;
mod compare;
mod target;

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
mod pytorch;
mod random;
mod reductions;
mod regions;
mod sampling;
mod sequences;
mod shapes;

use tripod_tensor::{DType, Device};

pub use check::{Check, Stop};
pub use graphs::check_random_graphs;
use target::Target;

/// A case, and its name within the group `tensor`.
pub type Case = (String, Box<dyn Fn(&Device) -> Check + Send + Sync>);

/// The cases that are not repeated in 16 bits, by the start of their names.
const ONCE: &[&str] = &[
    // They choose their own types.
    "autocast.",
    "packed.",
    // They work on buffers, not tensors.
    "algorithms.",
    // They have only integers and bools.
    "elementwise.integers_wrap",
    "elementwise.logic_and_bits",
    "pitfalls.twenty_million_values_are_all_written",
    "reductions.of_integers_and_bools",
    "shapes.a_dense_view_off_the_binding_alignment",
    "shapes.arrays_of_any_strides_go_in_and_out",
    // The generator gives only integers and `f32`s.
    "pytorch.initial_values",
    "random.normal_numbers",
    "random.permutations",
    "random.the_generator_is_threefry",
    "random.uniform_and_whole_numbers",
];

/// The repeats that tests run on every device, beside `packed`. They have each family of kernels that
/// loads and stores 16 bits. The others mostly run `f32` kernels between two conversions.
const SAMPLE: &[&str] = &[
    "f16.elementwise.comparisons_of_every_type",
    "bf16.elementwise.rows_of_every_length",
    "f16.fusion.transposes_through_tiles",
    "bf16.fusion.reductions_read_through_pending_work",
    "f16.layers.batch_norm_with_a_residual_and_relu",
    "bf16.optim.groups_have_their_own_rules_and_counts",
    "f16.matmul.sizes_across_the_tiles",
    "bf16.conv.bias_residual_and_relu",
];

/// Whether tests run the case on every device: all but most of the repeats in 16 bits.
pub fn is_quick(name: &str) -> bool {
    !(name.starts_with("f16.") || name.starts_with("bf16.")) || SAMPLE.contains(&name)
}

/// Every case, and then the repeats.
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
        ("pytorch", pytorch::CASES),
        ("sampling", sampling::CASES),
        ("sequences", sequences::CASES),
        ("random", random::CASES),
        ("reductions", reductions::CASES),
        ("shapes", shapes::CASES),
    ];
    let mut all = Vec::<Case>::new();
    for float in [DType::F32, DType::F16, DType::BF16] {
        for &(file, cases) in files {
            for &(name, body) in cases {
                let name = match format!("{file}.{name}") {
                    name if float == DType::F32 => name,
                    name if ONCE.iter().any(|it| name.starts_with(it)) => continue,
                    name => format!("{float}.{name}"),
                };
                all.push((
                    name,
                    Box::new(move |device| Target::run(device, float, body)),
                ));
            }
        }
    }
    all
}
