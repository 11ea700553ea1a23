//! Conversions between every pair of scalar types, and bitcasts between floats and integers.

use half::f16;
use tripod::bytemuck::{cast, cast_slice};
use tripod::{F64, Kernel, View, ViewMut};

use super::memory::vectors;
use crate::case::Group;
use crate::check::{Check, ensure};
use crate::random;
use crate::rig::Rig;
use crate::table::float_of;

tripod::kernels! {
    mod with_f64 = "kernels/widths/conversions.wgsl" { alias Widest = f64; };
    mod without_f64 = "kernels/widths/conversions.wgsl" { alias Widest = f32; };
    mod short_bitcasts = "kernels/widths/bitcasts.wgsl" { alias Float = f16; alias Integer = i16; };
    mod long_bitcasts = "kernels/widths/bitcasts.wgsl" { alias Float = f64; alias Integer = u64; };
}

/// A type's name, and what it holds.
type Type = (&'static str, Kind);

#[derive(Clone, Copy)]
enum Kind {
    Signed(u32),
    Unsigned(u32),
    Float(u32),
    Bool,
}

#[derive(Clone, Copy, Debug)]
enum Number {
    Integer(i128),
    Float(f64),
}

/// The members of `Numbers` in the WGSL, each of which takes 8 bytes.
const TYPES: [Type; 10] = [
    ("i16", Kind::Signed(16)),
    ("u16", Kind::Unsigned(16)),
    ("i32", Kind::Signed(32)),
    ("u32", Kind::Unsigned(32)),
    ("i64", Kind::Signed(64)),
    ("u64", Kind::Unsigned(64)),
    ("f16", Kind::Float(16)),
    ("f32", Kind::Float(32)),
    ("f64", Kind::Float(64)),
    ("bool", Kind::Bool),
];

/// Where `TYPES` has the type that the WGSL calls `Widest`.
const WIDEST: usize = 8;

/// A float's significant bits, smallest normal number and largest number.
fn format(bits: u32) -> (u32, f64, f64) {
    match bits {
        16 => (
            f16::MANTISSA_DIGITS,
            f16::MIN_POSITIVE.into(),
            f16::MAX.into(),
        ),
        32 => (
            f32::MANTISSA_DIGITS,
            f32::MIN_POSITIVE.into(),
            f32::MAX.into(),
        ),
        _ => (f64::MANTISSA_DIGITS, f64::MIN_POSITIVE, f64::MAX),
    }
}

/// The distance between floats of `digits` significant bits, around a whole number. At least 1.
fn spacing(number: i128, digits: u32) -> i128 {
    1 << (128 - number.unsigned_abs().leading_zeros()).saturating_sub(digits)
}

impl Kind {
    fn decode(self, slot: u64) -> Number {
        match self {
            Self::Signed(bits) => {
                Number::Integer(((slot << (64 - bits)) as i64 >> (64 - bits)).into())
            }
            Self::Unsigned(bits) => Number::Integer((slot << (64 - bits) >> (64 - bits)).into()),
            Self::Float(bits) => Number::Float(float_of(slot, bits as usize / 8)),
            Self::Bool => Number::Integer((slot as u32).into()),
        }
    }

    /// An operand made from `integer` or from `float`. It is never a subnormal or an infinity.
    fn encode(self, integer: i128, float: f64) -> u64 {
        match self {
            Self::Signed(_) | Self::Unsigned(_) => integer as u64,
            Self::Bool => integer as u64 & 1,
            Self::Float(bits) => {
                let (_, min, max) = format(bits);
                let float = if float.abs() < min {
                    0.0
                } else {
                    float.clamp(-max, max)
                };
                match bits {
                    16 => f16::from_f64(float).to_bits().into(),
                    32 => (float as f32).to_bits().into(),
                    _ => float.to_bits(),
                }
            }
        }
    }
}

/// Whether WGSL allows `got` as the conversion of `x`.
fn is_conversion(from: Kind, x: Number, to: Kind, got: Number) -> bool {
    use Number::{Float, Integer};
    match (from, x, to, got) {
        (_, Integer(x), Kind::Bool, Integer(got)) => got == i128::from(x != 0),
        (_, Float(x), Kind::Bool, Integer(got)) => got == i128::from(x != 0.0),
        (_, Integer(x), Kind::Signed(bits) | Kind::Unsigned(bits), Integer(got)) => {
            (got - x) % (1 << bits) == 0
        }
        // It saturates at the last integer that the float type can hold too.
        (
            Kind::Float(source),
            Float(x),
            Kind::Signed(bits) | Kind::Unsigned(bits),
            Integer(got),
        ) => {
            let min = if matches!(to, Kind::Signed(_)) {
                -(1i128 << (bits - 1))
            } else {
                0
            };
            let max = min + (1 << bits) - 1;
            got == (x as i128).clamp(min, max - max % spacing(max, format(source).0))
        }
        // A float gets the number itself if it can hold it, or else either neighbour.
        (_, Integer(x), Kind::Float(bits), Float(got)) => {
            let (digits, _, max) = format(bits);
            let is_neighbour =
                got.fract() == 0.0 && (got as i128).abs_diff(x) < spacing(x, digits) as u128;
            let is_exact = x % spacing(x, digits) == 0;
            (x as f64).abs() > max
                || if is_exact {
                    got == x as f64
                } else {
                    is_neighbour
                }
        }
        (_, Float(x), Kind::Float(bits), Float(got)) => {
            let (digits, min, max) = format(bits);
            let unit = f64::from_bits(x.to_bits() & 0x7ff << 52) / (1u64 << (digits - 1)) as f64;
            match x.abs() {
                size if size > max => true,
                size if size < min => got.abs() <= min && (x != 0.0 || got == 0.0),
                _ if x % unit == 0.0 => got == x,
                _ => (got - x).abs() < unit,
            }
        }
        _ => false,
    }
}

/// Numbers around each power of two at which some type ends or begins to round, and some others.
fn operands() -> Vec<(i128, f64)> {
    let mut operands = vec![
        (0, 0.0),
        (1, 0.5),
        (-1, -0.999),
        (2, 1.5),
        (-3, -2.5),
        (7, 1e-6),
        (-7, -1e300),
        (9, 1e300),
    ];
    for power in [11, 15, 16, 24, 31, 32, 53, 63] {
        for step in [-1, 0, 1] {
            let integer = (1i128 << power) + step;
            let float = f64::from(power).exp2() * (1.0 + step as f64 * f64::EPSILON);
            operands.extend([(integer, float), (-integer, -float)]);
        }
    }
    let others = random::longs(52, 15).into_iter().zip(0..);
    let others = others.map(|(bits, at)| bits as i64 >> (4 * at));
    operands.extend(others.map(|it| (it.into(), it as f64 * 1.9)));
    operands
}

fn check(rig: &Rig, kernels: [&Kernel; 2], types: [Type; 10], source: usize) -> Check {
    let rows = operands()
        .into_iter()
        .map(|(integer, float)| types.map(|it| it.1.encode(integer, float)));
    let rows = Vec::from_iter(rows);
    let input = rig.input(&rows)?;
    for kernel in kernels {
        let mut output = rig.output::<[[u64; 10]; 10]>(rows.len())?;
        let call = kernel.call().bind("operands", View::from(&input));
        rig.over(call.bind("results", ViewMut::from(&mut output)), rows.len())?;
        let (from_name, from) = types[source];
        for (row, results) in rows.iter().zip(rig.read(&output)?) {
            for ((to_name, to), slot) in types.into_iter().zip(results[source]) {
                let (x, got) = (from.decode(row[source]), to.decode(slot));
                ensure!(
                    is_conversion(from, x, to, got),
                    "in `{}`, the {from_name} {x:?} became the {to_name} {got:?}",
                    kernel.name()
                );
            }
        }
    }
    Ok(())
}

pub(super) fn add(group: &mut Group) {
    macro_rules! bitcasts {
        ($name:literal, $module:ident, $Float:ty, $Integer:ty) => {
            group.kernel($name, |rig| {
                let [a, b] = [62, 63].map(vectors::<$Integer, 2>);
                let mut floats = rig.input::<[$Float; 2]>(cast_slice(&a))?;
                let mut integers = rig.input(&b)?;
                rig.groups($module::swap(&mut floats, &mut integers), 1)?;
                let sign = 1 << (<$Integer>::BITS - 1);
                rig.expect(&floats, b.iter().map(|&[x, y]| cast([x ^ 1, y ^ sign])))?;
                rig.expect(&integers, a.iter().map(|&[x, y]| [x, y >> 3]))
            });
        };
    }
    bitcasts!("bitcast_f16_and_i16", short_bitcasts, f16, i16);
    bitcasts!("bitcast_f64_and_u64", long_bitcasts, F64, u64);
    for (source, (name, _)) in TYPES.into_iter().enumerate() {
        group.kernel(&format!("convert_{name}"), move |rig| {
            let kernels = [
                with_f64::uniform_operands::kernel(),
                with_f64::varying_operands::kernel(),
            ];
            check(rig, kernels, TYPES, source)
        });
    }
    // Metal and DirectX 12 have every type but f64.
    group.kernel("convert_all_but_f64", |rig| {
        let kernels = [
            without_f64::uniform_operands::kernel(),
            without_f64::varying_operands::kernel(),
        ];
        let mut types = TYPES;
        types[WIDEST] = ("f32", Kind::Float(32));
        (0..types.len()).try_for_each(|source| check(rig, kernels, types, source))
    });
}
