//! Barriers wherever WGSL allows them, and what must survive one.
//!
//! A reference takes one workgroup's id and inputs, and gives its outputs.

use std::array::from_fn;

use tripod::{Call, View, ViewMut};

use crate::case::Group;
use crate::guarded::POISON;
use crate::random;

tripod::kernels!(mod kernels = "kernels/barriers.wgsl");

const SIZE: usize = kernels::exchange::WORKGROUP_SIZE[0] as usize;
const GROUPS: usize = 7;

/// A value for each invocation of a workgroup.
type Values = [u32; SIZE];
type Launcher = for<'a> fn(View<'a, u32>, ViewMut<'a, u32>) -> Call<'a>;

pub(crate) fn add(group: &mut Group) {
    macro_rules! cases {
        ($($name:ident),+) => {
            $(add_case(group, stringify!($name), |input, output| kernels::$name(input, output), $name);)+
        };
    }
    cases!(
        exchange,
        in_a_loop,
        in_nested_loops,
        under_conditions,
        in_callees,
        live_values,
        old_loads,
        swapped_variables,
        private_arrays,
        between_divergence,
        starts_at_zero,
        partly_written,
        storage_barrier,
        uniform_load
    );
}

fn add_case(
    group: &mut Group,
    name: &str,
    launcher: Launcher,
    reference: fn(u32, Values) -> Values,
) {
    group.kernel(name, move |rig| {
        let data = random::below(8, SIZE * GROUPS, 1000);
        let (input, mut output) = (rig.input(&data)?, rig.output(data.len())?);
        rig.groups(launcher((&input).into(), (&mut output).into()), GROUPS)?;
        let groups = (0..).zip(data.as_chunks().0);
        rig.expect(
            &output,
            groups.flat_map(|(id, values)| reference(id, *values)),
        )
    });
}

/// Maps each invocation's index and value.
fn each(values: Values, f: impl Fn(u32, u32) -> u32) -> Values {
    from_fn(|local| f(local as u32, values[local]))
}

fn rotate(mut values: Values, by: u32) -> Values {
    values.rotate_left(by as usize % SIZE);
    values
}

/// The value of the invocation that is as far from the other end.
fn mirror(values: &Values, local: u32) -> u32 {
    values[SIZE - 1 - local as usize]
}

fn exchange(_: u32, values: Values) -> Values {
    each(values, |local, _| mirror(&values, local))
}

fn in_a_loop(group: u32, values: Values) -> Values {
    (0..group).fold(values, |values, turn| {
        each(values, |local, own| {
            own + mirror(&values, local) * (turn + 2)
        })
    })
}

fn in_nested_loops(group: u32, mut values: Values) -> Values {
    for i in 0..=group {
        for j in (0..i).filter(|&j| j != 1) {
            values = each(rotate(values, 17), |local, taken| taken + local * j);
            if i + j == 6 {
                break;
            }
        }
        values = rotate(values, 1).map(|taken| taken + i);
    }
    values
}

fn under_conditions(group: u32, values: Values) -> Values {
    let values = match group {
        5 => return [5; SIZE],
        _ if group & 1 == 1 => rotate(values, 33),
        _ => each(values, |local, own| own + local),
    };
    match group % 3 {
        0 => rotate(values, 20),
        1 => values,
        _ => values.map(|own| own * 2),
    }
}

fn in_callees(group: u32, first: Values) -> Values {
    let turn = |values, _| each(rotate(values, 19), |local, taken| taken + local);
    let (last, extra) = (
        (0..=group.min(3)).fold(first, turn),
        if group > 3 { 1000 } else { 0 },
    );
    from_fn(|local| first[local] + 2 * (last[local] + extra))
}

fn live_values(_: u32, values: Values) -> Values {
    let (common, taken) = (values[0], rotate(values, 35));
    each(values, |local, own| {
        let shared = common * 3 + u32::from(common > 500) * 5 + (common + local * 3) * 7;
        let (merged, bits) = (if own > 300 { 2 } else { 1 }, 32 - own.leading_zeros());
        taken[local as usize] + shared + (own & 1) * 11 + own * 4 + 1 + merged * 13 + bits * 17
    })
}

fn old_loads(_: u32, values: Values) -> Values {
    let top = SIZE as u32 - 1;
    each(values, |local, own| {
        values[SIZE - 1] + own * 2 + (top - local) * 3 + top * 4
    })
}

fn swapped_variables(group: u32, values: Values) -> Values {
    let swapped = |a, b| if group & 1 == 1 { (b, a) } else { (a, b) };
    each(values, |local, own| {
        let ((a, b), (c, d)) = (swapped(own, local), swapped(3, group));
        a + b * 3 + c * 5 + d * 7 + group.saturating_sub(1) * 11
    })
}

fn private_arrays(group: u32, values: Values) -> Values {
    let taken = rotate(values, 41);
    each(values, |local, own| {
        let (at, taken, mut cells) = (local as usize & 3, taken[local as usize], [0; 4]);
        cells[at] = own;
        cells[taken as usize & 3] += 1;
        cells[at] + cells[0] * 2 + if taken % 3 == group % 3 { local * 3 } else { 0 }
    })
}

fn between_divergence(group: u32, mut values: Values) -> Values {
    for _ in 0..group {
        for value in &mut values {
            while *value > 100 {
                *value >>= 1;
            }
        }
        values = rotate(values, 29).map(|taken| if taken & 1 == 0 { taken * 9 } else { taken });
    }
    values.map(|value| if value < 40 { POISON } else { value })
}

fn starts_at_zero(_: u32, values: Values) -> Values {
    values.map(|own| own + 77 + 1 + SIZE as u32 + 79 + 78)
}

fn partly_written(group: u32, values: Values) -> Values {
    let tile = each(
        values,
        |local, own| if local >= group * 9 { own } else { 0 },
    );
    each(values, |local, _| {
        mirror(&tile, local) + if group & 1 == 0 { 5 } else { 0 }
    })
}

fn storage_barrier(_: u32, values: Values) -> Values {
    each(values, |local, own| own + mirror(&values, local) * 2)
}

fn uniform_load(_: u32, values: Values) -> Values {
    let last = values[SIZE - 1];
    rotate(values, (last & 3) * last).map(|value| value + 9)
}
