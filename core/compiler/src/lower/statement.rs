//! Statements: control flow, calls, stores and atomics.

use std::collections::HashMap;

use naga::valid::FunctionInfo;
use naga::{AtomicFunction, Barrier, Expression, Handle, Span, Statement, SwitchCase, SwitchValue};

use super::{Frame, Lowering, Operand, Pointer, Result};
use crate::interface::Scalar;
use crate::ir::{AtomicOp, Binary, Exit, Label, ScopeKind, StmtKind, SubgroupOp, Unary, Value};

fn leave(label: Label) -> Exit {
    Exit::Break(label, Vec::new())
}

impl<'a> Lowering<'a> {
    /// Lowers a function's body in place. Its `return`s store to `result` and break to `return_to`.
    pub(super) fn inline(
        &mut self,
        function: &'a naga::Function,
        info: &'a FunctionInfo,
        arguments: Vec<Operand>,
        return_to: Label,
        result: Option<Pointer>,
    ) -> Result<()> {
        let mut frame = Frame {
            function,
            info,
            arguments,
            locals: Vec::new(),
            evaluated: HashMap::new(),
            history: Vec::new(),
            recomputing: 0,
            result,
            return_to,
            break_to: return_to,
            continue_to: return_to,
        };
        for (handle, local) in function.local_variables.iter() {
            self.b.span = function.local_variables.get_span(handle);
            self.grow(1)?;
            let layout = self.dense(local.ty)?;
            let first = local
                .init
                .map(|init| self.scalars(&mut frame, init))
                .transpose()?;
            let name = local.name.as_deref().unwrap_or("temporary");
            frame
                .locals
                .push(self.private(name, layout, first.as_deref())?);
        }
        self.statements(&mut frame, function.body.span_iter())
    }

