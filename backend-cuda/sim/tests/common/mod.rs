//! The driver's C interface, reached as cudarc reaches it.
#![allow(unsafe_code, dead_code)]

use std::ffi::{CStr, CString};
use std::sync::LazyLock;

use libloading::Library;

pub static LIBRARY: LazyLock<Library> = LazyLock::new(|| {
    // SAFETY: tests get here only in a process whose driver is the simulator.
    unsafe { Library::new("libcuda.so") }.unwrap()
});

/// Calls a driver function, whose signature is taken from the arguments, and gives its code.
macro_rules! cu {
    ($name:ident($($argument:expr),*)) => {{
        // SAFETY: each test passes the types that cuda.h declares, and pointers that are valid.
        #[allow(unsafe_code)]
        unsafe {
            $crate::common::LIBRARY
                .get::<unsafe extern "C" fn($(cu!(@infer $argument)),*) -> u32>(stringify!($name))
                .unwrap()($($argument),*)
        }
    }};
    (@infer $argument:expr) => { _ };
}

/// Calls a driver function that must succeed.
macro_rules! ok {
    ($name:ident $arguments:tt) => {
        assert_eq!(cu!($name $arguments), 0, stringify!($name))
    };
}

/// Calls a driver function that must succeed, and gives what it writes to its first argument.
macro_rules! get {
    ($ty:ty, $name:ident($($argument:expr),*)) => {{
        let mut value = <$ty>::default();
        ok!($name(&raw mut value $(, $argument)*));
        value
    }};
}

pub const DEFAULT_STREAM: usize = 0;

/// Makes a device's primary context current.
pub fn open(device: i32) -> usize {
    ok!(cuInit(0));
    let context = get!(usize, cuDevicePrimaryCtxRetain(device));
    ok!(cuCtxSetCurrent(context));
    context
}

pub fn allocate(words: usize) -> u64 {
    get!(u64, cuMemAlloc_v2(words * 4))
}

pub fn upload<T: Copy>(words: &[T]) -> u64 {
    let address = allocate(size_of_val(words).div_ceil(4));
    ok!(cuMemcpyHtoDAsync_v2(
        address,
        words.as_ptr(),
        size_of_val(words),
        DEFAULT_STREAM
    ));
    address
}

pub fn download(address: u64, count: usize) -> Vec<u32> {
    download_as(address, count)
}

/// `T` is an integer type.
pub fn download_as<T: Copy + Default>(address: u64, count: usize) -> Vec<T> {
    let mut words = vec![T::default(); count];
    ok!(cuMemcpyDtoHAsync_v2(
        words.as_mut_ptr(),
        address,
        count * size_of::<T>(),
        DEFAULT_STREAM
    ));
    words
}

/// Gives the function `entry`, or the code and the JIT's log.
pub fn load(ptx: &str) -> Result<usize, (u32, String)> {
    let text = CString::new(ptx).unwrap();
    let mut log = [0u8; 512];
    let options = [5u32, 6];
    let mut values = [log.as_mut_ptr().expose_provenance(), log.len()];
    let mut module = 0usize;
    match cu!(cuModuleLoadDataEx(
        &raw mut module,
        text.as_ptr(),
        2,
        options.as_ptr(),
        values.as_mut_ptr()
    )) {
        0 => Ok(get!(usize, cuModuleGetFunction(module, c"entry".as_ptr()))),
        code => Err((
            code,
            CStr::from_bytes_until_nul(&log)
                .unwrap()
                .to_str()
                .unwrap()
                .to_owned(),
        )),
    }
}

/// Launches a kernel whose parameters are all addresses, with 512 bytes of dynamic shared memory.
pub fn launch(function: usize, grid: [u32; 3], block: [u32; 3], buffers: &[u64]) -> u32 {
    let arguments: Vec<_> = buffers.iter().map(std::ptr::from_ref).collect();
    let ([x, y, z], [width, height, depth]) = (grid, block);
    cu!(cuLaunchKernel(
        function,
        x,
        y,
        z,
        width,
        height,
        depth,
        512,
        DEFAULT_STREAM,
        arguments.as_ptr(),
        0usize
    ))
}
