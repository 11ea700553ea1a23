//! What is particular to the types that share a word: `f16`, `bf16` and `u8`.

use tripod::half::{bf16, f16};
use tripod_tensor::{DType, Device, Result, Rng, Tensor, Value};

use crate::check::{Check, cases, equal, fails, holds};

cases!(
    every_16_bit_float_widens_exactly,
    floats_round_to_the_nearest_and_ties_to_even,
    bytes_cast_as_in_rust,
    elements_take_their_own_size,
    views_and_joins_start_anywhere_in_a_word,
    indexes_pick_any_part_of_a_word,
    each_operation_of_a_chain_rounds,
    plain_numbers_keep_their_digits_in_arithmetic_only,
    sums_are_made_in_32_bits,
    bytes_have_no_arithmetic,
);

const HALVES: [DType; 2] = [DType::F16, DType::BF16];
const PACKED: [DType; 3] = [DType::F16, DType::BF16, DType::U8];

/// The bits, with one pattern for every NaN.
fn bits(values: impl IntoIterator<Item = f32>) -> Vec<u32> {
    let canonical = |it: f32| if it.is_nan() { u32::MAX } else { it.to_bits() };
    values.into_iter().map(canonical).collect()
}

fn same_bits(found: Vec<u32>, expected: Vec<u32>) -> Check {
    equal(found.len(), expected.len())?;
    let mut pairs = found.into_iter().zip(expected).enumerate();
    equal(pairs.find(|(_, (a, b))| a != b), None)
}

fn every_16_bit_float_widens_exactly(device: &Device) -> Check {
    fn check<T: Value + Into<f32>>(device: &Device, from_bits: fn(u16) -> T) -> Check {
        let all = Vec::from_iter((0..=u16::MAX).map(from_bits));
        let wide = Tensor::new(device, &all)?.cast(DType::F32)?;
        same_bits(bits(wide.to_vec()?), bits(all.into_iter().map(T::into)))
    }
    check(device, f16::from_bits)?;
    check(device, bf16::from_bits)
}

fn floats_round_to_the_nearest_and_ties_to_even(device: &Device) -> Check {
    fn check<T: Value + Into<f32>>(device: &Device, round: fn(f32) -> T) -> Check {
        // Every exponent, with ties and their neighbours at each place that a type may end.
        let fractions = (13..=23).flat_map(|place| {
            let tie = 1 << (place - 1);
            [
                tie - 1,
                tie,
                tie + 1,
                3 * tie,
                0x80_0000 - tie,
                0x7f_ffff - tie,
            ]
        });
        let fractions = Vec::from_iter(fractions.chain([0, 1, 0x7f_ffff]));
        let floats = (0..512u32).flat_map(|top| {
            let float = move |fraction: &u32| f32::from_bits(top << 23 | fraction & 0x7f_ffff);
            fractions.iter().map(float)
        });
        let floats = Vec::from_iter(floats);
        let rounded = Tensor::new(device, &floats)?
            .cast(T::DTYPE)?
            .to_vec::<T>()?;
        same_bits(
            bits(rounded.into_iter().map(T::into)),
            bits(floats.into_iter().map(|it| round(it).into())),
        )
    }
    check(device, f16::from_f32)?;
    check(device, bf16::from_f32)
}

fn bytes_cast_as_in_rust(device: &Device) -> Check {
    let floats = [
        -1.5,
        0.9,
        7.5,
        255.0,
        256.0,
        1e20,
        f32::NAN,
        f32::INFINITY,
        3.0,
    ];
    let cast = Tensor::new(device, floats)?.cast(DType::U8)?;
    holds(&cast, &floats.map(|it| it as u8))?;
    let integers = [-1, 0, 255, 256, 513];
    let cast = Tensor::new(device, integers)?.cast(DType::U8)?;
    holds(
        &cast.cast(DType::I32)?,
        &integers.map(|it| i32::from(it as u8)),
    )?;
    holds(&cast.cast(DType::Bool)?, &[true, false, true, false, true])?;
    let bytes = Vec::from_iter((0..=u8::MAX).chain([9]));
    for dtype in [DType::F32, DType::F16, DType::BF16, DType::I32, DType::U32] {
        let wide = Tensor::new(device, &bytes)?.cast(dtype)?;
        // Reading it stores it.
        holds(
            &wide.cast(DType::U8)?.cast(DType::U32)?,
            &wide.cast(DType::U32)?.to_vec::<u32>()?,
        )?;
        holds(&wide.cast(DType::U8)?, &bytes)?;
    }
    Ok(())
}

fn elements_take_their_own_size(device: &Device) -> Check {
    const COUNT: usize = 1 << 16;
    let source = Tensor::ones(device, [COUNT])?;
    for dtype in PACKED {
        let packed = source.cast(dtype)?;
        equal(4 * packed.buffer::<u32>()?.len(), COUNT * dtype.bytes())?;
    }
    let odd = Tensor::new(device, [1.0, 2.0, 3.0].map(f16::from_f32))?;
    equal(odd.buffer::<f16>()?.len(), 4)?;
    holds(
        &Tensor::from_buffer(device, device.alloc::<bf16>([3])?, [3])?,
        &[bf16::ZERO; 3],
    )?;
    let buffer = device.stream().upload(&[1u8, 2, 3, 0])?;
    holds(&Tensor::from_buffer(device, buffer, [3])?, &[1u8, 2, 3])
}

