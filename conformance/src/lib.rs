//! The cases that define a Tripod backend. A new one joins with one line:
//!
//! ```
//! # let device = tripod::open("cpu")?;
//! tripod_conformance::assert_conforms(&device);
//! # Ok::<(), tripod::Error>(())
//! ```
//!
//! - A case never asks which backend it is on, only for limits, capabilities and defects.
//! - Expected values come from plain Rust and ndarray, never from another backend. Floats are held
//!   to the accuracy that WGSL states. Seeds are fixed.
//! - Outputs are poisoned first, and a kernel's buffers lie between guard words.
//! - A case with a kernel appears twice: `group/case.built` takes it from `kernels!`, and
//!   `group/case.source` compiles the same WGSL at run time.
//! - The feature `tensor` adds the operations of `tripod-tensor`, as the group `tensor`.

mod algorithms;
mod arithmetic;
mod atomics;
mod barriers;
mod case;
mod check;
mod checking;
mod contract;
mod control;
mod defects;
#[doc(hidden)]
pub mod differential;
mod extensions;
mod guarded;
mod ids;
mod indexes;
mod language;
mod layout;
mod random;
mod rig;
mod shortcuts;
mod table;
#[cfg(feature = "tensor")]
mod tensor;
mod typed;
mod widths;

use std::io::Write as _;
use std::sync::LazyLock;

use tripod::Device;

use case::Group;
pub use case::{Case, Outcome};

/// Every case, with those of a group next to each other.
///
/// ```
/// use tripod_conformance::{Outcome, cases};
///
/// let device = tripod::open("cpu")?;
/// for case in cases().iter().filter(|case| case.group() == "atomics") {
///     assert_eq!(case.run(&device), Outcome::Passed, "{}", case.name());
/// }
/// # Ok::<(), tripod::Error>(())
/// ```
pub fn cases() -> &'static [Case] {
    static CASES: LazyLock<Vec<Case>> = LazyLock::new(|| {
        let groups = [
            Group::build("contract", contract::add),
            Group::build("contract", defects::add),
            Group::build("arithmetic", arithmetic::add),
            Group::build("layout", layout::add),
            Group::build("control", control::add),
            Group::build("language", language::add),
            Group::build("barriers", barriers::add),
            Group::build("atomics", atomics::add),
            Group::build("ids", ids::add),
            Group::build("indexes", indexes::add),
            Group::build("shortcuts", shortcuts::add),
            Group::build("algorithms", algorithms::add),
            Group::build("extensions", extensions::add),
            Group::build("widths", widths::add),
            Group::build("typed", typed::add),
            Group::build("checking", checking::add),
            #[cfg(feature = "tensor")]
            Group::build("tensor", tensor::add),
        ];
        groups.into_iter().flatten().collect()
    });
    &CASES
}

/// Runs every [quick](Case::is_quick) case, for a test. Each one that is skipped is named on standard
/// error.
///
/// # Panics
///
/// If a case fails, or if one is skipped while the environment variable `TRIPOD_NO_SKIP` is set.
#[track_caller]
pub fn assert_conforms(device: &Device) {
    let may_skip = std::env::var_os("TRIPOD_NO_SKIP").is_none();
    let (quick, mut failures) = (|| cases().iter().filter(|it| it.is_quick()), Vec::new());
    for case in quick() {
        let name = case.name();
        match case.run(device) {
            Outcome::Passed => {}
            Outcome::Failed(reason) => failures.push(format!("{name}: {reason}")),
            Outcome::Skipped(reason) if may_skip => {
                // The test harness would capture `eprintln!`.
                let line = format!("SKIPPED: {name} on {}: {reason}\n", device.name());
                let _ = std::io::stderr().write_all(line.as_bytes());
            }
            Outcome::Skipped(reason) => {
                failures.push(format!(
                    "{name}: TRIPOD_NO_SKIP is set, and it was skipped: {reason}"
                ));
            }
        }
    }
    assert!(
        failures.is_empty(),
        "{device} fails {} of {} cases:\n  {}",
        failures.len(),
        quick().count(),
        failures.join("\n  ")
    );
}
