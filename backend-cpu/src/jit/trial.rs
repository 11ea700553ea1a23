//! Finds which of a kernel's two forms is faster, by now and then timing both on neighbouring
//! workgroups. Each workgroup still runs once, and the forms give the same results.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// The forms that a trial runs, so that a trend along the grid favours neither.
const ORDER: [usize; 4] = [0, 1, 1, 0];
/// Trials may lose one part in this many of the time.
const SHARE: u32 = 64;
/// The most workgroups between two chances for a trial.
const MAX_RUN: u64 = 256;
/// What each trial leaves of the earlier ones, since the data can change.
const MEMORY: f64 = 15.0 / 16.0;

#[derive(Default)]
pub(super) struct Trials(Mutex<Record>);

#[derive(Default)]
struct Record {
    /// What each form has taken, in seconds.
    times: [f64; 2],
    /// The time that must be spent on other workgroups before the next trial.
    debt: Duration,
}

impl Record {
    fn faster(&self) -> usize {
        usize::from(self.times[1] < self.times[0])
    }

    /// A form's first run is slow while caches fill, and a thread can be interrupted. So each counts
    /// by the quicker of its two.
    fn add(&mut self, times: [Duration; 4]) {
        let best = [times[0].min(times[3]), times[1].min(times[2])];
        for (total, time) in self.times.iter_mut().zip(best) {
            *total = *total * MEMORY + time.as_secs_f64();
        }
        self.debt = self
            .debt
            .saturating_add((2 * best[0].abs_diff(best[1])).saturating_mul(SHARE));
    }
}

impl Trials {
    /// Calls `run` with a form and a number of workgroups, until those add up to `count`.
    pub(super) fn run(&self, mut count: u64, mut run: impl FnMut(usize, u64)) {
        let mut timed = |form, count| {
            let start = Instant::now();
            run(form, count);
            start.elapsed()
        };
        let mut record = self.0.lock();
        while count > 0 {
            let (form, is_due) = (record.faster(), record.debt.is_zero());
            drop(record);
            let trial =
                (is_due && count >= ORDER.len() as u64).then(|| ORDER.map(|it| timed(it, 1)));
            let length = trial.map_or(count.min(MAX_RUN), |it| it.len() as u64);
            let time = if trial.is_none() {
                timed(form, length)
            } else {
                Duration::ZERO
            };
            count -= length;
            record = self.0.lock();
            record.debt = record.debt.saturating_sub(time);
            trial.into_iter().for_each(|it| record.add(it));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_faster_form_wins_and_a_change_in_the_data_is_followed() {
        let (mut record, micros) = (Record::default(), |all: [u64; 4]| {
            all.map(Duration::from_micros)
        });
        assert_eq!(record.faster(), 0);
        record.add(micros([30, 900, 10, 30]));
        assert_eq!(
            (record.faster(), record.debt),
            (1, Duration::from_micros(40) * SHARE)
        );
        (0..2).for_each(|_| record.add(micros([10, 25, 25, 10])));
        assert_eq!(record.faster(), 0);
    }

    #[test]
    fn every_workgroup_runs_once_and_both_forms_are_tried() {
        for count in [1, 3, 4, 5, 1000] {
            let mut ran = [0; 2];
            Trials::default().run(count, |form, count| ran[form] += count);
            assert_eq!((ran[0] + ran[1], ran[1] > 0), (count, count >= 4));
        }
    }
}
