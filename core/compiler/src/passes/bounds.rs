//! Bounds-check elimination: marks the indexes that are in range whenever they are reached.
//!
//! One walk gives each 32-bit integer an unsigned interval, narrowed by the conditions that led to
//! where it is used. A loop's parameter is first guessed to stay small. The walk checks each guess by
//! induction, and runs again with weaker ones until all of them hold.
//!
//! Generated code omits a bounds check when an interval is in range, so none may be too narrow.

use std::collections::{HashMap, HashSet};

use crate::ir::{Address, Binary, Block, Convert, Exit, InRange, Input, Op, Program, Scope};
use crate::ir::{ScopeKind, StmtKind, TileOp, Type, Unary, Value, Var};

/// After this many walks nothing more is guessed, which keeps the time linear.
const MAX_WALKS: usize = 6;

/// How far a condition is taken apart.
const MAX_CONDITION_DEPTH: u32 = 6;

const SIGNED_MAX: u32 = i32::MAX as u32;

pub(super) fn run(program: &mut Program) {
    let mut guesses = HashMap::new();
    for walks in 1.. {
        let may_guess = walks < MAX_WALKS;
        let mut walk = Walk {
            workgroup_size: program.workgroup_size,
            first_guess: if may_guess {
                Guess::NeverGrows
            } else {
                Guess::Anything
            },
            guesses: if may_guess { guesses } else { HashMap::new() },
            guessed_wrong: false,
            ranges: vec![Range::ANY; program.vars as usize],
            definitions: vec![None; program.vars as usize],
            below: HashSet::new(),
            undo: Vec::new(),
            arrivals: vec![(0, Vec::new()); program.labels as usize],
        };
        walk.block(&mut program.body, None, &[]);
        if !walk.guessed_wrong {
            return;
        }
        guesses = walk.guesses;
    }
}

/// The least and the greatest that a value can be, read as unsigned.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Range(u32, u32);

impl Range {
    const ANY: Self = Self(0, u32::MAX);

    fn union(self, other: Self) -> Self {
        Self(self.0.min(other.0), self.1.max(other.1))
    }

    fn is_non_negative(self) -> bool {
        self.1 <= SIGNED_MAX
    }

    /// Exact results from `low` to `high`, wrapped. They stay in order if they wrap equally often.
    fn wrapped(low: i128, high: i128) -> Self {
        match low >> 32 == high >> 32 {
            true => Self(low as u32, high as u32),
            false => Self::ANY,
        }
    }

    /// Holds every result of `op` on operands in these ranges.
    fn of(op: Binary, a: Self, b: Self) -> Self {
        use Binary::*;
        let [a0, a1, b0, b1] = [a.0, a.1, b.0, b.1].map(i128::from);
        let signs_agree = a.is_non_negative() && b.is_non_negative();
        match op {
            Add => Self::wrapped(a0 + b0, a1 + b1),
            Sub => Self::wrapped(a0 - b1, a1 - b0),
            Mul => Self::wrapped(a0 * b0, a1 * b1),
            Shl if b.1 < 32 => Self::wrapped(a0 << b0, a1 << b1),
            ShrU if b.1 < 32 => Self(a.0 >> b.1, a.1 >> b.0),
            DivU if b.0 > 0 => Self(a.0 / b.1, a.1 / b.0),
            RemU if b.0 > 0 => Self(0, a.1.min(b.1 - 1)),
            MinU => Self(a.0.min(b.0), a.1.min(b.1)),
            MaxU => Self(a.0.max(b.0), a.1.max(b.1)),
            And => Self(0, a.1.min(b.1)),
            Or | Xor => Self(0, u32::MAX >> (a.1 | b.1 | 1).leading_zeros()),
            ShrS if signs_agree => Self::of(ShrU, a, b),
            DivS if signs_agree => Self::of(DivU, a, b),
            RemS if signs_agree => Self::of(RemU, a, b),
            MinS if signs_agree => Self::of(MinU, a, b),
            MaxS if signs_agree => Self::of(MaxU, a, b),
            MaxS if b.is_non_negative() => Self(b.0, SIGNED_MAX),
            _ => Self::ANY,
        }
    }
}

/// What a loop's parameter is taken to do, from the strongest claim to none.
#[derive(Clone, Copy)]
enum Guess {
    NeverGrows,
    NeverNegative,
    Anything,
}

/// What to restore on leaving the block where a fact was learnt.
enum Undo {
    Range(Var, Range),
    Below(Value, Op),
}

