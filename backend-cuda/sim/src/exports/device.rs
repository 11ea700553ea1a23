//! Initialisation, error texts, and questions about devices.

use std::ffi::{CStr, c_char};

use super::{Out, answer, call, write_text};
use crate::code::{Code, Result, ensure};
use crate::machine::kernel::STATIC_SHARED_LIMIT;
use crate::profile::Gpu;

pub const MAX_THREADS: u32 = 1024;
pub const MULTIPROCESSOR_THREADS: u32 = 2048;
pub const MAX_BLOCK: [u32; 3] = [1024, 1024, 64];
pub const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65_535, 65_535];

#[unsafe(no_mangle)]
extern "C" fn cuInit(flags: u32) -> Code {
    call("cuInit", |driver| {
        ensure(flags == 0)?;
        driver.initialise()
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuDriverGetVersion(version: Out<u32>) -> Code {
    answer("cuDriverGetVersion", version, |driver| {
        Ok(driver.profile.driver)
    })
}

/// The simulator has none of NVIDIA's private tables, but NVRTC 12.9 crashes if it cannot ask.
#[unsafe(no_mangle)]
extern "C" fn cuGetExportTable(_table: Out<*const u8>, _id: *const u8) -> Code {
    call("cuGetExportTable", |_| Err(Code::INVALID_VALUE))
}

#[unsafe(no_mangle)]
extern "C" fn cuGetErrorName(code: Code, name: Out<*const c_char>) -> Code {
    call("cuGetErrorName", |_| {
        give_text(name, code.texts().map(|texts| texts.0))
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuGetErrorString(code: Code, description: Out<*const c_char>) -> Code {
    call("cuGetErrorString", |_| {
        give_text(description, code.texts().map(|texts| texts.1))
    })
}

fn give_text(out: Out<*const c_char>, text: Option<&'static CStr>) -> Result {
    out.ok_or(Code::INVALID_VALUE)?
        .write(text.map_or(std::ptr::null(), CStr::as_ptr));
    ensure(text.is_some())
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGetCount(count: Out<i32>) -> Code {
    answer("cuDeviceGetCount", count, |driver| {
        Ok(driver.device_count()? as i32)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGet(device: Out<i32>, ordinal: i32) -> Code {
    answer("cuDeviceGet", device, |driver| {
        driver.device(ordinal).map(|_| ordinal)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuDeviceGetName(name: *mut u8, capacity: i32, device: i32) -> Code {
    call("cuDeviceGetName", |driver| {
        let text = &driver.gpu(device)?.name;
        // SAFETY: the caller gives the buffer's size.
        unsafe { write_text(text, name, capacity.max(0) as usize) }.map(drop)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuDeviceGetPCIBusId(id: *mut u8, capacity: i32, device: i32) -> Code {
    call("cuDeviceGetPCIBusId", |driver| {
        let text = format!("0000:{:02X}:00.0", driver.device(device)? + 1);
        // SAFETY: the caller gives the buffer's size.
        unsafe { write_text(&text, id, capacity.max(0) as usize) }.map(drop)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceTotalMem_v2(bytes: Out<usize>, device: i32) -> Code {
    answer("cuDeviceTotalMem_v2", bytes, |driver| {
        driver.device(device).map(|_| driver.profile.memory)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGetAttribute(value: Out<u32>, which: u32, device: i32) -> Code {
    answer("cuDeviceGetAttribute", value, |driver| {
        let found = attribute(which, driver.gpu(device)?, device, driver.profile.driver);
        found.ok_or(Code::INVALID_VALUE)
    })
}

fn attribute(which: u32, gpu: &Gpu, ordinal: i32, driver: u32) -> Option<u32> {
    Some(match which {
        1 => MAX_THREADS,
        2..=4 => MAX_BLOCK[which as usize - 2],
        5..=7 => MAX_GRID[which as usize - 5],
        8 => STATIC_SHARED_LIMIT as u32,
        9 => 64 << 10,          // constant memory
        10 => 32,               // warp size
        12 | 82 => 64 << 10,    // registers in a block, and in a multiprocessor
        13 | 36 => 1_000_000,   // clocks, in kHz
        15 | 31 | 40 | 41 => 1, // overlap, concurrent kernels, copy engines, unified addresses
        16 => gpu.multiprocessors,
        17 => gpu.has_watchdog.into(),
        18..=20 => 0,             // integrated, mapped host memory, compute mode
        32 | 34 | 35 | 50 => 0,   // ECC, PCI device, TCC driver, PCI domain
        33 => ordinal as u32 + 1, // PCI bus
        37 => 256,                // memory bus width
        38 => 1 << 20,            // L2 cache
        39 => MULTIPROCESSOR_THREADS,
        75 => gpu.sm / 10,
        76 => gpu.sm % 10,
        81 | 97 => gpu.shared_limit() as u32,
        115 if driver >= 11_020 => 0, // memory pools, which older drivers have not heard of
        _ => return None,
    })
}
