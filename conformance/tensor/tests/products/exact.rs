//! Products of small integers, whose sums are exact in any order. So every type must give the bits of
//! the CPU's host routines, after one rounding. Each function returns the product kernels that ran.

use tripod_tensor::{Conv2dOptions, DType, Device, Result, Rng, Tensor};

/// Runs `work`, and gives the names of its product kernels, in order of name.
pub fn with_kernels<T>(device: &Device, work: impl FnOnce() -> Result<T>) -> (T, Vec<String>) {
    let profiler = device.raw().profiler().unwrap();
    let (value, profile) = (work().unwrap(), profiler.finish().unwrap());
    let is_product = |name: &String| name.starts_with("matmul") || name.starts_with("conv2d");
    let names = profile.rows().iter().map(|row| row.name.clone());
    let mut names = Vec::from_iter(names.filter(is_product));
    names.sort();
    names.dedup();
    (value, names)
}

/// `operation` gets a function that makes integers from -3 to 3 in any shape.
fn agrees(
    device: &Device,
    dtype: DType,
    what: &str,
    operation: impl Fn(&mut dyn FnMut(&[usize]) -> Result<Tensor>) -> Result<Vec<Tensor>>,
) -> Vec<String> {
    let run = |device: &Device, dtype| {
        let mut rng = Rng::new(1);
        operation(&mut |shape| {
            let values = (0..shape.iter().product()).map(|_| rng.below(7) as f32 - 3.0);
            Tensor::from_slice(device, &Vec::from_iter(values), shape)?.cast(dtype)
        })
    };
    let values = |it: &Tensor| it.cast(DType::F32)?.to_vec::<f32>();
    let (found, kernels) = with_kernels(device, || run(device, dtype));
    let expected = run(&Device::open("cpu").unwrap(), DType::F32).unwrap();
    for (at, (found, expected)) in found.iter().zip(expected).enumerate() {
        assert_eq!((found.dtype(), found.shape()), (dtype, expected.shape()));
        // Winograd's transforms are not exact.
        let expected = expected
            .detach()
            .round()
            .and_then(|it| values(&it.cast(dtype)?));
        let pairs = values(found).unwrap().into_iter().zip(expected.unwrap());
        let wrong = pairs.enumerate().find(|(_, (a, b))| a != b);
        assert_eq!(
            wrong, None,
            "tensor {at} of {what} on {device}, by {kernels:?}"
        );
    }
    kernels
}

/// Whether each operand is stored by columns.
pub const ORDERS: [[bool; 2]; 4] = [[false, false], [false, true], [true, false], [true, true]];

pub fn matmul(
    device: &Device,
    dtype: DType,
    [rows, depth, columns]: [usize; 3],
    by_columns: [bool; 2],
) -> Vec<String> {
    let what = format!("{rows} x {depth} x {columns}, {by_columns:?}");
    agrees(device, dtype, &what, |integers| {
        let mut matrix = |[rows, columns]: [usize; 2], by_columns| match by_columns {
            true => integers(&[columns, rows])?.t(),
            false => integers(&[rows, columns]),
        };
        let left = matrix([rows, depth], by_columns[0])?;
        Ok(vec![
            left.matmul(&matrix([depth, columns], by_columns[1])?)?,
        ])
    })
}

/// A batch of views that start within a word, one of them flipped.
pub fn matmul_of_views(device: &Device, dtype: DType, rows: usize) -> Vec<String> {
    agrees(device, dtype, "views", |integers| {
        let left = integers(&[2, rows, 25])?.slice(2, 1..)?.flip(1)?;
        let right = integers(&[2, 24, 41])?.slice(2, 1..)?.step_by(2, 3)?;
        Ok(vec![left.matmul(&right)?])
    })
}

/// With a bias, a residual and ReLU, and then both gradients.
pub fn conv2d(
    device: &Device,
    dtype: DType,
    [input, weight]: [[usize; 4]; 2],
    options: Conv2dOptions,
) -> Vec<String> {
    let what = format!("{input:?} by {weight:?} with {options:?}");
    agrees(device, dtype, &what, |integers| {
        let (x, w) = (
            integers(&input)?.requires_grad()?,
            integers(&weight)?.requires_grad()?,
        );
        let output = x.conv2d(&w, None, options)?;
        let (bias, other) = (integers(&weight[..1])?, integers(output.shape())?);
        let gradients = output.backward_with(&other)?;
        let fused = x.conv2d_relu(&w, Some(&bias), Some(&other), options)?;
        Ok(vec![
            fused,
            gradients.of(&x)?.clone(),
            gradients.of(&w)?.clone(),
        ])
    })
}
