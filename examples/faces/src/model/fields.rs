//! The primitives of dlib's serialisation.
//!
//! A length field is never trusted for an allocation: either the bytes are already in memory, or the
//! length must be the one that the model is known to have.

use anyhow::{Result, bail, ensure};

/// A cursor in a file.
pub(crate) struct Fields<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl<'a> Fields<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, at: 0 }
    }

    pub fn finish(self) -> Result<()> {
        ensure!(
            self.at == self.bytes.len(),
            "it goes on after the model's end, at byte {}",
            self.at
        );
        Ok(())
    }

    fn take(&mut self, count: usize) -> Result<&'a [u8]> {
        let Some(taken) = self.bytes[self.at..].get(..count) else {
            bail!("it is cut short, after {} bytes", self.bytes.len());
        };
        self.at += count;
        Ok(taken)
    }

    /// A byte with the sign and the length, and then the magnitude, lowest byte first.
    pub fn int(&mut self) -> Result<i64> {
        let at = self.at;
        let control = self.take(1)?[0];
        let length = usize::from(control & 0x7f);
        ensure!((1..=8).contains(&length), "no number starts at byte {at}");
        let mut magnitude = [0; 8];
        magnitude[..length].copy_from_slice(self.take(length)?);
        let magnitude = i64::from_le_bytes(magnitude);
        ensure!(magnitude >= 0, "the number at byte {at} is too large");
        Ok(if control < 0x80 {
            magnitude
        } else {
            -magnitude
        })
    }

    /// Reads integers that must be `expected`.
    pub fn expect(&mut self, what: &str, expected: &[i64]) -> Result<()> {
        for &expected in expected {
            let (at, found) = (self.at, self.int()?);
            ensure!(
                found == expected,
                "byte {at} has {found} for {what}, where {expected} belongs"
            );
        }
        Ok(())
    }

    /// [`Self::expect`], for lengths.
    pub fn expect_sizes(&mut self, what: &str, expected: &[usize]) -> Result<()> {
        (expected.iter()).try_for_each(|&size| self.expect(what, &[size as i64]))
    }

    /// An index into `length` things.
    pub fn index(&mut self, what: &str, length: usize) -> Result<usize> {
        let (at, found) = (self.at, self.int()?);
        match usize::try_from(found) {
            Ok(index) if index < length => Ok(index),
            _ => bail!("byte {at} has {found} for {what}, which must be below {length}"),
        }
    }

    /// A mantissa and a power of two. Exponents from 32,000 mean infinity or NaN, which no model has.
    pub fn float(&mut self) -> Result<f32> {
        let (at, mantissa, exponent) = (self.at, self.int()?, self.int()?);
        let value = (mantissa as f64 * (exponent as f64).exp2()) as f32;
        ensure!(value.is_finite(), "the number at byte {at} is not finite");
        Ok(value)
    }

    pub fn floats<const N: usize>(&mut self) -> Result<[f32; N]> {
        let mut values = [0.0; N];
        for value in &mut values {
            *value = self.float()?;
        }
        Ok(values)
    }

    /// A matrix of one column.
    pub fn column<const N: usize>(&mut self) -> Result<[f32; N]> {
        self.expect("a matrix's size", &[-(N as i64), -1])?;
        self.floats()
    }

    pub fn skip_flags(&mut self, count: usize) -> Result<()> {
        let (at, flags) = (self.at, self.take(count)?);
        ensure!(
            flags.iter().all(|flag| b"01".contains(flag)),
            "no flags start at byte {at}"
        );
        Ok(())
    }

    /// Reads a string that must be one of `names`, and tells which.
    pub fn name(&mut self, names: &[&'static str]) -> Result<&'static str> {
        let (at, length) = (self.at, self.index("a name's length", 64)?);
        let found = self.take(length)?;
        match names.iter().find(|name| name.as_bytes() == found) {
            Some(name) => Ok(name),
            None => bail!(
                "byte {at} has `{}`, where `{}` belongs",
                found.escape_ascii(),
                names.join("` or `")
            ),
        }
    }

    /// A list that must have `length` items.
    pub fn list<T>(
        &mut self,
        what: &str,
        length: usize,
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.expect_sizes(what, &[length])?;
        (0..length).map(|_| item(self)).collect()
    }

    /// The number of values in the four dimensions that follow `version`.
    fn dimensions(&mut self, version: i64) -> Result<usize> {
        self.expect("a tensor's version", &[version])?;
        (0..4).try_fold(1usize, |count, _| {
            Ok(count.saturating_mul(self.index("a tensor's dimension", 1 << 30)?))
        })
    }

    /// Skips the shapes of views into a layer's tensor.
    pub fn skip_shapes(&mut self, count: usize) -> Result<()> {
        (0..count).try_for_each(|_| self.dimensions(1).map(drop))
    }

    pub fn skip_tensors(&mut self, count: usize) -> Result<()> {
        for _ in 0..count {
            let length = self.dimensions(2)?;
            self.take(length.saturating_mul(size_of::<f32>()))?;
        }
        Ok(())
    }

    /// A tensor that must have `length` values, all finite.
    pub fn tensor(&mut self, length: usize) -> Result<Vec<f32>> {
        let (at, found) = (self.at, self.dimensions(2)?);
        ensure!(
            found == length,
            "the tensor at byte {at} has {found} values, where {length} belong"
        );
        let (words, _) = self.take(length * size_of::<f32>())?.as_chunks();
        let values: Vec<f32> = words.iter().copied().map(f32::from_le_bytes).collect();
        ensure!(
            values.iter().all(|value| value.is_finite()),
            "the tensor at byte {at} has a value that is not finite"
        );
        Ok(values)
    }
}
