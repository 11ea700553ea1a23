//! Launches the gathers and scatters. Each is the other's backward pass.

use tripod::algorithms::{self, Order, Segments};
use tripod::{Buffer, View, ViewMut};

use super::pick_routines;
use super::product::runs_host_routines;
use crate::layout::{Layout, Shape};
use crate::{DType, Error, Result, Tensor};

tripod::kernels! {
    pub(super) mod kernels = ["kernels/bits.wgsl", "kernels/fault.wgsl", "kernels/index.wgsl"];
}

/// Fewer columns would leave most of a workgroup idle.
const MIN_COLUMNS: usize = 12;
/// With more picks, it pays to sort them and share them among invocations.
const MAX_SERIAL_PICKS: usize = 64;
/// With this many, an invocation for each column has enough to do.
const MIN_PARALLEL_COLUMNS: usize = 128;

/// How a scattered value combines with the element that is already there.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum ScatterMode {
    Add,
    Replace,
}

/// Indexes into the middle axis of a dense (outer, length, inner), which pick out a dense (outer,
/// picks, inner). There is one for each of those elements, or one for each whole slice.
#[derive(Clone)]
pub(super) struct Picks {
    operation: &'static str,
    indexes: Tensor,
    sizes: [usize; 3],
    picks: usize,
    /// Whether a bad index is still to be reported. A backward pass does not report it again.
    reports: bool,
}

impl Picks {
    pub fn new(
        operation: &'static str,
        source: &Tensor,
        indexes: &Tensor,
        sizes: [usize; 3],
        picks: usize,
    ) -> Result<Self> {
        source.expect_same_device(operation, indexes)?;
        indexes.expect_integers(operation)?;
        Layout::dense(&sizes)?;
        Ok(Self {
            operation,
            indexes: indexes.contiguous()?,
            sizes,
            picks,
            reports: true,
        })
    }

    /// Each index picks a whole slice of the axis.
    pub fn of_slices(
        operation: &'static str,
        source: &Tensor,
        axis: usize,
        indexes: &Tensor,
    ) -> Result<Self> {
        let sizes = source.layout.around(axis);
        Self::new(operation, source, indexes, sizes, indexes.numel())
    }

    /// Each index picks the element whose other coordinates are the index's own.
    pub fn of_elements(
        operation: &'static str,
        source: &Tensor,
        axis: usize,
        indexes: &Tensor,
    ) -> Result<Self> {
        let (own, theirs) = (source.shape(), indexes.shape());
        if own.len() != theirs.len() || (0..own.len()).any(|at| at != axis && own[at] != theirs[at])
        {
            let rule = "only the indexed axis may differ";
            return Err(Error::shapes(operation, own, theirs, rule));
        }
        let sizes = source.layout.around(axis);
        // Indexes that are broadcast along every other axis pick whole slices.
        let along_axis = indexes.layout.select_axes([axis]);
        let is_broadcast =
            |at: usize| at == axis || theirs[at] == 1 || indexes.layout.strides[at] == 0;
        match indexes.numel() > 0 && (0..own.len()).all(is_broadcast) {
            true => Self::of_slices(operation, source, axis, &indexes.with_layout(along_axis)),
            false => Self::new(operation, source, indexes, sizes, theirs[axis]),
        }
    }

    /// The picked elements of `source`, in this shape.
    pub fn gather(&self, source: &Tensor, shape: &[usize]) -> Result<Tensor> {
        let (device, dense) = (source.device(), Layout::dense(shape)?);
        let dtype = source.dtype();
        let mut words = device.alloc_words(&dense, dtype)?;
        if source.numel() == 0 || dense.numel() == 0 {
            self.check()?;
        } else {
            let (values, output) = (source.contiguous()?, words.view_mut().overwritten());
            self.gather_into(output, values.words()?, dtype.per_word())?;
        }
        Ok(self.with_gradient(Tensor::wrap(device, words, dtype, dense), source))
    }

