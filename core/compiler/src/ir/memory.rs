//! Memory, and addresses in it.

use super::{AtomicOp, Type, Uniformity, Value, Watch};
use crate::interface::BindingKind;

/// The bytes in a 32-bit word.
pub const WORD: u32 = 4;

/// An index into [`super::Program::memories`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct MemoryId(pub u32);

/// A variable that lives in memory.
#[derive(Clone, Debug)]
pub struct Memory {
    /// Its name in WGSL, or what it is for.
    pub name: String,
    /// Where it lives.
    pub space: Space,
    /// Its size in bytes. For a binding this is the least size.
    pub size: u32,
    /// The offset and stride of the run-time array that it is or ends in.
    pub runtime_array: Option<(u32, u32)>,
    /// The one operation on this binding, if a thread may apply it to a copy of its own and merge
    /// that into the binding at the end.
    pub privatised: Option<AtomicOp>,
    /// Whether each gang has its own share of this private memory, as it must where gangs take
    /// turns between barriers. Otherwise each finishes before the next starts, and reuses it.
    pub per_gang: bool,
    /// Whether this workgroup memory has a binding's layout, as a GPU needs for tiles of `f16`.
    pub is_packed: bool,
}

/// Where a [`Memory`] lives.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Space {
    /// The interface's binding with this index. An immediate counts as a uniform.
    Binding(u32, BindingKind),
    /// A table of words that is part of the program.
    Constant(Vec<u32>),
    /// One copy per workgroup. It starts as zeros, until the `zeroing` pass makes that explicit.
    Workgroup,
    /// One copy per invocation. The program writes it before reading it.
    Private,
    /// One scalar that each invocation carries across a barrier, with its uniformity in a gang.
    Carried(Uniformity),
    /// One scalar that is carried across a barrier, and is the same throughout the workgroup.
    CarriedByWorkgroup,
    /// No memory at all: `cpu:check` is told of each store, and nothing loads from it.
    Watched(Watch),
}

/// A place in memory: `offset + sum(index.value * index.stride)` bytes from its start.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    /// The memory.
    pub memory: MemoryId,
    /// The constant part.
    pub offset: u32,
    /// The parts known only at run time. After vectorisation they are the same in every lane.
    pub indexes: Vec<Index>,
    /// After vectorisation, how the lanes of a gang make the access together.
    pub vector: Option<Box<VectorAccess>>,
}

/// One run-time index of an [`Address`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Index {
    /// A 32-bit integer, compared as unsigned.
    pub value: Value,
    /// The bytes per step.
    pub stride: u32,
    /// The number of elements, or `None` for [`super::Input::ArrayLength`] of the memory.
    pub bound: Option<u32>,
    /// What passes have proved about it.
    pub in_range: InRange,
}

/// Whether an [`Index`] is known to be below its bound. Generated code omits the bounds check of
/// one that is, so a wrong claim is an access out of bounds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum InRange {
    /// It must be checked.
    Unknown,
    /// In each invocation that makes the access.
    WhenReached,
    /// In every lane of every gang, active or not.
    Always,
}

/// The part of an address that differs between the lanes of a gang.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct VectorAccess {
    /// The lanes that make the access. A load may give the others any value.
    pub mask: Value,
    /// How the lanes' places are arranged.
    pub pattern: Pattern,
}

/// How the places of a gang's lanes are arranged. Each is relative to the rest of the address.
///
/// The lanes' copies of a private word lie side by side, so there the rest of the address counts
/// whole vectors.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pattern {
    /// One place for all. If they store different values they race, and the last lane wins.
    Scalar,
    /// Consecutive words, all of them in range. In workgroup memory only the active lanes need be,
    /// so the first lane's index is signed.
    Contiguous,
    /// Consecutive scalars. The index is the first lane's, and each lane's is checked.
    CheckedContiguous(Index),
    /// Places 2 or 4 words apart, which are moved as whole vectors and deinterleaved. The index is
    /// the first lane's and has this step, and each lane's is checked. A store leaves no gaps.
    Interleaved(Index, u32),
    /// Other places at equal distances, each a word or a row. The index is as above, but the mask has
    /// only lanes that are in range.
    Strided(Index, u32),
    /// For a load of words or rows, an index for each lane, which is likely to be close to the others.
    /// If it is, the words are picked from whole vectors. The mask has only lanes that are in range.
    Near(Index),
    /// An index for each lane into a private array, so short that selects beat a gather.
    Selected(Index),
    /// An offset for each lane, counted in scalars. The mask has only lanes that are in range.
    Gather(Value),
    /// The same for neighbouring words, which each lane moves as one row. A load has two or four.
    Rows(Value),
}

