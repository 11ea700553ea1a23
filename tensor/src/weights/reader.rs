//! Opens a file of weights, and then reads its tensors on demand.

use std::collections::{BTreeSet, HashMap};
use std::io::{Cursor, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, fs};

use parking_lot::Mutex;

use super::format::{self, Found};
use super::shards::read_index;
use super::{Entry, Source};
use crate::layout::Layout;
use crate::safetensors::{decode, is_reserved, nearest_type};
use crate::tensor::CHUNK_LEN;
use crate::{DType, Device, Error, Result, Tensor};

/// An open file of weights. Opening it touches no device.
pub struct Reader {
    path: PathBuf,
    tensors: Vec<Stored>,
    /// Each name's place in `tensors`.
    places: HashMap<String, usize>,
    metadata: HashMap<String, String>,
}

struct Stored {
    name: String,
    entry: Entry,
    file: Arc<File>,
}

/// The reader's own file, or one of its shards.
struct File {
    path: PathBuf,
    source: Mutex<Box<dyn Source>>,
}

impl File {
    fn open(path: &Path) -> Result<(Arc<Self>, Found)> {
        let file = fs::File::open(path).map_err(|reason| Error::read(path, reason))?;
        Self::new(Box::new(file), path)
    }

    fn new(mut source: Box<dyn Source>, path: &Path) -> Result<(Arc<Self>, Found)> {
        let found = format::read(&mut *source).map_err(|fault| fault.of(path))?;
        let (path, source) = (path.to_owned(), Mutex::new(source));
        Ok((Arc::new(Self { path, source }), found))
    }

    fn store(self: &Arc<Self>, (name, entry): (String, Entry)) -> Stored {
        let file = self.clone();
        Stored { name, entry, file }
    }

    /// The tensors that this index lists.
    fn shards(&self) -> Result<Vec<Stored>> {
        let shards = read_index(&mut **self.source.lock()).map_err(|it| it.of(&self.path))?;
        let (folder, mut tensors) = (self.path.parent().unwrap_or(&self.path), Vec::new());
        for (shard, names) in shards {
            let refuse = |how| Error::bad_file(&self.path, format!("its shard `{shard}` {how}"));
            let (file, Found::Tensors(table)) = Self::open(&folder.join(&shard))? else {
                return Err(refuse("is JSON, and not a file of tensors".to_owned()));
            };
            let mut names = BTreeSet::from_iter(names);
            let listed = table.entries.into_iter().filter(|it| names.remove(&it.0));
            tensors.extend(listed.map(|it| file.store(it)));
            if let Some(name) = names.first() {
                return Err(refuse(format!("has no tensor `{name}`")));
            }
        }
        Ok(tensors)
    }
}

