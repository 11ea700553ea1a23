//! Loads and stores: their addresses and bounds checks, and the code for each [`Pattern`].
//!
//! A pattern with a quick form tests once that the whole gang is in range. If not, it falls back on a
//! masked access, which is laid out apart.

use std::mem::offset_of;

use smallvec::smallvec;
use tripod_compiler::ir::Binary::{Add, And, Eq, LtU, MaxU, Mul, Ne, Or, Sub};
use tripod_compiler::ir::{
    self, InRange, Index, Input, Pattern, Space, Type, Unary, Value, Var, WORD,
};

use super::Lowerer;
use super::memory::LaneValue;
use crate::jit::builder::{Build, Builder, Odds, Regs};
use crate::jit::frame::{Binding, Header};
use crate::jit::lir::Size::{self, S32, S64};
use crate::jit::lir::{Address, Base, Class, Op, Reg, Test};

/// The most registers that are zeroed with no loop.
const MAX_UNROLLED_ZEROS: usize = 8;

/// An address with its scalar parts worked out.
pub(super) struct Place {
    pub(super) at: Address,
    /// Whether each scalar index is in range.
    pub(super) checks: Regs,
    pub(super) pattern: Pattern,
    pub(super) masks: Regs,
    /// Whether no other thread can see it.
    pub(super) is_local: bool,
    /// The bytes from one word of a vector to the next. In private memory the lanes' lie between.
    word_bytes: usize,
    /// The bound of the pattern's index.
    bound: Reg,
}

/// The indexes `first + lane * step` into an array of elements of `stride` bytes.
#[derive(Clone, Copy)]
struct Run {
    array: Address,
    first: Reg,
    step: u32,
    stride: u32,
    bound: Reg,
}

