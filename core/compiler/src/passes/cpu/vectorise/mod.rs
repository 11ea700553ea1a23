//! Turns each loop over invocations into one over gangs, which run in the lanes of vectors.
//!
//! A uniform value stays a scalar, a linear one becomes the scalar of its first lane, and only a
//! varying one becomes a vector. A scope that is not divergent stays as it is.
//!
//! A divergent scope collects the lanes that have reached its end. A break parks its lanes there, and
//! then skips to the end of the nearest divergent scope, where other lanes may be waiting. Code with
//! an effect never runs with an empty mask, so a scalar store needs no test, and a uniform loop cannot
//! spin on values that no lane owns.

mod access;
mod atomics;

use super::Gang;
use crate::analysis::{Divergence, likely::Steps, spread::Spreads};
use crate::ir::{Address, Binary, Block, Build, Each, Exit, Input, Label, Op, Program, Rewriter};
use crate::ir::{
    Rules, Scope, ScopeKind, Space, Stmt, StmtKind, Type, Unary, Uniformity, Value, Var,
};

/// An arm of at most this many harmless statements runs without testing its mask, because a
/// mispredicted branch costs more.
const MAX_SPECULATED: usize = 20;

/// The lanes of the narrowest register.
const MIN_LANES: u32 = 4;

const ALL_LANES: Value = Value::bool(true);

/// Leaves masks and results in private memory, for `mem2reg`.
pub(super) fn run(program: &mut Program, shape: Gang) {
    let divergence = shape.divergence(program);
    let vectoriser = Vectoriser {
        steps: Steps::new(program, &divergence, shape.size),
        spreads: Spreads::new(program, &divergence),
        uses: program.body.use_counts(program.vars),
        divergence,
        shape,
        gang: None,
        enclosing: Vec::new(),
        is_speculating: false,
    };
    *program = Rewriter::new(program, vectoriser).run();
    for memory in program
        .memories
        .iter_mut()
        .filter(|it| it.space == Space::CarriedByWorkgroup)
    {
        memory.space = Space::Private;
    }
}

struct Vectoriser {
    divergence: Divergence,
    steps: Steps,
    spreads: Spreads,
    /// By old variable.
    uses: Vec<u32>,
    shape: Gang,
    /// Inside the loop over gangs: the index of this one's first invocation, and its active lanes.
    gang: Option<(Value, Address)>,
    enclosing: Vec<Enclosing>,
    /// Whether this code may run with an empty mask.
    is_speculating: bool,
}

/// A scope round the code that is being written, from the gang's inwards.
struct Enclosing {
    label: Label,
    is_loop: bool,
    /// The lanes that entered it.
    entered: Value,
    /// Whether a break has left it for an outer scope.
    escapes: bool,
    /// Only if it is divergent.
    parking: Option<Parking>,
}

/// Where a divergent scope keeps the lanes that have reached its end, and their results.
struct Parking {
    lanes: Address,
    results: Vec<Address>,
    is_empty: bool,
    /// In an arm of an `if` from which no lane has arrived yet, the test that leads to that arm.
    arm: Option<Value>,
}

impl Rules for Vectoriser {
    fn stmt(r: &mut Rewriter<'_, Self>, stmt: &Stmt) {
        match &stmt.kind {
            StmtKind::Scope(Scope {
                label,
                kind: ScopeKind::Each(Each::Invocation(count), body),
                ..
            }) => {
                r.gangs(*label, r.value(*count), body);
            }
            StmtKind::Let(var, Op::Input(Input::SubgroupSize)) => {
                let size = r.gang_size();
                r.define(&[*var], &[size]);
            }
            _ if r.rules.gang.is_none() => r.copy(stmt),
            StmtKind::Let(var, op) => {
                let value = r.operation(*var, *op);
                r.define(&[*var], &[value]);
            }
            StmtKind::Subgroup(var, op, values, _) => {
                let (values, mask) = (r.vectors(values), r.mask());
                let value = r.b.subgroup(*op, &values, Some(mask));
                r.define(&[*var], &[value]);
            }
            StmtKind::Scope(scope) => r.scope(scope),
            _ => r.access(stmt),
        }
    }

