//! The one queue that a device's streams share: when a batch is submitted, and when the host waits.

use std::collections::VecDeque;

use parking_lot::Mutex;
use tripod_core::backend::RawArgument;
use tripod_core::{Error, Result};

use crate::batch::{Batch, CHUNK_BYTES};
use crate::gpu::{Gpu, Submission};
use crate::pipeline::Pipeline;
use crate::staging;

/// The largest write that goes through the ring. Above it, a buffer of its own costs less than the copies.
pub(crate) const SMALL_WRITE_BYTES: usize = 64 << 10;

// How far the host may run ahead of the device.
pub(crate) const MAX_SUBMISSIONS: usize = 64;
pub(crate) const MAX_STAGED_BYTES: usize = 32 << 20;

pub(crate) struct Queue {
    state: Mutex<State>,
    pub(crate) gpu: Gpu,
}

struct State {
    batch: Batch,
    last: Submission,
    /// Submissions that may not be done, oldest first, with the staging memory of each.
    in_flight: VecDeque<(Submission, usize)>,
    holds: usize,
}

pub(crate) struct Submitted {
    pub(crate) last: Submission,
    /// Whether there was a batch, and wgpu took it.
    pub(crate) was_taken: bool,
    /// Where passes are counted, the value that a copy of the counter must have.
    pub(crate) expected_pass_count: Option<u32>,
}

/// While one exists, a batch that is due stays unsubmitted until something needs it.
pub(crate) struct Hold<'a>(&'a Queue);

impl Drop for Hold<'_> {
    fn drop(&mut self) {
        self.0.state.lock().holds -= 1;
    }
}

impl State {
    /// Returns whether wgpu took a batch.
    fn submit(&mut self, gpu: &Gpu) -> Result<bool> {
        if self.batch.is_empty() {
            return Ok(false);
        }
        let staged_bytes = self.batch.submit(gpu)?;
        if let Some(submission) = gpu.last_submission() {
            self.last = submission;
            self.in_flight
                .push_back((submission, staged_bytes.unwrap_or(0)));
        }
        Ok(staged_bytes.is_some())
    }

    fn make_room(&mut self, gpu: &Gpu, sizes: impl IntoIterator<Item = usize>) -> Result<()> {
        let bytes = self.batch.room_for(sizes);
        if !self.batch.has_room(bytes) {
            self.submit(gpu)?;
            if !self.batch.has_room(bytes) {
                self.batch.grow_ring(gpu, bytes)?;
            }
        }
        Ok(())
    }

    /// The submission that must finish for the rest to be within bounds.
    fn take_excess(&mut self) -> Option<Submission> {
        let mut excess = None;
        while self.in_flight.len() > MAX_SUBMISSIONS
            || self.in_flight.iter().map(|it| it.1).sum::<usize>() > MAX_STAGED_BYTES
        {
            excess = self.in_flight.pop_front().map(|it| it.0);
        }
        excess
    }
}

impl Queue {
    pub(crate) fn new(gpu: Gpu) -> Result<Self> {
        let state = Mutex::new(State {
            batch: Batch::new(&gpu)?,
            last: 0,
            in_flight: VecDeque::new(),
            holds: 0,
        });
        Ok(Self { state, gpu })
    }

