//! Attention, a block of queries at a time.
//!
//! Only one block's scores exist at once, and the backward pass computes them again. So memory is
//! linear in the length, and nearly all the work is in the matrix product.

use std::ops::Range;

use super::matmul::product;
use super::normalise::{Visible, softmax_backward};
use super::product::Rounding;
use crate::layout::{Layout, MAX_ELEMENTS, Shape, broadcast_shapes};
use crate::{DType, Error, Precision, Result, Rng, Tensor, autocast};

const NAME: &str = "scaled_dot_product_attention";
/// The most queries in a block.
const BLOCK: usize = 128;

/// What [`Tensor::scaled_dot_product_attention`] takes. By default every query sees every key, and
/// nothing is dropped.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct AttentionOptions {
    /// If it is causal, the last key that the first query sees.
    causal_from: Option<usize>,
    mask: Option<Tensor>,
    scale: Option<f32>,
    dropout: Option<(f32, Rng)>,
}

impl AttentionOptions {
    /// Whether query `i` sees only the keys up to `i`, as with PyTorch's `is_causal`.
    pub fn causal(self, is_causal: bool) -> Self {
        let causal_from = is_causal.then_some(0);
        Self {
            causal_from,
            ..self
        }
    }

    /// Causal for queries that follow `cached` earlier keys: query `i` sees those up to `cached + i`.
    pub fn causal_after(self, cached: usize) -> Self {
        let causal_from = Some(cached.min(MAX_ELEMENTS));
        Self {
            causal_from,
            ..self
        }
    }

    /// `bool`s that are true where a query may see a key, or floats to add to the scores. It
    /// broadcasts to (..., heads, queries, keys). A query that sees no key gives zeros.
    pub fn mask(self, mask: &Tensor) -> Self {
        let mask = Some(mask.clone());
        Self { mask, ..self }
    }

    /// The factor of the scores, in place of one over the square root of the queries' width.
    pub fn scale(self, scale: f32) -> Self {
        let scale = Some(scale);
        Self { scale, ..self }
    }

    /// Drops each weight with this probability. It takes one draw from `rng`, and a seed drops the
    /// same ones on every device.
    pub fn dropout(self, probability: f32, rng: &mut Rng) -> Self {
        let dropout = Some((probability, Rng::new(rng.bits())));
        Self { dropout, ..self }
    }
}

impl Tensor {
    /// `softmax(self * keysᵀ * scale + mask) * values`, in memory that is linear in the lengths.
    ///
    /// The queries are (..., heads, queries, width), the keys (..., heads, keys, width) and the values
    /// (..., heads, keys, any width). The axes before the last two broadcast. Keys and values may also
    /// have a divisor of the queries' heads, and each then serves that many neighbouring ones.
    ///
    /// ```
    /// # use tripod_tensor::{AttentionOptions, Device, Tensor};
    /// # let device = Device::open("cpu")?;
    /// let queries = Tensor::ones(&device, [2, 8, 100, 64])?;
    /// let keys = Tensor::ones(&device, [2, 2, 100, 64])?;
    /// let causal = AttentionOptions::default().causal(true);
    /// let output = queries.scaled_dot_product_attention(&keys, &keys, causal)?;
    /// assert_eq!(output.shape(), [2, 8, 100, 64]);
    /// # Ok::<(), tripod_tensor::Error>(())
    /// ```
    pub fn scaled_dot_product_attention(
        &self,
        keys: &Self,
        values: &Self,
        options: AttentionOptions,
    ) -> Result<Self> {
        let (queries, keys, values) = (self.lowered()?, keys.lowered()?, values.lowered()?);
        // The backward pass must get the same weights, and runs outside any scope.
        autocast(Precision::F32, || {
            queries.attention(&keys, &values, options)
        })
    }

