//! Unrolls innermost loops.

use std::collections::{HashMap, HashSet};

use crate::analysis::loops::{Counter, is_innermost, trip_count};
use crate::ir::{
    Binary, Block, Build, Exit, Label, Op, Program, Rewriter, Rules, Scope, ScopeKind, Space,
};
use crate::ir::{Stmt, StmtKind, Value, Var};

/// The statements that one loop may become when it is unrolled fully.
const FULL_BUDGET: usize = 256;
/// The same for a loop that indexes a private array, which unrolling may move into registers.
const FULL_BUDGET_WITH_ARRAY: usize = 1024;
/// The same where every such index is then a constant.
const FULL_BUDGET_WITH_REGISTERS: usize = 2560;
/// The statements that one run of the pass may add to a program.
const MAX_GROWTH: usize = 2048;
/// The statements that the copies in a partly unrolled loop may have together.
const PARTIAL_BUDGET: usize = 160;

#[derive(Clone, Copy)]
pub(super) enum Plan {
    /// This many copies replace the loop.
    Full(u32),
    /// The body is this many copies. The test, if any, is true in all but the first.
    Partial(u32, Option<Var>),
    /// A loop of this many copies, with no test between them, runs while the counter has room for
    /// them all. A plain one does the rest. The end must not change, and no effect may precede its test.
    WithRemainder(u32, Counter),
}

/// Replaces short loops with copies of their bodies. Returns whether there was any.
pub(super) fn fully(program: &mut Program) -> bool {
    let mut growth = 0;
    unroll(program, |program, scope, body| {
        let budget = budget(program, scope, body);
        let max = (budget / body.size().max(1)) as u32;
        let iterations = trip_count(scope, max)?.iterations;
        (iterations <= max && growth <= MAX_GROWTH).then(|| {
            growth += (iterations as usize + 1) * body.size();
            Plan::Full(iterations + 1)
        })
    })
}

fn budget(program: &Program, scope: &Scope, body: &Block) -> usize {
    // The values that follow from some that are constants.
    let constants = |mut known: HashSet<Value>| {
        body.walk(&mut |stmt| {
            if let StmtKind::Let(var, op) = stmt.kind
                && !matches!(op, Op::Input(_))
                && op
                    .operands()
                    .all(|it| it.bits().is_some() || known.contains(&it))
            {
                known.insert(var.into());
            }
        });
        known
    };
    let mut indexes = Vec::new();
    body.walk(&mut |stmt| {
        let private = stmt
            .address()
            .filter(|it| program.memory(it.memory).space == Space::Private);
        indexes.extend(
            private
                .into_iter()
                .flat_map(|it| &it.indexes)
                .map(|it| it.value),
        );
    });
    if indexes.is_empty() {
        return FULL_BUDGET;
    }
    let starts = || {
        scope
            .params()
            .iter()
            .zip(body.exit.operands())
            .filter(|it| it.0.1.bits().is_some())
    };
    let at_first = constants(starts().map(|it| it.0.0.into()).collect());
    let always = constants(
        starts()
            .filter(|it| at_first.contains(it.1))
            .map(|it| it.0.0.into())
            .collect(),
    );
    match indexes.iter().all(|it| always.contains(it)) {
        true => FULL_BUDGET_WITH_REGISTERS,
        false => FULL_BUDGET_WITH_ARRAY,
    }
}

/// Repeats the body of a counted loop that can also end early. NVIDIA's compiler unrolls only those
/// that cannot, and the counter's test and branch are a large part of a short iteration.
pub(super) fn partly(program: &mut Program) -> bool {
    unroll(program, |_, scope, body| {
        let (mut inner, mut exits) = (Vec::new(), 0);
        body.walk(&mut |stmt| inner.extend(stmt.scope().map(|it| it.label)));
        let count = trip_count(scope, 0).filter(|_| body.size() <= PARTIAL_BUDGET)?;
        body.walk_blocks(&mut |block| {
            exits += usize::from(matches!(block.exit, Exit::Break(to, _) if !inner.contains(&to)));
        });
        let fits = |&copies: &u32| {
            count.iterations.is_multiple_of(copies)
                && copies as usize * body.size() <= PARTIAL_BUDGET
        };
        let copies = [8, 4, 2].into_iter().find(fits).filter(|_| exits > 1)?;
        Some(Plan::Partial(copies, Some(count.test?)))
    })
}

/// Unrolls these innermost loops.
pub(super) fn by(program: &mut Program, plans: &HashMap<Label, Plan>) {
    if !plans.is_empty() {
        unroll(program, |_, scope, _| plans.get(&scope.label).copied());
    }
}

fn unroll(
    program: &mut Program,
    mut plan: impl FnMut(&Program, &Scope, &Block) -> Option<Plan>,
) -> bool {
    let mut plans = HashMap::new();
    program.body.walk(&mut |stmt| {
        if let Some(scope) = stmt.scope().filter(|it| is_innermost(it))
            && let Some(plan) = scope.blocks().find_map(|body| plan(program, scope, body))
        {
            plans.insert(scope.label, plan);
        }
    });
    let is_needed = !plans.is_empty();
    if is_needed {
        *program = Rewriter::new(
            program,
            Unroller {
                plans,
                known_true: None,
            },
        )
        .run();
    }
    is_needed
}

