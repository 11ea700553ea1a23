use std::time::Duration;

use tripod_core::Kernel;

use super::{launch_mixer, mix, mixer, open, queue};
use crate::batch::{CHUNK_BYTES, DUE_COMMANDS, RING_BYTES};
use crate::fill::MAX_LAUNCH_BYTES;
use crate::queue::{MAX_STAGED_BYTES, MAX_SUBMISSIONS, SMALL_WRITE_BYTES};

#[test]
fn each_launch_keeps_its_own_value_across_many_batches() {
    let Some((_, stream)) = open() else { return };
    let (mixer, values) = (mixer(), 0..10 * DUE_COMMANDS);
    let mut state = stream.upload(&[1]).unwrap();
    for value in values.clone() {
        launch_mixer(&stream, &mixer, &mut state, value).unwrap();
    }
    assert_eq!(stream.download(&state).unwrap(), [values.fold(1, mix)]);
}

#[test]
fn large_values_wrap_round_the_ring() {
    const WORDS: usize = 12_000;
    let Some((_, stream)) = open() else { return };
    let source = "
        @group(0) @binding(0) var<storage, read_write> state: u32;
        @group(0) @binding(1) var<uniform> table: array<vec4u, 3000>;
        @compute @workgroup_size(1) fn main() { state = state * 31u + table[0].x + table[2999].w; }";
    let kernel = Kernel::from_wgsl(source).unwrap();
    let mut state = stream.upload(&[1u32]).unwrap();
    let iterations = 0..(20 * RING_BYTES as usize / (4 * WORDS)) as u32;
    for iteration in iterations.clone() {
        let call = kernel.call().bind("state", &mut state);
        let launch = call.values("table", &vec![iteration; WORDS]).groups(1);
        stream.launch(launch).unwrap();
    }
    let expected = iterations.fold(1, |state, iteration| mix(state, 2 * iteration));
    assert_eq!(stream.download(&state).unwrap(), [expected]);
}

#[test]
fn writes_of_every_size_keep_their_place_among_launches() {
    let Some((device, stream)) = open() else {
        return;
    };
    let mixer = mixer();
    for bytes in [4, SMALL_WRITE_BYTES, SMALL_WRITE_BYTES + 4, CHUNK_BYTES + 4] {
        let len = bytes / 4;
        let mut state = device.alloc(len).unwrap();
        let mut copies = [(); 3].map(|()| device.alloc::<u32>(len).unwrap());
        let inputs = [1, 2, 3].map(|first| (first..).take(len).collect::<Vec<u32>>());
        for (input, copy) in inputs.iter().zip(&mut copies) {
            stream.fill(&mut state, 0).unwrap();
            stream.write(&mut state, input).unwrap();
            launch_mixer(&stream, &mixer, &mut state, 7).unwrap();
            stream.copy(&state, copy).unwrap();
        }
        for (input, copy) in inputs.iter().zip(&copies) {
            let output = stream.download(copy).unwrap();
            let expected = input.iter().map(|word| mix(*word, 7));
            assert!(expected.eq(output), "{bytes} bytes");
        }
    }
}

#[test]
fn a_transfer_of_many_chunks_arrives_whole_through_bounded_staging() {
    let Some((device, stream)) = open() else {
        return;
    };
    let len = (MAX_STAGED_BYTES + 3 * CHUNK_BYTES) / 4 + 5;
    let data: Vec<u32> = (1..).take(len).collect();
    let mut buffer = device.alloc::<u32>(len + 3).unwrap();
    stream.write(buffer.slice_mut(3..).unwrap(), &data).unwrap();
    assert!(queue(&device).in_flight().1 <= MAX_STAGED_BYTES);
    let output = stream.download(buffer.slice(1..).unwrap()).unwrap();
    assert!(output[..2] == [0, 0] && output[2..] == data);
}

#[test]
fn a_fill_of_several_pieces_stops_at_its_edges() {
    let Some((device, stream)) = open() else {
        return;
    };
    let len = MAX_LAUNCH_BYTES as usize / 4 + 1000;
    let mut buffer = device.alloc::<u32>(len).unwrap();
    let mut expected = vec![0; len];
    for (range, word) in [(67..len - 3, 0xdead_beef), (129..130, 7), (201..333, 0)] {
        let part = buffer.slice_mut(range.clone()).unwrap();
        stream.fill(part, word).unwrap();
        expected[range].fill(word);
    }
    assert!(stream.download(&buffer).unwrap() == expected);
}

