//! What a kernel's private arrays cost. At its first launch, the driver reserves them for every thread
//! that the GPU can hold, however small the grid is.

use tripod_core::Error;
use tripod_core::backend::warn;

use crate::gpu::Gpu;

/// A kernel that reserves more than the GPU's memory divided by this gets a warning.
const WARNING_DIVISOR: u64 = 16;

pub(crate) struct LocalMemory {
    kernel: String,
    thread_bytes: u64,
    threads: u64,
}

impl LocalMemory {
    pub(crate) fn new(gpu: &Gpu, kernel: &str, thread_bytes: u64) -> Self {
        let local = Self {
            kernel: kernel.to_owned(),
            thread_bytes,
            threads: gpu.resident_threads,
        };
        if local.bytes() > gpu.info.limits.buffer_bytes / WARNING_DIVISOR {
            let (mebibytes, device) = (local.bytes() >> 20, &gpu.info.name);
            let cause = local.cause();
            warn(format_args!(
                "{device} will reserve {mebibytes} MiB: {cause}"
            ));
        }
        local
    }

    fn bytes(&self) -> u64 {
        self.thread_bytes.saturating_mul(self.threads)
    }

    fn cause(&self) -> String {
        format!(
            "kernel `{}` has {} bytes of private arrays, for each of the {} threads that the GPU \
             can hold. Use smaller arrays, or keep them in a storage buffer",
            self.kernel, self.thread_bytes, self.threads
        )
    }

    /// Gives the size and the cause, if a launch ran out of memory.
    pub(crate) fn explain(&self, error: Error) -> Error {
        match error {
            Error::OutOfMemory { device, reason, .. } if self.bytes() > 0 => Error::OutOfMemory {
                device,
                bytes: self.bytes(),
                reason: format!("{}; {reason}", self.cause()),
            },
            other => other,
        }
    }
}
