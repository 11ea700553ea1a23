//! Convolution and its gradients.

use tripod::ndarray::indices;
use tripod_tensor::{Conv2dOptions, Tensor};

use crate::check::{Check, cases, equal, fails, nan_or};
use crate::compare::{Array, TOLERANCE, differentiable, upload};
use crate::target::Target;

cases!(
    every_option,
    strides_that_skip_pixels_or_taps,
    bias_residual_and_relu,
    depthwise,
    one_tap_on_a_large_image,
    sizes_across_the_tiles,
    long_sums_are_split,
    filters_and_gradients_in_vectors,
    three_by_three_with_many_channels,
    one_image_needs_no_batch,
    padding_is_zero_and_nan_survives_relu,
    empty_shapes,
    mismatches_are_errors,
);

#[derive(Clone, Copy, Debug)]
struct Shape {
    input: [usize; 4],
    weight: [usize; 4],
    stride: [usize; 2],
    padding: [usize; 2],
    dilation: [usize; 2],
}

fn plain(input: [usize; 4], weight: [usize; 4]) -> Shape {
    Shape {
        input,
        weight,
        stride: [1; 2],
        padding: [0; 2],
        dilation: [1; 2],
    }
}

impl Shape {
    fn groups(&self) -> usize {
        self.input[1] / self.weight[1]
    }

    fn options(&self) -> Conv2dOptions {
        let options = Conv2dOptions::default()
            .stride(self.stride)
            .padding(self.padding);
        options.dilation(self.dilation).groups(self.groups())
    }

    fn output(&self) -> [usize; 4] {
        let size = |axis: usize| {
            let reach = (self.weight[axis + 2] - 1) * self.dilation[axis] + 1;
            (self.input[axis + 2] + 2 * self.padding[axis] - reach) / self.stride[axis] + 1
        };
        [self.input[0], self.weight[0], size(0), size(1)]
    }

    /// Visits the offsets in the input, the weight and the output of every term.
    fn each_term(&self, mut visit: impl FnMut(usize, usize, usize)) {
        let ([_, channels, height, width], [outputs, inputs, tall, wide]) =
            (self.input, self.weight);
        for (at, (image, filter, y, x)) in indices(self.output()).into_iter().enumerate() {
            let first_plane = image * channels + filter / (outputs / self.groups()) * inputs;
            for (i, j) in indices([tall, wide]) {
                let y = (y * self.stride[0] + i * self.dilation[0]).wrapping_sub(self.padding[0]);
                let x = (x * self.stride[1] + j * self.dilation[1]).wrapping_sub(self.padding[1]);
                for channel in (0..inputs).filter(|_| y < height && x < width) {
                    let weight = ((filter * inputs + channel) * tall + i) * wide + j;
                    visit(
                        ((first_plane + channel) * height + y) * width + x,
                        weight,
                        at,
                    );
                }
            }
        }
    }

    fn reference(&self, input: &Array, weight: &Array) -> Array {
        let [input, weight] = [input, weight].map(flat);
        let mut output = vec![0.0; self.output().iter().product()];
        self.each_term(|x, w, y| output[y] += input[x] * weight[w]);
        shaped(&self.output(), output)
    }

    /// Compares the gradients with finite differences.
    fn differentiate(self, on: &Target) -> Check {
        let inputs = [on.noise(&self.input, 1), on.noise(&self.weight, 2)];
        let operation = |[x, w]: &[Tensor; 2]| x.conv2d(w, None, self.options());
        differentiable(on, inputs, operation, |[x, w]| self.reference(x, w))
            .map_err(|stop| stop.about(format!("{self:?}")))
    }

    /// Compares every element of the gradients with the definition, which suits larger sizes.
    fn compare(self, on: &Target) -> Check {
        let arrays = [
            on.noise(&self.input, 1),
            on.noise(&self.weight, 2),
            on.noise(&self.output(), 3),
        ];
        let [input, weight, grad] = arrays.each_ref().map(flat);
        let (mut of_input, mut of_weight) = (vec![0.0; input.len()], vec![0.0; weight.len()]);
        self.each_term(|x, w, y| {
            of_input[x] += weight[w] * grad[y];
            of_weight[w] += input[x] * grad[y];
        });
        let x = upload(on, &arrays[0])?.requires_grad()?;
        let w = upload(on, &arrays[1])?.requires_grad()?;
        let output = x.conv2d(&w, None, self.options())?;
        let gradients = output.backward_with(&upload(on, &arrays[2])?)?;
        for (what, found, expected) in [
            ("output", &output, self.reference(&arrays[0], &arrays[1])),
            (
                "input's gradient",
                gradients.of(&x)?,
                shaped(&self.input, of_input),
            ),
            (
                "weight's gradient",
                gradients.of(&w)?,
                shaped(&self.weight, of_weight),
            ),
        ] {
            on.close(
                &format!("{self:?}: the {what}"),
                found,
                &expected,
                TOLERANCE,
            )?;
        }
        Ok(())
    }

