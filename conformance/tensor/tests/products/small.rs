//! A device that says that it has one multiprocessor, so that small products take the largest tiles.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tripod::backend::{self, RawArgument, RawBuffer, RawEvent, RawKernel, RawStream, Region};
use tripod::{DeviceInfo, Kernel, Result};
use tripod_cuda_sim::testing::skip;

struct Small {
    inner: Arc<dyn backend::Device>,
    info: DeviceInfo,
    /// What the next read finds in every word, in place of what is there.
    next_read: Mutex<Option<u32>>,
}

/// The device of this name, after a `change` to what it says of itself. It runs no host routine.
pub fn open(name: &str, change: impl FnOnce(&mut DeviceInfo)) -> tripod_tensor::Device {
    wrap(&tripod::open(name).unwrap(), change, None)
}

/// The same for `wgpu`. On a machine that has none it says that the test is skipped.
pub fn wgpu(change: impl FnOnce(&mut DeviceInfo)) -> Option<tripod_tensor::Device> {
    let found = tripod::open("wgpu").map_err(|error| skip(&error.to_string()));
    found.ok().map(|device| wrap(&device, change, None))
}

/// One whose check of its tensor cores seems to have run in subgroups of this size.
pub fn checked_with_subgroups_of(name: &str, size: u32) -> tripod_tensor::Device {
    let device = wrap(&tripod::open(name).unwrap(), |_| {}, Some(size));
    device.tensor_cores().unwrap();
    device
}

fn wrap(
    device: &tripod::Device,
    change: impl FnOnce(&mut DeviceInfo),
    first_read: Option<u32>,
) -> tripod_tensor::Device {
    let (inner, mut info) = (device.backend().clone(), device.info().clone());
    info.limits.multiprocessors = 1;
    change(&mut info);
    let next_read = Mutex::new(first_read);
    let small = Arc::new(Small {
        inner,
        info,
        next_read,
    });
    tripod_tensor::Device::new(&tripod::Device::new(small)).unwrap()
}

macro_rules! pass_on {
    ($(fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty;)*) => {$(
        fn $name(&self, $($argument: $type),*) -> Result<$result> {
            self.inner.$name($($argument),*)
        }
    )*};
}

impl backend::Device for Small {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn read(&self, stream: &RawStream, from: Region<'_>, data: &mut [u8]) -> Result<()> {
        self.inner.read(stream, from, data)?;
        if let Some(word) = self.next_read.lock().unwrap().take() {
            data.as_chunks_mut().0.fill(word.to_le_bytes());
        }
        Ok(())
    }

    pass_on! {
        fn stream() -> RawStream;
        fn alloc(bytes: u64) -> RawBuffer;
        fn load(kernel: &Kernel) -> RawKernel;
        fn launch(stream: &RawStream, kernel: &RawKernel, arguments: &[RawArgument<'_>], groups: [u32; 3]) -> ();
        fn write(stream: &RawStream, to: Region<'_>, data: &[u8]) -> ();
        fn copy(stream: &RawStream, from: Region<'_>, to: Region<'_>) -> ();
        fn fill(stream: &RawStream, to: Region<'_>, word: u32) -> ();
        fn record(stream: &RawStream) -> RawEvent;
        fn wait(stream: &RawStream, event: &RawEvent) -> ();
        fn is_done(event: &RawEvent) -> bool;
        fn synchronize_event(event: &RawEvent) -> ();
        fn elapsed(start: &RawEvent, end: &RawEvent) -> Duration;
        fn synchronize(stream: &RawStream) -> ();
    }
}
