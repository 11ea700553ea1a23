//! Resizing and average pooling.
//!
//! Each is a banded matrix times one axis, and another times the next. The gradient is the same
//! kernel with the matrix transposed, so it gathers too.

use std::ops::Range;

use super::{READ_COST, cost};
use crate::layout::{Layout, Shape};
use crate::{Device, Error, Pair, Result, Tensor};

tripod::kernels!(mod kernels = "kernels/resample.wgsl");

/// Positions are worked out in `f32`, and the host holds a table along each side.
const MAX_SIDE: usize = 1 << 24;

/// How [`Tensor::resize`] finds values between pixels. Each is a mode of PyTorch's `interpolate`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Interpolation {
    /// The old pixel that the new one's top left corner lies in.
    Nearest,
    /// With pixel centres at halves, so that the pictures' edges coincide.
    Bilinear,
    /// With the centres of the corner pixels coinciding.
    BilinearAlignCorners,
}

impl Tensor {
    /// Gives the last two axes a new height and width. Shrinking does not filter first;
    /// [`Self::adaptive_avg_pool2d`] does.
    pub fn resize(&self, size: impl Pair, interpolation: Interpolation) -> Result<Self> {
        self.resample("resize", size.pair(), [Filter::Resize(interpolation); 2])
    }

    /// The height and width of a tensor of pictures.
    pub(super) fn plane(&self, operation: &'static str) -> Result<[usize; 2]> {
        self.expect_floats(operation)?;
        let plane = self.shape().last_chunk().filter(|it| !it.contains(&0));
        plane.copied().ok_or_else(|| {
            let shape = self.shape();
            let problem = format!("shape {shape:?} must end in a height and a width above 0");
            Error::invalid(operation, problem)
        })
    }

    pub(super) fn shape_with_plane(&self, plane: [usize; 2]) -> Shape {
        let leading = &self.shape()[..self.rank() - 2];
        leading.iter().copied().chain(plane).collect()
    }

    pub(super) fn resample(
        &self,
        operation: &'static str,
        size: [usize; 2],
        filters: [Filter; 2],
    ) -> Result<Self> {
        let plane = self.plane(operation)?;
        if size.contains(&0) {
            return Err(Error::invalid(operation, format!("size {size:?} is empty")));
        }
        if let Some(side) = plane.into_iter().chain(size).find(|&it| it > MAX_SIDE) {
            let problem = format!("a side of {side} is above the limit of {MAX_SIDE}");
            return Err(Error::invalid(operation, problem));
        }
        let layout = Layout::dense(&self.shape_with_plane(size))?;
        self.device().check_fits(&layout, size_of::<f32>())?;
        // The horizontal pass gathers and is slower, so it runs on whichever tensor has fewer rows.
        // That also keeps the tensor in between no larger than the input or the output.
        let order = if size[0] <= plane[0] { [0, 1] } else { [1, 0] };
        let resampled = order.into_iter().try_fold(self.widened()?, |x, at| {
            let band = Band {
                filter: filters[at],
                inputs: plane[at],
                outputs: size[at],
            };
            let axis = self.rank() - 2 + at;
            let y = x.banded(axis, &band.runs(x.device())?, |output, input| {
                band.weight(output, input)
            })?;
            Result::<_>::Ok(y.with_unary_gradient(&x, move |grad| {
                let weight = |input, output| band.weight(output, input);
                grad.banded(axis, &band.transposed_runs(grad.device())?, weight)
            }))
        });
        resampled?.cast(self.dtype())
    }

