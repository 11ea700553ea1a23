//! Looks up each lane's word in a small table, by permuting the registers that the table fills.

use tripod_compiler::ir::Binary::{And, LtU, Ne};

use crate::jit::builder::{Builder, Regs};
use crate::jit::lir::Size::S32;
use crate::jit::lir::{Address, Class, Op, Reg};

impl Builder<'_> {
    /// The registers that one permutation picks from.
    fn permuted_registers(&self) -> usize {
        1 + usize::from(self.target.has(Op::PermutePair))
    }

    /// Whether `count` look-ups among `words` beat a gather, which takes as long as a permutation and
    /// a select for every other lane.
    pub(super) fn is_small_table(&self, words: usize, count: usize) -> bool {
        let lanes = self.target.lanes();
        let can_load = self.target.has(Op::LoadMasked) || (count == 1 && words % lanes == 0);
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
        if words % lanes > 0 {
            let (rest, ramp) = (at.after(4 * lanes * table.len()), self.ramp(1)[0]);
            let mask = self.with(LtU, S32, ramp, (words % lanes) as u64);
            table.extend(self.load_masked(rest, &[mask]));
        }
        let found = Regs::from_iter(offsets.iter().map(|&it| self.pick(&table, it)));
        self.keep(masks, &found)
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
