//! Structs, vectors and matrices in buffers and uniforms.
//!
//! Every backend takes its offsets from naga, so the ones here are written out from WGSL's rules.
//! An input whose words count up then shows where a kernel read.

use std::array::from_fn;

use tripod::bytemuck::{cast, cast_slice};
use tripod::ndarray::{Array2, Array3, Axis, s};

use crate::case::Group;
use crate::check::{Check, same};
use crate::guarded::POISON;
use crate::rig::Rig;

tripod::kernels! {
    mod structs = "kernels/layout/structs.wgsl";
    mod matrices = "kernels/layout/matrices.wgsl";
}

const OUTERS: u32 = 7;
const OUTER_WORDS: u32 = 48;

pub(super) fn add(group: &mut Group) {
    group.kernel("member_offsets", member_offsets);
    group.kernel("copies_leave_padding", copies_leave_padding);
    group.kernel("rust_structs", rust_structs);
    group.kernel("run_time_tails", run_time_tails);
    group.kernel("arrays_of_vec3", arrays_of_vec3);
    group.kernel("structs_and_bools_in_workgroup_memory", in_workgroup_memory);
    group.kernel("matrices_in_uniforms", matrices_in_uniforms);
    group.kernel("matrices_in_storage", matrices_in_storage);
    group.kernel("arrays_of_matrices", arrays_of_matrices);
    group.kernel("uniform_arrays", uniform_arrays);
}

fn counting_outers() -> Vec<structs::Outer> {
    cast_slice(&Vec::from_iter(0..OUTERS * OUTER_WORDS)).to_vec()
}

fn member_offsets(rig: &Rig) -> Check {
    let offsets: [fn(u32) -> u32; 9] = [
        |_| 0,
        |n| 4 + n % 3,
        |_| 7,
        |n| 11 + n % 2 * 4,
        |_| 16,
        |_| 19,
        |_| 24,
        |n| 30 + n % 2 * 4,
        |n| 36 + n % 2 * 3 + n % 3,
    ];
    let mut words = rig.output(offsets.len() * OUTERS as usize)?;
    rig.groups(
        structs::read_members(&rig.input(&counting_outers())?, &mut words),
        1,
    )?;
    rig.expect(
        &words,
        offsets
            .iter()
            .flat_map(|offset| (0..OUTERS).map(move |n| n * OUTER_WORDS + offset(n))),
    )
}

fn copies_leave_padding(rig: &Rig) -> Check {
    let mut copies = rig.output(OUTERS as usize)?;
    rig.groups(
        structs::copy_whole(&rig.input(&counting_outers())?, &mut copies),
        1,
    )?;
    let word = |n, at| match at {
        1..=3 | 9 | 13 | 17 | 18 | 20..=23 | 25..=27 | 31 | 35 | 42.. => POISON,
        _ => n * OUTER_WORDS + at,
    };
    let wanted = (0..OUTERS)
        .rev()
        .flat_map(|n| (0..OUTER_WORDS).map(move |at| word(n, at)));
    same(cast_slice(&rig.read(&copies)?), &Vec::from_iter(wanted))
}

fn rust_structs(rig: &Rig) -> Check {
    let particle =
        |id: u32, position, charge| structs::Particle::new(position, id, [id as f32, -2.0], charge);
    let before =
        Vec::from_iter((0..19).map(|id| particle(id, [1.0, 2.0, id as f32], id as i32 - 5)));
    let mut particles = rig.input(&before)?;
    let step = structs::Step::new([10.0, 20.0, 30.0], 0.5, -3);
    rig.over(structs::move_particles(step, &mut particles), before.len())?;
    let after = |id| {
        particle(
            id,
            [11.0 + id as f32 / 2.0, 21.0, id as f32 + 30.5],
            15 - 3 * id as i32,
        )
    };
    rig.expect(&particles, (0..19).map(after))
}

