//! The matrix product.

use std::mem::swap;
use std::sync::OnceLock;

use smallvec::SmallVec;
use tripod::{Kernel, host};

use super::product::{MAX_THIN_ROWS, Operand, Operation, Products, Rounding};
use super::product::{matmul as op, runs_host_routines};
use super::routines::matmul as routines;
use crate::layout::{Layout, MAX_RANK, Shape, broadcast_shapes};
use crate::{DType, Device, Error, Result, Tensor};

const NAME: &str = "matmul";
/// The axes of a batch that the kernel supports.
const BATCH_AXES: usize = 3;

impl Tensor {
    /// The matrix product over the last two axes, for each position along the others, which
    /// broadcast.
    ///
    /// A vector counts as a row on the left and as a column on the right, and the result lacks that
    /// axis. Transposed and other strided views are read in place.
    ///
    /// The operands have one type, which the result has too. The sums are always `f32`.
    ///
    /// ```
    /// # use tripod_tensor::{Device, Tensor};
    /// # let device = Device::open("cpu")?;
    /// let a = Tensor::new(&device, [[1.0, 2.0], [3.0, 4.0]])?;
    /// assert_eq!(a.matmul(&a.t()?)?.to_vec::<f32>()?, [5.0, 11.0, 11.0, 25.0]);
    /// # Ok::<(), tripod_tensor::Error>(())
    /// ```
    pub fn matmul(&self, other: &Self) -> Result<Self> {
        let [left, right] = self.factors(NAME, other)?;
        left.matmul_of_one_type(&right)
    }

    fn matmul_of_one_type(&self, other: &Self) -> Result<Self> {
        let mismatch = |rule| Error::shapes(NAME, self.shape(), other.shape(), rule);
        let (left_batch, rows, depth) = match *self.shape() {
            [] => return Err(mismatch("each needs an axis; `mul` takes a number")),
            [depth] => (&[][..], None, depth),
            [ref batch @ .., rows, depth] => (batch, Some(rows), depth),
        };
        let (right_batch, right_depth, columns) = match *other.shape() {
            [] => return Err(mismatch("each needs an axis; `mul` takes a number")),
            [depth] => (&[][..], depth, None),
            [ref batch @ .., depth, columns] => (batch, depth, Some(columns)),
        };
        if depth != right_depth {
            return Err(mismatch(
                "the left needs as many columns as the right has rows",
            ));
        }
        let mut shape = broadcast_shapes(NAME, left_batch, right_batch)
            .map_err(|_| mismatch("before the last two axes, lengths must be equal or 1"))?;
        shape.extend(rows.into_iter().chain(columns));

        let right = match columns {
            Some(_) => other.clone(),
            None => other.unsqueeze(1)?,
        };
        // With one matrix on the right, the left's batch is just more rows. That may cost a copy,
        // which is still cheaper than a gradient for each matrix in the batch.
        let all_rows = Layout::dense(&[
            left_batch.iter().product::<usize>() * rows.unwrap_or(1),
            depth,
        ])?;
        let stacks =
            right.rank() == 2 && (right.is_tracked() || self.layout.reshaped(&all_rows).is_some());
        let left = match rows.is_none() || stacks && self.rank() > 2 {
            true => self.reshape(all_rows.shape())?,
            false => self.clone(),
        };
        let product = tracked_product(&left, &right)?;
        match product.shape() == &shape[..] {
            true => Ok(product),
            false => product.reshape(shape),
        }
    }
}

fn tracked_product(left: &Tensor, right: &Tensor) -> Result<Tensor> {
    // Each is kept only for the other's gradient.
    let kept_left = right.is_tracked().then(|| left.detach());
    let kept_right = left.is_tracked().then(|| right.detach());
    let (left_layout, right_layout) = (left.layout, right.layout);
    Ok(
        product(left, right, Rounding::Usual)?.with_gradient([left, right], move |grad, _| {
            let of_left = kept_right
                .as_ref()
                .map(|it| gradient(&left_layout, grad, &it.t()?));
            let of_right = kept_left
                .as_ref()
                .map(|it| gradient(&right_layout, &it.t()?, grad));
            Ok([of_left.transpose()?, of_right.transpose()?])
        }),
    )
}

