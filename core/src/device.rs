//! The handle that users hold.

use std::collections::BTreeMap;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, OnceLock, Weak};

use parking_lot::{Mutex, RwLock};
use tripod_compiler::depth::{Unfinished, on_large_stack};

use crate::allocation::Allocation;
use crate::element::bytes_of;
use crate::foreign::{self, Owner, Retired};
use crate::kernel::KernelData;
use crate::pool::{Block, Pool, size_class};
use crate::queue::{Queue, Users};
use crate::raw::{self, RawArgument, RawBuffer, RawKernel, RawStream, Region};
use crate::{
    Buffer, DeviceInfo, DeviceKind, Element, Error, Execution, Kernel, MemoryStats, Result, Stream,
    check, profile,
};

/// An open device. Clones are cheap, and are the same device.
///
/// There is no current or default device: streams and buffers come only from one of these. Opening
/// a name twice gives two devices, which do not share buffers.
///
/// ```
/// let device = tripod::open("cpu")?;
/// println!("running on {device}");
/// assert!(device.info().limits.workgroup_invocations >= 256);
///
/// let zeros = device.alloc::<u32>(3)?;
/// assert_eq!(device.stream()?.download(&zeros)?, [0, 0, 0]);
/// # Ok::<(), tripod::Error>(())
/// ```
#[derive(Clone)]
pub struct Device(Arc<Shared>);

struct Shared {
    pool: Mutex<Pool>,
    /// Loaded kernels, keyed by address. The weak reference keeps that address from being reused.
    kernels: RwLock<BTreeMap<usize, (Weak<KernelData>, RawKernel)>>,
    retired: Retired,
    lost: OnceLock<Error>,
    passed_over: Vec<Error>,
    streams_made: AtomicU32,
    profiler: profile::Slot,
    backend: Arc<dyn raw::Device>,
}

impl Shared {
    fn unload_dropped(&self) {
        let is_dropped =
            |_: &usize, (kernel, _): &mut (Weak<KernelData>, RawKernel)| kernel.strong_count() == 0;
        // They are dropped after the lock is, since a backend's kernel may hold another.
        let dropped = Vec::from_iter(self.kernels.write().extract_if(.., is_dropped));
        drop(dropped);
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        self.retired.wait(&*self.backend);
        self.pool.get_mut().drain().free(&*self.backend);
    }
}

/// The devices that unload a kernel as soon as it is dropped. A copy of a kernel is loaded anew.
#[derive(Default)]
pub(crate) struct Holders(Mutex<Vec<Weak<Shared>>>);

impl Clone for Holders {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl Drop for Holders {
    fn drop(&mut self) {
        let devices = self.0.get_mut().iter().filter_map(Weak::upgrade);
        devices.for_each(|it| it.unload_dropped());
    }
}

impl Device {
    /// Wraps a backend's device. Applications call `tripod::open` instead.
    pub fn new(backend: Arc<dyn raw::Device>) -> Self {
        Self::chosen(backend, Vec::new())
    }

    pub(crate) fn chosen(backend: Arc<dyn raw::Device>, passed_over: Vec<Error>) -> Self {
        let (pool, kernels, retired, lost, streams_made, profiler) = Default::default();
        Self(Arc::new(Shared {
            pool,
            kernels,
            retired,
            lost,
            passed_over,
            streams_made,
            profiler,
            backend,
        }))
    }

    /// Its identity, limits and capabilities.
    pub fn info(&self) -> &DeviceInfo {
        self.0.backend.info()
    }

    /// The name that opens it.
    pub fn name(&self) -> &str {
        &self.info().name
    }

    /// Why each earlier device in the preference list was not used.
    pub fn passed_over(&self) -> &[Error] {
        &self.0.passed_over
    }

    /// The backend's device, for code that wraps or extends a backend.
    pub fn backend(&self) -> &Arc<dyn raw::Device> {
        &self.0.backend
    }

    /// A new stream to queue work on.
    pub fn stream(&self) -> Result<Stream> {
        let raw = self.call(|backend| backend.stream())?;
        Ok(self.adopt_stream(raw))
    }

    /// For Tripod's own backends: a stream that [`raw::Device::stream`] did not make.
    #[doc(hidden)]
    pub fn adopt_stream(&self, raw: RawStream) -> Stream {
        let number = self.0.streams_made.fetch_add(1, Ordering::Relaxed);
        Stream::new(self.clone(), raw, number)
    }

