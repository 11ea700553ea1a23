//! Bad arguments are errors, with the same words on every device.

use tripod::{Call, Result};

use super::{fresh, kernels, named};
use crate::case::Group;
use crate::check::{Check, refused, same};
use crate::rig::Rig;

pub(super) fn add(group: &mut Group) {
    named!(group.plain: bad_ranges_are_refused, parts_of_words_are_refused, other_devices_are_refused);
    named!(group.kernel: bad_binding_names_are_refused, bad_binding_types_are_refused, bad_binding_ranges_are_refused,
        aliasing_is_refused);
}

fn bad_ranges_are_refused(Rig { device, stream, .. }: &Rig) -> Check {
    let (mut five, four) = (stream.upload(&[1u32; 5])?, device.alloc::<u32>(4)?);
    let cannot =
        |action: &str, problem: &str| format!("cannot {action} on {}: {problem}", device.name());
    let lengths =
        |from, to| format!("the source has {from} elements, and the destination has {to}");
    refused(
        five.slice(2..6),
        &cannot("slice a buffer", "2..6 is not within its 5 elements"),
    )?;
    refused(
        five.view().cast::<[u32; 2]>(),
        &cannot("cast a buffer", "20 bytes do not divide into elements of 8"),
    )?;
    refused(
        stream.write(&mut five, &[0; 6]),
        &cannot("write to a buffer", &lengths(6, 5)),
    )?;
    refused(
        stream.read(&five, &mut [0; 4]),
        &cannot("read a buffer", &lengths(5, 4)),
    )?;
    refused(
        stream.copy(&four, &mut five),
        &cannot("copy a buffer", &lengths(4, 5)),
    )?;
    refused(
        stream.download_array(&five, (2, 3)),
        &cannot(
            "read a buffer",
            "its 5 elements do not make the shape [2, 3]",
        ),
    )?;
    refused(
        stream.launch(kernels::stir(&mut five, 0).over(-1)),
        &cannot("launch a kernel", "the grid has a size of -1"),
    )?;
    same(&stream.download(&five)?, &[1; 5])
}

fn parts_of_words_are_refused(Rig { device, stream, .. }: &Rig) -> Check {
    let (mut bytes, other) = (device.alloc::<u8>(16)?, device.alloc::<u8>(16)?);
    let cannot =
        |action: &str, problem: &str| format!("cannot {action} on {}: {problem}", device.name());
    let (size, offset) = (
        "its size of 6 bytes is not a multiple of 4",
        "its offset of 2 bytes is not a multiple of 4",
    );
    refused(device.alloc::<u8>(6), &cannot("allocate a buffer", size))?;
    refused(
        stream.write(bytes.slice_mut(..6)?, &[0; 6]),
        &cannot("write to a buffer", size),
    )?;
    refused(
        stream.download(bytes.slice(2..6)?),
        &cannot("read a buffer", offset),
    )?;
    refused(
        stream.copy(other.slice(..4)?, bytes.slice_mut(2..6)?),
        &cannot("copy a buffer", offset),
    )?;
    refused(
        stream.fill(bytes.slice_mut(..6)?, 1),
        &cannot("fill a buffer", size),
    )?;
    let problem = "the value is not one 32-bit pattern repeated; use `write` or a kernel";
    refused(
        stream.fill(bytes.view_mut().cast()?, [1u32, 2]),
        &cannot("fill a buffer", problem),
    )
}

fn other_devices_are_refused(rig: &Rig) -> Check {
    let (stream, other) = (&rig.stream, fresh(rig)?);
    let (mut ours, mut theirs) = (rig.device.alloc::<u32>(4)?, other.device.alloc::<u32>(4)?);
    let foreign = |what: &str| {
        format!(
            "{what} belongs to {0}, but was used on another device ({0})",
            rig.device.name()
        )
    };
    refused(stream.download(&theirs), &foreign("the buffer"))?;
    refused(stream.write(&mut theirs, &[0; 4]), &foreign("the buffer"))?;
    refused(stream.fill(&mut theirs, 0), &foreign("the buffer"))?;
    refused(stream.copy(&theirs, &mut ours), &foreign("the buffer"))?;
    refused(stream.copy(&ours, &mut theirs), &foreign("the buffer"))?;
    let binding = foreign("the buffer for binding `state` of kernel `stir`");
    refused(
        stream.launch(kernels::stir(&mut theirs, 0).over(4)),
        &binding,
    )?;
    let event = other.stream.record()?;
    refused(stream.wait(&event), &foreign("the event"))?;
    refused(
        stream.record()?.elapsed_since(&event),
        &foreign("the event"),
    )
}

/// Launches one workgroup.
fn launch(rig: &Rig, call: Call<'_>) -> Check<Result<()>> {
    Ok(rig.stream.launch(rig.route(call)?.groups(1)))
}

