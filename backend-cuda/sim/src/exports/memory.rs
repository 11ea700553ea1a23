//! Allocation, copies and fills.

use super::{Out, answer, call};
use crate::code::{Code, Result, ensure};
use crate::driver::work::Work;
use crate::driver::{Driver, Handle};

#[unsafe(no_mangle)]
extern "C" fn cuMemGetInfo_v2(free: Out<usize>, total: Out<usize>) -> Code {
    answer("cuMemGetInfo_v2", free, |driver| {
        total
            .ok_or(Code::INVALID_VALUE)?
            .write(driver.profile.memory);
        Ok(driver.context()?.heap.available())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemAlloc_v2(address: Out<u64>, size: usize) -> Code {
    answer("cuMemAlloc_v2", address, |driver| {
        let heap = &mut driver.context()?.heap;
        ensure(size > 0)?;
        heap.allocate(size).ok_or(Code::OUT_OF_MEMORY)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemFree_v2(address: u64) -> Code {
    call("cuMemFree_v2", |driver| {
        ensure(driver.context()?.heap.free(address) || address == 0)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemHostAlloc(pointer: Out<*mut u8>, size: usize, flags: u32) -> Code {
    answer("cuMemHostAlloc", pointer, |driver| {
        driver.current()?;
        ensure(flags < 8)?;
        driver.note(format_args!("pinned {size}"));
        driver.pinned.allocate(size).ok_or(Code::OUT_OF_MEMORY)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemFreeHost(pointer: *mut u8) -> Code {
    call("cuMemFreeHost", |driver| {
        driver.current()?;
        ensure(driver.pinned.free(pointer.addr()) || pointer.is_null())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuMemcpyHtoDAsync_v2(
    to: u64,
    from: *const u8,
    size: usize,
    stream: Handle,
) -> Code {
    transfer("cuMemcpyHtoDAsync_v2", stream, &[to], size, |driver| {
        ensure(!from.is_null())?;
        let work = match driver.pinned.span(from.addr(), size) {
            Some(from) => Work::Upload { to, from },
            None => {
                driver.note("pageable copy");
                // SAFETY: the caller's pointer is to `size` readable bytes.
                let bytes = unsafe { std::slice::from_raw_parts(from, size) }.to_vec();
                Work::Write { to, bytes }
            }
        };
        driver.submit(stream, work).map(drop)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuMemcpyDtoHAsync_v2(
    to: *mut u8,
    from: u64,
    size: usize,
    stream: Handle,
) -> Code {
    transfer("cuMemcpyDtoHAsync_v2", stream, &[from], size, |driver| {
        ensure(!to.is_null())?;
        if let Some(to) = driver.pinned.span(to.addr(), size) {
            return driver.submit(stream, Work::Download { to, from }).map(drop);
        }
        // A copy to pageable memory is done when the call returns.
        driver.note("pageable copy");
        driver.wait_for_stream(stream)?;
        let from = driver.device_bytes(from, size)?;
        // SAFETY: the caller's pointer is to `size` writable bytes, which are not the heap's.
        unsafe { to.copy_from_nonoverlapping(from.as_ptr(), size) };
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemcpyDtoDAsync_v2(to: u64, from: u64, size: usize, stream: Handle) -> Code {
    transfer(
        "cuMemcpyDtoDAsync_v2",
        stream,
        &[to, from],
        size,
        |driver| {
            // CUDA leaves the result of an overlapping copy undefined.
            ensure(to == from || to.abs_diff(from) >= size as u64)?;
            driver
                .submit(stream, Work::Copy { to, from, size })
                .map(drop)
        },
    )
}

#[unsafe(no_mangle)]
extern "C" fn cuMemsetD8Async(to: u64, value: u8, size: usize, stream: Handle) -> Code {
    transfer("cuMemsetD8Async", stream, &[to], size, |driver| {
        let word = [value; 4];
        driver
            .submit(stream, Work::Fill { to, size, word })
            .map(drop)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemsetD32Async(to: u64, value: u32, count: usize, stream: Handle) -> Code {
    let size = count.saturating_mul(4);
    transfer("cuMemsetD32Async", stream, &[to], size, |driver| {
        ensure(to.is_multiple_of(4))?;
        let word = value.to_le_bytes();
        driver
            .submit(stream, Work::Fill { to, size, word })
            .map(drop)
    })
}

/// Checks the stream, and that `size` bytes are allocated at each address.
fn transfer(
    function: &str,
    stream: Handle,
    addresses: &[u64],
    size: usize,
    body: impl FnOnce(&mut Driver) -> Result,
) -> Code {
    call(function, |driver| {
        driver.stream_end(stream)?;
        if size == 0 {
            return Ok(());
        }
        for &address in addresses {
            driver.device_bytes(address, size)?;
        }
        body(driver)
    })
}
