//! Meshes with their colours.

use std::path::Path;

use anyhow::Result;
use image::Rgb;
use tripod_examples::console;
use tripod_renderer::obj::{self, Model};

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
