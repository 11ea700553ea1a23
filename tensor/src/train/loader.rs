//! Which samples make each batch, and the threads that load them ahead.

use std::fmt;
use std::sync::mpsc::sync_channel;
use std::thread;

use serde::{Deserialize, Serialize};

use super::{Outcome, Ranks, unboxed};
use crate::loading::Loaded;
use crate::{Error, Result, Rng, host_memory};

/// One item of a batch.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Sample {
    /// Its place in the data set.
    pub index: usize,
    /// How many passes over the data set came before.
    pub epoch: u64,
    /// For its augmentation. The loader's seed, the epoch and the index alone decide it.
    pub rng: Rng,
}

/// Makes batches on background threads, in an order that depends only on a seed.
///
/// Epochs follow each other without a gap, so every batch is full and no sample is dropped. On a GPU
/// with concurrent streams, a batch's uploads and kernels run beside the step before it.
pub struct Loader<F> {
    samples: usize,
    batch_size: usize,
    seed: u64,
    shuffle: bool,
    threads: usize,
    load: F,
}

/// Where a run is in its data, as a checkpoint holds it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Position {
    pub(super) samples: usize,
    seed: u64,
    shuffle: bool,
    /// How many samples all ranks together have used.
    pub(super) used: u64,
}

impl<B: Send, F: Fn(&mut [Sample]) -> Outcome<B> + Sync> Loader<F> {
    /// `load` turns `batch_size` of the `samples` into a batch, which may be of any type. With
    /// several ranks, each gets a batch of that size.
    pub fn new(samples: usize, batch_size: usize, load: F) -> Self {
        Self {
            samples,
            batch_size,
            seed: 0,
            shuffle: true,
            threads: 1,
            load,
        }
    }

    /// Decides the order and each [`Sample::rng`]. It starts as 0. A resumed run uses the
    /// checkpoint's setting.
    #[must_use]
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Whether each epoch has a new order, as it does by default. That takes 4 bytes a sample on
    /// each thread. A resumed run uses the checkpoint's setting.
    #[must_use]
    pub fn shuffle(self, shuffle: bool) -> Self {
        Self { shuffle, ..self }
    }

    /// How many threads load, each at most two batches ahead. It starts as 1.
    #[must_use]
    pub fn threads(self, threads: usize) -> Self {
        Self { threads, ..self }
    }

    pub(super) fn start(&self) -> Result<Position> {
        for (name, size, max) in [
            ("samples", self.samples, i32::MAX as usize),
            ("batch size", self.batch_size, 1 << 24),
            ("threads", self.threads, 1 << 10),
        ] {
            if !(1..=max).contains(&size) {
                let problem = format!("{name} must be from 1 to {max}, not {size}");
                return Err(Error::invalid("loader", problem));
            }
        }
        Ok(Position {
            samples: self.samples,
            seed: self.seed,
            shuffle: self.shuffle,
            used: 0,
        })
    }

    /// How many samples one step uses on all ranks together.
    pub(super) fn stride(&self, ranks: &dyn Ranks) -> u64 {
        (self.batch_size * ranks.size()) as u64
    }

    /// Lends `consume` a function that returns each of this rank's next `count` batches.
    pub(super) fn stream<T>(
        &self,
        position: Position,
        ranks: &dyn Ranks,
        count: u64,
        consume: impl FnOnce(&mut dyn FnMut() -> Result<B>) -> Result<T>,
    ) -> Result<T> {
        let first = position
            .used
            .wrapping_add((self.batch_size * ranks.rank()) as u64);
        let stride = self.stride(ranks);
        thread::scope(|scope| {
            let mut queues = Vec::new();
            for worker in 0..count.min(self.threads as u64) {
                let (sender, queue) = sync_channel(1);
                let work = move || {
                    let mut order = Order::new(position);
                    for batch in (worker..count).step_by(self.threads) {
                        let start = first.wrapping_add(batch.wrapping_mul(stride));
                        let samples = order.batch(start, self.batch_size);
                        let loaded = Loaded::by(|| (self.load)(&mut samples?).map_err(unboxed));
                        if sender.send(loaded).is_err() {
                            break;
                        }
                    }
                };
                let builder = thread::Builder::new().name("tripod-loader".to_owned());
                builder.spawn_scoped(scope, work).map_err(Error::other)?;
                queues.push(queue);
            }
            // Taking from each in turn makes the order independent of their speed.
            let mut turns = queues.iter().cycle();
            consume(
                &mut || match turns.next().and_then(|queue| queue.recv().ok()) {
                    Some(loaded) => loaded?.receive(),
                    None => Err(Error::invalid("loader", "its thread has panicked")),
                },
            )
        })
    }
}

impl<F> fmt::Debug for Loader<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "Loader({} samples in batches of {})",
            self.samples, self.batch_size
        )
    }
}

/// The samples of all epochs, end to end. Checkpoints rely on this order.
struct Order {
    position: Position,
    epoch: Option<u64>,
    indexes: Vec<u32>,
}

impl Order {
    fn new(position: Position) -> Self {
        Self {
            position,
            epoch: None,
            indexes: Vec::new(),
        }
    }

    fn batch(&mut self, start: u64, size: usize) -> Result<Vec<Sample>> {
        if self.position.shuffle && self.indexes.is_empty() {
            host_memory::reserve(&mut self.indexes, self.position.samples)?;
        }
        let mut samples = Vec::new();
        host_memory::reserve(&mut samples, size)?;
        samples.extend((0..size as u64).map(|it| self.sample(start.wrapping_add(it))));
        Ok(samples)
    }

    fn sample(&mut self, place: u64) -> Sample {
        let Position {
            samples,
            seed,
            shuffle,
            ..
        } = self.position;
        let epoch = place / samples as u64;
        let rng = Rng::new(seed).fork(epoch);
        let mut index = (place % samples as u64) as usize;
        if shuffle {
            if self.epoch.replace(epoch) != Some(epoch) {
                self.indexes.clear();
                self.indexes.extend(0..samples as u32);
                rng.clone().shuffle(&mut self.indexes);
            }
            index = self.indexes[index] as usize;
        }
        let rng = rng.fork(index as u64);
        Sample { index, epoch, rng }
    }
}
