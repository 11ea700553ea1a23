//! Sampling images at any points.
//!
//! The pixels are gathered as rows of channels. So the images' gradient is a scatter, which adds in a
//! fixed order.

use crate::{DType, Error, Result, Tensor};

const NAME: &str = "grid_sample";
/// Coordinates are limited to this, so that they stay finite in pixels.
const FAR: f32 = 1e20;

/// What [`Tensor::grid_sample`] finds outside an image.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum PaddingMode {
    /// Zeros.
    #[default]
    Zeros,
    /// The nearest pixel.
    Border,
    /// The image, mirrored at -1 and 1 again and again.
    Reflection,
}

/// What [`Tensor::grid_sample`] takes. The default is PyTorch's: bilinear, with zeros outside, and
/// corners that are not aligned.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct GridSampleOptions {
    is_nearest: bool,
    padding_mode: PaddingMode,
    align_corners: bool,
}

impl GridSampleOptions {
    /// Whether it takes the nearest pixel. The grid then gets no gradient.
    pub fn nearest(self, is_nearest: bool) -> Self {
        Self { is_nearest, ..self }
    }

    /// Sets what lies outside an image.
    pub fn padding_mode(self, padding_mode: PaddingMode) -> Self {
        Self {
            padding_mode,
            ..self
        }
    }

    /// Whether -1 and 1 are the centres of the corner pixels, and not the image's edges.
    pub fn align_corners(self, align_corners: bool) -> Self {
        Self {
            align_corners,
            ..self
        }
    }

    /// Converts coordinates to pixels, along a side of this length.
    fn positions(self, coordinates: &Tensor, side: usize) -> Result<Tensor> {
        let last = (side - 1) as f32;
        // Where -1 is, and the distance from there to 1.
        let (start, span) = match self.align_corners {
            true => (0.0, last),
            false => (-0.5, side as f32),
        };
        let coordinates = coordinates.masked_fill(&coordinates.is_nan()?, -1)?;
        let mut distances = coordinates.clamp(-FAR, FAR)?.add(1)?.mul(span / 2.0)?;
        if self.padding_mode == PaddingMode::Reflection && span > 0.0 {
            let phases = distances.abs()?.rem(2.0 * span)?;
            distances = phases.minimum((2.0 * span - &phases)?)?;
        }
        let positions = distances.add(start)?;
        if self.padding_mode == PaddingMode::Zeros {
            return Ok(positions);
        }
        // Unlike in `clamp`, a position on a bound has no gradient.
        let raised = positions.masked_fill(&positions.le(0)?, 0)?;
        raised.masked_fill(&raised.ge(last)?, last)
    }
}

impl Tensor {
    /// Samples images of (batch, channels, height, width) at a grid of (batch, rows, columns, 2), as
    /// PyTorch's `grid_sample` does. The result is (batch, channels, rows, columns).
    ///
    /// A point is x and then y, from -1 at the left or top to 1 at the right or bottom. NaN counts as
    /// -1. The grid may be `f32` beside images of 16 bits.
    ///
    /// ```
    /// # use tripod_tensor::{Device, GridSampleOptions, Tensor};
    /// # let device = Device::open("cpu")?;
    /// let image = Tensor::new(&device, [[[[1.0, 2.0], [3.0, 4.0]]]])?;
    /// let grid = Tensor::new(&device, [[[[0.0, 0.0], [0.5, -0.5]]]])?;
    /// let samples = image.grid_sample(&grid, GridSampleOptions::default())?;
    /// assert_eq!(samples.to_vec::<f32>()?, [2.5, 2.0]);
    /// # Ok::<(), tripod_tensor::Error>(())
    /// ```
    pub fn grid_sample(&self, grid: &Self, options: GridSampleOptions) -> Result<Self> {
        self.plane(NAME)?;
        self.expect_alike_or_f32(NAME, grid)?;
        let [batch, _, _, _] = self.expect_rank(NAME)?;
        if !matches!(*grid.shape(), [count, _, _, 2] if count == batch) {
            let rule = "the grid must be (batch, rows, columns, 2)";
            return Err(Error::shapes(NAME, self.shape(), grid.shape(), rule));
        }
        let sample = |images: &Self| images.samples(&grid.widened()?, options);
        let samples = match grid.dtype() {
            DType::F32 => self.in_full_precision(sample)?,
            _ => self.in_32_bits(sample)?,
        };
        samples.permute([0, 3, 1, 2])
    }

    /// The samples, with their channels last.
    fn samples(&self, grid: &Self, options: GridSampleOptions) -> Result<Self> {
        let [batch, channels, height, width] = self.dims()?;
        // A frame of zeros stands for all that is outside.
        let framed = self
            .permute([0, 2, 3, 1])?
            .pad([[1, 1], [1, 1], [0, 0]], 0)?;
        let table = framed.reshape([batch * (height + 2) * (width + 2), channels])?;
        let images = Self::arange(self.device(), 0..batch)?.reshape([batch, 1, 1])?;
        let pixels = |x: &Self, y: &Self, [right, down]: [u32; 2]| {
            let place = |at: &Self, step: u32, side: usize| {
                at.detach()
                    .add(step + 1)?
                    .cast(DType::U32)?
                    .minimum(side + 1)
            };
            let rows = images.mul_add(height + 2, place(y, down, height)?)?;
            table.index_select(0, &rows.mul_add(width + 2, place(x, right, width)?)?)
        };
        let x = options.positions(&grid.select(3, 0)?, width)?;
        let y = options.positions(&grid.select(3, 1)?, height)?;
        // Every corner reads them.
        x.evaluate()?;
        y.evaluate()?;
        if options.is_nearest {
            return pixels(&x.round()?, &y.round()?, [0, 0]);
        }
        let (left, top) = (x.detach().floor()?, y.detach().floor()?);
        let (across, down) = (x.sub(&left)?.unsqueeze(3)?, y.sub(&top)?.unsqueeze(3)?);
        let mix = |from: Self, to: Self, share: &Self| to.sub(&from)?.mul_add(share, &from);
        let row = |at| {
            mix(
                pixels(&left, &top, [0, at])?,
                pixels(&left, &top, [1, at])?,
                &across,
            )
        };
        mix(row(0)?, row(1)?, &down)
    }
}
