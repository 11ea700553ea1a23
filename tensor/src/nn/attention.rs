//! Multi-head attention.

use super::layers::linear;
use super::{Init, Linear, Module, Store};
use crate::ops::expect_probability;
use crate::{AttentionOptions, DType, Error, Parameter, Precision, Result, Tensor, autocast};

const NAME: &str = "multihead_attention";
/// It stands for -∞ in sums, since not every device can add infinities.
const LOW: f32 = f32::MIN / 2.0;

/// What [`MultiheadAttention::new`] takes, with PyTorch's names and defaults.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[must_use]
pub struct MultiheadOptions {
    dropout: f32,
    without_bias: bool,
    kdim: Option<usize>,
    vdim: Option<usize>,
    batch_first: bool,
}

impl MultiheadOptions {
    /// Drops each attention weight with this probability, while the store is training.
    pub fn dropout(self, dropout: f32) -> Self {
        Self { dropout, ..self }
    }

    /// Whether the projections have biases, as they do by default.
    pub fn bias(mut self, bias: bool) -> Self {
        self.without_bias = !bias;
        self
    }

    /// The keys' features, if they differ from the queries'.
    pub fn kdim(mut self, features: usize) -> Self {
        self.kdim = Some(features);
        self
    }

    /// The values' features, if they differ from the queries'.
    pub fn vdim(mut self, features: usize) -> Self {
        self.vdim = Some(features);
        self
    }

    /// Whether tensors are (batch, tokens, features), and not (tokens, batch, features).
    pub fn batch_first(self, batch_first: bool) -> Self {
        Self {
            batch_first,
            ..self
        }
    }
}

/// The keys that [`MultiheadAttention`] hides, which by default are none.
///
/// A mask has floats to add to the scores, or `bool`s that are true for what is **hidden**. As in
/// PyTorch, that is the opposite of [`AttentionOptions::mask`].
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct AttentionMasks {
    attn_mask: Option<Tensor>,
    key_padding_mask: Option<Tensor>,
    is_causal: bool,
}

impl AttentionMasks {
    /// A mask of (queries, keys), or of (batch * heads, queries, keys).
    pub fn attn_mask(mut self, mask: &Tensor) -> Self {
        self.attn_mask = Some(mask.clone());
        self
    }

    /// A mask of (batch, keys), or of (keys) where there is no batch.
    pub fn key_padding_mask(mut self, mask: &Tensor) -> Self {
        self.key_padding_mask = Some(mask.clone());
        self
    }

    /// Whether query `i` also sees no key after `i`. That needs no mask.
    pub fn causal(self, is_causal: bool) -> Self {
        Self { is_causal, ..self }
    }

    /// Both masks as one, to add to scores of this shape.
    fn combined(&self, scores: [usize; 4], is_batched: bool) -> Result<Option<Tensor>> {
        let [batch, heads, queries, keys] = scores;
        let mismatch = |mask: &Tensor, rule| Err(Error::shapes(NAME, &scores, mask.shape(), rule));
        let of_pairs = self.attn_mask.as_ref().map(|mask| match mask.shape() {
            shape if shape == [queries, keys] => additive(mask),
            shape if shape == [batch * heads, queries, keys] => additive(mask)?.reshape(scores),
            _ => mismatch(
                mask,
                "`attn_mask` must be (queries, keys) or (batch * heads, queries, keys)",
            ),
        });
        let of_keys = self.key_padding_mask.as_ref().map(|mask| {
            match mask.shape() == &[batch, keys][usize::from(!is_batched)..] {
                true => additive(mask)?.reshape([batch, 1, 1, keys]),
                false => mismatch(mask, "`key_padding_mask` must be (batch, keys)"),
            }
        });
        match (of_pairs.transpose()?, of_keys.transpose()?) {
            (Some(a), Some(b)) => {
                let is_hidden = a.eq(f32::NEG_INFINITY)?.or(b.eq(f32::NEG_INFINITY)?)?;
                let sums = a.maximum(LOW)?.add(b.maximum(LOW)?)?;
                sums.masked_fill(&is_hidden, f32::NEG_INFINITY).map(Some)
            }
            (a, b) => Ok(a.or(b)),
        }
    }
}

