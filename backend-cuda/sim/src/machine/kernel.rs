//! A decoded kernel.

use super::collective::Collective;
use super::lanes::{Compute, Guard, Mask, Register, Row};
use super::layout::Layout;
use super::types::{Space, Type};

pub const STATIC_SHARED_LIMIT: usize = 48 << 10;

/// What an atomic leaves in memory, given what was there and its operands.
pub type Update = Box<dyn Fn(u64, [u64; 2]) -> u64 + Send + Sync>;

/// Computes registers from registers, across a whole warp.
pub type WarpCompute = Box<dyn Fn(&mut [Row]) + Send + Sync>;

#[derive(Default)]
pub struct Kernel {
    pub name: String,
    pub target: u32,
    pub required_threads: Option<[u32; 3]>,
    pub max_threads: Option<[u32; 3]>,
    pub steps: Vec<Step>,
    /// What each register starts as: a literal's value, or poison.
    pub initial_registers: Vec<u64>,
    pub specials: Vec<(Register, Special)>,
    pub parameters: Layout,
    pub shared: Layout,
    pub local: Layout,
    pub constants: Layout,
    pub constant_bytes: Vec<u8>,
}

pub struct Step {
    pub guard: Option<Guard>,
    pub line: u32,
    pub operation: Operation,
}

pub enum Operation {
    Compute(Compute),
    /// Each destination comes with the mask of its width.
    Load(Access, Vec<(Register, u64)>),
    Store(Access, Vec<Register>),
    Atomic(Access, Register, [Register; 2], Update),
    Branch(usize),
    /// Waits for the lanes that the register names.
    Collective(Register, Collective),
    /// Waits for all 32 lanes.
    Matrix(Matrix),
    Barrier,
    Exit,
    Trap,
}

pub enum Matrix {
    Load(MatrixLoad),
    Multiply(WarpCompute),
}

/// `ldmatrix`: each eight lanes name the rows of an 8 by 8 matrix of 16-bit elements.
pub struct MatrixLoad {
    pub access: Access,
    /// The lanes whose addresses must be valid.
    pub addressing_lanes: Mask,
    pub transpose: bool,
    /// One for each matrix.
    pub destinations: Vec<Register>,
}

#[derive(Clone, Copy)]
pub struct Access {
    pub space: Space,
    pub ty: Type,
    pub base: Register,
    pub offset: u64,
}

/// A read-only register that tells a thread where it is. Some have an axis.
#[derive(Clone, Copy)]
pub enum Special {
    Thread(usize),
    BlockSize(usize),
    Block(usize),
    GridSize(usize),
    Warp,
    OfLane(fn(u32) -> u32),
    DynamicShared,
}

impl Special {
    pub fn named(name: &str) -> Option<Self> {
        let (name, axis) = name.split_once('.').unwrap_or((name, ""));
        let index = ["x", "y", "z"].iter().position(|&known| known == axis);
        Some(match (name, axis) {
            ("%tid", _) => Self::Thread(index?),
            ("%ntid", _) => Self::BlockSize(index?),
            ("%ctaid", _) => Self::Block(index?),
            ("%nctaid", _) => Self::GridSize(index?),
            ("%warpid", "") => Self::Warp,
            ("%laneid", "") => Self::OfLane(|lane| lane),
            ("%lanemask_eq", "") => Self::OfLane(|lane| 1 << lane),
            ("%lanemask_lt", "") => Self::OfLane(|lane| !(!0 << lane)),
            ("%lanemask_le", "") => Self::OfLane(|lane| !(!1 << lane)),
            ("%lanemask_ge", "") => Self::OfLane(|lane| !0 << lane),
            ("%lanemask_gt", "") => Self::OfLane(|lane| !1 << lane),
            ("%dynamic_smem_size", "") => Self::DynamicShared,
            _ => return None,
        })
    }
}
