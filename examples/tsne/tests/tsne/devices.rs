//! Other devices give the CPU's map. The descent is chaotic, so they are compared after few steps.

use std::process::Command;

use tripod_examples_testing::has_device;

use crate::harness::{Folder, TSNE, clusters, npy, number};
use crate::reference::distance;

fn agrees_with_cpu(device: &str, command: impl Fn() -> Command) {
    let folder = Folder::new();
    folder.write("points.npy", npy(&clusters(70, 12, 3)));
    for repulsion in ["exact", "tree"] {
        let arguments = format!(
            "embed points.npy --plot map.svg --perplexity 4 --iterations 12 --exaggeration 4 \
             --repulsion {repulsion}"
        );
        let (cpu_report, cpu_map) = folder.map_with(&mut Command::new(TSNE), &arguments);
        let (report, map) =
            folder.map_with(&mut command(), &format!("{arguments} --device {device}"));
        let [ours, theirs] = [report, cpu_report].map(|it| number(&it, "kl_divergence"));
        assert!(
            (ours - theirs).abs() < 1e-3,
            "{repulsion}: {ours}, {theirs}"
        );
        let error = distance(&map.concat(), &cpu_map.concat());
        let size = distance(&[0.0; 140], &cpu_map.concat());

        // The points have left the start, far enough for the tree to be opened.
        assert!(
            size > 70.0 && error < 1e-6 * size,
            "{repulsion}: {error} of {size}"
        );
    }
}

#[test]
fn the_kernels_are_clean_under_the_checker() {
    agrees_with_cpu("cpu:check:finite", || Command::new(TSNE));
}

#[test]
fn wgpu_agrees() {
    if has_device("wgpu") {
        agrees_with_cpu("wgpu", || Command::new(TSNE));
    }
}

#[cfg(feature = "cuda")]
#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "the simulated driver needs Linux")]
fn simulated_cuda_agrees() {
    // On this GPU, tsne-cuda dies inside FAISS.
    let simulator =
        tripod_cuda_sim::testing::Simulator::new(&[("TRIPOD_SIM_GPUS", "quadro-m")]).unwrap();
    agrees_with_cpu("cuda", || simulator.command(TSNE));
}
