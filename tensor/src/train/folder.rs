//! The folder that holds a run's checkpoint and metrics.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::metrics::Log;
use super::{Checkpoint, Record};
use crate::safetensors::Contents;
use crate::{Error, Result};

pub(super) struct Folder {
    pub(super) log: Log,
    pub(super) checkpoint: PathBuf,
    /// The step that the checkpoint holds.
    pub(super) saved_step: Option<u64>,
}

impl Folder {
    /// Locks the folder, and returns the checkpoint to resume from.
    pub(super) fn open(path: &Path, resume: bool) -> Result<(Self, Option<Checkpoint>)> {
        fs::create_dir_all(path).map_err(|reason| Error::write(path, reason))?;
        let log = Log::open(path.join(Record::FILE_NAME))?;
        let checkpoint = path.join(Checkpoint::FILE_NAME);
        tripod_atomic_file::remove_leftovers(&checkpoint);
        let exists = checkpoint.try_exists();
        let saved = match exists.map_err(|reason| Error::read(&checkpoint, reason))? {
            false => None,
            true if resume => Some(Checkpoint::open(&checkpoint)?),
            true => {
                let reason = "it holds an earlier run; resume that, or choose another folder";
                let reason = io::Error::new(io::ErrorKind::AlreadyExists, reason);
                return Err(Error::write(&checkpoint, reason));
            }
        };
        let saved_step = saved.as_ref().map(Checkpoint::step);
        Ok((
            Self {
                log,
                checkpoint,
                saved_step,
            },
            saved,
        ))
    }

    pub(super) fn save(&mut self, step: u64, contents: Contents) -> Result<()> {
        self.log.sync()?;
        contents.save(&self.checkpoint)?;
        self.saved_step = Some(step);
        Ok(())
    }
}
