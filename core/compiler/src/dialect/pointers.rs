//! naga refuses a parameter that points into storage, workgroup, uniform or immediate memory.
//!
//! A pointer cannot be chosen at run time, so each argument is a known part of a known variable, and
//! only its indexes vary. A function gets one copy for each such part that its callers pass. The copy
//! takes the indexes in place of the pointer, and starts by making the pointer again.

use std::collections::HashMap;

use naga::front::Typifier;
use naga::{
    AddressSpace, Arena, Expression, Function, FunctionArgument, GlobalVariable, Handle, Literal,
    Module, Scalar, ScalarKind, Span, Statement, Type, TypeInner, UniqueArena,
};

use super::renumber::{self, Value, for_each_block};
use crate::diagnostic::Diagnostic;
use crate::limits::{DECLARATIONS, INLINED_SIZE};
use crate::rules;

/// Where a pointer leads, whatever its indexes are.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Place {
    variable: Handle<GlobalVariable>,
    steps: Vec<Step>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Step {
    Member(u32),
    /// An index of this type. Constant ones are passed too, so that `&a[0]` and `&a[1]` share a copy.
    Index(Scalar),
}

/// A function, and the number of one of its copies.
type CopyId = (Handle<Function>, usize);

struct Specialiser {
    /// For each function, the places that each of its copies is for.
    wanted: Vec<Vec<Vec<Place>>>,
    numbers: HashMap<(Handle<Function>, Vec<Place>), usize>,
    size: usize,
}

/// Leaves no such parameter in `module`. A function that has one and is never called is dropped.
pub(super) fn specialise(module: &mut Module) -> Result<(), Diagnostic> {
    let is_plain = |it: &Function| !it.arguments.iter().any(|it| is_shared(&module.types, it));
    if module.functions.iter().all(|it| is_plain(it.1)) {
        return Ok(());
    }
    check_calls(module)?;
    // The copies reach each variable by its own name, which would hide a breach.
    rules::check_aliasing(module)?;
    let only_itself = |it| Vec::from_iter(is_plain(it).then(Vec::new));
    let mut specialiser = Specialiser {
        wanted: module
            .functions
            .iter()
            .map(|it| only_itself(it.1))
            .collect(),
        numbers: HashMap::new(),
        size: 0,
    };

    // Callers come after their callees, so going backwards finds all of a function's copies in time.
    let mut entries = std::mem::take(&mut module.entry_points);
    let mut entry_callees = Vec::new();
    for entry in &mut entries {
        entry_callees.push(specialiser.pass_indexes(module, &mut entry.function)?);
    }
    let mut copies = Vec::new();
    for handle in Vec::from_iter(module.functions.iter().map(|it| it.0).rev()) {
        let span = module.functions.get_span(handle);
        let wanted = std::mem::take(&mut specialiser.wanted[handle.index()]);
        for (number, places) in wanted.iter().enumerate() {
            let mut copy = module.functions[handle].clone();
            if !places.is_empty() {
                specialiser.grow(size(module, &copy), span)?;
                take_indexes(&mut module.types, &mut copy, places);
            }
            let callees = specialiser.pass_indexes(module, &mut copy)?;
            copies.push(((handle, number), copy, callees, span));
        }
    }

    let (mut functions, mut handles) = (Arena::new(), HashMap::new());
    for (id, mut copy, callees, span) in copies.into_iter().rev() {
        link(&mut copy, &callees, &handles);
        handles.insert(id, functions.append(copy, span));
    }
    for (entry, callees) in entries.iter_mut().zip(entry_callees) {
        link(&mut entry.function, &callees, &handles);
    }
    (module.functions, module.entry_points) = (functions, entries);
    Ok(())
}

