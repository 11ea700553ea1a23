//! Each thread's pending tensors, and how often one may be computed again.

use std::cell::{Cell, RefCell};
use std::sync::{Arc, Weak};

use super::Expression;
use crate::storage::{Deferred, Storage};
use crate::{Device, Result};

/// An expression is taken into others at this many points of a program, such as the forward and
/// the backward pass. At the next it is stored, so that a loop does not compute it again and again.
const MAX_EPOCHS: u8 = 2;
/// It is also stored after this many uses in all, since each may end in a kernel of its own.
const MAX_USES: u8 = 16;

#[derive(Default)]
struct Thread {
    /// Identifies the thread, and tells whether it still runs.
    token: Arc<()>,
    pending: RefCell<Vec<Weak<Storage>>>,
    /// Advances wherever it may launch a generated kernel.
    epoch: Cell<u64>,
}

thread_local!(static THREAD: Thread = Thread::default());

/// An expression that its thread has not needed yet.
pub(crate) struct Pending {
    pub(crate) expression: Expression,
    owner: Weak<()>,
    uses: u8,
}

/// In how many epochs an expression's steps have been taken into others, and the last of those.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Age {
    epochs: u8,
    last: Option<u64>,
}

impl Pending {
    /// This thread's epoch, if the expression is this thread's.
    fn own_epoch(&self) -> Option<u64> {
        let is_own = |it: &Thread| Arc::as_ptr(&it.token) == self.owner.as_ptr();
        THREAD
            .try_with(|it| is_own(it).then(|| it.epoch.get()))
            .ok()?
    }

    /// Notes that this thread has needed the result, and tells whether the expression can go. It
    /// stays while another thread may fuse it. That thread must not see that this one has stored the
    /// result, or what it fuses would depend on which came first.
    pub(crate) fn finish(&self) -> bool {
        let is_own = self.own_epoch().is_some();
        if is_own {
            end_epoch();
        }
        is_own || self.owner.strong_count() == 0
    }

    /// The expression, if it may be taken into one more.
    pub(super) fn reuse(&mut self) -> Option<&Expression> {
        let epoch = self.own_epoch()?;
        let age = &mut self.expression.age;
        age.epochs = age
            .epochs
            .saturating_add((age.last.replace(epoch) != Some(epoch)).into());
        self.uses = self.uses.saturating_add(1);
        (age.epochs <= MAX_EPOCHS && self.uses <= MAX_USES).then_some(&self.expression)
    }
}

/// It is called whether or not there is work to queue, since another thread may have done that.
pub(super) fn end_epoch() {
    let _ = THREAD.try_with(|it| it.epoch.set(it.epoch.get() + 1));
}

/// Storage for an expression's result, which stays pending unless fusion is off or would not pay.
#[inline]
pub(super) fn defer(device: &Device, expression: Expression) -> Result<Arc<Storage>> {
    let may_wait = device.fusion() && !expression.holds_much_memory();
    let owner = THREAD.try_with(|it| Arc::downgrade(&it.token));
    let pending = Pending {
        expression,
        owner: owner.unwrap_or_default(),
        uses: 0,
    };
    let storage = Storage::deferred(device, Deferred::Expression(pending));
    if !(may_wait && THREAD.try_with(|it| it.list(&storage)).is_ok()) {
        storage.words()?;
    }
    Ok(storage)
}

impl Thread {
    fn list(&self, storage: &Arc<Storage>) {
        let pending = &mut *self.pending.borrow_mut();
        if pending.len() == pending.capacity() {
            // Leaving as much room as there are survivors keeps this linear.
            pending.retain(|it| {
                it.upgrade()
                    .is_some_and(|it| it.with_pending(|_| Some(())).is_some())
            });
            pending.reserve(pending.len() + 16);
        }
        pending.push(Arc::downgrade(storage));
    }
}

/// Queues the pending work of this thread's live tensors, on one device or on all. What fails stays
/// pending, and the first failure is returned.
pub(crate) fn flush(device: Option<&Device>) -> Result<()> {
    end_epoch();
    let mut outcome = Ok(());
    let mut stays = |storage: Arc<Storage>| {
        if outcome.is_err() || device.is_some_and(|it| *it != storage.device) {
            return true;
        }
        outcome = storage.words().map(drop);
        outcome.is_err()
    };
    let _ = THREAD.try_with(|thread| {
        if thread.pending.borrow().is_empty() {
            return;
        }
        // A launch may run code of the user's, so the list is not borrowed meanwhile.
        let mut pending = thread.pending.take();
        pending.retain(|it| it.upgrade().is_some_and(&mut stays));
        pending.append(&mut thread.pending.take());
        thread.pending.replace(pending);
    });
    outcome
}
