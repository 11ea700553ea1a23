//! Pooling and resizing.

use tripod::ndarray::{ArrayView2, Dimension as _, Ix2, s};
use tripod_tensor::{Interpolation, Pool2dOptions, no_grad};

use crate::check::{Check, cases, equal, fails, nan_or};
use crate::compare::{Array, differentiable, noise, upload};
use crate::target::Target;

cases!(
    maxima,
    means,
    adaptive_means,
    nan_wins_and_padding_never_does,
    the_first_maximum_gets_the_gradient,
    resizing,
    resizing_gives_pytorchs_values,
    an_empty_batch_stays_empty,
    bad_windows_are_errors,
);

/// A shape, and a kernel, stride and padding: overlapping, side by side, with gaps, and all of it.
/// An even width with a stride of 2 has kernels of its own.
const WINDOWS: [(&[usize], [[usize; 2]; 3]); 7] = [
    (&[1, 2, 9, 38], [[3, 3], [2, 2], [1, 1]]),
    (&[3, 4], [[1, 7], [1, 2], [0, 3]]),
    (&[1, 2, 19, 37], [[3, 3], [2, 2], [1, 1]]),
    (&[2, 1, 5, 7], [[2, 2], [2, 2], [0, 0]]),
    (&[2, 7, 11], [[1, 2], [3, 4], [0, 1]]),
    (&[6, 9], [[4, 5], [1, 3], [2, 0]]),
    (&[3, 3, 1], [[3, 2], [1, 1], [0, 1]]),
];

/// Gives each plane of `x` this size, with `value` of the old plane and a new row and column.
fn planes(
    x: &Array,
    size: [usize; 2],
    value: impl Fn(ArrayView2<f64>, [usize; 2]) -> f64,
) -> Array {
    let leading = x.ndim() - 2;
    Array::from_shape_fn([&x.shape()[..leading], &size].concat(), |index| {
        let (outer, at) = index.slice().split_at(leading);
        let axis = tripod::ndarray::Axis(0);
        let plane = (outer.iter()).fold(x.view(), |view, &at| view.index_axis_move(axis, at));
        let plane = plane.into_dimensionality::<Ix2>();
        plane.map_or(f64::NAN, |plane| value(plane, [at[0], at[1]]))
    })
}

/// `reduce` gets the part of each window that is not padding.
fn pooled(x: &Array, window: [[usize; 2]; 3], reduce: impl Fn(ArrayView2<f64>) -> f64) -> Array {
    let ([kernel, stride, padding], old) = (window, &x.shape()[x.ndim() - 2..]);
    let size = [0, 1].map(|it| (old[it] + 2 * padding[it] - kernel[it]) / stride[it] + 1);
    planes(x, size, |plane, at| {
        let [rows, columns] = [0, 1].map(|axis| {
            let inside = |padded: usize| padded.saturating_sub(padding[axis]).min(old[axis]);
            inside(at[axis] * stride[axis])..inside(at[axis] * stride[axis] + kernel[axis])
        });
        reduce(plane.slice(s![rows, columns]))
    })
}

fn options([kernel, stride, padding]: [[usize; 2]; 3]) -> Pool2dOptions {
    Pool2dOptions::new(kernel).stride(stride).padding(padding)
}

fn maxima(on: &Target) -> Check {
    for (shape, window) in WINDOWS {
        let largest = |it: ArrayView2<f64>| it.fold(f64::NEG_INFINITY, |a, &b| a.max(b));
        let (x, options) = (on.distinct_noise(shape, 1), options(window));
        // Without a gradient to prepare for, the positions of the maxima are not recorded.
        let untracked = upload(on, &x)?.max_pool2d(options)?;
        on.close("untracked", &untracked, &pooled(&x, window, largest), 1e-7)?;
        let reference = |[x]: &[Array; 1]| pooled(x, window, largest);
        differentiable(on, [x], |[x]| x.max_pool2d(options), reference)
            .map_err(|stop| stop.about(format!("{window:?}")))?;
    }
    Ok(())
}

fn means(on: &Target) -> Check {
    for (shape, window) in WINDOWS {
        let area = (window[0][0] * window[0][1]) as f64;
        differentiable(
            on,
            [noise(shape, 2)],
            |[x]| x.avg_pool2d(options(window)),
            |[x]| pooled(x, window, |it| it.sum() / area),
        )
        .map_err(|stop| stop.about(format!("{window:?}")))?;
    }
    Ok(())
}

fn adaptive_means(on: &Target) -> Check {
    for size in [[1, 1], [3, 4], [9, 1]] {
        let mean = |plane: ArrayView2<f64>, at: [usize; 2]| {
            let [rows, columns] = [0, 1].map(|axis| {
                let edge = |part: usize| (part * plane.shape()[axis]) as f64 / size[axis] as f64;
                edge(at[axis]).floor() as usize..edge(at[axis] + 1).ceil() as usize
            });
            plane.slice(s![rows, columns]).mean().unwrap_or(f64::NAN)
        };
        differentiable(
            on,
            [noise(&[2, 2, 7, 10], 3)],
            |[x]| x.adaptive_avg_pool2d(size),
            |[x]| planes(x, size, mean),
        )
        .map_err(|stop| stop.about(format!("{size:?}")))?;
    }
    Ok(())
}

