//! Another library's memory and streams. The simulator faults on an access that is not aligned, or that
//! leaves its allocation.
#![allow(unsafe_code)]

use std::ptr::{null_mut, without_provenance_mut};
use std::sync::{Arc, OnceLock};

use tripod::cuda::interop::cudarc::driver::{result, sys::CUdeviceptr};
use tripod::cuda::interop::{Handles, adopt, adopt_stream, lend};
use tripod::{Kernel, Stream, Wgsl};
use tripod_cuda_sim::testing::Log;

use crate::{assert_says, doubler, on};

/// An allocation of exactly this size, which is never freed. Its contents are only queued.
fn theirs(stream: &Stream, data: &[u16]) -> CUdeviceptr {
    // SAFETY: the context is current, and the driver copies pageable memory before it returns.
    let make = |cuda: Handles, []: [_; 0]| unsafe {
        let address = result::malloc_sync(size_of_val(data)).unwrap();
        result::memcpy_htod_async(address, data, cuda.stream).unwrap();
        address
    };
    lend(stream, [], make).unwrap()
}

fn contents(stream: &Stream, address: CUdeviceptr, len: usize) -> Vec<u16> {
    let mut data = vec![0; len];
    // SAFETY: the allocation has that many, and a copy to pageable memory is done when it returns.
    let read = |cuda: Handles, []: [_; 0]| unsafe {
        result::memcpy_dtoh_async(&mut data, address, cuda.stream).unwrap();
    };
    lend(stream, [], read).unwrap();
    data
}

/// Adds the array's length to the low half of each number.
fn adder(element: &str, scalar: &str) -> Kernel {
    let source = "enable wgpu_int16;
        @group(0) @binding(0) var<storage, read_write> x: array<T>;
        @compute @workgroup_size(64) fn add(@builtin(global_invocation_id) id: vec3u) {
            x[id.x] += S(arrayLength(&x));
        }";
    Kernel::from_wgsl(Wgsl::from(source).alias("T", element).alias("S", scalar)).unwrap()
}

#[test]
fn memory_may_start_at_any_element_and_few_variants_serve_every_offset() {
    on("h100", |device, stream| {
        // The halves in an element and in one of its numbers, and how often the kernel is compiled.
        for (element, scalar, (each, number), modules) in [
            ("u32", "u32", (2, 2), 1),
            ("u16", "u16", (1, 1), 1),
            ("vec2u", "u32", (4, 2), 2),
            ("vec4u", "u32", (8, 2), 2),
            ("vec2<u64>", "u64", (8, 4), 2),
            ("vec4<u16>", "u16", (4, 1), 3),
        ] {
            let kernel = adder(element, scalar);
            Log::take();
            for (first, count) in (0..10).flat_map(|it| [1, 4, 7].map(|count| (it * number, count)))
            {
                let mut expected = Vec::from_iter(0..(first + count * each) as u16);
                let start = theirs(stream, &expected);
                // SAFETY: it lies in the allocation, whose contents were queued on this stream.
                let x =
                    unsafe { adopt::<u8>(device, start + 2 * first as u64, 2 * count * each, ()) };
                stream
                    .launch(kernel.call().bind("x", &mut x.unwrap()).over(count))
                    .unwrap();
                let low_halves = expected[first..].iter_mut().step_by(number);
                low_halves.for_each(|it| *it += count as u16);
                assert_eq!(
                    contents(stream, start, expected.len()),
                    expected,
                    "{element}"
                );
            }
            assert_eq!(
                Log::take().count("cuModuleLoadDataEx"),
                modules,
                "{element}"
            );
        }
    });
}

#[test]
fn an_atomic_that_cannot_be_aligned_is_an_error_and_not_a_fault() {
    on("h100", |device, stream| {
        let kernel = Kernel::from_wgsl(
            "@group(0) @binding(0) var<storage, read_write> total: atomic<u64>;
             @compute @workgroup_size(1) fn main() { atomicAdd(&total, 1lu); }",
        );
        // SAFETY: it lies in the allocation, whose contents were queued on this stream.
        let total = unsafe { adopt::<u8>(device, theirs(stream, &[0; 6]) + 4, 8, ()) };
        let refusal = stream.launch(
            kernel
                .unwrap()
                .call()
                .bind("total", &mut total.unwrap())
                .groups(1),
        );
        assert_says(refusal.unwrap_err(), &["`total`", "not aligned to 8 bytes"]);
        stream.synchronize().unwrap();
    });
}

