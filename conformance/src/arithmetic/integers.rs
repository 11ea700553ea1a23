//! Integers, bools and conversions, whose results WGSL gives exactly.

use super::accuracy::{only_if, rounded};
use crate::case::Group;
use crate::random;
use crate::table::{Column, Table, Wanted, entry_points};

tripod::kernels! {
    mod signed = ["kernels/table.wgsl", "kernels/table_32.wgsl", "kernels/arithmetic/integers.wgsl"] { alias T = i32; };
    mod unsigned = ["kernels/table.wgsl", "kernels/table_32.wgsl", "kernels/arithmetic/integers.wgsl"] { alias T = u32; };
    mod conversions = ["kernels/table.wgsl", "kernels/table_32.wgsl", "kernels/arithmetic/conversions.wgsl"];
}

/// Edge values, including those for which a division or a conversion by way of floats would be off by one.
const EDGES: [i32; 21] = [
    0,
    1,
    -1,
    2,
    3,
    7,
    -7,
    31,
    32,
    33,
    100,
    -768,
    -769,
    0xffff,
    0x1_0000,
    0x100_0001,
    0x1ff_ffff,
    i32::MAX - 1,
    i32::MAX,
    i32::MIN,
    i32::MIN + 1,
];

/// Floats near the limits of both integer types.
const FLOAT_EDGES: [f32; 16] = [
    0.5,
    -0.5,
    0.999_999_94,
    -1.0,
    1.5,
    -2.5,
    16_777_216.0,
    2_147_483_520.0,
    2_147_483_648.0,
    -2_147_483_648.0,
    -2_147_483_904.0,
    3e9,
    4_294_967_040.0,
    4_294_967_296.0,
    f32::MAX,
    f32::MIN,
];

/// Packs tests into the low bits of a word.
pub(crate) fn flags<const N: usize>(tests: [bool; N]) -> u32 {
    tests
        .iter()
        .rev()
        .fold(0, |word, &test| word << 1 | u32::from(test))
}

macro_rules! columns {
    ($T:ty, abs: $abs:expr, leading: $leading:expr) => {{
        fn divide(a: $T, b: $T) -> $T {
            a.checked_div(b).unwrap_or(a)
        }
        fn remainder(a: $T, b: $T) -> $T {
            a.checked_rem(b).unwrap_or(0)
        }
        fn total(terms: &[$T]) -> $T {
            terms.iter().fold(0, |sum, term| sum.wrapping_add(*term))
        }
        &[
            ("add", <$T>::wrapping_add),
            ("subtract", <$T>::wrapping_sub),
            ("multiply", <$T>::wrapping_mul),
            ("divide", divide),
            ("remainder", remainder),
            ("and", |a, b| a & b),
            ("or", |a, b| a | b),
            ("xor", |a, b| a ^ b),
            ("complement", |a, _| !a),
            ("shift_left", |a, b| a << (b & 31)),
            ("shift_right", |a, b| a >> (b & 31)),
            ("compare", |a, b| {
                flags([a < b, a <= b, a > b, a >= b, a == b, a != b]) as $T
            }),
            ("min", Ord::min),
            ("max", Ord::max),
            ("clamp", |a, b| a.clamp(b.min(100), 100)),
            ("abs", |a, _| $abs(a)),
            ("dot", |a, b| total(&[a.wrapping_mul(b), b.wrapping_mul(3)])),
            ("count_one_bits", |a, _| a.count_ones() as $T),
            ("count_leading_zeros", |a, _| a.leading_zeros() as $T),
            ("count_trailing_zeros", |a, _| a.trailing_zeros() as $T),
            ("first_leading_bit", |a, _| {
                $leading(a).checked_ilog2().map_or(!0, |bit| bit as $T)
            }),
            ("first_trailing_bit", |a, _| {
                if a == 0 { !0 } else { a.trailing_zeros() as $T }
            }),
            ("reverse_bits", |a, _| a.reverse_bits()),
            ("divide_by_constant", |a, b| a / 7 + b % 10),
            ("divide_by_power_of_two", |a, b| a / 8 + b % 16),
            ("shift_by_constant", |a, b| {
                total(&[a << 31, b >> 31, a >> 5, b << 6])
            }),
            ("divide_a_constant", |a, b| {
                divide(1000, a) + remainder(1000, b)
            }),
            ("identities", <$T>::wrapping_add),
        ]
    }};
}

