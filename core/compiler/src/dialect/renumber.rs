//! Replaces one expression by several. naga wants operands to come before their users, so a function's
//! expressions are all copied to a new arena, and every handle changes.

use naga::valid::{FunctionInfo, ModuleInfo};
use naga::{
    Arena, AtomicFunction, BinaryOperator, Block, Expression, Function, GatherMode, Handle,
    Literal, MathFunction, Module, Range, SampleLevel, Scalar, Span, Statement, TypeInner,
};
use smallvec::SmallVec;

/// An expression of a function.
pub type Value = Handle<Expression>;

/// Where a rule puts the replacement of one expression.
pub struct Output {
    arena: Arena<Expression>,
    span: Span,
}

impl Output {
    /// Appends an expression.
    pub fn push(&mut self, expression: Expression) -> Value {
        self.arena.append(expression, self.span)
    }

    /// `left op right`.
    pub fn binary(&mut self, op: BinaryOperator, left: Value, right: Value) -> Value {
        self.push(Expression::Binary { op, left, right })
    }

    /// A built-in function of one or two arguments.
    pub fn math(&mut self, fun: MathFunction, arg: Value, arg1: Option<Value>) -> Value {
        let (arg2, arg3) = (None, None);
        self.push(Expression::Math {
            fun,
            arg,
            arg1,
            arg2,
            arg3,
        })
    }

    /// A conversion of each component.
    pub fn convert(&mut self, expr: Value, target: Scalar) -> Value {
        self.push(Expression::As { expr, target })
    }

    /// `accept` where `condition` holds, and otherwise `reject`.
    pub fn select(&mut self, condition: Value, accept: Value, reject: Value) -> Value {
        self.push(Expression::Select {
            condition,
            accept,
            reject,
        })
    }

    /// `literal` in each component of a scalar or vector that has the shape of `ty`.
    pub fn splat(&mut self, literal: Literal, ty: &TypeInner) -> Value {
        let value = self.push(Expression::Literal(literal));
        self.splat_value(value, ty)
    }

    /// The same for a scalar that is computed.
    pub fn splat_value(&mut self, value: Value, ty: &TypeInner) -> Value {
        match *ty {
            TypeInner::Vector { size, .. } => self.push(Expression::Splat { size, value }),
            _ => value,
        }
    }
}

/// The types of an expression and of its operands, in order.
pub struct Types<'a> {
    /// The expression's own.
    pub result: &'a TypeInner,
    /// Its operands'.
    pub operands: SmallVec<[&'a TypeInner; 4]>,
}

/// Pushes the replacement of an expression. The last expression pushed is the result.
pub type Rule = fn(&mut Output, Expression, &Types<'_>);

/// Applies `rule` to every expression of every function.
pub fn rewrite_module(module: &mut Module, info: &ModuleInfo, rule: Rule) {
    let types = &module.types;
    let apply = |function: &mut Function, info: &FunctionInfo| {
        let type_of = |old: &Value| info[*old].ty.inner_with(types);
        rewrite(function, |output, old, old_operands, expression| {
            let types = Types {
                result: type_of(&old),
                operands: old_operands.iter().map(type_of).collect(),
            };
            rule(output, expression, &types);
        });
    };
    for (handle, function) in module.functions.iter_mut() {
        apply(function, &info[handle]);
    }
    for (at, entry) in module.entry_points.iter_mut().enumerate() {
        apply(&mut entry.function, info.get_entry_point(at));
    }
}

/// `replace` gets the old handles of each expression and of its operands, and then the expression
/// with new handles for operands.
pub fn rewrite(
    function: &mut Function,
    mut replace: impl FnMut(&mut Output, Value, &[Value], Expression),
) {
    let mut output = Output {
        arena: Arena::new(),
        span: Span::UNDEFINED,
    };
    let (mut replacements, mut results) = (Vec::new(), Vec::<Value>::new());
    // An expression that needed no `Emit`, such as an argument, has its replacement emitted first.
    let mut body = Block::new();
    for (old, mut expression, span) in function.expressions.drain() {
        let (first, was_emitted) = (output.arena.len(), !expression.needs_pre_emit());
        let mut old_operands = SmallVec::<[Value; 4]>::new();
        expression_operands(&mut expression, |it| {
            old_operands.push(*it);
            *it = results[it.index()];
        });
        output.span = span;
        replace(&mut output, old, &old_operands, expression);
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

/// For each old expression, by index: the range that replaces it, and the one that holds its value.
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
            blocks(&mut statement)
                .into_iter()
                .for_each(|inner| self.block(inner));
            block.push(statement, span);
        }
    }
}

/// The blocks directly inside a statement.
pub fn blocks(statement: &mut Statement) -> Vec<&mut Block> {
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

/// Visits `body` and the blocks in it at every depth, each before those inside it.
pub fn for_each_block(body: &mut Block, mut visit: impl FnMut(&mut Block)) {
    let mut waiting = vec![body];
    while let Some(block) = waiting.pop() {
        visit(block);
        waiting.extend(block.iter_mut().flat_map(blocks));
    }
}

// The next two leave out rays, which are not in WGSL. No kernel uses images, but its file may.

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
        | Derivative { expr: a, .. }
        | ArrayLength(a) => visit(a),
        ImageQuery { image, query } => {
            visit(image);
            if let naga::ImageQuery::Size { level: Some(level) } = query {
                visit(level);
            }
        }
        ImageLoad {
            image,
            coordinate,
            array_index,
            sample,
            level,
        } => {
            let optional = [array_index, sample, level].into_iter().flatten();
            [image, coordinate]
                .into_iter()
                .chain(optional)
                .for_each(visit);
        }
        ImageSample {
            image,
            sampler,
            coordinate,
            array_index,
            offset,
            level,
            depth_ref,
            ..
        } => {
            match level {
                SampleLevel::Exact(a) | SampleLevel::Bias(a) => visit(a),
                SampleLevel::Gradient { x, y } => [x, y].into_iter().for_each(&mut visit),
                SampleLevel::Auto | SampleLevel::Zero => {}
            }
            let optional = [array_index, offset, depth_ref].into_iter().flatten();
            [image, sampler, coordinate]
                .into_iter()
                .chain(optional)
                .for_each(visit);
        }
        Access { base: a, index: b }
        | Binary {
            left: a, right: b, ..
        } => [a, b].into_iter().for_each(visit),
        CooperativeLoad { data, .. } => [&mut data.pointer, &mut data.stride]
            .into_iter()
            .for_each(visit),
        CooperativeMultiplyAdd { a, b, c } => [a, b, c].into_iter().for_each(visit),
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
        ImageStore {
            image,
            coordinate,
            array_index,
            value,
        }
        | ImageAtomic {
            image,
            coordinate,
            array_index,
            value,
            ..
        } => {
            [image, coordinate, value]
                .into_iter()
                .chain(array_index)
                .for_each(visit);
        }
        DebugPrintf { arguments, .. } => arguments.iter_mut().for_each(visit),
        CooperativeStore { target, data } => [target, &mut data.pointer, &mut data.stride]
            .into_iter()
            .for_each(visit),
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