    fn attention(&self, keys: &Self, values: &Self, options: AttentionOptions) -> Result<Self> {
        let (batch, group) = self.attention_batch(keys, values)?;
        let shaped = |matrix: [usize; 2]| Shape::from_iter(batch.iter().copied().chain(matrix));
        let (rows, width) = (self.size(-2)?, self.size(-1)?);
        let output_shape = shaped([rows, values.size(-1)?]);
        self.device()
            .check_fits(&Layout::dense(&output_shape)?, self.dtype().bytes())?;
        if let Some(mask) = &options.mask {
            self.expect_same_device(NAME, mask)?;
            mask.expect_kind(
                NAME,
                "bool or floats",
                mask.dtype() == DType::Bool || mask.dtype().is_float(),
            )?;
            let scores = shaped([rows, keys.size(-2)?]);
            if !broadcast_shapes(NAME, &scores, mask.shape()).is_ok_and(|it| it == scores) {
                let rule = "the mask must broadcast to (..., heads, queries, keys)";
                return Err(Error::shapes(NAME, &scores, mask.shape(), rule));
            }
        }
        if let Some((probability, _)) = options.dropout {
            super::activations::expect_probability(NAME, probability)?;
        }

        // Heads that share their keys get an axis of their own, along which the keys broadcast.
        let grouped = |tensor: &Self, group: usize| match tensor.rank() {
            0 | 1 => tensor.reshape([1, tensor.numel()]),
            2 => Ok(tensor.clone()),
            rank => {
                let mut shape = Shape::from_slice(tensor.shape());
                let group = group.min(shape[rank - 3]).max(1);
                shape[rank - 3] /= group;
                shape.insert(rank - 2, group);
                tensor.reshape(shape)
            }
        };
        let scale = options
            .scale
            .unwrap_or((width.max(1) as f32).sqrt().recip());
        let queries = grouped(&self.expand(shaped([rows, width]))?.mul(scale)?, group)?;
        let (keys, values) = (grouped(keys, 1)?, grouped(values, 1)?);
        let mask = options
            .mask
            .as_ref()
            .map(|it| grouped(&it.widened()?, group))
            .transpose()?;
        let mut attention = Attention {
            queries: queries.detach(),
            keys: keys.detach(),
            values: values.detach(),
            options: AttentionOptions {
                mask: mask.as_ref().map(Self::detach),
                ..options
            },
            only_weights: None,
        };
        let inputs = [Some(&queries), Some(&keys), Some(&values), mask.as_ref()];
        let output = attention.forward()?;
        output
            .with_gradient(inputs, move |grad, wanted| attention.backward(grad, wanted))
            .reshape(output_shape)
    }

    /// Checks the operands. It returns the axes before the last two, and how many heads share keys.
    fn attention_batch(&self, keys: &Self, values: &Self) -> Result<(Shape, usize)> {
        self.expect_floats(NAME)?;
        self.expect_alike(NAME, keys)?;
        self.expect_alike(NAME, values)?;
        let mismatch = |a: &Self, b: &Self, rule| Error::shapes(NAME, a.shape(), b.shape(), rule);
        let ([own @ .., _, width], [theirs @ .., _, key_width]) = (self.shape(), keys.shape())
        else {
            return Err(mismatch(
                self,
                keys,
                "queries and keys need two axes or more",
            ));
        };
        if width != key_width {
            return Err(mismatch(self, keys, "queries and keys must be as wide"));
        }
        if values.rank() != keys.rank()
            || !values.shape().starts_with(&keys.shape()[..=theirs.len()])
        {
            return Err(mismatch(
                keys,
                values,
                "keys and values may differ only in their last axis",
            ));
        }
        let (mut theirs, mut group) = (Shape::from_slice(theirs), 1);
        if let (Some(&heads @ 1..), Some(key_heads)) = (own.last(), theirs.last_mut())
            && heads.is_multiple_of(*key_heads)
        {
            (group, *key_heads) = (heads / *key_heads, heads);
        }
        let rule = "the keys' heads must divide the queries', and earlier lengths be equal or 1";
        let batch = broadcast_shapes(NAME, own, &theirs).map_err(|_| mismatch(self, keys, rule))?;
        Ok((batch, group))
    }
}

/// Operands that have been checked and detached. The queries are scaled, and have the whole batch.
struct Attention {
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    options: AttentionOptions,
    /// Those of a single block are worth keeping for the backward pass.
    only_weights: Option<[Tensor; 2]>,
}

/// Some queries, and the keys that any of them can see.
struct Block {
    rows: Range<usize>,
    keys: usize,
}

impl Attention {
    /// There is at least one. The longest comes first, so the others can reuse its memory.
    fn blocks(&self) -> Result<Vec<Block>> {
        let (rows, keys) = (self.queries.size(-2)?, self.keys.size(-2)?);
        // Even blocks leave no short one at the end.
        let size = rows
            .div_ceil(rows.div_ceil(BLOCK).max(1))
            .next_multiple_of(4)
            .max(1);
        let block = |start: usize| {
            let rows = start..rows.min(start + size);
            let keys = match self.options.causal_from {
                Some(cached) => keys.min(cached + rows.end),
                None => keys,
            };
            Block { rows, keys }
        };
        Ok((0..rows.max(1)).step_by(size).rev().map(block).collect())
    }

    fn weights(&self, block: &Block) -> Result<Tensor> {
        let keys = self.keys.slice(-2, ..block.keys)?;
        let mut scores = dot_products(&self.queries.slice(-2, block.rows.clone())?, &keys)?;
        if let Some(mask) = &self.options.mask {
            let mask = mask.with_layout(block.of_mask(mask.layout));
            scores = match mask.dtype() {
                DType::Bool => mask.where_cond(&scores, scores.lowest())?,
                _ if scores.lowest().is_infinite() => scores.add(mask)?,
                // No infinity may reach this device's arithmetic, and no finite mask may hide a key.
                _ => {
                    let sums = scores.add(mask.maximum(f32::MIN / 2.0)?)?;
                    sums.masked_fill(&mask.eq(f32::NEG_INFINITY)?, scores.lowest())?
                }
            };
        }
        match (scores.numel(), self.options.causal_from) {
            (0, _) => Ok(scores),
            (_, Some(cached)) => {
                let first = block.keys.min(cached + block.rows.start + 1);
                scores.attention_weights(Visible::Causal(first))
            }
            (_, None) => scores.attention_weights(Visible::All),
        }
    }

