//! Operators and built-ins on 16-bit and 64-bit integers, which follow WGSL's rules for 32 bits.

use std::num::Wrapping as W;

use crate::arithmetic::flags;
use crate::case::Group;
use crate::extensions::refused_without;
use crate::random;
use crate::table::{Column, Table, entry_points};

tripod::kernels! {
    mod signed_16 = ["kernels/widths/integers.wgsl", "kernels/table.wgsl"] {
        alias Word = i16; alias Signed = i16; alias Other = u16; override BITS = 16;
    };
    mod unsigned_16 = ["kernels/widths/integers.wgsl", "kernels/table.wgsl"] {
        alias Word = u16; alias Signed = i16; alias Other = i16; override BITS = 16;
    };
    mod signed_64 = ["kernels/widths/integers.wgsl", "kernels/table.wgsl"] {
        alias Word = i64; alias Signed = i64; alias Other = u64; override BITS = 64;
    };
    mod unsigned_64 = ["kernels/widths/integers.wgsl", "kernels/table.wgsl"] {
        alias Word = u64; alias Signed = i64; alias Other = i64; override BITS = 64;
    };
}

/// The offset and the mask of the bit field that `b` describes, with room so that nothing wraps.
fn field(b: u32, bits: u32) -> (u32, u128) {
    let (offset, count) = ((b % (bits + 3)).min(bits), b.wrapping_mul(7) % (bits + 5));
    (offset, (1 << count.min(bits - offset)) - 1)
}

/// The arguments are `Word`, `Signed` and `Other` of the WGSL.
macro_rules! columns {
    ($T:ty, $Signed:ty, $Other:ty) => {{
        const IS_SIGNED: bool = <$T>::MIN != 0;
        const BITS: u32 = <$T>::BITS;
        fn divide(a: $T, b: $T) -> $T {
            a.checked_div(b).unwrap_or(a)
        }
        fn remainder(a: $T, b: $T) -> $T {
            a.checked_rem(b).unwrap_or(0)
        }
        fn abs(a: $T) -> $T {
            if IS_SIGNED {
                (a as $Signed).wrapping_abs() as $T
            } else {
                a
            }
        }
        fn leading_bit(a: $T) -> $T {
            let a = if IS_SIGNED { a.max(!a) } else { a };
            a.checked_ilog2().map_or(!0, |bit| bit as $T)
        }
        /// The sum of each term times its weight.
        fn weigh(terms: &[$T], weights: &[$T]) -> $T {
            let products = terms
                .iter()
                .zip(weights)
                .map(|(&term, &weight)| W(term) * W(weight));
            products.sum::<W<$T>>().0
        }
        fn total(terms: &[$T]) -> $T {
            weigh(terms, &[1; 5])
        }
        let columns: &[Column<$T>] = &[
            ("add", <$T>::wrapping_add),
            ("subtract", <$T>::wrapping_sub),
            ("multiply", <$T>::wrapping_mul),
            ("divide", divide),
            ("remainder", remainder),
            ("bitwise", |a, b| {
                weigh(&[a & b, a | 0x55, a ^ b, !b], &[1, 3, 5, 7])
            }),
            ("shift_left", |a, b| a.wrapping_shl(b as u32)),
            ("shift_right", |a, b| a.wrapping_shr(b as u32)),
            ("compare", |a, b| {
                flags([a < b, a <= b, a > b, a >= b, a == b, a != b]) as $T
            }),
            ("min_and_max", |a, b| (W(a.min(b)) - W(a.max(b)) * W(3)).0),
            ("clamp", |a, b| a.clamp(b.min(100), 100)),
            ("abs", |a, _| abs(a)),
            ("negate_and_sign", |a, b| {
                ((b as $Signed).signum() as $T).wrapping_sub(a)
            }),
            ("count_one_bits", |a, _| a.count_ones() as $T),
            ("count_leading_zeros", |a, _| a.leading_zeros() as $T),
            ("count_trailing_zeros", |a, _| a.trailing_zeros() as $T),
            ("first_leading_bit", |a, _| leading_bit(a)),
            ("first_trailing_bit", |a, _| {
                if a == 0 { !0 } else { a.trailing_zeros() as $T }
            }),
            ("reverse_bits", |a, _| a.reverse_bits()),
            ("extract_bits", |a, b| {
                let (offset, mask) = field(b as u32, BITS);
                let bits = (a as u128 >> offset) & mask;
                (if IS_SIGNED && bits > mask / 2 {
                    bits | !mask
                } else {
                    bits
                }) as $T
            }),
            ("insert_bits", |a, b| {
                let ((offset, mask), new) = (field(b as u32, BITS), (!a).wrapping_mul(77) as u128);
                (a as u128 & !(mask << offset) | (new & mask) << offset) as $T
            }),
            ("divide_by_constants", |a, b| {
                weigh(&[a / 7, b % 10, a / 8, b % 16], &[1, 1, 3, 1])
            }),
            ("shift_by_constants", |a, b| {
                total(&[a << (BITS - 1), b >> (BITS - 1), a >> 5, b << 6])
            }),
            ("divide_a_constant", |a, b| {
                divide(1000, a) + remainder(1000, b)
            }),
            ("results_wrap_before_use", |a, b| {
                total(&[
                    a.wrapping_add(b) / 3,
                    a.wrapping_mul(b) >> 3,
                    (a.wrapping_sub(b) < a).into(),
                    (a << 4).leading_zeros() as $T,
                    (!a).max(abs(b)),
                ])
            }),
            ("vectors", |a, b| {
                let v =
                    [(a, b, 1), (b, 3, 5), (a ^ b, a, 9)].map(|(x, y, by)| x.wrapping_mul(y) >> by);
                weigh(
                    &v.map(|x| if x < a { leading_bit(x) } else { x }),
                    &[1, 3, 5],
                )
            }),
            ("bitcast", |a, b| {
                weigh(
                    &[(a as $Other >> 1) as $T, (b as $Other >> 7) as $T],
                    &[1, 3],
                )
            }),
            ("as_an_index", |a, b| {
                let (mut cells, mut parts) = ([a, b, 5, 7], [b, a, 11, 13]);
                let (i, j) = (a as usize & 3, b as usize & 3);
                cells[j] = cells[j].wrapping_add(100);
                parts[i] = cells[i];
                parts[j]
            }),
            ("in_a_divergent_loop", |a, b| {
                (0..a & 7).fold(a, |state, i| match state & 4 {
                    0 => state.wrapping_mul(12345).wrapping_add(b),
                    _ => state.wrapping_sub(i),
                })
            }),
        ];
        columns
    }};
}

