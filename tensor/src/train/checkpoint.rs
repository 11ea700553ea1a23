//! All that a run needs to resume, in one safetensors file. `docs/training.md` has the format.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::loader::Position;
use crate::nn::Store;
use crate::optim::{Ema, EmaState, Optimizer, ScalerState};
use crate::safetensors::{CHECKSUM, Contents, OPTIMIZER, Reader};
use crate::{DType, Error, Parameter, Result, Rng, Tensor};

/// The header's metadata has a [`State`] under this key, as JSON.
const KEY: &str = "tripod_checkpoint";
const VERSION: u64 = 1;
/// Starts the names of the averages. Every reader passes over the optimiser's entries.
const EMA: &str = "__optimizer__.__ema__.";

#[derive(Debug, Serialize, Deserialize)]
struct State {
    version: u64,
    step: u64,
    rng: [u64; 2],
    /// How many updates each parameter has had, for those that have had any.
    updates: BTreeMap<String, u64>,
    data: Option<Position>,
    metadata: Value,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    loss_scaler: Option<ScalerState>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    ema_updates: Option<u64>,
}

/// A saved run: weights, optimiser, step, random state, data order and your own metadata.
///
/// It names no device, so it loads on any without touching the one that wrote it.
#[derive(Debug)]
pub struct Checkpoint {
    file: Reader,
    state: State,
}

impl Checkpoint {
    /// What a [`super::Trainer`] calls the checkpoint in its folder.
    pub const FILE_NAME: &str = "checkpoint.safetensors";

    /// Writes one from a loop of your own. If it fails, a file that was at `path` is unchanged.
    pub fn save(
        path: impl AsRef<Path>,
        store: &Store,
        optimizer: &Optimizer,
        metadata: &impl Serialize,
    ) -> Result<()> {
        contents(store, optimizer, None, &to_json(metadata)?)?.save(path.as_ref())
    }

