//! Valid WGSL that naga does not take as it is written.

use crate::case::Group;
use crate::check::Check;
use crate::rig::Rig;

tripod::kernels! {
    mod returns = "kernels/language/returns.wgsl";
    mod pointers = "kernels/language/pointers.wgsl";
    mod lanes = "kernels/language/lanes.wgsl";
    mod constants = "kernels/language/constants.wgsl";
    mod lets = "kernels/language/lets.wgsl";
    mod vectors = "kernels/language/vectors.wgsl";
    mod vectors_with_overrides = "kernels/language/vectors_with_overrides.wgsl";
}

const WORDS: [u32; 9] = [5, 9, 2, 14, 7, 3, 8, 11, 100];

pub(crate) fn add(group: &mut Group) {
    group.kernel("functions_that_end_in_a_loop", functions_that_end_in_a_loop);
    group.kernel("pointers_into_buffers", pointers_into_buffers);
    group.kernel("pointers_to_parts_of_workgroup_memory", pointers_to_parts);
    group.kernel("atomics_through_pointers", atomics_through_pointers);
    group.kernel("signed_lanes", signed_lanes);
    group.kernel("builtins_of_constant_floats", builtins_of_constant_floats);
    group.kernel("bits_of_constants", bits_of_constants);
    group.kernel("builtins_of_overrides", builtins_of_overrides);
    group.kernel("lets_are_not_constants", lets_are_not_constants);
    group.kernel("lets_beside_overrides", lets_beside_overrides);
    group.kernel("vectors_in_constant_vectors", vectors_in_constant_vectors);
    group.kernel("vectors_beside_overrides", vectors_beside_overrides);
}

fn functions_that_end_in_a_loop(rig: &Rig) -> Check {
    let input = Vec::from_iter(0..32i32);
    let mut output = rig.output(4 * input.len())?;
    rig.over(returns::main(&rig.input(&input)?, &mut output), input.len())?;
    let wanted = |&x: &i32| {
        let divisor = (1..=48).rfind(|it| 48 % it == 0 && x % it == 0);
        let multiple = match (x % 3, x % 2) {
            (2, _) => -1,
            (_, 0) => (x + 4) / 5 * 5,
            _ => (x + 4) / 4 * 4,
        };
        [divisor.unwrap_or(0), 100 * (x / 7) + x % 7, multiple, x + 1]
    };
    rig.expect(&output, input.iter().flat_map(wanted))
}

fn pointers_into_buffers(rig: &Rig) -> Check {
    let (weights, mut output) = ([[7, 6, 5, 4], [30, 20, 10, 0]], rig.output(16)?);
    rig.groups(
        pointers::buffers(weights, &rig.input(&WORDS)?, &mut output),
        1,
    )?;
    let sums = WORDS[..8].iter().map(|it| it + WORDS[8]);
    rig.expect(&output, sums.chain(weights.concat()))
}

fn pointers_to_parts(rig: &Rig) -> Check {
    let mut output = rig.output(16)?;
    rig.groups(pointers::parts(&mut output), 1)?;
    // The four words are raised by 1, 2, 8 and 4 times the seed.
    let digest = |seed: u32| (1 + 20 + 800 + 4000) * seed + seed % 2 * seed;
    rig.expect(&output, (1..=8).rev().chain([21; 8]).map(digest))
}

fn atomics_through_pointers(rig: &Rig) -> Check {
    let (mut output, mut counts) = (rig.output(8)?, rig.input(&[0u32; 3])?);
    rig.groups(
        pointers::atomics(&rig.input(&WORDS)?, &mut output, &mut counts),
        1,
    )?;
    let count = |rest| WORDS[..8].iter().filter(|&it| it % 3 == rest).count() as u32;
    rig.expect(&counts, (0..3).map(count))?;
    rig.expect(&output, [WORDS[..8].iter().sum(); 8])
}

fn signed_lanes(rig: &Rig) -> Check {
    let mut output = rig.output(32)?;
    rig.groups(lanes::main(&mut output), 1)?;
    let x = |lane: i32| {
        if (0..4).contains(&lane) {
            9 + 10 * lane
        } else {
            0
        }
    };
    let sources = |lane| [0, 3, 0, 3 - lane, 3, 1, lane - 1, lane + 2];
    rig.expect(&output, (0..4).flat_map(sources).map(x))
}

fn builtins_of_constant_floats(rig: &Rig) -> Check {
    let mut output = rig.output(16)?;
    rig.groups(constants::floats(&mut output), 1)?;
    let mixes = [5.0, 5.0, 0.5, 5.5, 16.0, 1.0];
    let parts = [3.0, 18.0, -0.25, 7.0, 4.5];
    let formats = [2050.0, 1.0, -1.0, -2.5, 1.0];
    rig.expect(&output, [&mixes[..], &parts, &formats].concat())
}

fn bits_of_constants(rig: &Rig) -> Check {
    let mut output = rig.output(13)?;
    rig.groups(constants::bits(&mut output), 1)?;
    let normalised = [0xff80_ff00, 0x0081_7f81, 0x4000_ffff, 0x4000_8001];
    let packed = [0xc100_3c00, 0x8003_02ff, 0xff7f_0280, 0x0403_ff01];
    let cast = [1.0, -2.0, 0.5, -0.0].map(f32::to_bits);
    rig.expect(&output, [&normalised[..], &packed, &cast, &[1]].concat())
}

fn builtins_of_overrides(rig: &Rig) -> Check {
    let mut output = rig.output(2)?;
    rig.groups(constants::of_overrides(&mut output), 1)?;
    rig.expect(&output, [5.0, 1.25])
}

fn lets_are_not_constants(rig: &Rig) -> Check {
    let mut output = rig.output(6)?;
    rig.groups(lets::plain(&mut output), 1)?;
    rig.expect(&output, [7, 0, 94, 14, 3, 12])
}

fn lets_beside_overrides(rig: &Rig) -> Check {
    let mut output = rig.output(4)?;
    rig.groups(lets::with_overrides(&mut output), 1)?;
    rig.expect(&output, [7, i32::MIN, i32::MIN, 1])
}

fn vectors_in_constant_vectors(rig: &Rig) -> Check {
    let mut output = rig.output(10)?;
    rig.groups(vectors::main(&mut output), 1)?;
    let whole = [[1, 0, 0, 0], [0, 0, 1, 2], [3, 0, 0, 0]];
    let evaluated = [[2, 1, 0, 0], [0, 1, 0, 5], [0, 0, 2, 5], [8, 9, 5, 4]];
    let through_lets = [[0, 0, 6, 7], [1, 8, 9, 2], [5, 4, 0, 0]];
    rig.expect(&output, [&whole[..], &evaluated, &through_lets].concat())
}

fn vectors_beside_overrides(rig: &Rig) -> Check {
    let mut output = rig.output(4)?;
    rig.groups(vectors_with_overrides::main(&mut output), 1)?;
    rig.expect(
        &output,
        [[0, 0, 7, 1], [7, 7, 0, 0], [2, 7, 0, 0], [7, 5, 5, 4]],
    )
}
