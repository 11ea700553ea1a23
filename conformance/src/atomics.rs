//! Every atomic operation, on 32-bit and 64-bit integers and in both address spaces.

use std::cmp::{max_by_key, min_by_key};
use std::fmt::Debug;

use tripod::bytemuck::{cast_slice, pod_read_unaligned};
use tripod::{Call, Element, View, ViewMut};

use crate::case::Group;
use crate::check::{Check, refused, same};
use crate::contract::proxy::Proxy;
use crate::random;
use crate::rig::Rig;

tripod::kernels! {
    mod storage_i32 = ["kernels/atomics/storage.wgsl", "kernels/atomics/operations.wgsl"] { alias T = i32; };
    mod storage_u32 = ["kernels/atomics/storage.wgsl", "kernels/atomics/operations.wgsl"] { alias T = u32; };
    mod workgroup_i32 = ["kernels/atomics/workgroup.wgsl", "kernels/atomics/operations.wgsl"] { alias T = i32; };
    mod workgroup_u32 = ["kernels/atomics/workgroup.wgsl", "kernels/atomics/operations.wgsl"] { alias T = u32; };
    mod storage_i64 = ["kernels/atomics/storage.wgsl", "kernels/atomics/operations.wgsl"] { alias T = i64; };
    mod workgroup_u64 = ["kernels/atomics/workgroup.wgsl", "kernels/atomics/operations.wgsl"] { alias T = u64; };
    mod grid = "kernels/atomics/grid.wgsl";
}

const SIZE: usize = storage_u32::ordered::WORKGROUP_SIZE[0] as usize;

/// Takes the cells, the operands, and where to put the values seen.
type Launcher<T> = for<'a> fn(ViewMut<'a, T>, View<'a, T>, ViewMut<'a, T>) -> Call<'a>;

/// The references compute on 64 bits, and use this type only to compare and to truncate them.
trait Integer: Element + Ord + Debug {
    fn truncate(bits: u64) -> Self {
        pod_read_unaligned(&bits.to_le_bytes()[..size_of::<Self>()])
    }

    fn all(bits: &[u64]) -> Vec<Self> {
        bits.iter().map(|&it| Self::truncate(it)).collect()
    }

    fn smaller(a: u64, b: u64) -> u64 {
        min_by_key(a, b, |&it| Self::truncate(it))
    }

    fn larger(a: u64, b: u64) -> u64 {
        max_by_key(a, b, |&it| Self::truncate(it))
    }
}

impl Integer for i32 {}
impl Integer for u32 {}
impl Integer for i64 {}
impl Integer for u64 {}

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
    cases!(storage_i64, workgroup_u64);
    group.kernel("across_workgroups", across_workgroups);
    group.kernel("u64_across_workgroups", u64_across_workgroups);
    group.plain("without_i64_atomics", refused_without_i64_atomics);
}

/// The cells afterwards, and `rows` of values seen.
fn run<T: Integer>(
    rig: &Rig,
    launcher: Launcher<T>,
    cells: &[u64],
    operands: &[u64],
    rows: usize,
) -> Check<[Vec<T>; 2]> {
    let (mut cells, operands) = (rig.input(&T::all(cells))?, rig.input(&T::all(operands))?);
    let mut seen = rig.output(rows * SIZE)?;
    rig.groups(
        launcher((&mut cells).into(), (&operands).into(), (&mut seen).into()),
        1,
    )?;
    Ok([rig.read(&cells)?, rig.read(&seen)?])
}

