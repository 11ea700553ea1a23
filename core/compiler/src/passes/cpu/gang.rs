//! Chooses how many invocations of a kernel run together.

use crate::analysis::{Divergence, Lanes};
use crate::ir::{Block, Input, Op, Program, Scope, Space, StmtKind};
use crate::limits::{MAX_GANG, REGISTER_LANES};

/// The largest kernel that runs in pairs of registers, which doubles its code.
const MAX_PAIRED: usize = 200;
/// A gather costs about as much for each lane as this many scalar statements.
const GATHER_COST: usize = 4;
/// The most that a kernel may do outside loops that only gather, and still run one invocation at a time.
const MAX_OUTSIDE_GATHER_LOOPS: usize = 32;

/// The invocations that run together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Gang {
    /// Which they are.
    pub lanes: Lanes,
    /// How many they are. It is a power of two.
    pub size: u32,
    /// If not, `size` is only the most, and one program serves several instruction sets.
    pub is_exact: bool,
}

/// The vector registers of an instruction set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Registers {
    /// The 32-bit lanes in each.
    pub lanes: u32,
    /// How many there are.
    pub count: u32,
}

impl Gang {
    /// The gang for one instruction set. If the kernel can tell, it has `subgroup_size` invocations,
    /// or else as many as [`Width`] gives.
    pub fn exact(program: &Program, registers: Registers, subgroup_size: Option<u32>) -> Self {
        let width = Width::of(program);
        let [x, y, z] = program.workgroup_size;
        let size = match (width, subgroup_size) {
            (_, Some(size)) if uses_subgroups(program) => size,
            (Width::One, _) => 1,
            (Width::Eight, _) => registers.lanes.min(8),
            (Width::Pair, _) if uses_subgroups(program) && registers.lanes == 8 => 16,
            (Width::Pair, _) if !uses_subgroups(program) => (2 * registers.lanes).min(MAX_GANG),
            _ => registers.lanes,
        };
        let size = std::env::var("GANG").map_or(size, |it| it.parse().unwrap());
        let lanes = match size {
            1 => Lanes::Alone,
            _ if y * z == 1 || x.is_multiple_of(size) => Lanes::InOneRow,
            _ => Lanes::AcrossRows,
        };
        Self {
            lanes,
            size,
            is_exact: true,
        }
    }

    /// The lanes of all the gangs of a workgroup.
    pub(super) fn lanes_for(self, program: &Program) -> u32 {
        program.invocations().next_multiple_of(self.size)
    }
}

fn uses_subgroups(program: &Program) -> bool {
    program.body.any(&|stmt| {
        matches!(
            stmt.kind,
            StmtKind::Subgroup(..) | StmtKind::Let(_, Op::Input(Input::SubgroupSize))
        )
    })
}

/// How many invocations are in a gang, on any instruction set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Width {
    /// One invocation at a time, so that every value is a scalar.
    One,
    /// One register, but no more than eight lanes, so that a gang stays in its row.
    Eight,
    /// One register.
    Register,
    /// The same, but two in AVX2, where they hide each other's latency.
    Pair,
}

impl Width {
    /// The gang that serves every instruction set.
    pub fn gang(self, program: &Program) -> Gang {
        let (lanes, size) = match self {
            Self::One => (Lanes::Alone, 1),
            _ => (Lanes::gang(program.workgroup_size), REGISTER_LANES),
        };
        Gang {
            lanes,
            size,
            is_exact: self == Self::One,
        }
    }

    /// The width that suits `program`.
    pub fn of(program: &Program) -> Self {
        let lanes = Lanes::gang(program.workgroup_size);
        let [x, y, z] = program.workgroup_size;
        if !uses_subgroups(program) && mostly_gathers(program, lanes) {
            return Self::One;
        }
        if lanes == Lanes::InOneRow && y * z > 1 && !x.is_multiple_of(REGISTER_LANES) {
            return Self::Eight;
        }
        let has_long_latency = program.body.any(&|stmt| match &stmt.kind {
            StmtKind::Let(_, op) => !op.is_cheap(),
            _ => stmt.scope().is_some_and(Scope::is_loop),
        });
        match has_long_latency && program.body.size() <= MAX_PAIRED {
            true => Self::Pair,
            false => Self::Register,
        }
    }
}

/// Whether the work is in loops of different lengths that do little but gather, as in a sparse
/// product. Lanes gain nothing there, and wait for the longest.
fn mostly_gathers(program: &Program, lanes: Lanes) -> bool {
    let divergence = Divergence::new(program, lanes);
    let (mut in_loops, mut needs_lanes) = (0, false);
    program.body.walk(&mut |stmt| match &stmt.kind {
        StmtKind::Scope(scope) if scope.is_loop() => {
            let size: usize = scope.blocks().map(Block::size).sum();
            let gathers: usize = scope.blocks().map(|it| gathers(it, &divergence)).sum();
            // With one gather, a scalar loop would wait on its own sum or comparison instead.
            let only_gathers = gathers > 1 && size <= gathers * GATHER_COST;
            needs_lanes |= !only_gathers || !divergence.is_divergent(scope.label);
            in_loops += size;
        }
        StmtKind::Atomic(..) | StmtKind::Subgroup(..) | StmtKind::Barrier { .. } => {
            needs_lanes = true
        }
        _ => {
            let space = stmt.memory().map(|id| &program.memory(id).space);
            needs_lanes |= space == Some(&Space::Private);
        }
    });
    !needs_lanes && in_loops > 0 && program.body.size() <= in_loops + MAX_OUTSIDE_GATHER_LOOPS
}

fn gathers(block: &Block, divergence: &Divergence) -> usize {
    let mut count = 0;
    block.walk(&mut |stmt| {
        if let StmtKind::Load(vars, address) = &stmt.kind {
            let is_gather = address
                .indexes
                .iter()
                .any(|it| divergence.is_varying(it.value));
            count += vars.len() * usize::from(is_gather);
        }
    });
    count
}
