//! Launches whose grid or uniforms are in buffers.

use tripod::{Buffer, Call, Uniform, View, ViewMut};

use super::proxy::{Method, Proxy};
use super::{kernels::stir, named, stirred};
use crate::case::Group;
use crate::check::{Check, ensure, refused, same};
use crate::rig::Rig;

tripod::kernels!(mod kernels = "kernels/indirect.wgsl");

use kernels::{SIDE, Table};

pub(super) fn add(group: &mut Group) {
    named!(group.kernel: grids_come_from_buffers, indirect_grids_run_in_parts, indirect_launches_do_not_wait,
        kernels_may_change_their_own_counts, uniforms_come_from_buffers);
    named!(group.plain: indirect_launches_wait_for_other_streams, bad_indirect_launches_are_refused);
}

fn grids_come_from_buffers(rig: &Rig) -> Check {
    // Whether they count workgroups, the counts, their bound, and the workgroups that must run.
    type Row = (bool, &'static [u32], [u32; 3], [u32; 3]);
    const ROWS: &[Row] = &[
        (true, &[3, 2, 4], [7, 6, 5], [3, 2, 4]),
        (true, &[7, 9, u32::MAX], [7, 6, 5], [7, 6, 5]),
        (true, &[1], [7, 6, 5], [1, 6, 5]),
        (true, &[5, 1], [7, 6, 2], [5, 1, 2]),
        (true, &[0], [7, 1, 1], [0; 3]),
        (true, &[3, 2, 0], [7, 6, 5], [0; 3]),
        (true, &[3], [0, 1, 1], [0; 3]),
        (false, &[12, 5, 1], [28, 12, 15], [3, 3, 1]),
        (false, &[13], [28, 3, 1], [4, 2, 1]),
        (false, &[u32::MAX; 3], [25, 11, 13], [7, 6, 5]),
    ];
    for (row, &(in_groups, counts, max, grid)) in ROWS.iter().enumerate() {
        // Counts may start at any word.
        let start = row * 21;
        let words = (rig.stream).upload(&[&vec![2; start][..], counts, &[1; 3]].concat())?;
        let counts = words.slice(start..start + counts.len())?;
        let mut visits = rig.input(&[0u32; (SIDE * SIDE * SIDE) as usize])?;
        let call = rig.route(kernels::visit(&mut visits))?;
        rig.stream.launch(match in_groups {
            true => call.groups_indirect(counts, max),
            false => call.over_indirect(counts, max),
        })?;
        let [x, y, z] = grid;
        let ran = |at: u32| at % SIDE < x && at / SIDE % SIDE < y && at / SIDE / SIDE < z;
        let note = 24_000 + 100 * z + 10 * y + x;
        let wanted = (0..SIDE.pow(3)).map(|at| note * u32::from(ran(at)));
        rig.expect(&visits, wanted)?;
    }
    Ok(())
}

fn indirect_grids_run_in_parts(rig: &Rig) -> Check {
    for is_asynchronous in [rig.device.info().capabilities.asynchronous, true] {
        let (proxy, rig) = Proxy::with_info(rig, |info| {
            info.limits.workgroups = [3, 4, 2];
            info.capabilities.asynchronous = is_asynchronous;
        })?;
        grids_come_from_buffers(&rig)?;
        let launches = proxy.count(Method::Launch) + proxy.count(Method::LaunchIndirect);
        ensure!(launches > 40, "{launches} launches are too few to be parts");
    }
    Ok(())
}

/// Each launch computes the grid and the uniform of the next.
fn indirect_launches_do_not_wait(rig: &Rig) -> Check {
    let (proxy, rig) = Proxy::asynchronous(rig)?;
    let (mut count, mut state) = (rig.device.alloc::<u32>(1)?, rig.device.alloc(500)?);
    for _ in 0..3 {
        rig.groups(kernels::count_up(&mut count), 100)?;
        let call = stir::kernel().call().bind("state", &mut state);
        let call = rig.route(call.bind("value", &count))?;
        rig.stream.launch(call.over_indirect(&count, 500))?;
    }
    same(
        &[proxy.waits(), proxy.count(Method::LaunchIndirect)],
        &[0, 3],
    )?;
    // A count is rounded up to whole workgroups.
    let values = |at: u32| {
        [100u32, 200, 300]
            .into_iter()
            .filter(move |it| at < it.next_multiple_of(64))
    };
    let wanted = Vec::from_iter((0..500).map(|at| stirred(0, values(at))));
    same(&rig.stream.download(&state)?, &wanted)
}

/// The grid is fixed when the launch starts, even if it runs in parts.
fn kernels_may_change_their_own_counts(rig: &Rig) -> Check {
    let (_, in_parts) = Proxy::with_info(rig, |info| info.limits.workgroups = [4; 3])?;
    for rig in [rig, &in_parts] {
        let count = rig.stream.upload(&[3u32])?.into_shared();
        for _ in 0..2 {
            let call = rig.route(kernels::count_up(count.view_mut()))?;
            rig.stream.launch(call.groups_indirect(&count, 20))?;
        }
        same(&rig.stream.download(&count)?, &[12])?;
    }
    Ok(())
}

fn indirect_launches_wait_for_other_streams(rig: &Rig) -> Check {
    let other = rig.on(&rig.device)?;
    let (mut count, mut value) = (rig.device.alloc::<u32>(1)?, rig.device.alloc::<u32>(1)?);
    let mut state = rig.device.alloc::<u32>(200)?;
    other.groups(kernels::count_up(&mut count), 2)?;
    other.groups(kernels::count_up(&mut value), 7)?;
    let call = stir::kernel().call().bind("state", &mut state);
    let launch = call.bind("value", &value).groups_indirect(&count, 4);
    rig.stream.launch(launch)?;
    // These must in turn wait for the launch.
    other.stream.fill(&mut count, 4)?;
    other.stream.fill(&mut value, 1)?;
    other.stream.synchronize()?;
    let wanted = Vec::from_iter((0..200).map(|at| if at < 128 { 7 } else { 0 }));
    same(&rig.stream.download(&state)?, &wanted)
}

/// `look_up`, whose uniforms are each a value or a buffer.
fn look_up<'a>(
    visits: impl Into<ViewMut<'a, u32>>,
    table: impl Uniform<'a, Table>,
    bias: impl Uniform<'a, u32>,
) -> Call<'a> {
    let mut call = kernels::look_up::kernel()
        .call()
        .bind("visits", visits.into());
    call.push_uniform("table", table);
    call.push_uniform("bias", bias);
    call
}

