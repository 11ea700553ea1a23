//! Turns Ctrl-C and SIGTERM into a request to stop, for as long as a trainer runs.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use parking_lot::Mutex;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

// A signal handler cannot be removed, so ours acts as the default one while no trainer runs.
static IDLE: AtomicBool = AtomicBool::new(true);
static STOP: AtomicBool = AtomicBool::new(false);
/// None until the handlers are installed.
static WATCHERS: Mutex<Option<usize>> = Mutex::new(None);

pub(super) struct Interrupts(());

impl Interrupts {
    pub(super) fn watch() -> io::Result<Self> {
        let mut watchers = WATCHERS.lock();
        if watchers.is_none() {
            // A second Ctrl-C ends the process at once. A second SIGTERM does not, because tools
            // such as `timeout` send it to both the process and its group.
            flag::register_conditional_default(SIGINT, &STOP)?;
            for signal in [SIGINT, SIGTERM] {
                flag::register_conditional_default(signal, &IDLE)?;
                flag::register(signal, &STOP)?;
            }
        }
        *watchers.get_or_insert(0) += 1;
        IDLE.store(false, SeqCst);
        Ok(Self(()))
    }

    pub(super) fn was_received(&self) -> bool {
        STOP.load(SeqCst)
    }
}

impl Drop for Interrupts {
    fn drop(&mut self) {
        if let Some(watchers) = &mut *WATCHERS.lock() {
            *watchers -= 1;
            if *watchers == 0 {
                IDLE.store(true, SeqCst);
                STOP.store(false, SeqCst);
            }
        }
    }
}
