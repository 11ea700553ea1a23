//! Replaces one expression by several. naga wants operands to come before their users, so a function's
//! expressions are all copied to a new arena, and every handle changes.

use wgpu::naga::valid::{FunctionInfo, ModuleInfo};
use wgpu::naga::{
    Arena, AtomicFunction, Block, Expression, Function, GatherMode, Handle, Literal, Module, Range,
    Span, Statement, TypeInner,
};

type Value = Handle<Expression>;

/// Where a rule puts the replacement of one expression.
pub(crate) struct Output {
    arena: Arena<Expression>,
    span: Span,
}

impl Output {
    pub(crate) fn push(&mut self, expression: Expression) -> Value {
        self.arena.append(expression, self.span)
    }

    /// `literal` in each component of a scalar or vector that has the shape of `ty`.
    pub(crate) fn splat(&mut self, literal: Literal, ty: &TypeInner) -> Value {
        let value = self.push(Expression::Literal(literal));
        match *ty {
            TypeInner::Vector { size, .. } => self.push(Expression::Splat { size, value }),
            _ => value,
        }
    }
}

/// Pushes what stands for an expression, given with its type. The last that it pushes is the result.
pub(crate) type Rule = fn(&mut Output, Expression, &TypeInner);

pub(super) fn rewrite_module(module: &mut Module, info: &ModuleInfo, rule: Rule) {
    let types = &module.types;
    let apply = |function: &mut Function, info: &FunctionInfo| {
        rewrite(function, |output, old, expression| {
            rule(output, expression, info[old].ty.inner_with(types));
        });
    };
    for (handle, function) in module.functions.iter_mut() {
        apply(function, &info[handle]);
    }
    for (at, entry) in module.entry_points.iter_mut().enumerate() {
        apply(&mut entry.function, info.get_entry_point(at));
    }
}

/// `replace` gets each expression's old handle, and the expression with new handles for operands.
pub(super) fn rewrite(
    function: &mut Function,
    mut replace: impl FnMut(&mut Output, Value, Expression),
) {
    let mut output = Output {
        arena: Arena::new(),
        span: Span::UNDEFINED,
    };
    let (mut replacements, mut results) = (Vec::new(), Vec::<Value>::new());
    // What needed no `Emit`, such as an argument, is there from the function's start.
    let mut body = Block::new();
    for (old, mut expression, span) in function.expressions.drain() {
        let (first, was_emitted) = (output.arena.len(), !expression.needs_pre_emit());
        expression_operands(&mut expression, |it| *it = results[it.index()]);
        output.span = span;
        replace(&mut output, old, expression);
        let pushed = output.arena.range_from(first);
        results.extend(pushed.first_and_last().map(|(_, last)| last));
        if !was_emitted {
            emit_all(&output.arena, pushed.clone(), &mut body);
        }
        replacements.push(pushed);
    }
    let renumbering = Renumbering {
        arena: &output.arena,
        replacements,
        results,
    };
    renumbering.block(&mut function.body);
    body.append(&mut function.body);
    function.body = body;
    for (_, local) in function.local_variables.iter_mut() {
        local.init.iter_mut().for_each(|it| renumbering.adjust(it));
    }
    let names = std::mem::take(&mut function.named_expressions).into_iter();
    function.named_expressions = names
        .map(|(old, name)| (renumbering.results[old.index()], name))
        .collect();
    function.expressions = output.arena;
}

fn emit_all(arena: &Arena<Expression>, range: Range<Expression>, block: &mut Block) {
    for handle in range.filter(|&it| !arena[it].needs_pre_emit()) {
        let one = Range::new_from_bounds(handle, handle);
        block.push(Statement::Emit(one), arena.get_span(handle));
    }
}

/// By the index of each old expression, all that replaces it and the last of that.
struct Renumbering<'a> {
    arena: &'a Arena<Expression>,
    replacements: Vec<Range<Expression>>,
    results: Vec<Value>,
}

impl Renumbering<'_> {
    fn adjust(&self, handle: &mut Value) {
        *handle = self.results[handle.index()];
    }

    fn block(&self, block: &mut Block) {
        for (mut statement, span) in std::mem::take(block).span_into_iter() {
            if let Statement::Emit(range) = statement {
                for old in range {
                    emit_all(self.arena, self.replacements[old.index()].clone(), block);
                }
                continue;
            }
            statement_operands(&mut statement, |it| self.adjust(it));
            super::blocks(&mut statement)
                .into_iter()
                .for_each(|inner| self.block(inner));
            block.push(statement, span);
        }
    }
}

// The next two leave out images, rays and cooperative matrices, which no `Kernel` uses.

fn expression_operands(expression: &mut Expression, mut visit: impl FnMut(&mut Value)) {
    use Expression::*;
    match expression {
        Compose { components, .. } => components.iter_mut().for_each(visit),
        AccessIndex { base: a, .. }
        | Splat { value: a, .. }
        | Swizzle { vector: a, .. }
        | Load { pointer: a }
        | Unary { expr: a, .. }
        | Relational { argument: a, .. }
        | As { expr: a, .. }
        | Bitcast { expr: a, .. }
        | ArrayLength(a) => visit(a),
        Access { base: a, index: b }
        | Binary {
            left: a, right: b, ..
        } => [a, b].into_iter().for_each(visit),
        Select {
            condition,
            accept,
            reject,
        } => [condition, accept, reject].into_iter().for_each(visit),
        Math {
            arg,
            arg1,
            arg2,
            arg3,
            ..
        } => {
            visit(arg);
            [arg1, arg2, arg3].into_iter().flatten().for_each(visit);
        }
        _ => {}
    }
}

fn statement_operands(statement: &mut Statement, mut visit: impl FnMut(&mut Value)) {
    use GatherMode::{Broadcast, QuadBroadcast, Shuffle, ShuffleDown, ShuffleUp, ShuffleXor};
    use Statement::*;
    match statement {
        If { condition: a, .. } | Switch { selector: a, .. } => visit(a),
        Loop { break_if: a, .. } | Return { value: a } => a.iter_mut().for_each(visit),
        Store {
            pointer: a,
            value: b,
        }
        | WorkGroupUniformLoad {
            pointer: a,
            result: b,
        }
        | SubgroupCollectiveOperation {
            argument: a,
            result: b,
            ..
        }
        | SubgroupBallotFindBit {
            argument: a,
            result: b,
            ..
        } => [a, b].into_iter().for_each(visit),
        Atomic {
            pointer,
            fun,
            value,
            result,
        } => {
            if let AtomicFunction::Exchange {
                compare: Some(expected),
            } = fun
            {
                visit(expected);
            }
            [pointer, value].into_iter().chain(result).for_each(visit);
        }
        Call {
            arguments, result, ..
        } => arguments.iter_mut().chain(result).for_each(visit),
        SubgroupBallot { result, predicate } => {
            predicate.iter_mut().chain([result]).for_each(visit)
        }
        SubgroupGather {
            mode,
            argument,
            result,
        } => {
            if let Broadcast(lane) | Shuffle(lane) | ShuffleDown(lane) | ShuffleUp(lane)
            | ShuffleXor(lane) | QuadBroadcast(lane) = mode
            {
                visit(lane);
            }
            [argument, result].into_iter().for_each(visit);
        }
        _ => {}
    }
}
