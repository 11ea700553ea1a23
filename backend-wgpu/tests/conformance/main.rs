//! The conformance suite on the best adapter, and on a device that an application shares.

mod shared;

use std::fmt::Display;
use std::io::Write as _;

use tripod_backend_wgpu::Wgpu;
use tripod_core::backend::Backend as _;
use tripod_core::{Device, Error};

fn skip(what: &str, reason: impl Display) {
    let message = format!("SKIPPED: {what}, because {reason}\n");
    assert!(std::env::var_os("TRIPOD_NO_SKIP").is_none(), "{message}");
    // The harness would capture `eprintln!`.
    std::io::stderr().write_all(message.as_bytes()).unwrap();
}

#[test]
fn conforms() {
    match Wgpu::new().open(None) {
        Ok(device) => tripod_conformance::assert_conforms(&Device::new(device)),
        Err(error @ Error::Unavailable { .. }) => skip("the conformance suite on wgpu", error),
        Err(error) => panic!("{error}"),
    }
}
