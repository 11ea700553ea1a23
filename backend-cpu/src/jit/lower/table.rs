//! Finds each lane's word in a small table, or a short stretch of an array, by permuting the registers
//! that it fills.

use tripod_compiler::ir::Binary::{Add, And, LtU, MaxU, MinU, Ne, Sub};

use crate::jit::builder::{Build, Builder, Odds, Regs};
use crate::jit::lir::Size::S32;
use crate::jit::lir::{Address, Class, Op, Reg, Test};

impl Builder<'_> {
    /// The registers that one permutation picks from.
    fn permuted_registers(&self) -> usize {
        1 + usize::from(self.target.has(Op::PermutePair))
    }

    /// Whether `count` look-ups among `words` beat a gather, which takes as long as a permutation and
    /// a select for every other lane.
    pub(super) fn is_small_table(&self, words: usize, count: usize) -> bool {
        let lanes = self.target.lanes();
        let can_load =
            self.target.has(Op::LoadMasked) || (count == 1 && words.is_multiple_of(lanes));
        can_load && count * words.div_ceil(self.permuted_registers() * lanes) <= lanes / 2
    }

    /// Like a gather from the `words` at `at`. It reads them all, and no others.
    pub(super) fn look_up(
        &mut self,
        at: Address,
        words: usize,
        offsets: &[Reg],
        masks: &[Reg],
    ) -> Regs {
        let lanes = self.target.lanes();
        let mut table = self.load_whole(at, words / lanes);
        if !words.is_multiple_of(lanes) {
            let (rest, ramp) = (at.after(4 * lanes * table.len()), self.ramp(1)[0]);
            let mask = self.with(LtU, S32, ramp, (words % lanes) as u64);
            table.extend(self.load_masked(rest, &[mask]));
        }
        let found = Regs::from_iter(offsets.iter().map(|&it| self.pick(&table, it)));
        self.keep(masks, &found)
    }

    /// Like a gather of `count` words from an array of `bound`. It is quick if each part's words lie
    /// within two registers.
    pub(super) fn load_near(
        &mut self,
        array: Address,
        bound: Reg,
        indexes: &[Reg],
        masks: &[Reg],
        count: usize,
    ) -> Regs {
        let lanes = self.target.lanes();
        // Narrower registers are filled as quickly lane by lane.
        if self.permuted_registers() < 2 {
            return self.gather(array, indexes, masks, count);
        }
        let last = 2 * lanes as u64 - 1;
        let bound = self.with(MaxU, S32, bound, last);
        let limit = self.with(Sub, S32, bound, last);
        let (mut conditions, mut windows, mut strays) = (Regs::new(), Vec::new(), Regs::new());
        for (&indexes, &mask) in indexes.iter().zip(masks) {
            // The lesser of the two ends, rounded down, suits indexes that rise, fall or swap lanes.
            let reversed = self.rearrange(indexes, |lane| lanes - 1 - lane);
            let ends = self.binary(MinU, S32, indexes, reversed);
            let least = self.pure(Op::First(S32), Class::Scalar, &[ends]);
            let start = self.with(And, S32, least, (lanes as u32 / 2).wrapping_neg().into());
            conditions.push(self.binary(LtU, S32, start, limit));
            let starts = self.splat(S32, start);
            let within = self.binary(Sub, S32, indexes, starts);
            let most = self.words((2 * lanes - count) as u32);
            let is_beyond = self.binary(LtU, S32, most, within);
            strays.push(self.binary(And, S32, is_beyond, mask));
            windows.push((start, within));
        }
        let has_stray = self.test_masks(Test::Any, &strays);
        conditions.push(self.not(has_stray));
        let near = |b: &mut Self| {
            let mut words = Regs::from_elem(b.words(0), count * b.parts);
            for (part, &(start, within)) in windows.iter().enumerate() {
                let at = b.index(array, start, 4);
                let window = b.load_whole(at, 2);
                for word in 0..count {
                    let indexes = b.with(Add, S32, within, word as u64);
                    let found = b.pick(&window, indexes);
                    words[word * b.parts + part] = b.keep(&masks[part..][..1], &[found])[0];
                }
            }
            words
        };
        self.either(&conditions, Odds::Unlikely, near, |b| {
            b.gather(array, indexes, masks, count)
        })
    }

    /// The words that `indexes` name among several registers. An index past them gives any.
    pub(super) fn pick(&mut self, table: &[Reg], indexes: Reg) -> Reg {
        match *table {
            [only] => self.permute(only, indexes),
            [low, high] if self.permuted_registers() == 2 => {
                self.pure(Op::PermutePair, Class::Vector, &[low, indexes, high])
            }
            _ => {
                let (low, high) = table.split_at(table.len().next_power_of_two() / 2);
                let bit = self.with(And, S32, indexes, (low.len() * self.target.lanes()) as u64);
                let is_high = self.with(Ne, S32, bit, 0);
                let (low, high) = (self.pick(low, indexes), self.pick(high, indexes));
                self.select(is_high, high, low)
            }
        }
    }
}
