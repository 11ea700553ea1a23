//! What a stream can be asked to do.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use super::pinned::Span;
use super::{Driver, Handle};
use crate::code::{Code, Result};
use crate::machine::Launch;
use crate::report;

/// The point at which a stream has finished `position` items.
#[derive(Clone, Copy)]
pub struct Mark {
    pub(super) stream: Handle,
    pub(super) position: u64,
}

pub enum Work {
    /// From pageable memory, which the driver copies aside before it returns.
    Write {
        to: u64,
        bytes: Vec<u8>,
    },
    Upload {
        to: u64,
        from: Span,
    },
    Download {
        to: Span,
        from: u64,
    },
    Copy {
        to: u64,
        from: u64,
        size: usize,
    },
    Fill {
        to: u64,
        size: usize,
        word: [u8; 4],
    },
    Launch(Launch),
    Timestamp(Arc<OnceLock<Instant>>),
    Wait(Mark),
}

impl Driver {
    pub(super) fn perform(&mut self, device: usize, work: Work) -> Result {
        match work {
            Work::Write { .. } | Work::Upload { .. } => self.note("ran upload"),
            Work::Download { .. } => self.note("ran download"),
            Work::Launch(_) => self.note("ran launch"),
            _ => {}
        }
        match work {
            Work::Write { to, bytes } => {
                self.checked_bytes(to, bytes.len())?.copy_from_slice(&bytes)
            }
            Work::Upload { to, from } => {
                let to = self.checked_bytes(to, from.size)?;
                let copied = from.with_bytes(|from| to.copy_from_slice(from));
                copied.ok_or_else(illegal_address)?;
            }
            Work::Download { to, from } => {
                let from = self.checked_bytes(from, to.size)?;
                let copied = to.with_bytes(|to| to.copy_from_slice(from));
                copied.ok_or_else(illegal_address)?;
            }
            Work::Copy { to, from, size } => {
                let from = self.checked_bytes(from, size)?.to_vec();
                self.checked_bytes(to, size)?.copy_from_slice(&from);
            }
            Work::Fill { to, size, word } => {
                let (words, rest) = self.checked_bytes(to, size)?.as_chunks_mut();
                words.fill(word);
                rest.fill(word[0]);
            }
            Work::Launch(launch) => {
                let heap = &mut self.contexts[device].heap;
                self.mma_count += launch.run(heap, self.profile.step_limit).map_err(|fault| {
                    report(&fault);
                    Code::from(&fault.cause)
                })?;
            }
            Work::Timestamp(time) => _ = time.set(Instant::now()),
            Work::Wait(_) => {}
        }
        Ok(())
    }

    /// Addresses are unified, so a copy reaches the memory of any device.
    pub fn device_bytes(&mut self, address: u64, size: usize) -> Result<&mut [u8]> {
        let mut contexts = self.contexts.iter_mut();
        let bytes = contexts.find_map(|context| context.heap.bytes(address, size));
        bytes.ok_or(Code::INVALID_VALUE)
    }

    fn checked_bytes(&mut self, address: u64, size: usize) -> Result<&mut [u8]> {
        self.device_bytes(address, size)
            .map_err(|_| illegal_address())
    }
}

fn illegal_address() -> Code {
    report("a copy or fill met memory that is too small, or was freed before it ran");
    Code::ILLEGAL_ADDRESS
}
