//! The cores that a process may use, and its share of them when a job has several processes.

use std::sync::atomic::{AtomicUsize, Ordering};

/// Zero until [`set_share`] is called.
static SHARE: AtomicUsize = AtomicUsize::new(0);

/// Sets the threads of the CPU devices that are opened from now on without a count of their own.
pub fn set_share(threads: usize) {
    SHARE.store(threads, Ordering::Relaxed);
}

/// This process's share, or else one for each core.
pub(crate) fn default_threads() -> usize {
    match SHARE.load(Ordering::Relaxed) {
        0 => available(),
        share => share,
    }
}

/// How many cores this thread can keep busy, going by its affinity and by any cgroup's quota.
pub fn available() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// Deals out the cores among processes, given those that each may use, and returns how many
/// threads each should run. `quota` is how many cores they may keep busy in all.
pub fn share_out(allowed: &[Vec<usize>], quota: usize) -> Vec<usize> {
    let mut claims = std::collections::BTreeMap::<usize, Vec<usize>>::new();
    for (process, cores) in allowed.iter().enumerate() {
        for &core in cores {
            claims.entry(core).or_default().push(process);
        }
    }
    // A process with cores of its own then gets fewer of the contested ones.
    let mut claims = Vec::from_iter(claims.into_values());
    claims.sort_by_key(Vec::len);
    let mut threads = vec![0; allowed.len()];
    for claimants in &claims {
        if let Some(&poorest) = claimants.iter().min_by_key(|&&it| threads[it]) {
            threads[poorest] += 1;
        }
    }
    for _ in quota..claims.len() {
        if let Some(richest) = threads.iter_mut().max() {
            *richest -= 1;
        }
    }
    threads.iter().map(|&count| count.max(1)).collect()
}

/// The cores on which a process may run, where 0 is the calling thread. Only Linux tells.
pub fn affinity(process: u32) -> Option<Vec<usize>> {
    #[cfg(target_os = "linux")]
    {
        let (process, mut mask) = (process.try_into().ok()?, EMPTY_MASK);
        // SAFETY: the pointer is to a local of this size, which is aligned as `cpu_set_t` is.
        let code = unsafe {
            libc::sched_getaffinity(process, size_of_val(&mask), mask.as_mut_ptr().cast())
        };
        let is_set = |core: &usize| mask[core / WORD_BITS] >> (core % WORD_BITS) & 1 == 1;
        (code == 0).then(|| (0..MAX_CORES).filter(is_set).collect())
    }
    #[cfg(not(target_os = "linux"))]
    {
        let _ = process;
        None
    }
}

/// Lets the calling thread, and those that it starts later, run on these cores. If the system
/// refuses, nothing changes.
pub fn set_affinity(cores: &[usize]) {
    #[cfg(target_os = "linux")]
    {
        let mut mask = EMPTY_MASK;
        for &core in cores.iter().filter(|&&core| core < MAX_CORES) {
            mask[core / WORD_BITS] |= 1 << (core % WORD_BITS);
        }
        // SAFETY: the pointer is to a local of this size, which is aligned as `cpu_set_t` is.
        unsafe { libc::sched_setaffinity(0, size_of_val(&mask), mask.as_ptr().cast()) };
    }
    #[cfg(not(target_os = "linux"))]
    let _ = cores;
}

/// The most that Linux can be built for. `cpu_set_t` holds only 1,024.
pub const MAX_CORES: usize = 8192;
#[cfg(target_os = "linux")]
const WORD_BITS: usize = usize::BITS as usize;
#[cfg(target_os = "linux")]
const EMPTY_MASK: [usize; MAX_CORES / WORD_BITS] = [0; _];

#[cfg(test)]
mod tests {
    use super::share_out;

    fn threads(ranges: &[(usize, usize)], quota: usize) -> Vec<usize> {
        let allowed = ranges.iter().map(|&(start, end)| (start..end).collect());
        share_out(&Vec::from_iter(allowed), quota)
    }

    #[test]
    fn processes_share_out_the_cores_that_they_may_use() {
        let any = usize::MAX;
        assert_eq!(threads(&[(0, 16)], any), [16]);
        assert_eq!(threads(&[(0, 16); 2], any), [8, 8]);
        assert_eq!(threads(&[(4, 12); 3], any), [3, 3, 2]);
        assert_eq!(threads(&[(0, 2); 3], any), [1, 1, 1]);
        // Bound to sockets, to cores of their own, and to sets that overlap.
        assert_eq!(threads(&[(0, 8), (8, 16), (0, 8)], any), [4, 8, 4]);
        assert_eq!(threads(&[(0, 1), (1, 7)], any), [1, 6]);
        assert_eq!(threads(&[(0, 8), (0, 4)], any), [4, 4]);
    }

    #[test]
    fn they_share_a_quota_too() {
        assert_eq!(threads(&[(0, 64); 2], 8), [4, 4]);
        assert_eq!(threads(&[(0, 2), (2, 64)], 8), [2, 6]);
        assert_eq!(threads(&[(0, 64); 3], 1), [1, 1, 1]);
    }
}