impl Reader {
    /// Opens a safetensors file, the `*.index.json` of shards, or a state dict from `torch.save`,
    /// whichever the contents are. It checks all sizes against the file's, and any checksums.
    /// No code in the file ever runs.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::of(File::open(path.as_ref())?)
    }

    /// `path` is for errors.
    pub(crate) fn from_bytes(bytes: Vec<u8>, path: &Path) -> Result<Self> {
        Self::of(File::new(Box::new(Cursor::new(bytes)), path)?)
    }

    fn of((file, found): (Arc<File>, Found)) -> Result<Self> {
        let path = file.path.clone();
        match found {
            Found::Index => Self::new(path, file.shards()?, HashMap::new()),
            Found::Tensors(table) => {
                let tensors = table.entries.into_iter().map(|it| file.store(it));
                Self::new(path, tensors.collect(), table.metadata)
            }
        }
    }

    fn new(path: PathBuf, tensors: Vec<Stored>, metadata: HashMap<String, String>) -> Result<Self> {
        let mut places = HashMap::new();
        for (place, Stored { name, .. }) in tensors.iter().enumerate() {
            if places.insert(name.clone(), place).is_some() {
                let problem = format!("two of its tensors are named `{name}`");
                return Err(Error::bad_file(&path, problem));
            }
        }
        Ok(Self {
            path,
            tensors,
            places,
            metadata,
        })
    }

    /// Gives each tensor a new name, or drops it for `None`. Two of one name are an error.
    /// What a checkpoint holds besides the model is not passed to `new_name`.
    pub fn rename(self, mut new_name: impl FnMut(&str) -> Option<String>) -> Result<Self> {
        let (mut tensors, mut old_names) = (Vec::new(), HashMap::new());
        for mut tensor in self.tensors {
            if !is_reserved(&tensor.name) {
                let Some(name) = new_name(&tensor.name) else {
                    continue;
                };
                if let Some(other) = old_names.insert(name.clone(), tensor.name.clone()) {
                    let problem = format!("`{other}` and `{}` both become `{name}`", tensor.name);
                    return Err(Error::invalid("rename", problem));
                }
                tensor.name = name;
            }
            tensors.push(tensor);
        }
        Self::new(self.path, tensors, self.metadata)
    }

    /// The names of its tensors, in the order in which they are stored.
    pub fn names(&self) -> Vec<String> {
        self.tensors.iter().map(|it| it.name.clone()).collect()
    }

    /// The shape of a tensor, if there is one of that name.
    pub fn shape(&self, name: &str) -> Option<&[usize]> {
        Some(&self.find(name)?.entry.shape)
    }

    /// The type of a tensor, if there is one of that name. Where tensors lack the file's type, it is
    /// the nearest of 32 bits.
    pub fn dtype(&self, name: &str) -> Option<DType> {
        Some(nearest_type(self.find(name)?.entry.dtype))
    }

    /// An entry of the `__metadata__` of a single safetensors file.
    pub fn metadata(&self, key: &str) -> Option<&str> {
        Some(self.metadata.get(key)?)
    }

    /// Reads a tensor. Floats become `f32`, signed integers `i32` and unsigned ones `u32`. A value
    /// that is out of that type's range is an error.
    pub fn tensor(&self, device: &Device, name: &str) -> Result<Tensor> {
        let dtype = nearest_type(self.stored(name)?.entry.dtype);
        self.tensor_as(device, name, dtype.wide())
    }

    /// Reads a tensor in its own [type](Self::dtype), so that one of 16 bits does not double in size.
    pub fn tensor_as_stored(&self, device: &Device, name: &str) -> Result<Tensor> {
        self.tensor_as(device, name, nearest_type(self.stored(name)?.entry.dtype))
    }

    pub(crate) fn tensor_as(&self, device: &Device, name: &str, dtype: DType) -> Result<Tensor> {
        let Stored { entry, file, .. } = self.stored(name)?;
        let unusable = |how| Error::bad_file(&file.path, format!("the tensor `{name}` {how}"));
        let fits = Layout::dense(&entry.shape).and_then(|it| device.check_fits(&it, dtype.bytes()));
        fits.map_err(|error| unusable(format!("is too large: {error}")))?;

        let (layout, bits) = (Layout::dense(&entry.shape)?, entry.dtype.bitsize());
        let (mut buffer, mut source) = (device.alloc_words(&layout, dtype)?, file.source.lock());
        let unreadable = |reason| Error::read(&file.path, reason);
        let zeros = |count| device.collect(std::iter::repeat_n(0, count));
        source
            .seek(SeekFrom::Start(entry.bytes.start))
            .map_err(unreadable)?;
        let mut span = Vec::new();
        if entry.strides.is_some() {
            span = zeros(usize::try_from(entry.bytes.end - entry.bytes.start).unwrap_or(!0))?;
            source.read_exact(&mut span).map_err(unreadable)?;
        }
        let mut strided = entry.strides.as_ref().map(|it| entry.elements(it, &span));

        // A piece at a time, so that the host needs no room for a whole copy.
        let mut bytes = zeros(layout.numel().min(CHUNK_LEN) * bits / 8)?;
        for first in (0..layout.numel().max(1)).step_by(CHUNK_LEN) {
            bytes.truncate((layout.numel() - first).min(CHUNK_LEN) * bits / 8);
            match &mut strided {
                None => source.read_exact(&mut bytes).map_err(unreadable)?,
                Some(elements) => (bytes.chunks_exact_mut(bits / 8).zip(elements))
                    .for_each(|(place, element)| place.copy_from_slice(element)),
            }
            let words = decode(&bytes, entry.dtype, dtype).map_err(unusable)?;
            let first = dtype.words(first);
            let place = buffer.slice_mut(first..first + words.len())?;
            device.queue().write(place, &words)?;
        }
        Ok(Tensor::wrap(device, buffer, dtype, layout))
    }

    /// Whether two names stand for the same bytes, as PyTorch's tied weights do.
    pub(super) fn are_shared(&self, one: &str, other: &str) -> bool {
        let both = self.find(one).zip(self.find(other));
        both.is_some_and(|(a, b)| Arc::ptr_eq(&a.file, &b.file) && a.entry == b.entry)
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn refuse(&self, problem: impl Into<String>) -> Error {
        Error::bad_file(&self.path, problem)
    }

    fn find(&self, name: &str) -> Option<&Stored> {
        self.tensors.get(*self.places.get(name)?)
    }

    fn stored(&self, name: &str) -> Result<&Stored> {
        let stored = self.find(name);
        stored.ok_or_else(|| self.refuse(format!("it has no tensor `{name}`")))
    }
}

impl fmt::Debug for Reader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Reader").field(&self.path).finish()
    }
}
