//! The IR as PTX text, for the CUDA driver to compile.
//!
//! - The header is PTX 6.0 for sm_30, which every driver since CUDA 9 loads on every GPU since
//!   Kepler. It is raised only for an instruction that the kernel uses and the [`Target`] has.
//! - The driver's compiler allocates registers, schedules, unrolls and shares subexpressions. The
//!   writer does only what that compiler cannot know to be right: it drops range checks that cannot
//!   fail, widens accesses whose alignment WGSL fixes, and skips zeroing that cannot be seen.
//! - A range check is a predicate on its access, never a branch.

mod control;
mod math;
mod memory;
mod parameters;
mod ranges;
#[cfg(test)]
mod tests;
mod unroll;
mod warp;
mod workarounds;

use std::collections::BTreeSet;
use std::fmt::{self, Write as _};
use std::str::FromStr;

use crate::ir::{Program, Type, Value, Var};
pub use parameters::{Parameters, Slot};
use ranges::Checks;
use warp::Masks;
use workarounds::Workarounds;

/// The GPU to write for, such as `sm_90`. The default is the oldest, whose PTX runs on them all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Target(u32);

/// Text that does not name a [`Target`].
#[derive(Clone, Debug, thiserror::Error)]
#[error("`{0}` is not a GPU architecture; write `sm_NN`, from `sm_30` up")]
pub struct UnknownTarget(String);

impl Target {
    const OLDEST: Self = Self(30);
    /// The first desktop GPUs with `ld.global.nc`.
    const READ_ONLY_LOADS: Self = Self(35);

    /// For a compute capability, as 10 times its major number plus its minor, unless it is too old.
    pub fn new(sm: u32) -> Option<Self> {
        Some(Self(sm)).filter(|&target| target >= Self::OLDEST)
    }
}

impl Default for Target {
    fn default() -> Self {
        Self::OLDEST
    }
}

impl FromStr for Target {
    type Err = UnknownTarget;

    fn from_str(text: &str) -> Result<Self, UnknownTarget> {
        let target = || Self::new(text.strip_prefix("sm_")?.parse().ok()?);
        target().ok_or_else(|| UnknownTarget(text.to_owned()))
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sm_{}", self.0)
    }
}

/// A PTX module with one kernel.
#[derive(Clone, Debug)]
pub struct Ptx {
    /// The module, all in ASCII.
    pub text: String,
    /// The kernel's name in the module.
    pub entry: String,
    /// How a launch passes its arguments.
    pub parameters: Parameters,
}

/// Writes `program` for `target`. It recurses once per level of nesting: see [`crate::depth`].
pub fn write(program: &Program, target: Target) -> Ptx {
    Writer::new(program, target).module()
}

/// Appends one instruction.
macro_rules! emit {
    ($writer:expr, $($format:tt)*) => {{
        let instruction = format!($($format)*);
        $writer.code.extend(["\t", &instruction, ";\n"]);
    }};
}
use emit;

struct Writer<'a> {
    program: &'a Program,
    target: Target,
    /// The oldest GPU that has every instruction written so far.
    needs: Target,
    parameters: Parameters,
    checks: Checks,
    masks: Masks,
    workarounds: Workarounds,
    uses: Vec<u32>,
    code: String,
    /// How many registers are taken of each kind. A variable's own has its id for a number.
    predicates: u32,
    words: u32,
    pointers: u32,
    labels: u32,
    /// The labels that something branches to.
    reached: BTreeSet<u32>,
    /// By scope, the label at its end. Each copy of an unrolled scope has its own.
    ends: Vec<u32>,
    /// The test of a loop's counter, in a copy of its body that does not need it.
    known_true: Option<Var>,
}

impl<'a> Writer<'a> {
    fn new(program: &'a Program, target: Target) -> Self {
        Self {
            program,
            target,
            needs: Target::OLDEST,
            parameters: Parameters::new(program),
            checks: Checks::new(program),
            masks: Masks::new(program),
            workarounds: Workarounds::new(program),
            uses: program.body.use_counts(program.vars),
            code: String::new(),
            predicates: program.vars,
            words: program.vars,
            pointers: program.memories.len() as u32,
            labels: 1,
            reached: BTreeSet::new(),
            ends: vec![0; program.labels as usize],
            known_true: None,
        }
    }

    fn module(mut self) -> Ptx {
        // The prefix keeps clear of PTX's own names, and of the writer's.
        let entry = format!("wgsl_{}", ascii(&self.program.name));
        let (tables, mut variables) = self.declare_memories(&entry);
        if self.masks.are_used {
            variables += warp::DECLARATIONS;
            self.start_warp();
        }
        self.zero_workgroup_memory();
        self.body();

        let [x, y, z] = self.program.workgroup_size;
        let parameter = match self.parameters.bytes {
            0 => String::new(),
            bytes => format!(".param .align 16 .b8 arguments[{bytes}]"),
        };
        let text = format!(
            ".version 6.0\n.target {}\n.address_size 64\n\n{tables}\
             .visible .entry {entry}({parameter})\n.reqntid {x}, {y}, {z}\n{{\n\
             \t.reg .pred %p<{}>;\n\t.reg .b32 %r<{}>;\n\t.reg .b64 %a<{}>;\n{variables}\n{}}}\n",
            self.needs,
            self.predicates.max(1),
            self.words.max(1),
            self.pointers.max(1),
            self.code,
        );
        Ptx {
            text,
            entry,
            parameters: self.parameters,
        }
    }

    /// A register of its own for a value of this type.
    fn temporary(&mut self, ty: Type) -> String {
        match ty {
            Type::Bool => format!("%p{}", next(&mut self.predicates)),
            Type::I32 | Type::F32 => format!("%r{}", next(&mut self.words)),
        }
    }

    fn pointer(&mut self) -> String {
        format!("%a{}", next(&mut self.pointers))
    }

    /// `value` where PTX takes no constant.
    fn register(&mut self, value: Value) -> String {
        if value.var().is_some() {
            return operand(value);
        }
        let register = self.temporary(value.ty());
        self.copy(&register, &operand(value), value.ty());
        register
    }

    fn copy(&mut self, to: &str, from: &str, ty: Type) {
        emit!(self, "mov.{} {to}, {from}", suffix(ty));
    }
}

fn next(counter: &mut u32) -> u32 {
    *counter += 1;
    *counter - 1
}

fn operand(value: impl Into<Value>) -> String {
    match value.into() {
        Value::Var(var) if var.ty == Type::Bool => format!("%p{}", var.id),
        Value::Var(var) => format!("%r{}", var.id),
        Value::Const(Type::F32, bits) => format!("0f{bits:08X}"),
        Value::Const(_, bits) => (bits as i32).to_string(),
    }
}

/// The type of an instruction that only moves a value.
fn suffix(ty: Type) -> &'static str {
    match ty {
        Type::Bool => "pred",
        Type::I32 => "b32",
        Type::F32 => "f32",
    }
}

/// Some of NVIDIA's compilers refuse anything but ASCII, even in a comment.
fn ascii(name: &str) -> String {
    name.chars().fold(String::new(), |mut text, letter| {
        let _ = match letter {
            '_' | '0'..='9' | 'A'..='Z' | 'a'..='z' => text.write_char(letter),
            _ => write!(text, "_u{:04x}", u32::from(letter)),
        };
        text
    })
}
