//! What the profiler counts and times, and that it costs nothing when it is off.

use std::time::{Duration, Instant};

use tripod::{Error, Kernel, Profile, Wgsl};

use super::proxy::{Method, Proxy};
use super::streams::on_threads;
use super::{fresh, kernels, named, stir, stirred};
use crate::case::Group;
use crate::check::{Check, ensure, refused, same};
use crate::rig::Rig;

pub(super) fn add(group: &mut Group) {
    named!(group.kernel: profiles_count_all_work);
    named!(group.plain: profiles_time_only_the_work, profiles_time_all_of_raw_work,
        profiles_cover_all_threads, profiles_tell_kernels_apart,
        profilers_make_no_events_when_off, profilers_hold_few_events, profilers_leave_failures_alone);
}

/// The label, calls and bytes of each row, in the order of the labels.
fn counts(profile: &Profile) -> Vec<(&str, u64, u64)> {
    let rows = profile.rows().iter();
    let mut counts = Vec::from_iter(rows.map(|row| (&*row.label, row.calls, row.bytes)));
    counts.sort_unstable();
    counts
}

fn profiles_count_all_work(rig: &Rig) -> Check {
    let rig = fresh(rig)?;
    let Rig { device, stream, .. } = &rig;
    stream.upload(&[1u32; 5])?;
    let profiler = device.profiler()?;
    let (ones, mut state) = (stream.upload(&[1; 99])?, device.alloc(99)?);
    stir(&rig, &mut state, 0..70)?;
    rig.over(kernels::add(&ones, &ones, &mut state), 99)?;
    rig.over(kernels::add(&ones, &ones, &mut state), 0)?;
    stream.fill(state.slice_mut(1..3)?, 5)?;
    stream.copy(ones.slice(..3)?, state.slice_mut(3..6)?)?;
    let first = stream.download(state.slice(..4)?)?;
    stream.with_raw([], |_, []| Ok(()))?;
    let profile = profiler.finish()?;

    same(&first, &[stirred(0, 0..70).wrapping_add(2), 5, 5, 1])?;
    let wanted = [
        ("(copy)", 1, 12),
        ("(fill)", 1, 8),
        ("(raw)", 1, 0),
        ("(read)", 1, 16),
        ("(write)", 1, 396),
        ("(zero)", 1, 396),
        ("add", 1, 0),
        ("stir", 70, 0),
    ];
    same(&counts(&profile), &wanted)?;
    let execution = device.load(rig.route(kernels::stir(&mut state, 0))?.kernel())?;
    profile.rows().iter().try_for_each(|row| {
        let wanted = (!row.name.starts_with('(')).then_some(&execution);
        same(&[row.execution.as_ref()], &[wanted])
    })
}

/// The host's own time, here a sleep, belongs to no row.
fn profiles_time_only_the_work(rig: &Rig) -> Check {
    const SLEEP: Duration = Duration::from_millis(20);
    let rig = fresh(rig)?;
    let mut state = rig.device.alloc(20_001)?;
    stir(&rig, &mut state, [0])?;
    rig.stream.synchronize()?;
    let (clock, profiler) = (Instant::now(), rig.device.profiler()?);
    stir(&rig, &mut state, 0..3)?;
    rig.stream.synchronize()?;
    std::thread::sleep(SLEEP);
    stir(&rig, &mut state, [3])?;
    let profile = profiler.finish()?;

    same(&counts(&profile), &[("stir", 4, 0)])?;
    let (row, host) = (&profile.rows()[0], profile.host_time());
    // The device's clock may run a little faster than the host's.
    let limit = host.saturating_sub(SLEEP).mul_f64(1.1);
    ensure!(
        Duration::ZERO < row.longest && row.longest < row.total && row.total <= limit,
        "four launches took {:?} and one of them {:?}, within {limit:?} on the host",
        row.total,
        row.longest
    );
    ensure!(host <= clock.elapsed(), "the profile took {host:?}");
    Ok(())
}

/// What the user's code queues meanwhile has rows of its own, and counts in the raw work's too.
fn profiles_time_all_of_raw_work(rig: &Rig) -> Check {
    let rig = fresh(rig)?;
    let mut state = rig.stream.upload(&[0; 9])?;
    let profiler = rig.device.profiler()?;
    rig.stream
        .with_raw([], |_, []| Ok(stir(&rig, &mut state, 0..64)))??;
    let profile = profiler.finish()?;

    same(&counts(&profile), &[("(raw)", 1, 0), ("stir", 64, 0)])?;
    let longest = &profile.rows()[0];
    ensure!(
        longest.name == "(raw)",
        "the raw work took less time than the launches inside it"
    );
    Ok(())
}

