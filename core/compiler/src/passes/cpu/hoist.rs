//! Moves work out of the loop over a workgroup's invocations, and versions that loop.
//!
//! A value is *invariant* if it comes from uniforms and the workgroup's id alone, and *affine* if it
//! adds multiples of the invocation's ids to those. The interval that an affine value covers is
//! computed at run time, and gives two things:
//!
//! - A comparison such as `id.x < n` is usually the same for the whole workgroup, and an index
//!   usually in range throughout it. If they all are, a version runs without their masks and checks.
//! - Invocations that a test such as `lane < stride` keeps from every effect need not run at all.
//!
//! Memory safety rests on the intervals. They hold for every lane, active or not, since they take
//! nothing from control flow, and the loop uses the very values that they were made from.

use std::collections::{HashMap, HashSet};

use super::Gang;
use super::interval::Interval;
use crate::ir::{Binary, Block, Build, Each, Exit, InRange, Input, Label, MemoryId, Op, Program};
use crate::ir::{Rewriter, Rules, Scope, ScopeKind, Space, Stmt, StmtKind, Value, Var};

/// The largest loop that gets a second version, which must be compiled too.
const MAX_VERSIONED: usize = 250;
/// The largest workgroup that is too small to repay a test for its fast version.
const MAX_UNHOISTED: u32 = 16;

pub(super) fn run(program: &mut Program, gang: Gang) {
    let hoisted = Hoisted {
        lanes: gang.lanes_for(program),
        ..Hoisted::default()
    };
    let mut r = Rewriter::new(program, hoisted);
    // Uniforms are read once, before any store could be taken to change them. The builder then
    // replaces the other copies of these loads.
    program.body.walk(&mut |stmt| {
        if program.is_uniform_load(stmt) {
            r.copy(stmt);
        }
    });
    *program = r.run();
}

/// What the version of the loop that is being written can take for granted.
#[derive(Default)]
struct Hoisted {
    /// A workgroup's invocations, with the last gang's idle lanes, which count on past the end.
    lanes: u32,
    /// The old variables that have their values already.
    known: HashSet<Var>,
    /// The old indexes that are below the length of these memories' arrays.
    in_range: HashSet<(Value, MemoryId)>,
}

impl Rules for Hoisted {
    fn stmt(r: &mut Rewriter<'_, Self>, stmt: &Stmt) {
        match &stmt.kind {
            StmtKind::Scope(
                scope @ Scope {
                    kind: ScopeKind::Each(Each::Invocation(_), body),
                    ..
                },
            ) if r.old.invocations() > MAX_UNHOISTED => {
                version(r, scope.label, body);
            }
            StmtKind::Let(var, _) if r.rules.known.contains(var) => {}
            _ if stmt.address().is_some() => {
                let mut stmt = stmt.clone();
                if let Some(address) = stmt.kind.address_mut() {
                    for index in address.indexes.iter_mut().filter(|it| it.bound.is_none()) {
                        if r.rules.in_range.contains(&(index.value, address.memory)) {
                            index.in_range = InRange::Always;
                        }
                    }
                }
                r.copy(&stmt);
            }
            _ => r.copy(stmt),
        }
    }
}

/// Writes what is hoisted from one loop over invocations, and then its versions.
fn version(r: &mut Rewriter<'_, Hoisted>, label: Label, body: &Block) {
    let facts = Facts::find(r.old, body);
    let mut hoister = Hoister {
        r,
        facts: &facts,
        intervals: HashMap::new(),
    };
    // rustc would leave these in the loop.
    for &var in &facts.expensive {
        hoister.invariant(var.into());
    }
    let count = hoister.busy_invocations(body);
    let copy = |r: &mut Rewriter<'_, Hoisted>| {
        r.build_each(Each::Invocation(count), |r, new| {
            r.bind(label, new);
            r.inline(body);
        });
    };
    if body.size() > MAX_VERSIONED || (facts.comparisons.is_empty() && facts.indexes.len() < 2) {
        return copy(r);
    }
    let (is_regular, outcomes) = hoister.test_for_fast_path();
    r.build_if(is_regular, &[], |r, _, is_regular| {
        if is_regular {
            r.define(&facts.comparisons, &outcomes);
            r.rules.known.extend(&facts.comparisons);
            r.rules.in_range.extend(&facts.indexes);
        }
        copy(r);
        r.rules.in_range.clear();
        facts
            .comparisons
            .iter()
            .for_each(|it| _ = r.rules.known.remove(it));
        Vec::new()
    });
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Invariant,
    Affine,
    /// `local_invocation_index` itself.
    LocalIndex,
    /// A boolean that is `outcome` only where `local_invocation_index` is below `limit + extra`.
    Prefix {
        outcome: bool,
        limit: Value,
        extra: u32,
    },
}

