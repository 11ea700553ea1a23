//! `tripod doctor`, against the simulated driver and NVIDIA's real libraries.

use std::fs;
use std::os::unix::fs::{MetadataExt as _, PermissionsExt as _};
use std::os::unix::process::CommandExt as _;
use std::path::Path;
use std::process::Command;

use serde_json::Value;
use tripod_cuda_sim::testing::{Simulator, nvidia_tool, skip};

use crate::harness::{Folder, Ran, TRIPOD, assert_says};

const NOBODY: u32 = 65534;

fn simulated(variables: &[(&str, &str)], options: &str) -> Ran {
    let simulator = Simulator::new(variables).unwrap();
    let mut command = simulator.command(TRIPOD);
    Ran::of(
        command.env("VK_DRIVER_FILES", "absent.json"),
        &format!("doctor {options}"),
    )
}

fn backend(ran: &Ran, name: &str) -> Value {
    let report = ran.json();
    let mut backends = report["backends"].as_array().unwrap().iter();
    backends.find(|it| it["name"] == name).unwrap().clone()
}

/// Checks CUDA's part of a report, and that the other backends still have theirs.
#[track_caller]
fn assert_cuda(ran: Ran, status: &str, phrases: &[&str]) -> Value {
    let ran = ran.ends((status == "failed").into(), &[]);
    let cuda = backend(&ran, "cuda");
    assert_eq!(cuda["status"], status, "{cuda:#}");
    assert_says(&cuda.to_string(), phrases);
    assert_eq!(backend(&ran, "cpu")["status"], "ok");
    assert_eq!(backend(&ran, "wgpu")["status"], "unavailable");
    cuda
}

#[test]
fn a_working_driver_is_named_and_each_gpu_runs_a_kernel() {
    let gpus = [("TRIPOD_SIM_GPUS", "gt730,k80")];
    let cuda = assert_cuda(simulated(&gpus, "--json"), "ok", &["libcuda.so.1"]);
    assert_says(cuda["driver"].as_str().unwrap(), &["for CUDA 10.2"]);
    assert_eq!(cuda["devices"][1]["name"], "cuda:1");

    let text = simulated(&gpus, "").succeeds().stdout;
    assert_says(
        &text,
        &[
            "cuda: ok",
            "device   cuda:1 (simulated: Tesla K80",
            "ran a kernel",
        ],
    );

    let no_launch = [("TRIPOD_SIM_FAIL", "cuLaunchKernel=719")];
    assert_cuda(simulated(&no_launch, "--json"), "failed", &["error 719"]);
}

#[test]
fn tensor_cores_are_checked_where_there_are_any() {
    let gpus = ("TRIPOD_SIM_GPUS", "sm_50,sm_75,h100");
    let statuses =
        |cuda: Value| [0, 1, 2].map(|at| cuda["devices"][at]["tensor_cores"]["status"].clone());
    let cuda = assert_cuda(simulated(&[gpus], "--json"), "ok", &[]);
    assert_eq!(
        statuses(cuda),
        [Value::Null, "working".into(), "working".into()]
    );

    // Only the last has TF32.
    let wrong = [gpus, ("TRIPOD_SIM_WRONG_MMA", "tf32")];
    let cuda = assert_cuda(
        simulated(&wrong, "--json"),
        "failed",
        &["16x16 f32 matrices was wrong"],
    );
    assert_eq!(
        statuses(cuda),
        [Value::Null, "working".into(), "faulty".into()]
    );
    assert_says(
        &simulated(&wrong, "").ends(1, &[]).stdout,
        &[
            "multiplied a tile, with the right result",
            "FAILED: its tensor cores failed their check",
        ],
    );
}

#[test]
fn a_driver_that_crashes_does_not_take_the_doctor_with_it() {
    for (failure, when) in [
        ("cuDriverGetVersion=crash", "crashed while loading"),
        ("cuInit=crash", "crashed while starting"),
        ("cuLaunchKernel=crash", "crashed while running a kernel"),
    ] {
        let ran = simulated(&[("TRIPOD_SIM_FAIL", failure)], "--json");
        assert_cuda(ran, "failed", &[when, "SIGABRT", "Reinstall"]);
    }
}

#[test]
fn a_driver_that_hangs_does_not_take_the_doctor_with_it() {
    let ran = simulated(&[("TRIPOD_SIM_FAIL", "cuInit=hang")], "--json --timeout 8");
    assert_cuda(
        ran,
        "failed",
        &["hung while starting", "libcuda.so.1", "for CUDA 13.0"],
    );
}

