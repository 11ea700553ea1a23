//! Joins accesses to neighbouring words whose place differs from lane to lane. Each lane then moves
//! one row of two to four words, and the rows are transposed, for the price of one gather.
//!
//! The words can be fields of one element, or elements such as `a[i]` and `a[i + 1]`. A row that
//! spans elements is tested as a whole, and where that fails the accesses are made one by one.

use std::collections::HashMap;

use super::Gang;
use crate::analysis::affine::{Affine, Terms};
use crate::analysis::{Divergence, likely::Steps};
use crate::ir::{
    Address, Binary, Block, Build, InRange, Index, Input, MemoryId, Program, Rewriter,
};
use crate::ir::{Rules, Stmt, StmtKind, Type, Uniformity, Value, WORD};

pub(super) const ROW: i64 = 4;

/// What tells whether an address is worth a row.
pub(super) struct Facts<'a> {
    pub(super) program: &'a Program,
    pub(super) divergence: Divergence,
    steps: Steps,
    pub(super) affine: Affine,
}

impl<'a> Facts<'a> {
    pub(super) fn new(program: &'a Program, gang: Gang) -> Self {
        let divergence = gang.divergence(program);
        Self {
            program,
            steps: Steps::new(program, &divergence, gang.size),
            divergence,
            affine: Affine::new(program),
        }
    }

    /// The address of a load or a store of words, if the lanes' are not likely to be side by side.
    pub(super) fn scattered<'s>(&self, stmt: &'s Stmt) -> Option<&'s Address> {
        let (StmtKind::Load(_, address) | StmtKind::Store(address, _)) = &stmt.kind else {
            return None;
        };
        let is_apart = |index: &Index| {
            self.divergence.of(index.value) != Uniformity::Uniform
                && (index.stride != WORD || self.steps.of(index.value).is_none_or(|it| it > 1))
        };
        let is_shared = !self
            .program
            .memory(address.memory)
            .space
            .is_per_invocation();
        let is_words = stmt.accessed_type()?.width() == 32;
        (is_shared && is_words && address.indexes.iter().any(is_apart)).then_some(address)
    }
}

pub(super) fn run(program: &mut Program, gang: Gang) {
    let (facts, mut joiner) = (Facts::new(program, gang), Joiner::default());
    let uses = program.body.use_counts(program.vars);
    program.body.walk_blocks(&mut |block| {
        for group in groups(&facts, block, &uses) {
            joiner.plan(program, group);
        }
    });
    if !joiner.rows.is_empty() {
        *program = Rewriter::new(program, joiner).run();
    }
}

/// One word of a load or a store.
#[derive(Clone, Copy)]
struct Word<'a> {
    stmt: &'a Stmt,
    address: &'a Address,
    /// Its statement's place in the block.
    order: usize,
    /// The constant part of the last index.
    element: i64,
    /// Its offset in the address, in bytes.
    offset: u32,
    /// What is stored, or the variable that is loaded.
    value: Value,
}

/// The words of one block whose addresses differ only by constants, by their distance in words.
type Group<'a> = Vec<(i64, Word<'a>)>;

/// Loads are joined at the first, past anything that does not write their memory. Stores are joined at
/// the last, past anything that neither touches their memory nor branches.
fn groups<'a>(facts: &Facts<'_>, block: &'a Block, uses: &[u32]) -> Vec<Group<'a>> {
    type Key = (Vec<(Value, u32, Option<u32>)>, Terms, u32, Option<u32>);
    let mut groups: Vec<Group<'a>> = Vec::new();
    let mut loads: HashMap<MemoryId, HashMap<Key, usize>> = HashMap::new();
    let mut stores: HashMap<MemoryId, (Key, usize)> = HashMap::new();
    for (order, stmt) in block.stmts.iter().enumerate() {
        let is_open = !loads.is_empty();
        let mut forget = |stmt: &Stmt| match (&stmt.kind, stmt.address()) {
            (StmtKind::Load(..), _) => {}
            (StmtKind::Subgroup(..), _) => loads.clear(),
            (_, address) => drop(address.and_then(|it| loads.remove(&it.memory))),
        };
        forget(stmt);
        stmt.blocks()
            .filter(|_| is_open)
            .for_each(|inner| inner.walk(&mut forget));
        if matches!(stmt.kind, StmtKind::Scope(_) | StmtKind::Subgroup(..)) {
            stores.clear();
        }
        let open_store = stmt.address().and_then(|it| stores.remove(&it.memory));
        let Some((address, (last, others))) = facts
            .scattered(stmt)
            .and_then(|it| Some((it, it.indexes.split_last()?)))
        else {
            continue;
        };
        let (terms, constant) = facts.affine.of(last.value);
        let others = others
            .iter()
            .map(|it| (it.value, it.stride, it.bound))
            .collect();
        let key = (others, terms, last.stride, last.bound);
        let (values, group) = match &stmt.kind {
            StmtKind::Store(_, values) => {
                let group = open_store
                    .filter(|it| it.0 == key)
                    .map_or(groups.len(), |it| it.1);
                stores.insert(address.memory, (key, group));
                (values.clone(), group)
            }
            _ => {
                let group = loads
                    .entry(address.memory)
                    .or_default()
                    .entry(key)
                    .or_insert(groups.len());
                (stmt.results().iter().map(|&it| it.into()).collect(), *group)
            }
        };
        groups.resize_with(groups.len().max(group + 1), Vec::new);
        let element = i64::from(constant as i32);
        for (value, offset) in values
            .into_iter()
            .zip((address.offset..).step_by(WORD as usize))
        {
            let word = Word {
                stmt,
                address,
                order,
                element,
                offset,
                value,
            };
            let distance = (element * i64::from(last.stride) + i64::from(offset)) / i64::from(WORD);
            if !word.is_load() || value.var().is_some_and(|it| uses[it.id as usize] > 0) {
                groups[group].push((distance, word));
            }
        }
    }
    groups
}

