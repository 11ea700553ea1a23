//! A model's parameters, by name.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use crate::random::{Distribution, sample_lazily};
use crate::recompute::{Source, is_replaying, journaled};
use crate::{DType, Device, Error, Parameter, Result, Rng, Tensor, no_grad};

/// How a parameter starts.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Init {
    /// With this value everywhere.
    Constant(f32),
    /// Uniform within this distance of zero.
    Uniform(f32),
    /// Normal around zero, with this standard deviation.
    Normal(f32),
}

/// Holds a model's parameters under their names, with its random generator and whether it is
/// training. Clones and scopes share all of these.
///
/// A scope sees only what was made in it, under names that leave its own out, as a PyTorch
/// submodule does.
#[derive(Clone)]
pub struct Store {
    shared: Arc<Shared>,
    /// Empty, or ends in a dot.
    prefix: String,
}

struct Shared {
    device: Device,
    entries: Mutex<Vec<Entry>>,
    names: Mutex<HashSet<String>>,
    rng: Mutex<Rng>,
    /// Prefixes that were put in or out of training mode. The last one that matches a scope
    /// applies.
    modes: Mutex<Vec<(String, bool)>>,
}

struct Entry {
    name: String,
    value: Parameter,
    is_buffer: bool,
    /// Counts the handles that the model has, until [`warn_of_orphans`] has reported the entry.
    holders: Option<Weak<()>>,
}

impl Store {
    /// An empty store, in training mode. The seed decides the initial values and the dropout.
    pub fn new(device: &Device, seed: u64) -> Self {
        let shared = Arc::new(Shared {
            device: device.clone(),
            entries: Mutex::default(),
            names: Mutex::default(),
            rng: Mutex::new(Rng::new(seed)),
            modes: Mutex::default(),
        });
        let prefix = String::new();
        Self { shared, prefix }
    }

    /// The part of the store whose names start with `name` and a dot.
    #[must_use]
    pub fn scope(&self, name: impl fmt::Display) -> Self {
        Self {
            shared: self.shared.clone(),
            prefix: format!("{}{name}.", self.prefix),
        }
    }

    /// The device that its parameters are on.
    pub fn device(&self) -> &Device {
        &self.shared.device
    }

    /// Adds a parameter to be trained.
    pub fn parameter(
        &self,
        name: &str,
        shape: impl AsRef<[usize]>,
        init: Init,
    ) -> Result<Parameter> {
        let value = self.initial(shape.as_ref(), init)?;
        self.add(name, &Parameter::new(&value), false)
    }

    /// Adds a value that is saved with the model but never trained, such as a running mean.
    pub fn buffer(&self, name: &str, value: &Tensor) -> Result<Parameter> {
        let value = Parameter::new(&value.to(self.device())?);
        value.set_frozen(true);
        self.add(name, &value, true)
    }

    /// Gives a parameter or a buffer one more name, for weights that two layers share. It is still
    /// listed, optimised and saved once, and a file may have it under any of its names.
    #[doc(alias = "tie_weights")]
    pub fn tie(&self, name: &str, parameter: &Parameter) -> Result<Parameter> {
        let entries = self.shared.entries.lock();
        let entry = entries.iter().find(|it| it.value.id() == parameter.id());
        let is_buffer = entry.map(|it| it.is_buffer).ok_or_else(|| {
            let problem = format!("the parameter for `{name}` was not made by this store");
            Error::invalid("tie", problem)
        })?;
        drop(entries);
        self.add(name, parameter, is_buffer)
    }

    /// Fresh values for a parameter, to [`Parameter::set`] where a layer's own do not suit.
    pub fn initial(&self, shape: impl AsRef<[usize]>, init: Init) -> Result<Tensor> {
        let (device, shape) = (self.device(), shape.as_ref());
        self.with_rng(|rng| match init {
            Init::Constant(value) => Tensor::full(device, shape, value),
            Init::Uniform(bound) => sample_lazily(device, shape, rng, Distribution::Within(bound)),
            Init::Normal(deviation) => {
                sample_lazily(device, shape, rng, Distribution::Normal(deviation))
            }
        })
    }

    fn add(&self, name: &str, value: &Parameter, is_buffer: bool) -> Result<Parameter> {
        let (name, mut entries) = (format!("{}{name}", self.prefix), self.shared.entries.lock());
        if !self.shared.names.lock().insert(name.clone()) {
            let problem = format!("`{name}` exists already; give each layer a scope of its own");
            return Err(Error::invalid("parameter", problem));
        }
        let (handle, holders) = value.counted();
        entries.push(Entry {
            name,
            value: value.uncounted(),
            is_buffer,
            holders: Some(holders),
        });
        Ok(handle)
    }

    /// The parameters, frozen or not, in the order in which they were added.
    pub fn parameters(&self) -> Vec<Parameter> {
        self.named_parameters()
            .into_iter()
            .map(|(_, value)| value)
            .collect()
    }

