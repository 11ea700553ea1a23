//! Replaces constant calls of the [built-ins that naga cannot evaluate](super::builtins) by their values,
//! and likewise the [vectors inside vectors](super::vectors) that it would misread.
//!
//! naga still evaluates each call's arguments. They go in a *probe*: a small module with only the
//! constants and types that they need, in which the calls that were folded before are values.

use std::collections::{HashMap, HashSet};
use std::fmt::Write as _;
use std::ops::Range;
use std::rc::Rc;

use naga::front::wgsl::parse_str;
use naga::{Scalar, ScalarKind, Span};

use super::builtins::Builtin;
use super::edits::Edits;
use super::names::{Kind, Names};
use super::value::{Shape, Value, shape_of};
use super::{directives, vectors};
use crate::diagnostic::Diagnostic;
use crate::limits::PROBE_BYTES;

/// Which calls to fold.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Calls {
    /// Those that naga accepts and gets wrong.
    Misread,
    All,
}

/// Gives an error for each call that has no finite value. It holds only if naga evaluates the call,
/// which `&&` may skip, so it is for [`explain`].
pub(super) fn fold(
    names: &Names<'_>,
    calls: Calls,
    edits: &mut Edits,
) -> Result<Vec<Diagnostic>, Diagnostic> {
    let tokens = names.tokens;
    let mut next_variable = vec![usize::MAX; tokens.len() + 1];
    for at in (0..tokens.len()).rev() {
        let varies =
            (names.mentioned(at..at + 1)).any(|it| !matches!(it.kind, Kind::Const | Kind::Type));
        next_variable[at] = if varies { at } else { next_variable[at + 1] };
    }
    let mut folder = Folder {
        parts: vectors::constant_parts(names, |run| next_variable[run.start] >= run.end),
        next_variable,
        names,
        directives: &directives::known(tokens.text),
        folded: HashMap::new(),
        faults: Vec::new(),
        probed_bytes: 0,
    };
    let mut at = 0;
    while at < tokens.len() {
        let is_misread = Builtin::named(tokens.word(at)).is_some_and(Builtin::is_misread);
        if calls == Calls::Misread && !is_misread && !folder.parts.contains_key(&at) {
            at += 1;
            continue;
        }
        let declared = names.meaning(at + 1).map(|it| &names.declarations[it]);
        if let Some(constant) = declared.filter(|it| it.kind == Kind::Const && it.name == at + 1)
            && folder.struct_named(at + 1)?.is_some()
        {
            edits.replace(tokens.bytes(constant.tokens.clone()), "");
            at = constant.tokens.end;
        } else if let Some((end, text)) = folder.replacement(at)? {
            edits.replace(tokens.bytes(at..end), text);
            at = end;
        } else {
            at += 1;
        }
    }
    Ok(folder.faults)
}

/// naga's error for the folded text, or the one of `faults` that caused it.
pub(super) fn explain(error: Diagnostic, faults: Vec<Diagnostic>) -> Diagnostic {
    let start = |it: &Diagnostic| it.labels.first().map(|it| it.0.start);
    let is_unevaluated = ["division by zero", "naga cannot evaluate"]
        .iter()
        .any(|it| error.message.starts_with(it));
    match faults.into_iter().find(|it| start(it) == start(&error)) {
        Some(mut fault) if is_unevaluated => {
            // Only a note that has a condition is still true.
            fault
                .notes
                .extend(error.notes.into_iter().filter(|it| it.starts_with("if ")));
            fault
        }
        _ => error,
    }
}

/// What a constant call gives.
enum Folded {
    Plain(String),
    /// The result of `modf` or `frexp`. WGSL has no constructor for it, so a `const` that holds one
    /// is removed. Each use becomes a member's value, or the call itself, to be made at run time.
    Struct {
        call: String,
        members: [(&'static str, String); 2],
    },
}

/// A value, and the token after the text that it stands for.
type Outcome = Result<Option<(usize, Rc<Folded>)>, Diagnostic>;

struct Folder<'a> {
    names: &'a Names<'a>,
    directives: &'a str,
    /// By the token of a built-in's name, of the name in a declaration, or before one of `parts`.
    folded: HashMap<usize, Outcome>,
    /// The first token of each constant argument that may be a vector in a vector, and its end.
    parts: HashMap<usize, usize>,
    faults: Vec<Diagnostic>,
    /// For each token, the first from there on that names neither a `const` nor a type.
    next_variable: Vec<usize>,
    probed_bytes: usize,
}

impl Folder<'_> {
    /// The text for the tokens from `at` on, if they fold, and the token after them.
    fn replacement(&mut self, at: usize) -> Result<Option<(usize, String)>, Diagnostic> {
        let Some((end, folded)) = self.value(at)? else {
            return Ok(None);
        };
        let tokens = self.names.tokens;
        Ok(Some(match &*folded {
            Folded::Plain(text) => (end, text.clone()),
            Folded::Struct { call, members } => {
                let wanted = (tokens.word(end) == ".").then(|| tokens.word(end + 1));
                match members.iter().find(|it| Some(it.0) == wanted) {
                    Some((_, text)) => (end + 2, text.clone()),
                    None => (end, call.clone()),
                }
            }
        }))
    }

