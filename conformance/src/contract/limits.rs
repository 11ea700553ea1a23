//! A device does all that its limits say, and names the limit that a request passes.

use std::fmt::Write as _;

use tripod::{Kernel, Limits, ViewMut};

use super::proxy::Proxy;
use super::{kernels, named, stir};
use crate::case::Group;
use crate::check::{Check, refused, same};
use crate::rig::Rig;

/// Some drivers allow millions of bindings or bytes, which would take too long to compile.
const MAX_BINDINGS: u32 = 16;
const MAX_BYTES: u64 = 64 << 10;

pub(super) fn add(group: &mut Group) {
    named!(group.plain: largest_workgroup_runs, most_bindings_run, largest_uniform_runs, kernel_limits_are_named);
    named!(group.kernel: launch_limits_are_named);
}

/// Fills all the workgroup memory, and reads it back from the other end.
fn largest_workgroup_runs(rig: &Rig) -> Check {
    let limits = rig.device.info().limits;
    let size = limits
        .workgroup_invocations
        .min(limits.workgroup_size[0])
        .min(1024);
    let words = (limits.workgroup_bytes.min(MAX_BYTES) / 16 * 4) as u32;
    let kernel = Kernel::from_wgsl(&*format!(
        "@group(0) @binding(0) var<storage, read_write> output: array<u32>;
        var<workgroup> tile: array<u32, {words}>;
        @compute @workgroup_size({size}) fn main(@builtin(local_invocation_index) local: u32) {{
            for (var at = local; at < {words}; at += {size}) {{ tile[at] += at; }}
            workgroupBarrier();
            for (var at = local; at < {words}; at += {size}) {{ output[at] = tile[{words} - 1 - at]; }}
        }}"
    ))?;
    let mut output = rig.output(words as usize)?;
    rig.stream.launch(
        kernel
            .call()
            .bind("output", ViewMut::from(&mut output))
            .groups(1),
    )?;
    rig.expect(&output, (0..words).rev())
}

fn most_bindings_run(rig: &Rig) -> Check {
    let mut like_metal = rig.device.info().limits;
    like_metal.bindings = like_metal.bindings.min(29);
    bind_up_to_the_limits(rig)?;
    bind_up_to_the_limits(&Proxy::with_limits(rig, like_metal)?.1)
}

fn bind_up_to_the_limits(rig: &Rig) -> Check {
    let Limits {
        storage_bindings,
        uniform_bindings,
        bindings,
        bind_groups,
        ..
    } = rig.device.info().limits;
    let buffers = storage_bindings.min(bindings).min(MAX_BINDINGS) - 1;
    let count = (buffers + uniform_bindings.min(MAX_BINDINGS)).min(bindings - 1);
    let names = Vec::from_iter((0..count).map(|at| format!("input{at}")));
    let mut source = format!(
        "@group(0) @binding({count}) var<storage, read_write> output: array<u32, {count}>;"
    );
    for (at, name) in (0..).zip(&names) {
        let space = if at < buffers { "storage" } else { "uniform" };
        let _ = write!(
            source,
            "@group({}) @binding({at}) var<{space}> {name}: u32;",
            at % bind_groups.min(8)
        );
    }
    let _ = write!(
        source,
        "@compute @workgroup_size(1) fn main() {{ output = array({}); }}",
        names.join(", ")
    );

    let (kernel, mut output) = (Kernel::from_wgsl(&*source)?, rig.output(count as usize)?);
    let inputs: Vec<_> = (0..buffers)
        .map(|at| rig.stream.upload(&[at]))
        .collect::<Result<_, _>>()?;
    let mut call = kernel.call().bind("output", ViewMut::from(&mut output));
    for (at, name) in names.iter().enumerate() {
        call = match inputs.get(at) {
            Some(input) => call.bind(name, input),
            None => call.value(name, at as u32),
        };
    }
    rig.stream.launch(call.groups(1))?;
    rig.expect(&output, 0..count)
}

