//! The built-in functions that WGSL allows in a constant expression and naga cannot evaluate.
//!
//! Floats are computed in 64 bits, which is what an abstract float has, and rounded once.

use naga::{Scalar, ScalarKind};

use super::value::{Shape, Value, encode, format_of};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Builtin {
    /// Its first argument is a value of the type to cast to.
    Bitcast,
    Determinant,
    Frexp,
    Ldexp,
    Mix,
    Modf,
    QuantizeToF16,
    SmoothStep,
    Transpose,
    Pack(Packing),
    Unpack(Packing),
}

/// How a word holds a vector.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Packing {
    count: usize,
    is_signed: bool,
    field: Field,
}

#[derive(Clone, Copy, PartialEq)]
enum Field {
    Normalised,
    Half,
    Wrapped,
    Clamped,
}

impl Builtin {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "bitcast" => Self::Bitcast,
            "determinant" => Self::Determinant,
            "frexp" => Self::Frexp,
            "ldexp" => Self::Ldexp,
            "mix" => Self::Mix,
            "modf" => Self::Modf,
            "quantizeToF16" => Self::QuantizeToF16,
            "smoothstep" => Self::SmoothStep,
            "transpose" => Self::Transpose,
            _ => match name.strip_prefix("unpack") {
                Some(rest) => {
                    Self::Unpack(Packing::named(rest).filter(|it| it.field != Field::Clamped)?)
                }
                None => Self::Pack(Packing::named(name.strip_prefix("pack")?)?),
            },
        })
    }

    /// Whether naga takes a call of plain numbers for one of `f32`. It refuses the others, or leaves
    /// them abstract.
    pub fn is_misread(self) -> bool {
        matches!(self, Self::Frexp | Self::Ldexp | Self::Modf)
    }

    /// The result, or the two members of a struct. `None` if WGSL has no such overload.
    /// A result that is an error in WGSL is not finite.
    pub fn evaluate(self, arguments: &[Value]) -> Option<Vec<Value>> {
        let result = match (self, arguments) {
            _ if arguments.iter().any(|it| it.scalar == Scalar::BOOL) => return None,
            (Self::Bitcast, [target, value]) => bitcast(target, value)?,
            (Self::Pack(packing), [vector]) => packing.pack(vector)?,
            (Self::Unpack(packing), [word]) => packing.unpack(word)?,
            (Self::Ldexp, [fraction, exponent]) => ldexp(fraction, exponent)?,
            (Self::QuantizeToF16, [value]) if !is_matrix(value) => {
                let value = value.convert(Scalar::F32)?;
                let halves = Value::floats(value.shape, Scalar::F16, value.reals());
                Value::floats(value.shape, Scalar::F32, halves.reals())
            }
            _ => return self.of_floats(&unify(arguments)?),
        };
        Some(vec![result])
    }

    /// The arguments all have one type of float.
    fn of_floats(self, arguments: &[Value]) -> Option<Vec<Value>> {
        let Value { shape, scalar, .. } = *arguments.first()?;
        let result = match (self, shape, arguments) {
            (Self::Transpose, Shape::Matrix { columns, rows }, [matrix]) => {
                let row = |row| matrix.reals().skip(row).step_by(rows);
                let shape = Shape::Matrix {
                    columns: rows,
                    rows: columns,
                };
                Value::floats(shape, scalar, (0..rows).flat_map(row))
            }
            (Self::Determinant, Shape::Matrix { columns, rows }, [matrix]) if columns == rows => {
                let numbers = Vec::from_iter(matrix.reals());
                let columns = Vec::from_iter(numbers.chunks(rows));
                Value::floats(Shape::Scalar, scalar, [determinant(&columns)])
            }
            (_, Shape::Matrix { .. }, _) => return None,
            (Self::Mix, _, [a, b, t]) if b.shape == shape && t.shape == Shape::Scalar => {
                let t = t.numbers[0].real();
                let mixed = a.reals().zip(b.reals()).map(|(a, b)| mix(a, b, t));
                Value::floats(shape, scalar, mixed)
            }
            (Self::Mix | Self::SmoothStep, _, [a, b, c]) if [b.shape, c.shape] == [shape; 2] => {
                let function = if self == Self::Mix { mix } else { smoothstep };
                let all = a.reals().zip(b.reals()).zip(c.reals());
                Value::floats(shape, scalar, all.map(|((a, b), c)| function(a, b, c)))
            }
            (Self::Modf, _, [value]) => {
                let part = |of: fn(f64) -> f64| Value::floats(shape, scalar, value.reals().map(of));
                return Some(vec![part(f64::fract), part(f64::trunc)]);
            }
            (Self::Frexp, _, [value]) => {
                let (fractions, exponents): (Vec<_>, Vec<_>) = value.reals().map(frexp).unzip();
                let integer = match scalar {
                    Scalar::ABSTRACT_FLOAT => Scalar::ABSTRACT_INT,
                    _ => Scalar::I32,
                };
                return Some(vec![
                    Value::floats(shape, scalar, fractions),
                    Value::integers(shape, integer, exponents),
                ]);
            }
            _ => return None,
        };
        Some(vec![result])
    }
}

