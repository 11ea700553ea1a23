//! The driver's behaviour, through its C interface.
#![allow(unsafe_code)]

#[macro_use]
mod common;

use std::ffi::CStr;
use std::time::Duration;

use common::*;
use tripod_cuda_sim::testing::{Simulator, library_path, simulate, skip};
use tripod_cuda_sim::{FUNCTIONS, POISON};

const NON_BLOCKING: u32 = 1;

fn stream() -> usize {
    get!(usize, cuStreamCreate(NON_BLOCKING))
}

fn event() -> usize {
    get!(usize, cuEventCreate(0))
}

fn name(device: i32) -> String {
    let mut name = [0u8; 64];
    ok!(cuDeviceGetName(name.as_mut_ptr(), 64, device));
    CStr::from_bytes_until_nul(&name)
        .unwrap()
        .to_str()
        .unwrap()
        .to_owned()
}

fn exported(function: &str) -> bool {
    // SAFETY: the symbol is not used.
    unsafe { LIBRARY.get::<*const ()>(function) }.is_ok()
}

#[test]
fn profiles_describe_their_gpus() {
    for (key, model, sm, driver) in [
        ("k520", "GRID K520", 30, 10_010),
        ("gt730", "GeForce GT 730", 35, 10_020),
        ("k80", "Tesla K80", 37, 11_040),
        ("quadro-m", "Quadro M1000M", 50, 12_020),
        ("", "NVIDIA H100", 90, 13_000),
        ("sm_120", "sm_120 GPU", 120, 13_000),
    ] {
        simulate(&[("TRIPOD_SIM_GPUS", key)], || {
            assert_eq!(get!(i32, cuDriverGetVersion()), driver);
            assert_eq!(cu!(cuDeviceGetCount(&mut 0)), 3);
            ok!(cuInit(0));
            assert_eq!(name(0), format!("{model} (simulated)"));
            let attribute = |which: u32| get!(i32, cuDeviceGetAttribute(which, 0));
            assert_eq!(attribute(75) * 10 + attribute(76), sm);
            assert_eq!(cu!(cuDeviceGet(&mut 0, 1)), 101);
            assert_eq!(
                cu!(cuDeviceGetAttribute(&mut 0, 115, 0)) == 0,
                driver >= 11_020
            );
            assert_eq!(exported("cuDevicePrimaryCtxRelease_v2"), driver >= 11_000);
        });
    }
}

#[test]
fn gpus_can_be_absent_or_hidden() {
    simulate(&[("TRIPOD_SIM_GPUS", "none")], || {
        assert_eq!(cu!(cuInit(0)), 100)
    });
    simulate(&[("CUDA_VISIBLE_DEVICES", "")], || {
        assert_eq!(cu!(cuInit(0)), 100)
    });
    simulate(
        &[
            ("TRIPOD_SIM_GPUS", "k80,gt730"),
            ("CUDA_VISIBLE_DEVICES", "1,7,0"),
        ],
        || {
            ok!(cuInit(0));
            assert_eq!(get!(i32, cuDeviceGetCount()), 1);
            assert!(name(0).contains("GT 730"));
        },
    );
}

#[test]
fn hidden_functions_are_absent_and_the_rest_are_there() {
    let hidden = ["cuLaunchKernel", "cuDevicePrimaryCtxRelease"];
    simulate(&[("TRIPOD_SIM_HIDE", &hidden.join(","))], || {
        for function in FUNCTIONS {
            assert_eq!(exported(function), !hidden.contains(function), "{function}");
        }
    });
}

#[test]
fn a_misspelt_profile_is_refused() {
    if !cfg!(target_os = "linux") {
        return skip("a_misspelt_profile_is_refused needs Linux");
    }
    for (variable, value) in [
        ("TRIPOD_SIM_GPUS", "h101"),
        ("TRIPOD_SIM_WRONG_MMA", "f32"),
        ("TRIPOD_SIM_FAIL", "cuInti=2"),
        ("TRIPOD_SIM_FAIL", "cuInit=2@0"),
        ("TRIPOD_SIM_HIDE", "cuNothing"),
        ("TRIPOD_SIM_MEMORY", "99999999999999G"),
        ("TRIPOD_SIM_DRIVER", "12"),
    ] {
        let error = Simulator::new(&[(variable, value)]).err().unwrap();
        assert!(
            error
                .to_string()
                .starts_with(&format!("{variable}={value} is not valid"))
        );
    }
}

