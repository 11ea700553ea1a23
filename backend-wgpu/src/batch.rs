//! The work that has been queued but not yet submitted.

use std::num::NonZeroU64;
use std::time::{Duration, Instant};

use smallvec::SmallVec;
use tripod_core::Result;
use tripod_core::backend::RawArgument;
use wgpu::BufferUsages;

use crate::gpu::Gpu;
use crate::pass_counter::{COUNTER_BYTES, PassCounter};
use crate::pipeline::{Group, Pipeline};
use crate::staging::StagingBelt;

/// The size of the ring, unless one launch needs more.
pub(crate) const RING_BYTES: u64 = 256 << 10;

/// A larger transfer is split into chunks of this size.
pub(crate) const CHUNK_BYTES: usize = 4 << 20;

// A batch is due when it reaches any of these. Each is enough to hide the cost of a submission.
pub(crate) const DUE_COMMANDS: u32 = 256;
const DUE_INVOCATIONS: u64 = 1 << 22;
const DUE_AGE: Duration = Duration::from_millis(1);

pub(crate) struct Batch {
    /// Open from one launch to the next. It locks the encoder, so it is dropped first.
    pass: Option<wgpu::ComputePass<'static>>,
    encoder: Option<wgpu::CommandEncoder>,
    ring: Ring,
    totals: Totals,
    pass_counter: Option<PassCounter>,
}

/// Carries uniform values and small writes. They reach the device in one copy, which runs
/// after the last batch and before this one, so every batch can start again at offset zero.
struct Ring {
    buffer: wgpu::Buffer,
    belt: StagingBelt,
    contents: Vec<u8>,
    alignment: usize,
}

/// How much a batch holds.
#[derive(Default)]
struct Totals {
    since: Option<Instant>,
    commands: u32,
    invocations: u64,
    staged_bytes: usize,
    ends_with_count: bool,
}

impl Ring {
    fn new(gpu: &Gpu, bytes: u64) -> Result<Self> {
        let usage = BufferUsages::UNIFORM | BufferUsages::COPY_SRC | BufferUsages::COPY_DST;
        let alignment = gpu.device.limits().min_uniform_buffer_offset_alignment;
        Ok(Self {
            buffer: gpu.buffer(bytes, usage)?,
            belt: StagingBelt::new(gpu, bytes)?,
            contents: Vec::new(),
            alignment: alignment.max(4) as usize,
        })
    }

    /// Returns where `data` will be.
    fn push(&mut self, data: &[u8]) -> u64 {
        let offset = self.contents.len();
        self.contents.extend_from_slice(data);
        let end = self.contents.len().next_multiple_of(self.alignment);
        self.contents.resize(end, 0);
        offset as u64
    }

    /// Binds the next of `arguments` to a group, and adds the values among them to the ring.
    ///
    /// A new group for each launch measured faster on lavapipe than reuse with dynamic offsets.
    fn bind<'a>(
        &mut self,
        gpu: &Gpu,
        kernel: &str,
        group: &Group,
        arguments: impl Iterator<Item = &'a RawArgument<'a>>,
    ) -> Result<wgpu::BindGroup> {
        let ring = self.buffer.clone();
        let mut entries = SmallVec::<[_; 8]>::new();
        for (&binding, argument) in group.bindings.iter().zip(arguments) {
            let (buffer, offset, bytes) = match argument {
                RawArgument::Buffer(it) | RawArgument::Uniform(it) => {
                    (it.buffer.get()?, it.offset, it.bytes)
                }
                RawArgument::Value(value) => (&ring, self.push(value), value.len() as u64),
                _ => return Err(gpu.failure("it does not know this kind of argument")),
            };
            let size = NonZeroU64::new(bytes);
            let resource = wgpu::BindingResource::Buffer(wgpu::BufferBinding {
                buffer,
                offset,
                size,
            });
            entries.push(wgpu::BindGroupEntry { binding, resource });
        }
        gpu.create(format_args!("launch kernel `{kernel}`"), |device| {
            device.create_bind_group(&wgpu::BindGroupDescriptor {
                label: None,
                layout: &group.layout,
                entries: &entries,
            })
        })
    }
}

impl Batch {
    pub(crate) fn new(gpu: &Gpu) -> Result<Self> {
        Ok(Self {
            pass: None,
            encoder: None,
            ring: Ring::new(gpu, RING_BYTES)?,
            totals: Totals::default(),
            pass_counter: gpu
                .quirks
                .hides_killed_work
                .then(|| PassCounter::new(gpu))
                .transpose()?,
        })
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.totals.since.is_none()
    }

    /// Whether it should be submitted now, although the host is not waiting for it.
    pub(crate) fn is_due(&self) -> bool {
        let totals = &self.totals;
        totals.commands >= DUE_COMMANDS
            || totals.invocations >= DUE_INVOCATIONS
            || totals.staged_bytes >= CHUNK_BYTES
            || totals.since.is_some_and(|since| since.elapsed() >= DUE_AGE)
    }

    /// The room in the ring that values of these sizes take.
    pub(crate) fn room_for(&self, sizes: impl IntoIterator<Item = usize>) -> u64 {
        let padded = |size: usize| size.next_multiple_of(self.ring.alignment) as u64;
        sizes.into_iter().map(padded).sum()
    }

    pub(crate) fn has_room(&self, bytes: u64) -> bool {
        self.ring.contents.len() as u64 + bytes <= self.ring.buffer.size()
    }

    /// Replaces the ring, which must be empty, with one that holds `bytes`.
    pub(crate) fn grow_ring(&mut self, gpu: &Gpu, bytes: u64) -> Result<()> {
        self.ring = Ring::new(gpu, bytes)?;
        Ok(())
    }

