//! Tripod on an application's device. wgpu's own handler panics, so any error that escapes fails a test.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use tripod::wgpu_31::{self, adopt, lend, wgpu};
use tripod::{Buffer, Error, Kernel, Stream};
use tripod_conformance::{Outcome, cases};
use wgpu::BufferUsages as Usages;

const BASIC: Usages = Usages::STORAGE
    .union(Usages::COPY_SRC)
    .union(Usages::COPY_DST);

struct Application {
    adapter: wgpu::Adapter,
    gpu: wgpu::Device,
    queue: wgpu::Queue,
}

impl Application {
    /// With wgpu's defaults, or with all that Tripod can use.
    fn new(asks_for_all: bool) -> Option<Self> {
        let instance = wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle());
        let adapter = pollster::block_on(instance.request_adapter(&Default::default()));
        let adapter =
            (adapter.map_err(|error| crate::skip("sharing a wgpu device", error))).ok()?;
        let mut descriptor = wgpu::DeviceDescriptor::default();
        if asks_for_all {
            descriptor.required_features = adapter.features() & wgpu_31::FEATURES;
            descriptor.required_limits = adapter.limits();
        }
        let (gpu, queue) = pollster::block_on(adapter.request_device(&descriptor)).unwrap();
        Some(Self {
            adapter,
            gpu,
            queue,
        })
    }

    fn stream(&self) -> Stream {
        let device = wgpu_31::open(&self.adapter, &self.gpu, &self.queue);
        device.unwrap().stream().unwrap()
    }

    fn buffer(&self, size: u64, usage: Usages, mapped_at_creation: bool) -> wgpu::Buffer {
        self.gpu.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size,
            usage,
            mapped_at_creation,
        })
    }
}

fn triple(stream: &Stream, words: &mut Buffer<u32>) {
    let source = "
        @group(0) @binding(0) var<storage, read_write> words: array<u32>;
        @compute @workgroup_size(1) fn triple(@builtin(workgroup_id) id: vec3u) { words[id.x] *= 3; }";
    let (kernel, len) = (Kernel::from_wgsl(source).unwrap(), words.len());
    let call = kernel.call().bind("words", words);
    stream.launch(call.groups(len)).unwrap();
}

#[test]
fn the_contract_holds_with_and_without_features() {
    for asks_for_all in [false, true] {
        let Some(application) = Application::new(asks_for_all) else {
            return;
        };
        let device = application.stream().device().clone();
        let info = device.info();
        let offered = application.adapter.features();
        let has_f16 = asks_for_all && offered.contains(wgpu::Features::SHADER_F16);
        assert_eq!(info.capabilities.f16, has_f16);
        let limit = application
            .gpu
            .limits()
            .max_storage_buffers_per_shader_stage;
        assert_eq!(info.limits.storage_bindings, limit);
        for case in cases().iter().filter(|it| it.group() == "contract") {
            assert_eq!(case.run(&device), Outcome::Passed, "{}", case.name());
        }
    }
}

#[test]
fn lent_work_is_ordered_like_a_launch() {
    let Some(application) = Application::new(true) else {
        return;
    };
    let stream = application.stream();
    let other = stream.device().stream().unwrap();
    let mut from = other.upload(&[1u32, 2, 3]).unwrap();
    // The pool gives `to` this memory, which must read as zero.
    drop(stream.upload(&[9u32; 4]).unwrap());
    let mut to = stream.device().alloc::<u32>(4).unwrap();
    let empty = stream.alloc::<u32>(0).unwrap();
    triple(&other, &mut from);
    let buffers = [
        from.slice(1..).unwrap().into(),
        to.slice_mut(2..).unwrap().into(),
        (&empty).into(),
    ];
    lend(&stream, buffers, |handles, [from, to, empty]| {
        let (from, to) = (from.unwrap(), to.unwrap());
        assert!(empty.is_none());
        let for_drawing = Usages::VERTEX | Usages::INDEX | Usages::INDIRECT | Usages::UNIFORM;
        assert!(from.buffer().usage().contains(for_drawing));
        let mut encoder = handles.device.create_command_encoder(&Default::default());
        encoder.copy_buffer_to_buffer(
            from.buffer(),
            from.offset(),
            to.buffer(),
            to.offset(),
            from.size(),
        );
        handles.queue.submit([encoder.finish()]);
    })
    .unwrap();
    triple(&other, &mut to);
    assert_eq!(stream.download(&to).unwrap(), [0, 0, 18, 27]);
}

#[test]
fn synchronize_waits_for_lent_work() {
    let Some(application) = Application::new(false) else {
        return;
    };
    let (stream, finished) = (application.stream(), Arc::new(AtomicU32::new(0)));
    let (large, on_done) = (application.buffer(64 << 20, BASIC, false), finished.clone());
    lend(&stream, [], |handles, []| {
        let mut encoder = handles.device.create_command_encoder(&Default::default());
        (0..4).for_each(|_| encoder.clear_buffer(&large, 0, None));
        handles.queue.submit([encoder.finish()]);
        (handles.queue).on_submitted_work_done(move || on_done.store(1, Ordering::SeqCst));
    })
    .unwrap();
    stream.synchronize().unwrap();
    assert_eq!(finished.load(Ordering::SeqCst), 1);
}