    /// Along `axis`, result `i` is the sum of `weight(i, j)` times element `j`, over `runs[i]`.
    fn banded(
        &self,
        axis: usize,
        runs: &[Range<usize>],
        weight: impl Fn(usize, usize) -> f32,
    ) -> Result<Self> {
        let (device, outputs) = (self.device(), runs.len());
        let longest = runs.iter().map(Range::len).max().unwrap_or_default();
        let table = Layout::dense(&[2 + longest, outputs])?;
        device.check_fits(&table, size_of::<u32>())?;
        let mut band = device.collect(std::iter::repeat_n(0, table.numel()))?;
        for (output, run) in runs.iter().enumerate() {
            let weights = run.clone().map(|input| weight(output, input).to_bits());
            let words = [run.start as u32, run.len() as u32]
                .into_iter()
                .chain(weights);
            for (place, word) in band[output..].iter_mut().step_by(outputs).zip(words) {
                *place = word;
            }
        }
        let band = device.queue().upload(&band)?;

        let [outer, inputs, inner] = self.layout.around(axis);
        let sizes = kernels::Sizes {
            outer: outer as u32,
            inputs: inputs as u32,
            outputs: outputs as u32,
            inner: inner as u32,
        };
        let mut shape = Shape::from_slice(self.shape());
        shape[axis] = outputs;
        let (input, mut sums) = (self.contiguous()?, device.alloc(&shape)?);
        let (source, result) = (input.elements::<f32>()?, sums.view_mut().overwritten());
        let launch = match inner {
            1 => kernels::resample_last_axis(sizes, &band, source, result).over([outputs, outer]),
            _ => kernels::resample_outer_axis(sizes, &band, source, result)
                .over([inner, outer * outputs]),
        };
        device.enqueue(launch.cost(cost([outer, outputs, inner, longest, READ_COST])))?;
        Self::from_buffer(device, sums, shape)
    }
}

/// The filter along one axis.
#[derive(Clone, Copy)]
pub(super) enum Filter {
    Resize(Interpolation),
    Window {
        kernel: usize,
        stride: usize,
        padding: usize,
    },
    /// Adaptive pooling.
    Adaptive,
}

/// A filter's matrix. From one row to the next, the start and the end of the nonzero weights never
/// decrease.
#[derive(Clone, Copy)]
struct Band {
    filter: Filter,
    inputs: usize,
    outputs: usize,
}

impl Band {
    /// The input before an output's position, and the weight of the next input. It is worked out in
    /// `f32`, as in PyTorch, where rounding decides some nearest neighbours.
    fn position(self, interpolation: Interpolation, output: usize) -> (usize, f32) {
        let (inputs, outputs, at) = (self.inputs as f32, self.outputs as f32, output as f32);
        let position = match interpolation {
            Interpolation::Nearest => (inputs / outputs * at).floor(),
            Interpolation::Bilinear => (inputs / outputs * (at + 0.5) - 0.5).max(0.0),
            Interpolation::BilinearAlignCorners => (inputs - 1.0) / (outputs - 1.0).max(1.0) * at,
        };
        match position as usize {
            before if before + 1 < self.inputs => (before, position.fract()),
            _ => (self.inputs - 1, 0.0),
        }
    }

    /// The inputs that an output reads.
    fn run(self, output: usize) -> Range<usize> {
        match self.filter {
            Filter::Resize(interpolation) => {
                let (before, share) = self.position(interpolation, output);
                before..before + 1 + usize::from(share > 0.0)
            }
            Filter::Window {
                kernel,
                stride,
                padding,
            } => {
                let start = output * stride;
                start.saturating_sub(padding)..(start + kernel - padding).min(self.inputs)
            }
            Filter::Adaptive => {
                let edge = |part: usize| part as u64 * self.inputs as u64;
                let parts = self.outputs as u64;
                (edge(output) / parts) as usize..edge(output + 1).div_ceil(parts) as usize
            }
        }
    }

    fn weight(self, output: usize, input: usize) -> f32 {
        match self.filter {
            Filter::Resize(interpolation) => match self.position(interpolation, output) {
                (before, share) if input == before => 1.0 - share,
                (_, share) => share,
            },
            Filter::Window {
                kernel,
                stride,
                padding,
            } => 1.0 / kernel.min(self.inputs + 2 * padding - output * stride) as f32,
            Filter::Adaptive => 1.0 / self.run(output).len() as f32,
        }
    }

    fn runs(self, device: &Device) -> Result<Vec<Range<usize>>> {
        device.collect((0..self.outputs).map(|output| self.run(output)))
    }

    /// The outputs that read each input.
    fn transposed_runs(self, device: &Device) -> Result<Vec<Range<usize>>> {
        let runs = self.runs(device)?;
        let readers = |input| {
            runs.partition_point(|run| run.end <= input)
                ..runs.partition_point(|run| run.start <= input)
        };
        device.collect((0..self.inputs).map(readers))
    }
}
