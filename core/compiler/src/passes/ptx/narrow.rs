//! Splits the accesses to bindings that start at less than a multiple of 16 bytes, as a slice of
//! another library's array can.

use crate::ir::{Address, Memory, Program, Space, Stmt, StmtKind, Type, Var, WORD, expand};

/// `alignments` pairs the index of a binding with what its address is a multiple of: 2 or 4.
pub(super) fn run(program: &mut Program, alignments: &[(u32, u32)]) {
    let of_memory = |memory: &Memory| match memory.space {
        Space::Binding(index, _) => Some(alignments.iter().find(|it| it.0 == index)?.1),
        _ => None,
    };
    let limits = Vec::from_iter(program.memories.iter().map(of_memory));
    let limit = |address: &Address| limits[address.memory.0 as usize].unwrap_or(u32::MAX);
    let is_too_wide = |_: &Program, stmt: &Stmt| {
        let is_atomic = matches!(stmt.kind, StmtKind::Atomic(..));
        !is_atomic && access(stmt).is_some_and(|(address, bytes)| bytes > limit(address))
    };
    expand(program, is_too_wide, |b, kind| match kind {
        StmtKind::Load(vars, address) => {
            let load = |(var, at): (Var, u32)| {
                let address = address.after(at * WORD);
                if limit(&address) >= WORD {
                    return b.load_one(&address, var.ty);
                }
                let halves = [0, 2].map(|it| b.load_one(&address.after(it), Type::I16));
                b.join(&halves, var.ty)
            };
            vars.into_iter().zip(0..).map(load).collect()
        }
        StmtKind::Store(address, mut values) => {
            let step = limit(&address);
            if step < WORD {
                values = Vec::from_iter(values.iter().flat_map(|&it| b.split(it, Type::I16)));
            }
            for (value, at) in values.into_iter().zip(0..) {
                b.store_one(&address.after(at * step), value);
            }
            Vec::new()
        }
        other => b.add(other),
    });
}

/// The place and the size of a load, a store or an atomic operation. PTX needs the one to be a
/// multiple of the other.
pub(crate) fn access(stmt: &Stmt) -> Option<(&Address, u32)> {
    let (address, ty, count) = match &stmt.kind {
        StmtKind::Load(vars, address) => (address, vars[0].ty, vars.len()),
        StmtKind::Store(address, values) => (address, values[0].ty(), values.len()),
        StmtKind::Atomic(old, _, address, _) => (address, old.ty, 1),
        _ => return None,
    };
    Some((address, ty.width() / 8 * count as u32))
}

#[cfg(test)]
mod tests {
    use crate::passes::testing::{assert_pass, optimised};

    #[test]
    fn vectors_become_words_or_halves() {
        let body = "points[n] = points[lane]; halves[n] = halves[lane];";
        assert_pass!(optimised(body), |it| super::run(it, &[(1, 2), (2, 4)]));
    }
}
