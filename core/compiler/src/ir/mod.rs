//! The IR: scalar, typed, structured, and in SSA form.
//!
//! - A [`Var`] is defined once, and is visible to the rest of its [`Block`].
//! - Control flow is a tree of [`Scope`]s. Each block ends in an [`Exit`], and values leave a
//!   scope only as its results. A loop has one back edge, at the end of its body.
//! - An access happens only if each [`Index`] of its [`Address`] is below its bound. Otherwise a
//!   load gives zero and a store does nothing. In-range indexes always give an address inside the
//!   memory, provided that a binding has at least its `min_bytes`.
//! - A program says what one invocation does, until the CPU's passes wrap it in [`Each`] scopes.
//!   From then on it says what one thread does.
//! - After vectorisation a value that depends on [`Input::Lane`] or on a vector access is a vector,
//!   and a scalar operand stands for itself in every lane.

mod builder;
mod eval;
mod fold;
mod half;
mod memory;
mod op;
mod print;
mod rewrite;
mod subgroup;
mod tile;
mod value;
mod verify;
mod walk;
mod watch;

use std::collections::BTreeSet;

use crate::interface::BindingKind;

pub(crate) use builder::{Build, Builder};
pub use memory::{Address, InRange, Index, Memory, MemoryId, Pattern, Space, VectorAccess, WORD};
pub use naga::Span;
pub use op::{AtomicOp, Binary, Convert, Input, Op, Unary};
pub use print::Annotations;
pub(crate) use rewrite::{Rewriter, Rules, expand};
pub use subgroup::{BALLOT_WORDS, SubgroupOp};
pub(crate) use tile::BLOCK;
pub use tile::{TILE_LANES, Tile, TileAccess, TileOp, TileProduct};
pub use value::{Type, Uniformity, Value, Var};
pub use verify::InvalidIr;
pub use watch::{BadRead, Use, Watch};

/// A kernel.
#[derive(Clone, Debug)]
pub struct Program {
    /// The entry point's name.
    pub name: String,
    /// Its `@workgroup_size`.
    pub workgroup_size: [u32; 3],
    /// Whether its source has cooperative matrices, so that subgroups must have [`TILE_LANES`].
    pub has_tiles: bool,
    /// The memory that it can address.
    pub memories: Vec<Memory>,
    /// Its code. Breaking to [`Label::ROOT`] ends it.
    pub body: Block,
    /// One more than the highest [`Var::id`].
    pub vars: u32,
    /// One more than the highest label.
    pub labels: u32,
}

/// Names a [`Scope`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Label(pub u32);

/// A statement and its place in the source.
#[derive(Clone, Debug)]
pub struct Stmt {
    /// What it does.
    pub kind: StmtKind,
    /// The WGSL that it came from.
    pub span: Span,
}

/// What a statement does.
#[derive(Clone, Debug)]
pub enum StmtKind {
    /// Defines a value.
    Let(Var, Op),
    /// Reads one to four consecutive scalars of one width.
    Load(Vec<Var>, Address),
    /// Writes one to four consecutive scalars of one width.
    Store(Address, Vec<Value>),
    /// A relaxed atomic operation with its operands. The result is the integer's old value.
    Atomic(Var, AtomicOp, Address, Vec<Value>),
    /// An operation across the subgroup, with its operands. A target's passes add the mask of the
    /// lanes that take part.
    Subgroup(Var, SubgroupOp, Vec<Value>, Option<Value>),
    /// An operation on cooperative matrices, with its array and its operands.
    Tile(Vec<Var>, TileOp, Option<Address>, Vec<Value>),
    /// Zeroes all of the memory that starts here.
    Zero(Address),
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
    /// Runs for several workgroups or invocations, in any order. A break to its label ends one of
    /// them. No break passes it, and it has no results.
    Each(Each, Block),
}

/// What an [`ScopeKind::Each`] runs for.
#[derive(Clone, Copy, Debug)]
pub enum Each {
    /// The workgroups that this thread takes.
    Workgroup,
    /// At least this many of the workgroup's invocations, from the first. It is not zero.
    Invocation(Value),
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
    /// Ends a loop's body, and sets all its parameters at once for the next iteration.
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

    /// Whether `stmt` reads a uniform at a constant place, and so always gives the same values.
    pub(crate) fn is_uniform_load(&self, stmt: &Stmt) -> bool {
        matches!(&stmt.kind, StmtKind::Load(_, at) if at.is_constant()
            && matches!(self.memory(at.memory).space, Space::Binding(_, BindingKind::Uniform)))
    }

    /// The memories that the code mentions, in order. The rest need no room.
    pub fn used_memories(&self) -> BTreeSet<MemoryId> {
        let mut used = BTreeSet::new();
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
