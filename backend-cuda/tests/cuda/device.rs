//! What is particular to CUDA: several GPUs, contexts and threads, and interop.
#![allow(unsafe_code)]

use std::ptr::null_mut;

use tripod::backend::Region;
use tripod::{DeviceKind, Error};
use tripod_backend_cuda::interop::cudarc::driver::{CudaContext, result, sys};
use tripod_backend_cuda::interop::lend;

use crate::{assert_says, compute, doubler, on};

fn current_context() -> sys::CUcontext {
    result::ctx::get_current().unwrap().unwrap_or(null_mut())
}

#[test]
fn several_gpus() {
    on("quadro-m,h100", |first, stream| {
        let second = tripod::open("cuda:1").unwrap();
        assert_eq!((first.name(), second.name()), ("cuda:0", "cuda:1"));
        assert_eq!(first.info().kind, DeviceKind::Simulated);
        assert_says(first, &["Quadro M1000M", "sm_50", "CUDA 12.2"]);
        assert_says(&second, &["H100", "sm_90"]);

        let kept = stream.upload(&[7u32]).unwrap();
        compute(&second).unwrap();
        let error = second.stream().unwrap().download(&kept).unwrap_err();
        assert!(matches!(error, Error::WrongDevice { .. }));
        drop(second);
        assert_eq!(stream.download(&kept).unwrap(), [7]);

        for name in ["cuda:2", "cuda:-1", "cuda:x", "cuda:"] {
            let expected = format!("there is no device `{name}`; available: cuda:0, cuda:1");
            assert_eq!(tripod::open(name).unwrap_err().to_string(), expected);
        }
    });
}

#[test]
fn any_thread_may_call_and_keeps_its_own_context() {
    on("h100,h100", |device, stream| {
        std::thread::scope(|scope| {
            for thread in 0..4u32 {
                scope.spawn(move || {
                    // Half of them are also using the other GPU, through cudarc.
                    let _other = (thread % 2 == 1).then(|| CudaContext::new(1).unwrap());
                    let before = current_context();
                    assert_eq!(before.is_null(), thread % 2 == 0);
                    for iteration in 0..50 {
                        let buffer = stream.upload(&[thread, iteration]).unwrap();
                        assert_eq!(stream.download(&buffer).unwrap(), [thread, iteration]);
                    }
                    compute(device).unwrap();
                    compute(&tripod::open("cuda").unwrap()).unwrap();
                    assert_eq!(current_context(), before);
                });
            }
        });
    });
}

#[test]
fn memory_and_kernels_outlive_the_work_that_uses_them() {
    on("h100", |device, stream| {
        let mut y = device.alloc::<u32>(2).unwrap();
        let (x, kernel) = (stream.upload(&[4u32, 5]).unwrap(), doubler());
        stream
            .launch(kernel.call().bind("x", &x).bind("y", &mut y).over(2))
            .unwrap();
        drop((x, kernel));
        device.release_pool();
        // Loading a kernel unloads those that were dropped.
        device.load(&doubler()).unwrap();
        assert_eq!(stream.download(&y).unwrap(), [8, 10]);
    });
}

#[test]
fn the_backend_checks_direct_calls() {
    on("h100", |device, _| {
        let backend = device.backend();
        let (stream, buffer) = (backend.stream().unwrap(), &backend.alloc(16).unwrap());
        let region = |offset, bytes| Region {
            buffer,
            offset,
            bytes,
        };
        let read = |from| backend.read(&stream, from, &mut [0; 8]);
        read(region(8, 8)).unwrap();
        assert_says(read(region(0, 16)).unwrap_err(), &["differ in size"]);
        assert_says(read(region(12, 8)).unwrap_err(), &["outside its buffer"]);
        assert_says(
            read(region(u64::MAX, 8)).unwrap_err(),
            &["outside its buffer"],
        );
        let kernel = backend.load(&doubler()).unwrap();
        assert_says(
            backend.launch(&stream, &kernel, &[], [1; 3]).unwrap_err(),
            &["do not fit"],
        );
        let other = tripod::open("cuda").unwrap();
        assert_says(
            other.backend().synchronize(&stream).unwrap_err(),
            &["another device"],
        );
    });
}

#[test]
fn lent_buffers_are_zeroed_and_ordered_like_a_launchs() {
    on("h100", |device, stream| {
        let (earlier, later) = (device.stream().unwrap(), device.stream().unwrap());
        let x = earlier.upload(&[1u32, 2]).unwrap();
        let mut y = device.alloc::<u32>(4).unwrap();
        let buffers = [(&x).into(), y.slice_mut(1..3).unwrap().into()];
        let theirs = CudaContext::new(0).unwrap();
        let copied = lend(stream, buffers, |cuda, [x, y]| {
            assert_eq!([current_context(), theirs.cu_ctx()], [cuda.context; 2]);
            // SAFETY: both are alive, and of this size.
            unsafe { result::memcpy_dtod_async(y.address, x.address, y.bytes, cuda.stream) }
        });
        copied.unwrap().unwrap();
        assert_eq!(later.download(&y).unwrap(), [0, 1, 2, 0]);
    });
}

#[test]
fn lending_is_checked() {
    on("h100", |device, stream| {
        let shared = device.alloc::<u32>(4).unwrap().into_shared();
        let aliased = [(&shared).into(), shared.view_mut().into()];
        assert_says(
            lend(stream, aliased, |_, _| ()).unwrap_err(),
            &["given twice"],
        );
        let cpu = tripod::open("cpu").unwrap();
        let foreign = cpu.alloc::<u32>(4).unwrap();
        assert_says(
            lend(stream, [(&foreign).into()], |_, _| ()).unwrap_err(),
            &["belongs to cpu"],
        );
        assert_says(
            lend(&cpu.stream().unwrap(), [], |_, _| ()).unwrap_err(),
            &["`cuda` device"],
        );
    });
}