impl Builder<'_> {
    pub(super) fn gang_size(&self) -> u32 {
        (self.parts * self.target.lanes()) as u32
    }

    /// Whether `count` elements from the first are in range.
    fn fits(&mut self, run: Run, count: u32) -> Reg {
        let bound = self.with(MaxU, S32, run.bound, (count - 1).into());
        let limit = self.with(Sub, S32, bound, (count - 1).into());
        self.binary(LtU, S32, run.first, limit)
    }

    fn start_of(&mut self, run: Run) -> Address {
        self.index(run.array, run.first, run.stride)
    }

    /// The same where only some lanes are in range. The bound is below 2^31, so for those lanes the
    /// index does not change when `first` is read as signed.
    fn signed_start_of(&mut self, run: Run) -> Address {
        let first = self.sign_extend(run.first);
        self.start_of(Run { first, ..run })
    }

    fn indexes(&mut self, run: Run) -> Regs {
        let (first, ramp) = (self.splat(S32, run.first), self.ramp(run.step));
        ramp.into_iter()
            .map(|it| self.binary(Add, S32, it, first))
            .collect()
    }

    /// The active lanes whose index is below `bound`.
    fn below(&mut self, masks: &[Reg], indexes: &[Reg], bound: Reg) -> Regs {
        let bound = self.splat(S32, bound);
        let each = masks.iter().zip(indexes).map(|(&mask, &index)| {
            let is_below = self.binary(LtU, S32, index, bound);
            self.binary(And, S32, mask, is_below)
        });
        each.collect()
    }

    /// The offsets in scalars of `unit` bytes, and the active lanes that are in range.
    fn spread(&mut self, run: Run, masks: &[Reg], unit: u32) -> (Regs, Regs) {
        let (indexes, scale) = (self.indexes(run), (run.stride / unit).into());
        let offsets = indexes
            .iter()
            .map(|&it| self.with(Mul, S32, it, scale))
            .collect();
        (offsets, self.below(masks, &indexes, run.bound))
    }

    fn load_run(&mut self, run: Run, masks: &[Reg], is_half: bool) -> Regs {
        let fits = self.fits(run, self.gang_size());
        let whole = |b: &mut Self| {
            let at = b.start_of(run);
            if !is_half {
                return b.load_whole(at, b.parts);
            }
            let places = b.places(at, 2).take(b.parts);
            places
                .map(|at| b.read(Op::LoadHalves, Class::Vector, &[at.into()]))
                .collect()
        };
        self.either(&[fits], Odds::Cold, whole, |b| {
            let (offsets, masks) = b.spread(run, masks, run.stride);
            if is_half {
                b.gather_halves(run.array, &offsets, &masks)
            } else if b.target.has(Op::LoadMasked) {
                let at = b.signed_start_of(run);
                b.load_masked(at, &masks)
            } else {
                b.gather(run.array, &offsets, &masks, 1)
            }
        })
    }

    fn store_run(&mut self, run: Run, masks: &[Reg], values: &[Reg], may_blend: bool) {
        let fits = self.fits(run, self.gang_size());
        let whole = |b: &mut Self| {
            let at = b.start_of(run);
            b.store_masked(at, masks, values, may_blend);
        };
        self.when(&[fits], Odds::Cold, whole, |b| {
            let (masks, at) = (b.spread(run, masks, WORD).1, b.signed_start_of(run));
            b.store_masked(at, &masks, values, false);
        });
    }

    /// `array` may point inside an element. Whole vectors then reach into the next one.
    fn load_elements(&mut self, run: Run, masks: &[Reg], count: usize) -> Regs {
        let (words, parts) = (run.stride / WORD, self.parts);
        let fits = self.fits(
            run,
            self.gang_size() * run.step + u32::from((count as u32) < words),
        );
        let whole = |b: &mut Self| {
            let at = b.start_of(run);
            b.load_interleaved(at, (run.step * words) as usize)[..count * parts].into()
        };
        self.either(&[fits], Odds::Cold, whole, |b| {
            let (offsets, masks) = b.spread(run, masks, WORD);
            (0..count)
                .flat_map(|word| b.gather(run.array.after(4 * word), &offsets, &masks, 1))
                .collect()
        })
    }

    /// Stores all of each lane's element.
    fn store_elements(&mut self, run: Run, masks: &[Reg], columns: &[Regs], is_half: bool) {
        let mut conditions: Regs = smallvec![self.fits(run, self.gang_size() * run.step)];
        let takes_masks = !is_half && self.target.mask_class() == Class::Mask;
        if !takes_masks {
            conditions.push(self.test_masks(Test::All, masks));
        }
        let whole = |b: &mut Self| {
            let at = b.start_of(run);
            if !is_half {
                return b.store_interleaved(at, columns, Some(masks).filter(|_| takes_masks));
            }
            for (at, &value) in b.places(at, 2).zip(&columns[0]) {
                b.write(Op::StoreHalves, &[at.into(), value.into()]);
            }
        };
        self.when(&conditions, Odds::Unlikely, whole, |b| {
            let (offsets, masks) = b.spread(run, masks, if is_half { 2 } else { WORD });
            match is_half {
                true => b.scatter_halves(run.array, &offsets, &masks, &columns[0]),
                false => b.scatter(run.array, &offsets, &masks, columns),
            }
        });
    }
}

