//! IDX files, which is how MNIST and its relatives are published.

use std::fs::File;
use std::io::{BufRead as _, BufReader, Read};
use std::path::Path;

use anyhow::{Context as _, Result, bail, ensure};
use flate2::bufread::MultiGzDecoder;

/// A header that claims more is refused before anything else is read.
const MAX_BYTES: usize = 1 << 31;

/// An array from an IDX file. It stays as compact as the file, and is converted as it is read.
#[derive(Debug)]
pub struct Idx {
    shape: Vec<usize>,
    bytes: Vec<u8>,
    value_size: usize,
    decode: fn(&[u8]) -> f32,
}

impl Idx {
    /// Reads a file of any of IDX's six types, gzipped or not, whatever its name ends in.
    pub fn open(path: &Path) -> Result<Self> {
        let read = || Self::read(File::open(path)?);
        read().with_context(|| format!("cannot read {} as an IDX file", path.display()))
    }

    /// The sizes of its dimensions, of which there is at least one.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// All values, with the last dimension varying fastest.
    pub fn values(&self) -> impl ExactSizeIterator<Item = f32> + '_ {
        self.bytes.chunks_exact(self.value_size).map(self.decode)
    }

    /// The values at one index of the first dimension, such as one image. None if it is out of range.
    pub fn item(&self, index: usize) -> Option<impl ExactSizeIterator<Item = f32> + '_> {
        (index < self.shape[0]).then(|| {
            let size = self.bytes.len() / self.shape[0];
            let item = &self.bytes[index * size..][..size];
            item.chunks_exact(self.value_size).map(self.decode)
        })
    }

    /// As [`Self::open`], from any reader.
    pub fn read(file: impl Read) -> Result<Self> {
        let mut file = BufReader::new(file);
        match file.fill_buf()?.starts_with(&[0x1f, 0x8b]) {
            true => Self::parse(MultiGzDecoder::new(file)),
            false => Self::parse(file),
        }
    }

    fn parse(mut file: impl Read) -> Result<Self> {
        let mut word = || {
            let mut word = [0; 4];
            let read = file.read_exact(&mut word);
            read.map(|()| word).context("its header is cut short")
        };
        let [0, 0, code, rank @ 1..=255] = word()? else {
            bail!("it does not start with IDX's magic number");
        };
        let (value_size, decode): (usize, fn(&[u8]) -> f32) = match code {
            0x08 => (1, |it| it[0].into()),
            0x09 => (1, |it| it[0].cast_signed().into()),
            0x0b => (2, |it| i16::from_be_bytes(array(it)).into()),
            0x0c => (4, |it| i32::from_be_bytes(array(it)) as f32),
            0x0d => (4, |it| f32::from_be_bytes(array(it))),
            0x0e => (8, |it| f64::from_be_bytes(array(it)) as f32),
            _ => bail!("its type, {code:#04x}, is not one of IDX's"),
        };
        let shape = (0..rank).map(|_| Ok(u32::from_be_bytes(word()?) as usize));
        let shape = shape.collect::<Result<Vec<_>>>()?;

        // Counting an empty dimension as 1 keeps every product of the sizes within the limit.
        let span = |bytes: usize, &size: &usize| bytes.saturating_mul(size.max(1));
        ensure!(
            shape.iter().fold(value_size, span) <= MAX_BYTES,
            "its shape, {shape:?}, is above the limit of 2 GiB"
        );
        let wanted = value_size * shape.iter().product::<usize>();

        // The vector grows with what the file holds, not with what its header claims.
        let mut bytes = Vec::new();
        file.take(wanted as u64 + 1).read_to_end(&mut bytes)?;
        let held = bytes.len();
        ensure!(
            held >= wanted,
            "it is cut short: the shape {shape:?} needs {wanted} bytes, and it has {held}"
        );
        ensure!(held == wanted, "it holds more than its shape, {shape:?}");
        Ok(Self {
            shape,
            bytes,
            value_size,
            decode,
        })
    }
}

fn array<const N: usize>(bytes: &[u8]) -> [u8; N] {
    std::array::from_fn(|at| bytes[at])
}

#[cfg(test)]
mod tests {
    use std::io::Write as _;

    use flate2::write::GzEncoder;

    use super::*;

    fn file(code: u8, shape: &[u32], data: &[u8]) -> Vec<u8> {
        let mut bytes = vec![0, 0, code, shape.len() as u8];
        bytes.extend(shape.iter().flat_map(|size| size.to_be_bytes()));
        [&bytes, data].concat()
    }

    fn gzip(bytes: &[u8]) -> Vec<u8> {
        let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(bytes).unwrap();
        encoder.finish().unwrap()
    }

    #[test]
    fn reads_items_gzipped_or_not() {
        let plain = file(0x08, &[3, 2], &[0, 1, 2, 3, 254, 255]);
        for bytes in [gzip(&plain), plain] {
            let idx = Idx::read(&bytes[..]).unwrap();
            assert_eq!(idx.shape(), [3, 2]);
            assert_eq!(Vec::from_iter(idx.item(2).unwrap()), [254.0, 255.0]);
            assert!(idx.item(3).is_none());
        }
    }

    #[test]
    fn reads_every_type() {
        for (code, data) in [
            (0x09, &(-3i8).to_be_bytes()[..]),
            (0x0b, &(-3i16).to_be_bytes()),
            (0x0c, &(-3i32).to_be_bytes()),
            (0x0d, &(-3f32).to_be_bytes()),
            (0x0e, &(-3f64).to_be_bytes()),
        ] {
            let idx = Idx::read(&file(code, &[1], data)[..]).unwrap();
            assert_eq!(Vec::from_iter(idx.values()), [-3.0]);
        }
    }

    #[test]
    fn says_what_is_wrong() {
        for (bytes, problem) in [
            (b"a,b\n1,2\n".to_vec(), "does not start"),
            (file(0x08, &[], &[]), "does not start"),
            (file(0x0a, &[1], &[0]), "0x0a"),
            (file(0x08, &[u32::MAX; 4], &[]), "2 GiB"),
            (file(0x08, &[0, u32::MAX, u32::MAX], &[]), "2 GiB"),
            (file(0x08, &[1 << 30], &[0]), "and it has 1"),
            (file(0x08, &[1], &[0, 0]), "holds more"),
        ] {
            let error = Idx::read(&bytes[..]).unwrap_err().to_string();
            assert!(error.contains(problem), "{error}");
        }
    }

    #[test]
    fn refuses_every_truncation() {
        let plain = file(0x0b, &[2, 2], &[7; 8]);
        for bytes in [gzip(&plain), plain] {
            for length in 0..bytes.len() {
                assert!(Idx::read(&bytes[..length]).is_err(), "{length}");
            }
        }
    }
}
