//! Lets a kernel pass a pointer to part of a variable, as in `bump(&cells[i])`.
//!
//! naga accepts such a call, but its SPIR-V writer panics on it, because SPIR-V passes only whole
//! variables. So the part is copied to a variable of its own for the call, and copied back after
//! it. WGSL's rule against aliased arguments, which Tripod enforces, keeps anyone from noticing.

use wgpu::naga::{
    AddressSpace, Arena, Block, Expression, Function, GlobalVariable, Handle, LocalVariable,
    Module, Span, Statement, Type, TypeInner, front,
};

/// The module with those copies, if it needs any.
pub(crate) fn with_whole_arguments(source: &str) -> Option<Module> {
    let mut module = front::wgsl::parse_str(source).ok()?;
    let pointee = |ty| match module.types[ty].inner {
        TypeInner::Pointer { base, space } => Some((base, space)),
        _ => None,
    };
    let signatures = module.functions.iter();
    let mut rewriter = Rewriter {
        pointees: signatures
            .map(|(_, it)| it.arguments.iter().map(|it| pointee(it.ty)).collect())
            .collect(),
        globals: &mut module.global_variables,
        changed: false,
    };
    let entries = module
        .entry_points
        .iter_mut()
        .map(|entry| &mut entry.function);
    for function in module.functions.iter_mut().map(|it| it.1).chain(entries) {
        let mut body = std::mem::take(&mut function.body);
        rewriter.block(function, &mut body);
        function.body = body;
    }
    rewriter.changed.then_some(module)
}

type Pointee = (Handle<Type>, AddressSpace);

struct Rewriter<'a> {
    /// For each parameter of each function, what it points to.
    pointees: Vec<Vec<Option<Pointee>>>,
    globals: &'a mut Arena<GlobalVariable>,
    changed: bool,
}

impl Rewriter<'_> {
    fn block(&mut self, function: &mut Function, block: &mut Block) {
        for (mut statement, span) in std::mem::take(block).span_into_iter() {
            let mut after = Block::new();
            match &mut statement {
                Statement::Block(inner) => self.block(function, inner),
                Statement::If {
                    accept: first,
                    reject: second,
                    ..
                }
                | Statement::Loop {
                    body: first,
                    continuing: second,
                    ..
                } => {
                    self.block(function, first);
                    self.block(function, second);
                }
                Statement::Switch { cases, .. } => cases
                    .iter_mut()
                    .for_each(|case| self.block(function, &mut case.body)),
                Statement::Call {
                    function: callee,
                    arguments,
                    ..
                } => {
                    for (at, argument) in arguments.iter_mut().enumerate() {
                        if let Some(pointee) = self.pointees[callee.index()][at]
                            && let Expression::Access { .. } | Expression::AccessIndex { .. } =
                                function.expressions[*argument]
                        {
                            let whole = self.variable(function, pointee, span);
                            let part = std::mem::replace(argument, whole);
                            copy(function, block, part, whole, span);
                            copy(function, &mut after, whole, part, span);
                            self.changed = true;
                        }
                    }
                }
                _ => {}
            }
            block.push(statement, span);
            block.extend_block(after);
        }
    }

    /// A pointer to a new variable. Only function and private memory can be passed by pointer.
    fn variable(
        &mut self,
        function: &mut Function,
        (ty, space): Pointee,
        span: Span,
    ) -> Handle<Expression> {
        let (name, init) = (None, None);
        let pointer = if space == AddressSpace::Function {
            Expression::LocalVariable(
                function
                    .local_variables
                    .append(LocalVariable { name, ty, init }, span),
            )
        } else {
            let (binding, memory_decorations) = Default::default();
            let global = GlobalVariable {
                name,
                space,
                binding,
                ty,
                init,
                memory_decorations,
            };
            Expression::GlobalVariable(self.globals.append(global, span))
        };
        function.expressions.append(pointer, span)
    }
}

fn copy(
    function: &mut Function,
    block: &mut Block,
    from: Handle<Expression>,
    to: Handle<Expression>,
    span: Span,
) {
    let value = function
        .expressions
        .append(Expression::Load { pointer: from }, span);
    block.push(
        Statement::Emit(function.expressions.range_from(value.index())),
        span,
    );
    block.push(Statement::Store { pointer: to, value }, span);
}
