//! Runs IR directly, for kernels that have no native code.
//!
//! Each operation runs across the whole workgroup before the next, so dispatch is paid once per
//! workgroup, the loops vectorise, and a barrier costs nothing. Uniform values stay scalars.
//! Divergence works as in native code: a break parks its lanes at the end of its target, and skips
//! to the end of the nearest divergent scope.

mod machine;
mod plan;
mod watcher;

use std::sync::atomic::AtomicU32;

use tripod_compiler::ir::{AtomicOp, Label, Op, Span, SubgroupOp, Type};

use crate::InstructionSet;
use crate::grid::Groups;
use crate::memory::Words;
use crate::native::Frame;
pub(crate) use watcher::{Events, NonFinite, Site, Watcher};

/// A vector register: one word per invocation. Booleans and masks are 0 or 1, and a 64-bit value
/// takes two.
type Register = usize;
/// A scalar register, for a uniform value or the first lane of a linear one.
type Slot = usize;
/// The low and the high word of a value. A narrower one's high word is zero.
type Pair = [Register; 2];

/// That of NVIDIA's GPUs, which many kernels take for granted. Only `cpu:check` can have another.
pub(crate) const SUBGROUP_SIZE: usize = 32;

/// The invocations that are running.
const ACTIVE: Register = 0;
/// For the offsets of an access.
const OFFSETS: Register = 1;

/// A program with its values assigned to registers.
pub(crate) struct Plan {
    pub(crate) cost: u64,
    workgroup_size: [u32; 3],
    subgroup_size: usize,
    /// The invocations, rounded up to whole vectors.
    lanes: usize,
    registers: usize,
    /// The first values of the slots, which hold the constants.
    slots: Vec<u32>,
    /// How far the slot of a 64-bit value's high word is from that of its low word.
    high_words: usize,
    /// Registers that hold one constant throughout.
    constants: Vec<(Register, u32)>,
    memories: Vec<Memory>,
    /// Workgroup memory comes first in the scratch space, then private memory.
    workgroup_words: usize,
    memory_words: usize,
    body: Block,
}

enum Memory {
    /// Its index, and the offset and stride of its run-time array.
    Binding(usize, Option<(u32, u32)>),
    Table(Vec<AtomicU32>),
    Workgroup(std::ops::Range<usize>),
    /// Word `w` of lane `l` is at `w * lanes + l`.
    Private(std::ops::Range<usize>),
}

struct Block {
    steps: Vec<Step>,
    exit: Flow,
}

/// How a block or a step ends.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Flow {
    Onward,
    /// All active lanes go to the end of a scope that is not divergent.
    Break(Label),
    /// No lane is active.
    Parked,
}

/// Where a value is kept.
#[derive(Clone, Copy)]
enum Home {
    Slot(Slot),
    Register(Register),
}

/// In an `Op` here, a variable's id is a slot or a register.
enum Step {
    Scalar(Slot, Op),
    Vector(Register, Op),
    /// An operation with a 64-bit operand or result, and the registers of those.
    Wide(Op, Box<(Pair, [Pair; 3])>),
    /// Sets lane `l` to `slot + l * step`.
    Spread {
        to: Register,
        from: Slot,
        step: u32,
    },
    /// Copies a slot, or all lanes of a register.
    Copy {
        to: Home,
        from: usize,
    },
    /// Copies the active lanes.
    Merge {
        to: Register,
        from: Register,
    },
    /// Adds the active lanes to a mask.
    Park(Register),
    Load(Home, Access),
    Store(Access, Register),
    Atomic(Register, AtomicOp, Access, [Register; 2]),
    WideAtomic(Pair, AtomicOp, Access, [Pair; 2]),
    Subgroup(Register, SubgroupOp, [Register; 2]),
    Zero(usize),
    Scope(Box<Scope>),
    Probe(Box<Probe>),
}

/// A step that only reports to the [`Watcher`].
enum Probe {
    Access(Site, Access),
    Barrier {
        workgroup: bool,
        storage: bool,
    },
    SubgroupBarrier,
    /// A store to a word of watched memory.
    Watched(Site, usize, Register),
    /// Each has the number of loops round the loop.
    EnterLoop(usize, Span),
    RepeatLoop(usize),
    /// A float operation, and whether its result is that of a whole expression.
    Float {
        span: Span,
        result: Float,
        operands: Vec<Float>,
        is_last: bool,
    },
}

type Float = (Type, Pair);

/// The address of one word, or of half a word, in which case it counts in halves throughout.
struct Access {
    half: bool,
    memory: usize,
    word: u32,
    /// Each index with its stride in words and its bound, as in the IR.
    indexes: Vec<(Home, u32, Option<u32>)>,
}

struct Scope {
    label: Label,
    /// The lanes that have reached the end, if the scope is divergent.
    arrived: Option<Register>,
    kind: ScopeKind,
}

enum ScopeKind {
    Block(Block),
    Loop(Block),
    If(Slot, [Block; 2]),
    /// The condition, a register for the lanes of the second arm, and the arms.
    MaskedIf(Register, Register, [Block; 2]),
}

impl Plan {
    pub(crate) fn scratch_words(&self) -> usize {
        self.memory_words
    }

    /// Runs `groups`, or returns `None` if there is no memory for that.
    pub(crate) fn run(
        &self,
        set: InstructionSet,
        frame: &Frame<'_>,
        groups: Groups<'_>,
        scratch: Words<'_>,
        watcher: Option<&mut dyn Watcher>,
    ) -> Option<()> {
        #[cfg(target_arch = "x86_64")]
        {
            let level = fearless_simd::Level::new();
            match (set, level.as_avx512(), level.as_avx2()) {
                (InstructionSet::Avx512, Some(simd), _) => {
                    return machine::run(simd, self, frame, groups, scratch, watcher);
                }
                (InstructionSet::Avx512 | InstructionSet::Avx2, _, Some(simd)) => {
                    return machine::run(simd, self, frame, groups, scratch, watcher);
                }
                _ => {}
            }
        }
        debug_assert_eq!(set, InstructionSet::Baseline);
        machine::run(
            crate::simd::baseline::token(),
            self,
            frame,
            groups,
            scratch,
            watcher,
        )
    }
}
