//! From the vectorised IR to the low-level one: control flow, and the registers of each value.
//!
//! A gang fills one or more registers, its *parts*. Most operations are the same for each part.

mod access;
mod atomics;
mod conversions;
mod division;
mod floats;
mod integers;
mod memory;
mod operation;
mod prefetch;
mod subgroup;
mod table;
#[cfg(test)]
mod tests;

use std::mem::offset_of;

use rustc_hash::FxHashMap;
use smallvec::smallvec;
use tripod_compiler::ir::Binary::{Add, Eq, LtU, MinU, Ne, Sub};
use tripod_compiler::ir::{Block, Exit, Label, Scope, ScopeKind, Stmt, StmtKind, Type, Value, Var};
use tripod_compiler::passes::cpu::Vectorised;

use super::builder::{Build, Builder, Odds, Regs};
use super::frame::{self, Header};
use super::lir::Size::{self, S32, S64};
use super::lir::{BlockId, Class, Function, Op, Reg, Test};
use super::target::Target;

/// The code reads the constant tables of `kernel` where they lie.
pub(super) fn lower(kernel: &Vectorised, target: &dyn Target) -> Function {
    let program = &kernel.program;
    let parts = (kernel.gang.size as usize).div_ceil(target.lanes());
    let mut lowerer = Lowerer {
        b: Builder::new(target, parts),
        kernel,
        uses: program.body.use_counts(program.vars),
        values: vec![Forms::default(); program.vars as usize],
        ends: vec![End::default(); program.labels as usize],
        depth: 0,
        steps: FxHashMap::default(),
        group: Regs::new(),
    };
    lowerer.block(&program.body, &[]);
    lowerer.b.finish()
}

/// The registers that hold a value. A uniform one can have both forms, and gets the other on demand.
#[derive(Clone, Default)]
struct Forms {
    scalar: Option<Reg>,
    /// One for each part, or two for 64 bits.
    vectors: Regs,
    /// For a comparison of 64-bit values, its result in lanes of that size.
    wide_mask: Regs,
}

/// Where a break to a label goes.
#[derive(Clone, Default)]
struct End {
    block: BlockId,
    results: Vec<Var>,
    variables: Regs,
    /// The loops round the scope.
    depth: usize,
}

struct Lowerer<'a> {
    b: Builder<'a>,
    kernel: &'a Vectorised,
    uses: Vec<u32>,
    values: Vec<Forms>,
    ends: Vec<End>,
    /// The kernel's own loops round the code that is being lowered.
    depth: usize,
    /// By a counter's register, what each iteration adds to it.
    steps: FxHashMap<Reg, Reg>,
    /// `workgroup_id`.
    group: Regs,
}

impl<'a> Build<'a> for Lowerer<'a> {
    fn b(&mut self) -> &mut Builder<'a> {
        &mut self.b
    }
}

/// Whether a uniform value of this type is kept as a scalar.
fn has_scalar_form(ty: Type) -> bool {
    !matches!(ty, Type::F32 | Type::F64)
}