#[derive(Clone, Copy)]
struct Fact {
    kind: Kind,
    /// A test on local ids alone splits every workgroup, and so is not worth trying.
    follows_group: bool,
}

const INVARIANT: Fact = Fact {
    kind: Kind::Invariant,
    follows_group: false,
};

/// What is known about the body of one loop.
#[derive(Default)]
struct Facts<'a> {
    /// Each variable that it defines, with its statement. The rest are invariant.
    vars: HashMap<Var, (&'a Stmt, Option<Fact>)>,
    /// The invariants that take many instructions.
    expensive: Vec<Var>,
    /// The comparisons and the indexes of run-time arrays that intervals may decide.
    comparisons: Vec<Var>,
    indexes: Vec<(Value, MemoryId)>,
    /// Whether a branch has a prefix for its condition.
    has_prefix: bool,
}

impl<'a> Facts<'a> {
    fn find(program: &Program, body: &'a Block) -> Self {
        let mut facts = Self::default();
        body.walk(&mut |stmt| {
            if let Some(address) = stmt.address() {
                for index in address.indexes.iter().filter(|it| it.bound.is_none()) {
                    if facts
                        .of(index.value)
                        .is_some_and(|it| it.kind == Kind::Affine && it.follows_group)
                    {
                        facts.indexes.push((index.value, address.memory));
                    }
                }
            }
            let fact = match &stmt.kind {
                StmtKind::Let(var, op) => facts.classify(program, *var, *op),
                StmtKind::Scope(scope) => {
                    if let ScopeKind::If(condition, ..) = scope.kind {
                        facts.has_prefix |=
                            matches!(facts.kind(condition), Some(Kind::Prefix { .. }));
                    }
                    facts
                        .vars
                        .extend(scope.params().iter().map(|it| (it.0, (stmt, None))));
                    None
                }
                _ => program.is_uniform_load(stmt).then_some(INVARIANT),
            };
            facts
                .vars
                .extend(stmt.results().iter().map(|&var| (var, (stmt, fact))));
        });
        facts
    }

    fn of(&self, value: Value) -> Option<Fact> {
        let inside = value.var().and_then(|var| self.vars.get(&var));
        inside.map_or(Some(INVARIANT), |it| it.1)
    }

    fn kind(&self, value: Value) -> Option<Kind> {
        Some(self.of(value)?.kind)
    }

    fn classify(&mut self, program: &Program, var: Var, op: Op) -> Option<Fact> {
        use Binary::{Add, And, Mul, Shl, Sub};
        use Kind::{Affine, Invariant, LocalIndex, Prefix};
        let is_true_prefix = |it: &Fact| matches!(it.kind, Prefix { outcome: true, .. });
        if let Op::Binary(And, a, b) = op
            && let Some(prefix) = [a, b]
                .into_iter()
                .filter_map(|it| self.of(it))
                .find(is_true_prefix)
        {
            return Some(prefix);
        }
        let operands: Vec<Fact> = op.operands().map(|it| self.of(it)).collect::<Option<_>>()?;
        let follows_group = matches!(op, Op::Input(Input::GroupId(_)))
            || operands.iter().any(|it| it.follows_group);
        let kinds = Vec::from_iter(operands.iter().map(|it| it.kind));
        let kind = match (op, &kinds[..]) {
            (Op::Input(Input::LocalIndex), _) => LocalIndex,
            (Op::Input(Input::LocalId(0)), _)
                if program.workgroup_size[0] == program.invocations() =>
            {
                LocalIndex
            }
            (Op::Input(Input::LocalId(_)), _) => Affine,
            _ if kinds.iter().all(|&it| it == Invariant) => {
                self.expensive.extend((!op.is_cheap()).then_some(var));
                Invariant
            }
            (Op::Binary(op, ..), _) if op.compares() && follows_group => {
                self.comparisons.push(var);
                return None;
            }
            (Op::Binary(op, _, limit), [LocalIndex, Invariant]) if op.compares() => {
                prefix(op, limit, true)
            }
            (Op::Binary(op, limit, _), [Invariant, LocalIndex]) if op.compares() => {
                prefix(op, limit, false)
            }
            (Op::Binary(Add | Sub, ..), _) => Affine,
            (Op::Binary(Mul | Shl, ..), [_, Invariant]) | (Op::Binary(Mul, ..), [Invariant, _]) => {
                Affine
            }
            _ => return None,
        };
        Some(Fact {
            kind,
            follows_group,
        })
    }
}

