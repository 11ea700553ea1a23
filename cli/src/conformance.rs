//! `tripod conformance`.

use std::num::NonZeroU64;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, ensure};
use indicatif::ProgressStyle;
use serde::Serialize;
use serde_json::json;
use tripod::{Device, Options};
use tripod_conformance::{Case, Outcome};

use crate::console;
use crate::devices::{self, Unavailable};
use crate::isolate::{self, Identity, Supervisor, Verdict};

#[derive(clap::Args)]
pub struct Args {
    /// A device to test; repeat it for several [default: every device that opens]
    #[arg(long = "device", value_name = "NAME")]
    devices: Vec<String>,
    /// Run only the cases whose names contain this
    #[arg(long, value_name = "TEXT")]
    filter: Option<String>,
    /// Run only a sample of the tensor cases in f16 and bf16, which compile many kernels
    #[arg(long, conflicts_with = "random")]
    quick: bool,
    /// Instead of the suite, compare the devices on this many random kernels
    #[arg(long, value_name = "N", conflicts_with_all = ["filter", "json"])]
    random: Option<NonZeroU64>,
    /// The first random kernel's seed; the others count up from it
    #[arg(long, value_name = "S", default_value_t = 0, requires = "random")]
    seed: u64,
    /// Make the CPU run the WGSL of matrix products and convolutions, and not their host routines
    #[arg(long, conflicts_with = "random")]
    no_twins: bool,
    /// Print each result as it comes, and go on in a new process after a hang, a crash or a lost device
    #[arg(long, requires = "devices")]
    isolate: bool,
    /// How long one case may take before it counts as hung
    #[arg(
        long,
        value_name = "SECONDS",
        default_value = "60",
        requires = "isolate"
    )]
    timeout: NonZeroU64,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Run as the child process of `--isolate`, and skip this many cases
    #[arg(long, hide = true, value_name = "N")]
    serve_from: Option<u64>,
}

/// One device's results.
#[derive(Serialize)]
struct Report {
    #[serde(flatten)]
    device: Identity,
    #[serde(flatten)]
    total: Counts,
    seconds: f64,
    groups: Vec<Group>,
    failures: Vec<CaseReason>,
    skips: Vec<CaseReason>,
}

#[derive(Default, Serialize)]
struct Counts {
    passed: usize,
    failed: usize,
    skipped: usize,
}

#[derive(Serialize)]
struct Group {
    name: &'static str,
    #[serde(flatten)]
    counts: Counts,
}

#[derive(Serialize)]
struct CaseReason {
    case: &'static str,
    reason: String,
}

