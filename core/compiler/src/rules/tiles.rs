//! The types in operations on cooperative matrices, which naga hardly checks, and the shapes that an
//! entry point needs.

#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};

use naga::valid::{FunctionInfo, ModuleInfo};
use naga::{AddressSpace, CooperativeData, CooperativeRole, Expression, Function};
use naga::{Handle, Module, Span, Statement, TypeInner, VectorSize};

use super::syntax::nested_statements;
use crate::depth::tokens;
use crate::diagnostic::Diagnostic;
use crate::interface::{Scalar, TileShape};

/// Whether the module has a tile. naga drops a type that only a load names, so loads count too.
pub(crate) fn are_mentioned(module: &Module) -> bool {
    let entries = module.entry_points.iter().map(|it| &it.function);
    let functions = module.functions.iter().map(|it| it.1).chain(entries);
    let mut expressions = functions.flat_map(|it| it.expressions.iter());
    let mut types = module.types.iter();
    types.any(|(_, ty)| matches!(ty.inner, TypeInner::CooperativeMatrix { .. }))
        || expressions.any(|it| matches!(it.1, Expression::CooperativeLoad { .. }))
}

pub(super) fn check(text: &str, module: &Module, info: &ModuleInfo) -> Result<(), Diagnostic> {
    let all = Vec::from_iter(tokens(text));
    let declarations = all.windows(4).filter(|it| it[0].1 == "alias");
    let aliases = declarations.map(|it| (it[1].1, it[3].0)).collect();
    let functions = module.functions.iter().map(|(at, it)| (it, &info[at]));
    let entries = module.entry_points.iter().zip(0..);
    let entries = entries.map(|(it, at)| (&it.function, info.get_entry_point(at)));
    for (function, info) in functions.chain(entries) {
        let types = Types {
            module,
            function,
            info,
        };
        for (handle, expression) in function.expressions.iter() {
            match *expression {
                Expression::CooperativeLoad { data, .. } => {
                    types.check_place(&data, types.span(handle))?;
                    types.check_element(handle, text, &aliases)?;
                }
                Expression::CooperativeMultiplyAdd { a, b, c } => {
                    types.check_product(handle, [a, b, c])?;
                }
                _ => {}
            }
        }
        for (statement, span) in nested_statements(&function.body) {
            if let Statement::CooperativeStore { data, .. } = statement {
                types.check_place(data, span)?;
            }
        }
    }
    Ok(())
}

/// The shapes that the module's first entry point needs, each with a place that needs it. Code that
/// never runs counts too, since a driver is given it.
pub(crate) fn shapes(module: &Module, info: &ModuleInfo) -> Vec<(TileShape, Span)> {
    if !are_mentioned(module) {
        return Vec::new();
    }
    let (mut all, mut seen) = (Vec::<(TileShape, Span)>::new(), HashSet::new());
    let mut waiting = vec![(&module.entry_points[0].function, info.get_entry_point(0))];
    while let Some((function, own)) = waiting.pop() {
        let types = Types {
            module,
            function,
            info: own,
        };
        for (handle, _) in function.expressions.iter() {
            let shape = types.shape(handle);
            let new = shape.filter(|&it| all.iter().all(|known| known.0 != it));
            all.extend(new.map(|it| (it, types.span(handle))));
        }
        for (statement, _) in nested_statements(&function.body) {
            if let Statement::Call { function, .. } = *statement
                && seen.insert(function)
            {
                waiting.push((&module.functions[function], &info[function]));
            }
        }
    }
    // Products first, since they say the most.
    all.sort_by_key(|(it, _)| it.input.and(it.accumulator).is_none());
    all
}

/// The types of one function's expressions.
struct Types<'a> {
    module: &'a Module,
    function: &'a Function,
    info: &'a FunctionInfo,
}

