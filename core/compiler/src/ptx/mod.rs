//! The IR as PTX text, for the CUDA driver to compile.
//!
//! - The header is PTX 6.0 for sm_30, which every driver since CUDA 9 loads on every GPU since
//!   Kepler. It is raised only for an instruction that the kernel uses and the [`Target`] has.
//! - The [passes](crate::passes::ptx) have made every decision, so this only selects instructions.
//! - A bounds check is a predicate on its access, never a branch.

mod arithmetic;
mod control;
mod memory;
mod parameters;
#[cfg(test)]
mod tests;
mod tiles;
mod warp;

use std::collections::BTreeSet;
use std::fmt::{self, Write as _};
use std::str::FromStr;

use crate::ir::{Program, Type, Value, Var};
use crate::passes::{self, Observer};
use memory::DynamicShared;
pub use parameters::{Indirection, Parameters, Slot};

/// The GPU to write for, such as `sm_90`. The default is the oldest, whose PTX runs on them all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Target(u32);

/// Text that does not name a [`Target`].
#[derive(Clone, Debug, thiserror::Error)]
#[error("`{0}` is not a GPU architecture; write `sm_NN`, from `sm_30` up")]
pub struct UnknownTarget(String);

impl Target {
    const OLDEST: Self = Self(30);
    /// The first desktop GPUs with `ld.global.nc`, and with `min`, `max` and logic on 64-bit atomics.
    pub(crate) const SM_35: Self = Self(35);
    /// Turing, the first with `ldmatrix`, and with an `mma.sync` whose layout later GPUs share.
    const SM_75: Self = Self(75);
    /// Ampere, whose `mma.sync` takes sums of 16 terms, and TF32.
    pub(crate) const SM_80: Self = Self(80);

    /// For a compute capability, as 10 times its major number plus its minor, unless it is too old.
    pub fn new(sm: u32) -> Option<Self> {
        Some(Self(sm)).filter(|&target| target >= Self::OLDEST)
    }

    /// The same, without what is too new for a driver of this version, such as 10020 for CUDA 10.2.
    #[must_use]
    pub fn for_driver(self, version: u32) -> Self {
        match version {
            ..10_020 => self.min(Self::SM_35),
            10_020..11_000 => self.min(Self::SM_75),
            _ => self,
        }
    }

    /// Whether products of `f16` tiles run on its tensor cores.
    pub fn has_tensor_cores(self) -> bool {
        self >= Self::SM_75
    }

    /// Whether those of 16 by 16 `f32` tiles can.
    pub fn has_tf32(self) -> bool {
        self >= Self::SM_80
    }

    /// The oldest PTX that has all the instructions that are written for it.
    fn version(self) -> &'static str {
        match self {
            _ if self >= Self::SM_80 => "7.0",
            _ if self >= Self::SM_75 => "6.5",
            _ => "6.0",
        }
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
    /// The dynamic shared memory that a launch must give it, in bytes.
    pub shared_bytes: u32,
}

/// Writes `program` for `target`. It recurses once per level of nesting: see [`crate::depth`].
pub fn write(program: &Program, target: Target) -> Ptx {
    write_indirect(program, target, &Indirection::default())
}

/// The same, for launches that take their grid or some uniforms from device memory.
pub fn write_indirect(program: &Program, target: Target, indirection: &Indirection) -> Ptx {
    write_narrow(program, target, indirection, &[])
}

/// The same, for buffers that are not aligned to 16 bytes. `alignments` pairs the index of each
/// such binding with what its address is a multiple of: 2 or 4.
pub fn write_narrow(
    program: &Program,
    target: Target,
    indirection: &Indirection,
    alignments: &[(u32, u32)],
) -> Ptx {
    let program = passes::ptx::prepare(program.clone(), target, alignments, &mut |_, _| {});
    Writer::new(&program, target, indirection).module()
}

/// The program after the passes for `target`, which is what [`write()`] translates.
pub fn prepare(program: &Program, target: Target, observer: Observer<'_>) -> Program {
    passes::ptx::prepare(program.clone(), target, &[], observer)
}

const AXES: [&str; 3] = ["x", "y", "z"];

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
    /// The registers that hold the size of the grid.
    group_counts: [String; 3],
    shared: DynamicShared,
    uses: Vec<u32>,
    code: String,
    /// The numbers that registers have taken. A variable's register has its id for a number.
    registers: u32,
    pointers: u32,
    /// The numbers that labels have taken. The end of a scope has that of its label.
    labels: u32,
    /// The labels that something branches to.
    reached: BTreeSet<u32>,
}

impl<'a> Writer<'a> {
    fn new(program: &'a Program, target: Target, indirection: &Indirection) -> Self {
        Self {
            program,
            target,
            needs: Target::OLDEST,
            parameters: Parameters::new(program, indirection),
            group_counts: AXES.map(|axis| format!("%nctaid.{axis}")),
            shared: DynamicShared::new(program),
            uses: program.body.use_counts(program.vars),
            code: String::new(),
            registers: program.vars,
            pointers: program.memories.len() as u32,
            labels: program.labels,
            reached: BTreeSet::new(),
        }
    }

    fn module(mut self) -> Ptx {
        // The prefix keeps clear of PTX's own names, and of the writer's.
        let entry = format!("wgsl_{}", ascii(&self.program.name));
        let (tables, variables) = self.declare_memories(&entry);
        self.body();
        let mut registers = String::new();
        for (kind, prefix) in [("pred", "%p"), ("b16", "%h"), ("b32", "%r"), ("b64", "%d")] {
            if self.code.contains(prefix) {
                let _ = writeln!(registers, "\t.reg .{kind} {prefix}<{}>;", self.registers);
            }
        }

        let [x, y, z] = self.program.workgroup_size;
        let parameter = match self.parameters.bytes {
            0 => String::new(),
            bytes => format!(".param .align 16 .b8 arguments[{bytes}]"),
        };
        let text = format!(
            ".version {}\n.target {}\n.address_size 64\n\n{tables}\
             .visible .entry {entry}({parameter})\n.reqntid {x}, {y}, {z}\n{{\n\
             {registers}\t.reg .b64 %a<{}>;\n{variables}\n{}}}\n",
            self.needs.version(),
            self.needs,
            self.pointers.max(1),
            self.code,
        );
        Ptx {
            text,
            entry,
            parameters: self.parameters,
            shared_bytes: self.shared.bytes,
        }
    }

    /// Raises the header for an instruction that came with `first`.
    fn require(&mut self, first: Target) {
        self.needs = self.needs.max(first);
    }

    /// A register of its own for a value of this type.
    fn temporary(&mut self, ty: Type) -> String {
        let id = next(&mut self.registers);
        operand(Var { id, ty })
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
        Value::Var(Var { id, ty }) => match ty.width() {
            1 => format!("%p{id}"),
            16 => format!("%h{id}"),
            32 => format!("%r{id}"),
            _ => format!("%d{id}"),
        },
        Value::Const(Type::F32, bits) => format!("0f{bits:08X}"),
        Value::Const(Type::F64, bits) => format!("0d{bits:016X}"),
        Value::Const(Type::I32, bits) => (bits as i32).to_string(),
        Value::Const(Type::I64, bits) if bits >> 31 != 0 => format!("{bits:#x}"),
        Value::Const(_, bits) => bits.to_string(),
    }
}

/// The type of an instruction that only moves a value.
fn suffix(ty: Type) -> &'static str {
    match ty {
        Type::Bool => "pred",
        Type::I16 | Type::F16 => "b16",
        Type::I32 => "b32",
        Type::I64 => "b64",
        Type::F32 => "f32",
        Type::F64 => "f64",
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
