//! The layers of a dlib network. The file does not say how they are wired, so each network asks
//! for the layers that it is known to have, in order.

use anyhow::{Result, ensure};
use tripod_tensor::{Conv2dOptions, Device, Tensor};

use super::Fields;

/// A convolution, with the normalisation that follows it folded in.
pub(crate) struct Conv {
    weight: Tensor,
    bias: Tensor,
    options: Conv2dOptions,
}

impl Conv {
    pub fn forward(&self, x: &Tensor) -> tripod_tensor::Result<Tensor> {
        x.conv2d(&self.weight, Some(&self.bias), self.options)
    }

    /// The convolution, plus `skip`, and then a ReLU.
    pub fn forward_relu(&self, x: &Tensor, skip: Option<&Tensor>) -> tripod_tensor::Result<Tensor> {
        x.conv2d_relu(&self.weight, Some(&self.bias), skip, self.options)
    }
}

/// A network file, from just after its loss.
pub(crate) struct NetworkFile<'a, 'b> {
    fields: &'a mut Fields<'b>,
    device: &'a Device,
    is_first_layer: bool,
}

impl<'a, 'b> NetworkFile<'a, 'b> {
    /// Reads up to the input layer's own fields, and returns its mean red, green and blue too.
    pub fn new(
        fields: &'a mut Fields<'b>,
        device: &'a Device,
        input: &'static str,
    ) -> Result<(Self, [f32; 3])> {
        // One version for each layer, and 3 for the last.
        while fields.index("a layer's version", 4)? != 3 {}
        fields.name(&[input])?;
        let means = fields.floats()?;
        let file = Self {
            fields,
            device,
            is_first_layer: true,
        };
        Ok((file, means))
    }

    pub fn input_size(&mut self, side: usize) -> Result<()> {
        self.fields.expect_sizes("the input's size", &[side, side])
    }

    /// Reads one record, whose name is one of `names`.
    fn layer<T>(
        &mut self,
        names: &[&'static str],
        body: impl FnOnce(&mut Fields, &str) -> Result<T>,
    ) -> Result<T> {
        let name = self.fields.name(names)?;
        let layer = body(self.fields, name)?;
        // Flags and tensors that only training uses.
        self.fields.skip_flags(3)?;
        self.fields.skip_tensors(3)?;
        if std::mem::take(&mut self.is_first_layer) {
            self.fields.int()?;
        }
        Ok(layer)
    }

    pub fn relu(&mut self) -> Result<()> {
        self.layer(&["relu_"], |_, _| Ok(()))
    }

    pub fn add(&mut self) -> Result<()> {
        self.layer(&["add_prev_"], |_, _| Ok(()))
    }

    /// A `side` of 0 is the whole plane.
    pub fn pool(&mut self, name: &'static str, side: usize, stride: usize) -> Result<()> {
        self.layer(&[name], |fields, _| {
            fields.expect_sizes("a pool's window", &[side, side, stride, stride, 0, 0])
        })
    }

    /// A matrix without a bias, as `[inputs, outputs]`.
    pub fn linear(&mut self, inputs: usize, outputs: usize) -> Result<Tensor> {
        let weight = self.layer(&["fc_2"], |fields, _| {
            fields.expect_sizes("a matrix's size", &[outputs, inputs])?;
            let weight = fields.tensor(inputs * outputs)?;
            fields.skip_shapes(2)?;
            fields.expect("the bias mode", &[1])?;
            fields.floats::<4>()?;
            Ok(weight)
        })?;
        Ok(Tensor::from_slice(self.device, &weight, [inputs, outputs])?)
    }

    /// A convolution alone.
    pub fn conv(&mut self, shape: [usize; 3], stride: usize) -> Result<Conv> {
        let values = self.conv_values(shape, stride)?;
        self.upload(&values, shape, stride)
    }

    /// A convolution and the normalisation after it.
    pub fn normalised_conv(&mut self, shape: [usize; 3], stride: usize) -> Result<Conv> {
        let [outputs, inputs, side] = shape;
        let mut values = self.conv_values(shape, stride)?;
        let (weights, biases) = values.split_at_mut(outputs * inputs * side * side);
        let filters = weights.chunks_exact_mut(inputs * side * side).zip(biases);
        for ((filter, bias), (scale, shift)) in filters.zip(self.normalisation(outputs)?) {
            filter.iter_mut().for_each(|weight| *weight *= scale);
            *bias = *bias * scale + shift;
        }
        ensure!(
            values.iter().all(|value| value.is_finite()),
            "a layer's normalisation does not give finite weights"
        );
        self.upload(&values, shape, stride)
    }

    /// Weights and then biases.
    fn conv_values(&mut self, shape: [usize; 3], stride: usize) -> Result<Vec<f32>> {
        let [outputs, inputs, side] = shape;
        let pad = padding(side, stride);
        self.layer(&["con_4"], |fields, _| {
            let values = fields.tensor(outputs * (inputs * side * side + 1))?;
            let geometry = [outputs, side, side, stride, stride, pad, pad];
            fields.expect_sizes("a convolution's shape", &geometry)?;
            fields.skip_shapes(2)?;
            fields.floats::<4>()?;
            Ok(values)
        })
    }

    /// Each channel's scale and shift.
    fn normalisation(&mut self, channels: usize) -> Result<Vec<(f32, f32)>> {
        self.layer(&["affine_", "bn_con2"], |fields, name| {
            let mut scales = fields.tensor(2 * channels)?;
            let mut shifts = scales.split_off(channels);
            fields.skip_shapes(2)?;
            if name == "affine_" {
                fields.expect("the affine mode", &[0])?;
            } else {
                fields.skip_tensors(2)?;
                let (means, variances) = (fields.tensor(channels)?, fields.tensor(channels)?);
                let _counters = (fields.int()?, fields.int()?);
                let [.., epsilon] = fields.floats::<5>()?;
                for channel in 0..channels {
                    scales[channel] /= (variances[channel] + epsilon).sqrt();
                    shifts[channel] -= scales[channel] * means[channel];
                }
            }
            Ok(scales.into_iter().zip(shifts).collect())
        })
    }

    fn upload(&self, values: &[f32], shape: [usize; 3], stride: usize) -> Result<Conv> {
        let [outputs, inputs, side] = shape;
        let (weights, biases) = values.split_at(values.len() - outputs);
        Ok(Conv {
            weight: Tensor::from_slice(self.device, weights, [outputs, inputs, side, side])?,
            bias: Tensor::from_slice(self.device, biases, [outputs])?,
            options: (Conv2dOptions::default().stride(stride)).padding(padding(side, stride)),
        })
    }
}

/// dlib pads only where the stride is 1.
fn padding(side: usize, stride: usize) -> usize {
    if stride == 1 { side / 2 } else { 0 }
}