    /// For Tripod's own backends: a buffer over another library's memory, which `wrap` gets the size of.
    /// Its regions may end halfway through a word, so a backend must ask for this itself.
    #[doc(hidden)]
    pub fn adopt_foreign<T: Element>(
        &self,
        address: u64,
        len: usize,
        owner: impl Send + Sync + 'static,
        wrap: impl FnOnce(u64) -> RawBuffer,
    ) -> Result<Buffer<T>> {
        self.call(|_| Ok(()))?;
        let bytes = bytes_of::<T>(len);
        if bytes == 0 {
            return Ok(Buffer::new(self.clone(), None, len));
        }
        let alignment = (align_of::<T>() as u64).clamp(2, 8);
        let problem = if address == 0 {
            "its address is null".to_owned()
        } else if !address.is_multiple_of(alignment) {
            format!("its address {address:#x} is not a multiple of {alignment}")
        } else if !bytes.is_multiple_of(2) {
            format!("its size of {bytes} bytes is odd")
        } else if bytes > isize::MAX as u64 || address.checked_add(bytes).is_none() {
            format!("{len} elements do not fit in memory")
        } else {
            let owner = foreign::boxed(owner);
            // Without an owner no event is polled, which would spoil the capture of a CUDA graph.
            if owner.is_some() {
                self.release_retired(false);
            }
            let allocation = Allocation::foreign(self.clone(), wrap(bytes), bytes, owner);
            return Ok(Buffer::new(self.clone(), Some(allocation), len));
        };
        Err(self.invalid("adopt memory", problem))
    }

    pub(crate) fn retire(&self, users: &Users, owner: Owner) {
        self.0.retired.add(&*self.0.backend, users, owner);
    }

    #[inline]
    pub(crate) fn release_retired(&self, thorough: bool) {
        self.0.retired.release(&*self.0.backend, thorough);
    }

    /// For a backend's interop: a buffer over `bytes` of memory that [`raw::Device::alloc`] did not make.
    ///
    /// It keeps its contents, never joins the pool, and is not counted in [`Self::memory_stats`].
    pub fn adopt<T: Element>(&self, memory: RawBuffer, bytes: u64) -> Result<Buffer<T>> {
        self.call(|_| self.check_words("adopt a buffer", 0, bytes))?;
        let allocation = (bytes > 0).then(|| Allocation::adopted(self.clone(), memory, bytes));
        Buffer::<u32>::new(self.clone(), allocation, (bytes / 4) as usize).cast()
    }

    /// A buffer of `len` zeros. Its size must be a multiple of 4 bytes.
    pub fn alloc<T: Element>(&self, len: usize) -> Result<Buffer<T>> {
        self.alloc_for(len, None)
    }

    /// [`Self::alloc`], in memory that `queue` need not wait for.
    pub(crate) fn alloc_for<T: Element>(
        &self,
        len: usize,
        queue: Option<&Queue>,
    ) -> Result<Buffer<T>> {
        let bytes = bytes_of::<T>(len);
        let block = self.call(|_| self.block(bytes, queue))?;
        let allocation = block.map(|block| Allocation::new(self.clone(), block, bytes));
        Ok(Buffer::new(self.clone(), allocation, len))
    }

    fn block(&self, bytes: u64, queue: Option<&Queue>) -> Result<Option<Block>> {
        let limit = self.info().limits.buffer_bytes;
        if bytes > limit {
            let reason = format!("that is more memory than its limit `buffer_bytes` of {limit}");
            return Err(Error::OutOfMemory {
                device: self.name().to_owned(),
                bytes,
                reason,
            });
        }
        self.check_words("allocate a buffer", 0, bytes)?;
        if bytes == 0 {
            return Ok(None);
        }
        let mut capacity = size_class(bytes).min(limit & !3);
        let mut pool = self.0.pool.lock();
        if let Some(block) = pool.take(capacity, queue) {
            return Ok(Some(block));
        }
        let oversized = pool.is_oversized();
        drop(pool);
        if oversized {
            self.release_pool();
        }
        let raw = self.with_retry(|is_retry| {
            capacity = if is_retry { bytes } else { capacity };
            self.0.backend.alloc(capacity)
        })?;
        self.0.pool.lock().count_allocation(capacity);
        Ok(Some(Block {
            raw,
            capacity,
            users: Users::default(),
        }))
    }

    /// If `attempt` runs out of memory, releases the pool and tries once more.
    pub(crate) fn with_retry<T>(&self, mut attempt: impl FnMut(bool) -> Result<T>) -> Result<T> {
        match attempt(false) {
            Err(Error::OutOfMemory { .. }) => {
                self.release_pool();
                attempt(true)
            }
            outcome => outcome,
        }
    }

