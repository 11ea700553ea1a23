//! What does not depend on the device: autograd's bookkeeping, messages and printing. Values and
//! gradients are in the conformance suite.

mod autograd;
mod fusion;
mod kv_cache;
#[cfg(target_os = "linux")]
mod memory;
mod messages;
mod models;
mod printing;
mod smollm2;

fn cpu() -> tripod_tensor::Device {
    tripod_tensor::Device::open("cpu").unwrap()
}
