//! Keeps the owners of adopted memory until the device has finished with it.

use std::any::Any;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use smallvec::SmallVec;

use crate::Error;
use crate::queue::Users;
use crate::raw::{Device, RawEvent};

/// Whatever keeps adopted memory alive.
pub(crate) type Owner = Box<dyn Any + Send + Sync>;

/// `None` if dropping it does nothing, so that nothing need wait for it.
pub(crate) fn boxed<O: Send + Sync + 'static>(owner: O) -> Option<Owner> {
    std::mem::needs_drop::<O>().then(|| Box::new(owner) as Owner)
}

/// The owners of dropped buffers, each with the events that follow its last uses.
#[derive(Default)]
pub(crate) struct Retired {
    has_any: AtomicBool,
    waiting: Mutex<Vec<(SmallVec<[RawEvent; 1]>, Owner)>>,
}

impl Retired {
    /// Drops `owner` now if its `users` have finished, and otherwise keeps it.
    pub(crate) fn add(&self, backend: &dyn Device, users: &Users, owner: Owner) {
        if !backend.info().capabilities.asynchronous {
            return;
        }
        let mut events = SmallVec::new();
        for user in users.iter().filter(|it| !it.has_finished()) {
            match backend.record(&user.queue.raw) {
                Ok(event) => events.push(event),
                // If this fails too the device is lost, and runs nothing more.
                Err(_) => _ = backend.synchronize(&user.queue.raw),
            }
        }
        if !events.is_empty() {
            let mut waiting = self.waiting.lock();
            waiting.push((events, owner));
            self.has_any.store(true, Ordering::Relaxed);
        }
    }

    /// Drops those whose work is done. Unless it is `thorough`, it stops at the first that is not, so
    /// a long queue of launches is not polled again for each new one.
    #[inline]
    pub(crate) fn release(&self, backend: &dyn Device, thorough: bool) {
        if !self.has_any.load(Ordering::Relaxed) {
            return;
        }
        let is_done = |events: &[RawEvent]| {
            let is_over = |it| {
                matches!(
                    backend.is_done(it),
                    Ok(true) | Err(Error::DeviceLost { .. })
                )
            };
            events.iter().all(is_over)
        };
        let mut waiting = self.waiting.lock();
        let done = match thorough {
            true => Vec::from_iter(waiting.extract_if(.., |it| is_done(&it.0))),
            false => {
                let count = waiting.iter().take_while(|it| is_done(&it.0)).count();
                Vec::from_iter(waiting.drain(..count))
            }
        };
        self.has_any.store(!waiting.is_empty(), Ordering::Relaxed);
        // An owner's `drop` may call Tripod.
        drop(waiting);
        drop(done);
    }

    /// Waits for all their work, before the device goes.
    pub(crate) fn wait(&mut self, backend: &dyn Device) {
        for event in self.waiting.get_mut().iter().flat_map(|it| &it.0) {
            let _ = backend.synchronize_event(event);
        }
    }
}