/// The memory that a copy takes, counted in expressions.
fn size(module: &Module, function: &Function) -> usize {
    const BYTES: usize = size_of::<Expression>();
    let expressions = function.expressions.iter().map(|(_, it)| match it {
        Expression::Compose { components, .. } => 1 + size_of_val(&components[..]) / BYTES,
        _ => 1,
    });
    let statements = rules::nested_statements(&function.body).map(|(it, _)| match it {
        Statement::Call { arguments, .. } => 1 + size_of_val(&arguments[..]) / BYTES,
        Statement::Switch { cases, .. } => 1 + cases.len(),
        _ => 1,
    });
    let names = (function.local_variables.iter().map(|it| it.1.name.as_ref()))
        .chain(function.arguments.iter().map(|it| it.name.as_ref()))
        .chain(function.named_expressions.values().map(Some))
        .chain([function.name.as_ref()])
        .map(|name| 1 + name.map_or(0, String::len) / BYTES);
    // Validation keeps a byte for each function's use of each variable.
    expressions.chain(statements).chain(names).sum::<usize>()
        + module.global_variables.len() / BYTES
}

fn is_shared(types: &UniqueArena<Type>, parameter: &FunctionArgument) -> bool {
    let space = types[parameter.ty].inner.pointer_space();
    space.is_some_and(|it| !matches!(it, AddressSpace::Function | AddressSpace::Private))
}

/// naga has checked the type of each argument, but leaves their number to validation.
fn check_calls(module: &Module) -> Result<(), Diagnostic> {
    let statements = super::all_functions(module).flat_map(|it| rules::nested_statements(&it.body));
    for (statement, span) in statements {
        if let Statement::Call {
            function,
            arguments,
            ..
        } = statement
            && let required = module.functions[*function].arguments.len()
            && required != arguments.len()
        {
            let message = super::messages::argument_count(required, arguments.len());
            return Err(Diagnostic::new(message).label(span, ""));
        }
    }
    Ok(())
}

/// Replaces each shared pointer among the parameters by the indexes of its place.
fn take_indexes(types: &mut UniqueArena<Type>, function: &mut Function, places: &[Place]) {
    let (mut places, mut fates) = (places.iter(), Vec::new());
    for parameter in std::mem::take(&mut function.arguments) {
        let place = is_shared(types, &parameter)
            .then(|| places.next())
            .flatten();
        fates.push((function.arguments.len() as u32, place));
        let Some(place) = place else {
            function.arguments.push(parameter);
            continue;
        };
        for step in &place.steps {
            if let Step::Index(scalar) = *step {
                let (name, inner) = (None, TypeInner::Scalar(scalar));
                function.arguments.push(FunctionArgument {
                    ty: types.insert(Type { name, inner }, Span::UNDEFINED),
                    name: None,
                    binding: None,
                });
            }
        }
    }
    renumber::rewrite(function, |output, _, _, expression| {
        let Expression::FunctionArgument(old) = expression else {
            output.push(expression);
            return;
        };
        let (mut next, place) = fates[old as usize];
        let Some(place) = place else {
            output.push(Expression::FunctionArgument(next));
            return;
        };
        let mut base = output.push(Expression::GlobalVariable(place.variable));
        for step in &place.steps {
            base = match *step {
                Step::Member(index) => output.push(Expression::AccessIndex { base, index }),
                Step::Index(_) => {
                    let index = output.push(Expression::FunctionArgument(next));
                    next += 1;
                    output.push(Expression::Access { base, index })
                }
            };
        }
    });
}

impl Specialiser {
    /// Makes each call pass indexes in place of shared pointers. Gives the copy that each must call,
    /// in the order of [`for_each_call`].
    fn pass_indexes(
        &mut self,
        module: &Module,
        caller: &mut Function,
    ) -> Result<Vec<CopyId>, Diagnostic> {
        let types = super::types(module, caller).map_err(|it| super::messages::untyped(&it))?;
        let (expressions, mut callees) = (&mut caller.expressions, Vec::new());
        for_each_call(&mut caller.body, |&mut callee, arguments, _, span| {
            let parameters = &module.functions[callee].arguments;
            let mut places = Vec::new();
            for (argument, parameter) in std::mem::take(arguments).into_iter().zip(parameters) {
                if !is_shared(&module.types, parameter) {
                    arguments.push(argument);
                    continue;
                }
                let Some((place, indexes)) = place_of(module, &types, expressions, argument) else {
                    let message = "this pointer does not lead to a variable at module scope";
                    callees.push(Err(Diagnostic::new(message).label(span, "")));
                    return;
                };
                if let Err(fault) = self.grow(place.steps.len(), span) {
                    return callees.push(Err(fault));
                }
                arguments.extend(indexes);
                places.push(place);
            }
            callees.push(Ok((callee, self.number(callee, places))));
        });
        callees.into_iter().collect()
    }

