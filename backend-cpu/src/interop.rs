//! Shares host memory with other libraries, with no copy.

use std::any::Any;

use tripod_core::backend::RawBuffer;
use tripod_core::{Argument, Buffer, Device, Element, Error, Result, Stream};

use crate::device::CpuDevice;
use crate::foreign::Foreign;
use crate::locks::{self, Memory};

fn backend<'a>(device: &'a Device, action: &'static str) -> Result<&'a CpuDevice> {
    let backend: &dyn Any = &**device.backend();
    let refusal = || Error::invalid_argument(device.name(), action, "it is not a `cpu` device");
    backend.downcast_ref().ok_or_else(refusal)
}

/// Makes a buffer of the `len` elements at `start`, which a `cpu` device then uses in place.
///
/// They may start at any multiple of their numbers' size, and no byte outside them is touched.
/// `owner` is dropped with the buffer, or at once if this fails. Give `()` if nothing need be kept.
///
/// 16-bit numbers may start or end halfway through a word of 4 bytes. Such a buffer is only for
/// launches, each of which copies it in, and back if the binding is `read_write`.
///
/// # Safety
///
/// Until the buffer is dropped:
///
/// - The elements are initialised, stay where they are, and may be read from any thread. If they may
///   not be written, the buffer is never used through `&mut` or a `ViewMut`.
/// - During a call that is given the buffer, nothing else writes them. If the call may write them,
///   nothing else reads them either, and no reference to them is live. Another buffer over the same
///   memory counts as something else, even in the same launch: Tripod does not look for overlaps.
///
/// ```
/// let device = tripod::open("cpu")?;
/// let mut numbers = vec![0u32; 4];
/// let middle = numbers[1..3].as_mut_ptr();
/// // SAFETY: `numbers` outlives the buffer, and is not used until that is dropped.
/// let mut buffer = unsafe { tripod::cpu::interop::adopt(&device, middle, 2, ()) }?;
/// device.stream()?.fill(&mut buffer, 7)?;
/// drop(buffer);
/// assert_eq!(numbers, [0, 7, 7, 0]);
/// # Ok::<(), tripod::Error>(())
/// ```
pub unsafe fn adopt<T: Element>(
    device: &Device,
    start: *mut T,
    len: usize,
    owner: impl Send + Sync + 'static,
) -> Result<Buffer<T>> {
    backend(device, "adopt host memory")?;
    device.adopt_foreign(start.addr() as u64, len, owner, |bytes| {
        // SAFETY: the caller's promise.
        let memory = unsafe { Foreign::new(start.cast(), bytes) };
        RawBuffer::new(locks::Buffer::new(Memory::Foreign(memory)))
    })
}

/// Calls `work` with the bytes of each buffer of a `cpu` device, and returns what it does.
///
/// It may read them all, and write those given as `&mut` or as a `ViewMut`. They are locked until it
/// returns, so it must not pass them to Tripod. An empty one is null. A buffer never moves, so a
/// pointer may be kept while its buffer lives, and used between the calls that are given that buffer.
///
/// ```
/// let stream = tripod::open("cpu")?.stream()?;
/// let x = stream.upload(&[1u32, 2])?;
/// let second = tripod::cpu::interop::lend(&stream, [(&x).into()], |[x]| {
///     // SAFETY: the buffer has two elements, and is lent.
///     unsafe { x.cast::<u32>().add(1).read() }
/// })?;
/// assert_eq!(second, 2);
/// # Ok::<(), tripod::Error>(())
/// ```
pub fn lend<T, const N: usize>(
    stream: &Stream,
    buffers: [Argument<'_>; N],
    work: impl FnOnce([*mut [u8]; N]) -> T,
) -> Result<T> {
    backend(stream.device(), "lend host memory")?;
    stream.with_raw(buffers, |_, regions| {
        let mut slices = [std::ptr::slice_from_raw_parts_mut(std::ptr::null_mut(), 0); N];
        for (slice, region) in slices.iter_mut().zip(regions) {
            if let Some(region) = region {
                let start = region.buffer.get::<locks::Buffer>()?.memory.start();
                let start = start.wrapping_add(region.offset as usize);
                *slice = std::ptr::slice_from_raw_parts_mut(start, region.bytes as usize);
            }
        }
        Ok(work(slices))
    })
}
