//! Buffers in host memory.
//!
//! # Safety argument
//!
//! Workgroups on different threads share buffers, and a kernel may race. It must then get
//! unspecified values, and still stay inside its buffers. Four rules give that.
//!
//! 1. **No slice.** A kernel never forms a `&[u32]` or `&mut [u32]` over a buffer, so the compiler is
//!    never told that it is unchanging or unshared. The interpreter sees `&[AtomicU32]`. Native
//!    code uses raw pointers.
//! 2. **A race never decides a range check.** Each index is compared with its bound as a value in
//!    a register, and that same value forms the address. The load that made it is volatile or an
//!    intrinsic, which rustc does not repeat. The JIT never repeats a load. Bounds are constants, or come from the sizes
//!    of the bindings, and never from a buffer. `native::Loaded` and `jit::Code` check each binding against the
//!    least size that the code was generated for, which covers the constant parts of addresses.
//!    The first lane's index stands for all where their step is proved, or has just been tested.
//!    The compiler omits a check in three cases. Its `rows` pass may test several elements at once. Its `bounds` pass may prove the index in range from
//!    the comparisons that led to it, which use that same value. Or its `hoist` pass may check an
//!    interval for the whole workgroup, made of ids and of the very variables that the index uses.
//! 3. **A lane writes only its own words.** A masked store to a buffer is a masked instruction or
//!    a loop over lanes. It is never load, blend and store, which would undo a neighbour's write.
//!    A vector load may read words in range that no active lane asked for, and drops them. In
//!    workgroup memory it may hang over into the margins of the thread's scratch space.
//!    A 16-bit scalar is written by a 16-bit store in native code, and by an atomic update of its word in
//!    the interpreter, so the other half is safe too.
//! 4. **Every word is initialised**, from allocation on, and every bit pattern is a valid value.
//!
//! Rust has no atomic vector access, so in its abstract model a racing vector access is still a
//! data race. On every supported target it is one plain instruction that yields some mixture of
//! the words written, and the rules above make any such value harmless.
//!
//! Only the workgroups of one launch can race. Each launch and each transfer holds this backend's own
//! `locks` on its buffers, so a plain copy or fill never overlaps another thread's access.
//! A host routine runs under the same locks, with no workgroups beside it, so it can be given slices.
//! For adopted memory, the caller of `interop::adopt` promises the same of every other user. Such a binding
//! may start at any word, and be followed by memory that is not mapped.

use std::alloc::{self, Layout};
use std::cell::Cell;
use std::marker::PhantomData;
use std::ptr::NonNull;
use std::sync::atomic::AtomicU32;

/// Gathers take signed 32-bit offsets, so a binding has fewer than 2^31 words.
pub(crate) const MAX_BINDING_BYTES: u64 = (1 << 33) - 256;
pub(crate) const MAX_BUFFER_BYTES: u64 = 1 << 42;

/// A cache line, so that a vector access at a multiple of its own size touches only one.
const ALIGNMENT: usize = 64;

pub(crate) struct HostBuffer {
    allocation: NonNull<u8>,
    layout: Layout,
    words: usize,
}

// SAFETY: it owns its allocation, and all access follows the module's rules.
unsafe impl Send for HostBuffer {}
// SAFETY: as above.
unsafe impl Sync for HostBuffer {}

impl HostBuffer {
    /// Zeroed memory, or `None` if the system has none.
    pub(crate) fn new(bytes: u64) -> Option<Self> {
        let words = usize::try_from(bytes.div_ceil(4)).ok()?;
        // With a larger alignment the allocator would zero the memory itself, touching every page.
        let layout = Layout::array::<u32>(words.checked_add(ALIGNMENT / 4)?).ok()?;
        // SAFETY: the layout is not empty.
        let allocation = NonNull::new(unsafe { alloc::alloc_zeroed(layout) })?;
        #[cfg(target_os = "linux")]
        ask_for_huge_pages(allocation.as_ptr(), layout.size());
        Some(Self {
            allocation,
            layout,
            words,
        })
    }

    pub(crate) fn all(&self) -> Words<'_> {
        let start = self
            .allocation
            .as_ptr()
            .map_addr(|at| at.next_multiple_of(ALIGNMENT));
        Words {
            start: start.cast(),
            len: self.words,
            padding: 0,
            owner: PhantomData,
        }
    }
}

impl Drop for HostBuffer {
    fn drop(&mut self) {
        // SAFETY: `new` allocated it with this layout, and no `Words` outlives it.
        unsafe { alloc::dealloc(self.allocation.as_ptr(), self.layout) }
    }
}