    fn number(&mut self, function: Handle<Function>, places: Vec<Place>) -> usize {
        if places.is_empty() {
            return 0;
        }
        let wanted = &mut self.wanted[function.index()];
        let number = self.numbers.entry((function, places));
        *number.or_insert_with_key(|(_, places)| {
            wanted.push(places.clone());
            wanted.len() - 1
        })
    }

    /// Copies can multiply at each level of calls.
    fn grow(&mut self, by: usize, span: Span) -> Result<(), Diagnostic> {
        self.size += by;
        let (limit, what) = match (self.numbers.len(), self.size) {
            (copies, _) if copies > DECLARATIONS => (DECLARATIONS, "copies of functions"),
            (_, size) if size > INLINED_SIZE => (INLINED_SIZE, "operations"),
            _ => return Ok(()),
        };
        Err(
            Diagnostic::new(format!("the kernel passes the limit of {limit} {what}"))
                .label(span, "reached here")
                .note("a function is copied for each variable or member that its pointer parameters are given"),
        )
    }
}

/// The place that `pointer` leads to, and the value of each of its indexes.
fn place_of(
    module: &Module,
    types: &Typifier,
    expressions: &mut Arena<Expression>,
    mut pointer: Value,
) -> Option<(Place, Vec<Value>)> {
    let (mut steps, mut indexes) = (Vec::new(), Vec::new());
    loop {
        pointer = match expressions[pointer] {
            Expression::GlobalVariable(variable) => {
                steps.reverse();
                indexes.reverse();
                return Some((Place { variable, steps }, indexes));
            }
            Expression::Access { base, index } => {
                // An index that is no integer is left for validation to find in the caller.
                let scalar = types.get(index, &module.types).scalar();
                let integer =
                    scalar.filter(|it| matches!(it.kind, ScalarKind::Sint | ScalarKind::Uint));
                steps.push(Step::Index(integer.unwrap_or(Scalar::U32)));
                indexes.push(index);
                base
            }
            Expression::AccessIndex { base, index } => {
                let whole = types.get(base, &module.types).pointer_base_type()?;
                if let TypeInner::Struct { .. } = whole.inner_with(&module.types) {
                    steps.push(Step::Member(index));
                } else {
                    let literal = Expression::Literal(Literal::U32(index));
                    steps.push(Step::Index(Scalar::U32));
                    indexes.push(expressions.append(literal, expressions.get_span(pointer)));
                }
                base
            }
            _ => return None,
        };
    }
}

/// Points each call at its copy.
fn link(caller: &mut Function, callees: &[CopyId], handles: &HashMap<CopyId, Handle<Function>>) {
    let (expressions, mut callees) = (&mut caller.expressions, callees.iter());
    for_each_call(&mut caller.body, |callee, _, result, _| {
        *callee = callees.next().map_or(*callee, |it| handles[it]);
        if let Some(result) = result {
            expressions[result] = Expression::CallResult(*callee);
        }
    });
}

/// Visits the callee, the arguments, the result and the span of each call.
fn for_each_call(
    body: &mut naga::Block,
    mut visit: impl FnMut(&mut Handle<Function>, &mut Vec<Value>, Option<Value>, Span),
) {
    for_each_block(body, |block| {
        for (statement, span) in block.span_iter_mut() {
            if let Statement::Call {
                function,
                arguments,
                result,
            } = statement
            {
                visit(
                    function,
                    arguments,
                    *result,
                    span.copied().unwrap_or_default(),
                );
            }
        }
    });
}
