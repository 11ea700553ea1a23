//! Operations whose result a writer or a compiler leaves open, where WGSL does not.

use wgpu::naga::{BinaryOperator, Expression, Handle, Literal, MathFunction, TypeInner};

use super::renumber::Output;

pub(super) fn rewrite(output: &mut Output, expression: Expression, ty: &TypeInner) {
    use BinaryOperator::{And, Greater, ShiftLeft, ShiftRight};
    let rewritten = match (&expression, ty.scalar()) {
        // WGSL takes a count modulo the width. In SPIR-V a larger one is undefined.
        (
            &Expression::Binary {
                op: op @ (ShiftLeft | ShiftRight),
                left,
                right,
            },
            Some(scalar),
        ) => {
            let mask = output.splat(Literal::U32(8 * u32::from(scalar.width) - 1), ty);
            let right = output.push(binary(And, right, mask));
            binary(op, left, right)
        }
        // Metal's fast `tanh` divides two exponentials, and gives NaN once they overflow. From these
        // sizes on, the result rounds to 1.
        (
            &Expression::Math {
                fun: MathFunction::Tanh,
                arg,
                ..
            },
            Some(scalar),
        ) => {
            let limit = Literal::F32(if scalar.width == 2 { 5.0 } else { 10.0 });
            let expr = output.splat(limit, ty);
            let limit = output.push(Expression::As {
                expr,
                target: scalar,
            });
            let size = output.push(math(MathFunction::Abs, arg));
            Expression::Select {
                condition: output.push(binary(Greater, size, limit)),
                accept: output.push(math(MathFunction::Sign, arg)),
                reject: output.push(expression),
            }
        }
        _ => expression,
    };
    output.push(rewritten);
}

fn binary(op: BinaryOperator, left: Handle<Expression>, right: Handle<Expression>) -> Expression {
    Expression::Binary { op, left, right }
}

fn math(fun: MathFunction, arg: Handle<Expression>) -> Expression {
    let [arg1, arg2, arg3] = [None; 3];
    Expression::Math {
        fun,
        arg,
        arg1,
        arg2,
        arg3,
    }
}
