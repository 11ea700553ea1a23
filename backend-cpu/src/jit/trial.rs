//! Finds which of a kernel's forms is fastest, by now and then timing them all on neighbouring
//! workgroups. Each workgroup still runs once, and the forms give the same results.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use smallvec::SmallVec;

/// Trials may lose one part in this many of the time.
const SHARE: u32 = 64;
/// The most workgroups between two chances for a trial.
const MAX_RUN: u64 = 256;
/// What each trial leaves of the earlier ones, since the data can change.
const MEMORY: f64 = 15.0 / 16.0;

pub(super) struct Trials(Mutex<Record>);

struct Record {
    /// What each form has taken, in seconds.
    times: Vec<f64>,
    /// The time that must be spent on other workgroups before the next trial.
    debt: Duration,
}

impl Record {
    fn fastest(&self) -> usize {
        let forms = 0..self.times.len();
        (forms.min_by(|&a, &b| self.times[a].total_cmp(&self.times[b]))).unwrap_or(0)
    }

    /// Takes a time for each form, and then for each again in reverse, so that a trend along the grid
    /// favours none. A first run is slow while caches fill, and a thread can be interrupted. So each
    /// counts by the quicker of its two.
    fn add(&mut self, times: &[Duration]) {
        let best = (times.iter().zip(times.iter().rev())).map(|(&a, &b)| a.min(b));
        let least = best.clone().min().unwrap_or_default();
        for (total, time) in self.times.iter_mut().zip(best) {
            *total = *total * MEMORY + time.as_secs_f64();
            self.debt = (self.debt).saturating_add((time - least).saturating_mul(2 * SHARE));
        }
    }
}

impl Trials {
    pub(super) fn new(forms: usize) -> Self {
        Self(Mutex::new(Record {
            times: vec![0.0; forms],
            debt: Duration::ZERO,
        }))
    }

    /// Calls `run` with a form and a number of workgroups, until those add up to `count`.
    pub(super) fn run(&self, mut count: u64, mut run: impl FnMut(usize, u64)) {
        let mut timed = |form, count| {
            let start = Instant::now();
            run(form, count);
            start.elapsed()
        };
        let mut record = self.0.lock();
        let forms = 0..record.times.len();
        while count > 0 {
            let (form, is_due) = (record.fastest(), record.debt.is_zero());
            drop(record);
            if is_due && count >= 2 * forms.len() as u64 {
                let order = forms.clone().chain(forms.clone().rev());
                let times = SmallVec::<[_; 8]>::from_iter(order.map(|it| timed(it, 1)));
                count -= times.len() as u64;
                record = self.0.lock();
                record.add(&times);
            } else {
                let time = timed(form, count.min(MAX_RUN));
                count -= count.min(MAX_RUN);
                record = self.0.lock();
                record.debt = record.debt.saturating_sub(time);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fastest_form_wins_and_a_change_in_the_data_is_followed() {
        let mut record = Trials::new(3).0.into_inner();
        let micros = |all: [u64; 6]| all.map(Duration::from_micros);
        assert_eq!(record.fastest(), 0);
        record.add(&micros([30, 900, 15, 15, 10, 30]));
        assert_eq!(
            (record.fastest(), record.debt),
            (1, Duration::from_micros(50) * SHARE)
        );
        (0..2).for_each(|_| record.add(&micros([10, 25, 25, 25, 25, 10])));
        assert_eq!(record.fastest(), 0);
    }

    #[test]
    fn every_workgroup_runs_once_and_every_form_is_tried() {
        for count in [1, 5, 6, 7, 1000] {
            let mut ran = [0; 3];
            Trials::new(3).run(count, |form, count| ran[form] += count);
            assert_eq!((ran.iter().sum(), ran[2] > 0), (count, count >= 6));
        }
    }
}
