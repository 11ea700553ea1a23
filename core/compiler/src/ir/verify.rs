//! Checks the rules that every pass must keep, and that code generators rely on.

use super::{Address, AtomicOp, Binary, Block, Convert, Each, Exit, Label, Op, Program, Scope};
use super::{InRange, Pattern};
use super::{ScopeKind, Space, Stmt, StmtKind, SubgroupOp, Type, Unary, Value, Var};

/// A broken rule of the IR, which is a bug in the compiler.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct InvalidIr(String);

type Result = std::result::Result<(), InvalidIr>;

macro_rules! ensure {
    ($condition:expr, $($message:tt)*) => {
        let holds: bool = $condition;
        if !holds {
            return Err(InvalidIr(format!($($message)*)));
        }
    };
}

impl Program {
    /// Checks definitions, types, control flow and addresses.
    pub fn verify(&self) -> Result {
        let mut verifier = Verifier {
            program: self,
            vars: vec![State::Undefined; self.vars as usize],
            visible: Vec::new(),
            breaks: vec![None; self.labels as usize],
            enclosing: Vec::new(),
        };
        verifier.block(&self.body, None)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Undefined,
    Visible(Type),
    OutOfScope,
}

struct Verifier<'a> {
    program: &'a Program,
    vars: Vec<State>,
    /// The visible variables, in the order of their definitions.
    visible: Vec<Var>,
    /// For each scope that has been entered, how many breaks to it have been seen.
    breaks: Vec<Option<usize>>,
    enclosing: Vec<&'a Scope>,
}

fn passes(values: &[Value], receivers: impl Iterator<Item = Var>) -> bool {
    values
        .iter()
        .map(|it| it.ty())
        .eq(receivers.map(|it| it.ty))
}

impl<'a> Verifier<'a> {
    fn define(&mut self, var: Var) -> Result {
        let state = self.vars.get(var.id as usize);
        ensure!(
            state == Some(&State::Undefined),
            "v{} is defined twice, or is not counted",
            var.id
        );
        self.vars[var.id as usize] = State::Visible(var.ty);
        self.visible.push(var);
        Ok(())
    }

    fn uses(&self, values: &[Value]) -> Result {
        for &value in values {
            let is_valid = match value {
                Value::Var(var) => self.vars.get(var.id as usize) == Some(&State::Visible(var.ty)),
                Value::Const(ty, bits) => bits <= ty.all_ones(),
            };
            ensure!(is_valid, "{value} is not a visible {}", value.ty());
        }
        Ok(())
    }

    /// `params` are those of the loop whose body this is.
    fn block(&mut self, block: &'a Block, params: Option<&[(Var, Value)]>) -> Result {
        let mark = self.visible.len();
        for &(param, _) in params.unwrap_or_default() {
            self.define(param)?;
        }
        let mut is_reachable = true;
        for stmt in &block.stmts {
            ensure!(is_reachable, "a statement follows a scope that never ends");
            self.stmt(stmt)?;
            is_reachable = stmt.scope().is_none_or(|scope| {
                matches!(scope.kind, ScopeKind::Each(..))
                    || self.breaks[scope.label.0 as usize] != Some(0)
            });
        }
        self.uses(block.exit.operands())?;
        match &block.exit {
            Exit::Break(label, values) => self.leave(*label, values)?,
            Exit::Continue(values) => {
                let fits = params.is_some_and(|it| passes(values, it.iter().map(|it| it.0)));
                ensure!(
                    fits,
                    "a continue does not match the loop whose body it ends"
                );
            }
            Exit::Unreachable => {
                ensure!(!is_reachable, "control reaches a block's unreachable end");
            }
        }
        for var in self.visible.drain(mark..) {
            self.vars[var.id as usize] = State::OutOfScope;
        }
        Ok(())
    }

    fn leave(&mut self, label: Label, values: &[Value]) -> Result {
        let stops = |it: &&&Scope| it.label == label || matches!(it.kind, ScopeKind::Each(..));
        let target = self.enclosing.iter().rfind(stops);
        let (found, results) = target.map_or((Label::ROOT, &[][..]), |it| (it.label, &it.results));
        ensure!(found == label, "a break cannot reach L{}", label.0);
        ensure!(
            passes(values, results.iter().copied()),
            "a break does not match the results of L{}",
            label.0
        );
        if let Some(breaks) = &mut self.breaks[label.0 as usize] {
            *breaks += 1;
        }
        Ok(())
    }

