//! The vector registers, and the loops over their lanes.

use fearless_simd::prelude::*;
use tripod_compiler::ir::{BALLOT_WORDS, Binary, Convert, Op, SubgroupOp, Type, Unary, Value};

use crate::interpreter::{ACTIVE, Pair, Register};
use crate::simd::math;

pub(super) struct Vectors<S> {
    simd: S,
    lanes: usize,
    /// The first register starts at a cache line, at or after the start of `words`.
    start: usize,
    words: Vec<u32>,
    /// The result of an operation on 64-bit values, before it is split into words.
    wide: Vec<u64>,
}

/// Every register but the one being written.
pub(super) struct Others<'a> {
    before: &'a [u32],
    after: &'a [u32],
    skipped: Register,
    lanes: usize,
}

impl<'a> Others<'a> {
    #[inline(always)]
    pub(super) fn get(&self, register: Register) -> &'a [u32] {
        match register.checked_sub(self.skipped + 1) {
            Some(later) => &self.after[later * self.lanes..][..self.lanes],
            None => &self.before[register * self.lanes..][..self.lanes],
        }
    }
}

impl<S: Simd> Vectors<S> {
    pub(super) fn new(simd: S, registers: usize, lanes: usize) -> Option<Self> {
        let (mut words, len) = (Vec::<u32>::new(), registers * lanes + 16);
        words.try_reserve_exact(len).ok()?;
        words.resize(len, 0);
        Some(Self {
            simd,
            lanes,
            start: words.as_ptr().align_offset(64).min(16),
            words,
            wide: vec![0; lanes],
        })
    }

    #[inline(always)]
    pub(super) fn get(&self, register: Register) -> &[u32] {
        &self.words[self.start + register * self.lanes..][..self.lanes]
    }