    fn leave(r: &mut Rewriter<'_, Self>, label: Label, values: &[Value]) {
        let Some(depth) = r.rules.enclosing.iter().rposition(|it| it.label == label) else {
            return r.copy_break(label, values);
        };
        let passed = &mut r.rules.enclosing[depth..];
        passed[1..].iter_mut().for_each(|it| it.escapes = true);
        let (repeats, is_direct) = (passed.iter().any(|it| it.is_loop), passed.len() == 1);
        let Some(parking) = &mut passed[0].parking else {
            return r.copy_break(label, values);
        };
        let keeps_earlier = !std::mem::replace(&mut parking.is_empty, false) || repeats;
        let (lanes, results) = (parking.lanes.clone(), parking.results.clone());
        // The test is known sooner than the mask, which may wait for a load in an earlier iteration.
        let arm = parking.arm.take().filter(|_| is_direct);
        let mask = r.mask();
        for (slot, mut value) in results.iter().zip(r.vectors(values)) {
            if keeps_earlier {
                let earlier = r.b.load_one(slot, value.ty());
                value = r.b.select(arm.unwrap_or(mask), value, earlier);
            }
            r.b.store_one(slot, value);
        }
        let earlier = r.b.load_one(&lanes, Type::Bool);
        let all = r.b.binary(Binary::Or, earlier, mask);
        r.b.store_one(&lanes, all);
        r.b.exit(Exit::Break(r.nearest_divergent(), Vec::new()));
    }

    fn pass(r: &mut Rewriter<'_, Self>, receiver: Var, value: Value) -> Value {
        match r.rules.divergence.is_varying(receiver.into()) {
            true => r.vector(value),
            false => r.value(value),
        }
    }
}

