//! Calls, stores and barriers that a writer or a compiler refuses.
//!
//! - SPIR-V passes only whole variables, and naga's writer panics on `bump(&cells[i])`. The part is
//!   copied to a variable of its own for the call, and back after it. WGSL's rule against aliased
//!   arguments, which Tripod enforces, makes the copy unobservable.
//! - FXC cannot store to a vector's component or a matrix's column at a run-time index, so a `switch`
//!   picks among constant ones. Nor can it store into an array inside a struct variable, so the array
//!   is copied out and back.
//! - Where there is no `subgroupBarrier`, a subgroup's lanes run in step, and a fence is enough.

use wgpu::naga::valid::{FunctionInfo, ModuleInfo};
use wgpu::naga::{
    AddressSpace, Arena, Barrier, Block, Expression, Function, GlobalVariable, Handle,
    LocalVariable, Module, ScalarKind, Span, Statement, SwitchCase, SwitchValue, Type, TypeInner,
    UniqueArena,
};

use super::{blocks, emit, functions};
use crate::quirks::Quirks;

type Value = Handle<Expression>;

pub(super) fn rewrite(module: &mut Module, info: &ModuleInfo, quirks: Quirks) {
    let parameters = Vec::from_iter(
        (module.functions.iter())
            .map(|(_, it)| Vec::from_iter(it.arguments.iter().map(|it| it.ty))),
    );
    let (types, globals) = (&module.types, &mut module.global_variables);
    for (function, info) in functions(&mut module.functions, &mut module.entry_points, info) {
        let mut body = std::mem::take(&mut function.body);
        let span = Span::UNDEFINED;
        Rewriter {
            types,
            parameters: &parameters,
            globals,
            function,
            info,
            quirks,
            span,
        }
        .block(&mut body);
        function.body = body;
    }
}

struct Rewriter<'a> {
    types: &'a UniqueArena<Type>,
    /// Each function's parameter types. An argument that points to a matrix's column has no type
    /// handle of its own in naga, so its parameter's is used.
    parameters: &'a [Vec<Handle<Type>>],
    globals: &'a mut Arena<GlobalVariable>,
    function: &'a mut Function,
    /// It knows only the expressions that the function had at first.
    info: &'a FunctionInfo,
    quirks: Quirks,
    span: Span,
}

/// One access on the way from a variable to the place of a store.
#[derive(Clone, Copy)]
enum Step {
    Constant(u32),
    Dynamic(Value),
    /// A run-time index into this many components or columns.
    Switched(Value, u32),
    /// A run-time index into a copy of an array of this type.
    InCopy(Value, Handle<Type>),
}

impl<'a> Rewriter<'a> {
    fn block(&mut self, block: &mut Block) {
        for (mut statement, span) in std::mem::take(block).span_into_iter() {
            blocks(&mut statement)
                .into_iter()
                .for_each(|inner| self.block(inner));
            self.span = span;
            match statement {
                Statement::Store { pointer, value } => self.store(block, pointer, value),
                Statement::Call {
                    function,
                    mut arguments,
                    result,
                } => {
                    let copies = arguments
                        .iter_mut()
                        .zip(&self.parameters[function.index()])
                        .filter_map(|(it, &ty)| self.pass_whole(block, it, ty));
                    let copies = Vec::from_iter(copies);
                    block.push(
                        Statement::Call {
                            function,
                            arguments,
                            result,
                        },
                        span,
                    );
                    for (part, whole) in copies {
                        let value = self.emit(block, Expression::Load { pointer: whole });
                        self.store(block, part, value);
                    }
                }
                Statement::ControlBarrier(barrier)
                    if barrier.contains(Barrier::SUB_GROUP)
                        && self.quirks.lacks_subgroup_barrier =>
                {
                    block.push(
                        Statement::MemoryBarrier(Barrier::STORAGE | Barrier::WORK_GROUP),
                        span,
                    );
                }
                other => block.push(other, span),
            }
        }
    }

