//! What a run shows on standard error: a bar on a terminal, and otherwise a line now and then.

use std::collections::VecDeque;
use std::fmt::{Display, Write as _};
use std::io::{self, Write as _};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::time::{Duration, Instant};

use indicatif::{FormattedDuration, ProgressBar, ProgressStyle};

use super::Record;

const LINE_INTERVAL: Duration = Duration::from_secs(10);
/// One batch's loss flickers too much to read.
const AVERAGED_STEPS: usize = 10;

pub(super) struct Progress {
    bar: ProgressBar,
    quiet: bool,
    first_step: u64,
    last_step: u64,
    started: Instant,
    last_line: Instant,
    recent_losses: VecDeque<f64>,
}

impl Progress {
    pub(super) fn new(last_step: u64, quiet: bool) -> Self {
        let bar = match quiet {
            true => ProgressBar::hidden(),
            false => ProgressBar::new(last_step),
        };
        if let Ok(style) = ProgressStyle::with_template("{bar:24} {wide_msg}") {
            bar.set_style(style);
        }
        Self {
            bar,
            quiet,
            first_step: 0,
            last_step,
            started: Instant::now(),
            last_line: Instant::now(),
            recent_losses: VecDeque::new(),
        }
    }

    /// Starts the clock, with this many steps already taken.
    pub(super) fn start(&mut self, step: u64) {
        (self.first_step, self.started) = (step, Instant::now());
        self.bar.set_position(step);
    }

    pub(super) fn show(&mut self, record: &Record) {
        self.recent_losses.push_front(record.loss);
        self.recent_losses.truncate(AVERAGED_STEPS);
        let loss = self.recent_losses.iter().sum::<f64>() / self.recent_losses.len() as f64;
        let (step, last_step) = (record.step, self.last_step);
        // The mean over the whole run includes evaluations and checkpoints.
        let each = self.started.elapsed().as_secs_f64() / (step - self.first_step) as f64;
        let left = Duration::try_from_secs_f64(each * (last_step - step) as f64);
        let left = FormattedDuration(left.unwrap_or(Duration::MAX));
        let status = format!("step {step}/{last_step}  loss {loss:.4}  {left} left");

        let line_is_due = self.bar.is_hidden() && self.last_line.elapsed() >= LINE_INTERVAL;
        if line_is_due || !record.evaluation.is_empty() || step == last_step {
            let mut line = status.clone();
            for (name, value) in &record.evaluation {
                let _ = write!(line, "  {name} {value:.4}");
            }
            self.print(line);
            self.last_line = Instant::now();
        }
        self.bar.set_message(status);
        self.bar.set_position(step);
    }

    pub(super) fn print(&self, line: impl Display) {
        if !self.quiet {
            let _ = self.bar.suspend(|| writeln!(io::stderr(), "{line}"));
        }
    }

    /// Clears the bar while `work` runs, so that it may print.
    pub(super) fn hide_during<T>(&self, work: impl FnOnce() -> T) -> T {
        // A panic inside would poison the bar's lock, and dropping the bar would then abort.
        let outcome = self.bar.suspend(|| catch_unwind(AssertUnwindSafe(work)));
        outcome.unwrap_or_else(|panic| resume_unwind(panic))
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
