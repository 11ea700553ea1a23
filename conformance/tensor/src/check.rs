//! How a case fails, and the checks of exact values and of errors.

use std::fmt::Debug;

use tripod_tensor::{Device, Error, Tensor, Value};

use crate::target::Target;

/// Why a case did not pass.
#[derive(Debug)]
pub enum Stop {
    /// The device gave this wrong answer or error.
    Wrong(String),
    /// The device has too low a limit, which this names.
    Skip(String),
}

/// The outcome of a case.
pub type Check<T = ()> = Result<T, Stop>;

pub(crate) type Cases = &'static [(&'static str, fn(&Target) -> Check)];

impl Stop {
    /// Prefixes the message with the part of the case that failed.
    pub(crate) fn about(self, subject: impl std::fmt::Display) -> Self {
        match self {
            Self::Wrong(problem) => Self::Wrong(format!("{subject}: {problem}")),
            skip => skip,
        }
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Wrong(error.to_string())
    }
}

impl From<tripod::Error> for Stop {
    fn from(error: tripod::Error) -> Self {
        Self::Wrong(error.to_string())
    }
}

/// Lists functions as cases under their own names. Each takes a `Target`, or only its `Device`.
macro_rules! cases {
    ($($case:ident),* $(,)?) => {
        pub(crate) const CASES: crate::check::Cases = &[$((stringify!($case), |on| $case(on))),*];
    };
}

pub(crate) use cases;

#[track_caller]
pub(crate) fn wrong<T>(problem: impl std::fmt::Display) -> Check<T> {
    let caller = std::panic::Location::caller();
    let file = caller.file().rsplit(['/', '\\']).next().unwrap_or_default();
    Err(Stop::Wrong(format!("{problem} ({file}:{})", caller.line())))
}

#[track_caller]
pub(crate) fn equal<T: PartialEq + Debug>(found: T, expected: T) -> Check {
    match found == expected {
        true => Ok(()),
        false => wrong(format!("expected {expected:?}, found {found:?}")),
    }
}

/// Checks that the elements are exactly these, where NaN counts as equal to NaN.
#[track_caller]
pub(crate) fn holds<T: Value + PartialOrd + Debug>(tensor: &Tensor, expected: &[T]) -> Check {
    same_elements(&tensor.to_vec::<T>()?, expected)
}

#[track_caller]
pub(crate) fn same_elements<T: PartialOrd + Debug>(found: &[T], expected: &[T]) -> Check {
    equal(found.len(), expected.len())?;
    let is_nan = |value: &T| value.partial_cmp(value).is_none();
    let differs = |(a, b): (&T, &T)| a != b && !(is_nan(a) && is_nan(b));
    match found.iter().zip(expected).position(differs) {
        None => Ok(()),
        Some(at) => wrong(format!(
            "at {at}, expected {:?}, found {:?}",
            expected[at], found[at]
        )),
    }
}

/// Checks that it is an error whose message has this text.
#[track_caller]
pub(crate) fn fails<T: Debug>(result: Result<T, Error>, text: &str) -> Check {
    match result {
        Err(error) if error.to_string().contains(text) => Ok(()),
        Err(error) => wrong(format!("expected an error with `{text}`, found `{error}`")),
        Ok(value) => wrong(format!("expected an error with `{text}`, found {value:?}")),
    }
}

/// Whether `+`, `-`, `*`, `/` and sums may be given, or asked for, an infinity or a NaN. WGSL does
/// not promise that. Functions, comparisons and extremes test the bits, so they must handle them on
/// every device.
pub(crate) fn has_non_finite_arithmetic(device: &Device) -> bool {
    device.raw().info().capabilities.non_finite_floats
}

/// NaN where arithmetic may be given one, and otherwise `finite`.
pub(crate) fn nan_or(device: &Device, finite: f32) -> f32 {
    match has_non_finite_arithmetic(device) {
        true => f32::NAN,
        false => finite,
    }
}
