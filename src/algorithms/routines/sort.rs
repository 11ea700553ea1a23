//! Sorting and top-k of each row, as sorting of entries: a key's ordered bits above its index. No two
//! entries are equal, so any sort of them is stable.

use std::sync::{Mutex, PoisonError};

use super::TASK_LEN;
use crate::algorithms::elements::{Kind, Operation};
use crate::algorithms::sort::{INDEXES, NO_PAYLOAD, Params};
use crate::{Result, host};

/// Up to here it is fastest to compare every pair, which mispredicts no branch.
const MAX_RANKED_LEN: usize = 24;
/// Shorter rows do not repay the radix sort's histograms.
const MIN_RADIX_LEN: usize = 256;
/// Selection tests this many keys at once for any that beats the threshold.
const BLOCK: usize = 32;

pub fn sort(context: &host::Context<'_>, kind: Kind, _: Operation) -> Result<()> {
    // Each type gets loops of its own, which can then be vectorised.
    match kind {
        Kind::Float => run(context, |bits| Kind::Float.ordered(bits)),
        Kind::Signed => run(context, |bits| Kind::Signed.ordered(bits)),
        Kind::Unsigned => run(context, |bits| bits),
    }
}

fn run(context: &host::Context<'_>, ordered: impl Fn(u32) -> u32 + Sync) -> Result<()> {
    let params = context.value::<Params>("params")?;
    let (keys, values) = (context.input("keys")?, context.input::<u32>("values")?);
    let [rows, len, k] = [params.rows, params.len, params.kept].map(|it| it as usize);
    let sort_key = |bits| ordered(bits) ^ params.reverse;
    let capacity = len.min(2 * (k + BLOCK));

    let task_rows = TASK_LEN.div_ceil(len);
    let output_keys = context.output::<u32>("output_keys")?;
    let output_values = context.output::<u32>("output_values")?;
    // With no payload that binding is one word, so the tasks after the first get none of it.
    let output_values = output_values.chunks_mut(task_rows * k);
    let output_values = output_values.chain(std::iter::repeat_with(Default::default));
    let tasks = output_keys.chunks_mut(task_rows * k).zip(output_values);
    let tasks = Mutex::new(tasks.zip((0..rows).step_by(task_rows)));
    let cost = task_rows as u64 * (8 * len as u64 + 256 * k as u64);
    context.for_each(rows.div_ceil(task_rows), cost, |_| {
        let task = tasks.lock().unwrap_or_else(PoisonError::into_inner).next();
        let Some(((output_keys, output_values), first_row)) = task else {
            return Ok(());
        };
        context.with_scratch(capacity + k, |scratch| {
            let (entries, spare) = scratch.split_at_mut(capacity);
            for (row, output_keys) in output_keys.chunks_exact_mut(k).enumerate() {
                let start = (first_row + row) * len;
                let (keys, values) = (&keys[start..][..len], &values[start..][..len]);
                let best = sorted(select(keys, sort_key, k, entries), spare);
                let indexes = best.iter().map(|&entry| entry as u32);
                let places = output_keys.iter_mut().zip(indexes.clone());
                places.for_each(|(place, index)| *place = keys[index as usize]);
                if params.payload != NO_PAYLOAD {
                    for (place, index) in output_values[row * k..].iter_mut().zip(indexes) {
                        *place = match params.payload {
                            INDEXES => index,
                            _ => values[index as usize],
                        };
                    }
                }
            }
            Ok(())
        })
    })
}

/// The entries of the `k` keys that sort first. If those are all the keys, they stay in order.
///
/// Keys that beat a threshold collect in `entries`. Whenever it is full, the best `k` stay, and the
/// worst of those is the new threshold.
#[inline]
fn select<'a>(
    keys: &[u32],
    sort_key: impl Fn(u32) -> u32,
    k: usize,
    entries: &'a mut [u64],
) -> Selected<'a> {
    let entry = |bits, index: usize| u64::from(sort_key(bits)) << 32 | index as u64;
    let (first, later) = keys.split_at(entries.len());
    for (index, (place, &bits)) in entries.iter_mut().zip(first).enumerate() {
        *place = entry(bits, index);
    }
    if k == keys.len() {
        return Selected::All(entries);
    }
    let (mut count, mut threshold) = (k, keep_best(entries, k));
    for (block, start) in later.chunks(BLOCK).zip((first.len()..).step_by(BLOCK)) {
        let beats = |bits| sort_key(bits) < threshold;
        if !block.iter().fold(false, |any, &bits| any | beats(bits)) {
            continue;
        }
        for (&bits, index) in block.iter().zip(start..) {
            entries[count] = entry(bits, index);
            count += usize::from(beats(bits));
        }
        if count + BLOCK > entries.len() {
            (count, threshold) = (k, keep_best(&mut entries[..count], k));
        }
    }
    if count > k {
        keep_best(&mut entries[..count], k);
    }
    Selected::Some(&mut entries[..k])
}

enum Selected<'a> {
    /// In order of index.
    All(&'a mut [u64]),
    /// In any order.
    Some(&'a mut [u64]),
}

/// Moves the `k` smallest entries to the front, and returns the largest of their keys.
fn keep_best(entries: &mut [u64], k: usize) -> u32 {
    (*entries.select_nth_unstable(k - 1).1 >> 32) as u32
}

fn sorted<'a>(selected: Selected<'a>, spare: &'a mut [u64]) -> &'a [u64] {
    match selected {
        Selected::All(entries) if entries.len() >= MIN_RADIX_LEN => radix_sort(entries, spare),
        Selected::All(entries) | Selected::Some(entries) if entries.len() <= MAX_RANKED_LEN => {
            for &entry in &*entries {
                spare[entries.iter().filter(|&&other| other < entry).count()] = entry;
            }
            spare
        }
        Selected::All(entries) | Selected::Some(entries) => {
            entries.sort_unstable();
            entries
        }
    }
}

/// A stable sort by the key alone, a byte at a time. It skips a byte that all the keys share.
fn radix_sort<'a>(mut entries: &'a mut [u64], mut spare: &'a mut [u64]) -> &'a [u64] {
    let digit = |entry: u64, byte: usize| usize::from((entry >> (32 + 8 * byte)) as u8);
    let mut histograms = [[0u32; 256]; 4];
    for &entry in &*entries {
        for (byte, counts) in histograms.iter_mut().enumerate() {
            counts[digit(entry, byte)] += 1;
        }
    }
    for (byte, places) in histograms.iter_mut().enumerate() {
        if places[digit(entries[0], byte)] as usize == entries.len() {
            continue;
        }
        let mut start = 0;
        for place in places.iter_mut() {
            start += std::mem::replace(place, start);
        }
        for &entry in &*entries {
            let place = &mut places[digit(entry, byte)];
            spare[*place as usize] = entry;
            *place += 1;
        }
        std::mem::swap(&mut entries, &mut spare);
    }
    entries
}
