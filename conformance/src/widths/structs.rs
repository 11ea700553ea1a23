//! Structs that mix widths and matrices of `f64`, with the Rust types that `kernels!` writes for them,
//! and uniforms, immediates and overrides of the same types.

use std::array::from_fn;
use std::mem::offset_of;

use tripod::F64;
use tripod::ndarray::Array2;

use crate::case::Group;
use crate::check::{Check, same};
use crate::rig::Rig;
use kernels::{Origin, Record, Steps, Transform};

tripod::kernels! {
    mod kernels = "kernels/widths/structs.wgsl" {
        override BIAS = -30000; override MASK = 0xfff7; override THIRD = 0.3333333333333333;
    };
}

pub(super) fn add(group: &mut Group) {
    group.kernel("structs_of_mixed_widths", mixed_structs);
    group.kernel("f64_matrices", matrices);
}

fn mixed_structs(rig: &Rig) -> Check {
    // Every backend takes its offsets from naga, so these are written out from WGSL's rules.
    let offsets = [
        offset_of!(Record, total),
        offset_of!(Record, odd),
        offset_of!(Record, weight),
        offset_of!(Record, position),
        offset_of!(Record, small),
        offset_of!(Record, last),
        size_of::<Record>(),
        size_of::<Steps>(),
    ];
    same(&offsets, &[8, 16, 24, 32, 56, 62, 64, 6])?;
    rig.require_immediate::<Origin>()?;

    let before = [0u8, 1, 2, 3, 4, 5].map(|n| {
        let (total, position) = (
            0x8123_4567_89ab_cdef + u64::from(n),
            [1 << 40, -5, n.into()],
        );
        let small = [-1, 300, -i16::from(n)];
        Record::new(
            n.into(),
            total,
            [1, 2, 0xffff],
            n.into(),
            position,
            small,
            999 + u16::from(n),
        )
    });
    let (mut records, steps) = (rig.input(&before)?, Steps::new(3, -9000, 77));
    rig.groups(
        kernels::update(&mut records, steps, Origin::new(2, -1 << 35)),
        1,
    )?;
    let after = before.into_iter().rev().enumerate().map(|(i, mut record)| {
        record.tag = record.tag.wrapping_sub(9000).wrapping_sub(30_000);
        record.odd[i % 3] = record.odd[i % 3].wrapping_add(3);
        record.position =
            from_fn(|at| record.position[(at + 2) % 3] - (1 << 35) + i64::from(record.small[at]));
        record.last = record.last.wrapping_mul(77) & 0xfff7;
        record.total >>= 2;
        record
    });
    rig.expect(&records, after)
}

/// The numbers are whole and need more than 32 bits, so each result is exact, but only in `f64`.
fn matrices(rig: &Rig) -> Check {
    const COUNT: usize = 5;
    let offsets = [
        offset_of!(Transform, wide),
        offset_of!(Transform, tall),
        offset_of!(Transform, scale),
        size_of::<Transform>(),
    ];
    same(&offsets, &[16, 64, 128, 160])?;
    rig.require_immediate::<F64>()?;

    let wide = Array2::from_shape_fn((2, 3), |(row, column)| (100_001 + row * 7 + column) as f64);
    let tall = Array2::from_shape_fn((3, 2), |(row, column)| {
        (300_007 + row * row + column * 11) as f64
    });
    let transform = Transform::new(
        COUNT as u32,
        from_fn(|column| from_fn(|row| F64(wide[(row, column)]))),
        from_fn(|column| from_fn(|row| F64(tall.get((row, column)).copied().unwrap_or(-1.0)))),
        F64(-2.0),
    );
    let before: [[[F64; 4]; 3]; COUNT + 1] =
        from_fn(|n| from_fn(|column| from_fn(|row| F64((n * 16 + column * 4 + row) as f64))));
    let mut buffer = rig.input(&before)?;
    rig.groups(kernels::multiply(&mut buffer, transform, F64(0.1)), 1)?;

    let (product, mut after) = (tall.dot(&wide) * -2.0, before);
    for (n, matrix) in after[..COUNT].iter_mut().enumerate() {
        for ((row, column), term) in product.indexed_iter() {
            matrix[column][row] = F64(term + before[n][row][column].0);
        }
        matrix[n % 3][n % 2] = F64(if n > 1 { 0.1 } else { 1.0 / 3.0 });
    }
    rig.expect(&buffer, after)
}
