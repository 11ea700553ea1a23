//! Times Tripod's launches beside the same dispatches written by hand for wgpu, and fails if they
//! cost more than 1.1 times as much. `docs/performance.md` has the method.
//!
//! ```text
//! cargo run --release -p tripod-backend-wgpu --example launch-cost
//! ```

use std::error::Error;
use std::num::NonZeroU64;
use std::time::{Duration, Instant};

use pollster::block_on;
use tripod_backend_wgpu::Wgpu;
use tripod_core::backend::Backend as _;
use tripod_core::{Buffer, Device, Kernel, Stream};
use wgpu::BufferUsages;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const TARGET: f64 = 1.1;
const LEN: usize = 64;
/// How many launches come before each wait, and how many times that is measured.
const BATCHES: [(u32, u32); 4] = [(1, 4001), (10, 1001), (100, 201), (1000, 41)];
const MAX_LAUNCHES: u64 = 1000;

/// A launch that is lost, repeated or given another's value changes the result.
const SOURCE: &str = "
    @group(0) @binding(0) var<uniform> value: u32;
    @group(0) @binding(1) var<storage, read> x: array<u32>;
    @group(0) @binding(2) var<storage, read_write> y: array<u32>;
    @compute @workgroup_size(64) fn stir(@builtin(global_invocation_id) id: vec3u) {
        y[id.x] = y[id.x] * 31u + x[id.x] + value;
    }";

trait Contestant {
    /// Launches one workgroup for each value below `count`, submits them, and waits.
    fn run(&mut self, count: u32) -> Result<()>;
    fn result(&self) -> Result<Vec<u32>>;
}

struct Tripod {
    stream: Stream,
    kernel: Kernel,
    x: Buffer<u32>,
    y: Buffer<u32>,
}

impl Tripod {
    fn new(device: &Device) -> Result<Self> {
        let stream = device.stream()?;
        Ok(Self {
            kernel: Kernel::from_wgsl(SOURCE)?,
            x: stream.upload(&[1; LEN])?,
            y: device.alloc(LEN)?,
            stream,
        })
    }
}

impl Contestant for Tripod {
    fn run(&mut self, count: u32) -> Result<()> {
        for value in 0..count {
            let call = self.kernel.call().value("value", value);
            let call = call.bind("x", &self.x).bind("y", &mut self.y);
            self.stream.launch(call.groups(1))?;
        }
        Ok(self.stream.synchronize()?)
    }

    fn result(&self) -> Result<Vec<u32>> {
        Ok(self.stream.download(&self.y)?)
    }
}

/// One pass, one write of all the uniforms and one submission, with no handling of errors.
struct ByHand {
    device: wgpu::Device,
    queue: wgpu::Queue,
    pipeline: wgpu::ComputePipeline,
    layout: wgpu::BindGroupLayout,
    uniforms: wgpu::Buffer,
    values: Vec<u8>,
    stride: usize,
    x: wgpu::Buffer,
    y: wgpu::Buffer,
}

fn buffer(device: &wgpu::Device, size: u64, usage: BufferUsages) -> wgpu::Buffer {
    device.create_buffer(&wgpu::BufferDescriptor {
        label: None,
        size,
        usage: usage | BufferUsages::COPY_DST,
        mapped_at_creation: false,
    })
}

impl ByHand {
    /// On the adapter that `description` names.
    fn new(description: &str) -> Result<Self> {
        let instance = wgpu::Instance::new(wgpu::InstanceDescriptor {
            flags: wgpu::InstanceFlags::empty(),
            ..wgpu::InstanceDescriptor::new_without_display_handle()
        });
        let adapters = block_on(instance.enumerate_adapters(wgpu::Backends::PRIMARY));
        let adapter = adapters.into_iter().find(|adapter| {
            let info = adapter.get_info();
            description.starts_with(&format!("{}, {:?}", info.name.trim(), info.backend))
        });
        let adapter = adapter.ok_or("wgpu does not list Tripod's adapter")?;
        let (device, queue) = block_on(adapter.request_device(&wgpu::DeviceDescriptor {
            required_limits: adapter.limits(),
            ..Default::default()
        }))?;
        let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: None,
            layout: None,
            module: &device.create_shader_module(wgpu::ShaderModuleDescriptor {
                label: None,
                source: wgpu::ShaderSource::Wgsl(SOURCE.into()),
            }),
            entry_point: None,
            compilation_options: Default::default(),
            cache: None,
        });
        let stride = u64::from(device.limits().min_uniform_buffer_offset_alignment);
        let storage = BufferUsages::STORAGE | BufferUsages::COPY_SRC;
        let [x, y] = [(); 2].map(|()| buffer(&device, 4 * LEN as u64, storage));
        queue.write_buffer(&x, 0, &1u32.to_ne_bytes().repeat(LEN));
        Ok(Self {
            layout: pipeline.get_bind_group_layout(0),
            uniforms: buffer(&device, MAX_LAUNCHES * stride, BufferUsages::UNIFORM),
            values: Vec::new(),
            stride: stride as usize,
            device,
            queue,
            pipeline,
            x,
            y,
        })
    }

    fn submit_and_wait(&self, encoder: wgpu::CommandEncoder) -> Result<()> {
        self.queue.submit([encoder.finish()]);
        self.device.poll(wgpu::PollType::wait_indefinitely())?;
        Ok(())
    }
}

