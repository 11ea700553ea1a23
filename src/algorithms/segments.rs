//! How a buffer divides into segments, and the checks of lengths against that.

use crate::{Device, Error, Result};

/// The kernels index with `u32`s, and may look a tile beyond the end.
const MAX_LEN: usize = i32::MAX as usize;

/// How the input divides into segments, each of which is worked on by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Segments {
    /// It is all one segment.
    Whole,
    /// It is a row-major matrix of this shape, and each row is a segment.
    Rows([usize; 2]),
    /// It is a row-major array of this shape, and the segments run along its middle axis. With
    /// `[1, rows, columns]` they are the columns of a matrix.
    MiddleAxis([usize; 3]),
}

/// The segments run along the middle axis of (outer, len, inner).
#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub outer: usize,
    pub len: usize,
    pub inner: usize,
}

impl Shape {
    pub fn with_len(self, len: usize) -> Self {
        Self { len, ..self }
    }

    pub fn segments(self) -> usize {
        self.outer.saturating_mul(self.inner)
    }

    pub fn elements(self) -> usize {
        self.segments().saturating_mul(self.len)
    }
}

/// Checks the arguments of one call.
#[derive(Clone, Copy)]
pub(super) struct Checker<'a> {
    device: &'a Device,
    operation: &'static str,
}

impl<'a> Checker<'a> {
    pub fn new(device: &'a Device, operation: &'static str) -> Self {
        Self { device, operation }
    }

    pub fn error(self, problem: String) -> Error {
        self.device.invalid(self.operation, problem)
    }

    /// The shape of an input of `elements` elements.
    pub fn shape(self, segments: Segments, elements: usize) -> Result<Shape> {
        let [outer, len, inner] = match segments {
            Segments::Whole => [1, elements, 1],
            Segments::Rows([rows, len]) => [rows, len, 1],
            Segments::MiddleAxis(shape) => shape,
        };
        let shape = Shape { outer, len, inner };
        if shape.elements() != elements {
            let problem = format!("the input's {elements} elements do not make {segments:?}");
            return Err(self.error(problem));
        }
        if elements > MAX_LEN {
            let problem = format!("the input has {elements} elements; the limit is 2^31 - 1");
            return Err(self.error(problem));
        }
        Ok(shape)
    }

    pub fn len(self, name: &str, found: usize, needed: usize) -> Result<()> {
        match found == needed {
            true => Ok(()),
            false => Err(self.error(format!("`{name}` has {found} elements, but needs {needed}"))),
        }
    }
}
