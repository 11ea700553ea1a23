//! Cooperative matrices, or tiles, as a few ordinary values in each lane of a subgroup of 32.
//!
//! A tile is cut into blocks of 8 by 8, listed column by column. In each block, lane `4 * g + t` holds
//! a *pair*: columns `2 * t` and `2 * t + 1` of row `g`. The right operand of a product has rows and
//! columns swapped within a block. A pair of `f32` is two values, and a pair of `f16` is one word.
//! This is the layout of NVIDIA's `mma.sync`.

use std::fmt;

use super::{Builder, Type, Value};

/// The lanes that share a tile. A kernel with tiles has subgroups of this size.
pub const TILE_LANES: u32 = 32;

/// The rows, and the columns, of a block.
pub(crate) const BLOCK: u32 = 8;

/// The type of a square tile.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tile {
    /// Its rows: 8 or 16.
    pub size: u32,
    /// `F16` or `F32`.
    pub scalar: Type,
}

/// How a tile lies in an array. Its *lines* are its rows, or else its columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TileAccess {
    /// What is moved.
    pub tile: Tile,
    /// Whether the lines are columns.
    pub is_column_major: bool,
    /// Whether a pair lies across two lines, and not along one.
    pub is_transposed: bool,
    /// The scalars in each element of the array: 1, 2 or 4.
    pub scalars: u32,
    /// The elements in the array, or `None` for a run-time array.
    pub length: Option<u32>,
    /// Whether the `bounds` pass has proved that the whole tile is in the array.
    pub is_in_range: bool,
}

/// The types in `a * b + c`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TileProduct {
    /// That of `a` and `b`.
    pub input: Tile,
    /// That of `c` and the result.
    pub accumulator: Tile,
    /// Whether inputs of `f32` may be rounded to TF32.
    pub allows_tf32: bool,
}

/// What all the lanes of a subgroup do together. A load or a store has the address of its array.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TileOp {
    /// The operands are the index of the first element, and the elements from one line to the next.
    /// Each element is checked as in an ordinary access.
    Load(TileAccess),
    /// The same operands, and then the tile.
    Store(TileAccess),
    /// The operands are the three tiles.
    MultiplyAdd(TileProduct),
    /// PTX's `ldmatrix`. Its address is the line of a block that this lane names, which is aligned to
    /// 16 bytes. Only the indexes that lead to the array, which all lanes share, may need a check.
    LoadBlocks(TileAccess),
    /// PTX's `mma.sync` for a result of 16 by 8, with its operands.
    Mma {
        /// The length of each sum.
        depth: u32,
        /// `F32` is rounded to TF32.
        input: Type,
        /// The type of the sums.
        accumulator: Type,
    },
}

impl Tile {
    /// The blocks along one side.
    pub(crate) fn side(self) -> u32 {
        self.size / BLOCK
    }

    /// The types of the values that a lane holds.
    pub(crate) fn types(self) -> Vec<Type> {
        let blocks = self.side().pow(2) as usize;
        match self.scalar {
            Type::F16 => vec![Type::I32; blocks],
            ty => vec![ty; 2 * blocks],
        }
    }

    /// The numbers in a lane's values.
    pub(crate) fn unpack(self, b: &mut Builder, values: &[Value]) -> Vec<Value> {
        let each = values.iter().flat_map(|&it| match self.scalar {
            Type::F16 => b.split(it, Type::F16),
            _ => vec![it],
        });
        each.collect()
    }

    /// The reverse of [`Self::unpack`].
    pub(crate) fn pack(self, b: &mut Builder, numbers: &[Value]) -> Vec<Value> {
        match self.scalar {
            Type::F16 => numbers.chunks(2).map(|it| b.join(it, Type::I32)).collect(),
            _ => numbers.to_vec(),
        }
    }
}

impl TileAccess {
    /// The elements of the array that one line takes.
    pub(crate) fn line(self) -> u32 {
        self.tile.size / self.scalars
    }
}

impl TileProduct {
    /// The values of `a`, `b` and `c`.
    pub(crate) fn operands(self, all: &[Value]) -> [&[Value]; 3] {
        let count = self.input.types().len();
        [&all[..count], &all[count..2 * count], &all[2 * count..]]
    }
}

impl TileOp {
    /// The types of its results.
    pub(crate) fn results(self) -> Vec<Type> {
        match self {
            Self::Load(access) | Self::LoadBlocks(access) => access.tile.types(),
            Self::Store(_) => Vec::new(),
            Self::MultiplyAdd(product) => product.accumulator.types(),
            Self::Mma { accumulator, .. } => {
                let (size, scalar) = (BLOCK, accumulator);
                Tile { size, scalar }.types().repeat(2)
            }
        }
    }

    /// The types of its operands.
    pub(crate) fn operands(self) -> Vec<Type> {
        let place = vec![Type::I32; 2];
        match self {
            Self::Load(_) => place,
            Self::Store(access) => [place, access.tile.types()].concat(),
            Self::MultiplyAdd(it) => [it.input.types().repeat(2), self.results()].concat(),
            Self::LoadBlocks(_) => Vec::new(),
            Self::Mma { depth, input, .. } => {
                let (size, scalar) = (BLOCK, input);
                let blocks = 3 * (depth / BLOCK) as usize;
                [Tile { size, scalar }.types().repeat(blocks), self.results()].concat()
            }
        }
    }
}

impl fmt::Display for TileOp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, access) = match *self {
            Self::Load(access) => ("load_tile", access),
            Self::Store(access) => ("store_tile", access),
            Self::LoadBlocks(access) => ("load_blocks", access),
            Self::MultiplyAdd(TileProduct { input, .. }) => {
                return write!(f, "multiply_tiles {0}x{0} {1}", input.size, input.scalar);
            }
            Self::Mma { depth, input, .. } => return write!(f, "mma 16x8x{depth} {input}"),
        };
        let Tile { size, scalar } = access.tile;
        let lines = if access.is_column_major {
            "columns"
        } else {
            "rows"
        };
        write!(f, "{name} {size}x{size} {scalar} by {lines}")
    }
}
