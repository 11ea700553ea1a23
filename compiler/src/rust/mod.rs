//! IR to Rust that runs a gang of invocations in SIMD lanes. rustc is the optimiser.
//!
//! The text is written once and compiled once per instruction set: `v` names that set's vector
//! functions and `rt` the rest of `tripod-backend-cpu`'s support, where the safety argument is.
//! A uniform value is a scalar, a linear one is the scalar of its first lane, and only a varying
//! one is a vector. `m` is the mask of active lanes.

mod access;
mod control;
mod expression;
mod phases;

use std::collections::BTreeMap;

use crate::BindingKind;
use crate::analysis::{Analysis, Lanes, estimated_cost};
use crate::ir::{Block, Label, MemoryId, Program, Scope, Space, StmtKind, Type, WORD};

/// The lanes of the widest instruction set. Memory per invocation is laid out for this many.
const MOST_LANES: u32 = 16;

/// An expression for the program's native code, or `None` above [`crate::limits::NATIVE_STATEMENTS`].
pub fn write(program: &Program) -> Option<String> {
    let lanes = Lanes::gang(program.workgroup_size);
    let mut program = program.clone();
    let phases = phases::split(&mut program, lanes)?;
    let program = &program;
    let mut writer = Writer {
        program,
        lanes,
        analysis: Analysis::new(program, &phases[0], lanes),
        enclosing: Vec::new(),
        reached: Vec::new(),
        scratch: Scratch::plan(program, &phases),
        out: String::new(),
        depth: 0,
    };
    writer.kernel(&phases);
    Some(writer.out)
}

/// Where workgroup, private and carried memory lie in a thread's scratch space, in words.
struct Scratch {
    starts: BTreeMap<MemoryId, u64>,
    /// Workgroup memory comes first, so that one call zeroes it.
    workgroup_words: u64,
    words: u64,
    /// Without barriers each gang finishes before the next starts, and they share private memory.
    per_gang: bool,
}

impl Scratch {
    fn plan(program: &Program, phases: &[Block]) -> Self {
        let per_gang = phases.len() > 1;
        let copies = if per_gang { program.invocations() } else { 1 }.next_multiple_of(MOST_LANES);
        let mut scratch = Self {
            starts: BTreeMap::new(),
            workgroup_words: 0,
            words: 0,
            per_gang,
        };
        let mut memories: Vec<MemoryId> = program.used_memories().into_iter().collect();
        let all = (0..program.memories.len() as u32).map(MemoryId);
        memories.extend(all.filter(|&id| matches!(program.memory(id).space, Space::Carried(_))));
        memories.sort_by_key(|&id| program.memory(id).space != Space::Workgroup);
        for id in memories {
            let words = u64::from(program.memory(id).size / WORD);
            scratch.starts.insert(id, scratch.words);
            match program.memory(id).space {
                Space::Workgroup => {
                    scratch.words += words.next_multiple_of(MOST_LANES.into());
                    scratch.workgroup_words = scratch.words;
                }
                Space::Private | Space::Carried(_) => scratch.words += words * u64::from(copies),
                Space::Binding(..) | Space::Constant(_) => {}
            }
        }
        scratch
    }
}

struct Writer<'a> {
    program: &'a Program,
    lanes: Lanes,
    /// Of the phase being written.
    analysis: Analysis,
    enclosing: Vec<&'a Scope>,
    /// The labels that the text so far has broken to, since their scopes began.
    reached: Vec<Label>,
    scratch: Scratch,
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
        let [x, y, z] = program.workgroup_size;
        let rows_fit =
            self.lanes == Lanes::AcrossRows || y * z == 1 || x.is_multiple_of(MOST_LANES);
        let bindings = program
            .memories
            .iter()
            .filter(|it| matches!(it.space, Space::Binding(..)));
        let min_bytes: Vec<u32> = bindings.map(|memory| memory.size).collect();

        self.line("rt::native_kernel! {");
        emit!(
            self,
            "most_lanes: {},",
            if rows_fit { MOST_LANES } else { MOST_LANES / 2 }
        );
        emit!(self, "min_bytes: {min_bytes:?},");
        emit!(self, "scratch_words: {},", self.scratch.words);
        emit!(self, "cost: {},", estimated_cost(program));
        self.line("pub(super) unsafe fn run(frame: &rt::Frame<'_>, groups: rt::Groups<'_>, scratch: *mut u32) {");
        self.line("unsafe {");
        self.memories();
        self.line("let count = frame.groups;");
        self.line("for group in groups {");
        if self.scratch.workgroup_words > 0 {
            emit!(
                self,
                "scratch.write_bytes(0, {});",
                self.scratch.workgroup_words
            );
        }
        if let [only] = phases {
            self.gangs(only);
        } else {
            self.line("let mut next = 0u32;");
            self.line("loop {");
            self.line("match ::core::mem::replace(&mut next, u32::MAX) {");
            for (number, phase) in phases.iter().enumerate() {
                emit!(self, "{number} => {{");
                self.gangs(phase);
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
            let (memory, id) = (self.program.memory(id), id.0);
            match &memory.space {
                Space::Binding(index, _) => {
                    emit!(self, "let p{id} = frame.words({index}); // {}", memory.name);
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
        let mut words = std::collections::BTreeSet::new();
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

    /// Runs one phase for each gang of the workgroup.
    fn gangs(&mut self, phase: &'a Block) {
        let invocations = self.program.invocations();
        self.analysis = Analysis::new(self.program, phase, self.lanes);
        self.line("let mut first = 0u32;");
        emit!(self, "while first < {invocations} {{");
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
        self.line("first += v::LANES as u32;");
        self.line("}");
    }
}

/// The suffix of the vector functions that exist once per type.
fn suffix(ty: Type) -> &'static str {
    match ty {
        Type::Bool => "bool",
        Type::I32 => "int",
        Type::F32 => "float",
    }
}
