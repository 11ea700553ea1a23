//! One run on several devices.

use std::process::Command;

use tempfile::tempdir;
use tripod_cuda_sim::testing::{Decoys, Simulator, skip};
use tripod_tensor::Device;

use crate::job::{Job, serve, this_binary};

fn on(device: &str, job: &Job) -> Job {
    job.with(|job| job.device = device.to_owned())
}

#[test]
fn twenty_steps_of_a_cnn_give_the_same_losses_on_every_backend() {
    serve();
    let folder = tempdir().unwrap();
    let job =
        |device| on(device, &Job::new(folder.path().join(device))).with(|job| job.has_ema = true);
    job("cpu").run().unwrap();
    for device in ["cpu:check", "wgpu"] {
        match Device::open(device) {
            Ok(_) => drop(job(device).run().unwrap()),
            Err(error) => return skip(&error.to_string()),
        }
        job(device).assert_close_to(&job("cpu"));
    }
}

/// detectron2, set to the CPU, died in `torch.cuda.stream(...)`.
#[test]
fn detectron2_a_cpu_run_resumed_from_cuda_never_loads_libcuda() {
    serve();
    let (folder, simulator) = (tempdir().unwrap(), Simulator::new(&[]).unwrap());
    let job =
        Job::new(folder.path().join("moved")).with(|job| (job.steps, job.has_ema) = (40, true));
    on("cuda", &job)
        .with(|job| job.steps = 20)
        .run_by(&mut simulator.command(this_binary()))
        .is(true, &[]);

    let decoys = Decoys::new(Decoys::DRIVERS);
    let loaded_by = |job: Job, said| {
        let mut command = Command::new(this_binary());
        job.run_by(decoys.watch(&mut command, None))
            .is(true, &[said]);
        decoys.loaded()
    };
    assert_eq!(loaded_by(on("cpu", &job), "resuming from step 20"), "");
    // The decoys do notice when the same program tries CUDA.
    assert_eq!(
        loaded_by(on("cuda,cpu", &job), "resuming from step 40"),
        "libcuda.so\n"
    );

    // So CUDA's twenty steps, and its optimiser and generator, are also the CPU's.
    let at_home = job.with(|job| job.folder = folder.path().join("at home"));
    at_home.run().unwrap();
    job.assert_close_to(&at_home);
}
