//! A buffer's memory, and the rules that keep it from being raced.
//!
//! Between host threads, a lock is held while work is queued. Between streams, the later one waits
//! for an event on the earlier; a buffer that stays on one stream never causes an event.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::{Mutex, RwLock};

use crate::foreign::Owner;
use crate::locks::with_locks;
use crate::pool::Block;
use crate::profile::{Transfer, Work};
use crate::queue::{Queue, Use, Users};
use crate::raw::{RawBuffer, Region};
use crate::{Device, Result};

/// A NaN as one `f32` or two `f16`, and far out of range as an index.
const POISON: u32 = 0x7fff_7fff;

/// What a piece of work does to a buffer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    Write,
    /// Writes every byte and reads none, so new memory need not be zeroed first.
    Replace,
    /// The same, but promised by a kernel's caller and not checked.
    PromiseToReplace,
}

pub(crate) struct Allocation {
    pub(crate) device: Device,
    pub(crate) raw: RawBuffer,
    pub(crate) bytes: u64,
    /// The size of its block in the pool. Adopted memory has none.
    capacity: Option<u64>,
    /// Whether another library allocated it. Only then may it end halfway through a word.
    pub(crate) is_foreign: bool,
    owner: Option<Owner>,
    queueing: RwLock<()>,
    users: Mutex<Users>,
    /// Zeroing is deferred to the first use, which supplies a stream and may overwrite everything
    /// anyway.
    initialised: AtomicBool,
}

/// Whether two uses in one piece of work alias a buffer that is written.
pub(crate) fn conflict(a: (&Allocation, Access), b: (&Allocation, Access)) -> bool {
    std::ptr::eq(a.0, b.0) && (a.1, b.1) != (Access::Read, Access::Read)
}

/// Calls `queue_work` once `uses` are safe on `queue`. A buffer that is written appears only once.
pub(crate) fn submit<T>(
    queue: &Arc<Queue>,
    uses: &mut [(&Allocation, Access)],
    queue_work: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let is_write = |access| access != Access::Read;
    let replaces = |access| matches!(access, Access::Replace | Access::PromiseToReplace);
    with_locks(
        uses,
        |it| (&it.0.queueing, is_write(it.1)),
        |uses| {
            for &(allocation, access) in uses {
                allocation.prepare(queue, access)?;
            }
            let result = queue_work();
            // Work that failed may have queued a part.
            if queue.is_concurrent {
                uses.iter().for_each(|it| it.0.stamp(queue));
            }
            let result = result?;
            for (allocation, _) in uses.iter().filter(|it| replaces(it.1)) {
                allocation.initialised.store(true, Ordering::Relaxed);
            }
            Ok(result)
        },
    )
}

impl Allocation {
    pub(crate) fn new(device: Device, block: Block, bytes: u64) -> Self {
        Self {
            device,
            raw: block.raw,
            bytes,
            capacity: Some(block.capacity),
            is_foreign: false,
            owner: None,
            queueing: RwLock::new(()),
            users: Mutex::new(block.users),
            initialised: AtomicBool::new(false),
        }
    }

    pub(crate) fn adopted(device: Device, raw: RawBuffer, bytes: u64) -> Self {
        Self {
            device,
            raw,
            bytes,
            capacity: None,
            is_foreign: false,
            owner: None,
            queueing: RwLock::new(()),
            users: Mutex::default(),
            initialised: AtomicBool::new(true),
        }
    }

    pub(crate) fn foreign(
        device: Device,
        raw: RawBuffer,
        bytes: u64,
        owner: Option<Owner>,
    ) -> Self {
        let mut allocation = Self::adopted(device, raw, bytes);
        (allocation.is_foreign, allocation.owner) = (true, owner);
        allocation
    }

    fn stamp(&self, queue: &Queue) {
        if let Some(own) = self.users.lock().on(queue) {
            own.stamp();
        }
    }

    fn prepare(&self, queue: &Arc<Queue>, access: Access) -> Result<()> {
        let backend = self.device.backend();
        let wait_for = |other: &Use| -> Result<()> {
            if !other.precedes(queue) {
                let epoch = other.queue.end_epoch();
                let event = self
                    .device
                    .with_retry(|_| backend.record(&other.queue.raw))?;
                backend.wait(&queue.raw, &event)?;
                queue.note_wait(&other.queue, epoch);
            }
            Ok(())
        };
        let users = &mut *self.users.lock();
        let is_new = !self.initialised.load(Ordering::Relaxed);

        if access != Access::Read || is_new {
            users.iter().try_for_each(wait_for)?;
            users.readers.clear();
            match &mut users.writer {
                Some(writer) if writer.is_on(queue) => writer.epoch = None,
                writer => *writer = Some(Use::new(queue)),
            }
        } else if let Some(own) = users.on(queue) {
            own.epoch = None;
        } else {
            users.writer.iter().try_for_each(wait_for)?;
            // This stream waits for dropped readers and replaces them, so that the list does not
            // keep growing.
            while let Some(at) = users.readers.iter().position(Use::is_closed) {
                wait_for(&users.readers[at])?;
                users.readers.swap_remove(at);
            }
            users.readers.push(Use::new(queue));
        }

        // A device that finds bugs poisons the buffer, to expose a kernel that does not overwrite
        // all of it.
        let word = match access {
            _ if !is_new => None,
            Access::Replace => None,
            Access::PromiseToReplace => {
                self.device.info().capabilities.finds_bugs.then_some(POISON)
            }
            _ => Some(0),
        };
        if let Some(word) = word {
            let all = Region {
                buffer: &self.raw,
                offset: 0,
                bytes: self.bytes,
            };
            let work = Work::Transfer(Transfer::Zero, self.bytes);
            let fill = || backend.fill(&queue.raw, all, word);
            self.device.profiled(queue, work, fill)?;
            // If the launch fails, the buffer must still read as zero.
            self.initialised.store(word == 0, Ordering::Relaxed);
        }
        Ok(())
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if let Some(owner) = self.owner.take() {
            self.device.retire(self.users.get_mut(), owner);
        }
        if let Some(capacity) = self.capacity {
            self.device.recycle(Block {
                raw: self.raw.clone(),
                capacity,
                users: std::mem::take(self.users.get_mut()),
            });
        }
    }
}
