//! The guard in front of cudarc: it finds the library and every function before cudarc looks.
//!
//! Whoever calls [`call!`] holds a [`Driver`], or something that was made with one.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use cudarc::driver::sys::{CUdevice, CUevent};
use libloading::Library;

use crate::failure::{self, Failure};

/// What cudarc would open, in its order, less the names that no driver has ever had. The folders
/// of WSL and NixOS are not always on the path; once a file is open, cudarc finds it by its soname.
pub(crate) const NAMES: &[&str] = if cfg!(windows) {
    &["cuda.dll", "nvcuda.dll"]
} else {
    &[
        "libcuda.so",
        "libcuda.so.1",
        "/usr/lib/wsl/lib/libcuda.so.1",
        "/run/opengl-driver/lib/libcuda.so.1",
    ]
};

/// The functions that are called through cudarc. Every driver since CUDA 9 has them.
const FUNCTIONS: &[&str] = &[
    "cuCtxPopCurrent_v2",
    "cuCtxPushCurrent_v2",
    "cuCtxSynchronize",
    "cuDeviceGet",
    "cuDeviceGetAttribute",
    "cuDeviceGetCount",
    "cuDeviceGetName",
    "cuDevicePrimaryCtxRetain",
    "cuDeviceTotalMem_v2",
    "cuEventCreate",
    "cuEventDestroy_v2",
    "cuEventQuery",
    "cuEventRecord",
    "cuEventSynchronize",
    "cuLaunchKernel",
    "cuMemAlloc_v2",
    "cuMemFreeHost",
    "cuMemFree_v2",
    "cuMemGetInfo_v2",
    "cuMemHostAlloc",
    "cuMemcpyDtoDAsync_v2",
    "cuMemcpyDtoHAsync_v2",
    "cuMemcpyHtoDAsync_v2",
    "cuMemsetD32Async",
    "cuModuleGetFunction",
    "cuModuleLoadDataEx",
    "cuModuleUnload",
    "cuStreamCreate",
    "cuStreamDestroy_v2",
    "cuStreamSynchronize",
    "cuStreamWaitEvent",
];

/// Calls one of [`FUNCTIONS`], and turns its result into an integer at once: cudarc's type for it
/// is a closed enum, which a newer driver can exceed. Any other function does not compile.
macro_rules! call {
    ($function:ident($($argument:expr),* $(,)?)) => {{
        const { assert!($crate::driver::is_checked(stringify!($function))) };
        let result = cudarc::driver::sys::$function($($argument),*);
        // Hidden from the optimiser, which would take the code to be one that the enum has.
        $crate::failure::check(stringify!($function), std::hint::black_box(result as u32))
    }};
}
pub(crate) use call;

pub(crate) const fn is_checked(function: &str) -> bool {
    let mut at = 0;
    while at < FUNCTIONS.len() && !FUNCTIONS[at].eq_ignore_ascii_case(function) {
        at += 1;
    }
    at < FUNCTIONS.len()
}

/// A driver library that has every function that this crate calls.
pub(crate) struct Driver {
    pub(crate) path: PathBuf,
    // These two meet the strangest libraries, so their results are integers from the start.
    init: unsafe extern "system" fn(u32) -> u32,
    version: unsafe extern "system" fn(*mut i32) -> u32,
    // cudarc's newest bindings have only a `_v2` of these two, which old drivers lack.
    release: unsafe extern "system" fn(CUdevice) -> u32,
    elapsed: unsafe extern "system" fn(*mut f32, CUevent, CUevent) -> u32,
}

/// The library that cudarc will use and its file, or why there is none. It is never unloaded.
pub(crate) fn library() -> Result<&'static (Library, PathBuf), String> {
    static LIBRARY: OnceLock<(Library, PathBuf)> = OnceLock::new();
    if let Some(opened) = LIBRARY.get() {
        return Ok(opened);
    }
    let mut complaints = Vec::new();
    for name in NAMES {
        // SAFETY: a library with one of these names is trusted to be fit to load, as by cudarc.
        match unsafe { Library::new(*name) } {
            Ok(library) => {
                let path = file_of(&library).unwrap_or_else(|| name.into());
                return Ok(LIBRARY.get_or_init(|| (library, path)));
            }
            Err(error) => {
                let cause = std::error::Error::source(&error).unwrap_or(&error);
                complaints.push(cause.to_string());
            }
        }
    }
    Err(format!(
        "NVIDIA's driver library could not be loaded ({}). Install the NVIDIA driver; the CUDA \
         toolkit is not needed. A container must be given the GPU (`docker run --gpus all`), and \
         WSL takes its driver from Windows",
        complaints[..2].join("; ")
    ))
}

