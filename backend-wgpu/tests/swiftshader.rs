//! The conformance suite on SwiftShader, a second Vulkan driver that shares nothing with lavapipe.

use std::io::Write as _;
use std::process::Command;

use tripod_backend_wgpu::Wgpu;
use tripod_conformance::{Case, Outcome, cases};
use tripod_core::Device;
use tripod_core::backend::Backend as _;

#[test]
#[ignore = "it takes minutes, so `scripts/full-check devices` runs it"]
fn conforms() {
    let Some(driver) = std::env::var_os("TRIPOD_SWIFTSHADER") else {
        let message = "SKIPPED: the conformance suite on SwiftShader; see scripts/install-tools\n";
        assert!(std::env::var_os("TRIPOD_NO_SKIP").is_none(), "{message}");
        // The harness would capture `eprintln!`.
        return std::io::stderr().write_all(message.as_bytes()).unwrap();
    };
    // The loader reads its variables when it starts, so the test runs again in a child.
    if std::env::var_os("VK_DRIVER_FILES").as_ref() != Some(&driver) {
        let mut child = Command::new(std::env::current_exe().unwrap());
        child
            .arg("--ignored")
            .env("VK_DRIVER_FILES", &driver)
            .env("VK_ICD_FILENAMES", &driver);
        return assert!(child.status().unwrap().success());
    }
    // Its time goes to compiling, which takes one core. So two devices each run every other case.
    let devices = [(); 2].map(|()| Device::new(Wgpu::new().open(None).unwrap()));
    std::thread::scope(|scope| {
        for (first, device) in devices.iter().enumerate() {
            let quick = cases().iter().filter(|it| it.is_quick());
            scope.spawn(move || assert_pass(device, quick.skip(first).step_by(2)));
        }
    });
}

fn assert_pass<'a>(device: &Device, cases: impl Iterator<Item = &'a Case>) {
    assert!(
        device.info().description.contains("SwiftShader"),
        "{device}"
    );
    // It lacks float atomics, every width but 32 bits, cooperative matrices and large workgroups. Any
    // other skip is a failure.
    let lacked = [
        "`f16`",
        "`f32_atomics`",
        "`f64`",
        "`i64`",
        "`i16`",
        "`cooperative_matrix`",
        "needs 1024 invocations",
    ];
    let is_expected = |reason: &str| lacked.iter().any(|it| reason.contains(it));
    let failures = cases.filter_map(|case| match case.run(device) {
        Outcome::Passed => None,
        Outcome::Skipped(reason) if is_expected(&reason) => None,
        other => Some(format!("{}: {other:?}", case.name())),
    });
    let failures = Vec::from_iter(failures);
    assert!(failures.is_empty(), "{failures:#?}");
}
