//! Forms that a compiler optimises, on both sides of the boundary where that stops being valid.

use std::array::from_fn;

use crate::case::Group;
use crate::check::Check;
use crate::indexes::{expect_reads, is_reported};
use crate::random;
use crate::rig::Rig;

tripod::kernels!(mod kernels = "kernels/shortcuts.wgsl");

const SIZE: u32 = kernels::SIZE;
const MIDDLE: u32 = 1 << 31;

pub(crate) fn add(group: &mut Group) {
    group.kernel("comparisons_of_ids", comparisons);
    group.kernel("one_workgroup_out_of_range", window);
    group.kernel("division_by_a_uniform", quotients);
    group.kernel("rows_and_columns", rows_and_columns);
    group.kernel("only_the_first_invocations", first_few);
    group.kernel("atomics_that_nothing_reads", unread_atomics);
    group.kernel("ragged_rows", ragged_rows);
    group.kernel("short_and_long_function_arrays", function_arrays);
}

fn as_bits(tests: &[bool]) -> u32 {
    let bits = (0..).zip(tests);
    bits.map(|(bit, &holds)| u32::from(holds) << bit).sum()
}

fn comparisons(rig: &Rig) -> Check {
    let starts = [0, 5, MIDDLE - 70, MIDDLE - SIZE, u32::MAX - 70];
    let mut output = rig.output(3 * SIZE as usize)?;
    for a in starts {
        for b in [0, 63, 64, 65, 127, 900, MIDDLE, u32::MAX].map(|it| a.wrapping_add(it)) {
            rig.groups(kernels::comparisons(a, b, &mut output), 3)?;
            let wanted = (0..3 * SIZE).map(|i| {
                let at = a.wrapping_add(i);
                let tests = [
                    at == b,
                    b.wrapping_sub(i * 3) > a,
                    at < b,
                    at as i32 <= b as i32,
                ];
                as_bits(&tests)
            });
            rig.expect(&output, wanted)?;
        }
    }
    Ok(())
}

fn window(rig: &Rig) -> Check {
    const LEN: u32 = 600;
    let input = rig.input(&Vec::from_iter(1..=LEN))?;
    let (last_start, first_end) = (LEN - SIZE, (SIZE - 1) * 8);
    let starts = [0, last_start, last_start + 1, u32::MAX, MIDDLE - 9].map(|a| (a, LEN - 1));
    let ends = [first_end, first_end - 1, LEN, MIDDLE + 9].map(|b| (0, b));
    for (a, b) in starts.into_iter().chain(ends) {
        let mut output = rig.output(2 * SIZE as usize)?;
        let places = (0..SIZE).flat_map(|i| [a.wrapping_add(i), b.wrapping_sub(i * 8)]);
        let wanted = Vec::from_iter(places.map(|at| (at < LEN).then(|| at + 1)));
        let call = kernels::window(a, b, &input, &mut output);
        if !is_reported(rig, call, wanted.contains(&None))? {
            expect_reads(rig, &rig.read(&output)?, wanted)?;
        }
    }
    Ok(())
}

fn quotients(rig: &Rig) -> Check {
    let edges = [
        0,
        1,
        2,
        3,
        7,
        16,
        641,
        65_537,
        MIDDLE - 1,
        MIDDLE,
        MIDDLE + 1,
    ];
    let edges = Vec::from_iter(edges.into_iter().flat_map(|it| [it, it.wrapping_neg()]));
    let mut numbers = random::words(31, SIZE as usize);
    numbers[..edges.len()].copy_from_slice(&edges);
    let (input, mut output) = (rig.input(&numbers)?, rig.output(4 * SIZE as usize)?);
    for a in edges {
        rig.groups(kernels::quotients(a, &input, &mut output), 1)?;
        let wanted = numbers.iter().flat_map(|&x| {
            [
                x.checked_div(a).unwrap_or(x),
                x.checked_rem(a).unwrap_or(0),
                (x as i32).checked_div(a as i32).map_or(x, |it| it as u32),
                (x as i32).checked_rem(a as i32).map_or(0, |it| it as u32),
            ]
        });
        rig.expect(&output, wanted)?;
    }
    Ok(())
}