fn is_matrix(value: &Value) -> bool {
    matches!(value.shape, Shape::Matrix { .. })
}

/// Converts every value to the one concrete type of float among them, or else to an abstract float.
fn unify(values: &[Value]) -> Option<Vec<Value>> {
    let mut scalars = values.iter().map(|it| it.scalar);
    let scalar = scalars.find(|it| it.kind == ScalarKind::Float);
    let scalar = scalar.unwrap_or(Scalar::ABSTRACT_FLOAT);
    values.iter().map(|it| it.convert(scalar)).collect()
}

fn mix(a: f64, b: f64, t: f64) -> f64 {
    a * (1.0 - t) + b * t
}

fn smoothstep(low: f64, high: f64, x: f64) -> f64 {
    if low == high {
        return f64::NAN;
    }
    let t = ((x - low) / (high - low)).clamp(0.0, 1.0);
    t * t * (3.0 - 2.0 * t)
}

/// Expands along the first row.
fn determinant(columns: &[&[f64]]) -> f64 {
    if columns.is_empty() {
        return 1.0;
    }
    let term = |at: usize| {
        let mut minor = Vec::from_iter(columns.iter().map(|it| &it[1..]));
        minor.remove(at);
        [1.0, -1.0][at % 2] * columns[at][0] * determinant(&minor)
    };
    (0..columns.len()).map(term).sum()
}

/// `x * 2^exponent`, in three steps so that no power of two is out of range.
fn scale(x: f64, exponent: i128) -> f64 {
    let exponent = exponent.clamp(-2200, 2200) as i64;
    let power = |exponent: i64| f64::from_bits(((exponent + 1023) as u64) << 52);
    x * power(exponent / 3) * power(exponent / 3) * power(exponent - exponent / 3 * 2)
}

fn frexp(x: f64) -> (f64, i128) {
    if x == 0.0 {
        return (x, 0);
    }
    let shift = if x.is_subnormal() { 64 } else { 0 };
    let exponent = i128::from((scale(x, shift).to_bits() >> 52) & 0x7ff) - 1022 - shift;
    (scale(x, -exponent), exponent)
}

fn ldexp(fraction: &Value, exponent: &Value) -> Option<Value> {
    // The result is abstract only if both arguments are.
    let scalar = match (fraction.scalar.kind, exponent.scalar) {
        (ScalarKind::Float, Scalar::I32 | Scalar::ABSTRACT_INT) => fraction.scalar,
        (_, Scalar::ABSTRACT_INT) => Scalar::ABSTRACT_FLOAT,
        (_, Scalar::I32) => Scalar::F32,
        _ => return None,
    };
    let fraction = fraction.convert(scalar)?;
    let pairs = fraction.reals().zip(&exponent.numbers);
    let scaled = pairs.map(|(x, exponent)| scale(x, exponent.whole()));
    (fraction.shape == exponent.shape).then(|| Value::floats(fraction.shape, scalar, scaled))
}

