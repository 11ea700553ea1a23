//! What a stream can be asked to do.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use super::Driver;
use super::pinned::Span;
use super::streams::Mark;
use crate::code::{Code, Result};
use crate::machine::Launch;
use crate::report;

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
    Stamp(Arc<OnceLock<Instant>>),
    Wait(Mark),
}

impl Driver {
    pub(super) fn perform(&mut self, device: usize, work: Work) -> Result {
        match work {
            Work::Write { to, bytes } => self.reach(to, bytes.len())?.copy_from_slice(&bytes),
            Work::Upload { to, from } => {
                let to = self.reach(to, from.size)?;
                let copied = from.with_bytes(|from| to.copy_from_slice(from));
                copied.ok_or_else(memory_is_gone)?;
            }
            Work::Download { to, from } => {
                let from = self.reach(from, to.size)?;
                let copied = to.with_bytes(|to| to.copy_from_slice(from));
                copied.ok_or_else(memory_is_gone)?;
            }
            Work::Copy { to, from, size } => {
                let from = self.reach(from, size)?.to_vec();
                self.reach(to, size)?.copy_from_slice(&from);
            }
            Work::Fill { to, size, word } => {
                let (words, rest) = self.reach(to, size)?.as_chunks_mut();
                words.fill(word);
                rest.fill(word[0]);
            }
            Work::Launch(launch) => {
                let heap = &mut self.contexts[device].heap;
                launch.run(heap, self.profile.step_limit).map_err(|fault| {
                    report(&fault);
                    Code::from(&fault.cause)
                })?;
            }
            Work::Stamp(time) => _ = time.set(Instant::now()),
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

    fn reach(&mut self, address: u64, size: usize) -> Result<&mut [u8]> {
        self.device_bytes(address, size)
            .map_err(|_| memory_is_gone())
    }
}

fn memory_is_gone() -> Code {
    report("a copy or fill met memory that is too small, or was freed before it ran");
    Code::ILLEGAL_ADDRESS
}
