//! WGSL's subgroup built-ins, in terms of [`SubgroupOp`].

use naga::SubgroupOperation as Wgsl;
use naga::{BuiltIn, CollectiveOperation, Direction, Expression, GatherMode, Handle, ScalarKind};

use super::arithmetic::by_kind;
use super::{Frame, Lowering, Result};
use crate::interface::Capability;
use crate::ir::Binary::{self, Add, And, Or, ShrU, Sub, Xor};
use crate::ir::{Input, SubgroupOp, TILE_LANES, Type, Unary, Value};

impl<'a> Lowering<'a> {
    pub(super) fn subgroup(&mut self, op: SubgroupOp, operands: &[Value]) -> Value {
        self.layouts.requires.insert(Capability::Subgroups);
        self.b.subgroup(op, operands, None)
    }

    /// One of the four subgroup arguments of an entry point.
    pub(super) fn subgroup_input(&mut self, input: BuiltIn, invocations: u32) -> Value {
        self.layouts.requires.insert(Capability::Subgroups);
        let b = &mut self.b;
        let size = match self.has_tiles {
            true => Value::int(TILE_LANES),
            false => b.input(Input::SubgroupSize),
        };
        let index = b.input(Input::LocalIndex);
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
        let own = self.b.input(Input::LocalIndex);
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
                (Or, self.index(f, lane)?, Value::int(0))
            }
            GatherMode::ShuffleDown(by) => (Add, own, self.index(f, by)?),
            GatherMode::ShuffleUp(by) => (Sub, own, self.index(f, by)?),
            GatherMode::ShuffleXor(by) => (Xor, own, self.index(f, by)?),
            GatherMode::QuadBroadcast(lane) => (
                Or,
                self.b.binary(And, own, Value::int(!3)),
                self.index(f, lane)?,
            ),
            GatherMode::QuadSwap(Direction::X) => (Xor, own, Value::int(1)),
            GatherMode::QuadSwap(Direction::Y) => (Xor, own, Value::int(2)),
            GatherMode::QuadSwap(Direction::Diagonal) => (Xor, own, Value::int(3)),
        };
        let (lane, scalars) = (self.b.binary(op, from, by), self.scalars(f, argument)?);
        let shuffle = |&value: &Value| self.subgroup(SubgroupOp::Shuffle, &[value, lane]);
        Ok(scalars.iter().map(shuffle).collect())
    }

    /// A reduction or a scan of one scalar.
    pub(super) fn collective(
        &mut self,
        op: Wgsl,
        extent: CollectiveOperation,
        kind: ScalarKind,
        value: Value,
    ) -> Value {
        use Binary::{Eq, FAdd, FMax, FMin, FMul, MaxS, MaxU, MinS, MinU, Mul, Ne};
        let op = match op {
            Wgsl::All => {
                let is_false = self.b.unary(Unary::Not, value);
                let lanes = self.ballot(is_false);
                return self.b.binary(Eq, lanes, Value::int(0));
            }
            Wgsl::Any => {
                let lanes = self.ballot(value);
                return self.b.binary(Ne, lanes, Value::int(0));
            }
            Wgsl::Add => by_kind(kind, [FAdd, Add, Add]),
            Wgsl::Mul => by_kind(kind, [FMul, Mul, Mul]),
            Wgsl::Min => by_kind(kind, [FMin, MinS, MinU]),
            Wgsl::Max => by_kind(kind, [FMax, MaxS, MaxU]),
            Wgsl::And => And,
            Wgsl::Or => Or,
            Wgsl::Xor => Xor,
        };
        // A sum of `f16` is rounded only once.
        let ty = value.ty();
        let value = match ty {
            Type::F16 => self.b.resize_float(value, Type::F32),
            _ => value,
        };
        let mut result = match extent {
            CollectiveOperation::Reduce => self.subgroup(SubgroupOp::Reduce(op), &[value]),
            _ => self.subgroup(SubgroupOp::Scan(op), &[value]),
        };
        if extent == CollectiveOperation::InclusiveScan {
            result = self.b.binary(op, result, value);
        }
        self.b.resize_float(result, ty)
    }
}