#[test]
fn an_owner_outlives_its_work_and_nothing_waits_for_it() {
    on("h100", |device, stream| {
        let (kernel, owner) = (doubler(), Arc::new(()));
        let (start, mut y) = (theirs(stream, &[3, 0]), device.alloc::<u32>(1).unwrap());
        device.load(&kernel).unwrap();
        Log::take();
        // SAFETY: the allocation is never freed, and its contents were queued on this stream.
        let [plain, owned] = unsafe {
            [
                adopt::<u32>(device, start, 1, ()),
                adopt(device, start, 1, owner.clone()),
            ]
        };
        for x in [plain.unwrap(), owned.unwrap()] {
            stream
                .launch(kernel.call().bind("x", &x).bind("y", &mut y).over(1))
                .unwrap();
        }
        let watched = [
            "cuEventRecord",
            "cuCtxSynchronize",
            "cuMemFree_v2",
            "ran launch",
        ];
        assert_eq!(Log::take().only(&watched), ["cuEventRecord"]);
        assert_eq!(Arc::strong_count(&owner), 2);
        assert_eq!(stream.download(&y).unwrap(), [6]);
        assert_eq!(Arc::strong_count(&owner), 1);
    });
}

#[test]
fn a_device_that_is_dropped_waits_before_it_drops_an_owner() {
    /// Notes how many launches had run when it was dropped.
    struct Witness(Arc<OnceLock<usize>>);

    impl Drop for Witness {
        fn drop(&mut self) {
            self.0.get_or_init(|| Log::take().count("ran launch"));
        }
    }

    on("h100", |_, other| {
        let (start, launches) = (theirs(other, &[0; 2]), Arc::new(OnceLock::new()));
        other.synchronize().unwrap();
        let (device, kernel) = (tripod::open("cuda").unwrap(), adder("u32", "u32"));
        Log::take();
        // SAFETY: the allocation is never freed, and nothing else uses it.
        let mut x = unsafe { adopt::<u32>(&device, start, 1, Witness(launches.clone())) }.unwrap();
        device
            .stream()
            .unwrap()
            .launch(kernel.call().bind("x", &mut x).over(1))
            .unwrap();
        drop((x, device));
        assert_eq!(launches.get(), Some(&1));
    });
}

#[test]
fn an_adopted_stream_is_ordered_with_tripods_own_and_is_not_destroyed() {
    on("h100", |device, own| {
        let (kernel, owner, other) = (doubler(), Arc::new(()), device.stream().unwrap());
        let made = lend(&other, [], |cuda, []| cuda.stream).unwrap();
        Log::take();
        for handle in [
            null_mut(),
            without_provenance_mut(1),
            without_provenance_mut(2),
            made,
        ] {
            // SAFETY: the default streams always exist, and `other` outlives this one.
            let stream = unsafe { adopt_stream(device, handle, owner.clone()) }.unwrap();
            assert_eq!(lend(&stream, [], |cuda, []| cuda.stream).unwrap(), handle);
            let (x, mut y) = (
                own.upload(&[4u32]).unwrap(),
                device.alloc::<u32>(1).unwrap(),
            );
            stream
                .launch(kernel.call().bind("x", &x).bind("y", &mut y).over(1))
                .unwrap();
            drop(stream);
            assert_eq!(own.download(&y).unwrap(), [8]);
        }
        device.release_pool();
        assert_eq!(Arc::strong_count(&owner), 1);
        assert_eq!(Log::take().count("cuStreamDestroy_v2"), 0);
    });
}

#[test]
fn adopting_is_checked() {
    on("h100", |device, _| {
        let cpu = tripod::open("cpu").unwrap();
        // SAFETY: each is refused, or is a default stream.
        let per_thread = unsafe {
            assert_says(
                adopt::<u32>(&cpu, 256, 1, ()).unwrap_err(),
                &["not a `cuda` device"],
            );
            assert_says(
                adopt_stream(&cpu, null_mut(), ()).unwrap_err(),
                &["not a `cuda` device"],
            );
            let host = tripod::cpu::interop::adopt(device, &mut 0u32, 1, ());
            assert_says(host.unwrap_err(), &["not a `cpu` device"]);
            adopt_stream(device, without_provenance_mut(2), ()).unwrap()
        };
        per_thread.synchronize().unwrap();
        let elsewhere = std::thread::spawn(move || per_thread.synchronize());
        assert_says(
            elsewhere.join().unwrap().unwrap_err(),
            &["per-thread default stream"],
        );
    });
}
