//! WGSL's alias analysis: a function must not reach one variable by two names and write to it.

#[cfg(test)]
mod tests;

use std::collections::HashMap;

use naga::{CooperativeData, Expression, Function, Handle, Module, Span, Statement};

use super::syntax::{Root, Roots, nested_statements, parameter_span, quoted};
use crate::diagnostic::Diagnostic;

/// The module need not be validated, if each call has the right number of arguments.
pub(crate) fn check(module: &Module) -> Result<(), Diagnostic> {
    let functions = module.functions.iter().map(|(_, function)| function);
    let entry_points = module.entry_points.iter().map(|entry| &entry.function);
    let mut summaries = Vec::new();
    for function in functions.chain(entry_points) {
        summaries.push(summarise(module, function, &summaries)?);
    }
    Ok(())
}

/// What a function and its callees read and write, of the memory that its caller can name.
#[derive(Default)]
struct Summary {
    read: RootSet,
    written: RootSet,
}

#[derive(Default)]
struct RootSet {
    globals: BitSet,
    parameters: BitSet,
}

impl RootSet {
    fn insert(&mut self, root: Option<Root>) {
        match root {
            Some(Root::Global(global)) => self.globals.insert(global.index()),
            Some(Root::Parameter(index)) => self.parameters.insert(index),
            Some(Root::Local(_)) | None => {}
        }
    }

    fn add_call(&mut self, callee: &Self, arguments: &[Option<Root>]) {
        self.globals.add_all(&callee.globals);
        for (index, &root) in arguments.iter().enumerate() {
            if callee.parameters.contains(index) {
                self.insert(root);
            }
        }
    }
}

#[derive(Default)]
struct BitSet(Vec<u64>);

impl BitSet {
    fn insert(&mut self, index: usize) {
        self.0.resize(self.0.len().max(index / 64 + 1), 0);
        self.0[index / 64] |= 1 << (index % 64);
    }

    fn contains(&self, index: usize) -> bool {
        self.0
            .get(index / 64)
            .is_some_and(|word| word & (1 << (index % 64)) != 0)
    }

    fn add_all(&mut self, other: &Self) {
        self.0.resize(self.0.len().max(other.0.len()), 0);
        for (word, other) in self.0.iter_mut().zip(&other.0) {
            *word |= other;
        }
    }
}

fn summarise(
    module: &Module,
    function: &Function,
    callees: &[Summary],
) -> Result<Summary, Diagnostic> {
    let roots = Roots::new(module, function);
    let mut summary = Summary::default();
    for (_, expression) in function.expressions.iter() {
        if let Expression::Load { pointer }
        | Expression::CooperativeLoad {
            data: CooperativeData { pointer, .. },
            ..
        } = *expression
        {
            summary.read.insert(roots.of(pointer));
        }
    }
    for (statement, span) in nested_statements(&function.body) {
        match statement {
            // A write conflicts with all that a read does, so an atomic need not count as both.
            Statement::Store { pointer, .. }
            | Statement::Atomic { pointer, .. }
            | Statement::CooperativeStore {
                data: CooperativeData { pointer, .. },
                ..
            } => summary.written.insert(roots.of(*pointer)),
            Statement::WorkGroupUniformLoad { pointer, .. } => {
                summary.read.insert(roots.of(*pointer))
            }
            Statement::Call {
                function: called,
                arguments,
                ..
            } => {
                let callee = &callees[called.index()];
                let arguments: Vec<_> = arguments.iter().map(|&value| roots.of(value)).collect();
                if let Some(conflict) = find_conflict(callee, &arguments) {
                    return Err(conflict.report(module, function, *called, span));
                }
                summary.read.add_call(&callee.read, &arguments);
                summary.written.add_call(&callee.written, &arguments);
            }
            _ => {}
        }
    }
    Ok(summary)
}

/// Two names for `root` in a callee. A name is a parameter's index, or `None` for the variable's own.
struct Conflict {
    root: Root,
    writer: Option<usize>,
    other: Option<usize>,
}

fn find_conflict(callee: &Summary, arguments: &[Option<Root>]) -> Option<Conflict> {
    let writes = |index| callee.written.parameters.contains(index);
    let mut first_with_root = HashMap::new();
    for (index, root) in arguments.iter().enumerate() {
        let Some(root) = *root else { continue };
        let conflict = |writer, other| {
            Some(Conflict {
                root,
                writer,
                other,
            })
        };
        let first = *first_with_root.entry(root).or_insert(index);
        if first != index && writes(first) {
            return conflict(Some(first), Some(index));
        }
        if first != index && writes(index) {
            return conflict(Some(index), Some(first));
        }
        if let Root::Global(global) = root {
            let written = callee.written.globals.contains(global.index());
            if writes(index) && (written || callee.read.globals.contains(global.index())) {
                return conflict(Some(index), None);
            }
            if written && callee.read.parameters.contains(index) {
                return conflict(None, Some(index));
            }
        }
    }
    None
}

impl Conflict {
    fn report(
        &self,
        module: &Module,
        caller: &Function,
        callee: Handle<Function>,
        call: Span,
    ) -> Diagnostic {
        let callee = &module.functions[callee];
        let (name, declaration) = match self.root {
            Root::Global(global) => {
                let globals = &module.global_variables;
                (&globals[global].name, globals.get_span(global))
            }
            Root::Local(local) => {
                let locals = &caller.local_variables;
                (&locals[local].name, locals.get_span(local))
            }
            Root::Parameter(index) => {
                (&caller.arguments[index].name, parameter_span(caller, index))
            }
        };
        let name = quoted(name);
        let route = |parameter: Option<usize>| match parameter {
            Some(index) => format!("through {}", quoted(&callee.arguments[index].name)),
            None => "directly".to_owned(),
        };
        let (writer, other) = (route(self.writer), route(self.other));
        Diagnostic::new(format!("a pointer argument of {} aliases {name}", quoted(&callee.name)))
            .label(call, format!("this call writes {name} {writer}, and also reaches it {other}"))
            .label(declaration, format!("{name} is declared here"))
            .note("WGSL forbids this even for separate parts of a variable: pass a copy, or pass the whole variable once")
    }
}
