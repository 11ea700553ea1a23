//! Where a launch puts its arguments. A kernel has one parameter: a block of bytes.

use crate::interface::BindingKind;
use crate::ir::{MemoryId, Program, Space};
use crate::passes::ptx::access;

/// The most that every driver takes.
const MAX_BYTES: u32 = 4096;

/// What the widest load needs.
const ALIGNMENT: u32 = 16;

/// Room for an address and a length.
const POINTER_BYTES: u32 = 16;

/// What a launch takes from device memory, and not from the host. Each choice needs its own PTX.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Indirection {
    /// The uniforms that are passed as a [`Slot::Buffer`], by their indexes in the interface.
    pub uniforms: Vec<u32>,
    /// Whether the grid that is launched is only an upper bound of the one in [`Parameters::grid`].
    pub grid: bool,
}

/// The layout of a kernel's arguments.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Parameters {
    /// The size of the block. If it is zero the kernel has no parameter.
    pub bytes: u32,
    /// The size of the device memory that holds the uniform values for which the block has no room.
    pub overflow_bytes: u64,
    /// The bindings that the code uses, each with its index in the interface.
    pub slots: Vec<(u32, Slot)>,
    /// Where the block has the address of three `u32`s, the workgroups of an indirect launch.
    pub grid: Option<u32>,
    /// For each [`Slot::Buffer`], its binding's index and its widest access, which its address must be
    /// a multiple of.
    pub alignments: Vec<(u32, u32)>,
}

/// How one binding is passed. `at` is an offset in the block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "each variant explains its fields")]
pub enum Slot {
    /// A buffer's 64-bit address. If it has a run-time array, given here by its offset and stride,
    /// the number of whole elements follows in 32 bits. The rest of its 16 bytes must be zero.
    Buffer { at: u32, array: Option<(u32, u32)> },
    /// A uniform value's bytes.
    Value { at: u32 },
    /// The address of a uniform value, which is at `offset` in the overflow memory.
    Overflow { at: u32, offset: u64 },
}

impl Parameters {
    pub(super) fn new(program: &Program, indirection: &Indirection) -> Self {
        let mut widest = vec![1; program.memories.len()];
        program.body.walk(&mut |stmt| {
            if let Some((address, bytes)) = access(stmt) {
                let known = &mut widest[address.memory.0 as usize];
                *known = bytes.max(*known);
            }
        });
        let mut bindings = Vec::new();
        for id in program.used_memories() {
            let memory = program.memory(id);
            if let Space::Binding(index, kind) = memory.space {
                let is_value =
                    kind == BindingKind::Uniform && !indirection.uniforms.contains(&index);
                bindings.push((index, is_value, memory, widest[id.0 as usize]));
            }
        }
        // Small values come first, so that a large table does not push a count out to memory.
        bindings.sort_by_key(|(_, is_value, memory, _)| is_value.then_some(memory.size));

        let mut parameters = Self::default();
        if indirection.grid {
            (parameters.grid, parameters.bytes) = (Some(0), POINTER_BYTES);
        }
        let pointers = parameters.bytes + POINTER_BYTES * bindings.len() as u32;
        let mut spare = MAX_BYTES.saturating_sub(pointers);
        for (index, is_value, memory, widest) in bindings {
            let at = parameters.bytes;
            let size = u64::from(memory.size).next_multiple_of(ALIGNMENT.into());
            let (slot, bytes) = if !is_value {
                parameters.alignments.push((index, widest));
                let array = memory.runtime_array;
                (Slot::Buffer { at, array }, POINTER_BYTES)
            } else if size <= u64::from(spare + POINTER_BYTES) {
                spare = spare + POINTER_BYTES - size as u32;
                (Slot::Value { at }, size as u32)
            } else {
                let offset = parameters.overflow_bytes;
                parameters.overflow_bytes += size;
                (Slot::Overflow { at, offset }, POINTER_BYTES)
            };
            parameters.bytes += bytes;
            parameters.slots.push((index, slot));
        }
        parameters
    }

    /// Where the block has a word that is always zero, which the driver's compiler cannot know.
    pub(super) fn zero(&self) -> Option<u32> {
        self.slots.iter().find_map(|(_, slot)| match slot {
            Slot::Buffer { at, .. } => Some(at + POINTER_BYTES - 4),
            _ => None,
        })
    }

    /// The slot of a memory that is a binding.
    pub(super) fn slot(&self, program: &Program, memory: MemoryId) -> Option<Slot> {
        let Space::Binding(index, _) = program.memory(memory).space else {
            return None;
        };
        let found = self.slots.iter().find(|(binding, _)| *binding == index);
        found.map(|&(_, slot)| slot)
    }
}