#[test]
fn each_failure_has_its_cause_and_its_remedy() {
    let fail = |failure| ("TRIPOD_SIM_FAIL", failure);
    for (variable, status, phrases) in [
        (
            fail("cuInit=803"),
            "unavailable",
            ["kernel module", "Reboot"],
        ),
        (
            fail("cuModuleLoadDataEx=221"),
            "failed",
            ["compiler is missing", "Install"],
        ),
        (
            ("CUDA_DISABLE_PTX_JIT", "1"),
            "failed",
            ["CUDA_DISABLE_PTX_JIT switches off", "Unset"],
        ),
        (
            ("CUDA_VISIBLE_DEVICES", "-1"),
            "unavailable",
            ["hides every GPU", "Unset"],
        ),
        (
            ("TRIPOD_SIM_HIDE", "cuEventQuery"),
            "unavailable",
            ["cuEventQuery", "Update"],
        ),
    ] {
        assert_cuda(simulated(&[variable], "--json"), status, &phrases);
    }
}

#[cfg(feature = "wgpu")]
#[test]
fn the_vulkan_loader_in_use_is_named() {
    let wgpu = backend(&crate::harness::tripod("doctor --json"), "wgpu");
    if wgpu["status"] == "unavailable" {
        return skip("the doctor's report on wgpu needs a Vulkan driver");
    }
    assert_eq!(wgpu["status"], "ok", "{wgpu:#}");
    assert_says(&wgpu["libraries"].to_string(), &["libvulkan.so"]);
}

/// Runs the doctor with NVIDIA's files on the library path, each a `(tool, name)`.
///
/// As root, a real driver would make device nodes. So another user runs copies that it can reach.
fn with_real_libraries(files: &[(&str, &str)]) -> Option<Ran> {
    if Path::new("/sys/module/nvidia").exists() {
        skip("the doctor's reports on stray libraries need a machine with no NVIDIA GPU");
        return None;
    }
    let folder = Folder::with("");
    fs::set_permissions(folder.path(""), fs::Permissions::from_mode(0o755)).unwrap();
    // Another process writes it, because a file that this one has open for writing cannot be run.
    let install = |from: &Path, to: &str| {
        let mut install = Command::new("install");
        Ran::of(install.arg("-D").arg(from).arg(folder.path(to)), "").succeeds();
    };
    let mut library_path = Vec::new();
    for (tool, name) in files {
        install(&nvidia_tool(tool)?, name);
        library_path.push(folder.path(name).with_file_name(""));
    }
    install(TRIPOD.as_ref(), "tripod");

    let mut command = Command::new(folder.path("tripod"));
    command
        .current_dir(folder.path(""))
        .env_clear()
        .env("VK_DRIVER_FILES", "absent.json");
    command.env(
        "LD_LIBRARY_PATH",
        std::env::join_paths(library_path).unwrap(),
    );
    if folder.path("").metadata().unwrap().uid() == 0 {
        command.uid(NOBODY).gid(NOBODY);
    }
    Some(Ran::of(&mut command, "doctor --json"))
}

#[test]
fn a_stub_that_shadows_a_real_driver_is_pointed_out() {
    let driver = ("driver-550/libcuda.so.1", "driver/libcuda.so.1");
    if let Some(ran) = with_real_libraries(&[driver, ("stub/libcuda.so", "stubs/libcuda.so")]) {
        let phrases = [
            "stubs/libcuda.so is the CUDA toolkit's stub",
            "second libcuda",
            "driver/libcuda.so.1",
        ];
        assert_cuda(ran, "unavailable", &phrases);
    }
}

#[test]
fn a_real_driver_with_no_gpu_is_explained() {
    for (tool, version) in [
        ("driver-470", "for CUDA 11.4"),
        ("driver-550", "for CUDA 12.4"),
    ] {
        if let Some(ran) =
            with_real_libraries(&[(&format!("{tool}/libcuda.so.1"), "driver/libcuda.so.1")])
        {
            let cuda = assert_cuda(ran, "unavailable", &["found no GPU", "nvidia-smi"]);
            assert_eq!(cuda["driver"], version);
            assert_says(
                cuda["libraries"][0].as_str().unwrap(),
                &["driver/libcuda.so.1"],
            );
        }
    }
}