    /// The encoder, for one command that is not a launch.
    pub(crate) fn command(&mut self, gpu: &Gpu) -> &mut wgpu::CommandEncoder {
        self.end_pass();
        self.totals.add_command();
        encoder(&mut self.encoder, gpu)
    }

    fn end_pass(&mut self) {
        if let (Some(pass), Some(pass_counter)) = (self.pass.take(), &mut self.pass_counter) {
            pass_counter.end_pass(pass);
        }
    }

    /// Where passes are counted, counts one more and copies the counter to `to`. The new pass makes
    /// the count differ from any that an earlier read left there.
    pub(crate) fn copy_pass_count(&mut self, gpu: &Gpu, to: &wgpu::Buffer, at: u64) {
        if let Some(counter) = self.pass_counter.as_ref().map(|it| it.buffer.clone()) {
            pass(&mut self.pass, &mut self.encoder, gpu);
            self.command(gpu)
                .copy_buffer_to_buffer(&counter, 0, to, at, COUNTER_BYTES);
            self.totals.ends_with_count = true;
        }
    }

    /// The value that the pass counter must have at the end of the last batch.
    pub(crate) fn expected_pass_count(&self) -> Option<u32> {
        self.pass_counter.as_ref().map(|it| it.submitted)
    }

    /// The ring must have room for `data`.
    pub(crate) fn write_through_ring(
        &mut self,
        gpu: &Gpu,
        to: &wgpu::Buffer,
        at: u64,
        data: &[u8],
    ) {
        let (ring, from) = (self.ring.buffer.clone(), self.ring.push(data));
        self.command(gpu)
            .copy_buffer_to_buffer(&ring, from, to, at, data.len() as u64);
    }

    /// Copies all of `staging`, which comes from [`crate::staging::stage`].
    pub(crate) fn write_staged(
        &mut self,
        gpu: &Gpu,
        to: &wgpu::Buffer,
        at: u64,
        staging: &wgpu::Buffer,
    ) {
        self.command(gpu)
            .copy_buffer_to_buffer(staging, 0, to, at, staging.size());
        self.totals.staged_bytes += staging.size() as usize;
    }

    /// The ring must have room for the values among `arguments`. With `counts`, the grid is in that
    /// buffer at that offset, and the one given is its upper bound.
    pub(crate) fn launch(
        &mut self,
        gpu: &Gpu,
        pipeline: &Pipeline,
        arguments: &[RawArgument<'_>],
        [x, y, z]: [u32; 3],
        counts: Option<(&wgpu::Buffer, u64)>,
    ) -> Result<()> {
        self.totals.add_command();
        let pass = pass(&mut self.pass, &mut self.encoder, gpu);
        pass.set_pipeline(&pipeline.raw);
        let mut arguments = arguments.iter();
        for group in &pipeline.groups {
            let bind_group = self.ring.bind(gpu, &pipeline.name, group, &mut arguments)?;
            pass.set_bind_group(group.index, &bind_group, &[]);
        }
        if let Some(RawArgument::Value(immediate)) = arguments.next() {
            pass.set_immediates(0, immediate);
        }
        match counts {
            Some((buffer, offset)) => pass.dispatch_workgroups_indirect(buffer, offset),
            None => pass.dispatch_workgroups(x, y, z),
        }
        let grid = [x, y, z].map(u64::from).into_iter();
        let invocations = grid.fold(pipeline.workgroup_invocations, u64::saturating_mul);
        self.totals.invocations = self.totals.invocations.saturating_add(invocations);
        Ok(())
    }

    /// Empties the batch. Returns the staging memory that it holds until it is done, unless wgpu
    /// refused it. After an error the batch is as it was, and can be submitted later.
    pub(crate) fn submit(&mut self, gpu: &Gpu) -> Result<Option<usize>> {
        let ring = &mut self.ring;
        let (mut prologue, mut staging, bytes) = (None, None, ring.contents.len() as u64);
        if bytes > 0 {
            let staging = staging.insert(ring.belt.stage(gpu, &ring.contents)?);
            encoder(&mut prologue, gpu).copy_buffer_to_buffer(staging, 0, &ring.buffer, 0, bytes);
            ring.contents.clear();
        }
        // The last copies and fills need a pass after them, to be counted.
        if self.pass_counter.is_some() && !self.totals.ends_with_count {
            pass(&mut self.pass, &mut self.encoder, gpu);
        }
        self.end_pass();
        let was_taken = gpu.submit([prologue, self.encoder.take()]);
        if let Some(pass_counter) = &mut self.pass_counter {
            pass_counter.end_batch(was_taken);
        }
        let mut staged_bytes = std::mem::take(&mut self.totals).staged_bytes;
        if let Some(staging) = staging {
            staged_bytes += staging.size() as usize;
            self.ring.belt.give_back(gpu, staging);
        }
        Ok(was_taken.then_some(staged_bytes))
    }
}

impl Totals {
    fn add_command(&mut self) {
        self.since.get_or_insert_with(Instant::now);
        self.commands += 1;
        self.ends_with_count = false;
    }
}

fn encoder<'a>(
    slot: &'a mut Option<wgpu::CommandEncoder>,
    gpu: &Gpu,
) -> &'a mut wgpu::CommandEncoder {
    slot.get_or_insert_with(|| gpu.device.create_command_encoder(&Default::default()))
}

fn pass<'a>(
    slot: &'a mut Option<wgpu::ComputePass<'static>>,
    owner: &mut Option<wgpu::CommandEncoder>,
    gpu: &Gpu,
) -> &'a mut wgpu::ComputePass<'static> {
    slot.get_or_insert_with(|| {
        let pass = encoder(owner, gpu).begin_compute_pass(&Default::default());
        pass.forget_lifetime()
    })
}