    /// Queues one launch that is within the limits. With `counts`, `groups` is their upper bound.
    #[inline]
    pub(crate) fn dispatch(
        &self,
        queue: &Queue,
        kernel: &RawKernel,
        arguments: &[RawArgument<'_>],
        groups: [u32; 3],
        counts: Option<Region<'_>>,
    ) -> Result<()> {
        let is_in_buffer = |it: &RawArgument<'_>| matches!(it, RawArgument::Uniform(_));
        let is_indirect = counts.is_some() || arguments.iter().any(is_in_buffer);
        let (backend, stream) = (&self.0.backend, &queue.raw);
        self.with_retry(|_| match is_indirect {
            true => backend.launch_indirect(stream, kernel, arguments, groups, counts),
            false => backend.launch(stream, kernel, arguments, groups),
        })
    }

    #[inline]
    pub(crate) fn profiler_slot(&self) -> &profile::Slot {
        &self.0.profiler
    }

    pub(crate) fn recycle(&self, block: Block) {
        let refused = self.0.pool.lock().recycle(block);
        drop(refused);
    }

    /// An empty vector on the host with room for `len` elements. If there is no memory for it even
    /// with the pool released, this is an error, where `Vec::with_capacity` aborts.
    #[doc(hidden)]
    pub fn host_vec<T>(&self, len: usize) -> Result<Vec<T>> {
        self.with_retry(|_| {
            let mut data = Vec::new();
            let reserved = data.try_reserve_exact(len);
            reserved.map_err(|_| self.host_is_full(bytes_of::<T>(len)))?;
            Ok(data)
        })
    }

    /// For `tripod`: the error for host memory that could not be had.
    #[cold]
    #[doc(hidden)]
    pub fn host_is_full(&self, bytes: u64) -> Error {
        Error::OutOfMemory {
            device: self.name().to_owned(),
            bytes,
            reason: "the host has no memory for a copy of the data".to_owned(),
        }
    }

    /// What the memory pool holds and has done.
    pub fn memory_stats(&self) -> MemoryStats {
        self.0.pool.lock().stats
    }

    /// Returns the memory of dropped buffers to the system. Running out of memory does this too.
    pub fn release_pool(&self) {
        let blocks = self.0.pool.lock().drain();
        blocks.free(&*self.0.backend);
    }

    /// Prepares `kernel` now, which its first launch would otherwise do, and tells how it will run.
    pub fn load(&self, kernel: &Kernel) -> Result<Execution> {
        self.call(|backend| Ok(backend.execution(&self.loaded(kernel)?)))
    }

    pub(crate) fn loaded(&self, kernel: &Kernel) -> Result<RawKernel> {
        let key = Arc::as_ptr(&kernel.0).addr();
        if let Some((_, raw)) = self.0.kernels.read().get(&key) {
            return Ok(raw.clone());
        }
        check::capabilities(self, kernel.interface())?;
        check::kernel(self.name(), &self.info().limits, kernel.interface())?;
        // Backends recurse over the kernel, and the caller's stack may be small.
        let raw = self.with_retry(|_| {
            let loaded = on_large_stack(kernel.source(), || self.0.backend.load(kernel));
            loaded.map_err(|cause| {
                let (device, reason) = (self.name().to_owned(), cause.to_string());
                match cause {
                    Unfinished::NoStack { bytes, .. } => Error::OutOfMemory {
                        device,
                        bytes: bytes as u64,
                        reason,
                    },
                    Unfinished::Panicked => Error::Backend { device, reason },
                }
            })?
        })?;
        self.0.unload_dropped();
        // A GPU may have to finish its work before it can unload, so there that waits for a load.
        if self.info().kind == DeviceKind::Cpu {
            let mut holders = kernel.0.holders.0.lock();
            holders.retain(|it| it.strong_count() > 0);
            holders.push(Arc::downgrade(&self.0));
        }
        // If another thread was first, `raw` must outlive the lock, as in `unload_dropped`.
        let mut kernels = self.0.kernels.write();
        let entry = kernels
            .entry(key)
            .or_insert_with(|| (Arc::downgrade(&kernel.0), raw.clone()));
        Ok(entry.1.clone())
    }

    /// Every use of the backend goes through here, so that a lost device keeps its first error.
    pub(crate) fn call<T>(&self, work: impl FnOnce(&dyn raw::Device) -> Result<T>) -> Result<T> {
        if let Some(first) = self.0.lost.get() {
            return Err(first.clone());
        }
        work(&*self.0.backend).map_err(|error| match error {
            Error::DeviceLost { .. } => self.0.lost.get_or_init(|| error).clone(),
            other => other,
        })
    }

    /// For `tripod::algorithms`: an [`Error::InvalidArgument`] on this device.
    #[cold]
    #[doc(hidden)]
    pub fn invalid(&self, operation: &'static str, problem: String) -> Error {
        Error::invalid_argument(self.name(), operation, problem)
    }

    pub(crate) fn check_owns(&self, owner: &Self, what: impl fmt::Display) -> Result<()> {
        match self == owner {
            true => Ok(()),
            false => Err(self.not_owner(owner, &what)),
        }
    }

    #[cold]
    fn not_owner(&self, owner: &Self, what: &dyn fmt::Display) -> Error {
        Error::wrong_device(self.name(), what, owner.name())
    }

    pub(crate) fn check_words(&self, action: &'static str, offset: u64, bytes: u64) -> Result<()> {
        let problem = match (offset % 4, bytes % 4) {
            (0, 0) => return Ok(()),
            (_, 0) => format!("its offset of {offset} bytes is not a multiple of 4"),
            _ => format!("its size of {bytes} bytes is not a multiple of 4"),
        };
        Err(self.invalid(action, problem))
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Device {}

impl Hash for Device {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.0).hash(state);
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Device").field(&self.name()).finish()
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.info().fmt(f)
    }
}
