//! Vectorised IR as Rust. The [passes](crate::passes::cpu) have made every decision, and rustc does
//! the low-level optimisation.
//!
//! The text is written once and compiled once per instruction set: `v` names that set's vector
//! functions, and `rt` the rest of `tripod-backend-cpu`'s support, where the safety argument is.

mod access;
mod expression;

use crate::ir::{
    Address, Block, Each, Exit, Label, Pattern, Program, Scope, ScopeKind, Space, Stmt, StmtKind,
    Value, Var,
};
use crate::passes::cpu::{self, Registers, Vectorised, Width};

/// The most [`effort`] that a kernel may take, which keeps rustc under 3 seconds.
const MAX_EFFORT: usize = 1200;

/// About how long rustc takes over a statement, where an operation on one vector counts 1.
fn effort(kernel: &Vectorised, stmt: &Stmt) -> usize {
    let pattern = stmt.address().and_then(Address::pattern);
    match (&stmt.kind, pattern) {
        (StmtKind::Let(var, op), _) if kernel.divergence.is_varying((*var).into()) => match op {
            _ if op.has_width(64) || !op.is_cheap() => 8,
            _ => 1,
        },
        (StmtKind::Atomic(..) | StmtKind::Subgroup(..), _) => 40,
        (StmtKind::Scope(_), _) => 3,
        (_, None | Some(Pattern::Scalar)) => 1,
        (StmtKind::Load(..), Some(Pattern::Contiguous)) => stmt.accessed_count(),
        _ => 16 * stmt.accessed_count().max(1),
    }
}

/// An expression for the program's native code, or `None` if rustc would take too long over it. It
/// always would over cooperative matrices, whose subgroups are also wider than its gangs.
pub fn write(program: &Program) -> Option<String> {
    if program.has_tiles {
        return None;
    }
    let width = Width::of(program);
    let kernel = &cpu::prepare(program, width.gang(program), MAX_EFFORT, &mut |_, _| {})?;
    let mut total = 0;
    kernel
        .program
        .body
        .walk(&mut |stmt| total += effort(kernel, stmt));
    if total > MAX_EFFORT {
        return None;
    }
    let mut writer = Writer {
        kernel,
        program: &kernel.program,
        enclosing: Vec::new(),
        out: String::new(),
        depth: 0,
    };
    let sets = [Registers::AVX512, Registers::AVX2, Registers::NEON];
    writer.kernel(width, sets.map(|it| width.is_outdone(program, it)));
    Some(writer.out)
}

