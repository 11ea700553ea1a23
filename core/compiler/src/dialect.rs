//! Reads WGSL with naga, rewriting what naga refuses or misreads.
//!
//! Most repairs are edits to the text. Those for what naga misreads come first, and the others only once
//! it has shown the need, so a kernel that it takes gets read once. Every span that leaves this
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
mod vectors;

use std::borrow::Cow;

use naga::back::PipelineConstants;
use naga::back::pipeline_constants::{PipelineConstantError, process_overrides};
use naga::front::Typifier;
use naga::front::wgsl::parse_str;
use naga::proc::{ResolveContext, ResolveError};
use naga::valid::{Capabilities, ModuleInfo, ValidationFlags, Validator};
use naga::{Expression, Function, Literal, Module, ShaderStage};

use crate::depth;
use crate::diagnostic::Diagnostic;
use crate::{overrides, rules};
pub(crate) use directives::enables_tf32;
use edits::{Edits, Origins};
use fold::Calls;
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
    let tokens = Tokens::new(text);
    let names = Names::new(&tokens);
    let attempt = |calls| {
        let mut edits = directives::edits(text);
        lets::hide(&names, hides_lets, &mut edits);
        if calls == Calls::All {
            syntax::clarify(&tokens, &mut edits);
        }
        let outcome = fold::fold(&names, calls, &mut edits).and_then(|faults| {
            read_edited(&names, &mut edits).map_err(|error| fold::explain(error, faults))
        });
        (edits, outcome)
    };
    let start = |error: &Diagnostic| error.labels.first().map(|it| it.0.start);
    let (mut edits, outcome) = match attempt(Calls::Misread) {
        (edits, Ok(module)) if !has_abstract_values(&module) => (edits, Ok(module)),
        (_, first) => match (first, attempt(Calls::All)) {
            // A fault that only the edits bring out must not hide one that has nothing to do with them.
            (Err(first), (edits, Err(second)))
                if edits.touch(&second)
                    && !edits.touch(&first)
                    && start(&second) < start(&first) =>
            {
                return Err(first);
            }
            (_, second) => second,
        },
    };

    let (mut module, count) = (outcome?, edits.count());
    returns::complete(text, &module, &mut edits);
    lanes::convert(text, &module, &mut edits);
    if edits.count() > count {
        module = read_edited(&names, &mut edits)?;
    }
    pointers::specialise(&mut module)?;
    vectors::split_parts(&mut module);
    if rules::mentions_tiles(&module) {
        tiles::repair(&mut module);
    }

    // Everything is allowed here, so that lowering can refuse by name only what a kernel uses.
    match Validator::new(ValidationFlags::all(), Capabilities::all()).validate(&module) {
        Ok(info) => Ok((edits, module, info)),
        Err(error) if !hides_lets && messages::may_be_about_let(error.as_inner()) => {
            repair(text, true)
        }
        Err(error) => {
            let mut diagnostic = messages::invalid(text, &error);
            if let Some(call) = lanes::blamed(&module, error.as_inner()) {
                diagnostic.labels = vec![(call, String::new())];
            }
            Err(diagnostic)
        }
    }
}

fn read_edited(names: &Names<'_>, edits: &mut Edits) -> Result<Module, Diagnostic> {
    let (edited, origins) = edits.apply(names.tokens.text);
    check_shadowing(names, &edited, &origins)?;
    let outcome = parse_str(&edited);
    let mut module = outcome.map_err(|error| messages::unparsed(names.tokens, &error, &origins))?;
    origins.restore(&mut module);
    Ok(module)
}

/// Refuses an edit that calls one of WGSL's own names where the kernel has given it another meaning.
fn check_shadowing(names: &Names<'_>, edited: &str, origins: &Origins) -> Result<(), Diagnostic> {
    let is_written = |name: &str| {
        matches!(name, "u32" | "i16" | "u16" | "modf" | "frexp")
            || matches!(
                name.as_bytes(),
                [b'v', b'e', b'c', b'2'..=b'4']
                    | [b'm', b'a', b't', b'2'..=b'4', b'x', b'2'..=b'4']
            )
    };
    if !(names.declarations.iter()).any(|it| is_written(names.tokens.word(it.name))) {
        return Ok(());
    }
    let tokens = Tokens::new(edited);
    let names = Names::new(&tokens);
    let place = |at: usize| origins.of(tokens.bytes(at..at + 1).into());
    for at in (0..tokens.len()).filter(|&at| origins.is_new(tokens.start(at))) {
        if let Some(declaration) = names.mentioned(at..at + 1).next()
            && is_written(tokens.word(at))
            && tokens.word(at + 1) == "("
        {
            let message = format!("a declaration hides WGSL's own `{}`", tokens.word(at));
            return Err(Diagnostic::new(message)
                .label(place(at), "needed here")
                .label(place(declaration.name), "declared here")
                .note(messages::valid("rename the declaration")));
        }
    }
    Ok(())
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