impl Memory {
    pub(crate) fn new(name: &str, space: Space, size: u32) -> Self {
        Self {
            name: name.to_owned(),
            space,
            size,
            runtime_array: None,
            privatised: None,
            per_gang: false,
            is_packed: false,
        }
    }

    /// The bytes that a scalar takes in it.
    pub(crate) fn size_of(&self, ty: Type) -> u32 {
        match self.is_packed {
            true => ty.width().div_ceil(8),
            false => self.space.size_of(ty),
        }
    }

    /// How far [`Address::end`] may be. A struct's size can have padding after its run-time array's first
    /// element, which does not follow the last.
    pub(crate) fn reach(&self) -> u64 {
        let array_end = |(offset, stride): (u32, u32)| u64::from(offset) + u64::from(stride);
        self.runtime_array.map_or(self.size.into(), array_end)
    }
}

impl Space {
    /// Whether the memory stays the same throughout a launch.
    pub fn is_read_only(&self) -> bool {
        use BindingKind::{Read, Uniform};
        matches!(self, Self::Binding(_, Read | Uniform) | Self::Constant(_))
    }

    /// Whether each invocation has a copy of its own.
    pub fn is_per_invocation(&self) -> bool {
        matches!(self, Self::Private | Self::Carried(_))
    }

    /// The bytes that a scalar takes here. Outside a binding, a narrow one has a word to itself.
    pub fn size_of(&self, ty: Type) -> u32 {
        match self {
            Self::Binding(..) => ty.width().div_ceil(8),
            _ => ty.width().div_ceil(8).max(WORD),
        }
    }
}

impl Address {
    /// The first byte of `memory`.
    pub fn start_of(memory: MemoryId) -> Self {
        Self {
            memory,
            offset: 0,
            indexes: Vec::new(),
            vector: None,
        }
    }

    /// The place `bytes` further on.
    #[must_use]
    pub fn after(&self, bytes: u32) -> Self {
        Self {
            offset: self.offset + bytes,
            ..self.clone()
        }
    }

    /// Where an access of `bytes` ends when every index is as large as its bound allows. A run-time
    /// array counts as one element.
    pub(crate) fn end(&self, bytes: u32) -> u64 {
        let last =
            |it: &Index| u64::from(it.bound.unwrap_or(1).saturating_sub(1)) * u64::from(it.stride);
        u64::from(self.offset) + u64::from(bytes) + self.indexes.iter().map(last).sum::<u64>()
    }

    /// After vectorisation, how the lanes' places are arranged.
    pub fn pattern(&self) -> Option<Pattern> {
        self.vector.as_ref().map(|it| it.pattern)
    }

    /// Whether it is one place, known at compile time.
    pub fn is_constant(&self) -> bool {
        self.indexes.is_empty() && self.vector.is_none()
    }

    /// Adds an index, as part of the offset if it is a constant that is sure to be in range.
    pub(crate) fn push(&mut self, index: Index) {
        // A run-time array has at least one element.
        let constant = (index.value.as_u32()).filter(|&at| at < index.bound.unwrap_or(1));
        match constant.and_then(|at| self.offset.checked_add(at.checked_mul(index.stride)?)) {
            Some(offset) => self.offset = offset,
            None => self.indexes.push(index),
        }
    }
}

impl Index {
    /// An index of which nothing is known yet.
    pub(crate) fn new(value: Value, stride: u32, bound: Option<u32>) -> Self {
        Self {
            value,
            stride,
            bound,
            in_range: InRange::Unknown,
        }
    }
}

impl Pattern {
    /// Its operand, if it has one.
    pub(super) fn operand_mut(&mut self) -> Option<&mut Value> {
        match self {
            Self::Scalar | Self::Contiguous => None,
            Self::CheckedContiguous(index)
            | Self::Interleaved(index, _)
            | Self::Strided(index, _)
            | Self::Near(index)
            | Self::Selected(index) => Some(&mut index.value),
            Self::Gather(offsets) | Self::Rows(offsets) => Some(offsets),
        }
    }

    /// Its index, if it has one.
    pub fn index(self) -> Option<Index> {
        match self {
            Self::Scalar | Self::Contiguous | Self::Gather(_) | Self::Rows(_) => None,
            Self::CheckedContiguous(index)
            | Self::Interleaved(index, _)
            | Self::Strided(index, _)
            | Self::Near(index)
            | Self::Selected(index) => Some(index),
        }
    }
}