struct Unroller {
    plans: HashMap<Label, Plan>,
    known_true: Option<Var>,
}

impl Rules for Unroller {
    fn stmt(r: &mut Rewriter<'_, Self>, stmt: &Stmt) {
        match &stmt.kind {
            StmtKind::Let(var, _) if r.rules.known_true == Some(*var) => {
                r.define(&[*var], &[Value::bool(true)]);
            }
            StmtKind::Scope(
                scope @ Scope {
                    kind: ScopeKind::Loop(_, body),
                    ..
                },
            ) if r.rules.plans.contains_key(&scope.label) => {
                let results = r.replace_scope(scope, &scope.results, |r| r.unrolled(scope, body));
                r.define(&scope.results, &results);
            }
            _ => r.copy(stmt),
        }
    }
}

impl Rewriter<'_, Unroller> {
    fn unrolled(&mut self, scope: &Scope, body: &Block) -> ScopeKind {
        let (params, first): (Vec<Var>, Vec<Value>) = scope.params().iter().copied().unzip();
        let iterate = |r: &mut Self, from: &[Value]| {
            r.define(&params, &r.values(from));
            r.inline(body);
        };
        match self.rules.plans[&scope.label] {
            Plan::Full(copies) => {
                self.b.open();
                iterate(self, &first);
                (1..copies).for_each(|_| iterate(self, body.exit.operands()));
                ScopeKind::Block(self.b.close(Exit::Unreachable))
            }
            Plan::Partial(copies, test) => self.copy_loop(scope, body, |r| {
                r.inline(body);
                r.rules.known_true = test;
                (1..copies).for_each(|_| iterate(r, body.exit.operands()));
                r.rules.known_true = None;
            }),
            Plan::WithRemainder(copies, counter) => {
                let types = Vec::from_iter(params.iter().map(|it| it.ty));
                let is_test = |stmt: &Stmt| stmt.results() == [counter.test];
                let tested = body.stmts.iter().position(is_test).map_or(0, |it| it + 1);
                self.b.open();
                let rest = self.build_loop(&self.values(&first), &types, |r, label, values| {
                    r.define(&params, values);
                    r.stmts(&body.stmts[..tested]);
                    let left = (r.b).binary(Binary::Sub, r.value(counter.end), values[counter.at]);
                    let needed = Value::int((copies - 1).saturating_mul(counter.step));
                    let has_room = r.b.binary(Binary::LtU, needed, left);
                    let goes_on = (r.b).binary(Binary::And, r.value(counter.test.into()), has_room);
                    r.break_unless(goes_on, label, values);
                    r.rules.known_true = Some(counter.test);
                    r.inline(body);
                    (1..copies).for_each(|_| iterate(r, body.exit.operands()));
                    r.rules.known_true = None;
                    r.values(body.exit.operands())
                });
                self.build_loop(&rest, &[], |r, _, values| {
                    r.define(&params, values);
                    r.inline(body);
                    r.values(body.exit.operands())
                });
                ScopeKind::Block(self.b.close(Exit::Unreachable))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::passes::testing::{assert_pass, optimised, promoted};

    #[test]
    fn fully() {
        let body = "for (var i = 4u; i > 1u; i /= 2u) { data[i] = lane; }";
        assert_pass!(promoted(body), super::fully);
    }

    #[test]
    fn a_long_loop_is_unrolled_only_if_that_puts_its_array_in_registers() {
        let private_bytes = |index: &str| {
            let step = format!("sum = (sum ^ w[{index}]) * 3u + i;").repeat(6);
            let body = format!(
                "var w: array<u32, 64>; var sum = 0u; w[5] = n; for (var i = 0u; i < 64u; i++) {{ {step} w[i] = sum + lane; }} data[0] = sum;"
            );
            let program = optimised(&body);
            (
                program.private_bytes(),
                program.to_string().contains("loop"),
            )
        };
        assert_eq!(private_bytes("63u - i"), (0, false));
        assert_eq!(private_bytes("sum"), (256, true));
    }

    #[test]
    fn partly() {
        let body = "for (var i = 0u; i < 202u; i++) { if data[i] == 0u { break; } }";
        assert_pass!(optimised(body), super::partly);
    }

    #[test]
    fn a_loop_is_partly_unrolled_if_it_has_an_early_exit_and_its_count_divides() {
        let copies = |head: &str, leave: &str| {
            let mut program =
                optimised(&format!("for ({head}) {{ if data[i] == 0 {{ {leave} }} }}"));
            super::partly(&mut program);
            program.to_string().matches("load m0").count()
        };
        assert_eq!(copies("var i = 0; i < 800; i++", "break;"), 8);
        assert_eq!(copies("var i = 2; i < 800; i += 3", "break;"), 2);
        assert_eq!(copies("var i = 0; i < 801; i++", "break;"), 1);
        assert_eq!(copies("var i = 0; i < 801; i += 2", "break;"), 1);
        assert_eq!(copies("var i = 0u; i < n; i++", "break;"), 1);
        assert_eq!(copies("var i = 0; i < 800; i++", "other[i] = 1;"), 1);
    }
}
