//! Shares a wgpu 31 device with a renderer, so that buffers pass between the two with no copy.
//!
//! ```
//! use tripod::wgpu_31::{self, wgpu};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let instance = wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle());
//! # let Ok(adapter) = pollster::block_on(instance.request_adapter(&Default::default())) else {
//! #     assert!(std::env::var_os("TRIPOD_NO_SKIP").is_none());
//! #     return Ok(eprintln!("SKIPPED: sharing a wgpu device, because there is no adapter"));
//! # };
//! let (gpu, queue) = pollster::block_on(adapter.request_device(&wgpu::DeviceDescriptor {
//!     required_features: adapter.features() & wgpu_31::FEATURES,
//!     required_limits: adapter.limits(),
//!     ..Default::default()
//! }))?;
//! let stream = wgpu_31::open(&adapter, &gpu, &queue)?.stream()?;
//!
//! let mut words = stream.upload(&[1u32, 2, 3])?;
//! wgpu_31::lend(&stream, [words.slice_mut(1..)?.into()], |handles, [words]| {
//!     let (words, mut encoder) = (words.unwrap(), gpu.create_command_encoder(&Default::default()));
//!     encoder.clear_buffer(words.buffer(), words.offset(), Some(words.size())); // or a render pass
//!     handles.queue.submit([encoder.finish()]);
//! })?;
//! assert_eq!(stream.download(&words)?, [1, 0, 0]);
//! # Ok(()) }
//! ```

use std::any::Any;
use std::sync::Arc;

use tripod_core::backend::{self, RawBuffer, Region};
use tripod_core::{Argument, Buffer, Device, Element, Error, Result, Stream};
/// The wgpu that this module is for.
pub use wgpu;
use wgpu::{Backend, BufferSlice};

use crate::adapters;
use crate::device::BASIC_USAGES;
use crate::queue::Queue;

const NAME: &str = "wgpu:shared";

/// The features that Tripod makes use of. None is required.
///
/// Without the timestamps among them, recording an event waits for the device, and so does using a buffer
/// on a second stream. Cooperative matrices also need `EXPERIMENTAL_COOPERATIVE_MATRIX`.
pub const FEATURES: wgpu::Features = adapters::LANGUAGE.union(adapters::TIMESTAMPS);

/// Opens a device named `wgpu:shared` on an application's device and queue, which `adapter` made.
///
/// It has the capabilities and limits that `device` was given. The application keeps its handlers for
/// errors and for the loss of the device, and Tripod's own errors never reach them. A callback that
/// wgpu runs, such as that of `map_async`, may run inside a call of Tripod's. So it must not call Tripod,
/// and a wgpu error that it raises counts as a failure of Tripod's work.
///
/// On DirectX 12, an indirect launch has `num_workgroups` only if the instance has wgpu's default
/// flag `VALIDATION_INDIRECT_CALL`.
pub fn open(adapter: &wgpu::Adapter, device: &wgpu::Device, queue: &wgpu::Queue) -> Result<Device> {
    let info = adapter.get_info();
    // `Device::queue` would panic if the device's own had been dropped.
    let own_queue = device.as_core().and_then(|it| it.get_queue());
    let queues = own_queue.zip(queue.as_core());
    let reason = match info.backend {
        _ if info != device.adapter_info() => "the device is not that adapter's",
        _ if !queues.is_some_and(|(own, given)| Arc::ptr_eq(&own, &given)) => {
            "the queue is not that device's"
        }
        Backend::Vulkan | Backend::Metal | Backend::Dx12 => {
            let shared = adapters::share(NAME, adapter, device, queue)?;
            return Ok(backend::announce(Device::new(Arc::new(shared))));
        }
        _ => "only Vulkan, Metal and DirectX 12 follow WGSL's rules for arithmetic",
    };
    Err(Error::Unavailable {
        device: NAME.to_owned(),
        reason: reason.to_owned(),
    })
}