impl Contestant for ByHand {
    fn run(&mut self, count: u32) -> Result<()> {
        let mut encoder = self.device.create_command_encoder(&Default::default());
        let mut pass = encoder.begin_compute_pass(&Default::default());
        pass.set_pipeline(&self.pipeline);
        self.values.clear();
        for value in 0..count {
            let offset = self.values.len();
            self.values.extend(value.to_ne_bytes());
            self.values.resize(offset + self.stride, 0);
            let uniform = wgpu::BindingResource::Buffer(wgpu::BufferBinding {
                buffer: &self.uniforms,
                offset: offset as u64,
                size: NonZeroU64::new(4),
            });
            let entry = |binding, resource| wgpu::BindGroupEntry { binding, resource };
            let group = self.device.create_bind_group(&wgpu::BindGroupDescriptor {
                label: None,
                layout: &self.layout,
                entries: &[
                    entry(0, uniform),
                    entry(1, self.x.as_entire_binding()),
                    entry(2, self.y.as_entire_binding()),
                ],
            });
            pass.set_bind_group(0, &group, &[]);
            pass.dispatch_workgroups(1, 1, 1);
        }
        drop(pass);
        self.queue.write_buffer(&self.uniforms, 0, &self.values);
        self.submit_and_wait(encoder)
    }

    fn result(&self) -> Result<Vec<u32>> {
        let staging = buffer(&self.device, self.y.size(), BufferUsages::MAP_READ);
        let mut encoder = self.device.create_command_encoder(&Default::default());
        encoder.copy_buffer_to_buffer(&self.y, 0, &staging, 0, None);
        encoder.map_buffer_on_submit(&staging, wgpu::MapMode::Read, .., drop);
        self.submit_and_wait(encoder)?;
        let bytes = staging.get_mapped_range(..)?;
        let words = bytes.as_chunks().0.iter().copied();
        Ok(words.map(u32::from_ne_bytes).collect())
    }
}

/// The processor time of the calling thread, which leaves out its waits and the driver's threads.
#[cfg(unix)]
#[allow(unsafe_code)]
fn thread_time() -> Option<Duration> {
    // SAFETY: zeros are a valid `timespec`, and the pointer is to a local.
    let (status, time) = unsafe {
        let mut time: libc::timespec = std::mem::zeroed();
        let status = libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time);
        (status, time)
    };
    (status == 0).then(|| Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
}

#[cfg(not(unix))]
fn thread_time() -> Option<Duration> {
    None
}

/// Microseconds for each launch: of the calling thread, if it can be told, and until all are done.
fn measure(contestant: &mut dyn Contestant, count: u32) -> Result<[f64; 2]> {
    let (busy, clock) = (thread_time(), Instant::now());
    contestant.run(count)?;
    let whole = clock.elapsed();
    let busy = thread_time().zip(busy).map(|(end, start)| end - start);
    let each = |time: Duration| time.as_secs_f64() * 1e6 / f64::from(count);
    Ok([busy.map_or(f64::NAN, each), each(whole)])
}

fn median(samples: &[[f64; 2]], column: usize) -> f64 {
    let mut values: Vec<f64> = samples.iter().map(|sample| sample[column]).collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn main() -> Result<()> {
    let device = Device::new(Wgpu::new().open(None)?);
    let mut by_hand = ByHand::new(&device.info().description)?;
    let mut contestants: [&mut dyn Contestant; 2] = [&mut by_hand, &mut Tripod::new(&device)?];
    println!("Microseconds for each launch on {device}\n");
    println!(
        "| Launches in a wait | Host: by hand | Tripod | ratio | Done: by hand | Tripod | ratio |"
    );
    println!("| ---: | ---: | ---: | ---: | ---: | ---: | ---: |");

    let (mut expected, mut worst) = (0u32, 0.0f64);
    for (count, iterations) in BATCHES {
        let mut samples = [Vec::new(), Vec::new()];
        for iteration in 0..iterations as usize {
            for turn in [iteration % 2, 1 - iteration % 2] {
                samples[turn].push(measure(contestants[turn], count)?);
            }
            let stir = |y: u32, value| y.wrapping_mul(31).wrapping_add(1 + value);
            expected = (0..count).fold(expected, stir);
        }
        print!("| {count} |");
        for column in 0..2 {
            let [theirs, ours] = samples.each_ref().map(|it| median(it, column));
            print!(" {theirs:.1} | {ours:.1} | {:.2} |", ours / theirs);
            worst = worst.max(ours / theirs);
        }
        println!();
    }
    for contestant in &mut contestants {
        if contestant.result()? != [expected; LEN] {
            return Err("a result is wrong".into());
        }
    }
    match worst <= TARGET {
        true => Ok(()),
        false => Err(format!("the worst ratio is {worst:.2}, and the target is {TARGET}").into()),
    }
}
