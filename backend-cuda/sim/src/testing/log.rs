//! What the simulator was asked to do and what it ran, for tests of counts and order.
#![allow(unsafe_code)]

use std::ffi::c_void;

use libloading::Library;

use crate::exports::LogSink;

/// The simulator's log, in order.
///
/// | Entry | When |
/// | --- | --- |
/// | a function's name, such as `cuMemFree_v2` | it is called |
/// | `ran launch`, `ran upload`, `ran download` | a stream does that work |
/// | `pageable copy` | one end of a copy is host memory that is not pinned |
/// | `pinned N` | `N` bytes are pinned |
#[derive(Debug)]
pub struct Log(pub Vec<String>);

impl Log {
    /// The entries since the last call. The first call starts the log.
    ///
    /// # Panics
    /// If this process's driver is not the simulator.
    pub fn take() -> Self {
        unsafe extern "C" fn push(entries: *mut c_void, text: *const u8, length: usize) {
            // SAFETY: `take` passes its own vector, and the simulator passes a whole string.
            let (entries, text) = unsafe {
                let entries = &mut *entries.cast::<Vec<String>>();
                (entries, std::slice::from_raw_parts(text, length))
            };
            entries.push(String::from_utf8_lossy(text).into_owned());
        }
        let mut entries = Vec::<String>::new();
        // SAFETY: only the simulator has a function of this name, and this is its type.
        unsafe {
            let library = Library::new("libcuda.so").expect("there is no driver");
            let take = library.get::<extern "C" fn(LogSink, *mut c_void)>("tripod_sim_take_log");
            take.expect("the driver is not the simulator")(push, (&raw mut entries).cast());
            // Unloading it would lose the log.
            std::mem::forget(library);
        }
        Self(entries)
    }

    /// How many entries are `entry`.
    pub fn count(&self, entry: &str) -> usize {
        self.only(&[entry]).len()
    }

    /// The entries that are among `wanted`.
    pub fn only(&self, wanted: &[&str]) -> Vec<&str> {
        let entries = self.0.iter().map(String::as_str);
        entries.filter(|it| wanted.contains(it)).collect()
    }

    /// The bytes that were pinned.
    pub fn pinned_bytes(&self) -> usize {
        let size = |entry: &String| entry.strip_prefix("pinned ")?.parse::<usize>().ok();
        self.0.iter().filter_map(size).sum()
    }
}