impl Types<'_> {
    fn of(&self, at: Handle<Expression>) -> &TypeInner {
        self.info[at].ty.inner_with(&self.module.types)
    }

    fn span(&self, at: Handle<Expression>) -> Span {
        self.function.expressions.get_span(at)
    }

    fn tile(&self, at: Handle<Expression>) -> Option<(u32, Scalar, CooperativeRole)> {
        match *self.of(at) {
            TypeInner::CooperativeMatrix {
                rows, scalar, role, ..
            } => {
                let scalar = match scalar.width {
                    2 => Scalar::F16,
                    _ => Scalar::F32,
                };
                Some((rows as u32, scalar, role))
            }
            _ => None,
        }
    }

    fn shape(&self, at: Handle<Expression>) -> Option<TileShape> {
        let (size, scalar, role) = self.tile(at)?;
        let (input, accumulator) = match self.function.expressions[at] {
            Expression::CooperativeMultiplyAdd { a, .. } => (Some(self.tile(a)?.1), Some(scalar)),
            _ if role == CooperativeRole::C => (None, Some(scalar)),
            _ => (Some(scalar), None),
        };
        Some(TileShape {
            size,
            input,
            accumulator,
        })
    }

    fn check_product(
        &self,
        at: Handle<Expression>,
        operands: [Handle<Expression>; 3],
    ) -> Result<(), Diagnostic> {
        let [Some(a), Some(b), Some(c)] = operands.map(|it| self.tile(it)) else {
            return Ok(());
        };
        let problem = if a.0 != b.0 || a.0 != c.0 {
            "matrices of one size"
        } else if a.1 != b.1 {
            "two factors of one type"
        } else if a.1.bytes() > c.1.bytes() {
            "a sum that is at least as wide as its factors"
        } else {
            return Ok(());
        };
        let [a, b, c] = [a, b, c].map(|(size, scalar, _)| format!("{size}x{size} {scalar}"));
        Err(
            Diagnostic::new(format!("`coopMultiplyAdd` takes {problem}"))
                .label(self.span(at), format!("this is {a} times {b} plus {c}")),
        )
    }

    fn check_place(&self, data: &CooperativeData, span: Span) -> Result<(), Diagnostic> {
        use naga::Scalar as Naga;
        let blame = |at| Some(self.span(at)).filter(Span::is_defined).unwrap_or(span);
        if !matches!(
            *self.of(data.stride),
            TypeInner::Scalar(Naga::U32 | Naga::I32)
        ) {
            return Err(Diagnostic::new(
                "the stride of a cooperative matrix must be a `u32` or an `i32`",
            )
            .label(blame(data.stride), "it counts the array's elements"));
        }
        let element = self.element(data.pointer);
        let is_usable = matches!(
            element,
            Some(
                TypeInner::Scalar(Naga::F16 | Naga::F32)
                    | TypeInner::Vector {
                        size: VectorSize::Bi | VectorSize::Quad,
                        scalar: Naga::F16 | Naga::F32,
                    }
            )
        );
        if is_usable {
            return Ok(());
        }
        Err(Diagnostic::new(
            "a cooperative matrix must start at an element of an array in storage or workgroup memory",
        )
        .label(blame(data.pointer), "")
        .note("write `&array[index]`, where the elements are `f16` or `f32`, or a `vec2` or `vec4` of them"))
    }

    /// The type that `pointer` leads to, if that is an element of an array that invocations share.
    fn element(&self, pointer: Handle<Expression>) -> Option<&TypeInner> {
        let (Expression::Access { base, .. } | Expression::AccessIndex { base, .. }) =
            self.function.expressions[pointer]
        else {
            return None;
        };
        let TypeInner::Pointer {
            base,
            space: AddressSpace::Storage { .. } | AddressSpace::WorkGroup,
        } = *self.of(base)
        else {
            return None;
        };
        match self.module.types[base].inner {
            TypeInner::Array { base, .. } => Some(&self.module.types[base].inner),
            _ => None,
        }
    }

    /// naga gives a loaded tile the array's type of number, and forgets the one that was asked for. So
    /// that is read from the text. `aliases` has where the type of each alias starts.
    fn check_element(
        &self,
        load: Handle<Expression>,
        text: &str,
        aliases: &HashMap<&str, usize>,
    ) -> Result<(), Diagnostic> {
        let (Some(call), Some((_, found, _))) = (self.span(load).to_range(), self.tile(load))
        else {
            return Ok(());
        };
        let name_at = |start: usize| {
            let mut words = tokens(text.get(start..)?).map(|it| it.1);
            words.find(|it| {
                aliases.contains_key(it)
                    || !matches!(
                        *it,
                        "coopLoad" | "coopLoadT" | "coop_mat8x8" | "coop_mat16x16" | "<" | "("
                    )
            })
        };
        let names = std::iter::successors(name_at(call.start), |it| name_at(*aliases.get(it)?));
        match names.take(aliases.len() + 1).last() {
            Some(wanted @ ("f16" | "f32")) if wanted != found.to_string() => Err(Diagnostic::new(
                format!("a cooperative matrix of `{wanted}` cannot be loaded from an array of `{found}`"),
            )
            .label(self.span(load), "")
            .note("a load converts nothing: copy the numbers to a workgroup array of the other type first")),
            _ => Ok(()),
        }
    }
}
