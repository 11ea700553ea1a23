//! naga misreads a constant vector that has a vector among its arguments. It counts a zero value as
//! one component, so `vec4(vec2i(), 1, 2).y` is 1 and the SPIR-V for the whole is invalid. Its `select`
//! counts any such argument as one.
//!
//! So these arguments are spelt as their components: in the text if they are constant, and in the
//! module if they come through a `let`, which naga looks through when it fixes overrides or writes SPIR-V.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use naga::proc::ExpressionKindTracker;
use naga::{Expression, Module, TypeInner};

use super::names::{Kind, Names};
use super::renumber::{self, Value};

/// The first token and the end of each constant argument that may be such a vector.
pub(super) fn constant_parts(
    names: &Names<'_>,
    is_constant: impl Fn(&Range<usize>) -> bool,
) -> HashMap<usize, usize> {
    let tokens = names.tokens;
    let is_select = |&at: &usize| tokens.word(at) == "select" && is_constant(&call(names, at));
    let selects = (0..tokens.len())
        .filter(is_select)
        .map(|at| call(names, at));
    // Each part costs a parse of the constants that it names, so only those at risk are taken.
    let (is_selected, is_zero) = (reached_from(names, selects.collect()), zero_values(names));
    let mut parts = HashMap::new();
    if !is_selected.contains(&true) && !is_zero.contains(&true) {
        return parts;
    }
    let is_at_risk = |run: &Range<usize>| run.clone().any(|at| is_selected[at] || is_zero[at]);
    for (at, size) in (0..tokens.len()).filter_map(|at| Some((at, names.vector_size(at)?))) {
        let open = tokens.skip_template(at + 1);
        let arguments = tokens.arguments(open);
        if tokens.word(open) == "(" && (2..size).contains(&arguments.len()) {
            let has_name = |run: &Range<usize>| {
                run.clone().any(|at| {
                    tokens
                        .word(at)
                        .starts_with(|it: char| it.is_alphabetic() || it == '_')
                })
            };
            let constant = arguments
                .into_iter()
                .filter(|it| is_constant(it) && has_name(it) && is_at_risk(it));
            parts.extend(constant.map(|it| (it.start, it.end)));
        }
    }
    parts
}

fn call(names: &Names<'_>, name: usize) -> Range<usize> {
    name..names.tokens.closer(name + 1)
}

/// For each token, whether it is in one of the runs, or in a constant that they need.
fn reached_from(names: &Names<'_>, mut waiting: Vec<Range<usize>>) -> Vec<bool> {
    let (mut is_reached, mut seen) = (vec![false; names.tokens.len()], HashSet::new());
    while let Some(run) = waiting.pop() {
        for at in run.start..run.end.min(is_reached.len()) {
            is_reached[at] = true;
            let new = names.meaning(at).filter(|&it| seen.insert(it));
            waiting.extend(new.map(|it| names.declarations[it].value.clone()));
        }
    }
    is_reached
}

/// For each token, whether it starts a zero value, or names a constant that is made from one.
fn zero_values(names: &Names<'_>) -> Vec<bool> {
    let tokens = names.tokens;
    let is_zero_value = |&at: &usize| {
        let is_type = || match names.mentioned(at..at + 1).next() {
            Some(declaration) => declaration.kind == Kind::Type,
            None => [">", "vec", "mat"]
                .iter()
                .any(|it| tokens.word(at).starts_with(it)),
        };
        tokens.word(at + 1) == "(" && tokens.word(at + 2) == ")" && is_type()
    };
    let mut waiting = Vec::from_iter((0..tokens.len()).filter(is_zero_value));
    let mut is_zero = vec![false; tokens.len()];
    if waiting.is_empty() {
        return is_zero;
    }
    let mut uses = vec![Vec::new(); names.declarations.len()];
    for (at, index) in (0..tokens.len()).filter_map(|at| Some((at, names.meaning(at)?))) {
        uses[index].push(at);
    }
    let mut owners = HashMap::new();
    for (index, declaration) in names.declarations.iter().enumerate() {
        if declaration.kind == Kind::Const {
            owners.extend(declaration.value.clone().map(|at| (at, index)));
        }
    }
    while let Some(at) = waiting.pop() {
        is_zero[at] = true;
        if let Some(&owner) = owners.get(&at) {
            waiting.append(&mut uses[owner]);
        }
    }
    is_zero
}

/// Splits each such argument that is left in a function.
pub(super) fn split_parts(module: &mut Module) {
    let plans = Vec::from_iter(super::all_functions(module).map(|it| plan(module, it)));
    for (function, plan) in super::all_functions_mut(module).zip(plans) {
        if plan.is_empty() {
            continue;
        }
        renumber::rewrite(function, |output, old, operands, mut expression| {
            if let Expression::Compose { components, .. } = &mut expression {
                for (base, &operand) in std::mem::take(components).into_iter().zip(operands) {
                    let Some(&size) = plan.get(&(old, operand)) else {
                        components.push(base);
                        continue;
                    };
                    let part = |index| output.push(Expression::AccessIndex { base, index });
                    components.extend((0..size).map(part));
                }
            }
            output.push(expression);
        });
    }
}

/// The size of each argument to split, by its vector and itself.
fn plan(module: &Module, function: &naga::Function) -> HashMap<(Value, Value), u32> {
    let kinds = ExpressionKindTracker::from_arena(&function.expressions);
    let is_misread = |part: &&Value| match function.expressions[**part] {
        Expression::ZeroValue(_) | Expression::Constant(_) => true,
        // Only with overrides is the function evaluated again.
        _ => !module.overrides.is_empty() && kinds.is_const_or_override(**part),
    };
    let (mut plan, mut types) = (HashMap::new(), None);
    for (whole, expression) in function.expressions.iter() {
        if let Expression::Compose { ty, components } = expression
            && let TypeInner::Vector { size, .. } = module.types[*ty].inner
            && components.len() < size as usize
        {
            for &part in components.iter().filter(is_misread) {
                if let Ok(types) = types.get_or_insert_with(|| super::types(module, function))
                    && let TypeInner::Vector { size, .. } = *types.get(part, &module.types)
                {
                    plan.insert((whole, part), size as u32);
                }
            }
        }
    }
    plan
}
