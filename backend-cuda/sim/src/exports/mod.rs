//! The C interface. Each function has the arguments and the pointer requirements that NVIDIA
//! documents. A function needs no `unsafe` where the types below can express those requirements.
#![allow(unsafe_code)]

mod context;
mod device;
mod launch;
mod memory;
mod module;
mod stream;

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{LazyLock, Mutex};

use crate::code::{Code, Result};
use crate::driver::Driver;

static DRIVER: LazyLock<Mutex<Driver>> = LazyLock::new(|| Mutex::new(Driver::from_environment()));

/// A pointer to which a result is written, or null.
type Out<'a, T> = Option<&'a mut MaybeUninit<T>>;

/// Runs the body of an exported function. A panic would be the simulator's own bug: it must not
/// cross into C, and every later call fails too.
fn call(function: &str, body: impl FnOnce(&mut Driver) -> Result) -> Code {
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        let mut driver = DRIVER.lock().or(Err(Code::UNKNOWN))?;
        driver.intercept(function)?;
        body(&mut driver)
    }));
    outcome.map_or(Code::UNKNOWN, |result| {
        result.err().unwrap_or(Code::SUCCESS)
    })
}

/// [`call`] for a function with one result.
fn answer<T>(function: &str, out: Out<T>, body: impl FnOnce(&mut Driver) -> Result<T>) -> Code {
    call(function, |driver| {
        out.ok_or(Code::INVALID_VALUE)?.write(body(driver)?);
        Ok(())
    })
}

/// Not NVIDIA's: passes `sink` each entry of the log, which it empties, and starts if need be.
#[unsafe(no_mangle)]
extern "C" fn tripod_sim_take_log(sink: LogSink, state: *mut c_void) {
    let log = DRIVER
        .lock()
        .ok()
        .and_then(|mut it| it.log.replace(Vec::new()));
    for entry in log.unwrap_or_default() {
        // SAFETY: the state is the caller's own, and the text outlives the call.
        unsafe { sink(state, entry.as_ptr(), entry.len()) };
    }
}

/// Takes its caller's state, and the start and length of a text.
pub type LogSink = unsafe extern "C" fn(*mut c_void, *const u8, usize);

/// Writes as much of `text` as fits, and a terminator. Returns the bytes of text written.
///
/// # Safety
/// `buffer` is null, or valid for writing `capacity` bytes.
unsafe fn write_text(text: &str, buffer: *mut u8, capacity: usize) -> Result<usize> {
    crate::code::ensure(!buffer.is_null() && capacity > 0)?;
    let length = text.len().min(capacity - 1);
    // SAFETY: `length + 1` is at most `capacity`, and `text` is the simulator's own memory.
    unsafe {
        buffer.copy_from_nonoverlapping(text.as_ptr(), length);
        buffer.add(length).write(0);
    }
    Ok(length)
}
