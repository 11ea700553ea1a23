//! Chooses how many invocations of a kernel run together.

use crate::analysis::{Divergence, Lanes};
use crate::ir::{Block, Program, Scope, Space, StmtKind};
use crate::limits::MAX_LANES;

/// The largest kernel that runs in pairs of registers, which doubles its code.
const MAX_PAIRED: usize = 200;
/// A gather costs about as much for each lane as this many scalar statements.
const GATHER_COST: usize = 4;
/// The most that a kernel may do outside loops that only gather, and still run one invocation at a time.
const MAX_OUTSIDE_GATHER_LOOPS: usize = 32;

/// How many invocations are in a gang.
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
    pub(super) fn of(program: &Program) -> Self {
        let lanes = Lanes::gang(program.workgroup_size);
        let [x, y, z] = program.workgroup_size;
        if mostly_gathers(program, lanes) {
            return Self::One;
        }
        if lanes == Lanes::InOneRow && y * z > 1 && !x.is_multiple_of(MAX_LANES) {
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
