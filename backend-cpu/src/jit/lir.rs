//! The low-level IR: blocks of instructions on whole registers, which are virtual until allocation.
//!
//! It is the same for every target. A target says which operations it has, and each of those is one
//! machine instruction or a short fixed sequence.

use tripod_compiler::ir::{Binary, Convert, Type, Unary};

/// A set of registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Class {
    /// A pointer or an integer, with zeros above its width. A boolean is 0 or 1.
    Scalar,
    /// Where there are no mask registers, these hold masks too, as lanes of all ones.
    Vector,
    Mask,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Reg {
    pub(super) class: Class,
    /// An index into [`Function::regs`], or after allocation the machine's number.
    pub(super) id: u32,
}

/// The width of a scalar or of each lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Size {
    S32,
    S64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Base {
    Reg(Reg),
    /// The thread's [`super::frame`].
    Frame,
    /// [`Function::pool`]. It takes no index.
    Pool,
}

/// `base + (index << shift) + offset`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Address {
    pub(super) base: Base,
    /// A scalar, or in a gather or a scatter a vector of signed lanes.
    pub(super) index: Option<Reg>,
    pub(super) shift: u8,
    pub(super) offset: i32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Arg {
    None,
    Reg(Reg),
    Imm(u64),
    Mem(Address),
}

/// A condition on an instruction's first two arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Test {
    /// Of scalar integers.
    Compare(Binary, Size),
    /// Whether a mask has any lane.
    Any,
    /// Whether it has them all. The second argument is a full mask.
    All,
}

/// A rearrangement of two vectors' words within each 16-byte block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Shuffle {
    /// `a0 b0 a1 b1`.
    ZipLow,
    /// `a2 b2 a3 b3`.
    ZipHigh,
    /// `a0 a2 b0 b2`.
    Evens,
    /// `a1 a3 b1 b3`.
    Odds,
}

/// An operation. Its arguments are `a`, `b`, `c` and `d`, and a place in memory comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Op {
    /// Copies a register, or sets one to a constant from its home.
    Move,
    /// The IR's operation on scalars, lanes or masks. A divisor is not zero.
    Binary(Binary, Size),
    /// The same, on lanes. Scalars have only `leading_zeros`.
    Unary(Unary, Size),
    /// `!a & b`, of vectors or masks.
    AndNot,
    /// Any bitwise function of three vectors, by its truth table.
    Logic(u8),
    /// Turns each lane's 32 bits left by the immediate `b`.
    Rotate,
    /// Of a 32-bit scalar.
    TrailingZeros,
    /// Of a scalar, from 32 bits.
    SignExtend,
    /// Of a scalar, to 32 bits.
    Truncate,
    /// A boolean scalar.
    Set(Test),
    /// The scalar `c` if the test holds, and otherwise `d`.
    Choose(Test),
    /// Gives a mask, or for 64-bit lanes a vector of all ones or zeros.
    Compare(Binary, Size),
    /// The lanes of `b` where the mask `a` is set, and of `c` elsewhere.
    Select,
    /// `a` if it is the lesser float, for `fmin`, or the greater, for `fmax`. Otherwise `b`, as for a NaN.
    Keep(Binary, Size),
    /// `a * b + c`, with the product or `c` negated.
    Fma {
        size: Size,
        negates: [bool; 2],
    },
    /// The 64-bit products of the unsigned even lanes.
    MulEvens,
    /// Between lanes of 32-bit integers and floats.
    Convert(Convert),
    /// From `f32` lanes to `f16`s with zeros above them.
    ToHalf,
    FromHalf,
    /// From the `f32`s in the low half of a register.
    ToDouble,
    FromDouble,
    /// A scalar, or one in memory, in every lane. As a mask it is the scalar's bits.
    Splat(Size),
    /// The first lane as a scalar.
    First(Size),
    /// A mask as a scalar's bits. On AArch64 `b` has each lane's bit.
    Bits,
    Shuffle(Shuffle),
    /// The lanes of `a` that `b` names. On AArch64 it names bytes.
    Permute,
    /// The lanes of `a` and then `c` that `b` names.
    PermutePair,
    /// Replaces the piece with this index in the vector `b`, from memory. A block can also come from a
    /// register. After a smaller piece only the first block is kept.
    Insert {
        bytes: u8,
        at: u8,
    },
    /// Loads this many bytes into the low end of a register, and zeroes the rest.
    Load(u8),
    Store(u8),
    /// Stores the upper half of a 64-byte register.
    StoreUpper,
    /// Asks for a cache line. The address need not be valid.
    Prefetch,
    /// Moves a 16-bit number for each lane.
    LoadHalves,
    StoreHalves,
    /// Moves only the lanes of the last argument, a mask. A load zeroes the others.
    LoadMasked,
    StoreMasked,
    Gather,
    Scatter,
    /// Adds `b` to a scalar in memory, or combines their bits. It is not atomic.
    Modify(Binary, Size),
    /// Gives the old value.
    AtomicAdd(Size),
    /// Writes `c` if it finds `b`, and gives what it found.
    CompareExchange(Size),
    /// Calls the function at this address with the frame, and keeps every register.
    Call(usize),
    /// Ends a block that has two successors, and takes the first if the test holds.
    Branch(Test),

    // These appear only once the blocks are laid out.
    Label {
        block: BlockId,
        is_aligned: bool,
    },
    Jump(BlockId),
    /// Jumps if the test has this outcome.
    JumpIf(Test, bool, BlockId),
    Return,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Inst {
    pub(super) op: Op,
    pub(super) to: Option<Reg>,
    pub(super) args: [Arg; 4],
}

