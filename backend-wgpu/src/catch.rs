//! Brings wgpu's errors back to the call that raised them.
//!
//! wgpu gives an error to the device's handler at once, on the same thread. Its own error scopes
//! would do this too, but take six locks for each launch. So they serve only on an application's
//! device, whose handler is not Tripod's to replace.

use std::cell::Cell;
use std::mem::ManuallyDrop;

use wgpu::{Error, ErrorFilter};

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
    let cause = likeliest_cause(swap(None).into_iter().flatten());
    cause.map_or(Ok(value), Err)
}

/// Runs `work`, and gives the likeliest cause among the errors that it raises on this thread.
pub(crate) fn in_scopes<T>(device: &wgpu::Device, work: impl FnOnce() -> T) -> (T, Option<Error>) {
    let outer = device.push_error_scope(ErrorFilter::OutOfMemory);
    let middle = device.push_error_scope(ErrorFilter::Internal);
    let inner = device.push_error_scope(ErrorFilter::Validation);
    let value = work();
    let errors = [inner, middle, outer].map(|scope| pollster::block_on(scope.pop()));
    (value, likeliest_cause(errors.into_iter().flatten()))
}

/// An object that got no memory is then also invalid.
fn likeliest_cause(errors: impl Iterator<Item = Error>) -> Option<Error> {
    errors.min_by_key(|error| match error {
        Error::OutOfMemory { .. } => 0,
        Error::Internal { .. } => 1,
        Error::Validation { .. } => 2,
    })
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
