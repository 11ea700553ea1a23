//! The integers that a value takes throughout a workgroup. Range checks are dropped on its word.

use tripod_compiler::ir::Binary;

/// From `low` to `low + width`, wrapping.
#[derive(Clone, Copy, Debug)]
pub struct Interval {
    low: u32,
    /// It stops at `u32::MAX`, which is every integer.
    width: u32,
}

impl Interval {
    /// From `low` to `low + width`.
    #[inline]
    pub fn new(low: u32, width: u32) -> Self {
        Self { low, width }
    }

    /// Holds every sum.
    #[inline]
    pub fn plus(self, other: Self) -> Self {
        let width = self.width.saturating_add(other.width);
        Self::new(self.low.wrapping_add(other.low), width)
    }

    /// Holds every difference.
    #[inline]
    pub fn minus(self, other: Self) -> Self {
        let high = other.low.wrapping_add(other.width);
        self.plus(Self::new(high.wrapping_neg(), other.width))
    }

    /// Holds every product.
    #[inline]
    pub fn times(self, factor: u32) -> Self {
        let width = self.width.saturating_mul(factor);
        Self::new(self.low.wrapping_mul(factor), width)
    }

    /// Whether all of it is below `bound`.
    #[inline]
    pub fn is_below(self, bound: u32) -> bool {
        u64::from(self.low) + u64::from(self.width) < u64::from(bound)
    }

    /// The result of a comparison of integers, if it is sure to be the same for every pair.
    #[inline(always)]
    pub fn compare(self, op: Binary, other: Self) -> Option<bool> {
        let bias = u32::from(matches!(op, Binary::LtS | Binary::LeS)) << 31;
        let ends = |it: Self| Some((it.low ^ bias, (it.low ^ bias).checked_add(it.width)?));
        let (a, b) = (ends(self)?, ends(other)?);
        let (always, never) = match op {
            Binary::LtU | Binary::LtS => (a.1 < b.0, a.0 >= b.1),
            Binary::LeU | Binary::LeS => (a.1 <= b.0, a.0 > b.1),
            Binary::Eq => (false, a.1 < b.0 || b.1 < a.0),
            Binary::Ne => (a.1 < b.0 || b.1 < a.0, false),
            _ => (false, false),
        };
        (always || never).then_some(always)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Intervals round every edge, each with some of its members.
    fn samples() -> Vec<(Interval, u32)> {
        let lows = [0, 1, 7, 300, (1 << 31) - 4, 1 << 31, u32::MAX - 6, u32::MAX];
        let widths = [0, 1, 6, 1 << 31, u32::MAX];
        let all = lows.map(|low| widths.map(|width| Interval::new(low, width)));
        let members =
            |it: Interval| [0, it.width / 2, it.width].map(|at| (it, it.low.wrapping_add(at)));
        all.into_iter().flatten().flat_map(members).collect()
    }

    fn holds(interval: Interval, value: u32) -> bool {
        value.wrapping_sub(interval.low) <= interval.width
    }

    #[test]
    fn every_result_lies_in_its_interval() {
        for (a, x) in samples() {
            for (b, y) in samples() {
                assert!(holds(a.plus(b), x.wrapping_add(y)), "{a:?} + {b:?}");
                assert!(holds(a.minus(b), x.wrapping_sub(y)), "{a:?} - {b:?}");
                assert!(holds(a.times(y), x.wrapping_mul(y)), "{a:?} * {y}");
                assert!(!a.is_below(y) || x < y, "{a:?} < {y}");
            }
        }
    }

    #[test]
    fn a_comparison_that_is_decided_holds_for_every_pair() {
        use Binary::*;
        for op in [Eq, Ne, LtS, LtU, LeS, LeU] {
            let mut decided = 0;
            for (a, x) in samples() {
                for (b, y) in samples() {
                    if let Some(result) = a.compare(op, b) {
                        assert_eq!(result, op.eval(x, y) != 0, "{op:?} of {a:?} and {b:?}");
                        decided += 1;
                    }
                }
            }
            assert!(decided > 1000, "{op:?}");
        }
    }
}
