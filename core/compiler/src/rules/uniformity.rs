//! WGSL's uniformity analysis: all invocations of a workgroup must reach a barrier together.
//!
//! A walk over each function builds a graph of what depends on what. The rule is broken when the
//! control flow at a barrier depends on a value that can differ between invocations.
//!
//! The specification makes every expression depend on the control flow where it stands. Here that
//! edge is added only where a statement uses the value. The verdicts are the same, since control
//! flow at a use depends on control flow at the definition, and a condition is then blamed only
//! when its own value varies.

mod behaviour;
mod graph;
mod summary;
#[cfg(test)]
mod tests;
mod values;
mod variables;
mod walk;

use naga::{Module, valid::ModuleInfo};

use crate::diagnostic::Diagnostic;
use values::{Caller, Values};

/// The invocations that must agree on a uniform value.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Among {
    /// For barriers.
    Workgroup,
    /// For cooperative matrices, whose operands must be uniform too.
    Subgroup,
}

pub(super) fn check(module: &Module, info: &ModuleInfo, among: Among) -> Result<(), Diagnostic> {
    let mut summaries = Vec::new();
    for (handle, function) in module.functions.iter() {
        let values = Values::new(module, function, &info[handle], Caller::Function, among);
        summaries.push(walk::summarise(values, &summaries)?);
    }
    for (index, entry) in module.entry_points.iter().enumerate() {
        let info = info.get_entry_point(index);
        let values = Values::new(module, &entry.function, info, Caller::Pipeline, among);
        walk::summarise(values, &summaries)?;
    }
    Ok(())
}
