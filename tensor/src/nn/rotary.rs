//! Rotary position embeddings.

use crate::{DType, Device, Error, Result, Tensor};

const NAME: &str = "rotary_embedding";

/// Turns pairs of a query's or a key's features by angles that grow with its position. It has no
/// parameters, so one serves every layer.
///
/// As in Llama, a feature of the first half is paired with one of the second. Where a head is wider
/// than the embedding, its further features stay as they are.
#[derive(Clone, Debug)]
#[doc(alias = "RoPE")]
pub struct RotaryEmbedding {
    /// (positions, 1, pairs).
    cos: Tensor,
    /// (positions, 2, pairs), negated for the first of each pair.
    sin: Tensor,
    is_interleaved: bool,
}

impl RotaryEmbedding {
    /// For an even `width` of features and this many positions. `base` is a config's `rope_theta`,
    /// often 10,000.
    pub fn new(device: &Device, width: usize, positions: usize, base: f32) -> Result<Self> {
        if !(width.is_multiple_of(2) && base > 0.0) {
            let problem = format!("the width {width} must be even, and the base {base} above 0");
            return Err(Error::invalid(NAME, problem));
        }
        let frequency = |pair| base.powf((2 * pair) as f32 / width as f32).recip();
        Self::with_frequencies(
            device,
            &device.collect((0..width / 2).map(frequency))?,
            positions,
        )
    }

    /// With each pair's radians per position, for a model that scales them.
    pub fn with_frequencies(
        device: &Device,
        frequencies: &[f32],
        positions: usize,
    ) -> Result<Self> {
        let frequencies = Tensor::from_slice(device, frequencies, [frequencies.len()])?;
        let places = Tensor::arange(device, 0..positions)?.cast(DType::F32)?;
        let angles = places.reshape([positions, 1, 1])?.mul(frequencies)?;
        let (cos, sin) = (angles.cos()?, angles.sin()?);
        Ok(Self {
            cos,
            sin: Tensor::cat(&[sin.neg()?, sin], 1)?,
            is_interleaved: false,
        })
    }

    /// Whether neighbouring features make the pairs, as in GPT-J.
    #[must_use]
    pub fn interleaved(self, is_interleaved: bool) -> Self {
        Self {
            is_interleaved,
            ..self
        }
    }

    /// Turns (..., tokens, features), whose first token is at the position `start`.
    pub fn forward(&self, input: &Tensor, start: usize) -> Result<Tensor> {
        let (tokens, positions) = (input.shape()[input.axis(NAME, -2)?], self.cos.size(0)?);
        if start.saturating_add(tokens) > positions {
            let problem = format!(
                "{tokens} tokens from position {start} pass the {positions} that it was made for"
            );
            return Err(Error::invalid(NAME, problem));
        }
        self.turn(input, |table| table.narrow(0, start, tokens))
    }

    /// The same with a position for each token, as a padded batch needs. They are integers that
    /// broadcast to all but the input's last axis, such as (batch, 1, tokens).
    pub fn forward_at(&self, input: &Tensor, positions: &Tensor) -> Result<Tensor> {
        if positions
            .expand(&input.shape()[..input.axis(NAME, -1)?])
            .is_err()
        {
            let rule = "the positions must broadcast to all but the input's last axis";
            return Err(Error::shapes(NAME, input.shape(), positions.shape(), rule));
        }
        self.turn(input, |table| table.index_select(0, positions))
    }

    /// `rows` picks the tokens' rows of a table.
    fn turn(&self, input: &Tensor, rows: impl Fn(&Tensor) -> Result<Tensor>) -> Result<Tensor> {
        input.expect_floats(NAME)?;
        input.expect_same_device(NAME, &self.cos)?;
        let (last, pairs) = (input.rank() - 1, self.cos.size(2)?);
        let (features, width) = (input.shape()[last], 2 * pairs);
        if features < width {
            let problem = format!("shape {:?} has fewer than {width} features", input.shape());
            return Err(Error::invalid(NAME, problem));
        }
        if features > width {
            let turned = self.turn(&input.slice(last, ..width)?, rows)?;
            return Tensor::cat(&[turned, input.slice(last, width..)?], last);
        }
        let (cos, sin) = (rows(&self.cos)?, rows(&self.sin)?);
        let (cos, sin, split, within_pair) = match self.is_interleaved {
            true => (cos.t()?, sin.t()?, [pairs, 2], -1),
            false => (cos, sin, [2, pairs], -2),
        };
        let paired = input.reshape([&input.shape()[..last], &split].concat())?;
        // With a sign of -1 it turns back, which is also the gradient.
        let rotate = move |x: &Tensor, sign: f32| {
            let partners = x.flip(within_pair)?.widened()?.mul(sign)?;
            x.in_32_bits(|x| x.mul_add(&cos, partners.mul(&sin)?))
        };
        rotate(&paired.detach(), 1.0)?
            .with_unary_gradient(&paired, move |grad| rotate(grad, -1.0))
            .reshape(input.shape())
    }
}
