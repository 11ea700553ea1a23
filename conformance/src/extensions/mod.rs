//! The parts of WGSL that a device may lack. One that does must refuse the kernel by name.

mod cooperative_matrices;
mod float16;
mod float_atomics;
mod immediates;
mod subgroups;

use tripod::{Capabilities, Kernel};

use crate::case::Group;
use crate::check::{Check, refused};
use crate::contract::proxy::Proxy;
use crate::rig::Rig;

pub(crate) fn add(group: &mut Group) {
    immediates::add(group);
    float_atomics::add(group);
    subgroups::add(group);
    float16::add(group);
    cooperative_matrices::add(group);
}

/// Checks that `kernel` is refused by a device with no capabilities, for want of this one.
pub(crate) fn refused_without(rig: &Rig, kernel: &Kernel, capability: &str) -> Check {
    let (_, rig) = Proxy::with_info(rig, |info| info.capabilities = Capabilities::default())?;
    let (name, device) = (kernel.name(), rig.device.name());
    let message = format!(
        "kernel `{name}` needs the capability `{capability}`, which {device} does not have; use \
         another device, such as `cpu`"
    );
    refused(rig.device.load(kernel), &message)
}