#[cfg(unix)]
fn file_of(library: &Library) -> Option<PathBuf> {
    use std::os::unix::ffi::OsStrExt as _;
    // SAFETY: the symbol is only used as an address.
    let address = unsafe { *library.get::<*const c_void>("cuInit").ok()? };
    // SAFETY: zeros are a valid `Dl_info`. On success its file name is null or a C string that
    // lives as long as the library.
    let name = unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        let found = libc::dladdr(address, &mut info) != 0 && !info.dli_fname.is_null();
        found.then(|| std::ffi::CStr::from_ptr(info.dli_fname))?
    };
    Some(std::ffi::OsStr::from_bytes(name.to_bytes()).into())
}

#[cfg(not(unix))]
fn file_of(_: &Library) -> Option<PathBuf> {
    crate::diagnosis::libraries_on_path().into_iter().next()
}

/// # Safety
/// `F` is the function's type, or is only used as an address.
unsafe fn function<F: Copy>(library: &Library, path: &Path, name: &str) -> Result<F, String> {
    // SAFETY: the caller's promise.
    let found = unsafe { library.get::<F>(name) };
    found.map(|symbol| *symbol).map_err(|_| {
        format!(
            "{} lacks the function {name}, so it is older than CUDA 9 or is not NVIDIA's driver. \
             Update the driver, or take that file off the library path",
            path.display()
        )
    })
}

impl Driver {
    /// The driver, or why there is none that can be used.
    pub(crate) fn load() -> Result<&'static Self, String> {
        static DRIVER: OnceLock<Result<Driver, String>> = OnceLock::new();
        let (library, path) = library()?;
        let checked = DRIVER.get_or_init(|| Self::check(library, path));
        checked.as_ref().map_err(String::clone)
    }

    fn check(library: &'static Library, path: &Path) -> Result<Self, String> {
        for name in FUNCTIONS {
            // SAFETY: the address is not used.
            unsafe { function::<*const c_void>(library, path, name) }?;
        }
        // SAFETY: the fields have the types in cuda.h, and the library is never unloaded.
        unsafe {
            Ok(Self {
                path: path.to_owned(),
                init: function(library, path, "cuInit")?,
                version: function(library, path, "cuDriverGetVersion")?,
                release: function(library, path, "cuDevicePrimaryCtxRelease_v2")
                    .or_else(|_| function(library, path, "cuDevicePrimaryCtxRelease"))?,
                elapsed: function(library, path, "cuEventElapsedTime")?,
            })
        }
    }

    /// Starts the driver, and counts its GPUs, of which there is at least one.
    pub(crate) fn initialise(&self) -> Result<i32, Failure> {
        // SAFETY: it takes no pointer, and may be called many times.
        failure::check("cuInit", unsafe { (self.init)(0) })?;
        let mut count = 0;
        // SAFETY: the pointer is to a local.
        unsafe { call!(cuDeviceGetCount(&mut count)) }?;
        match count {
            1.. => Ok(count),
            _ => Err(Failure::new("cuDeviceGetCount", failure::NO_DEVICE)),
        }
    }

    /// The newest CUDA that the driver supports, such as `12.4`. It need not have started.
    pub(crate) fn version(&self) -> Result<String, Failure> {
        let mut version = 0;
        // SAFETY: the pointer is to a local.
        failure::check("cuDriverGetVersion", unsafe {
            (self.version)(&mut version)
        })?;
        Ok(format!("{}.{}", version / 1000, version % 1000 / 10))
    }

    /// A failure's text, with the file that it came from.
    pub(crate) fn explain(&self, failure: &Failure) -> String {
        let version = self.version().map(|it| format!(", for CUDA {it}"));
        let (path, version) = (self.path.display(), version.unwrap_or_default());
        format!("{failure}. The library in use is {path}{version}")
    }

    /// # Safety
    /// The caller has retained the device's primary context, and does not use it again.
    pub(crate) unsafe fn release_context(&self, device: CUdevice) -> Result<(), Failure> {
        // SAFETY: the caller's promise.
        failure::check("cuDevicePrimaryCtxRelease", unsafe {
            (self.release)(device)
        })
    }

    /// # Safety
    /// Both events are alive.
    pub(crate) unsafe fn milliseconds(&self, start: CUevent, end: CUevent) -> Result<f32, Failure> {
        let mut time = 0.0;
        // SAFETY: the caller's promise, and the pointer is to a local.
        failure::check("cuEventElapsedTime", unsafe {
            (self.elapsed)(&mut time, start, end)
        })?;
        Ok(time)
    }
}
