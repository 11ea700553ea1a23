//! The IR: scalar, typed, structured, and in value form.
//!
//! - A [`Var`] is defined once, and is visible to the rest of its [`Block`].
//! - Control flow is a tree of [`Scope`]s. Each block ends in an [`Exit`], and values leave a
//!   scope only as its results. A loop has one back edge, at the end of its body.
//! - Integers have no sign: the operations do.
//! - An access happens only if each [`Index`] of its [`Address`] is below its bound. Otherwise a
//!   load gives zero and a store does nothing. In-range indexes always give an address inside the
//!   memory, provided that a binding has at least its `min_bytes`.

mod builder;
mod fold;
mod half;
mod op;
mod print;
mod subgroup;
mod walk;

pub(crate) use builder::Builder;
pub use naga::Span;
pub use op::{AtomicOp, Binary, Unary};
pub use subgroup::SubgroupOp;

/// The bytes that a scalar takes in memory.
pub const WORD: u32 = 4;

/// The same for an `f16` in a binding.
const HALF: u32 = 2;

/// What one invocation of a kernel does.
#[derive(Clone, Debug)]
pub struct Program {
    /// The entry point's name.
    pub name: String,
    /// Its `@workgroup_size`.
    pub workgroup_size: [u32; 3],
    /// The memory that it can address.
    pub memories: Vec<Memory>,
    /// Its code. Breaking to [`Label::ROOT`] ends the invocation.
    pub body: Block,
    /// One more than the highest [`Var::id`].
    pub vars: u32,
    /// One more than the highest label.
    pub labels: u32,
}

/// The type of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    /// Never loaded or stored. As a constant it is 0 or 1.
    Bool,
    /// 32 bits, read as signed or unsigned by each operation.
    I32,
    /// IEEE single precision.
    F32,
}

/// A value that is computed at run time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Var {
    /// Its number within the program.
    pub id: u32,
    /// Its type.
    pub ty: Type,
}

/// An operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Value {
    /// Computed at run time.
    Var(Var),
    /// A constant, as its bits.
    Const(Type, u32),
}

/// Names a [`Scope`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Label(pub u32);

/// An index into [`Program::memories`].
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
}

/// Where a [`Memory`] lives.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Space {
    /// The interface's binding with this index. An immediate counts as a uniform.
    Binding(u32, crate::BindingKind),
    /// A table of words that is part of the program.
    Constant(Vec<u32>),
    /// One copy per workgroup. The back end zeroes it before the workgroup starts.
    Workgroup,
    /// One copy per invocation. The program writes it before reading it.
    Private,
    /// One value that the Rust writer carries across a barrier. Never in a compiled program.
    Carried(crate::analysis::Shape),
}

/// A place in memory: `offset + sum(index.value * index.stride)` bytes from its start.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    /// The memory.
    pub memory: MemoryId,
    /// The constant part.
    pub offset: u32,
    /// The parts known only at run time.
    pub indexes: Vec<Index>,
    /// Whether the place is half a word of a binding. A load or a store then moves the lower 16
    /// bits of one integer, and leaves the other half of the word to others.
    pub half: bool,
}

/// One run-time index of an [`Address`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Index {
    /// The index, compared as unsigned.
    pub value: Value,
    /// The bytes per step.
    pub stride: u32,
    /// The number of elements, or `None` for [`Input::ArrayLength`] of the memory.
    pub bound: Option<u32>,
}

/// A value that the launch supplies. Axes are 0, 1 and 2.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Input {
    /// `local_invocation_index`.
    LocalIndex,
    /// One axis of `local_invocation_id`.
    LocalId(usize),
    /// One axis of `workgroup_id`.
    GroupId(usize),
    /// One axis of `num_workgroups`.
    GroupCount(usize),
    /// `subgroup_size`, which the back end chooses.
    SubgroupSize,
    /// The number of whole elements in a binding's run-time array.
    ArrayLength(MemoryId),
}

/// An operation with no effect but its result. It is safe to run speculatively.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// Reads an input.
    Input(Input),
    /// See [`Unary`].
    Unary(Unary, Value),
    /// See [`Binary`].
    Binary(Binary, Value, Value),
    /// `a * b + c`, fused where the hardware can.
    Fma(Value, Value, Value),
    /// The second operand if the first is true, and otherwise the third. They are not booleans.
    Select(Value, Value, Value),
}

/// A statement and its place in the source.
#[derive(Clone, Debug)]
pub struct Stmt {
    /// What it does.
    pub kind: StmtKind,
    /// The WGSL that it came from.
    pub span: naga::Span,
}

