//! The CUDA backend against the simulated driver and NVIDIA's own libraries. No test needs a GPU.
//!
//! A process holds one driver, so each case runs in a child process.

mod adoption;
mod compilers;
mod conformance;
mod device;
mod failures;
mod kernels;
mod miscompiled;
mod norms;
mod nvidia;
mod products;
mod sass;
mod tensor_cores;
mod transfers;

use tripod::{Device, Kernel, Stream};

/// Runs `body` on a simulated GPU.
fn on(gpu: &str, body: impl FnOnce(&Device, &Stream)) {
    tripod_cuda_sim::testing::simulate(&[("TRIPOD_SIM_GPUS", gpu)], || {
        let device = tripod::open("cuda").unwrap();
        body(&device, &device.stream().unwrap());
    });
}

fn doubler() -> Kernel {
    Kernel::from_wgsl(
        "@group(0) @binding(0) var<storage, read> x: array<u32>;
         @group(0) @binding(1) var<storage, read_write> y: array<u32>;
         @compute @workgroup_size(64)
         fn double(@builtin(global_invocation_id) id: vec3u) { y[id.x] = 2 * x[id.x]; }",
    )
    .unwrap()
}

/// Runs a kernel on the device, and checks its answer.
fn compute(device: &Device) -> tripod::Result<()> {
    let stream = device.stream()?;
    let x = stream.upload(&[1u32, 2, 3])?;
    let mut y = device.alloc::<u32>(4)?;
    stream.launch(doubler().call().bind("x", &x).bind("y", &mut y).over(4))?;
    assert_eq!(stream.download(&y)?, [2, 4, 6, 0]);
    Ok(())
}

#[track_caller]
fn assert_says(message: impl ToString, parts: &[&str]) {
    let message = message.to_string();
    for part in parts {
        assert!(message.contains(part), "`{part}` is not in: {message}");
    }
}