fn bad_binding(rig: &Rig, call: Call<'_>, binding: &str, problem: &str) -> Check {
    let (kernel, device) = (call.kernel().name(), rig.device.name());
    refused(
        launch(rig, call)?,
        &format!("binding `{binding}` of kernel `{kernel}` on {device} {problem}"),
    )
}

fn bad_binding_names_are_refused(rig: &Rig) -> Check {
    let (stir, mut state) = (kernels::stir::kernel(), rig.device.alloc::<u32>(4)?);
    let missing = "kernel `stir` needs binding `state` (array<u32>), which was not given";
    refused(launch(rig, stir.call().value("value", 1u32))?, missing)?;
    let unknown =
        "kernel `stir` uses no binding `stat`; did you mean `state`? Available: `state`, `value`";
    refused(launch(rig, stir.call().bind("stat", &mut state))?, unknown)?;
    bad_binding(
        rig,
        kernels::stir(&mut state, 1).value("value", 2u32),
        "value",
        "is given twice",
    )?;
    // Any order will do, and the refusals have left no trace.
    launch(
        rig,
        stir.call().value("value", 3u32).bind("state", &mut state),
    )??;
    same(&rig.stream.download(&state)?, &[3; 4])
}

fn bad_binding_types_are_refused(rig: &Rig) -> Check {
    let (mut words, mut floats) = (rig.device.alloc::<u32>(4)?, rig.device.alloc::<f32>(4)?);
    let stir = kernels::stir::kernel();
    let state =
        |call: Call<'_>, problem| bad_binding(rig, call.value("value", 1u32), "state", problem);
    state(
        stir.call().bind("state", &mut floats),
        "has type array<u32>, but was given f32",
    )?;
    state(
        stir.call().bind("state", &words),
        "is read_write, so it takes `&mut` or a `ViewMut`",
    )?;
    state(
        stir.call().value("state", 1u32),
        "is in storage, so it takes a buffer, not a value",
    )?;
    let value = |call: Call<'_>, problem| bad_binding(rig, call, "value", problem);
    value(
        stir.call().bind("state", &mut words).value("value", 1f32),
        "has type u32, but was given f32",
    )?;
    value(
        stir.call()
            .bind("state", &mut words)
            .value("value", [1u32; 5]),
        "is too long: u32 needs 4 bytes, and has 20",
    )?;
    value(
        stir.call().bind("state", &mut words).bind("value", &floats),
        "has type u32, but was given f32",
    )
}

fn bad_binding_ranges_are_refused(rig: &Rig) -> Check {
    let (mut state, left, mut one) = (
        rig.device.alloc(99)?,
        rig.device.alloc::<u32>(1)?,
        rig.device.alloc::<u32>(1)?,
    );
    let (empty, misaligned) = (
        "is empty, but the grid is not",
        "starts at byte 128, which is not a multiple of 256",
    );
    bad_binding(
        rig,
        kernels::stir(&mut rig.device.alloc(0)?, 1),
        "state",
        empty,
    )?;
    bad_binding(
        rig,
        kernels::stir(state.slice_mut(64..64)?, 1),
        "state",
        empty,
    )?;
    bad_binding(
        rig,
        kernels::stir(state.slice_mut(32..)?, 1),
        "state",
        misaligned,
    )?;
    let call = kernels::measure::kernel()
        .call()
        .bind("left", &left)
        .bind("state", &mut state);
    bad_binding(
        rig,
        call.bind("lengths", &mut one),
        "lengths",
        "is too short: vec2<u32> needs 8 bytes, and has 4",
    )
}

/// Even ranges that do not overlap, because wgpu tracks whole buffers.
fn aliasing_is_refused(rig: &Rig) -> Check {
    let (shared, other) = (
        rig.device.alloc::<u32>(128)?.into_shared(),
        rig.device.alloc(128)?,
    );
    let problem = "shares its buffer with another binding, but a buffer that a launch writes may be bound only once";
    bad_binding(
        rig,
        kernels::add(&shared, &other, shared.view_mut()),
        "state",
        problem,
    )?;
    bad_binding(
        rig,
        kernels::add(&other, shared.slice(..64)?, shared.slice_mut(64..)?),
        "state",
        problem,
    )?;
    let twice = kernels::measure(
        &other,
        shared.slice_mut(..64)?,
        shared.slice_mut(64..)?.cast()?,
    );
    bad_binding(rig, twice, "lengths", problem)?;
    let message = format!(
        "cannot copy a buffer on {}: the source and the destination are the same buffer",
        rig.device.name()
    );
    refused(
        rig.stream
            .copy(shared.slice(..64)?, shared.slice_mut(64..)?),
        &message,
    )
}