impl Word<'_> {
    fn is_load(&self) -> bool {
        matches!(self.stmt.kind, StmtKind::Load(..))
    }
}

/// One access that stands for several words.
struct Row {
    /// With the indexes of the statement at which it is made. The row's last is `shift` more.
    address: Address,
    shift: i64,
    count: usize,
    /// The elements after the first that it needs to be in range.
    extra: u32,
    is_load: bool,
    members: Vec<Member>,
}

struct Member {
    /// Its place in the row.
    at: usize,
    /// Its own element, from the row's, and its own offset.
    element: i64,
    offset: u32,
    value: Value,
}

/// By the statement that they replace. Each of a group's statements has an entry.
#[derive(Default)]
struct Joiner {
    rows: HashMap<*const Stmt, Vec<Row>>,
}

impl Joiner {
    fn plan(&mut self, program: &Program, mut group: Group<'_>) {
        group.sort_by_key(|it| it.0);
        let is_load = group.first().is_some_and(|it| it.1.is_load());
        // The order of two stores to one word matters.
        if group.len() < 2 || (!is_load && group.windows(2).any(|it| it[0].0 == it[1].0)) {
            return;
        }
        group
            .iter()
            .for_each(|it| _ = self.rows.entry(it.1.stmt).or_default());
        let mut rest = &group[..];
        while let Some(&(start, _)) = rest.first() {
            let fits = |(at, it): &(usize, &(i64, Word<'_>))| {
                let is_near = it.0 < start + ROW && (it.1.element - rest[0].1.element).abs() < ROW;
                is_near
                    && it.1.element >= rest[0].1.element
                    && (is_load || it.0 == start + *at as i64)
            };
            let words;
            (words, rest) = rest.split_at(rest.iter().enumerate().take_while(fits).count());
            let order = |it: &&(i64, Word<'_>)| {
                if is_load {
                    -(it.1.order as i64)
                } else {
                    it.1.order as i64
                }
            };
            if let Some(&(_, at)) = words.iter().max_by_key(order) {
                self.rows
                    .entry(at.stmt)
                    .or_default()
                    .push(Row::new(program, words, at));
            }
        }
    }
}

impl Row {
    fn new(program: &Program, words: &[(i64, Word<'_>)], at: Word<'_>) -> Self {
        let ((mut start, first), span) = (
            words[0],
            (words[words.len() - 1].0 - words[0].0) as usize + 1,
        );
        let count = if at.is_load() {
            span.next_power_of_two()
        } else {
            span
        };
        let mut address = Address {
            offset: first.offset,
            ..at.address.clone()
        };
        let size = program.memory(address.memory).reach();
        // The word that pads a row of three can come before it.
        if count > span && address.end(count as u32 * WORD) > size && address.offset >= WORD {
            (start, address.offset) = (start - 1, address.offset - WORD);
        }
        let stride = address.indexes.last().map_or(WORD, |it| it.stride);
        let beyond = address
            .end(count as u32 * WORD)
            .saturating_sub(size)
            .div_ceil(stride.into());
        let members = Vec::from_iter(words.iter().map(|(distance, word)| Member {
            at: (distance - start) as usize,
            element: word.element - first.element,
            offset: word.offset,
            value: word.value,
        }));
        Self {
            shift: first.element - at.element,
            address,
            count,
            extra: members
                .iter()
                .map(|it| it.element as u32)
                .fold(beyond as u32, u32::max),
            is_load: at.is_load(),
            members,
        }
    }
}

impl Rules for Joiner {
    fn stmt(r: &mut Rewriter<'_, Self>, stmt: &Stmt) {
        match r.rules.rows.remove(&std::ptr::from_ref(stmt)) {
            Some(rows) => rows.iter().for_each(|row| r.row(row)),
            None => r.copy(stmt),
        }
    }
}

impl Rewriter<'_, Joiner> {
    fn row(&mut self, row: &Row) {
        let Some((&last, others)) = row.address.indexes.split_last() else {
            return;
        };
        let outer = self.address(&Address {
            offset: 0,
            indexes: others.to_vec(),
            ..row.address.clone()
        });
        let first = self.b.binary(
            Binary::Add,
            self.value(last.value),
            Type::I32.int(row.shift),
        );
        let place = |value, in_range, offset| {
            let mut address = outer.after(offset);
            address.indexes.push(Index {
                value,
                in_range,
                ..last
            });
            address
        };
        let types = Vec::from_iter(
            row.members
                .iter()
                .filter(|_| row.is_load)
                .map(|it| it.value.ty()),
        );
        let whole = |r: &mut Self, in_range| {
            let address = place(first, in_range, row.address.offset);
            if !row.is_load {
                let values = row.members.iter().map(|it| r.value(it.value)).collect();
                return r.b.add(StmtKind::Store(address, values));
            }
            let words = r.b.load(address, &vec![types[0]; row.count]);
            Vec::from_iter(
                row.members
                    .iter()
                    .map(|it| r.b.bitcast(it.value.ty(), words[it.at])),
            )
        };
        let results = if row.extra == 0 {
            whole(self, last.in_range)
        } else {
            let bound = last.bound.map_or_else(
                || self.b.input(Input::ArrayLength(outer.memory)),
                Value::int,
            );
            let bound = self.b.binary(Binary::MaxU, bound, Value::int(row.extra));
            let limit = self.b.binary(Binary::Sub, bound, Value::int(row.extra));
            let fits = self.b.binary(Binary::LtU, first, limit);
            self.build_if(fits, &types, |r, _, fits| {
                if fits {
                    return whole(r, InRange::WhenReached);
                }
                let each = row.members.iter().flat_map(|member| {
                    let index =
                        r.b.binary(Binary::Add, first, Type::I32.int(member.element));
                    let address = place(index, InRange::Unknown, member.offset);
                    match row.is_load {
                        true => r.b.load(address, &[member.value.ty()]),
                        false => {
                            r.b.add(StmtKind::Store(address, vec![r.value(member.value)]))
                        }
                    }
                });
                each.collect()
            })
        };
        let vars = Vec::from_iter(row.members.iter().filter_map(|it| it.value.var()));
        self.define(&vars, &results);
    }
}

#[cfg(test)]
mod tests {
    use crate::passes::cpu::{TEST_GANG, after};
    use crate::passes::testing::assert_pass;

