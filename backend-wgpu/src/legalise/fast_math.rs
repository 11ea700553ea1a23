//! For tests, a stand-in for Metal's compiler, which may assume that no float is infinite or NaN.

use wgpu::naga::{BinaryOperator, Expression, Literal, MathFunction, Scalar, TypeInner};

use super::renumber::{Output, Types};

/// Makes arithmetic give 42 where it would give an infinity or a NaN, orders a NaN both
/// below and above everything, and lets `tanh` overflow. Loads, stores, selects and bit casts stay exact.
pub(super) fn rewrite(output: &mut Output, expression: Expression, types: &Types<'_>) {
    use BinaryOperator::{Equal, Greater, GreaterEqual, Less, LessEqual, NotEqual};
    let ty = types.result;
    let binary = |op, left, right| Expression::Binary { op, left, right };
    let is_float = ty.scalar() == Some(Scalar::F32) && !matches!(ty, TypeInner::Matrix { .. });
    let rewritten = match expression {
        Expression::Binary {
            op: op @ (Less | LessEqual | Greater | GreaterEqual),
            left,
            right,
        } => {
            let opposite = match op {
                Less => GreaterEqual,
                LessEqual => Greater,
                Greater => LessEqual,
                _ => Less,
            };
            let expr = output.push(binary(opposite, left, right));
            Expression::Unary {
                op: wgpu::naga::UnaryOperator::LogicalNot,
                expr,
            }
        }
        Expression::Binary {
            op: op @ (Equal | NotEqual),
            left,
            right,
        } if left == right => {
            output.splat(Literal::Bool(op == Equal), ty);
            return;
        }
        Expression::Binary { .. } | Expression::Math { .. } if is_float => {
            let (tested, limit) = match expression {
                Expression::Math {
                    fun: MathFunction::Tanh,
                    arg,
                    ..
                } => (Some(arg), 44.0),
                _ => (None, f32::MAX),
            };
            let accept = output.push(expression);
            let (arg, [arg1, arg2, arg3]) = (tested.unwrap_or(accept), [None; 3]);
            let size = output.push(Expression::Math {
                fun: MathFunction::Abs,
                arg,
                arg1,
                arg2,
                arg3,
            });
            let limit = output.splat(Literal::F32(limit), ty);
            let condition = output.push(binary(LessEqual, size, limit));
            let reject = output.splat(Literal::F32(42.0), ty);
            Expression::Select {
                condition,
                accept,
                reject,
            }
        }
        _ => expression,
    };
    output.push(rewritten);
}
