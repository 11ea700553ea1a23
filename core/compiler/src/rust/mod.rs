//! IR to Rust that runs a gang of invocations in SIMD lanes. rustc is the optimiser.
//!
//! The text is written once and compiled once per instruction set: `v` names that set's vector
//! functions and `rt` the rest of `tripod-backend-cpu`'s support, where the safety argument is.
//! A uniform value is a scalar, a linear one is the scalar of its first lane, and only a varying
//! one is a vector. `m` is the mask of active lanes.

mod access;
mod control;
mod expression;
mod hoist;
mod likely;
mod phases;
mod scratch;
mod width;

use std::collections::{BTreeSet, HashMap};
use std::ptr::from_ref;

use crate::BindingKind;
use crate::analysis::{Analysis, Lanes, estimated_cost};
use crate::ir::{Block, Label, MemoryId, Program, Scope, Space, Stmt, StmtKind, Type, Var, WORD};
use hoist::Regular;
use scratch::Scratch;
use width::Width;

/// The lanes of the widest instruction set. Memory per invocation is laid out for this many.
const MOST_LANES: u32 = 16;

/// An expression for the program's native code, or `None` above [`crate::limits::NATIVE_STATEMENTS`].
pub fn write(program: &Program) -> Option<String> {
    let lanes = Lanes::gang(program.workgroup_size);
    let mut program = program.clone();
    let (phases, common) = phases::split(&mut program, lanes)?;
    let program = &program;
    let width = Width::of(program, &phases, lanes);
    let mut writer = Writer {
        program,
        width,
        lanes: match width {
            Width::One => Lanes::InOneRow,
            _ => lanes,
        },
        analysis: Analysis::new(program, &phases[0], lanes),
        enclosing: Vec::new(),
        reached: Vec::new(),
        scratch: Scratch::plan(program, phases.len() > 1, &common),
        common,
        hoisted: HashMap::new(),
        regular: Regular::default(),
        likely_steps: HashMap::new(),
        out: String::new(),
        depth: 0,
    };
    writer.kernel(&phases);
    Some(writer.out)
}

struct Writer<'a> {
    program: &'a Program,
    width: Width,
    lanes: Lanes,
    /// Of the phase being written.
    analysis: Analysis,
    enclosing: Vec<&'a Scope>,
    /// The labels that the text so far has broken to, since their scopes began.
    reached: Vec<Label>,
    scratch: Scratch,
    /// The carried values that the whole workgroup shares. A phase reads `was<id>` and sets `now<id>`.
    common: BTreeSet<MemoryId>,
    /// The statements of this phase that were computed before its gangs.
    hoisted: HashMap<*const Stmt, String>,
    /// What is known in this version of the phase.
    regular: Regular,
    likely_steps: HashMap<Var, u32>,
    out: String,
    depth: usize,
}

/// Writes one formatted line.
macro_rules! emit {
    ($writer:expr, $($format:tt)*) => {{
        let text = format!($($format)*);
        $writer.line(&text)
    }};
}
use emit;

impl<'a> Writer<'a> {
    /// Indents by the braces at the ends of lines.
    fn line(&mut self, text: &str) {
        self.depth -= usize::from(text.starts_with('}'));
        self.out
            .extend(std::iter::repeat_n("    ", self.depth).chain([text, "\n"]));
        self.depth += usize::from(text.ends_with('{'));
    }

    fn kernel(&mut self, phases: &'a [Block]) {
        let program = self.program;
        let bindings = program
            .memories
            .iter()
            .filter(|it| matches!(it.space, Space::Binding(..)));
        let min_bytes: Vec<u32> = bindings.map(|memory| memory.size).collect();

        self.line("rt::native_kernel! {");
        self.line(match self.width {
            Width::One | Width::Eight => "sets: [avx2],",
            Width::Register => "sets: [avx2 avx512],",
            Width::Pair => "sets: [avx2_pair avx512],",
        });
        emit!(self, "min_bytes: {min_bytes:?},");
        emit!(self, "scratch_words: {},", self.scratch.words);
        emit!(self, "cost: {},", estimated_cost(program));
        self.line("pub(super) unsafe fn run(frame: &rt::Frame<'_>, groups: rt::Groups<'_>, scratch: *mut u32) {");
        self.line("unsafe {");
        self.memories();
        self.line("let count = frame.groups;");
        self.line("for group in groups {");
        if self.scratch.zeroed_words > 0 {
            emit!(
                self,
                "scratch.write_bytes(0, {});",
                self.scratch.zeroed_words
            );
        }
        if let [only] = phases {
            self.phase(only);
        } else {
            self.line("let mut next = 0u32;");
            self.declare_common("mut now", |_| "0u32".to_owned());
            self.line("loop {");
            self.declare_common("was", |id| format!("now{id}"));
            self.line("match ::core::mem::replace(&mut next, u32::MAX) {");
            for (number, phase) in phases.iter().enumerate() {
                emit!(self, "{number} => {{");
                self.phase(phase);
                self.line("}");
            }
            self.line("_ => break,");
            self.line("}");
            self.line("}");
        }
        (0..4).for_each(|_| self.line("}"));
    }