    /// Drops the same elements of a block's weights, or of their gradient, each time.
    fn dropout(&self, block: &Block, weights: &Tensor) -> Result<Tensor> {
        match &self.options.dropout {
            Some((probability, rng)) => {
                weights.dropout(*probability, &mut rng.fork(block.rows.start as u64))
            }
            None => Ok(weights.clone()),
        }
    }

    /// A block's weights in `f32`, and after dropout in the values' type.
    fn both_weights(&self, block: &Block) -> Result<[Tensor; 2]> {
        let weights = self.weights(block)?;
        let kept = self.dropout(block, &weights)?.cast(self.values.dtype())?;
        Ok([weights, kept])
    }

    fn forward(&mut self) -> Result<Tensor> {
        let (blocks, mut outputs) = (self.blocks()?, Vec::new());
        for block in &blocks {
            let weights = self.both_weights(block)?;
            outputs.push(weights[1].matmul(&self.values.slice(-2, ..block.keys)?)?);
            self.only_weights = (blocks.len() == 1).then_some(weights);
        }
        join_rows(outputs)
    }

    /// The gradients of the queries, the keys, the values and the mask.
    fn backward(&self, grad: &Tensor, wanted: [bool; 4]) -> Result<[Option<Tensor>; 4]> {
        let (mut of_queries, mut of_keys, mut of_values, mut of_mask) =
            (Vec::new(), None, None, None);
        for block in self.blocks()? {
            let [weights, kept] = self
                .only_weights
                .clone()
                .map_or_else(|| self.both_weights(&block), Ok)?;
            let grad = grad.slice(-2, block.rows.clone())?;
            let seen = |whole: Layout| whole.sliced(whole.shape().len() - 2, 0, block.keys, 1);
            if wanted[2] {
                accumulate(&mut of_values, &self.values, seen, kept.t()?.matmul(&grad)?)?;
            }
            let of_weights = self.dropout(
                &block,
                &dot_products(&grad, &self.values.slice(-2, ..block.keys)?)?,
            )?;
            let of_scores = softmax_backward(&weights, &of_weights, weights.rank() - 1)?;
            let rounded = of_scores.cast(self.queries.dtype())?;
            drop((weights, kept, of_weights));
            if wanted[0] {
                of_queries.push(rounded.matmul(&self.keys.slice(-2, ..block.keys)?)?);
            }
            if wanted[1] {
                let queries = self.queries.slice(-2, block.rows.clone())?;
                accumulate(
                    &mut of_keys,
                    &self.keys,
                    seen,
                    rounded.t()?.matmul(&queries)?,
                )?;
            }
            if let Some(mask) = self.options.mask.as_ref().filter(|_| wanted[3]) {
                accumulate(&mut of_mask, mask, |whole| block.of_mask(whole), of_scores)?;
            }
        }
        let of_queries = wanted[0].then(|| join_rows(of_queries)).transpose()?;
        Ok([of_queries, of_keys, of_values, of_mask])
    }
}

impl Block {
    /// Its part of a mask, whose last two axes may have length 1.
    fn of_mask(&self, mask: Layout) -> Layout {
        let last = mask.shape().len() - 1;
        let parts = [
            (last - 1, self.rows.start, self.rows.len()),
            (last, 0, self.keys),
        ];
        let parts = parts
            .into_iter()
            .filter(|&(axis, ..)| mask.shape()[axis] != 1);
        parts.fold(mask, |mask, (axis, start, length)| {
            mask.sliced(axis, start, length, 1)
        })
    }
}

/// Those of each row of `left` with each of `right`, as `f32`s. In 16 bits a score could overflow, and
/// softmax would turn its rounding error into a large factor.
fn dot_products(left: &Tensor, right: &Tensor) -> Result<Tensor> {
    match left.dtype().is_packed() {
        true => product(left, &right.t()?, Rounding::Nothing),
        false => left.matmul(&right.t()?),
    }
}

/// Joins the results of the blocks, which come last first.
fn join_rows(mut parts: Vec<Tensor>) -> Result<Tensor> {
    parts.reverse();
    match &parts[..] {
        [only] => Ok(only.clone()),
        _ => Tensor::cat(&parts, -2),
    }
}

/// Adds one block's gradient to the part of `total` that `part` picks. `total` has `f32`s in
/// `like`'s shape.
fn accumulate(
    total: &mut Option<Tensor>,
    like: &Tensor,
    part: impl Fn(Layout) -> Layout,
    grad: Tensor,
) -> Result<()> {
    let grad = grad.sum_to(part(like.layout).shape())?.widened()?;
    match total {
        Some(total) => total.add_to_part(part, &grad)?,
        None if grad.shape() == like.shape() => *total = Some(grad),
        None => total
            .insert(Tensor::zeros(like.device(), like.shape())?)
            .add_to_part(part, &grad)?,
    }
    Ok(())
}
