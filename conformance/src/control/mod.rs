//! Branches, loops and calls, whether invocations take them together or apart.

mod branches;
mod calls;
mod loops;

use tripod::Defect;

use crate::case::Group;
use crate::check::Check;
use crate::guarded::POISON;
use crate::random;
use crate::rig::Rig;
use crate::table::{Table, entry_points};

tripod::kernels! {
    mod branching = ["kernels/table.wgsl", "kernels/table_32.wgsl", "kernels/control/trace.wgsl", "kernels/control/branches.wgsl"];
    mod looping = ["kernels/table.wgsl", "kernels/table_32.wgsl", "kernels/control/trace.wgsl", "kernels/control/loops.wgsl"];
    mod calling = ["kernels/table.wgsl", "kernels/table_32.wgsl", "kernels/control/trace.wgsl", "kernels/control/calls.wgsl"];
    mod effects = "kernels/control/effects.wgsl";
}

/// The reference for `kernels/control/trace.wgsl`.
struct Trace(u32);

impl Trace {
    fn note(&mut self, value: u32) {
        self.0 = self.0.wrapping_mul(31).wrapping_add(value + 1);
    }

    fn notes(&mut self, values: &[u32]) {
        values.iter().for_each(|&value| self.note(value));
    }
}

/// Columns from functions that leave a trace, under their own names.
macro_rules! traced {
    ($($reference:ident),+ $(,)?) => {
        &[$((stringify!($reference), |a, b| {
            let mut trace = Trace(0);
            $reference(a, b, &mut trace);
            trace.0
        })),+]
    };
}
use traced;

pub(crate) fn add(group: &mut Group) {
    let tables = [
        (entry_points!(branching), branches::COLUMNS),
        (entry_points!(looping), loops::COLUMNS),
        (entry_points!(calling), calls::COLUMNS),
    ];
    for (entry_points, columns) in tables {
        // In order, neighbours mostly agree; at random, they mostly do not.
        let lefts = (0..37).chain(random::below(6, 22, 37)).collect();
        Table {
            entry_points,
            lefts,
            rights: (0..7).collect(),
        }
        .add(group, "", columns);
    }
    group.kernel("returns_from_the_entry_point", returns_from_the_entry_point);
    group.kernel("stores_by_one_invocation", stores_by_one_invocation);
    group.kernel_unless(Some(Defect::LongLoopsEndEarly), "long_loops", long_loops);
}

fn returns_from_the_entry_point(rig: &Rig) -> Check {
    let data = [random::below(7, 75, 100), vec![3; 40], vec![25; 34]].concat();
    let mut output = rig.output(data.len())?;
    rig.over(
        effects::returns(&rig.input(&data)?, &mut output),
        data.len(),
    )?;
    let wanted = |x: &u32| match x / 10 {
        0 => POISON,
        9 => 1036,
        tens => (1..tens).sum(),
    };
    rig.expect(&output, data.iter().map(wanted))
}

fn stores_by_one_invocation(rig: &Rig) -> Check {
    let data: Vec<u32> = (0..80).map(|at| at * 37 % 80 * 3).collect();
    let mut output = rig.output(120)?;
    rig.over(
        effects::lone_stores(&rig.input(&data)?, &mut output),
        data.len(),
    )?;
    let pair = |wanted| {
        data.iter()
            .position(|&it| it == wanted)
            .map_or([POISON; 2], |at| [at as u32, 7])
    };
    rig.expect(&output, (0..120).step_by(2).flat_map(pair))
}

fn long_loops(rig: &Rig) -> Check {
    let iterations = [65_535, 0, 70_001, 3, 65_537];
    let mut output = rig.output(iterations.len())?;
    rig.groups(effects::long_loop(&rig.input(&iterations)?, &mut output), 1)?;
    let state = |(first, iterations)| {
        (0..iterations).fold(first, |state: u32, i| {
            state.wrapping_mul(31).wrapping_add(i)
        })
    };
    rig.expect(&output, (0..).zip(iterations).map(state))
}
