//! What a case is given: a stream on the device, and the route that its kernels take.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU16, Ordering};

use parking_lot::Mutex;
use tripod::{Call, Device, DeviceKind, Element, Execution, Grid, Kernel, Stream};

use crate::check::{Check, Stop, ensure, same};
use crate::guarded::{Guarded, POISON, reinterpret};

/// How a kernel reaches the device.
#[derive(Clone, Copy)]
pub(crate) enum Route {
    /// As `kernels!` built it.
    Built,
    /// Compiled again at run time.
    Source,
}

pub(crate) struct Rig {
    pub(crate) device: Device,
    pub(crate) stream: Stream,
    route: Route,
    buffers: AtomicU16,
}

impl Rig {
    pub(crate) fn new(device: &Device, route: Route) -> Check<Self> {
        Ok(Self {
            device: device.clone(),
            stream: device.stream()?,
            route,
            buffers: 0.into(),
        })
    }

    /// A rig with the same route, and a new stream on `device`.
    pub(crate) fn on(&self, device: &Device) -> Check<Self> {
        Self::new(device, self.route)
    }

    pub(crate) fn input<T: Element>(&self, data: &[T]) -> Check<Guarded<T>> {
        self.guarded(&reinterpret(data))
    }

    /// `len` elements of [`POISON`].
    pub(crate) fn output<T: Element>(&self, len: usize) -> Check<Guarded<T>> {
        self.guarded(&vec![POISON; len * size_of::<T>() / 4])
    }

    fn guarded<T: Element>(&self, words: &[u32]) -> Check<Guarded<T>> {
        Guarded::new(
            &self.stream,
            words,
            self.buffers.fetch_add(1, Ordering::Relaxed),
        )
    }

    pub(crate) fn read<T: Element>(&self, buffer: &Guarded<T>) -> Check<Vec<T>> {
        buffer.read(&self.stream)
    }

    pub(crate) fn expect<T: Element + PartialEq + Debug>(
        &self,
        buffer: &Guarded<T>,
        wanted: impl IntoIterator<Item = T>,
    ) -> Check {
        same(&self.read(buffer)?, &Vec::from_iter(wanted))
    }

    /// Skips the case unless the device takes an immediate of type `T`.
    pub(crate) fn require_immediate<T>(&self) -> Check {
        if self.device.info().limits.immediate_bytes < size_of::<T>() as u64 {
            return Err(Stop::Skip(
                "its limit `immediate_bytes` is too low".to_owned(),
            ));
        }
        Ok(())
    }

    /// Launches this many workgroups.
    pub(crate) fn groups(&self, call: Call<'_>, groups: impl Grid) -> Check {
        Ok(self.stream.launch(self.route(call)?.groups(groups))?)
    }

    /// Launches at least this many invocations.
    pub(crate) fn over(&self, call: Call<'_>, invocations: impl Grid) -> Check {
        Ok(self.stream.launch(self.route(call)?.over(invocations))?)
    }

    /// Sends a call of a kernel from `kernels!` along this rig's route. Skips the case if the
    /// device lacks a capability that the kernel requires.
    pub(crate) fn route<'a>(&self, call: Call<'a>) -> Check<Call<'a>> {
        let (built, info) = (call.kernel(), self.device.info());
        let requires = &built.interface().requires;
        if let Some(missing) = requires.iter().find(|&&it| !info.capabilities.has(it)) {
            return Err(Stop::Skip(format!("it lacks the capability `{missing}`")));
        }
        let call = match self.route {
            Route::Source => call.with_kernel(from_source(built)?),
            Route::Built => call,
        };
        // Otherwise the case could test the interpreter, and not the native code.
        if info.kind == DeviceKind::Cpu && self.has_jit()? {
            let execution = self.device.load(call.kernel())?;
            ensure!(
                execution == Execution::Native,
                "`{}` was {execution}",
                call.kernel().name()
            );
        }
        Ok(call)
    }

    fn has_jit(&self) -> Check<bool> {
        static IDLE: LazyLock<tripod::Result<Kernel>> =
            LazyLock::new(|| Kernel::from_wgsl("@compute @workgroup_size(1) fn idle() {}"));
        Ok(self.device.load(IDLE.as_ref().map_err(Clone::clone)?)? == Execution::Native)
    }
}

/// Compiles a kernel from `kernels!` again at run time. The result is cached and never freed.
fn from_source(built: &Kernel) -> Check<&'static Kernel> {
    static CACHE: Mutex<BTreeMap<usize, &'static Kernel>> = Mutex::new(BTreeMap::new());
    let (mut cache, address) = (CACHE.lock(), std::ptr::from_ref(built).addr());
    if let Some(kernel) = cache.get(&address) {
        return Ok(kernel);
    }
    let kernel = Box::leak(Box::new(Kernel::from_wgsl(built)?));
    Ok(cache.entry(address).or_insert(kernel))
}
