//! Moves a gang's words to and from memory, in whatever way the target has.
//!
//! None of this checks an address. A masked access touches only the words of its active lanes, unless
//! its comment says otherwise.

use smallvec::smallvec;
use tripod_compiler::ir::Binary::{Add, And, Mul, Ne, Or, Shl, ShrU, Sub};

use crate::jit::builder::{Build, Builder, Odds, Regs};
use crate::jit::frame::buffer;
use crate::jit::lir::Size::{self, S32, S64};
use crate::jit::lir::{Address, Base, Class, Op, Reg, Test};

/// The words in a 16-byte block.
const BLOCK: usize = 4;

/// A value for code that takes the lanes one at a time.
#[derive(Clone, Copy)]
pub(super) enum LaneValue {
    Uniform(Reg),
    /// In this buffer of the frame, and its upper words in the next.
    Buffered(usize, Size),
}

impl LaneValue {
    pub(super) fn get(self, b: &mut Builder<'_>, lane: Reg) -> Reg {
        let (index, size) = match self {
            Self::Uniform(reg) => return reg,
            Self::Buffered(index, size) => (index, size),
        };
        let mut word = |index| {
            let at = b.index(buffer(index), lane, 4);
            b.read(Op::Load(4), Class::Scalar, &[at.into()])
        };
        if size == S32 {
            return word(index);
        }
        let (low, high) = (word(index), word(index + 1));
        let high = b.with(Shl, S64, high, 32);
        b.binary(Or, S64, low, high)
    }
}