#[test]
fn opening_the_built_file_first_makes_it_libcuda() {
    simulate(&[("TRIPOD_SIM_HIDE", "cuInit")], || {
        // SAFETY: the simulator runs nothing when it is loaded.
        let _first = unsafe { libloading::Library::new(library_path().unwrap()) }.unwrap();
        // The copy on the library path lacks this function.
        ok!(cuInit(0));
    });
}

#[test]
fn failures_are_injected_at_the_calls_asked_for() {
    let failures = "cuInit=1234@1,cuMemAlloc=2@2,cuEventCreate=46@2+,cuCtxSynchronize=700";
    simulate(&[("TRIPOD_SIM_FAIL", failures)], || {
        assert_eq!(cu!(cuInit(0)), 1234);
        let mut text = 1usize;
        assert_eq!((cu!(cuGetErrorName(1234, &raw mut text)), text), (1, 0));
        open(0);
        assert_eq!(
            [(); 3].map(|()| cu!(cuMemAlloc_v2(&mut 0u64, 4usize))),
            [0, 2, 0]
        );
        assert_eq!(
            [(); 3].map(|()| cu!(cuEventCreate(&mut 0usize, 0))),
            [0, 46, 46]
        );
        assert_eq!(cu!(cuCtxSynchronize()), 700);
        assert_eq!(cu!(cuMemAlloc_v2(&mut 0u64, 4usize)), 700);
    });
}

#[test]
fn the_driver_can_crash_or_hang() {
    const CHILD: &str = "CALL_CU_INIT";
    if std::env::var_os(CHILD).is_some() {
        return ok!(cuInit(0));
    }
    if !cfg!(target_os = "linux") {
        return skip("the_driver_can_crash_or_hang needs Linux");
    }
    for failure in ["cuInit=crash", "cuInit=hang"] {
        let simulator = Simulator::new(&[("TRIPOD_SIM_FAIL", failure), (CHILD, "1")]).unwrap();
        let mut command = simulator.command(std::env::current_exe().unwrap());
        command
            .arg("the_driver_can_crash_or_hang")
            .current_dir(simulator.folder());
        let mut child = command.stdout(std::process::Stdio::null()).spawn().unwrap();
        if failure.ends_with("hang") {
            std::thread::sleep(Duration::from_millis(500));
            assert!(child.try_wait().unwrap().is_none());
            child.kill().unwrap();
        }
        assert_eq!(child.wait().unwrap().code(), None, "it ends by a signal");
    }
}

#[test]
fn each_thread_has_its_own_current_context() {
    simulate(&[("TRIPOD_SIM_GPUS", "h100,k80")], || {
        let first = open(0);
        let first_stream = stream();
        let elsewhere = std::thread::spawn(|| cu!(cuMemAlloc_v2(&mut 0u64, 4usize)));
        assert_eq!(elsewhere.join().unwrap(), 201);
        let second = get!(usize, cuDevicePrimaryCtxRetain(1));
        ok!(cuCtxPushCurrent_v2(second));
        assert_eq!(get!(i32, cuCtxGetDevice()), 1);
        assert_eq!(cu!(cuStreamSynchronize(first_stream)), 400);
        assert_eq!(get!(usize, cuCtxPopCurrent_v2()), second);
        assert_eq!(get!(usize, cuCtxGetCurrent()), first);
        ok!(cuDevicePrimaryCtxRelease_v2(0));
        assert_eq!(cu!(cuCtxSynchronize()), 709);
        open(0);
        assert_eq!(cu!(cuStreamSynchronize(first_stream)), 400);
    });
}

#[test]
fn memory_is_finite_poisoned_and_bounded() {
    simulate(&[("TRIPOD_SIM_MEMORY", "1K")], || {
        open(0);
        let address = allocate(200);
        assert_eq!(download(address, 200), [POISON; 200]);
        assert_eq!(get!(usize, cuMemGetInfo_v2(&mut 0usize)), 224);
        assert_eq!(cu!(cuMemAlloc_v2(&mut 0u64, 225usize)), 2);
        assert_eq!(cu!(cuMemAlloc_v2(&mut 0u64, 0usize)), 1);
        assert_eq!(cu!(cuMemAlloc_v2(0usize, 4usize)), 1);
        assert_eq!(
            cu!(cuMemsetD32Async(address + 4, 0, 200usize, DEFAULT_STREAM)),
            1
        );
        assert_eq!(
            cu!(cuMemsetD32Async(address + 2, 0, 1usize, DEFAULT_STREAM)),
            1
        );
        ok!(cuMemsetD8Async(address, 7u8, 5usize, DEFAULT_STREAM));
        assert_eq!(download(address, 2), [0x0707_0707, POISON & !0xff | 7]);
        ok!(cuMemFree_v2(address));
        assert_eq!(cu!(cuMemFree_v2(address)), 1);
        allocate(256);
    });
}

