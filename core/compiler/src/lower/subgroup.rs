//! WGSL's subgroup built-ins, in terms of [`SubgroupOp`].

use naga::SubgroupOperation as Wgsl;
use naga::{BuiltIn, CollectiveOperation, Direction, Expression, GatherMode, Handle, ScalarKind};

use super::arithmetic::by_kind;
use super::{Frame, Lowering, Result};
use crate::Capability;
use crate::ir::Binary::{self, Add, And, Or, ShrU, Sub, Xor};
use crate::ir::{Input, Op, StmtKind, SubgroupOp, Type, Unary, Value};

impl<'a> Lowering<'a> {
    pub(super) fn subgroup(&mut self, op: SubgroupOp, operands: &[Value]) -> Value {
        self.layouts.requires.insert(Capability::Subgroups);
        let bits = |&value| self.b.reinterpret(value, Type::I32);
        let operands = operands.iter().map(bits).collect();
        let result = self.b.var(Type::I32);
        self.b.push(StmtKind::Subgroup(result, op, operands));
        result.into()
    }

    /// One of the four subgroup arguments of an entry point.
    pub(super) fn subgroup_input(&mut self, input: BuiltIn, invocations: u32) -> Value {
        self.layouts.requires.insert(Capability::Subgroups);
        let b = &mut self.b;
        let [size, index] = [Input::SubgroupSize, Input::LocalIndex].map(|it| b.op(Op::Input(it)));
        let last = b.binary(Sub, size, Value::int(1));
        let shift = b.unary(Unary::CountOnes, last);
        match input {
            BuiltIn::SubgroupInvocationId => b.binary(And, index, last),
            BuiltIn::SubgroupId => b.binary(ShrU, index, shift),
            BuiltIn::NumSubgroups => {
                let rounded_up = b.binary(Add, last, Value::int(invocations));
                b.binary(ShrU, rounded_up, shift)
            }
            _ => size,
        }
    }

    pub(super) fn ballot(&mut self, predicate: Value) -> Value {
        self.subgroup(SubgroupOp::Ballot, &[predicate])
    }

    pub(super) fn gather(
        &mut self,
        f: &mut Frame<'a>,
        mode: GatherMode,
        argument: Handle<Expression>,
    ) -> Result<Vec<Value>> {
        // A shuffle ignores the bits of this that number the subgroup.
        let own = self.b.op(Op::Input(Input::LocalIndex));
        let (op, from, by) = match mode {
            GatherMode::BroadcastFirst => {
                let active = self.ballot(Value::bool(true));
                let reversed = self.b.unary(Unary::ReverseBits, active);
                (
                    Or,
                    self.b.unary(Unary::LeadingZeros, reversed),
                    Value::int(0),
                )
            }
            GatherMode::Broadcast(lane) | GatherMode::Shuffle(lane) => {
                (Or, self.scalar(f, lane)?, Value::int(0))
            }
            GatherMode::ShuffleDown(by) => (Add, own, self.scalar(f, by)?),
            GatherMode::ShuffleUp(by) => (Sub, own, self.scalar(f, by)?),
            GatherMode::ShuffleXor(by) => (Xor, own, self.scalar(f, by)?),
            GatherMode::QuadBroadcast(lane) => (
                Or,
                self.b.binary(And, own, Value::int(!3)),
                self.scalar(f, lane)?,
            ),
            GatherMode::QuadSwap(Direction::X) => (Xor, own, Value::int(1)),
            GatherMode::QuadSwap(Direction::Y) => (Xor, own, Value::int(2)),
            GatherMode::QuadSwap(Direction::Diagonal) => (Xor, own, Value::int(3)),
        };
        let (lane, scalars) = (self.b.binary(op, from, by), self.scalars(f, argument)?);
        let shuffle = |&value: &Value| match value.ty() {
            Type::Bool => {
                let word = self.b.convert(value, ScalarKind::Bool, ScalarKind::Uint);
                let word = self.subgroup(SubgroupOp::Shuffle, &[word, lane]);
                self.b.convert(word, ScalarKind::Uint, ScalarKind::Bool)
            }
            ty => {
                let word = self.subgroup(SubgroupOp::Shuffle, &[value, lane]);
                self.b.reinterpret(word, ty)
            }
        };
        Ok(scalars.iter().map(shuffle).collect())
    }

    /// A reduction or a scan of one scalar.
    pub(super) fn collect(
        &mut self,
        op: Wgsl,
        extent: CollectiveOperation,
        kind: ScalarKind,
        value: Value,
    ) -> Value {
        use Binary::{Eq, FAdd, FMax, FMin, FMul, MaxS, MaxU, MinS, MinU, Mul, Ne};
        let op = match op {
            Wgsl::All => {
                let dissents = self.b.unary(Unary::Not, value);
                let noes = self.ballot(dissents);
                return self.b.binary(Eq, noes, Value::int(0));
            }
            Wgsl::Any => {
                let ayes = self.ballot(value);
                return self.b.binary(Ne, ayes, Value::int(0));
            }
            Wgsl::Add => by_kind(kind, [FAdd, Add, Add]),
            Wgsl::Mul => by_kind(kind, [FMul, Mul, Mul]),
            Wgsl::Min => by_kind(kind, [FMin, MinS, MinU]),
            Wgsl::Max => by_kind(kind, [FMax, MaxS, MaxU]),
            Wgsl::And => And,
            Wgsl::Or => Or,
            Wgsl::Xor => Xor,
        };
        let others = match extent {
            CollectiveOperation::Reduce => self.subgroup(SubgroupOp::Reduce(op), &[value]),
            _ => self.subgroup(SubgroupOp::Scan(op), &[value]),
        };
        let others = self.b.reinterpret(others, value.ty());
        match extent {
            CollectiveOperation::InclusiveScan => self.b.binary(op, others, value),
            _ => others,
        }
    }
}
