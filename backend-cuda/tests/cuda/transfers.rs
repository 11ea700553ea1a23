//! Pinned memory, transfers beside kernels, and waits, as the simulator's log shows them.

use tripod::{Buffer, Kernel, Stream};
use tripod_cuda_sim::testing::{Log, simulate};

use crate::{doubler, on};

const RAN: &[&str] = &["ran launch", "ran upload"];

fn double(kernel: &Kernel, stream: &Stream, x: &Buffer<u32>) -> Buffer<u32> {
    let mut y = stream.alloc::<u32>(x.len()).unwrap();
    let call = kernel.call().bind("x", x).bind("y", &mut y);
    stream.launch(call.over(x.len())).unwrap();
    y
}

#[test]
fn writes_do_not_wait_and_reuse_their_pinned_blocks() {
    on("h100", |device, stream| {
        let mut buffer = device.alloc::<u32>(1000).unwrap();
        let mut write = |range: std::ops::Range<usize>| {
            Log::take();
            for at in range {
                let place = buffer.slice_mut(at..=at).unwrap();
                stream.write(place, &[at as u32]).unwrap();
            }
            Log::take()
        };
        let (early, late) = (write(0..200), write(200..1000));
        assert_eq!(early.count("cuEventSynchronize"), 0);
        for log in [&early, &late] {
            assert_eq!(log.only(&["cuStreamSynchronize", "pageable copy"]), [""; 0]);
        }
        assert!(early.pinned_bytes() + late.pinned_bytes() <= 4 << 20);
        assert_eq!(stream.download(&buffer).unwrap(), Vec::from_iter(0..1000));
    });
}

#[test]
fn transfers_larger_than_all_the_pinned_blocks_go_through_them() {
    on("h100", |_, stream| {
        Log::take();
        let data = Vec::from_iter(0..(12 << 20) + 3u32);
        assert!(stream.download(&stream.upload(&data).unwrap()).unwrap() == data);
        let log = Log::take();
        assert_eq!(log.count("pageable copy"), 0);
        assert!((1..=44 << 20).contains(&log.pinned_bytes()));
    });
}

#[test]
fn a_read_queues_each_piece_before_it_waits_for_the_last() {
    on("h100", |device, stream| {
        let buffer = device.alloc::<u8>(16 << 20).unwrap();
        Log::take();
        stream.download(&buffer).unwrap();
        let (log, copy, wait) = (Log::take(), "cuMemcpyDtoHAsync_v2", "cuEventSynchronize");
        assert_eq!(
            log.only(&[copy, wait, "cuStreamSynchronize", "pageable copy"]),
            [copy, copy, wait, copy, wait, copy, wait, wait]
        );
        assert_eq!(log.pinned_bytes(), 8 << 20);
    });
}

#[test]
fn transfers_go_on_when_the_system_pins_no_more() {
    simulate(&[("TRIPOD_SIM_FAIL", "cuMemHostAlloc=2@2+")], || {
        let stream = tripod::open("cuda").unwrap().stream().unwrap();
        Log::take();
        let data = Vec::from_iter(0..(3 << 20) + 3u32);
        assert!(stream.download(&stream.upload(&data).unwrap()).unwrap() == data);
        let log = Log::take();
        assert!(log.count("pageable copy") > 0 && log.count("ran download") > 0);
    });
}

#[test]
fn releasing_the_pool_waits_once() {
    on("h100", |device, stream| {
        let (kernel, mut y) = (doubler(), stream.upload(&[1u32]).unwrap());
        let mut earlier = Vec::new();
        for _ in 0..20 {
            let next = double(&kernel, stream, &y);
            earlier.push(std::mem::replace(&mut y, next));
        }
        drop(earlier);
        Log::take();
        device.release_pool();
        device.release_pool();
        let (wait, free) = ("cuCtxSynchronize", "cuMemFree_v2");
        assert_eq!(
            Log::take().only(&[wait, free]),
            [&[wait][..], &[free; 20]].concat()
        );
        assert_eq!(stream.download(&y).unwrap(), [1 << 20]);
    });
}

#[test]
fn dropping_a_device_waits_once_for_its_pool_and_once_for_its_pinned_blocks() {
    on("h100", |_, _| {
        let stream = tripod::open("cuda").unwrap().stream().unwrap();
        Log::take();
        drop(Vec::from_iter(
            (0..20u32).map(|it| stream.upload(&[it]).unwrap()),
        ));
        drop(stream);
        let log = Log::take();
        assert_eq!(log.count("cuMemFree_v2"), 20);
        assert_eq!(log.count("cuMemFreeHost"), log.count("cuMemHostAlloc"));
        assert_eq!(log.count("cuCtxSynchronize"), 2);
    });
}