    fn gather_into(
        &self,
        output: ViewMut<'_, u32>,
        values: View<'_, u32>,
        per_word: usize,
    ) -> Result<()> {
        let [outer, length, inner] = self.sizes;
        if per_word > 1 && !self.is_by_element() && inner.is_multiple_of(per_word) {
            let of_words = Self {
                sizes: [outer, length, inner / per_word],
                ..self.clone()
            };
            return of_words.gather_into(output, values, 1);
        }
        let (device, params, indexes) =
            (self.indexes.device(), self.params(), self.indexes.words()?);
        let of_slices = match params.column_groups > 0 && runs_host_routines(device)? {
            true => &pick_routines::GATHER,
            false => kernels::gather_slices::kernel(),
        };
        self.with_status(|status, id| {
            device.enqueue(if per_word > 1 {
                let (per_word, words) = (per_word as u32, output.len());
                kernels::gather_packed(params, indexes, values, output, per_word, status, id)
                    .over(words)
            } else if self.is_by_element() {
                kernels::gather_elements(params, indexes, values, output, status, id)
                    .over(params.elements)
            } else {
                kernels::gather_slices(params, indexes, values, output, status, id)
                    .with_kernel(of_slices)
                    .groups(slice_groups(&params))
            })
        })
    }

    /// Gives `gathered`, which holds the picked elements of `source`, its gradient.
    pub fn with_gradient(&self, gathered: Tensor, source: &Tensor) -> Tensor {
        let picks = self.reported();
        gathered.with_part_gradient(source, move |total, _, grad| {
            picks.scatter_into(total.words_mut()?, &grad.widened()?, ScatterMode::Add)
        })
    }

    /// `initial` with `values` scattered to the picked elements.
    pub fn scatter(&self, initial: &Tensor, values: &Tensor, mode: ScatterMode) -> Result<Tensor> {
        if initial.dtype().is_packed() || values.dtype().is_packed() {
            return initial.in_32_bits(|it| self.scatter(it, &values.widened()?, mode));
        }
        let (device, dense) = (initial.device(), Layout::dense(initial.shape())?);
        let mut words = device.alloc_for(&dense)?;
        // Floats are summed by themselves first, or a large initial value would round each away.
        let is_summed_apart = mode == ScatterMode::Add && initial.dtype() == DType::F32;
        if !is_summed_apart {
            device
                .queue()
                .copy(initial.contiguous()?.words()?, &mut words)?;
        }
        self.scatter_into(words.view_mut(), values, mode)?;
        let mut result = Tensor::wrap(device, words, initial.dtype(), dense);
        if is_summed_apart {
            result = initial.detach().add(result)?;
        }

        let (picks, shape) = (self.reported(), Shape::from_slice(values.shape()));
        Ok(result.with_gradient([initial, values], move |grad, _| {
            let of_values = picks.gather(grad, &shape)?;
            if mode == ScatterMode::Add {
                return Ok([Some(grad.clone()), Some(of_values)]);
            }
            // Only the last value written to an element gets that element's gradient.
            let numbers = Tensor::arange(grad.device(), 0..of_values.numel())?.reshape(&shape)?;
            let untouched = Tensor::full(grad.device(), grad.shape(), u32::MAX)?;
            let last_writer = picks.scatter(&untouched, &numbers, mode)?;
            let is_last = picks.gather(&last_writer, &shape)?.eq(&numbers)?;
            Ok([
                Some(last_writer.eq(u32::MAX)?.where_cond(grad, 0)?),
                Some(is_last.where_cond(&of_values, 0)?),
            ])
        }))
    }

    /// The flat offset of each picked element. There must be an index for each.
    pub fn addresses(&self) -> Result<Tensor> {
        let (device, count) = (self.indexes.device(), self.indexes.numel());
        let (mut addresses, indexes) = (device.alloc([count])?, self.indexes.words()?);
        let output = addresses.view_mut().overwritten();
        self.with_status(|status, id| {
            device
                .enqueue(kernels::addresses(self.params(), indexes, output, status, id).over(count))
        })?;
        Tensor::from_buffer(device, addresses, [count])
    }