pub fn main(args: &Args, mut options: Options) -> Result<()> {
    let timeout = args
        .isolate
        .then(|| Duration::from_secs(args.timeout.get()));
    match (args.random, args.serve_from) {
        (Some(count), Some(first)) => {
            return crate::random::serve(&options, &args.devices, args.seed, count, first);
        }
        (Some(count), None) => {
            return crate::random::main(&options, &args.devices, args.seed, count, timeout);
        }
        (None, _) => {}
    }
    let filter = args.filter.as_deref().unwrap_or_default();
    let cases = select(filter, args.quick)?;
    if args.no_twins {
        options = options.twins(false);
    }
    if let (Some(first), [name]) = (args.serve_from, &args.devices[..]) {
        let rest = cases.iter().skip(first as usize);
        return isolate::serve(
            || Ok(vec![options.open(name)?]),
            rest,
            |case, on| run(case, &on[0]),
        );
    }
    let (names, mut unavailable) = match &args.devices[..] {
        [] => {
            let (found, unavailable) = devices::list(&options);
            (found.into_iter().map(|it| it.name).collect(), unavailable)
        }
        named => (named.to_vec(), Vec::new()),
    };
    let test = |name: &str| match timeout {
        None => {
            let device = options.open(name)?;
            Report::run(Identity::of(&device), &cases, true, |case| {
                run(case, &device)
            })
        }
        Some(timeout) => {
            let mut arguments = vec![format!("--device={name}"), format!("--filter={filter}")];
            arguments.extend(args.quick.then(|| "--quick".to_owned()));
            arguments.extend(args.no_twins.then(|| "--no-twins".to_owned()));
            let mut supervisor = Supervisor::start(arguments, timeout)?;
            let device = supervisor.devices().first().cloned();
            let device = device.context("the child opened no device")?;
            console::report(&device);
            Report::run(device, &cases, false, |case| {
                let not_run = |error| Verdict::Failed(format!("it did not run, because {error}"));
                supervisor.next(case.name()).unwrap_or_else(not_run)
            })
        }
    };
    let mut reports = Vec::new();
    for name in names {
        match test(&name) {
            Ok(report) => reports.push(report),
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
    let must_all_open = !args.devices.is_empty() || reports.is_empty();
    ensure!(reasons.is_empty() || !must_all_open, reasons.join("\n"));
    if !args.json {
        reasons.iter().try_for_each(console::line)?;
    }
    let failed: usize = reports.iter().map(|it| it.total.failed).sum();
    ensure!(failed == 0, "{failed} of the cases failed");
    Ok(())
}

fn select(filter: &str, only_quick: bool) -> Result<Vec<&'static Case>> {
    let all = tripod_conformance::cases();
    let mut cases: Vec<&Case> = all.iter().filter(|it| it.name().contains(filter)).collect();
    let mut groups: Vec<&str> = all.iter().map(Case::group).collect();
    groups.dedup();
    ensure!(
        !cases.is_empty(),
        "no case's name contains `{filter}`; each starts with its group: {}",
        groups.join(", ")
    );
    cases.retain(|it| it.is_quick() || !only_quick);
    ensure!(
        !cases.is_empty(),
        "`--quick` leaves out every case whose name contains `{filter}`"
    );
    Ok(cases)
}

fn run(case: &Case, device: &Device) -> Verdict {
    match case.run(device) {
        Outcome::Passed => Verdict::Passed,
        Outcome::Skipped(reason) => Verdict::Skipped(reason),
        Outcome::Failed(reason) => Verdict::Failed(reason),
        other => Verdict::Failed(format!("{other:?}")),
    }
}

impl Report {
    fn run(
        device: Identity,
        cases: &[&'static Case],
        shows_bar: bool,
        mut verdict_on: impl FnMut(&Case) -> Verdict,
    ) -> Result<Self> {
        let style = ProgressStyle::with_template("{prefix} {bar:30} {pos}/{len} {wide_msg}")?;
        let bar = console::bar(cases.len() as u64, shows_bar).with_style(style);
        bar.set_prefix(device.name.clone());

        let (mut total, mut groups) = (Counts::default(), Vec::new());
        let (mut failures, mut skips) = (Vec::new(), Vec::new());
        let start = Instant::now();
        for group in cases.chunk_by(|a, b| a.group() == b.group()) {
            let mut counts = Counts::default();
            for case in group {
                bar.set_message(case.name());
                let outcome = verdict_on(case);
                counts.count(&outcome);
                total.count(&outcome);
                let case = case.name();
                match outcome {
                    Verdict::Failed(reason) => failures.push(CaseReason { case, reason }),
                    Verdict::Skipped(reason) => skips.push(CaseReason { case, reason }),
                    Verdict::Passed => {}
                }
                bar.inc(1);
            }
            groups.push(Group {
                name: group[0].group(),
                counts,
            });
        }
        bar.finish_and_clear();

        Ok(Self {
            device,
            total,
            seconds: start.elapsed().as_secs_f64(),
            groups,
            failures,
            skips,
        })
    }
}

impl Counts {
    fn count(&mut self, outcome: &Verdict) {
        match outcome {
            Verdict::Passed => self.passed += 1,
            Verdict::Skipped(_) => self.skipped += 1,
            Verdict::Failed(_) => self.failed += 1,
        }
    }

    fn cell(&self) -> String {
        let named = [
            (self.passed, "passed"),
            (self.failed, "FAILED"),
            (self.skipped, "skipped"),
        ];
        let shown = named.iter().filter(|(count, _)| *count > 0);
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
    let mut rows = vec![row("", &|it| it.device.name.clone())];
    for (index, group) in first.groups.iter().enumerate() {
        rows.push(row(group.name, &|it| it.groups[index].counts.cell()));
    }
    rows.push(row("all", &|it| it.total.cell()));
    rows.push(row("time", &|it| format!("{:.1} s", it.seconds)));
    console::table(&rows)?;

    console::line("")?;
    for report in reports {
        console::line(&report.device)?;
        for (word, cases) in [("skipped", &report.skips), ("FAILED", &report.failures)] {
            for CaseReason { case, reason } in cases {
                console::line(format_args!("  {word} {case}: {reason}"))?;
            }
        }
    }
    Ok(())
}
