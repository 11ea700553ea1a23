//! Writes each 32-bit integer as a constant plus multiples of other values, wrapping. Two integers with
//! the same terms are then a known distance apart.

use crate::ir::{Binary, Op, Program, StmtKind, Type, Value, Var};

/// A longer sum counts as one term.
const MAX_TERMS: usize = 6;

/// Each variable with its factor, in the order of their ids.
pub(crate) type Terms = Vec<(Var, u32)>;

pub(crate) struct Affine {
    /// By variable, unless it is a term itself.
    sums: Vec<Option<(Terms, u32)>>,
}

impl Affine {
    pub(crate) fn new(program: &Program) -> Self {
        Self::with_terms(program, MAX_TERMS)
    }

    /// The same, with another limit on a sum's length.
    pub(crate) fn with_terms(program: &Program, max_terms: usize) -> Self {
        let mut affine = Self {
            sums: vec![None; program.vars as usize],
        };
        program.body.walk(&mut |stmt| {
            if let StmtKind::Let(var, Op::Binary(op, a, b)) = stmt.kind
                && var.ty == Type::I32
            {
                let parts = match (op, b.as_u32()) {
                    (Binary::Add, _) => [(a, 1), (b, 1)],
                    (Binary::Sub, _) => [(a, 1), (b, u32::MAX)],
                    (Binary::Mul | Binary::Shl, Some(by)) => [(a, op.eval32(1, by)), (b, 0)],
                    _ => return,
                };
                affine.sums[var.id as usize] =
                    Some(affine.combine(parts)).filter(|it| it.0.len() <= max_terms);
            }
        });
        affine
    }

    /// Its terms and its constant.
    pub(crate) fn of(&self, value: Value) -> (Terms, u32) {
        match value {
            Value::Var(var) => self.sums[var.id as usize]
                .clone()
                .unwrap_or_else(|| (vec![(var, 1)], 0)),
            Value::Const(_, bits) => (Terms::new(), bits as u32),
        }
    }

    fn combine(&self, parts: [(Value, u32); 2]) -> (Terms, u32) {
        let (mut all, mut sum) = (Terms::new(), 0u32);
        for (value, scale) in parts {
            let (terms, constant) = self.of(value);
            all.extend(
                terms
                    .into_iter()
                    .map(|(var, factor)| (var, factor.wrapping_mul(scale))),
            );
            sum = sum.wrapping_add(constant.wrapping_mul(scale));
        }
        all.sort_by_key(|it| it.0.id);
        all.dedup_by(|next, kept| {
            let is_same = next.0 == kept.0;
            kept.1 = kept.1.wrapping_add(if is_same { next.1 } else { 0 });
            is_same
        });
        all.retain(|it| it.1 != 0);
        (all, sum)
    }
}
