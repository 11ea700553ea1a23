//! Time and memory, as `bench/tensors.py` reads them. candle's side uses this too.

use std::time::Instant;

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Runs a job, and prints its figures and this process's memory as one line of JSON.
pub fn report(job: impl FnOnce() -> Result<Vec<f64>>) -> Result<()> {
    let before = mebibytes("VmRSS:")?;
    let figures = job()?;
    let peak = mebibytes("VmHWM:")?;
    println!(r#"{{"figures": {figures:?}, "before": {before}, "peak": {peak}}}"#);
    Ok(())
}

/// The median of the runs in `seconds`, after a quarter of that to warm up.
pub fn milliseconds(seconds: f64, mut work: impl FnMut() -> Result<()>) -> Result<f64> {
    let mut runs = |seconds: f64| -> Result<Vec<f64>> {
        let (mut times, first) = (Vec::new(), Instant::now());
        while times.is_empty() || first.elapsed().as_secs_f64() < seconds {
            let start = Instant::now();
            work()?;
            times.push(start.elapsed().as_secs_f64() * 1e3);
        }
        Ok(times)
    };
    runs(seconds / 4.0)?;
    let mut times = runs(seconds)?;
    times.sort_by(f64::total_cmp);
    Ok(times[times.len() / 2])
}

/// A field of `/proc/self/status`, such as the resident memory.
pub fn mebibytes(field: &str) -> Result<f64> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let mut words = status.split_whitespace().skip_while(|&word| word != field);
    Ok(words.nth(1).unwrap_or_default().parse::<f64>()? / 1024.0)
}
