//! Primary contexts, and each thread's current one.

use super::{Out, answer, call};
use crate::code::Code;
use crate::driver::{Handle, context_stack};

#[unsafe(no_mangle)]
extern "C" fn cuDevicePrimaryCtxRetain(context: Out<Handle>, device: i32) -> Code {
    answer("cuDevicePrimaryCtxRetain", context, |driver| {
        driver.retain(device)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuDevicePrimaryCtxRelease(device: i32) -> Code {
    call("cuDevicePrimaryCtxRelease", |driver| driver.release(device))
}

#[unsafe(no_mangle)]
extern "C" fn cuDevicePrimaryCtxRelease_v2(device: i32) -> Code {
    call("cuDevicePrimaryCtxRelease_v2", |driver| {
        driver.release(device)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxGetCurrent(context: Out<Handle>) -> Code {
    answer("cuCtxGetCurrent", context, |driver| {
        driver.device_count()?;
        context_stack(|stack| stack.last().copied().unwrap_or(0))
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxSetCurrent(context: Handle) -> Code {
    call("cuCtxSetCurrent", |driver| {
        match context {
            0 => driver.device_count(),
            _ => driver.device_of(context),
        }?;
        context_stack(|stack| {
            stack.pop();
            stack.extend((context != 0).then_some(context));
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxPushCurrent_v2(context: Handle) -> Code {
    call("cuCtxPushCurrent_v2", |driver| {
        driver.device_of(context)?;
        context_stack(|stack| stack.push(context))
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxPopCurrent_v2(context: Out<Handle>) -> Code {
    call("cuCtxPopCurrent_v2", |driver| {
        driver.device_count()?;
        let popped = context_stack(Vec::pop)?.ok_or(Code::INVALID_CONTEXT)?;
        if let Some(context) = context {
            context.write(popped);
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxGetDevice(device: Out<i32>) -> Code {
    answer("cuCtxGetDevice", device, |driver| {
        Ok(driver.current()? as i32)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxSynchronize() -> Code {
    call("cuCtxSynchronize", |driver| driver.wait_for_context())
}
