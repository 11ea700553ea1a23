//! A buffer's memory, and the rules that keep it from being raced.
//!
//! Between host threads, a lock is held while work is queued. Between streams, the later one waits
//! for an event on the earlier; a buffer that stays on one stream never causes an event.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::{Mutex, RwLock};

use crate::locks::with_locks;
use crate::pool::Block;
use crate::profile::{Transfer, Work};
use crate::queue::{Queue, Users};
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
    capacity: u64,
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
            let result = queue_work()?;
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
            capacity: block.capacity,
            queueing: RwLock::new(()),
            users: Mutex::new(block.users),
            initialised: AtomicBool::new(false),
        }
    }

    fn prepare(&self, queue: &Arc<Queue>, access: Access) -> Result<()> {
        let backend = self.device.backend();
        let is_ours = |other: &Arc<Queue>| Arc::ptr_eq(other, queue);
        let wait_for = |other: &Arc<Queue>| match is_ours(other) {
            true => Ok(()),
            false => backend.wait(
                &queue.raw,
                &self.device.with_retry(|_| backend.record(&other.raw))?,
            ),
        };
        let users = &mut *self.users.lock();
        let is_new = !self.initialised.load(Ordering::Relaxed);
        let wrote_last = users.writer.as_ref().is_some_and(is_ours);

        if access != Access::Read || is_new {
            users
                .writer
                .iter()
                .chain(&users.readers)
                .try_for_each(wait_for)?;
            users.readers.clear();
            if !wrote_last {
                users.writer = Some(queue.clone());
            }
        } else if !wrote_last && !users.readers.iter().any(is_ours) {
            users.writer.iter().try_for_each(wait_for)?;
            // This stream waits for dropped readers and replaces them, so that the list does not
            // keep growing.
            while let Some(at) = users
                .readers
                .iter()
                .position(|it| it.closed.load(Ordering::Acquire))
            {
                wait_for(&users.readers[at])?;
                users.readers.swap_remove(at);
            }
            users.readers.push(queue.clone());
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
        let users = std::mem::take(self.users.get_mut());
        self.device.recycle(Block {
            raw: self.raw.clone(),
            capacity: self.capacity,
            users,
        });
    }
}