const SIGNED: &[Column<i32>] = columns!(i32, abs: i32::wrapping_abs, leading: |a: i32| a.max(!a));
const UNSIGNED: &[Column<u32>] = columns!(u32, abs: u32::from, leading: u32::from);

/// WGSL saturates at the last float that the integer can hold, and Rust at the last integer.
fn to_signed(x: f32) -> i32 {
    x.min(2_147_483_520.0) as i32
}

fn to_unsigned(x: f32) -> u32 {
    x.min(4_294_967_040.0) as u32
}

fn from_float(bits: u32, convert: fn(f32) -> u32) -> Wanted {
    let x = f32::from_bits(bits);
    only_if(x.is_normal() || x == 0.0, convert(x).into())
}

const CONVERSIONS: &[Column<u32, Wanted>] = &[
    ("i32_negate", |a, _| a.wrapping_neg().into()),
    ("i32_sign", |a, _| (a as i32).signum().into()),
    ("i32_divide_by_negative_constant", |a, b| {
        (b as i32 / -4).wrapping_sub(a as i32).into()
    }),
    ("i32_to_f32", |a, _| rounded((a as i32).into())),
    ("u32_to_f32", |a, _| rounded(a.into())),
    ("f32_to_i32", |a, _| from_float(a, |x| to_signed(x) as u32)),
    ("f32_to_u32", |a, _| from_float(a, to_unsigned)),
    ("f32_to_bool", |a, _| from_float(a, |x| (x != 0.0).into())),
    ("bool_conversions", |a, b| {
        flags([a != 0, b != 0, a != 0]).into()
    }),
    ("bool_operators", |a, b| {
        let (p, q) = (a != 0, b != 0);
        flags([p & q, p | q, p == q, p != q, !p, if a < b { q } else { p }]).into()
    }),
    ("all_and_any", |a, b| {
        let [p, q, r] = [a, b, a ^ b].map(|it| it < 40);
        flags([p & q & r, p | q | r, !p | !q]).into()
    }),
    ("select_by_component", |a, b| {
        let pick = |test: u32, yes, no| if test < 40 { yes } else { no };
        (pick(a, a, 1) + 3 * pick(b, b, 2) + 5 * pick(a ^ b, 64, 4)).into()
    }),
    ("folded_division", |_, b| {
        b.wrapping_add((7 + i32::MIN - 1) as u32).into()
    }),
    ("folded_shifts_and_conversions", |_, b| {
        let truncate = |x| to_unsigned(x) ^ to_signed(x) as u32;
        let terms = [
            ((-77 << 3) + (-77 >> 3)) as u32,
            truncate(5e9),
            truncate(-2.5),
        ];
        terms.into_iter().fold(b, u32::wrapping_add).into()
    }),
];

pub(super) fn add(group: &mut Group) {
    let words = [&EDGES.map(|edge| edge as u32)[..], &random::words(1, 4)].concat();
    let integers: Vec<i32> = words.iter().map(|&word| word as i32).collect();
    let (lefts, rights) = (integers.clone(), integers);
    Table {
        entry_points: entry_points!(signed),
        lefts,
        rights,
    }
    .add(group, "i32_", SIGNED);
    let (lefts, rights) = (words.clone(), words.clone());
    Table {
        entry_points: entry_points!(unsigned),
        lefts,
        rights,
    }
    .add(group, "u32_", UNSIGNED);
    let lefts = [&words[..], &FLOAT_EDGES.map(f32::to_bits)].concat();
    let rights = vec![0, 1, 33, 1 << 31, u32::MAX - 4];
    Table {
        entry_points: entry_points!(conversions),
        lefts,
        rights,
    }
    .add(group, "", CONVERSIONS);
}