struct Writer<'a> {
    kernel: &'a Vectorised,
    program: &'a Program,
    enclosing: Vec<&'a Scope>,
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

    fn kernel(&mut self, width: Width, is_outdone: [bool; 3]) {
        let bindings = self
            .program
            .memories
            .iter()
            .filter(|it| matches!(it.space, Space::Binding(..)));
        let min_bytes: Vec<u32> = bindings.map(|memory| memory.size).collect();
        self.line("rt::native_kernel! {");
        self.line(match width {
            Width::One | Width::Eight => "sets: [avx2],",
            Width::Register if is_outdone[0] => "sets: [avx2],",
            Width::Pair if is_outdone[0] => "sets: [avx2_pair],",
            Width::Register => "sets: [avx2 avx512],",
            Width::Pair => "sets: [avx2_pair avx512],",
        });
        emit!(self, "is_outdone: {is_outdone:?},");
        emit!(self, "min_bytes: {min_bytes:?},");
        emit!(self, "scratch_words: {},", self.kernel.scratch.words);
        emit!(self, "cost: {},", self.kernel.cost);
        self.line("pub(super) unsafe fn run(frame: &rt::Frame<'_>, groups: rt::Groups<'_>, scratch: *mut u32) {");
        self.line("unsafe {");
        self.memories();
        self.line("let count = frame.groups;");
        self.block(&self.program.body);
        (0..3).for_each(|_| self.line("}"));
    }

    /// Names each memory's address.
    fn memories(&mut self) {
        for id in self.program.used_memories() {
            let start = self.kernel.scratch.starts.get(&id).copied().unwrap_or(0);
            let (memory, id) = (self.program.memory(id), id.0);
            let pointer = match (&memory.space, memory.privatised) {
                (Space::Binding(index, _), Some(op)) => {
                    emit!(
                        self,
                        "let copy{id} = frame.privatise({index}, rt::AtomicOp::{op:?}, scratch.add({start}));"
                    );
                    format!("copy{id}.words()")
                }
                (Space::Binding(index, _), None) => format!("frame.words({index})"),
                (Space::Constant(words), _) => {
                    emit!(
                        self,
                        "static TABLE{id}: [u32; {}] = {words:?};",
                        words.len()
                    );
                    format!("TABLE{id}.as_ptr().cast_mut()")
                }
                _ => format!("scratch.add({start})"),
            };
            emit!(self, "let p{id} = {pointer}; // {}", memory.name);
            if let (Space::Binding(index, _), Some((offset, stride))) =
                (&memory.space, memory.runtime_array)
            {
                emit!(
                    self,
                    "let len{id} = frame.array_length({index}, {offset}, {stride});"
                );
            }
        }
    }

    fn block(&mut self, block: &'a Block) {
        // Each `let` opens a scope in the debug information, and LLVM overflows its stack on a few
        // thousand nested ones.
        let vars: Vec<Var> = block
            .stmts
            .iter()
            .flat_map(Stmt::results)
            .copied()
            .collect();
        for batch in vars.chunks(64) {
            emit!(
                self,
                "let {};",
                tuple(batch.iter().map(|var| format!("v{}", var.id)))
            );
        }
        block.stmts.iter().for_each(|stmt| self.stmt(stmt));
        match &block.exit {
            Exit::Break(Label::ROOT, _) => self.line("return;"),
            Exit::Break(label, values) => {
                let target = self
                    .enclosing
                    .iter()
                    .rfind(|it| it.label == *label)
                    .copied();
                for (&result, &value) in target.into_iter().flat_map(|it| &it.results).zip(values) {
                    emit!(self, "v{} = {};", result.id, self.like(result, value));
                }
                emit!(self, "break 'l{};", label.0);
            }
            Exit::Continue(values) if !values.is_empty() => {
                let params = self
                    .enclosing
                    .last()
                    .map_or(&[][..], |scope| scope.params());
                let next = params.iter().map(|it| it.0).zip(values.iter().copied());
                emit!(self, "{};", self.assignment("", next));
            }
            Exit::Continue(_) | Exit::Unreachable => {}
        }
    }

    /// Sets a loop's parameters all at once: one may be the next value of another.
    fn assignment(&self, prefix: &str, pairs: impl Iterator<Item = (Var, Value)>) -> String {
        let each =
            pairs.map(|(var, value)| (format!("{prefix}v{}", var.id), self.like(var, value)));
        let (names, values): (Vec<String>, Vec<String>) = each.unzip();
        format!("{} = {}", tuple(names), tuple(values))
    }

    fn stmt(&mut self, stmt: &'a Stmt) {
        match &stmt.kind {
            StmtKind::Let(var, op) => emit!(self, "v{} = {};", var.id, self.op(*var, *op)),
            StmtKind::Load(vars, address) => self.load(vars, address),
            StmtKind::Store(address, values) => self.store(address, values),
            StmtKind::Atomic(var, op, address, values) => self.atomic(*var, *op, address, values),
            StmtKind::Subgroup(var, op, values, Some(mask)) => {
                emit!(self, "v{} = {};", var.id, self.subgroup(*op, values, *mask));
            }
            StmtKind::Zero(address) => self.zero(address),
            StmtKind::Scope(scope) => self.scope(scope),
            StmtKind::Barrier { .. } | StmtKind::Subgroup(.., None) | StmtKind::Tile(..) => {
                unreachable!("the passes leave none")
            }
        }
    }

    fn scope(&mut self, scope: &'a Scope) {
        let label = scope.label.0;
        self.enclosing.push(scope);
        match &scope.kind {
            ScopeKind::Block(_) => self.line("{"),
            ScopeKind::If(test, ..) => emit!(self, "if {} {{", expression::scalar(*test)),
            ScopeKind::Loop(params, _) => {
                self.line("{");
                emit!(
                    self,
                    "let {};",
                    self.assignment("mut ", params.iter().copied())
                );
            }
            ScopeKind::Each(Each::Workgroup, _) => self.line("for group in groups {"),
            ScopeKind::Each(Each::Invocation(_), _) => unreachable!("the passes leave none"),
        }
        for (at, block) in scope.blocks().enumerate() {
            if at > 0 {
                let is_empty = matches!(&block.exit, Exit::Break(to, values) if *to == scope.label && values.is_empty());
                if is_empty && block.stmts.is_empty() {
                    break;
                }
                self.line("} else {");
            }
            emit!(
                self,
                "'l{label}: {}{{",
                if scope.is_loop() { "loop " } else { "" }
            );
            self.block(block);
            self.line("}");
        }
        self.line("}");
        self.enclosing.pop();
    }
}

fn tuple(items: impl IntoIterator<Item = String>) -> String {
    let items = Vec::from_iter(items.into_iter().map(|it| it + ","));
    format!("({})", items.join(" "))
}