    /// Names each memory's address. Uniforms are read here, once, where nothing can alias them.
    fn memories(&mut self) {
        for (id, start) in self.scratch.starts.clone() {
            let tally = self.scratch.tallies.get(&id).copied();
            let (memory, id) = (self.program.memory(id), id.0);
            match &memory.space {
                Space::Binding(index, _) => {
                    let mut words = format!("frame.words({index})");
                    if let Some(op) = tally {
                        let arguments =
                            format!("{index}, rt::AtomicOp::{op:?}, scratch.add({start})");
                        emit!(self, "let tally{id} = frame.tally({arguments});");
                        words = format!("tally{id}.words()");
                    }
                    emit!(self, "let p{id} = {words}; // {}", memory.name);
                    if let Some((offset, stride)) = memory.runtime_array {
                        emit!(
                            self,
                            "let len{id} = frame.array_length({index}, {offset}, {stride});"
                        );
                    }
                }
                Space::Constant(words) => {
                    emit!(
                        self,
                        "static TABLE{id}: [u32; {}] = {words:?};",
                        words.len()
                    );
                    emit!(self, "let p{id} = TABLE{id}.as_ptr().cast_mut();");
                }
                _ => emit!(self, "let p{id} = scratch.add({start}); // {}", memory.name),
            }
        }
        let mut words = BTreeSet::new();
        self.program.body.walk(&mut |stmt| {
            if let StmtKind::Load(vars, address) = &stmt.kind
                && self.is_preloaded(address)
            {
                let first = address.offset / WORD;
                words.extend(
                    (first..)
                        .take(vars.len())
                        .map(|word| (address.memory.0, word)),
                );
            }
        });
        for (id, word) in words {
            emit!(self, "let u{id}_{word} = p{id}.add({word}).read();");
        }
    }

    fn is_preloaded(&self, address: &crate::ir::Address) -> bool {
        let space = &self.program.memory(address.memory).space;
        matches!(space, Space::Binding(_, BindingKind::Uniform))
            && address.indexes.is_empty()
            && !address.half
    }

    fn declare_common(&mut self, prefix: &str, value: impl Fn(u32) -> String) {
        let each = self.common.iter();
        let (names, values): (String, String) = each
            .map(|id| (format!("{prefix}{}, ", id.0), value(id.0) + ", "))
            .unzip();
        if !names.is_empty() {
            emit!(
                self,
                "let ({}) = ({});",
                names.trim_end(),
                values.trim_end()
            );
        }
    }

    /// Runs one phase for the workgroup.
    fn phase(&mut self, phase: &'a Block) {
        let hoisted = self.hoist(phase);
        hoisted.lines.iter().for_each(|line| self.line(line));
        self.hoisted = hoisted.values;
        let invocations = self.program.invocations();
        // One gang always runs, to pick the next phase and carry what is common.
        let end = match hoisted.busy {
            Some(busy) => format!("{busy}.max(1).min({invocations})"),
            None => invocations.to_string(),
        };
        let Some(regular) = hoisted.regular else {
            return self.gangs(phase, &end, Regular::default());
        };
        emit!(self, "if v::IS_TUNED && {} {{", regular.test);
        self.gangs(phase, &end, regular);
        self.line("} else {");
        self.gangs(phase, &end, Regular::default());
        self.line("}");
    }

    /// Runs one version of a phase for each gang that starts below `end`.
    fn gangs(&mut self, phase: &'a Block, end: &str, regular: Regular) {
        let invocations = self.program.invocations();
        let is_alone = self.width == Width::One;
        let is_uniform = |it: &Stmt| is_alone || regular.comparisons.contains_key(&from_ref(it));
        self.analysis = Analysis::assuming(self.program, phase, self.lanes, &is_uniform);
        self.likely_steps = likely::steps(phase, &self.analysis);
        self.regular = regular;
        self.line("let mut first = 0u32;");
        emit!(self, "while first < {end} {{");
        if invocations.is_multiple_of(MOST_LANES) {
            self.line("let mut m = v::splat_bool(true);");
        } else {
            emit!(
                self,
                "let mut m = v::lt_u(v::linear(first, 1), v::splat_int({invocations}));"
            );
        }
        self.line("'l0: {");
        self.block(phase);
        self.line("}");
        self.line(match is_alone {
            true => "first += 1;",
            false => "first += v::LANES as u32;",
        });
        self.line("}");
    }
}

/// Declares variables, given with their commas, in batches. Each `let` opens a scope in the debug
/// information, and LLVM overflows its stack on a few thousand nested ones.
fn declarations(names: &[String]) -> impl Iterator<Item = String> {
    let batches = names.chunks(64);
    batches.map(|batch| format!("let ({});", batch.join(" ")))
}

/// The suffix of the vector functions that exist once per type.
fn suffix(ty: Type) -> &'static str {
    match ty {
        Type::Bool => "bool",
        Type::I32 => "int",
        Type::F32 => "float",
    }
}