fn bitcast(target: &Value, value: &Value) -> Option<Value> {
    let (to, is_alike) = (target.scalar, target.shape == value.shape);
    let concrete = value.convert(match (value.scalar.kind, to.kind) {
        (ScalarKind::AbstractInt, ScalarKind::Sint | ScalarKind::Uint) if is_alike => to,
        (ScalarKind::AbstractInt, _) if is_alike && to == Scalar::F16 => to,
        (ScalarKind::AbstractInt, _) => Scalar::I32,
        (ScalarKind::AbstractFloat, ScalarKind::Float) if is_alike => to,
        (ScalarKind::AbstractFloat, _) => Scalar::F32,
        _ => value.scalar,
    });
    let value = concrete.or_else(|| value.convert(Scalar::I32))?;
    let from = value.scalar;
    let bits = value.numbers.iter().map(|it| match from.kind {
        ScalarKind::Float => encode(from, it.real()),
        _ => it.whole() as u64,
    });
    let bytes =
        Vec::from_iter(bits.flat_map(|it| it.to_le_bytes().into_iter().take(from.width.into())));
    let regroups_halves = matches!((from, to.width), (Scalar::F16, 4))
        || matches!((from.width, to), (4, Scalar::F16));
    let fits = bytes.len() == target.numbers.len() * usize::from(to.width);
    if !fits || !(is_alike || regroups_halves) || is_matrix(target) || is_matrix(&value) {
        return None;
    }
    let join = |bytes: &[u8]| bytes.iter().rfold(0, |all, &it| all << 8 | u64::from(it));
    let fields = bytes.chunks(to.width.into()).map(join);
    Some(match to.kind {
        ScalarKind::Float => {
            Value::floats(target.shape, to, fields.map(|it| format_of(to).decode(it)))
        }
        kind => {
            let extend = |it| extend(it, 8 * u32::from(to.width), kind == ScalarKind::Sint);
            Value::integers(target.shape, to, fields.map(extend))
        }
    })
}

/// The integer in the low `width` bits.
fn extend(bits: u64, width: u32, is_signed: bool) -> i128 {
    let raised = u128::from(bits) << (128 - width);
    match is_signed {
        true => raised as i128 >> (128 - width),
        false => (raised >> (128 - width)) as i128,
    }
}

impl Packing {
    fn named(name: &str) -> Option<Self> {
        let (count, is_signed, field) = match name {
            "4x8snorm" => (4, true, Field::Normalised),
            "4x8unorm" => (4, false, Field::Normalised),
            "2x16snorm" => (2, true, Field::Normalised),
            "2x16unorm" => (2, false, Field::Normalised),
            "2x16float" => (2, false, Field::Half),
            "4xI8" => (4, true, Field::Wrapped),
            "4xU8" => (4, false, Field::Wrapped),
            "4xI8Clamp" => (4, true, Field::Clamped),
            "4xU8Clamp" => (4, false, Field::Clamped),
            _ => return None,
        };
        Some(Self {
            count,
            is_signed,
            field,
        })
    }

    fn width(self) -> u32 {
        32 / self.count as u32
    }

    /// The largest integer in a field.
    fn max(self) -> i128 {
        (1 << (self.width() - u32::from(self.is_signed))) - 1
    }

    /// The type of the vector's components.
    fn scalar(self) -> Scalar {
        match self.field {
            Field::Normalised | Field::Half => Scalar::F32,
            _ if self.is_signed => Scalar::I32,
            _ => Scalar::U32,
        }
    }

    fn pack(self, vector: &Value) -> Option<Value> {
        let vector = vector.convert(self.scalar())?;
        if vector.shape != Shape::Vector(self.count) {
            return None;
        }
        if self.field == Field::Half {
            let halves = Value::floats(vector.shape, Scalar::F16, vector.reals());
            if !halves.is_finite() {
                return Some(halves);
            }
        }
        let (max, sign) = (self.max(), i128::from(self.is_signed));
        let fields = vector.numbers.iter().map(|it| match self.field {
            Field::Normalised => {
                (0.5 + max as f64 * it.real().clamp(-sign as f64, 1.0)).floor() as i128
            }
            Field::Half => encode(Scalar::F16, it.real()).into(),
            Field::Wrapped => it.whole(),
            Field::Clamped => it.whole().clamp(-sign * (max + 1), max),
        });
        let mask = (1 << self.width()) - 1;
        let word = fields.rfold(0, |word, field| word << self.width() | field & mask);
        Some(Value::integers(Shape::Scalar, Scalar::U32, [word]))
    }

    fn unpack(self, word: &Value) -> Option<Value> {
        let [word] = word.convert(Scalar::U32)?.numbers[..] else {
            return None;
        };
        let (shape, scalar, width) = (Shape::Vector(self.count), self.scalar(), self.width());
        let field = |at| extend(word.whole() as u64 >> (at * width), width, self.is_signed);
        let fields = (0..self.count as u32).map(field);
        Some(match self.field {
            Field::Normalised => {
                let normalise = |it| (it as f64 / self.max() as f64).max(-1.0);
                Value::floats(shape, scalar, fields.map(normalise))
            }
            Field::Half => {
                let decode = |it| format_of(Scalar::F16).decode(it as u64);
                Value::floats(shape, scalar, fields.map(decode))
            }
            Field::Wrapped | Field::Clamped => Value::integers(shape, scalar, fields),
        })
    }
}