/// Bytes that do not make a whole element are not counted.
fn run_time_tails(rig: &Rig) -> Check {
    for (count, spare) in [(1, 0), (5, 0), (11, 2)] {
        let mut wanted = vec![count, POISON, POISON, POISON];
        wanted.extend(
            (0..count)
                .flat_map(|n| [n, 1, 2, POISON])
                .chain(vec![POISON; spare]),
        );
        let mut tail = rig.output(wanted.len())?;
        rig.groups(structs::fill_tail(&mut tail), 1)?;
        rig.expect(&tail, wanted)?;
    }
    Ok(())
}

fn arrays_of_vec3(rig: &Rig) -> Check {
    let before: [[f32; 4]; 37] = from_fn(|n| from_fn(|part| (n * 4 + part) as f32));
    let mut points = rig.input(&before)?;
    rig.over(structs::turn_points(&mut points), before.len())?;
    rig.expect(&points, before.map(|[x, y, z, padding]| [z, x, y, padding]))
}

fn in_workgroup_memory(rig: &Rig) -> Check {
    let mut words = rig.output(OUTERS as usize)?;
    rig.groups(
        structs::through_workgroup(&rig.input(&counting_outers())?, &mut words),
        1,
    )?;
    let sum = |n| {
        let inner = n * OUTER_WORDS + 12;
        inner + u32::from(n < 2) * (inner + 2) + n % 2 * (inner + 3)
    };
    rig.expect(&words, (0..OUTERS).rev().map(sum))
}

fn counting_matrices() -> matrices::Matrices {
    cast::<[f32; 48], _>(from_fn(|at| at as f32))
}

fn matrix_offsets() -> impl Iterator<Item = f32> {
    let offsets: [fn(u8) -> u8; 5] = [
        |n| n % 2 * 2 + n / 2 % 2,
        |n| 4 + n % 3 * 2 + n % 2,
        |n| 12 + n % 2 * 4 + n % 3,
        |n| 21 + n % 3 * 4,
        |n| 44 + n % 4,
    ];
    offsets
        .into_iter()
        .flat_map(|offset| (0..12).map(offset))
        .map(f32::from)
}

fn matrices_in_uniforms(rig: &Rig) -> Check {
    let mut numbers = rig.output(60)?;
    rig.groups(matrices::in_uniform(counting_matrices(), &mut numbers), 1)?;
    rig.expect(&numbers, matrix_offsets())
}

fn matrices_in_storage(rig: &Rig) -> Check {
    let mut numbers = rig.output(60)?;
    rig.groups(
        matrices::in_storage(&rig.input(&[counting_matrices()])?, &mut numbers),
        1,
    )?;
    rig.expect(&numbers, matrix_offsets())
}

fn arrays_of_matrices(rig: &Rig) -> Check {
    // Memory holds columns, so an ndarray row here is a WGSL column, with its padding.
    let data: [[[f32; 4]; 3]; 5] =
        from_fn(|n| from_fn(|column| from_fn(|row| (n + column * 7 + row * row) as f32)));
    let mut turned = rig.input(&data)?;
    rig.groups(matrices::turn(counting_matrices(), &mut turned), 1)?;
    let right = Array2::from_shape_fn((3, 3), |(row, column)| (20 + column * 4 + row) as f32);
    let mut wanted = Array3::from(data.to_vec());
    for mut columns in wanted.slice_mut(s![.., .., ..3]).axis_iter_mut(Axis(0)) {
        let product = columns.dot(&right);
        columns.assign(&product.t());
    }
    same(
        cast_slice(&rig.read(&turned)?),
        &Vec::<f32>::from_iter(wanted),
    )
}

fn uniform_arrays(rig: &Rig) -> Check {
    let mut scene: matrices::Scene = cast::<[f32; 40], _>(from_fn(|at| at as f32));
    scene.count = 2;
    let mut numbers = rig.output(12)?;
    rig.groups(matrices::uniform_arrays(scene, &mut numbers), 1)?;
    let total = |n: u16| 4 + n + 19 * (16 + n % 3) + 27 * (24 + n % 3) + 21 + n % 3 * 8;
    rig.expect(&numbers, (0..12).map(total).map(f32::from))
}