fn rows_and_columns(rig: &Rig) -> Check {
    let input = rig.input(&Vec::from_iter(0..2 * SIZE))?;
    for (a, b) in [(1, 0), (7, 5), (16, 16), (24, 8), (48, 96), (200, 127)] {
        let mut output = rig.output(2 * SIZE as usize)?;
        rig.groups(kernels::rows_and_columns(a, b, &input, &mut output), 2)?;
        let writers = (0..2 * SIZE).map(|at| at ^ b);
        rig.expect(
            &output,
            writers.map(|i| i % a + i / a * 256 + i.min(a) * 65536),
        )?;
    }
    Ok(())
}

fn first_few(rig: &Rig) -> Check {
    for a in [0, 1, 8, 15, 16, 17, SIZE - 1, SIZE, MIDDLE, u32::MAX] {
        let mut output = rig.output(SIZE as usize)?;
        rig.groups(kernels::first_few(a, &mut output), 1)?;
        let wanted = (0..SIZE).rev().map(|i| {
            let tests = [
                i < a,
                i as i32 <= a as i32 && i != 3,
                i == a,
                i <= a,
                i >= a,
            ];
            as_bits(&tests)
        });
        rig.expect(&output, wanted)?;
    }
    Ok(())
}

fn unread_atomics(rig: &Rig) -> Check {
    const GROUPS: u32 = 200;
    let numbers = random::words(32, (GROUPS * SIZE) as usize);
    let input = rig.input(&numbers)?;
    for cells in [5, 20_000] {
        let (mut wanted_sums, mut wanted_minima) = (vec![7u32; cells], vec![1 << 30; cells]);
        let (mut sums, mut minima) = (rig.input(&wanted_sums)?, rig.input(&wanted_minima)?);
        rig.groups(
            kernels::unread_atomics(cells as u32, &input, &mut sums, &mut minima),
            GROUPS,
        )?;
        for &x in &numbers {
            let at = x as usize % cells;
            wanted_sums[at] = wanted_sums[at].wrapping_add(x);
            wanted_minima[at] = wanted_minima[at].min(x as i32);
        }
        rig.expect(&sums, wanted_sums)?;
        rig.expect(&minima, wanted_minima)?;
    }
    Ok(())
}

fn ragged_rows(rig: &Rig) -> Check {
    const ROWS: usize = 40;
    let mut numbers = vec![ROWS as u32 + 1];
    for row in 0..ROWS {
        numbers.push(numbers[row] + (row * row % 7) as u32);
    }
    numbers.extend((numbers[0]..numbers[ROWS]).map(|at| at * 5 % 97));
    let (input, mut output) = (rig.input(&numbers)?, rig.output(ROWS)?);
    rig.groups(kernels::ragged_rows(&input, &mut output), 1)?;
    let wanted = (0..ROWS).map(|row| {
        let places = &numbers[numbers[row] as usize..numbers[row + 1] as usize];
        let sum: u32 = places.iter().map(|&at| numbers[at as usize]).sum();
        sum + (row / 8 * 1000 + row % 8) as u32
    });
    rig.expect(&output, wanted)
}

fn function_arrays(rig: &Rig) -> Check {
    const ITERATIONS: u32 = 11;
    let mut output = rig.output(SIZE as usize)?;
    rig.groups(kernels::function_arrays(ITERATIONS, &mut output), 1)?;
    let wanted: [u32; SIZE as usize] = from_fn(|i| {
        let i = i as u32;
        let turns = |len: u32, at: u32| {
            (0..ITERATIONS)
                .filter(move |turn| !(i + turn).is_multiple_of(4) && i * turn % len == at % len)
        };
        let (short, long): (u32, u32) = (turns(3, i).sum(), turns(13, i).sum());
        short + turns(3, i + 1).count() as u32 * 256 + long * 65536
    });
    rig.expect(&output, wanted)
}
