//! One line of JSON for each step.

use std::collections::BTreeMap;
use std::fs::{File, TryLockError};
use std::io::{self, BufRead as _, BufReader, Seek as _, SeekFrom, Write as _};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Deserializer, Serialize};
use tripod_atomic_file::AtomicFile;

use crate::{Error, Result};

/// What one step gave. It is also one line of `metrics.jsonl`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Record {
    /// The number of steps finished, this one included.
    pub step: u64,
    /// How many passes over the data they made, as a fraction.
    pub epoch: f64,
    /// The learning rate of the optimiser's first group.
    pub lr: f64,
    /// The sum that was minimised, before the update. With several ranks, it is their mean.
    pub loss: f64,
    /// Its parts, if they have names.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub losses: BTreeMap<String, f64>,
    /// The norm of all gradients before clipping, if they are clipped and finite.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gradient_norm: Option<f64>,
    /// The factor on the loss in the backward pass, if it is scaled.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub loss_scale: Option<f64>,
    /// Whether the scaled gradients overflowed, so that no weight changed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub skipped: bool,
    /// The scores, if an evaluation followed the step. JSON has `null` for one that is not finite.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[serde(deserialize_with = "null_as_nan")]
    pub evaluation: BTreeMap<String, f64>,
    /// How long the step took, with its evaluation.
    pub seconds: f64,
}

fn null_as_nan<'de, D: Deserializer<'de>>(json: D) -> Result<BTreeMap<String, f64>, D::Error> {
    let scores = BTreeMap::<String, Option<f64>>::deserialize(json)?.into_iter();
    Ok(scores
        .map(|(name, it)| (name, it.unwrap_or(f64::NAN)))
        .collect())
}

impl Record {
    /// What a [`super::Trainer`] calls the metrics file in its folder.
    pub const FILE_NAME: &str = "metrics.jsonl";

    /// Reads a metrics file, which a run may still be writing. An unfinished last line is left out.
    pub fn read_all(path: impl AsRef<Path>) -> Result<Vec<Self>> {
        let path = path.as_ref();
        let file = File::open(path).map_err(|reason| Error::read(path, reason))?;
        let mut records = Vec::new();
        for (index, line) in lines(&file).enumerate() {
            let line = line.map_err(|reason| Error::read(path, reason))?;
            match serde_json::from_slice(&line) {
                Ok(record) => records.push(record),
                Err(_) if !line.ends_with(b"\n") || line.trim_ascii().is_empty() => {}
                Err(error) => {
                    let problem = format!("line {} is not a step's record: {error}", index + 1);
                    return Err(Error::bad_file(path, problem));
                }
            }
        }
        Ok(records)
    }
}

/// The file's lines, each with its line end, if it has one.
fn lines(file: &File) -> impl Iterator<Item = io::Result<Vec<u8>>> {
    let mut reader = BufReader::new(file);
    std::iter::from_fn(move || {
        let mut line = Vec::new();
        let read = reader.read_until(b'\n', &mut line);
        read.map(|length| (length > 0).then_some(line)).transpose()
    })
}

/// Opens a file for one writer and any number of readers.
fn open_exclusive(path: &Path) -> Result<File, TryLockError> {
    let mut options = File::options();
    // Not `append`, with which Windows refuses to shorten a file.
    options.read(true).write(true).create(true).truncate(false);
    // A lock on Windows would keep readers out too.
    #[cfg(windows)]
    {
        use std::os::windows::fs::OpenOptionsExt as _;
        const FILE_SHARE_READ: u32 = 1;
        const ERROR_SHARING_VIOLATION: i32 = 32;
        let file = options.share_mode(FILE_SHARE_READ).open(path);
        file.map_err(|error| match error.raw_os_error() {
            Some(ERROR_SHARING_VIOLATION) => TryLockError::WouldBlock,
            _ => TryLockError::Error(error),
        })
    }
    #[cfg(not(windows))]
    {
        let file = options.open(path).map_err(TryLockError::Error)?;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => Err(TryLockError::WouldBlock),
            // A file system without locks is no reason not to train.
            _ => Ok(file),
        }
    }
}

/// The metrics file of a run. It is locked, which keeps a second run out of the folder.
pub(super) struct Log {
    file: File,
    path: PathBuf,
}

impl Log {
    pub(super) fn open(path: PathBuf) -> Result<Self> {
        let file = open_exclusive(&path).map_err(|failure| match failure {
            TryLockError::Error(reason) => reason,
            TryLockError::WouldBlock => io::Error::other(
                "another run is using this folder; stop it, or choose another folder",
            ),
        });
        let file = file.map_err(|reason| Error::write(&path, reason))?;
        Ok(Self { file, path })
    }

    /// Copies what it holds, if anything, to the first of `metrics.1.jsonl` and so on that is free.
    pub(super) fn keep_a_copy(&self) -> Result<Option<PathBuf>> {
        let unreadable = |reason| Error::read(&self.path, reason);
        if self.file.metadata().map_err(unreadable)?.len() == 0 {
            return Ok(None);
        }
        let mut names = (1u64..).map(|it| self.path.with_extension(format!("{it}.jsonl")));
        let copy = names
            .find(|it| it.symlink_metadata().is_err())
            .unwrap_or_default();
        let write = || {
            let mut out = AtomicFile::create(&copy)?;
            io::copy(&mut &self.file, &mut out)?;
            (&self.file).rewind()?;
            out.commit()
        };
        write().map_err(|reason| Error::write(&copy, reason))?;
        Ok(Some(copy))
    }

    /// Drops a torn line, and the steps after `step`, which will be taken again.
    pub(super) fn rewind(&self, step: u64) -> Result<()> {
        let mut kept = 0;
        for line in lines(&self.file) {
            let line = line.map_err(|reason| Error::read(&self.path, reason))?;
            let record = serde_json::from_slice::<Record>(&line);
            if step == 0 || !line.ends_with(b"\n") || record.is_ok_and(|it| it.step > step) {
                break;
            }
            kept += line.len() as u64;
        }
        self.written(self.file.set_len(kept))?;
        self.written((&self.file).seek(SeekFrom::Start(kept)).map(drop))
    }

    pub(super) fn append(&self, record: &Record) -> Result<()> {
        let line = serde_json::to_string(record).map_err(io::Error::other);
        self.written(line.and_then(|line| (&self.file).write_all((line + "\n").as_bytes())))
    }

    /// Must be called before a checkpoint is written, so that a power cut cannot leave a gap in the
    /// lines before it.
    pub(super) fn sync(&self) -> Result<()> {
        self.written(self.file.sync_data())
    }

    fn written(&self, outcome: io::Result<()>) -> Result<()> {
        outcome.map_err(|reason| Error::write(&self.path, reason))
    }
}

impl Drop for Log {
    fn drop(&mut self) {
        // Closing is not enough while a child process that is just starting shares the file.
        let _ = self.file.unlock();
    }
}
