//! Opens a device from a name, or from a list of names.

use crate::raw::{self, Backend};
use crate::{Device, DeviceKind, Error, Result};

/// Opens the first device of a comma-separated list that opens, and warns of those passed over.
///
/// Only the backends that are tried are touched. `absent` pairs the name of each backend that was
/// left out of the build with how to get it.
#[doc(hidden)]
pub fn open(names: &str, backends: &[&dyn Backend], absent: &[(&str, &str)]) -> Result<Device> {
    let available = || {
        backends
            .iter()
            .map(|it| it.name().to_owned())
            .collect::<Vec<_>>()
    };
    let unknown = |name: &str| Error::UnknownDevice {
        name: name.to_owned(),
        available: available(),
    };
    let tidy = names.split_whitespace().collect::<String>().to_lowercase();

    // The whole list is read first, so that a typo is reported even if an earlier choice works.
    let mut choices = Vec::new();
    for name in tidy.split(',').filter(|name| !name.is_empty()) {
        let (family, variant) = name
            .split_once(':')
            .map_or((name, None), |(a, b)| (a, Some(b)));
        let present = backends.iter().find(|backend| backend.name() == family);
        choices.push(
            match (present, absent.iter().find(|(name, _)| *name == family)) {
                (Some(backend), _) => Ok((backend, variant)),
                (None, Some((_, remedy))) => Err(Error::Unavailable {
                    device: name.to_owned(),
                    reason: format!("{remedy}; available: {}", available().join(", ")),
                }),
                (None, None) => return Err(unknown(name)),
            },
        );
    }

    let mut causes = Vec::new();
    for choice in choices {
        match choice.and_then(|(backend, variant)| backend.open(variant)) {
            Ok(opened) => return Ok(announce(Device::chosen(opened, causes))),
            Err(cause) => causes.push(cause),
        }
    }
    Err(match &causes[..] {
        [] => unknown(names.trim()),
        [only] => only.clone(),
        _ => Error::NoDevice {
            names: tidy,
            causes,
        },
    })
}

/// Warns of what the user of a newly opened device should know.
#[doc(hidden)]
pub fn announce(device: Device) -> Device {
    let info = device.info();
    for cause in device.passed_over() {
        raw::warn(format_args!("using {}, because {cause}", info.name));
    }
    if matches!(info.kind, DeviceKind::Software | DeviceKind::Simulated) {
        let (name, kind, description) = (&info.name, info.kind, &info.description);
        raw::warn(format_args!(
            "{name} is a {kind} device, not a GPU: {description}"
        ));
    }
    for defect in &info.defects {
        raw::warn(format_args!("{}: {defect}", info.name));
    }
    for defect in &info.declared_defects {
        raw::warn(format_args!("{}: {defect}", info.name));
    }
    device
}