fn profiles_cover_all_threads(rig: &Rig) -> Check {
    let rig = fresh(rig)?;
    let profiler = rig.device.profiler()?;
    on_threads(|thread| {
        let own = rig.on(&rig.device)?;
        let (rig, mut state) = ([&rig, &own][thread as usize % 2], rig.device.alloc(9)?);
        stir(rig, &mut state, 0..20)?;
        same(&rig.stream.download(&state)?, &[stirred(0, 0..20); 9])
    })?;
    same(
        &counts(&profiler.finish()?),
        &[("(read)", 4, 144), ("(zero)", 4, 144), ("stir", 80, 0)],
    )
}

/// A kernel that is compiled anew keeps its row, and one that only shares its name does not.
fn profiles_tell_kernels_apart(rig: &Rig) -> Check {
    let rig = fresh(rig)?;
    let mut state = rig.stream.upload(&[0u32])?;
    let profiler = rig.device.profiler()?;
    for (step, sign) in [(1, '+'), (2, '+'), (1, '+'), (1, '-')] {
        let source = format!(
            "override STEP: u32;
            @group(0) @binding(0) var<storage, read_write> state: u32;
            @compute @workgroup_size(1) fn main() {{ state {sign}= STEP; }}"
        );
        let kernel = Kernel::from_wgsl(Wgsl::from(source).set("STEP", step))?;
        rig.stream
            .launch(kernel.call().bind("state", &mut state).groups(1))?;
    }
    let wanted = [
        ("main [STEP = 1]", 2, 0),
        ("main [STEP = 1] #2", 1, 0),
        ("main [STEP = 2]", 1, 0),
    ];
    same(&counts(&profiler.finish()?), &wanted)
}

fn profilers_make_no_events_when_off(rig: &Rig) -> Check {
    let (proxy, rig) = Proxy::of(rig)?;
    let extra_calls_of_work = || -> Check<[usize; 4]> {
        use Method::{Elapsed, IsDone, Record, Synchronize};
        let count = || [Record, IsDone, Elapsed, Synchronize].map(|method| proxy.count(method));
        let (before, mut state) = (count(), rig.device.alloc(9)?);
        stir(&rig, &mut state, [1])?;
        rig.stream.download(&state)?;
        Ok(std::array::from_fn(|at| count()[at] - before[at]))
    };
    same(&extra_calls_of_work()?, &[0; 4])?;
    let profiler = rig.device.profiler()?;
    same(&extra_calls_of_work()?[..1], &[6])?;
    let message = format!(
        "cannot start a profiler on {}: it has one already; finish or drop that first",
        rig.device.name()
    );
    refused(rig.device.profiler(), &message)?;
    profiler.finish()?;
    same(&extra_calls_of_work()?, &[0; 4])?;
    drop(rig.device.profiler()?);
    same(&extra_calls_of_work()?, &[0; 4])
}

/// A host that runs far ahead of its device must wait, or the events would pile up.
fn profilers_hold_few_events(rig: &Rig) -> Check {
    let (proxy, rig) = Proxy::of(rig)?;
    let (mut state, profiler) = (rig.device.alloc::<u32>(1)?, rig.device.profiler()?);
    *proxy.pending_polls.lock() = 1200;
    (0..1100).try_for_each(|_| rig.stream.fill(&mut state, 0))?;
    let timed = proxy.count(Method::Elapsed);
    ensure!(timed > 0, "the events of 1,100 fills are all still held");
    same(&counts(&profiler.finish()?), &[("(fill)", 1100, 4400)])
}

/// Work that fails is not counted, and an event that fails spoils the profile but not the work.
fn profilers_leave_failures_alone(rig: &Rig) -> Check {
    let (proxy, rig) = Proxy::of(rig)?;
    let failure = Error::Backend {
        device: rig.device.name().to_owned(),
        reason: "it is tired".to_owned(),
    };
    let mut state = rig.stream.upload(&[1; 9])?;
    let profiler = rig.device.profiler()?;
    proxy.fail(Method::Fill, &failure);
    refused(rig.stream.fill(&mut state, 2), &failure.to_string())?;
    same(&counts(&profiler.finish()?), &[])?;

    for method in [Method::Record, Method::IsDone, Method::Elapsed] {
        let profiler = rig.device.profiler()?;
        proxy.fail(method, &failure);
        stir(&rig, &mut state, [3, 4])?;
        refused(profiler.finish(), &failure.to_string())?;
    }
    let values = [3, 4, 3, 4, 3, 4];
    same(&rig.stream.download(&state)?, &[stirred(1, values); 9])
}