/// A mask as `f32`s to add to the scores.
fn additive(mask: &Tensor) -> Result<Tensor> {
    if mask.dtype() == DType::Bool {
        return mask.where_cond(f32::NEG_INFINITY, 0);
    }
    mask.expect_kind(NAME, "bool or floats", mask.dtype().is_float())?;
    mask.widened()
}

/// Projects queries, keys and values, attends in each head, and projects the result.
///
/// ```
/// use tripod_tensor::nn::{AttentionMasks, MultiheadAttention, MultiheadOptions, Store};
/// use tripod_tensor::{Device, Tensor};
///
/// let store = Store::new(&Device::open("cpu")?, 0);
/// let layer = MultiheadAttention::new(&store, 64, 8, MultiheadOptions::default().batch_first(true))?;
/// let x = Tensor::ones(store.device(), [2, 10, 64])?;
/// let y = layer.forward(&x, &x, &x, &AttentionMasks::default().causal(true))?;
/// assert_eq!(y.shape(), [2, 10, 64]);
/// # Ok::<(), tripod_tensor::Error>(())
/// ```
#[derive(Clone, Debug)]
#[doc(alias = "MultiHeadAttention")]
pub struct MultiheadAttention {
    in_proj_weights: InWeights,
    in_proj_bias: Option<Parameter>,
    out_proj: Linear,
    width: usize,
    heads: usize,
    options: MultiheadOptions,
    store: Store,
}

/// The weights that project the queries, the keys and the values.
#[derive(Clone, Debug)]
enum InWeights {
    Stacked(Parameter),
    Separate([Parameter; 3]),
}

impl MultiheadAttention {
    /// Adds `in_proj_weight`, `in_proj_bias` and `out_proj` to the store. If `kdim` or `vdim` differs
    /// from `width`, the first becomes `q_proj_weight`, `k_proj_weight` and `v_proj_weight`.
    pub fn new(
        store: &Store,
        width: usize,
        heads: usize,
        options: MultiheadOptions,
    ) -> Result<Self> {
        if width == 0 || !width.is_multiple_of(heads) {
            let problem = format!("a width of {width} does not make {heads} equal heads");
            return Err(Error::invalid(NAME, problem));
        }
        expect_probability(NAME, options.dropout)?;
        let xavier = |name, outputs: usize, inputs: usize| {
            let bound = (6.0 / (outputs as f32 + inputs as f32)).sqrt();
            store.parameter(name, [outputs, inputs], Init::Uniform(bound))
        };
        let bias = |name, outputs| {
            let add = || store.parameter(name, [outputs], Init::Constant(0.0));
            (!options.without_bias).then(add).transpose()
        };
        let stacked = width.saturating_mul(3);
        let in_proj_weights = match [options.kdim, options.vdim].map(|it| it.unwrap_or(width)) {
            widths if widths == [width; 2] => {
                InWeights::Stacked(xavier("in_proj_weight", stacked, width)?)
            }
            [kdim, vdim] => InWeights::Separate([
                xavier("q_proj_weight", width, width)?,
                xavier("k_proj_weight", width, kdim)?,
                xavier("v_proj_weight", width, vdim)?,
            ]),
        };
        let in_proj_bias = bias("in_proj_bias", stacked)?;
        let mut out_proj = Linear::without_bias(&store.scope("out_proj"), width, width)?;
        out_proj.bias = bias("out_proj.bias", width)?;
        Ok(Self {
            in_proj_weights,
            in_proj_bias,
            out_proj,
            width,
            heads,
            options,
            store: store.clone(),
        })
    }

    /// The output, in the queries' shape. All three may lack the batch's axis. The attention weights
    /// are never stored, as with PyTorch's `need_weights=False`.
    pub fn forward(
        &self,
        queries: &Tensor,
        keys: &Tensor,
        values: &Tensor,
        masks: &AttentionMasks,
    ) -> Result<Tensor> {
        let (q, k, mask) = self.operands(queries, keys, masks)?;
        let v = self.project(values, 2)?;
        if values.rank() != keys.rank() || v.shape() != k.shape() {
            let rule = "keys and values may differ only in their last axis";
            return Err(Error::shapes(NAME, keys.shape(), values.shape(), rule));
        }
        let mut options = AttentionOptions::default().causal(masks.is_causal);
        if let Some(mask) = mask {
            options = options.mask(&mask);
        }
        let dropout = self.options.dropout;
        if dropout > 0.0 && self.store.is_training() {
            options = self.store.with_rng(|rng| options.dropout(dropout, rng));
        }
        let attended = q.scaled_dot_product_attention(&k, &v, options)?;
        let joined = self.batch_first(attended.transpose(1, 2)?)?;
        self.out_proj.forward(&joined.reshape(queries.shape())?)
    }

