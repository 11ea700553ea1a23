//! Questions about a function's text that both analyses ask.

use naga::{
    Block, Expression, Function, GlobalVariable, Handle, LocalVariable, Module, Span, Statement,
};

/// The variable or pointer parameter through which a pointer reaches memory.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Root {
    Global(Handle<GlobalVariable>),
    Local(Handle<LocalVariable>),
    Parameter(usize),
}

/// The root of each pointer in one function.
pub(super) struct Roots(Vec<Option<Root>>);

impl Roots {
    pub fn new(module: &Module, function: &Function) -> Self {
        let mut roots = Vec::with_capacity(function.expressions.len());
        for (_, expression) in function.expressions.iter() {
            roots.push(match *expression {
                Expression::GlobalVariable(global) => Some(Root::Global(global)),
                Expression::LocalVariable(local) => Some(Root::Local(local)),
                Expression::FunctionArgument(index) => {
                    let ty = &module.types[function.arguments[index as usize].ty].inner;
                    ty.pointer_space().map(|_| Root::Parameter(index as usize))
                }
                Expression::Access { base, .. } | Expression::AccessIndex { base, .. } => {
                    roots[base.index()]
                }
                _ => None,
            });
        }
        Self(roots)
    }

    /// `None` for a plain value.
    pub fn of(&self, expression: Handle<Expression>) -> Option<Root> {
        self.0[expression.index()]
    }
}

/// The statements of `block` at every depth, in source order.
pub(crate) fn nested_statements(block: &Block) -> impl Iterator<Item = (&Statement, Span)> {
    let mut open = vec![block.span_iter()];
    std::iter::from_fn(move || {
        loop {
            let Some((statement, &span)) = open.last_mut()?.next() else {
                open.pop();
                continue;
            };
            match statement {
                Statement::Block(inner) => open.push(inner.span_iter()),
                Statement::If { accept, reject, .. } => {
                    open.extend([reject, accept].map(Block::span_iter));
                }
                Statement::Loop {
                    body, continuing, ..
                } => {
                    open.extend([continuing, body].map(Block::span_iter));
                }
                Statement::Switch { cases, .. } => {
                    open.extend(cases.iter().rev().map(|case| case.body.span_iter()));
                }
                _ => {}
            }
            return Some((statement, span));
        }
    })
}

/// Where a parameter is declared. naga records this only on the expression that stands for it.
pub(super) fn parameter_span(function: &Function, index: usize) -> Span {
    let expressions = &function.expressions;
    expressions
        .fetch_if(|expression| *expression == Expression::FunctionArgument(index as u32))
        .map_or(Span::UNDEFINED, |handle| expressions.get_span(handle))
}

/// A name from the source, for a message.
pub(super) fn quoted(name: &Option<String>) -> String {
    format!("`{}`", name.as_deref().unwrap_or("_"))
}
