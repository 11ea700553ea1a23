//! Finds the powers of two that each 32-bit integer is sure to be a multiple of.

use std::collections::HashMap;

use crate::ir::{Binary, Block, Exit, Label, Op, Program, StmtKind, Value, Var};

/// No more low bits than this are followed, so that a loop takes few walks.
const MAX_ZEROS: u32 = 8;

pub(crate) struct Alignment {
    /// By variable, its low bits that are zero. They start at the most, and fall until all agree.
    zeros: Vec<u32>,
    results: HashMap<Label, Vec<Var>>,
    changed: bool,
}

impl Alignment {
    pub(crate) fn new(program: &Program) -> Self {
        let mut alignment = Self {
            zeros: vec![MAX_ZEROS; program.vars as usize],
            results: HashMap::new(),
            changed: true,
        };
        while std::mem::take(&mut alignment.changed) {
            alignment.block(&program.body, &[]);
        }
        alignment
    }

    /// Whether `value` is always a multiple of `power`, a power of two.
    pub(crate) fn is_multiple(&self, value: Value, power: u32) -> bool {
        self.zeros(value) >= power.ilog2()
    }

    fn zeros(&self, value: Value) -> u32 {
        match value {
            Value::Var(var) => self.zeros[var.id as usize],
            Value::Const(_, bits) => bits.trailing_zeros().min(MAX_ZEROS),
        }
    }

    fn limit(&mut self, var: Var, zeros: u32) {
        let known = &mut self.zeros[var.id as usize];
        self.changed |= zeros < *known;
        *known = zeros.min(*known);
    }

    fn receive(&mut self, pairs: impl Iterator<Item = (Var, Value)>) {
        pairs.for_each(|(var, value)| self.limit(var, self.zeros(value)));
    }

    /// `params` are those of the loop whose body this is.
    fn block(&mut self, block: &Block, params: &[(Var, Value)]) {
        for stmt in &block.stmts {
            match &stmt.kind {
                StmtKind::Let(var, op) => self.limit(*var, self.of(*op)),
                StmtKind::Scope(scope) => {
                    self.results.insert(scope.label, scope.results.clone());
                    self.receive(scope.params().iter().copied());
                    scope.blocks().for_each(|it| self.block(it, scope.params()));
                }
                _ => stmt.results().iter().for_each(|&it| self.limit(it, 0)),
            }
        }
        let receivers = match &block.exit {
            Exit::Break(label, _) => self.results.get(label).cloned().unwrap_or_default(),
            _ => params.iter().map(|it| it.0).collect(),
        };
        let values = block.exit.operands().iter().copied();
        self.receive(receivers.into_iter().zip(values));
    }

    fn of(&self, op: Op) -> u32 {
        use Binary::*;
        let zeros = |value| self.zeros(value);
        match op {
            Op::Binary(Add | Sub | Or | Xor | RemS | RemU | MinS | MinU | MaxS | MaxU, a, b)
            | Op::Select(_, a, b) => zeros(a).min(zeros(b)),
            Op::Binary(And, a, b) => zeros(a).max(zeros(b)),
            Op::Binary(Mul, a, b) => zeros(a) + zeros(b),
            Op::Binary(Shl, a, by) => zeros(a) + by.as_u32().unwrap_or(0),
            Op::Binary(ShrS | ShrU, a, Value::Const(_, by)) => zeros(a).saturating_sub(by as u32),
            _ => 0,
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::passes::testing::optimised;

    /// Whether the index of the store to `tile` is known to be a multiple of 8.
    fn is_aligned(body: &str) -> bool {
        let (program, mut found) = (optimised(body), None);
        let alignment = super::Alignment::new(&program);
        program.body.walk(&mut |stmt| {
            let indexes = stmt.address().into_iter().flat_map(|it| &it.indexes);
            for index in indexes.filter(|it| it.bound == Some(64)) {
                found = Some(alignment.is_multiple(index.value, 8));
            }
        });
        found.unwrap()
    }

    #[test]
    fn a_multiple_is_known_only_if_it_is_one() {
        for (aligned, other) in [
            ("tile[n * 24 + 16] = 1;", "tile[n * 24 + 12] = 1;"),
            (
                "tile[(n << 1) * (lane * 4)] = 1;",
                "tile[(n << lane) * 4] = 1;",
            ),
            ("tile[n & 56] = 1;", "tile[n | 56] = 1;"),
            ("tile[n * 32 / 4] = 1;", "tile[n * 32 / 8] = 1;"),
            (
                "var a = 0u; var b = 8u; while data[0] > 0 { tile[a] = 1; a = b; b += 16; }",
                "var a = 0u; var b = 8u; while data[0] > 0 { tile[a] = 1; a = b; b += 4; }",
            ),
            (
                "var a = 8u; if n > 0 { a = data[0] * 8; } tile[a] = 1;",
                "var a = 8u; if n > 0 { a = data[0]; } tile[a] = 1;",
            ),
        ] {
            assert!(is_aligned(aligned), "{aligned}");
            assert!(!is_aligned(other), "{other}");
        }
    }
}
