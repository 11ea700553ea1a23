//! naga's errors, in WGSL's terms.

use std::error::Error;

use naga::back::binary_operation_str;
use naga::back::pipeline_constants::PipelineConstantError;
use naga::common::wgsl::{TypeContext, address_space_str};
use naga::front::wgsl::ParseError;
use naga::proc::ResolveError;
use naga::valid::{
    CallError, Disalignment, EntryPointError, ExpressionError, FunctionError, GlobalVariableError,
    LocalVariableError, SubgroupError, TypeError, ValidationError, VaryingError,
};
use naga::{AddressSpace, Module, SwitchValue, TypeInner, WithSpan};

use super::debug_output::scrub;
use super::edits::Origins;
use super::tokens::Tokens;
use crate::diagnostic::Diagnostic;

/// What WGSL allows and naga refuses: part of naga's message or note, and how to spell it instead.
const VALID: [(&str, &str); 8] = [
    (
        "assignments to swizzles",
        "assign the whole vector, or one component at a time",
    ),
    (
        "language extension `swizzle_assignment`",
        "remove the directive, and assign one component at a time",
    ),
    (
        "language extension `uniform_buffer_standard_layout`",
        "remove the directive, and put such data in a `var<storage>`",
    ),
    (
        "language extension `linear_indexing`",
        "remove the directive, and compute the index from the ids",
    ),
    (
        "`@diagnostic(…)` attribute(s) not yet implemented",
        "move the attribute to the function, or remove it",
    ),
    (
        "Not implemented as constant expression",
        "make the call in a function's `let`, or write its value",
    ),
    (
        "array constructor exceeds the maximum",
        "put the table in a buffer",
    ),
    (
        "multi dimensional",
        "make the workgroup one-dimensional, and compute the other ids from `local_invocation_index`",
    ),
];

/// The note for valid WGSL that is refused.
pub(super) fn valid(advice: &str) -> String {
    format!("this is valid WGSL that naga does not take; {advice}")
}

/// A message in WGSL's terms, with a note if it is about valid WGSL.
fn diagnostic(text: &str, message: &str, notes: &[&str]) -> Diagnostic {
    let says = |part| message.contains(part) || notes.iter().any(|it| it.contains(part));
    let mut diagnostic = Diagnostic::new(scrub(text, message));
    diagnostic.notes = match VALID.iter().find(|it| says(it.0)) {
        Some((_, advice)) => vec![valid(advice)],
        None => notes.iter().map(|it| scrub(text, it)).collect(),
    };
    diagnostic
}

pub(super) fn unparsed(tokens: &Tokens<'_>, error: &ParseError, origins: &Origins) -> Diagnostic {
    /// The remark on an error in evaluating a constant.
    const EVALUATED: &str = "see msg";
    let text = tokens.text;
    let message = (error.message()).replace(r#"found """#, "found the end of the file");
    let mut all = diagnostic(text, &message, &Vec::from_iter(error.notes()));
    for (span, remark) in error.labels() {
        let span = origins.of(span);
        // In a function, naga leaves `&&` and `||` to run time, and so evaluates both sides.
        if follows_logic(tokens, span.to_range().unwrap_or_default().end) {
            let note = valid("put the whole condition in a `const`");
            if remark == EVALUATED {
                all = all.note(format!(
                    "if a constant before `&&` or `||` skips it, {note}"
                ));
            } else if message.contains("`switch` case") {
                all = all.note(format!("if `&&` or `||` joins constants here, {note}"));
            }
        }
        let remark = if remark == EVALUATED { "" } else { remark };
        all = all.label(span, scrub(text, remark));
    }
    all
}

/// Whether a statement other than a `const` has `&&` or `||` before this offset.
fn follows_logic(tokens: &Tokens<'_>, offset: usize) -> bool {
    let before = (0..tokens.at_offset(offset)).rev();
    let mut statement = before.take_while(|&at| !matches!(tokens.word(at), ";" | "{" | "}"));
    !(statement.clone()).any(|at| matches!(tokens.word(at), "const" | "const_assert"))
        && statement.any(|at| matches!(tokens.text[tokens.start(at)..].get(..2), Some("&&" | "||")))
}

pub(super) fn untyped(error: &ResolveError) -> Diagnostic {
    diagnostic("", &error.to_string(), &[])
}

pub(super) fn with_overrides(text: &str, error: &PipelineConstantError) -> Diagnostic {
    let mut diagnostic = match error {
        PipelineConstantError::ValidationError(error) => return invalid(text, error),
        other => diagnostic(text, &other.to_string(), &[]),
    };
    diagnostic.message.insert_str(0, "with these overrides: ");
    diagnostic
}

pub(super) fn argument_count(required: usize, given: usize) -> String {
    let plural = if required == 1 { "" } else { "s" };
    format!("the function takes {required} argument{plural}, not {given}")
}

/// naga nests its errors from the function inwards.
fn chain(error: &ValidationError) -> impl Iterator<Item = &(dyn Error + 'static)> {
    std::iter::successors(Some(error as &dyn Error), |&error| error.source())
}

/// The error of type `T` in the chain. naga leaves an entry point's `FunctionError` out of it.
pub(super) fn find<T: Error + 'static>(error: &ValidationError) -> Option<&T> {
    let hidden = match error {
        ValidationError::EntryPoint {
            source: EntryPointError::Function(inner),
            ..
        } => Some(inner as &dyn Error),
        _ => None,
    };
    chain(error).chain(hidden).find_map(|it| it.downcast_ref())
}

