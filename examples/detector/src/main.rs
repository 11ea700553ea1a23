//! Faster R-CNN on any device: training on COCO files, detection, and COCO's scores.
//!
//! ```text
//! cargo run --release -p tripod-detector -- demo
//! ```
//!
//! `model/` is the network and `train.rs` its loop. `docs/detector.md` is the manual.

mod boxes;
mod coco;
mod config;
mod dataset;
mod demo;
mod detect;
mod eval;
mod hub;
mod model;
mod plot;
mod preprocess;
mod problems;
mod shapes;
mod train;
mod training_set;

use std::process::ExitCode;

use tripod_examples::program;

/// Faster R-CNN: trains on COCO files, detects, and scores
#[derive(clap::Parser)]
#[command(name = "detector", version)]
enum Command {
    /// Train a detector on COCO annotations
    Train(train::Args),
    /// Find objects in pictures
    Detect(detect::Args),
    /// Give COCO's twelve scores for detections or a checkpoint
    Eval(eval::Args),
    /// Draw a data set of shapes and learn it, with no download
    Demo(demo::Args),
}

fn main() -> ExitCode {
    program::main(|command, profiling| match command {
        Command::Train(args) => train::run(args, profiling),
        Command::Detect(args) => detect::run(args, profiling),
        Command::Eval(args) => eval::run(args, profiling),
        Command::Demo(args) => demo::run(args, profiling),
    })
}
