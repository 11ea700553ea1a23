//! Compiles each kernel when it is first needed, and keeps it.

use std::sync::OnceLock;

use super::elements::{Kind, Operation};
use crate::{Device, Execution, Kernel, Result, Wgsl, host};

/// As in `workgroup.wgsl`.
pub(super) const WIDTH: usize = 256;
pub(super) const TILE: usize = 2048;

/// WGSL files by name, after those that every kernel starts with.
macro_rules! files {
    ($($name:literal),+) => {
        &[
            ("elements.wgsl", include_str!("elements.wgsl")),
            ("workgroup.wgsl", include_str!("workgroup.wgsl")),
            $(($name, include_str!($name))),+
        ]
    };
}

pub(super) use files;

pub(super) type Files = &'static [(&'static str, &'static str)];

type Routine = fn(&host::Context<'_>, Kind, Operation) -> Result<()>;

/// An entry point, with a kernel for each type and operation.
pub(super) struct Family {
    files: Files,
    entry: &'static str,
    routine: Option<(&'static str, Routine)>,
    kernels: [[OnceLock<Kernel>; 3]; 3],
}

impl Family {
    pub const fn new(files: Files, entry: &'static str) -> Self {
        Self {
            files,
            entry,
            routine: None,
            kernels: [const { [const { OnceLock::new() }; 3] }; 3],
        }
    }

    /// The same with a host routine, which does the whole algorithm in one launch. Launch it only
    /// where [`runs_host_routines`] says so.
    pub const fn with_routine(mut self, name: &'static str, routine: Routine) -> Self {
        self.routine = Some((name, routine));
        self
    }

    /// The kernel of an entry point that combines no elements.
    pub fn of(&self, kind: Kind) -> Result<&Kernel> {
        self.combining(kind, Operation::Sum)
    }

    pub fn combining(&self, kind: Kind, operation: Operation) -> Result<&Kernel> {
        let cached = &self.kernels[kind as usize][operation as usize];
        if let Some(kernel) = cached.get() {
            return Ok(kernel);
        }
        let files = self.files.iter();
        let wgsl = files.fold(Wgsl::new(), |wgsl, (name, text)| wgsl.text(name, text));
        let wgsl = wgsl.entry(self.entry).set("KIND", kind as u32);
        let mut kernel = Kernel::from_wgsl(wgsl.set("OPERATION", operation as u32))?;
        if let Some((name, routine)) = self.routine {
            kernel = host::attach(&kernel, name, move |it| routine(it, kind, operation));
        }
        Ok(cached.get_or_init(|| kernel))
    }
}

/// Whether the device says that it runs host routines. An unoptimised build uses them only where
/// there is no JIT, because the WGSL is otherwise faster than they are.
pub(super) fn runs_host_routines(device: &Device) -> Result<bool> {
    // It is never launched. Being small, it costs a GPU little to load.
    static PROBE: Family =
        Family::new(files!("reduce.wgsl"), "reduce").with_routine("probe", |_, _, _| Ok(()));
    static PLAIN: Family = Family::new(files!("reduce.wgsl"), "reduce");
    let execution = |family: &Family| device.load(family.of(Kind::Unsigned)?);
    Ok(execution(&PROBE)? == Execution::Twin
        && !(cfg!(unoptimised) && execution(&PLAIN)? == Execution::Native))
}
