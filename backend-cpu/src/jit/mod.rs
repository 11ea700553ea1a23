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
#[cfg(test)]
mod tests;
mod trial;
mod x86;

use std::io;

use tripod_compiler::ir::{Memory, MemoryId, Program, Space};
use tripod_compiler::limits::CPU_STATEMENTS;
use tripod_compiler::passes::cpu::{self, Gang, Gangs, Registers, Vectorised};

use crate::InstructionSet;
use crate::grid::Groups;
use crate::memory::Words;
use crate::native::Frame;
use executable::Executable;
use frame::{Binding, Entry, Header, Launch};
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
    first: Form,
    /// Another form with the same results, and which of the two has been faster.
    second: Option<(Form, Trials)>,
    pub(crate) cost: u64,
}

/// The code for one gang.
struct Form {
    executable: Executable,
    /// Where the code starts. Its pool comes before.
    entry: usize,
    /// The code reads the constant tables among them.
    memories: Vec<Memory>,
    scratch: cpu::Scratch,
    frame_words: usize,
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
        let form = Self {
            executable: Executable::new(&bytes).map_err(Unavailable::Memory)?,
            entry: size_of_val(&function.pool[..]),
            memories: program.memories,
            scratch,
            frame_words: frame_bytes.next_multiple_of(align_of::<Header>()) / 4,
        };
        Ok((form, cost))
    }

    /// # Safety
    ///
    /// `header` must start a frame for this code whose bindings are filled in and large enough, and the
    /// launch's scratch space must be as planned. Only this thread may use either.
    unsafe fn call(&self, header: *mut Header, launch: Launch) {
        let pool = self.executable.start();
        // SAFETY: the target wrote a function of this type there, for an instruction set that the
        // processor has, and it follows the rules in `memory.rs`.
        unsafe {
            (&raw mut (*header).launch).write(launch);
            std::mem::transmute::<*const u8, Entry>(pool.add(self.entry))(header, pool);
        }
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
        let second = gangs
            .second
            .and_then(|it| Form::compile(program, set, it).ok());
        let second = second.map(|it| (it.0, Trials::default()));
        Ok(Self {
            first,
            second,
            cost,
        })
    }

    /// Each binding's index, memory and id.
    fn bindings(&self) -> impl Iterator<Item = (usize, &Memory, MemoryId)> {
        let memories = self.first.memories.iter().zip(0..);
        memories.filter_map(|(memory, id)| match memory.space {
            Space::Binding(index, _) => Some((index as usize, memory, MemoryId(id))),
            _ => None,
        })
    }

    /// Whether the bindings are at least as large as the code takes them to be.
    pub(crate) fn fits(&self, frame: &Frame<'_>) -> bool {
        let bytes = |index: usize| frame.bindings.get(index).map_or(0, |it| it.bytes());
        self.bindings().all(|(index, memory, _)| {
            index < frame.bindings.len() && bytes(index) >= memory.size.into()
        })
    }

    /// The scratch space is the frame, which the forms share, and then each form's memory. These are
    /// the words at which those two start, and at which it ends.
    fn layout(&self) -> [u64; 3] {
        let second = self.second.as_ref().map(|it| &it.0);
        let start = self
            .first
            .frame_words
            .max(second.map_or(0, |it| it.frame_words)) as u64;
        let middle = start + self.first.scratch.words;
        [
            start,
            middle,
            middle + second.map_or(0, |it| it.scratch.words),
        ]
    }

    pub(crate) fn scratch_words(&self) -> usize {
        self.layout()[2] as usize
    }

    /// Runs `groups`, with scratch space that only this thread uses.
    pub(crate) fn run(
        &self,
        frame: &Frame<'_>,
        mut groups: Groups<'_>,
        scratch: Words<'_>,
    ) -> Option<()> {
        let layout = self.layout();
        let header = scratch.part(0, layout[2] * 4)?.start().cast::<Header>();
        if !header.is_aligned() || !self.fits(frame) {
            return None;
        }
        let memory = |form: usize| scratch.start().wrapping_add(layout[form] as usize);
        let mut copies = Vec::new();
        for (index, binding, id) in self.bindings() {
            let (offset, stride) = binding.runtime_array.unwrap_or((0, 1));
            let mut argument = Binding {
                start: frame.words(index),
                length: frame.array_length(index, offset, stride).into(),
                is_own: 0,
            };
            // The passes may have removed the atomics since, and then planned no copy.
            if let (Some(op), Some(&start)) =
                (binding.privatised, self.first.scratch.starts.get(&id))
            {
                // SAFETY: the plan of the scratch space has these words for this copy alone.
                let copy = unsafe { frame.privatise(index, op, memory(0).add(start as usize)) };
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
        let [width, height, depth] = frame.groups.map(u64::from);
        while let Some(([x, y, z], count)) = groups.next_chunk() {
            let mut first = [x.into(), y.into(), z.into()];
            let mut run = |form: &Form, scratch: *mut u32, count: u64| {
                let groups = [width, height, depth];
                // SAFETY: the sizes were checked and the bindings filled in, just above.
                unsafe {
                    form.call(
                        header,
                        Launch {
                            scratch,
                            count,
                            first,
                            groups,
                        },
                    )
                };
                let (x, y, z) = (first[0] + count, first[1], first[2]);
                first = [
                    x % width,
                    (y + x / width) % height,
                    z + (y + x / width) / height,
                ];
            };
            match &self.second {
                None => run(&self.first, memory(0), count),
                Some((second, trials)) => trials.run(count, |at, count| {
                    run([&self.first, second][at], memory(at), count)
                }),
            }
        }
        Some(())
    }
}