impl Builder<'_> {
    /// The place `bytes` further on, however far.
    pub(super) fn offset(&mut self, mut at: Address, bytes: i64) -> Address {
        let total = bytes.wrapping_add(at.offset.into());
        match at.base {
            // This leaves room for the small steps within a gang.
            Base::Reg(base) if total.unsigned_abs() >= 1 << 30 => {
                (at.base, at.offset) = (Base::Reg(self.with(Add, S64, base, total as u64)), 0);
            }
            _ => at.offset = total as i32,
        }
        at
    }

    /// The place `index * stride` bytes further on. The index is read as 64 bits.
    pub(super) fn index(&mut self, at: Address, index: Reg, stride: u32) -> Address {
        if let Some(bits) = self.known(index, S64) {
            return self.offset(at, (bits as i64).wrapping_mul(stride.into()));
        }
        let (at, shift) = (self.without_index(at), stride.trailing_zeros().min(3));
        let index = self.with(Mul, S64, index, (stride >> shift).into());
        at.indexed(index, shift as u8)
    }

    pub(super) fn without_index(&mut self, mut at: Address) -> Address {
        if let (Base::Reg(base), Some(index)) = (at.base, at.index) {
            let bytes = self.with(Shl, S64, index, at.shift.into());
            (at.base, at.index) = (Base::Reg(self.binary(Add, S64, base, bytes)), None);
        }
        at
    }

    /// The places of a gang's parts, where each lane has `bytes`.
    pub(super) fn places(
        &mut self,
        mut at: Address,
        bytes: usize,
    ) -> impl Iterator<Item = Address> + use<> {
        if self.target.is_aarch64() {
            at = self.without_index(at);
        }
        let step = bytes * self.target.lanes();
        (0..).map(move |part| at.after(part * step))
    }

    /// Loads `count` consecutive registers.
    pub(super) fn load_whole(&mut self, at: Address, count: usize) -> Regs {
        let (op, places) = (
            Op::Load(self.target.bytes(Class::Vector)),
            self.places(at, 4),
        );
        places
            .take(count)
            .map(|at| self.read(op, Class::Vector, &[at.into()]))
            .collect()
    }

    pub(super) fn store_whole(&mut self, at: Address, values: &[Reg]) {
        for (at, &value) in self.places(at, 4).zip(values) {
            self.write(
                Op::Store(self.target.bytes(Class::Vector)),
                &[at.into(), value.into()],
            );
        }
    }

    /// For loads of small pieces. Intel forwards none from the upper half of a 64-byte store, so they
    /// would wait for every earlier store to reach the cache.
    fn fill_buffer(&mut self, index: usize, values: &[Reg]) {
        if !self.target.has(Op::StoreUpper) {
            return self.store_whole(buffer(index), values);
        }
        for (at, &value) in self.places(buffer(index), 4).zip(values) {
            self.write(Op::Store(32), &[at.into(), value.into()]);
            self.write(Op::StoreUpper, &[at.after(32).into(), value.into()]);
        }
    }

    /// Puts a gang's values in a buffer of the frame.
    pub(super) fn buffer(&mut self, index: usize, size: Size, values: &[Reg]) -> LaneValue {
        if size == S32 {
            self.fill_buffer(index, values);
        } else {
            let words = values.chunks(2).map(|it| self.unzip(it[0], it[1]).into());
            let (low, high): (Regs, Regs) = words.collect();
            self.fill_buffer(index, &low);
            self.fill_buffer(index + 1, &high);
        }
        LaneValue::Buffered(index, size)
    }

    pub(super) fn unbuffer(&mut self, index: usize, size: Size) -> Regs {
        let low = self.load_whole(buffer(index), self.parts);
        if size == S32 {
            return low;
        }
        let pairs = low
            .into_iter()
            .zip(self.load_whole(buffer(index + 1), self.parts));
        pairs.flat_map(|(low, high)| self.zip(low, high)).collect()
    }

    /// Sets one lane of a buffer.
    pub(super) fn set_lane(&mut self, index: usize, size: Size, lane: Reg, value: Reg) {
        let at = self.index(buffer(index), lane, 4);
        self.write(Op::Store(4), &[at.into(), value.into()]);
        if size == S64 {
            let high = self.with(ShrU, S64, value, 32);
            self.set_lane(index + 1, S32, lane, high);
        }
    }

    /// A loop over the numbers of the active lanes, upwards.
    pub(super) fn for_each_lane(&mut self, masks: &[Reg], body: impl FnOnce(&mut Self, Reg)) {
        let (bits, end) = (self.mask_bits(masks), self.block());
        self.repeat(&[bits], |b, left| {
            let goes_on = b.with(Ne, S32, left[0], 0);
            b.jump_unless(goes_on, end);
            let lane = b.pure(Op::TrailingZeros, Class::Scalar, left);
            body(b, lane);
            let below = b.with(Sub, S32, left[0], 1);
            smallvec![b.binary(And, S32, left[0], below)]
        });
        self.start(end);
    }

    /// The same for a short `body`, with a copy for each lane that runs when all are active.
    pub(super) fn for_each_lane_unrolled(&mut self, masks: &[Reg], body: impl Fn(&mut Self, Reg)) {
        let copies = |b: &mut Self| {
            for lane in 0..masks.len() * b.target.lanes() {
                let lane = b.scalar(lane as u64);
                body(b, lane);
            }
        };
        self.if_full(masks, copies, |b| b.for_each_lane(masks, &body));
    }

    /// Runs `full` if every lane is active, and otherwise `partial`.
    fn if_full(
        &mut self,
        masks: &[Reg],
        full: impl FnOnce(&mut Self),
        partial: impl FnOnce(&mut Self),
    ) {
        let is_full = self.test_masks(Test::All, masks);
        self.when(&[is_full], Odds::Unlikely, full, partial);
    }

    /// [`Build::either`] with no results.
    pub(super) fn when(
        &mut self,
        conditions: &[Reg],
        odds: Odds,
        yes: impl FnOnce(&mut Self),
        no: impl FnOnce(&mut Self),
    ) {
        fn nothing<'a>(
            arm: impl FnOnce(&mut Builder<'a>),
        ) -> impl FnOnce(&mut Builder<'a>) -> Regs {
            |b| {
                arm(b);
                Regs::new()
            }
        }
        self.either(conditions, odds, nothing(yes), nothing(no));
    }

    pub(super) fn load_masked(&mut self, at: Address, masks: &[Reg]) -> Regs {
        let each = self.places(at, 4).zip(masks);
        each.map(|(at, &mask)| self.read(Op::LoadMasked, Class::Vector, &[at.into(), mask.into()]))
            .collect()
    }

    /// If `may_blend`, all the lanes' words are valid and this thread's alone.
    pub(super) fn store_masked(
        &mut self,
        at: Address,
        masks: &[Reg],
        values: &[Reg],
        may_blend: bool,
    ) {
        // Where some parts are known to be full or empty, each is stored by itself.
        if masks.len() > 1 && masks.iter().any(|&it| self.known(it, S32).is_some()) {
            for (at, part) in self.places(at, 4).zip(0..masks.len()) {
                self.store_masked(at, &masks[part..][..1], &values[part..][..1], may_blend);
            }
            return;
        }
        let masked = |b: &mut Self| {
            if !b.target.has(Op::StoreMasked) {
                let (at, values) = (b.without_index(at), b.buffer(0, S32, values));
                return b.for_each_lane(masks, |b, lane| {
                    let value = values.get(b, lane);
                    b.write(Op::Store(4), &[at.indexed(lane, 2).into(), value.into()]);
                });
            }
            for (at, (&value, &mask)) in b.places(at, 4).zip(values.iter().zip(masks)) {
                b.write(Op::StoreMasked, &[at.into(), value.into(), mask.into()]);
            }
        };
        if self.is_full(masks) {
            self.store_whole(at, values);
        } else if self.known(masks[0], S32) == Some(0) {
        } else if may_blend {
            let old = self.load_whole(at, masks.len());
            let new = self.select_each(masks, values, &old);
            self.store_whole(at, &new);
        } else if self.target.mask_class() == Class::Mask {
            masked(self);
        } else {
            // AVX2's masked store is slow on AMD.
            self.if_full(masks, |b| b.store_whole(at, values), masked);
        }
    }

    pub(super) fn select_each(&mut self, masks: &[Reg], yes: &[Reg], no: &[Reg]) -> Regs {
        (0..yes.len())
            .map(|at| self.select(masks[at], yes[at], no[at]))
            .collect()
    }

    /// Zeroes the lanes that are not active.
    pub(super) fn keep(&mut self, masks: &[Reg], values: &[Reg]) -> Regs {
        let zeros: Regs = smallvec![self.words(0); values.len()];
        self.select_each(masks, values, &zeros)
    }

    /// Loads 1, 2 or 4 words from each lane's offset, which counts words. It gives the parts of the
    /// first word, then of the second, and so on. Idle lanes may read at offset zero, and get zeros.
    pub(super) fn gather(
        &mut self,
        at: Address,
        offsets: &[Reg],
        masks: &[Reg],
        count: usize,
    ) -> Regs {
        let at = self.without_index(at);
        if count == 1 && self.target.has(Op::Gather) {
            let each = offsets.iter().zip(masks).map(|(&offsets, &mask)| {
                self.read(
                    Op::Gather,
                    Class::Vector,
                    &[at.indexed(offsets, 2).into(), mask.into()],
                )
            });
            return each.collect();
        }
        let offsets = self.keep(masks, offsets);
        let offsets = self.buffer(0, S32, &offsets);
        let columns = self.load_rows(count, |b, lane| {
            let lane = b.scalar(lane as u64);
            at.indexed(offsets.get(b, lane), 2)
        });
        columns
            .chunks(self.parts)
            .flat_map(|it| self.keep(masks, it))
            .collect()
    }

    /// Loads `count` words from the `place` of every lane, and transposes them.
    pub(super) fn load_rows(
        &mut self,
        count: usize,
        place: impl Fn(&mut Self, usize) -> Address,
    ) -> Regs {
        let (lanes, bytes, per_block) = (self.target.lanes(), 4 * count as u8, BLOCK / count);
        let insert = |b: &mut Self, bytes, at: usize, from, into: Reg| {
            b.read(
                Op::Insert {
                    bytes,
                    at: at as u8,
                },
                Class::Vector,
                &[from, into.into()],
            )
        };
        let block = |b: &mut Self, first: usize| {
            let at = place(b, first);
            let start = b.read(Op::Load(bytes), Class::Vector, &[at.into()]);
            (1..per_block).fold(start, |so_far, at| {
                let from = place(b, first + at).into();
                insert(b, bytes, at, from, so_far)
            })
        };
        let mut columns: Regs = smallvec![self.words(0); count * self.parts];
        for part in 0..self.parts {
            let rows = (0..count).map(|row| {
                let first = part * lanes + row * per_block;
                let start = block(self, first);
                (1..lanes / BLOCK).fold(start, |so_far, at| {
                    let from = match count {
                        BLOCK => place(self, first + at * BLOCK).into(),
                        _ => block(self, first + at * BLOCK).into(),
                    };
                    insert(self, 16, at, from, so_far)
                })
            });
            let rows: Regs = rows.collect();
            for (word, column) in self.rows_to_columns(&rows).into_iter().enumerate() {
                columns[word * self.parts + part] = column;
            }
        }
        columns
    }

    /// Transposes 1, 2 or 4 registers within each block.
    fn rows_to_columns(&mut self, rows: &[Reg]) -> Regs {
        match *rows {
            [a, b] => self.unzip(a, b)[..].into(),
            [a, b, c, d] => {
                let (first, second) = (self.unzip(a, b), self.unzip(c, d));
                let ([x, z], [y, w]) = (
                    self.unzip(first[0], second[0]),
                    self.unzip(first[1], second[1]),
                );
                smallvec![x, y, z, w]
            }
            _ => rows.into(),
        }
    }

    /// The reverse of [`Self::rows_to_columns`].
    fn columns_to_rows(&mut self, columns: &[Reg]) -> Regs {
        match *columns {
            [x, y] => self.zip(x, y)[..].into(),
            [x, y, z] => self.columns_to_rows(&[x, y, z, z]),
            [x, y, z, w] => {
                let (even, odd) = (self.zip(x, z), self.zip(y, w));
                (0..2).flat_map(|at| self.zip(even[at], odd[at])).collect()
            }
            _ => columns.into(),
        }
    }

    /// The order in which [`Self::rows_to_columns`] leaves the elements of consecutive rows: for an
    /// element of `count` words, its lane.
    fn lane_of(&self, count: usize) -> impl Fn(usize) -> usize + Copy + use<> {
        let (per_block, blocks) = (BLOCK / count, self.target.lanes() / BLOCK);
        move |element| {
            let (row, block) = (element / per_block / blocks, element / per_block % blocks);
            block * BLOCK + row * per_block + element % per_block
        }
    }

    /// Loads an element of 2 or 4 words for every lane, ordered as by [`Self::gather`].
    pub(super) fn load_interleaved(&mut self, at: Address, count: usize) -> Regs {
        let rows = self.load_whole(at, count * self.parts);
        let parts = Vec::from_iter(rows.chunks(count).map(|it| self.rows_to_columns(it)));
        let columns = (0..count).flat_map(|word| parts.iter().map(move |part| part[word]));
        columns
            .map(|it| self.rearrange(it, self.lane_of(count)))
            .collect()
    }

    /// The registers that hold each lane's words in turn, with three padded to four.
    fn interleave(&mut self, columns: &[Regs]) -> Regs {
        let (lanes, lane_of) = (
            self.target.lanes(),
            self.lane_of(columns.len().next_power_of_two()),
        );
        let element = |lane| (0..lanes).find(|&it| lane_of(it) == lane).unwrap_or(0);
        let rows = (0..self.parts).flat_map(|part| {
            let columns: Regs = columns
                .iter()
                .map(|it| self.rearrange(it[part], element))
                .collect();
            self.columns_to_rows(&columns)
        });
        rows.collect()
    }

    /// Stores an element of 2 or 4 words for each lane of `masks`, or for every lane.
    pub(super) fn store_interleaved(
        &mut self,
        at: Address,
        columns: &[Regs],
        masks: Option<&[Reg]>,
    ) {
        let rows = self.interleave(columns);
        let Some(masks) = masks.filter(|it| !self.is_full(it)) else {
            return self.store_whole(at, &rows);
        };
        let (lanes, count) = (self.target.lanes(), columns.len());
        let spread = (0..rows.len()).map(|row| {
            let active = self.mask_to_lanes(masks[row / count]);
            let words = self.rearrange(active, |word| (row % count * lanes + word) / count);
            self.lanes_to_mask(words)
        });
        let spread = Regs::from_iter(spread);
        self.store_masked(at, &spread, &rows, false);
    }

    /// Stores up to four words at each lane's offset.
    pub(super) fn scatter(
        &mut self,
        at: Address,
        offsets: &[Reg],
        masks: &[Reg],
        columns: &[Regs],
    ) {
        let at = self.without_index(at);
        if let ([values], true) = (columns, self.target.has(Op::Scatter)) {
            for (part, &value) in values.iter().enumerate() {
                let at = at.indexed(offsets[part], 2);
                self.write(Op::Scatter, &[at.into(), value.into(), masks[part].into()]);
            }
            return;
        }
        let offsets = self.buffer(0, S32, offsets);
        self.store_rows(masks, columns, |b, lane| {
            at.indexed(offsets.get(b, lane), 2)
        });
    }

    /// Stores up to four words at the `place` of each active lane.
    pub(super) fn store_rows(
        &mut self,
        masks: &[Reg],
        columns: &[Regs],
        place: impl Fn(&mut Self, Reg) -> Address,
    ) {
        let rows = self.interleave(columns);
        self.fill_buffer(1, &rows);
        let bytes = 4 * columns.len();
        self.for_each_lane_unrolled(masks, |b, lane| {
            let (from, to) = (
                b.index(buffer(1), lane, bytes.next_power_of_two() as u32),
                place(b, lane),
            );
            let pieces: &[(usize, usize)] = if bytes == 12 {
                &[(0, 8), (8, 4)]
            } else {
                &[(0, bytes)]
            };
            for &(start, bytes) in pieces {
                let class = if bytes == 16 {
                    Class::Vector
                } else {
                    Class::Scalar
                };
                let piece = b.read(Op::Load(bytes as u8), class, &[from.after(start).into()]);
                b.write(
                    Op::Store(bytes as u8),
                    &[to.after(start).into(), piece.into()],
                );
            }
        });
    }

    /// Loads a 16-bit number from each active lane's offset, which counts those.
    pub(super) fn gather_halves(&mut self, at: Address, offsets: &[Reg], masks: &[Reg]) -> Regs {
        let (at, offsets) = (self.without_index(at), self.buffer(0, S32, offsets));
        self.for_each_lane(masks, |b, lane| {
            let at = at.indexed(offsets.get(b, lane), 1);
            let half = b.read(Op::Load(2), Class::Scalar, &[at.into()]);
            b.set_lane(1, S32, lane, half);
        });
        let halves = self.unbuffer(1, S32);
        self.keep(masks, &halves)
    }

    pub(super) fn scatter_halves(
        &mut self,
        at: Address,
        offsets: &[Reg],
        masks: &[Reg],
        values: &[Reg],
    ) {
        let (at, offsets) = (self.without_index(at), self.buffer(0, S32, offsets));
        let values = self.buffer(1, S32, values);
        self.for_each_lane(masks, |b, lane| {
            let (at, half) = (at.indexed(offsets.get(b, lane), 1), values.get(b, lane));
            b.write(Op::Store(2), &[at.into(), half.into()]);
        });
    }
}
