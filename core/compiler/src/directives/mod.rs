//! `//@print(...)` and `//@assert(...)`: comments that only `cpu:check` compiles.
//!
//! Each becomes plain WGSL that puts its values in variables, so naga checks them as it does any
//! expression. `//@assert(i < n, "i is {}", i)` becomes this, whose last variable ends the message:
//!
//! ```text
//! var tripod_0_holds_0 = true; tripod_0_holds_0 = (i < n);
//! if tripod_0_holds_0 {} else { var tripod_0_0 = (i); var tripod_0_1 = 0u; tripod_0_1 = 1u; }
//! ```
//!
//! The variables in the braces are the *slots*. After lowering they become [watched](Watch::Printed) memory.

mod effects;
mod format;
mod syntax;

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use naga::TypeInner;

use crate::diagnostic::Diagnostic;
use crate::ir::{Program, Space, Watch};
use crate::layout::{Layout, Layouts, Packing};
use crate::lower::{self, Compiled};
use crate::passes::{self, Goal};
use crate::source::Rewrite;
use crate::{CompileError, Interface, Module, Source, depth, dialect};
use format::Part;
use syntax::Comment;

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

/// With its number, the name of a slot. No name in the kernel starts with it.
struct Prefix(String);

impl Prefix {
    fn unused_in(text: &str) -> Self {
        const STEM: &str = "tripod_";
        let after_stems = text.split(STEM).skip(1);
        let taken: HashSet<_> = after_stems.filter_map(|it| it.split('_').next()).collect();
        let mut tag = 0;
        while taken.contains(&*tag.to_string()) {
            tag += 1;
        }
        Self(format!("{STEM}{tag}_"))
    }

    /// The slot that a variable with this name is.
    fn slot(&self, name: &str) -> Option<u32> {
        name.strip_prefix(&self.0)?.parse().ok()
    }

    /// Has the slots of a program that was just lowered watched.
    fn watch_slots(&self, program: &mut Program) {
        for memory in &mut program.memories {
            if let Some(slot) = self.slot(&memory.name) {
                memory.space = Space::Watched(Watch::Printed(slot));
            }
        }
    }
}

/// Compiles the kernel that has this source and interface, with its directives. `watches_floats` is
/// whether the checker will look for NaNs and infinities.
pub fn compile(
    source: &Source,
    interface: &Interface,
    watches_floats: bool,
) -> Result<Checked, CompileError> {
    let blame =
        |error: CompileError| error.note("only `cpu:check` compiles `//@print` and `//@assert`");
    let comments = syntax::find(source.text()).map_err(|it| blame(source.error(&it)))?;
    match comments.is_empty() {
        true => compile_with(source, interface, Vec::new(), watches_floats),
        false => compile_with(source, interface, comments, watches_floats).map_err(blame),
    }
}

fn compile_with(
    written: &Source,
    interface: &Interface,
    comments: Vec<Comment>,
    watches_floats: bool,
) -> Result<Checked, CompileError> {
    let prefix = Prefix::unused_in(written.text());
    let expansion = expand(written, &comments, &prefix);
    let source = expansion.source;
    let fault = |diagnostic| source.error(&diagnostic);
    let module = Module::parse(source.clone())?;
    let layouts = slot_layouts(&module.module, &prefix, expansion.slots).map_err(fault)?;
    effects::check(&module.module, &expansion.directives).map_err(fault)?;
    let work = || translate(&module, interface, &prefix, watches_floats);
    let compiled = depth::on_large_stack(source.text(), work)
        .unwrap_or_else(|cause| Err(Diagnostic::new(cause.to_string())))
        .map_err(fault)?;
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

/// The kernel has compiled before, so its entry point, overrides and private memory need no second
/// check. What checking adds must not count against a limit.
fn translate(
    module: &Module,
    interface: &Interface,
    prefix: &Prefix,
    watches_floats: bool,
) -> Result<Compiled, Diagnostic> {
    let (text, parsed) = (module.source.text(), (&module.module, &module.info));
    let (module, info) =
        dialect::fix_overrides(text, parsed, &interface.entry, &interface.overrides)?;
    let options = lower::Options {
        allows_tf32: dialect::enables_tf32(text),
        is_for_gpu: false,
    };
    let mut compiled = lower::lower(&module, &info, options)?;
    prefix.watch_slots(&mut compiled.program);
    let program = passes::optimise(compiled.program, Goal::Checking, false, &mut |_, _| {});
    compiled.program = passes::follow_reads(program, watches_floats);
    Ok(compiled)
}

struct Expansion {
    source: Source,
    /// Where each directive lies in the new text.
    directives: Vec<Range<usize>>,
    slots: usize,
}

fn expand(source: &Source, comments: &[Comment], Prefix(prefix): &Prefix) -> Expansion {
    let (mut new, mut copied) = (Rewrite::new(source), 0);
    let (mut directives, mut slots) = (Vec::new(), 0);
    for comment in comments {
        new.copy(copied..comment.range.start);
        let start = new.position();
        if let Some(condition) = &comment.condition {
            // This checks the type without naming `bool`, which the kernel may have shadowed.
            let holds = format!("{prefix}holds_{slots}");
            new.insert(&format!("var {holds} = true; {holds} = ("), condition);
            new.copy(condition.clone());
            new.insert(&format!("); if {holds} {{}} else "), condition);
        }
        new.insert("{", &comment.range);
        for value in &comment.values {
            new.insert(&format!("var {prefix}{slots} = ("), value);
            new.copy(value.clone());
            new.insert(");", value);
            slots += 1;
        }
        let last = format!("var {prefix}{slots} = 0u; {prefix}{slots} = 1u; }}");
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
    prefix: &Prefix,
    slots: usize,
) -> Result<Vec<Option<Arc<Layout>>>, Diagnostic> {
    let mut types = vec![None; slots];
    for variables in functions(module).map(|it| &it.local_variables) {
        for (handle, local) in variables.iter() {
            if let Some(slot) = local.name.as_deref().and_then(|it| prefix.slot(it)) {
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