fn uncontended<T: Integer>(rig: &Rig, launcher: Launcher<T>) -> Check {
    let (mut cells, operands) = (random::longs(9, SIZE), random::longs(10, 2 * SIZE));
    let [got_cells, got_seen] = run(rig, launcher, &cells, &operands, 10)?;
    let steps: [fn(u64, u64, u64) -> u64; 10] = [
        |cell, x, _| cell.wrapping_add(x),
        |cell, _, y| T::larger(cell, y),
        |cell, x, _| cell.wrapping_sub(x),
        |cell, _, y| T::smaller(cell, y),
        |cell, x, _| cell & x,
        |cell, _, y| cell ^ y,
        |cell, x, _| cell | x,
        |_, _, y| y,
        |_, x, y| T::larger(x, y),
        |cell, _, _| cell,
    ];
    let mut seen = Vec::new();
    for step in steps {
        seen.extend_from_slice(&cells);
        for (local, cell) in cells.iter_mut().enumerate() {
            *cell = step(*cell, operands[local], operands[local + SIZE]);
        }
    }
    same(&got_seen, &T::all(&seen))?;
    same(&got_cells, &T::all(&cells))
}

fn contended<T: Integer>(rig: &Rig, launcher: Launcher<T>) -> Check {
    let (mut cells, operands) = (random::longs(11, SIZE), random::longs(12, SIZE));
    let [got, _] = run(rig, launcher, &cells, &operands, 0)?;
    for (local, &x) in operands
        .iter()
        .enumerate()
        .filter(|(local, _)| local % 3 != 0)
    {
        let (bin, bit) = (x as usize & 3, 1 << (local % (8 * size_of::<T>())));
        cells[bin] = cells[bin].wrapping_add(x);
        cells[4] = cells[4].wrapping_sub(3);
        cells[8 + bin] = T::smaller(cells[8 + bin], x);
        cells[5] = T::larger(cells[5], x);
        cells[12 + bin] &= !bit;
        cells[16 + bin] |= bit;
        cells[6] ^= x;
    }
    same(&got, &T::all(&cells))
}

fn sorted<T: Ord + Copy>(parts: &[&[T]]) -> Vec<T> {
    let mut all = parts.concat();
    all.sort_unstable();
    all
}

/// Whatever a cell ever held was seen by exactly one invocation, or is still there.
fn ordered<T: Integer>(rig: &Rig, launcher: Launcher<T>) -> Check {
    // Counting from here carries into the high word of a 64-bit cell.
    const FIRST: u64 = (1 << 32) - 30;
    let operands = random::longs(13, SIZE);
    let [cells, seen] = run(rig, launcher, &[FIRST; SIZE], &operands, 3)?;
    let counts = T::all(&Vec::from_iter(FIRST..=FIRST + SIZE as u64));
    let (counts, exchanged) = (
        sorted(&[&counts]),
        sorted(&[&T::all(&operands), &counts[..1]]),
    );
    let held = [&counts, &exchanged, &counts];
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

/// The same, where an update of one word at a time would lose carries.
fn u64_across_workgroups(rig: &Rig) -> Check {
    let data = random::longs(15, 50_003);
    let (mut counters, mut sums) = (
        rig.input(&[grid::Counters::default()])?,
        rig.input(&[7; 5])?,
    );
    let mut tickets = rig.output(data.len())?;
    rig.groups(
        grid::long_sums(&rig.input(&data)?, &mut counters, &mut sums, &mut tickets),
        97,
    )?;

    let mut wanted = [7u64; 5];
    for &x in &data {
        let sum = &mut wanted[(x % 5) as usize];
        *sum = sum.wrapping_add(x);
    }
    rig.expect(&sums, wanted)?;
    let (count, highest) = (data.len() as u64, data.iter().copied().fold(0, u64::max));
    rig.expect(
        &counters,
        [grid::Counters::new(
            count as u32,
            count * 0xffff_ffff,
            highest,
        )],
    )?;
    let issued = Vec::from_iter((0..count).map(|at| at * 0xffff_ffff));
    same(&sorted(&[&rig.read(&tickets)?]), &issued)
}

fn refused_without_i64_atomics(rig: &Rig) -> Check {
    let (_, rig) = Proxy::with_info(rig, |info| {
        (info.capabilities.i64, info.capabilities.i64_atomics) = (true, false);
    })?;
    let message = format!(
        "kernel `long_sums` needs the capability `i64_atomics`, which {} does not have; use another \
         device, such as `cpu`",
        rig.device.name()
    );
    refused(rig.device.load(grid::long_sums::kernel()), &message)
}
