//! Where a tensor lies in a file.

use std::ops::Range;

use ::safetensors::Dtype;

/// Its format has checked that every element is within `bytes`, and those within the file.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Entry {
    pub(crate) dtype: Dtype,
    pub(crate) shape: Vec<usize>,
    /// From the first element to the last.
    pub(crate) bytes: Range<u64>,
    /// In elements, unless they follow each other in row-major order.
    pub(crate) strides: Option<Vec<usize>>,
}

impl Entry {
    /// The bytes of each element of a strided tensor that is not empty, in row-major order and
    /// without end. `span` is what the file has at `self.bytes`.
    pub(super) fn elements<'a>(
        &'a self,
        strides: &'a [usize],
        span: &'a [u8],
    ) -> impl Iterator<Item = &'a [u8]> {
        let (size, mut index, mut at) = (self.dtype.bitsize() / 8, vec![0; strides.len()], 0);
        std::iter::repeat_with(move || {
            let element = &span[at * size..][..size];
            for ((index, length), stride) in index.iter_mut().zip(&self.shape).zip(strides).rev() {
                if *index + 1 < *length {
                    (*index, at) = (*index + 1, at + stride);
                    break;
                }
                (*index, at) = (0, at - *index * stride);
            }
            element
        })
    }
}
