//! The profiler's table and trace. What it counts and times is in the conformance suite.

use serde_json::{Value, json};
use tripod::{Execution, Kernel, Profile, Wgsl};

tripod::kernels! {
    mod integers = ["tests/kernels/scale_settings.wgsl", "tests/kernels/scale.wgsl"] {
        alias T = i32;
        override FACTOR = 3;
    };
    mod floats = ["tests/kernels/scale_settings.wgsl", "tests/kernels/scale.wgsl"] {
        alias T = f32;
        override FACTOR = 3;
    };
}

/// The trace's events of one phase.
fn events(profile: &Profile, phase: &str) -> Vec<Value> {
    let trace: Value = serde_json::from_str(&profile.trace_json()).unwrap();
    let all = trace["traceEvents"].as_array().unwrap().iter();
    all.filter(|event| event["ph"] == phase).cloned().collect()
}

fn nanos(micros: &Value) -> u128 {
    (micros.as_f64().unwrap() * 1e3).round() as u128
}

#[test]
fn the_table_tells_how_each_kernel_ran() -> tripod::Result<()> {
    let device = tripod::open("cpu")?;
    let (stream, profiler) = (device.stream()?, device.profiler()?);
    let at_run_time = Kernel::from_wgsl("@compute @workgroup_size(1) fn idle() {}")?;
    stream.launch(at_run_time.call().groups(1))?;
    stream.launch(integers::scale(&mut stream.upload(&[1; 384])?).over(384))?;
    stream.launch(floats::scale(&mut device.alloc(3)?).over(3))?;
    let profile = profiler.finish()?;

    let table = profile.to_string();
    assert!(table.starts_with("5 calls took "), "{table}");
    for end in [
        "native       idle",
        "native       scale [T = i32]",
        "native       scale [T = f32]",
        "1.5 KiB      (write)",
        "12 B         (zero)",
    ] {
        assert!(table.lines().any(|line| line.ends_with(end)), "{table}");
    }
    let rows = profile.rows();
    let mut modules = Vec::from_iter(rows.iter().map(|row| &*row.module));
    modules.sort_unstable();
    assert_eq!(
        modules,
        [
            "",
            "",
            "kernel.wgsl",
            "profile::floats",
            "profile::integers"
        ]
    );
    assert!(table.contains("  profile::floats    native  "), "{table}");
    assert!(rows.is_sorted_by(|a, b| a.total >= b.total));
    let native = |row: &&tripod::ProfileRow| row.execution == Some(Execution::Native);
    assert_eq!(rows.iter().filter(native).count(), 3);

    let device = tripod::open("cpu:interpreter")?;
    let profiler = device.profiler()?;
    device.stream()?.launch(at_run_time.call().groups(1))?;
    let table = profiler.finish()?.to_string();
    let end = "interpreted  idle (because the device is `cpu:interpreter`)";
    assert!(table.lines().any(|line| line.ends_with(end)), "{table}");
    Ok(())
}

#[test]
fn the_trace_has_a_track_for_each_stream_and_keeps_names_as_text() -> tripod::Result<()> {
    const FILES: [&str; 2] = ["\"},\n\t\u{1}.wgsl", "größe 🦀.wgsl"];
    let device = tripod::open("cpu")?;
    let profiler = device.profiler()?;
    for file in FILES {
        let wgsl = Wgsl::new().text(file, "@compute @workgroup_size(1) fn Δx() {}");
        let stream = device.stream()?;
        stream.launch(Kernel::from_wgsl(wgsl)?.call().groups([3, 2]))?;
        std::thread::sleep(std::time::Duration::from_millis(120));
        stream.upload(&[0u32; 2])?;
    }
    let profile = profiler.finish()?;

    let (slices, names) = (events(&profile, "X"), events(&profile, "M"));
    assert_eq!((slices.len(), names.len()), (4, 3));
    assert_eq!(names[0]["args"]["name"], device.to_string());
    for (at, [launch, write]) in slices.as_chunks().0.iter().enumerate() {
        assert_eq!(launch["name"], format!("Δx [{}]", FILES[at]));
        assert_eq!(launch["cat"], "native");
        assert_eq!(launch["args"], json!({ "workgroups": [3, 2, 1] }));
        assert_eq!(write["args"], json!({ "bytes": 8 }));
        assert_eq!([&launch["tid"], &write["tid"]], [&names[at + 1]["tid"]; 2]);
        assert_eq!(names[at + 1]["args"]["name"], format!("stream {at}"));
    }
    let last_start = nanos(&slices[3]["ts"]);
    assert!((240_000_000..profile.host_time().as_nanos()).contains(&last_start));
    let total: u128 = slices.iter().map(|slice| nanos(&slice["dur"])).sum();
    assert_eq!(total, profile.device_time().as_nanos());
    Ok(())
}

#[test]
fn a_long_run_keeps_all_its_totals_and_the_end_of_its_timeline() -> tripod::Result<()> {
    let device = tripod::open("cpu")?;
    let (stream, profiler) = (device.stream()?, device.profiler()?);
    let mut x = device.alloc::<u32>(1)?;
    (0..100_500).try_for_each(|value| stream.fill(&mut x, value))?;
    stream.download(&x)?;
    let profile = profiler.finish()?;

    assert!(profile.rows().iter().any(|row| row.calls == 100_500));
    let trace = profile.trace_json();
    let lines: Vec<&str> = trace.lines().collect();
    assert!(lines[1].contains("the last 100000 of 100501 calls"));
    assert!(lines[100_001].contains("(read)") && lines.len() == 100_004);
    Ok(())
}

#[test]
fn an_empty_profile_is_still_a_table_and_a_trace() -> tripod::Result<()> {
    let profile = tripod::open("cpu")?.profiler()?.finish()?;
    assert!(profile.to_string().starts_with("0 calls took 0.000 ms of "));
    assert!(events(&profile, "X").is_empty());
    Ok(())
}
