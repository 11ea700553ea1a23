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
mod layout;
mod lir;
mod lower;
mod peephole;
mod regalloc;
mod target;
mod x86;

use std::io;

use tripod_compiler::ir::{Memory, Program, Space};
use tripod_compiler::passes::cpu::{self, Gang, Registers, Vectorised};

use crate::InstructionSet;
use crate::grid::Groups;
use crate::memory::Words;
use crate::native::Frame;
use executable::Executable;
use frame::{Binding, Entry, Header, Launch};
use target::Target;

/// Why a kernel has no machine code.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Unavailable {
    #[error("the JIT needs AVX2 or NEON")]
    InstructionSet,
    #[error("the system refused executable memory: {0}")]
    Memory(io::Error),
    #[error("its machine code would be too large")]
    TooLarge,
}

/// The most statements, once a kernel is split at its barriers. That can multiply its size.
const MAX_STATEMENTS: usize = 1 << 20;
/// AArch64's longest jump.
const MAX_CODE_BYTES: usize = 128 << 20;

/// A kernel's machine code.
pub(crate) struct Code {
    executable: Executable,
    /// Where the code starts. Its pool comes before.
    entry: usize,
    /// The code reads the constant tables among them.
    memories: Vec<Memory>,
    scratch: cpu::Scratch,
    frame_words: usize,
    pub(crate) cost: u64,
}

/// The registers that gangs are chosen for, if there is a target for the instruction set.
fn registers(set: InstructionSet) -> Option<Registers> {
    let (lanes, count) = match set {
        InstructionSet::Avx512 => (16, 32),
        InstructionSet::Avx2 => (8, 16),
        InstructionSet::Baseline if cfg!(target_arch = "aarch64") => (4, 32),
        InstructionSet::Baseline => return None,
    };
    Some(Registers { lanes, count })
}

fn target(set: InstructionSet, gang: Gang) -> &'static dyn Target {
    match (set, gang.size) {
        (InstructionSet::Baseline, _) => &aarch64::Neon,
        (_, ..8) => &x86::X86::Xmm,
        (InstructionSet::Avx512, 16..) => &x86::X86::Zmm,
        _ => &x86::X86::Ymm,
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
        let registers = registers(set).ok_or(Unavailable::InstructionSet)?;
        let gang = Gang::exact(program, registers, subgroup_size);
        let kernel = cpu::prepare(program, gang, MAX_STATEMENTS, &mut |_, _| {})
            .ok_or(Unavailable::TooLarge)?;
        let target = target(set, gang);
        let mut function = lower::lower(&kernel, target);
        let Vectorised {
            program,
            scratch,
            cost,
            ..
        } = kernel;

        peephole::run(&mut function, target);
        let bindings = program
            .memories
            .iter()
            .filter(|it| matches!(it.space, Space::Binding(..)));
        let frame_bytes =
            regalloc::allocate(&mut function, target, frame::binding(bindings.count()));
        let bytes = target.encode(&layout::flatten(&function), &function.pool);
        if bytes.len().max(frame_bytes) > MAX_CODE_BYTES {
            return Err(Unavailable::TooLarge);
        }
        if let Ok(path) = std::env::var("JIT_DUMP") {
            std::fs::write(
                format!("{path}/{}.bin", program.name),
                &bytes[4 * function.pool.len()..],
            )
            .unwrap();
            eprintln!("{} {gang:?} spill {}", program.name, frame_bytes - 1024);
        }
        Ok(Self {
            executable: Executable::new(&bytes).map_err(Unavailable::Memory)?,
            entry: size_of_val(&function.pool[..]),
            memories: program.memories,
            scratch,
            frame_words: frame_bytes.next_multiple_of(align_of::<Header>()) / 4,
            cost,
        })
    }

    /// Each binding's memory, with its place among all the memories.
    fn bindings(&self) -> impl Iterator<Item = (usize, &Memory, u32)> {
        self.memories
            .iter()
            .zip(0..)
            .filter_map(|(memory, id)| match memory.space {
                Space::Binding(index, _) => Some((index as usize, memory, id)),
                _ => None,
            })
    }

    /// Whether the bindings are at least as large as the code takes them to be.
    pub(crate) fn fits(&self, frame: &Frame<'_>) -> bool {
        let fits = |(index, memory, _): (usize, &Memory, _)| {
            frame
                .bindings
                .get(index)
                .is_some_and(|it| it.bytes() >= memory.size.into())
        };
        self.bindings().all(fits)
    }

    pub(crate) fn scratch_words(&self) -> usize {
        self.frame_words.saturating_add(self.scratch.words as usize)
    }

    /// Runs `groups`, with scratch space that only this thread uses.
    pub(crate) fn run(
        &self,
        frame: &Frame<'_>,
        mut groups: Groups<'_>,
        scratch: Words<'_>,
    ) -> Option<()> {
        let header = scratch
            .part(0, (self.scratch_words() as u64).checked_mul(4)?)?
            .start()
            .cast::<Header>();
        if !header.is_aligned() || !self.fits(frame) {
            return None;
        }
        let memory = scratch.start().wrapping_add(self.frame_words);
        let mut copies = Vec::new();
        for (index, binding, id) in self.bindings() {
            let (offset, stride) = binding.runtime_array.unwrap_or((0, 1));
            let mut argument = Binding {
                start: frame.words(index),
                length: frame.array_length(index, offset, stride).into(),
                is_own: 0,
            };
            if let (Some(op), Some(&start)) = (
                binding.privatised,
                self.scratch.starts.get(&tripod_compiler::ir::MemoryId(id)),
            ) {
                // SAFETY: the plan of the scratch space has these words for this copy alone.
                let copy = unsafe { frame.privatise(index, op, memory.add(start as usize)) };
                (argument.start, argument.is_own) = (copy.words(), copy.is_own().into());
                copies.push(copy);
            }
            // SAFETY: the frame has room for every binding, and is this thread's.
            unsafe {
                header
                    .byte_add(frame::binding(index))
                    .cast::<Binding>()
                    .write(argument)
            };
        }
        let pool = self.executable.start();
        // SAFETY: the target wrote a function of this type there.
        let entry = unsafe { std::mem::transmute::<*const u8, Entry>(pool.add(self.entry)) };
        while let Some(([x, y, z], count)) = groups.next_chunk() {
            let [width, height, depth] = frame.groups;
            let launch = Launch {
                scratch: memory,
                count,
                first: [x.into(), y.into(), z.into()],
                groups: [width.into(), height.into(), depth.into()],
            };
            // SAFETY: the processor has the instruction set, the bindings and the scratch space are as
            // large as the code takes them to be, and the code follows the rules in `memory.rs`.
            unsafe {
                (&raw mut (*header).launch).write(launch);
                entry(header, pool);
            }
        }
        Some(())
    }
}
