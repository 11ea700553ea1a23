//! The rules of WGSL that naga does not enforce: barriers sit in uniform control flow, and pointer
//! arguments do not alias.
//!
//! Both analyses visit each function once, callees first, and keep a summary of it for its callers.
//! Validation has put the functions in that order, and each expression after its operands.

mod aliasing;
mod syntax;
#[cfg(test)]
mod testing;
mod uniformity;

use crate::diagnostic::Diagnostic;

/// Checks every function of a validated module, whether or not an entry point calls it.
///
/// # Errors
///
/// The first breach found.
pub fn check(module: &naga::Module, info: &naga::valid::ModuleInfo) -> Result<(), Diagnostic> {
    aliasing::check(module)?;
    uniformity::check(module, info)
}
