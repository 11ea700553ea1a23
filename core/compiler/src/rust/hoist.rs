//! Finds what a phase can work out once for the whole workgroup, before its gangs run.
//!
//! A value is *common* if it comes from uniforms and the workgroup's id alone, and *spread* if it
//! adds multiples of the invocation's ids to those. The interval that a spread value covers is
//! computed at run time, and gives two things:
//!
//! - A comparison such as `id.x < n` is usually the same for the whole workgroup, and an index
//!   usually in range throughout it. If they all are, a version runs without their masks and checks.
//! - Invocations that a test such as `lane < stride` keeps from every effect need not run at all.
//!
//! Memory safety rests on the intervals. They hold for every lane, active or not, since they take
//! nothing from control flow, and the gangs use the very common values that they were made from.

use std::collections::{HashMap, HashSet};
use std::ptr::from_ref;

use super::expression::{literal, scalar_op};
use super::{MOST_LANES, Writer};
use crate::ir::{Address, Binary, Block, Exit, Index, Input, Label, Op, Scope, ScopeKind};
use crate::ir::{Stmt, StmtKind, Value, Var};

/// The largest phase that gets a second version, which rustc must compile too.
const MOST_VERSIONED: usize = 250;

/// Statements and indexes are known by their addresses, since a phase may define a variable twice.
#[derive(Default)]
pub(super) struct Hoisted {
    /// The code that comes before the gangs.
    pub(super) lines: Vec<String>,
    /// What it calls the statements that it computes.
    pub(super) values: HashMap<*const Stmt, String>,
    /// How many invocations, from the first, can have an effect.
    pub(super) busy: Option<String>,
    pub(super) regular: Option<Regular>,
}

/// What holds in a workgroup that passes `test`.
#[derive(Default)]
pub(super) struct Regular {
    pub(super) test: String,
    pub(super) comparisons: HashMap<*const Stmt, String>,
    pub(super) in_range: HashSet<*const Index>,
}

/// One line of the hoisted code, which defines `h<id>`.
struct Line {
    text: String,
    inputs: Vec<usize>,
    is_needed: bool,
}

/// An expression, with the line that it names.
#[derive(Clone, PartialEq)]
struct Term(String, Option<usize>);

#[derive(Clone)]
struct Fact {
    kind: Kind,
    term: Term,
    /// A test on local ids alone splits every workgroup, and so is not worth trying.
    follows_group: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Common,
    /// The term is an interval.
    Spread,
    /// The same, for `local_invocation_index` itself.
    Lane,
    /// A boolean that has this value only in the first invocations, which the term counts.
    OnlyBefore(bool),
}