/// A comparison of the invocation's index with an invariant. Where that is negative, more
/// invocations are counted than need be.
fn prefix(op: Binary, limit: Value, index_is_first: bool) -> Kind {
    let (outcome, includes_limit) = match op {
        Binary::LtU | Binary::LtS => (index_is_first, !index_is_first),
        Binary::LeU | Binary::LeS => (index_is_first, index_is_first),
        _ => (op == Binary::Eq, true),
    };
    let extra = includes_limit.into();
    Kind::Prefix {
        outcome,
        limit,
        extra,
    }
}

/// Writes the code that comes before a loop, as it is asked for.
struct Hoister<'a, 'b> {
    r: &'a mut Rewriter<'b, Hoisted>,
    facts: &'a Facts<'a>,
    intervals: HashMap<Value, Interval>,
}

/// How many invocations, from the first, may reach each label, and any effect.
struct Reach {
    arrivals: HashMap<Label, Value>,
    busy: Value,
}

impl Hoister<'_, '_> {
    fn invariant(&mut self, value: Value) -> Value {
        if let Some(var) = value.var()
            && let Some(&(stmt, _)) = self.facts.vars.get(&var)
            && self.r.rules.known.insert(var)
        {
            stmt.operands()
                .into_iter()
                .for_each(|it| _ = self.invariant(it));
            self.r.copy(stmt);
        }
        self.r.value(value)
    }

    fn op(&self, value: Value) -> Option<Op> {
        match self.facts.vars.get(&value.var()?)?.0.kind {
            StmtKind::Let(_, op) => Some(op),
            _ => None,
        }
    }

    /// Of a value that is invariant or affine.
    fn interval(&mut self, value: Value) -> Interval {
        if let Some(&known) = self.intervals.get(&value) {
            return known;
        }
        let below = |count: u32| Interval::new(Value::int(0), count - 1);
        let interval = match (self.facts.kind(value), self.op(value)) {
            (Some(Kind::Invariant), _) => Interval::new(self.invariant(value), 0),
            (Some(Kind::LocalIndex), _) => below(self.r.rules.lanes),
            (_, Some(Op::Input(Input::LocalId(axis)))) => below(self.r.old.workgroup_size[axis]),
            (_, Some(Op::Binary(op @ (Binary::Add | Binary::Sub), a, b))) => {
                let combine = if op == Binary::Add {
                    Interval::plus
                } else {
                    Interval::minus
                };
                let (a, b) = (self.interval(a), self.interval(b));
                combine(a, &mut self.r.b, b)
            }
            (_, Some(Op::Binary(op @ (Binary::Mul | Binary::Shl), mut a, mut b))) => {
                if self.facts.kind(b) != Some(Kind::Invariant) {
                    (a, b) = (b, a);
                }
                let (a, b) = (self.interval(a), self.invariant(b));
                let factor = self.r.b.binary(op, Value::int(1), b);
                a.times(&mut self.r.b, factor)
            }
            _ => Interval::new(Value::int(0), u32::MAX),
        };
        *self.intervals.entry(value).or_insert(interval)
    }

