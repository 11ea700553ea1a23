//! Fallible allocation of host memory whose size a user chooses, for code that has no device at
//! hand.

use std::io;

use crate::Result;

/// Makes room for `more` elements. `Vec::reserve` would abort if there were no memory.
pub(crate) fn reserve<T>(vector: &mut Vec<T>, more: usize) -> Result<()> {
    Ok(vector
        .try_reserve(more)
        .map_err(|_| tripod::Error::OutOfMemory {
            device: "the host".to_owned(),
            bytes: (more as u64).saturating_mul(size_of::<T>() as u64),
            reason: "the system is out of memory".to_owned(),
        })?)
}

/// Writes to a vector in the same way.
pub(crate) struct VecWriter<'a>(pub(crate) &'a mut Vec<u8>);

impl io::Write for VecWriter<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.try_reserve(bytes.len())?;
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