fn largest_uniform_runs(rig: &Rig) -> Check {
    let rows = (rig
        .device
        .info()
        .limits
        .uniform_binding_bytes
        .min(MAX_BYTES)
        / 16) as u32;
    let kernel = Kernel::from_wgsl(&*format!(
        "@group(0) @binding(0) var<uniform> table: array<vec4u, {rows}>;
        @group(0) @binding(1) var<storage, read_write> output: array<u32>;
        @compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {{
            if id.x < {rows} {{ output[id.x] += table[id.x].w; }}
        }}"
    ))?;
    let mut output = rig.input(&vec![0; rows as usize])?;
    for first in [0, 1000] {
        let call = kernel
            .call()
            .values("table", &Vec::from_iter(first..first + rows * 4));
        rig.stream
            .launch(call.bind("output", ViewMut::from(&mut output)).over(rows))?;
    }
    rig.expect(&output, (0..rows).map(|row| 1006 + row * 8))
}

fn kernel_limits_are_named(rig: &Rig) -> Check {
    let kernel = Kernel::from_wgsl(
        "@group(0) @binding(0) var<uniform> value: vec4u;
        @group(1) @binding(0) var<storage, read_write> output: vec4u;
        var<workgroup> tile: array<vec4u, 3>;
        @compute @workgroup_size(2, 5) fn main() { output = value + tile[value.x]; }",
    )?;
    type Lower = fn(&mut Limits);
    let lowered: [(&str, u32, Lower); 8] = [
        ("workgroup_size", 5, |it| it.workgroup_size[1] = 4),
        ("workgroup_invocations", 10, |it| {
            it.workgroup_invocations = 9
        }),
        ("workgroup_bytes", 48, |it| it.workgroup_bytes = 47),
        ("storage_bindings", 1, |it| it.storage_bindings = 0),
        ("uniform_bindings", 1, |it| it.uniform_bindings = 0),
        ("uniform_binding_bytes", 16, |it| {
            it.uniform_binding_bytes = 15
        }),
        ("bindings", 2, |it| it.bindings = 1),
        ("bind_groups", 2, |it| it.bind_groups = 1),
    ];
    for (limit, needed, lower) in lowered {
        let (mut limits, name) = (rig.device.info().limits, rig.device.name());
        lower(&mut limits);
        let message = format!(
            "kernel `main` needs {needed}, but the limit `{limit}` of {name} is {}",
            needed - 1
        );
        refused(
            Proxy::with_limits(rig, limits)?.1.device.load(&kernel),
            &message,
        )?;
    }
    Ok(())
}

fn launch_limits_are_named(rig: &Rig) -> Check {
    let (mut limits, name) = (rig.device.info().limits, rig.device.name());
    limits.storage_binding_bytes = 1024;
    let (_, rig) = Proxy::with_limits(rig, limits)?;
    let mut state = rig.device.alloc(257)?;
    let message = format!(
        "binding `state` of kernel `stir` needs 1028, but the limit `storage_binding_bytes` of {name} is 1024"
    );
    refused(
        rig.stream
            .launch(rig.route(kernels::stir(&mut state, 1))?.groups(1)),
        &message,
    )?;
    for (at, axis) in ["x", "y", "z"].into_iter().enumerate() {
        let mut groups = [1u64; 3];
        groups[at] = 1 << 32;
        let message = format!(
            "cannot launch a kernel on {name}: axis {axis} of the grid of `stir` has 4294967296 \
             workgroups, which WGSL cannot count in a u32"
        );
        refused(
            rig.stream.launch(
                rig.route(kernels::stir(state.slice_mut(..256)?, 1))?
                    .groups(groups),
            ),
            &message,
        )?;
    }
    let message = format!(
        "cannot launch a kernel on {name}: the grid of `stir` has 9223372036854775808 workgroups; the limit is 2^48"
    );
    let call = rig.route(kernels::stir(state.slice_mut(..256)?, 1))?;
    refused(
        rig.stream.launch(call.groups([1u32 << 31, 1 << 31, 2])),
        &message,
    )?;
    stir(&rig, state.slice_mut(..256)?, [1])?;
    same(&rig.stream.download(state.slice(255..)?)?, &[1, 0])
}
