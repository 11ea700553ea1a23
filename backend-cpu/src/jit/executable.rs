//! Memory that holds machine code. It is writable while it is filled and executable afterwards, never
//! both, and is given back on drop.

use std::io;

use memmap2::{Mmap, MmapMut};

pub(super) struct Executable(Mmap);

impl Executable {
    pub(super) fn new(bytes: &[u8]) -> io::Result<Self> {
        let mut writable = MmapMut::map_anon(bytes.len())?;
        writable.copy_from_slice(bytes);
        let map = writable.make_exec()?;
        #[cfg(target_arch = "aarch64")]
        {
            let range = map.as_ptr_range();
            // SAFETY: the range is mapped, and flushing it changes no contents.
            if !unsafe { clear_cache::clear_cache(range.start, range.end) } {
                return Err(io::Error::other("the instruction cache cannot be flushed"));
            }
        }
        Ok(Self(map))
    }

    /// Its first byte, for this thread to run from.
    pub(super) fn start(&self) -> *const u8 {
        // This core may have fetched other code from the same addresses.
        #[cfg(target_arch = "aarch64")]
        // SAFETY: the barrier touches no memory and no register.
        unsafe {
            std::arch::asm!("isb", options(nostack, preserves_flags));
        }
        self.0.as_ptr()
    }
}