#[test]
fn an_upload_takes_pooled_memory_only_once_other_streams_have_finished_with_it() {
    on("h100", |device, compute| {
        let (kernel, transfer) = (doubler(), device.stream().unwrap());
        let mut results = Vec::new();
        for batch in 0..8u32 {
            // The last batch's block is in the pool, and its kernel has not run.
            Log::take();
            let x = transfer.upload(&[batch; 1000]).unwrap();
            transfer.synchronize().unwrap();
            assert_eq!(Log::take().only(RAN), ["ran upload"]);
            compute.synchronize().unwrap();
            results.push(double(&kernel, compute, &x));
        }
        // Besides the results, at most two blocks served all the batches.
        assert!(device.memory_stats().allocations <= 8 + 2);
        for (batch, y) in (0..).zip(&results) {
            assert_eq!(compute.download(y).unwrap(), [2 * batch; 1000]);
        }
    });
}

#[test]
fn an_upload_that_needs_every_pinned_block_waits_for_its_own_stream() {
    on("h100", |device, compute| {
        let (kernel, transfer) = (doubler(), device.stream().unwrap());
        // Each query runs one item, so the kernel comes after more than there will be queries.
        let mut x = device.alloc::<u32>(1).unwrap();
        (0..100).for_each(|word| compute.fill(&mut x, word).unwrap());
        let _y = double(&kernel, compute, &x);
        let _behind_the_kernel = compute.upload(&vec![0u32; 1 << 20]).unwrap();
        Log::take();
        transfer.upload(&vec![0u32; 10 << 20]).unwrap();
        transfer.synchronize().unwrap();
        assert_eq!(Log::take().only(RAN), ["ran upload"; 10]);
    });
}

#[test]
fn an_event_covers_the_work_before_it_and_no_more() {
    on("h100", |device, compute| {
        let (kernel, transfer) = (doubler(), device.stream().unwrap());
        // The pinned blocks' queries must not run the uploads.
        let mut filler = device.alloc::<u32>(1).unwrap();
        (0..10).for_each(|word| transfer.fill(&mut filler, word).unwrap());
        let first = transfer.upload(&[1u32]).unwrap();
        compute.wait(&transfer.record().unwrap()).unwrap();
        let second = transfer.upload(&[2u32]).unwrap();
        let mut results = Vec::new();
        for x in [&first, &second] {
            Log::take();
            results.push(double(&kernel, compute, x));
            compute.synchronize().unwrap();
            assert_eq!(Log::take().only(RAN), ["ran upload", "ran launch"]);
        }
        let results = results.iter().map(|y| compute.download(y).unwrap());
        assert_eq!(Vec::from_iter(results), [[2], [4]]);
    });
}

/// Each use counts, and not only a stream's first.
#[test]
fn a_write_waits_for_a_read_that_came_after_the_last_wait() {
    on("h100", |device, compute| {
        let (kernel, transfer) = (doubler(), device.stream().unwrap());
        for first_writer in [compute, &transfer] {
            let mut x = first_writer.upload(&[1u32]).unwrap();
            let _earlier = double(&kernel, compute, &x);
            compute.synchronize().unwrap();
            let y = double(&kernel, compute, &x);
            transfer.write(&mut x, &[5]).unwrap();
            transfer.synchronize().unwrap();
            assert_eq!(compute.download(&y).unwrap(), [2]);
        }
    });
}

/// The simulator runs nothing until the host waits for it.
#[test]
fn indirect_launches_and_started_downloads_wait_for_nothing() {
    on("k520", |_, stream| {
        let kernel = doubler();
        let x = stream.upload(&[40u32; 200]).unwrap();
        let mut y = stream.alloc::<u32>(200).unwrap();
        Log::take();
        let count = double(&kernel, stream, &x);
        let call = kernel.call().bind("x", &x).bind("y", &mut y);
        let launch = call.over_indirect(count.slice(..1).unwrap(), 200);
        stream.launch(launch).unwrap();
        let download = stream.start_download(&y).unwrap();
        double(&kernel, stream, &y);
        assert_eq!(Log::take().only(RAN), [""; 0]);

        assert_eq!(download.wait().unwrap()[127..129], [80, 0]);
        // The doubling, the grid's kernel and the indirect launch ran, and the later launch did not.
        let log = Log::take();
        assert_eq!(
            (log.count("ran launch"), log.count("pageable copy")),
            (3, 0)
        );
    });
}

#[test]
fn a_started_download_does_not_wait_for_later_uploads_that_hold_every_pinned_block() {
    on("h100", |_, stream| {
        let x = stream.upload(&vec![3u32; 1 << 18]).unwrap();
        let download = stream.start_download(&x).unwrap();
        while !download.is_done().unwrap() {}
        double(&doubler(), stream, &x);
        stream.upload(&vec![0u8; 32 << 20]).unwrap();
        Log::take();
        assert!(download.wait().unwrap() == vec![3; 1 << 18]);
        assert_eq!(Log::take().only(RAN), [""; 0]);
    });
}
