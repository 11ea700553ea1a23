//! A library that does nothing but add its file's name to `$DECOY_LOG` when it is loaded.
//! It is no module of this crate: `decoys.rs` builds it with rustc.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::io::Write as _;

unsafe extern "C" {
    /// `Dl_info` is four pointers, of which the first is the file's name.
    fn dladdr(address: *const c_void, info: *mut [*const c_char; 4]) -> c_int;
}

#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = record;

extern "C" fn record() {
    let mut info = [std::ptr::null(); 4];
    // SAFETY: `info` has the size of a `Dl_info`, and on success starts with a C string.
    let path = unsafe {
        assert_ne!(dladdr(record as *const c_void, &mut info), 0);
        CStr::from_ptr(info[0]).to_string_lossy()
    };
    let log = std::env::var_os("DECOY_LOG").unwrap();
    let mut log = std::fs::File::options().append(true).open(log).unwrap();
    writeln!(log, "{}", path.rsplit('/').next().unwrap()).unwrap();
}
