//! `//@print(...)` and `//@assert(...)`: comments that only `cpu:check` compiles.
//!
//! Each becomes plain WGSL that puts its values in variables, so naga checks them as it does any
//! expression. `//@assert(i < n, "i is {}", i)` becomes this, whose last variable ends the message:
//!
//! ```text
//! {
//!     let tripod_assertion: bool = (i < n);
//!     if !tripod_assertion { var tripod_slot_0 = (i); var tripod_slot_1 = 0u; tripod_slot_1 = 1u; }
//! }
//! ```
//!
//! Those variables are the *slots*. After lowering they become [watched](Watch::Printed) memory.

mod effects;
mod format;
mod syntax;

use std::ops::Range;
use std::sync::Arc;

use naga::TypeInner;

use crate::diagnostic::Diagnostic;
use crate::ir::{Program, Space, Watch};
use crate::layout::{Layout, Layouts, Packing};
use crate::source::Rewrite;
use crate::{CompileError, Interface, Module, Source};
use format::Part;
use syntax::Comment;

/// With its number, the name of a slot.
const SLOT: &str = "tripod_slot_";
/// The most bytes in one value. A number takes 4, or 8 if it has 64 bits.
const MAX_VALUE_BYTES: u32 = 4096;

/// A kernel as `cpu:check` runs it.
#[derive(Debug)]
pub struct Checked {
    /// What it does, directives included.
    pub program: Program,
    /// What the program's spans refer to.
    pub source: Source,
    /// In the order of their slots.
    pub directives: Vec<Directive>,
}

/// One `//@print` or `//@assert`.
#[derive(Debug)]
pub struct Directive {
    /// Its file and line, as `name:line`.
    pub place: String,
    /// For an assertion, the text of its condition.
    pub condition: Option<String>,
    /// The slots of its values.
    pub values: Range<usize>,
    parts: Vec<Part>,
    layouts: Vec<Arc<Layout>>,
}

impl Directive {
    /// The slot that an invocation stores 1 to when it has stored all the values.
    pub fn last_slot(&self) -> usize {
        self.values.end
    }

    /// The text, from a function that gives a word of a slot.
    pub fn message(&self, word: impl Fn(usize, usize) -> u32) -> String {
        let mut values = self.values.clone().zip(&self.layouts);
        let mut text = String::new();
        for part in &self.parts {
            match part {
                Part::Text(literal) => text += literal,
                &Part::Value(style) => {
                    if let Some((slot, layout)) = values.next() {
                        format::value(&mut text, layout, style, 0, &|at| word(slot, at));
                    }
                }
            }
        }
        text
    }
}

/// The slot that a variable with this name is.
fn slot(name: &str) -> Option<u32> {
    name.strip_prefix(SLOT)?.parse().ok()
}

/// Has the slots of a program that was just lowered watched.
pub(crate) fn watch_slots(program: &mut Program) {
    for memory in &mut program.memories {
        if let Some(slot) = slot(&memory.name) {
            memory.space = Space::Watched(Watch::Printed(slot));
        }
    }
}

/// Compiles the kernel that has this source and interface, with its directives.
pub fn compile(source: &Source, interface: &Interface) -> Result<Checked, CompileError> {
    if let Some(at) = source.text().find(SLOT) {
        let message = format!("`cpu:check` keeps the names that start with `{SLOT}` for itself");
        return Err(source.error(&Diagnostic::new(message).label((at..at + SLOT.len()).into(), "")));
    }
    let blame =
        |error: CompileError| error.note("only `cpu:check` compiles `//@print` and `//@assert`");
    let comments = syntax::find(source.text()).map_err(|it| blame(source.error(&it)))?;
    match comments.is_empty() {
        true => compile_with(source, interface, Vec::new()),
        false => compile_with(source, interface, comments).map_err(blame),
    }
}

