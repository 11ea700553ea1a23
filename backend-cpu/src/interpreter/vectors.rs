//! The vector registers, and the loops over their lanes.

use fearless_simd::prelude::*;
use tripod_compiler::ir::{Binary, Op, SubgroupOp, Unary, Value};

use super::{ACTIVE, Register, SUBGROUP_SIZE};
use crate::simd::math;

pub(super) struct Vectors<S> {
    simd: S,
    lanes: usize,
    /// The first register starts at a cache line, at or after the start of `words`.
    start: usize,
    words: Vec<u32>,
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

    pub(super) fn subgroups(&mut self, to: Register, op: SubgroupOp, [a, b]: [Register; 2]) {
        self.write(to, move |out, others| {
            for (at, out) in out.chunks_mut(SUBGROUP_SIZE).enumerate() {
                let [active, a, b] =
                    [ACTIVE, a, b].map(|it| &others.get(it)[at * SUBGROUP_SIZE..][..out.len()]);
                let active = active.iter().rfold(0, |later, on| (later << 1) | on);
                op.eval(active, [a, b], out);
            }
        });
    }

    /// Runs an operation other than an input.
    pub(super) fn compute(&mut self, to: Register, op: Op) {
        let simd = self.simd;
        self.write(
            to,
            #[inline(always)]
            move |out, others| {
                let get = |value: Value| others.get(value.var().map_or(0, |var| var.id as usize));
                match op {
                    Op::Unary(op, a) => unary(simd, op, out, get(a)),
                    Op::Binary(op, a, b) => binary(op, out, get(a), get(b)),
                    Op::Fma(a, b, c) => floats(
                        simd,
                        out,
                        [get(a), get(b), get(c)],
                        #[inline(always)]
                        |[a, b, c]| a.mul_add(b, c),
                    ),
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
}

#[inline(always)]
fn floats<S: Simd, const N: usize>(
    simd: S,
    out: &mut [u32],
    inputs: [&[u32]; N],
    f: impl Fn([S::f32s; N]) -> S::f32s,
) {
    let width = S::u32s::LEN;
    for (at, out) in out.chunks_exact_mut(width).enumerate() {
        let mut vectors = [S::f32s::splat(simd, 0.0); N];
        for (vector, input) in vectors.iter_mut().zip(inputs) {
            *vector = S::f32s::from_bits(S::u32s::from_slice(simd, &input[at * width..][..width]));
        }
        f(vectors).to_bits().store_slice(out);
    }
}

#[inline(always)]
fn unary<S: Simd>(simd: S, op: Unary, out: &mut [u32], a: &[u32]) {
    macro_rules! polynomial {
        ($function:path) => {
            floats(
                simd,
                out,
                [a],
                #[inline(always)]
                |[x]| $function(simd, x),
            )
        };
    }
    match op {
        Unary::Exp => polynomial!(math::exp),
        Unary::Exp2 => polynomial!(math::exp2),
        Unary::Log => polynomial!(math::log),
        Unary::Log2 => polynomial!(math::log2),
        Unary::Sin => polynomial!(math::sin),
        Unary::Cos => polynomial!(math::cos),
        _ => op.specialise(
            #[inline(always)]
            |op| {
                for (lane, &a) in out.iter_mut().zip(a) {
                    *lane = op.eval(a);
                }
            },
        ),
    }
}

#[inline(always)]
fn binary(op: Binary, out: &mut [u32], a: &[u32], b: &[u32]) {
    op.specialise(
        #[inline(always)]
        |op| {
            for ((lane, &a), &b) in out.iter_mut().zip(a).zip(b) {
                *lane = op.eval(a, b);
            }
        },
    );
}
