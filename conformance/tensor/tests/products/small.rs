//! A device that says that it has one multiprocessor, so that small products take the largest tiles.

use std::sync::Arc;
use std::time::Duration;

use tripod::backend::{self, RawArgument, RawBuffer, RawEvent, RawKernel, RawStream, Region};
use tripod::{DeviceInfo, Kernel, Result};

struct Small {
    inner: Arc<dyn backend::Device>,
    info: DeviceInfo,
}

/// The device of this name, after a `change` to what it says of itself. It runs no host routine.
pub fn open(name: &str, change: impl FnOnce(&mut DeviceInfo)) -> tripod_tensor::Device {
    let device = tripod::open(name).unwrap();
    let (inner, mut info) = (device.backend().clone(), device.info().clone());
    info.limits.multiprocessors = 1;
    change(&mut info);
    tripod_tensor::Device::new(&tripod::Device::new(Arc::new(Small { inner, info }))).unwrap()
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

    pass_on! {
        fn stream() -> RawStream;
        fn alloc(bytes: u64) -> RawBuffer;
        fn load(kernel: &Kernel) -> RawKernel;
        fn launch(stream: &RawStream, kernel: &RawKernel, arguments: &[RawArgument<'_>], groups: [u32; 3]) -> ();
        fn write(stream: &RawStream, to: Region<'_>, data: &[u8]) -> ();
        fn read(stream: &RawStream, from: Region<'_>, data: &mut [u8]) -> ();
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
