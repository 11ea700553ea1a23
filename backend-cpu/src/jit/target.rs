//! What the rest of the JIT asks of an instruction set.

use super::lir::{Class, Inst, Op};

pub(super) trait Target {
    /// The 32-bit lanes in a vector register.
    fn lanes(&self) -> usize;

    /// The registers that may be allocated, as bits. The encoder keeps a few for its own sequences.
    fn registers(&self, class: Class) -> u32;

    /// Whether it has an operation on vectors. Lowering asks only about those that some target lacks.
    fn has(&self, op: Op) -> bool;

    /// Whether it is AArch64, where an access adds an index or an offset but not both, and
    /// [`Op::Permute`] names bytes.
    fn is_aarch64(&self) -> bool {
        false
    }

    /// Whether the argument `at` can be this constant itself. For a vector that is every lane's.
    fn takes_immediate(&self, inst: &Inst, at: usize, value: u64) -> bool;

    /// Whether the argument `at` can be in memory, if no other is.
    fn takes_memory(&self, _inst: &Inst, _at: usize) -> bool {
        false
    }

    /// The machine code of a [`super::frame::Entry`], which follows its pool.
    fn encode(&self, insts: &[Inst], pool: &[u32]) -> Vec<u8>;

    fn mask_class(&self) -> Class {
        match self.registers(Class::Mask) {
            0 => Class::Vector,
            _ => Class::Mask,
        }
    }

    /// The size of a register, as it is spilled.
    fn bytes(&self, class: Class) -> u8 {
        match class {
            Class::Scalar => 8,
            Class::Vector => 4 * self.lanes() as u8,
            Class::Mask => 2,
        }
    }
}
