//! Reads dlib's model files, which have no magic number, no alignment and no checksum.

mod fields;
mod network;

use std::fs::File;
use std::io::{ErrorKind, Read as _};
use std::path::Path;

use anyhow::{Context as _, Result, bail, ensure};

pub(crate) use fields::Fields;
pub(crate) use network::{Conv, NetworkFile};

/// About three times the largest of the three models.
const MAX_BYTES: u64 = 64 << 20;

const WHERE_TO_GET_IT: &str = "The model is in the Python package face_recognition_models 0.3.0: run \
    `pip install --target DIR face_recognition_models`, and give the folder \
    DIR/face_recognition_models/models as --models";

/// Parses the whole of the file `name` in `folder`, which should hold `what`.
pub(crate) fn read<T>(
    folder: &Path,
    name: &str,
    what: &str,
    parse: impl FnOnce(&mut Fields) -> Result<T>,
) -> Result<T> {
    let path = folder.join(name);
    let shown = path.display();
    let mut bytes = Vec::new();
    match File::open(&path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes)) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            bail!("{shown} is missing. {WHERE_TO_GET_IT}")
        }
        other => other.with_context(|| format!("cannot read {shown}"))?,
    };

    let parse_all = || {
        ensure!(
            !bytes.starts_with(b"BZh"),
            "it is compressed, and bunzip2 unpacks it"
        );
        ensure!(
            bytes.len() as u64 <= MAX_BYTES,
            "it is larger than {} MiB",
            MAX_BYTES >> 20
        );
        let mut fields = Fields::new(&bytes);
        let model = parse(&mut fields)?;
        fields.finish()?;
        Ok(model)
    };
    // A device that fails while weights are uploaded is no fault of the file.
    parse_all().or_else(|error| match error.is::<tripod_tensor::Error>() {
        true => Err(error),
        false => bail!("{shown} is not dlib's {what}: {error}. {WHERE_TO_GET_IT}"),
    })
}
