//! Each way for CUDA to fail gives an accurate error, and leaves the process able to use `cpu`.

use tripod::{Error, Options};
use tripod_backend_cuda::diagnosis::diagnose;
use tripod_cuda_sim::testing::simulate;

use crate::{assert_says, compute, doubler};

fn goes_on_with_the_cpu() {
    compute(&tripod::open("cpu").unwrap()).unwrap();
}

#[track_caller]
fn is_unavailable(parts: &[&str]) {
    let error = tripod::open("cuda").unwrap_err();
    assert!(matches!(error, Error::Unavailable { .. }), "{error:?}");
    assert_says(&error, parts);
    let chosen = tripod::open("cuda,cpu").unwrap();
    assert_eq!((chosen.name(), chosen.passed_over().len()), ("cpu", 1));
    compute(&chosen).unwrap();
}

fn failing(injection: &str, body: impl FnOnce()) {
    simulate(&[("TRIPOD_SIM_FAIL", injection)], body);
}

#[test]
fn injected_codes_while_opening() {
    for (function, code, cause, remedy) in [
        ("cuDevicePrimaryCtxRetain", 2, "out of memory", "nvidia-smi"),
        ("cuDevicePrimaryCtxRetain", 46, "busy", "compute mode"),
        (
            "cuModuleLoadDataEx",
            209,
            "cannot make code for this GPU",
            "release 470",
        ),
        (
            "cuModuleLoadDataEx",
            221,
            "compiler is missing",
            "libnvidia-ptxjitcompiler",
        ),
        ("cuModuleLoadDataEx", 222, "too old", "Update"),
        ("cuModuleLoadDataEx", 700, "illegal access", "must restart"),
        ("cuInit", 803, "kernel module differ", "Reboot"),
        ("cuInit", 804, "forward-compatibility", "`compat`"),
        ("cuInit", 999, "without saying why", "nvidia_uvm"),
        // No version of cudarc's enum has these.
        ("cuDeviceGetCount", 555, "the driver failed", "CUresult"),
        (
            "cuDeviceGetAttribute",
            70_000,
            "the driver failed",
            "CUresult",
        ),
    ] {
        failing(&format!("{function}={code}"), || {
            let source = format!("(error {code} from {function})");
            is_unavailable(&[cause, &source, remedy, "simulated-cuda"]);
        });
    }
}

#[test]
fn a_whole_message() {
    failing("cuInit=803", || {
        let folder = diagnose().library.unwrap().with_file_name("");
        assert_eq!(
            tripod::open("cuda").unwrap_err().to_string(),
            format!(
                "cuda is unavailable: the driver's library and its kernel module differ in \
                 version (error 803 from cuInit). Reboot if the driver was just upgraded, or \
                 remove the stale library. The library in use is {}libcuda.so, for CUDA 13.0",
                folder.display()
            )
        );
    });
}

#[test]
fn a_missing_symbol() {
    for function in ["cuInit", "cuLaunchKernel", "cuEventElapsedTime"] {
        simulate(&[("TRIPOD_SIM_HIDE", function)], || {
            is_unavailable(&["libcuda.so lacks the function", function]);
        });
    }
}

#[test]
fn no_gpu_and_hidden_gpus() {
    simulate(&[("TRIPOD_SIM_GPUS", "none")], || {
        is_unavailable(&["found no GPU"])
    });
    simulate(&[("CUDA_VISIBLE_DEVICES", "-1")], || {
        is_unavailable(&["found no GPU", "CUDA_VISIBLE_DEVICES"]);
        assert_says(format!("{:?}", diagnose().findings), &["hides every GPU"]);
    });
}

#[test]
fn a_disabled_compiler() {
    simulate(&[("CUDA_DISABLE_PTX_JIT", "1")], || {
        is_unavailable(&["error 223", "Unset CUDA_DISABLE_PTX_JIT"]);
        assert_says(
            format!("{:?}", diagnose().findings),
            &["CUDA_DISABLE_PTX_JIT"],
        );
    });
}

