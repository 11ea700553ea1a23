//! Drawing categories by their weights.

use crate::{Error, Order, Result, Rng, Tensor};

const NAME: &str = "multinomial";

impl Tensor {
    /// Draws `count` indexes from each row of weights, which take the place of the last axis. The
    /// weights need not add up to 1. Without `replacement` a row's indexes all differ, and are in the
    /// order of their drawing.
    ///
    /// It waits for the device, since a weight that is negative or not finite is an error, and so is
    /// a row with too few above zero.
    ///
    /// ```
    /// # use tripod_tensor::{Device, Rng, Tensor};
    /// let weights = Tensor::new(&Device::open("cpu")?, [[0.0, 3.0, 0.0], [0.5, 0.0, 0.0]])?;
    /// let drawn = weights.multinomial(2, true, &mut Rng::new(0))?;
    /// assert_eq!(drawn.to_vec::<u32>()?, [1, 1, 0, 0]);
    /// # Ok::<(), tripod_tensor::Error>(())
    /// ```
    pub fn multinomial(&self, count: usize, replacement: bool, rng: &mut Rng) -> Result<Self> {
        self.expect_floats(NAME)?;
        let (last, weights) = (self.axis(NAME, -1)?, self.detach().widened()?);
        weights.expect_weights(if replacement { 1 } else { count.max(1) })?;
        // As logarithms, weights of any size neither overflow nor vanish.
        let logs = weights.maximum(f32::MIN_POSITIVE)?.log()?;
        let logs = weights.gt(0)?.where_cond(logs, -1e30)?;
        if replacement && count != 1 {
            let shares = Self::rand(self.device(), self.shape_with(last, &[count]), rng)?;
            return logs.softmax(last)?.cumsum(last)?.first_above(&shares);
        }
        // Each category arrives after an exponential time, at a rate of its weight.
        let uniform = Self::rand(self.device(), self.shape(), rng)?.maximum(f32::EPSILON / 4.0)?;
        let times = uniform.neg()?.log1p()?.neg()?.log()?.sub(logs)?;
        Ok(times.topk(count, last, Order::Ascending)?.1)
    }

    fn expect_weights(&self, min_positive: usize) -> Result<()> {
        let is_sound = self.ge(0)?.and(self.is_finite()?)?.all(..)?;
        let has_enough = self
            .gt(0)?
            .sum(-1)?
            .ge(min_positive.min(u32::MAX as usize))?
            .all(..)?;
        let problem = match Self::stack(&[is_sound, has_enough], 0)?.to_vec::<bool>()?[..] {
            [false, _] => "a weight is negative, infinite or NaN".to_owned(),
            [_, false] if min_positive == 1 => "a row has no weight above zero".to_owned(),
            [_, false] => format!(
                "a row has fewer than {min_positive} weights above zero to draw without replacement"
            ),
            _ => return Ok(()),
        };
        Err(Error::invalid(NAME, problem))
    }

    /// Bisects rows of running sums, for the first that exceeds each share of its row's total. A share
    /// is below 1, so the last always does.
    fn first_above(&self, shares: &Self) -> Result<Self> {
        let last = self.size(-1)?.saturating_sub(1);
        let targets = shares.mul(self.slice(-1, last..)?)?;
        let mut found = Self::full(self.device(), shares.shape(), 0u32)?;
        for bit in (0..usize::BITS - last.leading_zeros()).rev() {
            let next = found.add(1u32 << bit)?;
            let before = self.gather(-1, &next.sub(1)?.minimum(last)?)?;
            found = before.le(&targets)?.where_cond(next, &found)?;
            // Otherwise each step would be a kernel of another length.
            found.evaluate()?;
        }
        Ok(found)
    }
}
