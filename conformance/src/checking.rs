//! Kernels with a bug that a device with `finds_bugs` must report, and that any other must survive.
//! Their correct forms pass everywhere, and directives change no result.

use tripod::{Call, Error, Kernel, ViewMut};

use crate::case::Group;
use crate::check::{Check, Stop, ensure};
use crate::rig::Rig;

tripod::kernels! {
    mod directives = "kernels/checking/directives.wgsl";
    mod subgroups = "kernels/checking/subgroups.wgsl";
}

/// A case's name, its kernel, and what the finding says.
type Bug = (&'static str, fn() -> &'static Kernel, &'static str);

pub(crate) fn add(group: &mut Group) {
    group.kernel("prints", |rig| {
        let mut results = rig.output::<u32>(16)?;
        // Where the line would be printed, it is not reached, so that the suite stays quiet.
        let limit = 16 * u32::from(rig.device.info().capabilities.finds_bugs);
        rig.groups(directives::prints(limit, &mut results), 2)?;
        rig.expect(&results, (0..16).map(|it| (0..it).sum()))
    });
    group.kernel("assertion_that_holds", |rig| assertion(rig, 16));
    group.kernel("assertion_that_fails", |rig| assertion(rig, 11));

    let race = "`subgroupBarrier()` orders only one subgroup";
    let out_of_range = "from a lane that is out of range";
    let bugs: [Bug; 6] = [
        (
            "subgroup_barrier_in_workgroup_memory",
            subgroups::workgroup_exchange::kernel,
            race,
        ),
        (
            "subgroup_barrier_in_storage",
            subgroups::storage_exchange::kernel,
            race,
        ),
        (
            "subgroup_barrier_in_a_branch",
            subgroups::partial_exchange::kernel,
            "orders only the invocations that reach it together",
        ),
        ("scan_by_shuffles", subgroups::scan::kernel, out_of_range),
        (
            "reduction_by_shuffles",
            subgroups::reduction::kernel,
            out_of_range,
        ),
        (
            "shuffle_in_a_branch",
            subgroups::divergent::kernel,
            "from a lane that is not active",
        ),
    ];
    for (name, kernel, finding) in bugs {
        group.kernel(name, move |rig| {
            with_and_without_bug(rig, kernel(), finding)
        });
    }
}

/// Launches a kernel that has a bug, and tells whether it was rightly stopped with these words.
fn is_found(rig: &Rig, call: Call<'_>, groups: u32, words: &[&str]) -> Check<bool> {
    let outcome = (rig.groups(call, groups)).and_then(|()| Ok(rig.stream.synchronize()?));
    match (outcome, rig.device.info().capabilities.finds_bugs) {
        (Ok(()), true) => Err(Stop::Wrong("the bug was not reported".to_owned())),
        (Err(Stop::Error(Error::KernelBug { finding, .. })), true) => {
            let has_all = words.iter().all(|it| finding.contains(it));
            ensure!(has_all, "the finding lacks one of {words:?}: {finding}");
            Ok(true)
        }
        (outcome, _) => outcome.map(|()| false),
    }
}

fn assertion(rig: &Rig, limit: u32) -> Check {
    let mut results = rig.output::<u32>(16)?;
    let call = directives::asserts(limit, &mut results);
    let words = [
        "assertion `x < limit` failed: 11 has reached 11, at (5.5, -1.0)",
        "directives.wgsl:5:5",
        "invocation [3, 0, 0] of workgroup [1, 0, 0]",
    ];
    if limit >= 16 {
        rig.groups(call, 2)?;
    } else if is_found(rig, call, 2, &words)? {
        return Ok(());
    }
    rig.expect(&results, (0..16).map(|it| 3 * it + limit))
}

/// Without its bug, each kernel counts from zero.
fn with_and_without_bug(rig: &Rig, kernel: &Kernel, finding: &str) -> Check {
    let count = kernel.interface().workgroup_size[0];
    let (mut results, mut scratch) = (
        rig.output::<u32>(count as usize)?,
        rig.output::<u32>(count as usize)?,
    );
    for is_wrong in [1u32, 0] {
        let call = kernel.call().value("is_wrong", is_wrong);
        let mut call = call.bind("results", ViewMut::from(&mut results));
        if (kernel.interface().bindings.iter()).any(|it| it.name == "scratch") {
            call = call.bind("scratch", ViewMut::from(&mut scratch));
        }
        match is_wrong {
            0 => rig.groups(call, 1)?,
            _ => _ = is_found(rig, call, 1, &[finding, "subgroups.wgsl:"])?,
        }
    }
    rig.expect(&results, 0..count)
}
