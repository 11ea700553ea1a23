//! Finds a file by a name that was written on another machine.

use std::fs;
use std::path::{Path, PathBuf};

/// How many of a path's last parts are tried under the folder.
const MAX_PARTS: usize = 8;

/// The name may be in quotes, have backslashes or the wrong case, and start with folders that only
/// its author had. So `C:\Users\me\Maps\a.PNG` is also looked for as `maps/a.png` and `a.png`.
///
/// Only a regular file counts, since reading a pipe or a device may never end.
pub fn find(folder: &Path, name: &str) -> Option<PathBuf> {
    let name = name.trim_matches('"').replace('\\', "/");
    // On Windows that would be another machine's share, which a model may not make us call.
    if !name.starts_with("//") && folder.join(&name).is_file() {
        return Some(folder.join(name));
    }
    let parts = Vec::from_iter(name.split('/').filter(|it| !it.is_empty()));
    (parts.len().saturating_sub(MAX_PARTS)..parts.len()).find_map(|first| {
        let path = parts[first..]
            .iter()
            .try_fold(folder.to_owned(), |path, part| child(&path, part));
        path.filter(|it| it.is_file())
    })
}

fn child(folder: &Path, name: &str) -> Option<PathBuf> {
    if folder.join(name).exists() {
        return Some(folder.join(name));
    }
    let (entries, name) = (fs::read_dir(folder.join(".")).ok()?, name.to_lowercase());
    let names = entries.flatten().map(|it| it.file_name());
    let found = names
        .filter(|it| it.to_string_lossy().to_lowercase() == name)
        .min()?;
    Some(folder.join(found))
}
