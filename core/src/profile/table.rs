//! A profile as a table.

use std::fmt;
use std::time::Duration;

use super::Profile;
use crate::Execution;

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let millis = |time: Duration| time.as_secs_f64() * 1e3;
        let (calls, total) = (self.calls(), millis(self.device_time()));
        let plural = if calls == 1 { "" } else { "s" };
        let widths = self.rows.iter().map(|row| row.module.chars().count());
        // A wider column would be of no use, and `write!` refuses a huge one.
        let width = widths.max().unwrap_or(0).clamp("module".len(), 60);
        write!(
            f,
            "{calls} call{plural} took {total:.3} ms of {:.3} ms on {}\n\
             {:>11} {:>6} {:>8} {:>11} {:>11}  {:<width$}  {:<11}  name",
            millis(self.host_time),
            self.device,
            "total ms",
            "share",
            "calls",
            "mean µs",
            "longest µs",
            "module",
            "how",
        )?;
        for row in &self.rows {
            let time = millis(row.total);
            let how = row.how().map_or_else(|| amount(row.bytes), str::to_owned);
            write!(
                f,
                "\n{time:>11.3} {:>5.1}% {:>8} {:>11.1} {:>11.1}  {:<width$}  {how:<11}  {}",
                100.0 * time / total.max(f64::MIN_POSITIVE),
                row.calls,
                1e3 * time / row.calls as f64,
                1e3 * millis(row.longest),
                row.module,
                row.label,
            )?;
            if let Some(Execution::Interpreted(reason)) = &row.execution {
                write!(f, " (because {reason})")?;
            }
        }
        Ok(())
    }
}

fn amount(bytes: u64) -> String {
    let units = ["KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
    match bytes.checked_ilog(1024) {
        None => String::new(),
        Some(0) => format!("{bytes} B"),
        Some(power) => {
            let count = bytes as f64 / 1024f64.powi(power as i32);
            format!("{count:.1} {}", units[power as usize - 1])
        }
    }
}
