//! One device's global memory.
//!
//! An address is a device, a slot and an offset. So allocations are far apart, finding one is an
//! index, and an address of another device or of freed memory belongs to nothing.

use std::collections::VecDeque;

const OFFSET_BITS: u32 = 36;
const SLOT_BITS: u32 = 24;

/// A freed slot is reused only once this many are free, so that a use after free faults.
const QUARANTINE: usize = 1 << 16;

pub struct Heap {
    base: u64,
    capacity: usize,
    used: usize,
    /// What is set aside for the local memory of resident threads. It only grows.
    local: usize,
    /// A freed slot is empty.
    slots: Vec<Box<[u8]>>,
    freed: VecDeque<usize>,
}

impl Heap {
    /// The devices that addresses can tell apart.
    pub const MAX_DEVICES: usize = 15;

    pub fn new(device: usize, capacity: usize) -> Self {
        Self {
            base: (device as u64 + 1) << (OFFSET_BITS + SLOT_BITS),
            capacity,
            used: 0,
            local: 0,
            slots: Vec::new(),
            freed: VecDeque::new(),
        }
    }

    pub fn available(&self) -> usize {
        self.capacity - self.used - self.local
    }

    /// Returns whether `size` bytes are now set aside for local memory.
    pub fn reserve_local(&mut self, size: usize) -> bool {
        let fits = size <= self.capacity - self.used;
        if fits {
            self.local = self.local.max(size);
        }
        fits
    }

    /// Returns the address of poisoned memory.
    pub fn allocate(&mut self, size: usize) -> Option<u64> {
        if size > self.available() || size as u64 >> OFFSET_BITS != 0 {
            return None;
        }
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(size).ok()?;
        bytes.resize(size, 0);
        super::poison(&mut bytes);
        let slot = if self.freed.len() > QUARANTINE {
            self.freed.pop_front()?
        } else if self.slots.len() >> SLOT_BITS == 0 {
            self.slots.push(Box::default());
            self.slots.len() - 1
        } else {
            return None;
        };
        self.slots[slot] = bytes.into();
        self.used += size;
        Some(self.base + ((slot as u64) << OFFSET_BITS))
    }

    /// Returns whether `address` was the start of an allocation.
    pub fn free(&mut self, address: u64) -> bool {
        let (slot, offset) = self.split(address);
        let found = offset == 0 && self.bytes(address, 1).is_some();
        if found {
            self.release(slot);
        }
        found
    }

    pub fn free_all(&mut self) {
        self.local = 0;
        for slot in 0..self.slots.len() {
            if !self.slots[slot].is_empty() {
                self.release(slot);
            }
        }
    }

    /// The bytes of an access, if they are all inside one allocation.
    pub fn bytes(&mut self, address: u64, size: usize) -> Option<&mut [u8]> {
        let (allocation, offset) = self.locate(address)?;
        allocation.get_mut(offset..)?.get_mut(..size)
    }

    /// The allocation that `address` is near, and its offset from the start of that.
    pub fn locate(&mut self, address: u64) -> Option<(&mut [u8], usize)> {
        let (slot, offset) = self.split(address);
        Some((self.slots.get_mut(slot)?, offset))
    }

    fn release(&mut self, slot: usize) {
        self.used -= std::mem::take(&mut self.slots[slot]).len();
        self.freed.push_back(slot);
    }

    fn split(&self, address: u64) -> (usize, usize) {
        let slot = address.wrapping_sub(self.base) >> OFFSET_BITS;
        (slot as usize, (address % (1 << OFFSET_BITS)) as usize)
    }
}