impl Rewriter<'_, Vectoriser> {
    /// An old value with every lane spelt out.
    fn vector(&mut self, old: Value) -> Value {
        match self.rules.divergence.of(old) {
            Uniformity::Linear(step) => self.ramp(self.value(old), step),
            _ => self.value(old),
        }
    }

    fn vectors(&mut self, old: &[Value]) -> Vec<Value> {
        old.iter().map(|&it| self.vector(it)).collect()
    }

    fn ramp(&mut self, first: Value, step: u32) -> Value {
        let lane = self.b.input(Input::Lane);
        let offsets = self.b.binary(Binary::Mul, lane, Value::int(step));
        self.b.binary(Binary::Add, offsets, first)
    }

    fn gang_size(&mut self) -> Value {
        match self.rules.shape {
            Gang { size, is_exact, .. } if is_exact => Value::int(size),
            _ => self.b.input(Input::SubgroupSize),
        }
    }

    /// The active lanes.
    fn mask(&mut self) -> Value {
        match &self.rules.gang {
            Some((_, mask)) => self.b.load_one(mask, Type::Bool),
            None => ALL_LANES,
        }
    }

    fn set_mask(&mut self, lanes: Value) {
        if let Some((_, mask)) = &self.rules.gang {
            self.b.store_one(mask, lanes);
        }
    }

    /// `count` is not zero, so the loop is tested at its end.
    fn gangs(&mut self, label: Label, count: Value, body: &Block) {
        let Gang { size, is_exact, .. } = self.rules.shape;
        if count
            .as_u32()
            .is_some_and(|it| it <= if is_exact { size } else { MIN_LANES })
        {
            return self.gang(label, Value::int(0), body);
        }
        self.build_loop(&[Value::int(0)], &[], |r, gangs, first| {
            r.gang(label, first[0], body);
            let lanes = r.gang_size();
            let next = r.b.binary(Binary::Add, first[0], lanes);
            let goes_on = r.b.binary(Binary::LtU, next, count);
            r.break_unless(goes_on, gangs, &[]);
            vec![next]
        });
    }

    fn gang(&mut self, label: Label, first: Value, body: &Block) {
        let (invocations, mut mask) = (self.old.invocations(), ALL_LANES);
        if !invocations.is_multiple_of(self.rules.shape.size) {
            let indexes = self.ramp(first, 1);
            mask = self.b.binary(Binary::LtU, indexes, Value::int(invocations));
        }
        self.rules.gang = Some((first, self.b.local("mask", Type::Bool)));
        self.set_mask(mask);
        self.enter(label, false, &[]);
        self.build_block(&[], |r, gang| {
            r.bind(label, gang);
            r.inline(body);
            Vec::new()
        });
        self.rules.enclosing.clear();
        self.rules.gang = None;
    }

    /// Where the result is linear, the operation applies to the first lanes.
    fn operation(&mut self, var: Var, op: Op) -> Value {
        let is_varying = self.rules.divergence.is_varying(var.into());
        let first = self.rules.gang.as_ref().map_or(Value::int(0), |it| it.0);
        let op = match op {
            Op::Input(Input::LocalIndex) => return first,
            Op::Input(Input::LocalId(0)) if self.old.workgroup_size[1..] == [1, 1] => return first,
            Op::Input(Input::LocalId(axis)) => {
                let (size, gang) = (self.old.workgroup_size, self.rules.shape);
                if axis == 0 && gang.is_exact && gang.size == size[0] {
                    return Value::int(0);
                }
                let index = if is_varying {
                    self.ramp(first, 1)
                } else {
                    first
                };
                let rows = self.b.binary(
                    Binary::DivU,
                    index,
                    Value::int(size[..axis].iter().product()),
                );
                // Only idle lanes can pass the end of the last axis.
                if size[axis + 1..].iter().all(|&it| it == 1)
                    && self.old.invocations().is_multiple_of(gang.size)
                {
                    return rows;
                }
                Op::Binary(Binary::RemU, rows, Value::int(size[axis]))
            }
            _ if is_varying => op.map(|it| self.vector(it)),
            _ => op.map(|it| self.value(it)),
        };
        self.b.op(op)
    }

    /// The new label at whose end other lanes may be waiting.
    fn nearest_divergent(&self) -> Label {
        let nearest = self.rules.enclosing.iter().rfind(|it| it.parking.is_some());
        self.label(nearest.unwrap_or(&self.rules.enclosing[0]).label)
    }

    fn enter(&mut self, label: Label, is_loop: bool, results: &[Var]) {
        let parking = self.rules.divergence.is_divergent(label).then(|| Parking {
            lanes: self.b.local("arrived", Type::Bool),
            results: results
                .iter()
                .map(|it| self.b.local("result", it.ty))
                .collect(),
            is_empty: true,
            arm: None,
        });
        let entered = self.mask();
        self.rules.enclosing.push(Enclosing {
            label,
            is_loop,
            entered,
            escapes: false,
            parking,
        });
    }

    fn scope(&mut self, scope: &Scope) {
        let entered = self.mask();
        self.enter(scope.label, scope.is_loop(), &scope.results);
        match &scope.kind {
            ScopeKind::If(test, then, otherwise) if self.rules.divergence.is_varying(*test) => {
                let test = self.value(*test);
                self.masked_arm(scope.label, entered, test, then);
                // `not` would fold into a second comparison.
                let inverse = self.b.binary(Binary::Xor, test, ALL_LANES);
                self.masked_arm(scope.label, entered, inverse, otherwise);
            }
            _ if self.rules.divergence.is_divergent(scope.label) => _ = self.copy_scope(scope, &[]),
            _ => {
                let results = self.copy_scope(scope, &scope.results);
                self.define(&scope.results, &results);
            }
        }
        let Some(Enclosing {
            escapes, parking, ..
        }) = self.rules.enclosing.pop()
        else {
            return;
        };
        if !escapes {
            self.set_mask(entered);
        }
        let Some(parking) = parking else {
            return;
        };
        if escapes || parking.is_empty {
            let arrived = self.b.load_one(&parking.lanes, Type::Bool);
            self.set_mask(arrived);
            let any = if parking.is_empty {
                Value::bool(false)
            } else {
                self.b.unary(Unary::AnyLane, arrived)
            };
            self.break_unless(any, self.nearest_divergent(), &[]);
        }
        for (&result, slot) in scope.results.iter().zip(&parking.results) {
            let value = self.b.load_one(slot, result.ty);
            self.define(&[result], &[value]);
        }
    }

    fn masked_arm(&mut self, label: Label, entered: Value, test: Value, arm: &Block) {
        let mask = self.b.binary(Binary::And, entered, test);
        self.set_mask(mask);
        if let Some(parking) = (self.rules.enclosing.last_mut()).and_then(|it| it.parking.as_mut())
        {
            parking.arm = Some(test);
        }
        let is_harmless = |stmt: &Stmt| match &stmt.kind {
            StmtKind::Let(_, Op::Unary(Unary::Sqrt | Unary::InverseSqrt, _)) => false,
            StmtKind::Let(_, op) => op.is_cheap(),
            StmtKind::Load(vars, address) => self.is_cheap_to_load(address, vars),
            _ => false,
        };
        let speculates = arm.stmts.len() <= MAX_SPECULATED && arm.stmts.iter().all(is_harmless);
        let runs = if speculates {
            Value::bool(true)
        } else {
            self.b.unary(Unary::AnyLane, mask)
        };
        self.rules.is_speculating = speculates;
        self.build_if(runs, &[], |r, end, runs| {
            if runs {
                r.bind(label, end);
                r.inline(arm);
            }
            Vec::new()
        });
        self.rules.is_speculating = false;
    }
}

