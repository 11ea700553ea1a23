//! The `Device` trait, in terms of the other modules.
#![allow(unsafe_code)]

use std::sync::Arc;
use std::time::Duration;

use cudarc::driver::sys::{CUdeviceptr, CUevent_flags};
use tripod_compiler::ptx::{Indirection, Target};
use tripod_core::backend::{self, RawArgument, RawBuffer, RawEvent, RawKernel, RawStream, Region};
use tripod_core::{DeviceInfo, Error, Kernel, Result};

use crate::context::{Context, drop_all};
use crate::driver::call;
use crate::gpu::Gpu;
use crate::kernel::{self, Loaded, Variants};
use crate::memory::{self, Memory};
use crate::staging::Staging;
use crate::stream::{Event, Stream};

pub(crate) struct CudaDevice {
    pub(crate) context: Arc<Context>,
    target: Target,
    staging: Staging,
}

impl CudaDevice {
    pub(crate) fn open(gpu: Gpu) -> Result<Self> {
        let (driver, name) = (gpu.driver, gpu.info.name.clone());
        let unavailable = |reason| Error::Unavailable {
            device: name.clone(),
            reason,
        };
        let target = gpu.target.ok_or_else(|| {
            let description = &gpu.info.description;
            unavailable(format!("it is older than Kepler, sm_30 ({description})"))
        })?;
        let context = Context::retain(gpu)
            .and_then(|context| kernel::probe(&context).map(|()| context))
            .map_err(|failure| unavailable(driver.explain(&failure)))?;
        Ok(Self {
            staging: Staging::new(&context),
            context,
            target,
        })
    }

    pub(crate) fn own_stream<'a>(&self, raw: &'a RawStream) -> Result<&'a Stream> {
        let stream = raw.get::<Stream>()?;
        self.context.ensure(
            (stream.thread).is_none_or(|it| it == std::thread::current().id()),
            "a per-thread default stream is needed on a thread other than the one that adopted it",
        )?;
        stream.handle.within(&self.context).map(|_| stream)
    }

    fn own_event<'a>(&self, raw: &'a RawEvent) -> Result<&'a Event> {
        let event = raw.get::<Event>()?;
        event.0.within(&self.context).map(|_| event)
    }

    fn launch_loaded(
        &self,
        stream: &RawStream,
        kernel: &Loaded,
        arguments: &[RawArgument<'_>],
        groups: [u32; 3],
        grid: Option<Region<'_>>,
    ) -> Result<()> {
        let (context, stream) = (&self.context, self.own_stream(stream)?);
        kernel.module.within(context)?;

        // The lock keeps another thread's values from coming between these and their launch.
        let needed = kernel.parameters.overflow_bytes;
        let mut overflow = (needed > 0).then(|| stream.overflow.lock());
        let overflow_start = match overflow.as_deref_mut() {
            None => 0,
            Some(Some(memory)) if memory.bytes >= needed => memory.start.raw,
            Some(slot) => {
                slot.insert(Memory::new(context, needed.next_power_of_two())?)
                    .start
                    .raw
            }
        };
        let mut packed = kernel.pack(context, arguments, grid, overflow_start)?;
        // SAFETY: `run` makes the context current, everything is its own, and the overflow memory
        // is large enough.
        let launched = context.run(|| unsafe {
            self.staging
                .upload(stream, overflow_start, &packed.overflow)?;
            kernel.launch(stream, &mut packed, groups)
        });
        launched.map_err(|error| kernel.local_memory.explain(error))
    }

    /// The start of one end of a copy of `bytes`.
    fn end_of_copy(&self, region: Region<'_>, bytes: usize) -> Result<CUdeviceptr> {
        let matches = region.bytes == bytes as u64;
        self.context
            .ensure(matches, "it was given a copy whose ends differ in size")?;
        memory::address(&self.context, region)
    }
}

impl backend::Device for CudaDevice {
    fn info(&self) -> &DeviceInfo {
        &self.context.gpu.info
    }

    fn stream(&self) -> Result<RawStream> {
        self.context
            .run(|| Stream::new(&self.context))
            .map(RawStream::new)
    }

    fn alloc(&self, bytes: u64) -> Result<RawBuffer> {
        Memory::new(&self.context, bytes).map(RawBuffer::new)
    }

    fn free(&self, buffers: Vec<RawBuffer>) {
        drop_all(&self.context, buffers, |it| {
            Some(&mut it.get_mut::<Memory>()?.start)
        });
    }

    fn load(&self, kernel: &Kernel) -> Result<RawKernel> {
        Variants::new(&self.context, self.target, kernel).map(RawKernel::new)
    }

