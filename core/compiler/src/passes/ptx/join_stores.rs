//! Joins stores to neighbouring places, such as the members of a struct. Metal also takes tiles only
//! from arrays of scalars, so a kernel fills those one number at a time, with what it loaded as a vector.

use std::collections::HashMap;

use super::{MAX_INDEX_TERMS, VECTOR_BYTES};
use crate::analysis::affine::Affine;
use crate::analysis::alignment::Alignment;
use crate::ir::{Address, Block, InRange, Program, Rewriter, Rules, Space, Stmt, StmtKind};
use crate::ir::{Type, Value, WORD};

pub(super) fn run(program: &mut Program) {
    let mut joiner = Joiner {
        program,
        affine: Affine::with_terms(program, MAX_INDEX_TERMS),
        alignment: Alignment::new(program),
        joined: HashMap::new(),
    };
    program.body.walk_blocks(&mut |block| joiner.block(block));
    *program = Rewriter::new(program, joiner).run();
}

#[derive(Clone, Copy)]
struct Store<'a> {
    stmt: &'a Stmt,
    to: &'a Address,
    values: &'a [Value],
}

impl Store<'_> {
    fn bytes(&self) -> u32 {
        self.values.iter().map(|it| it.ty().width() / 8).sum()
    }
}

struct Joiner<'a> {
    program: &'a Program,
    affine: Affine,
    alignment: Alignment,
    /// The last store of each group has them all, and the others have none.
    joined: HashMap<*const Stmt, Vec<Store<'a>>>,
}

impl<'a> Joiner<'a> {
    fn block(&mut self, block: &'a Block) {
        let mut run: Vec<Store<'a>> = Vec::new();
        for stmt in &block.stmts {
            match &stmt.kind {
                StmtKind::Let(..) => {}
                StmtKind::Load(_, from) if run.iter().all(|it| it.to.memory != from.memory) => {}
                StmtKind::Store(to, values) if !self.is_private(to) => {
                    let store = Store { stmt, to, values };
                    if !run.last().is_none_or(|last| self.follows(last, &store)) {
                        self.group(&std::mem::take(&mut run));
                    }
                    run.push(store);
                }
                _ => self.group(&std::mem::take(&mut run)),
            }
        }
        self.group(&run);
    }

    fn is_private(&self, address: &Address) -> bool {
        self.program.memory(address.memory).space == Space::Private
    }

    /// Whether `next` starts where `last` ends, and happens whenever it does.
    fn follows(&self, last: &Store<'_>, next: &Store<'_>) -> bool {
        let mut indexes = last.to.indexes.iter().chain(&next.to.indexes);
        if last.to.indexes != next.to.indexes && indexes.any(|it| it.in_range == InRange::Unknown) {
            return false;
        }
        let [(terms, start), (next_terms, next_start)] = [last, next].map(|store| {
            let (mut all, mut start) = (Vec::new(), i64::from(store.to.offset));
            for index in &store.to.indexes {
                let (terms, constant) = self.affine.of(index.value);
                all.push((terms, index.stride));
                // Indexes wrap at 32 bits, but a buffer's addresses do not.
                start =
                    start.wrapping_add(i64::from(constant.cast_signed()) * i64::from(index.stride));
            }
            ((store.to.memory, store.values[0].ty().width(), all), start)
        });
        terms == next_terms && start.wrapping_add(last.bytes().into()) == next_start
    }

    fn is_aligned(&self, address: &Address, bytes: u32) -> bool {
        address.offset.is_multiple_of(bytes)
            && address.indexes.iter().all(|index| {
                let rest = bytes >> index.stride.trailing_zeros().min(bytes.ilog2());
                self.alignment.is_multiple(index.value, rest)
            })
    }

    /// Cuts consecutive stores into the widest aligned groups.
    fn group(&mut self, mut run: &[Store<'a>]) {
        while let Some(first) = run.first() {
            let count_for = |bytes: u32| {
                let fills =
                    |&count: &usize| run[..count].iter().map(Store::bytes).sum::<u32>() == bytes;
                let mut counts = 2..=run.len().min(bytes as usize / 2);
                counts
                    .find(fills)
                    .filter(|_| self.is_aligned(first.to, bytes))
            };
            let count = [VECTOR_BYTES, 2 * WORD, WORD]
                .into_iter()
                .find_map(count_for);
            let group;
            (group, run) = run.split_at(count.unwrap_or(1));
            if let [earlier @ .., last] = group
                && !earlier.is_empty()
            {
                let emptied = earlier
                    .iter()
                    .map(|it| (it.stmt as *const Stmt, Vec::new()));
                self.joined.extend(emptied);
                self.joined.insert(last.stmt, group.to_vec());
            }
        }
    }
}

impl Rules for Joiner<'_> {
    fn stmt(r: &mut Rewriter<'_, Self>, stmt: &Stmt) {
        let Some(group) = r.rules.joined.remove(&std::ptr::from_ref(stmt)) else {
            return r.copy(stmt);
        };
        if let Some(first) = group.first() {
            let values = Vec::from_iter(group.iter().flat_map(|it| r.values(it.values)));
            let words = values.chunks((32 / values[0].ty().width()) as usize);
            let words = words.map(|it| r.b.join(it, Type::I32)).collect();
            r.b.push(StmtKind::Store(r.address(first.to), words));
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::ir::StmtKind;
    use crate::passes::bounds;
    use crate::passes::testing::optimised;

    /// The words in each store that is left.
    fn widths(body: &str) -> Vec<usize> {
        let (mut program, mut widths) = (optimised(body), Vec::new());
        bounds::run(&mut program);
        super::run(&mut program);
        program.verify().unwrap();
        program.body.walk(&mut |stmt| {
            widths.extend(matches!(stmt.kind, StmtKind::Store(..)).then(|| stmt.accessed_count()));
        });
        widths
    }

    #[test]
    fn stores_are_joined_only_if_aligned_in_range_and_not_read_meanwhile() {
        let four = |start: &str, value: &str| {
            widths(&format!(
                "for (var i = 0u; i < 4; i++) {{ large[{start} + i] = {value}; }}"
            ))
        };
        assert_eq!(four("4 * lane", "data[i]"), [4]);
        assert_eq!(four("2 * lane", "n"), [2, 2]);
        assert_eq!(four("4 * lane + 1", "n"), [1, 2, 1]);
        assert_eq!(four("4 * lane + i", "n"), [1; 4]);
        assert_eq!(four("4 * n", "n"), [1; 4]);
        assert_eq!(four("4 * lane", "large[n]"), [1; 4]);
    }

    #[test]
    fn stores_that_share_a_bounds_check_are_joined() {
        let parts = |second: &str| {
            widths(&format!(
                "points[n].x = floats[0]; points[{second}].y = floats[1];"
            ))
        };
        assert_eq!(parts("n"), [2]);
        assert_eq!(parts("lane"), [1, 1]);
        assert_eq!(widths("data[2 * n] = 1; data[2 * n + 1] = 2;"), [1, 1]);
    }

    #[test]
    fn stores_that_are_4_gib_apart_are_not_joined() {
        let pair = |distance: &str| {
            widths(&format!(
                "let a = 2 * lane; let b = a + {distance};
                 if a < arrayLength(&data) {{ if b < arrayLength(&data) {{ data[a] = 1; data[b] = 2; }} }}"
            ))
        };
        assert_eq!(pair("1"), [2]);
        assert_eq!(pair("0x40000001"), [1, 1]);
    }
}