    /// Opens one, and checks all of it for damage.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::read(Reader::open(path)?)
    }

    pub(super) fn read(file: Reader) -> Result<Self> {
        let state = file.metadata(KEY).ok_or_else(|| {
            file.refuse("it has tensors, but is not a checkpoint; load it as weights")
        })?;
        let damaged = |error| file.refuse(format!("its state is damaged: {error}"));
        let state: Value = serde_json::from_str(state).map_err(damaged)?;
        if let Some(version) = state["version"].as_u64().filter(|&it| it != VERSION) {
            return Err(file.refuse(format!(
                "its format is version {version}, and this release reads version {VERSION}; upgrade Tripod"
            )));
        }
        if file.shape(CHECKSUM).is_none() {
            return Err(file.refuse("it is damaged: it has no checksum; use another copy"));
        }
        let state: State = serde_json::from_value(state).map_err(damaged)?;
        if let Some(Err(problem)) = state.loss_scaler.as_ref().map(ScalerState::check) {
            return Err(file.refuse(format!("its state is damaged: {problem}")));
        }
        Ok(Self { file, state })
    }

    /// How many steps the run had taken.
    pub fn step(&self) -> u64 {
        self.state.step
    }

    /// What was saved with it, such as the config that builds the model.
    pub fn metadata<T: DeserializeOwned>(&self) -> Result<T> {
        T::deserialize(&self.state.metadata).map_err(|error| {
            self.file
                .refuse(format!("its metadata is not this program's: {error}"))
        })
    }

    /// Sets the store's parameters and buffers, as [`Store::load`] does.
    pub fn load_weights(&self, store: &Store) -> Result<()> {
        store.load_from(&self.file)
    }

    /// The same with the averages of the run's [`Ema`], which it must have had.
    pub fn load_ema(&self, store: &Store) -> Result<()> {
        if self.state.ema_updates.is_none() {
            let problem = "its run kept no average of the weights; use `load_weights`";
            return Err(self.file.refuse(problem));
        }
        store.load_preferring(&self.file, EMA)
    }

    /// Sets the weights, the store's generator, and the optimiser's step, state and average. Learning rates and
    /// other settings stay as the optimiser has them. If it fails, nothing has changed.
    pub fn restore(&self, store: &Store, optimizer: &mut Optimizer) -> Result<()> {
        let values = BTreeMap::from_iter(store.tensors());
        let is_alike = |(name, it): (&String, &Tensor)| self.file.shape(name) == Some(it.shape());
        if !values.iter().all(is_alike) {
            // This fails, with a clearer message than loading the optimiser's state would give.
            self.load_weights(store)?;
        }
        let states = self.optimizer_states(store, optimizer)?;
        let averages = optimizer.ema.as_ref().map(|it| self.averages(store, it));
        let averages = averages.transpose()?;
        self.load_weights(store)?;
        if let Some((ema, saved)) = optimizer.ema.as_ref().zip(averages) {
            ema.restore(saved);
        } else if self.state.ema_updates.is_some() {
            tripod::backend::warn(format_args!(
                "{} has an average of the weights, but this optimiser has no `ema`, so its own \
                 checkpoints will not",
                self.file.path().display()
            ));
        }
        for (slot, (updates, state)) in optimizer.slots.iter_mut().zip(states) {
            (slot.updates, slot.state) = (updates, state);
        }
        optimizer.steps = self.state.step;
        if let Some((scaler, saved)) = optimizer.scaler.as_mut().zip(self.state.loss_scaler) {
            scaler.state = saved;
        }
        store.with_rng(|rng| *rng = Rng::from_state(self.state.rng));
        Ok(())
    }

    fn averages(&self, store: &Store, ema: &Ema) -> Result<EmaState> {
        let mut state = EmaState {
            updates: self.state.ema_updates.unwrap_or(0),
            ..EmaState::default()
        };
        for (key, parameter) in ema_keys(store, ema)? {
            match self.file.shape(&key) {
                None => {}
                Some(shape) if shape == parameter.shape() => {
                    let average = self.file.tensor_as(store.device(), &key, DType::F32)?;
                    state.averages.insert(parameter.id(), average);
                }
                Some(_) => return Err(self.refuse(format!("its `{key}` has another shape"))),
            }
        }
        Ok(state)
    }

    fn optimizer_states(
        &self,
        store: &Store,
        optimizer: &Optimizer,
    ) -> Result<Vec<(u64, Vec<Tensor>)>> {
        let differs = |how: String| {
            self.file.refuse(format!(
                "another optimiser made it, for {how}; use the same one, or load the weights alone"
            ))
        };
        let mut unused = BTreeSet::from_iter(self.file.names());
        unused.retain(|key| !key.starts_with(EMA));
        let mut states = Vec::new();
        for (slot, name) in optimizer
            .slots
            .iter()
            .zip(names(store, &optimizer.parameters())?)
        {
            let updates = self.state.updates.get(&name).copied().unwrap_or(0);
            let kinds = if updates > 0 {
                slot.rule.state_names()
            } else {
                &[]
            };
            let mut state = Vec::new();
            for kind in kinds {
                let key = state_key(&name, kind);
                if self.file.shape(&key) != Some(slot.parameter.tensor().shape()) {
                    return Err(differs(format!("it has no `{kind}` of `{name}`")));
                }
                state.push(self.file.tensor_as(store.device(), &key, DType::F32)?);
                unused.remove(&key);
            }
            states.push((updates, state));
        }
        match unused.iter().find_map(|key| key.strip_prefix(OPTIMIZER)) {
            Some(key) => Err(differs(format!("it also has `{key}`"))),
            None => Ok(states),
        }
    }

    pub(super) fn position(&self) -> Option<Position> {
        self.state.data
    }

    pub(super) fn refuse(&self, problem: String) -> Error {
        self.file.refuse(problem)
    }
}

