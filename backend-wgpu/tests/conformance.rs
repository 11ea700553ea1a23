//! The conformance suite, on the best adapter.

use std::io::Write as _;

use tripod_backend_wgpu::Wgpu;
use tripod_core::backend::Backend as _;
use tripod_core::{Device, Error};

#[test]
fn conforms() {
    match Wgpu::new().open(None) {
        Ok(device) => tripod_conformance::assert_conforms(&Device::new(device)),
        Err(error @ Error::Unavailable { .. }) => {
            let message = format!("SKIPPED: the conformance suite on wgpu, because {error}\n");
            assert!(std::env::var_os("TRIPOD_NO_SKIP").is_none(), "{message}");
            // The harness would capture `eprintln!`.
            std::io::stderr().write_all(message.as_bytes()).unwrap();
        }
        Err(error) => panic!("{error}"),
    }
}