impl Lowerer<'_> {
    fn is_varying(&self, value: Value) -> bool {
        self.kernel.divergence.is_varying(value)
    }

    /// The registers in the vector form of a type.
    fn count(&self, ty: Type) -> usize {
        self.b.parts * if ty.width() == 64 { 2 } else { 1 }
    }

    /// The bits of a uniform value, or of a vector's first lane.
    fn scalar(&mut self, value: Value) -> Reg {
        let forms = match value {
            Value::Const(_, bits) => return self.b.scalar(bits),
            Value::Var(var) => &self.values[var.id as usize],
        };
        match (forms.scalar, value.ty()) {
            (Some(reg), _) => reg,
            (_, Type::Bool) => self.b.test_masks(Test::Any, &forms.vectors[..1]),
            (_, ty) => self
                .b
                .pure(Op::First(Size::of(ty)), Class::Scalar, &forms.vectors[..1]),
        }
    }

    fn vectors(&mut self, value: Value) -> Regs {
        let known = value.var().map(|var| &self.values[var.id as usize].vectors);
        if let Some(vectors) = known.filter(|it| !it.is_empty()) {
            return vectors.clone();
        }
        let (scalar, ty) = (self.scalar(value), value.ty());
        let reg = match (value, ty) {
            (Value::Const(_, bits), Type::Bool) => self.b.mask(bits != 0),
            (_, Type::Bool) => {
                let zero = self.b.scalar(0);
                let bits = self.b.binary(Sub, S32, zero, scalar);
                self.b
                    .pure(Op::Splat(S32), self.b.target.mask_class(), &[bits])
            }
            _ => self.b.splat(Size::of(ty), scalar),
        };
        smallvec![reg; self.count(ty)]
    }

    /// The registers in which `value` is passed to the result or the parameter `to`.
    fn passed(&mut self, to: Var, value: Value) -> Regs {
        match (self.is_varying(to.into()), has_scalar_form(to.ty)) {
            (true, _) => self.vectors(value),
            (false, true) => smallvec![self.scalar(value)],
            (false, false) => self.vectors(value)[..1].into(),
        }
    }

    fn pass_all(&mut self, to: &[Var], values: &[Value]) -> Regs {
        let pairs = to.iter().zip(values);
        pairs
            .flat_map(|(&to, &value)| self.passed(to, value))
            .collect()
    }

    /// The classes of those registers.
    fn classes(&self, var: Var) -> Vec<Class> {
        match (self.is_varying(var.into()), var.ty) {
            (true, Type::Bool) => vec![self.b.target.mask_class(); self.b.parts],
            (true, ty) => vec![Class::Vector; self.count(ty)],
            (false, ty) if has_scalar_form(ty) => vec![Class::Scalar],
            (false, _) => vec![Class::Vector],
        }
    }

    /// Gives variables their registers, which are as they would be passed.
    fn define(&mut self, vars: &[Var], mut regs: &[Reg]) {
        for &var in vars {
            let own = regs
                .split_off(..self.classes(var).len())
                .unwrap_or_default();
            let vectors = own.iter().copied().cycle().take(self.count(var.ty));
            self.values[var.id as usize] = match own[0].class {
                Class::Scalar => Forms {
                    scalar: Some(own[0]),
                    ..Forms::default()
                },
                _ => Forms {
                    vectors: vectors.collect(),
                    ..Forms::default()
                },
            };
        }
    }

    /// Gives the next values of the loop's `params`, if it is a loop's body.
    fn block(&mut self, block: &Block, params: &[Var]) -> Regs {
        block.stmts.iter().for_each(|stmt| self.stmt(stmt));
        match &block.exit {
            Exit::Break(Label::ROOT, _) | Exit::Unreachable => self.b.ret(),
            Exit::Break(label, values) => {
                let end = self.ends[label.0 as usize].clone();
                let values = self.pass_all(&end.results, values);
                self.b.assign(&end.variables, &values);
                self.b.jump(end.block);
            }
            Exit::Continue(values) => return self.pass_all(params, values),
        }
        Regs::new()
    }

    fn stmt(&mut self, stmt: &Stmt) {
        match &stmt.kind {
            StmtKind::Let(var, op) => self.values[var.id as usize] = self.operation(*var, *op),
            StmtKind::Load(vars, address) => self.load(vars, address),
            StmtKind::Store(address, values) => self.store(address, values),
            StmtKind::Atomic(var, op, address, values) => self.atomic(*var, *op, address, values),
            StmtKind::Subgroup(var, op, values, Some(mask)) => {
                self.subgroup(*var, *op, values, *mask)
            }
            StmtKind::Zero(address) => self.zero(address),
            StmtKind::Scope(scope) => self.scope(scope),
            StmtKind::Barrier { .. } | StmtKind::Subgroup(.., None) | StmtKind::Tile(..) => {
                unreachable!("the passes leave none")
            }
        }
    }

    fn scope(&mut self, scope: &Scope) {
        let classes = Vec::from_iter(scope.results.iter().flat_map(|&it| self.classes(it)));
        let (block, variables) = (self.b.block(), self.b.variables(classes));
        self.define(&scope.results, &variables);
        self.ends[scope.label.0 as usize] = End {
            block,
            results: scope.results.clone(),
            variables,
            depth: self.depth,
        };
        match &scope.kind {
            ScopeKind::Block(body) => drop(self.scoped(Odds::Usual, |it| it.block(body, &[]))),
            ScopeKind::If(condition, then, otherwise) => {
                let (condition, starts) =
                    (self.scalar(*condition), [(); 2].map(|()| self.b.block()));
                self.b.branch(condition, starts[0], starts[1]);
                for (start, arm) in starts.into_iter().zip([then, otherwise]) {
                    self.scoped(self.odds(arm), |it| {
                        it.b.start(start);
                        it.block(arm, &[]);
                    });
                }
            }
            ScopeKind::Loop(params, body) => {
                let (params, first): (Vec<Var>, Vec<Value>) = params.iter().copied().unzip();
                let first = self.pass_all(&params, &first);
                self.depth += 1;
                self.repeat(&first, |it, regs| {
                    it.define(&params, regs);
                    it.note_steps(&params, body);
                    it.block(body, &params)
                });
                self.depth -= 1;
            }
            ScopeKind::Each(_, body) => return self.workgroups(block, body),
        }
        self.b.start(block);
    }

    /// An arm that only leaves a loop is laid out apart from it.
    fn odds(&self, arm: &Block) -> Odds {
        let is_plain = arm.stmts.iter().all(|it| it.scope().is_none());
        match arm.exit {
            Exit::Break(to, _) if is_plain && self.ends[to.0 as usize].depth < self.depth => {
                Odds::Unlikely
            }
            _ => Odds::Usual,
        }
    }

    /// A field of the header, or one of the three in it.
    fn header(&mut self, offset: usize, axis: usize) -> Reg {
        (self.b).constant_at(Class::Scalar, frame::at(offset + 8 * axis).into())
    }

    /// Loops over rows of the grid and along each, so that what depends only on `y` and `z` is
    /// computed once for a row. `body` ends by jumping to `body_end`.
    fn workgroups(&mut self, body_end: BlockId, body: &Block) {
        let count = self.header(offset_of!(Header, launch.count), 0);
        let [x, y, z] = [0, 1, 2].map(|it| self.header(offset_of!(Header, launch.first), it));
        let [width, height] = [0, 1].map(|it| self.header(offset_of!(Header, launch.groups), it));
        let (row_end, end) = (self.b.block(), self.b.block());
        self.repeat(&[count, x, y, z], |it, params| {
            let [count, first, y, z] = [0, 1, 2, 3].map(|at| params[at]);
            let room = it.b.binary(Sub, S64, width, first);
            let taken = it.b.binary(MinU, S64, room, count);
            let stop = it.b.binary(Add, S32, first, taken);
            it.repeat(&[first], |it, x| {
                it.group = smallvec![x[0], y, z];
                it.scoped(Odds::Usual, |it| it.block(body, &[]));
                it.b.start(body_end);
                let next = it.b.with(Add, S32, x[0], 1);
                let goes_on = it.b.binary(LtU, S32, next, stop);
                it.b.jump_unless(goes_on, row_end);
                smallvec![next]
            });
            let b = &mut it.b;
            b.start(row_end);
            let (left, zero) = (b.binary(Sub, S64, count, taken), b.scalar(0));
            let goes_on = b.binary(Ne, S64, left, zero);
            b.jump_unless(goes_on, end);
            let y = b.with(Add, S32, y, 1);
            let wraps = b.binary(Eq, S32, y, height);
            smallvec![
                left,
                zero,
                b.select(wraps, zero, y),
                b.binary(Add, S32, z, wraps)
            ]
        });
        self.b.start(end);
    }
}
