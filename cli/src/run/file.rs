//! The files that `run` reads and writes.

use std::path::{Path, PathBuf};
use std::{fmt, fs};

use anyhow::{Context as _, Result, bail, ensure};
use tripod_atomic_file::{AtomicFile, folder_of, follow_links};
use tripod_npy::npz;

#[derive(Clone, PartialEq)]
pub enum Format {
    Npy,
    /// With the array's name, if one was given.
    Npz(Option<String>),
    /// `.bin`: the bytes as the device holds them.
    Raw,
}

#[derive(Clone)]
pub struct DataFile {
    pub path: PathBuf,
    pub format: Format,
}

impl DataFile {
    /// The file with this name, if it ends in `.npy`, `.npz`, `.npz:ARRAY` or `.bin`.
    pub fn named(name: &str) -> Option<Self> {
        // A shell leaves a `~` after `BINDING=` alone.
        let at_home = || Some(std::env::home_dir()?.join(name.strip_prefix("~/")?));
        let (path, array) = npz::split_name(&at_home().unwrap_or_else(|| name.into()));
        let format = match path.to_string_lossy().to_lowercase().rsplit_once('.')?.1 {
            "npy" => Format::Npy,
            "npz" => Format::Npz(array),
            "bin" => Format::Raw,
            _ => return None,
        };
        Some(Self { path, format })
    }

    /// Its bytes. For an archive, they are the `.npy` file of the chosen array.
    pub fn read(&self) -> Result<Vec<u8>> {
        let bytes = fs::read(&self.path).context("cannot read it")?;
        match &self.format {
            Format::Npz(array) => npz::extract(&bytes, array.as_deref(), u64::MAX),
            Format::Raw if bytes.starts_with(tripod_npy::MAGIC) => {
                bail!("it is a .npy file, so its name must end in .npy")
            }
            _ => Ok(bytes),
        }
    }
}

impl fmt::Display for DataFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.format {
            Format::Npz(Some(array)) => write!(f, "{}:{array}", self.path.display()),
            _ => self.path.display().fmt(f),
        }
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
                let path = follow_links(path);
                let folder = folder_of(&path).canonicalize();
                let folder = folder.ok().context("its folder does not exist")?;
                folder.join(path.file_name().unwrap_or_default())
            }
        });
        AtomicFile::create(&destination.0)?;
        Ok(destination)
    }

    /// Writes the new contents to the disk. They replace the file when the result is committed.
    pub fn stage(&self, write: impl FnOnce(&mut AtomicFile) -> Result<()>) -> Result<AtomicFile> {
        let mut file = AtomicFile::create(&self.0)?;
        write(&mut file)?;
        file.sync()?;
        Ok(file)
    }
}
