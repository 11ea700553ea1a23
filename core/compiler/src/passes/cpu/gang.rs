//! Chooses how many invocations of a kernel run together.

use super::estimate::{Estimate, estimate};
use super::merge::{self, Merged};
use crate::analysis::{Divergence, Lanes};
use crate::ir::{Input, Op, Program, Scope, StmtKind, TILE_LANES};
use crate::limits::REGISTER_LANES;

/// The largest kernel that runs in pairs of registers, which doubles its code.
const MAX_PAIRED: usize = 200;
/// A larger kernel runs in one register and in one form. It has independent work enough, and takes half
/// the time to compile.
const MAX_CONSIDERED: usize = 2500;
/// How far out the model can be for a loop that lanes leave apart, which depends on the data.
const MAX_MISJUDGED: f64 = 3.0;
/// Each takes time to compile.
const MAX_RIVALS: usize = 2;
/// What another gang must gain to be chosen over one register, or over the code from rustc.
const MIN_GAIN: f64 = 1.15;

/// The invocations that run together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Gang {
    /// Which they are.
    pub lanes: Lanes,
    /// How many they are. It is a power of two.
    pub size: u32,
    /// If not, `size` is only the most, and one program serves several instruction sets.
    pub is_exact: bool,
    /// Whether its code generator has [`FScale`](crate::ir::Binary::FScale).
    pub has_scale: bool,
}

/// The vector registers of an instruction set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Registers {
    /// The 32-bit lanes in each.
    pub lanes: u32,
    /// How many there are.
    pub count: u32,
}

impl Registers {
    /// x86's widest.
    pub const AVX512: Self = Self {
        lanes: 16,
        count: 32,
    };
    /// Those of most x86 processors.
    pub const AVX2: Self = Self {
        lanes: 8,
        count: 16,
    };
    /// AArch64's.
    pub const NEON: Self = Self {
        lanes: 4,
        count: 32,
    };
}

/// The gangs that the JIT writes code for.
#[derive(Clone, Debug)]
pub struct Gangs {
    /// The one that is likely to be fastest. It can run any workgroup.
    pub first: Gang,
    /// The kernel's other forms, which give the same results.
    pub others: Others,
}

/// Forms that are sometimes faster.
#[derive(Clone, Debug)]
pub enum Others {
    /// For some data: the more that lanes diverge, the fewer of them pay. There may be none.
    Rivals(Vec<Gang>),
    /// Wherever there are workgroups enough in a row.
    Merged(Merged, Gang),
}

impl Gangs {
    /// For one instruction set. If the kernel can tell, its gang has `subgroup_size` invocations, or
    /// else as many as its [`Width`] gives.
    pub fn of(program: &Program, registers: Registers, subgroup_size: Option<u32>) -> Self {
        let only = |first| Self {
            first,
            others: Others::Rivals(Vec::new()),
        };
        if program.has_tiles {
            return only(Gang::exact(program, registers, TILE_LANES));
        }
        if uses_subgroups(program) {
            let size = subgroup_size.unwrap_or_else(|| Width::of(program).size(registers));
            return only(Gang::exact(program, registers, size));
        }
        if program.body.size() > MAX_CONSIDERED {
            return only(Gang::exact(
                program,
                registers,
                Width::one_register(program).size(registers),
            ));
        }
        let mut all = candidates(program, registers);
        let (first, best) = all.remove(0);
        if !ignores_order(program) {
            return only(first);
        }
        if best.has_divergent_loop || all.iter().any(|it| it.1.has_divergent_loop) {
            let close = all
                .iter()
                .filter(|it| it.1.cycles < best.cycles * MAX_MISJUDGED);
            let others = Others::Rivals(close.take(MAX_RIVALS).map(|it| it.0).collect());
            return Self { first, others };
        }
        let merged = merge::run(program).and_then(|merged| {
            let (gang, Estimate { cycles, .. }) = candidates(&merged.program, registers).remove(0);
            // The model does not see what longer rows gain in memory.
            (cycles < best.cycles * MIN_GAIN).then_some(Others::Merged(merged, gang))
        });
        merged.map_or(only(first), |others| Self { first, others })
    }
}

/// The gangs that may suit a program, from the most promising to the least.
fn candidates(program: &Program, registers: Registers) -> Vec<(Gang, Estimate)> {
    // A row of eight can be quicker than a whole register that takes in several rows.
    let has_rows = !program.workgroup_size[0].is_multiple_of(registers.lanes);
    let eight = (registers.lanes > 8 && has_rows).then_some(8);
    let sizes = [1, registers.lanes, 2 * registers.lanes].into_iter();
    let gangs = sizes
        .chain(eight)
        .map(|size| Gang::exact(program, registers, size));
    let mut all = Vec::from_iter(gangs.map(|it| (it, estimate(program, it, registers))));
    let handicapped = |(gang, estimate): &(Gang, Estimate)| match gang.size {
        size if size == 1 || size == registers.lanes => estimate.cycles,
        _ => estimate.cycles * MIN_GAIN,
    };
    all.sort_by(|a, b| handicapped(a).total_cmp(&handicapped(b)));
    all
}

