//! Gives each access in a gang the cheapest pattern that the uniformity of its indexes allows.
//!
//! Memory safety rests on the bounds checks, on layout, and on the analysis: an index that it calls
//! uniform or linear is checked and used through its first lane and its step. A wrong uniformity can
//! therefore be an access out of bounds.

use super::{ALL_LANES, Vectoriser};
use crate::ir::{Address, AtomicOp, Binary, InRange, Index, Input, Pattern, Rewriter, Space, Stmt};
use crate::ir::{StmtKind, Type, Unary, Uniformity, Value, VectorAccess, WORD};
use crate::limits::MAX_LANES;

/// The most words from lane to lane that still count as strided. No lane's offset overflows.
const MAX_SPACING: u32 = 1 << 16;
/// The longest private array that is cheaper to go through whole than to gather from.
const MAX_SELECTED: u32 = 8;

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
                let address = self.vector_address(old, self.pattern(old, ty), ty, ALL_LANES);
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
                let address = self.vector_address(old, None, ty, mask);
                vec![self.b.atomic(*op, ty, address, values)]
            }
            _ => {
                let mask = self.mask();
                let address = self.vector_address(old, Some(Pattern::Contiguous), ty, mask);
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
        let pattern = self.pattern(old, types[0]);
        // The others stay in range whatever the mask.
        let mask = match pattern {
            None | Some(Pattern::Strided(..) | Pattern::Likely(..)) => self.mask(),
            Some(_) => ALL_LANES,
        };
        let address = self.vector_address(old, pattern, types[0], mask);
        self.b.load(address, types)
    }

    fn store(&mut self, old: &Address, values: &[Value]) -> Vec<Value> {
        let (ty, values, mask) = (values[0].ty(), self.vectors(values), self.mask());
        let address = self.vector_address(old, self.pattern(old, ty), ty, mask);
        self.b.add(StmtKind::Store(address, values))
    }

    pub(super) fn is_cheap_to_load(&self, address: &Address, ty: Type) -> bool {
        use Pattern::{CheckedContiguous, Contiguous, Scalar};
        matches!(
            self.pattern(address, ty),
            Some(Scalar | Contiguous | CheckedContiguous(_))
        )
    }

    fn is_uniform(&self, index: &Index) -> bool {
        self.rules.divergence.of(index.value) == Uniformity::Uniform
    }

    /// The pattern, with its old index, or `None` for a gather.
    fn pattern(&self, address: &Address, ty: Type) -> Option<Pattern> {
        let space = &self.old.memory(address.memory).space;
        let mut others = address.indexes.iter().filter(|it| !self.is_uniform(it));
        let index = match (others.next(), others.next(), space) {
            (None, _, Space::Private | Space::Carried(Uniformity::Varying)) => {
                return Some(Pattern::Contiguous);
            }
            (None, ..) => return Some(Pattern::Scalar),
            (Some(&index), None, Space::Private) => {
                return (index.bound? <= MAX_SELECTED).then_some(Pattern::Selected(index));
            }
            (Some(&index), None, _) => index,
            _ => return None,
        };
        let unit = space.size_of(ty);
        let Uniformity::Linear(step) = self.rules.divergence.of(index.value) else {
            let step = *self.rules.likely_steps.get(&index.value.var()?)?;
            return (step <= 1 && index.stride == WORD && unit == WORD)
                .then_some(Pattern::Likely(index, step));
        };
        Some(match step.checked_mul(index.stride / unit)? {
            1 if unit == WORD && index.in_range == InRange::Always => Pattern::Contiguous,
            1 => Pattern::CheckedContiguous(index),
            _ if unit != WORD => return None,
            2 | 4 => Pattern::Interleaved(index, step),
            ..=MAX_SPACING => Pattern::Strided(index, step),
            _ => return None,
        })
    }

    /// The new address for an old one and its pattern.
    fn vector_address(
        &mut self,
        old: &Address,
        pattern: Option<Pattern>,
        ty: Type,
        mut mask: Value,
    ) -> Address {
        let memory = self.old.memory(old.memory);
        let is_own = memory.space.is_per_invocation();
        // The first lane's index serves for a contiguous access.
        let (scalar, others): (Vec<Index>, Vec<Index>) = (old.indexes.iter())
            .partition(|it| self.is_uniform(it) || pattern == Some(Pattern::Contiguous));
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
            let lanes = self.b.input(Input::SubgroupSize);
            address.indexes.push(Index {
                value: self.b.binary(Binary::DivU, first, lanes),
                stride: memory.size,
                bound: Some(self.old.invocations().next_multiple_of(MAX_LANES)),
                in_range: InRange::Always,
            });
        }
        let with = |index: Index, value| Index { value, ..index };
        let pattern = match pattern {
            Some(Pattern::CheckedContiguous(it)) => {
                Pattern::CheckedContiguous(with(it, self.value(it.value)))
            }
            Some(Pattern::Interleaved(it, step)) => {
                Pattern::Interleaved(with(it, self.value(it.value)), step)
            }
            Some(Pattern::Strided(it, step)) => {
                mask = self.in_range(mask, old, it);
                Pattern::Strided(with(it, self.value(it.value)), step)
            }
            Some(Pattern::Likely(it, step)) => {
                Pattern::Likely(with(it, self.vector(it.value)), step)
            }
            Some(Pattern::Selected(it)) => Pattern::Selected(with(it, self.vector(it.value))),
            Some(pattern) => pattern,
            None => {
                let mut offsets = Value::int(0);
                for index in others {
                    let stride = Value::int(index.stride / memory.space.size_of(ty));
                    let value = self.vector(index.value);
                    let offset = self.b.binary(Binary::Mul, value, stride);
                    offsets = self.b.binary(Binary::Add, offsets, offset);
                    mask = self.in_range(mask, old, index);
                }
                if is_own {
                    let [lanes, lane] =
                        [Input::SubgroupSize, Input::Lane].map(|it| self.b.input(it));
                    let vectors = self.b.binary(Binary::Mul, offsets, lanes);
                    offsets = self.b.binary(Binary::Add, vectors, lane);
                }
                Pattern::Gather(offsets)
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