    fn stmt(&mut self, stmt: &'a Stmt) -> Result {
        self.uses(&stmt.operands())?;
        let types = |values: &[Value]| Vec::from_iter(values.iter().map(|it| it.ty()));
        match &stmt.kind {
            StmtKind::Let(var, op) => {
                ensure!(
                    var.ty == op.ty() && is_well_typed(*op),
                    "v{} = {op} has the wrong types",
                    var.id
                );
            }
            StmtKind::Load(vars, address) => {
                self.access(address, &Vec::from_iter(vars.iter().map(|it| it.ty)), false)?;
            }
            StmtKind::Store(address, values) => self.access(address, &types(values), true)?,
            StmtKind::Atomic(old, op, address, values) => {
                let count = match op {
                    AtomicOp::Load => 0,
                    AtomicOp::CompareExchange => 2,
                    _ => 1,
                };
                let fits =
                    matches!(old.ty, Type::I32 | Type::I64) && types(values) == vec![old.ty; count];
                ensure!(fits, "the atomic at {address} has the wrong types");
                self.access(address, &[old.ty], *op != AtomicOp::Load)?;
            }
            StmtKind::Subgroup(result, op, values, _) => {
                let (wanted, optional) = match op {
                    SubgroupOp::Ballot => (vec![Type::Bool], Some(Type::I32)),
                    SubgroupOp::Shuffle => (vec![result.ty, Type::I32], Some(Type::Bool)),
                    SubgroupOp::Reduce(_) | SubgroupOp::Scan(_) => (vec![result.ty], None),
                    SubgroupOp::Barrier => (Vec::new(), None),
                };
                let found = types(values);
                let rest = found.strip_prefix(&wanted[..]);
                let fits = rest.is_some_and(|it| it.is_empty() || it == optional.as_slice());
                ensure!(fits, "{op:?} has the wrong types");
            }
            StmtKind::Tile(results, op, _, values) => {
                let fits = results.iter().map(|it| it.ty).eq(op.results());
                ensure!(
                    fits && types(values) == op.operands(),
                    "{op} has the wrong types"
                );
            }
            StmtKind::Zero(address) => self.access(address, &[Type::I32], true)?,
            StmtKind::Barrier { .. } => {}
            StmtKind::Scope(scope) => self.scope(scope)?,
        }
        stmt.results().iter().try_for_each(|&var| self.define(var))
    }

    fn access(&self, address: &Address, types: &[Type], writes: bool) -> Result {
        let Some(memory) = self.program.memories.get(address.memory.0 as usize) else {
            return Err(InvalidIr(format!("{address} names no memory")));
        };
        let is_vector =
            matches!(types.len(), 1..=4) && types.iter().all(|it| it.width() == types[0].width());
        ensure!(
            is_vector,
            "{address} is not accessed as one to four scalars of one width"
        );
        ensure!(
            !(writes && memory.space.is_read_only()),
            "{address} is read-only"
        );
        // A row may run on into elements that a test has shown to be in range.
        let pattern = address.pattern().unwrap_or(Pattern::Scalar);
        let last = match pattern {
            Pattern::Scalar => address.indexes.last().copied(),
            _ => pattern.index(),
        };
        let is_row = last.is_some_and(|it| it.in_range == InRange::WhenReached)
            || matches!(pattern, Pattern::Rows(_));
        let unit = match memory.is_packed && is_row {
            true => 2,
            false => memory.size_of(types[0]),
        };
        let end = address.end(unit * if is_row { 1 } else { types.len() as u32 });
        let alignment = unit.min(super::WORD);
        for index in &address.indexes {
            let has_bound = index.bound.is_some() || memory.runtime_array.is_some();
            let is_valid = index.value.ty() == Type::I32 && index.stride.is_multiple_of(alignment);
            ensure!(has_bound && is_valid, "{address} has a bad index");
        }
        // After vectorisation an index also picks the gang's share of private memory.
        let is_shared_out = address.vector.is_some() && memory.per_gang;
        ensure!(
            end <= memory.size.into() || is_shared_out,
            "{address} can pass the end of its memory"
        );
        ensure!(
            address.offset.is_multiple_of(alignment),
            "{address} is not aligned"
        );
        let mask = address
            .vector
            .as_ref()
            .map_or(Type::Bool, |it| it.mask.ty());
        ensure!(mask == Type::Bool, "the mask of {address} is not a boolean");
        let is_scalar = address.indexes.is_empty() || memory.space != Space::CarriedByWorkgroup;
        ensure!(is_scalar, "{address} indexes a scalar");
        Ok(())
    }