#[test]
fn the_compilers_log_is_in_the_error() {
    simulate(
        &[("TRIPOD_SIM_DRIVER", "8.0"), ("TRIPOD_SIM_GPUS", "k520")],
        || {
            is_unavailable(&["The compiler's log:", "6.0"]);
        },
    );
}

#[test]
fn a_kernel_that_does_not_load_is_named_and_spoils_nothing() {
    failing("cuModuleLoadDataEx=218@2", || {
        let device = tripod::open("cuda").unwrap();
        let error = device.load(&doubler()).unwrap_err();
        assert_says(error, &["cuda:0 failed", "kernel `double`", "error 218"]);
        compute(&device).unwrap();
    });
}

#[test]
fn listing_a_busy_gpu_creates_no_context() {
    failing("cuDevicePrimaryCtxRetain=crash", || {
        let listed = Options::new().devices();
        let cuda = listed.iter().find(|it| it.backend == "cuda").unwrap();
        assert_eq!(cuda.devices.as_ref().unwrap().len(), 1);
    });
}

#[test]
fn running_out_of_memory_leaves_the_device_usable() {
    simulate(&[("TRIPOD_SIM_MEMORY", "8M")], || {
        let device = tripod::open("cuda").unwrap();
        let first = device.alloc::<u8>(6 << 20).unwrap();
        let error = device.alloc::<u8>(5 << 20).unwrap_err();
        assert!(matches!(error, Error::OutOfMemory { .. }), "{error:?}");
        assert_says(error, &["error 2", "2 of its 8 MiB are free"]);
        // Only releasing the pool makes room for this.
        drop(first);
        device.alloc::<u8>(5 << 20).unwrap();
        compute(&device).unwrap();
        goes_on_with_the_cpu();
    });
    failing("cuMemHostAlloc=2", || {
        compute(&tripod::open("cuda").unwrap()).unwrap()
    });
}

#[test]
fn a_load_or_a_launch_that_runs_out_of_memory_releases_the_pool_and_tries_again() {
    // The first module is the one that opening loads.
    for failure in ["cuModuleLoadDataEx=2@2", "cuLaunchKernel=2@1"] {
        failing(failure, || {
            let device = tripod::open("cuda").unwrap();
            drop(device.alloc::<u32>(1 << 20).unwrap());
            assert_eq!(device.memory_stats().pooled_bytes, 4 << 20);
            compute(&device).unwrap();
            assert!(device.memory_stats().pooled_bytes < 1 << 20);
        });
    }
}

#[test]
fn a_sticky_error_loses_the_device() {
    for function in ["cuLaunchKernel", "cuEventSynchronize"] {
        failing(&format!("{function}=700@1"), || {
            let device = tripod::open("cuda").unwrap();
            let first = compute(&device).unwrap_err();
            assert!(matches!(first, Error::DeviceLost { .. }), "{first:?}");
            assert_says(
                &first,
                &["cuda:0 was lost", "error 700", function, "must restart"],
            );
            assert_eq!(device.stream().unwrap_err(), first);
            goes_on_with_the_cpu();
        });
    }
}

/// An unchecked result, or a panic on a missing function, would show here.
#[test]
fn any_function_may_fail_or_be_missing() {
    for function in tripod_cuda_sim::FUNCTIONS {
        let survives = || {
            if let Err(error) = tripod::open("cuda").and_then(|device| compute(&device)) {
                assert_says(error, &[function]);
            }
        };
        simulate(&[("TRIPOD_SIM_HIDE", function)], survives);
        failing(&format!("{function}=999"), survives);
    }
}

#[cfg(not(target_os = "linux"))]
#[test]
fn real_libraries() {
    tripod_cuda_sim::testing::skip("the tests with NVIDIA's libraries need Linux");
}

#[cfg(target_os = "linux")]
mod real_libraries {
    use std::os::unix::fs::{MetadataExt as _, PermissionsExt as _};
    use std::os::unix::process::CommandExt as _;
    use std::path::Path;
    use std::process::Command;
    use std::{env, fs};