/// Whether `error` may come of naga's taking a `let` for a constant.
pub(super) fn may_be_about_let(error: &ValidationError) -> bool {
    matches!(
        find(error),
        Some(
            ExpressionError::DivideByZero
                | ExpressionError::ShiftAmountTooLarge { .. }
                | ExpressionError::IndexOutOfBounds(..)
                | ExpressionError::NegativeIndex(_)
                | ExpressionError::InvalidIndexType(_)
        )
    )
}

pub(super) fn invalid(text: &str, error: &WithSpan<ValidationError>) -> Diagnostic {
    let inner = error.as_inner();
    let diagnostic = reworded(inner).unwrap_or_else(|| {
        let cause = chain(inner).last().map(ToString::to_string);
        diagnostic(text, &cause.unwrap_or_default(), &[])
    });
    let span = error.spans().last().map(|(span, _)| *span);
    diagnostic.label(span.unwrap_or_default(), "")
}

/// The common errors whose own text says little without naga's handles.
fn reworded(error: &ValidationError) -> Option<Diagnostic> {
    if let Some(GlobalVariableError::Alignment(AddressSpace::Uniform, _, fault)) = find(error)
        && !matches!(
            fault,
            Disalignment::NonHostShareable | Disalignment::UnsizedMember { .. }
        )
    {
        let note = "this is valid WGSL that naga does not take; make it a `var<storage>`, \
                    or align each array element and nested struct to 16 bytes";
        let cause = scrub("", &fault.to_string());
        return Some(Diagnostic::new(format!("in a uniform, {cause}")).note(note));
    }
    if let Some(FunctionError::InvalidReturnType {
        expression: None, ..
    }) = find(error)
    {
        let note = "WGSL lets any loop with a condition end, even `while true`; use `loop`, or add a `return`";
        return Some(Diagnostic::new("the function can end without returning a value").note(note));
    }
    let message = (find(error).and_then(of_expression))
        .or_else(|| find(error).and_then(of_statement))
        .or_else(|| of_declaration(error));
    message.map(Diagnostic::new)
}

fn type_name(ty: &TypeInner) -> String {
    match ty {
        TypeInner::Scalar(_) | TypeInner::Vector { .. } | TypeInner::Matrix { .. } => {
            let mut name = String::new();
            let _ = Module::default().types.write_type_inner(ty, &mut name);
            format!("`{name}`")
        }
        TypeInner::Array { .. } => "an array".to_owned(),
        TypeInner::Struct { .. } => "a struct".to_owned(),
        TypeInner::CooperativeMatrix { .. } => "a cooperative matrix".to_owned(),
        _ if ty.pointer_space().is_some() => "a pointer".to_owned(),
        _ => "a resource".to_owned(),
    }
}