    fn value(&mut self, at: usize) -> Outcome {
        let tokens = self.names.tokens;
        if let Some(&end) = self.parts.get(&at)
            && let Some(part) = self.once(at - 1, |this| this.part(at..end))?
        {
            return Ok(Some(part));
        }
        if self.names.meaning(at).is_some() {
            return Ok(self.struct_named(at)?.map(|it| (at + 1, it)));
        }
        match Builtin::named(tokens.word(at)) {
            Some(builtin) if tokens.word_before(at) != "." => {
                self.once(at, |this| this.call(builtin, at))
            }
            _ => Ok(None),
        }
    }

    /// What `work` gives, or gave before. A cycle gives nothing, and is left for naga to refuse.
    fn once(&mut self, key: usize, work: impl FnOnce(&mut Self) -> Outcome) -> Outcome {
        if let Some(outcome) = self.folded.get(&key) {
            return outcome.clone();
        }
        self.folded.insert(key, Ok(None));
        let outcome = work(self);
        self.folded.insert(key, outcome.clone());
        outcome
    }

    /// The struct in the `const` that the token names, if it holds one.
    fn struct_named(&mut self, at: usize) -> Result<Option<Rc<Folded>>, Diagnostic> {
        let names = self.names;
        let declaration = names.meaning(at).map(|it| &names.declarations[it]);
        let Some(constant) =
            declaration.filter(|it| it.kind == Kind::Const && it.value.start == it.name + 2)
        else {
            return Ok(None);
        };
        let value = self.once(constant.name, |this| this.value(constant.value.start))?;
        let whole = value.filter(|(end, _)| *end == constant.value.end);
        Ok((whole.map(|it| it.1)).filter(|it| matches!(**it, Folded::Struct { .. })))
    }

    /// The components of an argument, if it is a vector.
    fn part(&mut self, run: Range<usize>) -> Outcome {
        let (span, mut needed) = (self.names.tokens.bytes(run.clone()).into(), Vec::new());
        let expression = self.write(run.clone(), &mut needed)?;
        let value = self
            .evaluate(&[expression], needed, span)?
            .and_then(|mut it| it.pop());
        let vector = value.filter(|it| matches!(it.shape, Shape::Vector(_)));
        Ok(vector.map(|it| (run.end, Rc::new(Folded::Plain(it.to_list())))))
    }

    fn evaluate(
        &mut self,
        expressions: &[String],
        needed: Vec<usize>,
        span: Span,
    ) -> Result<Option<Vec<Value>>, Diagnostic> {
        self.spend(expressions.iter().map(String::len).sum(), span)?;
        let context = self.context(needed, span)?;
        Ok(probe(self.directives, &context, expressions))
    }

    fn call(&mut self, builtin: Builtin, at: usize) -> Outcome {
        let tokens = self.names.tokens;
        let open = tokens.skip_template(at + 1);
        let (name, end) = (tokens.word(at), tokens.closer(open) + 1);
        let is_constant = self.next_variable[at] >= end;
        let has_template = open > at + 1;
        if tokens.word(open) != "(" || has_template != (builtin == Builtin::Bitcast) || !is_constant
        {
            return Ok(None);
        }
        // naga has the right error for a call whose result is not used.
        if matches!(tokens.word_before(at), ";" | "{" | "}")
            && matches!(tokens.word(end), ";" | ")")
        {
            return Ok(None);
        }
        let (span, mut needed) = (Span::from(tokens.bytes(at..end)), Vec::new());
        let mut expressions = Vec::new();
        if has_template {
            expressions.push(self.write(at + 2..open - 1, &mut needed)? + "()");
        }
        for argument in tokens.arguments(open).into_iter().take(4) {
            expressions.push(self.write(argument, &mut needed)?);
        }
        let Some(arguments) = self.evaluate(&expressions, needed, span)? else {
            return Ok(None);
        };
        let Some(results) = builtin.evaluate(&arguments) else {
            return Ok(None);
        };
        if !results.iter().all(Value::is_finite) {
            let message = format!("`{name}` of these constants has no finite value");
            self.faults.push(Diagnostic::new(message).label(span, "").note(
                "WGSL refuses a constant that is infinite or not a number; put an argument in a `var` to compute it at run time",
            ));
            // In a function, naga leaves `bitcast<f32>(0x7f800000u)` to run time. An abstract value
            // cannot wait, so it becomes one that naga refuses wherever it evaluates it.
            let refused = (end, Rc::new(Folded::Plain("(1 / 0)".to_owned())));
            return Ok(results[0].scalar.is_abstract().then_some(refused));
        }
        let folded = match &results[..] {
            [fraction, rest] => Folded::Struct {
                call: format!("{name}({})", arguments[0].to_wgsl()),
                members: [
                    ("fract", fraction.to_wgsl()),
                    (
                        if builtin == Builtin::Modf {
                            "whole"
                        } else {
                            "exp"
                        },
                        rest.to_wgsl(),
                    ),
                ],
            },
            _ => Folded::Plain(results[0].to_wgsl()),
        };
        Ok(Some((end, Rc::new(folded))))
    }