    use tripod_cuda_sim::testing::{nvidia_tool, skip};

    use super::*;

    const CHILD: &str = "TRIPOD_TEST_CHILD";
    const NOBODY: u32 = 65_534;

    /// Runs the calling test again with these of NVIDIA's files on the library path, and calls
    /// `body` there. It never runs as root, for whom a real driver creates device nodes.
    fn with_libraries(files: &[&str], body: impl FnOnce()) {
        if env::var_os(CHILD).is_some() {
            return body();
        }
        let test = std::thread::current().name().unwrap().to_owned();
        if Path::new("/sys/module/nvidia").exists() || diagnose().library.is_some() {
            return skip(&format!("{test} needs a machine with no NVIDIA driver"));
        }
        // Copies, because another user may be unable to reach the originals.
        let root = tempfile::tempdir().unwrap();
        let open_to_all =
            |path: &Path| fs::set_permissions(path, fs::Permissions::from_mode(0o755));
        open_to_all(root.path()).unwrap();
        let mut folders = Vec::new();
        for file in files {
            let Some(original) = nvidia_tool(file) else {
                return;
            };
            let copy = root.path().join(file);
            let folder = copy.parent().unwrap().to_owned();
            fs::create_dir(&folder).unwrap();
            fs::copy(original, &copy).unwrap();
            open_to_all(&folder).and(open_to_all(&copy)).unwrap();
            folders.push(folder);
        }
        // By another process: a file that this one has open for writing could not be run.
        let program = root.path().join("test");
        let mut install = Command::new("install");
        assert!(
            install
                .arg(env::current_exe().unwrap())
                .arg(&program)
                .status()
                .unwrap()
                .success()
        );

        let mut command = Command::new(program);
        command
            .args([&test, "--exact"])
            .current_dir(root.path())
            .env_clear()
            .env(CHILD, "1");
        command.env("LD_LIBRARY_PATH", env::join_paths(folders).unwrap());
        if root.path().metadata().unwrap().uid() == 0 {
            command.uid(NOBODY).gid(NOBODY);
        }
        let output = command.output().unwrap();
        assert_says(String::from_utf8_lossy(&output.stdout), &["ok. 1 passed"]);
    }

    #[test]
    fn no_libcuda() {
        with_libraries(&[], || {
            is_unavailable(&["libcuda.so.1: cannot open", "Install the NVIDIA driver"]);
            assert_eq!(diagnose().library, None);
        });
    }

    #[test]
    fn the_toolkits_stub() {
        with_libraries(&["stub/libcuda.so"], || {
            is_unavailable(&["toolkit's stub", "error 34", "stub/libcuda.so"]);
        });
    }

    #[test]
    fn a_stub_that_shadows_a_driver() {
        with_libraries(&["driver-550/libcuda.so.1", "stub/libcuda.so"], || {
            is_unavailable(&["toolkit's stub", "stub/libcuda.so"]);
            let findings = diagnose().findings;
            assert_says(
                &findings[0].problem,
                &["stub/libcuda.so is the CUDA toolkit's stub"],
            );
            assert_says(&findings[1].problem, &["second libcuda", "driver-550"]);
        });
    }

    #[test]
    fn driver_470_with_no_gpu() {
        with_libraries(&["driver-470/libcuda.so.1"], || {
            is_unavailable(&[
                "found no GPU",
                "error 100",
                "driver-470/libcuda.so.1, for CUDA 11.4",
            ]);
        });
    }

    #[test]
    fn driver_550_with_no_gpu() {
        with_libraries(&["driver-550/libcuda.so.1"], || {
            is_unavailable(&[
                "found no GPU",
                "error 100",
                "driver-550/libcuda.so.1, for CUDA 12.4",
            ]);
            assert_eq!(diagnose().cuda_version.unwrap(), "12.4");
        });
    }
}
