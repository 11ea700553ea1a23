//! NumPy's `.npy` and `.npz` files. **Internal**: its API changes in any release.
//!
//! npyz and ndarray-npy need a C compiler, and a damaged header makes them hang or abort. Here a
//! header's sizes are checked against the file before anything is allocated.

mod dtype;
mod literal;
pub mod npz;
mod number;

use std::io::Write;

use anyhow::{Context as _, Result, bail, ensure};

pub use dtype::{Dtype, Field};
use literal::Literal;
pub use number::Number;

/// What every file starts with.
pub const MAGIC: &[u8] = b"\x93NUMPY";

const DAMAGED: &str = "its header is damaged";

/// NumPy's own limit.
const MAX_AXES: usize = 64;

/// A file's array. It has all the data that its shape calls for.
#[derive(Clone)]
pub struct Array<'a> {
    /// The type of its items.
    pub dtype: Dtype,
    /// The length of each axis.
    pub shape: Vec<usize>,
    fortran_order: bool,
    data: &'a [u8],
}

impl<'a> Array<'a> {
    /// From the whole of a file.
    pub fn parse(file: &'a [u8]) -> Result<Self> {
        let (header, data) = split(file)?;
        let fields = || {
            let shape = header
                .get("shape")?
                .to_shape()
                .filter(|it| it.len() <= MAX_AXES)?;
            match header.get("fortran_order")? {
                Literal::Bool(fortran_order) => Some((header.get("descr")?, shape, *fortran_order)),
                _ => None,
            }
        };
        let (descr, shape, fortran_order) = fields().context(DAMAGED)?;
        let dtype = Dtype::parse(descr)?;
        let (needed, held) = (product(&shape).saturating_mul(dtype.bytes()), data.len());
        let what = || format!("a {} array of {dtype}", tuple(&shape));
        ensure!(needed < usize::MAX, "{DAMAGED}: {} cannot exist", what());
        ensure!(
            held >= needed,
            "it is truncated: {} needs {needed} bytes of data, and it has {held}",
            what()
        );
        ensure!(
            held == needed,
            "it has {} more bytes after {}; save one array to a file",
            held - needed,
            what()
        );
        Ok(Self {
            dtype,
            shape,
            fortran_order,
            data,
        })
    }

    /// How many numbers it holds.
    pub fn numbers(&self) -> usize {
        product(&self.shape).saturating_mul(self.dtype.numbers())
    }

    /// Its data, if that is in row-major order and of this type.
    pub fn data_as(&self, dtype: &Dtype) -> Option<&'a [u8]> {
        (self.dtype == *dtype && !self.fortran_order).then_some(self.data)
    }

    /// Its numbers in row-major order.
    pub fn iter(&self) -> impl Iterator<Item = Number> + use<'a> {
        let (array, bytes, each) = (self.clone(), self.dtype.bytes(), self.dtype.numbers());
        (0..self.numbers()).filter_map(move |index| {
            let item = &array.data[array.position(index / each) * bytes..];
            array.dtype.number(item, index % each)
        })
    }

    /// Where the item with this row-major index is kept.
    fn position(&self, index: usize) -> usize {
        if !self.fortran_order {
            return index;
        }
        let next = |(rest, position), &length| (rest / length, position * length + rest % length);
        self.shape.iter().rfold((index, 0), next).1
    }
}

/// A file's header and its data.
fn split(file: &[u8]) -> Result<(Literal, &[u8])> {
    const TRUNCATED: &str = "it is truncated: it ends inside its header";
    let (version, length, rest) = match file.strip_prefix(MAGIC) {
        Some(&[1, _, a, b, ref rest @ ..]) => (1, [a, b, 0, 0], rest),
        Some(&[version @ (2 | 3), _, a, b, c, d, ref rest @ ..]) => (version, [a, b, c, d], rest),
        Some([version @ (0 | 4..), ..]) => bail!("its format version is {version}, not 1, 2 or 3"),
        Some(_) => bail!(TRUNCATED),
        None if file.is_empty() => bail!("it is empty"),
        None if MAGIC.starts_with(file) => bail!(TRUNCATED),
        None if file.starts_with(b"PK") => {
            bail!("it is a .npz archive, so its name must end in .npz")
        }
        None => bail!("it is not a .npy file; the name of a file of raw bytes ends in .bin"),
    };
    let length = u32::from_le_bytes(length) as usize;
    let (text, data) = rest.split_at_checked(length).context(TRUNCATED)?;
    // The format says that a header is UTF-8 from version 3, and Latin-1 before.
    let text = match version {
        3 => String::from_utf8_lossy(text),
        _ => text.iter().copied().map(char::from).collect(),
    };
    Ok((Literal::parse(&text).context(DAMAGED)?, data))
}

/// Writes a file whose `data` is in row-major order.
pub fn write(mut to: impl Write, dtype: &Dtype, shape: &[usize], data: &[u8]) -> Result<()> {
    let (descr, shape) = (dtype.descr(), tuple(shape));
    let mut header = format!("{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}}}");
    let is_simple = header.is_ascii() && header.len() < 60_000;
    let (version, length_bytes) = if is_simple { (1, 2) } else { (3, 4) };
    // The data starts at a multiple of 64 bytes.
    let used = MAGIC.len() + 2 + length_bytes + header.len() + 1;
    header += &" ".repeat(used.next_multiple_of(64) - used);
    header.push('\n');
    let length = u32::try_from(header.len())?.to_le_bytes();
    to.write_all(
        &[
            MAGIC,
            &[version, 0],
            &length[..length_bytes],
            header.as_bytes(),
        ]
        .concat(),
    )?;
    Ok(to.write_all(data)?)
}

/// The items in an array of this shape, saturating.
pub fn product(shape: &[usize]) -> usize {
    shape.iter().copied().fold(1, usize::saturating_mul)
}

/// A shape as Python shows it.
pub fn tuple(shape: &[usize]) -> String {
    Literal::from_shape(shape).to_string()
}
