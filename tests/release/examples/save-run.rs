//! `save-run FOLDER` writes a new release's checkpoint, and the metrics of an unbroken run.

use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

use tripod_release::{LAST_STEP, SAVED_STEP, train};
use tripod_tensor::train::Record;

fn main() -> Result<(), Box<dyn Error>> {
    let folder = PathBuf::from(env::args_os().nth(1).ok_or("usage: save-run FOLDER")?);
    let unbroken = tempfile::tempdir()?;
    train(&folder, 1, SAVED_STEP)?;
    train(unbroken.path(), 1, LAST_STEP)?;
    let metrics = unbroken.path().join(Record::FILE_NAME);
    fs::copy(metrics, folder.join("unbroken.jsonl"))?;
    Ok(())
}
