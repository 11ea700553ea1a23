//! Keeps a cooperative matrix inside its array. naga checks only where it starts, and a driver's own
//! bounds checks need not cover it. One that does not fit is loaded as zeros, and is not stored.

use wgpu::naga::BinaryOperator::{self, Divide, Less, LessEqual, LogicalAnd, Subtract};
use wgpu::naga::proc::{GlobalCtx, IndexableLength};
use wgpu::naga::valid::FunctionInfo;
use wgpu::naga::{Block, CooperativeData, Expression, Function, Literal, LocalVariable};
use wgpu::naga::{Module, Scalar, Span, Statement, Type, TypeInner};

use super::renumber::{self, Value};
use super::{Error, blocks, emit, functions, types};

/// Every index must have 32 bits.
pub(super) fn guard(module: &mut Module) -> Result<(), Error> {
    let info = types(module)?;
    for (function, info) in functions(&mut module.functions, &mut module.entry_points, &info) {
        // Each load is followed by a variable, whose contents take the place of its result.
        let mut locals = function.local_variables.clone();
        let known = locals.len();
        renumber::rewrite(function, |output, old, _, expression| {
            let is_load = matches!(expression, Expression::CooperativeLoad { .. });
            output.push(expression);
            if is_load {
                let (name, init, span) = (None, None, Span::UNDEFINED);
                let inner = info[old].ty.inner_with(&module.types).clone();
                let ty = module.types.insert(Type { name: None, inner }, span);
                let local = locals.append(LocalVariable { name, ty, init }, span);
                let pointer = output.push(Expression::LocalVariable(local));
                output.push(Expression::Load { pointer });
            }
        });
        for (_, local, span) in locals.drain().skip(known) {
            function.local_variables.append(local, span);
        }
    }

    let info = types(module)?;
    let context = GlobalCtx {
        types: &module.types,
        constants: &module.constants,
        overrides: &module.overrides,
        global_expressions: &module.global_expressions,
    };
    for (function, info) in functions(&mut module.functions, &mut module.entry_points, &info) {
        let mut body = std::mem::take(&mut function.body);
        let mut guard = Guard {
            context,
            function,
            info,
            tests: Block::new(),
        };
        guard.block(&mut body);
        function.body = body;
    }
    Ok(())
}

struct Guard<'a> {
    context: GlobalCtx<'a>,
    function: &'a mut Function,
    /// It knows only the expressions that the function had at first.
    info: &'a FunctionInfo,
    /// What must be evaluated before the statement in hand.
    tests: Block,
}

impl<'a> Guard<'a> {
    fn block(&mut self, block: &mut Block) {
        for (mut statement, span) in std::mem::take(block).span_into_iter() {
            for inner in blocks(&mut statement) {
                self.block(inner);
            }
            let Some((tile, data)) = self.access(&statement) else {
                block.push(statement, span);
                continue;
            };
            let condition = self.fits(tile, data);
            let is_load = matches!(statement, Statement::Emit(_));
            let (mut accept, mut reject) = (Block::from_vec(vec![statement]), Block::new());
            let next = self
                .function
                .expressions
                .range_from(tile.index() + 1)
                .next();
            if let Some(pointer) = next.filter(|_| is_load)
                && let Expression::LocalVariable(local) = self.function.expressions[pointer]
            {
                let zero = self.emit(Expression::ZeroValue(
                    self.function.local_variables[local].ty,
                ));
                for (arm, value) in [(&mut accept, tile), (&mut reject, zero)] {
                    arm.push(Statement::Store { pointer, value }, span);
                }
            }
            block.append(&mut self.tests);
            let guarded = Statement::If {
                condition,
                accept,
                reject,
            };
            block.push(guarded, span);
        }
    }

    /// The matrix that a statement loads or stores, and where. Renumbering gave each expression an
    /// `Emit` of its own.
    fn access(&self, statement: &Statement) -> Option<(Value, CooperativeData)> {
        match statement {
            Statement::CooperativeStore { target, data } => Some((*target, *data)),
            Statement::Emit(range) => {
                let first = range.clone().next()?;
                match self.function.expressions[first] {
                    Expression::CooperativeLoad { data, .. } => Some((first, data)),
                    _ => None,
                }
            }
            _ => None,
        }
    }

    /// Whether every index on the way to the matrix is in range, and its last element too.
    fn fits(&mut self, tile: Value, data: CooperativeData) -> Value {
        let size = match *self.type_of(tile) {
            TypeInner::CooperativeMatrix { rows, .. } => rows as u32,
            _ => 0,
        };
        let line = match self.pointee(data.pointer) {
            Some(&TypeInner::Vector { size: scalars, .. }) => size / scalars as u32,
            _ => size,
        };
        let (mut pointer, mut all) = (
            data.pointer,
            self.emit(Expression::Literal(Literal::Bool(true))),
        );
        loop {
            let (base, index) = match self.function.expressions[pointer] {
                Expression::Access { base, index } => (base, self.unsigned(index)),
                Expression::AccessIndex { base, index } => (base, self.number(index)),
                _ => return all,
            };
            if let Some(length) = self.length(base) {
                let mut tests = vec![self.binary(Less, index, length)];
                if pointer == data.pointer {
                    // It divides, since a product could wrap.
                    let (line, steps) = (self.number(line), self.number(size - 1));
                    let room = self.binary(Subtract, length, index);
                    let spare = self.binary(Subtract, room, line);
                    let max_stride = self.binary(Divide, spare, steps);
                    let stride = self.unsigned(data.stride);
                    tests.push(self.binary(LessEqual, line, room));
                    tests.push(self.binary(LessEqual, stride, max_stride));
                }
                all = (tests.into_iter()).fold(all, |all, it| self.binary(LogicalAnd, all, it));
            }
            pointer = base;
        }
    }

    /// The length of the array that `pointer` leads to, if it is one.
    fn length(&mut self, pointer: Value) -> Option<Value> {
        let TypeInner::Array { size, .. } = self.pointee(pointer)? else {
            return None;
        };
        Some(match size.resolve(self.context) {
            Ok(IndexableLength::Known(length)) => self.number(length),
            Ok(IndexableLength::Dynamic) => self.emit(Expression::ArrayLength(pointer)),
            Err(_) => self.number(0),
        })
    }

    fn type_of(&self, value: Value) -> &'a TypeInner {
        self.info[value].ty.inner_with(self.context.types)
    }

    fn pointee(&self, pointer: Value) -> Option<&'a TypeInner> {
        match *self.type_of(pointer) {
            TypeInner::Pointer { base, .. } => Some(&self.context.types[base].inner),
            _ => None,
        }
    }

    fn emit(&mut self, expression: Expression) -> Value {
        let arena = &mut self.function.expressions;
        emit(arena, &mut self.tests, expression, Span::UNDEFINED)
    }

    fn number(&mut self, value: u32) -> Value {
        self.emit(Expression::Literal(Literal::U32(value)))
    }

    fn unsigned(&mut self, expr: Value) -> Value {
        let target = Scalar::U32;
        self.emit(Expression::As { expr, target })
    }

    fn binary(&mut self, op: BinaryOperator, left: Value, right: Value) -> Value {
        self.emit(Expression::Binary { op, left, right })
    }
}
