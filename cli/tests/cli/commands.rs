//! The spellings, JSON and exit statuses that scripts rely on.

use std::process::Command;

use tripod::InstructionSet;

use crate::harness::{Folder, Ran, SAXPY, TRIPOD, assert_says, tripod};

#[test]
fn bad_usage_exits_with_2() {
    let run = "run kernel.wgsl --device cpu --groups";
    for (arguments, cause) in [
        ("", "Usage"),
        ("launch", "unrecognized subcommand"),
        ("bench", "--device"),
        ("bench --device cpu --threads 0", "--threads"),
        ("bench --device cpu --kernel sha1", "possible values: saxpy"),
        ("bench --device cpu --kernel fft --tensors 1", "--tensors"),
        ("emit kernel.wgsl --target ptx --after dce", "--target ir"),
        ("emit kernel.wgsl --target spirv", "ir, rust, ptx"),
        ("emit kernel.wgsl --target ptx --arch 90", "sm_NN"),
        (
            "emit kernel.wgsl --target ir --arch sm_90",
            "only with `--target ptx`",
        ),
        ("run kernel.wgsl --groups 1", "--device"),
        (&format!("{run} 1,2,3,4"), "one to three"),
        (&format!("{run} 1 --in x"), "a name, `=` and a value"),
        (
            &format!("{run} 1 --in x=data.csv"),
            "ends in .npy, .npz or .bin",
        ),
        (&format!("{run} 1 --out x=data.csv"), "end in .npy or .bin"),
        (&format!("{run} 1 --out x=data.npz"), "end in .npy or .bin"),
        (&format!("{run} 1 --trace kernel.wgsl"), "end in .json"),
        (&format!("{run} 1 --zeros x=-1"), "whole number"),
        (&format!("{run} 1 --set scale=big"), "not a number"),
    ] {
        assert_eq!(tripod(arguments).ends(2, &[cause]).stdout, "");
    }
}

#[test]
fn devices_lists_each_instruction_set_and_the_interpreters_and_accounts_for_each_backend() {
    let listed = tripod("devices --json").succeeds().json();
    let devices = listed["devices"].as_array().unwrap();
    let processors = devices.iter().filter(|it| it["kind"] == "cpu");
    assert_eq!(processors.count(), InstructionSet::available().len() + 2);
    assert_eq!(devices[0]["name"], "cpu");
    assert_eq!(devices[0]["limits"]["workgroup_invocations"], 1024);
    assert_says(
        &tripod("devices").succeeds().stdout,
        &["cpu", "cuda", "wgpu"],
    );
}

#[cfg(feature = "wgpu")]
#[test]
fn wgpu_backend_hides_adapters_and_never_adds_gl() {
    let mut command = Command::new(TRIPOD);
    Ran::of(command.env("WGPU_BACKEND", "gl"), "bench --device wgpu")
        .ends(1, &["no device was found with WGPU_BACKEND=gl"]);
}

/// At 128 bits it lists shapes and refuses the feature, and at 512 it crashes on them.
#[cfg(feature = "wgpu")]
#[test]
fn lavapipe_has_no_cooperative_matrices_at_the_widths_where_they_fail() {
    for bits in ["128", "512"] {
        let mut command = Command::new(TRIPOD);
        let ran = Ran::of(
            command.env("LP_NATIVE_VECTOR_WIDTH", bits),
            "devices --json",
        );
        let listed = ran.succeeds().json();
        let devices = listed["devices"].as_array().unwrap().iter();
        let mut lavapipes = devices
            .filter(|it| it["description"].to_string().contains("llvmpipe"))
            .peekable();
        if lavapipes.peek().is_none() {
            assert!(
                std::env::var_os("TRIPOD_NO_SKIP").is_none(),
                "there is no lavapipe"
            );
            // The harness would capture `eprintln!`.
            let message = b"SKIPPED: lavapipe's widths, because there is no lavapipe\n";
            return std::io::Write::write_all(&mut std::io::stderr(), message).unwrap();
        }
        for device in lavapipes {
            assert_eq!(device["capabilities"]["cooperative_matrix"], false);
            assert_eq!(device["cooperative_matrices"], serde_json::json!([]));
        }
    }
}

#[test]
fn emit_writes_cooperative_matrices_for_the_gpu_that_is_named() {
    let folder = Folder::with(
        "enable f16; enable wgpu_cooperative_matrix;
         @group(0) @binding(0) var<storage, read_write> x: array<f16>;
         @compute @workgroup_size(32) fn square() {
             let a = coopLoad<coop_mat16x16<f16, A>>(&x[0]);
             let b = coopLoad<coop_mat16x16<f16, B>>(&x[0]);
             coopStore(coopMultiplyAdd(a, b, coop_mat16x16<f16, C>()), &x[256]);
         }",
    );
    for (flag, instruction) in [
        ("", "shfl.sync"),
        (" --arch sm_75", "mma.sync.aligned.m16n8k8"),
        (" --arch sm_80", "mma.sync.aligned.m16n8k16"),
    ] {
        let ran = folder.tripod(&format!("emit kernel.wgsl --target ptx{flag}"));
        assert_says(&ran.succeeds().stdout, &[instruction]);
    }
}