struct Search<'a> {
    writer: &'a Writer<'a>,
    lines: Vec<Line>,
    facts: HashMap<Var, Fact>,
    common: Vec<(&'a Stmt, usize)>,
    comparisons: Vec<(&'a Stmt, Term)>,
    checks: Vec<(&'a Index, Term)>,
    /// How many invocations may reach each label, and any effect.
    arrivals: HashMap<Label, Term>,
    busy: Option<Term>,
    narrows: bool,
}

impl<'a> Writer<'a> {
    pub(super) fn hoist(&self, phase: &'a Block) -> Hoisted {
        let mut search = Search {
            writer: self,
            lines: Vec::new(),
            facts: HashMap::new(),
            common: Vec::new(),
            comparisons: Vec::new(),
            checks: Vec::new(),
            arrivals: HashMap::new(),
            busy: None,
            narrows: false,
        };
        let invocations = self.program.invocations();
        if invocations <= MOST_LANES {
            return Hoisted::default();
        }
        search.block(phase, constant(Value::int(invocations)));
        search.finish(phase.size() <= MOST_VERSIONED)
    }
}

fn constant(value: Value) -> Term {
    Term(literal(value), None)
}

impl<'a> Search<'a> {
    fn line(&mut self, text: String, inputs: &[&Term]) -> Term {
        self.lines.push(Line {
            text,
            inputs: inputs.iter().filter_map(|term| term.1).collect(),
            is_needed: false,
        });
        let id = self.lines.len() - 1;
        Term(format!("h{id}"), Some(id))
    }

    fn method(&mut self, a: &Term, name: &str, b: &Term) -> Term {
        self.line(format!("{}.{name}({})", a.0, b.0), &[a, b])
    }

    fn need(&mut self, term: Term) -> String {
        if let Some(id) = term.1 {
            self.lines[id].is_needed = true;
        }
        term.0
    }

    fn finish(mut self, may_version: bool) -> Hoisted {
        let mut hoisted = Hoisted::default();
        if self.narrows {
            let busy = self.busy.take().unwrap_or(constant(Value::int(0)));
            hoisted.busy = Some(self.need(busy));
        }
        if may_version && (!self.comparisons.is_empty() || self.checks.len() > 1) {
            let (mut regular, mut tests) = (Regular::default(), Vec::new());
            for (stmt, term) in std::mem::take(&mut self.comparisons) {
                let name = self.need(term);
                tests.push(format!("{name}.is_some()"));
                let outcome = format!("{name} == Some(true)");
                regular.comparisons.insert(from_ref(stmt), outcome);
            }
            for (index, term) in std::mem::take(&mut self.checks) {
                tests.push(self.need(term));
                regular.in_range.insert(from_ref(index));
            }
            regular.test = tests.join(" && ");
            hoisted.regular = Some(regular);
        }
        for id in (0..self.lines.len()).rev() {
            if self.lines[id].is_needed {
                for input in std::mem::take(&mut self.lines[id].inputs) {
                    self.lines[input].is_needed = true;
                }
            }
        }
        let common = self.common.iter().filter(|it| self.lines[it.1].is_needed);
        hoisted.values = common
            .map(|&(stmt, id)| (from_ref(stmt), format!("h{id}")))
            .collect();
        let needed = self.lines.iter().enumerate().filter(|it| it.1.is_needed);
        let (names, lines): (Vec<String>, Vec<String>) = needed
            .map(|(id, line)| (format!("h{id},"), format!("h{id} = {};", line.text)))
            .unzip();
        hoisted.lines = super::declarations(&names).chain(lines).collect();
        hoisted
    }

    fn fact(&self, value: Value) -> Option<Fact> {
        match value {
            Value::Var(var) => self.facts.get(&var).cloned(),
            Value::Const(..) => Some(Fact {
                kind: Kind::Common,
                term: constant(value),
                follows_group: false,
            }),
        }
    }

    fn learn(&mut self, var: Var, fact: Option<Fact>) {
        match fact {
            Some(fact) => self.facts.insert(var, fact),
            None => self.facts.remove(&var),
        };
    }

    /// `reach` is how many invocations, from the first, may enter the block.
    fn block(&mut self, block: &'a Block, mut reach: Term) {
        for stmt in &block.stmts {
            stmt.address().into_iter().for_each(|it| self.access(it));
            match &stmt.kind {
                StmtKind::Let(var, op) => {
                    let fact = self.op(stmt, *op);
                    self.learn(*var, fact);
                    continue;
                }
                StmtKind::Load(vars, address) => {
                    for (at, &var) in vars.iter().enumerate() {
                        let fact = self.writer.common_load(var, address, at).map(|text| Fact {
                            kind: Kind::Common,
                            term: self.line(text, &[]),
                            follows_group: false,
                        });
                        self.learn(var, fact);
                    }
                    continue;
                }
                StmtKind::Scope(scope) => reach = self.scope(scope, reach),
                StmtKind::Store(address, _) if self.writer.common.contains(&address.memory) => {}
                _ => {
                    let earlier = self.busy.take();
                    self.busy = Some(self.most(earlier, &reach));
                }
            }
            stmt.results().iter().for_each(|&var| self.learn(var, None));
        }
        if let Exit::Break(label, _) = block.exit {
            let earlier = self.arrivals.remove(&label);
            let all = self.most(earlier, &reach);
            self.arrivals.insert(label, all);
        }
    }

    fn most(&mut self, earlier: Option<Term>, reach: &Term) -> Term {
        match earlier {
            Some(earlier) if earlier != *reach => self.method(&earlier, "max", reach),
            _ => reach.clone(),
        }
    }

    /// Gives how many invocations may come out of its end.
    fn scope(&mut self, scope: &'a Scope, reach: Term) -> Term {
        match &scope.kind {
            ScopeKind::Block(body) => self.block(body, reach),
            ScopeKind::Loop(params, body) => {
                // A loop that a barrier cuts short runs only its first round in this phase.
                let repeats = matches!(body.exit, Exit::Continue(_));
                let first = |it: &(Var, Value)| (it.0, self.fact(it.1).filter(|_| !repeats));
                for (param, fact) in params.iter().map(first).collect::<Vec<_>>() {
                    self.learn(param, fact);
                }
                self.block(body, reach);
            }
            ScopeKind::If(condition, then, otherwise) => {
                let fact = self.fact(*condition);
                for (arm, taken) in [(then, true), (otherwise, false)] {
                    let reach = match &fact {
                        Some(Fact { kind, term, .. }) if *kind == Kind::Common => {
                            let text = format!("{} * ({} == {taken}) as u32", reach.0, term.0);
                            self.line(text, &[&reach, term])
                        }
                        Some(Fact { kind, term, .. }) if *kind == Kind::OnlyBefore(taken) => {
                            self.narrows = true;
                            self.method(&reach, "min", term)
                        }
                        _ => reach.clone(),
                    };
                    self.block(arm, reach);
                }
            }
        }
        let arrivals = self.arrivals.remove(&scope.label);
        arrivals.unwrap_or(constant(Value::int(0)))
    }

    fn access(&mut self, address: &'a Address) {
        for index in address.indexes.iter().filter(|it| it.bound.is_none()) {
            if let Some(fact) = self.fact(index.value)
                && fact.kind == Kind::Spread
                && fact.follows_group
            {
                let length = Term(format!("len{}", address.memory.0), None);
                let check = self.method(&fact.term, "is_below", &length);
                self.checks.push((index, check));
            }
        }
    }

    fn op(&mut self, stmt: &'a Stmt, op: Op) -> Option<Fact> {
        if let Op::Input(input @ (Input::LocalIndex | Input::LocalId(_))) = op {
            return Some(self.local_id(input));
        }
        if let Op::Binary(Binary::And, a, b) = op {
            let mut facts = [a, b].into_iter().filter_map(|it| self.fact(it));
            if let Some(narrow) = facts.find(|it| it.kind == Kind::OnlyBefore(true)) {
                return Some(narrow);
            }
        }
        let operands: Vec<Fact> = op
            .operands()
            .map(|it| self.fact(it))
            .collect::<Option<_>>()?;
        let follows_group = matches!(op, Op::Input(Input::GroupId(_)))
            || operands.iter().any(|it| it.follows_group);
        let (kind, term) = match (op, &operands[..]) {
            _ if operands.iter().all(|it| it.kind == Kind::Common) => {
                let name = |value| self.fact(value).map(|it| it.term.0).unwrap_or_default();
                let text = scalar_op(op, name, |input| self.writer.input(input));
                let term = self.line(text, &Vec::from_iter(operands.iter().map(|it| &it.term)));
                self.common.extend(term.1.map(|id| (stmt, id)));
                // rustc leaves these in the loop over gangs.
                if !op.is_cheap() {
                    self.need(term.clone());
                }
                (Kind::Common, term)
            }
            (Op::Binary(op, ..), [a, b]) if op.compares() && follows_group => {
                let (a, b) = (self.interval(a)?, self.interval(b)?);
                let text = format!("{}.compare(rt::Binary::{op:?}, {})", a.0, b.0);
                let outcome = self.line(text, &[&a, &b]);
                self.comparisons.push((stmt, outcome));
                return None;
            }
            (Op::Binary(op, ..), [a, b]) if op.compares() => self.prefix(op, a, b)?,
            (Op::Binary(op, ..), [a, b]) => (Kind::Spread, self.spread(op, a, b)?),
            _ => return None,
        };
        Some(Fact {
            kind,
            term,
            follows_group,
        })
    }

    fn local_id(&mut self, input: Input) -> Fact {
        let program = self.writer.program;
        let (size, invocations) = (program.workgroup_size, program.invocations());
        let (kind, count) = match input {
            Input::LocalId(axis) if axis > 0 || size[0] < invocations => (Kind::Spread, size[axis]),
            // The last gang's idle lanes count on past the end.
            _ => (Kind::Lane, invocations.next_multiple_of(MOST_LANES)),
        };
        Fact {
            kind,
            term: self.line(format!("rt::Interval::new(0, {})", count - 1), &[]),
            follows_group: false,
        }
    }

    fn interval(&mut self, fact: &Fact) -> Option<Term> {
        let Fact { kind, term, .. } = fact;
        match kind {
            Kind::Common => Some(self.line(format!("rt::Interval::new({}, 0)", term.0), &[term])),
            Kind::Spread | Kind::Lane => Some(term.clone()),
            Kind::OnlyBefore(_) => None,
        }
    }

    fn spread(&mut self, op: Binary, a: &Fact, b: &Fact) -> Option<Term> {
        let (name, a, b) = match (op, a.kind, b.kind) {
            (Binary::Add, ..) => ("plus", a, self.interval(b)?),
            (Binary::Sub, ..) => ("minus", a, self.interval(b)?),
            (Binary::Mul, _, Kind::Common) => ("times", a, b.term.clone()),
            (Binary::Mul, Kind::Common, _) => ("times", b, a.term.clone()),
            (Binary::Shl, _, Kind::Common) => {
                let power = self.method(&constant(Value::int(1)), "wrapping_shl", &b.term);
                ("times", a, power)
            }
            _ => return None,
        };
        let a = self.interval(a)?;
        Some(self.method(&a, name, &b))
    }

    /// A comparison of the invocation's index with a common value. Where that is negative, more
    /// invocations are counted than need be.
    fn prefix(&mut self, op: Binary, a: &Fact, b: &Fact) -> Option<(Kind, Term)> {
        use Binary::{Eq, LeS, LeU, LtS, LtU, Ne};
        let (lane_is_first, limit) = match (a.kind, b.kind) {
            (Kind::Lane, Kind::Common) => (true, &b.term),
            (Kind::Common, Kind::Lane) => (false, &a.term),
            _ => return None,
        };
        let (value, includes_limit) = match op {
            LtU | LtS => (lane_is_first, !lane_is_first),
            LeU | LeS => (lane_is_first, lane_is_first),
            Eq | Ne => (op == Eq, true),
            _ => return None,
        };
        let more = constant(Value::int(includes_limit.into()));
        let count = self.method(limit, "saturating_add", &more);
        Some((Kind::OnlyBefore(value), count))
    }
}
