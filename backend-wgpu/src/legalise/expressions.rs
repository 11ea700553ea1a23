//! Operations that a writer or a compiler gets wrong, or whose result it leaves open where WGSL does not.

use wgpu::naga::BinaryOperator::{And, Greater, ShiftLeft, ShiftRight};
use wgpu::naga::{Expression, Literal, MathFunction, Scalar, ScalarKind, TypeInner};

use super::bit_functions;
use super::renumber::{Output, Types, Value};

pub(super) fn rewrite(output: &mut Output, expression: Expression, types: &Types<'_>) {
    if replace(output, &expression, types).is_none() {
        output.push(expression);
    }
}

/// Pushes nothing if `expression` is right as it is.
fn replace(output: &mut Output, expression: &Expression, types: &Types<'_>) -> Option<Value> {
    let ty = types.result;
    Some(match *expression {
        // WGSL takes a count modulo the width. In SPIR-V a larger one is undefined.
        Expression::Binary {
            op: op @ (ShiftLeft | ShiftRight),
            left,
            right,
        } => {
            let mask = output.splat(Literal::U32(8 * u32::from(ty.scalar_width()?) - 1), ty);
            let count = output.binary(And, right, mask);
            output.binary(op, left, count)
        }
        Expression::Math {
            fun: MathFunction::Tanh,
            arg,
            ..
        } => tanh(output, arg, ty, ty.scalar()?),
        Expression::Math { .. } => bit_functions::expand(output, expression, ty)?,
        Expression::As { expr, target } => conversion(output, expr, types.operands[0], target)?,
        Expression::Access { base, index } => {
            let index = index_of_32_bits(output, index, types.operands[1].scalar()?)?;
            output.push(Expression::Access { base, index })
        }
        _ => return None,
    })
}

/// Metal's fast `tanh` divides two exponentials, and gives NaN once they overflow.
fn tanh(output: &mut Output, x: Value, ty: &TypeInner, scalar: Scalar) -> Value {
    // From these sizes on, the result rounds to 1. naga has no `tanh` of an f64.
    let limit = output.splat(Literal::F32(if scalar.width == 2 { 5.0 } else { 10.0 }), ty);
    let limit = output.convert(limit, scalar);
    let size = output.math(MathFunction::Abs, x, None);
    let is_large = output.binary(Greater, size, limit);
    let sign = output.math(MathFunction::Sign, x, None);
    let plain = output.math(MathFunction::Tanh, x, None);
    output.select(is_large, sign, plain)
}

/// `x` has the type `ty`.
fn conversion(output: &mut Output, x: Value, ty: &TypeInner, target: Scalar) -> Option<Value> {
    use ScalarKind::{Float, Sint, Uint};
    let source = ty.scalar()?;
    let intermediate = match (source.kind, target.kind) {
        // naga's SPIR-V widens an integer by the sign of the target, where the source's must decide.
        (Sint, Uint) | (Uint, Sint) if source.width != target.width => output.convert(
            x,
            Scalar {
                width: target.width,
                ..source
            },
        ),
        // naga's HLSL and MSL writers panic on these, and its SPIR-V lets an f16 overflow an i16.
        (Float, Sint | Uint) if target.width == 2 => {
            // An f16 saturates at the last integer that it can hold too.
            let (min, max) = match (target.kind, source.width) {
                (Sint, 2) => (-32_768, 32_752),
                (Sint, _) => (-32_768, 32_767),
                (_, 2) => (0, 65_504),
                _ => (0, 65_535),
            };
            let [min, max] = [min, max].map(|it| output.splat(Literal::I32(it), ty));
            let word = output.convert(x, Scalar::I32);
            let raised = output.math(MathFunction::Max, word, Some(min));
            let clamped = output.math(MathFunction::Min, raised, Some(max));
            output.convert(clamped, Scalar::I16)
        }
        _ => return None,
    };
    Some(output.convert(intermediate, target))
}

/// naga's bounds checks take every index to have 32 bits. One that is too large for that stays out
/// of range.
fn index_of_32_bits(output: &mut Output, index: Value, scalar: Scalar) -> Option<Value> {
    match scalar.width {
        2 => Some(output.convert(index, Scalar { width: 4, ..scalar })),
        8 => {
            let unsigned = output.convert(index, Scalar::U64);
            let max = output.push(Expression::Literal(Literal::U64(u32::MAX.into())));
            let clamped = output.math(MathFunction::Min, unsigned, Some(max));
            Some(output.convert(clamped, Scalar::U32))
        }
        _ => None,
    }
}