#[test]
fn launches_are_gathered_until_the_batch_is_old() {
    let Some((device, stream)) = open() else {
        return;
    };
    let mixer = mixer();
    let mut state = stream.upload(&[1]).unwrap();
    let mut launch_is_held_back = || {
        launch_mixer(&stream, &mixer, &mut state, 1).unwrap();
        queue(&device).has_unsubmitted_work()
    };
    // A busy machine can age a batch inside one call.
    assert!((0..100).any(|_| launch_is_held_back()));
    std::thread::sleep(Duration::from_millis(2));
    assert!(!launch_is_held_back());
}

#[test]
fn a_profiled_launch_shares_one_submission_with_its_timestamps() {
    let Some((device, stream)) = open() else {
        return;
    };
    let (mixer, raw) = (mixer(), device.backend().stream().unwrap());
    let mut state = stream.upload(&[1]).unwrap();
    stream.synchronize().unwrap();
    let mut was_held_back = false;
    let late_launch = &mut || {
        // This makes the batch due.
        std::thread::sleep(Duration::from_millis(2));
        launch_mixer(&stream, &mixer, &mut state, 2).unwrap();
        was_held_back = queue(&device).has_unsubmitted_work();
    };
    device.backend().record_around(&raw, late_launch).unwrap();
    assert!(was_held_back || !device.info().capabilities.device_timing);
    assert!(!queue(&device).has_unsubmitted_work());
    assert_eq!(stream.download(&state).unwrap(), [mix(1, 2)]);
}

#[test]
fn the_host_stays_a_bounded_way_ahead() {
    let Some((device, stream)) = open() else {
        return;
    };
    let mixer = mixer();
    let mut state = device.alloc(1 << 16).unwrap();
    for value in 0..2 * MAX_SUBMISSIONS as u32 {
        launch_mixer(&stream, &mixer, &mut state, value).unwrap();
        let _ = stream.record().unwrap();
    }
    assert!(queue(&device).in_flight().0 <= MAX_SUBMISSIONS);
}

#[test]
fn threads_share_the_queue() {
    let Some((device, _)) = open() else { return };
    let mixer = mixer();
    let work = |mut expected: u32| {
        let stream = device.stream().unwrap();
        let mut state = stream.upload(&[expected]).unwrap();
        for value in 0..300 {
            launch_mixer(&stream, &mixer, &mut state, value).unwrap();
            expected = mix(expected, value);
            if value % 7 == 0 {
                stream.record().unwrap().is_done().unwrap();
                assert_eq!(stream.download(&state).unwrap(), [expected]);
            }
        }
    };
    std::thread::scope(|scope| (0..4).for_each(|seed| drop(scope.spawn(move || work(seed)))));
}

#[test]
fn a_device_can_be_dropped_with_work_submitted_and_a_pass_open() {
    let Some((device, stream)) = open() else {
        return;
    };
    let (mixer, backend) = (mixer(), std::sync::Arc::downgrade(device.backend()));
    let mut state = device.alloc(1 << 20).unwrap();
    launch_mixer(&stream, &mixer, &mut state, 1).unwrap();
    let event = stream.record().unwrap();
    launch_mixer(&stream, &mixer, &mut state, 2).unwrap();
    drop((device, stream, state, event));
    assert!(backend.upgrade().is_none());
}

/// The trait's defaults give the same answers, but read the buffers, or read behind later work.
#[test]
fn indirect_launches_and_started_downloads_are_wgpus_own() {
    let Some((device, stream)) = open() else {
        return;
    };
    let (mixer, count) = (mixer(), stream.upload(&[64u32]).unwrap());
    let mut state = device.alloc::<u32>(128).unwrap();
    stream.synchronize().unwrap();
    let (before, hold) = (queue(&device).in_flight(), queue(&device).hold());
    let call = mixer.call().bind("state", &mut state).bind("value", &count);
    stream.launch(call.over_indirect(&count, 128)).unwrap();
    assert_eq!(queue(&device).in_flight(), before);
    drop(hold);

    let allocations = |it: tripod_core::MemoryStats| it.allocations + it.reuses;
    let before = allocations(device.memory_stats());
    let download = stream.start_download(&state).unwrap();
    assert_eq!(allocations(device.memory_stats()), before);
    assert_eq!(download.wait().unwrap()[63..65], [64, 0]);
}
