//! What a kernel needs from its caller. These types are re-exported by `tripod`, and are stable.

use std::fmt;

/// The type of the numbers in a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Scalar {
    /// WGSL's `f32`.
    F32,
    /// WGSL's `i32`.
    I32,
    /// WGSL's `u32`.
    U32,
    /// WGSL's `f16`.
    F16,
    /// naga's `f64`.
    F64,
    /// naga's `i64`.
    I64,
    /// naga's `u64`.
    U64,
    /// naga's `i16`.
    I16,
    /// naga's `u16`.
    U16,
}

impl Scalar {
    /// Its size in a buffer.
    pub fn bytes(self) -> u32 {
        match self {
            Self::F16 | Self::I16 | Self::U16 => 2,
            Self::F32 | Self::I32 | Self::U32 => 4,
            Self::F64 | Self::I64 | Self::U64 => 8,
        }
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::F32 => "f32",
            Self::I32 => "i32",
            Self::U32 => "u32",
            Self::F16 => "f16",
            Self::F64 => "f64",
            Self::I64 => "i64",
            Self::U64 => "u64",
            Self::I16 => "i16",
            Self::U16 => "u16",
        })
    }
}

/// How a kernel uses a binding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum BindingKind {
    /// `var<storage, read>`: a buffer that is only read.
    Read,
    /// `var<storage, read_write>`: a buffer that may be written.
    ReadWrite,
    /// `var<uniform>`: a value that is passed with the launch.
    Uniform,
    /// `var<immediate>`: the same, with no `@group` or `@binding`.
    Immediate,
}

impl BindingKind {
    /// Whether it takes a value, and not a buffer.
    pub fn is_value(self) -> bool {
        matches!(self, Self::Uniform | Self::Immediate)
    }
}

/// A part of WGSL that not every device has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Capability {
    /// The type `f16`.
    F16,
    /// `atomic<f32>`.
    F32Atomics,
    /// The subgroup and quad built-ins.
    Subgroups,
    /// The type `f64`.
    F64,
    /// The types `i64` and `u64`.
    I64,
    /// `atomic<i64>` and `atomic<u64>`.
    I64Atomics,
    /// The types `i16` and `u16`.
    I16,
    /// The types `coop_mat8x8` and `coop_mat16x16`.
    CooperativeMatrix,
}

/// The name of its field in a device's `Capabilities`.
impl fmt::Display for Capability {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::F16 => "f16",
            Self::F32Atomics => "f32_atomics",
            Self::Subgroups => "subgroups",
            Self::F64 => "f64",
            Self::I64 => "i64",
            Self::I64Atomics => "i64_atomics",
            Self::I16 => "i16",
            Self::CooperativeMatrix => "cooperative_matrix",
        })
    }
}

/// A shape of cooperative matrix that a kernel needs. A product needs both types, and a matrix alone
/// only that of its role.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TileShape {
    pub size: u32,
    pub input: Option<Scalar>,
    pub accumulator: Option<Scalar>,
}

impl fmt::Display for TileShape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{0}x{0}", self.size)?;
        self.input.iter().try_for_each(|it| write!(f, " {it}"))?;
        (self.accumulator.iter()).try_for_each(|it| write!(f, " into {it}"))
    }
}

/// One `@group @binding` variable that an entry point uses, or its immediate.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Binding {
    /// The variable's name.
    pub name: String,
    /// Its `@group`, or 0 for an immediate.
    pub group: u32,
    /// Its `@binding`, or 0 for an immediate.
    pub binding: u32,
    /// How the kernel uses it.
    pub kind: BindingKind,
    /// Its type, as WGSL spells it.
    pub type_name: String,
    /// The type of its numbers, unless it mixes several.
    pub scalar: Option<Scalar>,
    /// The fewest bytes that it can be bound to. A run-time array needs one element, and
    /// every binding is whole words of 4 bytes.
    pub min_bytes: u64,
    /// The bytes from one element to the next if it is an array, and otherwise `min_bytes`.
    pub element_bytes: u64,
}

impl Binding {
    /// For the code that `kernels!` writes.
    #[doc(hidden)]
    pub fn from_parts(
        name: &str,
        (group, binding): (u32, u32),
        kind: BindingKind,
        type_name: &str,
        scalar: Option<Scalar>,
        (min_bytes, element_bytes): (u64, u64),
    ) -> Self {
        let (name, type_name) = (name.to_owned(), type_name.to_owned());
        Self {
            name,
            group,
            binding,
            kind,
            type_name,
            scalar,
            min_bytes,
            element_bytes,
        }
    }
}

/// An entry point as its caller sees it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Interface {
    /// The entry point's name.
    pub entry: String,
    /// The overrides that were set, keyed as WebGPU keys them: by `@id` where there is one.
    pub overrides: Vec<(String, f64)>,
    /// The bindings that the entry point uses, ordered by group and then by binding. An immediate
    /// comes last.
    pub bindings: Vec<Binding>,
    /// Its `@workgroup_size`.
    pub workgroup_size: [u32; 3],
    /// The bytes of `var<workgroup>` memory that it uses, counted as WebGPU counts them.
    pub workgroup_bytes: u64,
    /// What a device must have to run it.
    pub requires: Vec<Capability>,
    /// The cooperative matrices that a device must have.
    #[doc(hidden)]
    pub tiles: Vec<TileShape>,
}

impl Interface {
    /// For the code that `kernels!` writes.
    #[doc(hidden)]
    pub fn from_parts(
        entry: &str,
        overrides: &[(&str, f64)],
        bindings: Vec<Binding>,
        workgroup_size: [u32; 3],
        workgroup_bytes: u64,
        requires: &[Capability],
        tiles: &[TileShape],
    ) -> Self {
        let overrides = overrides
            .iter()
            .map(|&(key, value)| (key.to_owned(), value))
            .collect();
        Self {
            entry: entry.to_owned(),
            overrides,
            bindings,
            workgroup_size,
            workgroup_bytes,
            requires: requires.to_vec(),
            tiles: tiles.to_vec(),
        }
    }
}