    /// A run of tokens as text for a probe. Adds the declarations that it names to `needed`.
    fn write(&mut self, run: Range<usize>, needed: &mut Vec<usize>) -> Result<String, Diagnostic> {
        let (names, tokens) = (self.names, self.names.tokens);
        let (mut text, mut at) = (String::new(), run.start);
        while at < run.end {
            let is_second_sign = tokens.word(at) == "-" && text.ends_with('-');
            if is_second_sign || (at > run.start && tokens.end(at - 1) < tokens.start(at)) {
                text.push(' ');
            }
            if let Some((end, replacement)) = self.replacement(at)? {
                text += &replacement;
                at = end;
                continue;
            }
            text += tokens.word(at);
            if let Some(index) = names.meaning(at) {
                needed.push(index);
                // A function's constants join the module's, so each needs a name of its own.
                if names.declarations[index].is_local {
                    let _ = write!(text, "_tripod_{index}");
                }
            }
            at += 1;
        }
        Ok(text)
    }

    /// The declarations in `needed`, and those that they need in turn.
    fn context(&mut self, mut needed: Vec<usize>, call: Span) -> Result<String, Diagnostic> {
        let (mut text, mut seen) = (String::new(), HashSet::new());
        self.spend(self.directives.len(), call)?;
        while let Some(index) = needed.pop() {
            let declaration = &self.names.declarations[index];
            if matches!(declaration.kind, Kind::Const | Kind::Type) && seen.insert(index) {
                let written = self.write(declaration.tokens.clone(), &mut needed)?;
                self.spend(written.len(), call)?;
                text.extend([&written, ";"]);
            }
        }
        Ok(text)
    }

    /// Many calls that each need a large constant would otherwise take quadratic time.
    fn spend(&mut self, bytes: usize, call: Span) -> Result<(), Diagnostic> {
        self.probed_bytes += bytes;
        match self.probed_bytes > PROBE_BYTES {
            true => Err(Diagnostic::new(format!(
                "the kernel passes the limit of {PROBE_BYTES} bytes of constants that are read again to evaluate calls"
            ))
            .label(call, "reached here")
            .note("this is valid WGSL; write the values of such calls, or make the constants that they use smaller")),
            false => Ok(()),
        }
    }
}

/// The value of each expression, as naga finds it. `None` if naga refuses one, as it will again in
/// the whole text, or if one is no scalar, vector or matrix.
fn probe(directives: &str, context: &str, expressions: &[String]) -> Option<Vec<Value>> {
    let mut text = format!("{directives} enable wgpu_f64; {context}");
    for (at, expression) in expressions.iter().enumerate() {
        let _ = write!(text, "const tripod_{at} = {expression};");
    }
    let module = parse_str(&text).ok()?;
    let find = |at| Value::read(&module, &format!("tripod_{at}"));
    let mut values = Vec::from_iter((0..expressions.len()).map(find));
    if values.iter().all(Option::is_some) {
        return values.into_iter().collect();
    }

    // naga's module has no abstract constants. A variable shows the shape of one, and whether it is
    // an integer. Then a constant of that shape in `f64` or `i64` holds its value.
    let missing = Vec::from_iter((0..values.len()).filter(|&at| values[at].is_none()));
    for at in &missing {
        let _ = write!(text, "var<private> tripod_zero_{at} = tripod_{at} * 0;");
    }
    let zeros = parse_str(&text).ok()?;
    let mut kinds = Vec::new();
    for (at, (_, zero)) in missing.iter().zip(zeros.global_variables.iter()) {
        let (shape, scalar) = shape_of(&zeros.types[zero.ty].inner)?;
        let wide = if scalar.kind == ScalarKind::Float {
            "f64"
        } else {
            "i64"
        };
        let ty = (shape.constructor()).map_or(wide.to_owned(), |it| format!("{it}<{wide}>"));
        let _ = write!(text, "const tripod_wide_{at}: {ty} = tripod_{at};");
        kinds.push(scalar.kind);
    }
    let module = parse_str(&text).ok()?;
    for (at, kind) in missing.into_iter().zip(kinds) {
        let wide = Value::read(&module, &format!("tripod_wide_{at}"))?;
        values[at] = Some(match kind {
            ScalarKind::Float => Value::floats(wide.shape, Scalar::ABSTRACT_FLOAT, wide.reals()),
            _ => {
                let integers = wide.numbers.iter().map(|it| it.whole());
                Value::integers(wide.shape, Scalar::ABSTRACT_INT, integers)
            }
        });
    }
    values.into_iter().collect()
}
