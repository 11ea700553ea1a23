//! Rewrites a kernel's naga module into one that every writer and compiler behind wgpu gets right.
//!
//! No rewrite changes what the kernel means. Those that cost nothing are made for every API, so that
//! every run of the suite tests them.

mod arguments;
mod bit_functions;
mod expressions;
#[cfg(test)]
mod fast_math;
mod renumber;
mod statements;

use tripod_core::Kernel;
use wgpu::naga::back::pipeline_constants::{PipelineConstantError, process_overrides};
use wgpu::naga::compact::{KeepUnused, compact};
use wgpu::naga::front::wgsl;
use wgpu::naga::valid::{Capabilities, ModuleInfo, ValidationError, ValidationFlags, Validator};
use wgpu::naga::{
    Arena, Block, Expression, Handle, Module, ShaderStage, Span, Statement, WithSpan,
};

use crate::quirks::Quirks;

/// A `Kernel` has passed all of these steps before, so each means a bug.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error(transparent)]
    Parse(#[from] wgsl::ParseError),
    #[error(transparent)]
    Invalid(#[from] Box<WithSpan<ValidationError>>),
    #[error(transparent)]
    Overrides(#[from] Box<PipelineConstantError>),
}

/// The kernel's entry point, with its overrides fixed and nothing that it does not use.
pub(crate) fn module(kernel: &Kernel, quirks: Quirks) -> Result<Module, Error> {
    let parsed = wgsl::parse_str(&kernel.source_for_naga())?;
    let entry = Some((ShaderStage::Compute, kernel.name()));
    let overrides = kernel.interface().overrides.iter().cloned().collect();
    let info = types(&parsed)?;
    let (module, _) = process_overrides(&parsed, &info, entry, &overrides).map_err(Box::new)?;
    let mut module = module.into_owned();
    compact(&mut module, KeepUnused::No);

    let info = types(&module)?;
    renumber::rewrite_module(&mut module, &info, expressions::rewrite);
    // Every index now has 32 bits, so this can `switch` on one.
    let info = types(&module)?;
    statements::rewrite(&mut module, &info, quirks);
    arguments::flatten(&mut module);
    #[cfg(test)]
    if quirks.imitates_fast_math {
        let info = types(&module)?;
        renumber::rewrite_module(&mut module, &info, fast_math::rewrite);
    }
    Ok(module)
}

/// Finds the type of each expression. wgpu checks the result against the device.
fn types(module: &Module) -> Result<ModuleInfo, Error> {
    let mut validator = Validator::new(ValidationFlags::empty(), Capabilities::all());
    Ok(validator.validate(module)?)
}

/// Appends `expression`, and evaluates it at the end of `block`.
fn emit(
    arena: &mut Arena<Expression>,
    block: &mut Block,
    expression: Expression,
    span: Span,
) -> Handle<Expression> {
    let is_emitted = !expression.needs_pre_emit();
    let handle = arena.append(expression, span);
    if is_emitted {
        block.push(Statement::Emit(arena.range_from(handle.index())), span);
    }
    handle
}

/// The blocks directly inside a statement.
fn blocks(statement: &mut Statement) -> Vec<&mut Block> {
    match statement {
        Statement::Block(inner) => vec![inner],
        Statement::If { accept, reject, .. } => vec![accept, reject],
        Statement::Loop {
            body, continuing, ..
        } => vec![body, continuing],
        Statement::Switch { cases, .. } => cases.iter_mut().map(|case| &mut case.body).collect(),
        _ => Vec::new(),
    }
}