/// Lends this thread's memory for a kernel's variables or a host routine's blocks. It holds
/// arbitrary values, and nothing else uses it until `work` returns.
pub(crate) fn with_scratch<T>(
    words: usize,
    work: impl FnOnce(Words<'_>) -> Option<T>,
) -> Option<T> {
    thread_local!(static SCRATCH: Cell<Option<HostBuffer>> = const { Cell::new(None) });
    let bytes = (words as u64).saturating_mul(4);
    // The thread-local is gone while a thread shuts down.
    let kept = SCRATCH.try_with(Cell::take).ok().flatten();
    let scratch = kept
        .filter(|it| it.all().bytes() >= bytes)
        .or_else(|| HostBuffer::new(bytes))?;
    let outcome = work(scratch.all());
    let _ = SCRATCH.try_with(|slot| slot.set(Some(scratch)));
    outcome
}

/// Streaming through small pages is bound by page faults and TLB misses. It is harmless if the
/// system refuses.
#[cfg(target_os = "linux")]
fn ask_for_huge_pages(start: *mut u8, bytes: usize) {
    const HUGE_PAGE: usize = 2 << 20;
    let skipped = start.align_offset(HUGE_PAGE);
    let whole_pages = bytes.saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
    if whole_pages > 0 {
        // SAFETY: the range lies inside the allocation, and the advice changes no contents.
        unsafe { libc::madvise(start.add(skipped).cast(), whole_pages, libc::MADV_HUGEPAGE) };
    }
}

/// A range of words that other threads may be reading and writing.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Words<'a> {
    start: *mut u32,
    len: usize,
    /// The bytes of the last word that are no part of any array: 0 or 2.
    padding: u8,
    owner: PhantomData<&'a [AtomicU32]>,
}

// SAFETY: it stands for a `&[AtomicU32]`.
unsafe impl Send for Words<'_> {}
// SAFETY: as above.
unsafe impl Sync for Words<'_> {}

impl<'a> From<&'a [AtomicU32]> for Words<'a> {
    fn from(words: &'a [AtomicU32]) -> Self {
        Self {
            start: words.as_ptr().cast_mut().cast(),
            len: words.len(),
            padding: 0,
            owner: PhantomData,
        }
    }
}

impl<'a> Words<'a> {
    /// # Safety
    ///
    /// The words are aligned and initialised, and live for `'a`.
    pub(crate) unsafe fn from_raw(start: *mut u32, len: usize) -> Self {
        Self {
            start,
            len,
            padding: 0,
            owner: PhantomData,
        }
    }

    /// The same words, of which only `bytes` hold data.
    pub(crate) fn holding(self, bytes: u64) -> Self {
        let padding = self.bytes().saturating_sub(bytes).min(2) as u8;
        Self { padding, ..self }
    }

    /// Its size without any padding in its last word.
    pub(crate) fn data_bytes(self) -> u64 {
        self.bytes() - u64::from(self.padding)
    }

    pub(crate) fn start(self) -> *mut u32 {
        self.start
    }

    pub(crate) fn bytes(self) -> u64 {
        self.len as u64 * 4
    }

    pub(crate) fn len(self) -> usize {
        self.len
    }

    /// A part of it, or `None` if that is not whole words inside it.
    pub(crate) fn part(self, offset: u64, bytes: u64) -> Option<Self> {
        let fits = offset.checked_add(bytes)? <= self.bytes() && (offset | bytes).is_multiple_of(4);
        let start = self.start.wrapping_add((offset / 4) as usize);
        fits.then_some(Self {
            start,
            len: (bytes / 4) as usize,
            padding: 0,
            ..self
        })
    }

    /// The whole elements of `stride` bytes that follow `offset`.
    #[inline]
    pub(crate) fn array_length(self, offset: u32, stride: u32) -> u32 {
        let bytes = self.data_bytes().min(MAX_BINDING_BYTES);
        (bytes.saturating_sub(offset.into()) / u64::from(stride)) as u32
    }

    pub(crate) fn atomics(self) -> &'a [AtomicU32] {
        // SAFETY: the words are live for 'a, aligned and initialised, and atomics may be shared.
        unsafe { std::slice::from_raw_parts(self.start.cast(), self.len) }
    }

    /// Copies out as much as fits in `data`.
    pub(crate) fn read(self, data: &mut [u8]) {
        // SAFETY: both ranges hold that many bytes, and `data` is not part of these words: only a
        // host routine has slices of a buffer, and it holds that buffer's lock.
        unsafe {
            self.start
                .cast::<u8>()
                .copy_to_nonoverlapping(data.as_mut_ptr(), data.len().min(self.len * 4))
        }
    }

    /// It leaves the work to the C library, so it is as fast in an unoptimised build.
    pub(crate) fn fill(self, word: u32) {
        /// The longest run that is repeated, which stays in the L1 cache.
        const MAX_PATTERN_WORDS: usize = 4 << 10;
        let [byte, others @ ..] = word.to_ne_bytes();
        // SAFETY: all writes are inside the range. Each copy is from words that are done to as
        // many or fewer that follow them.
        unsafe {
            if others == [byte; 3] || self.len == 0 {
                return self.start.write_bytes(byte, self.len);
            }
            self.start.write(word);
            let mut done = 1;
            while done < self.len {
                let count = done.min(MAX_PATTERN_WORDS).min(self.len - done);
                self.start
                    .add(done)
                    .copy_from_nonoverlapping(self.start, count);
                done += count;
            }
        }
    }
}
