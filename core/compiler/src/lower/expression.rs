//! Expressions: composites, accesses and constants.

use std::sync::Arc;

use naga::{Expression, Handle, Literal, RelationalFunction, ScalarKind, TypeInner};

use super::arithmetic::{Typed, broadcast};
use super::{Frame, Lowering, Operand, Pointer, Result};
use crate::diagnostic::Diagnostic;
use crate::ir::{Address, Binary, Input, MemoryId, Type, Value, WORD};
use crate::layout::Packing;
use crate::limits;

impl Frame<'_> {
    pub(super) fn define(&mut self, handle: Handle<Expression>, operand: Operand) {
        self.evaluated.insert(handle, operand);
        self.history.push(handle);
    }
}

impl<'a> Lowering<'a> {
    /// The value that an expression was given where it was emitted. Those that are never emitted,
    /// such as literals and variables, are evaluated here.
    pub(super) fn operand(&mut self, f: &mut Frame<'a>, at: Handle<Expression>) -> Result<Operand> {
        if let Some(operand) = f.evaluated.get(&at) {
            return Ok(operand.clone());
        }
        match f.function.expressions[at] {
            Expression::Load { .. }
            | Expression::CooperativeLoad { .. }
            | Expression::CallResult(_)
            | Expression::AtomicResult { .. }
            | Expression::WorkGroupUniformLoadResult { .. } => Err(Diagnostic::new(
                "`continuing` uses a value that a `continue` can skip",
            )
            .label(
                f.function.expressions.get_span(at),
                "computed after a `continue`",
            )),
            _ if f.recomputing > limits::EXPRESSION_OPERATORS => Err(Diagnostic::new(format!(
                "the kernel passes the limit of {} operators in one expression",
                limits::EXPRESSION_OPERATORS
            ))
            .label(
                f.function.expressions.get_span(at),
                "`continuing` computes this again",
            )),
            _ => {
                f.recomputing += 1;
                let operand = self.evaluate(f, at);
                f.recomputing -= 1;
                operand
            }
        }
    }

    pub(super) fn scalars(
        &mut self,
        f: &mut Frame<'a>,
        at: Handle<Expression>,
    ) -> Result<Arc<[Value]>> {
        match self.operand(f, at)? {
            Operand::Scalars(scalars) => Ok(scalars),
            Operand::Pointer(_) => self.unsupported("a pointer in this position"),
        }
    }

    pub(super) fn scalar(&mut self, f: &mut Frame<'a>, at: Handle<Expression>) -> Result<Value> {
        Ok(self.scalars(f, at)?[0])
    }

    /// An integer of any width, as an index.
    pub(super) fn index(&mut self, f: &mut Frame<'a>, at: Handle<Expression>) -> Result<Value> {
        let Typed { scalars, kind, .. } = self.typed(f, at)?;
        Ok(self.b.index(scalars[0], kind))
    }

    pub(super) fn pointer(&mut self, f: &mut Frame<'a>, at: Handle<Expression>) -> Result<Pointer> {
        match self.operand(f, at)? {
            Operand::Pointer(pointer) => Ok(pointer),
            Operand::Scalars(_) => self.unsupported("a value in place of a pointer"),
        }
    }

    /// A scalar, vector or matrix with what arithmetic needs to know of its type.
    pub(super) fn typed(&mut self, f: &mut Frame<'a>, at: Handle<Expression>) -> Result<Typed> {
        let inner = f.info[at].ty.inner_with(&self.module.types);
        let rows = match inner {
            TypeInner::Matrix { rows, .. } => Some(*rows as usize),
            _ => None,
        };
        let kind = inner.scalar_kind().unwrap_or(ScalarKind::Float);
        Ok(Typed {
            scalars: self.scalars(f, at)?,
            kind,
            rows,
        })
    }