    fn scatter_into(
        &self,
        output: ViewMut<'_, u32>,
        values: &Tensor,
        mode: ScatterMode,
    ) -> Result<()> {
        if output.is_empty() || values.numel() == 0 {
            return self.check();
        }
        let (device, values) = (values.device(), values.contiguous()?);
        let params = |picks: &Self| kernels::Params {
            is_float: (values.dtype() == DType::F32).into(),
            replaces: (mode == ScatterMode::Replace).into(),
            ..picks.params()
        };
        // The routine would take these on one thread, and miss the cache at every value.
        let has_many_columns = self.is_by_element()
            && self.sizes[2] >= MIN_PARALLEL_COLUMNS
            && self.picks <= kernels::SUM_BLOCK as usize;
        let kernel = match runs_host_routines(device)? {
            true if !has_many_columns => &pick_routines::SCATTER,
            _ if has_many_columns || self.picks <= MAX_SERIAL_PICKS => {
                kernels::scatter_in_order::kernel()
            }
            _ if !self.is_by_element() => {
                return self.scatter_sorted(params(self), output, values.words()?);
            }
            _ => {
                let flat = Self {
                    indexes: self.addresses()?,
                    sizes: [1, output.len(), 1],
                    picks: values.numel(),
                    ..self.reported()
                };
                return flat.scatter_sorted(params(&flat), output, values.words()?);
            }
        };
        let (params, indexes, values) = (params(self), self.indexes.words()?, values.words()?);
        self.with_status(|status, id| {
            let call = kernels::scatter_in_order(params, indexes, values, output, status, id);
            device.enqueue(
                call.with_kernel(kernel)
                    .over(params.elements / params.picks),
            )
        })
    }

    /// Scatters slices. A stable sort of the indexes groups each place's values, in order.
    fn scatter_sorted(
        &self,
        params: kernels::Params,
        output: ViewMut<'_, u32>,
        values: View<'_, u32>,
    ) -> Result<()> {
        let (device, picks) = (self.indexes.device(), self.picks);
        let (mut sorted, mut sources) = (device.alloc([picks])?, device.alloc([picks])?);
        algorithms::top_k(
            device.queue(),
            Order::Ascending,
            Segments::Whole,
            picks,
            self.indexes.words()?,
            &mut sorted,
            &mut sources,
        )?;
        self.with_status(|status, id| {
            let call =
                kernels::scatter_sorted(params, &sorted, &sources, values, output, status, id);
            device.enqueue(call.groups(slice_groups(&params)))
        })
    }

    /// Reports a bad index where there are no elements to move.
    fn check(&self) -> Result<()> {
        let alone = Self {
            sizes: [1, self.sizes[1], 1],
            picks: self.indexes.numel(),
            ..self.clone()
        };
        alone.addresses().map(drop)
    }

    fn reported(&self) -> Self {
        Self {
            reports: false,
            ..self.clone()
        }
    }

    fn with_status(&self, launch: impl FnOnce(&mut Buffer<u32>, u32) -> Result<()>) -> Result<()> {
        let device = self.indexes.device();
        device.with_status(self.operation, &self.indexes, launch)
    }

    fn elements(&self) -> usize {
        self.sizes[0] * self.picks * self.sizes[2]
    }

    /// Slices of one element count too.
    fn is_by_element(&self) -> bool {
        self.indexes.numel() == self.elements()
    }

    fn params(&self) -> kernels::Params {
        let [_, length, inner] = self.sizes;
        kernels::Params {
            length: length as u32,
            picks: self.picks as u32,
            inner: inner as u32,
            elements: self.elements() as u32,
            column_groups: match inner {
                MIN_COLUMNS.. => (inner as u32).div_ceil(kernels::WIDTH),
                _ => 0,
            },
            is_by_element: self.is_by_element().into(),
            reports: self.reports.into(),
            ..Default::default()
        }
    }
}

fn slice_groups(params: &kernels::Params) -> u32 {
    match params.column_groups {
        0 => params.elements.div_ceil(kernels::WIDTH),
        column_groups => params.elements / params.inner * column_groups,
    }
}
