//! The `tripod` command, run as a user runs it.

mod bad_input;
mod commands;
mod conformance;
mod data;
#[cfg(all(target_os = "linux", feature = "cuda"))]
mod doctor;
mod harness;
