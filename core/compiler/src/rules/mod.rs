//! The rules of WGSL that naga does not enforce: barriers sit in uniform control flow, pointer
//! arguments do not alias, and cooperative matrices are used by whole subgroups, with the right types.
//!
//! The first two analyses visit each function once, callees first, and keep a summary of it for its callers.
//! Validation has put the functions in that order, and each expression after its operands.

mod aliasing;
mod syntax;
#[cfg(test)]
mod testing;
mod tiles;
mod uniformity;

use crate::diagnostic::Diagnostic;
pub(crate) use aliasing::check as check_aliasing;
pub(crate) use syntax::nested_statements;
pub(crate) use tiles::{are_mentioned as mentions_tiles, shapes as tile_shapes};
use uniformity::Among;

/// Checks every function of a validated module, whether or not an entry point calls it.
///
/// # Errors
///
/// The first breach found.
pub fn check(
    text: &str,
    module: &naga::Module,
    info: &naga::valid::ModuleInfo,
) -> Result<(), Diagnostic> {
    aliasing::check(module)?;
    uniformity::check(module, info, Among::Workgroup)?;
    if mentions_tiles(module) {
        tiles::check(text, module, info)?;
        uniformity::check(module, info, Among::Subgroup)?;
    }
    Ok(())
}
