//! Which cases a device's known defects excuse.

use tripod::{Defect, DeviceInfo, Error};

use crate::case::Group;
use crate::check::{Check, Stop, ensure};
use crate::rig::Rig;

/// A defect that should break a case.
pub(crate) struct Excuse {
    pub(crate) name: String,
    pub(crate) message: String,
    is_declared: bool,
}

impl Excuse {
    /// `broken_by` is the defect that the case itself names.
    pub(crate) fn find(info: &DeviceInfo, case: &str, broken_by: Option<Defect>) -> Option<Self> {
        if let Some(defect) = broken_by.filter(|it| info.defects.contains(it)) {
            return Some(Self {
                name: defect.name().to_owned(),
                message: defect.to_string(),
                is_declared: false,
            });
        }
        let mut declared = info.declared_defects.iter();
        let defect = declared.find(|it| it.cases.iter().any(|pattern| matches(pattern, case)))?;
        Some(Self {
            name: defect.name.clone(),
            message: defect.message.clone(),
            is_declared: true,
        })
    }

    /// Tripod's own defects give only wrong values, but a backend's may be a compiler that refuses a
    /// valid kernel. Nothing excuses a lost device, on which no later case can run.
    pub(crate) fn covers(&self, stop: &Stop) -> bool {
        match stop {
            Stop::Wrong(_) => true,
            Stop::Error(Error::DeviceLost { .. }) | Stop::Skip(_) => false,
            Stop::Error(_) => self.is_declared,
        }
    }
}

/// Whether `pattern`, in which `*` stands for any text, is the whole of `name`.
fn matches(pattern: &str, name: &str) -> bool {
    let Some((front, last)) = pattern.rsplit_once('*') else {
        return pattern == name;
    };
    let mut parts = front.split('*');
    let rest = name.strip_prefix(parts.next().unwrap_or_default());
    let rest = parts.fold(rest, |rest, part| Some(rest?.split_once(part)?.1));
    rest.is_some_and(|rest| rest.ends_with(last))
}

pub(crate) fn add(group: &mut Group) {
    group.plain("declared_defects_name_cases", declared_defects_name_cases);
}

fn declared_defects_name_cases(rig: &Rig) -> Check {
    let mut problems = Vec::new();
    for defect in &rig.device.info().declared_defects {
        for pattern in &defect.cases {
            let is_left_out = !cfg!(feature = "tensor") && pattern.starts_with("tensor/");
            if !is_left_out && !crate::cases().iter().any(|it| matches(pattern, it.name())) {
                let name = &defect.name;
                problems.push(format!(
                    "`{pattern}` of the defect `{name}` matches no case"
                ));
            }
        }
    }
    ensure!(
        problems.is_empty(),
        "{}; write a case's whole name, or use `*`, as in `control/long_loops.*`",
        problems.join(", and ")
    );
    Ok(())
}
