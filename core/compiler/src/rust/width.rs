//! Chooses how many invocations of a kernel run together.

use super::MOST_LANES;
use crate::analysis::{Analysis, Lanes, Shape};
use crate::ir::{Block, Program, Scope, Space, StmtKind};

/// The largest kernel that runs in pairs of registers, which doubles its code.
const MOST_PAIRED: usize = 200;
/// A gather costs about as much for each lane as this many scalar statements.
const GATHER_COST: usize = 4;
/// The most that a kernel may do outside such loops, and still run one invocation at a time.
const MOST_BESIDE_WALKS: usize = 32;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Width {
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
    pub(super) fn of(program: &Program, phases: &[Block], lanes: Lanes) -> Self {
        let [x, y, z] = program.workgroup_size;
        if matches!(phases, [only] if mostly_gathers(program, only, lanes)) {
            return Self::One;
        }
        if lanes == Lanes::InOneRow && y * z > 1 && !x.is_multiple_of(MOST_LANES) {
            return Self::Eight;
        }
        let mut waits = false;
        program.body.walk(&mut |stmt| match &stmt.kind {
            StmtKind::Let(_, op) => waits |= !op.is_cheap(),
            _ => waits |= stmt.scope().is_some_and(Scope::is_loop),
        });
        match waits && program.body.size() <= MOST_PAIRED {
            true => Self::Pair,
            false => Self::Register,
        }
    }
}

/// Whether the work is in loops of different lengths that do little but gather, as in a sparse
/// product. Lanes gain nothing there, and wait for the longest.
fn mostly_gathers(program: &Program, phase: &Block, lanes: Lanes) -> bool {
    let analysis = Analysis::new(program, phase, lanes);
    let (mut in_walks, mut needs_lanes) = (0, false);
    phase.walk(&mut |stmt| match &stmt.kind {
        StmtKind::Scope(scope) if scope.is_loop() => {
            let size: usize = scope.blocks().map(Block::size).sum();
            let gathers: usize = scope.blocks().map(|it| gathers(it, &analysis)).sum();
            // With one gather, a scalar loop would wait on its own sum or comparison instead.
            let is_walk = gathers > 1 && size <= gathers * GATHER_COST;
            needs_lanes |= !is_walk || !analysis.is_divergent(scope.label);
            in_walks += size;
        }
        StmtKind::Atomic(..) | StmtKind::Subgroup(..) => needs_lanes = true,
        _ => {
            let space = stmt.memory().map(|id| &program.memory(id).space);
            needs_lanes |= matches!(space, Some(Space::Private | Space::Carried(_)));
        }
    });
    !needs_lanes && in_walks > 0 && phase.size() <= in_walks + MOST_BESIDE_WALKS
}

fn gathers(block: &Block, analysis: &Analysis) -> usize {
    let mut count = 0;
    block.walk(&mut |stmt| {
        if let StmtKind::Load(vars, address) = &stmt.kind {
            let mut shapes = address.indexes.iter().map(|it| analysis.shape(it.value));
            count += vars.len() * usize::from(shapes.any(|it| it == Shape::Varying));
        }
    });
    count
}
