//! Launches.

use std::sync::Arc;

use super::device::{MAX_BLOCK, MAX_GRID, MULTIPROCESSOR_THREADS};
use super::module::{find_function, max_threads};
use super::{DRIVER, call};
use crate::code::{Code, Result, ensure};
use crate::driver::Handle;
use crate::driver::work::Work;
use crate::machine::Launch;
use crate::machine::kernel::Kernel;

// The keys of `extra`.
const END: usize = 0;
const BUFFER_POINTER: usize = 1;
const BUFFER_SIZE: usize = 2;

#[unsafe(no_mangle)]
unsafe extern "C" fn cuLaunchKernel(
    function: Handle,
    grid_x: u32,
    grid_y: u32,
    grid_z: u32,
    block_x: u32,
    block_y: u32,
    block_z: u32,
    dynamic_shared: u32,
    stream: Handle,
    arguments: *const *const u8,
    extra: *const *const u8,
) -> Code {
    call("cuLaunchKernel", |driver| {
        let function = find_function(driver, function)?;
        let kernel = Arc::clone(&function.kernel);
        let (grid, block) = ([grid_x, grid_y, grid_z], [block_x, block_y, block_z]);
        ensure(fits(grid, MAX_GRID) && fits(block, MAX_BLOCK))?;
        ensure(block_x * block_y * block_z <= max_threads(function))?;
        ensure(
            kernel
                .required_threads
                .is_none_or(|required| required == block),
        )?;
        ensure(dynamic_shared as usize <= function.max_dynamic_shared)?;
        let parameters = match (arguments.is_null(), extra.is_null()) {
            (true, true) if kernel.parameters.size() == 0 => Vec::new(),
            // SAFETY: the caller passes a pointer for each of the kernel's parameters.
            (false, true) => unsafe { gather(&kernel, arguments) }?,
            // SAFETY: the caller passes a list of keys and values as CUDA describes it.
            (true, false) => unsafe { unpack(&kernel, extra) }?,
            _ => return Err(Code::INVALID_VALUE),
        };
        let multiprocessors = driver.profile.gpus[driver.current()?].multiprocessors;
        let local = kernel.local.size() * (multiprocessors * MULTIPROCESSOR_THREADS) as usize;
        if !driver.context()?.heap.reserve_local(local) {
            return Err(Code::OUT_OF_MEMORY);
        }
        let launch = Launch {
            kernel,
            grid,
            block,
            dynamic_shared,
            parameters,
        };
        driver.submit(stream, Work::Launch(launch)).map(drop)
    })
}

/// Not one of NVIDIA's functions: [`crate::testing::mma_count`] calls it.
#[unsafe(no_mangle)]
extern "C" fn tripod_sim_mma_count() -> u64 {
    DRIVER.lock().map_or(0, |driver| driver.mma_count)
}

fn fits(size: [u32; 3], limit: [u32; 3]) -> bool {
    (0..3).all(|axis| (1..=limit[axis]).contains(&size[axis]))
}

/// # Safety
/// `arguments` holds one pointer for each parameter, which is null or to that many bytes.
unsafe fn gather(kernel: &Kernel, arguments: *const *const u8) -> Result<Vec<u8>> {
    let mut parameters = vec![0; kernel.parameters.size()];
    for (index, range) in kernel.parameters.variables().enumerate() {
        // SAFETY: the caller's promise.
        let argument = unsafe { arguments.add(index).read() };
        ensure(!argument.is_null())?;
        let parameter = &mut parameters[range];
        // SAFETY: the caller's promise.
        parameter.copy_from_slice(unsafe { std::slice::from_raw_parts(argument, parameter.len()) });
    }
    Ok(parameters)
}

/// # Safety
/// `extra` holds keys, each with its value, up to [`END`]. The size is that of the buffer.
unsafe fn unpack(kernel: &Kernel, extra: *const *const u8) -> Result<Vec<u8>> {
    // SAFETY: the loop below stops at the end of the list.
    let item = |index: usize| unsafe { extra.add(index).read() };
    let (mut buffer, mut size) = (std::ptr::null(), std::ptr::null());
    for index in (0..).step_by(2) {
        match item(index).addr() {
            END => break,
            BUFFER_POINTER => buffer = item(index + 1),
            BUFFER_SIZE => size = item(index + 1).cast::<usize>(),
            _ => return Err(Code::INVALID_VALUE),
        }
    }
    let needed = kernel.parameters.size();
    // SAFETY: the size is passed by pointer.
    ensure(!buffer.is_null() && !size.is_null() && unsafe { size.read() } >= needed)?;
    // SAFETY: the buffer holds at least `needed` bytes.
    Ok(unsafe { std::slice::from_raw_parts(buffer, needed) }.to_vec())
}
