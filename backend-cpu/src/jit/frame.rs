//! The memory through which generated code gets its arguments: a [`Header`], a [`Binding`] for each
//! binding, and then the spilled registers.

use tripod_compiler::limits::MAX_GANG;

use super::lir::{Address, Base};

/// Runs the header's workgroups. The second argument is the pool.
#[cfg(target_arch = "x86_64")]
pub(super) type Entry = unsafe extern "sysv64" fn(*mut Header, *const u8);
#[cfg(not(target_arch = "x86_64"))]
pub(super) type Entry = unsafe extern "C" fn(*mut Header, *const u8);

/// A word for each lane of a gang.
pub(super) type Lanes = [u32; MAX_GANG as usize];

#[repr(C, align(64))]
pub(super) struct Header {
    /// For moving values between vectors and scalar code. A function that is called gets the first.
    pub(super) buffers: [Lanes; 7],
    pub(super) launch: Launch,
}

#[repr(C)]
pub(super) struct Launch {
    /// Where workgroup and private memory lie.
    pub(super) scratch: *mut u32,
    /// How many workgroups to run, from `first` on. It is not zero.
    pub(super) count: u64,
    pub(super) first: [u64; 3],
    /// `num_workgroups`.
    pub(super) groups: [u64; 3],
}

#[repr(C)]
pub(super) struct Binding {
    pub(super) start: *mut u32,
    /// Of its run-time array.
    pub(super) length: u64,
    /// Whether `start` is this thread's own copy, for privatised atomics.
    pub(super) is_own: u64,
}

/// The offset of a binding. That of the one after the last is the end of them all.
pub(super) const fn binding(index: usize) -> usize {
    size_of::<Header>() + index * size_of::<Binding>()
}

pub(super) const fn at(offset: usize) -> Address {
    Address::new(Base::Frame, offset as i32)
}

pub(super) const fn buffer(index: usize) -> Address {
    at(index * size_of::<Lanes>())
}