    fn type_of(&self, value: Value) -> &'a TypeInner {
        self.info[value].ty.inner_with(self.types)
    }

    fn emit(&mut self, block: &mut Block, expression: Expression) -> Value {
        emit(&mut self.function.expressions, block, expression, self.span)
    }

    /// If `argument` points to a part, replaces it with a copy. Returns the part and the copy.
    fn pass_whole(
        &mut self,
        block: &mut Block,
        argument: &mut Value,
        ty: Handle<Type>,
    ) -> Option<(Value, Value)> {
        let (
            Expression::Access { .. } | Expression::AccessIndex { .. },
            &TypeInner::Pointer { base, space },
        ) = (&self.function.expressions[*argument], &self.types[ty].inner)
        else {
            return None;
        };
        let whole = self.copy_of(block, *argument, base, space);
        Some((std::mem::replace(argument, whole), whole))
    }

    /// A pointer to a new variable, in function or private memory, that holds what is at `pointer`.
    fn copy_of(
        &mut self,
        block: &mut Block,
        pointer: Value,
        ty: Handle<Type>,
        space: AddressSpace,
    ) -> Value {
        let (name, init, span) = (None, None, self.span);
        let variable = if space == AddressSpace::Function {
            let local = LocalVariable { name, ty, init };
            Expression::LocalVariable(self.function.local_variables.append(local, span))
        } else {
            let (binding, memory_decorations) = Default::default();
            let global = GlobalVariable {
                name,
                space,
                binding,
                ty,
                init,
                memory_decorations,
            };
            Expression::GlobalVariable(self.globals.append(global, span))
        };
        let value = self.emit(block, Expression::Load { pointer });
        let pointer = self.emit(block, variable);
        block.push(Statement::Store { pointer, value }, span);
        pointer
    }

    fn store(&mut self, block: &mut Block, pointer: Value, value: Value) {
        let (mut root, mut steps) = (pointer, Vec::new());
        loop {
            let (base, step) = match self.function.expressions[root] {
                Expression::AccessIndex { base, index } => (base, Step::Constant(index)),
                Expression::Access { base, index } => (base, self.dynamic_step(base, index)),
                _ => break,
            };
            steps.insert(0, step);
            root = base;
        }
        match steps
            .iter()
            .any(|it| matches!(it, Step::Switched(..) | Step::InCopy(..)))
        {
            true => self.store_by_steps(block, root, &steps, value),
            false => self.store_by_steps(block, pointer, &[], value),
        }
    }

    fn dynamic_step(&self, base: Value, index: Value) -> Step {
        let (ty, space) = match *self.type_of(base) {
            // HLSL reaches buffers by address.
            TypeInner::Pointer {
                space: AddressSpace::Storage { .. },
                ..
            }
            | TypeInner::ValuePointer {
                space: AddressSpace::Storage { .. },
                ..
            } => return Step::Dynamic(index),
            TypeInner::ValuePointer {
                size: Some(size), ..
            } => return Step::Switched(index, size as u32),
            TypeInner::Pointer { base, space } => (base, space),
            _ => return Step::Dynamic(index),
        };
        match self.types[ty].inner {
            TypeInner::Vector { size, .. } | TypeInner::Matrix { columns: size, .. } => {
                Step::Switched(index, size as u32)
            }
            _ if self.quirks.may_use_fxc
                && space != AddressSpace::WorkGroup
                && self.is_member(base) =>
            {
                Step::InCopy(index, ty)
            }
            _ => Step::Dynamic(index),
        }
    }

    /// Whether `pointer` leads to a struct's member, or to a part of one by constant indexes.
    fn is_member(&self, pointer: Value) -> bool {
        let Expression::AccessIndex { base, .. } = self.function.expressions[pointer] else {
            return false;
        };
        let is_struct = matches!(*self.type_of(base), TypeInner::Pointer { base, .. }
            if matches!(self.types[base].inner, TypeInner::Struct { .. }));
        is_struct || self.is_member(base)
    }

    fn store_by_steps(&mut self, block: &mut Block, base: Value, steps: &[Step], value: Value) {
        let Some((&step, rest)) = steps.split_first() else {
            return block.push(
                Statement::Store {
                    pointer: base,
                    value,
                },
                self.span,
            );
        };
        let store_in = |this: &mut Self, block: &mut Block, part| {
            let part = this.emit(block, part);
            this.store_by_steps(block, part, rest, value);
        };
        match step {
            Step::Constant(index) => store_in(self, block, Expression::AccessIndex { base, index }),
            Step::Dynamic(index) => store_in(self, block, Expression::Access { base, index }),
            Step::InCopy(index, ty) => {
                let copy = self.copy_of(block, base, ty, AddressSpace::Function);
                store_in(self, block, Expression::Access { base: copy, index });
                let changed = self.emit(block, Expression::Load { pointer: copy });
                self.store_by_steps(block, base, &[], changed);
            }
            Step::Switched(selector, count) => {
                let is_signed = self.type_of(selector).scalar_kind() == Some(ScalarKind::Sint);
                let cases = (0..count).map(|index| {
                    let mut body = Block::new();
                    store_in(self, &mut body, Expression::AccessIndex { base, index });
                    // Out of range, WGSL allows a store to any other part of the same variable.
                    let value = match index {
                        _ if index + 1 == count => SwitchValue::Default,
                        _ if is_signed => SwitchValue::I32(index as i32),
                        _ => SwitchValue::U32(index),
                    };
                    SwitchCase {
                        value,
                        body,
                        fall_through: false,
                    }
                });
                let cases = cases.collect();
                block.push(Statement::Switch { selector, cases }, self.span);
            }
        }
    }
}
