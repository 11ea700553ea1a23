//! Everything that can go wrong.

use std::io;
use std::path::{Path, PathBuf};

use crate::weights::Mismatch;
use crate::{DType, Tensor};

/// The result of anything that can fail in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What failed, and what to do about it.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message shows what its fields hold")]
pub enum Error {
    /// The device or its driver failed.
    #[error(transparent)]
    Device(#[from] tripod::Error),

    /// Two shapes do not go together.
    #[error("{operation}: shapes {left:?} and {right:?} do not match: {rule}")]
    #[non_exhaustive]
    ShapeMismatch {
        operation: &'static str,
        left: Vec<usize>,
        right: Vec<usize>,
        rule: &'static str,
    },

    /// Two tensors are on different devices.
    #[error(
        "{operation}: one tensor is on {left} and another on {right}{}; move one with `to`",
        if .left == .right { ", which was opened a second time" } else { "" }
    )]
    #[non_exhaustive]
    DeviceMismatch {
        operation: &'static str,
        left: String,
        right: String,
    },

    /// A tensor has another element type than the operation takes, or than its other operand.
    #[error("{operation}: expected {expected}, but a tensor is {found}; convert it with `cast`")]
    #[non_exhaustive]
    WrongDType {
        operation: &'static str,
        expected: &'static str,
        found: DType,
    },

    /// A tensor is more than the device can bind. `limit` is a field of [`tripod::Limits`].
    #[error(
        "a tensor of shape {shape:?} needs {needed} bytes, but the limit `{limit}` of {device} is \
         {allowed}; work on it in parts"
    )]
    #[non_exhaustive]
    LimitExceeded {
        shape: Vec<usize>,
        device: String,
        limit: &'static str,
        needed: u64,
        allowed: u64,
    },

    /// An index was out of range. One that is found on the device is reported at the next read.
    /// Nothing was read or written in its place.
    #[error("{operation}: index {index} is out of range for an axis of length {length}")]
    #[non_exhaustive]
    IndexOutOfRange {
        operation: &'static str,
        index: i64,
        length: usize,
    },

    /// An axis, a size or another argument is impossible.
    #[error("{operation}: {problem}")]
    #[non_exhaustive]
    InvalidArgument {
        operation: &'static str,
        problem: String,
    },

    /// A file could not be read.
    #[error("cannot read {}: {reason}", .path.display())]
    #[non_exhaustive]
    Read { path: PathBuf, reason: io::Error },

    /// A file could not be written. Weights or a checkpoint that were there are unchanged.
    #[error("cannot write {}: {reason}", .path.display())]
    #[non_exhaustive]
    Write { path: PathBuf, reason: io::Error },

    /// A file is damaged, of another kind or version, or from another run.
    #[error("cannot load {}: {problem}", .path.display())]
    #[non_exhaustive]
    BadFile { path: PathBuf, problem: String },

    /// A file has other names or shapes than the model.
    #[error("{} does not fit the model: {mismatch}", .path.display())]
    #[non_exhaustive]
    WeightsMismatch {
        path: PathBuf,
        mismatch: Box<Mismatch>,
    },

    /// Training met a NaN or an infinity. `last_good` is the checkpoint and the step that it holds.
    #[error(
        "training stopped at step {step}: {problem}; lower the learning rate, clip the gradients \
         or check the data{}",
        still_saved(.last_good.as_ref())
    )]
    #[non_exhaustive]
    Diverged {
        step: u64,
        problem: String,
        last_good: Option<(PathBuf, u64)>,
    },

    /// The processes of a data-parallel run cannot go on together.
    #[error("{problem}")]
    #[non_exhaustive]
    Ranks { problem: String },

    /// An error from your own code, passed through a gradient, a data set or a hook.
    #[error(transparent)]
    Other(Box<dyn std::error::Error + Send + Sync>),
}

fn still_saved(checkpoint: Option<&(PathBuf, u64)>) -> String {
    checkpoint.map_or_else(String::new, |(path, step)| {
        format!(" ({} still holds step {step})", path.display())
    })
}

