//! Loads and stores of each width, in every address space, in and out of range.

use std::fmt::Debug;

use half::f16;
use tripod::bytemuck::pod_read_unaligned;
use tripod::{Call, Element, F64, Kernel, View, ViewMut};

use crate::case::Group;
use crate::check::{Check, alike};
use crate::indexes::{expect_reads, is_reported};
use crate::random;
use crate::rig::Rig;

tripod::kernels! {
    mod shorts = "kernels/widths/memory.wgsl" { alias T = i16; };
    mod halves = "kernels/widths/memory.wgsl" { alias T = f16; };
    mod longs = "kernels/widths/memory.wgsl" { alias T = u64; };
    mod doubles = "kernels/widths/memory.wgsl" { alias T = f64; };
    mod short_indexes = "kernels/widths/indexes.wgsl" { alias T = i16; };
    mod long_indexes = "kernels/widths/indexes.wgsl" { alias T = i64; };
    mod neighbours = "kernels/widths/neighbours.wgsl";
}

const SIZE: usize = shorts::SIZE as usize;
const LEN: usize = shorts::LEN as usize;

pub(super) trait Number: Element + PartialEq + Debug {}

impl<T: Element + PartialEq + Debug> Number for T {}

pub(super) fn add(group: &mut Group) {
    macro_rules! cases {
        ($($name:literal: $module:ident, $table:expr;)+) => {$(
            group.kernel(concat!($name, "_in_every_address_space"), |rig| {
                moves(rig, $module::moves::kernel(), $table)
            });
            group.kernel(concat!($name, "_out_of_range"), |rig| {
                out_of_range(rig, |input, output, start, seen| $module::out_of_range(input, output, start, seen))
            });
        )+};
    }
    cases! {
        "i16": shorts, [1i16, 20, 300];
        "f16": halves, [1.0, 20.0, 300.0].map(f16::from_f32);
        "u64": longs, [1u64, 20, 300];
        "f64": doubles, [1.0, 20.0, 300.0].map(F64);
    }
    group.kernel("i16_indexes_out_of_range", |rig| {
        let indexes = [2i16, -1, 0, i16::MAX, 3, i16::MIN, -3, 1];
        gather(rig, short_indexes::gather::kernel(), indexes)
    });
    group.kernel("i64_indexes_out_of_range", |rig| {
        let indexes = [
            2i64,
            -1,
            1 << 32,
            (1 << 32) + 1,
            3,
            i64::MIN,
            2 - (1 << 32),
            1,
        ];
        gather(rig, long_indexes::gather::kernel(), indexes)
    });
    group.kernel("u16_neighbours_from_other_workgroups", interleave);
}

/// Random bits, except that as a float each is normal, and so equals itself on any device.
fn numbers<T: Number>(seed: u64, len: usize) -> Vec<T> {
    let number = |bits: u64| {
        let bytes = (bits & !(1 << 62) | 1 << 61).to_le_bytes();
        pod_read_unaligned(&bytes[8 - size_of::<T>()..])
    };
    random::longs(seed, len).into_iter().map(number).collect()
}

/// One for each invocation.
pub(super) fn vectors<T: Number, const N: usize>(seed: u64) -> Vec<[T; N]> {
    numbers(seed, SIZE * N).as_chunks().0.to_vec()
}

