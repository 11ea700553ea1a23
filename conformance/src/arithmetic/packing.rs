//! Bit fields, and numbers packed into a word.

use half::f16;

use super::accuracy::{only_if, rounded, ulps};
use crate::case::Group;
use crate::random;
use crate::table::{Column, Table, Wanted, entry_points};

tripod::kernels!(mod packing = ["kernels/table.wgsl", "kernels/table_32.wgsl", "kernels/arithmetic/packing.wgsl"]);

/// The offset and the mask of the field that `b` describes, with 64 bits so that nothing wraps.
fn field(b: u32) -> (u32, u64) {
    let offset = (b & 255).min(32);
    (offset, (1 << (b >> 8).min(32 - offset)) - 1)
}

fn extract(a: u32, b: u32, signed: bool) -> Wanted {
    let (offset, mask) = field(b);
    let bits = (u64::from(a) >> offset) & mask;
    Wanted::from(
        (if signed && bits > mask / 2 {
            bits | !mask
        } else {
            bits
        }) as u32,
    )
}

fn insert(a: u32, b: u32) -> Wanted {
    let ((offset, mask), new) = (field(b), u64::from((!a).wrapping_mul(77)));
    Wanted::from((u64::from(a) & !(mask << offset) | ((new & mask) << offset)) as u32)
}

fn pack_ints(a: u32, b: u32, narrow: fn(i32) -> u8) -> Wanted {
    let ints = [a as i32, a as i32 >> 23, b as i32, -(b as i32)];
    u32::from_le_bytes(ints.map(narrow)).into()
}

fn bytes(a: u32, signed: bool) -> [i32; 4] {
    a.to_le_bytes()
        .map(|it| if signed { (it as i8).into() } else { it.into() })
}

fn dot(a: [i32; 4], b: [i32; 4]) -> Wanted {
    let products = (0..4).map(|at| a[at].wrapping_mul(b[at]));
    products.fold(0, i32::wrapping_add).into()
}

const MIXER: [i32; 4] = [1, 1009, 1_000_003, 1_000_000_007];

fn floats(a: u32, b: u32) -> [f32; 4] {
    [a & 127, a >> 25, b & 255, (b >> 8) & 255].map(|it| (it as f32 - 41.0) / 32.0)
}

/// WGSL rounds a tie up, but Vulkan and Metal, to which wgpu leaves it, need not.
fn quantise(floats: &[f32], low: f32, scale: f32) -> Wanted {
    let width = 32 / floats.len();
    let word = floats.iter().rev().fold(0, |word, x| {
        let whole = (x.clamp(low, 1.0) * scale + 0.5).floor() as i32 as u32;
        (word << width) | (whole & ((1 << width) - 1))
    });
    only_if(floats.iter().all(|x| x.abs() != 0.5), word.into())
}

fn normalised(whole: i32, scale: f64) -> Wanted {
    ulps((f64::from(whole) / scale).max(-1.0), 3.0)
}

fn half(a: u32, b: u32) -> u16 {
    (a >> (b % 2 * 16)) as u16
}

const COLUMNS: &[Column<u32, Wanted>] = &[
    ("extract_bits_u32", |a, b| extract(a, b, false)),
    ("extract_bits_i32", |a, b| extract(a, b, true)),
    ("insert_bits", insert),
    ("pack_4x_i8", |a, b| pack_ints(a, b, |it| it as u8)),
    ("pack_4x_u8", |a, b| pack_ints(a, b, |it| it as u8)),
    ("pack_4x_i8_clamp", |a, b| {
        pack_ints(a, b, |it| it.clamp(-128, 127) as u8)
    }),
    ("pack_4x_u8_clamp", |a, b| {
        pack_ints(a, b, |it| (it as u32).min(255) as u8)
    }),
    ("unpack_4x_i8", |a, _| dot(bytes(a, true), MIXER)),
    ("unpack_4x_u8", |a, _| dot(bytes(a, false), MIXER)),
    ("dot_4_i8_packed", |a, b| {
        dot(bytes(a, true), bytes(!b, true))
    }),
    ("dot_4_u8_packed", |a, b| {
        dot(bytes(a, false), bytes(!b, false))
    }),
    ("pack_4x8_snorm", |a, b| {
        quantise(&floats(a, b), -1.0, 127.0)
    }),
    ("pack_4x8_unorm", |a, b| quantise(&floats(a, b), 0.0, 255.0)),
    ("pack_2x16_snorm", |a, b| {
        quantise(&floats(a, b)[..2], -1.0, 32_767.0)
    }),
    ("pack_2x16_unorm", |a, b| {
        quantise(&floats(a, b)[..2], 0.0, 65_535.0)
    }),
    ("pack_2x16_float", |a, b| {
        let [low, high, ..] = floats(a, b).map(|x| u32::from(f16::from_f32(x).to_bits()));
        ((high << 16) | low).into()
    }),
    ("unpack_4x8_snorm", |a, b| {
        normalised(bytes(a, true)[b as usize % 4], 127.0)
    }),
    ("unpack_4x8_unorm", |a, b| {
        normalised(bytes(a, false)[b as usize % 4], 255.0)
    }),
    ("unpack_2x16_snorm", |a, b| {
        normalised((half(a, b) as i16).into(), 32_767.0)
    }),
    ("unpack_2x16_unorm", |a, b| {
        normalised(half(a, b).into(), 65_535.0)
    }),
    ("unpack_2x16_float", |a, b| {
        let x = f16::from_bits(half(a, b));
        // A subnormal may be flushed.
        only_if(
            x.to_bits() & 0x7c00 != 0 || x == f16::ZERO,
            rounded(x.into()),
        )
    }),
];

pub(super) fn add(group: &mut Group) {
    let edges = [0, 1, u32::MAX, 0x8000_8080, 0x7fff_7f7f, 0x7c00_7bff];
    let lefts = [&edges[..], &random::words(23, 30)].concat();
    let fields = [
        (0, 0),
        (0, 32),
        (1, 31),
        (5, 7),
        (6, 0),
        (31, 1),
        (30, 9),
        (32, 4),
        (77, 2),
        (3, 4000),
    ];
    let rights = fields.map(|(offset, count)| (count << 8) | offset).to_vec();
    Table {
        entry_points: entry_points!(packing),
        lefts,
        rights,
    }
    .add(group, "", COLUMNS);
}
