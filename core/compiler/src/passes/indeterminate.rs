//! Follows each value that was read from a lane that does not take part, for `cpu:check`.
//!
//! The read itself is no bug: a scan or a reduction makes many, and ignores their results. So every
//! value gets a *shadow*, as in MemorySanitizer: zero, or a [`BadRead`] that it depends on. Just before
//! a value has an effect, its shadow is stored where the checker watches.
//!
//! It runs after `legalise`. Shadows leave scopes through private memory, so `mem2reg` follows it.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use crate::analysis::branches::{self, Meeting, Position, Quiet};
use crate::ir::Binary::{And, Eq, LtU, MaxU, Mul, Or, Sub};
use crate::ir::{
    Address, BadRead, Builder, Exit, Index, Input, Label, MemoryId, Op, Program, Rewriter,
};
use crate::ir::{Rules, Scope, ScopeKind, Space, Stmt, StmtKind, SubgroupOp, Type, Unary};
use crate::ir::{Use, Value, Var, WORD, Watch};

/// The shadow of a value that WGSL determines.
const CLEAN: Value = Value::int(0);

pub(super) fn is_checked_read(stmt: &Stmt) -> bool {
    matches!(&stmt.kind, StmtKind::Subgroup(_, SubgroupOp::Shuffle, values, _) if values.len() == 3)
}

pub(super) fn run(program: &mut Program, watches_floats: bool) {
    let shadows = |b: &mut Builder| Shadows::new(program, b, watches_floats);
    *program = Rewriter::with(program, shadows).run();
}

/// A scope at whose end quiet branches meet.
struct Decided {
    label: Label,
    meeting: Meeting,
    /// By position, where the shadows of the conditions that can decide what is there are gathered.
    /// [`END`] has them all.
    conditions: BTreeMap<Position, Address>,
}

const END: Position = Position::MAX;

struct Shadows {
    /// By old variable.
    values: Vec<Value>,
    /// The shadows of the private memories.
    memories: HashMap<MemoryId, MemoryId>,
    /// By scope, where the shadows of its results are left.
    results: HashMap<Label, Vec<Address>>,
    quiet: Quiet,
    /// Those that enclose the current statement.
    decided: Vec<Decided>,
    /// The checked reads, as [`Watch::Indeterminate`] has them.
    places: Vec<Range<usize>>,
    watched: MemoryId,
    /// [`Watch::Excused`], if the checker watches floats.
    excused: Option<MemoryId>,
}

impl Shadows {
    fn new(program: &Program, b: &mut Builder, watches_floats: bool) -> Self {
        let mut places = Vec::new();
        program.body.walk(&mut |stmt| {
            places.extend(stmt.span.to_range().filter(|_| is_checked_read(stmt)));
        });
        places.sort_by_key(|it| (it.start, it.end));
        places.dedup();
        let watch = Space::Watched(Watch::Indeterminate(places.clone()));
        let used = program.used_memories().into_iter();
        let private = used.filter(|&id| program.memory(id).space == Space::Private);
        let shadow = |id| {
            (
                id,
                b.memory("shadow", Space::Private, program.memory(id).size),
            )
        };
        Self {
            values: vec![CLEAN; program.vars as usize],
            memories: private.map(shadow).collect(),
            results: HashMap::new(),
            quiet: branches::without_effects(program),
            decided: Vec::new(),
            places,
            watched: b.memory("uses", watch, Use::ALL.len() as u32 * WORD),
            excused: watches_floats
                .then(|| b.memory("excused", Space::Watched(Watch::Excused), WORD)),
        }
    }

    fn of(&self, value: Value) -> Value {
        value.var().map_or(CLEAN, |it| self.values[it.id as usize])
    }

    fn set(&mut self, var: Var, shadow: Value) {
        self.values[var.id as usize] = shadow;
    }
}

impl Rules for Shadows {
    fn stmt(r: &mut Rewriter<'_, Self>, stmt: &Stmt) {
        if let Some(scope) = stmt.scope() {
            return r.shadow_scope(scope);
        }
        if let Some(address) = stmt.address() {
            return r.shadow_access(stmt, address);
        }
        if let StmtKind::Let(var, op) = stmt.kind
            && var.ty.is_float()
        {
            r.excuse(op);
        }
        r.copy(stmt);
        let (var, shadow) = match stmt.kind {
            StmtKind::Let(var, op) => (var, r.shadow_op(op)),
            StmtKind::Subgroup(var, op, ref values, _) => (var, r.shadow_subgroup(op, values)),
            _ => return,
        };
        r.rules.set(var, shadow);
    }

    fn leave(r: &mut Rewriter<'_, Self>, label: Label, values: &[Value]) {
        let slots = r.rules.results.get(&label).cloned().unwrap_or_default();
        r.store_shadows(&slots, values);
        r.copy_break(label, values);
    }
}