struct Walk {
    workgroup_size: [u32; 3],
    first_guess: Guess,
    guesses: HashMap<Var, Guess>,
    guessed_wrong: bool,
    ranges: Vec<Range>,
    definitions: Vec<Option<Op>>,
    /// Values that are known to be below the length of an array, which the operation reads.
    below: HashSet<(Value, Op)>,
    undo: Vec<Undo>,
    /// By label, how many breaks to it have been seen, and the ranges of what they passed.
    arrivals: Vec<(usize, Vec<Range>)>,
}

impl Walk {
    fn range(&self, value: Value) -> Range {
        match value {
            Value::Var(var) => self.ranges[var.id as usize],
            Value::Const(..) => value.as_u32().map_or(Range::ANY, |it| Range(it, it)),
        }
    }

    fn definition(&self, value: Value) -> Option<Op> {
        self.definitions[value.var()?.id as usize]
    }

    /// `given` is a condition with the value that it has in the block. `params` are those of the
    /// loop whose body it is, with the ranges that were guessed for them.
    fn block(&mut self, block: &mut Block, given: Option<(Value, bool)>, params: &[(Var, Range)]) {
        let mark = self.undo.len();
        if let Some((condition, holds)) = given {
            self.assume(condition, holds, MAX_CONDITION_DEPTH);
        }
        for stmt in &mut block.stmts {
            match &mut stmt.kind {
                StmtKind::Let(var, op) => {
                    self.definitions[var.id as usize] = Some(*op);
                    if var.ty == Type::I32 {
                        self.ranges[var.id as usize] = self.result(*op);
                    }
                }
                StmtKind::Scope(scope) => self.scope(scope),
                StmtKind::Tile(_, TileOp::Load(access) | TileOp::Store(access), _, operands) => {
                    let [index, stride] = [0, 1].map(|at| u64::from(self.range(operands[at]).1));
                    let end =
                        index + u64::from(access.tile.size - 1) * stride + u64::from(access.line());
                    access.is_in_range = end <= access.length.unwrap_or(0).into();
                }
                kind => kind
                    .address_mut()
                    .into_iter()
                    .for_each(|it| self.access(it)),
            }
        }
        let passed: Vec<Range> = block
            .exit
            .operands()
            .iter()
            .map(|&it| self.range(it))
            .collect();
        match block.exit {
            Exit::Break(label, _) => {
                let (count, all) = &mut self.arrivals[label.0 as usize];
                *count += 1;
                all.extend(passed.iter().skip(all.len()));
                all.iter_mut()
                    .zip(passed)
                    .for_each(|(all, new)| *all = all.union(new));
            }
            Exit::Continue(_) => {
                for (&(param, guessed), next) in params.iter().zip(passed) {
                    if next.1 > guessed.1 {
                        let weaker = match next.is_non_negative() {
                            true => Guess::NeverNegative,
                            false => Guess::Anything,
                        };
                        self.guesses.insert(param, weaker);
                        self.guessed_wrong = true;
                    }
                }
            }
            Exit::Unreachable => {}
        }
        for undo in self.undo.drain(mark..).rev() {
            match undo {
                Undo::Range(var, range) => self.ranges[var.id as usize] = range,
                Undo::Below(value, length) => drop(self.below.remove(&(value, length))),
            }
        }
    }

    fn scope(&mut self, scope: &mut Scope) {
        let label = scope.label.0 as usize;
        match &mut scope.kind {
            ScopeKind::Block(body) | ScopeKind::Each(_, body) => self.block(body, None, &[]),
            ScopeKind::If(condition, then, otherwise) => {
                self.block(then, Some((*condition, true)), &[]);
                let from_then = self.arrivals[label].0;
                self.block(otherwise, Some((*condition, false)), &[]);
                // If only one arm comes back, its condition holds for the rest of the outer block.
                if from_then == 0 || from_then == self.arrivals[label].0 {
                    self.assume(*condition, from_then > 0, MAX_CONDITION_DEPTH);
                }
            }
            ScopeKind::Loop(params, body) => {
                let guess = |&(param, first): &(Var, Value)| {
                    let first = self.range(first);
                    let range = match self.guesses.get(&param).unwrap_or(&self.first_guess) {
                        _ if param.ty != Type::I32 => Range::ANY,
                        Guess::NeverGrows => Range(0, first.1),
                        Guess::NeverNegative if first.is_non_negative() => Range(0, SIGNED_MAX),
                        _ => Range::ANY,
                    };
                    (param, range)
                };
                let params: Vec<(Var, Range)> = params.iter().map(guess).collect();
                for &(param, range) in &params {
                    self.ranges[param.id as usize] = range;
                }
                self.block(body, None, &params);
            }
        }
        for (result, &range) in scope.results.iter().zip(&self.arrivals[label].1) {
            self.ranges[result.id as usize] = range;
        }
    }

