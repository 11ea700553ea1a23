//! `.npz` files: ZIP archives of `.npy` files, as `numpy.savez` and `numpy.savez_compressed` write.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail, ensure};
use flate2::bufread::DeflateDecoder;
use rawzip::{CompressionMethod, ZipArchive};

/// What an archive starts with.
pub const MAGIC: &[u8] = b"PK\x03\x04";

const DAMAGED: &str = "it is not a whole .npz archive";

/// How many names an error lists.
const MAX_LISTED: usize = 20;

/// Splits `data.npz:x` into the file and the array's name. Any other path has no name.
pub fn split_name(path: &Path) -> (PathBuf, Option<String>) {
    let split = || {
        let text = path.to_str().filter(|_| !path.exists())?;
        let end = text.to_ascii_lowercase().rfind(".npz:")? + ".npz".len();
        Some((text[..end].into(), Some(text[end + 1..].to_owned())))
    };
    split().unwrap_or_else(|| (path.to_owned(), None))
}

/// The `.npy` file of the array with this name, or of the only array if no name is given.
pub fn extract(file: &[u8], name: Option<&str>, max_bytes: u64) -> Result<Vec<u8>> {
    ensure!(
        !file.starts_with(crate::MAGIC),
        "it is a .npy file, not a .npz archive of named arrays"
    );
    let archive = ZipArchive::from_slice(file).context(DAMAGED)?;
    let mut arrays = Vec::new();
    for record in archive.entries() {
        let record = record.context(DAMAGED)?;
        let path = record.file_path();
        if let Some(stem) = path.as_bytes().strip_suffix(b".npy") {
            arrays.push((String::from_utf8_lossy(stem).into_owned(), record));
        }
    }
    let names = Vec::from_iter(arrays.iter().map(|it| it.0.as_str()));
    let (name, record) = &arrays[choose(&names, name)?];

    let size = record.uncompressed_size_hint();
    ensure!(
        size <= max_bytes,
        "its array `{name}` is larger than the limit of {} GiB",
        max_bytes >> 30
    );
    let entry = archive.get_entry(record.wayfinder()).context(DAMAGED)?;
    let data: Box<dyn Read> = match record.compression_method() {
        CompressionMethod::STORE => Box::new(entry.data()),
        CompressionMethod::DEFLATE => Box::new(DeflateDecoder::new(entry.data())),
        method => bail!("it is compressed with {method}; use `numpy.savez_compressed`"),
    };
    // The vector grows with the data, not with the size that the archive states.
    let mut bytes = Vec::new();
    let mut checked = entry.verifying_reader(data).take(size.saturating_add(1));
    match checked.read_to_end(&mut bytes) {
        Ok(_) => Ok(bytes),
        Err(error) if error.kind() == io::ErrorKind::OutOfMemory => {
            bail!("the host cannot allocate {size} bytes for its array `{name}`")
        }
        Err(error) => Err(error).with_context(|| format!("its array `{name}` is damaged")),
    }
}

/// The index of `wanted` in `names`.
fn choose(names: &[&str], wanted: Option<&str>) -> Result<usize> {
    let quoted = names.iter().take(MAX_LISTED).map(|it| format!("`{it}`"));
    let more = names.get(MAX_LISTED).map(|_| "...".to_owned());
    let list = Vec::from_iter(quoted.chain(more)).join(", ");
    match (names, wanted) {
        ([], _) => bail!("it is an archive with no NumPy array in it"),
        ([_], None) => Ok(0),
        ([first, ..], None) => bail!(
            "it holds {} arrays ({list}); name one after a colon, as in FILE.npz:{first}",
            names.len()
        ),
        // NumPy too takes the last of two with one name.
        (_, Some(wanted)) => (names.iter().rposition(|&name| name == wanted))
            .with_context(|| format!("it has no array `{wanted}`; it holds {list}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_changed_byte_gives_the_same_array_or_an_error() {
        let whole = include_bytes!("../samples/two.npz");
        let array = extract(whole, Some("x"), u64::MAX).unwrap();
        assert!(extract(whole, Some("x"), array.len() as u64 - 1).is_err());
        for at in 0..whole.len() {
            for byte in [0, 1, 0xff] {
                let mut file = *whole;
                file[at] = byte;
                if let Ok(found) = extract(&file, Some("x"), u64::MAX) {
                    assert_eq!(found, array, "byte {at} set to {byte}");
                }
            }
        }
    }
}
