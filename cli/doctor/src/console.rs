//! Standard output and standard error. `println!` would panic on a closed pipe.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write as _};

use anyhow::{Context as _, Result};
use serde::Serialize;

/// Prints a result. A closed pipe, as after `| head`, is not an error.
pub fn line(text: impl Display) -> Result<()> {
    match writeln!(io::stdout(), "{text}") {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome.context("cannot write to standard output"),
    }
}

/// Prints a result as JSON.
pub fn json(value: &impl Serialize) -> Result<()> {
    line(serde_json::to_string_pretty(value)?)
}

/// Prints on standard error, with no prefix.
pub fn report(text: impl Display) {
    let _ = writeln!(io::stderr(), "{text}");
}

/// Prints a command's error, if it has one. Returns 0 for success, 1 for failure and 2 for bad usage.
pub fn exit_status(outcome: Result<()>) -> u8 {
    let Err(error) = outcome else { return 0 };
    match error.downcast_ref::<clap::Error>() {
        // Bad usage, or a request for help or the version.
        Some(usage) => {
            let _ = usage.print();
            if usage.use_stderr() { 2 } else { 0 }
        }
        None => {
            report(format_args!("error: {error:#}"));
            1
        }
    }
}
