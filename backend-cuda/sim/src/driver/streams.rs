//! Streams, which defer work for as long as CUDA allows.

use std::collections::VecDeque;

use super::work::{Mark, Work};
use super::{Driver, Handle};
use crate::code::{Code, Result};

/// A real queue is finite too. Past this depth the oldest item runs.
const MAX_QUEUE_DEPTH: usize = 1024;

/// `CU_STREAM_LEGACY`, which names the default stream just as null does.
const LEGACY: Handle = 1;

/// `CU_STREAM_PER_THREAD`, which names a blocking stream of the calling thread's own.
const PER_THREAD: Handle = 2;

pub struct Stream {
    pub device: usize,
    /// Ordered with the default stream.
    blocking: bool,
    /// Its handle is no longer valid, and it is removed once its work is done.
    destroyed: bool,
    queue: VecDeque<Work>,
    finished: u64,
    /// When it was last given work, counted in submissions to any stream.
    last_used: u64,
}

impl Stream {
    pub fn new(device: usize, blocking: bool) -> Self {
        Self {
            device,
            blocking,
            destroyed: false,
            queue: VecDeque::new(),
            finished: 0,
            last_used: 0,
        }
    }

    fn end(&self, handle: Handle) -> Mark {
        Mark {
            stream: handle,
            position: self.finished + self.queue.len() as u64,
        }
    }
}

impl Driver {
    /// Checks a caller's stream handle, and returns the end of the stream's work so far.
    pub fn stream_end(&mut self, handle: Handle) -> Result<Mark> {
        let device = self.current()?;
        let handle = match handle {
            0 | LEGACY => self.contexts[device].default_stream,
            PER_THREAD => self.thread_stream(device),
            _ => handle,
        };
        let stream = self.streams.get(&handle);
        let stream = stream.filter(|stream| stream.device == device && !stream.destroyed);
        Ok(stream.ok_or(Code::INVALID_HANDLE)?.end(handle))
    }

    fn thread_stream(&mut self, device: usize) -> Handle {
        let thread = std::thread::current().id();
        if let Some(&handle) = self.contexts[device].thread_streams.get(&thread) {
            return handle;
        }
        let handle = self.create_stream(device, true);
        self.contexts[device].thread_streams.insert(thread, handle);
        handle
    }

    /// Returns the point at which the work is done.
    pub fn submit(&mut self, handle: Handle, work: Work) -> Result<Mark> {
        let (device, handle) = (self.current()?, self.stream_end(handle)?.stream);
        let waits = self.implicit_waits(device, handle);
        self.submissions += 1;
        let stream = self.streams.get_mut(&handle).ok_or(Code::INVALID_HANDLE)?;
        stream.queue.extend(waits.into_iter().map(Work::Wait));
        stream.queue.push_back(work);
        stream.last_used = self.submissions;
        let end = stream.end(handle);
        let position = end.position.saturating_sub(MAX_QUEUE_DEPTH as u64);
        self.run_until(Mark { position, ..end });
        Ok(end)
    }

    pub fn destroy_stream(&mut self, handle: Handle) -> Result {
        if self.stream_end(handle)?.stream != handle {
            return Err(Code::INVALID_HANDLE);
        }
        self.streams
            .entry(handle)
            .and_modify(|stream| stream.destroyed = true);
        self.streams
            .retain(|_, stream| !(stream.destroyed && stream.queue.is_empty()));
        Ok(())
    }

    pub fn has_reached(&self, mark: Mark) -> bool {
        let stream = self.streams.get(&mark.stream);
        stream.is_none_or(|stream| stream.finished >= mark.position)
    }

    /// Says "not ready" if anything is left, but runs one item so that polling ends.
    pub fn poll(&mut self, mark: Mark) -> Result {
        match self.streams.get(&mark.stream) {
            Some(stream) if stream.finished < mark.position => {
                let position = stream.finished + 1;
                self.run_until(Mark { position, ..mark });
                Err(Code::NOT_READY)
            }
            _ => Ok(()),
        }
    }

    pub fn wait_for(&mut self, mark: Mark) -> Result {
        self.run_until(mark);
        self.current().map(drop)
    }

    pub fn wait_for_stream(&mut self, handle: Handle) -> Result {
        let end = self.stream_end(handle)?;
        let waits = self.implicit_waits(self.current()?, end.stream);
        waits
            .into_iter()
            .chain([end])
            .try_for_each(|mark| self.wait_for(mark))
    }

    /// Runs the most recently used stream first, so that a missing wait between streams shows.
    pub fn wait_for_context(&mut self) -> Result {
        let device = self.current()?;
        let mut ends: Vec<_> = (self.streams.iter())
            .filter(|(_, stream)| stream.device == device)
            .map(|(&handle, stream)| (stream.last_used, stream.end(handle)))
            .collect();
        ends.sort_by_key(|&(last_used, _)| std::cmp::Reverse(last_used));
        ends.into_iter().try_for_each(|(_, end)| self.wait_for(end))
    }

    /// The default stream and the blocking streams wait for each other.
    fn implicit_waits(&self, device: usize, handle: Handle) -> Vec<Mark> {
        let default = self.contexts[device].default_stream;
        if self
            .streams
            .get(&handle)
            .is_none_or(|stream| !stream.blocking)
        {
            return Vec::new();
        }
        (self.streams.iter())
            .filter(|(_, other)| {
                other.device == device && other.blocking && !other.queue.is_empty()
            })
            .filter(|&(&other, _)| (other == default) != (handle == default))
            .map(|(&other, stream)| stream.end(other))
            .collect()
    }

    /// A wait can only name work that was submitted before it, so waits never form a cycle.
    fn run_until(&mut self, mark: Mark) {
        let mut goals = vec![mark];
        while let Some(&goal) = goals.last() {
            let stream = self.streams.get(&goal.stream);
            match stream.and_then(|stream| stream.queue.front()) {
                _ if self.has_reached(goal) => _ = goals.pop(),
                Some(&Work::Wait(other)) if !self.has_reached(other) => goals.push(other),
                _ => self.run_next(goal.stream),
            }
        }
    }

    fn run_next(&mut self, handle: Handle) {
        let Some(stream) = self.streams.get_mut(&handle) else {
            return;
        };
        stream.finished += 1;
        let device = stream.device;
        if let Some(work) = stream.queue.pop_front()
            && self.contexts[device].sticky.is_none()
        {
            self.contexts[device].sticky = self.perform(device, work).err();
        }
    }
}
