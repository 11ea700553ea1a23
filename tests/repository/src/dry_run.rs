//! A GPU that runs nothing and has no memory. It notes what it is asked to load and to run, so work of
//! any size can be counted.

use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tripod_core::backend::{self, RawArgument, RawBuffer, RawEvent, RawKernel, RawStream, Region};
use tripod_core::{DeviceInfo, DeviceKind, Kernel, Limits, Result};

/// The backend's device. Reads give zeros.
pub struct DryRun {
    info: DeviceInfo,
    loaded: Mutex<Vec<Kernel>>,
    launches: AtomicUsize,
    /// What every word that is read holds.
    word: AtomicU32,
}

impl DryRun {
    /// One with these limits, and tensors on it.
    pub fn open(limits: Limits) -> (Arc<Self>, tripod_tensor::Device) {
        let mut info = DeviceInfo::new("dry-run", "nothing", DeviceKind::Gpu);
        info.limits = limits;
        Self::open_as(info)
    }

    /// One that says all this of itself. Any tensor cores pass their check.
    pub fn open_as(info: DeviceInfo) -> (Arc<Self>, tripod_tensor::Device) {
        let (loaded, launches, word) = Default::default();
        let backend = Arc::new(Self {
            info,
            loaded,
            launches,
            word,
        });
        let device = tripod_core::Device::new(backend.clone());
        let device = tripod_tensor::Device::new(&device).unwrap();
        // The check's verdict is the size of a subgroup.
        backend.word.store(32, Ordering::Relaxed);
        device.tensor_cores().unwrap();
        backend.word.store(0, Ordering::Relaxed);
        backend.take_launches();
        (backend, device)
    }

    /// The kernels that it has loaded since the last call.
    pub fn take_loaded(&self) -> Vec<Kernel> {
        std::mem::take(&mut self.loaded.lock().unwrap())
    }

    /// Its launches since the last call. A fill or a copy counts as one, since to a GPU it is one.
    pub fn take_launches(&self) -> usize {
        self.launches.swap(0, Ordering::Relaxed)
    }

    fn count(&self) -> Result<()> {
        self.launches.fetch_add(1, Ordering::Relaxed);
        Ok(())
    }
}

impl backend::Device for DryRun {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn stream(&self) -> Result<RawStream> {
        Ok(RawStream::new(()))
    }

    fn alloc(&self, _: u64) -> Result<RawBuffer> {
        Ok(RawBuffer::new(()))
    }

    fn load(&self, kernel: &Kernel) -> Result<RawKernel> {
        self.loaded.lock().unwrap().push(kernel.clone());
        Ok(RawKernel::new(()))
    }

    fn launch(
        &self,
        _: &RawStream,
        _: &RawKernel,
        _: &[RawArgument<'_>],
        _: [u32; 3],
    ) -> Result<()> {
        self.count()
    }

    fn write(&self, _: &RawStream, _: Region<'_>, _: &[u8]) -> Result<()> {
        Ok(())
    }

    fn read(&self, _: &RawStream, _: Region<'_>, data: &mut [u8]) -> Result<()> {
        let bytes = self.word.load(Ordering::Relaxed).to_le_bytes();
        data.iter_mut()
            .zip(bytes.iter().cycle())
            .for_each(|(to, from)| *to = *from);
        Ok(())
    }

    fn copy(&self, _: &RawStream, _: Region<'_>, _: Region<'_>) -> Result<()> {
        self.count()
    }

    fn fill(&self, _: &RawStream, _: Region<'_>, _: u32) -> Result<()> {
        self.count()
    }

    fn record(&self, _: &RawStream) -> Result<RawEvent> {
        Ok(RawEvent::new(()))
    }

    fn wait(&self, _: &RawStream, _: &RawEvent) -> Result<()> {
        Ok(())
    }

    fn is_done(&self, _: &RawEvent) -> Result<bool> {
        Ok(true)
    }

    fn synchronize_event(&self, _: &RawEvent) -> Result<()> {
        Ok(())
    }

    fn elapsed(&self, _: &RawEvent, _: &RawEvent) -> Result<Duration> {
        Ok(Duration::ZERO)
    }

    fn synchronize(&self, _: &RawStream) -> Result<()> {
        Ok(())
    }
}