/// An index into [`Function::blocks`].
pub(super) type BlockId = u32;

#[derive(Clone, Debug, Default)]
pub(super) struct Block {
    pub(super) insts: Vec<Inst>,
    /// A block with no successor returns.
    pub(super) next: [Option<BlockId>; 2],
    /// The loops round it.
    pub(super) depth: u32,
    /// If it starts a loop, that loop's last block.
    pub(super) loop_end: Option<BlockId>,
    /// Whether it hardly ever runs.
    pub(super) is_cold: bool,
    /// Whether to lay it out after the rest, so that the usual path takes no jump.
    pub(super) is_deferred: bool,
}

/// What is known of a virtual register.
#[derive(Clone, Copy, Debug)]
pub(super) struct RegInfo {
    pub(super) class: Class,
    /// The loops in which it can change.
    pub(super) depth: u32,
    /// Whether it is set in several places, as a scope's result or a loop's parameter is.
    pub(super) is_variable: bool,
    /// Where a constant can always be read from, so that spilling it takes no store.
    pub(super) home: Arg,
}

#[derive(Debug, Default)]
pub(super) struct Function {
    pub(super) blocks: Vec<Block>,
    /// The blocks in source order, in which each loop's are consecutive.
    pub(super) order: Vec<BlockId>,
    pub(super) regs: Vec<RegInfo>,
    /// Constant vectors.
    pub(super) pool: Vec<u32>,
}

impl Size {
    pub(super) fn of(ty: Type) -> Self {
        match ty.width() {
            64 => Self::S64,
            _ => Self::S32,
        }
    }

    pub(super) fn integer(self) -> Type {
        match self {
            Self::S32 => Type::I32,
            Self::S64 => Type::I64,
        }
    }

    pub(super) fn float(self) -> Type {
        match self {
            Self::S32 => Type::F32,
            Self::S64 => Type::F64,
        }
    }

    pub(super) fn bytes(self) -> u8 {
        self.integer().width() as u8 / 8
    }
}

impl Address {
    pub(super) const fn new(base: Base, offset: i32) -> Self {
        Self {
            base,
            index: None,
            shift: 0,
            offset,
        }
    }

    /// The place a few bytes further on. Lowering leaves room for that.
    pub(super) fn after(self, bytes: usize) -> Self {
        let offset = self.offset + bytes as i32;
        Self { offset, ..self }
    }

    /// With an index, which it must not have yet.
    pub(super) fn indexed(self, index: Reg, shift: u8) -> Self {
        debug_assert!(self.index.is_none());
        let index = Some(index);
        Self {
            index,
            shift,
            ..self
        }
    }
}

impl From<Reg> for Arg {
    fn from(reg: Reg) -> Self {
        Self::Reg(reg)
    }
}

impl From<Address> for Arg {
    fn from(address: Address) -> Self {
        Self::Mem(address)
    }
}

impl Arg {
    pub(super) fn reg(self) -> Option<Reg> {
        match self {
            Self::Reg(reg) => Some(reg),
            _ => None,
        }
    }

    pub(super) fn is_memory(self) -> bool {
        matches!(self, Self::Mem(_))
    }

    /// Visits the registers that it reads.
    pub(super) fn regs_mut(&mut self, mut visit: impl FnMut(&mut Reg)) {
        match self {
            Self::Reg(reg) => visit(reg),
            Self::Mem(Address { base, index, .. }) => {
                if let Base::Reg(reg) = base {
                    visit(reg);
                }
                index.iter_mut().for_each(visit);
            }
            Self::None | Self::Imm(_) => {}
        }
    }
}

impl Inst {
    pub(super) fn new(op: Op, to: Option<Reg>, given: &[Arg]) -> Self {
        let mut args = [Arg::None; 4];
        args[..given.len()].copy_from_slice(given);
        Self { op, to, args }
    }

    /// Visits the registers that it reads.
    pub(super) fn uses(&self, mut visit: impl FnMut(Reg)) {
        for mut arg in self.args {
            arg.regs_mut(|reg| visit(*reg));
        }
    }

    /// Whether it does more than set its result.
    pub(super) fn has_effect(&self) -> bool {
        self.to.is_none() || matches!(self.op, Op::AtomicAdd(_) | Op::CompareExchange(_))
    }

    /// The result and the source, if it copies one register to another.
    pub(super) fn copy(&self) -> Option<(Reg, Reg)> {
        (self.to.zip(self.args[0].reg())).filter(|_| self.op == Op::Move)
    }
}