fn uniforms_come_from_buffers(rig: &Rig) -> Check {
    let rows = [[0, 1, 2, 3], [4, 5, 6, 7], [8, 9, 10, 11]];
    let table = |scale| Table::new(scale, [[1.0, 2.0], [30.0, 40.0]], rows);
    let check = |call: &dyn Fn(ViewMut<'_, u32>) -> Check, scale: u32, bias: u32| {
        let mut visits = rig.output::<u32>(12)?;
        call((&mut visits).into())?;
        let wanted = (0..12).map(|at| at * scale + 30 + at % 2 * 10 + bias);
        rig.expect(&visits, wanted)
    };
    // A longer buffer gives its start.
    let (tables, biases) = (rig.input(&[table(3), table(9)])?, rig.input(&[500u32, 9])?);
    let (tables, biases) = (View::from(&tables), View::from(&biases));
    check(&|it| rig.groups(look_up(it, tables, 700), 1), 3, 700)?;
    check(&|it| rig.groups(look_up(it, table(5), biases), 1), 5, 500)?;
    check(&|it| rig.groups(look_up(it, tables, biases), 1), 3, 500)?;
    check(&|it| rig.groups(look_up(it, table(5), 700), 1), 5, 700)?;
    check(&|it| rig.groups(look_up(it, tables, 600), 1), 3, 600)?;
    let new: Buffer<u32> = rig.device.alloc(1)?;
    check(&|it| rig.groups(look_up(it, tables, &new), 1), 3, 0)
}

fn bad_indirect_launches_are_refused(rig: &Rig) -> Check {
    let (name, stream) = (rig.device.name(), &rig.stream);
    let words = rig.stream.upload(&[1u32; 70])?;
    let state = rig.device.alloc::<u32>(12)?.into_shared();
    for axes in [0, 4] {
        let launch = stir(state.view_mut(), 1).over_indirect(words.slice(..axes)?, 9);
        let problem = format!("the buffer for the grid has {axes} numbers, and not 1, 2 or 3");
        let message = format!("cannot launch a kernel on {name}: {problem}");
        refused(stream.launch(launch), &message)?;
    }
    let foreign = super::fresh(rig)?.device.alloc::<u32>(1)?;
    refused(
        stream.launch(stir(state.view_mut(), 1).over_indirect(&foreign, 9)),
        &format!(
            "the buffer for the grid belongs to {name}, but was used on another device ({name})"
        ),
    )?;

    let bad_uniform = |binding: &str, table: View<'_, u32>, bias: View<'_, u32>, problem: &str| {
        let call = kernels::look_up::kernel()
            .call()
            .bind("visits", state.view_mut());
        refused(
            stream.launch(call.bind("table", table).bind("bias", bias).groups(1)),
            &format!("binding `{binding}` of kernel `look_up` on {name} {problem}"),
        )
    };
    let (all, short) = (
        words.view(),
        "is too short: Table needs 80 bytes, and has 76",
    );
    bad_uniform("table", words.slice(..19)?, all, short)?;
    let unaligned = "starts at byte 4, which is not a multiple of 256";
    bad_uniform("bias", all, words.slice(1..)?, unaligned)?;
    let aliased = "shares its buffer with another binding, but a buffer that a launch writes may be bound only once";
    bad_uniform("bias", all, state.view(), aliased)?;
    same(&stream.download(&state)?, &[0; 12])
}
