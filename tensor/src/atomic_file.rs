//! Replaces a file so that a crash, a power cut or a full disk leaves either the old or the new one.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use crate::{Error, Result};

const DRAFT_SUFFIX: &str = ".partial";

/// The file at `path` changes only once `contents` has succeeded and all of it is on the disk. A
/// link is followed, and permissions are kept.
pub(crate) fn write(
    path: &Path,
    contents: impl FnOnce(&mut dyn Write) -> Result<()>,
) -> Result<()> {
    let failed = |reason| Error::write(path, reason);
    let (path, existing) = (&followed(path), fs::metadata(path).ok());
    if existing.as_ref().is_some_and(|it| !it.is_file()) {
        return Err(failed(io::Error::other("it is not a regular file")));
    }
    let folder = folder_of(path);
    // `File::create_new` gives the usual permissions, where a temporary file is private.
    let mut draft = tempfile::Builder::new()
        .prefix(&draft_prefix(path))
        .suffix(DRAFT_SUFFIX)
        .make_in(folder, |draft| File::create_new(draft))
        .map_err(failed)?;
    if let Some(existing) = existing {
        draft
            .as_file()
            .set_permissions(existing.permissions())
            .map_err(failed)?;
    }
    let mut writer = BufWriter::new(draft.as_file());
    contents(&mut writer)?;
    writer.flush().map_err(failed)?;
    drop(writer);
    draft.as_file().sync_all().map_err(failed)?;
    // On Windows, `persist` would not replace a file that somebody is reading.
    fs::rename(&draft, path).map_err(failed)?;
    draft.disable_cleanup(true);
    // This makes the new name durable. Not every system can sync a folder.
    let _ = File::open(folder).and_then(|folder| folder.sync_all());
    Ok(())
}

/// Removes what killed writers of `path` left behind. No other writer may be running.
pub(crate) fn remove_drafts(path: &Path) {
    let path = &followed(path);
    let prefix = draft_prefix(path);
    for entry in fs::read_dir(folder_of(path))
        .into_iter()
        .flatten()
        .flatten()
    {
        let name = entry.file_name().into_encoded_bytes();
        if name.starts_with(prefix.as_encoded_bytes()) && name.ends_with(DRAFT_SUFFIX.as_bytes()) {
            let _ = fs::remove_file(entry.path());
        }
    }
}

fn followed(path: &Path) -> PathBuf {
    fs::canonicalize(path).unwrap_or_else(|_| path.to_owned())
}

fn draft_prefix(path: &Path) -> OsString {
    OsString::from_iter([
        ".".as_ref(),
        path.file_name().unwrap_or_default(),
        ".".as_ref(),
    ])
}

fn folder_of(path: &Path) -> &Path {
    let parent = path.parent().filter(|it| !it.as_os_str().is_empty());
    parent.unwrap_or(Path::new("."))
}
