//! Puts the work of a loader's threads on a stream of its own, where it overlaps the training step.
//!
//! Their kernels go there with their uploads. On the main stream, a kernel that needs an upload
//! would hold up the step's later kernels until that was done.

use std::cell::RefCell;

use tripod::Event;

use crate::fusion::flush;
use crate::{Device, Result};

thread_local! {
    /// While this thread loads a batch, the devices whose loading stream it has used.
    static USED: RefCell<Option<Vec<Device>>> = const { RefCell::new(None) };
}

/// Whether this thread is loading a batch. If so, the batch will wait for `device`'s loading stream.
pub(crate) fn enlist(device: &Device) -> bool {
    let enlist = |used: &RefCell<Option<Vec<Device>>>| {
        let used = &mut *used.borrow_mut();
        if let Some(used) = used.as_mut().filter(|it| !it.contains(device)) {
            used.push(device.clone());
        }
        used.is_some()
    };
    USED.try_with(enlist).unwrap_or(false)
}

/// A batch whose work has been queued, with the events that follow that work.
pub(crate) struct Loaded<B> {
    batch: B,
    events: Vec<(Device, Event)>,
}

impl<B> Loaded<B> {
    pub(crate) fn by(load: impl FnOnce() -> Result<B>) -> Result<Self> {
        USED.set(Some(Vec::new()));
        let loaded = load().and_then(|batch| {
            flush(None)?;
            let record = |device: Device| Ok((device.clone(), device.queue().record()?));
            let used = USED.with_borrow(Clone::clone).into_iter().flatten();
            let events = used.map(record).collect::<Result<_>>()?;
            Ok(Self { batch, events })
        });
        USED.set(None);
        loaded
    }

    /// Orders this thread's work after the batch's. Its first use would do that too, but would also
    /// wait for the later batches that had been queued by then.
    pub(crate) fn receive(self) -> Result<B> {
        for (device, event) in &self.events {
            device.queue().wait(event)?;
        }
        Ok(self.batch)
    }
}
