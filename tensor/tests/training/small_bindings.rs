//! The CPU, with a lower limit on a binding.

use std::sync::Arc;
use std::time::Duration;

use tripod::backend::{self, RawArgument, RawBuffer, RawEvent, RawKernel, RawStream, Region};
use tripod::{Device, DeviceInfo, Kernel, Result};

struct Limited(Arc<dyn backend::Device>, DeviceInfo);

pub fn cpu(binding_bytes: u64) -> Device {
    let cpu = tripod::open("cpu").unwrap();
    let mut info = cpu.info().clone();
    info.limits.storage_binding_bytes = binding_bytes;
    Device::new(Arc::new(Limited(cpu.backend().clone(), info)))
}

macro_rules! forward {
    ($($name:ident($($argument:ident: $type:ty),*) -> $result:ty;)*) => {$(
        fn $name(&self, $($argument: $type),*) -> Result<$result> {
            self.0.$name($($argument),*)
        }
    )*};
}

impl backend::Device for Limited {
    fn info(&self) -> &DeviceInfo {
        &self.1
    }

    forward! {
        stream() -> RawStream;
        alloc(bytes: u64) -> RawBuffer;
        load(kernel: &Kernel) -> RawKernel;
        launch(stream: &RawStream, kernel: &RawKernel, all: &[RawArgument<'_>], groups: [u32; 3]) -> ();
        write(stream: &RawStream, to: Region<'_>, data: &[u8]) -> ();
        read(stream: &RawStream, from: Region<'_>, data: &mut [u8]) -> ();
        copy(stream: &RawStream, from: Region<'_>, to: Region<'_>) -> ();
        fill(stream: &RawStream, to: Region<'_>, word: u32) -> ();
        record(stream: &RawStream) -> RawEvent;
        wait(stream: &RawStream, event: &RawEvent) -> ();
        is_done(event: &RawEvent) -> bool;
        synchronize_event(event: &RawEvent) -> ();
        elapsed(start: &RawEvent, end: &RawEvent) -> Duration;
        synchronize(stream: &RawStream) -> ();
    }
}
