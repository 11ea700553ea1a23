//! A device, with the stream that its tensors queue their work on.

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use tripod::{Buffer, DeviceKind, Element, Execution, Kernel, Launch, Stream, View};

use crate::fusion::flush;
use crate::layout::Layout;
use crate::ops::Checked;
use crate::{DType, Error, Result, Tensor, TensorCores};

/// Where tensors live. Clones are cheap, and are the same device.
///
/// There is no current or default device. Opening a name twice gives two devices, whose tensors do
/// not mix.
#[derive(Clone)]
pub struct Device(Arc<Shared>);

struct Shared {
    stream: Stream,
    /// For a loader's threads, if it would run beside the other.
    loading_stream: Option<Stream>,
    status: Mutex<Status>,
    unused: Buffer<[f32; 4]>,
    fusion: AtomicBool,
    generates_kernels: OnceLock<bool>,
    tf32: AtomicBool,
    tensor_cores: OnceLock<Checked>,
}

/// Where kernels report a bad index, as `kernels/fault.wgsl` lays it out.
struct Status {
    words: Buffer<u32>,
    /// The operations, each with whether its indexes are signed, that may have reported since the
    /// last read. A kernel reports its index in this list.
    reporters: Vec<(&'static str, bool)>,
}

impl Device {
    /// Opens a device by name or preference list, as [`tripod::open`] does.
    pub fn open(name: &str) -> Result<Self> {
        Self::new(&tripod::open(name)?)
    }

    /// Puts tensors on a device that is already open, with a stream of their own.
    pub fn new(device: &tripod::Device) -> Result<Self> {
        let status = Mutex::new(Status {
            words: device.alloc(4)?,
            reporters: Vec::new(),
        });
        let (stream, unused) = (device.stream()?, device.alloc(1)?);
        let is_concurrent = device.info().capabilities.concurrent_streams;
        Ok(Self(Arc::new(Shared {
            stream,
            loading_stream: is_concurrent.then(|| device.stream()).transpose()?,
            status,
            unused,
            fusion: fusion_by_default()?.into(),
            generates_kernels: OnceLock::new(),
            tf32: false.into(),
            tensor_cores: OnceLock::new(),
        })))
    }

    /// Whether chains of elementwise operations are fused.
    pub fn fusion(&self) -> bool {
        self.0.fusion.load(Ordering::Relaxed)
    }

    /// Turns fusion on or off, for the operations that follow. It starts on, unless the variable
    /// `TRIPOD_FUSION` is `0`. With it off, each operation is queued by its own call.
    pub fn set_fusion(&self, is_on: bool) {
        self.0.fusion.store(is_on, Ordering::Relaxed);
    }

    /// Whether products of `f32`s may round their factors to TF32.
    pub fn tf32(&self) -> bool {
        self.0.tf32.load(Ordering::Relaxed)
    }

    /// Lets the matrix products and convolutions of `f32`s that follow round their factors to TF32's
    /// 11 significant bits, to run on tensor cores. Sums stay `f32`. It starts off, and changes
    /// nothing on a device that lacks [`tripod::Capabilities::tf32`].
    #[doc(alias = "allow_tf32")]
    pub fn set_tf32(&self, is_on: bool) {
        self.0.tf32.store(is_on, Ordering::Relaxed);
    }

    /// Whether products use its tensor cores. They are checked once, by multiplying one tile of small
    /// integers, here or before the first product that could use them.
    pub fn tensor_cores(&self) -> Result<TensorCores> {
        Ok(self.checked_tensor_cores()?.outcome.clone())
    }

    pub(crate) fn checked_tensor_cores(&self) -> Result<&Checked> {
        if let Some(checked) = self.0.tensor_cores.get() {
            return Ok(checked);
        }
        let checked = Checked::run(self)?;
        Ok(self.0.tensor_cores.get_or_init(|| {
            if let TensorCores::Faulty(_) = checked.outcome {
                tripod::backend::warn(format_args!("{}: {}", self.name(), checked.outcome));
            }
            checked
        }))
    }

    /// It does unless it would interpret them while it has machine code for this crate's own.
    #[inline]
    pub(crate) fn generates_kernels(&self) -> Result<bool> {
        if let Some(&known) = self.0.generates_kernels.get() {
            return Ok(known);
        }
        let built = crate::create::kernels::arange::kernel();
        let is_native =
            |kernel: &Kernel| Result::<_>::Ok(self.raw().load(kernel)? == Execution::Native);
        let generates = self.raw().info().kind != DeviceKind::Cpu
            || is_native(&Kernel::from_wgsl(built)?)?
            || !is_native(built)?;
        Ok(*self.0.generates_kernels.get_or_init(|| generates))
    }

    /// The name that opens it.
    pub fn name(&self) -> &str {
        self.raw().name()
    }

    /// The device underneath, with its limits and memory statistics.
    pub fn raw(&self) -> &tripod::Device {
        self.0.stream.device()
    }

    /// The stream that its tensors' work is queued on. Where streams are concurrent, the threads of
    /// a [`Loader`](crate::train::Loader) have another.
    ///
    /// It first queues the pending work of this thread's live tensors. Work for which there is no
    /// memory stays pending, and is an error where its result is used.
    pub fn stream(&self) -> &Stream {
        let _ = flush(Some(self));
        self.queue()
    }

    /// Queues a kernel of your own, in order with the tensors' work.
    #[inline]
    pub fn launch(&self, launch: Launch<'_>) -> Result<()> {
        flush(Some(self))?;
        self.enqueue(launch)
    }