#[test]
fn pinned_memory_is_read_and_written_late() {
    simulate(&[], || {
        open(0);
        let (stream, buffer) = (stream(), allocate(1));
        let host = get!(*mut u32, cuMemHostAlloc(8usize, 0));
        // SAFETY: the block holds two words, and the simulator touches it only inside calls.
        let write = |value| unsafe { host.write(value) };
        // SAFETY: as above.
        let read = || unsafe { host.add(1).read() };
        write(1);
        ok!(cuMemcpyHtoDAsync_v2(buffer, host, 4usize, stream));
        ok!(cuMemcpyDtoHAsync_v2(
            host.wrapping_add(1),
            buffer,
            4usize,
            stream
        ));
        write(2);
        assert_eq!(read(), POISON);
        ok!(cuStreamSynchronize(stream));
        assert_eq!(read(), 2);
        ok!(cuMemcpyHtoDAsync_v2(buffer, host, 4usize, stream));
        ok!(cuMemFreeHost(host));
        assert_eq!(cu!(cuStreamSynchronize(stream)), 700);
    });
}

#[test]
fn streams_are_ordered_only_by_events() {
    for ordered in [false, true] {
        simulate(&[], || {
            open(0);
            let (writer, reader, written) = (stream(), stream(), event());
            let (first, second) = (allocate(1), allocate(1));
            ok!(cuMemsetD32Async(first, 5, 1usize, writer));
            ok!(cuEventRecord(written, writer));
            if ordered {
                ok!(cuStreamWaitEvent(reader, written, 0));
            }
            ok!(cuMemcpyDtoDAsync_v2(second, first, 4usize, reader));
            ok!(cuEventDestroy_v2(written));
            ok!(cuStreamDestroy_v2(writer));
            assert_eq!(download(first, 1), [POISON]);
            ok!(cuCtxSynchronize());
            assert_eq!(download(first, 1), [5]);
            assert_eq!(download(second, 1), [if ordered { 5 } else { POISON }]);
        });
    }
}

#[test]
fn the_default_stream_and_blocking_streams_wait_for_each_other() {
    simulate(&[], || {
        open(0);
        let blocking = get!(usize, cuStreamCreate(0));
        let (from, to) = (upload(&[9]), allocate(1));
        ok!(cuMemcpyDtoDAsync_v2(to, from, 4usize, blocking));
        assert_eq!(download(to, 1), [9]);
    });
}

#[test]
fn polling_makes_progress_and_events_keep_time() {
    simulate(&[], || {
        open(0);
        let (stream, start, end) = (stream(), event(), event());
        assert_eq!(cu!(cuEventElapsedTime(&mut 0f32, start, end)), 400);
        ok!(cuEventRecord(start, stream));
        ok!(cuEventSynchronize(start));
        std::thread::sleep(Duration::from_millis(5));
        ok!(cuMemsetD32Async(allocate(1), 0, 1usize, stream));
        ok!(cuEventRecord(end, stream));
        assert_eq!(cu!(cuEventElapsedTime(&mut 0f32, start, end)), 600);
        assert_eq!([(); 3].map(|()| cu!(cuEventQuery(end))), [600, 600, 0]);
        ok!(cuStreamQuery(stream));
        assert!(get!(f32, cuEventElapsedTime(start, end)) >= 5.0);
    });
}

#[test]
fn freeing_memory_in_use_loses_that_device_alone() {
    simulate(&[("TRIPOD_SIM_GPUS", "h100,h100")], || {
        open(0);
        ok!(cuMemFree_v2(upload(&[1])));
        assert_eq!(cu!(cuCtxSynchronize()), 700);
        assert_eq!(cu!(cuStreamCreate(&mut 0usize, 0)), 700);
        open(1);
        assert_eq!(download(upload(&[1]), 1), [1]);
    });
}
