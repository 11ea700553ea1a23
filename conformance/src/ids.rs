//! The built-in ids, in workgroups and grids of every shape.

use std::array::from_fn;

use tripod::ndarray::indices;
use tripod::{Call, ViewMut};

use crate::case::Group;
use crate::check::{Check, Stop, same};
use crate::contract::proxy::{Method, Proxy};
use crate::rig::Rig;

tripod::kernels! {
    mod grid = "kernels/grid.wgsl";
    mod workgroup_1 = "kernels/ids.wgsl" { override X = 1; override Y = 1; override Z = 1; };
    mod workgroup_7 = "kernels/ids.wgsl" { override X = 7; override Y = 1; override Z = 1; };
    mod workgroup_100 = "kernels/ids.wgsl" { override X = 100; override Y = 1; override Z = 1; };
    mod workgroup_256 = "kernels/ids.wgsl" { override X = 256; override Y = 1; override Z = 1; };
    mod workgroup_8x8 = "kernels/ids.wgsl" { override X = 8; override Y = 8; override Z = 1; };
    mod workgroup_16x16 = "kernels/ids.wgsl" { override X = 16; override Y = 16; override Z = 1; };
    mod workgroup_24x2 = "kernels/ids.wgsl" { override X = 24; override Y = 2; override Z = 1; };
    mod workgroup_8x3 = "kernels/ids.wgsl" { override X = 8; override Y = 3; override Z = 1; };
    mod workgroup_1x19 = "kernels/ids.wgsl" { override X = 1; override Y = 19; override Z = 1; };
    mod workgroup_3x5x2 = "kernels/ids.wgsl" { override X = 3; override Y = 5; override Z = 2; };
    mod workgroup_4x4x4 = "kernels/ids.wgsl" { override X = 4; override Y = 4; override Z = 4; };
    mod workgroup_16x1x3 = "kernels/ids.wgsl" { override X = 16; override Y = 1; override Z = 3; };
    mod workgroup_32x32 = "kernels/ids.wgsl" { override X = 32; override Y = 32; override Z = 1; };
}

type Launcher = for<'a> fn([u32; 3], ViewMut<'a, [u32; 4]>, ViewMut<'a, u32>) -> Call<'a>;

macro_rules! shapes {
    ($($name:ident: $x:tt $y:tt $z:tt),+) => {
        const SHAPES: &[(&str, [u32; 3], Launcher)] = &[
            $((stringify!($name), [$x, $y, $z], |extent, records, visits| $name::record(extent, records, visits))),+
        ];
    };
}

shapes!(
    workgroup_1: 1 1 1, workgroup_7: 7 1 1, workgroup_100: 100 1 1, workgroup_256: 256 1 1,
    workgroup_8x8: 8 8 1, workgroup_16x16: 16 16 1, workgroup_24x2: 24 2 1, workgroup_8x3: 8 3 1,
    workgroup_1x19: 1 19 1, workgroup_3x5x2: 3 5 2, workgroup_4x4x4: 4 4 4, workgroup_16x1x3: 16 1 3,
    workgroup_32x32: 32 32 1
);

pub(crate) fn add(group: &mut Group) {
    for &(name, size, launcher) in SHAPES {
        group.kernel(name, move |rig| records(rig, size, launcher));
    }
    group.kernel("grid_in_parts", grid_in_parts);
    group.kernel("costly_grid_in_parts", costly_grid_in_parts);
    for (name, groups) in [
        ("grid_of_65535", [1, 65_535, 1]),
        ("long_grid_in_x", [65_536, 1, 1]),
        ("long_grid_in_y", [1, 65_537, 1]),
        ("long_grid_in_z", [1, 1, 70_001]),
        ("grid_of_three_axes", [37, 41, 43]),
    ] {
        group.kernel(name, move |rig| each_workgroup_runs_once(rig, groups));
    }
}

fn pack([x, y, z]: [u32; 3]) -> u32 {
    x + (y << 10) + (z << 20)
}

fn records(rig: &Rig, size: [u32; 3], launcher: Launcher) -> Check {
    let (needed, limit) = (
        size.iter().product::<u32>(),
        rig.device.info().limits.workgroup_invocations,
    );
    if needed > limit {
        return Err(Stop::Skip(format!(
            "it needs {needed} invocations in a workgroup, and the limit is {limit}"
        )));
    }
    let groups = [3, 2, 4];
    // The last workgroup on each axis hangs over the edge.
    let extent: [u32; 3] = from_fn(|axis| size[axis] * groups[axis] - size[axis] / 2);
    let len = extent.iter().product::<u32>() as usize;
    let (mut records, mut visits) = (rig.output(len)?, rig.input(&vec![0; len])?);
    rig.over(
        launcher(extent, (&mut records).into(), (&mut visits).into()),
        extent,
    )?;

    let record = |(z, y, x)| {
        let id = [x, y, z].map(|axis: usize| axis as u32);
        let (local, group) = (
            from_fn(|axis| id[axis] % size[axis]),
            from_fn(|axis| id[axis] / size[axis]),
        );
        let opposite = from_fn(|axis| (group[axis] + 1) * size[axis] - 1 - local[axis]);
        let index = (local[2] * size[1] + local[1]) * size[0] + local[0];
        [
            pack(local),
            index,
            pack(group) + (pack(groups) << 4),
            pack(opposite),
        ]
    };
    let [width, height, depth] = extent.map(|axis| axis as usize);
    rig.expect(
        &records,
        indices((depth, height, width)).into_iter().map(record),
    )?;
    rig.expect(&visits, vec![1; len])
}

/// Every id, where the device takes only a small part of the grid at once.
fn grid_in_parts(rig: &Rig) -> Check {
    let mut limits = rig.device.info().limits;
    limits.workgroups = [2, 1, 3];
    let (_, rig) = Proxy::with_limits(rig, limits)?;
    records(&rig, [3, 5, 2], |extent, records, visits| {
        workgroup_3x5x2::record(extent, records, visits)
    })
}

/// No submission costs more than the limit, unless one workgroup does.
fn costly_grid_in_parts(rig: &Rig) -> Check {
    let mut limits = rig.device.info().limits;
    limits.launch_cost = 1000;
    // Three launches of 5 by 4 by 3 workgroups: the cost of each, and the total parts and submission breaks.
    for (cost, parts, breaks) in [
        (0, 3, 0),
        (400, 3, 1),
        (3000, 9, 8),
        (6000, 18, 17),
        (u64::MAX, 180, 180),
    ] {
        let (proxy, rig) = Proxy::with_limits(rig, limits)?;
        let mut visits = rig.input(&[0; 60])?;
        for _ in 0..3 {
            let call = rig.route(grid::visit(&mut visits))?;
            rig.stream.launch(call.groups([5, 4, 3]).cost(cost))?;
        }
        rig.expect(&visits, [3; 60])?;
        same(
            &[Method::Launch, Method::Record].map(|it| proxy.count(it)),
            &[parts, breaks],
        )?;
    }
    Ok(())
}

fn each_workgroup_runs_once(rig: &Rig, groups: [usize; 3]) -> Check {
    let len = groups.iter().product();
    let mut visits = rig.input(&vec![0; len])?;
    rig.groups(grid::visit(&mut visits), groups)?;
    rig.expect(&visits, vec![1; len])
}
