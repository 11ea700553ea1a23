//! Typed memory on a device.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, RangeBounds};
use std::sync::Arc;

use crate::allocation::Allocation;
use crate::view::Extent;
use crate::{Device, Element, Result, View, ViewMut};

/// Elements of type `T` in a device's memory. Dropping it is safe while work still uses it.
///
/// Reading takes `&` and writing takes `&mut`, so a launch that would alias it does not compile.
///
/// ```
/// # let device = tripod::open("cpu")?;
/// # let stream = device.stream()?;
/// let mut points = device.alloc::<[f32; 2]>(3)?; // all zero
/// stream.write(points.slice_mut(2..)?, &[[1.0, 2.0]])?;
/// let numbers = points.cast::<f32>()?;
/// assert_eq!(stream.download(numbers.slice(3..)?)?, [0.0, 1.0, 2.0]);
/// # Ok::<(), tripod::Error>(())
/// ```
pub struct Buffer<T> {
    device: Device,
    /// An empty buffer has no memory.
    allocation: Option<Allocation>,
    len: usize,
    element: PhantomData<T>,
}

impl<T: Element> Buffer<T> {
    pub(crate) fn new(device: Device, allocation: Option<Allocation>, len: usize) -> Self {
        Self {
            device,
            allocation,
            len,
            element: PhantomData,
        }
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether it has no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The device that it is on.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// All of it, to read.
    pub fn view(&self) -> View<'_, T> {
        let allocation = self.allocation.as_ref();
        let bytes = allocation.map_or(0, |allocation| allocation.bytes);
        View::new(
            Extent {
                device: &self.device,
                allocation,
                offset: 0,
                bytes,
                overwritten: false,
            },
            self.len,
        )
    }

    /// All of it, to write.
    pub fn view_mut(&mut self) -> ViewMut<'_, T> {
        ViewMut(self.view())
    }

    /// A range of its elements, to read. To be bound, it must start at a multiple of 256 bytes.
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<View<'_, T>> {
        self.view().slice(range)
    }

    /// A range of its elements, to write. To be bound, it must start at a multiple of 256 bytes.
    pub fn slice_mut(&mut self, range: impl RangeBounds<usize>) -> Result<ViewMut<'_, T>> {
        self.view_mut().slice(range)
    }

    /// The same bytes as elements of another type, of which they must make a whole number.
    pub fn cast<U: Element>(self) -> Result<Buffer<U>> {
        let len = self.view().cast::<U>()?.len();
        Ok(Buffer::new(self.device, self.allocation, len))
    }

    /// Gives it several owners.
    #[must_use]
    pub fn into_shared(self) -> SharedBuffer<T> {
        SharedBuffer(Arc::new(self))
    }
}

/// A [`Buffer`] with several owners, any of which can write it.
///
/// Aliasing is checked when work is queued: a launch or a copy that writes the buffer and also
/// uses it in another place is an error. Uses from several threads or streams are put in order.
///
/// ```
/// # let device = tripod::open("cpu")?;
/// # let stream = device.stream()?;
/// let first = device.alloc::<u32>(2)?.into_shared();
/// let second = first.clone();
/// stream.fill(first.view_mut(), 7)?;
/// assert_eq!(stream.download(&second)?, [7, 7]);
/// assert!(stream.copy(&second, first.view_mut()).is_err());
/// # Ok::<(), tripod::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct SharedBuffer<T>(Arc<Buffer<T>>);

impl<T: Element> SharedBuffer<T> {
    /// All of it, to write.
    pub fn view_mut(&self) -> ViewMut<'_, T> {
        ViewMut(self.view())
    }

    /// A range of its elements, to write.
    pub fn slice_mut(&self, range: impl RangeBounds<usize>) -> Result<ViewMut<'_, T>> {
        self.view_mut().slice(range)
    }

    /// Whether both are the same memory.
    pub fn ptr_eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// The buffer, if this is its only owner.
    pub fn try_into_buffer(self) -> Result<Buffer<T>, Self> {
        Arc::try_unwrap(self.0).map_err(Self)
    }
}

impl<T> Deref for SharedBuffer<T> {
    type Target = Buffer<T>;

    fn deref(&self) -> &Buffer<T> {
        &self.0
    }
}

impl<T> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let element = std::any::type_name::<T>();
        write!(
            f,
            "Buffer<{element}>({} on {})",
            self.len,
            self.device.name()
        )
    }
}
