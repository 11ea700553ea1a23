//! Keeps the kernels that were generated most recently.

use std::collections::HashMap;
use std::hash::Hash;

use parking_lot::Mutex;
use rustc_hash::FxHasher;
use tripod::{Kernel, Wgsl};

use crate::{Device, Result};

/// Several times what a large model needs. A device unloads a kernel once it has been dropped.
const CAPACITY: usize = 512;

type Hasher = std::hash::BuildHasherDefault<FxHasher>;

/// Kernels by whatever their text follows from. All devices share them.
pub(crate) struct Cache<K>(Mutex<Entries<K>>);

struct Entries<K> {
    /// Each with the time of its last use.
    kernels: HashMap<K, (Kernel, u64), Hasher>,
    clock: u64,
}

impl<K: Clone + Eq + Hash> Cache<K> {
    pub(crate) const fn new() -> Self {
        let kernels = HashMap::with_hasher(Hasher::new());
        Self(Mutex::new(Entries { kernels, clock: 0 }))
    }

    pub(crate) fn get(
        &self,
        device: &Device,
        key: &K,
        source: impl Fn() -> Wgsl,
    ) -> Result<Kernel> {
        if let Some(kernel) = self.0.lock().get(key) {
            return Ok(kernel);
        }
        // The compiler's stack may need memory that the pool holds.
        let kernel = Kernel::from_wgsl(source()).or_else(|_| {
            device.raw().release_pool();
            Kernel::from_wgsl(source())
        })?;
        let mut entries = self.0.lock();
        let evicted = entries.make_room();
        let clock = entries.clock;
        let kernel = entries
            .kernels
            .entry(key.clone())
            .or_insert((kernel, clock))
            .0
            .clone();
        drop((entries, evicted));
        Ok(kernel)
    }
}

impl<K: Clone + Eq + Hash> Entries<K> {
    fn get(&mut self, key: &K) -> Option<Kernel> {
        self.clock += 1;
        let (kernel, used) = self.kernels.get_mut(key)?;
        *used = self.clock;
        Some(kernel.clone())
    }

    fn make_room(&mut self) -> Option<(Kernel, u64)> {
        if self.kernels.len() < CAPACITY {
            return None;
        }
        let oldest = self
            .kernels
            .iter()
            .min_by_key(|(_, (_, used))| *used)?
            .0
            .clone();
        self.kernels.remove(&oldest)
    }
}