    /// Checks `conv2d_relu`'s values.
    fn fuse(self, on: &Target) -> Check {
        let shapes = [
            &self.input[..],
            &self.weight,
            &self.weight[..1],
            &self.output(),
        ];
        let arrays = shapes.map(|shape| on.noise(shape, 4));
        let [x, w, bias, residual] = arrays.each_ref().map(|it| upload(on, it));
        let found = x?.conv2d_relu(&w?, Some(&bias?), Some(&residual?), self.options())?;
        on.close(
            &format!("{self:?}"),
            &found,
            &self.fused(&arrays),
            TOLERANCE,
        )
    }

    fn fused(&self, [x, w, bias, residual]: &[Array; 4]) -> Array {
        let sum = self.reference(x, w) + shaped(&[bias.len(), 1, 1], flat(bias)) + residual;
        sum.mapv(|value| value.max(0.0))
    }
}

fn flat(array: &Array) -> Vec<f64> {
    array.iter().copied().collect()
}

fn shaped(shape: &[usize], values: Vec<f64>) -> Array {
    Array::from_shape_vec(shape, values).expect("there are as many values as the shape has")
}

fn every_option(on: &Target) -> Check {
    let base = plain([2, 4, 7, 6], [6, 4, 3, 2]);
    base.differentiate(on)?;
    let (stride, padding, dilation, weight) = ([2, 1], [1, 3], [1, 2], [6, 2, 3, 2]);
    Shape {
        stride,
        padding,
        dilation,
        weight,
        ..base
    }
    .differentiate(on)?;
    // Groups of more channels than the thin kernel takes.
    let wide = Shape {
        stride,
        padding,
        dilation,
        ..plain([2, 18, 5, 4], [20, 9, 3, 2])
    };
    wide.compare(on)?;
    wide.fuse(on)?;
    // Groups of one channel, with rows longer than a vector.
    Shape {
        padding: [1, 1],
        ..plain([1, 2, 3, 19], [2, 1, 3, 3])
    }
    .compare(on)
}

fn strides_that_skip_pixels_or_taps(on: &Target) -> Check {
    let base = plain([1, 2, 8, 9], [3, 2, 3, 3]);
    for shape in [
        Shape {
            stride: [2, 2],
            weight: [3, 2, 1, 1],
            ..base
        },
        Shape {
            stride: [2, 3],
            padding: [1, 0],
            dilation: [2, 2],
            ..base
        },
        Shape {
            stride: [1, 2],
            padding: [4, 3],
            weight: [3, 2, 2, 7],
            ..base
        },
        Shape {
            stride: [5, 1],
            input: [1, 2, 3, 4],
            ..base
        },
    ] {
        // For the thin kernel, and for the tiled one.
        for [inputs, outputs] in [[2, 3], [9, 9]] {
            let mut shape = shape;
            [shape.input[1], shape.weight[0], shape.weight[1]] = [inputs, outputs, inputs];
            shape.compare(on)?;
        }
    }
    Ok(())
}

fn depthwise(on: &Target) -> Check {
    let base = plain([2, 5, 7, 6], [5, 1, 3, 3]);
    for shape in [
        Shape {
            padding: [1, 1],
            input: [1, 17, 3, 5],
            weight: [17, 1, 3, 3],
            ..base
        },
        Shape {
            stride: [2, 2],
            padding: [2, 2],
            weight: [10, 1, 5, 5],
            ..base
        },
        Shape {
            stride: [3, 2],
            padding: [4, 0],
            dilation: [1, 2],
            weight: [5, 1, 2, 3],
            ..base
        },
    ] {
        shape.compare(on)?;
        shape.fuse(on)?;
    }
    Ok(())
}

/// The CPU uses its pointwise routine for these.
fn one_tap_on_a_large_image(on: &Target) -> Check {
    let shape = plain([2, 3, 11, 13], [5, 3, 1, 1]);
    shape.compare(on)?;
    shape.fuse(on)
}

fn bias_residual_and_relu(on: &Target) -> Check {
    let shape = Shape {
        padding: [1, 0],
        ..plain([2, 4, 4, 5], [6, 2, 3, 2])
    };
    let inputs = [&shape.input[..], &shape.weight, &[6], &shape.output()].map(|it| on.noise(it, 5));
    let fused = |[x, w, bias, residual]: &[Tensor; 4]| {
        x.conv2d_relu(w, Some(bias), Some(residual), shape.options())
    };
    differentiable(on, inputs.clone(), fused, |it| shape.fused(it))?;

    let [x, w, bias, _] = inputs;
    let biased = |[x, w, bias]: &[Tensor; 3]| x.conv2d(w, Some(bias), shape.options());
    let expected =
        |[x, w, bias]: &[Array; 3]| shape.reference(x, w) + shaped(&[6, 1, 1], flat(bias));
    differentiable(on, [x, w, bias], biased, expected)?;
    plain([2, 3, 4, 21], [1, 3, 2, 2]).fuse(on)
}

