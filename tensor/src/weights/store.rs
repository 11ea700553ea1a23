//! A model's weights, matched with a file's by name.

use std::collections::BTreeSet;
use std::fmt;
use std::path::Path;

use super::Reader;
use crate::nn::Store;
use crate::safetensors::{is_reserved, save};
use crate::{DType, Error, Parameter, Result, Tensor};

/// How many names of each kind a message lists.
const SHOWN: usize = 5;

/// How a file differs from a model.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Mismatch {
    /// In the model, but not in the file.
    pub missing: Vec<String>,
    /// In the file, but not in the model.
    pub unexpected: Vec<String>,
    /// In both, with different shapes.
    pub misshapen: Vec<Misshapen>,
}

/// An entry whose two shapes differ.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Misshapen {
    /// Its name.
    pub name: String,
    /// Its shape in the file.
    pub in_file: Vec<usize>,
    /// Its shape in the model.
    pub in_model: Vec<usize>,
}

impl Mismatch {
    /// Whether the file and the model agree.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let quoted = |name: &String| format!("`{name}`");
        let shapes = |it: &Misshapen| {
            format!(
                "`{}` ({:?} in the file, {:?} in the model)",
                it.name, it.in_file, it.in_model
            )
        };
        let kinds = [
            listed("missing", &self.missing, quoted),
            listed("unexpected", &self.unexpected, quoted),
            listed("misshapen", &self.misshapen, shapes),
        ];
        f.write_str(&Vec::from_iter(kinds.into_iter().flatten()).join("; "))
    }
}

fn listed<T>(kind: &str, items: &[T], show: impl Fn(&T) -> String) -> Option<String> {
    let shown = Vec::from_iter(items.iter().take(SHOWN).map(show)).join(", ");
    match items.len() {
        0 => None,
        1..=SHOWN => Some(format!("{kind} {shown}")),
        count => Some(format!("{kind} {shown} and {} more", count - SHOWN)),
    }
}

/// A parameter, and those of its names that the file has in its shape. There is at least one.
type Match = (Vec<String>, Parameter);

impl Store {
    /// Writes the parameters and buffers to a safetensors file, atomically. One that is
    /// [tied](Self::tie) is written once, under its first name.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        save(path, self.tensors())
    }

    /// Sets every parameter and buffer from a checkpoint or any file that [`Reader::open`] takes. It
    /// must have just those names and shapes. Types are converted. If it fails, nothing has changed.
    pub fn load(&self, path: impl AsRef<Path>) -> Result<()> {
        self.load_from(&Reader::open(path)?)
    }

    /// The same from an open file, whose tensors may have been [renamed](Reader::rename).
    pub fn load_from(&self, file: &Reader) -> Result<()> {
        self.assign(file, &self.all_matches(file)?, |_, own| own)
    }

    /// Like [`Self::load`], but an entry of floats takes the file's type of float. For a file that mixes types,
    /// [`Self::cast`] and [`Self::load`] give the model one.
    pub fn load_as_stored(&self, path: impl AsRef<Path>) -> Result<()> {
        let file = Reader::open(path)?;
        self.assign(&file, &self.all_matches(&file)?, |name, own| {
            let are_floats = |stored: &DType| stored.is_float() && own.is_float();
            file.dtype(name).filter(are_floats).unwrap_or(own)
        })
    }

    /// Sets those that the file has with the same name and shape, of which there must be some, and
    /// tells what is left over on each side.
    pub fn load_matching(&self, path: impl AsRef<Path>) -> Result<Mismatch> {
        self.load_matching_from(&Reader::open(path)?)
    }

    /// The same from an open file.
    pub fn load_matching_from(&self, file: &Reader) -> Result<Mismatch> {
        let (matches, mismatch) = self.compare(file);
        if matches.is_empty() && !mismatch.is_empty() {
            return Err(mismatched(file, mismatch));
        }
        self.assign(file, &matches, |_, own| own)?;
        Ok(mismatch)
    }

    /// Like [`Self::load_from`], but where the file also has an entry's name after `prefix`, from there.
    pub(crate) fn load_preferring(&self, file: &Reader, prefix: &str) -> Result<()> {
        let mut matches = self.all_matches(file)?;
        for (names, parameter) in &mut matches {
            let preferred = format!("{prefix}{}", names[0]);
            if file.shape(&preferred) == Some(parameter.shape()) {
                *names = vec![preferred];
            }
        }
        self.assign(file, &matches, |_, own| own)
    }

    pub(crate) fn tensors(&self) -> Vec<(String, Tensor)> {
        let state = self.state().into_iter();
        state.map(|(name, it)| (name, it.tensor())).collect()
    }

    fn all_matches(&self, file: &Reader) -> Result<Vec<Match>> {
        match self.compare(file) {
            (matches, mismatch) if mismatch.is_empty() => Ok(matches),
            (_, mismatch) => Err(mismatched(file, mismatch)),
        }
    }

    fn compare(&self, file: &Reader) -> (Vec<Match>, Mismatch) {
        let (state, mut matches, mut mismatch) =
            (self.state_with_all_names(), Vec::new(), Mismatch::default());
        let known = BTreeSet::from_iter(state.iter().flat_map(|(names, _)| names));
        mismatch.unexpected = file.names();
        mismatch
            .unexpected
            .retain(|name| !known.contains(name) && !is_reserved(name));
        for (mut names, parameter) in state {
            if names.iter().all(|name| file.shape(name).is_none()) {
                mismatch.missing.push(names[0].clone());
            }
            names.retain(|name| match file.shape(name) {
                Some(in_file) if in_file != parameter.shape() => {
                    mismatch.misshapen.push(Misshapen {
                        name: name.clone(),
                        in_file: in_file.to_vec(),
                        in_model: parameter.shape().to_vec(),
                    });
                    false
                }
                shape => shape.is_some(),
            });
            if !names.is_empty() {
                matches.push((names, parameter));
            }
        }
        (matches, mismatch)
    }

    /// `dtype` gives an entry's new type from its name and its old one.
    fn assign(
        &self,
        file: &Reader,
        matches: &[Match],
        dtype: impl Fn(&str, DType) -> DType,
    ) -> Result<()> {
        let mut values = Vec::new();
        for (names, parameter) in matches {
            let name = &names[0];
            let dtype = dtype(name, parameter.tensor().dtype());
            let value = file.tensor_as(self.device(), name, dtype)?;
            for other in names.iter().filter(|it| !file.are_shared(name, it)) {
                if !have_same_bits(&value, &file.tensor_as(self.device(), other, dtype)?)? {
                    return Err(file.refuse(format!(
                        "its `{name}` and `{other}` differ, but the model ties them; untie them, or \
                         drop one with `Reader::rename`"
                    )));
                }
            }
            values.push(value);
        }
        for ((_, parameter), value) in matches.iter().zip(values) {
            *parameter.lock() = value;
        }
        // The old values may be as large as the model, and nothing will want blocks of their sizes.
        self.device().raw().release_pool();
        Ok(())
    }
}

fn have_same_bits(one: &Tensor, other: &Tensor) -> Result<bool> {
    for (one, other) in one.chunks()?.zip(other.chunks()?) {
        if one?.widened()?.to_words()? != other?.widened()?.to_words()? {
            return Ok(false);
        }
    }
    Ok(true)
}

fn mismatched(file: &Reader, mismatch: Mismatch) -> Error {
    Error::WeightsMismatch {
        path: file.path().to_owned(),
        mismatch: Box::new(mismatch),
    }
}