#[test]
fn emit_writes_each_target() {
    let folder = Folder::with(SAXPY);
    let emit = |options| {
        folder
            .tripod(&format!("emit kernel.wgsl {options}"))
            .succeeds()
            .stdout
    };
    assert_says(
        &emit("--target ir --entry saxpy --set scale=12.25"),
        &["saxpy", "12.25"],
    );
    let hoisted = emit("--target ir --after cpu-hoist");
    assert_says(&hoisted, &["// after cpu-hoist", "each invocation"]);
    assert_eq!(hoisted.matches("// after").count(), 1);
    assert_says(
        &emit("--target ir --after all"),
        &["// after lower", "// after cpu-vectorise", "// after ptx-"],
    );
    assert_says(&emit("--target rust"), &["fn ", "rt::"]);
    assert_says(
        &emit("--target ptx"),
        &[".version 6.0", ".target sm_30", ".reqntid"],
    );
    assert_says(&emit("--target ptx --arch sm_90"), &["ld.global.nc"]);
    folder
        .tripod("emit kernel.wgsl --target ir --after mem2ref")
        .ends(
            1,
            &["there is no pass `mem2ref`", "did you mean `mem2reg`?"],
        );
    folder
        .tripod("emit absent.wgsl --target ir")
        .ends(1, &["cannot read absent.wgsl"]);
}

#[test]
fn run_profiles_as_a_table_and_as_a_trace() {
    let folder = Folder::with(SAXPY);
    let run = |options| folder.run(&format!("--in x=1,2 --zeros result=2 --in n=2 {options}"));
    let table = ["3 calls took", "native       saxpy", "(write)", "(zero)"];
    assert_eq!(run("--profile").ends(0, &table).stdout, "");
    run("--out result=y.npy --trace absent/t.json").ends(1, &["its folder does not exist"]);
    assert_eq!(folder.names(), ["kernel.wgsl"]);

    let traced = run("--out result=y.npy --trace t.json").succeeds();
    assert_eq!(traced.stderr, "");
    let trace: serde_json::Value = serde_json::from_slice(&folder.read("t.json")).unwrap();
    let events = trace["traceEvents"].as_array().unwrap().iter();
    let names = events.filter(|it| it["ph"] == "X").map(|it| &it["name"]);
    assert!(names.eq(["(write)", "(zero)", "saxpy", "(read)"]));
    folder.assert_npy("y.npy", "'<f4'", "(2,)", &[2f32, 4.0]);
}

#[test]
fn every_benchmark_kernel_agrees_with_its_reference() {
    let device = tripod::open("cpu").unwrap();
    for case in &tripod_bench::CASES {
        tripod_bench::Bench::check(&device, false, case).unwrap();
    }
}

#[test]
fn bench_gives_each_kernels_time_and_the_cost_of_a_launch() {
    let report = tripod("bench --device cpu --threads 3 --kernel saxpy --kernel fft --json")
        .succeeds()
        .json();
    assert_eq!(report["device"], "cpu");
    assert_says(report["description"].as_str().unwrap(), &["3 threads"]);
    let kernels = report["kernels_ms"].as_object().unwrap();
    assert!(kernels.len() == 2 && kernels.contains_key("saxpy") && kernels.contains_key("fft"));
    assert!(
        kernels
            .values()
            .chain([&report["launch_us"]])
            .all(|it| it.is_f64())
    );
    tripod("bench --device tpu").ends(1, &["there is no device `tpu`; available: cpu"]);
}

#[test]
fn a_closed_pipe_changes_no_exit_status() {
    let folder = Folder::with(SAXPY);
    for (arguments, status) in [
        ("emit kernel.wgsl --target ptx", 0),
        ("devices --json", 0),
        ("emit absent --target ir", 1),
        ("emit", 2),
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = Command::new(TRIPOD);
        command
            .current_dir(folder.path(""))
            .stdout(writer.try_clone().unwrap())
            .stderr(writer);
        Ran::of(&mut command, arguments).ends(status, &[]);
    }
}

#[test]
fn bench_times_tensors_on_the_wall_and_on_the_device() {
    let report = tripod("bench --device cpu --tensors 1 --json")
        .succeeds()
        .json();
    for clock in ["tensors_ms", "device_ms"] {
        for name in ["matmul", "convolution", "resnet18_step"] {
            assert!(report[clock][name].as_f64().unwrap() > 0.0, "{report}");
        }
    }
}