impl Error {
    /// Wraps an error or a message of your own.
    pub fn other(error: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self::Other(error.into())
    }

    /// For an implementation of [`crate::train::Ranks`] whose processes cannot go on together.
    pub fn ranks(problem: impl Into<String>) -> Self {
        let problem = problem.into();
        Self::Ranks { problem }
    }

    pub(crate) fn invalid(operation: &'static str, problem: impl Into<String>) -> Self {
        let problem = problem.into();
        Self::InvalidArgument { operation, problem }
    }

    pub(crate) fn read(path: &Path, reason: io::Error) -> Self {
        let path = path.to_owned();
        Self::Read { path, reason }
    }

    pub(crate) fn write(path: &Path, reason: io::Error) -> Self {
        let path = path.to_owned();
        Self::Write { path, reason }
    }

    pub(crate) fn bad_file(path: &Path, problem: impl Into<String>) -> Self {
        let (path, problem) = (path.to_owned(), problem.into());
        Self::BadFile { path, problem }
    }

    pub(crate) fn shapes(
        operation: &'static str,
        left: &[usize],
        right: &[usize],
        rule: &'static str,
    ) -> Self {
        Self::ShapeMismatch {
            operation,
            left: left.to_vec(),
            right: right.to_vec(),
            rule,
        }
    }
}

/// The checks that operations start with.
impl Tensor {
    pub(crate) fn expect_dtype(&self, operation: &'static str, dtype: DType) -> Result<()> {
        self.expect_kind(operation, dtype.name(), self.dtype() == dtype)
    }

    pub(crate) fn expect_floats(&self, operation: &'static str) -> Result<()> {
        self.expect_kind(operation, "f32, f16 or bf16", self.dtype().is_float())
    }

    pub(crate) fn expect_integers(&self, operation: &'static str) -> Result<()> {
        let holds = matches!(self.dtype(), DType::I32 | DType::U32);
        self.expect_kind(operation, "i32 or u32", holds)
    }

    pub(crate) fn expect_numbers(&self, operation: &'static str) -> Result<()> {
        let holds = !matches!(self.dtype(), DType::Bool | DType::U8);
        self.expect_kind(operation, "floats, i32 or u32", holds)
    }

    pub(crate) fn expect_kind(
        &self,
        operation: &'static str,
        expected: &'static str,
        holds: bool,
    ) -> Result<()> {
        match holds {
            true => Ok(()),
            false => Err(Error::WrongDType {
                operation,
                expected,
                found: self.dtype(),
            }),
        }
    }

    pub(crate) fn expect_same_device(&self, operation: &'static str, other: &Self) -> Result<()> {
        match self.device() == other.device() {
            true => Ok(()),
            false => Err(Error::DeviceMismatch {
                operation,
                left: self.device().name().to_owned(),
                right: other.device().name().to_owned(),
            }),
        }
    }

    /// The same device and element type.
    pub(crate) fn expect_alike(&self, operation: &'static str, other: &Self) -> Result<()> {
        self.expect_same_device(operation, other)?;
        other.expect_dtype(operation, self.dtype())
    }

    /// The same, except that `other` may be `f32` beside 16-bit floats, as a norm's weights may.
    pub(crate) fn expect_alike_or_f32(&self, operation: &'static str, other: &Self) -> Result<()> {
        match self.dtype().wide() == other.dtype() {
            true => self.expect_same_device(operation, other),
            false => self.common_dtype(operation, other).map(drop),
        }
    }

    pub(crate) fn expect_same_shape(&self, operation: &'static str, other: &Self) -> Result<()> {
        let (left, right) = (self.shape(), other.shape());
        match left == right {
            true => Ok(()),
            false => Err(Error::shapes(operation, left, right, "they must be equal")),
        }
    }

    pub(crate) fn expect_rank<const N: usize>(
        &self,
        operation: &'static str,
    ) -> Result<[usize; N]> {
        let shape = self.shape();
        shape.try_into().map_err(|_| {
            let problem = format!("expected {N} axes, but a tensor has shape {shape:?}");
            Error::invalid(operation, problem)
        })
    }
}
