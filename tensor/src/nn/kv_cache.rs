//! The keys and values that attention has seen so far.

use crate::layout::Shape;
use crate::{Error, Result, Tensor};

const NAME: &str = "kv_cache";

/// One attention layer's keys and values, which grow along the axis before the last.
///
/// It writes new ones in place, and doubles its room when that is full. It copies itself instead while
/// a clone or a tensor that it returned is alive, so those never change. It also copies where gradients
/// are recorded, so generate under [`no_grad`](crate::no_grad).
///
/// ```
/// use tripod_tensor::nn::KvCache;
/// use tripod_tensor::{AttentionOptions, Device, Tensor};
///
/// let (device, mut cache) = (Device::open("cpu")?, KvCache::default());
/// for tokens in [5, 1, 1] {
///     let x = Tensor::ones(&device, [1, 4, tokens, 64])?;
///     let causal = AttentionOptions::default().causal_after(cache.len());
///     let (keys, values) = cache.append(&x, &x)?;
///     x.scaled_dot_product_attention(&keys, &values, causal)?;
/// }
/// assert_eq!(cache.len(), 7);
/// # Ok::<(), tripod_tensor::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[doc(alias = "KVCache", alias = "past_key_values")]
pub struct KvCache {
    /// The keys and the values, each with room after the first `len`.
    stored: Option<[Tensor; 2]>,
    len: usize,
    min_capacity: usize,
}

impl KvCache {
    /// An empty cache that makes room for this many tokens when it first grows.
    pub fn with_capacity(tokens: usize) -> Self {
        Self {
            min_capacity: tokens,
            ..Self::default()
        }
    }

    /// How many tokens it has, which is the position of the next.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether it has none.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Forgets all but the first `len` tokens, and keeps its room.
    pub fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
    }

    /// Adds keys and values of (..., tokens, width), and returns views of all so far. Only the number
    /// of tokens may change from call to call. If it fails, the cache has what it had.
    pub fn append(&mut self, keys: &Tensor, values: &Tensor) -> Result<(Tensor, Tensor)> {
        let axis = keys.axis(NAME, -2)?;
        if values.rank() != keys.rank() || values.shape()[..=axis] != keys.shape()[..=axis] {
            let rule = "keys and values may differ only in their last axis";
            return Err(Error::shapes(NAME, keys.shape(), values.shape(), rule));
        }
        keys.expect_alike(NAME, values)?;
        let (new, end) = ([keys, values], self.len + keys.shape()[axis]);
        let stored = match &mut self.stored {
            Some(stored) => {
                for (stored, new) in stored.iter_mut().zip(new) {
                    write(stored, self.len, new, self.min_capacity)?;
                }
                stored
            }
            // A pass over a whole text then copies nothing.
            None => self.stored.insert(new.map(Tensor::clone)),
        };
        self.len = end;
        // The gradient of a slice costs a copy, even if that is the whole.
        let filled = |it: &Tensor| match it.shape()[axis] == end {
            true => Ok(it.clone()),
            false => it.slice(axis, ..end),
        };
        Ok((filled(&stored[0])?, filled(&stored[1])?))
    }
}

/// Puts `new` after the first `len` tokens of `stored`.
fn write(stored: &mut Tensor, len: usize, new: &Tensor, min_capacity: usize) -> Result<()> {
    stored.expect_alike(NAME, new)?;
    let axis = stored.rank() - 2;
    let mut shape = Shape::from_slice(stored.shape());
    let (capacity, added) = (shape[axis], new.size(-2)?);
    shape[axis] = added;
    if new.shape() != &shape[..] {
        shape[axis] = len;
        let rule = "only the number of tokens may change";
        return Err(Error::shapes(NAME, &shape, new.shape(), rule));
    }
    if stored.is_tracked() || new.is_tracked() {
        *stored = Tensor::cat(&[&stored.slice(axis, ..len)?, new], axis)?;
        return Ok(());
    }
    if len + added > capacity {
        let capacity = match len + added {
            end if end <= min_capacity => min_capacity,
            end => end.max(2 * capacity),
        };
        *stored = stored
            .slice(axis, ..len)?
            .pad([[0, capacity - len], [0, 0]], 0)?;
    }
    stored.node = None;
    let (words, layout) = stored.make_unique()?;
    new.copy_into(words.view_mut(), layout.sliced(axis, len, added, 1))
}
