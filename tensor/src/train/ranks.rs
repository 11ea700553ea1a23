//! Processes that train one model together, each on its own share of every batch.

use crate::{Gradients, Parameter, Result, Tensor, host_memory};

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

    /// Replaces the parameters' gradients by their means over all ranks, in one exchange through
    /// the host. One that only some ranks have counts as zero on the others.
    fn average(&self, parameters: &[Parameter], gradients: &mut Gradients) -> Result<()> {
        if self.size() == 1 {
            return Ok(());
        }
        let trained = Vec::from_iter(parameters.iter().filter(|it| !it.is_frozen()));
        // Each gradient follows a count of the ranks that have it.
        let mut values = Vec::new();
        host_memory::reserve(
            &mut values,
            trained.iter().map(|it| 1 + it.tensor().numel()).sum(),
        )?;
        for &parameter in &trained {
            let gradient = gradients.get(parameter);
            values.push(gradient.is_some().into());
            match gradient {
                Some(gradient) => values.extend(gradient.to_vec::<f32>()?),
                None => values.resize(values.len() + parameter.tensor().numel(), 0.0),
            }
        }
        self.sum(&mut values)?;
        let (size, mut rest) = (self.size() as f32, &mut values[..]);
        for parameter in trained {
            let like = parameter.tensor();
            let (own, later) = rest.split_at_mut(1 + like.numel());
            rest = later;
            if own[0] > 0.0 {
                own.iter_mut().for_each(|sum| *sum /= size);
                let mean = Tensor::from_slice(like.device(), &own[1..], like.shape())?;
                gradients.insert(parameter, &mean)?;
            }
        }
        Ok(())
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
