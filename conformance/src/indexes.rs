//! Indexes in and out of range.
//!
//! Every device must get the accesses that are in range right, and stay inside the variable with
//! the others. One with `checked_indexes` must also read zero and drop the write, and one that
//! `finds_bugs` must report them instead.

use std::array::from_fn;

use tripod::bytemuck::cast_slice;
use tripod::{Call, Element, Error, View, ViewMut};

use crate::case::Group;
use crate::check::{Check, Stop, alike};
use crate::guarded::{POISON, is_guard};
use crate::rig::Rig;

tripod::kernels! {
    mod scalars = "kernels/indexes/runs.wgsl" { alias T = u32; };
    mod pairs = "kernels/indexes/runs.wgsl" { alias T = vec2u; };
    mod triples = "kernels/indexes/runs.wgsl" { alias T = array<u32, 3>; };
    mod quads = "kernels/indexes/runs.wgsl" { alias T = vec4u; };
    mod patterns = "kernels/indexes/patterns.wgsl";
    mod variables = "kernels/indexes/variables.wgsl";
}

const SIZE: u32 = scalars::load::WORKGROUP_SIZE[0];
/// The elements of the buffer that is indexed.
const LEN: u32 = 45;
/// Runs that fit, that just do not, that lie outside, that wrap around to the start, and whose byte
/// offsets do so.
const STARTS: [u32; 14] = [
    0,
    LEN - SIZE,
    LEN - SIZE + 1,
    LEN - 17,
    LEN - 1,
    LEN,
    LEN + 3,
    u32::MAX,
    u32::MAX - 20,
    (1 << 28) - 3,
    (1 << 29) - 3,
    (1 << 30) - 3,
    (1 << 31) - 3,
    0x5555_5554,
];

type Loader<T> = for<'a> fn(u32, View<'a, T>, ViewMut<'a, T>) -> Call<'a>;
type Storer<T> = for<'a> fn(u32, View<'a, T>, ViewMut<'a, T>, u32) -> Call<'a>;

pub(crate) fn add(group: &mut Group) {
    group.kernel("strides", strides);
    group.kernel("merged_indexes", merged_indexes);
    group.kernel("parts_of_elements", parts_of_elements);
    macro_rules! runs {
        ($($module:ident),+) => {$(
            group.kernel(concat!("load_", stringify!($module), "_out_of_range"), |rig| {
                loads(rig, |start, from, to| $module::load(start, from, to))
            });
            group.kernel(concat!("store_", stringify!($module), "_out_of_range"), |rig| {
                stores(rig, |start, from, to, pattern| $module::store(start, from, to, pattern))
            });
        )+};
    }
    runs!(scalars, pairs, triples, quads);
    group.kernel(
        "constants_and_uniforms_out_of_range",
        constants_and_uniforms,
    );
    group.kernel("members_and_atomics_out_of_range", members_and_atomics);
    group.kernel("workgroup_arrays_out_of_range", workgroup_arrays);
    group.kernel("function_arrays_out_of_range", function_arrays);
}

fn is_checked(rig: &Rig) -> bool {
    rig.device.info().capabilities.checked_indexes
}

fn rows(rows: &[fn(u32) -> u32]) -> Vec<u32> {
    rows.iter().flat_map(|row| (0..SIZE).map(row)).collect()
}

/// Each element of the input is its own index, so the output tells where the kernel read.
fn strides(rig: &Rig) -> Check {
    let (input, mut output) = (
        rig.input(&Vec::from_iter(0..201))?,
        rig.output(5 * SIZE as usize)?,
    );
    rig.groups(patterns::strides(3, &input, &mut output), 1)?;
    let mut wanted = rows(&[|i| (SIZE - 1 - i) * 2, |i| 200 - i + (i * 4 + 1) * 256]);
    wanted.extend((0..SIZE).flat_map(|i| [i * 3 + i / 2 * 256, i + 9 * 256]));
    wanted.extend(rows(&[|i| i + 5 + i * 256]));
    rig.expect(&output, wanted)
}