impl Lowerer<'_> {
    fn bound(&mut self, address: &ir::Address, index: &Index) -> Reg {
        match index.bound {
            Some(bound) => self.b.scalar(bound.into()),
            None => self.input(Input::ArrayLength(address.memory)),
        }
    }

    pub(super) fn place(&mut self, address: &ir::Address) -> Place {
        let memory = self.kernel.program.memory(address.memory);
        let (base, start) = match &memory.space {
            Space::Binding(index, _) => (self.binding(*index, offset_of!(Binding, start)), 0),
            Space::Constant(words) => (self.b.scalar(words.as_ptr().expose_provenance() as u64), 0),
            _ => {
                let start = self.kernel.scratch.starts[&address.memory];
                (
                    self.header(offset_of!(Header, launch.scratch), 0),
                    start as i64 * 4,
                )
            }
        };
        let is_own = memory.space.is_per_invocation();
        let scale = if is_own { self.kernel.gang.size } else { 1 };
        let offset = start + i64::from(address.offset) * i64::from(scale);
        let (mut at, mut checks) = (
            self.b.offset(Address::new(Base::Reg(base), 0), offset),
            Regs::new(),
        );
        for index in &address.indexes {
            let (mut value, stride) = (self.scalar(index.value), index.stride * scale);
            if index.in_range == InRange::Unknown {
                let bound = self.bound(address, index);
                checks.push(self.b.binary(LtU, S32, value, bound));
            } else if let Some((rest, constant)) = self.split(value, index) {
                at = self.b.offset(at, constant * i64::from(stride));
                value = self.b.sign_extend(rest);
            } else if memory.space == Space::Workgroup {
                // See `Pattern::Contiguous`.
                value = self.b.sign_extend(value);
            }
            at = self.b.index(at, value, stride);
        }
        let all = (Value::bool(true), Pattern::Scalar);
        let (mask, pattern) = address
            .vector
            .as_ref()
            .map_or(all, |it| (it.mask, it.pattern));
        Place {
            at,
            checks,
            pattern,
            masks: self.vectors(mask),
            is_local: is_own || memory.space == Space::Workgroup,
            word_bytes: (WORD * scale) as usize,
            bound: pattern.index().map_or(base, |it| self.bound(address, &it)),
        }
    }

    /// An index that is in range as a signed value plus a constant, if that sum cannot wrap. Then
    /// neighbouring accesses share one register.
    fn split(&self, value: Reg, index: &Index) -> Option<(Reg, i64)> {
        let (Op::Binary(Add, S32), rest, constant) = self.b.definition(value)? else {
            return None;
        };
        let constant = Type::I32.signed(self.b.known(constant, S32)?);
        let elements = crate::memory::MAX_BINDING_BYTES / u64::from(index.stride);
        let bound = index.bound.map_or(elements as i64, i64::from);
        (bound - constant <= 1 << 31 && constant < 1 << 30).then_some((rest, constant))
    }

    fn run(&mut self, place: &Place, index: Index, step: u32) -> Run {
        Run {
            array: place.at,
            first: self.scalar(index.value),
            step,
            stride: index.stride,
            bound: place.bound,
        }
    }

    /// A value for code that takes the lanes one at a time.
    pub(super) fn lanes_of(&mut self, value: Value, buffer: usize) -> LaneValue {
        if !self.is_varying(value) {
            return LaneValue::Uniform(self.scalar(value));
        }
        let vectors = self.vectors(value);
        self.b.buffer(buffer, Size::of(value.ty()), &vectors)
    }

    /// Makes an access if the scalar indexes are in range, and otherwise gives zeros for `vars`.
    pub(super) fn checked(
        &mut self,
        checks: &[Reg],
        vars: &[Var],
        access: impl FnOnce(&mut Self) -> Regs,
    ) {
        let classes = Vec::from_iter(vars.iter().flat_map(|&it| self.classes(it)));
        let zeros = |it: &mut Self| {
            classes
                .iter()
                .map(|&class| it.b.constant(class, S32, 0))
                .collect()
        };
        let regs = self.either(checks, Odds::Cold, access, zeros);
        self.define(vars, &regs);
    }

    pub(super) fn load(&mut self, vars: &[Var], address: &ir::Address) {
        let (place, count, is_half) = (self.place(address), vars.len(), vars[0].ty == Type::I16);
        let Place { at, masks, .. } = &place;
        let words = (0..count).map(|word| place.at.after(word * place.word_bytes));
        self.prefetch(&place, address, false);
        self.checked(&place.checks, vars, |it| match place.pattern {
            Pattern::Scalar => {
                let each = words.zip(vars).map(|(at, var)| match var.ty {
                    Type::F32 => it.b.read(Op::Splat(S32), Class::Vector, &[at.into()]),
                    ty => {
                        it.b.read(Op::Load(ty.width() as u8 / 8), Class::Scalar, &[at.into()])
                    }
                });
                each.collect()
            }
            Pattern::Contiguous => words
                .flat_map(|at| it.b.load_whole(at, it.b.parts))
                .collect(),
            Pattern::CheckedContiguous(index) => {
                let run = it.run(&place, index, 1);
                it.b.load_run(run, masks, is_half)
            }
            Pattern::Interleaved(index, step) => {
                let run = it.run(&place, index, step);
                it.b.load_elements(run, masks, count)
            }
            Pattern::Strided(index, step) => {
                let (run, spacing) = (it.run(&place, index, step), step * (index.stride / WORD));
                let (at, is_full) = (it.b.signed_start_of(run), it.b.test_masks(Test::All, masks));
                // Idle lanes may read too if they are in range. A row can span as many elements as words.
                let fits = it.b.fits(run, (it.b.gang_size() - 1) * step + count as u32);
                let is_safe = it.b.binary(Or, S32, fits, is_full);
                let whole = |b: &mut Builder<'_>| {
                    b.load_rows(count, |_, lane| at.after(4 * lane * spacing as usize))
                };
                it.b.either(&[is_safe], Odds::Unlikely, whole, |b| {
                    let (offsets, _) = b.spread(run, masks, WORD);
                    b.gather(run.array, &offsets, masks, count)
                })
            }
            Pattern::Selected(index) => {
                let elements = it.elements(&place, index);
                let each = words.flat_map(|at| {
                    let zeros = smallvec![it.b.words(0); it.b.parts];
                    elements
                        .iter()
                        .fold(zeros, |so_far: Regs, (bytes, is_chosen)| {
                            let element = it.b.load_whole(at.after(*bytes), it.b.parts);
                            it.b.select_each(is_chosen, &element, &so_far)
                        })
                });
                each.collect()
            }
            Pattern::Gather(offsets) if is_half => {
                let offsets = it.vectors(offsets);
                it.b.gather_halves(*at, &offsets, masks)
            }
            Pattern::Gather(offsets)
            | Pattern::Rows(offsets)
            | Pattern::Near(Index { value: offsets, .. }) => {
                let offsets = it.vectors(offsets);
                match (it.table_words(address, count), place.pattern) {
                    (Some(all), _) => (words.zip(0..))
                        .flat_map(|(at, word)| it.b.look_up(at, all - word, &offsets, masks))
                        .collect(),
                    (_, Pattern::Near(_)) => {
                        it.b.load_near(*at, place.bound, &offsets, masks, count)
                    }
                    (_, Pattern::Rows(_)) => it.b.gather(*at, &offsets, masks, count),
                    _ => words
                        .flat_map(|at| it.b.gather(at, &offsets, masks, 1))
                        .collect(),
                }
            }
        });
    }

    /// The words from `address` to the end of its memory, if they are so few that picking `count`
    /// from among them beats a gather.
    fn table_words(&self, address: &ir::Address, count: usize) -> Option<usize> {
        let memory = self.kernel.program.memory(address.memory);
        let is_whole = address.indexes.is_empty()
            && memory.runtime_array.is_none()
            && !memory.space.is_per_invocation();
        let words = (memory.size.checked_sub(address.offset)? / WORD) as usize;
        (is_whole && words >= count && self.b.is_small_table(words, count)).then_some(words)
    }

    /// For each element of a short private array, its offset and the active lanes that choose it.
    fn elements(&mut self, place: &Place, index: Index) -> Vec<(usize, Regs)> {
        let (indexes, stride) = (
            self.vectors(index.value),
            (index.stride / WORD) as usize * place.word_bytes,
        );
        let each = (0..index.bound.unwrap_or(0)).map(|element| {
            let masks = indexes.iter().zip(&place.masks).map(|(&index, &mask)| {
                let is_chosen = self.b.with(Eq, S32, index, element.into());
                self.b.binary(And, S32, mask, is_chosen)
            });
            (element as usize * stride, masks.collect())
        });
        each.collect()
    }

    pub(super) fn store(&mut self, address: &ir::Address, values: &[Value]) {
        let (place, is_half) = (self.place(address), values[0].ty() == Type::I16);
        let Place { at, masks, .. } = &place;
        let words = (0..).map(|word| place.at.after(word * place.word_bytes));
        self.prefetch(&place, address, true);
        // A blend is a plain store, from which the next load can be forwarded.
        let is_own = place.word_bytes > WORD as usize;
        let may_blend = is_own || (place.is_local && self.b.target.mask_class() != Class::Mask);
        self.checked(&place.checks, &[], |it| {
            let columns = Vec::from_iter(values.iter().map(|&value| it.vectors(value)));
            match place.pattern {
                Pattern::Scalar => words
                    .zip(values)
                    .for_each(|(at, &value)| it.store_scalar(at, masks, value)),
                Pattern::Contiguous => {
                    words
                        .zip(&columns)
                        .for_each(|(at, values)| it.b.store_masked(at, masks, values, may_blend));
                }
                Pattern::CheckedContiguous(index) if !is_half => {
                    let run = it.run(&place, index, 1);
                    it.b.store_run(run, masks, &columns[0], may_blend);
                }
                Pattern::CheckedContiguous(index) => {
                    let run = it.run(&place, index, 1);
                    it.b.store_elements(run, masks, &columns, true);
                }
                Pattern::Interleaved(index, step) => {
                    let run = it.run(&place, index, step);
                    it.b.store_elements(run, masks, &columns, false);
                }
                Pattern::Strided(index, step) => {
                    let run = it.run(&place, index, step);
                    let at = it.b.signed_start_of(run);
                    let place = |b: &mut Builder<'_>, lane| {
                        b.index(at, lane, step.wrapping_mul(index.stride))
                    };
                    it.b.store_rows(masks, &columns, place);
                }
                Pattern::Selected(index) => {
                    for (bytes, is_chosen) in it.elements(&place, index) {
                        for (at, values) in words.clone().zip(&columns) {
                            it.b.store_masked(at.after(bytes), &is_chosen, values, true);
                        }
                    }
                }
                Pattern::Gather(offsets) if is_half => {
                    let offsets = it.vectors(offsets);
                    it.b.scatter_halves(*at, &offsets, masks, &columns[0]);
                }
                Pattern::Gather(offsets) => {
                    let offsets = it.vectors(offsets);
                    words
                        .zip(columns.chunks(1))
                        .for_each(|(at, column)| it.b.scatter(at, &offsets, masks, column));
                }
                Pattern::Rows(offsets) | Pattern::Near(Index { value: offsets, .. }) => {
                    let offsets = it.vectors(offsets);
                    it.b.scatter(*at, &offsets, masks, &columns);
                }
            }
            Regs::new()
        });
    }

    /// If the lanes differ, the last active one wins.
    fn store_scalar(&mut self, at: Address, masks: &[Reg], value: Value) {
        let reg = if self.is_varying(value) {
            let bits = self.b.mask_bits(masks);
            let (bits, top) = (self.b.with(Or, S32, bits, 1), self.b.scalar(31));
            let zeros = self
                .b
                .pure(Op::Unary(Unary::LeadingZeros, S32), Class::Scalar, &[bits]);
            let lane = self.b.binary(Sub, S32, top, zeros);
            self.lanes_of(value, 0).get(&mut self.b, lane)
        } else if value.var().is_some() && value.ty() == Type::F32 {
            self.vectors(value)[0]
        } else {
            self.scalar(value)
        };
        self.b.write(
            Op::Store(value.ty().width() as u8 / 8),
            &[at.into(), reg.into()],
        );
    }

    pub(super) fn zero(&mut self, address: &ir::Address) {
        let (place, memory) = (
            self.place(address),
            self.kernel.program.memory(address.memory),
        );
        let bytes = (memory.size / WORD) as usize * place.word_bytes;
        let (at, zeros): (_, Regs) = (
            self.b.without_index(place.at),
            smallvec![self.b.words(0); self.b.parts],
        );
        let step = 4 * self.b.gang_size() as usize;
        let (whole, b) = (bytes / step * step, &mut self.b);
        if whole / step * b.parts <= MAX_UNROLLED_ZEROS {
            (0..whole)
                .step_by(step)
                .for_each(|it| b.store_masked(at.after(it), &place.masks, &zeros, true));
        } else {
            let (first, end) = (b.scalar(0), b.block());
            b.repeat(&[first], |b, done| {
                b.store_masked(at.indexed(done[0], 0), &place.masks, &zeros, true);
                let next = b.with(Add, S64, done[0], step as u64);
                let goes_on = b.with(Ne, S64, next, whole as u64);
                b.jump_unless(goes_on, end);
                smallvec![next]
            });
            b.start(end);
        }
        for rest in (whole..bytes).step_by(4) {
            b.write(Op::Store(4), &[at.after(rest).into(), zeros[0].into()]);
        }
    }
}
