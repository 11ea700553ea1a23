//! The parts of WGSL that a device may lack. One that does must refuse the kernel by name.

mod float_atomics;
mod halves;
mod immediates;
mod subgroups;

use tripod::{Capability, Kernel};

use crate::case::Group;
use crate::check::{Check, Stop, ensure, refused};
use crate::rig::Rig;

pub(crate) fn add(group: &mut Group) {
    immediates::add(group);
    float_atomics::add(group);
    subgroups::add(group);
    halves::add(group);
}

/// Goes on if the device has `capability`, which `kernel` needs, and skips once it has refused it.
fn require(rig: &Rig, kernel: &Kernel, capability: Capability) -> Check {
    let (name, device) = (kernel.name(), rig.device.name());
    let requires = &kernel.interface().requires;
    ensure!(requires == &[capability], "`{name}` requires {requires:?}");
    if rig.device.info().capabilities.has(capability) {
        return Ok(());
    }
    let message = format!(
        "kernel `{name}` needs the capability `{capability}`, which {device} does not have; use \
         another device, such as `cpu`"
    );
    refused(rig.device.load(kernel), &message)?;
    Err(Stop::Skip(format!(
        "it lacks the capability `{capability}`"
    )))
}