    /// The weight that each query gives each key, before dropout, as (batch, heads, queries, keys).
    /// PyTorch's `need_weights=True` gives their mean over the heads.
    #[doc(alias = "need_weights")]
    pub fn attention_weights(
        &self,
        queries: &Tensor,
        keys: &Tensor,
        masks: &AttentionMasks,
    ) -> Result<Tensor> {
        let (q, k, mask) = self.operands(queries, keys, masks)?;
        let scale = ((self.width / self.heads) as f32).sqrt().recip();
        // As in `forward`, the scores are `f32`.
        let mut scores = autocast(Precision::F32, || {
            q.widened()?.mul(scale)?.matmul(&k.widened()?.t()?)
        })?;
        let mut is_seen = Tensor::full(q.device(), &scores.shape()[2..], true)?;
        if masks.is_causal {
            is_seen = is_seen.tril(0)?;
        }
        if let Some(mask) = mask {
            scores = scores.add(mask.maximum(LOW)?)?;
            is_seen = is_seen.and(mask.ne(f32::NEG_INFINITY)?)?;
        }
        let weights = is_seen.where_cond(&scores, 1.5 * LOW)?.softmax(3)?;
        let weights = is_seen.where_cond(&weights, 0)?.cast(q.dtype())?;
        match queries.rank() {
            2 => weights.squeeze(0),
            _ => Ok(weights),
        }
    }

    /// The projected queries and keys, and the mask for their scores.
    fn operands(
        &self,
        queries: &Tensor,
        keys: &Tensor,
        masks: &AttentionMasks,
    ) -> Result<(Tensor, Tensor, Option<Tensor>)> {
        let (q, k) = (self.project(queries, 0)?, self.project(keys, 1)?);
        let [batch, heads, rows, _] = q.dims()?;
        if keys.rank() != queries.rank() || k.size(0)? != batch {
            let rule = "queries and keys must have one batch";
            return Err(Error::shapes(NAME, queries.shape(), keys.shape(), rule));
        }
        let mask = masks.combined([batch, heads, rows, k.size(2)?], queries.rank() == 3)?;
        Ok((q, k, mask))
    }

    /// Gives (batch, heads, tokens, features). `part` is 0 for queries, 1 for keys and 2 for values.
    fn project(&self, input: &Tensor, part: usize) -> Result<Tensor> {
        let third = |it: &Parameter| it.tensor().narrow(0, part * self.width, self.width);
        let weight = match &self.in_proj_weights {
            InWeights::Stacked(weights) => third(weights)?,
            InWeights::Separate(weights) => weights[part].tensor(),
        };
        let (shape, features) = (input.shape(), weight.size(1)?);
        let [first, second] = match *shape {
            [tokens, last] if last == features && self.options.batch_first => [1, tokens],
            [tokens, last] if last == features => [tokens, 1],
            [first, second, last] if last == features => [first, second],
            _ => {
                let what = ["queries", "keys", "values"][part];
                let problem =
                    format!("the {what} need 2 or 3 axes and {features} features, not {shape:?}");
                return Err(Error::invalid(NAME, problem));
            }
        };
        let bias = self.in_proj_bias.as_ref().map(third).transpose()?;
        let split = [first, second, self.heads, self.width / self.heads];
        let projected = linear(input, &weight, bias.as_ref())?.reshape(split)?;
        self.batch_first(projected)?.transpose(1, 2)
    }

    /// Goes from the caller's order of the first two axes to (batch, tokens), or back.
    fn batch_first(&self, tensor: Tensor) -> Result<Tensor> {
        match self.options.batch_first {
            true => Ok(tensor),
            false => tensor.transpose(0, 1),
        }
    }
}
