//! Fuses `a * b + c`, as WGSL allows and GPUs do. Doing it here makes the back ends agree on where.

use std::collections::HashMap;

use crate::ir::{Binary, Op, Program, Stmt, StmtKind, Type, Unary, Value, Var};

pub(super) fn run(program: &mut Program) {
    let uses = program.body.use_counts(program.vars);
    let vars = &mut program.vars;
    program.body.walk_blocks_mut(&mut |block| {
        // Only within a block, so that a product is never moved into a loop.
        let mut products: HashMap<Value, (Value, Value)> = HashMap::new();
        for mut stmt in std::mem::take(&mut block.stmts) {
            let span = stmt.span;
            let mut negate = |value: Value| {
                let ty = value.ty();
                if let Some(bits) = value.bits() {
                    return Value::Const(ty, Unary::FNeg.eval(ty, bits));
                }
                let var = Var { id: *vars, ty };
                *vars += 1;
                let kind = StmtKind::Let(var, Op::Unary(Unary::FNeg, value));
                block.stmts.push(Stmt { kind, span });
                var.into()
            };
            if let StmtKind::Let(var, op) = &mut stmt.kind
                && let Op::Binary(binary, left, right) = *op
            {
                match (
                    binary,
                    products.get(&left).copied(),
                    products.get(&right).copied(),
                ) {
                    // Each operation on `f16` is rounded.
                    (Binary::FMul, ..) if uses[var.id as usize] == 1 && var.ty != Type::F16 => {
                        products.insert((*var).into(), (left, right));
                    }
                    (Binary::FAdd, _, Some((a, b))) => *op = Op::Fma(a, b, left),
                    (Binary::FAdd, Some((a, b)), _) => *op = Op::Fma(a, b, right),
                    (Binary::FSub, _, Some((a, b))) => *op = Op::Fma(a, negate(b), left),
                    (Binary::FSub, Some((a, b)), _) => *op = Op::Fma(a, b, negate(right)),
                    _ => {}
                }
            }
            block.stmts.push(stmt);
        }
    });
}

#[cfg(test)]
mod tests {
    use crate::passes::testing::{after, assert_pass};

    #[test]
    fn only_a_product_with_one_use_is_fused() {
        let body =
            "let x = floats[0]; let square = x * x; floats[1] = (square + square) - x * 3.0;";
        assert_pass!(after("simplify", body), super::run);
    }
}
