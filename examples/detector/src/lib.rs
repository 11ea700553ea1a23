//! DETR and Faster R-CNN on any device: detection, training on COCO files, and COCO's scores.
//!
//! ```text
//! cargo run --release -p tripod-detector -- detect facebook/detr-resnet-50 photo.jpg
//! ```
//!
//! `model/` has the networks, `pretrained/` opens their files, and `train.rs` is their loop.
//! `docs/detector.md` is the manual.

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
mod pretrained;
mod problems;
mod resample;
mod shapes;
mod start;
mod train;
mod training_set;

use std::process::ExitCode;

use tripod_examples::program;

/// DETR and Faster R-CNN: detects, trains on COCO files, and scores
#[derive(clap::Parser)]
#[command(name = "detector", version)]
enum Command {
    /// Train a detector on COCO annotations
    Train(train::Args),
    /// Find objects in pictures
    Detect(detect::Args),
    /// Give COCO's twelve scores for detections or a model
    Eval(eval::Args),
    /// Draw a data set of shapes and learn it, with no download
    Demo(demo::Args),
}

/// Runs the program on this process's arguments. It opens its device with `options`.
pub fn main(options: tripod::Options) -> ExitCode {
    program::main(options, |command, context| match command {
        Command::Train(args) => train::run(args, context),
        Command::Detect(args) => detect::run(args, context),
        Command::Eval(args) => eval::run(args, context),
        Command::Demo(args) => demo::run(args, context),
    })
}
