//! Borrowed ranges of buffers.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Bound, RangeBounds};

use crate::allocation::{Access, Allocation};
use crate::element::bytes_of;
use crate::raw::Region;
use crate::{Buffer, Device, Element, Result, SharedBuffer};

/// A range of a buffer's bytes, with the element type erased.
#[derive(Clone, Copy)]
pub(crate) struct Extent<'a> {
    pub(crate) device: &'a Device,
    pub(crate) allocation: Option<&'a Allocation>,
    pub(crate) offset: u64,
    pub(crate) bytes: u64,
    /// Set by [`ViewMut::overwritten`].
    pub(crate) overwritten: bool,
}

impl<'a> Extent<'a> {
    /// The memory behind it, unless it is empty.
    pub(crate) fn memory(self) -> Option<(&'a Allocation, Region<'a>)> {
        let allocation = self.allocation.filter(|_| self.bytes > 0)?;
        Some((
            allocation,
            Region {
                buffer: &allocation.raw,
                offset: self.offset,
                bytes: self.bytes,
            },
        ))
    }

    /// The access of work that writes all of the range and reads none of it.
    pub(crate) fn overwrite(self) -> Access {
        match self.allocation {
            Some(allocation) if allocation.bytes == self.bytes => Access::Replace,
            _ => Access::Write,
        }
    }
}

impl fmt::Debug for Extent<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "bytes {}..{} on {}",
            self.offset,
            self.offset + self.bytes,
            self.device.name()
        )
    }
}

/// A range of a buffer, to read. `&Buffer` and `&SharedBuffer` convert to it.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct View<'a, T> {
    pub(crate) extent: Extent<'a>,
    len: usize,
    element: PhantomData<T>,
}

/// A range of a buffer, to write. `&mut Buffer` converts to it.
#[derive(Debug)]
#[must_use]
pub struct ViewMut<'a, T>(pub(crate) View<'a, T>);

impl<'a, T: Element> View<'a, T> {
    pub(crate) fn new(extent: Extent<'a>, len: usize) -> Self {
        Self {
            extent,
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

    /// A range of its elements.
    pub fn slice(self, range: impl RangeBounds<usize>) -> Result<Self> {
        let start = match range.start_bound() {
            Bound::Included(&at) => at,
            Bound::Excluded(&at) => at.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&at) => at.saturating_add(1),
            Bound::Excluded(&at) => at,
            Bound::Unbounded => self.len,
        };
        if start > end || end > self.len {
            let problem = format!("{start}..{end} is not within its {} elements", self.len);
            return Err(self.extent.device.invalid("slice a buffer", problem));
        }
        let offset = self.extent.offset + bytes_of::<T>(start);
        let bytes = bytes_of::<T>(end - start);
        Ok(Self::new(
            Extent {
                offset,
                bytes,
                ..self.extent
            },
            end - start,
        ))
    }

    /// The same bytes as elements of another type, of which they must make a whole number.
    pub fn cast<U: Element>(self) -> Result<View<'a, U>> {
        let (bytes, size) = (self.extent.bytes, bytes_of::<U>(1));
        if bytes.checked_rem(size) != Some(0) {
            let problem = format!("{bytes} bytes do not divide into elements of {size}");
            return Err(self.extent.device.invalid("cast a buffer", problem));
        }
        Ok(View::new(self.extent, (bytes / size) as usize))
    }
}

impl<'a, T: Element> ViewMut<'a, T> {
    /// The number of elements.
    pub fn len(&self) -> usize {
        self.0.len
    }

    /// Whether it has no elements.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A range of its elements.
    pub fn slice(self, range: impl RangeBounds<usize>) -> Result<Self> {
        self.0.slice(range).map(Self)
    }

    /// The same bytes as elements of another type, of which they must make a whole number.
    pub fn cast<U: Element>(self) -> Result<ViewMut<'a, U>> {
        self.0.cast().map(ViewMut)
    }

    /// Promises that the launch which gets this writes every element before reading it, so that a
    /// new buffer is not zeroed first. An element that it misses holds an unspecified value, which
    /// on `cpu:check` is a NaN.
    pub fn overwritten(mut self) -> Self {
        self.0.extent.overwritten = true;
        self
    }
}

impl<'a, T: Element> From<&'a Buffer<T>> for View<'a, T> {
    fn from(buffer: &'a Buffer<T>) -> Self {
        buffer.view()
    }
}

impl<'a, T: Element> From<&'a SharedBuffer<T>> for View<'a, T> {
    fn from(buffer: &'a SharedBuffer<T>) -> Self {
        buffer.view()
    }
}

impl<'a, T: Element> From<&'a ViewMut<'_, T>> for View<'a, T> {
    fn from(view: &'a ViewMut<'_, T>) -> Self {
        view.0
    }
}

impl<'a, T: Element> From<&'a mut Buffer<T>> for ViewMut<'a, T> {
    fn from(buffer: &'a mut Buffer<T>) -> Self {
        buffer.view_mut()
    }
}

impl<'a, T: Element> From<&'a mut ViewMut<'_, T>> for ViewMut<'a, T> {
    fn from(view: &'a mut ViewMut<'_, T>) -> Self {
        Self(view.0)
    }
}
