//! Brings wgpu's errors back to the call that raised them.
//!
//! wgpu gives an error to the device's handler at once, on the same thread. Its own error scopes
//! would do this too, but take six locks for each launch.

use std::cell::Cell;
use std::mem::ManuallyDrop;

use wgpu::Error;

thread_local! {
    /// The errors so far, during a `catch`. With no destructor, it works while its thread ends.
    static CAUGHT: ManuallyDrop<Cell<Option<Vec<Error>>>> = const { ManuallyDrop::new(Cell::new(None)) };
}

fn swap(errors: Option<Vec<Error>>) -> Option<Vec<Error>> {
    CAUGHT.with(|caught| caught.replace(errors))
}

/// Puts back what was there before a `catch`, even if its work panics.
struct Outer(Option<Vec<Error>>);

impl Drop for Outer {
    fn drop(&mut self) {
        swap(self.0.take());
    }
}

/// Runs `work`, and catches the errors that it raises on this thread.
pub(crate) fn catch<T>(work: impl FnOnce() -> T) -> Result<T, Error> {
    let _outer = Outer(swap(Some(Vec::new())));
    let value = work();
    // The likeliest cause comes first: an object that got no memory is then also invalid.
    let cause = swap(None)
        .into_iter()
        .flatten()
        .min_by_key(|error| match error {
            Error::OutOfMemory { .. } => 0,
            Error::Internal { .. } => 1,
            Error::Validation { .. } => 2,
        });
    cause.map_or(Ok(value), Err)
}

/// Records an error in this thread's `catch`. Returns the error if no `catch` is running.
pub(crate) fn offer(error: Error) -> Option<Error> {
    let Some(mut errors) = swap(None) else {
        return Some(error);
    };
    errors.push(error);
    swap(Some(errors));
    None
}
