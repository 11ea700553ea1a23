//! Asks early for the lines that an access to consecutive elements of a buffer will need. The
//! processor's own prefetching falls behind where much work comes between such accesses, and does not
//! follow a loop from one page to the next.

use tripod_compiler::ir::Binary::{Add, Mul, Shl};
use tripod_compiler::ir::{self, Block, Pattern, StmtKind, Value, Var, WORD};

use super::Lowerer;
use super::access::Place;
use crate::jit::lir::Size::S32;
use crate::jit::lir::{Address, Op, Reg};

const CACHE_LINE: u32 = 64;
/// How far ahead a later gang is served, in bytes.
const DISTANCE: u32 = 32 * CACHE_LINE;
/// How far ahead a later iteration is served.
const ITERATIONS: u64 = 8;
/// How far an index is taken apart.
const MAX_DEPTH: u32 = 6;

impl Lowerer<'_> {
    /// Notes what each iteration of the loop that starts here adds to its scalar parameters.
    pub(super) fn note_steps(&mut self, params: &[Var], body: &Block) {
        for stmt in &body.stmts {
            if let StmtKind::Let(next, ir::Op::Binary(Add, Value::Var(param), step)) = stmt.kind
                && let Some(at) = params.iter().position(|&it| it == param)
                && body.exit.operands().get(at) == Some(&next.into())
                && let Some(reg) = self.values[param.id as usize].scalar
                // The values that the loop itself computes have no registers yet.
                && step.var().is_none_or(|it| self.values[it.id as usize].scalar.is_some())
            {
                let step = self.scalar(step);
                self.steps.insert(reg, step);
            }
        }
    }

    /// What an iteration of the innermost loop adds to a scalar, if that is always the same.
    fn step(&mut self, reg: Reg, depth: u32) -> Option<Reg> {
        if self.b.is_outside_loop(reg) {
            return Some(self.b.scalar(0));
        }
        let Some((Op::Binary(op, S32), a, b)) = self.b.definition(reg) else {
            return self.steps.get(&reg).copied();
        };
        let depth = depth.checked_sub(1)?;
        let (a, b) = match op {
            Add => (self.step(a, depth)?, self.step(b, depth)?),
            Mul | Shl if self.b.is_outside_loop(b) => (self.step(a, depth)?, b),
            Mul if self.b.is_outside_loop(a) => (a, self.step(b, depth)?),
            _ => return None,
        };
        Some(self.b.binary(op, S32, a, b))
    }

    pub(super) fn prefetch(&mut self, place: &Place, address: &ir::Address, stores: bool) {
        let (index, step) = match place.pattern {
            _ if place.is_local => return,
            Pattern::Contiguous => (None, 1),
            Pattern::CheckedContiguous(index) => (Some(index), 1),
            Pattern::Interleaved(index, step) => (Some(index), step),
            // The access to a struct's first field asks for the rest too.
            Pattern::Strided(index, 1) if address.offset == 0 && index.stride <= CACHE_LINE => {
                (Some(index), 1)
            }
            _ => return,
        };
        let stride = index.map_or(WORD, |it| it.stride);
        let bytes = stride * step * self.b.gang_size();
        let first = index.map(|it| self.scalar(it.value));
        let at = first.map_or(place.at, |it| self.b.index(place.at, it, stride));
        let first = first.or_else(|| Some(self.scalar(address.indexes.last()?.value)));
        let is_far = |elements: u64| elements * u64::from(stride) * ITERATIONS > DISTANCE.into();
        let step = (first.and_then(|it| self.step(it, MAX_DEPTH)))
            .filter(|&it| self.b.known(it, S32).is_none_or(is_far));
        if let Some(step) = step {
            let elements = self.b.with(Mul, S32, step, ITERATIONS);
            let elements = self.b.sign_extend(elements);
            let later = self.b.index(at, elements, stride);
            self.ask_for(later, bytes);
        }
        // In a loop of the kernel's own, a line to write may be evicted before a later gang needs it.
        if !stores || self.depth <= 1 {
            self.ask_for(at.after(DISTANCE as usize), bytes);
        }
    }

    fn ask_for(&mut self, at: Address, bytes: u32) {
        for line in (0..bytes).step_by(CACHE_LINE as usize) {
            self.b
                .write(Op::Prefetch, &[at.after(line as usize).into()]);
        }
    }
}
