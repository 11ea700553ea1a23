//! The stages of t-SNE in turn, with their progress.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use indicatif::ProgressBar;
use tripod_examples::console;
use tripod_tensor::Device;

use crate::{Affinities, Descent, Init, Labels, Method, Neighbours, Points};

/// The neighbours in the map that vote on a point's label.
pub const KNN_NEIGHBOURS: usize = 10;
/// The most iterations with exaggeration, which is otherwise a third of them.
const MAX_EXAGGERATED_ITERATIONS: usize = 250;
/// Reading the divergence waits for the device, which also keeps the progress bar in step with it.
const REPORT_EVERY: usize = 50;

#[derive(clap::Args)]
#[command(about = None, long_about = None, next_help_heading = "t-SNE")]
pub struct Settings {
    /// About how many neighbours each point keeps close
    #[arg(long, default_value_t = 30.0, value_parser = at_least(1.0))]
    perplexity: f32,
    /// Steps of gradient descent, of which a third, up to 250, are exaggerated
    #[arg(long, default_value_t = 750)]
    iterations: usize,
    /// How much stronger the attraction is at first
    #[arg(long, default_value_t = 12.0, value_parser = at_least(1.0))]
    exaggeration: f32,
    /// The step size, as openTSNE counts it [default: the points over the exaggeration in force]
    #[arg(long, value_parser = at_least(0.001))]
    learning_rate: Option<f32>,
    /// Where the points start
    #[arg(long, value_enum, default_value_t = Init::Pca)]
    init: Init,
    /// How the repulsion is summed
    #[arg(long, value_enum, default_value_t = Method::Auto)]
    repulsion: Method,
    /// For the start; the same seed gives the same map on one device
    #[arg(long, default_value_t = 0)]
    pub seed: u64,
}

fn at_least(min: f32) -> impl Fn(&str) -> Result<f32, String> + Clone {
    move |text| {
        let value = text.parse().ok().filter(|it| (min..=1e9).contains(it));
        value.ok_or_else(|| format!("it must be a number from {min} to 1e9"))
    }
}

pub struct Embedding {
    pub map: Vec<[f32; 2]>,
    pub divergence: f64,
    pub accuracy: Option<f64>,
    /// Of the neighbours, the affinities and the descent.
    pub times: [Duration; 3],
}

pub fn run(
    device: &Device,
    points: Points,
    labels: Option<&Labels>,
    settings: &Settings,
) -> Result<Embedding> {
    let count = points.count();
    let k = Affinities::neighbours_for(settings.perplexity, count)?;
    ensure!(
        (1..count).any(|row| points.row(row) != points.row(0)),
        "all {count} points are the same, so there is nothing to map"
    );
    let start = settings.init.map(&points, settings.seed);

    let spinner =
        ProgressBar::new_spinner().with_message(format!("finding {k} neighbours of each"));
    spinner.enable_steady_tick(Duration::from_millis(100));
    let began = Instant::now();
    let neighbours = Neighbours::find(device, &points, k)?;
    drop(points);
    let searched = Instant::now();
    spinner.set_message("weighing them");
    let affinities = Affinities::new(device, &neighbours, settings.perplexity)?;
    let mut descent = Descent::new(device, &affinities, &start, settings.repulsion)?;
    drop((neighbours, affinities));
    spinner.finish_and_clear();

    let weighed = Instant::now();
    descend(&mut descent, count, settings)?;
    let (divergence, map) = (descent.divergence()?, descent.map()?);
    let times = [searched - began, weighed - searched, weighed.elapsed()];
    ensure!(
        divergence.is_finite(),
        "the descent broke down; lower --learning-rate or --exaggeration"
    );

    let score = |labels| {
        let map = Points::from_rows(map.as_flattened(), 2)?;
        anyhow::Ok(Neighbours::find(device, &map, KNN_NEIGHBOURS)?.accuracy(labels))
    };
    let accuracy = labels
        .filter(|_| count > KNN_NEIGHBOURS)
        .map(score)
        .transpose()?;
    Ok(Embedding {
        map,
        divergence,
        accuracy,
        times,
    })
}

fn descend(descent: &mut Descent, count: usize, settings: &Settings) -> Result<()> {
    let bar = console::progress("descending", settings.iterations);
    let early = (settings.iterations / 3).min(MAX_EXAGGERATED_ITERATIONS);
    for iteration in 0..settings.iterations {
        if iteration == early {
            descent.reset_momentum()?;
        }
        let exaggeration = if iteration < early {
            settings.exaggeration
        } else {
            1.0
        };
        let rate = settings
            .learning_rate
            .unwrap_or(count as f32 / exaggeration);
        descent.step(exaggeration, rate)?;
        // This is done with or without a terminal, so that both give the same map.
        if (iteration + 1).is_multiple_of(REPORT_EVERY) {
            bar.set_message(format!("KL {:.3}", descent.divergence()?));
        }
        bar.inc(1);
    }
    Ok(())
}
