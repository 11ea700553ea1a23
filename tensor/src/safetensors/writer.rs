//! Writes a file with one piece of a tensor at a time on the host.

use std::borrow::Borrow;
use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::io::Write;
use std::path::Path;

use ::safetensors::Dtype;
use ::safetensors::tensor::{Metadata, TensorInfo};
use tripod_atomic_file::AtomicFile;

use super::convert::{encode, stored_type};
use super::{CHECKSUM, MAX_HEADER_BYTES, is_reserved};
use crate::{Error, Result, Tensor};

/// Writes named tensors, from any devices. If it fails, a file that was at `path` is unchanged.
pub fn save(
    path: impl AsRef<Path>,
    tensors: impl IntoIterator<Item = (impl Into<String>, impl Borrow<Tensor>)>,
) -> Result<()> {
    let owned = tensors
        .into_iter()
        .map(|(name, it)| (name.into(), it.borrow().clone()));
    Contents::new(owned.collect())?.save(path.as_ref())
}

/// What a file will hold.
pub(crate) struct Contents {
    pub(crate) tensors: Vec<(String, Tensor)>,
    /// One key at most, since the order of several would change from run to run.
    pub(crate) metadata: Option<(String, String)>,
    pub(crate) has_checksum: bool,
}

impl Contents {
    pub(crate) fn new(tensors: Vec<(String, Tensor)>) -> Result<Self> {
        let mut seen = BTreeSet::new();
        for (name, _) in &tensors {
            if is_reserved(name) || name == "__metadata__" {
                return Err(Error::invalid(
                    "save",
                    format!("the name `{name}` is reserved"),
                ));
            }
            if !seen.insert(name) {
                return Err(Error::invalid(
                    "save",
                    format!("two tensors are named `{name}`"),
                ));
            }
        }
        Ok(Self {
            tensors,
            metadata: None,
            has_checksum: false,
        })
    }

    pub(crate) fn save(self, path: &Path) -> Result<()> {
        let failed = |reason| Error::write(path, reason);
        let mut file = AtomicFile::create(path).map_err(failed)?;
        self.write(&mut file, path)?;
        file.commit().map_err(failed)
    }

    /// `path` is for errors.
    pub(crate) fn write(mut self, file: &mut dyn Write, path: &Path) -> Result<()> {
        // The widest types go first, which keeps every element aligned for readers that map the file.
        self.tensors
            .sort_by_key(|(_, it)| Reverse(stored_type(it.dtype()).bitsize()));
        let mut crc = crc32fast::Hasher::new();
        let mut put = |bytes: &[u8]| {
            crc.update(bytes);
            file.write_all(bytes)
                .map_err(|reason| Error::write(path, reason))
        };
        let header = self.header()?;
        put(&(header.len() as u64).to_le_bytes())?;
        put(&header)?;
        for (_, tensor) in &self.tensors {
            for chunk in tensor.chunks()? {
                put(&encode(&chunk?)?)?;
            }
        }
        if self.has_checksum {
            let written = file.write_all(&crc.finalize().to_le_bytes());
            written.map_err(|reason| Error::write(path, reason))?;
        }
        Ok(())
    }

    fn header(&self) -> Result<Vec<u8>> {
        let tensors = self.tensors.iter();
        let tensors =
            tensors.map(|(name, it)| (name.as_str(), stored_type(it.dtype()), it.shape()));
        let checksum = self.has_checksum.then_some((CHECKSUM, Dtype::U8, &[4][..]));
        let (mut entries, mut end) = (Vec::new(), 0);
        for (name, dtype, shape) in tensors.chain(checksum) {
            let start = end;
            end += shape.iter().product::<usize>() * (dtype.bitsize() / 8);
            let (shape, data_offsets) = (shape.to_vec(), (start, end));
            entries.push((
                name.to_owned(),
                TensorInfo {
                    dtype,
                    shape,
                    data_offsets,
                },
            ));
        }
        let metadata = self.metadata.clone().map(|entry| HashMap::from([entry]));
        let header = Metadata::new(metadata, entries).map_err(Error::other)?;
        let mut header = serde_json::to_vec(&header).map_err(Error::other)?;
        header.resize(header.len().next_multiple_of(8), b' ');
        if header.len() > MAX_HEADER_BYTES {
            let problem = "the names and the metadata take more than the limit of 16 MiB";
            return Err(Error::invalid("save", problem));
        }
        Ok(header)
    }
}