/// The wgpu objects behind a stream.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Handles<'a> {
    /// The device that was given to [`open`].
    pub device: &'a wgpu::Device,
    /// Its queue.
    pub queue: &'a wgpu::Queue,
}

/// Submits Tripod's work so far, calls `queue_work`, and returns what it does.
///
/// Work that it submits to [`Handles::queue`] is ordered like a launch: after earlier uses of the
/// buffers on any stream, and before later ones. It may write only those given as `&mut` or as a
/// `ViewMut`. The buffers are locked until it returns, so it must not pass them to Tripod.
///
/// An empty buffer has no slice. One that Tripod made can be used for vertices, indexes, indirect
/// arguments, uniforms, storage and copies. Its memory stays the same until it is dropped, so a bind
/// group can be kept from one `lend` to the next.
pub fn lend<T, const N: usize>(
    stream: &Stream,
    buffers: [Argument<'_>; N],
    queue_work: impl FnOnce(Handles<'_>, [Option<BufferSlice<'_>>; N]) -> T,
) -> Result<T> {
    let queue = shared_queue(stream.device(), "lend buffers")?;
    stream.with_raw(buffers, |_, regions| {
        let mut slices = [None; N];
        for (slice, region) in slices.iter_mut().zip(regions) {
            *slice = region.map(slice_of).transpose()?;
        }
        queue.submit_with(|_| ())?;
        let handles = Handles {
            device: &queue.gpu.device,
            queue: &queue.gpu.queue,
        };
        let value = queue_work(handles, slices);
        queue.note_foreign_work();
        Ok(value)
    })
}

fn slice_of(region: Region<'_>) -> Result<BufferSlice<'_>> {
    let buffer = region.buffer.get::<wgpu::Buffer>()?;
    Ok(buffer.slice(region.offset..region.offset + region.bytes))
}

/// Makes an application's buffer one of Tripod's, with its contents and with no copy.
///
/// It needs the usages `STORAGE`, `COPY_SRC` and `COPY_DST`, and `UNIFORM` to serve as one. It must not
/// be mapped. Work that was submitted earlier comes before Tripod's. From now on, use it inside [`lend`],
/// since Tripod may not have submitted its own work yet. Adopt a buffer only once: Tripod would take
/// the two for different memory.
pub fn adopt<T: Element>(device: &Device, buffer: wgpu::Buffer) -> Result<Buffer<T>> {
    const ACTION: &str = "adopt a buffer";
    let gpu = &shared_queue(device, ACTION)?.gpu;
    let missing = BASIC_USAGES - buffer.usage();
    if !missing.is_empty() {
        let names = Vec::from_iter(missing.iter_names().map(|(name, _)| name));
        let problem = format!("it lacks the usage {}", names.join(" and "));
        return Err(device.invalid(ACTION, problem));
    }
    let adopted = device.adopt(RawBuffer::new(buffer.clone()), buffer.size())?;
    // wgpu tells only on submission that a buffer is another device's, mapped or destroyed. By then
    // it would take the rest of a batch with it.
    if !adopted.is_empty() {
        let scratch = gpu.buffer(4, BASIC_USAGES)?;
        gpu.create(ACTION, |device| {
            let mut encoder = device.create_command_encoder(&Default::default());
            encoder.copy_buffer_to_buffer(&buffer, 0, &scratch, 0, 4);
            encoder.finish()
        })
        .and_then(|probe| gpu.create(ACTION, |_| gpu.queue.submit([probe])))?;
    }
    Ok(adopted)
}

/// `open("wgpu")` may move to a later wgpu, so only a device from [`open`] promises this one.
fn shared_queue<'a>(device: &'a Device, action: &'static str) -> Result<&'a Queue> {
    let backend: &dyn Any = &**device.backend();
    match backend.downcast_ref::<crate::device::Device>() {
        Some(ours) if ours.queue.gpu.is_shared => Ok(&ours.queue),
        _ => Err(device.invalid(action, "it was not opened by `wgpu_31::open`".to_owned())),
    }
}
