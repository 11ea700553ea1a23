//! What a device says about itself.

use std::fmt;

use crate::{Capability, Scalar, TileShape};

/// A device's identity, limits and capabilities.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// The name that opens this device, such as `cpu` or `wgpu:0`.
    pub name: String,
    /// The hardware and its driver, for people.
    pub description: String,
    /// What does the work.
    pub kind: DeviceKind,
    /// The most that it takes.
    pub limits: Limits,
    /// What it can do that not every device can.
    pub capabilities: Capabilities,
    /// The shapes of cooperative matrix that kernels may use, the best first. There is none without
    /// [`Capabilities::cooperative_matrix`].
    pub cooperative_matrices: Vec<CooperativeMatrix>,
    /// The ways in which its driver is known to be wrong. Opening the device warns of each.
    pub defects: Vec<Defect>,
    /// The same, for faults that [`Defect`] has no variant for.
    pub declared_defects: Vec<DeclaredDefect>,
}

impl DeviceInfo {
    /// A device with WebGPU's default limits, no capabilities and no defects. A backend then sets
    /// the fields that differ.
    ///
    /// ```
    /// let mut info = tripod::DeviceInfo::new("mine", "my accelerator", tripod::DeviceKind::Gpu);
    /// info.limits.workgroup_invocations = 1024;
    /// info.capabilities.f16 = true;
    /// ```
    pub fn new(name: impl Into<String>, description: impl Into<String>, kind: DeviceKind) -> Self {
        Self {
            name: name.into(),
            description: description.into(),
            kind,
            limits: Limits::default(),
            capabilities: Capabilities::default(),
            cooperative_matrices: Vec::new(),
            defects: Vec::new(),
            declared_defects: Vec::new(),
        }
    }
}

impl fmt::Display for DeviceInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({}: {})", self.name, self.kind, self.description)
    }
}

/// What does a device's work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DeviceKind {
    /// This machine's processor.
    Cpu,
    /// A real GPU.
    Gpu,
    /// A GPU driver that runs on the processor, such as lavapipe.
    Software,
    /// A stand-in for a GPU, for tests.
    Simulated,
}

impl fmt::Display for DeviceKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Cpu => "cpu",
            Self::Gpu => "gpu",
            Self::Software => "software",
            Self::Simulated => "simulated",
        })
    }
}

/// The most that a device takes. The default is WebGPU's, which nearly every device meets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// Bytes in one buffer.
    pub buffer_bytes: u64,
    /// Bytes bound to one storage binding. On wgpu it is under 2 GiB, or 4 GiB with Metal.
    pub storage_binding_bytes: u64,
    /// Bytes in one uniform binding.
    pub uniform_binding_bytes: u64,
    /// Bytes in a kernel's `var<immediate>`.
    pub immediate_bytes: u64,
    /// Storage bindings in one kernel.
    pub storage_bindings: u32,
    /// Uniform bindings in one kernel.
    pub uniform_bindings: u32,
    /// Storage and uniform bindings together in one kernel. Metal takes 29.
    pub bindings: u32,
    /// One more than the highest `@group`.
    pub bind_groups: u32,
    /// Invocations along each axis of a workgroup.
    pub workgroup_size: [u32; 3],
    /// Invocations in a workgroup.
    pub workgroup_invocations: u32,
    /// Bytes of `var<workgroup>` memory.
    pub workgroup_bytes: u64,
    /// Workgroups along each axis that the device takes at once. A larger grid is launched in
    /// parts, with its built-in ids still right, and takes one more uniform binding.
    pub workgroups: [u32; 3],
    /// The [`crate::Launch::cost`] that is submitted at once, where a watchdog stops long work.
    pub launch_cost: u64,
    /// The 32-bit registers of one invocation. A kernel that needs more still runs, but slowly.
    /// Where the driver does not say, it is 128.
    pub registers: u32,
    /// The processors among which workgroups are shared out, for choosing a grid that fills them.
    /// Where the driver does not say, it is 64. So it is on the CPU, whose results must not depend
    /// on its threads.
    pub multiprocessors: u32,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            buffer_bytes: 256 << 20,
            storage_binding_bytes: 128 << 20,
            uniform_binding_bytes: 64 << 10,
            immediate_bytes: 64,
            storage_bindings: 8,
            uniform_bindings: 12,
            bindings: u32::MAX,
            bind_groups: 4,
            workgroup_size: [256, 256, 64],
            workgroup_invocations: 256,
            workgroup_bytes: 16 << 10,
            workgroups: [65_535; 3],
            launch_cost: u64::MAX,
            registers: 128,
            multiprocessors: 64,
        }
    }
}

