//! Fuses chains of elementwise operations into generated kernels.
//!
//! An elementwise operation computes nothing. Its result holds an [`Expression`]: the operation,
//! after those of any operands that are pending too. The expression becomes a kernel when something
//! else needs the result's memory, or joins the reduction that reads it. A result that nothing
//! needs is never stored, and one that is saved for a gradient is computed again there.
//!
//! - An expression is fixed when it is made, and takes in only its own thread's pending work. So
//!   what is fused follows from the program, and never from timing.
//! - An expression shares its inputs' memory, so updating a parameter copies it first.
//! - A packed element is widened to 32 bits where it is loaded. A step of such a type rounds to it.
//! - Generated kernels are compiled without contraction, so on the CPU fusing changes no bit.

mod access;
mod cache;
mod expression;
mod map;
mod op;
mod packed;
mod pending;
mod precompiled;
mod wgsl;

use tripod::ViewMut;

pub(crate) use self::access::Grid;
use self::access::Strides;
pub(crate) use self::cache::Cache;
pub(crate) use self::expression::Expression;
use self::map::Store;
pub(crate) use self::op::Op;
pub(crate) use self::pending::{Pending, flush};
pub(crate) use self::wgsl::{Arguments, Signature};
use crate::layout::Layout;
use crate::{DType, Device, Result, Tensor};

/// An operand whose type has been checked.
#[derive(Clone, Copy)]
pub(crate) enum Source<'a> {
    Tensor(&'a Tensor),
    Number(u32),
}

/// An elementwise operation whose operands have been checked.
pub(crate) struct Operation<'a> {
    /// For the kernel's name, so it must be fit for an identifier.
    pub(crate) name: &'static str,
    pub(crate) op: Op,
    /// That of the operands.
    pub(crate) dtype: DType,
    pub(crate) result: DType,
    pub(crate) operands: &'a [Source<'a>],
}

impl Operation<'_> {
    /// Its result in the layout `dense`, to which the operands broadcast. `like` is one of them.
    pub(crate) fn result(&self, like: &Tensor, dense: Layout) -> Result<Tensor> {
        let (device, dtype) = (like.device(), self.result);
        if dense.numel() == 0 {
            return Ok(Tensor::wrap(
                device,
                device.alloc_for(&dense)?,
                dtype,
                dense,
            ));
        }
        if !(device.generates_kernels()? || self.is_packed()) {
            let words = precompiled::run(like, self, &dense)?;
            return Ok(Tensor::wrap(device, words, dtype, dense));
        }
        device.check_fits(&dense, dtype.bytes())?;
        let expression = Expression::of_operation(device, self, &dense)?;
        let storage = pending::defer(device, expression)?;
        Ok(Tensor::from_storage(storage, dtype, dense))
    }

    /// The precompiled kernels take only whole words.
    fn is_packed(&self) -> bool {
        let is_packed =
            |it: &Source<'_>| matches!(it, Source::Tensor(it) if it.dtype().is_packed());
        self.result.is_packed() || self.operands.iter().any(is_packed)
    }
}

/// Pending random `f32`s from 0 to 1, for a device that generates kernels. `dense` is not empty.
pub(crate) fn uniform(device: &Device, key: [u32; 2], dense: Layout) -> Result<Tensor> {
    let storage = pending::defer(device, Expression::uniform(key, dense.numel()))?;
    Ok(Tensor::from_storage(storage, DType::F32, dense))
}

impl Tensor {
    /// Queues its pending work now, for a tensor that several kernels are about to read.
    pub(crate) fn evaluate(&self) -> Result<()> {
        self.storage().map(drop)
    }

    /// Copies it into the part of `target` that `part`, which has its shape, describes.
    pub(crate) fn copy_into(&self, target: ViewMut<'_, u32>, part: Layout) -> Result<()> {
        match (self.numel(), self.device().generates_kernels()?) {
            (0, _) => Ok(()),
            (_, false) if !self.dtype().is_packed() => precompiled::copy_into(self, target, part),
            _ => Expression::of_tensor(self)?.store(
                self.device(),
                target,
                &Strides::of(&part),
                Store::Part,
            ),
        }
    }

    /// Adds floats in place to the `f32`s that `part` picks from this tensor's layout.
    pub(crate) fn add_to_part(
        &mut self,
        part: impl Fn(Layout) -> Layout,
        values: &Self,
    ) -> Result<()> {
        if values.numel() > 0 && self.device().generates_kernels()? {
            let (expression, (words, layout)) =
                (Expression::of_tensor(values)?, self.make_unique()?);
            return expression.store(
                values.device(),
                words.view_mut(),
                &Strides::of(&part(layout)),
                Store::Add,
            );
        }
        let sum = self.with_layout(part(self.layout)).add(values.widened()?)?;
        let (words, layout) = self.make_unique()?;
        sum.copy_into(words.view_mut(), part(layout))
    }
}