    /// Runs `work`, compiled for the instruction set, on one register and all the others. A closure
    /// must `move` what it captures: a reference might alias the register, and stop vectorisation.
    #[inline(always)]
    pub(super) fn write<T>(
        &mut self,
        to: Register,
        work: impl FnOnce(&mut [u32], Others<'_>) -> T,
    ) -> T {
        let lanes = self.lanes;
        let (before, rest) = self.words[self.start..].split_at_mut(to * lanes);
        let (out, after) = rest.split_at_mut(lanes);
        self.simd.vectorize(
            #[inline(always)]
            || {
                work(
                    out,
                    Others {
                        before,
                        after,
                        skipped: to,
                        lanes,
                    },
                )
            },
        )
    }

    pub(super) fn spread(&mut self, to: Register, first: u32, step: u32) {
        self.write(
            to,
            #[inline(always)]
            move |out, _| {
                let mut next = first;
                for lane in out {
                    (*lane, next) = (next, next.wrapping_add(step));
                }
            },
        );
    }

    /// Sets each lane of `to` from its old value and those of `from`. Returns whether any is set.
    #[inline(always)]
    pub(super) fn combine(
        &mut self,
        to: Register,
        from: [Register; 2],
        f: impl Fn(u32, u32, u32) -> u32,
    ) -> bool {
        self.write(
            to,
            #[inline(always)]
            move |out, others| {
                let mut any = 0;
                for ((lane, &a), &b) in out
                    .iter_mut()
                    .zip(others.get(from[0]))
                    .zip(others.get(from[1]))
                {
                    *lane = f(*lane, a, b);
                    any |= *lane;
                }
                any != 0
            },
        )
    }

    pub(super) fn subgroups(
        &mut self,
        size: usize,
        to: Register,
        op: SubgroupOp,
        [a, b]: [Register; 2],
    ) {
        self.write(to, move |out, others| {
            for (at, out) in out.chunks_mut(size).enumerate() {
                let [active, a, b] =
                    [ACTIVE, a, b].map(|it| &others.get(it)[at * size..][..out.len()]);
                match op {
                    SubgroupOp::Ballot => ballot(active, [a, b], out),
                    _ => op.eval_where(|lane| active[lane as usize] != 0, [a, b], out),
                }
            }
        });
    }

    /// Runs an operation other than an input.
    pub(super) fn compute(&mut self, to: Register, op: Op) {
        self.write(
            to,
            #[inline(always)]
            move |out, others| {
                let get = |value: Value| others.get(value.var().map_or(0, |var| var.id as usize));
                match op {
                    Op::Unary(op, a) => unary::<S>(op, out, get(a)),
                    Op::Convert(op, _, a) => convert(op, a.ty(), out, get(a)),
                    Op::Binary(op, a, b) => binary(op, out, get(a), get(b)),
                    Op::Fma(a, b, c) => {
                        for (((lane, &a), &b), &c) in
                            out.iter_mut().zip(get(a)).zip(get(b)).zip(get(c))
                        {
                            *lane = math::fma(fuses::<S>(), a, b, c);
                        }
                    }
                    Op::Select(test, a, b) => {
                        for (((lane, &test), &a), &b) in
                            out.iter_mut().zip(get(test)).zip(get(a)).zip(get(b))
                        {
                            *lane = if test != 0 { a } else { b };
                        }
                    }
                    Op::Input(_) => {}
                }
            },
        );
    }

    /// Sets each lane of `to` from those of three 64-bit values.
    #[inline(always)]
    pub(super) fn combine_wide(&mut self, to: Pair, from: [Pair; 3], f: impl Fn([u64; 3]) -> u64) {
        let mut wide = std::mem::take(&mut self.wide);
        let [a, b, c] = from.map(|pair| {
            let [low, high] = pair.map(|it| self.get(it));
            low.iter()
                .zip(high)
                .map(|(&low, &high)| u64::from(low) | (u64::from(high) << 32))
        });
        let results = wide.iter_mut().zip(a.zip(b).zip(c));
        self.simd.vectorize(
            #[inline(always)]
            || results.for_each(|(lane, ((a, b), c))| *lane = f([a, b, c])),
        );
        self.split(to, &wide);
        self.wide = wide;
    }

    /// A narrow result's high register is the constant zero, which this leaves zero.
    fn split(&mut self, to: Pair, wide: &[u64]) {
        for (register, shift) in to.into_iter().zip([0, 32]) {
            self.write(
                register,
                #[inline(always)]
                move |out, _| {
                    out.iter_mut()
                        .zip(wide)
                        .for_each(|(word, &it)| *word = (it >> shift) as u32)
                },
            );
        }
    }

    /// Runs an operation that has a 64-bit operand or result.
    pub(super) fn compute_wide(&mut self, to: Pair, op: Op, from: [Pair; 3]) {
        match op {
            Op::Unary(op, _) => self.combine_wide(to, from, |[a, ..]| op.eval64(a)),
            Op::Binary(op, ..) => op.specialise(
                #[inline(always)]
                |op| self.combine_wide(to, from, |[a, b, _]| op.eval64(a, b)),
            ),
            Op::Convert(op, ty, value) => {
                self.combine_wide(to, from, |[a, ..]| op.eval(value.ty(), ty, a))
            }
            Op::Fma(..) => self.combine_wide(to, from, |operands| {
                let [a, b, c] = operands.map(f64::from_bits);
                a.mul_add(b, c).to_bits()
            }),
            Op::Select(..) => {
                self.combine_wide(to, from, |[test, a, b]| if test != 0 { a } else { b })
            }
            Op::Input(_) => {}
        }
    }
}

/// Gives each lane the word of the ballot that it asks for.
#[inline(always)]
fn ballot(active: &[u32], [votes, words]: [&[u32]; 2], out: &mut [u32]) {
    let mut bits = [0; BALLOT_WORDS as usize];
    for ((word, active), votes) in bits.iter_mut().zip(active.chunks(32)).zip(votes.chunks(32)) {
        let lanes = active.iter().zip(votes);
        *word = lanes.rfold(0, |later, (on, vote)| (later << 1) | (on & vote));
    }
    for (lane, &word) in out.iter_mut().zip(words) {
        *lane = bits[(word % BALLOT_WORDS) as usize];
    }
}

/// Every instruction set but SSE2 has a fused multiply-add.
#[inline(always)]
fn fuses<S: Simd>() -> bool {
    S::f32s::LEN > 4 || cfg!(target_arch = "aarch64")
}

#[inline(always)]
fn unary<S: Simd>(op: Unary, out: &mut [u32], a: &[u32]) {
    op.specialise(
        #[inline(always)]
        |op| {
            if op.is_transcendental() {
                return math::transcendental(fuses::<S>(), op, out, a);
            }
            for (lane, &a) in out.iter_mut().zip(a) {
                *lane = op.eval32(a);
            }
        },
    );
}

/// Between types of at most 32 bits.
#[inline(always)]
fn convert(op: Convert, from: Type, out: &mut [u32], a: &[u32]) {
    use Type::{F16, F32, I16, I32};
    macro_rules! each {
        ($op:ident, $from:expr, $to:expr) => {
            for (lane, &a) in out.iter_mut().zip(a) {
                *lane = Convert::$op.eval($from, $to, a.into()) as u32;
            }
        };
    }
    match op {
        Convert::Bitcast | Convert::ExtendU => out.copy_from_slice(a),
        Convert::Truncate => each!(Truncate, I32, I16),
        Convert::ExtendS => each!(ExtendS, I16, I32),
        Convert::FloatToFloat if from == F16 => each!(FloatToFloat, F16, F32),
        Convert::FloatToFloat => each!(FloatToFloat, F32, F16),
        Convert::SignedToFloat => each!(SignedToFloat, I32, F32),
        Convert::UnsignedToFloat => each!(UnsignedToFloat, I32, F32),
        Convert::FloatToSigned => each!(FloatToSigned, F32, I32),
        Convert::FloatToUnsigned => each!(FloatToUnsigned, F32, I32),
    }
}

#[inline(always)]
fn binary(op: Binary, out: &mut [u32], a: &[u32], b: &[u32]) {
    op.specialise(
        #[inline(always)]
        |op| {
            for ((lane, &a), &b) in out.iter_mut().zip(a).zip(b) {
                *lane = op.eval32(a, b);
            }
        },
    );
}
