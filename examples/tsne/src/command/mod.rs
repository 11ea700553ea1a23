//! Maps points of many dimensions onto a plane with t-SNE, on any device.

mod demo;
mod embed;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::{Parser, Subcommand, value_parser};
use serde_json::json;
use tripod::Scalar;
use tripod_examples::program::{self, Context, DeviceArg};
use tripod_examples::{console, files};
use tripod_examples_drawing::plot;
use tripod_npy::Dtype;
use tripod_tensor::Device;

use crate::input::{self, TableOptions};
use embed::{KNN_NEIGHBOURS, Settings};

/// Maps points of many dimensions onto a plane with t-SNE, on any device.
#[derive(Parser)]
#[command(name = "tsne", version)]
struct Args {
    #[command(flatten)]
    device: DeviceArg,
    /// Print the results as JSON
    #[arg(long, global = true)]
    json: bool,
    /// The scatter plot, as PNG, JPEG or SVG [default: beside the map, as PNG]
    #[arg(long, global = true, value_name = "FILE")]
    plot: Option<PathBuf>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Map the rows of a file
    Embed {
        /// A .npy, .npz[:ARRAY], CSV, TSV or IDX file, gzipped or not; several are joined
        #[arg(required = true, value_name = "INPUT")]
        inputs: Vec<PathBuf>,
        /// The map: two float32 for each point
        #[arg(long, value_name = "MAP.npy")]
        out: PathBuf,
        /// A label for each point: .npy, .npz[:ARRAY], IDX, or one on each line; may be given again
        #[arg(long, value_name = "FILE")]
        labels: Vec<PathBuf>,
        #[command(flatten)]
        settings: Settings,
        #[command(flatten)]
        table: TableOptions,
    },
    /// Map pictures of digits that it draws itself
    Demo {
        /// How many pictures
        #[arg(long, default_value_t = 3000, value_parser = value_parser!(u32).range(4..=1_000_000))]
        points: u32,
        /// The map: two float32 for each point
        #[arg(long, value_name = "MAP.npy", default_value = "tsne-demo.npy")]
        out: PathBuf,
        #[command(flatten)]
        settings: Settings,
    },
}

/// Runs the program on this process's arguments. It opens its device with `options`.
pub fn main(options: tripod::Options) -> ExitCode {
    program::main(options, run)
}

fn run(args: Args, context: &mut Context) -> Result<()> {
    let (Command::Embed { out, settings, .. } | Command::Demo { out, settings, .. }) =
        &args.command;
    let picture = args.plot.unwrap_or_else(|| out.with_extension("png"));
    files::check_output(out, &["npy"])?;
    files::check_output(&picture, plot::EXTENSIONS)?;
    let device = Device::new(&args.device.open(context)?)?;
    let (name, points, labels) = match &args.command {
        Command::Embed {
            inputs,
            labels,
            table,
            ..
        } => {
            check_is_no_input(out, inputs.iter().chain(labels))?;
            let input = input::read(inputs, labels, table)?;
            input.notes.iter().for_each(console::note);
            let name = inputs[0].file_name().unwrap_or_default().display();
            let more = if inputs.len() > 1 { " and more" } else { "" };
            (format!("{name}{more}"), input.points, input.labels)
        }
        Command::Demo { points, .. } => {
            let (points, labels) = demo::digits(*points as usize, settings.seed)?;
            ("Seven-segment digits".to_owned(), points, Some(labels))
        }
    };
    let (count, dimensions) = (points.count(), points.dimensions());
    console::note(format_args!("{count} points of {dimensions} dimensions"));

    let result = embed::run(&device, points, labels.as_ref(), settings)?;
    let (mut file, data) = (Vec::new(), tripod::bytemuck::cast_slice(&result.map));
    tripod_npy::write(&mut file, &Dtype::of(Scalar::F32), &[count, 2], data)?;
    files::write(out, file)?;
    let labels = labels.unwrap_or_default();
    let title = format!("{name}: {count} points, KL {:.3}", result.divergence);
    plot::scatter(&title, &result.map, &labels.classes, &labels.names).save(&picture)?;
    console::note(format_args!(
        "wrote {} and {}",
        out.display(),
        picture.display()
    ));

    if args.json {
        let [neighbours, affinities, descent] = result.times.map(|it| it.as_secs_f64());
        return console::print(json!({
            "points": count,
            "dimensions": dimensions,
            "kl_divergence": result.divergence,
            "knn_accuracy": result.accuracy,
            "seconds": { "neighbours": neighbours, "affinities": affinities, "descent": descent },
        }));
    }
    console::print(format_args!("KL divergence: {:.4}", result.divergence))?;
    result.accuracy.map_or(Ok(()), |accuracy| {
        console::print(format_args!("{KNN_NEIGHBOURS}-NN accuracy: {accuracy:.4}"))
    })
}

fn check_is_no_input<'a>(out: &Path, mut inputs: impl Iterator<Item = &'a PathBuf>) -> Result<()> {
    let real = out.canonicalize().ok();
    ensure!(
        real.is_none() || !inputs.any(|input| input.canonicalize().ok() == real),
        "the map would replace the input {}; give --out another name",
        out.display()
    );
    Ok(())
}