    fn scope(&mut self, scope: &'a Scope) -> Result {
        let id = scope.label.0;
        let is_new = id > 0 && self.breaks.get(id as usize) == Some(&None);
        ensure!(is_new, "L{id} is defined twice, or is not counted");
        self.breaks[id as usize] = Some(0);
        let is_valid = match &scope.kind {
            ScopeKind::Block(_) => true,
            ScopeKind::If(condition, ..) => condition.ty() == Type::Bool,
            ScopeKind::Loop(params, _) => params.iter().all(|(var, first)| var.ty == first.ty()),
            ScopeKind::Each(Each::Invocation(count), _) if count.ty() != Type::I32 => false,
            ScopeKind::Each(..) => scope.results.is_empty(),
        };
        ensure!(is_valid, "L{id} has the wrong types");
        self.enclosing.push(scope);
        for block in scope.blocks() {
            self.block(block, scope.is_loop().then(|| scope.params()))?;
        }
        self.enclosing.pop();
        Ok(())
    }
}

fn is_well_typed(op: Op) -> bool {
    use Unary::*;
    match op {
        Op::Input(_) | Op::Unary(FirstLane, _) => true,
        Op::Unary(Not | AnyLane, a) => a.ty() == Type::Bool,
        Op::Unary(CountOnes | LeadingZeros | ReverseBits, a) => a.ty().is_integer(),
        Op::Unary(FNeg | FAbs | Floor | Ceil | Trunc | Round | Sqrt, a) => a.ty().is_float(),
        Op::Unary(_, a) => a.ty() == Type::F32,
        Op::Binary(_, a, b) if a.ty() != b.ty() => false,
        Op::Binary(Binary::And | Binary::Or | Binary::Xor, a, _) => !a.ty().is_float(),
        Op::Binary(op, a, _) if op.is_float() => a.ty().is_float(),
        Op::Binary(_, a, _) => a.ty().is_integer(),
        Op::Convert(op, to, a) => converts(op, a.ty(), to),
        Op::Fma(a, b, c) => a.ty().is_float() && a.ty() == b.ty() && a.ty() == c.ty(),
        Op::Select(test, a, b) => {
            test.ty() == Type::Bool && a.ty() == b.ty() && a.ty() != Type::Bool
        }
    }
}

fn converts(op: Convert, from: Type, to: Type) -> bool {
    let (widens, narrows) = (
        to.width() == 2 * from.width(),
        from.width() == 2 * to.width(),
    );
    let (integers, is_wide) = (
        from.is_integer() && to.is_integer(),
        from.width().min(to.width()) >= 32,
    );
    match op {
        Convert::Truncate => integers && narrows,
        Convert::ExtendS | Convert::ExtendU => integers && widens,
        Convert::FloatToFloat => from.is_float() && to.is_float() && (widens || narrows),
        Convert::SignedToFloat | Convert::UnsignedToFloat => {
            from.is_integer() && to.is_float() && is_wide
        }
        Convert::FloatToSigned | Convert::FloatToUnsigned => {
            from.is_float() && to.is_integer() && is_wide
        }
        Convert::Bitcast => from != to && from.as_integer() == to.as_integer(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::passes::testing::optimised;

    /// Breaks a valid program, whose statements are `local_index`, a load, an addition and a store.
    fn complaint(damage: impl FnOnce(&mut Block)) -> String {
        let mut program = optimised("tile[lane] += 1u;");
        program.verify().unwrap();
        damage(&mut program.body);
        program.verify().unwrap_err().to_string()
    }

    #[test]
    fn each_broken_rule_is_found() {
        let retype = |body: &mut Block| {
            if let StmtKind::Let(_, Op::Binary(op, ..)) = &mut body.stmts[2].kind {
                *op = Binary::FAdd;
            }
        };
        let shift = |body: &mut Block| body.stmts[3].kind.address_mut().unwrap().offset += 4;
        let repeat = |body: &mut Block| body.stmts.insert(0, body.stmts[0].clone());
        let exits = |exit| complaint(|body| body.exit = exit);
        for (found, wanted) in [
            (
                complaint(|body| body.stmts.swap(1, 2)),
                "is not a visible i32",
            ),
            (complaint(repeat), "is defined twice"),
            (complaint(retype), "has the wrong types"),
            (complaint(shift), "can pass the end"),
            (exits(Exit::Unreachable), "unreachable end"),
            (
                exits(Exit::Continue(Vec::new())),
                "a continue does not match",
            ),
            (exits(Exit::Break(Label(7), Vec::new())), "cannot reach L7"),
            (
                exits(Exit::Break(Label::ROOT, vec![Value::int(1)])),
                "does not match the results",
            ),
        ] {
            assert!(found.contains(wanted), "{found}");
        }
    }
}
