//! Pools regions of feature maps to one size.

use tripod::Buffer;

use super::{READ_COST, cost};
use crate::{Device, Error, Pair, Result, Tensor};

tripod::kernels!(mod kernels = ["kernels/fault.wgsl", "kernels/roi_align.wgsl"]);

const NAME: &str = "roi_align";
const MAX_SAMPLES: usize = 1024;

/// How [`Tensor::roi_align`] samples a region.
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct RoiAlignOptions {
    bins: [usize; 2],
    scale: f32,
    samples: usize,
    is_aligned: bool,
}

impl RoiAlignOptions {
    /// Regions become `size` bins. `scale` turns their coordinates into cells of the feature map,
    /// so it is 1/16 for a stride of 16. The rest is as in torchvision: adaptive, and not aligned.
    pub fn new(size: impl Pair, scale: f32) -> Self {
        Self {
            bins: size.pair(),
            scale,
            samples: 0,
            is_aligned: false,
        }
    }

    /// Averages so many samples each way in a bin, up to 1,024. 0 takes as many as the bin has
    /// cells, rounded up.
    pub fn samples(self, samples: usize) -> Self {
        Self { samples, ..self }
    }

    /// Whether a cell's centre is at a half, as in detectron2. If not, it is at a whole number, and
    /// regions are at least one cell each way.
    pub fn aligned(self, is_aligned: bool) -> Self {
        Self { is_aligned, ..self }
    }
}

impl Tensor {
    /// Pools (images, channels, height, width) to (regions, channels, bins down, bins across), by
    /// averaging bilinear samples. Each row of `rois` is an image's index, left, top, right and
    /// bottom, and has no gradient.
    ///
    /// A sample more than a cell outside the map is 0, and so is all of a region that is not finite.
    /// A bad index is an error at the next read. The result is stored with its channels last, so
    /// `permute([0, 2, 3, 1])` flattens without a copy.
    pub fn roi_align(&self, rois: &Self, options: RoiAlignOptions) -> Result<Self> {
        self.expect_floats(NAME)?;
        self.expect_alike_or_f32(NAME, rois)?;
        if self.dtype().is_packed() || rois.dtype().is_packed() {
            return self.in_32_bits(|x| x.roi_align(&rois.widened()?, options));
        }
        let [images, channels, height, width] = self.expect_rank(NAME)?;
        let &[count, 5] = rois.shape() else {
            let rule = "the regions must be rows of image, left, top, right and bottom";
            return Err(Error::shapes(NAME, self.shape(), rois.shape(), rule));
        };
        let RoiAlignOptions {
            bins: [down, across],
            scale,
            samples,
            ..
        } = options;
        if down == 0 || across == 0 || samples > MAX_SAMPLES || !(scale.is_finite() && scale > 0.0)
        {
            let rule = format!("a size and a scale above 0, and at most {MAX_SAMPLES} samples");
            return Err(Error::invalid(
                NAME,
                format!("it takes {rule}, not {options:?}"),
            ));
        }
        if count > 0 && [images, height, width].contains(&0) {
            let problem = format!("shape {:?} has no cells for a region to read", self.shape());
            return Err(Error::invalid(NAME, problem));
        }

        let (device, pooled_shape) = (self.device(), [count, down, across, channels]);
        let mut pooled = device.alloc::<f32>(pooled_shape)?;
        if pooled.is_empty() {
            let nothing = Self::from_buffer(device, pooled, [count, channels, down, across])?;
            return Ok(nothing.with_gradient([self], |_, _| Ok([None])));
        }
        let filter = Filter::new([images, channels, height, width], rois, options)?;
        let features = channels_last(self)?;
        let call = kernels::roi_align(
            filter.shape,
            filter.rois.elements()?,
            &filter.weights,
            &filter.spans,
            features.elements()?,
            pooled.view_mut().overwritten(),
        );
        // At worst each region covers the whole picture.
        let cost = cost([
            channels,
            count,
            (height * width).max(down * across),
            READ_COST,
        ]);
        device.enqueue(call.over([channels, down * across, count]).cost(cost))?;

        let pooled = channels_second(device, pooled, pooled_shape)?;
        Ok(pooled.with_unary_gradient(self, move |grad| {
            let (grad, shape) = (channels_last(grad)?, [images, height, width, channels]);
            let mut gathered = grad.device().alloc::<f32>(shape)?;
            let call = kernels::roi_align_backward(
                filter.shape,
                filter.rois.elements()?,
                &filter.weights,
                &filter.spans,
                grad.elements()?,
                gathered.view_mut().overwritten(),
            );
            grad.device()
                .enqueue(call.over([channels, height * width, images]).cost(cost))?;
            channels_second(grad.device(), gathered, shape)
        }))
    }
}

/// The weight of each row and column of the map in each bin, as `kernels/roi_align.wgsl` lays it out.
struct Filter {
    shape: kernels::Shape,
    rois: Tensor,
    weights: Buffer<f32>,
    spans: Buffer<[u32; 2]>,
}

impl Filter {
    fn new(features: [usize; 4], rois: &Tensor, options: RoiAlignOptions) -> Result<Self> {
        let (device, count, rois) = (rois.device(), rois.size(0)?, rois.detach().contiguous()?);
        let ([images, channels, height, width], [down, across]) = (features, options.bins);
        let mut weights = device.alloc([count, down * height + across * width])?;
        let mut spans = device.alloc([count, down + across + 2])?;
        let shape = kernels::Shape::new(
            [height as u32, width as u32],
            [down as u32, across as u32],
            images as u32,
            channels as u32,
            count as u32,
        );
        let (shift, min_size) = if options.is_aligned {
            (0.5, f32::MIN)
        } else {
            (0.0, 1.0)
        };
        let sampling =
            kernels::Sampling::new(options.scale, shift, min_size, options.samples as u32);
        device.with_status(NAME, &rois, |status, operation_id| {
            let boxes = rois.elements()?;
            let call = kernels::roi_align_weights(
                shape,
                sampling,
                boxes,
                &mut weights,
                &mut spans,
                status,
                operation_id,
            );
            device.enqueue(call.over([count, 2]))
        })?;
        Ok(Self {
            shape,
            rois,
            weights,
            spans,
        })
    }
}

fn channels_last(tensor: &Tensor) -> Result<Tensor> {
    tensor.detach().permute([0, 2, 3, 1])?.contiguous()
}

fn channels_second(device: &Device, buffer: Buffer<f32>, stored: [usize; 4]) -> Result<Tensor> {
    Tensor::from_buffer(device, buffer, stored)?.permute([0, 3, 1, 2])
}