    fn statements<'s>(
        &mut self,
        f: &mut Frame<'a>,
        statements: impl Iterator<Item = (&'s Statement, &'s Span)>,
    ) -> Result<()> {
        for (statement, span) in statements {
            if !self.b.is_reachable() {
                break;
            }
            self.locate(*span);
            self.grow(1)?;
            self.statement(f, statement)?;
        }
        Ok(())
    }

    pub(super) fn locate(&mut self, span: Span) {
        if span.is_defined() {
            self.b.span = span;
        }
    }

    fn statement(&mut self, f: &mut Frame<'a>, statement: &Statement) -> Result<()> {
        match statement {
            Statement::Emit(range) => {
                for handle in range.clone() {
                    self.locate(f.function.expressions.get_span(handle));
                    let operand = self.evaluate(f, handle)?;
                    f.define(handle, operand);
                }
            }
            Statement::Block(block) => self.statements(f, block.span_iter())?,
            Statement::If {
                condition,
                accept,
                reject,
            } => {
                let condition = self.scalar(f, *condition)?;
                self.branch(condition, |this, taken| {
                    this.statements(f, if taken { accept } else { reject }.span_iter())
                })?;
            }
            Statement::Switch { selector, cases } => self.switch(f, *selector, cases)?,
            Statement::Loop {
                body,
                continuing,
                break_if,
            } => {
                self.repeat(f, body, continuing, *break_if)?;
            }
            Statement::Break => self.b.exit(leave(f.break_to)),
            Statement::Continue => self.b.exit(leave(f.continue_to)),
            Statement::Return { value } => {
                if let (Some(value), Some(result)) = (value, f.result.clone()) {
                    let scalars = self.scalars(f, *value)?;
                    self.store(&result, &scalars)?;
                }
                self.b.exit(leave(f.return_to));
            }
            Statement::ControlBarrier(flags) | Statement::MemoryBarrier(flags) => {
                if flags.contains(Barrier::SUB_GROUP) {
                    self.subgroup(SubgroupOp::Barrier, &[]);
                    return Ok(());
                }
                self.b.push(StmtKind::Barrier {
                    workgroup: flags.contains(Barrier::WORK_GROUP),
                    storage: flags.contains(Barrier::STORAGE),
                });
            }
            Statement::Store { pointer, value } => {
                let (pointer, scalars) = (self.pointer(f, *pointer)?, self.scalars(f, *value)?);
                self.store(&pointer, &scalars)?;
            }
            Statement::Atomic {
                pointer,
                fun,
                value,
                result,
            } => {
                let scalars = self.update(f, *pointer, *fun, *value)?;
                result
                    .iter()
                    .for_each(|&at| f.define(at, Operand::Scalars(scalars[..].into())));
            }
            Statement::WorkGroupUniformLoad { pointer, result } => {
                let pointer = self.pointer(f, *pointer)?;
                self.b.push(StmtKind::Barrier {
                    workgroup: true,
                    storage: false,
                });
                f.define(*result, Operand::Scalars(self.load(&pointer)?.into()));
                self.b.push(StmtKind::Barrier {
                    workgroup: true,
                    storage: false,
                });
            }
            Statement::Call {
                function,
                arguments,
                result,
            } => {
                self.call(f, *function, arguments, *result)?;
            }
            Statement::SubgroupBallot { result, predicate } => {
                let predicate = predicate.map(|it| self.scalar(f, it)).transpose()?;
                let words = self.ballot(predicate.unwrap_or(Value::bool(true)));
                f.define(*result, Operand::Scalars(words.into()));
            }
            Statement::SubgroupGather {
                mode,
                argument,
                result,
            } => {
                let scalars = self.gather(f, *mode, *argument)?;
                f.define(*result, Operand::Scalars(scalars.into()));
            }
            Statement::SubgroupCollectiveOperation {
                op,
                collective_op,
                argument,
                result,
            } => {
                let typed = self.typed(f, *argument)?;
                let each = |&value| self.collective(*op, *collective_op, typed.kind, value);
                f.define(
                    *result,
                    Operand::Scalars(typed.scalars.iter().map(each).collect()),
                );
            }
            Statement::CooperativeStore { target, data } => {
                let values = self.scalars(f, *target)?;
                self.move_tile(f, *target, data, Some(&values))?;
            }
            _ => return self.unsupported("this statement"),
        }
        Ok(())
    }

    /// A block that `body` can leave early by breaking to the label that it is given.
    fn block(&mut self, body: impl FnOnce(&mut Self, Label) -> Result<()>) -> Result<()> {
        let label = self.b.label();
        self.b.open();
        body(self, label)?;
        let block = self.b.close(leave(label));
        self.b.scope(label, &[], ScopeKind::Block(block));
        Ok(())
    }

    /// An `if`. `arm` is called for each outcome of the condition that is possible.
    fn branch(
        &mut self,
        condition: Value,
        mut arm: impl FnMut(&mut Self, bool) -> Result<()>,
    ) -> Result<()> {
        if let Some(bits) = condition.bits() {
            return arm(self, bits != 0);
        }
        let (label, span) = (self.b.label(), self.b.span);
        let [then, otherwise] = [true, false].map(|taken| {
            self.b.open();
            arm(self, taken).map(|()| self.b.close(leave(label)))
        });
        self.b.span = span;
        self.b
            .scope(label, &[], ScopeKind::If(condition, then?, otherwise?));
        Ok(())
    }

    /// A chain of tests in one block, with the default last.
    fn switch(
        &mut self,
        f: &mut Frame<'a>,
        selector: Handle<Expression>,
        cases: &[SwitchCase],
    ) -> Result<()> {
        let selector = self.scalar(f, selector)?;
        let is_default = |case: &SwitchCase| case.value == SwitchValue::Default;
        // `case 1, 2:` arrives as empty cases that fall through to the one with the body.
        let mut clauses: Vec<_> = cases.split_inclusive(|case| !case.fall_through).collect();
        clauses.sort_by_key(|clause| clause.iter().any(is_default));
        let outer = f.break_to;
        self.block(|this, label| {
            f.break_to = label;
            for clause in clauses {
                if !this.b.is_reachable() {
                    break;
                }
                let matches = clause.iter().fold(Value::bool(false), |any, case| {
                    let value = match case.value {
                        SwitchValue::I32(value) => value.into(),
                        SwitchValue::U32(value) => value.into(),
                        SwitchValue::Default => return Value::bool(true),
                    };
                    let equal = this
                        .b
                        .binary(Binary::Eq, selector, selector.ty().int(value));
                    this.b.binary(Binary::Or, any, equal)
                });
                this.branch(matches, |this, taken| {
                    if taken {
                        this.statements(f, clause.iter().flat_map(|case| case.body.span_iter()))?;
                        this.b.exit(leave(label));
                    }
                    Ok(())
                })?;
            }
            Ok(())
        })?;
        f.break_to = outer;
        Ok(())
    }

    fn repeat(
        &mut self,
        f: &mut Frame<'a>,
        body: &naga::Block,
        continuing: &naga::Block,
        break_if: Option<Handle<Expression>>,
    ) -> Result<()> {
        let (label, span, outer) = (self.b.label(), self.b.span, (f.break_to, f.continue_to));
        f.break_to = label;
        self.b.open();
        // `continuing` may use what the body defines before its first `continue`, so only the
        // rest goes inside the block that `continue` leaves.
        let head = body.iter().position(continues).unwrap_or(body.len());
        self.statements(f, body.span_iter().take(head))?;
        if self.b.is_reachable() {
            let known = f.history.len();
            self.block(|this, rest| {
                f.continue_to = rest;
                this.statements(f, body.span_iter().skip(head))
            })?;
            for handle in f.history.split_off(known) {
                f.evaluated.remove(&handle);
            }
        }
        self.statements(f, continuing.span_iter())?;
        if let Some(condition) = break_if.filter(|_| self.b.is_reachable()) {
            let condition = self.scalar(f, condition)?;
            self.branch(condition, |this, taken| {
                if taken {
                    this.b.exit(leave(label));
                }
                Ok(())
            })?;
        }
        let body = self.b.close(Exit::Continue(Vec::new()));
        self.b.span = span;
        self.b.scope(label, &[], ScopeKind::Loop(Vec::new(), body));
        (f.break_to, f.continue_to) = outer;
        Ok(())
    }

    fn call(
        &mut self,
        f: &mut Frame<'a>,
        callee: Handle<naga::Function>,
        arguments: &[Handle<Expression>],
        result: Option<Handle<Expression>>,
    ) -> Result<()> {
        let (function, info) = (&self.module.functions[callee], &self.info[callee]);
        let arguments = arguments
            .iter()
            .map(|&it| self.operand(f, it))
            .collect::<Result<_>>()?;
        let layout = function
            .result
            .as_ref()
            .map(|result| self.dense(result.ty))
            .transpose()?;
        let slot = layout
            .map(|layout| self.private("result", layout, None))
            .transpose()?;
        let span = self.b.span;
        self.block(|this, label| this.inline(function, info, arguments, label, slot.clone()))?;
        self.b.span = span;
        if let (Some(result), Some(slot), true) = (result, slot, self.b.is_reachable()) {
            f.define(result, Operand::Scalars(self.load(&slot)?.into()));
        }
        Ok(())
    }

    /// An atomic read-modify-write, and the scalars of its result.
    fn update(
        &mut self,
        f: &mut Frame<'a>,
        pointer: Handle<Expression>,
        function: AtomicFunction,
        value: Handle<Expression>,
    ) -> Result<Vec<Value>> {
        let Pointer { address, layout } = self.pointer(f, pointer)?;
        let value = self.scalar(f, value)?;
        let signed = matches!(layout.scalar(), Some(Scalar::I32 | Scalar::I64));
        let (ty, float) = (value.ty(), value.ty().is_float());
        let (op, value) = match function {
            AtomicFunction::Add if float => (AtomicOp::FAdd, value),
            AtomicFunction::Subtract if float => (AtomicOp::FAdd, self.b.unary(Unary::FNeg, value)),
            AtomicFunction::Add => (AtomicOp::Add, value),
            AtomicFunction::Subtract => (AtomicOp::Add, self.b.negate(value)),
            AtomicFunction::And => (AtomicOp::And, value),
            AtomicFunction::InclusiveOr => (AtomicOp::Or, value),
            AtomicFunction::ExclusiveOr => (AtomicOp::Xor, value),
            AtomicFunction::Min if signed => (AtomicOp::MinS, value),
            AtomicFunction::Min => (AtomicOp::MinU, value),
            AtomicFunction::Max if signed => (AtomicOp::MaxS, value),
            AtomicFunction::Max => (AtomicOp::MaxU, value),
            AtomicFunction::Exchange { compare: None } => (AtomicOp::Exchange, value),
            AtomicFunction::Exchange {
                compare: Some(expected),
            } => {
                let expected = self.scalar(f, expected)?;
                let old = self.atomic(AtomicOp::CompareExchange, ty, address, &[value, expected]);
                return Ok(vec![old, self.b.binary(Binary::Eq, old, expected)]);
            }
        };
        Ok(vec![self.atomic(op, ty, address, &[value])])
    }
}

/// Whether `statement` holds a `continue` of the loop that it is in.
fn continues(statement: &Statement) -> bool {
    match statement {
        Statement::Continue => true,
        Statement::Block(block) => block.iter().any(continues),
        Statement::If { accept, reject, .. } => accept.iter().chain(reject.iter()).any(continues),
        Statement::Switch { cases, .. } => cases.iter().any(|case| case.body.iter().any(continues)),
        _ => false,
    }
}
