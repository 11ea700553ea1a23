//! `f16`, in arithmetic and in memory.

use half::f16;

use super::refused_without;
use crate::case::Group;
use crate::check::{Check, alike};
use crate::random;
use crate::rig::Rig;

tripod::kernels!(mod kernels = "kernels/extensions/float16.wgsl");

const WIDTH: usize = 96;
const SCALE: f16 = f16::from_f32_const(1.3);

/// A name, the error allowed in units of the last place, and the exact result for an element. The
/// order is that of the rows in the WGSL.
type Row = (&'static str, f32, fn(&[f32], usize) -> f32);

const ROWS: &[Row] = &[
    ("add", 1.0, |x, at| x[at] + x[WIDTH - 1 - at]),
    ("multiply_by_a_uniform", 1.0, |x, at| x[at] * SCALE.to_f32()),
    ("divide", 2.5, |x, at| x[at] / x[1]),
    ("sqrt", 4.5, |x, at| x[at].abs().sqrt()),
    ("workgroup_memory", 0.0, |x, at| {
        if x[at] < x[WIDTH - 1 - at] {
            0.25
        } else {
            -x[at ^ 31]
        }
    }),
    ("from_f32", 1.0, |x, at| x[at] * 1.2345),
    ("from_i32", 0.0, |x, at| x[at].trunc() * 7.0),
    ("bitcast", 0.0, |x, at| -x[at]),
    ("matrix", 0.0, |x, at| x[WIDTH - 1 - at] * 0.5),
];

pub(super) fn add(group: &mut Group) {
    group.plain("without_f16", |rig| {
        refused_without(rig, kernels::mask::kernel(), "f16")
    });
    for (row, (name, ..)) in ROWS.iter().enumerate() {
        group.kernel(&format!("f16_{name}"), move |rig| compute(rig, row));
    }
    group.kernel("f16_neighbours_from_other_workgroups", interleave);
    group.kernel("f16_neighbours_of_a_masked_store", mask);
    group.kernel("f16_struct_layout", layout);
}

fn half(whole: usize) -> f16 {
    f16::from_f32(whole as f32)
}

fn compute(rig: &Rig, row: usize) -> Check {
    let halves = Vec::from_iter(
        random::floats(41, WIDTH, -200.0, 200.0)
            .into_iter()
            .map(f16::from_f32),
    );
    let (input, mut output) = (rig.input(&halves)?, rig.output(WIDTH * ROWS.len())?);
    rig.over(kernels::compute(&input, &mut output, SCALE), WIDTH)?;

    let (exact, (_, ulps, reference)) =
        (Vec::from_iter(halves.iter().map(|x| x.to_f32())), ROWS[row]);
    let wanted = Vec::from_iter((0..WIDTH).map(|at| reference(&exact, at)));
    alike(
        &rig.read(&output)?[row * WIDTH..][..WIDTH],
        &wanted,
        |got, wanted| {
            let unit = (wanted.abs().log2().floor() - 10.0).exp2();
            (got.to_f32() - wanted).abs() <= ulps * unit
        },
    )
}

fn interleave(rig: &Rig) -> Check {
    const RUNS: usize = 2000;
    let places = || 0..RUNS * 16 * 3;
    let mut output = rig.input(&Vec::from_iter(places().map(|at| half(at % 1000))))?;
    rig.groups(kernels::interleave(&mut output), [2, RUNS])?;
    rig.expect(
        &output,
        places().map(|at| half(at % 1000 + usize::from(at % 3 < 2))),
    )
}

fn mask(rig: &Rig) -> Check {
    let mut output = rig.input(&Vec::from_iter((0..40).map(half)))?;
    rig.over(kernels::mask(&mut output, SCALE), 40)?;
    let wanted = (0..40).map(|at| match at {
        39 => -SCALE,
        ..37 if at % 3 == 1 => SCALE,
        _ => half(at),
    });
    rig.expect(&output, wanted)
}

fn layout(rig: &Rig) -> Check {
    let mut records = [0, 1, 2, 3].map(|at| {
        let turn = [[1, 2, 3, 0], [4, 5, 6, 0]].map(|column| column.map(half));
        let (position, odd) = ([at, 77, 10].map(half), [7, 8, 9].map(half));
        kernels::Record::new(half(100 + at), 0.5, position, half(55), turn, odd)
    });
    let mut buffer = rig.input(&records)?;
    rig.groups(kernels::update(&mut buffer), 1)?;
    for (at, record) in records.iter_mut().enumerate() {
        record.odd[at % 3] = record.tag;
        record.position = [10 + 4 * at, 20 + 5 * at, 30 + 6 * at].map(half);
        record.turn[1][at % 3] = f16::from_f32(0.5);
    }
    rig.expect(&buffer, records)
}
