//! The handle would refuse most of these calls, so they go straight to the backend.

use std::sync::atomic::Ordering;

use tripod_core::backend::{RawArgument, RawBuffer, Region};
use tripod_core::{Error, Kernel, Result};

use super::{launch_mixer, mix, mixer, open, open_with, queue};
use crate::queue::SMALL_WRITE_BYTES;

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
    // What the entry point does not use never reaches wgpu.
    let unused = "
        @group(0) @binding(0) var unused: texture_external;
        @compute @workgroup_size(1) fn main() {}";
    load(unused).unwrap();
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
    for counts_passes in [false, true] {
        if let Some((device, _)) = open_with(|it| it.hides_killed_work = counts_passes) {
            fail_a_batch(&device);
        }
    }
}

fn fail_a_batch(device: &tripod_core::Device) {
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

#[test]
fn with_no_memory_for_staging_no_work_is_lost_and_the_device_goes_on() {
    let Some((device, stream)) = open() else {
        return;
    };
    let (mixer, is_full) = (mixer(), &queue(&device).gpu.injected.staging_is_full);
    let mut state = stream.upload(&[1]).unwrap();
    is_full.store(true, Ordering::Relaxed);
    let large = || stream.upload(&vec![0u32; SMALL_WRITE_BYTES]).map(drop);
    let mut expected = 1;
    for value in 5..8 {
        launch_mixer(&stream, &mixer, &mut state, value).unwrap();
        expected = mix(expected, value);
        assert!(matches!(large(), Err(Error::OutOfMemory { .. })));
        // Otherwise dropping the buffers that it uses would free nothing.
        assert!(!queue(&device).has_unsubmitted_work());
    }
    assert_eq!(stream.download(&state).unwrap(), [expected]);
    is_full.store(false, Ordering::Relaxed);
    large().unwrap();
}

#[test]
fn the_pass_counter_turns_killed_work_from_old_data_into_an_error() {
    type Victim = fn(&tripod_core::Stream) -> Result<()>;
    // The batch that is killed holds the read itself, or an earlier launch.
    let victims: [Victim; 3] = [
        |_| Ok(()),
        |it| it.record().map(drop),
        |it| it.synchronize(),
    ];
    for (victim, counts_passes) in victims.into_iter().flat_map(|it| [(it, false), (it, true)]) {
        let Some((device, stream)) = open_with(|it| it.hides_killed_work = counts_passes) else {
            return;
        };
        let (mixer, mut state) = (mixer(), stream.upload(&[1]).unwrap());
        assert_eq!(stream.download(&state).unwrap(), [1]);
        let (_hold, injected) = (queue(&device).hold(), &queue(&device).gpu.injected);
        injected
            .kills_next_submission
            .store(true, Ordering::Relaxed);
        launch_mixer(&stream, &mixer, &mut state, 5).unwrap();
        match victim(&stream).and_then(|()| stream.download(&state)) {
            Err(Error::DeviceLost { reason, .. }) if counts_passes => {
                assert!(reason.contains("stopped"))
            }
            outcome => assert_eq!((outcome, counts_passes), (Ok(vec![1]), false)),
        }
    }
}

#[test]
fn the_pass_counter_notices_a_killed_batch_that_has_no_launch() {
    let Some((device, stream)) = open_with(|it| it.hides_killed_work = true) else {
        return;
    };
    let mut state = stream.upload(&[1u32]).unwrap();
    stream.synchronize().unwrap();
    let (_hold, injected) = (queue(&device).hold(), &queue(&device).gpu.injected);
    injected
        .kills_next_submission
        .store(true, Ordering::Relaxed);
    stream.write(&mut state, &[2]).unwrap();
    let backend = device.backend();
    backend.flush(&backend.stream().unwrap()).unwrap();
    assert!(!queue(&device).has_unsubmitted_work());
    assert!(matches!(
        stream.download(&state),
        Err(Error::DeviceLost { .. })
    ));
}