fn merged_indexes(rig: &Rig) -> Check {
    let (input, mut output) = (
        rig.input(&Vec::from_iter(0..157))?,
        rig.output(5 * SIZE as usize)?,
    );
    rig.groups(patterns::merges(3, &input, &mut output), 1)?;
    let wanted = rows(&[
        |i| i + 50 + i * 2 * 256,
        |i| if i & 2 == 0 { i + 7 } else { i },
        |i| i + (50 - i).next_multiple_of(15),
        |i| i * 4,
        |i| (i + 20).min(45) + (i + 3) % 32 * 256,
    ]);
    rig.expect(&output, wanted)
}

fn parts_of_elements(rig: &Rig) -> Check {
    for len in [1, 16, 33] {
        let mut quads = rig.input(&Vec::from_iter((0..len).map(|i| [i + 10, i * 2, 7, 8])))?;
        let mut pairs = rig.input(&Vec::from_iter((0..len).map(|i| [9, i * 100])))?;
        rig.groups(patterns::components(3, &mut quads, &mut pairs), 1)?;
        rig.expect(
            &quads,
            (0..len).map(|i| [if i & 1 == 0 { 1 } else { i + 10 }, i * 2, 2, i * 102]),
        )?;
        rig.expect(
            &pairs,
            (0..len).map(|i| if i & 1 == 0 { [3, i * 100] } else { [9, 3] }),
        )?;
    }
    Ok(())
}

/// Launches one workgroup, and tells whether it was rightly stopped for an index out of range.
pub(crate) fn is_reported(rig: &Rig, call: Call<'_>, is_out_of_range: bool) -> Check<bool> {
    let outcome = rig
        .groups(call, 1)
        .and_then(|()| Ok(rig.stream.synchronize()?));
    if !is_out_of_range || !rig.device.info().capabilities.finds_bugs {
        return outcome.map(|()| false);
    }
    match outcome {
        Ok(()) => Err(Stop::Wrong(
            "an index out of range was not reported".to_owned(),
        )),
        Err(Stop::Error(Error::KernelBug { finding, .. })) if finding.contains("out of range") => {
            Ok(true)
        }
        Err(other) => Err(other),
    }
}

/// Compares what was read, where `None` stands for a read out of range.
pub(crate) fn expect_reads(
    rig: &Rig,
    got: &[u32],
    wanted: impl IntoIterator<Item = Option<u32>>,
) -> Check {
    alike(got, &Vec::from_iter(wanted), |&got, wanted| match wanted {
        Some(wanted) => got == *wanted,
        None if is_checked(rig) => got == 0,
        None => got != POISON && !is_guard(got),
    })
}

/// `len` elements whose words count up from 1, and the words in each.
fn numbered<T: Element>(len: u32) -> (Vec<u32>, u32) {
    let width = size_of::<T>() as u32 / 4;
    ((1..=len * width).collect(), width)
}

fn loads<T: Element>(rig: &Rig, loader: Loader<T>) -> Check {
    let (words, width) = numbered::<T>(LEN);
    let source = rig.input(cast_slice(&words))?;
    for start in STARTS {
        let mut destination = rig.output(3 * SIZE as usize)?;
        let call = loader(start, (&source).into(), (&mut destination).into());
        if is_reported(rig, call, start > LEN - SIZE)? {
            continue;
        }
        let indexes = rows(&[|i| i, |i| i ^ 5, |_| 0])
            .into_iter()
            .map(|step| start.wrapping_add(step));
        let wanted = indexes
            .flat_map(|at| (1..=width).map(move |word| (at < LEN).then(|| at * width + word)));
        expect_reads(rig, cast_slice(&rig.read(&destination)?), wanted)?;
    }
    Ok(())
}