pub(super) fn contents(
    store: &Store,
    optimizer: &Optimizer,
    data: Option<Position>,
    metadata: &Value,
) -> Result<Contents> {
    let (mut contents, mut updates) = (Contents::new(store.tensors())?, BTreeMap::new());
    let slots = optimizer
        .slots
        .iter()
        .zip(names(store, &optimizer.parameters())?);
    for (slot, name) in slots.filter(|(slot, _)| slot.updates > 0) {
        let keys = slot
            .rule
            .state_names()
            .iter()
            .map(|kind| state_key(&name, kind));
        contents
            .tensors
            .extend(keys.zip(slot.state.iter().cloned()));
        updates.insert(name, slot.updates);
    }
    if let Some(ema) = &optimizer.ema {
        for (key, parameter) in ema_keys(store, ema)? {
            if let Some(average) = ema.state().of(&parameter) {
                contents.tensors.push((key, average.widened()?));
            }
        }
    }
    let state = State {
        version: VERSION,
        step: optimizer.steps,
        rng: store.with_rng(|rng| rng.state()),
        updates,
        data,
        metadata: metadata.clone(),
        loss_scaler: optimizer.scaler.map(|it| it.state),
        ema_updates: optimizer.ema.as_ref().map(|it| it.state().updates),
    };
    let state = serde_json::to_string(&state).map_err(Error::other)?;
    contents.metadata = Some((KEY.to_owned(), state));
    contents.has_checksum = true;
    Ok(contents)
}

pub(super) fn to_json(metadata: &impl Serialize) -> Result<Value> {
    let json = serde_json::to_value(metadata).map_err(|error| {
        Error::invalid("checkpoint", format!("the metadata is not JSON: {error}"))
    })?;
    // JSON has already turned non-finite numbers into nulls. CBOR keeps them, so they can be found.
    if let Ok(exact) = ciborium::Value::serialized(metadata) {
        warn_of_non_finite(&exact, "metadata");
    }
    Ok(json)
}

fn warn_of_non_finite(value: &ciborium::Value, path: &str) {
    use ciborium::Value::{Array, Float, Map};
    match value {
        Float(number) if !number.is_finite() => tripod::backend::warn(format_args!(
            "the checkpoint's `{path}` is {number}, which JSON cannot hold, so it is saved as null; \
             store it as a string or by its bits"
        )),
        Array(items) => {
            for (at, item) in items.iter().enumerate() {
                warn_of_non_finite(item, &format!("{path}[{at}]"));
            }
        }
        Map(entries) => {
            for (key, item) in entries {
                warn_of_non_finite(item, &format!("{path}.{}", key.as_text().unwrap_or("_")));
            }
        }
        _ => {}
    }
}

/// Fails if a checkpoint could not hold all of the optimiser.
pub(super) fn check(store: &Store, optimizer: &Optimizer) -> Result<()> {
    names(store, &optimizer.parameters())?;
    let mut ema = optimizer.ema.iter();
    ema.try_for_each(|it| ema_keys(store, it).map(drop))
}

/// The store's name for each of these parameters of the optimiser's.
fn names(store: &Store, parameters: &[Parameter]) -> Result<Vec<String>> {
    let mut names =
        BTreeMap::from_iter(store.state().into_iter().map(|(name, it)| (it.id(), name)));
    let names = parameters.iter().map(|it| names.remove(&it.id()));
    names.collect::<Option<_>>().ok_or_else(|| {
        let problem =
            "the optimiser has a parameter that is not in the store, and would not be saved";
        Error::invalid("checkpoint", problem)
    })
}

/// The parameters and buffers that `ema` follows, each with the name of its average in the file.
fn ema_keys(store: &Store, ema: &Ema) -> Result<Vec<(String, Parameter)>> {
    let parameters = ema.followed();
    let names = names(store, &parameters)?.into_iter();
    Ok(names
        .map(|it| format!("{EMA}{it}"))
        .zip(parameters)
        .collect())
}

fn state_key(parameter: &str, kind: &str) -> String {
    format!("{OPTIMIZER}{parameter}.{kind}")
}