/// `left * right` as the gradient of an operand. That of a transposed matrix comes out transposed
/// too, so that a linear layer's weight gets a contiguous one.
fn gradient(operand: &Layout, left: &Tensor, right: &Tensor) -> Result<Tensor> {
    let strides = &operand.strides[..operand.shape().len()];
    let whole = match *strides {
        [.., 1, column] if column != 1 => product(&right.t()?, &left.t()?, Rounding::Usual)?.t()?,
        _ => product(left, right, Rounding::Usual)?,
    };
    whole.sum_to(operand.shape())
}

/// Multiplies operands that have at least two axes and are known to match. It records no gradient.
pub(super) fn product(left: &Tensor, right: &Tensor, rounding: Rounding) -> Result<Tensor> {
    let (left_batch, &[rows, depth]) = batch_and_matrix(left)?;
    let (right_batch, &[_, columns]) = batch_and_matrix(right)?;
    let batch = broadcast_shapes(NAME, left_batch, right_batch)?;
    let shaped = |matrix: [usize; 2]| batch.iter().copied().chain(matrix).collect::<Shape>();
    let shape = shaped([rows, columns]);
    if left.numel() == 0 || right.numel() == 0 {
        return Tensor::filled(left.device(), &shape, rounding.result(left.dtype()), 0);
    }
    // The host routines take no negative strides, and copying is much faster than the WGSL.
    let is_flipped = |it: &Tensor| it.layout.is_flipped();
    let on_host = runs_host_routines(left.device())?;
    if on_host && (is_flipped(left) || is_flipped(right)) {
        let [left, right] = [left, right].map(|it| match is_flipped(it) {
            true => it.copied(),
            false => Ok(it.detach()),
        });
        return product(&left?, &right?, rounding);
    }
    // This bounds the batch, whose axes are counted in 32 bits below.
    Layout::dense(&shape)?;
    let axes = batch_axes(&batch, [left, right]);
    if axes.len() > BATCH_AXES {
        let left = left.detach().expand(shaped([rows, depth]))?.contiguous()?;
        let right = right
            .detach()
            .expand(shaped([depth, columns]))?
            .contiguous()?;
        return product(&left, &right, rounding);
    }

    let mut params = op::Matmul::default();
    (params.rows, params.columns, params.depth) = (rows as u32, columns as u32, depth as u32);
    params.result = [params.columns, 1];
    for at in 0..BATCH_AXES {
        let axis = axes.get(BATCH_AXES - 1 - at).copied().unwrap_or([1, 0, 0]);
        [
            params.batch[at],
            params.left.batch[at],
            params.right.batch[at],
        ] = axis;
    }
    for (operand, Tensor { layout, .. }) in [(&mut params.left, left), (&mut params.right, right)] {
        let last = layout.shape().len() - 1;
        operand.offset = layout.offset;
        (operand.row, operand.column) = (layout.strides[last - 1], layout.strides[last]);
    }
    launch(params, [left, right], on_host, rounding, &shape)
}

/// Launches the products, on a host routine if `on_host`.
fn launch(
    mut params: op::Matmul,
    mut operands: [&Tensor; 2],
    on_host: bool,
    rounding: Rounding,
    shape: &[usize],
) -> Result<Tensor> {
    // The thin kernel and `gemv` are for few rows. The transposed product makes rows of few columns.
    let suits_few_rows = |it: &op::Matmul| match on_host {
        true => routines::suits_gemv(it),
        false => it.rows as usize <= MAX_THIN_ROWS,
    };
    if params.columns < params.rows && suits_few_rows(&transposed(params)) {
        params = transposed(params);
        operands.reverse();
    }
    let (left, right) = (params.left, params.right);
    let mut products = Products {
        operation: Operation::Matmul,
        dtype: operands[0].dtype(),
        rounding,
        count: params.batch.iter().map(|&it| it as usize).product(),
        rows: params.rows as usize,
        columns: params.columns as usize,
        depth: params.depth as usize,
        operands: [
            operand(
                operands[0],
                left,
                [params.rows, left.row],
                [params.depth, left.column],
            )?,
            operand(
                operands[1],
                right,
                [params.columns, right.column],
                [params.depth, right.row],
            )?,
        ],
        result_alignment: match params.result[1] {
            1 => params.columns as usize,
            _ => 1,
        },
        relu: false,
        routine: None,
    };
    if on_host {
        let is_gemv = suits_few_rows(&params);
        products.routine = Some(routine(operands[0].device(), &products, is_gemv)?);
    }
    let result = products.run(operands[0].device(), shape, &[], |plan| {
        (params.splits, params.lanes) = (plan.splits, plan.lanes);
        params.tiles_across = plan.tiles_across;
        params
    })?;
    result.cast_now(products.result())
}

