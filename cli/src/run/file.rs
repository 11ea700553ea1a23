//! The files that `run` reads and writes.

use std::path::{Path, PathBuf};
use std::{fmt, fs};

use anyhow::{Context as _, Result, ensure};
use tempfile::NamedTempFile;

#[derive(Clone)]
pub struct DataFile {
    pub path: PathBuf,
    /// Whether it is `.bin`, not `.npy`.
    pub is_raw: bool,
}

impl DataFile {
    /// The file with this name, if its ending is one of the two.
    pub fn named(name: &str) -> Option<Self> {
        let lower = name.to_lowercase();
        let is_raw = lower.ends_with(".bin");
        // A shell leaves a `~` after `BINDING=` alone.
        let at_home = || Some(std::env::home_dir()?.join(name.strip_prefix("~/")?));
        let path = at_home().unwrap_or_else(|| name.into());
        (is_raw || lower.ends_with(".npy")).then_some(Self { path, is_raw })
    }
}

impl fmt::Display for DataFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path.display().fmt(f)
    }
}

/// A path that can be written, with its links followed.
#[derive(PartialEq)]
pub struct Destination(PathBuf);

impl Destination {
    /// Leaves nothing behind, so that a run that is interrupted does not either.
    pub fn check(path: &Path) -> Result<Self> {
        let destination = Self(match fs::metadata(path) {
            Ok(existing) => {
                ensure!(!existing.is_dir(), "it is a folder");
                ensure!(existing.is_file(), "it is not an ordinary file");
                ensure!(!existing.permissions().readonly(), "it is read-only");
                path.canonicalize()?
            }
            Err(error) if error.kind() != std::io::ErrorKind::NotFound => return Err(error.into()),
            Err(_) => {
                let folder = Path::new(".").join(path.with_file_name("")).canonicalize();
                let folder = folder.ok().context("its folder does not exist")?;
                folder.join(path.file_name().unwrap_or_default())
            }
        });
        destination.draft()?;
        Ok(destination)
    }

    /// A file beside it, to write and then [`Self::replace`] it with.
    pub fn draft(&self) -> Result<NamedTempFile> {
        let create = |path: &Path| fs::File::create_new(path);
        let draft = tempfile::Builder::new().make_in(self.0.with_file_name(""), create)?;
        if let Ok(existing) = fs::metadata(&self.0) {
            draft.as_file().set_permissions(existing.permissions())?;
        }
        Ok(draft)
    }

    pub fn replace(&self, draft: NamedTempFile) -> Result<()> {
        draft.persist(&self.0).map_err(|failure| failure.error)?;
        Ok(())
    }
}