#[cfg(test)]
mod tests {
    use crate::ir::Program;
    use crate::passes::cpu::after;
    use crate::passes::testing::assert_pass;

    fn vectorise(program: &mut Program) {
        super::run(program, crate::passes::cpu::TEST_GANG);
        crate::passes::mem2reg::run(program);
        crate::passes::simplify(program, false);
    }

    #[test]
    fn a_loop_that_lanes_leave_apart() {
        let body = "var i = 0u; loop { if data[lane + i] == 0u { break; } i++; } other[lane] = i;";
        assert_pass!(after("cpu-math", body), vectorise);
    }

    #[test]
    fn each_index_gets_its_pattern() {
        let body = "var own: array<u32, 3>;
            data[lane * 2u] = other[lane * 5u] + other[lane / n] + own[data[0] + lane] + tile[lane ^ 1u];";
        assert_pass!(after("cpu-math", body), vectorise);
    }

    #[test]
    fn a_likely_step_is_tested() {
        let body = "floats[lane] = points[min(lane, n)].x;";
        assert_pass!(after("cpu-math", body), vectorise);
    }

    #[test]
    fn only_indexes_that_follow_the_lanes_slowly_are_taken_to_be_near() {
        let is_near = |index| {
            let program = after("cpu-vectorise", &format!("other[lane] = data[{index}];"));
            program.to_string().contains("near each other")
        };
        let near = [
            "lane / 3u",
            "n - lane",
            "u32(f32(lane) * 0.7)",
            "lane * n / 160u",
        ];
        assert_eq!(near.map(is_near), [true; 4]);
        assert_eq!(["lane * n", "other[lane] / 3u"].map(is_near), [false; 2]);
    }

    #[test]
    fn lanes_that_have_left_a_loop_gather_only_with_a_bounds_check() {
        let is_masked = |load| {
            let body = format!("var i = lane; while i < 4000u {{ i = {load}; }} other[lane] = i;");
            let text = after("cpu-simplify", &body).to_string();
            let gather = text.lines().find(|it| it.contains("at offsets")).unwrap();
            let mask = gather.rsplit(' ').next().unwrap().trim_end_matches(']');
            !text.contains(&format!("{mask}: bool = lt_u"))
        };
        assert_eq!(["data[i]", "large[i]"].map(is_masked), [false, true]);
    }

    #[test]
    fn one_atomic_serves_a_gang_at_one_word() {
        let body = "data[lane] = atomicAdd(&counts[n], lane) + atomicLoad(&counts[lane]);";
        assert_pass!(after("cpu-math", body), vectorise);
    }

    /// Only the lanes that take the branch vouch for `n`, and the load may run with none.
    #[test]
    fn a_speculated_load_keeps_its_bounds_check() {
        let checks = |more: &str| {
            let body = format!(
                "var x = 0u; if (n < 64u) & (data[lane] > 0u) {{ x = tile[n]; {more} }} data[lane] = x;"
            );
            after("cpu-simplify", &body)
                .to_string()
                .contains("< 64); scalar")
        };
        assert!(checks(""));
        assert!(!checks("other[lane] = 1u;"));
    }
}
