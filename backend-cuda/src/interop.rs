//! Lends a stream and buffers to code that uses cudarc directly, such as a call to cuBLAS.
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

use std::any::Any;

/// The cudarc that Tripod uses.
pub use cudarc;
use cudarc::driver::sys::{CUcontext, CUdevice, CUdeviceptr, CUstream};
use tripod_core::{Argument, Error, Result, Stream};

use crate::device::CudaDevice;
use crate::memory;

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
/// `ViewMut`, and must not use an address once that work is done. The buffers are locked until it
/// returns, so it must not pass them to Tripod.
pub fn lend<T, const N: usize>(
    stream: &Stream,
    buffers: [Argument<'_>; N],
    queue_work: impl FnOnce(Handles, [Span; N]) -> T,
) -> Result<T> {
    let backend: &dyn Any = &**stream.device().backend();
    let device = backend
        .downcast_ref::<CudaDevice>()
        .ok_or_else(|| Error::Backend {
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
