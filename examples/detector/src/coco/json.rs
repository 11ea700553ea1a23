//! Reads a JSON file, and shows the place of a mistake.

use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use serde::de::DeserializeOwned;
use tripod_examples::files;

/// COCO's own largest file is under 500 MiB.
const MAX_BYTES: u64 = 2 << 30;

pub struct Document<'a> {
    path: &'a Path,
    text: String,
}

impl<'a> Document<'a> {
    pub fn read(path: &'a Path) -> Result<Self> {
        let text = files::read_text(path, MAX_BYTES)?;
        ensure!(!text.trim().is_empty(), "{} is empty", path.display());
        Ok(Self { path, text })
    }

    pub fn is_list(&self) -> bool {
        self.text.trim_start().starts_with('[')
    }

    /// The error quotes the text, because such a file is often one line of megabytes.
    pub fn parse<T: DeserializeOwned>(&self, what: &str) -> Result<T> {
        serde_json::from_str(&self.text).map_err(|error| {
            let line = self.text.lines().nth(error.line().saturating_sub(1));
            let (line, column) = (line.unwrap_or_default(), error.column());
            let start = line.floor_char_boundary(column.saturating_sub(40));
            let near = line[start..line.ceil_char_boundary(column + 20)].trim();
            anyhow!(
                "cannot read {} as {what}: {error}, near `{near}`",
                self.path.display()
            )
        })
    }
}
