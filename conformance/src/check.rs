//! Comparisons that end a case with a message in place of a panic.

use std::fmt::Debug;

use tripod::Error;

pub(crate) type Check<T = ()> = Result<T, Stop>;

/// Why a case ended early.
pub(crate) enum Stop {
    Wrong(String),
    Error(Error),
    Skip(String),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

/// Fails the case with a formatted message unless the condition holds.
macro_rules! ensure {
    ($holds:expr, $($message:tt)+) => {
        let holds: bool = $holds;
        if !holds {
            return Err($crate::check::Stop::Wrong(format!($($message)+)));
        }
    };
}
pub(crate) use ensure;

/// Compares two lists, and describes the first difference.
pub(crate) fn same<T: PartialEq + Debug>(got: &[T], wanted: &[T]) -> Check {
    alike(got, wanted, T::eq)
}

pub(crate) fn alike<A: Debug, B: Debug>(
    got: &[A],
    wanted: &[B],
    agree: impl Fn(&A, &B) -> bool,
) -> Check {
    let len = wanted.len();
    ensure!(got.len() == len, "got {} elements, not {len}", got.len());
    let mut wrong = (0..len).filter(|&at| !agree(&got[at], &wanted[at]));
    let Some(at) = wrong.next() else {
        return Ok(());
    };
    Err(Stop::Wrong(format!(
        "element {at} is {:?}, not {:?} ({} of {len} are wrong)",
        got[at],
        wanted[at],
        wrong.count() + 1
    )))
}

/// Checks that a call failed with exactly this message.
pub(crate) fn refused<T>(outcome: Result<T, Error>, wanted: &str) -> Check {
    let Err(error) = outcome else {
        return Err(Stop::Wrong(format!(
            "there was no error, in place of: {wanted}"
        )));
    };
    let got = error.to_string();
    ensure!(got == wanted, "the error was {got:?}, not {wanted:?}");
    Ok(())
}