    fn result(&self, op: Op) -> Range {
        match op {
            Op::Input(Input::LocalIndex) => {
                Range(0, self.workgroup_size.iter().product::<u32>() - 1)
            }
            Op::Input(Input::LocalId(axis)) => Range(0, self.workgroup_size[axis] - 1),
            Op::Input(Input::ArrayLength(_)) => Range(1, u32::MAX),
            Op::Unary(Unary::CountOnes | Unary::LeadingZeros, _) => Range(0, 32),
            Op::Convert(Convert::ExtendU, ..) => Range(0, u16::MAX.into()),
            Op::Binary(op, a, b) => Range::of(op, self.range(a), self.range(b)),
            Op::Select(_, yes, no) => self.range(yes).union(self.range(no)),
            _ => Range::ANY,
        }
    }

    /// Each walk replaces what the one before it found.
    fn access(&self, address: &mut Address) {
        let length = Op::Input(Input::ArrayLength(address.memory));
        for index in &mut address.indexes {
            // A run-time array has at least one element.
            let is_in_range = self.range(index.value).1 < index.bound.unwrap_or(1)
                || (index.bound.is_none() && self.below.contains(&(index.value, length)));
            index.in_range = match index.in_range {
                InRange::Always => InRange::Always,
                _ if is_in_range => InRange::WhenReached,
                _ => InRange::Unknown,
            };
        }
    }

    /// Learns what follows from `condition` being `holds`, until the current block ends.
    fn assume(&mut self, condition: Value, holds: bool, depth: u32) {
        use Binary::{And, Eq, LeS, LeU, LtS, LtU, Ne, Or};
        match (self.definition(condition).filter(|_| depth > 0), holds) {
            (Some(Op::Binary(op, a, _)), _) if op.compares() && a.ty() != Type::I32 => {}
            (Some(Op::Unary(Unary::Not, inverse)), _) => self.assume(inverse, !holds, depth - 1),
            (Some(Op::Binary(And, a, b)), true) | (Some(Op::Binary(Or, a, b)), false) => {
                self.assume(a, holds, depth - 1);
                self.assume(b, holds, depth - 1);
            }
            (Some(Op::Binary(Eq, a, b)), true) | (Some(Op::Binary(Ne, a, b)), false) => {
                self.order(a, b, false);
                self.order(b, a, false);
            }
            (Some(Op::Binary(op @ (LtU | LeU | LtS | LeS), a, b)), _) => {
                let (low, high) = if holds { (a, b) } else { (b, a) };
                let strict = matches!(op, LtU | LtS) == holds;
                if matches!(op, LtS | LeS) {
                    if !self.range(low).is_non_negative() {
                        return;
                    }
                    self.narrow(high, Range(0, SIGNED_MAX));
                }
                self.order(low, high, strict);
            }
            _ => {}
        }
    }

    /// Learns that `low` is at most `high` as unsigned, or below it if `strict`.
    fn order(&mut self, low: Value, high: Value, strict: bool) {
        let gap = u32::from(strict);
        self.narrow(low, Range(0, self.range(high).1.saturating_sub(gap)));
        self.narrow(high, Range(self.range(low).0.saturating_add(gap), u32::MAX));
        if let Some(length @ Op::Input(Input::ArrayLength(_))) = self.definition(high)
            && strict
            && self.below.insert((low, length))
        {
            self.undo.push(Undo::Below(low, length));
        }
    }

