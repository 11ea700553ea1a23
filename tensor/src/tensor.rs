//! The tensor type: its properties, reading it back, and binding it to a kernel.

use std::sync::Arc;

use tripod::ndarray::ArrayD;
use tripod::{Buffer, Element, View, ViewMut};

use crate::autograd::Node;
use crate::fusion::flush;
use crate::layout::Layout;
use crate::storage::Storage;
use crate::{Axis, DType, Device, Error, Result, Value};

/// A range of a buffer binds at a multiple of this many words.
pub(crate) const BINDING_ALIGNMENT: u32 = 64;

/// How many elements the host converts at a time when it streams a tensor.
pub(crate) const CHUNK_LEN: usize = 1 << 18;

/// An array of up to 8 axes and fewer than 2³¹ elements on a [`Device`]. It never changes, so clones
/// and views are cheap and share their memory.
#[derive(Clone)]
pub struct Tensor {
    storage: Arc<Storage>,
    pub(crate) layout: Layout,
    dtype: DType,
    /// Its autograd node, if it depends on something that requires a gradient.
    pub(crate) node: Option<Arc<Node>>,
    /// Whether it is a gradient, or was computed from one that was not detached.
    pub(crate) is_from_gradient: bool,
}

impl Tensor {
    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        self.layout.shape()
    }

    /// The shape as an array, if it has that many axes: `let [n, c, h, w] = x.dims()?`.
    pub fn dims<const N: usize>(&self) -> Result<[usize; N]> {
        self.expect_rank("dims")
    }

    /// The length of one axis.
    pub fn size(&self, axis: impl Axis) -> Result<usize> {
        Ok(self.shape()[self.axis("size", axis)?])
    }

    /// The number of axes.
    pub fn rank(&self) -> usize {
        self.shape().len()
    }

    /// The number of elements.
    pub fn numel(&self) -> usize {
        self.layout.numel()
    }

    /// The type of its elements.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The device that it is on.
    pub fn device(&self) -> &Device {
        &self.storage.device
    }

    /// Waits for the device, and returns the elements in row-major order.
    pub fn to_vec<T: Value>(&self) -> Result<Vec<T>> {
        self.expect_dtype("read", T::DTYPE)?;
        let words = self.to_words()?;
        let element = |at| T::from_word(T::DTYPE.unpack(&words, at));
        match size_of::<T>() == size_of::<u32>() {
            // This reuses the memory.
            true => Ok(words.into_iter().map(T::from_word).collect()),
            false => self.device().collect((0..self.numel()).map(element)),
        }
    }

    /// Waits for the device, and returns the elements as an array of the same shape.
    pub fn to_array<T: Value>(&self) -> Result<ArrayD<T>> {
        ArrayD::from_shape_vec(self.shape(), self.to_vec()?).map_err(Error::other)
    }

    /// Waits for the device, and returns the only element.
    pub fn item<T: Value>(&self) -> Result<T> {
        let only = match self.numel() {
            1 => self.to_vec()?.pop(),
            _ => None,
        };
        only.ok_or_else(|| {
            let problem = format!("shape {:?} is not one element", self.shape());
            Error::invalid("item", problem)
        })
    }

    /// The elements, packed as on a device. What follows them in the last word is unspecified.
    pub(crate) fn to_words(&self) -> Result<Vec<u32>> {
        let dense = match self.is_dense_from_a_multiple_of(1) {
            true => self,
            false => &self.copied()?,
        };
        let words = self.device().queue().download(dense.dense_words()?)?;
        self.device().take_fault()?;
        Ok(words)
    }

    /// Flat pieces of at most a megabyte, so that the host needs no room for a whole copy.
    pub(crate) fn chunks(&self) -> Result<impl Iterator<Item = Result<Self>>> {
        let (flat, count) = (self.detach().flatten(0)?, self.numel());
        let starts = (0..count).step_by(CHUNK_LEN);
        Ok(starts.map(move |start| flat.narrow(0, start, CHUNK_LEN.min(count - start))))
    }

    /// The tensor on `device`. A copy between two devices waits, and goes through the host.
    pub fn to(&self, device: &Device) -> Result<Self> {
        if self.device() == device {
            return Ok(self.clone());
        }
        let moved = Self::from_words(device, &self.to_words()?, self.dtype, self.shape())?;
        let home = self.device().clone();
        Ok(moved.with_unary_gradient(self, move |grad| grad.to(&home)))
    }

    /// Whether [`Self::buffer`] works: the elements are in row-major order, and start at an offset
    /// that a kernel can bind.
    pub fn is_contiguous(&self) -> bool {
        self.is_dense_from_a_multiple_of(BINDING_ALIGNMENT)
    }

    fn is_dense_from_a_multiple_of(&self, words: u32) -> bool {
        let elements = words * self.dtype.per_word() as u32;
        let is_aligned = self.layout.offset.is_multiple_of(elements);
        self.numel() == 0 || is_aligned && self.layout.is_dense()
    }

    /// The same tensor, copied if it is not contiguous.
    pub fn contiguous(&self) -> Result<Self> {
        if self.is_contiguous() {
            return Ok(self.clone());
        }
        Ok(Self {
            node: self.node.clone(),
            is_from_gradient: self.is_from_gradient,
            ..self.copied()?
        })
    }

    /// The elements of a contiguous tensor, for a kernel to read. `bool`s are read as `u32`.
    /// The narrow types fill whole words, whose spare bits are unspecified, and can be read as those `u32`s.
    /// Like [`Device::stream`], it first queues this thread's pending work.
    pub fn buffer<T: Value + Element>(&self) -> Result<View<'_, T>> {
        flush(Some(self.device()))?;
        self.elements()
    }

    /// [`Self::buffer`] for this crate's kernels, which leaves other tensors' work pending.
    pub(crate) fn elements<T: Value + Element>(&self) -> Result<View<'_, T>> {
        if !(T::DTYPE == DType::U32 && (self.dtype == DType::Bool || self.dtype.is_packed())) {
            self.expect_dtype("buffer", T::DTYPE)?;
        }
        Ok(self.words()?.cast()?)
    }

    /// The elements, for a kernel to change in place. They are copied first if another tensor
    /// shares them, as by `Arc::make_mut`, or if they are not contiguous. No gradient flows
    /// through the tensor afterwards. The narrow types can be changed as `u32`s too.
    pub fn buffer_mut<T: Value + Element>(&mut self) -> Result<ViewMut<'_, T>> {
        flush(Some(self.device()))?;
        self.elements_mut()
    }

    /// [`Self::buffer_mut`] for this crate's kernels.
    pub(crate) fn elements_mut<T: Value + Element>(&mut self) -> Result<ViewMut<'_, T>> {
        if !(T::DTYPE == DType::U32 && self.dtype.is_packed()) {
            self.expect_dtype("buffer_mut", T::DTYPE)?;
        }
        (self.node, self.is_from_gradient) = (None, false);
        Ok(self.words_mut()?.cast()?)
    }

    /// Wraps a buffer that holds the elements in row-major order. That of a narrow type is rounded up
    /// to whole words.
    pub fn from_buffer<T: Value + Element>(
        device: &Device,
        buffer: Buffer<T>,
        shape: impl AsRef<[usize]>,
    ) -> Result<Self> {
        const OPERATION: &str = "from_buffer";
        let layout = Layout::dense(shape.as_ref())?;
        if buffer.device() != device.raw() {
            return Err(Error::DeviceMismatch {
                operation: OPERATION,
                left: buffer.device().name().to_owned(),
                right: device.name().to_owned(),
            });
        }
        if buffer.len() != layout.numel().next_multiple_of(T::DTYPE.per_word()) {
            expect_count(OPERATION, buffer.len(), &layout)?;
        }
        device.check_fits(&layout, size_of::<T>())?;
        Ok(Self::wrap(device, buffer.cast()?, T::DTYPE, layout))
    }

    pub(crate) fn wrap(device: &Device, words: Buffer<u32>, dtype: DType, layout: Layout) -> Self {
        Self::from_storage(Storage::new(device, words), dtype, layout)
    }

    pub(crate) fn from_storage(storage: Arc<Storage>, dtype: DType, layout: Layout) -> Self {
        Self {
            storage,
            layout,
            dtype,
            node: None,
            is_from_gradient: false,
        }
    }

    /// New `f32`s in this tensor's shape, every one of which `launch` writes.
    pub(crate) fn written_by(
        &self,
        launch: impl FnOnce(ViewMut<'_, f32>) -> Result<()>,
    ) -> Result<Self> {
        self.reinterpreted(DType::F32)
            .words_written_by(|words| launch(words.cast()?))
    }

    /// The same for the words of this tensor's type.
    pub(crate) fn words_written_by(
        &self,
        launch: impl FnOnce(ViewMut<'_, u32>) -> Result<()>,
    ) -> Result<Self> {
        let dense = Layout::dense(self.shape())?;
        let mut words = self.device().alloc_words(&dense, self.dtype)?;
        launch(words.view_mut().overwritten())?;
        Ok(Self::wrap(self.device(), words, self.dtype, dense))
    }

    /// Another view of the same storage, with no gradient.
    pub(crate) fn with_layout(&self, layout: Layout) -> Self {
        Self {
            storage: self.storage.clone(),
            layout,
            dtype: self.dtype,
            node: None,
            is_from_gradient: false,
        }
    }

    /// The same bits as another type, with no gradient.
    pub(crate) fn reinterpreted(&self, dtype: DType) -> Self {
        Self {
            dtype,
            ..self.detach()
        }
    }

    pub(crate) fn shared_storage(&self) -> &Arc<Storage> {
        &self.storage
    }

    /// All of the storage, which `layout` indexes. Any pending work for it is queued.
    pub(crate) fn storage(&self) -> Result<View<'_, u32>> {
        Ok(self.storage.words()?.view())
    }

    /// The elements of a contiguous tensor, whatever their type.
    pub(crate) fn words(&self) -> Result<View<'_, u32>> {
        if !self.is_contiguous() {
            let problem = "the tensor is a strided view; call `contiguous` first";
            return Err(Error::invalid("buffer", problem));
        }
        self.dense_words()
    }

    fn dense_words(&self) -> Result<View<'_, u32>> {
        Ok(self.storage()?.slice(self.dense_range())?)
    }

    pub(crate) fn words_mut(&mut self) -> Result<ViewMut<'_, u32>> {
        self.make_unique()?;
        let range = self.dense_range();
        Ok(Storage::words_mut(&mut self.storage)?.slice_mut(range)?)
    }

    /// Makes it contiguous and the only user of its storage. Returns the storage and its layout.
    pub(crate) fn make_unique(&mut self) -> Result<(&mut Buffer<u32>, Layout)> {
        if !self.is_contiguous() || !Storage::is_unique(&mut self.storage) {
            let copy = self.copied()?;
            copy.evaluate()?;
            *self = copy;
        }
        Ok((Storage::words_mut(&mut self.storage)?, self.layout))
    }

    /// The words of a dense tensor that starts at one.
    fn dense_range(&self) -> std::ops::Range<usize> {
        match [self.layout.offset as usize, self.numel()].map(|it| self.dtype.words(it)) {
            [_, 0] => 0..0,
            [start, count] => start..start + count,
        }
    }
}

pub(crate) fn expect_count(operation: &'static str, count: usize, layout: &Layout) -> Result<()> {
    if count == layout.numel() {
        return Ok(());
    }
    let problem = format!("{count} elements do not make shape {:?}", layout.shape());
    Err(Error::invalid(operation, problem))
}