/// What a device can do that not every device can.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Capabilities {
    /// Work goes on after the call that queued it returns, so the host can do something else.
    pub asynchronous: bool,
    /// Different streams run at the same time, so a transfer on one overlaps kernels on another.
    pub concurrent_streams: bool,
    /// Events are timed by the clock of whatever does the work. Otherwise recording one waits for
    /// the device, and reads the host's clock.
    pub device_timing: bool,
    /// Buffers take the host's memory, and do not have their own.
    pub host_memory: bool,
    /// With an index out of range, a read gives zero and a write is dropped. Otherwise either may
    /// use another part of the same variable, as WGSL allows.
    pub checked_indexes: bool,
    /// Infinities and NaNs arise and spread as in IEEE 754. Otherwise arithmetic that meets or
    /// makes one may give any value, as WGSL allows.
    pub non_finite_floats: bool,
    /// A race, an index out of range or an endless loop is [`crate::Error::KernelBug`].
    pub finds_bugs: bool,
    /// Kernels may use the type `f16`.
    pub f16: bool,
    /// Kernels may add to an `atomic<f32>` in storage, and load, store or exchange it.
    pub f32_atomics: bool,
    /// Kernels may use the subgroup and quad built-ins. The size can differ from kernel to kernel.
    pub subgroups: bool,
    /// Kernels may use the type `f64`.
    pub f64: bool,
    /// Kernels may use the types `i64` and `u64`.
    pub i64: bool,
    /// Kernels may use every operation on `atomic<i64>` and `atomic<u64>`, in storage and in
    /// workgroup memory.
    pub i64_atomics: bool,
    /// Kernels may use the types `i16` and `u16`.
    pub i16: bool,
    /// Kernels may use the shapes in [`DeviceInfo::cooperative_matrices`].
    pub cooperative_matrix: bool,
    /// In a kernel with `enable tripod_tf32;`, products of 16 by 16 `f32` matrices round their factors
    /// to 11 significant bits, and run on tensor cores.
    pub tf32: bool,
}

impl Capabilities {
    /// Whether kernels that require `capability` load.
    pub fn has(&self, capability: Capability) -> bool {
        match capability {
            Capability::F16 => self.f16,
            Capability::F32Atomics => self.f32_atomics,
            Capability::Subgroups => self.subgroups,
            Capability::F64 => self.f64,
            Capability::I64 => self.i64,
            Capability::I64Atomics => self.i64_atomics,
            Capability::I16 => self.i16,
            Capability::CooperativeMatrix => self.cooperative_matrix,
            _ => false,
        }
    }
}

/// A shape of `coopMultiplyAdd` that a device has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[doc(alias = "tensor cores")]
pub struct CooperativeMatrix {
    /// The rows and the columns of each matrix: 8 or 16.
    pub size: u32,
    /// The numbers of the two factors, whose roles are `A` and `B`.
    pub input: Scalar,
    /// Those of the sum, whose role is `C`.
    pub accumulator: Scalar,
    /// Whether the device has instructions for it. Otherwise it is slower than an ordinary kernel.
    pub accelerated: bool,
}

impl CooperativeMatrix {
    /// For a backend to list.
    pub const fn new(size: u32, input: Scalar, accumulator: Scalar, accelerated: bool) -> Self {
        Self {
            size,
            input,
            accumulator,
            accelerated,
        }
    }

