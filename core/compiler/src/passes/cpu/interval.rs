//! Interval arithmetic that runs once for a workgroup, built as IR.
//!
//! Generated code omits a bounds check when such an interval is in range, so it must never be too
//! narrow.

use crate::ir::Binary::{self, Add, And, Eq, LeS, LeU, LtS, LtU, MinU, Mul, Ne, Or, Sub, Xor};
use crate::ir::{Builder, Convert, Type, Value};

const MAX_WIDTH: Value = Type::I64.int(u32::MAX as i64);

/// The 32-bit integers from `low` to `low + width`, wrapping.
#[derive(Clone, Copy, Debug)]
pub(super) struct Interval {
    low: Value,
    /// It has 64 bits, so that nothing overflows. It stops at `MAX_WIDTH`, which is every integer.
    width: Value,
}

fn extend(b: &mut Builder, value: Value) -> Value {
    b.convert(Convert::ExtendU, Type::I64, value)
}

impl Interval {
    pub(super) fn new(low: Value, width: u32) -> Self {
        let width = Type::I64.int(width.into());
        Self { low, width }
    }

    fn saturated(b: &mut Builder, low: Value, width: Value) -> Self {
        let width = b.binary(MinU, width, MAX_WIDTH);
        Self { low, width }
    }

    /// Holds every sum.
    pub(super) fn plus(self, b: &mut Builder, other: Self) -> Self {
        let (low, width) = (
            b.binary(Add, self.low, other.low),
            b.binary(Add, self.width, other.width),
        );
        Self::saturated(b, low, width)
    }

    /// Holds every difference.
    pub(super) fn minus(self, b: &mut Builder, other: Self) -> Self {
        let width = b.convert(Convert::Truncate, Type::I32, other.width);
        let high = b.binary(Add, other.low, width);
        let low = b.binary(Sub, Value::int(0), high);
        self.plus(b, Self { low, ..other })
    }

    /// Holds every product.
    pub(super) fn times(self, b: &mut Builder, factor: Value) -> Self {
        let (low, wide) = (b.binary(Mul, self.low, factor), extend(b, factor));
        let width = b.binary(Mul, self.width, wide);
        Self::saturated(b, low, width)
    }

    /// Its ends in 64 bits, after `bias` is added to it.
    fn ends(self, b: &mut Builder, bias: u32) -> (Value, Value) {
        let low = b.binary(Xor, self.low, Value::int(bias));
        let low = extend(b, low);
        (low, b.binary(Add, low, self.width))
    }

    /// Whether all of it is below `bound`.
    pub(super) fn is_below(self, b: &mut Builder, bound: Value) -> Value {
        let (high, bound) = (self.ends(b, 0).1, extend(b, bound));
        b.binary(LtU, high, bound)
    }

    /// Whether a comparison of integers is sure to be the same for every pair, and if so its result.
    pub(super) fn compare(self, b: &mut Builder, op: Binary, other: Self) -> (Value, Value) {
        let bias = u32::from(op.is_signed()) << 31;
        let (x, y) = (self.ends(b, bias), other.ends(b, bias));
        let is_below = b.binary(if matches!(op, LeU | LeS) { LeU } else { LtU }, x.1, y.0);
        let is_above = b.binary(if matches!(op, LtU | LtS) { LeU } else { LtU }, y.1, x.0);
        let is_apart = b.binary(Or, is_below, is_above);
        let [x_fits, y_fits] = [x.1, y.1].map(|high| b.binary(LeU, high, MAX_WIDTH));
        let neither_wraps = b.binary(And, x_fits, y_fits);
        let result = match op {
            Eq | Ne => Value::bool(op == Ne),
            _ => is_below,
        };
        (b.binary(And, neither_wraps, is_apart), result)
    }
}

/// The builder folds constants, so building with them also evaluates.
#[cfg(test)]
mod tests {
    use super::*;

    /// Intervals round every edge, each with some of its members.
    fn samples() -> Vec<(Interval, u32)> {
        let lows = [0, 1, 7, 300, (1 << 31) - 4, 1 << 31, u32::MAX - 6, u32::MAX];
        let widths = [0, 1, 6, 1 << 31, u32::MAX];
        let members = |low: u32, width: u32| {
            [0, width / 2, width]
                .map(|at| (Interval::new(Value::int(low), width), low.wrapping_add(at)))
        };
        lows.map(|low| widths.map(|width| members(low, width)))
            .concat()
            .concat()
    }

    fn holds(interval: Interval, value: u32) -> bool {
        u64::from(value.wrapping_sub(interval.low.as_u32().unwrap()))
            <= interval.width.bits().unwrap()
    }

    #[test]
    fn every_result_lies_in_its_interval() {
        let builder = &mut Builder::new(Vec::new());
        for (a, x) in samples() {
            for (b, y) in samples() {
                assert!(
                    holds(a.plus(builder, b), x.wrapping_add(y)),
                    "{a:?} + {b:?}"
                );
                assert!(
                    holds(a.minus(builder, b), x.wrapping_sub(y)),
                    "{a:?} - {b:?}"
                );
                assert!(
                    holds(a.times(builder, Value::int(y)), x.wrapping_mul(y)),
                    "{a:?} * {y}"
                );
                let is_below = a.is_below(builder, Value::int(y));
                assert!(is_below == Value::bool(false) || x < y, "{a:?} < {y}");
            }
        }
    }

    #[test]
    fn a_comparison_that_is_decided_holds_for_every_pair() {
        let builder = &mut Builder::new(Vec::new());
        for op in [Eq, Ne, LtS, LtU, LeS, LeU] {
            let mut decided = 0;
            for (a, x) in samples() {
                for (b, y) in samples() {
                    let (is_decided, result) = a.compare(builder, op, b);
                    if is_decided == Value::bool(true) {
                        assert_eq!(
                            result,
                            Value::bool(op.eval32(x, y) != 0),
                            "{op:?} {a:?} {b:?}"
                        );
                        decided += 1;
                    }
                }
            }
            assert!(decided > 1000, "{op:?}");
        }
    }
}
