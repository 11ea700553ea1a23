//! Atomics in a gang. Most take the lanes one at a time.

use super::access::UNKNOWN;
use super::{ALL_LANES, Vectoriser};
use crate::analysis::Lanes;
use crate::ir::{Address, AtomicOp, Pattern, Rewriter, SubgroupOp, Type, Unary, Value, Var};

impl Rewriter<'_, Vectoriser> {
    /// Gives the old values, if there are any.
    pub(super) fn atomic(
        &mut self,
        var: Var,
        op: AtomicOp,
        old: &Address,
        values: &[Value],
    ) -> Vec<Value> {
        // A relaxed load or store of a word is a plain one. Neither generator moves such a load out of a loop.
        match (op, var.ty) {
            (AtomicOp::Load, Type::I32) => return self.load(old, &[var.ty]),
            (AtomicOp::Store, Type::I32) => return self.store(old, values),
            _ => {}
        }
        let (values, mask) = (self.vectors(values), self.mask());
        let update = |r: &mut Self, pattern, values| {
            let address = r.vector_address(old, pattern, var.ty, mask);
            r.b.atomic(op, var.ty, address, values)
        };
        if self.rules.shape.lanes == Lanes::Alone {
            return vec![update(self, Pattern::Scalar, values)];
        }
        let is_one_word = var.ty == Type::I32 && self.rules.divergence.is_uniform(old);
        let Some(combine) = op.binary().filter(|it| is_one_word && !it.is_float()) else {
            return vec![update(self, Pattern::Gather(UNKNOWN), values)];
        };
        // One update serves the gang, and each lane finds what it would have found in its turn.
        let all = (self.b).subgroup(SubgroupOp::Reduce(combine), &values, Some(mask));
        let all = self.b.unary(Unary::FirstLane, all);
        let before = update(self, Pattern::Scalar, vec![all]);
        if self.rules.uses[var.id as usize] == 0 {
            return Vec::new();
        }
        let earlier = (self.b).subgroup(SubgroupOp::Scan(combine), &values, Some(mask));
        let found = self.b.binary(combine, before, earlier);
        let is_in_range =
            (old.indexes.iter()).fold(ALL_LANES, |all, &it| self.in_range(all, old, it));
        vec![self.b.select(is_in_range, found, Value::int(0))]
    }
}