    /// The same, with their names. One that is tied has its first name in this scope.
    pub fn named_parameters(&self) -> Vec<(String, Parameter)> {
        self.named(false)
    }

    /// The parameters and the buffers, like PyTorch's `state_dict`.
    pub fn state(&self) -> Vec<(String, Parameter)> {
        self.named(true)
    }

    /// Like [`Self::state`], with each one's names in this scope.
    pub(crate) fn state_with_all_names(&self) -> Vec<(Vec<String>, Parameter)> {
        self.grouped(true)
    }

    fn named(&self, with_buffers: bool) -> Vec<(String, Parameter)> {
        let all = self.grouped(with_buffers).into_iter();
        all.map(|(mut names, it)| (names.swap_remove(0), it))
            .collect()
    }

    fn grouped(&self, with_buffers: bool) -> Vec<(Vec<String>, Parameter)> {
        let entries = &mut *self.shared.entries.lock();
        warn_of_orphans(entries);
        let (mut all, mut places) = (Vec::new(), HashMap::new());
        for entry in entries.iter().filter(|it| with_buffers || !it.is_buffer) {
            if let Some(name) = entry.name.strip_prefix(&self.prefix) {
                let place = *places.entry(entry.value.id()).or_insert(all.len());
                if place == all.len() {
                    all.push((Vec::new(), entry.value.clone()));
                }
                all[place].0.push(name.to_owned());
            }
        }
        all
    }

    /// Converts the floats among this scope's parameters and buffers to a type of float, like
    /// PyTorch's `model.to(dtype)`. Weights that have not been used yet cost nothing, so call it
    /// before [`Self::load`].
    pub fn cast(&self, dtype: DType) -> Result<()> {
        if !dtype.is_float() {
            return Err(Error::invalid(
                "cast",
                format!("a model's weights cannot be {dtype}"),
            ));
        }
        for (_, parameter) in self.state() {
            let value = &mut *parameter.lock();
            if value.dtype().is_float() {
                *value = value.cast_weights(dtype)?;
            }
        }
        // Nothing will want blocks of the old sizes.
        self.device().raw().release_pool();
        Ok(())
    }

    /// Freezes or thaws the parameters of this scope.
    pub fn set_frozen(&self, is_frozen: bool) {
        self.parameters()
            .iter()
            .for_each(|parameter| parameter.set_frozen(is_frozen));
    }

    /// Whether dropout drops, and batch norm uses the batch's statistics.
    pub fn is_training(&self) -> bool {
        journaled(Source::IsTraining, || {
            let modes = self.shared.modes.lock();
            let mode = modes
                .iter()
                .rfind(|(prefix, _)| self.prefix.starts_with(prefix));
            mode.is_none_or(|&(_, is_training)| is_training)
        })
    }

    /// Sets that for this scope and those within it.
    pub fn set_training(&self, is_training: bool) {
        let mut modes = self.shared.modes.lock();
        modes.retain(|(prefix, _)| !prefix.starts_with(&self.prefix));
        modes.push((self.prefix.clone(), is_training));
    }

    /// Runs `work` out of training mode and under [`no_grad`].
    pub fn evaluate<T>(&self, work: impl FnOnce() -> T) -> T {
        struct Restore<'a>(&'a Shared, Vec<(String, bool)>);

        impl Drop for Restore<'_> {
            fn drop(&mut self) {
                *self.0.modes.lock() = std::mem::take(&mut self.1);
            }
        }

        let _restore = Restore(&self.shared, self.shared.modes.lock().clone());
        self.set_training(false);
        no_grad(work)
    }

    /// Lends the store's generator, whose state a checkpoint holds. It is locked meanwhile, so
    /// `draw` must not make parameters or run a layer that drops out.
    pub fn with_rng<T>(&self, draw: impl FnOnce(&mut Rng) -> T) -> T {
        let rng = &mut *self.shared.rng.lock();
        let mut copy = journaled(Source::Rng, || rng.clone());
        draw(if is_replaying() { &mut copy } else { rng })
    }
}

/// Finds what `head.weight = embedding.weight.clone()` leaves behind: a parameter that the model has
/// let go of, and another of its shape that the model holds twice.
fn warn_of_orphans(entries: &mut [Entry]) {
    let holders = |entry: &Entry| entry.holders.as_ref().map(Weak::strong_count);
    let shared = entries.iter().filter(|it| holders(it) > Some(1));
    let shared = Vec::from_iter(shared.map(|it| (it.name.clone(), it.value.clone())));
    for entry in entries.iter_mut().filter(|it| holders(it) == Some(0)) {
        if let Some((other, _)) = shared.iter().find(|it| it.1.shape() == entry.value.shape()) {
            entry.holders = None;
            tripod::backend::warn(format_args!(
                "no layer holds `{}` any more, but the store still saves and loads it; if it was \
                 replaced by `{other}`, tie the two with `Linear::tied` or `Store::tie` instead",
                entry.name
            ));
        }
    }
}

impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Store({:?} on {})", self.prefix, self.device().name())
    }
}