    /// [`Self::stream`] for this crate's operations, which leaves other tensors' work pending.
    #[inline]
    pub(crate) fn queue(&self) -> &Stream {
        match &self.0.loading_stream {
            Some(stream) if crate::loading::enlist(self) => stream,
            _ => &self.0.stream,
        }
    }

    /// [`Self::launch`] in the same way.
    #[inline]
    pub(crate) fn enqueue(&self, launch: Launch<'_>) -> Result<()> {
        Ok(self.queue().launch(launch)?)
    }

    /// Zeros for a tensor of this shape, for a kernel to fill and [`Tensor::from_buffer`] to wrap.
    /// Those of a narrow type are rounded up to whole words.
    pub fn alloc<T: Element>(&self, shape: impl AsRef<[usize]>) -> Result<Buffer<T>> {
        self.alloc_for(&Layout::dense(shape.as_ref())?)
    }

    pub(crate) fn alloc_for<T: Element>(&self, layout: &Layout) -> Result<Buffer<T>> {
        self.check_fits(layout, size_of::<T>())?;
        let per_word = if matches!(size_of::<T>(), 1 | 2) {
            4 / size_of::<T>()
        } else {
            1
        };
        Ok(self
            .queue()
            .alloc(layout.numel().next_multiple_of(per_word))?)
    }

    /// Room for a dense tensor of any type.
    pub(crate) fn alloc_words(&self, layout: &Layout, dtype: DType) -> Result<Buffer<u32>> {
        self.check_fits(layout, dtype.bytes())?;
        Ok(self.queue().alloc(dtype.words(layout.numel()))?)
    }

    /// The storage bindings that a generated kernel can have, beside two uniforms and that of a grid
    /// which is launched in parts.
    pub(crate) fn storage_bindings(&self) -> usize {
        let limits = &self.raw().info().limits;
        (limits.storage_bindings).min(limits.bindings.saturating_sub(3)) as usize
    }

    /// The value for `IEEE_F16` in `kernels/narrow.wgsl`.
    pub(crate) fn has_ieee_f16(&self) -> bool {
        let capabilities = &self.raw().info().capabilities;
        capabilities.f16 && capabilities.non_finite_floats
    }

    /// Collects on the host, where running out of memory is an error and not an abort.
    pub(crate) fn collect<T>(&self, items: impl ExactSizeIterator<Item = T>) -> Result<Vec<T>> {
        let mut all = self.raw().host_vec(items.len())?;
        all.extend(items);
        Ok(all)
    }

    /// `bytes`, for a binding that needs up to 16. If they are too few, it gets others that the
    /// kernel must not use.
    pub(crate) fn at_least<'a>(&'a self, min: u64, bytes: View<'a, u8>) -> Result<View<'a, u8>> {
        match bytes.len() as u64 >= min {
            true => Ok(bytes),
            false => Ok(self.0.unused.view().cast()?),
        }
    }

    pub(crate) fn check_fits(&self, layout: &Layout, element_bytes: usize) -> Result<()> {
        let needed = (layout.numel() as u64).saturating_mul(element_bytes as u64);
        let allowed = self.raw().info().limits.storage_binding_bytes;
        if needed <= allowed {
            return Ok(());
        }
        Err(Error::LimitExceeded {
            shape: layout.shape().to_vec(),
            device: self.name().to_owned(),
            limit: "storage_binding_bytes",
            needed,
            allowed,
        })
    }

    /// Waits for the work queued so far, with that of this thread's live tensors, and reports any
    /// fault that it found.
    pub fn synchronize(&self) -> Result<()> {
        flush(Some(self))?;
        self.0.stream.synchronize()?;
        let mut others = self.0.loading_stream.iter();
        others.try_for_each(Stream::synchronize)?;
        self.take_fault()
    }

    /// Calls `launch` with the two bindings of `kernels/fault.wgsl`, for a kernel that checks
    /// `indexes`.
    pub(crate) fn with_status(
        &self,
        operation: &'static str,
        indexes: &Tensor,
        launch: impl FnOnce(&mut Buffer<u32>, u32) -> Result<()>,
    ) -> Result<()> {
        let reporter = (operation, indexes.dtype() != DType::U32);
        let Status { words, reporters } = &mut *self.0.status.lock();
        let operation_id = reporters.iter().position(|&other| other == reporter);
        let operation_id = operation_id.unwrap_or_else(|| {
            reporters.push(reporter);
            reporters.len() - 1
        });
        launch(words, operation_id as u32)
    }

    /// Reports a fault, once. It costs nothing unless a kernel could have found one.
    pub(crate) fn take_fault(&self) -> Result<()> {
        let Status { words, reporters } = &mut *self.0.status.lock();
        if reporters.is_empty() {
            return Ok(());
        }
        let mut report = [0; 4];
        self.0.stream.read(&*words, &mut report)?;
        let [is_set, operation_id, index, length] = report;
        let reporter = reporters.get(operation_id as usize).copied();
        reporters.clear();
        let Some((operation, is_signed)) = reporter.filter(|_| is_set != 0) else {
            return Ok(());
        };
        self.0.stream.fill(words, 0)?;
        Err(Error::IndexOutOfRange {
            operation,
            index: match is_signed {
                true => index.cast_signed().into(),
                false => index.into(),
            },
            length: length as usize,
        })
    }
}

fn fusion_by_default() -> Result<bool> {
    match std::env::var_os("TRIPOD_FUSION").filter(|it| !it.is_empty()) {
        None => Ok(true),
        Some(value) if value == "0" || value == "1" => Ok(value == "1"),
        Some(value) => {
            let problem = format!("TRIPOD_FUSION is {value:?}, but must be 0 or 1");
            Err(Error::invalid("open", problem))
        }
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Device {}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.raw().fmt(f)
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.raw().fmt(f)
    }
}
