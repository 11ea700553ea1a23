//! One model's folder in the cache, laid out as `huggingface_hub` does it.
//!
//! ```text
//! models--OWNER--NAME/refs/REVISION          holds the commit of a branch or a tag
//!                     blobs/HASH             a file's contents
//!                     snapshots/COMMIT/FILE  a link to its blob
//!                     .no_exist/COMMIT/FILE  empty: that commit has no such file
//! .locks/models--OWNER--NAME/HASH.lock       is locked during the download
//! ```

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use tripod_atomic_file::{AtomicFile, folder_of};
use tripod_examples::console::note;
use tripod_examples::files;

use super::is_commit;

pub struct Repository {
    pub folder: PathBuf,
    locks: PathBuf,
}

impl Repository {
    pub fn new(cache: &Path, id: &str) -> Self {
        let name = format!("models--{}", id.replace('/', "--"));
        Self {
            folder: cache.join(&name),
            locks: cache.join(".locks").join(name),
        }
    }

    pub fn reference(&self, revision: &str) -> PathBuf {
        self.folder.join("refs").join(revision)
    }

    pub fn snapshot(&self, commit: &str) -> PathBuf {
        self.folder.join("snapshots").join(commit)
    }

    pub fn blob(&self, name: &str) -> PathBuf {
        self.folder.join("blobs").join(name)
    }

    fn absence(&self, commit: &str, file: &str) -> PathBuf {
        self.folder.join(".no_exist").join(commit).join(file)
    }

    pub fn commit_of(&self, revision: &str) -> Option<String> {
        let commit = fs::read_to_string(self.reference(revision)).ok()?;
        Some(commit.trim().to_owned()).filter(|it| is_commit(it))
    }

    pub fn set_commit_of(&self, revision: &str, commit: &str) -> Result<()> {
        let path = self.reference(revision);
        make_folder_of(&path)?;
        files::write(&path, commit)
    }

    pub fn lacks(&self, commit: &str, file: &str) -> bool {
        self.absence(commit, file).is_file()
    }

    /// If this cannot be written, the hub is just asked again.
    pub fn set_lacks(&self, commit: &str, file: &str) {
        let path = self.absence(commit, file);
        if make_folder_of(&path).is_ok() {
            let _ = File::create(path);
        }
    }

    /// Waits for whoever else is downloading this blob. Dropping the file ends the lock.
    pub fn lock(&self, blob: &str) -> Result<File> {
        let path = self.locks.join(format!("{blob}.lock"));
        make_folder_of(&path)?;
        let file = File::create(&path).with_context(|| unwritable(&path))?;
        // Some network file systems have no locks. There the hash catches a clash.
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            note("waiting for another program that is downloading the same file");
            file.lock().with_context(|| unwritable(&path))?;
        }
        Ok(file)
    }

    /// Makes a blob a file of a snapshot: by a relative link, or as the file system allows.
    pub fn link(&self, blob: &str, commit: &str, file: &str) -> Result<()> {
        let (path, source) = (self.snapshot(commit).join(file), self.blob(blob));
        make_folder_of(&path)?;
        // A link whose blob was deleted.
        let _ = fs::remove_file(&path);
        let up = "../".repeat(commit.split('/').count() + file.split('/').count());
        let copy = |_| {
            let mut copy = AtomicFile::create(&path)?;
            io::copy(&mut File::open(&source)?, &mut copy)?;
            copy.commit()
        };
        symlink(&format!("{up}blobs/{blob}"), &path)
            .or_else(|_| fs::hard_link(&source, &path))
            .or_else(copy)
            .with_context(|| unwritable(&path))
    }
}

#[cfg(unix)]
fn symlink(target: &str, link: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, link)
}

/// Windows gives symbolic links to few users.
#[cfg(not(unix))]
fn symlink(_: &str, _: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub fn make_folder_of(path: &Path) -> Result<()> {
    fs::create_dir_all(folder_of(path)).with_context(|| unwritable(path))
}

pub fn unwritable(path: &Path) -> String {
    format!("cannot write {}", path.display())
}
