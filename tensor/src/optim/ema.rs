//! An exponential moving average of a model's weights.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use tripod::Argument;

use super::multi_tensor::MultiTensor;
use crate::nn::Store;
use crate::{Device, Error, Parameter, Result, Tensor};

static BLEND: MultiTensor = MultiTensor {
    name: "ema_steps",
    source: "@group(0) @binding(0) var<uniform> share: f32;",
    arrays: &[("weights", false), ("averages", true)],
    // A buffer may be a mask of infinities, whose difference is NaN.
    statement: "let old = averages#[at]; let weight = weights#[at];
        averages#[at] = select(old + (weight - old) * share, old, weight == old);",
    around: ["", ""],
};

/// An exponential moving average of a store's parameters and buffers of floats, kept in `f32`.
///
/// [`Optimizer::ema`](super::Optimizer::ema) updates it after each step, and a checkpoint holds it.
/// As in PyTorch, the first update copies the weights. Clones are the same average.
///
/// ```
/// use tripod_tensor::nn::{Init, Store};
/// use tripod_tensor::optim::{Ema, Optimizer, Sgd};
///
/// let store = Store::new(&tripod_tensor::Device::open("cpu")?, 0);
/// let x = store.parameter("x", [], Init::Constant(0.0))?;
/// let ema = Ema::new(&store, 0.75)?;
/// let mut optimizer = Optimizer::new(store.parameters(), Sgd::new(1.0))?.ema(&ema);
/// for _ in 0..2 {
///     optimizer.step(&x.tensor().backward()?)?;
/// }
/// assert_eq!(ema.apply(|| x.tensor().item::<f32>())?, -1.25);
/// assert_eq!(x.tensor().item::<f32>()?, -2.0);
/// # Ok::<(), tripod_tensor::Error>(())
/// ```
#[derive(Clone, Debug)]
#[doc(alias = "AveragedModel")]
pub struct Ema {
    store: Store,
    decay: f64,
    warm_up: bool,
    state: Arc<Mutex<EmaState>>,
}

#[derive(Debug, Default)]
pub(crate) struct EmaState {
    pub(crate) updates: u64,
    /// By parameter's id. An average starts as the parameter's own tensor, so a frozen one costs nothing.
    pub(crate) averages: BTreeMap<u64, Tensor>,
}

impl EmaState {
    /// The average of `parameter`, if it may differ from its value.
    pub(crate) fn of(&self, parameter: &Parameter) -> Option<&Tensor> {
        let average = self.averages.get(&parameter.id());
        average.filter(|it| !is_same(it, &parameter.lock()))
    }
}

fn is_same(one: &Tensor, other: &Tensor) -> bool {
    let view = |it: &Tensor| {
        (
            Arc::as_ptr(it.shared_storage()),
            it.layout.offset,
            it.layout.strides,
        )
    };
    view(one) == view(other)
}

impl Ema {
    /// Each update keeps the share `decay` of the average, such as 0.999.
    pub fn new(store: &Store, decay: f64) -> Result<Self> {
        if !(0.0..=1.0).contains(&decay) {
            let problem = format!("the decay is {decay}, but must be from 0 to 1");
            return Err(Error::invalid("ema", problem));
        }
        Ok(Self {
            store: store.clone(),
            decay,
            warm_up: false,
            state: Arc::default(),
        })
    }

    /// Whether the decay is at most (1 + n) / (10 + n) after n updates, so that the first weights are
    /// soon forgotten.
    #[must_use]
    pub fn warm_up(self, warm_up: bool) -> Self {
        Self { warm_up, ..self }
    }

    /// Runs `work` with the averages in place of the store's weights, and then puts those back.
    pub fn apply<T, E: From<Error>>(&self, work: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
        struct Restore(Vec<(Parameter, Tensor)>);

        impl Drop for Restore {
            fn drop(&mut self) {
                for (parameter, value) in self.0.drain(..) {
                    *parameter.lock() = value;
                }
            }
        }

        let mut restore = Restore(Vec::new());
        for (_, parameter) in self.store.state() {
            let own = parameter.lock().clone();
            let average = self.state().of(&parameter).cloned();
            if let Some(average) = average {
                *parameter.lock() = average.cast_now(own.dtype())?;
            }
            restore.0.push((parameter, own));
        }
        work()
    }

    /// Writes the averages as [`Store::save`] writes the weights.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        self.apply(|| self.store.save(path))
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, EmaState> {
        self.state.lock()
    }

    /// The parameters and buffers that have an average.
    pub(crate) fn followed(&self) -> Vec<Parameter> {
        let is_followed = |it: &Tensor| it.dtype().is_float() && it.numel() > 0;
        let all = self.store.state().into_iter().map(|it| it.1);
        all.filter(|it| is_followed(&it.lock())).collect()
    }

    /// Takes a checkpoint's state, which leaves out the averages that equal their weights.
    pub(crate) fn restore(&self, mut saved: EmaState) {
        if saved.updates > 0 {
            for parameter in self.followed() {
                let average = saved.averages.entry(parameter.id());
                average.or_insert_with(|| parameter.lock().clone());
            }
        }
        *self.state() = saved;
    }

    pub(super) fn update(&self) -> Result<()> {
        let (state, device) = (&mut *self.state(), self.store.device());
        let (count, mut values) = (state.updates as f64, BTreeMap::new());
        let decay = match self.warm_up {
            true => self.decay.min((1.0 + count) / (10.0 + count)),
            false => self.decay,
        };
        for parameter in self.followed() {
            let (value, average) = (
                parameter.lock().clone(),
                state.averages.entry(parameter.id()),
            );
            if !is_same(average.or_insert_with(|| value.clone()), &value) {
                values.insert(parameter.id(), value);
            }
        }
        let due = state.averages.iter_mut();
        let mut due = Vec::from_iter(due.filter_map(|(id, it)| Some((it, values.remove(id)?))));
        for batch in due.chunks_mut(BLEND.capacity(device)) {
            blend(device, batch, (1.0 - decay) as f32)?;
        }
        state.updates = state.updates.saturating_add(1);
        Ok(())
    }
}

/// Moves each average this share of the way to its weights.
fn blend(device: &Device, batch: &mut [(&mut Tensor, Tensor)], share: f32) -> Result<()> {
    let weights = batch.iter().map(|it| it.1.widened()?.contiguous());
    let weights = weights.collect::<Result<Vec<_>>>()?;
    let (mut lengths, mut arrays) = (Vec::new(), Vec::<Argument<'_>>::new());
    for ((average, _), weights) in batch.iter_mut().zip(&weights) {
        **average = average.widened()?;
        if device.generates_kernels()? {
            lengths.push(weights.numel());
            arrays.push(weights.elements::<f32>()?.into());
            arrays.push(average.elements_mut::<f32>()?.into());
        } else {
            let old = &**average;
            let new = weights.sub(old)?.mul(share)?.add(old)?;
            **average = weights.eq(old)?.where_cond(old, new)?;
        }
    }
    if lengths.is_empty() {
        return Ok(());
    }
    let uniform = ("share", &share.to_ne_bytes()[..]);
    BLEND.launch(device, &lengths, arrays, Some(uniform), None)
}