    pub(super) fn evaluate(
        &mut self,
        f: &mut Frame<'a>,
        at: Handle<Expression>,
    ) -> Result<Operand> {
        self.grow(1)?;
        let scalars = match f.function.expressions[at] {
            Expression::Constant(constant) => {
                return Ok(Operand::Scalars(
                    self.constant(self.module.constants[constant].init)?,
                ));
            }
            Expression::FunctionArgument(index) => return Ok(f.arguments[index as usize].clone()),
            Expression::LocalVariable(local) => {
                return Ok(Operand::Pointer(f.locals[local.index()].clone()));
            }
            Expression::GlobalVariable(global) => return self.global(global).map(Operand::Pointer),
            Expression::Access { base, index } => {
                let index = self.index(f, index)?;
                return self.access(f, base, index);
            }
            Expression::AccessIndex { base, index } => {
                return self.access(f, base, Value::int(index));
            }
            Expression::Literal(literal) => vec![self.literal(literal)?],
            Expression::ZeroValue(ty) => self.dense(ty).and_then(|layout| self.zeros(&layout))?,
            Expression::Compose { ref components, .. } => {
                self.compose(components, |this, part| this.scalars(f, part))?
            }
            Expression::Splat { size, value } => vec![self.scalar(f, value)?; size as usize],
            Expression::Swizzle {
                size,
                vector,
                pattern,
            } => {
                let vector = self.scalars(f, vector)?;
                pattern[..size as usize]
                    .iter()
                    .map(|&from| vector[from as usize])
                    .collect()
            }
            Expression::Load { pointer } => {
                let pointer = self.pointer(f, pointer)?;
                self.load(&pointer)?
            }
            Expression::ArrayLength(pointer) => {
                let memory = self.pointer(f, pointer)?.address.memory;
                vec![self.b.input(Input::ArrayLength(memory))]
            }
            Expression::Unary { op, expr } => {
                let Typed { scalars, kind, .. } = self.typed(f, expr)?;
                scalars
                    .iter()
                    .map(|&a| self.b.wgsl_unary(op, kind, a))
                    .collect()
            }
            Expression::Binary { op, left, right } => match self.tile(f, at) {
                Some((tile, _)) => self.tile_arithmetic(f, tile, op, [left, right])?,
                None => {
                    let (left, right) = (self.typed(f, left)?, self.typed(f, right)?);
                    self.b.wgsl_binary(op, &left, &right)
                }
            },
            Expression::CooperativeLoad { ref data, .. } => self.move_tile(f, at, data, None)?,
            Expression::CooperativeMultiplyAdd { a, b, c } => self.multiply_tiles(f, [a, b, c])?,
            Expression::Select {
                condition,
                accept,
                reject,
            } => {
                let [c, yes, no] = [condition, accept, reject].map(|it| self.scalars(f, it));
                broadcast([&c?, &yes?, &no?], |[c, yes, no]| self.b.select(c, yes, no))
            }
            Expression::Relational { fun, argument } => {
                let (op, empty) = match fun {
                    RelationalFunction::All => (Binary::And, true),
                    RelationalFunction::Any => (Binary::Or, false),
                    _ => return self.unsupported("this function"),
                };
                let parts = self.scalars(f, argument)?;
                vec![
                    parts
                        .iter()
                        .fold(Value::bool(empty), |all, &it| self.b.binary(op, all, it)),
                ]
            }
            Expression::Math {
                fun,
                arg,
                arg1,
                arg2,
                arg3,
            } => {
                let arguments = [Some(arg), arg1, arg2, arg3].into_iter().flatten();
                let arguments = arguments
                    .map(|it| self.typed(f, it))
                    .collect::<Result<Vec<_>>>()?;
                self.b.builtin(fun, &arguments)?
            }
            Expression::As { expr, target } => {
                let to = (target.kind, self.scalar_type(target)?);
                let Typed { scalars, kind, .. } = self.typed(f, expr)?;
                scalars.iter().map(|&a| self.b.cast(a, kind, to)).collect()
            }
            Expression::Bitcast { expr, ty } => {
                let (to, scalars) = (self.dense(ty)?.ir_type(), self.scalars(f, expr)?);
                self.b.wgsl_bitcast(&scalars, to)
            }
            _ => return self.unsupported("this expression"),
        };
        Ok(Operand::Scalars(scalars.into()))
    }

