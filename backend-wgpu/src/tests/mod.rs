//! What is particular to wgpu. The conformance suite covers the contract that all backends share.

mod adapters;
mod batches;
mod compilers;
mod failures;
mod kernels;
mod quirks;

use std::any::Any;
use std::io::Write as _;
use std::sync::Arc;

use tripod_core::{Device, Kernel, Stream};

use crate::adapters::Adapter;
use crate::queue::Queue;
use crate::quirks::Quirks;

/// Says that the test is skipped, or fails if that is forbidden.
fn skip(reason: impl std::fmt::Display) {
    let thread = std::thread::current();
    let test = thread.name().unwrap_or("a test");
    let message = format!("SKIPPED: {test} of tripod-backend-wgpu, because {reason}\n");
    assert!(std::env::var_os("TRIPOD_NO_SKIP").is_none(), "{message}");
    // The harness would capture `eprintln!`.
    std::io::stderr().write_all(message.as_bytes()).unwrap();
}

/// The best adapter. With none, the test is skipped.
fn adapter() -> Option<&'static Adapter> {
    crate::adapters::find(None).map_err(skip).ok()
}

fn open() -> Option<(Device, Stream)> {
    open_with(|_| ())
}

fn open_with(change: impl FnOnce(&mut Quirks)) -> Option<(Device, Stream)> {
    let adapter = adapter()?;
    let mut quirks = adapter.quirks();
    change(&mut quirks);
    let device = Device::new(Arc::new(adapter.open_as(adapter.info(), quirks).unwrap()));
    let stream = device.stream().unwrap();
    Some((device, stream))
}

fn queue(device: &Device) -> &Queue {
    let backend: &dyn Any = &**device.backend();
    let ours: &crate::device::Device = backend.downcast_ref().unwrap();
    &ours.queue
}

/// Folds `value` into each word of `state`, so that a lost, repeated or reordered launch shows.
fn mixer() -> Kernel {
    let source = "
        @group(0) @binding(0) var<storage, read_write> state: array<u32>;
        @group(0) @binding(1) var<uniform> value: u32;
        @compute @workgroup_size(64) fn mix_in(@builtin(global_invocation_id) id: vec3u) {
            if id.x < arrayLength(&state) { state[id.x] = state[id.x] * 31u + value; }
        }";
    Kernel::from_wgsl(source).unwrap()
}

fn mix(state: u32, value: u32) -> u32 {
    state.wrapping_mul(31).wrapping_add(value)
}

fn launch_mixer(
    stream: &Stream,
    mixer: &Kernel,
    state: &mut tripod_core::Buffer<u32>,
    value: u32,
) -> tripod_core::Result<()> {
    let len = state.len();
    let call = mixer.call().bind("state", state).value("value", value);
    stream.launch(call.over(len))
}
