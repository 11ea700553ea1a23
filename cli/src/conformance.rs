//! `tripod conformance`.

use std::num::NonZeroU64;
use std::time::Instant;

use anyhow::{Result, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;
use serde_json::json;
use tripod::Device;
use tripod_conformance::{Case, Outcome};

use crate::console;
use crate::devices::{self, Unavailable};

#[derive(clap::Args)]
pub struct Args {
    /// A device to test; repeat it for several [default: every device that opens]
    #[arg(long = "device", value_name = "NAME")]
    devices: Vec<String>,
    /// Run only the cases whose names contain this
    #[arg(long, value_name = "TEXT")]
    filter: Option<String>,
    /// Instead of the suite, compare the devices on this many random kernels
    #[arg(long, value_name = "N", conflicts_with_all = ["filter", "json"])]
    random: Option<NonZeroU64>,
    /// The first random kernel's seed; the others count up from it
    #[arg(long, value_name = "S", default_value_t = 0, requires = "random")]
    seed: u64,
    /// Make the CPU run the WGSL of matrix products and convolutions, and not their tuned twins
    #[arg(long, conflicts_with = "random")]
    no_twins: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// How one device did.
#[derive(Serialize)]
struct Report {
    name: String,
    kind: String,
    description: String,
    #[serde(flatten)]
    total: Tally,
    seconds: f64,
    groups: Vec<Group>,
    failures: Vec<Remark>,
    skips: Vec<Remark>,
}

#[derive(Default, Serialize)]
struct Tally {
    passed: usize,
    failed: usize,
    skipped: usize,
}

#[derive(Serialize)]
struct Group {
    name: &'static str,
    #[serde(flatten)]
    tally: Tally,
}

#[derive(Serialize)]
struct Remark {
    case: &'static str,
    reason: String,
}

pub fn main(args: &Args) -> Result<()> {
    if let Some(count) = args.random {
        return crate::random::main(&args.devices, args.seed, count);
    }
    let cases = select(args.filter.as_deref().unwrap_or_default())?;
    let (names, mut unavailable) = match &args.devices[..] {
        [] => {
            let (found, unavailable) = devices::list();
            (found.into_iter().map(|it| it.name).collect(), unavailable)
        }
        named => (named.to_vec(), Vec::new()),
    };
    let options = tripod::Options::new().twins(!args.no_twins);
    let mut reports = Vec::new();
    for name in names {
        match options.open(&name) {
            Ok(device) => reports.push(Report::run(&device, &cases)?),
            Err(error) => unavailable.push(Unavailable {
                name,
                reason: error.to_string(),
            }),
        }
    }

    if args.json {
        console::json(&json!({ "devices": reports, "unavailable": unavailable }))?;
    } else {
        show(&reports)?;
    }
    let reasons: Vec<&str> = unavailable.iter().map(|it| &*it.reason).collect();
    let is_fault = !args.devices.is_empty() || reports.is_empty();
    ensure!(reasons.is_empty() || !is_fault, reasons.join("\n"));
    if !args.json {
        reasons.iter().try_for_each(console::line)?;
    }
    let failed: usize = reports.iter().map(|it| it.total.failed).sum();
    ensure!(failed == 0, "{failed} of the cases failed");
    Ok(())
}

fn select(filter: &str) -> Result<Vec<&'static Case>> {
    let all = tripod_conformance::cases();
    let cases: Vec<&Case> = all.iter().filter(|it| it.name().contains(filter)).collect();
    let mut groups: Vec<&str> = all.iter().map(Case::group).collect();
    groups.dedup();
    ensure!(
        !cases.is_empty(),
        "no case's name contains `{filter}`; each starts with its group: {}",
        groups.join(", ")
    );
    Ok(cases)
}

impl Report {
    fn run(device: &Device, cases: &[&'static Case]) -> Result<Self> {
        let style = ProgressStyle::with_template("{prefix} {bar:30} {pos}/{len} {wide_msg}")?;
        let bar = ProgressBar::new(cases.len() as u64).with_style(style);
        bar.set_prefix(device.name().to_owned());

        let (mut total, mut groups) = (Tally::default(), Vec::new());
        let (mut failures, mut skips) = (Vec::new(), Vec::new());
        let start = Instant::now();
        for group in cases.chunk_by(|a, b| a.group() == b.group()) {
            let mut tally = Tally::default();
            for case in group {
                bar.set_message(case.name());
                let outcome = case.run(device);
                tally.count(&outcome);
                total.count(&outcome);
                let case = case.name();
                match outcome {
                    Outcome::Failed(reason) => failures.push(Remark { case, reason }),
                    Outcome::Skipped(reason) => skips.push(Remark { case, reason }),
                    _ => {}
                }
                bar.inc(1);
            }
            groups.push(Group {
                name: group[0].group(),
                tally,
            });
        }
        bar.finish_and_clear();

        let info = device.info();
        Ok(Self {
            name: info.name.clone(),
            kind: info.kind.to_string(),
            description: info.description.clone(),
            total,
            seconds: start.elapsed().as_secs_f64(),
            groups,
            failures,
            skips,
        })
    }
}

impl Tally {
    fn count(&mut self, outcome: &Outcome) {
        match outcome {
            Outcome::Passed => self.passed += 1,
            Outcome::Skipped(_) => self.skipped += 1,
            _ => self.failed += 1,
        }
    }

    fn cell(&self) -> String {
        let counts = [
            (self.passed, "passed"),
            (self.failed, "FAILED"),
            (self.skipped, "skipped"),
        ];
        let shown = counts.iter().filter(|(count, _)| *count > 0);
        Vec::from_iter(shown.map(|(count, word)| format!("{count} {word}"))).join(", ")
    }
}

/// A table of groups by device, and then what each device is and what it did not pass.
fn show(reports: &[Report]) -> Result<()> {
    let Some(first) = reports.first() else {
        return Ok(());
    };
    let row = |label: &str, cell: &dyn Fn(&Report) -> String| {
        let cells = reports.iter().map(cell);
        std::iter::once(label.to_owned()).chain(cells).collect()
    };
    let mut rows = vec![row("", &|it| it.name.clone())];
    for (index, group) in first.groups.iter().enumerate() {
        rows.push(row(group.name, &|it| it.groups[index].tally.cell()));
    }
    rows.push(row("all", &|it| it.total.cell()));
    rows.push(row("time", &|it| format!("{:.1} s", it.seconds)));
    console::table(&rows)?;

    console::line("")?;
    for report in reports {
        let Report {
            name,
            kind,
            description,
            ..
        } = report;
        console::line(format_args!("{name} ({kind}: {description})"))?;
        for (word, remarks) in [("skipped", &report.skips), ("FAILED", &report.failures)] {
            for Remark { case, reason } in remarks {
                console::line(format_args!("  {word} {case}: {reason}"))?;
            }
        }
    }
    Ok(())
}
