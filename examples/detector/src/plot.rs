//! The plot of a run's losses and scores.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use tripod_examples_drawing::plot::{self, Panel, Series};
use tripod_tensor::train::Record;

/// Draws `plot.png` from the folder's metrics, which cover the steps before a resume too.
pub fn save(folder: &Path) -> Result<()> {
    let records = Record::read_all(folder.join(Record::FILE_NAME))?;
    // One batch's loss is too noisy to read.
    let window = records.len().div_ceil(60).max(1);
    let mut losses = BTreeMap::<&str, Vec<[f64; 2]>>::new();
    for run in records.chunks(window) {
        let mean =
            |value: &dyn Fn(&Record) -> f64| run.iter().map(value).sum::<f64>() / run.len() as f64;
        let step = mean(&|it| it.step as f64);
        losses
            .entry("total")
            .or_default()
            .push([step, mean(&|it| it.loss)]);
        for name in run[0].losses.keys() {
            let loss = mean(&|it| it.losses.get(name).copied().unwrap_or(f64::NAN));
            losses.entry(name).or_default().push([step, loss]);
        }
    }
    let mut scores = BTreeMap::<&str, Vec<[f64; 2]>>::new();
    for record in &records {
        // -1 stands for images without a true box.
        for (name, &score) in record.evaluation.iter().filter(|it| *it.1 >= 0.0) {
            scores
                .entry(name)
                .or_default()
                .push([record.step as f64, score]);
        }
    }

    let panel = |title: &str, lines: BTreeMap<&str, Vec<_>>, y_includes: &[f64]| Panel {
        title: title.into(),
        x_label: "iteration".into(),
        y_includes: y_includes.into(),
        series: lines
            .into_iter()
            .map(|(name, points)| Series::new(name, points))
            .collect(),
    };
    let mut panels = vec![panel("Training loss", losses, &[0.0])];
    if !scores.is_empty() {
        panels.push(panel("Validation", scores, &[0.0, 1.0]));
    }
    plot::lines(&panels).save(&folder.join("plot.png"))
}
