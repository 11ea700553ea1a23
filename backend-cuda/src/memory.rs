//! Memory on the GPU.
#![allow(unsafe_code)]

use std::sync::Arc;

use cudarc::driver::sys::CUdeviceptr;
use tripod_core::backend::Region;
use tripod_core::{Error, Result};

use crate::context::{Context, Handle, Owned};
use crate::driver::call;
use crate::failure::{Failure, OUT_OF_MEMORY};

pub(crate) struct Memory {
    pub(crate) start: Owned<CUdeviceptr>,
    pub(crate) bytes: u64,
}

impl Handle for CUdeviceptr {
    const OUTLIVES_WORK: bool = true;

    unsafe fn destroy(self) -> Result<(), Failure> {
        // SAFETY: the caller's promise.
        unsafe { call!(cuMemFree_v2(self)) }
    }
}

impl Memory {
    pub(crate) fn new(context: &Arc<Context>, bytes: u64) -> Result<Self> {
        let (mut start, size) = (0, usize::try_from(bytes).unwrap_or(usize::MAX));
        // SAFETY: the pointer is to a local.
        match context.enter(|| unsafe { call!(cuMemAlloc_v2(&mut start, size)) }) {
            Ok(()) => Ok(Self {
                // SAFETY: it has just been made.
                start: unsafe { Owned::new(context, start) },
                bytes,
            }),
            Err(failure) if failure.code == OUT_OF_MEMORY => Err(Error::OutOfMemory {
                device: context.gpu.info.name.clone(),
                bytes,
                reason: format!("{failure}{}", free_memory(context).unwrap_or_default()),
            }),
            Err(failure) => Err(context.error(&failure)),
        }
    }
}

fn free_memory(context: &Context) -> Result<String, Failure> {
    let (mut free, mut total) = (0, 0);
    // SAFETY: the pointers are to locals.
    context.enter(|| unsafe { call!(cuMemGetInfo_v2(&mut free, &mut total)) })?;
    Ok(format!(
        ". {} of its {} MiB are free",
        free >> 20,
        total >> 20
    ))
}

/// Where a region starts, once it is known to lie in memory of `context`'s.
pub(crate) fn address(context: &Context, region: Region<'_>) -> Result<CUdeviceptr> {
    let memory = region.buffer.get::<Memory>()?;
    let end = region.offset.checked_add(region.bytes);
    let inside = end.is_some_and(|end| end <= memory.bytes);
    context.ensure(inside, "it was given a region outside its buffer")?;
    Ok(memory.start.within(context)? + region.offset)
}
