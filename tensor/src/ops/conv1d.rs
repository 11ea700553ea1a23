//! Convolution of sequences, as images that are one pixel high.

use crate::{Conv2dOptions, Error, Result, Tensor};

const NAME: &str = "conv1d";

/// [`Conv2dOptions`] along one axis, for [`Tensor::conv1d`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Conv1dOptions(pub(crate) Conv2dOptions);

impl Conv1dOptions {
    /// Sets the step from one output's window to the next one's.
    pub fn stride(self, stride: usize) -> Self {
        Self(self.0.stride([1, stride]))
    }

    /// Sets the zeros at each end of the input.
    pub fn padding(self, padding: usize) -> Self {
        Self(self.0.padding([0, padding]))
    }

    /// Sets the step between the elements of a window.
    pub fn dilation(self, dilation: usize) -> Self {
        Self(self.0.dilation([1, dilation]))
    }

    /// Cuts the channels into groups, each of whose outputs sees only its own group's inputs.
    pub fn groups(self, groups: usize) -> Self {
        Self(self.0.groups(groups))
    }
}

impl Tensor {
    /// [`Self::conv2d`] for sequences, which are (batch, channels, width), or one without the batch.
    /// `weight` is (outputs, channels / groups, width).
    pub fn conv1d(
        &self,
        weight: &Self,
        bias: Option<&Self>,
        options: Conv1dOptions,
    ) -> Result<Self> {
        let mismatch = |rule| Error::shapes(NAME, self.shape(), weight.shape(), rule);
        let (&([_, channels, width] | [channels, width]), &[_, inputs, kernel]) =
            (self.shape(), weight.shape())
        else {
            return Err(mismatch("the input needs 2 or 3 axes, and the weight 3"));
        };
        if inputs.checked_mul(options.0.groups) != Some(channels) {
            return Err(mismatch(
                "the input's channels must be the weight's axis 1 times the groups",
            ));
        }
        options.0.output_size(NAME, 1, width, kernel)?;
        let images = self.unsqueeze(-2)?;
        images
            .conv2d(&weight.unsqueeze(-2)?, bias, options.0)?
            .squeeze(-2)
    }
}