fn compile_with(
    written: &Source,
    interface: &Interface,
    comments: Vec<Comment>,
) -> Result<Checked, CompileError> {
    let expansion = expand(written, &comments);
    let source = expansion.source;
    let fault = |diagnostic| source.error(&diagnostic);
    let module = Module::parse(source.clone())?;
    let layouts = slot_layouts(&module.module, expansion.slots).map_err(fault)?;
    effects::check(&module.module, &expansion.directives).map_err(fault)?;
    let compiled = module.compile_for_checking(Some(&interface.entry), &interface.overrides)?;
    check_bindings(&compiled.program, &compiled.interface, interface).map_err(fault)?;

    let lines = written.lines(comments.iter().map(|it| it.range.start));
    let mut next_slot = 0;
    let directive = |(comment, (file, line)): (Comment, (&str, usize))| {
        let values = next_slot..next_slot + comment.values.len();
        next_slot = values.end + 1;
        Directive {
            place: format!("{file}:{line}"),
            condition: comment.condition.map(|it| written.text()[it].to_owned()),
            layouts: layouts[values.clone()].iter().flatten().cloned().collect(),
            values,
            parts: comment.parts,
        }
    };
    Ok(Checked {
        program: compiled.program,
        directives: comments.into_iter().zip(lines).map(directive).collect(),
        source,
    })
}

struct Expansion {
    source: Source,
    /// Where each directive lies in the new text.
    directives: Vec<Range<usize>>,
    slots: usize,
}

fn expand(source: &Source, comments: &[Comment]) -> Expansion {
    let (mut new, mut copied) = (Rewrite::new(source), 0);
    let (mut directives, mut slots) = (Vec::new(), 0);
    for comment in comments {
        new.copy(copied..comment.range.start);
        let start = new.position();
        new.insert("{", &comment.range);
        if let Some(condition) = &comment.condition {
            new.insert("let tripod_assertion: bool = (", condition);
            new.copy(condition.clone());
            new.insert("); if !tripod_assertion", condition);
        }
        new.insert("{", &comment.range);
        for value in &comment.values {
            new.insert(&format!("var {SLOT}{slots} = ("), value);
            new.copy(value.clone());
            new.insert(");", value);
            slots += 1;
        }
        let last = format!("var {SLOT}{slots} = 0u; {SLOT}{slots} = 1u; }} }}");
        new.insert(&last, &comment.range);
        slots += 1;
        directives.push(start..new.position());
        copied = comment.range.end;
    }
    Expansion {
        source: new.finish(copied),
        directives,
        slots,
    }
}

/// The functions, each after those that it calls, and then the entry points.
fn functions(module: &naga::Module) -> impl Iterator<Item = &naga::Function> {
    let entries = module.entry_points.iter().map(|it| &it.function);
    module.functions.iter().map(|it| it.1).chain(entries)
}

/// The type of each slot. One in a function that parsing has dropped has none.
fn slot_layouts(
    module: &naga::Module,
    slots: usize,
) -> Result<Vec<Option<Arc<Layout>>>, Diagnostic> {
    let mut types = vec![None; slots];
    for variables in functions(module).map(|it| &it.local_variables) {
        for (handle, local) in variables.iter() {
            if let Some(slot) = local.name.as_deref().and_then(slot) {
                types[slot as usize] = Some((local.ty, variables.get_span(handle)));
            }
        }
    }
    let mut layouts = Layouts::new(module);
    let mut layout = |(ty, span)| {
        let layout = layouts.of(ty, Packing::Dense, span)?;
        let problem = match module.types[ty].inner {
            TypeInner::CooperativeMatrix { .. } => {
                "a cooperative matrix cannot be printed; store it to an array first".to_owned()
            }
            _ if layout.size() > MAX_VALUE_BYTES => {
                format!(
                    "a value of over {MAX_VALUE_BYTES} bytes cannot be printed; print a part of it"
                )
            }
            _ => return Ok(layout),
        };
        Err(Diagnostic::new(problem).label(span, ""))
    };
    types
        .into_iter()
        .map(|it| it.map(&mut layout).transpose())
        .collect()
}

/// A launch gives only the bindings that the kernel uses without its directives.
fn check_bindings(
    program: &Program,
    found: &Interface,
    given: &Interface,
) -> Result<(), Diagnostic> {
    let Some(index) = (found.bindings.iter()).position(|it| !given.bindings.contains(it)) else {
        return Ok(());
    };
    let mut first_use = None;
    program.body.walk(&mut |stmt| {
        let space = stmt.memory().map(|it| &program.memory(it).space);
        if matches!(space, Some(&Space::Binding(at, _)) if at as usize == index) {
            first_use.get_or_insert(stmt.span);
        }
    });
    let (name, entry) = (&found.bindings[index].name, &given.entry);
    let message =
        format!("only a directive uses `{name}`, so a launch of `{entry}` does not bind it");
    Err(Diagnostic::new(message)
        .label(first_use.unwrap_or_default(), "")
        .note(format!(
            "put `_ = &{name};` in `{entry}`, which then takes it on every device"
        )))
}
