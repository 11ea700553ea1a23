//! The pure operations, as scalars or across a gang's parts.

use std::mem::offset_of;

use tripod_compiler::ir::Binary::{self, *};
use tripod_compiler::ir::{Convert, Input, Op, Space, Type, Unary, Value, Var};

use super::{Forms, Lowerer, has_scalar_form};
use crate::jit::builder::Regs;
use crate::jit::frame::{self, Binding, Header, Lanes};
use crate::jit::lir::Size::{self, S32, S64};
use crate::jit::lir::{self, Reg, Test};

/// Declares what generated code calls for an angle that its polynomials cannot reduce.
macro_rules! callee {
    ($abi:literal) => {
        extern $abi fn turn<const IS_SINE: bool>(lanes: &mut Lanes) {
            let op = if IS_SINE { Unary::Sin } else { Unary::Cos };
            *lanes = lanes.map(|bits| op.eval32(bits));
        }
    };
}
#[cfg(target_arch = "x86_64")]
callee!("sysv64");
#[cfg(not(target_arch = "x86_64"))]
callee!("C");

impl Lowerer<'_> {
    pub(super) fn operation(&mut self, var: Var, op: Op) -> Forms {
        let mut forms = Forms::default();
        if !self.is_varying(var.into()) {
            forms.scalar = self.scalar_operation(op);
        }
        match op {
            _ if forms.scalar.is_some() => {}
            Op::Binary(op, a, b) if op.compares() && a.ty().width() == 64 => {
                forms.wide_mask = self.each_part(op, a, b);
                let narrow = |pair: &[Reg]| {
                    let lanes = self.b.unzip(pair[0], pair[1])[0];
                    self.b.lanes_to_mask(lanes)
                };
                forms.vectors = forms.wide_mask.chunks(2).map(narrow).collect();
            }
            _ => forms.vectors = self.vector_operation(op),
        }
        forms
    }

    /// A uniform operation, unless it is better done in a vector.
    fn scalar_operation(&mut self, op: Op) -> Option<Reg> {
        let is_scalar = |value: Value| {
            value
                .var()
                .is_some_and(|it| self.values[it.id as usize].scalar.is_some())
        };
        let stays_scalar = op.operands().any(is_scalar) || !op.is_cheap();
        Some(match op {
            Op::Input(input) => self.input(input),
            Op::Unary(Unary::AnyLane, a) if self.is_varying(a) => {
                let masks = self.vectors(a);
                self.b.test_masks(Test::Any, &masks)
            }
            Op::Unary(Unary::FirstLane, a) if a.ty() == Type::Bool && self.is_varying(a) => {
                let masks = self.vectors(a);
                let bits = self.b.mask_bits(&masks[..1]);
                self.b.with(And, S32, bits, 1)
            }
            Op::Unary(Unary::AnyLane | Unary::FirstLane, a) => self.scalar(a),
            _ if !stays_scalar || !has_scalar_form(op.ty()) => return None,
            _ if !op.operands().all(|it| has_scalar_form(it.ty())) => return None,
            Op::Unary(Unary::Not, a) => {
                let a = self.scalar(a);
                self.b.not(a)
            }
            Op::Unary(Unary::LeadingZeros, a) => {
                let a = self.scalar(a);
                self.b
                    .pure(lir::Op::Unary(Unary::LeadingZeros, S32), a.class, &[a])
            }
            Op::Binary(op, a, b) => {
                let (size, a, b) = (Size::of(a.ty()), self.scalar(a), self.scalar(b));
                self.b.binary(op, size, a, b)
            }
            Op::Select(condition, yes, no) => {
                let [condition, yes, no] = [condition, yes, no].map(|it| self.scalar(it));
                self.b.select(condition, yes, no)
            }
            Op::Convert(op, to, a) => {
                let a = self.scalar(a);
                match (op, to) {
                    (Convert::Truncate, Type::I16) => self.b.with(And, S32, a, 0xffff),
                    (Convert::Truncate, _) => self.b.pure(lir::Op::Truncate, a.class, &[a]),
                    (Convert::ExtendS, Type::I64) => self.b.sign_extend(a),
                    (Convert::ExtendS, _) => {
                        let raised = self.b.with(Shl, S32, a, 16);
                        self.b.with(ShrS, S32, raised, 16)
                    }
                    _ => a,
                }
            }
            Op::Unary(..) | Op::Fma(..) => return None,
        })
    }

    pub(super) fn input(&mut self, input: Input) -> Reg {
        match input {
            Input::GroupId(axis) => self.group[axis],
            Input::GroupCount(axis) => self.header(offset_of!(Header, launch.groups), axis),
            Input::ArrayLength(memory) => match self.kernel.program.memory(memory).space {
                Space::Binding(index, _) => self.binding(index, offset_of!(Binding, length)),
                _ => unreachable!("only a binding has a run-time array"),
            },
            Input::WantsFastPaths => self.b.scalar(1),
            _ => unreachable!("the passes leave no {input}"),
        }
    }

    /// A field of a [`Binding`].
    pub(super) fn binding(&mut self, index: u32, offset: usize) -> Reg {
        self.header(frame::binding(index as usize) + offset, 0)
    }

    fn each_part(&mut self, op: Binary, a: Value, b: Value) -> Regs {
        let (size, a, b) = (Size::of(a.ty()), self.vectors(a), self.vectors(b));
        let pairs = a.into_iter().zip(b);
        pairs.map(|(a, b)| self.b.binary(op, size, a, b)).collect()
    }

    fn vector_operation(&mut self, op: Op) -> Regs {
        let size = Size::of(op.ty());
        match op {
            Op::Input(_) => self.b.ramp(1),
            Op::Unary(op @ (Unary::Sin | Unary::Cos), a) => self.call(op, a),
            Op::Unary(op, a) => {
                let (ty, a) = (a.ty(), self.vectors(a));
                let each = a.into_iter().map(|a| match ty {
                    Type::Bool => self.b.not(a),
                    Type::I32 => self.b.bit_operation(op, a),
                    _ => self.b.float_unary(op, size, a),
                });
                each.collect()
            }
            Op::Binary(op @ (DivS | DivU | RemS | RemU), a, b) if size == S64 => {
                self.divide_by_lane(op, a, b)
            }
            Op::Binary(op @ (DivS | DivU | RemS | RemU), a, b) if !self.is_varying(b) => {
                let (a, b) = (self.vectors(a), self.scalar(b));
                a.into_iter()
                    .map(|a| self.b.divide(op, size, a, b))
                    .collect()
            }
            Op::Binary(op, a, b) => self.each_part(op, a, b),
            Op::Convert(op, to, a) => {
                let (from, a) = (a.ty(), self.vectors(a));
                let parts = a.chunks(a.len() / self.b.parts);
                parts
                    .flat_map(|it| self.b.convert(op, from, to, it))
                    .collect()
            }
            Op::Fma(a, b, c) => {
                let [a, b, c] = [a, b, c].map(|it| self.vectors(it));
                (0..a.len())
                    .map(|at| self.b.fma(size, [a[at], b[at], c[at]]))
                    .collect()
            }
            Op::Select(condition, yes, no) => {
                let masks = match size {
                    S32 => self.vectors(condition),
                    S64 => self.wide_mask(condition),
                };
                let (yes, no) = (self.vectors(yes), self.vectors(no));
                (0..yes.len())
                    .map(|at| self.b.select(masks[at], yes[at], no[at]))
                    .collect()
            }
        }
    }

    fn wide_mask(&mut self, condition: Value) -> Regs {
        let known = condition
            .var()
            .map(|var| &self.values[var.id as usize].wide_mask);
        if let Some(masks) = known.filter(|it| !it.is_empty()) {
            return masks.clone();
        }
        let masks = self.vectors(condition).into_iter();
        let each = masks.flat_map(|mask| {
            let lanes = self.b.mask_to_lanes(mask);
            self.b.zip(lanes, lanes)
        });
        each.collect()
    }

    fn divide_by_lane(&mut self, op: Binary, a: Value, b: Value) -> Regs {
        let (a, b) = (self.lanes_of(a, 0), self.lanes_of(b, 2));
        let everyone = self.vectors(Value::bool(true));
        self.b.for_each_lane(&everyone, |this, lane| {
            let (a, b) = (a.get(this, lane), b.get(this, lane));
            let result = this.binary(op, S64, a, b);
            this.set_lane(4, S64, lane, result);
        });
        self.b.unbuffer(4, S64)
    }

    /// The passes leave a call only on the path for a huge angle.
    fn call(&mut self, op: Unary, a: Value) -> Regs {
        let function = match op {
            Unary::Sin => turn::<true> as *const (),
            _ => turn::<false> as *const (),
        };
        let a = self.vectors(a);
        self.b.buffer(0, S32, &a);
        self.b
            .write(lir::Op::Call(function.expose_provenance()), &[]);
        self.b.unbuffer(0, S32)
    }
}
