//! Mixed precision: the scope in which operations choose their own type of float.

use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::fmt;
use std::str::FromStr;
use std::sync::{Arc, Weak};

use serde::{Deserialize, Serialize};

use crate::storage::Storage;
use crate::{DType, Error, Result, Tensor};

/// The type that [`autocast`] gives to products. In a config or a flag it is `f32`, `f16` or `bf16`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Precision {
    /// Nothing is converted.
    #[default]
    F32,
    /// It has three more digits than `bf16`, but overflows beyond 65,504, and so needs a
    /// [`LossScaler`](crate::optim::LossScaler).
    F16,
    /// It has the range of `f32`.
    BF16,
}

impl Precision {
    /// The type of a product's elements.
    pub fn dtype(self) -> DType {
        match self {
            Self::F32 => DType::F32,
            Self::F16 => DType::F16,
            Self::BF16 => DType::BF16,
        }
    }
}

impl fmt::Display for Precision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.dtype().fmt(f)
    }
}

impl FromStr for Precision {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let mut all = [Self::F32, Self::F16, Self::BF16].into_iter();
        all.find(|it| it.dtype().name() == name)
            .ok_or_else(|| Error::invalid("precision", format!("`{name}` is not f32, f16 or bf16")))
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mode {
    Off,
    /// Floats of different types combine in `f32`, and that is all. A backward pass needs it, since
    /// an operation may have saved such operands.
    Promote,
    Lower(DType),
}

/// A run of a storage's elements, in a lower precision.
struct Lowered {
    /// Changing a storage in place moves it, so a stale copy is never found.
    source: Weak<Storage>,
    offset: u32,
    copy: Tensor,
}

thread_local! {
    static MODE: Cell<Mode> = const { Cell::new(Mode::Off) };
    /// So that a weight is converted once in a scope, however often it is used.
    static LOWERED: RefCell<Vec<Lowered>> = const { RefCell::new(Vec::new()) };
}

/// Runs `work` on this thread in mixed precision, as PyTorch's `autocast` does.
///
/// Products, convolutions and attention convert their operands to `precision`. Sums, softmax, layer
/// norm, losses, `exp`, `log` and powers give `f32`, and so do floats of two types. Weights stay
/// `f32`, and so do their gradients. [`Precision::F32`] turns it off within an outer scope.
///
/// ```
/// use tripod_tensor::{DType, Device, Precision, Tensor, autocast};
///
/// let weight = Tensor::ones(&Device::open("cpu")?, [4, 4])?.requires_grad()?;
/// let loss = autocast(Precision::BF16, || {
///     let product = weight.matmul(&weight)?;
///     assert_eq!(product.dtype(), DType::BF16);
///     product.sum(..)
/// })?;
/// assert_eq!(loss.backward()?.of(&weight)?.to_vec::<f32>()?, [8.0; 16]);
/// # Ok::<(), tripod_tensor::Error>(())
/// ```
#[doc(alias = "amp")]
pub fn autocast<T>(precision: Precision, work: impl FnOnce() -> T) -> T {
    match precision {
        Precision::F32 => Mode::Off.scope(work),
        _ => Mode::Lower(precision.dtype()).scope(work),
    }
}

impl Mode {
    pub(crate) fn current() -> Self {
        MODE.get()
    }

    pub(crate) fn scope<T>(self, work: impl FnOnce() -> T) -> T {
        struct Restore(Mode, Vec<Lowered>);

        impl Drop for Restore {
            fn drop(&mut self) {
                MODE.set(self.0);
                let _ = LOWERED.try_with(|it| it.replace(std::mem::take(&mut self.1)));
            }
        }

        let outer = LOWERED.try_with(RefCell::take).unwrap_or_default();
        let _restore = Restore(MODE.replace(self), outer);
        work()
    }
}

pub(crate) fn is_autocasting() -> bool {
    matches!(MODE.get(), Mode::Lower(_))
}

impl Tensor {
    /// Checks that `other` is on the same device, and has the same type or one that it may be
    /// combined with here. Returns the type of the two together.
    pub(crate) fn common_dtype(&self, operation: &'static str, other: &Self) -> Result<DType> {
        let (own, theirs) = (self.dtype(), other.dtype());
        if own != theirs && own.is_float() && theirs.is_float() && MODE.get() != Mode::Off {
            return self
                .expect_same_device(operation, other)
                .map(|()| DType::F32);
        }
        self.expect_alike(operation, other).map(|()| own)
    }

    /// The two operands of a product, in one type. A backward pass may meet two, in a user's rule.
    pub(crate) fn factors<'a>(
        &'a self,
        operation: &'static str,
        other: &'a Self,
    ) -> Result<[Cow<'a, Self>; 2]> {
        self.expect_floats(operation)?;
        if self.dtype() == other.dtype() && !is_autocasting() {
            self.expect_same_device(operation, other)?;
            return Ok([self, other].map(Cow::Borrowed));
        }
        let (left, right) = (self.lowered()?, other.lowered()?);
        let dtype = left.common_dtype(operation, &right)?;
        Ok([
            Cow::Owned(left.cast_keeping_strides(dtype)?),
            Cow::Owned(right.cast_keeping_strides(dtype)?),
        ])
    }

    /// The tensor in the scope's precision.
    pub(crate) fn lowered(&self) -> Result<Self> {
        match MODE.get() {
            Mode::Lower(dtype) if self.dtype().is_float() => {
                self.cast_in_memory_order(dtype, |run| run.cached_cast(dtype))
            }
            _ => Ok(self.clone()),
        }
    }

    fn cached_cast(&self, dtype: DType) -> Result<Self> {
        let (source, offset) = (Arc::downgrade(self.shared_storage()), self.layout.offset);
        let mut all = LOWERED.try_with(RefCell::take).unwrap_or_default();
        all.retain(|it| it.source.strong_count() > 0);
        let is_same = |it: &&Lowered| {
            it.source.ptr_eq(&source) && it.offset == offset && it.copy.numel() == self.numel()
        };
        let copy = match all.iter().find(is_same) {
            Some(known) => known.copy.clone(),
            None => {
                let copy = self.cast(dtype)?;
                all.push(Lowered {
                    source,
                    offset,
                    copy: copy.clone(),
                });
                copy
            }
        };
        let _ = LOWERED.try_with(|it| it.replace(all));
        Ok(copy)
    }

    /// Whether an operation that [`autocast`] leaves in `f32` gives a wider type than this tensor's.
    pub(crate) fn is_widened_by_autocast(&self) -> bool {
        self.dtype().is_packed() && is_autocasting()
    }

    /// [`Self::in_32_bits`] for such an operation.
    pub(crate) fn in_full_precision(
        &self,
        operation: impl FnOnce(&Self) -> Result<Self>,
    ) -> Result<Self> {
        match self.is_widened_by_autocast() {
            true => operation(&self.widened()?),
            false => self.in_32_bits(operation),
        }
    }
}
