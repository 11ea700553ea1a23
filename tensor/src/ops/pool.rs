//! Pooling, over the last two axes.

use super::resample::Filter;
use super::{READ_COST, cost};
use crate::layout::Shape;
use crate::{Error, Keep, Pair, Result, Tensor};

tripod::kernels!(mod kernels = ["kernels/bits.wgsl", "kernels/max_pool.wgsl"]);

/// The windows of [`Tensor::max_pool2d`] and [`Tensor::avg_pool2d`].
///
/// ```
/// # use tripod_tensor::{Device, Pool2dOptions, Tensor};
/// # let device = Device::open("cpu")?;
/// let x = Tensor::ones(&device, [8, 64, 112, 112])?;
/// let y = x.max_pool2d(Pool2dOptions::new(3).stride(2).padding(1))?;
/// assert_eq!(y.shape(), [8, 64, 56, 56]);
/// # Ok::<(), tripod_tensor::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Pool2dOptions {
    kernel: [usize; 2],
    stride: [usize; 2],
    padding: [usize; 2],
    ceil_mode: bool,
}

impl Pool2dOptions {
    /// Windows of this size, side by side and without padding.
    pub fn new(kernel: impl Pair) -> Self {
        let kernel = kernel.pair();
        Self {
            kernel,
            stride: kernel,
            padding: [0; 2],
            ceil_mode: false,
        }
    }

    /// The step from one window to the next.
    pub fn stride(mut self, stride: impl Pair) -> Self {
        self.stride = stride.pair();
        self
    }

    /// How far windows reach past each edge, which is at most half the kernel.
    pub fn padding(mut self, padding: impl Pair) -> Self {
        self.padding = padding.pair();
        self
    }

    /// Whether a last window may reach past the padding, to cover what whole ones leave. It must
    /// start before the input ends.
    pub fn ceil_mode(mut self, ceil_mode: bool) -> Self {
        self.ceil_mode = ceil_mode;
        self
    }

    /// How many windows fit down and across a plane.
    fn windows(self, operation: &'static str, plane: [usize; 2]) -> Result<[usize; 2]> {
        let Self {
            kernel,
            stride,
            padding,
            ceil_mode,
        } = self;
        // The last place at which a window may start, counting from the start of the padding.
        let last_start = |axis: usize| {
            let overhang = if ceil_mode { stride[axis] - 1 } else { 0 };
            let room = (plane[axis] + 2 * padding[axis] + overhang).checked_sub(kernel[axis])?;
            Some(room.min(plane[axis] + padding[axis] - 1))
        };
        // These limits keep every position, and every place in a window, within a `u32`.
        let is_in_range =
            |pair: [usize; 2]| (1..=1 << 30).contains(&pair[0].saturating_mul(pair[1]));
        let problem = if !is_in_range(kernel) || !is_in_range(stride) {
            format!("kernel {kernel:?} and stride {stride:?} must each cover 1 to 2^30 elements")
        } else if (0..2).any(|axis| padding[axis] > kernel[axis] / 2) {
            format!("padding {padding:?} is more than half of kernel {kernel:?}")
        } else if let [Some(y), Some(x)] = [0, 1].map(last_start) {
            return Ok([y / stride[0] + 1, x / stride[1] + 1]);
        } else {
            format!("kernel {kernel:?} does not fit in {plane:?} with padding {padding:?}")
        };
        Err(Error::invalid(operation, problem))
    }
}

impl Tensor {
    /// The largest element of each window on the last two axes. NaN propagates, and padding is
    /// ignored. The first of equal maxima gets the gradient.
    pub fn max_pool2d(&self, options: Pool2dOptions) -> Result<Self> {
        const OPERATION: &str = "max_pool2d";
        let plane = self.plane(OPERATION)?;
        if self.dtype().is_packed() {
            return self.in_32_bits(|x| x.max_pool2d(options));
        }
        let windows = options.windows(OPERATION, plane)?;
        let x_and_y = |[height, width]: [usize; 2]| [width as u32, height as u32];
        let pool = kernels::Pool {
            input: x_and_y(plane),
            output: x_and_y(windows),
            kernel: x_and_y(options.kernel),
            stride: x_and_y(options.stride),
            padding: x_and_y(options.padding),
            saves_argmax: self.is_tracked().into(),
            ..Default::default()
        };
        let in_pairs = options.stride[1] == 2 && plane[1].is_multiple_of(2);
        let planes = self.numel() / (plane[0] * plane[1]);

        let (device, shape) = (self.device(), self.shape_with_plane(windows));
        let (input, mut values) = (self.contiguous()?, device.alloc(&shape)?);
        let mut argmax = device.alloc::<u32>(if self.is_tracked() { &shape[..] } else { &[1] })?;
        let (source, result) = (input.elements::<f32>()?, values.view_mut().overwritten());
        let new_argmax = argmax.view_mut().overwritten();
        // Both entry points bind both kinds of source, and an odd length has no view as pairs.
        let unused = device.alloc::<[f32; 2]>([1])?;
        let call = match in_pairs {
            true => kernels::max_pool_in_pairs(pool, source, source.cast()?, result, new_argmax),
            false => kernels::max_pool(pool, source, &unused, result, new_argmax),
        };
        let [height, width] = options.kernel;
        let cost = cost([windows[1], windows[0], planes, height, width, READ_COST]);
        device.enqueue(call.over([windows[1], windows[0], planes]).cost(cost))?;

        let input_shape = Shape::from_slice(self.shape());
        let output = Self::from_buffer(device, values, shape)?;
        Ok(output.with_unary_gradient(self, move |grad| {
            let (device, grad) = (grad.device(), grad.contiguous()?);
            let mut sums = device.alloc::<f32>(&input_shape)?;
            let (source, result) = (grad.elements::<f32>()?, sums.view_mut().overwritten());
            let call = match in_pairs {
                true => kernels::max_pool_backward_in_pairs(pool, source, &argmax, result.cast()?),
                false => kernels::max_pool_backward(pool, source, &argmax, result),
            };
            let grid = [plane[1].div_ceil(options.stride[1]), plane[0], planes];
            device.enqueue(call.over(grid).cost(cost))?;
            Self::from_buffer(device, sums, &input_shape)
        }))
    }

    /// The mean of each window on the last two axes. Padding counts as zeros, and what lies past it
    /// does not count.
    pub fn avg_pool2d(&self, options: Pool2dOptions) -> Result<Self> {
        const OPERATION: &str = "avg_pool2d";
        let windows = options.windows(OPERATION, self.plane(OPERATION)?)?;
        let filters = [0, 1].map(|axis| Filter::Window {
            kernel: options.kernel[axis],
            stride: options.stride[axis],
            padding: options.padding[axis],
        });
        self.resample(OPERATION, windows, filters)
    }

    /// Means over the windows that cut the last two axes into `size` parts, rounded outward.
    pub fn adaptive_avg_pool2d(&self, size: impl Pair) -> Result<Self> {
        const OPERATION: &str = "adaptive_avg_pool2d";
        match size.pair() {
            [1, 1] => self
                .plane(OPERATION)
                .and_then(|_| self.in_32_bits(|x| x.mean(Keep([-2, -1])))),
            size => self.resample(OPERATION, size, [Filter::Adaptive; 2]),
        }
    }
}