    fn scalar_type(&mut self, scalar: naga::Scalar) -> Result<Type> {
        Ok(self
            .layouts
            .scalar(scalar, Packing::Host, self.b.span)?
            .ir_type())
    }

    fn global(&mut self, global: Handle<naga::GlobalVariable>) -> Result<Pointer> {
        if let Some(pointer) = self.globals.get(&global) {
            return Ok(pointer.clone());
        }
        // It is named but never accessed, as in `let p = &x;`, so it has no memory.
        let layout = self.dense(self.module.global_variables[global].ty)?;
        Ok(Pointer {
            address: Address::start_of(MemoryId(u32::MAX)),
            layout,
        })
    }

    fn access(
        &mut self,
        f: &mut Frame<'a>,
        base: Handle<Expression>,
        at: Value,
    ) -> Result<Operand> {
        let scalars = match self.operand(f, base)? {
            Operand::Pointer(pointer) => return Ok(Operand::Pointer(pointer.part(at))),
            Operand::Scalars(scalars) => scalars,
        };
        let inner = f.info[base].ty.inner_with(&self.module.types);
        let whole = Pointer {
            address: Address::start_of(MemoryId(u32::MAX)),
            layout: Arc::new(
                self.layouts
                    .of_inner(inner, Packing::Counted, self.b.span)?,
            ),
        };
        let part = whole.part(at);
        if part.address.indexes.is_empty() {
            let [first, count] = [part.address.offset, part.layout.size()].map(|it| it / WORD);
            return Ok(Operand::Scalars(
                scalars[first as usize..][..count as usize].into(),
            ));
        }
        let layout = self.layouts.of_inner(inner, Packing::Dense, self.b.span)?;
        let part = self.spill(Arc::new(layout), &scalars)?.part(at);
        Ok(Operand::Scalars(self.load(&part)?.into()))
    }

    fn compose(
        &mut self,
        parts: &[Handle<Expression>],
        mut evaluate: impl FnMut(&mut Self, Handle<Expression>) -> Result<Arc<[Value]>>,
    ) -> Result<Vec<Value>> {
        let mut scalars = Vec::new();
        for &part in parts {
            let part = evaluate(self, part)?;
            self.grow(part.len())?;
            scalars.extend_from_slice(&part);
        }
        Ok(scalars)
    }

    /// A module-scope expression, which naga has already evaluated.
    pub(super) fn constant(&mut self, at: Handle<Expression>) -> Result<Arc<[Value]>> {
        if let Some(scalars) = self.constants.get(&at) {
            return Ok(scalars.clone());
        }
        let scalars = match self.module.global_expressions[at] {
            Expression::Constant(named) => return self.constant(self.module.constants[named].init),
            Expression::Literal(literal) => vec![self.literal(literal)?],
            Expression::ZeroValue(ty) => self.dense(ty).and_then(|layout| self.zeros(&layout))?,
            Expression::Compose { ref components, .. } => {
                self.compose(components, Self::constant)?
            }
            Expression::Splat { size, value } => self.constant(value)?.repeat(size as usize),
            _ => return self.unsupported("this constant expression"),
        };
        Ok(self.constants.entry(at).or_insert(scalars.into()).clone())
    }

    fn literal(&mut self, literal: Literal) -> Result<Value> {
        let bits = match literal {
            Literal::F16(value) => value.to_bits().into(),
            Literal::F32(value) => value.to_bits().into(),
            Literal::F64(value) | Literal::AbstractFloat(value) => value.to_bits() as i64,
            Literal::I16(value) => value.into(),
            Literal::U16(value) => value.into(),
            Literal::I32(value) => value.into(),
            Literal::U32(value) => value.into(),
            Literal::I64(value) | Literal::AbstractInt(value) => value,
            Literal::U64(value) => value as i64,
            Literal::Bool(value) => value.into(),
        };
        Ok(self.scalar_type(literal.scalar())?.int(bits))
    }
}