fn moves<T: Number>(rig: &Rig, kernel: &Kernel, table: [T; 3]) -> Check {
    const START: usize = 7;
    let (input, before) = (numbers::<T>(53, 3 * SIZE), numbers::<T>(54, 13 * SIZE));
    let (value, row, zero) = (numbers::<T>(55, 1)[0], vectors::<T, 4>(56)[0], T::zeroed());
    // A `vec3` takes the room of four numbers.
    let (pairs, triples, quads) = (
        vectors::<T, 2>(57),
        vectors::<T, 4>(58),
        vectors::<T, 4>(59),
    );
    let (source, mut output) = (rig.input(&input)?, rig.input(&before)?);
    let mut buffers = (rig.input(&pairs)?, rig.input(&triples)?, rig.input(&quads)?);
    let call = (kernel.call())
        .bind("input", View::from(&source))
        .bind("output", ViewMut::from(&mut output))
        .bind("pairs", ViewMut::from(&mut buffers.0))
        .bind("triples", ViewMut::from(&mut buffers.1))
        .bind("quads", ViewMut::from(&mut buffers.2))
        .value("value", value)
        .value("row", row)
        .value("start", START as u32);
    rig.groups(call, 1)?;

    let x = |i: usize| input[i + 1];
    let rows: [&dyn Fn(usize) -> T; 13] = [
        &x,
        &|i| input[i * 3],
        &|i| input[(i ^ 3).pow(2) % 101],
        &|_| input[START],
        &|i| if i > 5 { row[i % 4] } else { value },
        &|i| {
            if i % 3 == 1 {
                x(i)
            } else {
                before[5 * SIZE + i]
            }
        },
        &|i| {
            if i == START {
                value
            } else {
                before[6 * SIZE + i]
            }
        },
        &|i| table[i % 3],
        &|i| if i == 0 { zero } else { x(LEN - 2 - i) },
        &|i| if i * 2 % 13 == i % 13 { x(i) } else { zero },
        &|i| match i / 2 % 3 {
            at if at == i % 3 => x(i),
            at => [value, row[1], row[2]][at],
        },
        &|i| match i {
            0 => input[0],
            _ => [x(i), value, x(i), value, input[2]][i % 5],
        },
        &|_| x(START - 1),
    ];
    rig.expect(&output, rows.into_iter().flat_map(|row| (0..SIZE).map(row)))?;
    rig.expect(&buffers.0, pairs.iter().map(|&[x, y]| [y, x]))?;
    rig.expect(
        &buffers.1,
        triples.iter().map(|&[x, y, z, padding]| [z, x, y, padding]),
    )?;
    let reversed = quads.into_iter().enumerate().map(|(i, mut quad)| {
        quad.reverse();
        quad[i % 4] = x(i);
        quad
    });
    rig.expect(&buffers.2, reversed)
}

type Launcher<T> = for<'a> fn(View<'a, T>, ViewMut<'a, T>, u32, ViewMut<'a, T>) -> Call<'a>;

fn out_of_range<T: Number>(rig: &Rig, launcher: Launcher<T>) -> Check {
    let (input, before) = (numbers::<T>(60, LEN), numbers::<T>(61, LEN));
    let (source, is_checked) = (
        rig.input(&input)?,
        rig.device.info().capabilities.checked_indexes,
    );
    // The large ones wrap around as an index, or as an offset in bytes or in words.
    for start in [
        0,
        2,
        3,
        21,
        38,
        u32::MAX - 4,
        (1 << 29) - 3,
        (1 << 30) - 3,
        (1 << 31) - 3,
    ] {
        let (mut output, mut seen) = (rig.input(&before)?, rig.output(3 * SIZE)?);
        let call = launcher(
            (&source).into(),
            (&mut output).into(),
            start,
            (&mut seen).into(),
        );
        let fits = start as usize <= LEN - SIZE;
        if is_reported(rig, call, !fits)? {
            continue;
        }
        let place = |i: usize| Some(start.wrapping_add(i as u32) as usize).filter(|&at| at < LEN);
        // Where stores are not checked, one that is out of range may land on any other element.
        let (is_known, mut stored) = (fits || is_checked, before.clone());
        let mut reads = vec![is_checked.then(T::zeroed); 3 * SIZE];
        for (i, at) in (0..SIZE).filter_map(|i| Some((i, place(i)?))) {
            stored[at] = input[i];
            reads[i] = Some(input[at]);
            reads[SIZE + i] = is_known.then_some(input[i]);
            reads[2 * SIZE + i] = Some(input[i]);
        }
        alike(&rig.read(&seen)?, &reads, |got, wanted| {
            wanted.is_none_or(|it| it == *got)
        })?;
        alike(&rig.read(&output)?, &stored, |got, wanted| {
            !is_known || got == wanted
        })?;
    }
    Ok(())
}

/// An index is out of range by its whole value, whatever its low bits are.
fn gather<T: Number + Into<i64>>(rig: &Rig, kernel: &Kernel, indexes: [T; 8]) -> Check {
    let (places, input) = (rig.input(&indexes)?, rig.input(&[10u32, 11, 12, 13])?);
    let mut seen = rig.output::<u32>(indexes.len())?;
    let call = kernel
        .call()
        .bind("indexes", View::from(&places))
        .bind("input", View::from(&input));
    if is_reported(rig, call.bind("seen", ViewMut::from(&mut seen)), true)? {
        return Ok(());
    }
    let wanted = indexes
        .map(T::into)
        .map(|at| (0..4).contains(&at).then(|| 10 + at as u32));
    expect_reads(rig, &rig.read(&seen)?, wanted)
}

fn interleave(rig: &Rig) -> Check {
    const RUNS: usize = 1000;
    let places = || 0..RUNS as u16 * 16 * 3;
    let mut counts = rig.input(&Vec::from_iter(places()))?;
    rig.groups(neighbours::interleave(&mut counts), [2, RUNS])?;
    rig.expect(&counts, places().map(|at| at + u16::from(at % 3 < 2)))
}