/// Whether a kernel with no race gives the same results in whatever order its invocations run.
fn ignores_order(program: &Program) -> bool {
    let uses = program.body.use_counts(program.vars);
    !program.body.any(&|stmt| match stmt.kind {
        StmtKind::Atomic(old, op, ..) => {
            uses[old.id as usize] > 0 || op.binary().is_none_or(|it| it.is_float())
        }
        _ => false,
    })
}

impl Gang {
    fn exact(program: &Program, registers: Registers, size: u32) -> Self {
        let [x, y, z] = program.workgroup_size;
        let lanes = match size {
            1 => Lanes::Alone,
            _ if y * z == 1 || x.is_multiple_of(size) => Lanes::InOneRow,
            _ => Lanes::AcrossRows,
        };
        Self {
            lanes,
            size,
            is_exact: true,
            has_scale: registers == Registers::AVX512 && size >= registers.lanes,
        }
    }

    /// How each value differs within such a gang.
    pub fn divergence(self, program: &Program) -> Divergence {
        Divergence::in_gangs(program, self.lanes, self.size)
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
            has_scale: false,
        }
    }

    /// Its lanes in one instruction set.
    fn size(self, registers: Registers) -> u32 {
        match (self, registers.lanes) {
            (Self::One, _) => 1,
            (Self::Eight, lanes) => lanes.min(8),
            (Self::Pair, 8) => 16,
            (_, lanes) => lanes,
        }
    }

    /// Whether the JIT has gangs that are clearly better in one instruction set.
    pub fn is_outdone(self, program: &Program, registers: Registers) -> bool {
        let Gangs { first, others } = Gangs::of(program, registers, None);
        let cycles = |gang| estimate(program, gang, registers).cycles;
        let own = Gang {
            lanes: self.gang(program).lanes,
            ..Gang::exact(program, registers, self.size(registers))
        };
        let has_others = !matches!(others, Others::Rivals(all) if all.is_empty());
        has_others || cycles(first) * MIN_GAIN < cycles(own)
    }

    /// The width that suits `program`.
    pub fn of(program: &Program) -> Self {
        if !uses_subgroups(program) && Gangs::of(program, Registers::AVX2, None).first.size == 1 {
            return Self::One;
        }
        let has_long_latency = program.body.any(&|stmt| match &stmt.kind {
            StmtKind::Let(_, op) => !op.is_cheap(),
            _ => stmt.scope().is_some_and(Scope::is_loop),
        });
        match Self::one_register(program) {
            Self::Register if has_long_latency && program.body.size() <= MAX_PAIRED => Self::Pair,
            width => width,
        }
    }

    fn one_register(program: &Program) -> Self {
        let [x, y, z] = program.workgroup_size;
        let has_rows = Lanes::gang(program.workgroup_size) == Lanes::InOneRow && y * z > 1;
        match has_rows && !x.is_multiple_of(REGISTER_LANES) {
            true => Self::Eight,
            false => Self::Register,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::passes::testing::optimised;

    fn sizes(workgroup_size: [u32; 3], body: &str) -> Vec<u32> {
        let program = Program {
            workgroup_size,
            ..optimised(body)
        };
        let gangs = Gangs::of(&program, Registers::AVX512, Some(32));
        let others = match gangs.others {
            Others::Rivals(all) => all,
            Others::Merged(_, gang) => vec![gang],
        };
        let all = [gangs.first].into_iter().chain(others);
        all.map(|it| it.size).collect()
    }

    #[test]
    fn the_gang_follows_the_work() {
        let arithmetic = "var x = floats[lane]; for (var i = 0u; i < n; i++) { x = x * x + 0.5; } floats[lane] = x;";
        assert_eq!(sizes([64, 1, 1], arithmetic), [32]);
        assert_eq!(sizes([16, 1, 1], arithmetic)[0], 16);
        assert_eq!(sizes([1, 1, 1], arithmetic)[0], 1);
        assert_eq!(sizes([1, 1, 1], "data[lane] = subgroupAdd(n);"), [32]);
    }

    #[test]
    fn narrow_workgroups_fill_the_lanes_together_unless_their_order_shows() {
        let body = "floats[group.x] = sqrt(floats[group.x]);";
        assert_eq!(sizes([1, 1, 1], body), [1, 32]);
        assert_eq!(
            sizes([1, 1, 1], "data[group.x] = atomicAdd(&counts[0], n);"),
            [1]
        );
    }

    #[test]
    fn a_divergent_walk_gets_every_form_unless_its_order_shows() {
        let walk = |end: &str| {
            sizes(
                [64, 1, 1],
                &format!("var i = lane; while i != 0u {{ i = data[other[i]]; }} {end}"),
            )
        };
        assert_eq!(walk("atomicAdd(&counts[i], 1u);"), [1, 32, 16]);
        assert_eq!(walk("data[lane] = atomicAdd(&counts[i], 1u);").len(), 1);
    }
}