/// Checks that an operation which only moves elements does the same on each packed type as on `u32`s.
fn moves_alike(
    device: &Device,
    shape: &[usize],
    operation: &dyn Fn(&Tensor) -> Result<Tensor>,
) -> Check {
    let numbers = Tensor::randint(device, shape, 0..256, &mut Rng::new(1))?.cast(DType::U32)?;
    let expected = operation(&numbers)?;
    for dtype in PACKED {
        // By way of the host, so that nothing is fused with the operation.
        let stored = |it: Tensor| match dtype {
            DType::F16 => Tensor::from_array(device, &it.to_array::<f16>()?),
            DType::BF16 => Tensor::from_array(device, &it.to_array::<bf16>()?),
            _ => Tensor::from_array(device, &it.to_array::<u8>()?),
        };
        let found = stored(operation(&stored(numbers.cast(dtype)?)?)?)?;
        equal(found.shape(), expected.shape())?;
        holds(&found.cast(DType::U32)?, &expected.to_vec::<u32>()?)
            .map_err(|it| it.about(dtype))?;
    }
    Ok(())
}

fn views_and_joins_start_anywhere_in_a_word(device: &Device) -> Check {
    for shape in [[3, 7], [9, 68]] {
        let operations: [fn(&Tensor) -> Result<Tensor>; 9] = [
            |x| x.flatten(0)?.slice(0, 1..),
            |x| x.select(0, 1),
            |x| x.slice(1, 1..6),
            |x| x.flip(1),
            |x| x.t(),
            |x| x.slice(1, 2..3)?.expand([2, x.size(0)?, 5]),
            |x| Tensor::cat(&[x, x], 1),
            |x| Tensor::cat(&[x.slice(1, ..1)?, x.flip(0)?, x.slice(1, 3..5)?], 1),
            |x| x.pad([[1, 0], [3, 2]], 200),
        ];
        for (at, operation) in operations.into_iter().enumerate() {
            moves_alike(device, &shape, &operation).map_err(|it| it.about(at))?;
        }
    }
    Ok(())
}

fn indexes_pick_any_part_of_a_word(device: &Device) -> Check {
    let picks = Tensor::new(device, [4, 0, 4])?;
    for shape in [[5, 7], [5, 64]] {
        for axis in [0, 1] {
            moves_alike(device, &shape, &|x| x.index_select(axis, &picks))?;
        }
        let each = Tensor::randint(device, [5, 3], 0..7, &mut Rng::new(2))?;
        moves_alike(device, &shape, &|x| x.gather(1, &each))?;
        moves_alike(device, &shape, &|x| x.scatter(1, &each, &x.slice(1, 4..7)?))?;
    }
    let bytes = Tensor::new(device, [1u8, 2, 3])?;
    fails(bytes.index_select(0, &picks)?.to_vec::<u8>(), "index 4")
}

fn each_operation_of_a_chain_rounds(device: &Device) -> Check {
    for dtype in HALVES {
        let one = Tensor::ones(device, [5])?.cast(dtype)?;
        let lost = one.add(4096)?.sub(4096)?;
        equal(lost.dtype(), dtype)?;
        holds(&lost.cast(DType::F32)?, &[0.0f32; 5])?;
    }
    Ok(())
}

fn plain_numbers_keep_their_digits_in_arithmetic_only(device: &Device) -> Check {
    for dtype in HALVES {
        let tenth = Tensor::new(device, [0.1])?.cast(dtype)?;
        holds(&tenth.eq(0.1)?, &[true])?;
        // As an `f16`, the factor would be infinite.
        let large = Tensor::new(device, [0.125])?.cast(dtype)?.mul(262_144)?;
        holds(&large.cast(DType::F32)?, &[32_768.0f32])?;
    }
    Ok(())
}

fn sums_are_made_in_32_bits(device: &Device) -> Check {
    // Adding ones in their own type would stop at 256, or at 2,048.
    const COUNT: usize = 8192;
    for dtype in HALVES {
        let ones = Tensor::ones(device, [COUNT])?.cast(dtype)?;
        let results = [
            ones.sum(..)?,
            ones.cumsum(0)?.select(0, -1)?,
            ones.softmax(0)?.select(0, 0)?.recip()?,
            ones.mul(60_000)?
                .mean(..)?
                .div(ones.mul(60_000)?.max(..)?)?
                .mul(COUNT)?,
        ];
        for result in results {
            equal(result.dtype(), dtype)?;
            holds(&result.cast(DType::F32)?, &[COUNT as f32])?;
        }
    }
    holds(&Tensor::full(device, [3], 200u8)?.sum(..)?, &[600u32])
}

fn bytes_have_no_arithmetic(device: &Device) -> Check {
    let bytes = Tensor::new(device, [1u8, 200])?;
    fails(bytes.add(&bytes), "u8")?;
    fails(bytes.not(), "u8")?;
    fails(bytes.eq(256), "u8 has no 256")?;
    holds(&bytes.gt(100)?, &[false, true])
}