/// A kernel that takes the operands' type, with a host routine attached.
fn routine(device: &Device, products: &Products<'_>, is_gemv: bool) -> Result<&'static Kernel> {
    static KERNELS: [[OnceLock<Kernel>; 2]; 3] = [const { [const { OnceLock::new() }; 2] }; 3];
    let ([for_f32, for_f16, for_bf16], dtype) = (&KERNELS, products.dtype);
    let known = &match dtype {
        DType::F16 => for_f16,
        DType::BF16 => for_bf16,
        _ => for_f32,
    }[usize::from(is_gemv)];
    if let Some(kernel) = known.get() {
        return Ok(kernel);
    }
    let plain = match dtype {
        DType::F32 => op::matmul::kernel(),
        _ => &products.thin_kernel(device)?,
    };
    Ok(known.get_or_init(|| match is_gemv {
        true => host::attach(plain, "gemv", move |context| routines::gemv(context, dtype)),
        false => host::attach(plain, "gemm", move |context| routines::gemm(context, dtype)),
    }))
}

/// `lines` and `depth` are each a length and a stride.
fn operand(
    tensor: &Tensor,
    place: op::Operand,
    lines: [u32; 2],
    depth: [u32; 2],
) -> Result<Operand<'_>> {
    let depth_is_adjacent = depth[1] < lines[1];
    let [[len, step], [stretch, stride]] = match depth_is_adjacent {
        true => [depth, lines],
        false => [lines, depth],
    };
    let starts = place.batch.iter().fold(place.offset, |all, it| all | it);
    Ok(Operand {
        words: tensor.storage()?,
        depth_is_adjacent,
        alignment: if step == 1 {
            (starts | stride | len) as usize
        } else {
            1
        },
        stretch: stretch as usize,
        is_flipped: tensor.layout.is_flipped(),
    })
}

/// The product of the transposed operands in the other order, which stores the same result.
fn transposed(mut params: op::Matmul) -> op::Matmul {
    swap(&mut params.rows, &mut params.columns);
    swap(&mut params.left, &mut params.right);
    for operand in [&mut params.left, &mut params.right] {
        swap(&mut operand.row, &mut operand.column);
    }
    params.result.reverse();
    params
}

fn batch_and_matrix(tensor: &Tensor) -> Result<(&[usize], &[usize; 2])> {
    let parts = tensor.shape().split_last_chunk();
    parts.ok_or_else(|| Error::invalid(NAME, "a matrix has two axes"))
}

/// The length and the two strides of each axis of a batch, from the innermost out. Axes that are
/// contiguous with each other in both operands are coalesced.
fn batch_axes(batch: &[usize], operands: [&Tensor; 2]) -> SmallVec<[[u32; 3]; MAX_RANK]> {
    let mut axes = SmallVec::<[[u32; 3]; MAX_RANK]>::new();
    for (from_end, &length) in batch.iter().rev().enumerate().filter(|&(_, &it)| it > 1) {
        let [left, right] = operands.map(|it| match it.rank().checked_sub(from_end + 3) {
            Some(axis) if it.shape()[axis] > 1 => it.layout.strides[axis],
            _ => 0,
        });
        match axes.last_mut() {
            Some([inner, a, b]) if [left, right] == [*a, *b].map(|it| it.wrapping_mul(*inner)) => {
                *inner = inner.wrapping_mul(length as u32);
            }
            _ => axes.push([length as u32, left, right]),
        }
    }
    axes
}