fn sizes_across_the_tiles(on: &Target) -> Check {
    plain([2, 3, 7, 12], [67, 3, 2, 2]).compare(on)?;
    plain([1, 67, 2, 3], [3, 67, 1, 2]).compare(on)
}

fn long_sums_are_split(on: &Target) -> Check {
    plain([1, 59, 3, 4], [9, 59, 3, 3]).fuse(on)?;
    Shape {
        stride: [1, 2],
        ..plain([1, 9, 3, 5], [59, 9, 3, 3])
    }
    .compare(on)?;
    plain([2, 1, 17, 19], [9, 1, 2, 2]).compare(on)?;
    // The same in the thin kernel.
    plain([1, 115, 3, 4], [2, 115, 3, 3]).fuse(on)?;
    plain([1, 1, 3, 3], [115, 1, 3, 3]).compare(on)?;
    plain([2, 1, 23, 25], [2, 1, 2, 2]).compare(on)
}

/// Filters and planes of a multiple of four numbers are read as vectors.
fn filters_and_gradients_in_vectors(on: &Target) -> Check {
    plain([2, 8, 4, 8], [18, 4, 3, 3]).compare(on)?;
    Shape {
        stride: [2, 1],
        ..plain([1, 72, 3, 2], [10, 36, 1, 1])
    }
    .compare(on)
}

/// The CPU uses its Winograd routine for these.
fn three_by_three_with_many_channels(on: &Target) -> Check {
    let shape = Shape {
        padding: [1, 1],
        ..plain([2, 17, 7, 11], [19, 17, 3, 3])
    };
    shape.compare(on)?;
    shape.fuse(on)
}

fn one_image_needs_no_batch(on: &Target) -> Check {
    let image = on.tensor([[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]])?;
    let weight = on.tensor([1.0, -10.0])?.reshape([1, 1, 1, 2])?;
    let output = image.conv2d(&weight, None, Conv2dOptions::default())?;
    equal(output.shape(), &[1, 2, 2])?;
    on.holds(&output, &[-19.0f32, -28.0, -46.0, -55.0])
}

fn padding_is_zero_and_nan_survives_relu(on: &Target) -> Check {
    let odd = nan_or(on, 7.0);
    let image = on.tensor([odd, -1.0, 2.0])?.reshape([1, 1, 1, 3])?;
    let options = Conv2dOptions::default().padding([0, 1]);
    let output = image.conv2d_relu(&on.ones([1; 4])?, None, None, options)?;
    on.holds(&output, &[0.0, odd, 0.0, 2.0, 0.0])
}

fn empty_shapes(on: &Target) -> Check {
    let cases = [
        ([0, 2, 3, 3], [4, 2, 2, 2], [0, 4, 4, 4]),
        ([1, 2, 3, 3], [0, 2, 2, 2], [1, 0, 4, 4]),
        ([1, 0, 3, 3], [4, 0, 2, 2], [1, 4, 4, 4]),
        ([1, 2, 0, 3], [4, 2, 2, 2], [1, 4, 1, 4]),
    ];
    for (input, weight, shape) in cases {
        let tensors = [&input[..], &weight, &weight[..1]].map(|it| on.ones(it)?.requires_grad());
        let [input, weight, bias] = tensors;
        let (input, weight, bias) = (input?, weight?, bias?);
        let output = input.conv2d(&weight, Some(&bias), Conv2dOptions::default().padding(1))?;
        on.close("the output", &output, &Array::ones(&shape[..]), 0.0)?;
        let gradients = output.sum(..)?.backward()?;
        let pixels = (shape[0] * shape[2] * shape[3]) as f64;
        for (operand, value) in [(&input, 0.0), (&weight, 0.0), (&bias, pixels)] {
            on.close(
                "a gradient",
                gradients.of(operand)?,
                &Array::from_elem(operand.shape(), value),
                0.0,
            )?;
        }
    }
    Ok(())
}

fn mismatches_are_errors(on: &Target) -> Check {
    let (x, w) = (on.ones([1, 4, 5, 5])?, on.ones([6, 4, 3, 3])?);
    let default = Conv2dOptions::default();
    for (options, text) in [
        (default.groups(2), "[1, 4, 5, 5] and [6, 4, 3, 3]"),
        (
            default.groups(4),
            "6 output channels do not make 4 equal groups",
        ),
        (default.groups(0), "0 equal groups"),
        (default.stride([1, 0]), "the stride's width is 0"),
        (default.dilation(0), "the dilation's height is 0"),
        (
            default.dilation(3),
            "spans a height of 7, but the padded input has only 5",
        ),
        (default.padding(usize::MAX), "a padding of"),
        (default.padding(1 << 20), "elements"),
    ] {
        fails(x.conv2d(&w, None, options), text)?;
    }
    fails(
        x.conv2d(&w, Some(&on.ones([4])?), default),
        "the bias needs",
    )?;
    fails(
        x.conv2d_relu(&w, None, Some(&x), default),
        "the residual must",
    )?;
    fails(x.flatten(1)?.conv2d(&w, None, default), "expected 4 axes")
}
