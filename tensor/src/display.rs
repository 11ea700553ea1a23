//! Printing.

use std::fmt::{self, Write as _};

use crate::{DType, Result, Tensor};

/// A tensor with more elements is abbreviated to the ends of each axis.
const MAX_SHOWN: usize = 1000;
/// How many are then shown at each end of an axis.
const EDGE: usize = 3;
const LINE_WIDTH: usize = 100;

/// The shape, type and device, without waiting for the values.
impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (shape, dtype, device) = (self.shape(), self.dtype(), self.device().name());
        write!(f, "Tensor({shape:?}, {dtype}, {device})")
    }
}

/// Waits for the values and lines them up, with 4 decimals or as many as `{:.N}` says. If they
/// cannot be read, it shows why.
impl fmt::Display for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match Table::read(self, f.precision().unwrap_or(4)) {
            Ok(table) => table.write(f, 0, &table.cells)?,
            Err(error) => write!(f, "<{error}>")?,
        }
        write!(f, "\n{self:?}")
    }
}

struct Table {
    /// The number shown along each axis, and whether some were left out.
    axes: Vec<(usize, bool)>,
    cells: Vec<String>,
    width: usize,
}

impl Table {
    fn read(tensor: &Tensor, decimals: usize) -> Result<Self> {
        let (mut shown, mut axes) = (tensor.detach(), Vec::new());
        for (axis, &length) in tensor.shape().iter().enumerate() {
            let is_cut = tensor.numel() > MAX_SHOWN && length > 2 * EDGE;
            if is_cut {
                let ends = [
                    shown.slice(axis, ..EDGE)?,
                    shown.slice(axis, length - EDGE..)?,
                ];
                shown = Tensor::cat(&ends, axis)?;
            }
            axes.push((shown.shape()[axis], is_cut));
        }
        let (dtype, words) = (tensor.dtype(), shown.to_words()?);
        let numbers = || (0..shown.numel()).map(|at| dtype.number(dtype.unpack(&words, at)));
        let sizes = numbers().map(f64::abs).filter(|size| size.is_finite());
        let largest = sizes.fold(0.0, f64::max);
        let is_plain = largest == 0.0 || (1e-3..1e7).contains(&largest);
        let cell = |number: f64| match dtype {
            _ if dtype.is_float() && is_plain => format!("{number:.decimals$}"),
            _ if dtype.is_float() => format!("{number:.decimals$e}"),
            DType::Bool => (number != 0.0).to_string(),
            _ => number.to_string(),
        };
        let cells: Vec<String> = numbers().map(cell).collect();
        let width = cells.iter().map(String::len).max().unwrap_or(0);
        Ok(Self { axes, cells, width })
    }

    fn write(&self, f: &mut fmt::Formatter<'_>, axis: usize, cells: &[String]) -> fmt::Result {
        let Some(first) = cells.first() else {
            return f.write_str("[]");
        };
        let Some(&(count, is_cut)) = self.axes.get(axis) else {
            return write!(f, "{first:>0$}", self.width);
        };
        let inner_axes = self.axes.len() - axis - 1;
        let new_line = format!(
            ",{}{}",
            "\n".repeat(inner_axes.max(1)),
            " ".repeat(axis + 1)
        );
        let per_line = match inner_axes {
            0 => (LINE_WIDTH / (self.width + 2)).max(1),
            _ => 1,
        };
        f.write_char('[')?;
        for (at, part) in cells.chunks(cells.len() / count).enumerate() {
            let separator = if at % per_line == 0 { &new_line } else { ", " };
            if at > 0 {
                f.write_str(separator)?;
            }
            if is_cut && at == EDGE {
                write!(f, "...{separator}")?;
            }
            self.write(f, axis + 1, part)?;
        }
        f.write_char(']')
    }
}