impl Rewriter<'_, Shadows> {
    /// The shadow of what depends on all of `values`.
    fn any_of(&mut self, values: impl IntoIterator<Item = Value>) -> Value {
        let shadows = values.into_iter().map(|it| self.rules.of(it));
        shadows.fold(CLEAN, |all, it| self.b.binary(MaxU, all, it))
    }

    fn watch(&mut self, how: Use, values: impl IntoIterator<Item = Value>) {
        let shadow = self.any_of(values);
        if shadow != CLEAN {
            let at = Address::start_of(self.rules.watched).after(how as u32 * WORD);
            self.b.store_one(&at, shadow);
        }
    }

    /// The shadow of the way here, through the quiet branches whose meetings `count`.
    fn path(&mut self, count: impl Fn(&Meeting) -> bool) -> Value {
        let scopes = self.rules.decided.iter().filter(|it| count(&it.meeting));
        scopes.fold(CLEAN, |all, it| {
            let shadow = self.b.load_one(&it.conditions[&END], Type::I32);
            self.b.binary(MaxU, all, shadow)
        })
    }

    /// What an indeterminate value leads to is judged where it is used, even if it is not finite.
    fn excuse(&mut self, op: Op) {
        if let Some(memory) = self.rules.excused {
            let (operands, path) = (self.any_of(op.operands()), self.path(|_| true));
            let shadow = self.b.binary(MaxU, operands, path);
            if shadow != CLEAN {
                self.b.store_one(&Address::start_of(memory), shadow);
            }
        }
    }

    fn shadow_op(&mut self, op: Op) -> Value {
        let shadow = self.any_of(op.operands());
        match op {
            _ if shadow == CLEAN => CLEAN,
            Op::Select(test, yes, no) => {
                let [tested, yes, no] = [test, yes, no].map(|it| self.rules.of(it));
                let chosen = self.b.select(self.value(test), yes, no);
                self.b.binary(MaxU, tested, chosen)
            }
            // A clean zero decides a product or an `and`, and all ones an `or`.
            Op::Binary(op @ (And | Mul | Or), a, b) => {
                [a, b].into_iter().fold(shadow, |so_far, it| {
                    let value = self.value(it);
                    let absorbs = match (value.ty(), op) {
                        (Type::Bool, Or) => value,
                        (Type::Bool, _) => self.b.unary(Unary::Not, value),
                        (ty, _) => self
                            .b
                            .binary(Eq, value, ty.int(if op == Or { -1 } else { 0 })),
                    };
                    let is_clean = self.b.binary(Eq, self.rules.of(it), CLEAN);
                    let decides = self.b.binary(And, absorbs, is_clean);
                    self.b.select(decides, CLEAN, so_far)
                })
            }
            _ => shadow,
        }
    }

    fn shadow_subgroup(&mut self, op: SubgroupOp, values: &[Value]) -> Value {
        let own = values.first().map_or(CLEAN, |&it| self.rules.of(it));
        let moved = match op {
            _ if own == CLEAN => CLEAN,
            SubgroupOp::Shuffle => self.b.subgroup(op, &[own, self.value(values[1])], None),
            SubgroupOp::Scan(_) => self.b.subgroup(SubgroupOp::Scan(MaxU), &[own], None),
            _ => self.b.subgroup(SubgroupOp::Reduce(MaxU), &[own], None),
        };
        let read = match *values {
            [_, lane, in_range] => self.check_read(self.value(lane), self.value(in_range), moved),
            _ => moved,
        };
        let lane = values.get(1).map_or(CLEAN, |&it| self.rules.of(it));
        let is_clean = self.b.binary(Eq, lane, CLEAN);
        self.b.select(is_clean, read, lane)
    }

    /// The shadow of a read from `lane`, which is `moved` if that lane takes part.
    fn check_read(&mut self, lane: Value, in_range: Value, moved: Value) -> Value {
        let (b, places) = (&mut self.b, &self.rules.places);
        let find = |it: Range<usize>| {
            let key = |it: &Range<usize>| (it.start, it.end);
            places.binary_search_by_key(&key(&it), key).ok()
        };
        let place = b.span.to_range().and_then(find).unwrap_or(places.len());
        let [size, reader] = [Input::SubgroupSize, Input::LocalIndex].map(|it| b.input(it));
        let last = b.binary(Sub, size, Value::int(1));
        let lane = b.binary(And, lane, last);
        let takes_part = b.takes_part(lane);
        let is_good = b.binary(And, in_range, takes_part);
        let bad = BadRead::pack(b, place, [reader, lane, in_range]);
        b.select(is_good, moved, bad)
    }

    fn shadow_access(&mut self, stmt: &Stmt, address: &Address) {
        self.watch(Use::Index, address.indexes.iter().map(|it| it.value));
        let Some(&memory) = self.rules.memories.get(&address.memory) else {
            if let StmtKind::Store(_, values) | StmtKind::Atomic(.., values) = &stmt.kind {
                let how = match self.old.memory(address.memory).space {
                    Space::Watched(_) => Use::Print,
                    _ => Use::Store,
                };
                self.watch(how, values.iter().copied());
            }
            return self.copy(stmt);
        };
        self.copy(stmt);
        let at = Address {
            memory,
            ..self.address(address)
        };
        match &stmt.kind {
            StmtKind::Load(vars, _) => {
                let shadows = self.b.load(at, &vec![Type::I32; vars.len()]);
                (vars.iter().zip(shadows)).for_each(|(&var, it)| self.rules.set(var, it));
            }
            StmtKind::Store(_, values) => {
                let path = self.path(|it| it.scattered.contains(&address.memory));
                let join = |&it| self.b.binary(MaxU, self.rules.of(it), path);
                let shadows = values.iter().map(join).collect();
                self.b.push(StmtKind::Store(at, shadows));
            }
            _ => self.b.push(StmtKind::Zero(at)),
        }
    }

    fn slot(&mut self) -> Address {
        self.b.local("shadow", Type::I32)
    }

    fn store_shadows(&mut self, slots: &[Address], values: &[Value]) {
        for (slot, &value) in slots.iter().zip(values) {
            self.b.store_one(slot, self.rules.of(value));
        }
    }

    fn load_shadows(&mut self, slots: &[Address], vars: &[Var]) {
        for (slot, &var) in slots.iter().zip(vars) {
            self.rules.set(var, self.b.load_one(slot, Type::I32));
        }
    }

    /// Joins `shadow` into the one at `at`.
    fn join(&mut self, at: &Address, shadow: Value) {
        let earlier = self.b.load_one(at, Type::I32);
        let all = self.b.binary(MaxU, earlier, shadow);
        self.b.store_one(at, all);
    }

    fn shadow_scope(&mut self, scope: &Scope) {
        let slots = Vec::from_iter(scope.results.iter().map(|_| self.slot()));
        self.rules.results.insert(scope.label, slots.clone());
        if let Some(meeting) = self.rules.quiet.meetings.remove(&scope.label) {
            let stores = meeting.stores.iter().map(|it| &it.position);
            let positions = meeting.results.iter().chain(stores).chain([&END]);
            let decided = Decided {
                label: scope.label,
                conditions: positions.map(|&it| (it, self.slot())).collect(),
                meeting,
            };
            self.rules.decided.push(decided);
        }
        if let ScopeKind::If(condition, ..) = scope.kind {
            self.shadow_branch(scope.label, condition);
        }
        let results = match &scope.kind {
            ScopeKind::Loop(params, body) => {
                let (vars, first): (Vec<_>, Vec<_>) = params.iter().copied().unzip();
                let slots = Vec::from_iter(vars.iter().map(|_| self.slot()));
                self.store_shadows(&slots, &first);
                // For a loop that never repeats, which is copied without `fill`.
                self.load_shadows(&slots, &vars);
                let fill = |r: &mut Self| {
                    r.load_shadows(&slots, &vars);
                    r.inline(body);
                    if let Exit::Continue(next) = &body.exit {
                        r.store_shadows(&slots, next);
                    }
                };
                self.replace_scope(scope, &scope.results, |r| r.copy_loop(scope, body, fill))
            }
            _ => self.copy_scope(scope, &scope.results),
        };
        self.define(&scope.results, &results);
        if let Some(decided) = self.rules.decided.pop_if(|it| it.label == scope.label) {
            self.meet(&decided, &slots);
        }
        self.load_shadows(&slots, &scope.results);
    }

    /// A quiet branch is a way to choose values, as `select` is.
    fn shadow_branch(&mut self, label: Label, condition: Value) {
        let Some(&(scope, from)) = self.rules.quiet.branches.get(&label) else {
            return self.watch(Use::Branch, [condition]);
        };
        let shadow = self.rules.of(condition);
        if let Some(decided) = self.rules.decided.iter().rfind(|it| it.label == scope)
            && shadow != CLEAN
        {
            let later = Vec::from_iter(decided.conditions.range(from..).map(|it| it.1.clone()));
            later.iter().for_each(|at| self.join(at, shadow));
        }
    }

    /// Joins the conditions into what they decided. A store counts whether or not it was made.
    fn meet(&mut self, decided: &Decided, results: &[Address]) {
        for (slot, position) in results.iter().zip(&decided.meeting.results) {
            let shadow = self.b.load_one(&decided.conditions[position], Type::I32);
            self.join(slot, shadow);
        }
        for store in &decided.meeting.stores {
            let mut shadow = self
                .b
                .load_one(&decided.conditions[&store.position], Type::I32);
            let mut at = Address {
                offset: store.address.offset,
                ..Address::start_of(self.rules.memories[&store.address.memory])
            };
            // An index may be out of range where the store was not made.
            for index in &store.address.indexes {
                let (value, bound) = (self.value(index.value), index.bound.unwrap_or(1));
                let in_range = self.b.binary(LtU, value, Value::int(bound));
                shadow = self.b.select(in_range, shadow, CLEAN);
                let value = self.b.select(in_range, value, Value::int(0));
                at.push(Index::new(value, index.stride, index.bound));
            }
            (0..store.words).for_each(|word| self.join(&at.after(word * WORD), shadow));
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::passes::testing::{after, assert_pass};

    #[test]
    fn a_shadow_follows_the_arm_that_is_chosen() {
        let body = "data[lane] = select(n, subgroupShuffleUp(lane, 1u), lane > 0u);";
        assert_pass!(after("lower", body), |it| super::run(it, false));
    }
}
