//! What the doctor and the command's other reports say of backends and devices.

use serde::{Deserialize, Serialize};
use tripod::{DeviceInfo, Error, Options};

/// A fault that a device's driver is known to have.
#[derive(Deserialize, Serialize)]
pub struct Defect {
    /// Its name in JSON.
    pub name: String,
    /// What goes wrong.
    pub message: String,
}

impl Defect {
    /// Those that Tripod knows, and then those that the backend declares.
    pub fn all_of(info: &DeviceInfo) -> Vec<Self> {
        let described = info.defects.iter().map(|defect| Self {
            name: defect.name().to_owned(),
            message: defect.to_string(),
        });
        let declared = info.declared_defects.iter().map(|defect| Self {
            name: defect.name.clone(),
            message: defect.message.clone(),
        });
        described.chain(declared).collect()
    }
}

/// Tripod's own backends, whether or not this build has them, and then those from outside. It loads
/// no driver.
pub fn backends(options: &Options) -> Vec<String> {
    let mut names = Vec::from(["cpu", "cuda", "wgpu"].map(str::to_owned));
    // No backend has an empty name, so the error lists them all.
    if let Err(Error::UnknownDevice { mut available, .. }) = options.devices_of("") {
        available.retain(|it| !names.contains(it));
        names.append(&mut available);
    }
    names
}
