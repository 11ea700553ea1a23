//! Addresses workgroup memory at constant distances from earlier accesses, so that they share a register.
//! For sm_90, ptxas otherwise adds and scales each index anew.

use std::collections::HashMap;

use super::MAX_INDEX_TERMS;
use crate::analysis::affine::Affine;
use crate::ir::{InRange, Program, Space, Value};

pub(super) fn run(program: &mut Program) {
    let affine = Affine::with_terms(program, MAX_INDEX_TERMS);
    let memories = &program.memories;
    program.body.walk_blocks_mut(&mut |block| {
        // Each base is in range, so no address wraps on its way.
        let mut bases: HashMap<_, (Value, u32)> = HashMap::new();
        for address in block
            .stmts
            .iter_mut()
            .filter_map(|it| it.kind.address_mut())
        {
            let is_shared = memories[address.memory.0 as usize].space == Space::Workgroup;
            let last = address.indexes.last_mut();
            let Some(index) = last.filter(|it| is_shared && it.in_range != InRange::Unknown) else {
                continue;
            };
            let (terms, constant) = affine.of(index.value);
            let own = (index.value, constant);
            let base = bases.entry((terms, index.bound)).or_insert(own);
            let distance = constant.wrapping_sub(base.1);
            match index.bound.filter(|&bound| distance < bound) {
                Some(bound) => {
                    (index.value, index.bound) = (base.0, Some(bound - distance));
                    address.offset += distance * index.stride;
                }
                None => *base = own,
            }
        }
    });
}

#[cfg(test)]
mod tests {
    use crate::passes::bounds;
    use crate::passes::testing::{assert_pass, optimised};

    #[test]
    fn only_an_index_that_is_in_range_and_further_on_shares_a_base() {
        let mut program = optimised(
            "large[lane + 8] = 1; large[lane + 72] = 2; large[lane + 3] = 3; large[lane + 4] = 4;
             large[lane + 3990] = 5;",
        );
        bounds::run(&mut program);
        assert_pass!(program, super::run);
    }
}
