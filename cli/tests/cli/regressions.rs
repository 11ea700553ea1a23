//! The failures that people meet in other projects, and that Tripod exists to end: one test each.
//!
//! A stale build product is the exception. It takes a user's crate to show, and is tested with one.

use std::env;
use std::os::unix::fs::symlink;
use std::process::Command;

use tripod::{Device, Kernel};
use tripod_bench::Bench;
use tripod_cuda_sim::testing::{Decoys, Simulator, simulate};

use crate::harness::{Folder, Ran, SAXPY, TRIPOD, assert_says};

const TOOLKIT: &str = "libnvrtc.so libnvrtc.so.11.2 libnvrtc.so.12 libnvrtc.so.13 \
    libnvrtc-builtins.so libnvJitLink.so libcudart.so libcudart.so.11.0 libcudart.so.12 \
    libcudart.so.13 libcublas.so libcudnn.so libcudnn.so.9";

/// Uses two streams, events, and kernels from source and from `kernels!`.
fn exercise(device: &Device) -> tripod::Result<()> {
    let (first, second) = (device.stream()?, device.stream()?);
    let kernel = Kernel::from_wgsl(SAXPY)?;
    let (x, mut result) = (first.upload(&[1.5f32; 100])?, device.alloc::<f32>(100)?);
    let start = first.record()?;
    let call = kernel.call().bind("x", &x).bind("result", &mut result);
    first.launch(call.value("n", 100u32).over(100))?;
    let end = first.record()?;
    second.wait(&end)?;
    assert_eq!(second.download(&result)?, [3.0; 100]);
    end.elapsed_since(&start)?;
    run_a_dependencys_kernel(device).unwrap();
    Ok(())
}

/// It is compiled into another crate, which checks its result.
fn run_a_dependencys_kernel(device: &Device) -> Result<(), tripod_bench::Error> {
    Bench::new(device, false)?.launch_cost().map(drop)
}

fn cargo(arguments: &str) -> String {
    Ran::of(&mut Command::new(env!("CARGO")), arguments)
        .succeeds()
        .stdout
}

/// detectron2, set to the CPU, died in `torch.cuda.stream(...)`.
#[test]
fn detectron2_the_cpu_opens_no_gpu_library() {
    const DEVICE: &str = "TRIPOD_TEST_CHILD_DEVICE";
    if let Ok(name) = env::var(DEVICE) {
        return exercise(&tripod::open(&name).unwrap()).unwrap();
    }
    let decoys = Decoys::new(&format!("{} {TOOLKIT}", Decoys::DRIVERS));
    let loaded_by = |device: &str| {
        let mut child = Command::new(env::current_exe().unwrap());
        let this_test = format!("--exact {}", std::thread::current().name().unwrap());
        let ran = Ran::of(decoys.watch(child.env(DEVICE, device), None), &this_test);
        assert_says(&ran.succeeds().stdout, &["1 passed"]);
        decoys.loaded()
    };
    assert_eq!(loaded_by("cpu"), "");
    assert_eq!(loaded_by("cpu,cuda,wgpu"), "");
    // The decoys do fire, and each backend loads only its own.
    assert_eq!(loaded_by("cuda,cpu"), "libcuda.so\n");
    assert_eq!(loaded_by("wgpu,cpu"), "libvulkan.so.1\n");
}

#[test]
fn detectron2_a_build_for_the_cpu_alone_has_no_gpu_crate() {
    let gpu_crates = |features: &str| {
        let tree = cargo(&format!(
            "tree --offline -p tripod -e normal,build --prefix none {features}"
        ));
        ["wgpu", "cudarc"].map(|name| tree.lines().any(|it| it.starts_with(name)))
    };
    assert_eq!(gpu_crates("--no-default-features"), [false, false]);
    assert_eq!(gpu_crates(""), [true, true]);
}

/// dlib on a GT 730, and Faster R-CNN on a K80 or a K520: "invalid device function". The simulator
/// refuses PTX whose header is too new for the GPU or for its driver.
#[test]
fn dlib_and_faster_rcnn_one_binary_runs_on_old_gpus_and_drivers() {
    for (gpu, driver) in [("gt730", "10.2"), ("k80", "11.4"), ("k520", "9.0")] {
        simulate(
            &[("TRIPOD_SIM_GPUS", gpu), ("TRIPOD_SIM_DRIVER", driver)],
            || {
                exercise(&tripod::open("cuda").unwrap()).unwrap();
            },
        );
    }
}

/// tsne-cuda on a Quadro M: error 209 from FAISS's kernels, and then a core dump.
#[test]
fn tsne_cuda_a_dependencys_kernel_runs_or_returns_an_error() {
    let quadro = ("TRIPOD_SIM_GPUS", "quadro-m");
    simulate(&[quadro], || {
        run_a_dependencys_kernel(&tripod::open("cuda").unwrap()).unwrap()
    });
    // The first module is loaded on opening.
    simulate(
        &[quadro, ("TRIPOD_SIM_FAIL", "cuModuleLoadDataEx=209@2+")],
        || {
            let error = run_a_dependencys_kernel(&tripod::open("cuda").unwrap()).unwrap_err();
            assert_says(
                &error.to_string(),
                &["cuda:0", "error 209", "Install a driver"],
            );
            exercise(&tripod::open("cpu").unwrap()).unwrap();
        },
    );
}

/// A mesh renderer among several toolkits: "nvrtc: failed to load builtins".
#[test]
fn mesh_renderer_no_part_of_a_toolkit_is_used() {
    let (decoys, simulator) = (Decoys::new(TOOLKIT), Simulator::new(&[]).unwrap());
    let folder = Folder::with(SAXPY);
    for program in ["nvcc", "ptxas"] {
        symlink("/bin/false", folder.path(program)).unwrap();
    }
    let mut command = simulator.command(TRIPOD);
    command
        .current_dir(folder.path(""))
        .env("PATH", folder.path(""));
    let run = "run kernel.wgsl --device cuda --groups 1 --in x=4 --in n=1 --in result=1 --out result=y.npy";
    Ran::of(decoys.watch(&mut command, Some(&simulator)), run).succeeds();
    assert_eq!(decoys.loaded(), "");
    folder.assert_npy("y.npy", "'<f4'", "(1,)", &[9f32]);

    // With fixed bindings and no linking, cudarc's build does not look for a toolkit either.
    let features = cargo("tree --offline -p tripod -i cudarc --depth 0 --format {f}");
    let features: Vec<&str> = features.trim().split(',').collect();
    assert!(
        features.iter().any(|it| it.starts_with("cuda-1")),
        "{features:?}"
    );
    for toolkit in [
        "nvrtc",
        "runtime",
        "cublas",
        "cudnn",
        "dynamic-linking",
        "static-linking",
    ] {
        assert!(!features.contains(&toolkit), "{features:?}");
    }
}