fn of_expression(error: &ExpressionError) -> Option<String> {
    use ExpressionError::*;
    Some(match error {
        InvalidBinaryOperandTypes {
            op,
            lhs_type,
            rhs_type,
            ..
        } => {
            let (left, right) = (type_name(lhs_type), type_name(rhs_type));
            format!(
                "`{}` does not take {left} and {right}",
                binary_operation_str(*op)
            )
        }
        InvalidBaseType(_) => "this value cannot be indexed".to_owned(),
        InvalidIndexType(_) => {
            "an index must be an integer, of 32 bits if it is a constant".to_owned()
        }
        NegativeIndex(_) => "a constant index cannot be negative".to_owned(),
        IndexOutOfBounds(_, index) => format!("the constant index {index} is out of bounds"),
        InvalidArrayType(_) => "`arrayLength` takes a pointer to a run-time array".to_owned(),
        InvalidBooleanVector(_) => "`all` and `any` take a `bool` or a vector of them".to_owned(),
        InvalidPointerType(_) => "this has no fixed size, so it cannot be read whole".to_owned(),
        InvalidZeroValue(_) => "this type has no zero value".to_owned(),
        _ => return None,
    })
}

fn of_statement(error: &FunctionError) -> Option<String> {
    use FunctionError::*;
    let message = match error {
        InvalidCall {
            error: CallError::ArgumentCount { required, seen },
            ..
        } => return Some(argument_count(*required, *seen)),
        InvalidCall {
            error: CallError::ArgumentType { index, .. },
            ..
        } => return Some(format!("argument {} has the wrong type", index + 1)),
        ConflictingSwitchCase(SwitchValue::I32(case)) => {
            return Some(format!("the `switch` has the case {case} twice"));
        }
        ConflictingSwitchCase(SwitchValue::U32(case)) => {
            return Some(format!("the `switch` has the case {case} twice"));
        }
        InvalidReturnType { .. } => "this value does not have the function's return type",
        InvalidIfType(_) => "a condition must be a `bool`",
        InvalidStorePointer(_) => {
            "this cannot be assigned to: it is read-only, or has no fixed size"
        }
        InvalidStoreTypes { .. } => "the value does not have the type of what it is assigned to",
        InvalidSubgroup(SubgroupError::InvalidOperand(_)) => {
            "the subgroup function does not take an argument of this type"
        }
        LocalVariable {
            source: LocalVariableError::InvalidType(_),
            ..
        } => "a function's variable cannot have this type",
        _ => return None,
    };
    Some(message.to_owned())
}

fn of_declaration(error: &ValidationError) -> Option<String> {
    if let Some(VaryingError::InvalidBuiltInType(_, ty)) = find(error) {
        return Some(format!("this `@builtin` cannot be {}", type_name(ty)));
    }
    if let Some(TypeError::InvalidPointerToUnsized { space, .. }) = find(error) {
        let space = address_space_str(*space).0.unwrap_or("function");
        return Some(format!(
            "a run-time array can be in `storage`, but not in `{space}`"
        ));
    }
    if let Some(TypeError::InvalidDynamicArray(name, _)) = find(error) {
        return Some(format!(
            "`{name}` has no fixed size, so it must be the last member"
        ));
    }
    let message = match (find(error), find(error)) {
        (Some(GlobalVariableError::MissingTypeFlags { .. }), _) => {
            "a variable in this address space cannot have this type"
        }
        (Some(GlobalVariableError::InvalidBinding), _) => {
            "a buffer needs `@group` and `@binding`, and no other variable may have them"
        }
        (_, Some(EntryPointError::BindingCollision(_))) => {
            "the entry point uses another variable with the same `@group` and `@binding`"
        }
        (_, Some(EntryPointError::InvalidGlobalUsage(..))) => {
            "the entry point uses this variable in a way that its declaration forbids"
        }
        _ => return None,
    };
    Some(message.to_owned())
}
