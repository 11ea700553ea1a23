//! Rewrites a kernel's naga module into one that every writer and compiler behind wgpu gets right.
//!
//! No rewrite changes what the kernel means. Those that cost nothing are made for every API, so that
//! every run of the suite tests them.

mod arguments;
mod bit_functions;
mod expressions;
#[cfg(test)]
mod fast_math;
mod initialisers;
mod statements;
mod tiles;
mod tiles_in_vectors;

use tripod_compiler::diagnostic::Diagnostic;
use tripod_compiler::dialect;
use tripod_compiler::dialect::renumber::{self, blocks};
use tripod_core::Kernel;
use wgpu::naga::compact::{KeepUnused, compact};
use wgpu::naga::valid::{
    Capabilities, FunctionInfo, ModuleInfo, ValidationError, ValidationFlags, Validator,
};
use wgpu::naga::{
    Arena, Block, EntryPoint, Expression, Function, Handle, Module, Span, Statement, WithSpan,
};

use crate::quirks::Quirks;

/// A `Kernel` has passed all of these steps before, so all but the last mean a bug.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("{}", .0.message)]
    Refused(Diagnostic),
    #[error(transparent)]
    Invalid(#[from] Box<WithSpan<ValidationError>>),
    #[error(
        "on Metal, an array of vectors that holds a cooperative matrix cannot be in a struct, or be copied whole; use an array of scalars"
    )]
    TileInVectors,
}

/// The kernel's entry point, with its overrides fixed and nothing that it does not use.
pub(crate) fn module(kernel: &Kernel, quirks: Quirks) -> Result<Module, Error> {
    let (text, overrides) = (kernel.source(), &kernel.interface().overrides);
    let (parsed, info) = dialect::parse(text).map_err(Error::Refused)?;
    let (module, _) = dialect::fix_overrides(text, (&parsed, &info), kernel.name(), overrides)
        .map_err(Error::Refused)?;
    let mut module = module.into_owned();
    remove_unused(&mut module);
    dialect::all_functions_mut(&mut module).for_each(initialisers::store_unevaluated);

    let info = types(&module)?;
    renumber::rewrite_module(&mut module, &info, expressions::rewrite);
    // Every index now has 32 bits, so this can `switch` on one.
    let info = types(&module)?;
    statements::rewrite(&mut module, &info, quirks);
    if !kernel.interface().tiles.is_empty() {
        tiles::guard(&mut module)?;
        if quirks.lacks_tiles_in_vectors {
            tiles_in_vectors::rewrite(&mut module)?;
        }
    }
    arguments::flatten(&mut module);
    #[cfg(test)]
    if quirks.imitates_fast_math {
        let info = types(&module)?;
        renumber::rewrite_module(&mut module, &info, fast_math::rewrite);
    }
    Ok(module)
}

/// naga keeps every constant that has a name, and an unused `f64` would then need that feature.
fn remove_unused(module: &mut Module) {
    for (_, constant) in module.constants.iter_mut() {
        constant.name = None;
    }
    compact(module, KeepUnused::No);
    // The writers repeat a constant that has no name at each use.
    for (handle, constant) in module.constants.iter_mut() {
        constant.name = Some(format!("constant_{}", handle.index()));
    }
}

/// Finds the type of each expression. wgpu checks the result against the device.
fn types(module: &Module) -> Result<ModuleInfo, Error> {
    let mut validator = Validator::new(ValidationFlags::empty(), Capabilities::all());
    Ok(validator.validate(module)?)
}

/// Every function and entry point, with its types.
fn functions<'a>(
    plain: &'a mut Arena<Function>,
    entries: &'a mut [EntryPoint],
    info: &'a ModuleInfo,
) -> impl Iterator<Item = (&'a mut Function, &'a FunctionInfo)> {
    let plain = plain.iter_mut().map(|(at, it)| (it, &info[at]));
    let entries = entries.iter_mut().zip(0..);
    plain.chain(entries.map(|(it, at)| (&mut it.function, info.get_entry_point(at))))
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
