//! Gives each access in a gang the cheapest pattern that the uniformity of its indexes allows.
//!
//! Memory safety rests on the bounds checks, on layout, and on the analysis: an index that it calls
//! uniform or linear is checked and used through its first lane and its step. A wrong uniformity can
//! therefore be an access out of bounds. A step that is only likely is tested in every lane first.

use super::{ALL_LANES, Vectoriser};
use crate::analysis::Lanes;
use crate::ir::Pattern::{self, *};
use crate::ir::{Address, Binary, Build, InRange, Index, Input, Rewriter, Space, Stmt};
use crate::ir::{StmtKind, Type, Unary, Uniformity, Value, Var, VectorAccess, WORD};

/// The most words from lane to lane that still count as strided. No lane's offset overflows.
const MAX_SPACING: u32 = 1 << 16;
/// The longest private array that is cheaper to go through whole than to gather from.
const MAX_SELECTED: u32 = 8;
/// In place of a gather's offsets, until they are built.
pub(super) const UNKNOWN: Value = Value::int(0);

/// Whether each lane can move this many words as one row.
fn is_row(count: usize, stores: bool) -> bool {
    count > 1 && (stores || count != 3)
}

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
            (StmtKind::Store(_, values), _) => self.store(old, values),
            (StmtKind::Atomic(var, op, _, values), _) => self.atomic(*var, *op, old, values),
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

    pub(super) fn load(&mut self, old: &Address, types: &[Type]) -> Vec<Value> {
        self.by_pattern(old, types, false, |r, pattern| {
            // These stay in range whatever the mask.
            let mask = match pattern {
                Scalar | Contiguous | CheckedContiguous(_) | Selected(_) => ALL_LANES,
                Gather(_) => r.gathering_lanes(old),
                _ => r.mask(),
            };
            let address = r.vector_address(old, pattern, types[0], mask);
            r.b.load(address, types)
        })
    }

    /// Lanes that have left a loop go on gathering, with their bounds checks. The next gather then need
    /// not wait to learn from this one which lanes have left.
    fn gathering_lanes(&mut self, old: &Address) -> Value {
        let is_checked = |it: &Index| it.in_range != InRange::WhenReached || self.is_uniform(it);
        match self.rules.enclosing.last() {
            Some(scope) if scope.is_loop && old.indexes.iter().all(is_checked) => scope.entered,
            _ => self.mask(),
        }
    }

    pub(super) fn store(&mut self, old: &Address, values: &[Value]) -> Vec<Value> {
        let (values, mask) = (self.vectors(values), self.mask());
        let types = Vec::from_iter(values.iter().map(|it| it.ty()));
        self.by_pattern(old, &types, true, |r, pattern| {
            let address = r.vector_address(old, pattern, types[0], mask);
            r.b.add(StmtKind::Store(address, values.clone()))
        })
    }

    /// Makes an access with its pattern, or with a better one in the gangs whose index has its likely step.
    fn by_pattern(
        &mut self,
        old: &Address,
        types: &[Type],
        stores: bool,
        access: impl Fn(&mut Self, Pattern) -> Vec<Value>,
    ) -> Vec<Value> {
        let sure = self.pattern(old, types[0], types.len(), stores);
        let is_shared = !self.old.memory(old.memory).space.is_per_invocation();
        let likely = self.only_other_index(old).and_then(|index| {
            let step = self.rules.steps.of(index.value)?;
            let pattern = self.stepping(old, (index, step), types[0], types.len(), stores)?;
            let gains = matches!(sure, Gather(_) | Rows(_)) && !matches!(pattern, Strided(..));
            (is_shared && gains).then_some((index.value, step, pattern))
        });
        let Some((index, step, likely)) = likely else {
            let is_words = types[0].width() == 32 && (types.len() == 1 || matches!(sure, Rows(_)));
            let near = self.only_other_index(old).filter(|it| {
                let gains = !stores && is_shared && is_words && matches!(sure, Gather(_) | Rows(_));
                gains && it.stride == WORD && self.rules.spreads.is_near(it.value)
            });
            return access(self, near.map_or(sure, Near));
        };
        let first = self.first_lane(index);
        let expected = self.ramp(first, step);
        let differs = self.b.binary(Binary::Ne, self.value(index), expected);
        let is_wrong = self.b.unary(Unary::AnyLane, differs);
        let is_right = self.b.unary(Unary::Not, is_wrong);
        let results = if stores { &[] } else { types };
        self.build_if(is_right, results, |r, _, is_right| {
            access(r, if is_right { likely } else { sure })
        })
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

    /// The index that is not uniform, if there is just one.
    fn only_other_index(&self, address: &Address) -> Option<Index> {
        let mut others = address.indexes.iter().filter(|it| !self.is_uniform(it));
        others.next().copied().filter(|_| others.next().is_none())
    }

    /// The pattern for `count` scalars, with its old index.
    fn pattern(&self, address: &Address, ty: Type, count: usize, stores: bool) -> Pattern {
        let (space, divergence) = (
            &self.old.memory(address.memory).space,
            &self.rules.divergence,
        );
        let special = match (self.only_other_index(address), space) {
            _ if self.rules.shape.lanes == Lanes::Alone => Some(Scalar),
            (None, _) if !divergence.is_uniform(address) => None,
            (None, Space::Private | Space::Carried(Uniformity::Varying)) => Some(Contiguous),
            (None, _) => Some(Scalar),
            (Some(index), Space::Private) => {
                (index.bound <= Some(MAX_SELECTED)).then_some(Selected(index))
            }
            (Some(index), _) => (divergence.of(index.value).step())
                .and_then(|step| self.stepping(address, (index, step), ty, count, stores)),
        };
        special.unwrap_or(match is_row(count, stores) && !space.is_per_invocation() {
            true => Rows(UNKNOWN),
            false => Gather(UNKNOWN),
        })
    }

    /// The pattern in shared memory where `index` has a `step`, unless a gather does as well.
    fn stepping(
        &self,
        address: &Address,
        (index, step): (Index, u32),
        ty: Type,
        count: usize,
        stores: bool,
    ) -> Option<Pattern> {
        let memory = self.old.memory(address.memory);
        let (unit, is_row, count) = (
            memory.space.size_of(ty),
            is_row(count, stores),
            count as u32,
        );
        // An active lane is in range, so the idle ones are at worst in the scratch's margin.
        let may_overhang = memory.space == Space::Workgroup
            && index.in_range == InRange::WhenReached
            && !self.rules.is_speculating;
        // Whole vectors would pass the end after a row that runs on from the middle of an element.
        let is_within = index.stride == WORD || address.end(count * WORD) <= memory.reach();
        Some(match (step.saturating_mul(index.stride / unit), count) {
            (0, _) => Scalar,
            (1, 1) if unit == WORD && (index.in_range == InRange::Always || may_overhang) => {
                Contiguous
            }
            (1, 1) => CheckedContiguous(index),
            _ if unit != WORD => return None,
            (spacing @ (2 | 4), _)
                if is_within && (count == spacing || (count < spacing && !stores)) =>
            {
                Interleaved(index, step)
            }
            (..=MAX_SPACING, _) if is_row || count == 1 => Strided(index, step),
            _ => return None,
        })
    }

    /// The new address for an old one and its pattern.
    pub(super) fn vector_address(
        &mut self,
        old: &Address,
        pattern: Pattern,
        ty: Type,
        mut mask: Value,
    ) -> Address {
        let memory = self.old.memory(old.memory);
        let is_own = memory.space.is_per_invocation();
        // The first lane's index serves for one place, and for a contiguous access.
        let (scalar, others): (Vec<Index>, Vec<Index>) = (old.indexes.iter())
            .partition(|it| self.is_uniform(it) || matches!(pattern, Scalar | Contiguous));
        let mut address = Address {
            indexes: scalar,
            ..old.clone()
        };
        for index in &mut address.indexes {
            index.value = self.first_lane(index.value);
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
            CheckedContiguous(it) => CheckedContiguous(with(it, self.first_lane(it.value))),
            Interleaved(it, step) => Interleaved(with(it, self.first_lane(it.value)), step),
            Strided(it, step) => {
                mask = self.in_range(mask, old, it);
                Strided(with(it, self.value(it.value)), step)
            }
            Near(it) => {
                mask = self.in_range(mask, old, it);
                Near(with(it, self.vector(it.value)))
            }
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
    pub(super) fn in_range(&mut self, mask: Value, address: &Address, index: Index) -> Value {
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