/// What a statement does.
#[derive(Clone, Debug)]
pub enum StmtKind {
    /// Defines a value.
    Let(Var, Op),
    /// Reads one to four consecutive words.
    Load(Vec<Var>, Address),
    /// Writes one to four consecutive words.
    Store(Address, Vec<Value>),
    /// A relaxed atomic operation with its operands. The result is the word's old value.
    Atomic(Var, AtomicOp, Address, Vec<Value>),
    /// An operation across the subgroup, with its operands.
    Subgroup(Var, SubgroupOp, Vec<Value>),
    /// Zeroes a private memory.
    Zero(MemoryId),
    /// Waits for the whole workgroup, and makes its writes visible within it.
    Barrier {
        /// Whether WGSL promises that for workgroup memory.
        workgroup: bool,
        /// Whether it does for storage.
        storage: bool,
    },
    /// Nested control flow.
    Scope(Scope),
}

/// Control flow that is left by breaking to its label with one value per result.
#[derive(Clone, Debug)]
pub struct Scope {
    /// What breaks name.
    pub label: Label,
    /// Defined for the statements that follow the scope.
    pub results: Vec<Var>,
    /// The code inside.
    pub kind: ScopeKind,
}

/// The code inside a [`Scope`].
#[derive(Clone, Debug)]
pub enum ScopeKind {
    /// Runs once.
    Block(Block),
    /// Runs the first block if the value is true, and otherwise the second.
    If(Value, Block, Block),
    /// Runs until a break. Each parameter comes with its first value.
    Loop(Vec<(Var, Value)>, Block),
}

/// Statements that run in order.
#[derive(Clone, Debug)]
pub struct Block {
    /// The statements.
    pub stmts: Vec<Stmt>,
    /// Where control goes after them.
    pub exit: Exit,
}

/// How a block ends.
#[derive(Clone, Debug)]
pub enum Exit {
    /// Leaves an enclosing scope, and sets its results.
    Break(Label, Vec<Value>),
    /// Ends a loop's body, and sets all its parameters at once for the next round.
    Continue(Vec<Value>),
    /// The last statement is a scope that nothing breaks to.
    Unreachable,
}

impl Label {
    /// The whole program.
    pub const ROOT: Self = Self(0);
}

impl Program {
    /// The memory called `id`.
    pub fn memory(&self, id: MemoryId) -> &Memory {
        &self.memories[id.0 as usize]
    }

    /// The number of invocations in a workgroup.
    pub fn invocations(&self) -> u32 {
        self.workgroup_size.iter().product()
    }

    /// The memories that the code mentions, in order. The rest need no room.
    pub fn used_memories(&self) -> std::collections::BTreeSet<MemoryId> {
        let mut used = std::collections::BTreeSet::new();
        self.body.walk(&mut |stmt| used.extend(stmt.memory()));
        used
    }

    /// The size of the arrays that each invocation indexes at run time.
    pub fn private_bytes(&self) -> u64 {
        let memories = self.used_memories().into_iter().map(|id| self.memory(id));
        let private = memories.filter(|memory| memory.space == Space::Private);
        private.map(|memory| u64::from(memory.size)).sum()
    }
}

impl Space {
    /// Whether the memory stays the same throughout a launch.
    pub fn is_read_only(&self) -> bool {
        use crate::BindingKind::{Read, Uniform};
        matches!(self, Self::Binding(_, Read | Uniform) | Self::Constant(_))
    }
}

impl Address {
    /// The first byte of `memory`.
    pub fn start_of(memory: MemoryId) -> Self {
        Self {
            memory,
            offset: 0,
            indexes: Vec::new(),
            half: false,
        }
    }

    /// The bytes of each value that is moved. The offset and the strides are multiples of it.
    pub fn unit(&self) -> u32 {
        if self.half { HALF } else { WORD }
    }
}

impl Value {
    /// An integer constant.
    pub const fn int(bits: u32) -> Self {
        Self::Const(Type::I32, bits)
    }

    /// A float constant.
    pub const fn float(value: f32) -> Self {
        Self::Const(Type::F32, value.to_bits())
    }

    /// A boolean constant.
    pub const fn bool(value: bool) -> Self {
        Self::Const(Type::Bool, value as u32)
    }

    /// Its type.
    pub fn ty(self) -> Type {
        match self {
            Self::Var(Var { ty, .. }) | Self::Const(ty, _) => ty,
        }
    }

    /// Its bits, if it is a constant.
    pub fn bits(self) -> Option<u32> {
        match self {
            Self::Const(_, bits) => Some(bits),
            Self::Var(_) => None,
        }
    }

    /// The variable, if it is not a constant.
    pub fn var(self) -> Option<Var> {
        match self {
            Self::Var(var) => Some(var),
            Self::Const(..) => None,
        }
    }
}

impl From<Var> for Value {
    fn from(var: Var) -> Self {
        Self::Var(var)
    }
}
