//! Text as editors save it, and files that are written whole or not at all.

use std::fs::{self, File};
use std::io::{Read as _, Write as _};
use std::path::Path;

use anyhow::{Context as _, Result, ensure};
use tripod_atomic_file::{AtomicFile, folder_of};

use crate::{console, text};

/// Reads text in any encoding, as [`text::decode`] does, and prints its remark. It refuses more than
/// `limit` bytes.
pub fn read_text(path: &Path, limit: u64) -> Result<String> {
    read_related_text(path, limit, &mut None)
}

/// The same for files that refer to each other's names. `encoding` keeps the first guess for the
/// later ones, since a few words are not always guessed alike.
pub fn read_related_text(
    path: &Path,
    limit: u64,
    encoding: &mut Option<&'static text::Encoding>,
) -> Result<String> {
    let mut read = || -> Result<String> {
        let file = File::open(path)?;
        let too_large = || format!("it is larger than the limit of {} MiB", limit >> 20);
        ensure!(file.metadata()?.len() <= limit, too_large());
        // A pipe does not tell its length.
        let mut bytes = Vec::new();
        file.take(limit.saturating_add(1)).read_to_end(&mut bytes)?;
        ensure!(bytes.len() as u64 <= limit, too_large());
        let guessed = text::guess(&bytes);
        let named = guessed.and(*encoding);
        *encoding = encoding.or(guessed);
        let (text, remark) = text::decode(path, &bytes, named, "save it as UTF-8");
        remark.into_iter().for_each(console::note);
        Ok(text.into_owned())
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

/// Replaces the file in one step, so that nobody ever sees a part of it. A link is followed, and
/// permissions are kept.
pub fn write(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    let write = || -> Result<()> {
        if is_special(path) {
            return Ok(fs::write(path, bytes)?);
        }
        let mut file = AtomicFile::create(path)?;
        file.write_all(bytes.as_ref())?;
        Ok(file.commit()?)
    };
    check_output(path, &[])?;
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// A pipe or a device, such as `/dev/stdout`, which must not be replaced.
fn is_special(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|it| !it.is_file())
}

/// Whether both exist and are one file.
pub fn is_same(a: &Path, b: &Path) -> bool {
    matches!((fs::canonicalize(a), fs::canonicalize(b)), (Ok(a), Ok(b)) if a == b)
}

/// Checks an output's name before any time is spent: its folder can be written, and it ends in one of
/// `extensions`, if any are given.
pub fn check_output(path: &Path, extensions: &[&str]) -> Result<()> {
    let name = path.display();
    ensure!(
        extensions.is_empty() || extensions.contains(&&*extension(path)),
        "cannot write {name}: its name must end in .{}",
        extensions.join(" or .")
    );
    ensure!(!path.is_dir(), "cannot write {name}: it is a folder");
    ensure!(
        folder_of(path).is_dir(),
        "cannot write {name}: its folder does not exist"
    );
    if !is_special(path) {
        AtomicFile::create(path).with_context(|| format!("cannot write {name}"))?;
    }
    Ok(())
}

/// Makes a folder and its parents, unless they are there, and checks that it can be written.
pub fn create_folder(path: &Path) -> Result<()> {
    let name = path.display();
    fs::create_dir_all(path).with_context(|| format!("cannot make the folder {name}"))?;
    AtomicFile::create(&path.join("write-test"))
        .with_context(|| format!("cannot write in the folder {name}"))?;
    Ok(())
}

/// In lower case, and empty if there is none.
pub fn extension(path: &Path) -> String {
    let extension = path.extension().unwrap_or_default();
    extension.to_string_lossy().to_lowercase()
}
