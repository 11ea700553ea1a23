//! Buffers of a WGSL struct that ends in a run-time array.

use std::any::type_name;
use std::marker::PhantomData;
use std::ops::Range;
use std::{fmt, ptr};

use crate::{Buffer, Device, Element, Result, Stream, View, ViewMut};

/// The members of a WGSL struct that come before its run-time array, padded up to that array.
///
/// [`kernels!`](crate::kernels) implements it. Such a struct is kept in a [`RuntimeSizedBuffer`].
pub trait RuntimeSized: Element {
    /// The array's element.
    type Item: Element;

    /// The size of the whole struct with one item, rounded up to its alignment.
    #[doc(hidden)]
    const MIN_BYTES: usize;
}

/// A header of type `T` and then any number of items, laid out as WGSL lays out a struct that ends in
/// a run-time array. Each part is a [`View`], so a [`Stream`] can read, write, fill and copy it.
///
/// ```
/// // struct Found { count: atomic<u32>, items: array<Particle> }
/// tripod::kernels!(mod search = "tests/kernels/found.wgsl" { struct Found; });
/// use search::{Found, Particle};
/// use tripod::RuntimeSizedBuffer;
///
/// # fn main() -> tripod::Result<()> {
/// # let device = tripod::open("cpu")?;
/// # let stream = device.stream()?;
/// let particles = [0.5, 7.0, 0.25].map(|mass| Particle::new([0.0; 3], mass));
/// let all = stream.upload(&particles)?;
/// let mut found = RuntimeSizedBuffer::<Found>::alloc(&device, 3)?;
/// stream.launch(search::heavy(&all, &mut found).over(3))?;
///
/// let count = stream.download(found.member(|it| &it.count)?)?[0] as usize;
/// assert_eq!(stream.download(found.items()?.slice(..count)?)?, [particles[1]]);
/// stream.fill(found.member_mut(|it| &it.count)?, 0)?;
/// # Ok(())
/// # }
/// ```
///
/// A kernel's `arrayLength` is always [`len`](Self::len). So a launch refuses the few lengths that
/// WGSL cannot bind: zero, one that ends halfway through a word, and one that leaves the struct short
/// of its smallest size, as three do in `{ head: vec4f, items: array<f32> }`.
#[doc(alias = "flexible array member", alias = "DST")]
pub struct RuntimeSizedBuffer<T> {
    bytes: Buffer<u8>,
    len: usize,
    header: PhantomData<T>,
}

impl<T: RuntimeSized> RuntimeSizedBuffer<T> {
    /// A header and `len` items, all zero.
    pub fn alloc(device: &Device, len: usize) -> Result<Self> {
        Ok(Self::new(device.alloc(Self::size(len))?, len))
    }

    /// Queues a copy of `header` and `items` into a new buffer.
    pub fn upload(stream: &Stream, header: T, items: &[T::Item]) -> Result<Self> {
        // In one piece, since a transfer is whole words and a part may not be.
        let size = Self::size(items.len());
        let mut bytes = stream.device().host_vec(size)?;
        bytes.extend_from_slice(bytemuck::bytes_of(&header));
        bytes.extend_from_slice(bytemuck::cast_slice(items));
        bytes.resize(size, 0);
        Ok(Self::new(stream.upload(&bytes)?, items.len()))
    }

    fn new(bytes: Buffer<u8>, len: usize) -> Self {
        let header = PhantomData;
        Self { bytes, len, header }
    }

    /// The number of items.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether it has no items.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The header, as one element. It is an error if the array is the struct's only member.
    pub fn header(&self) -> Result<View<'_, T>> {
        self.member(|all| all)
    }

    /// The same, to write.
    pub fn header_mut(&mut self) -> Result<ViewMut<'_, T>> {
        self.member_mut(|all| all)
    }

    /// The part of the header that `pick` points to, such as `|it| &it.count`, as one element.
    ///
    /// Rust cannot point to a 64-bit member of a header whose size is no multiple of 8. Use [`Self::header`].
    pub fn member<M: Element>(&self, pick: impl FnOnce(&T) -> &M) -> Result<View<'_, M>> {
        self.bytes.slice(self.member_range(pick)?)?.cast()
    }

    /// The same, to write.
    pub fn member_mut<M: Element>(
        &mut self,
        pick: impl FnOnce(&T) -> &M,
    ) -> Result<ViewMut<'_, M>> {
        let range = self.member_range(pick)?;
        self.bytes.slice_mut(range)?.cast()
    }

    /// The items.
    pub fn items(&self) -> Result<View<'_, T::Item>> {
        self.bytes.slice(Self::item_range(self.len))?.cast()
    }

    /// The same, to write.
    pub fn items_mut(&mut self) -> Result<ViewMut<'_, T::Item>> {
        self.bytes.slice_mut(Self::item_range(self.len))?.cast()
    }

    /// All of it, to copy whole or to give to [`Call::bind`](crate::Call::bind).
    pub fn bytes(&self) -> View<'_, u8> {
        self.bytes.view()
    }

    /// The same, to write.
    pub fn bytes_mut(&mut self) -> ViewMut<'_, u8> {
        self.bytes.view_mut()
    }

    fn member_range<M>(&self, pick: impl FnOnce(&T) -> &M) -> Result<Range<usize>> {
        // A header may be larger than the stack. Nothing reads this one, so its pages are never touched.
        let header = bytemuck::try_zeroed_box::<T>()
            .map_err(|()| self.bytes.device().host_is_full(size_of::<T>() as u64))?;
        let member = ptr::from_ref(pick(&header)).addr();
        let start = member.wrapping_sub(ptr::from_ref(&*header).addr());
        let end = start.saturating_add(size_of::<M>());
        if start < end && end <= size_of::<T>() {
            return Ok(start..end);
        }
        let problem = format!("the header of {} has no such bytes", type_name::<T>());
        Err(self.bytes.device().invalid("slice a buffer", problem))
    }

    fn item_range(len: usize) -> Range<usize> {
        let bytes = len.saturating_mul(size_of::<T::Item>());
        size_of::<T>()..bytes.saturating_add(size_of::<T>())
    }

    /// The bytes to allocate: what a binding needs, unless the padding would count as another item.
    fn size(len: usize) -> usize {
        let end = Self::item_range(len).end;
        let words = end.checked_next_multiple_of(4).unwrap_or(end);
        let is_no_longer = |size: &usize| size - end < size_of::<T::Item>();
        let padded = [words.max(T::MIN_BYTES), words]
            .into_iter()
            .find(is_no_longer);
        padded.unwrap_or(end)
    }
}

impl<T> fmt::Debug for RuntimeSizedBuffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (header, device) = (type_name::<T>(), self.bytes.device().name());
        write!(f, "RuntimeSizedBuffer<{header}>({} on {device})", self.len)
    }
}
