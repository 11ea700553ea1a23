//! The people whom `match` can name.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use tripod_examples::{files, picture};

use super::finder::Finder;
use crate::{Encoding, distance};

/// Never empty. A person may have several encodings.
pub struct Known(Vec<(String, Encoding)>);

impl Known {
    /// Encodes each `NAME.jpg` in `folder`, and each picture in a folder `NAME` there.
    pub fn load(folder: &Path, finder: &Finder) -> Result<Self> {
        let mut names = BTreeMap::new();
        for entry in entries(folder)? {
            let (name, paths) = match entry.is_dir() {
                true => (entry.file_name(), entries(&entry)?),
                false => (entry.file_stem(), vec![entry.clone()]),
            };
            let name = name.unwrap_or_default().to_string_lossy();
            for path in paths {
                if picture::INPUT_EXTENSIONS.contains(&&*files::extension(&path)) {
                    names.insert(path, name.to_string());
                } else {
                    let (shown, formats) = (path.display(), picture::FORMATS);
                    finder.note(&format!("warning: {shown} is left out: not a {formats}"));
                }
            }
        }

        let (mut known, mut read) = (Vec::new(), 0);
        let paths: Vec<PathBuf> = names.keys().cloned().collect();
        finder.for_each(&paths, |path, _, faces| {
            let (shown, name) = (path.display(), &names[path]);
            match faces.len() {
                0 => finder.note(&format!("warning: {shown} is left out: it shows no face")),
                1 => {}
                count => finder.note(&format!(
                    "warning: {shown} shows {count} faces, and the largest is taken for {name}"
                )),
            }
            let largest = faces.iter().max_by_key(|it| it.detection.bounds.area());
            known.extend(largest.map(|face| (name.clone(), face.encoding)));
            read += 1;
            Ok(())
        })?;

        let folder = folder.display();
        // Otherwise the person in a picture that failed would be reported as unknown.
        ensure!(
            read == paths.len(),
            "mend or remove the pictures in {folder} that failed"
        );
        ensure!(
            !known.is_empty(),
            "{folder} shows no face: put a picture of each person there, as NAME.jpg or NAME.png"
        );
        Ok(Self(known))
    }

    /// The name and distance of the nearest face.
    pub fn nearest(&self, encoding: &Encoding) -> (&str, f32) {
        let distances = (self.0.iter()).map(|(name, known)| (&**name, distance(known, encoding)));
        let nearest = distances.min_by(|a, b| a.1.total_cmp(&b.1));
        nearest.unwrap_or(("", f32::INFINITY))
    }
}

/// Without hidden ones, such as the `._NAME.jpg` that macOS leaves.
fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let entries =
        entries.with_context(|| format!("cannot read the folder {}", folder.display()))?;
    // Hidden files and this program's own drawings are not pictures of known people.
    let is_wanted = |name: &str| !name.starts_with('.') && !name.contains(".faces");
    let visible = (entries.iter()).filter(|it| is_wanted(&it.file_name().to_string_lossy()));
    Ok(visible.map(fs::DirEntry::path).collect())
}
