//! What launches cost, and how many threads that pays for.
//!
//! A cost is a number of simple operations on one lane. The compiler's estimate knows no loop's
//! length, so a launch is expected to cost what the last ones like it really did.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering;
use std::time::Duration;

use parking_lot::Mutex;

use crate::memory::Words;

/// About what one core does in SIMD lanes.
const OPERATIONS_PER_NANOSECOND: u64 = 32;
/// The least work that pays for waking a thread: 16 µs.
pub(crate) const MIN_THREAD_COST: u64 = 1 << 19;
/// An estimate is multiplied by this until a launch has been measured. Waking too many threads
/// once costs microseconds, and too few could cost seconds. With it, any loop pays for a thread.
pub(crate) const ESTIMATE_MARGIN: u64 = 128;
/// A kernel with more classes of launch than this starts its history again.
const MAX_CLASSES: usize = 1024;

/// The threads that `groups` workgroups pay for, if they cost `cost` each.
pub(crate) fn threads_for(groups: u64, cost: u64, available: u64) -> u64 {
    let paid_for = groups.saturating_mul(cost) / MIN_THREAD_COST;
    paid_for.min(groups).min(available).max(1)
}

/// The cost of work that took `time` on one thread.
pub(crate) fn cost_of(time: Duration) -> u64 {
    let nanoseconds = u64::try_from(time.as_nanos()).unwrap_or(u64::MAX);
    nanoseconds.saturating_mul(OPERATIONS_PER_NANOSECOND)
}

/// A hash of the orders of magnitude of a launch's grid, binding sizes and values. Most loops take
/// their lengths from those, while a time step or a learning rate seldom changes it.
pub(crate) fn launch_class(groups: u64, bindings: &[Words<'_>], values: Words<'_>) -> u64 {
    let sizes = bindings.iter().map(|it| it.bytes());
    let values = values.atomics().iter();
    let values = values.map(|it| it.load(Ordering::Relaxed).into());
    let all = sizes.chain(values).chain([groups]);
    all.fold(0, |hash: u64, number| {
        hash.wrapping_mul(67)
            .wrapping_add(number.leading_zeros().into())
    })
}

/// The measured cost of one kernel's workgroups, for each [`launch_class`].
#[derive(Default)]
pub(crate) struct CostHistory(Mutex<BTreeMap<u64, u64>>);

impl CostHistory {
    pub(crate) fn get(&self, class: u64) -> Option<u64> {
        self.0.lock().get(&class).copied()
    }

    /// A cost rises at once and falls slowly, since a loop's length may also come from a buffer.
    pub(crate) fn record(&self, class: u64, cost: u64) {
        let mut costs = self.0.lock();
        if costs.len() > MAX_CLASSES {
            costs.clear();
        }
        let kept = costs.entry(class).or_default();
        *kept = cost.max(*kept - kept.div_ceil(4));
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicU32;

    use super::*;

    #[test]
    fn the_threads_follow_the_work() {
        let nanoseconds = |count| cost_of(Duration::from_nanos(count));
        for (groups, cost, threads) in [
            (0, u64::MAX, 1),
            (1, u64::MAX, 1),
            (64, nanoseconds(100), 1),
            (64, nanoseconds(560), 2),
            (64, nanoseconds(2_600), 10),
            (4096, nanoseconds(560), 64),
            (3, nanoseconds(1_000_000), 3),
            (u64::MAX, u64::MAX, 64),
        ] {
            assert_eq!(threads_for(groups, cost, 64), threads, "{groups} of {cost}");
        }
    }

    #[test]
    fn launches_of_about_the_same_size_share_a_class() {
        let class = |groups, words: u64, length: u32, rate: f32| {
            let buffer = [const { AtomicU32::new(0) }; 64];
            let binding = Words::from(&buffer[..]).part(0, 4 * words).unwrap();
            let values = [length, rate.to_bits()].map(AtomicU32::new);
            launch_class(groups, &[binding], values[..].into())
        };
        let first = class(8, 8, 100, 0.1);
        assert_eq!(first, class(9, 10, 120, 0.003));
        assert_ne!(first, class(80, 8, 100, 0.1));
        assert_ne!(first, class(8, 64, 100, 0.1));
        assert_ne!(first, class(8, 8, 1000, 0.1));
    }

    #[test]
    fn the_history_rises_at_once_falls_slowly_and_stays_small() {
        let history = CostHistory::default();
        let after = [10, 1000, 10, 10].map(|cost| {
            history.record(0, cost);
            history.get(0).unwrap()
        });
        assert_eq!((after, history.get(1)), ([10, 1000, 750, 562], None));
        (0..5000).for_each(|class| history.record(class, 1));
        assert!(history.0.lock().len() <= MAX_CLASSES + 1);
    }
}
