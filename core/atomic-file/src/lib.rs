//! Replaces a file so that a crash, a power cut or a full disk leaves either the old or the new one.
//! **Internal**: its API changes in any release.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::iter::successors;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

const TEMPORARY_SUFFIX: &str = ".partial";

/// How much of the target's name the temporary file's has. File systems allow 255 bytes in all.
const MAX_NAME_BYTES: usize = 200;

/// As on Linux. Links may form a circle.
const MAX_LINKS: usize = 40;

/// A temporary file beside the target, which [`Self::commit`] renames over it. If it is dropped
/// first, it is deleted and the target is unchanged.
pub struct AtomicFile {
    temporary: BufWriter<NamedTempFile>,
    target: PathBuf,
}

impl AtomicFile {
    /// Follows a link, and keeps an existing file's permissions. A folder, a pipe or a device is
    /// refused.
    pub fn create(path: &Path) -> io::Result<Self> {
        let (target, existing) = (follow_links(path), fs::metadata(path).ok());
        if existing.as_ref().is_some_and(|it| !it.is_file()) {
            return Err(io::Error::other("it is not a regular file"));
        }
        // `File::create_new` gives the usual permissions, where tempfile's own are private.
        let temporary = tempfile::Builder::new()
            .prefix(&temporary_prefix(&target))
            .suffix(TEMPORARY_SUFFIX)
            .make_in(folder_of(&target), |path| File::create_new(path))?;
        if let Some(existing) = existing {
            let file = temporary.as_file();
            file.set_permissions(existing.permissions())?;
        }
        let temporary = BufWriter::new(temporary);
        Ok(Self { temporary, target })
    }

    /// Puts the contents on the disk. [`Self::commit`] does so too; call this to find a full disk
    /// before the first of several files is replaced.
    pub fn sync(&mut self) -> io::Result<()> {
        self.temporary.flush()?;
        self.temporary.get_ref().as_file().sync_all()
    }

    /// Replaces the target.
    pub fn commit(mut self) -> io::Result<()> {
        self.sync()?;
        let temporary = self.temporary.get_mut();
        // On Windows, `persist` would not replace a file that somebody is reading.
        fs::rename(temporary.path(), &self.target)?;
        temporary.disable_cleanup(true);
        // This makes the new name durable. Not every system can sync a folder.
        let _ = File::open(folder_of(&self.target)).and_then(|folder| folder.sync_all());
        Ok(())
    }
}

impl Write for AtomicFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.temporary.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.temporary.flush()
    }
}

/// Removes the temporary files that killed writers of `path` left. No other writer may be running.
pub fn remove_leftovers(path: &Path) {
    let target = follow_links(path);
    let prefix = temporary_prefix(&target);
    let entries = fs::read_dir(folder_of(&target)).into_iter().flatten();
    for entry in entries.flatten() {
        let is_leftover =
            |name: &str| name.starts_with(&prefix) && name.ends_with(TEMPORARY_SUFFIX);
        if entry.file_name().to_str().is_some_and(is_leftover) {
            let _ = fs::remove_file(entry.path());
        }
    }
}

/// The folder that holds `path`, which is `.` for a bare name.
pub fn folder_of(path: &Path) -> &Path {
    let parent = path.parent().filter(|it| !it.as_os_str().is_empty());
    parent.unwrap_or(Path::new("."))
}

/// The file that writing to `path` would make or replace. It need not exist.
pub fn follow_links(path: &Path) -> PathBuf {
    let follow = |link: &PathBuf| Some(folder_of(link).join(fs::read_link(link).ok()?));
    let chain = successors(Some(path.to_owned()), follow);
    chain.take(1 + MAX_LINKS).last().unwrap_or_default()
}

fn temporary_prefix(target: &Path) -> String {
    let name = target.file_name().unwrap_or_default().to_string_lossy();
    format!(".{}.", &name[..name.floor_char_boundary(MAX_NAME_BYTES)])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn start(path: &Path, text: &str) -> AtomicFile {
        let mut file = AtomicFile::create(path).unwrap();
        file.write_all(text.as_bytes()).unwrap();
        file
    }

    #[test]
    fn only_a_commit_changes_the_file_and_nothing_else_is_left() {
        let folder = tempfile::tempdir().unwrap();
        // As long a name as a file system takes.
        let path = folder.path().join("я".repeat(127));
        let state = || {
            let files = fs::read_dir(&folder).unwrap().count();
            (fs::read_to_string(&path).unwrap(), files)
        };
        start(&path, "old").commit().unwrap();
        start(&path, "dropped").sync().unwrap();
        assert_eq!(state(), ("old".into(), 1));
        start(&path, "new").commit().unwrap();
        assert_eq!(state(), ("new".into(), 1));
    }

    #[cfg(unix)]
    #[test]
    fn the_longest_chain_of_links_is_followed_to_its_end() {
        let folder = tempfile::tempdir().unwrap();
        let path = |number: usize| folder.path().join(number.to_string());
        for number in 0..MAX_LINKS {
            std::os::unix::fs::symlink(path(number + 1), path(number)).unwrap();
        }
        assert_eq!(follow_links(&path(0)), path(MAX_LINKS));
    }

    #[cfg(unix)]
    #[test]
    fn a_link_is_followed_and_permissions_are_kept() {
        use std::os::unix::fs::{PermissionsExt as _, symlink};

        let folder = tempfile::tempdir().unwrap();
        let [file, link] = ["file", "link"].map(|name| folder.path().join(name));
        symlink("file", &link).unwrap();
        // The link leads to nothing yet.
        start(&link, "old").commit().unwrap();
        fs::set_permissions(&file, fs::Permissions::from_mode(0o640)).unwrap();
        start(&link, "new").commit().unwrap();
        assert!(link.is_symlink());
        assert_eq!(fs::read_to_string(&file).unwrap(), "new");
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o640);
    }
}
