//! Checks a file's header, and then reads its tensors on demand.

use std::fmt;
use std::fs::File;
use std::io::{self, Cursor, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use ::safetensors::tensor::{Metadata, TensorInfo};
use parking_lot::Mutex;

use super::convert::{decode, nearest_type};
use super::{CHECKSUM, MAX_HEADER_BYTES};
use crate::layout::Layout;
use crate::tensor::CHUNK_LEN;
use crate::{DType, Device, Error, Result, Tensor};

/// An open safetensors file. Opening it touches no device.
pub struct Reader {
    path: PathBuf,
    source: Mutex<Box<dyn Source>>,
    header: Metadata,
    data_start: u64,
}

trait Source: Read + Seek + Send {}

impl<T: Read + Seek + Send> Source for T {}

impl Reader {
    /// Checks that the header is sound and fits the file's length, and a checkpoint's checksum.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let file = File::open(path).map_err(|reason| Error::read(path, reason))?;
        Self::new(Box::new(file), path)
    }

    /// `path` is for errors.
    pub(crate) fn from_bytes(bytes: Vec<u8>, path: &Path) -> Result<Self> {
        Self::new(Box::new(Cursor::new(bytes)), path)
    }

    fn new(mut source: Box<dyn Source>, path: &Path) -> Result<Self> {
        let (header, data_start) = read_header(&mut *source).map_err(|fault| match fault {
            Fault::Io(reason) => Error::read(path, reason),
            Fault::Format(problem) => Error::bad_file(path, problem),
        })?;
        Ok(Self {
            path: path.to_owned(),
            source: Mutex::new(source),
            header,
            data_start,
        })
    }

    /// The names of its tensors, in the order in which they are stored.
    pub fn names(&self) -> Vec<String> {
        self.header.offset_keys()
    }

    /// The shape of a tensor, if there is one of that name.
    pub fn shape(&self, name: &str) -> Option<&[usize]> {
        Some(&self.header.info(name)?.shape)
    }

    /// The type of a tensor, if there is one of that name. Where tensors lack the file's type, it is
    /// the nearest of 32 bits.
    pub fn dtype(&self, name: &str) -> Option<DType> {
        Some(nearest_type(self.header.info(name)?.dtype))
    }

    /// An entry of the header's `__metadata__`.
    pub fn metadata(&self, key: &str) -> Option<&str> {
        Some(self.header.metadata().as_ref()?.get(key)?)
    }

    /// Reads a tensor. Floats become `f32`, signed integers `i32` and unsigned ones `u32`. A value
    /// that is out of that type's range is an error.
    pub fn tensor(&self, device: &Device, name: &str) -> Result<Tensor> {
        self.tensor_as(device, name, nearest_type(self.info(name)?.dtype).wide())
    }

    /// Reads a tensor in its own [type](Self::dtype), so that one of 16 bits does not double in size.
    pub fn tensor_as_stored(&self, device: &Device, name: &str) -> Result<Tensor> {
        self.tensor_as(device, name, nearest_type(self.info(name)?.dtype))
    }

    pub(crate) fn tensor_as(&self, device: &Device, name: &str, dtype: DType) -> Result<Tensor> {
        let info = self.info(name)?;
        let unusable = |problem| self.refuse(format!("the tensor `{name}` {problem}"));
        let fits = Layout::dense(&info.shape).and_then(|it| device.check_fits(&it, dtype.bytes()));
        fits.map_err(|error| unusable(format!("is too large: {error}")))?;

        // A piece at a time, so that the host needs no room for a whole copy.
        let (layout, (start, end)) = (Layout::dense(&info.shape)?, info.data_offsets);
        let piece_bytes = CHUNK_LEN * info.dtype.bitsize() / 8;
        let mut bytes = device.collect(std::iter::repeat_n(0, piece_bytes.min(end - start)))?;
        let (mut buffer, mut source) = (device.alloc_words(&layout, dtype)?, self.source.lock());
        let unreadable = |reason| Error::read(&self.path, reason);
        source
            .seek(SeekFrom::Start(self.data_start + start as u64))
            .map_err(unreadable)?;
        for piece in 0..layout.numel().div_ceil(CHUNK_LEN).max(1) {
            bytes.truncate(end - start - piece * piece_bytes);
            source.read_exact(&mut bytes).map_err(unreadable)?;
            let words = decode(&bytes, info.dtype, dtype).map_err(unusable)?;
            let first = dtype.words(piece * CHUNK_LEN);
            let place = buffer.slice_mut(first..first + words.len())?;
            device.queue().write(place, &words)?;
        }
        Ok(Tensor::wrap(device, buffer, dtype, layout))
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn refuse(&self, problem: impl Into<String>) -> Error {
        Error::bad_file(&self.path, problem)
    }

    fn info(&self, name: &str) -> Result<&TensorInfo> {
        let info = self.header.info(name);
        info.ok_or_else(|| self.refuse(format!("it has no tensor `{name}`")))
    }
}

impl fmt::Debug for Reader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Reader").field(&self.path).finish()
    }
}

