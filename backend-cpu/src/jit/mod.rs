//! Compiles a kernel to machine code at run time.
//!
//! ```text
//! the CPU's passes -> lower -> peephole -> regalloc -> layout -> x86 or aarch64 -> executable
//! ```
//!
//! - The passes have made every decision about lanes, masks and accesses, as they do for `kernels!`.
//!   Only what rustc would do is left: hoisting from loops, registers and encoding.
//! - Lowering is the same for every instruction set. A [`Target`] says what it lacks, and encodes.
//! - The code loops over workgroups and does its own atomics and subgroup operations. So it is as
//!   fast in an unoptimised build, where a call into this crate would not be.
//! - It follows the rules in `memory.rs`. It keeps its spills in a [`frame`] and not on the stack,
//!   which may be small.

mod aarch64;
mod builder;
mod executable;
mod frame;
mod launch;
mod layout;
mod lir;
mod lower;
mod peephole;
mod regalloc;
mod target;
#[cfg(test)]
mod tests;
mod trial;
mod x86;

use std::io;

use tripod_compiler::ir::{AtomicOp, Memory, MemoryId, Program, Space};
use tripod_compiler::limits::CPU_STATEMENTS;
use tripod_compiler::passes::cpu::{self, Gang, Gangs, Merged, Others, Registers, Vectorised};

use crate::InstructionSet;
use executable::Executable;
use frame::Header;
use target::Target;
use trial::Trials;

/// Why a kernel has no machine code.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Unavailable {
    #[error("the JIT is turned off")]
    TurnedOff,
    #[error("the JIT needs AVX2 or NEON")]
    InstructionSet,
    #[error("the system refused executable memory: {0}")]
    Memory(io::Error),
    #[error("its machine code would be too large")]
    TooLarge,
}

/// AArch64's longest jump.
const MAX_CODE_BYTES: usize = 128 << 20;

/// A kernel's machine code.
pub(crate) struct Code {
    /// They give the same results, and the first can run any workgroup.
    forms: Vec<Form>,
    choice: Choice,
    pub(crate) cost: u64,
}

/// Which form runs.
enum Choice {
    First,
    Fastest(Trials),
    /// The second, in place of this many workgroups along `x` from a multiple of that on.
    Merged(u64),
}

/// The code for one gang.
struct Form {
    executable: Executable,
    /// Where the code starts. Its pool comes before.
    entry: usize,
    /// The code reads the constant tables among them.
    _memories: Vec<Memory>,
    bindings: Vec<Argument>,
    scratch_words: u64,
    frame_words: usize,
}

/// What the code takes for granted of a binding.
struct Argument {
    index: usize,
    min_bytes: u64,
    /// The offset and stride of its run-time array.
    array: (u32, u32),
    /// The operation on a thread's own copy, and the word of the form's memory at which that starts.
    privatised: Option<(AtomicOp, u64)>,
}

fn target(set: InstructionSet, gang: Gang) -> Box<dyn Target> {
    match set {
        InstructionSet::Baseline => Box::new(aarch64::Neon),
        _ => Box::new(x86::X86::new(
            gang.size as usize,
            set == InstructionSet::Avx512,
        )),
    }
}

impl Form {
    /// With the estimate of a workgroup's cost.
    fn compile(
        program: &Program,
        set: InstructionSet,
        gang: Gang,
    ) -> Result<(Self, u64), Unavailable> {
        let kernel = cpu::prepare(program, gang, CPU_STATEMENTS, &mut |_, _| {});
        let (kernel, target) = (kernel.ok_or(Unavailable::TooLarge)?, &*target(set, gang));
        let mut function = lower::lower(&kernel, target);
        let Vectorised {
            program,
            scratch,
            cost,
            ..
        } = kernel;

        peephole::run(&mut function, target);
        let bindings = program.memories.iter().zip(0..).filter_map(|(memory, id)| {
            let Space::Binding(index, _) = memory.space else {
                return None;
            };
            // The passes may have removed the atomics since, and then planned no copy.
            let copy = scratch.starts.get(&MemoryId(id)).copied();
            Some(Argument {
                index: index as usize,
                min_bytes: memory.size.into(),
                array: memory.runtime_array.unwrap_or((0, 1)),
                privatised: memory.privatised.zip(copy),
            })
        });
        let bindings = Vec::from_iter(bindings);
        let frame_bytes = regalloc::allocate(&mut function, target, frame::binding(bindings.len()));
        let bytes = target.encode(&layout::flatten(&function), &function.pool);
        if bytes.len().max(frame_bytes) > MAX_CODE_BYTES {
            return Err(Unavailable::TooLarge);
        }
        let form = Self {
            executable: Executable::new(&bytes).map_err(Unavailable::Memory)?,
            entry: size_of_val(&function.pool[..]),
            _memories: program.memories,
            bindings,
            scratch_words: scratch.words,
            frame_words: frame_bytes.next_multiple_of(align_of::<Header>()) / 4,
        };
        Ok((form, cost))
    }
}

impl Code {
    /// The processor must have `set`. Subgroups have `subgroup_size` invocations, or else as many as
    /// in the code from rustc.
    pub(crate) fn compile(
        program: &Program,
        set: InstructionSet,
        subgroup_size: Option<u32>,
    ) -> Result<Self, Unavailable> {
        let registers = match set {
            InstructionSet::Avx512 => Registers::AVX512,
            InstructionSet::Avx2 => Registers::AVX2,
            InstructionSet::Baseline if cfg!(target_arch = "aarch64") => Registers::NEON,
            InstructionSet::Baseline => return Err(Unavailable::InstructionSet),
        };
        let gangs = Gangs::of(program, registers, subgroup_size);
        let (first, cost) = Form::compile(program, set, gangs.first)?;
        let mut forms = vec![first];
        let other = |program, gang| Some(Form::compile(program, set, gang).ok()?.0);
        let choice = match &gangs.others {
            Others::Rivals(gangs) => {
                forms.extend(gangs.iter().filter_map(|&gang| other(program, gang)));
                Choice::Fastest(Trials::new(forms.len()))
            }
            Others::Merged(Merged { program, count }, gang) => {
                forms.extend(other(program, *gang));
                Choice::Merged((*count).into())
            }
        };
        Ok(Self {
            choice: if forms.len() > 1 {
                choice
            } else {
                Choice::First
            },
            forms,
            cost,
        })
    }
}