#[test]
fn an_adopted_buffer_keeps_its_contents_and_stays_out_of_the_pool() {
    let Some(application) = Application::new(false) else {
        return;
    };
    let theirs = application.buffer(12, BASIC, false);
    let data = tripod::bytemuck::bytes_of(&[1u32, 2, 3]);
    application.queue.write_buffer(&theirs, 0, data);
    {
        let stream = application.stream();
        let mut ours = adopt::<u32>(stream.device(), theirs.clone()).unwrap();
        triple(&stream, &mut ours);
        drop(ours);
        assert_eq!(stream.device().memory_stats(), Default::default());
        // The device closes with the launch still in its batch.
    }
    let stream = application.stream();
    let again = adopt::<[u32; 3]>(stream.device(), theirs).unwrap();
    assert_eq!(stream.download(&again).unwrap(), [[3, 6, 9]]);
}

#[test]
fn what_cannot_be_shared_is_refused() {
    let (Some(application), Some(stranger)) = (Application::new(false), Application::new(false))
    else {
        return;
    };
    let stream = application.stream();
    let mut bystander = stream.upload(&[5u32]).unwrap();
    triple(&stream, &mut bystander);
    let refusal = |buffer| {
        adopt::<[u32; 2]>(stream.device(), buffer)
            .unwrap_err()
            .to_string()
    };
    let destroyed = application.buffer(8, BASIC, false);
    destroyed.destroy();
    for (buffer, problem) in [
        (
            application.buffer(8, Usages::COPY_DST, false),
            "it lacks the usage COPY_SRC and STORAGE",
        ),
        (
            application.buffer(6, BASIC, false),
            "its size of 6 bytes is not a multiple of 4",
        ),
        (
            application.buffer(12, BASIC, false),
            "12 bytes do not divide into elements of 8",
        ),
        (application.buffer(8, BASIC, true), "mapped"),
        (stranger.buffer(8, BASIC, false), "doesn't match"),
        (destroyed, "destroyed"),
    ] {
        let message = refusal(buffer);
        assert!(message.contains(problem), "{message}");
    }
    assert_eq!(stream.download(&bystander).unwrap(), [15]);

    let mixed = wgpu_31::open(&application.adapter, &application.gpu, &stranger.queue);
    assert_eq!(
        mixed.unwrap_err().to_string(),
        "wgpu:shared is unavailable: the queue is not that device's"
    );
    let cpu = tripod::open("cpu").unwrap().stream().unwrap();
    assert_eq!(
        lend(&cpu, [], |_, []| ()).unwrap_err().to_string(),
        "cannot lend buffers on cpu: it was not opened by `wgpu_31::open`"
    );
}

#[test]
fn the_application_keeps_its_handlers() {
    let Some(application) = Application::new(false) else {
        return;
    };
    let [errors, losses] = [(); 2].map(|()| Arc::new(AtomicU32::new(0)));
    let (on_error, on_loss) = (errors.clone(), losses.clone());
    let gpu = &application.gpu;
    gpu.on_uncaptured_error(Arc::new(move |_| {
        _ = on_error.fetch_add(1, Ordering::SeqCst)
    }));
    gpu.set_device_lost_callback(move |_, _| _ = on_loss.fetch_add(1, Ordering::SeqCst));
    let stream = application.stream();

    // Tripod's failure goes to Tripod's caller.
    let theirs = application.buffer(8, BASIC, false);
    let mut ours = adopt::<u32>(stream.device(), theirs.clone()).unwrap();
    theirs.destroy();
    stream.fill(&mut ours, 0).unwrap();
    let download = stream.start_download(&ours).unwrap();
    assert!(matches!(stream.synchronize(), Err(Error::Backend { .. })));
    assert_eq!(
        download.wait().unwrap_err().to_string(),
        "wgpu:shared failed: a download was lost with the batch of work that it was in"
    );
    assert_eq!(errors.load(Ordering::SeqCst), 0);

    // The application's goes to its handler, even inside `lend`.
    lend(&stream, [], |_, []| {
        application.buffer(8, Usages::empty(), false)
    })
    .unwrap();
    assert_eq!(errors.load(Ordering::SeqCst), 1);
    stream.synchronize().unwrap();

    gpu.destroy();
    assert!(matches!(
        stream.synchronize(),
        Err(Error::DeviceLost { .. })
    ));
    let _ = gpu.poll(wgpu::PollType::wait_indefinitely());
    assert_eq!(losses.load(Ordering::SeqCst), 1);
}
