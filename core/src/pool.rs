//! Keeps freed memory for reuse. Blocks are never divided, because wgpu tracks whole buffers.

use crate::queue::{Queue, Use, Users};
use crate::raw::{self, RawBuffer};

/// How much the pool may hold beyond twice the peak use.
const SPARE_BYTES: u64 = 64 << 20;

/// What a device's pool holds and has done. Sizes are those of the blocks, which are rounded up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemoryStats {
    /// Bytes in live buffers.
    pub used_bytes: u64,
    /// The most that `used_bytes` has been.
    pub peak_bytes: u64,
    /// Bytes kept for reuse.
    pub pooled_bytes: u64,
    /// Requests that the backend served.
    pub allocations: u64,
    /// Requests that the pool served.
    pub reuses: u64,
}

/// Memory from the backend, with the streams that may still be using it.
pub(crate) struct Block {
    pub(crate) raw: RawBuffer,
    pub(crate) capacity: u64,
    pub(crate) users: Users,
}

impl Block {
    /// Whether `queue` can write it without waiting for another stream. A dropped stream does not
    /// count, since nothing would ever show that it has finished.
    fn is_ready_for(&self, queue: &Queue) -> bool {
        let is_past = |it: &Use| it.precedes(queue) || it.is_closed();
        self.users.iter().all(is_past)
    }
}

/// The blocks of a pool that has been emptied.
#[must_use]
pub(crate) struct Drained(Vec<(u64, Vec<Block>)>);

impl Drained {
    pub(crate) fn free(self, backend: &dyn raw::Device) {
        let (count, mut buffers) = (self.0.iter().map(|it| it.1.len()).sum(), Vec::new());
        // With no memory for the list, they are dropped one by one.
        if count > 0 && buffers.try_reserve_exact(count).is_ok() {
            buffers.extend(self.0.into_iter().flat_map(|it| it.1).map(|it| it.raw));
            backend.free(buffers);
        }
    }
}

#[derive(Default)]
pub(crate) struct Pool {
    /// Blocks by capacity, in order. Unlike a map, this can grow without aborting when memory is out.
    free: Vec<(u64, Vec<Block>)>,
    pub(crate) stats: MemoryStats,
}

/// Rounds up to one of eight sizes per power of two, so that at most an eighth is wasted.
pub(crate) fn size_class(bytes: u64) -> u64 {
    let step = (1 << bytes.max(1).ilog2()) / 8;
    bytes
        .checked_next_multiple_of(step.max(256))
        .unwrap_or(bytes)
}

impl Pool {
    /// The smallest block that is large enough, unless it is more than 1.5 times the request.
    /// Given a stream, it passes over those that the stream would have to wait for.
    pub(crate) fn take(&mut self, capacity: u64, queue: Option<&Queue>) -> Option<Block> {
        let max = capacity.saturating_add(capacity / 2);
        let first = self.free.partition_point(|(size, _)| *size < capacity);
        let mut fitting = self.free[first..].iter_mut().take_while(|it| it.0 <= max);
        let block = fitting.find_map(|(_, blocks)| match queue {
            None => blocks.pop(),
            Some(queue) => {
                let at = blocks.iter().rposition(|it| it.is_ready_for(queue))?;
                Some(blocks.remove(at))
            }
        })?;
        self.stats.pooled_bytes -= block.capacity;
        self.stats.reuses += 1;
        self.count_use(block.capacity);
        Some(block)
    }

    pub(crate) fn count_allocation(&mut self, capacity: u64) {
        self.stats.allocations += 1;
        self.count_use(capacity);
    }

    fn count_use(&mut self, capacity: u64) {
        self.stats.used_bytes += capacity;
        self.stats.peak_bytes = self.stats.peak_bytes.max(self.stats.used_bytes);
    }

    /// Returns the block if there is no memory to list it in. The caller drops it, as for `drain`.
    pub(crate) fn recycle(&mut self, block: Block) -> Option<Block> {
        self.stats.used_bytes -= block.capacity;
        let Some(blocks) = self.list_with_room(block.capacity) else {
            return Some(block);
        };
        let capacity = block.capacity;
        blocks.push(block);
        self.stats.pooled_bytes += capacity;
        None
    }

    fn list_with_room(&mut self, capacity: u64) -> Option<&mut Vec<Block>> {
        let at = self.free.partition_point(|(size, _)| *size < capacity);
        if self.free.get(at).is_none_or(|(size, _)| *size != capacity) {
            self.free.try_reserve(1).ok()?;
            self.free.insert(at, (capacity, Vec::new()));
        }
        let blocks = &mut self.free[at].1;
        blocks.try_reserve(1).ok().map(|()| blocks)
    }

    /// Whether it holds far more than the program has needed. A host that overcommits never reports
    /// that memory has run out, so ever-changing sizes would otherwise pile up.
    pub(crate) fn is_oversized(&self) -> bool {
        self.stats.pooled_bytes > 2 * self.stats.peak_bytes + SPARE_BYTES
    }

    /// Empties the pool. The caller frees the blocks once it has unlocked it, since that can wait.
    pub(crate) fn drain(&mut self) -> Drained {
        self.stats.pooled_bytes = 0;
        Drained(std::mem::take(&mut self.free))
    }
}

#[cfg(test)]
mod tests {
    use super::size_class;

    #[test]
    fn size_classes_cover_the_request_and_waste_at_most_an_eighth() {
        for bytes in (0..50).flat_map(|shift| [4, 5, 7, 11, 15].map(|odd: u64| odd << shift)) {
            let class = size_class(bytes);
            assert!(
                class >= bytes && class <= bytes + (bytes / 8).max(256),
                "{bytes}: {class}"
            );
            assert_eq!(size_class(class), class);
        }
        assert_eq!(size_class(u64::MAX), u64::MAX);
    }
}
