//! Gives each access in a gang the cheapest pattern that the uniformity of its indexes allows.
//!
//! Memory safety rests on the bounds checks, on layout, and on the analysis: an index that it calls
//! uniform or linear is checked and used through its first lane and its step. A wrong uniformity can
//! therefore be an access out of bounds.

use super::{ALL_LANES, Vectoriser};
use crate::analysis::Lanes;
use crate::ir::Pattern::{self, *};
use crate::ir::{Address, AtomicOp, Binary, InRange, Index, Input, Rewriter, Space, Stmt};
use crate::ir::{StmtKind, Type, Unary, Uniformity, Value, Var, VectorAccess, WORD};

/// The most words from lane to lane that still count as strided. No lane's offset overflows.
const MAX_SPACING: u32 = 1 << 16;
/// The longest private array that is cheaper to go through whole than to gather from.
const MAX_SELECTED: u32 = 8;
/// In place of a gather's offsets, until they are built.
const UNKNOWN: Value = Value::int(0);

impl Rewriter<'_, Vectoriser> {
    /// Adds a load, a store, an atomic or a `zero`.
    pub(super) fn access(&mut self, stmt: &Stmt) {
        let Some(old) = stmt.address() else {
            return self.copy(stmt);
        };
        let (ty, space) = (
            stmt.accessed_type().unwrap_or(Type::I32),
            &self.old.memory(old.memory).space,
        );
        // One thread runs a whole workgroup, so there an atomic load or store is a plain one.
        let is_plain = *space == Space::Workgroup && ty == Type::I32;
        let results = match (&stmt.kind, space) {
            (StmtKind::Store(_, values), Space::CarriedByWorkgroup) => {
                let values = values.iter().map(|&it| self.first_lane(it)).collect();
                self.b.add(StmtKind::Store(old.clone(), values))
            }
            // If a barrier is reached, every lane ran the definitions that lead to it.
            (StmtKind::Store(_, values), Space::Carried(uniformity)) => {
                let values = match uniformity {
                    Uniformity::Varying => self.vectors(values),
                    _ => values.iter().map(|&it| self.first_lane(it)).collect(),
                };
                let address =
                    self.vector_address(old, self.pattern(old, ty, 1, true), ty, ALL_LANES);
                self.b.add(StmtKind::Store(address, values))
            }
            (StmtKind::Load(vars, _), _) => {
                self.load(old, &Vec::from_iter(vars.iter().map(|it| it.ty)))
            }
            (StmtKind::Atomic(_, AtomicOp::Load, ..), _) if is_plain => self.load(old, &[ty]),
            (StmtKind::Store(_, values), _) => self.store(old, values),
            (StmtKind::Atomic(_, AtomicOp::Store, _, values), _) if is_plain => {
                self.store(old, values)
            }
            (StmtKind::Atomic(_, op, _, values), _) => {
                let (values, mask) = (self.vectors(values), self.mask());
                let pattern = if self.rules.shape.lanes == Lanes::Alone {
                    Scalar
                } else {
                    Gather(UNKNOWN)
                };
                let address = self.vector_address(old, pattern, ty, mask);
                vec![self.b.atomic(*op, ty, address, values)]
            }
            _ => {
                let mask = self.mask();
                let address = self.vector_address(old, Contiguous, ty, mask);
                self.b.add(StmtKind::Zero(address))
            }
        };
        self.define(stmt.results(), &results);
    }

    fn first_lane(&mut self, old: Value) -> Value {
        match self.rules.divergence.is_varying(old) {
            true => self.b.unary(Unary::FirstLane, self.value(old)),
            false => self.value(old),
        }
    }

    fn load(&mut self, old: &Address, types: &[Type]) -> Vec<Value> {
        let pattern = self.pattern(old, types[0], types.len(), false);
        // These stay in range whatever the mask.
        let mask = match pattern {
            Scalar | Contiguous | CheckedContiguous(_) | Selected(_) => ALL_LANES,
            _ => self.mask(),
        };
        let address = self.vector_address(old, pattern, types[0], mask);
        self.b.load(address, types)
    }

    fn store(&mut self, old: &Address, values: &[Value]) -> Vec<Value> {
        let (ty, values, mask) = (values[0].ty(), self.vectors(values), self.mask());
        let address = self.vector_address(old, self.pattern(old, ty, values.len(), true), ty, mask);
        self.b.add(StmtKind::Store(address, values))
    }

    pub(super) fn is_cheap_to_load(&self, address: &Address, vars: &[Var]) -> bool {
        matches!(
            self.pattern(address, vars[0].ty, vars.len(), false),
            Scalar | Contiguous | CheckedContiguous(_)
        )
    }

    fn is_uniform(&self, index: &Index) -> bool {
        self.rules.divergence.of(index.value) == Uniformity::Uniform
    }

    /// The pattern for `count` scalars, with its old index.
    fn pattern(&self, address: &Address, ty: Type, count: usize, stores: bool) -> Pattern {
        let memory = self.old.memory(address.memory);
        let is_row = count > 1 && (stores || count != 3) && !memory.space.is_per_invocation();
        let general = if is_row {
            Rows(UNKNOWN)
        } else {
            Gather(UNKNOWN)
        };
        let mut others = address.indexes.iter().filter(|it| !self.is_uniform(it));
        let index = match (others.next(), others.next(), &memory.space) {
            _ if self.rules.shape.lanes == Lanes::Alone => return Scalar,
            (None, _, Space::Private | Space::Carried(Uniformity::Varying)) => return Contiguous,
            (None, ..) => return Scalar,
            (Some(&index), None, Space::Private) if index.bound <= Some(MAX_SELECTED) => {
                return Selected(index);
            }
            (Some(&index), None, space) if *space != Space::Private => index,
            _ => return general,
        };
        let (unit, count) = (memory.space.size_of(ty), count as u32);
        let Uniformity::Linear(step) = self.rules.divergence.of(index.value) else {
            return match index
                .value
                .var()
                .and_then(|it| self.rules.likely_steps.get(&it))
            {
                Some(&step @ ..=1) if (index.stride, unit, count) == (WORD, WORD, 1) => {
                    Likely(index, step)
                }
                _ => general,
            };
        };
        // An active lane is in range, so the idle ones are at worst in the scratch's margin.
        let may_overhang = memory.space == Space::Workgroup
            && index.in_range == InRange::WhenReached
            && !self.rules.is_speculating;
        // Whole vectors would pass the end after a row that runs on from the middle of an element.
        let is_within = index.stride == WORD || address.end(count * WORD) <= memory.reach();
        match (step.saturating_mul(index.stride / unit), count) {
            (1, 1) if unit == WORD && (index.in_range == InRange::Always || may_overhang) => {
                Contiguous
            }
            (1, 1) => CheckedContiguous(index),
            _ if unit != WORD => general,
            (spacing @ (2 | 4), _)
                if is_within && (count == spacing || (count < spacing && !stores)) =>
            {
                Interleaved(index, step)
            }
            (..=MAX_SPACING, _) if is_row || count == 1 => Strided(index, step),
            _ => general,
        }
    }

    /// The new address for an old one and its pattern.
    fn vector_address(
        &mut self,
        old: &Address,
        pattern: Pattern,
        ty: Type,
        mut mask: Value,
    ) -> Address {
        let memory = self.old.memory(old.memory);
        let is_own = memory.space.is_per_invocation();
        // The first lane's index serves for a contiguous access.
        let (scalar, others): (Vec<Index>, Vec<Index>) =
            (old.indexes.iter()).partition(|it| self.is_uniform(it) || pattern == Contiguous);
        let mut address = Address {
            indexes: scalar,
            ..old.clone()
        };
        for index in &mut address.indexes {
            index.value = self.value(index.value);
            // With no active lane, nothing vouches for it.
            if self.rules.is_speculating && index.in_range == InRange::WhenReached {
                index.in_range = InRange::Unknown;
            }
        }
        if let (true, Some((first, _))) = (memory.per_gang, self.rules.gang.clone()) {
            let lanes = self.gang_size();
            address.indexes.push(Index {
                value: self.b.binary(Binary::DivU, first, lanes),
                stride: memory.size,
                bound: Some(self.rules.shape.lanes_for(self.old)),
                in_range: InRange::Always,
            });
        }
        let with = |index: Index, value| Index { value, ..index };
        let pattern = match pattern {
            CheckedContiguous(it) => CheckedContiguous(with(it, self.value(it.value))),
            Interleaved(it, step) => Interleaved(with(it, self.value(it.value)), step),
            Strided(it, step) => {
                mask = self.in_range(mask, old, it);
                Strided(with(it, self.value(it.value)), step)
            }
            Likely(it, step) => Likely(with(it, self.vector(it.value)), step),
            Selected(it) => Selected(with(it, self.vector(it.value))),
            Scalar | Contiguous => pattern,
            Gather(_) | Rows(_) => {
                let mut offsets = Value::int(0);
                for index in others {
                    let stride = Value::int(index.stride / memory.space.size_of(ty));
                    let value = self.vector(index.value);
                    let offset = self.b.binary(Binary::Mul, value, stride);
                    offsets = self.b.binary(Binary::Add, offsets, offset);
                    mask = self.in_range(mask, old, index);
                }
                if is_own {
                    let (lanes, lane) = (self.gang_size(), self.b.input(Input::Lane));
                    let vectors = self.b.binary(Binary::Mul, offsets, lanes);
                    offsets = self.b.binary(Binary::Add, vectors, lane);
                }
                if matches!(pattern, Rows(_)) {
                    Rows(offsets)
                } else {
                    Gather(offsets)
                }
            }
        };
        address.vector = Some(Box::new(VectorAccess { mask, pattern }));
        address
    }

    /// The lanes of `mask` whose old `index` is in range.
    fn in_range(&mut self, mask: Value, address: &Address, index: Index) -> Value {
        if index.in_range != InRange::Unknown {
            return mask;
        }
        let bound = match index.bound {
            Some(bound) => Value::int(bound),
            None => self.b.input(Input::ArrayLength(address.memory)),
        };
        let value = self.vector(index.value);
        let is_below = self.b.binary(Binary::LtU, value, bound);
        self.b.binary(Binary::And, mask, is_below)
    }
}