    #[test]
    fn fields_of_one_element_need_no_test() {
        let body = "let i = data[lane]; let sum = points[i].x + points[i].w; points[i].y = sum; points[i].z = sum;";
        assert_pass!(after("cpu-math", body), |it| super::run(it, TEST_GANG));
    }

    #[test]
    fn neighbouring_elements_are_tested_together() {
        let body = "let i = data[lane]; other[lane] = data[i + 1u] * data[i - 1u];";
        assert_pass!(after("cpu-math", body), |it| super::run(it, TEST_GANG));
    }

    fn count(pattern: &str, body: &str) -> usize {
        after("cpu-simplify", body)
            .to_string()
            .matches(pattern)
            .count()
    }

    #[test]
    fn the_word_that_pads_a_row_lies_inside_the_binding() {
        let body = "let i = data[lane]; other[lane] = padded.items[i] * padded.items[i + 1u] * padded.items[i + 2u];";
        let text = after("cpu-rows", body).to_string();
        // It is the word before, so the row still ends two elements on.
        assert!(
            text.contains("in range) + 12]") && text.contains(", -2)"),
            "{text}"
        );
    }

    #[test]
    fn a_store_between_two_loads_keeps_them_apart() {
        let rows = |between| {
            count(
                "rows at",
                &format!(
                    "let i = other[lane]; let a = data[i]; {between} floats[lane] = f32(a + data[i + 1u]);"
                ),
            )
        };
        assert_eq!(rows("if n > 1u { other[0] = 0u; }"), 1);
        assert_eq!(rows("if n > 1u { data[0] = 0u; }"), 0);
    }

    #[test]
    fn a_walk_along_an_array_loads_four_iterations_at_once() {
        let rows = |step| {
            count(
                "rows at",
                &format!(
                    "for (var k = 0u; k < n; k += {step}) {{ other[lane] += data[lane * n + k]; }}"
                ),
            )
        };
        assert_eq!(["1u", "2u", "9u", "n"].map(rows), [1, 1, 0, 0]);
    }

    #[test]
    fn a_walk_stores_four_iterations_at_once_if_its_lanes_leave_together() {
        let rows = |end| {
            let body = format!("for (var k = 0u; k < {end}; k++) {{ data[lane * n + k] = k; }}");
            count("rows at", &body)
        };
        assert_eq!(["n / 2u", "lane", "other[0]"].map(rows), [1, 0, 0]);
        let returns =
            "for (var k = 0u; ; k++) { if k < lane {} else { return; } data[lane * n + k] = k; }";
        assert_eq!(count("rows at", returns), 0);
    }

    #[test]
    fn strided_stores_are_not_scattered() {
        assert_eq!(count("strided from", "points[3u * lane] = vec4f(1.0);"), 1);
        assert_eq!(
            count(
                "interleaved from",
                "data[2u * lane] = n; data[2u * lane + 1u] = lane;"
            ),
            1
        );
    }
}
