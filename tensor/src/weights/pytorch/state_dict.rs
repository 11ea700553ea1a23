//! Finds the model's tensors in what was saved, and names them.

use super::pickle::{Object, Pickle, Value};
use super::view::View;
use crate::safetensors::MAX_HEADER_BYTES;
use crate::weights::Fault;

/// Where training scripts put the state dict, beside that of the optimiser.
const KEYS: [&str; 5] = [
    "state_dict",
    "model_state_dict",
    "model_state",
    "model",
    "net",
];

/// A container can hold itself, or hold another many times over. These bound the search.
const MAX_DEPTH: usize = 32;
const MAX_VISITS: usize = 1 << 22;
const MAX_TENSORS: usize = 1 << 16;

pub(super) fn views(pickle: &Pickle) -> Result<Vec<(String, View<'_>)>, Fault> {
    let mut search = Search {
        pickle,
        path: Vec::new(),
        found: Vec::new(),
        visits: 0,
        name_bytes: 0,
    };
    let nested = KEYS.iter().filter_map(|key| pickle.get(pickle.root, key));
    for (candidate, is_root) in nested.map(|it| (it, false)).chain([(pickle.root, true)]) {
        match pickle.object(candidate) {
            Some(&Object::Call { state, .. }) if pickle.get(state, "_modules").is_some() => {
                return Err(Fault::new(
                    "it holds a whole pickled module, which only its own code can rebuild; if you \
                     trust it, load it in Python, and save the module's `state_dict()` with \
                     `torch.save`",
                ));
            }
            Some(Object::Dict(_)) => search.visit(candidate)?,
            _ if is_root => search.visit(candidate)?,
            // A lone tensor under such a key is a weight like any other.
            _ => {}
        }
        if !search.found.is_empty() {
            return Ok(search.found);
        }
    }
    Err(Fault::new(
        "it has no tensors in dicts or lists; save the model's `state_dict()`, and turn any NumPy \
         arrays into tensors with `torch.from_numpy`",
    ))
}

struct Search<'a> {
    pickle: &'a Pickle,
    /// The keys and indexes that lead to the value being visited.
    path: Vec<Value>,
    found: Vec<(String, View<'a>)>,
    visits: usize,
    name_bytes: usize,
}

impl Search<'_> {
    fn visit(&mut self, value: Value) -> Result<(), Fault> {
        self.visits += 1;
        if self.path.len() > MAX_DEPTH
            || self.visits > MAX_VISITS
            || self.found.len() > MAX_TENSORS
            || self.name_bytes > MAX_HEADER_BYTES
        {
            return Err(Fault::new(
                "its dicts and lists nest too deeply or hold too much; save the state dict alone",
            ));
        }
        let pickle = self.pickle;
        match pickle.object(value) {
            Some(Object::Dict(_)) => {
                (pickle.pairs(value).iter()).try_for_each(|&[key, item]| self.enter(key, item))
            }
            Some(Object::List(items)) => {
                ((0..).zip(items)).try_for_each(|(at, &item)| self.enter(Value::Int(at), item))
            }
            Some(&Object::Call {
                callee, arguments, ..
            }) => {
                if let Some(view) = View::of(pickle, callee, arguments)? {
                    let name = self.name()?;
                    self.name_bytes += name.len();
                    self.found.push((name, view));
                }
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn enter(&mut self, key: Value, item: Value) -> Result<(), Fault> {
        self.path.push(key);
        self.visit(item)?;
        self.path.pop();
        Ok(())
    }

    fn name(&self) -> Result<String, Fault> {
        if self.path.is_empty() {
            return Ok("tensor".to_owned());
        }
        let parts = self.path.iter().map(|&key| match key {
            Value::Int(index) => Some(index.to_string()),
            _ => self.pickle.text(key).map(str::to_owned),
        });
        let problem = "a tensor's key is neither a whole number nor a string of up to 1,024 bytes";
        let parts = Option::<Vec<_>>::from_iter(parts).ok_or_else(|| Fault::new(problem))?;
        Ok(parts.join("."))
    }
}