    /// Whether intervals decide every comparison and every bounds check, and the comparisons' results.
    fn test_for_fast_path(&mut self) -> (Value, Vec<Value>) {
        let (mut all, mut outcomes) = (self.r.b.input(Input::WantsFastPaths), Vec::new());
        for &var in &self.facts.comparisons {
            if let Some(Op::Binary(op, a, b)) = self.op(var.into()) {
                let (a, b) = (self.interval(a), self.interval(b));
                let (is_decided, outcome) = a.compare(&mut self.r.b, op, b);
                all = self.r.b.binary(Binary::And, all, is_decided);
                outcomes.push(outcome);
            }
        }
        let mut seen = HashSet::new();
        for &(index, memory) in self.facts.indexes.iter().filter(|it| seen.insert(**it)) {
            let (interval, b) = (self.interval(index), &mut self.r.b);
            let length = b.input(Input::ArrayLength(memory));
            let is_in_range = interval.is_below(b, length);
            all = b.binary(Binary::And, all, is_in_range);
        }
        (all, outcomes)
    }

    /// How many invocations must run. One always does, to carry what the workgroup shares.
    fn busy_invocations(&mut self, body: &Block) -> Value {
        let all = Value::int(self.r.old.invocations());
        if !self.facts.has_prefix {
            return all;
        }
        let mut reach = Reach {
            arrivals: HashMap::new(),
            busy: Value::int(1),
        };
        self.reach(body, all, &mut reach);
        reach.busy
    }

    fn max(&mut self, a: Value, b: Value) -> Value {
        if a == b {
            a
        } else {
            self.r.b.binary(Binary::MaxU, a, b)
        }
    }

    /// `count` invocations, from the first, may enter the block.
    fn reach(&mut self, block: &Block, mut count: Value, reach: &mut Reach) {
        for stmt in &block.stmts {
            match &stmt.kind {
                StmtKind::Let(..) | StmtKind::Load(..) => {}
                StmtKind::Store(at, _)
                    if *self.r.b.space(at.memory) == Space::CarriedByWorkgroup => {}
                StmtKind::Scope(scope) => {
                    for (inner, is_first) in scope.blocks().zip([true, false]) {
                        let entering = match scope.kind {
                            ScopeKind::If(condition, ..) => self.narrow(count, condition, is_first),
                            _ => count,
                        };
                        self.reach(inner, entering, reach);
                    }
                    count = reach.arrivals.remove(&scope.label).unwrap_or(Value::int(0));
                }
                _ => reach.busy = self.max(reach.busy, count),
            }
        }
        if let Exit::Break(label, _) = block.exit {
            let earlier = reach.arrivals.get(&label).copied();
            reach
                .arrivals
                .insert(label, self.max(earlier.unwrap_or(count), count));
        }
    }

    /// How many of the first `count` invocations may find that `condition` is `taken`.
    fn narrow(&mut self, count: Value, condition: Value, taken: bool) -> Value {
        match self.facts.kind(condition) {
            Some(Kind::Invariant) => {
                let (condition, zero) = (self.invariant(condition), Value::int(0));
                let (yes, no) = if taken { (count, zero) } else { (zero, count) };
                self.r.b.select(condition, yes, no)
            }
            Some(Kind::Prefix {
                outcome,
                limit,
                extra,
            }) if outcome == taken => {
                let (limit, b) = (self.invariant(limit), &mut self.r.b);
                // The first `min` keeps the sum from wrapping.
                let limit = b.binary(Binary::MinU, limit, count);
                let limit = b.binary(Binary::Add, limit, Value::int(extra));
                if extra == 0 {
                    limit
                } else {
                    b.binary(Binary::MinU, limit, count)
                }
            }
            _ => count,
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::passes::cpu::after;
    use crate::passes::testing::assert_pass;

    fn hoist(program: &mut crate::ir::Program) {
        super::run(program, crate::passes::cpu::TEST_GANG);
    }

    #[test]
    fn a_version_runs_without_its_test_and_its_bounds_check() {
        let body = "let i = group.x * 64u + lane; if i < n { data[i] = lane; }";
        assert_pass!(after("cpu-legalise", body), hoist);
    }

    #[test]
    fn idle_invocations_do_not_run_and_a_division_is_done_once() {
        assert_pass!(
            after("cpu-legalise", "if lane < n { data[lane] = 99u / n; }"),
            hoist
        );
    }
}
