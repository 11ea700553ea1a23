//! The driver's result codes.

use std::ffi::CStr;

use crate::machine::Cause;

/// A `CUresult`. Any number may be injected, so this is no enum.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(transparent)]
pub struct Code(pub u32);

pub type Result<T = ()> = std::result::Result<T, Code>;

impl Code {
    pub const SUCCESS: Self = Self(0);
    pub const INVALID_VALUE: Self = Self(1);
    pub const OUT_OF_MEMORY: Self = Self(2);
    pub const NOT_INITIALIZED: Self = Self(3);
    pub const NO_DEVICE: Self = Self(100);
    pub const INVALID_DEVICE: Self = Self(101);
    pub const INVALID_CONTEXT: Self = Self(201);
    pub const NO_BINARY_FOR_GPU: Self = Self(209);
    pub const INVALID_PTX: Self = Self(218);
    pub const UNSUPPORTED_PTX_VERSION: Self = Self(222);
    pub const JIT_COMPILATION_DISABLED: Self = Self(223);
    pub const INVALID_HANDLE: Self = Self(400);
    pub const NOT_FOUND: Self = Self(500);
    pub const NOT_READY: Self = Self(600);
    pub const ILLEGAL_ADDRESS: Self = Self(700);
    pub const LAUNCH_TIMEOUT: Self = Self(702);
    pub const CONTEXT_IS_DESTROYED: Self = Self(709);
    pub const MISALIGNED_ADDRESS: Self = Self(716);
    pub const LAUNCH_FAILED: Self = Self(719);
    pub const UNKNOWN: Self = Self(999);

    /// Whether the context keeps returning it.
    pub fn is_sticky(self) -> bool {
        matches!(self.0, 226 | 700 | 702 | 710 | 714..=719 | 721 | 810 | 911)
    }

    /// The code's name and description.
    pub fn texts(self) -> Option<(&'static CStr, &'static CStr)> {
        Some(match self.0 {
            0 => (c"CUDA_SUCCESS", c"no error"),
            1 => (c"CUDA_ERROR_INVALID_VALUE", c"invalid argument"),
            2 => (c"CUDA_ERROR_OUT_OF_MEMORY", c"out of memory"),
            3 => (c"CUDA_ERROR_NOT_INITIALIZED", c"not initialised"),
            34 => (c"CUDA_ERROR_STUB_LIBRARY", c"stub library"),
            46 => (c"CUDA_ERROR_DEVICE_UNAVAILABLE", c"device unavailable"),
            100 => (c"CUDA_ERROR_NO_DEVICE", c"no device"),
            101 => (c"CUDA_ERROR_INVALID_DEVICE", c"invalid device ordinal"),
            200 => (c"CUDA_ERROR_INVALID_IMAGE", c"invalid image"),
            201 => (c"CUDA_ERROR_INVALID_CONTEXT", c"invalid context"),
            209 => (c"CUDA_ERROR_NO_BINARY_FOR_GPU", c"no code for this GPU"),
            218 => (c"CUDA_ERROR_INVALID_PTX", c"PTX compilation failed"),
            221 => (c"CUDA_ERROR_JIT_COMPILER_NOT_FOUND", c"no JIT library"),
            222 => (c"CUDA_ERROR_UNSUPPORTED_PTX_VERSION", c"PTX too new"),
            223 => (c"CUDA_ERROR_JIT_COMPILATION_DISABLED", c"JIT disabled"),
            400 => (c"CUDA_ERROR_INVALID_HANDLE", c"invalid handle"),
            500 => (c"CUDA_ERROR_NOT_FOUND", c"name not found"),
            600 => (c"CUDA_ERROR_NOT_READY", c"not ready"),
            700 => (c"CUDA_ERROR_ILLEGAL_ADDRESS", c"illegal address"),
            701 => (c"CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES", c"launch too large"),
            702 => (c"CUDA_ERROR_LAUNCH_TIMEOUT", c"launch timed out"),
            709 => (c"CUDA_ERROR_CONTEXT_IS_DESTROYED", c"context destroyed"),
            716 => (c"CUDA_ERROR_MISALIGNED_ADDRESS", c"misaligned address"),
            719 => (c"CUDA_ERROR_LAUNCH_FAILED", c"launch failed"),
            802 => (c"CUDA_ERROR_SYSTEM_NOT_READY", c"system not ready"),
            803 => (c"CUDA_ERROR_SYSTEM_DRIVER_MISMATCH", c"driver mismatch"),
            804 => (
                c"CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE",
                c"no forward compatibility",
            ),
            999 => (c"CUDA_ERROR_UNKNOWN", c"unknown error"),
            _ => return None,
        })
    }
}

impl From<&Cause> for Code {
    fn from(cause: &Cause) -> Self {
        match cause {
            Cause::OutOfBounds { .. } => Self::ILLEGAL_ADDRESS,
            Cause::Misaligned { .. } => Self::MISALIGNED_ADDRESS,
            Cause::StepLimit => Self::LAUNCH_TIMEOUT,
            Cause::Divergence
            | Cause::NotAMember { .. }
            | Cause::PartialWarp { .. }
            | Cause::Trap => Self::LAUNCH_FAILED,
        }
    }
}

/// Fails with "invalid value" unless the condition holds.
pub fn ensure(condition: bool) -> Result {
    condition.then_some(()).ok_or(Code::INVALID_VALUE)
}
