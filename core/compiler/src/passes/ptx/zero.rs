//! Turns `zero` statements into stores of whole vectors.

use super::VECTOR_BYTES;
use crate::ir::{Address, Binary, Build, Builder, Index, Input, MemoryId, Program, Space};
use crate::ir::{Stmt, StmtKind, Value, expand};
use crate::passes::zeroing;

/// Zeroing that takes more stores than this is a loop.
const MAX_UNROLLED: u32 = 8;

pub(super) fn run(program: &mut Program) {
    let (invocations, mut shared_left) = (program.invocations(), zeroing::prologue(program));
    let is_zero = |_: &Program, stmt: &Stmt| matches!(stmt.kind, StmtKind::Zero(_));
    expand(program, is_zero, |b, kind| {
        let StmtKind::Zero(Address { memory, .. }) = kind else {
            return b.add(kind);
        };
        if *b.space(memory) == Space::Private {
            fill(b, memory, Value::int(0), 1);
            return Vec::new();
        }
        let first = b.input(Input::LocalIndex);
        fill(b, memory, first, invocations);
        shared_left -= 1;
        if shared_left == 0 {
            b.push(StmtKind::Barrier {
                workgroup: true,
                storage: false,
            });
        }
        Vec::new()
    });
}

/// Zeroes every `step`th vector of a memory, starting with the one numbered `first`.
fn fill(b: &mut Builder, memory: MemoryId, first: Value, step: u32) {
    let size = &mut b.memories[memory.0 as usize].size;
    *size = size.next_multiple_of(VECTOR_BYTES);
    let vectors = *size / VECTOR_BYTES;
    let store_and_advance = |b: &mut Builder, at: Value| {
        let mut address = Address::start_of(memory);
        address.push(Index::new(at, VECTOR_BYTES, Some(vectors)));
        b.push(StmtKind::Store(address, vec![Value::int(0); 4]));
        b.binary(Binary::Add, at, Value::int(step))
    };
    if let stores @ ..=MAX_UNROLLED = vectors.div_ceil(step) {
        (0..stores).fold(first, |at, _| store_and_advance(b, at));
        return;
    }
    b.build_loop(&[first], &[], |b, label, at| {
        let is_inside = b.binary(Binary::LtU, at[0], Value::int(vectors));
        b.break_unless(is_inside, label, &[]);
        vec![store_and_advance(b, at[0])]
    });
}

#[cfg(test)]
mod tests {
    use crate::passes::testing::{assert_pass, optimised};

    #[test]
    fn a_long_array_takes_a_loop() {
        let mut program = optimised("var own: array<u32, 5>; data[0] = own[n] + large[n];");
        super::zeroing::run(&mut program);
        assert_pass!(program, super::run);
    }
}