    /// For Tripod's own backends: every shape that WGSL can name, the best first, in plain arithmetic.
    #[doc(hidden)]
    pub fn all() -> Vec<Self> {
        use Scalar::{F16, F32};
        let types = [(F16, F32), (F16, F16), (F32, F32)];
        let of_size = |size| types.map(|(input, sum)| Self::new(size, input, sum, false));
        [16, 8].map(of_size).concat()
    }

    pub(crate) fn serves(&self, needed: TileShape) -> bool {
        needed.size == self.size
            && needed.input.is_none_or(|it| it == self.input)
            && needed.accumulator.is_none_or(|it| it == self.accumulator)
    }
}

/// Such as `16x16 f16 into f32`.
impl fmt::Display for CooperativeMatrix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shape = TileShape {
            size: self.size,
            input: Some(self.input),
            accumulator: Some(self.accumulator),
        };
        shape.fmt(f)
    }
}

/// A known fault of a driver, which Tripod can detect but not repair.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Defect {
    /// Loops silently end after 65,535 iterations in all.
    LongLoopsEndEarly,
    /// `num_subgroups` leaves out a last subgroup that is not full.
    PartialSubgroupIsNotCounted,
}

impl Defect {
    /// A name for scripts to match, such as `long_loops_end_early`.
    pub fn name(self) -> &'static str {
        match self {
            Self::LongLoopsEndEarly => "long_loops_end_early",
            Self::PartialSubgroupIsNotCounted => "partial_subgroup_is_not_counted",
        }
    }
}

impl fmt::Display for Defect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::PartialSubgroupIsNotCounted => {
                "this driver's `num_subgroups` leaves out a last subgroup that is not full; install \
                 lavapipe from Mesa 26 or later, or use `cpu`"
            }
            Self::LongLoopsEndEarly => {
                "this driver silently ends a kernel's loops after 65,535 iterations in all, which \
                 gives wrong results; install lavapipe from Mesa 25 or later, or use `cpu`"
            }
        })
    }
}

/// A known fault that a backend describes itself. It is warned of and listed like a [`Defect`].
///
/// ```
/// use tripod::{DeclaredDefect, DeviceInfo, DeviceKind};
///
/// let mut info = DeviceInfo::new("mine", "my accelerator", DeviceKind::Gpu);
/// info.declared_defects.push(DeclaredDefect::new(
///     "halves_round_up",
///     "this firmware's `round` takes halves up, and not to even; install version 2, or use `cpu`",
///     &["arithmetic/f32_round.*"],
/// ));
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct DeclaredDefect {
    /// A name for scripts to match, in snake case.
    pub name: String,
    /// What goes wrong, and what to do about it.
    pub message: String,
    /// The names of the conformance cases that it breaks, in which `*` stands for any text. The suite
    /// reports those as skipped. It fails if one passes, or if a pattern matches no case.
    pub cases: Vec<String>,
}

impl DeclaredDefect {
    /// For a backend to list. `cases` is empty if the suite does not notice the fault.
    pub fn new(name: impl Into<String>, message: impl Into<String>, cases: &[&str]) -> Self {
        Self {
            name: name.into(),
            message: message.into(),
            cases: cases.iter().map(|&it| it.to_owned()).collect(),
        }
    }
}

/// Its message.
impl fmt::Display for DeclaredDefect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

/// How a device runs a kernel.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Execution {
    /// As machine code, from `kernels!` or from the device's driver.
    Native,
    /// In the CPU's interpreter, for the reason given.
    Interpreted(String),
    /// By the kernel's host routine, which gives the same answers and divides the work itself.
    #[doc(alias = "host routine")]
    Twin,
}

impl fmt::Display for Execution {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Native => f.write_str("native"),
            Self::Twin => f.write_str("by a host routine"),
            Self::Interpreted(reason) => write!(f, "interpreted, because {reason}"),
        }
    }
}
