//! Tells a file's format by its first bytes, and holds what the formats share.

use std::collections::HashMap;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;

use super::{Entry, pytorch};
use crate::Error;
use crate::safetensors::{MAX_HEADER_BYTES, read_header};

pub(crate) trait Source: Read + Seek + Send {}

impl<T: Read + Seek + Send> Source for T {}

/// What a file holds.
#[derive(Default)]
pub(crate) struct Table {
    pub(crate) entries: Vec<(String, Entry)>,
    pub(crate) metadata: HashMap<String, String>,
}

pub(super) enum Found {
    Tensors(Table),
    /// JSON, which should be an index of shards.
    Index,
}

/// An error that does not know its file yet.
pub(crate) enum Fault {
    Io(io::Error),
    Format(String),
}

impl Fault {
    pub(crate) fn new(problem: impl Into<String>) -> Self {
        Self::Format(problem.into())
    }

    pub(crate) fn damaged(how: impl std::fmt::Display) -> Self {
        Self::Format(format!("it is damaged: {how}; use another copy"))
    }

    pub(super) fn of(self, path: &Path) -> Error {
        match self {
            Self::Io(reason) if reason.kind() == io::ErrorKind::UnexpectedEof => {
                Error::bad_file(path, "it is cut short; copy or download it again")
            }
            Self::Io(reason) => Error::read(path, reason),
            Self::Format(problem) => Error::bad_file(path, problem),
        }
    }
}

impl From<io::Error> for Fault {
    fn from(reason: io::Error) -> Self {
        Self::Io(reason)
    }
}

pub(super) fn read(source: &mut dyn Source) -> Result<Found, Fault> {
    let (length, mut start) = (source.seek(SeekFrom::End(0))?, Vec::new());
    source.rewind()?;
    source.take(512).read_to_end(&mut start)?;
    source.rewind()?;
    expect_length(length, 8)?;
    // This comes first, since a header's length can start like a pickle or like JSON.
    let header_bytes = start.first_chunk().copied().map(u64::from_le_bytes);
    if header_bytes.is_some_and(|it| it <= MAX_HEADER_BYTES as u64) {
        return read_header(source, length).map(Found::Tensors);
    }
    let text = start.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&start);
    let problem = match text.trim_ascii_start() {
        [b'{', ..] => return Ok(Found::Index),
        [b'P', b'K', 3, 4, ..] => return pytorch::read_zip(source, length).map(Found::Tensors),
        [0x80, 2..=5, ..] => return pytorch::read_legacy(source, length).map(Found::Tensors),
        text if text.starts_with(b"version ") => {
            "it is a Git LFS pointer; fetch the file itself with `git lfs pull`"
        }
        _ if start.get(257..262) == Some(b"ustar") => {
            "it is a tar archive; unpack it, or if the earliest PyTorch wrote it, load and save it \
             again with `torch.save`"
        }
        _ => {
            "it is not a safetensors file, an index of shards or a file of `torch.save`, or its \
             header is above the limit of 16 MiB"
        }
    };
    Err(Fault::new(problem))
}

pub(crate) fn expect_length(length: u64, needed: u64) -> Result<(), Fault> {
    match length >= needed {
        true => Ok(()),
        false => Err(Fault::new(format!(
            "it is cut short, at {length} bytes of at least {needed}; copy or download it again"
        ))),
    }
}

/// The CRC-32 of a part of the file, at whose end it leaves `source`.
pub(crate) fn checksum(source: &mut dyn Source, bytes: Range<u64>) -> io::Result<u32> {
    source.seek(SeekFrom::Start(bytes.start))?;
    let (mut crc, mut left) = (crc32fast::Hasher::new(), bytes.end - bytes.start);
    let mut block = vec![0; left.min(1 << 16) as usize];
    while left > 0 {
        block.truncate(left.min(1 << 16) as usize);
        source.read_exact(&mut block)?;
        crc.update(&block);
        left -= block.len() as u64;
    }
    Ok(crc.finalize())
}
