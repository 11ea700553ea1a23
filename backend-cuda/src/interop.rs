//! Shares memory and streams with other CUDA code. [`adopt`] and [`adopt_stream`] take another
//! library's. [`lend`] gives Tripod's to code that uses cudarc directly, such as a call to cuBLAS:
//!
//! ```
//! # #[cfg(not(target_os = "linux"))] fn main() {}
//! # #[cfg(target_os = "linux")] fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # // The simulated driver, which cargo puts on the library path.
//! # let _driver = unsafe { libloading::Library::new("libtripod_cuda_sim.so") }?;
//! use tripod::cuda::interop::{cudarc::driver::result, lend};
//!
//! let stream = tripod::open("cuda")?.stream()?;
//! let x = stream.upload(&[1.0f32; 256])?;
//! let mut y = stream.device().alloc::<f32>(256)?;
//! lend(&stream, [(&x).into(), (&mut y).into()], |cuda, [x, y]| {
//!     // SAFETY: both are alive and of this size, and the work goes on the stream that was lent.
//!     unsafe { result::memcpy_dtod_async(y.address, x.address, x.bytes, cuda.stream) }
//! })??;
//! assert_eq!(stream.download(&y)?, [1.0; 256]);
//! # Ok(()) }
//! ```
#![allow(unsafe_code)]

use std::any::Any;

/// The cudarc that Tripod uses.
pub use cudarc;
use cudarc::driver::sys::{CUcontext, CUdevice, CUdeviceptr, CUstream};
use tripod_core::backend::{RawBuffer, RawStream};
use tripod_core::{Argument, Buffer, Device, Element, Error, Result, Stream};

use crate::context::{self, Owned};
use crate::device::CudaDevice;
use crate::memory::{self, Memory};
use crate::stream;

/// The driver's handles behind a stream. They stay valid for as long as the stream lives.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Handles {
    /// The GPU.
    pub device: CUdevice,
    /// Its primary context, which is also what `CudaContext::new` gives.
    pub context: CUcontext,
    /// The stream.
    pub stream: CUstream,
}

/// A buffer or a range of one. An empty one has the address 0.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Span {
    /// Its first byte.
    pub address: CUdeviceptr,
    /// Its size.
    pub bytes: usize,
}

