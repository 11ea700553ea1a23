//! Turns pairs of events into totals and a timeline, in bounded memory.
//!
//! It only ever polls events. A call that synchronises would take a late failure away from the
//! stream that must report it.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::rows::Rows;
use super::{Profile, Size, Span, Transfer, Work};
use crate::queue::Queue;
use crate::raw::{Device, RawEvent};
use crate::{Error, Result};

/// How much of the latest work the timeline keeps.
const MAX_SPANS: usize = 100_000;
/// How much work the host may queue ahead of the device, since each piece holds two events.
const MAX_PENDING: usize = 1024;
const POLL_INTERVAL: Duration = Duration::from_micros(50);
/// CUDA gives the time between events as an `f32`, which is precise only for short intervals. So
/// the anchor moves up when it is older than this.
const MAX_ANCHOR_AGE_NANOS: i64 = 100_000_000;

pub(super) struct Recorder {
    started: Instant,
    /// The streams of an asynchronous device may share one queue, so one lock serialises them all.
    timing_lock: Mutex<()>,
    log: Mutex<Log>,
}

#[derive(Default)]
struct Log {
    rows: Rows,
    pending: VecDeque<Pending>,
    spans: VecDeque<Span>,
    /// A recent event and its time, from which others are measured.
    anchor: Option<(RawEvent, i64)>,
    /// The profiler's own first failure. It spoils the profile, but not the user's work.
    failure: Option<Error>,
}

struct Pending {
    events: [RawEvent; 2],
    row: usize,
    stream: u32,
    size: Size,
}

impl Recorder {
    pub(super) fn new() -> Self {
        Self {
            started: Instant::now(),
            timing_lock: Mutex::default(),
            log: Mutex::default(),
        }
    }

    #[cold]
    #[inline(never)]
    pub(super) fn time<T>(
        &self,
        backend: &dyn Device,
        queue: &Queue,
        work: Work<'_>,
        queue_work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        // A read waits for the stream anyway, and should not hold the lock meanwhile.
        if let Work::Transfer(Transfer::Read, _) = work {
            backend.synchronize(&queue.raw)?;
        }
        // The lock keeps another thread's work from coming between the events.
        let _guard = match work {
            // The user's code may queue work of its own.
            Work::Raw => None,
            _ if backend.info().capabilities.asynchronous => Some(self.timing_lock.lock()),
            _ => Some(queue.timing_lock.lock()),
        };
        // The work is queued exactly once, whatever becomes of the events.
        let (mut queue_work, mut outcome) = (Some(queue_work), None);
        let mut queue_once = || {
            if let Some(queue_work) = queue_work.take() {
                outcome = Some(queue_work());
            }
        };
        let events = match work {
            // It may last for any number of batches, and hold pairs of events of its own.
            Work::Raw => backend.record(&queue.raw).and_then(|start| {
                queue_once();
                Ok([start, backend.record(&queue.raw)?])
            }),
            _ => backend.record_around(&queue.raw, &mut queue_once),
        };
        queue_once();
        let value = outcome.expect("the work has been queued")?;

        let log = &mut *self.log.lock();
        if log.failure.is_none() {
            let added = events.and_then(|events| log.add(backend, work, queue.number, events));
            log.failure = added.err();
        }
        Ok(value)
    }

    pub(super) fn finish(&self, backend: &dyn Device) -> Result<Profile> {
        let mut log = std::mem::take(&mut *self.log.lock());
        if let Some(failure) = log.failure {
            return Err(failure);
        }
        log.collect(backend, 0)?;
        let host_time = self.started.elapsed();
        let (rows, new_indexes) = log.rows.into_sorted();
        let moved = |span: Span| Span {
            row: new_indexes[span.row],
            ..span
        };
        Ok(Profile {
            device: backend.info().to_string(),
            host_time,
            rows,
            spans: log.spans.into_iter().map(moved).collect(),
        })
    }
}

impl Log {
    fn add(
        &mut self,
        backend: &dyn Device,
        work: Work<'_>,
        stream: u32,
        events: [RawEvent; 2],
    ) -> Result<()> {
        self.pending.push_back(Pending {
            events,
            row: self.rows.index_of(backend, work),
            stream,
            size: match work {
                Work::Launch(_, _, groups) => Size::Groups(groups),
                Work::Transfer(_, bytes) => Size::Bytes(bytes),
                Work::Raw => Size::Unknown,
            },
        });
        self.collect(backend, MAX_PENDING)
    }

    /// Counts the work that is done, and waits until no more than `max_pending` is left.
    fn collect(&mut self, backend: &dyn Device, max_pending: usize) -> Result<()> {
        while let Some(oldest) = self.pending.pop_front() {
            while !backend.is_done(&oldest.events[1])? {
                if self.pending.len() < max_pending {
                    self.pending.push_front(oldest);
                    return Ok(());
                }
                std::thread::sleep(POLL_INTERVAL);
            }
            let [start, end] = &oldest.events;
            let span = Span {
                row: oldest.row,
                stream: oldest.stream,
                start: self.time_of(backend, start)?,
                time: backend.elapsed(start, end)?,
                size: oldest.size,
            };
            self.rows.count(&span);
            if self.spans.len() == MAX_SPANS {
                self.spans.pop_front();
            }
            self.spans.push_back(span);
        }
        Ok(())
    }

    /// Nanoseconds since the first event, for one that is done.
    fn time_of(&mut self, backend: &dyn Device, event: &RawEvent) -> Result<i64> {
        let (anchor, since_first) = self.anchor.get_or_insert_with(|| (event.clone(), 0));
        let nanos = |start, end| backend.elapsed(start, end).map(super::trace::nanos);
        let step = match nanos(anchor, event)? {
            0 => -nanos(event, anchor)?,
            later => later,
        };
        let time = since_first.saturating_add(step);
        if step > MAX_ANCHOR_AGE_NANOS {
            self.anchor = Some((event.clone(), time));
        }
        Ok(time)
    }
}