fn nan_wins_and_padding_never_does(on: &Target) -> Check {
    let (nan, low) = (f32::NAN, f32::NEG_INFINITY);
    let x = on.tensor([[-3.0, nan, 5.0, 1.0, nan, low, low, -2.0]])?;
    let options = Pool2dOptions::new([1, 2]).padding([0, 1]);
    let expected = [-3.0, nan, nan, low, -2.0];
    on.holds(&x.max_pool2d(options)?, &expected)?;
    let x = x.requires_grad()?;
    let y = x.max_pool2d(options)?;
    on.holds(&y, &expected)?;
    let gradients = y.backward_with(&on.tensor([[1.0, 2.0, 3.0, 4.0, 5.0]])?)?;
    on.holds(
        gradients.of(&x)?,
        &[1f32, 2.0, 0.0, 0.0, 3.0, 4.0, 0.0, 5.0],
    )
}

fn the_first_maximum_gets_the_gradient(on: &Target) -> Check {
    let x = on
        .tensor([[0.0, 7.0, 7.0], [7.0, 7.0, 7.0]])?
        .requires_grad()?;
    let y = x.max_pool2d(Pool2dOptions::new(2).stride(1))?;
    let gradients = y.sum(..)?.backward()?;
    on.holds(gradients.of(&x)?, &[0f32, 2.0, 0.0, 0.0, 0.0, 0.0])
}

fn resizing(on: &Target) -> Check {
    use Interpolation::{Bilinear, BilinearAlignCorners, Nearest};
    for mode in [Nearest, Bilinear, BilinearAlignCorners] {
        // Bilinear weights are a triangle function centred on each old pixel.
        let sample = |size: [usize; 2], plane: ArrayView2<f64>, at: [usize; 2]| {
            let [y, x] = [0, 1].map(|axis| {
                let [old, new, at] =
                    [plane.shape()[axis], size[axis], at[axis]].map(|it| it as f64);
                match mode {
                    Nearest => (at * old / new).floor(),
                    Bilinear => ((at + 0.5) * old / new - 0.5).clamp(0.0, old - 1.0),
                    _ => at * (old - 1.0) / (new - 1.0).max(1.0),
                }
            });
            let tent = |index: usize, centre: f64| (1.0 - (index as f64 - centre).abs()).max(0.0);
            let terms = plane.indexed_iter();
            terms
                .map(|((row, column), it)| tent(row, y) * tent(column, x) * it)
                .sum()
        };
        for (old, size) in [([5, 7], [9, 34]), ([7, 11], [3, 4]), ([4, 1], [1, 3])] {
            differentiable(
                on,
                [noise(&[2, old[0], old[1]], 4)],
                |[x]| x.resize(size, mode),
                |[x]| planes(x, size, |plane, at| sample(size, plane, at)),
            )
            .map_err(|stop| stop.about(format!("{mode:?} to {size:?}")))?;
        }
    }
    Ok(())
}

fn resizing_gives_pytorchs_values(on: &Target) -> Check {
    let x = on.tensor([[0.0, 8.0, 16.0]])?;
    let nearest = x.resize([1, 5], Interpolation::Nearest)?;
    on.holds(&nearest, &[0f32, 0.0, 8.0, 8.0, 16.0])?;
    let halves = x.resize([1, 6], Interpolation::Bilinear)?;
    on.holds(&halves, &[0f32, 2.0, 6.0, 10.0, 14.0, 16.0])?;
    let corners = x.resize([1, 5], Interpolation::BilinearAlignCorners)?;
    on.holds(&corners, &[0f32, 4.0, 8.0, 12.0, 16.0])?;
    // A neighbour without weight is not read.
    let odd = [1.0, nan_or(on, on.finite(1e30)), 3.0];
    on.holds(
        &on.tensor([odd])?.resize([1, 3], Interpolation::Bilinear)?,
        &odd,
    )
}

fn an_empty_batch_stays_empty(on: &Target) -> Check {
    let x = on.zeros([0, 3, 4, 6])?.requires_grad()?;
    for y in [
        x.max_pool2d(Pool2dOptions::new(2))?,
        x.avg_pool2d(Pool2dOptions::new(2))?,
        x.adaptive_avg_pool2d([2, 3])?,
        x.resize([2, 3], Interpolation::Bilinear)?,
    ] {
        equal(y.shape(), &[0, 3, 2, 3])?;
        equal(y.sum(..)?.backward()?.of(&x)?.shape(), x.shape())?;
    }
    let y = no_grad(|| x.max_pool2d(Pool2dOptions::new(2)))?;
    on.holds::<f32>(&y, &[])
}

fn bad_windows_are_errors(on: &Target) -> Check {
    let (x, window) = (on.zeros([2, 4, 4])?, Pool2dOptions::new(2));
    fails(
        x.max_pool2d(Pool2dOptions::new(5)),
        "does not fit in [4, 4]",
    )?;
    fails(x.max_pool2d(window.stride(0)), "stride [0, 0]")?;
    fails(x.avg_pool2d(window.stride(usize::MAX)), "1 to 2^30")?;
    fails(x.avg_pool2d(window.padding(2)), "more than half")?;
    fails(x.flatten(0)?.max_pool2d(window), "a height and a width")?;
    fails(on.tensor([[1, 2]])?.adaptive_avg_pool2d(1), "f32")?;
    fails(x.resize([0, 3], Interpolation::Nearest), "is empty")?;
    fails(
        x.resize(usize::MAX, Interpolation::Nearest),
        "above the limit",
    )
}