    pub(crate) fn hold(&self) -> Hold<'_> {
        self.state.lock().holds += 1;
        Hold(self)
    }

    /// Tries twice to make a buffer, since dropped ones keep their memory until their work is done.
    pub(crate) fn allocate(
        &self,
        make: impl Fn(&Gpu) -> Result<wgpu::Buffer>,
    ) -> Result<wgpu::Buffer> {
        match make(&self.gpu) {
            Err(Error::OutOfMemory { .. }) => self.finish().and_then(|_| make(&self.gpu)),
            outcome => outcome,
        }
    }

    fn enqueue<T>(&self, add: impl FnOnce(&mut State) -> Result<T>) -> Result<T> {
        self.gpu.check_alive()?;
        let mut state = self.state.lock();
        let last = state.last;
        let added = self.gpu.catch_late(|| {
            let added = add(&mut state);
            if state.holds == 0 && state.batch.is_due() {
                // The work has been queued. If the batch cannot go now, the call that needs it says why.
                let _ = state.submit(&self.gpu);
            }
            added
        });
        let excess = (state.last != last).then(|| state.take_excess());
        // Other threads go on while this one waits.
        drop(state);
        if let Some(submission) = excess.flatten() {
            self.gpu.wait(submission)?;
        }
        added
    }

    pub(crate) fn launch(
        &self,
        pipeline: &Pipeline,
        arguments: &[RawArgument<'_>],
        groups: [u32; 3],
        counts: Option<(&wgpu::Buffer, u64)>,
    ) -> Result<()> {
        let value_sizes = arguments.iter().filter_map(|argument| match argument {
            RawArgument::Value(value) => Some(value.len()),
            _ => None,
        });
        self.enqueue(|state| {
            state.make_room(&self.gpu, value_sizes)?;
            state
                .batch
                .launch(&self.gpu, pipeline, arguments, groups, counts)
        })
    }

    pub(crate) fn write(&self, to: &wgpu::Buffer, offset: u64, data: &[u8]) -> Result<()> {
        let gpu = &self.gpu;
        if data.len() <= SMALL_WRITE_BYTES {
            return self.enqueue(|state| {
                state.make_room(gpu, [data.len()])?;
                state.batch.write_through_ring(gpu, to, offset, data);
                Ok(())
            });
        }
        let offsets = (offset..).step_by(CHUNK_BYTES);
        for (chunk, offset) in data.chunks(CHUNK_BYTES).zip(offsets) {
            let staging = self.allocate(|gpu| staging::stage(gpu, chunk))?;
            self.enqueue(|state| {
                state.batch.write_staged(gpu, to, offset, &staging);
                Ok(())
            })?;
        }
        Ok(())
    }

    /// Queues a command that is not a launch.
    pub(crate) fn encode(&self, command: impl FnOnce(&mut wgpu::CommandEncoder)) -> Result<()> {
        self.enqueue(|state| {
            command(state.batch.command(&self.gpu));
            Ok(())
        })
    }

    /// Queues `commands`, and submits everything up to them.
    pub(crate) fn submit_with(&self, commands: impl FnOnce(&mut Batch)) -> Result<Submitted> {
        self.enqueue(|state| {
            commands(&mut state.batch);
            let was_taken = state.submit(&self.gpu)?;
            Ok(Submitted {
                last: state.last,
                was_taken,
                expected_pass_count: state.batch.expected_pass_count().filter(|_| was_taken),
            })
        })
    }

    /// Makes later waits cover what an application has submitted.
    pub(crate) fn note_foreign_work(&self) {
        let mut state = self.state.lock();
        state.last = self.gpu.last_submission().unwrap_or(state.last);
    }

    /// Waits for everything that has been queued, and returns the last submission.
    pub(crate) fn finish(&self) -> Result<Submission> {
        let Submitted { last, .. } = self.submit_with(|_| ())?;
        self.gpu.wait(last)?;
        Ok(last)
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        // An application may still hold a buffer that the last batch writes.
        if self.gpu.is_shared {
            let _ = self.submit_with(|_| ());
        }
    }
}

#[cfg(test)]
impl Queue {
    /// How many submissions may be in flight, and the staging memory that they hold.
    pub(crate) fn in_flight(&self) -> (usize, usize) {
        let in_flight = &self.state.lock().in_flight;
        (in_flight.len(), in_flight.iter().map(|it| it.1).sum())
    }

    pub(crate) fn has_unsubmitted_work(&self) -> bool {
        !self.state.lock().batch.is_empty()
    }
}
