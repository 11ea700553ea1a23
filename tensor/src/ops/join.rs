//! Concatenation, stacking and padding.

use std::borrow::Borrow;

use super::apply::bits_for;
use super::operand::Input;
use crate::layout::{Layout, Shape};
use crate::{Axis, DType, Error, Result, Tensor};

impl Tensor {
    /// Joins tensors along an axis that they have.
    pub fn cat(tensors: &[impl Borrow<Self>], axis: impl Axis) -> Result<Self> {
        let tensors: Vec<&Self> = tensors.iter().map(Borrow::borrow).collect();
        let first = tensors
            .first()
            .ok_or_else(|| Error::invalid("cat", "there are no tensors"))?;
        concatenate(&tensors, first, first.axis("cat", axis)?)
    }

    /// Joins tensors of one shape along a new axis.
    pub fn stack(tensors: &[impl Borrow<Self>], axis: impl Axis) -> Result<Self> {
        let mut layers = Vec::new();
        for tensor in tensors {
            tensors[0]
                .borrow()
                .expect_same_shape("stack", tensor.borrow())?;
            layers.push(tensor.borrow().unsqueeze(axis)?);
        }
        Self::cat(&layers, axis)
    }

    /// Puts `value` before and after the last axes. The widths are in the axes' order, as in NumPy:
    /// an image takes `[[top, bottom], [left, right]]`.
    pub fn pad(
        &self,
        widths: impl AsRef<[[usize; 2]]>,
        value: impl crate::Operand,
    ) -> Result<Self> {
        let widths = widths.as_ref().to_vec();
        let first_axis = self.first_padded_axis("pad", &widths)?;
        let Input::Number(value) = value.as_input() else {
            return Err(Error::invalid("pad", "the value must be a plain number"));
        };
        let (mut shape, value) = (
            Shape::from_slice(self.shape()),
            bits_for(self.dtype(), "pad", value)?,
        );
        for (length, [before, after]) in shape[first_axis..].iter_mut().zip(&widths) {
            *length = length.saturating_add(*before).saturating_add(*after);
        }
        let (dense, own) = (Layout::dense(&shape)?, self.layout);
        let inside = move |whole: Layout| {
            (first_axis..)
                .zip(&widths)
                .fold(whole, |layout, (axis, [before, _])| {
                    layout.sliced(axis, *before, own.shape()[axis], 1)
                })
        };
        let mut result = Self::filled(self.device(), &shape, self.dtype(), value)?;
        self.copy_into(result.words_mut()?, inside(dense))?;
        Ok(result.with_unary_gradient(self, move |grad| Ok(grad.with_layout(inside(grad.layout)))))
    }

    /// [`Self::pad`] with a mirror image that leaves the edge out, as PyTorch's `mode="reflect"`. A
    /// width must be less than its axis's length.
    #[doc(alias = "ReflectionPad1d", alias = "ReflectionPad2d")]
    pub fn pad_reflect(&self, widths: impl AsRef<[[usize; 2]]>) -> Result<Self> {
        const NAME: &str = "pad_reflect";
        let (widths, mut padded) = (widths.as_ref(), self.clone());
        let axes = (self.first_padded_axis(NAME, widths)?..).zip(widths);
        for (axis, &[before, after]) in axes.filter(|(_, it)| **it != [0; 2]) {
            let (length, widest) = (self.shape()[axis], before.max(after));
            if widest >= length {
                let shape = self.shape();
                let problem =
                    format!("a width of {widest} is not less than axis {axis} of shape {shape:?}");
                return Err(Error::invalid(NAME, problem));
            }
            let mirrored = |start, width| padded.narrow(axis, start, width)?.flip(axis);
            let (head, tail) = (mirrored(1, before)?, mirrored(length - 1 - after, after)?);
            padded = Self::cat(&[head, padded, tail], axis)?;
        }
        Ok(padded)
    }

    fn first_padded_axis(&self, name: &'static str, widths: &[[usize; 2]]) -> Result<usize> {
        let (shape, count) = (self.shape(), widths.len());
        shape.len().checked_sub(count).ok_or_else(|| {
            Error::invalid(name, format!("shape {shape:?} has fewer than {count} axes"))
        })
    }
}

fn concatenate(tensors: &[&Tensor], first: &Tensor, axis: usize) -> Result<Tensor> {
    let (mut lengths, mut dtype) = (Vec::new(), first.dtype());
    for tensor in tensors {
        if first.common_dtype("cat", tensor)? != first.dtype() {
            dtype = DType::F32;
        }
        let (a, b) = (first.shape(), tensor.shape());
        if a.len() != b.len() || (0..a.len()).any(|at| at != axis && a[at] != b[at]) {
            return Err(Error::shapes(
                "cat",
                a,
                b,
                "only the joined axis may differ",
            ));
        }
        lengths.push(b[axis]);
    }
    let mut shape = Shape::from_slice(first.shape());
    shape[axis] = lengths.iter().copied().fold(0, usize::saturating_add);
    let dense = Layout::dense(&shape)?;
    let (mut words, mut start) = (first.device().alloc_words(&dense, dtype)?, 0);
    for (tensor, &length) in tensors.iter().zip(&lengths) {
        // Together the parts fill it.
        tensor.detach().cast(dtype)?.copy_into(
            words.view_mut().overwritten(),
            dense.sliced(axis, start, length, 1),
        )?;
        start += length;
    }
    let result = Tensor::wrap(first.device(), words, dtype, dense);
    let inputs: Vec<_> = tensors.iter().copied().map(Some).collect();
    Ok(result.with_gradients(&inputs, move |grad, _| {
        Ok(grad.split(axis, &lengths)?.into_iter().map(Some).collect())
    }))
}
