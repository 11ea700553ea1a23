//! Meshes with their colours.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use image::Rgb;
use tripod_examples::{console, files};

use crate::obj::{self, Model};

/// Of a face that has no colour of its own.
pub const PLAIN: Rgb<u8> = Rgb([0xf2, 0xb1, 0x34]);

/// Reads it, and prints what is missing.
pub fn read(path: &Path) -> Result<Model> {
    let model = obj::read_model(path)?;
    for warning in &model.warnings {
        console::note(format_args!("warning: {warning}"));
    }
    Ok(model)
}

/// Refuses to write over one of the `parts` of an input, such as its texture.
pub fn ensure_spared(parts: &[PathBuf], whose: &str, output: &Path) -> Result<()> {
    ensure!(
        !parts.iter().any(|it| files::is_same(it, output)),
        "the result would replace {}, which is part of the {whose}; choose another --out",
        output.display()
    );
    Ok(())
}
