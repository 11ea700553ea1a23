//! Finds the driver's library, and every function that this crate calls.
//!
//! cudarc supplies only types. Its functions return a closed enum, which a newer driver can exceed,
//! and panic when they are missing. Here each returns an integer.
#![allow(unsafe_code)]

use std::ffi::{c_char, c_void};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use cudarc::driver::sys::{
    CUcontext, CUdevice, CUdevice_attribute, CUdeviceptr, CUevent, CUfunction,
    CUfunction_attribute, CUjit_option, CUmodule, CUstream,
};
use libloading::Library;

use crate::failure::{self, Failure};
use crate::search_path;

/// Declares [`Functions`]. A name after `or` is the one that older drivers have.
macro_rules! functions {
    ($($name:ident $(or $older:ident)? ($($argument:ty),*);)*) => {
        /// The driver's functions. Every driver since CUDA 9 has them.
        #[expect(non_snake_case, reason = "they keep their names from cuda.h")]
        pub(crate) struct Functions {
            $(pub(crate) $name: unsafe extern "system" fn($($argument),*) -> u32,)*
        }

        impl Functions {
            fn find(library: &'static Library, path: &Path) -> Result<Self, String> {
                Ok(Self {$(
                    // SAFETY: the field has the type in cuda.h, and the library is never unloaded.
                    $name: unsafe {
                        function(library, path, stringify!($name))
                            $(.or_else(|_| function(library, path, stringify!($older))))?
                    }?,
                )*})
            }
        }
    };
}

functions! {
    cuCtxPopCurrent_v2(*mut CUcontext);
    cuCtxPushCurrent_v2(CUcontext);
    cuCtxSynchronize();
    cuDeviceGet(*mut CUdevice, i32);
    cuDeviceGetAttribute(*mut i32, CUdevice_attribute, CUdevice);
    cuDeviceGetCount(*mut i32);
    cuDeviceGetName(*mut c_char, i32, CUdevice);
    cuDevicePrimaryCtxRelease_v2 or cuDevicePrimaryCtxRelease(CUdevice);
    cuDevicePrimaryCtxRetain(*mut CUcontext, CUdevice);
    cuDeviceTotalMem_v2(*mut usize, CUdevice);
    cuDriverGetVersion(*mut i32);
    cuEventCreate(*mut CUevent, u32);
    cuEventDestroy_v2(CUevent);
    cuEventElapsedTime(*mut f32, CUevent, CUevent);
    cuEventQuery(CUevent);
    cuEventRecord(CUevent, CUstream);
    cuEventSynchronize(CUevent);
    cuFuncGetAttribute(*mut i32, CUfunction_attribute, CUfunction);
    cuFuncSetAttribute(CUfunction, CUfunction_attribute, i32);
    cuInit(u32);
    cuLaunchKernel(
        CUfunction, u32, u32, u32, u32, u32, u32, u32, CUstream, *mut *mut c_void, *mut *mut c_void
    );
    cuMemAlloc_v2(*mut CUdeviceptr, usize);
    cuMemFreeHost(*mut c_void);
    cuMemFree_v2(CUdeviceptr);
    cuMemGetInfo_v2(*mut usize, *mut usize);
    cuMemHostAlloc(*mut *mut c_void, usize, u32);
    cuMemcpyDtoDAsync_v2(CUdeviceptr, CUdeviceptr, usize, CUstream);
    cuMemcpyDtoHAsync_v2(*mut c_void, CUdeviceptr, usize, CUstream);
    cuMemcpyHtoDAsync_v2(CUdeviceptr, *const c_void, usize, CUstream);
    cuMemsetD32Async(CUdeviceptr, u32, usize, CUstream);
    cuModuleGetFunction(*mut CUfunction, CUmodule, *const c_char);
    cuModuleLoadDataEx(*mut CUmodule, *const c_void, u32, *mut CUjit_option, *mut *mut c_void);
    cuModuleUnload(CUmodule);
    cuStreamCreate(*mut CUstream, u32);
    cuStreamDestroy_v2(CUstream);
    cuStreamSynchronize(CUstream);
    cuStreamWaitEvent(CUstream, CUevent, u32);
}

/// Calls one of the driver's [`Functions`], and turns a code other than 0 into a [`Failure`].
macro_rules! call {
    ($function:ident($($argument:expr),* $(,)?)) => {{
        let code = match $crate::driver::functions() {
            Some(functions) => (functions.$function)($($argument),*),
            None => $crate::failure::NOT_INITIALISED,
        };
        $crate::failure::check(stringify!($function), code)
    }};
}
pub(crate) use call;

/// A driver library that has every function that this crate calls.
pub(crate) struct Driver {
    pub(crate) path: PathBuf,
    functions: Functions,
}

static DRIVER: OnceLock<Result<Driver, String>> = OnceLock::new();

/// The driver's functions, once [`Driver::load`] has succeeded.
pub(crate) fn functions() -> Option<&'static Functions> {
    Some(&DRIVER.get()?.as_ref().ok()?.functions)
}

/// The library that cudarc will use and its file, or why there is none. It is never unloaded.
pub(crate) fn library() -> Result<&'static (Library, PathBuf), String> {
    static LIBRARY: OnceLock<(Library, PathBuf)> = OnceLock::new();
    if let Some(opened) = LIBRARY.get() {
        return Ok(opened);
    }
    let mut complaints = Vec::new();
    for name in search_path::NAMES {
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
    search_path::libraries().into_iter().next()
}

/// # Safety
/// `F` is the function's type.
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
        let (library, path) = library()?;
        let found = DRIVER.get_or_init(|| {
            let (functions, path) = (Functions::find(library, path)?, path.clone());
            Ok(Self { path, functions })
        });
        found.as_ref().map_err(String::clone)
    }

    /// Starts the driver, and counts its GPUs, of which there is at least one.
    pub(crate) fn initialise(&self) -> Result<i32, Failure> {
        // SAFETY: it takes no pointer, and may be called many times.
        unsafe { call!(cuInit(0)) }?;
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
        let version = self.version_number()?;
        Ok(format!("{}.{}", version / 1000, version % 1000 / 10))
    }

    /// The same as a number, such as 10020 for 10.2.
    pub(crate) fn version_number(&self) -> Result<u32, Failure> {
        let mut version = 0;
        // SAFETY: the pointer is to a local.
        unsafe { call!(cuDriverGetVersion(&mut version)) }?;
        Ok(version.max(0) as u32)
    }

    /// A failure's text, with the file that it came from.
    pub(crate) fn explain(&self, failure: &Failure) -> String {
        let version = self.version().map(|it| format!(", for CUDA {it}"));
        let (path, version) = (self.path.display(), version.unwrap_or_default());
        format!("{failure}. The library in use is {path}{version}")
    }
}
