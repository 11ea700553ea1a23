//! WGSL's subgroup built-ins, in terms of [`SubgroupOp`].

use naga::SubgroupOperation as Wgsl;
use naga::{BuiltIn, CollectiveOperation, Direction, Expression, GatherMode, Handle, ScalarKind};

use super::arithmetic::by_kind;
use super::{Frame, Lowering, Result};
use crate::interface::Capability;
use crate::ir::Binary::{self, Add, And, LeU, LtU, Or, ShrU, Sub, Xor};
use crate::ir::{BALLOT_WORDS, Builder, Input, SubgroupOp, TILE_LANES, Type, Unary, Value};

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

    pub(super) fn ballot(&mut self, predicate: Value) -> [Value; BALLOT_WORDS as usize] {
        std::array::from_fn(|word| match word as u32 {
            0 => self.subgroup(SubgroupOp::Ballot, &[predicate]),
            word => self.subgroup(SubgroupOp::Ballot, &[predicate, Value::int(word)]),
        })
    }

    /// A word that is zero unless `predicate` holds in some lane.
    fn any_lane(&mut self, predicate: Value) -> Value {
        let [low, rest @ ..] = self.ballot(predicate);
        (rest.into_iter()).fold(low, |all, word| self.b.binary(Or, all, word))
    }

    /// The lowest lane that takes part. What concerns the later words folds away if they are zero.
    fn first_lane(&mut self) -> Value {
        let [mut earlier, rest @ ..] = self.ballot(Value::bool(true));
        let (b, zero) = (&mut self.b, Value::int(0));
        let lowest_bit = |b: &mut Builder, word| {
            let reversed = b.unary(Unary::ReverseBits, word);
            b.unary(Unary::LeadingZeros, reversed)
        };
        let mut first = lowest_bit(b, earlier);
        for (word, at) in rest.into_iter().zip(1..) {
            let none_so_far = b.binary(Binary::Eq, earlier, zero);
            let some_here = b.binary(Binary::Ne, word, zero);
            let is_here = b.binary(And, none_so_far, some_here);
            let bit = lowest_bit(b, word);
            let lane = b.binary(Add, bit, Value::int(at * u32::BITS));
            first = b.select(is_here, lane, first);
            earlier = b.binary(Or, earlier, word);
        }
        first
    }

    pub(super) fn gather(
        &mut self,
        f: &mut Frame<'a>,
        mode: GatherMode,
        argument: Handle<Expression>,
    ) -> Result<Vec<Value>> {
        // A shuffle ignores the bits of this that number the subgroup.
        let (own, zero) = (self.b.input(Input::LocalIndex), Value::int(0));
        let (op, from, by) = match mode {
            GatherMode::BroadcastFirst => (Or, self.first_lane(), zero),
            GatherMode::Broadcast(lane) | GatherMode::Shuffle(lane) => {
                (Or, zero, self.index(f, lane)?)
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
        let in_range = self.is_in_range(mode, by);
        let shuffle = |&value: &Value| {
            let operands = Vec::from_iter([value, lane].into_iter().chain(in_range));
            self.subgroup(SubgroupOp::Shuffle, &operands)
        };
        Ok(scalars.iter().map(shuffle).collect())
    }

    /// Whether a read with the argument `by` stays within its subgroup or its quad. `None` is for
    /// one that always finds a lane that takes part.
    fn is_in_range(&mut self, mode: GatherMode, by: Value) -> Option<Value> {
        let b = &mut self.b;
        let [size, index] = [Input::SubgroupSize, Input::LocalIndex].map(|it| b.input(it));
        let last = b.binary(Sub, size, Value::int(1));
        let own = b.binary(And, index, last);
        Some(match mode {
            GatherMode::BroadcastFirst => return None,
            GatherMode::ShuffleUp(_) => b.binary(LeU, by, own),
            GatherMode::ShuffleDown(_) => {
                let above = b.binary(Sub, last, own);
                b.binary(LeU, by, above)
            }
            GatherMode::QuadBroadcast(_) | GatherMode::QuadSwap(_) => {
                b.binary(LtU, by, Value::int(4))
            }
            GatherMode::Broadcast(_) | GatherMode::Shuffle(_) | GatherMode::ShuffleXor(_) => {
                b.binary(LtU, by, size)
            }
        })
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
                let lanes = self.any_lane(is_false);
                return self.b.binary(Eq, lanes, Value::int(0));
            }
            Wgsl::Any => {
                let lanes = self.any_lane(value);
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