    fn launch(
        &self,
        stream: &RawStream,
        kernel: &RawKernel,
        arguments: &[RawArgument<'_>],
        groups: [u32; 3],
    ) -> Result<()> {
        let variants = kernel.get::<Variants>()?;
        if variants
            .direct
            .misaligned(&self.context, arguments)
            .is_none()
        {
            return self.launch_loaded(stream, &variants.direct, arguments, groups, None);
        }
        let kernel = variants.get(&self.context, Indirection::default(), arguments)?;
        self.launch_loaded(stream, &kernel, arguments, groups, None)
    }

    fn launch_indirect(
        &self,
        stream: &RawStream,
        kernel: &RawKernel,
        arguments: &[RawArgument<'_>],
        max_groups: [u32; 3],
        groups: Option<Region<'_>>,
    ) -> Result<()> {
        let numbered = (0..).zip(arguments);
        let in_buffers = numbered.filter(|(_, it)| matches!(it, RawArgument::Uniform(_)));
        let indirection = Indirection {
            uniforms: in_buffers.map(|(index, _)| index).collect(),
            grid: groups.is_some(),
        };
        let kernel = kernel
            .get::<Variants>()?
            .get(&self.context, indirection, arguments)?;
        self.launch_loaded(stream, &kernel, arguments, max_groups, groups)
    }

    fn write(&self, stream: &RawStream, to: Region<'_>, data: &[u8]) -> Result<()> {
        let (stream, to) = (self.own_stream(stream)?, self.end_of_copy(to, data.len())?);
        // SAFETY: `run` makes the context current, and the stream and the region are checked.
        self.context
            .run(|| unsafe { self.staging.upload(stream, to, data) })
    }

    fn read(&self, stream: &RawStream, from: Region<'_>, data: &mut [u8]) -> Result<()> {
        let (stream, from) = (
            self.own_stream(stream)?,
            self.end_of_copy(from, data.len())?,
        );
        // SAFETY: as for `write`.
        self.context
            .run(|| unsafe { self.staging.download(stream, from, data) })
    }

    fn copy(&self, stream: &RawStream, from: Region<'_>, to: Region<'_>) -> Result<()> {
        let (stream, bytes) = (self.own_stream(stream)?.handle.raw, from.bytes as usize);
        let (from, to) = (self.end_of_copy(from, bytes)?, self.end_of_copy(to, bytes)?);
        // SAFETY: both ends are checked, and memory is not freed while work is in flight.
        self.context
            .run(|| unsafe { call!(cuMemcpyDtoDAsync_v2(to, from, bytes, stream)) })
    }

    fn fill(&self, stream: &RawStream, to: Region<'_>, word: u32) -> Result<()> {
        let (stream, words) = (self.own_stream(stream)?.handle.raw, (to.bytes / 4) as usize);
        let to = memory::address(&self.context, to)?;
        // SAFETY: the region is checked, and memory is not freed while work is in flight.
        self.context
            .run(|| unsafe { call!(cuMemsetD32Async(to, word, words, stream)) })
    }

    fn record(&self, stream: &RawStream) -> Result<RawEvent> {
        let stream = self.own_stream(stream)?;
        self.context.run(|| {
            let event = Event::new(&self.context, CUevent_flags::CU_EVENT_DEFAULT)?;
            stream.record(&event).map(|()| RawEvent::new(event))
        })
    }

    fn wait(&self, stream: &RawStream, event: &RawEvent) -> Result<()> {
        let (stream, event) = (self.own_stream(stream)?, self.own_event(event)?);
        self.context.run(|| stream.wait(event))
    }

    fn is_done(&self, event: &RawEvent) -> Result<bool> {
        let event = self.own_event(event)?;
        self.context.run(|| event.is_done())
    }

    fn synchronize_event(&self, event: &RawEvent) -> Result<()> {
        let event = self.own_event(event)?;
        self.context.run(|| event.synchronize())
    }

    fn elapsed(&self, start: &RawEvent, end: &RawEvent) -> Result<Duration> {
        let (start, end) = (self.own_event(start)?.0.raw, self.own_event(end)?.0.raw);
        let mut milliseconds = 0.0;
        // SAFETY: the caller's references keep both events alive, and the pointer is to a local.
        let measure = || unsafe { call!(cuEventElapsedTime(&mut milliseconds, start, end)) };
        self.context.run(measure)?;
        Ok(Duration::try_from_secs_f64(f64::from(milliseconds) / 1e3).unwrap_or_default())
    }

    fn synchronize(&self, stream: &RawStream) -> Result<()> {
        let stream = self.own_stream(stream)?;
        self.context.run(|| stream.synchronize())
    }
}