/// Calls `queue_work` with the stream's context current, and returns what it does.
///
/// Work that it queues on [`Handles::stream`] is ordered like a launch: after earlier uses of the
/// buffers on any stream, and before later ones. It may write only those given as `&mut` or as a
/// `ViewMut`. The buffers are locked until it returns, so it must not pass them to Tripod. A buffer
/// never moves, but Tripod orders no later use of its address, and reuses the memory once it is dropped.
pub fn lend<T, const N: usize>(
    stream: &Stream,
    buffers: [Argument<'_>; N],
    queue_work: impl FnOnce(Handles, [Span; N]) -> T,
) -> Result<T> {
    let device = backend(stream.device()).ok_or_else(|| Error::Backend {
        device: stream.device().name().to_owned(),
        reason: "only the stream of a `cuda` device can be lent to CUDA code".to_owned(),
    })?;
    let context = &device.context;
    stream.with_raw(buffers, |stream, regions| {
        let handles = Handles {
            device: context.gpu.handle,
            context: context.handle,
            stream: device.own_stream(stream)?.handle.raw,
        };
        let mut spans = [Span::default(); N];
        for (span, region) in spans.iter_mut().zip(regions) {
            if let Some(region) = region {
                span.address = memory::address(context, region)?;
                span.bytes = region.bytes as usize;
            }
        }
        context.run(|| Ok(queue_work(handles, spans)))
    })
}

/// Makes a buffer of the `len` elements at `address`, which a `cuda` device then uses in place.
///
/// They may start at any multiple of their numbers' size, and no byte outside them is touched. A kernel
/// whose vector accesses need more alignment is compiled again, with narrower ones. 16-bit numbers may
/// end halfway through a word of 4 bytes, and such a buffer is only for launches.
///
/// Neither this nor dropping the buffer waits. `owner` is kept until the buffer has been dropped and
/// its work is done, and is then dropped by a later `adopt` with an owner, read or synchronisation, or
/// with the device. That costs an event. Give `()` to do without, as for memory whose allocator frees it in
/// the order of the stream that uses it.
///
/// # Safety
///
/// Until the buffer has been dropped and the work that was given it is done:
///
/// - The elements stay allocated, in memory that the GPU's primary context can read. If they may not be
///   written, the buffer is never used through `&mut` or a `ViewMut`.
/// - Other work on them is ordered against Tripod's, unless both only read. Queue both on one stream,
///   with [`adopt_stream`] or [`lend`], or use events. Another buffer over the same memory counts as other
///   work, even in the same launch: Tripod does not look for overlaps.
///
/// ```
/// # #[cfg(not(target_os = "linux"))] fn main() {}
/// # #[cfg(target_os = "linux")] fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let _driver = unsafe { libloading::Library::new("libtripod_cuda_sim.so") }?;
/// use tripod::cuda::interop::{adopt, adopt_stream, cudarc::driver::result, lend};
///
/// let device = tripod::open("cuda")?;
/// // SAFETY: the legacy default stream always exists.
/// let stream = unsafe { adopt_stream(&device, std::ptr::null_mut(), ()) }?;
/// // SAFETY: this stands for another library's allocation, which is never freed.
/// let address = lend(&stream, [], |_, []| unsafe { result::malloc_sync(16) })??;
/// // SAFETY: the three elements lie in that allocation, and nothing else uses them.
/// let mut x = unsafe { adopt::<u32>(&device, address + 4, 3, ()) }?;
/// stream.fill(&mut x, 7)?;
/// assert_eq!(stream.download(&x)?, [7; 3]);
/// # Ok(()) }
/// ```
pub unsafe fn adopt<T: Element>(
    device: &Device,
    address: CUdeviceptr,
    len: usize,
    owner: impl Send + Sync + 'static,
) -> Result<Buffer<T>> {
    let context = &backend_for(device, "adopt CUDA memory")?.context;
    device.adopt_foreign(address, len, owner, |bytes| {
        // SAFETY: the caller's promise.
        let start = unsafe { Owned::foreign(context, address) };
        RawBuffer::new(Memory { start, bytes })
    })
}

/// Makes a stream whose work goes on another library's, in order with that library's own.
///
/// `stream` may be null or `CU_STREAM_LEGACY`, for the legacy default stream. It may be
/// `CU_STREAM_PER_THREAD`, and whatever needs that stream on another thread is then an error.
/// Tripod never destroys it. [`adopt`] has an example.
///
/// # Safety
///
/// `stream` belongs to the GPU's primary context, and is not destroyed until `owner` is dropped. That can be
/// well after the result is: memory remembers the streams that used it last, so that others can wait for them.
pub unsafe fn adopt_stream(
    device: &Device,
    stream: CUstream,
    owner: impl Send + Sync + 'static,
) -> Result<Stream> {
    let context = &backend_for(device, "adopt a CUDA stream")?.context;
    // SAFETY: the caller's promise.
    let stream = unsafe { stream::Stream::foreign(context, stream, Box::new(owner)) };
    Ok(device.adopt_stream(RawStream::new(stream)))
}

/// For the Python package: waits for all the work in the GPU's primary context, whoever queued it.
#[doc(hidden)]
pub fn synchronize_context(device: &Device) -> Result<()> {
    let context = &backend_for(device, "wait for a CUDA context")?.context;
    context.run(context::synchronize)
}

fn backend(device: &Device) -> Option<&CudaDevice> {
    let backend: &dyn Any = &**device.backend();
    backend.downcast_ref()
}

fn backend_for<'a>(device: &'a Device, action: &'static str) -> Result<&'a CudaDevice> {
    let refusal = || Error::invalid_argument(device.name(), action, "it is not a `cuda` device");
    backend(device).ok_or_else(refusal)
}
