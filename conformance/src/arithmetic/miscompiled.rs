//! Integer forms that a real compiler has got wrong.

use crate::case::Group;
use crate::table::{Column, Table, entry_points};

tripod::kernels!(mod forms = ["kernels/table.wgsl", "kernels/table_32.wgsl", "kernels/arithmetic/miscompiled.wgsl"]);

const FORMS: &[Column<i32>] = &[
    ("max_of_abs", |a, b| a.wrapping_abs().max(b)),
    ("max_of_negation", |a, b| a.wrapping_abs().max(b)),
    ("min_of_negation", |a, b| a.min(a.wrapping_neg()).min(b)),
    ("unsigned_max_of_negation", |a, b| {
        (a as u32).max(b.wrapping_neg() as u32).max(9) as i32
    }),
    ("max_by_selects", |a, b| a.wrapping_abs().max(b)),
    ("max_of_a_countdown", |a, b| {
        (1..=4).map(|i| a.wrapping_mul(-i)).fold(b, i32::max)
    }),
    ("max_in_a_loop", |a, b| {
        (1..=b & 7)
            .map(|i| (a ^ i).wrapping_neg())
            .fold(b, i32::max)
    }),
    ("max_of_abs_unrolled", |a, b| {
        (0..2)
            .map(|i| (a.wrapping_abs() >> i) - i)
            .fold(b, i32::max)
    }),
    ("select_of_abs", |a, b| a.wrapping_abs().max(b)),
    ("branches_after_abs", |a, b| {
        a.wrapping_abs().max(b).max(b ^ 1)
    }),
    ("low_bits_of_a_square", |_, b| b),
    ("high_bits_of_a_square", |_, b| b),
    ("max_with_zero", |a, b| {
        (a << 26 | 24).min(0).wrapping_add(b)
    }),
    ("max_with_one", |a, b| (a << 26 | 24).min(0).wrapping_add(b)),
    ("at_least_zero", |_, b| b),
];

pub(super) fn add(group: &mut Group) {
    let operands = vec![0, 1, -1, 2, 7, -9, 32, 63, -769, i32::MAX, i32::MIN];
    let table = Table {
        entry_points: entry_points!(forms),
        lefts: operands.clone(),
        rights: operands,
    };
    table.add(group, "", FORMS);
}
