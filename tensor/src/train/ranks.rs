//! Processes that train one model together, each on its own share of every batch.

use crate::{Gradients, Parameter, Result};

/// What data-parallel training needs of a transport. The feature `mpi` has one.
///
/// Every rank makes the same calls in the same order. Once a rank has gone, the others' calls must
/// fail and not wait.
pub trait Ranks {
    /// This process's number, from 0.
    fn rank(&self) -> usize;

    /// How many there are.
    fn size(&self) -> usize;

    /// Replaces the values by their sums over all ranks, which every rank gets bit for bit alike.
    fn sum(&self, values: &mut [f32]) -> Result<()>;

    /// Replaces the bytes by those of rank 0.
    fn broadcast(&self, bytes: &mut Vec<u8>) -> Result<()>;

    /// Replaces the parameters' gradients by their means over all ranks. They go through the host as
    /// `f32`s, in buckets of up to 32 MiB. One that only some ranks have counts as zero on the
    /// others, and an infinity or a NaN on any rank reaches them all.
    fn average(&self, parameters: &[Parameter], gradients: &mut Gradients) -> Result<()> {
        match self.size() {
            1 => Ok(()),
            _ => super::buckets::average(self, parameters, gradients),
        }
    }
}

/// A process on its own.
pub(super) struct SingleProcess;

impl Ranks for SingleProcess {
    fn rank(&self) -> usize {
        0
    }

    fn size(&self) -> usize {
        1
    }

    fn sum(&self, _: &mut [f32]) -> Result<()> {
        Ok(())
    }

    fn broadcast(&self, _: &mut Vec<u8>) -> Result<()> {
        Ok(())
    }
}
