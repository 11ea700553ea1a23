//! Times the way from a kernel's text to machine code on the CPU, and fails if a target is missed.

use std::process::ExitCode;
use std::time::Instant;

use tripod::{Device, Execution, Kernel};

/// Kinds of large kernel: a step to repeat, and the operations that it has.
const STEPS: [(&str, &str, usize); 5] = [
    ("arithmetic", "x = x * 3u + (i ^ N);", 3),
    ("loads", "x += data[i + N] * data[x & 255u];", 6),
    ("branches", "if x > N { data[i + N] = x; x -= i; }", 5),
    (
        "functions",
        "x += u32(exp(f32(x & 7u)) + sin(f32(x ^ N)));",
        9,
    ),
    (
        "barriers",
        "tile[i] = x + N; workgroupBarrier(); x += tile[i ^ 1u]; workgroupBarrier();",
        7,
    ),
];
const OPERATIONS: usize = 3500;
const MAX_TYPICAL_MS: f64 = 5.0;
const MAX_LARGE_MS: f64 = 100.0;
/// For ten times the operations.
const MAX_GROWTH: f64 = 15.0;

/// The median of five, in milliseconds.
fn time(device: &Device, text: &str) -> tripod::Result<f64> {
    let mut times = [0.0; 5];
    for time in &mut times {
        let (start, kernel) = (Instant::now(), Kernel::from_wgsl(text)?);
        assert_eq!(device.load(&kernel)?, Execution::Native);
        *time = start.elapsed().as_secs_f64() * 1e3;
    }
    times.sort_by(f64::total_cmp);
    Ok(times[2])
}

fn repeated(step: &str, count: usize) -> String {
    let steps = String::from_iter((1..=count).map(|n| step.replace('N', &format!("{n}u"))));
    format!(
        "@group(0) @binding(0) var<storage, read_write> data: array<u32>;
         var<workgroup> tile: array<u32, 64>;
         @compute @workgroup_size(64) fn main(@builtin(local_invocation_index) i: u32) {{
             var x = data[i]; {steps} data[i] = x;
         }}"
    )
}

fn main() -> Result<ExitCode, Box<dyn std::error::Error>> {
    let (device, mut typical) = (tripod::open("cpu")?, Vec::new());
    for case in tripod_bench::CASES {
        let path = format!("{}/{}.wgsl", env!("CARGO_MANIFEST_DIR"), case.name);
        typical.push((time(&device, &std::fs::read_to_string(path)?)?, case.name));
    }
    typical.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (median, (most, slowest)) = (typical[typical.len() / 2].0, typical[typical.len() - 1]);
    println!("The benchmark's kernels: {median:.1} ms at the median, and {most:.1} for {slowest}");
    let mut is_met = median < MAX_TYPICAL_MS;
    for (name, step, operations) in STEPS {
        let large = time(&device, &repeated(step, OPERATIONS / operations))?;
        let huge = time(&device, &repeated(step, 10 * OPERATIONS / operations))?;
        println!(
            "{name}: {large:.0} ms for {OPERATIONS} operations, and {huge:.0} for ten times as many"
        );
        is_met &= large < MAX_LARGE_MS && huge < large * MAX_GROWTH;
    }
    if !is_met {
        eprintln!(
            "missed: {MAX_TYPICAL_MS} ms, {MAX_LARGE_MS} ms, or growth by at most {MAX_GROWTH}"
        );
    }
    Ok(ExitCode::from(u8::from(!is_met)))
}
