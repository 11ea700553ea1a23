//! Averages gradients over the ranks in a few large buckets.
//!
//! A bucket is gathered on the device, so it costs one read, one all-reduce and one write however
//! many gradients it has.

use super::Ranks;
use crate::optim::overflow_check;
use crate::tensor::BINDING_ALIGNMENT;
use crate::{DType, Device, Gradients, Parameter, Result, Tensor, host_memory};

/// A bucket holds up to 2 to this power of `f32`s, which is 32 MiB, or else one larger gradient.
pub(super) const MAX_LEN_LOG2: usize = 23;

struct Bucket<'a> {
    device: Device,
    /// Each with the place where its gradient starts.
    parameters: Vec<(&'a Parameter, usize)>,
    len: usize,
}

pub(super) fn average(
    ranks: &(impl Ranks + ?Sized),
    parameters: &[Parameter],
    gradients: &mut Gradients,
) -> Result<()> {
    let mut trained = Vec::from_iter(parameters.iter().filter(|it| !it.is_frozen()));
    let max_len = agree(ranks, &mut trained, gradients)?;
    let mut values = Vec::new();
    for bucket in fill(&trained, max_len) {
        bucket.average(ranks, gradients, &mut values)?;
    }
    // Every rank must skip the step if one has overflowed.
    if let Some(own) = &gradients.overflow_check {
        gradients.overflow_check = Some(own.add(overflow_check(own.device(), gradients)?)?);
    }
    Ok(())
}

/// Keeps the parameters for which any rank has a gradient, and returns a length of bucket that
/// every rank's device can bind.
fn agree(
    ranks: &(impl Ranks + ?Sized),
    parameters: &mut Vec<&Parameter>,
    gradients: &Gradients,
) -> Result<usize> {
    let binding = |it: &&Parameter| {
        it.tensor()
            .device()
            .raw()
            .info()
            .limits
            .storage_binding_bytes
    };
    let own_len = parameters.iter().map(binding).min().unwrap_or(u64::MAX) / 4;
    // The ranks can only add, so each votes against the powers of two that are too long for it.
    let has_gradient = parameters.iter().map(|&it| gradients.get(it).is_some());
    let is_too_long = (1..=MAX_LEN_LOG2).map(|log2| 1 << log2 > own_len);
    let mut votes = Vec::from_iter(has_gradient.chain(is_too_long).map(f32::from));
    ranks.sum(&mut votes)?;
    let mut votes = votes.iter().map(|&count| count > 0.0);
    parameters.retain(|_| votes.next() == Some(true));
    Ok(1 << votes.take_while(|is_too_long| !is_too_long).count())
}

fn fill<'a>(parameters: &[&'a Parameter], max_len: usize) -> Vec<Bucket<'a>> {
    let mut buckets = Vec::<Bucket<'_>>::new();
    for &parameter in parameters {
        let like = parameter.tensor();
        // The means are views of the bucket, which kernels must be able to bind.
        let end = buckets.last().map_or(0, |it| it.len);
        let start = end.next_multiple_of(BINDING_ALIGNMENT as usize);
        match buckets.last_mut() {
            Some(last) if last.device == *like.device() && start + like.numel() <= max_len => {
                last.parameters.push((parameter, start));
                last.len = start + like.numel();
            }
            _ => buckets.push(Bucket {
                device: like.device().clone(),
                parameters: vec![(parameter, 0)],
                len: like.numel(),
            }),
        }
    }
    buckets
}

impl Bucket<'_> {
    /// `values` is scratch memory, which the buckets share.
    fn average(
        &self,
        ranks: &(impl Ranks + ?Sized),
        gradients: &mut Gradients,
        values: &mut Vec<f32>,
    ) -> Result<()> {
        let (device, stream) = (&self.device, self.device.queue());
        let mut buffer = device.alloc::<f32>([self.len])?;
        for &(parameter, start) in &self.parameters {
            if let Some(gradient) = gradients.get(parameter) {
                let gradient = gradient.cast(DType::F32)?.contiguous()?;
                let place = buffer.slice_mut(start..start + gradient.numel())?;
                stream.copy(gradient.elements()?, place)?;
            }
        }
        host_memory::reserve(values, self.len.saturating_sub(values.len()))?;
        values.resize(self.len, 0.0);
        stream.read(&buffer, values)?;
        device.take_fault()?;

        ranks.sum(values)?;
        let size = ranks.size() as f32;
        values.iter_mut().for_each(|sum| *sum /= size);

        stream.write(&mut buffer, values)?;
        let means = Tensor::from_buffer(device, buffer, [self.len])?;
        for &(parameter, start) in &self.parameters {
            let like = parameter.tensor();
            let mean = means
                .narrow(0, start, like.numel())?
                .reshape(like.shape())?;
            gradients.insert(parameter, &mean.cast(like.dtype())?)?;
        }
        Ok(())
    }
}
