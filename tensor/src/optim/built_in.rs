//! Launches this crate's own rules, for several parameters at once.

use std::any::Any;

use tripod::Argument;
use tripod::bytemuck::bytes_of;

use super::multi_tensor::MultiTensor;
use super::rules::{Adam, Rule as _, Sgd, Update, kernels};
use crate::{Device, Error, Result};

/// A rule of this crate's, which can update several parameters in one launch.
#[derive(Clone, Copy, Debug)]
pub(super) enum BuiltIn {
    Sgd(Sgd),
    Adam(Adam),
}

const SOURCE: &str = include_str!("../../kernels/optim.wgsl");

static SGD: MultiTensor = MultiTensor {
    name: "sgd_steps",
    source: SOURCE,
    arrays: &[("gradients", false), ("weights", true)],
    statement: "weights#[at] = sgd_update(gradients#[at], weights#[at]);",
    around: ["", ""],
};

static MOMENTUM: MultiTensor = MultiTensor {
    name: "momentum_steps",
    arrays: &[("gradients", false), ("weights", true), ("averages", true)],
    statement: "let next = momentum_update(gradients#[at], weights#[at], averages#[at]);
        weights#[at] = next.x; averages#[at] = next.y;",
    ..SGD
};

static ADAM: MultiTensor = MultiTensor {
    name: "adam_steps",
    arrays: &[
        ("gradients", false),
        ("weights", true),
        ("averages", true),
        ("squares", true),
    ],
    statement: "let next = adam_update(gradients#[at], weights#[at], averages#[at], squares#[at]);
        weights#[at] = next.x; averages#[at] = next.y; squares#[at] = next.z;",
    ..SGD
};

impl BuiltIn {
    pub(super) fn of(rule: &dyn Any) -> Option<Self> {
        let sgd = rule.downcast_ref().copied().map(Self::Sgd);
        sgd.or(rule.downcast_ref().copied().map(Self::Adam))
    }

    /// The most parameters that [`Self::apply_to_all`] takes.
    pub(super) fn batch_size(self, device: &Device) -> usize {
        let kernel = match self {
            Self::Sgd(sgd) if sgd.state_names().is_empty() => &SGD,
            Self::Sgd(_) => &MOMENTUM,
            Self::Adam(_) => &ADAM,
        };
        kernel.capacity(device)
    }

    /// The updates are of different parameters on one device, with one rate and one count.
    pub(super) fn apply_to_all(self, updates: &mut [Update<'_>]) -> Result<()> {
        let (sgd, adam);
        let (kernel, uniform) = match (self, updates[0].state.len()) {
            (Self::Sgd(rule), states) => {
                sgd = rule.params(&updates[0]);
                (
                    if states == 1 { &MOMENTUM } else { &SGD },
                    ("sgd", bytes_of(&sgd)),
                )
            }
            (Self::Adam(rule), 2) => {
                adam = rule.params(&updates[0]);
                (&ADAM, ("adam", bytes_of(&adam)))
            }
            (Self::Adam(_), _) => {
                return Err(Error::invalid("optimizer", "Adam keeps two tensors"));
            }
        };
        let device = updates[0].gradient.device().clone();
        // Locking in one order keeps two optimisers that share parameters from a deadlock.
        updates.sort_by_key(|it| it.parameter.id());
        let mut weights = Vec::from_iter(updates.iter().map(|it| it.parameter.lock()));
        let (mut lengths, mut arrays) = (Vec::new(), Vec::<Argument<'_>>::new());
        for (update, weights) in updates
            .iter_mut()
            .zip(&mut weights)
            .filter(|it| it.1.numel() > 0)
        {
            lengths.push(weights.numel());
            arrays.push(update.gradient.elements::<f32>()?.into());
            let written = [&mut **weights].into_iter().chain(&mut *update.state);
            for tensor in written.take(kernel.arrays.len() - 1) {
                arrays.push(tensor.elements_mut::<f32>()?.into());
            }
        }
        if lengths.len() > 1 && device.generates_kernels()? {
            return kernel.launch(&device, &lengths, arrays, Some(uniform), None);
        }
        let single = match kernel.arrays.len() {
            2 => kernels::sgd_step::kernel(),
            3 => kernels::momentum_step::kernel(),
            _ => kernels::adam_step::kernel(),
        };
        let mut arrays = arrays.into_iter();
        lengths.into_iter().try_for_each(|length| {
            let call = single.call().values(uniform.0, uniform.1);
            let own = kernel.arrays.iter().zip(&mut arrays);
            device.enqueue(
                own.fold(call, |call, ((name, _), it)| call.bind(name, it))
                    .over(length),
            )
        })
    }
}
