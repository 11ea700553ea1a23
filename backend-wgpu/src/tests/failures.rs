//! The handle would refuse most of these calls, so they go straight to the backend.

use tripod_core::backend::{RawArgument, RawBuffer, Region};
use tripod_core::{Error, Kernel, Result};

use super::{launch_mixer, mixer, open, queue};

fn region(buffer: &RawBuffer, offset: u64, bytes: u64) -> Region<'_> {
    Region {
        buffer,
        offset,
        bytes,
    }
}

#[track_caller]
fn assert_failed<T>(outcome: Result<T>, parts: &[&str]) {
    match outcome.err() {
        Some(Error::Backend { reason, .. }) if parts.iter().all(|it| reason.contains(it)) => {}
        other => panic!("expected a failure with {parts:?}, and got {other:?}"),
    }
}

#[test]
fn too_large_a_buffer_is_out_of_memory_and_the_device_goes_on() {
    let Some((device, stream)) = open() else {
        return;
    };
    let error = device.backend().alloc(u64::MAX - 3).unwrap_err();
    assert!(matches!(error, Error::OutOfMemory { .. }), "{error}");
    let buffer = stream.upload(&[5u32]).unwrap();
    assert_eq!(stream.download(&buffer).unwrap(), [5]);
}

#[test]
fn a_kernel_that_wgpu_refuses_fails_to_load_with_the_cause() {
    let Some((device, stream)) = open() else {
        return;
    };
    let load = |source| device.backend().load(&Kernel::from_wgsl(source).unwrap());
    let bad_layout = "
        @group(100) @binding(0) var<storage, read_write> x: u32;
        @compute @workgroup_size(1) fn far() { x = 1u; }";
    assert_failed(load(bad_layout), &["cannot load kernel `far`", "100"]);
    let bad_module = "
        @group(0) @binding(0) var unused: texture_external;
        @compute @workgroup_size(1) fn main() {}";
    assert_failed(
        load(bad_module),
        &["cannot load kernel `main`", "TEXTURE_EXTERNAL"],
    );
    stream.synchronize().unwrap();
}

#[test]
fn a_bad_binding_fails_at_once_on_any_thread_and_spares_its_batch() {
    let Some((device, _)) = open() else { return };
    let backend = device.backend();
    let (stream, buffer) = (backend.stream().unwrap(), backend.alloc(4).unwrap());
    let (kernel, whole) = (backend.load(&mixer()).unwrap(), region(&buffer, 0, 4));
    let launch = |state| {
        let arguments = [RawArgument::Buffer(state), RawArgument::Value(&[1; 4])];
        backend.launch(&stream, &kernel, &arguments, [1; 3])
    };
    launch(whole).unwrap();
    let outcome = std::thread::scope(|scope| scope.spawn(|| launch(region(&buffer, 0, 8))).join());
    assert_failed(outcome.unwrap(), &["cannot launch kernel `mix_in`"]);
    let mut data = [0; 4];
    backend.read(&stream, whole, &mut data).unwrap();
    assert_eq!(data, [1; 4]);
}

#[test]
fn a_failed_batch_reaches_each_stream_once_at_its_next_synchronising_call() {
    let Some((device, _)) = open() else { return };
    let backend = device.backend();
    let [first, second, third] = [(); 3].map(|()| backend.stream().unwrap());
    let buffer = backend.alloc(4).unwrap();
    let whole = region(&buffer, 0, 4);
    backend.fill(&first, region(&buffer, 0, 8), 0).unwrap();
    let event = backend.record(&third).unwrap();
    let cause = ["queued earlier", "0..8"];
    assert_failed(backend.synchronize(&first), &cause);
    assert_failed(backend.read(&second, whole, &mut [0; 4]), &cause);
    assert_failed(backend.synchronize_event(&event), &cause);
    for stream in [first, second, third, backend.stream().unwrap()] {
        let mut data = [0; 4];
        backend.write(&stream, whole, &[9; 4]).unwrap();
        backend.read(&stream, whole, &mut data).unwrap();
        assert_eq!(data, [9; 4]);
    }
}

#[test]
fn every_call_on_a_destroyed_device_says_that_it_is_lost() {
    let Some((device, stream)) = open() else {
        return;
    };
    let (backend, mixer) = (device.backend(), mixer());
    let (raw, buffer) = (backend.stream().unwrap(), backend.alloc(4).unwrap());
    let (whole, event) = (region(&buffer, 0, 4), backend.record(&raw).unwrap());
    let mut state = stream.upload(&[1]).unwrap();
    launch_mixer(&stream, &mixer, &mut state, 1).unwrap();
    queue(&device).gpu.device.destroy();
    let outcomes = [
        backend.alloc(4).map(drop),
        backend.stream().map(drop),
        backend.load(&mixer).map(drop),
        backend.write(&raw, whole, &[0; 4]),
        backend.read(&raw, whole, &mut [0; 4]),
        backend.fill(&raw, whole, 1),
        backend.record(&raw).map(drop),
        backend.is_done(&event).map(drop),
        backend.synchronize_event(&event),
        backend.synchronize(&raw),
        launch_mixer(&stream, &mixer, &mut state, 1),
    ];
    for (at, outcome) in outcomes.into_iter().enumerate() {
        let is_lost = matches!(outcome, Err(Error::DeviceLost { .. }));
        assert!(is_lost, "call {at}: {outcome:?}");
    }
    let (_, stream) = open().unwrap();
    let buffer = stream.upload(&[5u32]).unwrap();
    assert_eq!(stream.download(&buffer).unwrap(), [5]);
}