/// Edge values of an integer of `bits` bits, and a few others. There is an even number of them.
fn operands(bits: u32) -> Vec<i64> {
    let (width, max, middle) = (i64::from(bits), i64::MAX >> (64 - bits), 1 << (bits / 2));
    let edges = [
        0,
        1,
        -1,
        2,
        7,
        -7,
        width - 1,
        width,
        width + 1,
        -769,
        middle - 1,
        middle,
        middle / 2,
        max,
        !max,
        !max + 1,
    ];
    let others = random::longs(50, 4).into_iter().map(u64::cast_signed);
    edges.into_iter().chain(others).collect()
}

pub(super) fn add(group: &mut Group) {
    group.plain("without_i16", |rig| {
        refused_without(rig, signed_16::mixed_operands::kernel(), "i16")
    });
    group.plain("without_i64", |rig| {
        refused_without(rig, unsigned_64::mixed_operands::kernel(), "i64")
    });
    macro_rules! table {
        ($module:ident, $T:ident, $Signed:ty, $Other:ty) => {
            let lefts = Vec::from_iter(operands($T::BITS).into_iter().map(|it| it as $T));
            let table = Table {
                entry_points: entry_points!($module),
                rights: lefts.clone(),
                lefts,
            };
            table.add(
                group,
                concat!(stringify!($T), "_"),
                columns!($T, $Signed, $Other),
            );
        };
    }
    table!(signed_16, i16, i16, u16);
    table!(unsigned_16, u16, i16, i16);
    table!(signed_64, i64, i64, u64);
    table!(unsigned_64, u64, i64, i64);
}