    fn narrow(&mut self, value: Value, to: Range) {
        let old = self.range(value);
        let new = Range(old.0.max(to.0), old.1.min(to.1));
        // An empty range means code that never runs, which may as well keep its checks.
        if let Some(var) = value.var().filter(|_| new.0 <= new.1) {
            self.undo.push(Undo::Range(var, old));
            self.ranges[var.id as usize] = new;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::passes::testing::{assert_pass, optimised};

    #[test]
    fn indexes_are_marked() {
        assert_pass!(
            optimised("if n < arrayLength(&data) { data[n] = tile[lane] + tile[n]; }"),
            run
        );
    }

    #[test]
    fn a_comparison_of_another_width_proves_nothing() {
        assert!(keeps_a_check("if u64(n) < 0x100000040lu { tile[n] = 1; }"));
        assert!(keeps_a_check("if u16(n) < 64 { tile[n] = 1; }"));
    }

    fn keeps_a_check(body: &str) -> bool {
        let (mut program, mut kept) = (optimised(body), false);
        run(&mut program);
        program.body.walk(&mut |stmt| {
            let mut indexes = stmt.address().into_iter().flat_map(|it| &it.indexes);
            kept |= indexes.any(|index| index.in_range == InRange::Unknown);
        });
        kept
    }

    #[test]
    fn a_check_is_dropped_only_if_it_cannot_fail() {
        // The second of each pair differs as little as possible, and can go out of range.
        for (safe, risky) in [
            ("tile[63 - lane] = 1;", "tile[62 - lane] = 1;"),
            ("tile[n & 63] = 1;", "tile[n & 64] = 1;"),
            ("tile[n % 64] = 1;", "tile[i32(n) % 64] = 1;"),
            (
                "tile[clamp(i32(n), 0, 63)] = 1;",
                "tile[min(i32(n), 63)] = 1;",
            ),
            (
                "if lane < 32 { tile[lane + 32] = 1; }",
                "if lane <= 32 { tile[lane + 32] = 1; }",
            ),
            (
                "if lane > 0 { tile[lane - 1] = 1; }",
                "if n > 0 { tile[lane - 1] = 1; }",
            ),
            (
                "if n >= 64 { return; } tile[n] = 1;",
                "if n >= 64 { data[0] = 1; } tile[n] = 1;",
            ),
            (
                "if n >= 64 || lane < 9 { return; } tile[n] = 1;",
                "if n >= 64 && lane < 9 { return; } tile[n] = 1;",
            ),
            (
                "if n < 64 && lane < 9 { tile[n] = 1; }",
                "if n < 64 || lane < 9 { tile[n] = 1; }",
            ),
            (
                "if n >= 64 { if lane < 9 { data[0] = 1; } return; } tile[n] = 1;",
                "if n >= 64 { if lane < 9 { return; } } tile[n] = 1;",
            ),
            (
                "let i = i32(n); if i >= 0 && i < 64 { tile[i] = 1; }",
                "let i = i32(n); if i < 64 { tile[i] = 1; }",
            ),
            (
                "if n < arrayLength(&data) { data[n] = 1; }",
                "if n < arrayLength(&other) { data[n] = 1; }",
            ),
            (
                "if n >= arrayLength(&data) { return; } data[n] = 1;",
                "if n > arrayLength(&data) { return; } data[n] = 1;",
            ),
            (
                "for (var i = i32(lane); i < 4000; i += 64) { large[i] = 1; }",
                "for (var i = i32(lane); i < 4000; i -= 64) { large[i] = 1; }",
            ),
            (
                "for (var i = lane; i > n; i >>= 1) { tile[i] = 1; }",
                "for (var i = lane; i > n; i <<= 1) { tile[i] = 1; }",
            ),
            (
                "var a = 63u; var b = 63u; while data[0] > 0 { tile[a] = 1; a = b; b = 9; }",
                "var a = 63u; var b = 63u; while data[0] > 0 { tile[a] = 1; a = b; b = 64; }",
            ),
        ] {
            assert!(!keeps_a_check(safe), "{safe}");
            assert!(keeps_a_check(risky), "{risky}");
        }
    }

    #[test]
    fn a_range_holds_every_result() {
        let edges = [0, 1, 2, 5, 31, 32, 1 << 16, (1 << 31) - 1, 1 << 31, !1, !0];
        let within = |Range(low, high)| {
            edges
                .into_iter()
                .filter(move |it| (low..=high).contains(it))
        };
        let ranges = edges.map(|low| within(Range(low, !0)).map(move |high| Range(low, high)));
        let ranges: Vec<Range> = ranges.into_iter().flatten().collect();
        for &op in Binary::ALL {
            for (&a, &b) in ranges
                .iter()
                .flat_map(|a| ranges.iter().map(move |b| (a, b)))
            {
                let Range(low, high) = Range::of(op, a, b);
                for (x, y) in within(a).flat_map(|x| within(b).map(move |y| (x, y))) {
                    assert!(
                        (low..=high).contains(&op.eval32(x, y)),
                        "{op:?} {a:?} {b:?} {x} {y}"
                    );
                }
            }
        }
    }
}