enum Fault {
    Io(io::Error),
    Format(String),
}

impl From<io::Error> for Fault {
    fn from(reason: io::Error) -> Self {
        Self::Io(reason)
    }
}

/// The header, and where the data starts.
fn read_header(source: &mut dyn Source) -> Result<(Metadata, u64), Fault> {
    let length = source.seek(SeekFrom::End(0))?;
    source.rewind()?;
    let expect_length = |needed: u64| match length >= needed {
        true => Ok(()),
        false => Err(Fault::Format(format!(
            "it is cut short, at {length} bytes of at least {needed}; copy or download it again"
        ))),
    };
    let mut start = [0; 8];
    expect_length(8)?;
    source.read_exact(&mut start)?;
    let header_bytes = u64::from_le_bytes(start);
    if header_bytes > MAX_HEADER_BYTES as u64 {
        return Err(Fault::Format(describe_other_format(&start).to_owned()));
    }
    let data_start = 8 + header_bytes;
    expect_length(data_start)?;
    // This fails cleanly if there is no memory.
    let mut header = Vec::new();
    source.take(header_bytes).read_to_end(&mut header)?;
    let header: Metadata = serde_json::from_slice(&header)
        .map_err(|error| Fault::Format(format!("its safetensors header is damaged: {error}")))?;

    let end = data_start.saturating_add(header.data_len() as u64);
    expect_length(end)?;
    if length > end {
        let problem = format!("it is damaged: it has {length} bytes, but its header says {end}");
        return Err(Fault::Format(problem));
    }
    if header.info(CHECKSUM).is_some() && !checksum_holds(source, length)? {
        let problem = "it is damaged: its checksum does not match; use another copy";
        return Err(Fault::Format(problem.to_owned()));
    }
    Ok((header, data_start))
}

fn describe_other_format(start: &[u8]) -> &'static str {
    match start {
        [b'P', b'K', 3, 4, ..] | [0x80, 2..=5, ..] => {
            "it is a zip or a pickle, as `torch.save` writes; convert it with `safetensors.torch.save_file`"
        }
        b"version " => "it is a Git LFS pointer; fetch the file itself with `git lfs pull`",
        _ => "it is not a safetensors file, or its header is above the limit of 16 MiB",
    }
}

fn checksum_holds(source: &mut dyn Source, length: u64) -> io::Result<bool> {
    source.rewind()?;
    let (mut crc, mut block, mut left) = (crc32fast::Hasher::new(), vec![0; 1 << 16], length - 4);
    while left > 0 {
        block.truncate(left.min(1 << 16) as usize);
        source.read_exact(&mut block)?;
        crc.update(&block);
        left -= block.len() as u64;
    }
    let mut stored = [0; 4];
    source.read_exact(&mut stored)?;
    Ok(u32::from_le_bytes(stored) == crc.finalize())
}
