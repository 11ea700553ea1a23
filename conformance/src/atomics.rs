//! Every atomic operation, on both integer types and in both address spaces.

use std::fmt::Debug;

use tripod::bytemuck::{cast, cast_slice};
use tripod::{Call, Element, View, ViewMut};

use crate::case::Group;
use crate::check::{Check, same};
use crate::random;
use crate::rig::Rig;

tripod::kernels! {
    mod storage_i32 = ["kernels/atomics/storage.wgsl", "kernels/atomics/operations.wgsl"] { alias T = i32; };
    mod storage_u32 = ["kernels/atomics/storage.wgsl", "kernels/atomics/operations.wgsl"] { alias T = u32; };
    mod workgroup_i32 = ["kernels/atomics/workgroup.wgsl", "kernels/atomics/operations.wgsl"] { alias T = i32; };
    mod workgroup_u32 = ["kernels/atomics/workgroup.wgsl", "kernels/atomics/operations.wgsl"] { alias T = u32; };
    mod grid = "kernels/atomics/grid.wgsl";
}

const SIZE: usize = storage_u32::ordered::WORKGROUP_SIZE[0] as usize;

/// Takes the cells, the operands, and where to put the values seen.
type Launcher<T> = for<'a> fn(ViewMut<'a, T>, View<'a, T>, ViewMut<'a, T>) -> Call<'a>;

/// The references compute on words, and use this type only to compare them.
trait Integer: Element + Ord + Debug {
    fn min_word(a: u32, b: u32) -> u32 {
        cast(Self::min(cast(a), cast(b)))
    }

    fn max_word(a: u32, b: u32) -> u32 {
        cast(Self::max(cast(a), cast(b)))
    }
}

impl Integer for i32 {}
impl Integer for u32 {}

pub(crate) fn add(group: &mut Group) {
    macro_rules! cases {
        ($($module:ident),+) => {$(
            group.kernel(concat!(stringify!($module), "_uncontended"), |rig| {
                uncontended(rig, |cells, operands, seen| $module::uncontended(cells, operands, seen))
            });
            group.kernel(concat!(stringify!($module), "_contended"), |rig| {
                contended(rig, |cells, operands, _| $module::contended(cells, operands))
            });
            group.kernel(concat!(stringify!($module), "_ordered"), |rig| {
                ordered(rig, |cells, operands, seen| $module::ordered(cells, operands, seen))
            });
        )+};
    }
    cases!(storage_i32, storage_u32, workgroup_i32, workgroup_u32);
    group.kernel("across_workgroups", across_workgroups);
}

/// The cells afterwards, and `rows` of values seen.
fn run<T: Integer>(
    rig: &Rig,
    launcher: Launcher<T>,
    cells: &[u32],
    operands: &[u32],
    rows: usize,
) -> Check<[Vec<u32>; 2]> {
    let (mut cells, operands) = (
        rig.input(cast_slice(cells))?,
        rig.input(cast_slice(operands))?,
    );
    let mut seen = rig.output(rows * SIZE)?;
    rig.groups(
        launcher((&mut cells).into(), (&operands).into(), (&mut seen).into()),
        1,
    )?;
    Ok([rig.read(&cells)?, rig.read(&seen)?].map(|it| cast_slice(&it).to_vec()))
}

fn uncontended<T: Integer>(rig: &Rig, launcher: Launcher<T>) -> Check {
    let (mut cells, operands) = (random::words(9, SIZE), random::words(10, 2 * SIZE));
    let [got_cells, got_seen] = run(rig, launcher, &cells, &operands, 10)?;
    let steps: [fn(u32, u32, u32) -> u32; 10] = [
        |cell, x, _| cell.wrapping_add(x),
        |cell, _, y| T::max_word(cell, y),
        |cell, x, _| cell.wrapping_sub(x),
        |cell, _, y| T::min_word(cell, y),
        |cell, x, _| cell & x,
        |cell, _, y| cell ^ y,
        |cell, x, _| cell | x,
        |_, _, y| y,
        |_, x, y| T::max_word(x, y),
        |cell, _, _| cell,
    ];
    let mut seen = Vec::new();
    for step in steps {
        seen.extend_from_slice(&cells);
        for (local, cell) in cells.iter_mut().enumerate() {
            *cell = step(*cell, operands[local], operands[local + SIZE]);
        }
    }
    same(&got_seen, &seen)?;
    same(&got_cells, &cells)
}

fn contended<T: Integer>(rig: &Rig, launcher: Launcher<T>) -> Check {
    let (mut cells, operands) = (random::words(11, SIZE), random::words(12, SIZE));
    let [got, _] = run(rig, launcher, &cells, &operands, 0)?;
    for (local, &x) in operands
        .iter()
        .enumerate()
        .filter(|(local, _)| local % 3 != 0)
    {
        let (bin, bit) = (x as usize & 3, 1 << (local & 31));
        cells[bin] = cells[bin].wrapping_add(x);
        cells[4] = cells[4].wrapping_sub(3);
        cells[8 + bin] = T::min_word(cells[8 + bin], x);
        cells[5] = T::max_word(cells[5], x);
        cells[12 + bin] &= !bit;
        cells[16 + bin] |= bit;
        cells[6] ^= x;
    }
    same(&got, &cells)
}

fn sorted<T: Ord + Copy>(parts: &[&[T]]) -> Vec<T> {
    let mut all = parts.concat();
    all.sort_unstable();
    all
}

/// Whatever a cell ever held was seen by exactly one invocation, or is still there.
fn ordered<T: Integer>(rig: &Rig, launcher: Launcher<T>) -> Check {
    let operands = random::words(13, SIZE);
    let [cells, seen] = run(rig, launcher, &[100; SIZE], &operands, 3)?;
    let counts: Vec<u32> = (100..=100 + SIZE as u32).collect();
    let held = [&counts, &sorted(&[&operands, &[100]]), &counts];
    for ((seen, last), held) in seen.chunks(SIZE).zip(cells).zip(held) {
        same(&sorted(&[seen, &[last]]), held)?;
    }
    Ok(())
}

/// Large enough that a CPU's threads collide.
fn across_workgroups(rig: &Rig) -> Check {
    let data: Vec<i32> = cast_slice(&random::words(14, 200_003)).to_vec();
    let negative: Vec<i32> = data.iter().copied().filter(|&x| x < 0).collect();
    let (mut totals, mut queue) = (
        rig.input(&[grid::Totals::default()])?,
        rig.output(negative.len())?,
    );
    rig.groups(
        grid::across_workgroups(&rig.input(&data)?, &mut totals, &mut queue),
        97,
    )?;

    let mut bins = [0; 5];
    data.iter().for_each(|&x| bins[x as u32 as usize % 5] += 1);
    let negative = sorted(&[&negative]);
    rig.expect(
        &totals,
        [grid::Totals::new(negative.len() as u32, negative[0], bins)],
    )?;
    same(&sorted(&[&rig.read(&queue)?]), &negative)
}
