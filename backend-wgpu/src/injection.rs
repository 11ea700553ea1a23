//! Fault injection for tests: failures that no driver here can be made to have.

use std::sync::atomic::{AtomicBool, Ordering};

#[derive(Default)]
pub(crate) struct Injected {
    /// There is no memory to stage a write in.
    pub(crate) staging_is_full: AtomicBool,
    /// The next submission does nothing, and counts as done.
    pub(crate) kills_next_submission: AtomicBool,
}

impl Injected {
    pub(crate) fn size_of_buffer(&self, bytes: u64, usage: wgpu::BufferUsages) -> u64 {
        let is_staging = usage.contains(wgpu::BufferUsages::MAP_WRITE);
        match is_staging && self.staging_is_full.load(Ordering::Relaxed) {
            true => 1 << 60,
            false => bytes,
        }
    }

    pub(crate) fn surviving<T>(&self, work: [Option<T>; 2]) -> [Option<T>; 2] {
        let is_killed = self.kills_next_submission.swap(false, Ordering::Relaxed);
        work.map(|it| it.filter(|_| !is_killed))
    }
}
