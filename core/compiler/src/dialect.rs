//! Reads WGSL with naga, rewriting what naga refuses or misreads.
//!
//! Most repairs are edits to the text, which naga then reads again. They are made only once naga has
//! shown the need, so a kernel that it takes as it is gets read once. Every span that leaves this
//! module, in naga's module or in an error, refers to the user's own text.

mod builtins;
mod debug_output;
mod directives;
mod edits;
mod fold;
mod lanes;
mod lets;
mod messages;
mod names;
mod pointers;
pub mod renumber;
mod returns;
mod syntax;
mod tiles;
mod tokens;
mod value;

use std::borrow::Cow;

use naga::back::PipelineConstants;
use naga::back::pipeline_constants::{PipelineConstantError, process_overrides};
use naga::front::Typifier;
use naga::front::wgsl::{ParseError, parse_str};
use naga::proc::{ResolveContext, ResolveError};
use naga::valid::{Capabilities, ModuleInfo, ValidationFlags, Validator};
use naga::{Expression, Function, Literal, Module, ShaderStage};

use crate::depth::{self, Unfinished};
use crate::diagnostic::Diagnostic;
use crate::{overrides, rules};
pub(crate) use directives::enables_tf32;
use edits::Edits;
use names::Names;
use tokens::Tokens;

/// naga's module for `text`, validated.
pub fn parse(text: &str) -> Result<(Module, ModuleInfo), Diagnostic> {
    let (_, module, info) = repair(text, false)?;
    Ok((module, info))
}

/// The module that [`parse`] gave for `text`, with one compute entry point and its overrides fixed.
pub fn fix_overrides<'a>(
    text: &str,
    (module, info): (&'a Module, &'a ModuleInfo),
    entry: &str,
    overrides: &[(String, f64)],
) -> Result<(Cow<'a, Module>, Cow<'a, ModuleInfo>), Diagnostic> {
    let entry = Some((ShaderStage::Compute, entry));
    let values: PipelineConstants = overrides.iter().cloned().collect();
    let explain = |error| match error {
        PipelineConstantError::MissingValue(key) => overrides::missing(module, &key),
        other => messages::with_overrides(text, &other),
    };
    match process_overrides(module, info, entry, &values) {
        // naga evaluates every function again here, and no longer knows which values are a `let`'s.
        Err(
            PipelineConstantError::ConstantEvaluatorError(_)
            | PipelineConstantError::ValidationError(_),
        ) => {
            let (_, module, info) = repair(text, true)?;
            let (module, info) =
                process_overrides(&module, &info, entry, &values).map_err(explain)?;
            Ok((
                Cow::Owned(module.into_owned()),
                Cow::Owned(info.into_owned()),
            ))
        }
        outcome => outcome.map_err(explain),
    }
}

/// `text` with the repairs that are edits. Those of pointer parameters and of cooperative matrices
/// are not.
pub fn for_naga(text: &str) -> Cow<'_, str> {
    let repaired = depth::on_large_stack(text, || repair(text, false).ok().map(|it| it.0));
    let mut edits = (repaired.ok().flatten()).unwrap_or_else(|| directives::edits(text));
    edits.apply(text).0
}

fn repair(text: &str, hides_lets: bool) -> Result<(Edits, Module, ModuleInfo), Diagnostic> {
    let mut edits = directives::edits(text);
    if hides_lets {
        lets::hide_all(&Names::new(&Tokens::new(text)), &mut edits);
    }
    let mut outcome = read_edited(text, &mut edits);
    if !outcome.as_ref().is_ok_and(|it| !has_abstract_values(it)) {
        let (tokens, count) = (Tokens::new(text), edits.count());
        syntax::clarify(&tokens, &mut edits);
        let names = Names::new(&tokens);
        fold::fold(&names, &directives::known(text), &mut edits)?;
        if !hides_lets {
            lets::hide_copies(&names, &mut edits);
        }
        if edits.count() > count {
            outcome = read_edited(text, &mut edits);
        }
    }

    let (mut module, count) = (outcome?, edits.count());
    returns::complete(text, &module, &mut edits);
    lanes::convert(text, &module, &mut edits);
    if edits.count() > count {
        module = read_edited(text, &mut edits)?;
    }
    pointers::specialise(&mut module)?;
    if rules::mentions_tiles(&module) {
        tiles::repair(&mut module);
    }

    // Everything is allowed here, so that lowering can refuse by name only what a kernel uses.
    match Validator::new(ValidationFlags::all(), Capabilities::all()).validate(&module) {
        Ok(info) => Ok((edits, module, info)),
        Err(error) if !hides_lets && messages::may_be_about_let(error.as_inner()) => {
            repair(text, true)
        }
        Err(error) => Err(messages::invalid(text, &error)),
    }
}

fn read_edited(text: &str, edits: &mut Edits) -> Result<Module, Diagnostic> {
    let (edited, origins) = edits.apply(text);
    let outcome = read(&edited).map_err(|cause| Diagnostic::new(cause.to_string()))?;
    let mut module = outcome.map_err(|error| messages::unparsed(text, &error, &origins))?;
    origins.restore(&mut module);
    Ok(module)
}

/// naga fails an assertion on an array whose size is a `const` that a `let` has copied.
fn read(text: &str) -> Result<Result<Module, ParseError>, Unfinished> {
    std::panic::catch_unwind(|| parse_str(text)).map_err(|_| Unfinished::Panicked)
}

/// Whether naga has left a call of abstract values to run time, where there are none.
fn has_abstract_values(module: &Module) -> bool {
    let is_abstract = |(_, expression): (_, &Expression)| {
        matches!(
            expression,
            Expression::Literal(Literal::AbstractInt(_) | Literal::AbstractFloat(_))
        )
    };
    (module.types.iter()).any(|(_, ty)| ty.inner.scalar().is_some_and(|it| it.is_abstract()))
        || all_functions(module).any(|it| it.expressions.iter().any(is_abstract))
}

fn all_functions(module: &Module) -> impl Iterator<Item = &Function> {
    let entries = module.entry_points.iter().map(|it| &it.function);
    module.functions.iter().map(|it| it.1).chain(entries)
}

/// Every function and entry point.
pub fn all_functions_mut(module: &mut Module) -> impl Iterator<Item = &mut Function> {
    let entries = module.entry_points.iter_mut().map(|it| &mut it.function);
    module.functions.iter_mut().map(|it| it.1).chain(entries)
}

/// The type of each of a function's expressions, before validation.
fn types(module: &Module, function: &Function) -> Result<Typifier, ResolveError> {
    let context =
        ResolveContext::with_locals(module, &function.local_variables, &function.arguments);
    let mut types = Typifier::new();
    if let Some((last, _)) = function.expressions.iter().next_back() {
        types.grow(last, &function.expressions, &context)?;
    }
    Ok(types)
}
