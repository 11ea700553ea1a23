//! Fills and copies. Large ones are spread over threads.
//!
//! The C library moves the bytes, so they are as fast in an unoptimised build.

use std::ops::Range;
use std::sync::atomic::{AtomicPtr, Ordering};

use crate::grid::Threads;
use crate::memory::Words;

/// Threads take whole blocks. Moving one byte costs about one operation.
const BLOCK_BYTES: usize = 64 << 10;

/// Copies in as much of `data` as fits.
pub(crate) fn write(threads: &Threads, to: Words<'_>, data: &[u8]) {
    let bytes = data.len().min(to.len() * 4);
    // SAFETY: both hold that many bytes.
    unsafe { copy_bytes(threads, data.as_ptr(), to.start().cast(), bytes) }
}

/// Copies out as much as fits in `data`.
pub(crate) fn read(threads: &Threads, from: Words<'_>, data: &mut [u8]) {
    let bytes = data.len().min(from.len() * 4);
    // SAFETY: both hold that many bytes.
    unsafe { copy_bytes(threads, from.start().cast(), data.as_mut_ptr(), bytes) }
}

/// Copies as much as fits. The two may overlap.
pub(crate) fn copy(threads: &Threads, from: Words<'_>, to: Words<'_>) {
    let bytes = from.len().min(to.len()) * 4;
    // SAFETY: both hold that many bytes.
    unsafe { copy_bytes(threads, from.start().cast(), to.start().cast(), bytes) }
}

pub(crate) fn fill(threads: &Threads, to: Words<'_>, word: u32) {
    for_each_part(threads, to.len() * 4, |part| {
        if let Some(part) = to.part(part.start as u64, part.len() as u64) {
            part.fill(word);
        }
    });
}

/// # Safety
///
/// `from` must be valid for reading `bytes`, and `to` for writing them.
unsafe fn copy_bytes(threads: &Threads, from: *const u8, to: *mut u8, bytes: usize) {
    // If they overlap, one thread could overwrite what another has yet to read.
    if bytes <= BLOCK_BYTES || from.addr().abs_diff(to.addr()) < bytes {
        // SAFETY: the caller vouches for both, and this copy allows overlap.
        return unsafe { from.copy_to(to, bytes) };
    }
    // A plain pointer cannot be shared between threads.
    let starts = [from.cast_mut(), to].map(AtomicPtr::new);
    for_each_part(threads, bytes, |part| {
        let [from, to] = starts.each_ref().map(|it| it.load(Ordering::Relaxed));
        // SAFETY: the part lies in both ranges, which are apart, and no other thread has it.
        unsafe {
            from.add(part.start)
                .copy_to_nonoverlapping(to.add(part.start), part.len());
        }
    });
}

/// Cuts `0..bytes` between blocks into parts that are not empty, and calls `work` once with each.
fn for_each_part(threads: &Threads, bytes: usize, work: impl Fn(Range<usize>) + Sync) {
    // A buffer has at most 2^42 bytes.
    let blocks = bytes.div_ceil(BLOCK_BYTES) as u32;
    threads.run([blocks, 1, 1], BLOCK_BYTES as u64, |mut blocks| {
        while let Some(([first, ..], count)) = blocks.next_chunk() {
            let start = first as usize * BLOCK_BYTES;
            work(start..bytes.min(start + count as usize * BLOCK_BYTES));
        }
        Some(())
    });
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;
    use crate::memory::HostBuffer;

    /// Enough for three threads, and not whole blocks.
    const LARGE: usize = 400_003;

    #[test]
    fn large_transfers_use_every_thread_and_small_ones_the_caller() {
        let threads = Threads::new(3).unwrap();
        let (all, seen) = (Barrier::new(3), parking_lot::Mutex::new(Vec::new()));
        let is_new_thread = || {
            let (mut seen, id) = (seen.lock(), std::thread::current().id());
            (!seen.contains(&id)).then(|| seen.push(id)).is_some()
        };
        for_each_part(&threads, LARGE * 4, |_| {
            if is_new_thread() {
                all.wait();
            }
        });
        assert_eq!(seen.lock().len(), 3);
        for_each_part(&threads, LARGE, |part| assert_eq!(part, 0..LARGE));
    }

    #[test]
    fn a_transfer_changes_its_own_words_and_no_others() {
        let threads = Threads::new(3).unwrap();
        let mut expected = Vec::from_iter(0..2 * LARGE as u32 + 9);
        let buffer = HostBuffer::new(expected.len() as u64 * 4).unwrap();
        let part =
            |at: usize, len: usize| buffer.all().part(at as u64 * 4, len as u64 * 4).unwrap();
        let check = |expected: &[u32]| {
            let mut found = vec![0u32; expected.len()];
            read(&threads, buffer.all(), bytemuck::cast_slice_mut(&mut found));
            assert!(found == expected);
        };
        write(&threads, buffer.all(), bytemuck::cast_slice(&expected));
        for (from, to) in [(1, LARGE + 2), (0, 3), (LARGE, 5), (7, 7)] {
            copy(&threads, part(from, LARGE), part(to, LARGE));
            expected.copy_within(from..from + LARGE, to);
            check(&expected);
        }
        for len in [LARGE, 8193, 3, 1, 0] {
            for word in [0x0707_0707, 0x0102_0304 + len as u32] {
                fill(&threads, part(1, len), word);
                expected[1..][..len].fill(word);
                check(&expected);
            }
        }
    }
}