fn stores<T: Element>(rig: &Rig, storer: Storer<T>) -> Check {
    let steps: [fn(u32) -> Option<u32>; 4] = [
        Some,
        |i| (i % 3 != 1).then_some(i),
        |i| Some(i ^ 5),
        |i| (i == 21).then_some(0),
    ];
    let (words, width) = numbered::<T>(SIZE);
    let source = rig.input(cast_slice(&words))?;
    for start in STARTS {
        for (pattern, step) in (0..).zip(steps) {
            let mut destination = rig.output(LEN as usize)?;
            let call = storer(start, (&source).into(), (&mut destination).into(), pattern);
            if is_reported(
                rig,
                call,
                (0..SIZE)
                    .filter_map(step)
                    .any(|step| start.wrapping_add(step) >= LEN),
            )? {
                continue;
            }
            let (mut wanted, mut strays) = (vec![POISON; (LEN * width) as usize], Vec::new());
            for (i, element) in (0..).zip(words.chunks(width as usize)) {
                match step(i).map(|step| start.wrapping_add(step)) {
                    Some(at @ ..LEN) => {
                        wanted[(at * width) as usize..][..element.len()].copy_from_slice(element)
                    }
                    Some(_) if !is_checked(rig) => strays.extend_from_slice(element),
                    _ => {}
                }
            }
            let got = rig.read(&destination)?;
            alike(cast_slice(&got), &wanted, |got: &u32, wanted| {
                got == wanted || strays.contains(got)
            })?;
        }
    }
    Ok(())
}

/// Into arrays of four.
const INDEXES: [u32; 12] = [
    2,
    4,
    0,
    5,
    u32::MAX,
    3,
    7,
    1 << 30,
    1,
    1 << 31,
    u32::MAX - 3,
    (1 << 28) + 1,
];

/// What each invocation reads from an array of four that counts up from `first`.
fn reads_from(first: u32) -> [Option<u32>; 12] {
    INDEXES.map(|at| (at < 4).then(|| first + at))
}

fn constants_and_uniforms(rig: &Rig) -> Check {
    let rows = from_fn(|row| from_fn(|column| 20 + (row + column) as u32));
    let mut seen = rig.output(4 * INDEXES.len())?;
    let indexes = rig.input(&INDEXES)?;
    if is_reported(rig, variables::read_only(&indexes, &mut seen, rows), true)? {
        return Ok(());
    }
    expect_reads(
        rig,
        &rig.read(&seen)?,
        [10, 20, 20, 20].into_iter().flat_map(reads_from),
    )
}

fn members_and_atomics(rig: &Rig) -> Check {
    let mut record = rig.input(&[variables::Record::new([10, 11, 12, 13], 99)])?;
    let mut counters = rig.input(&[variables::Counters::new([20, 21, 22, 23], 99)])?;
    let mut seen = rig.output(2 * INDEXES.len())?;
    let indexes = rig.input(&INDEXES)?;
    if is_reported(
        rig,
        variables::in_storage(&indexes, &mut seen, &mut record, &mut counters),
        true,
    )? {
        return Ok(());
    }
    if is_checked(rig) {
        rig.expect(&record, [variables::Record::new([50; 4], 99)])?;
        rig.expect(&counters, [variables::Counters::new([60, 61, 62, 63], 99)])?;
        return expect_reads(
            rig,
            &rig.read(&seen)?,
            [10, 20].into_iter().flat_map(reads_from),
        );
    }
    // A stray write may land anywhere in its variable, so only the guards have a known value.
    rig.read(&record)?;
    rig.read(&counters)?;
    expect_reads(rig, &rig.read(&seen)?, [None; 24])
}

fn workgroup_arrays(rig: &Rig) -> Check {
    let (mut seen, mut neighbours) = (rig.output(INDEXES.len())?, rig.output(INDEXES.len())?);
    let indexes = rig.input(&INDEXES)?;
    if is_reported(
        rig,
        variables::in_workgroup(&indexes, &mut seen, &mut neighbours),
        true,
    )? {
        return Ok(());
    }
    rig.expect(&neighbours, [3; 12])?;
    expect_reads(
        rig,
        &rig.read(&seen)?,
        if is_checked(rig) {
            reads_from(10)
        } else {
            [None; 12]
        },
    )
}

fn function_arrays(rig: &Rig) -> Check {
    let (mut seen, mut neighbours) = (rig.output(2 * INDEXES.len())?, rig.output(INDEXES.len())?);
    let indexes = rig.input(&INDEXES)?;
    if is_reported(
        rig,
        variables::in_function(&indexes, &mut seen, &mut neighbours),
        true,
    )? {
        return Ok(());
    }
    rig.expect(&neighbours, [3; 12])?;
    let sums = INDEXES.map(|at| {
        if at < 4 {
            Some(31)
        } else {
            is_checked(rig).then_some(26)
        }
    });
    expect_reads(
        rig,
        &rig.read(&seen)?,
        reads_from(10).into_iter().chain(sums),
    )
}
