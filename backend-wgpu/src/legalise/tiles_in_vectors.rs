//! naga's MSL takes a cooperative matrix only from a pointer to a scalar, and Metal has no pointer to a
//! vector's component. So in an array that holds matrices, each vector becomes a short array, which has
//! the same layout.

use std::collections::BTreeSet;
use std::num::NonZeroU32;

use wgpu::naga::valid::{Capabilities, FunctionInfo, ValidationFlags, Validator};
use wgpu::naga::{Arena, ArraySize, BinaryOperator, Block, CooperativeData, Expression};
use wgpu::naga::{GlobalVariable, Handle, Literal, Module, Scalar, Span, Statement};
use wgpu::naga::{Type, TypeInner, UniqueArena};

use super::renumber::{self, Value};
use super::{Error, blocks, emit, functions, types};

type Globals = BTreeSet<Handle<GlobalVariable>>;

pub(super) fn rewrite(module: &mut Module) -> Result<(), Error> {
    let (info, mut globals) = (types(module)?, Globals::new());
    for (function, info) in functions(&mut module.functions, &mut module.entry_points, &info) {
        let mut pointers =
            Vec::from_iter(function.expressions.iter().filter_map(|it| match it.1 {
                Expression::CooperativeLoad { data, .. } => Some(data.pointer),
                _ => None,
            }));
        let mut waiting = vec![&mut function.body];
        while let Some(block) = waiting.pop() {
            for statement in block.iter_mut() {
                if let Statement::CooperativeStore { data, .. } = statement {
                    pointers.push(data.pointer);
                }
                waiting.extend(blocks(statement));
            }
        }
        pointers.retain(|&it| vector_at(it, info, &module.types).is_some());
        globals.extend(
            pointers
                .iter()
                .filter_map(|&it| root(it, &function.expressions)),
        );
    }

    for (function, info) in functions(&mut module.functions, &mut module.entry_points, &info) {
        // By expression, the vector that it points to, if that becomes an array.
        let vectors = Vec::from_iter(function.expressions.iter().map(|(pointer, _)| {
            let global = root(pointer, &function.expressions)?;
            vector_at(pointer, info, &module.types).filter(|_| globals.contains(&global))
        }));
        let vector = |pointer: &Value| *vectors.get(pointer.index())?;
        stores(&mut function.body, &mut function.expressions, &vector);
        renumber::rewrite(function, |output, _, operands, mut expression| {
            match (&mut expression, operands.first().and_then(vector)) {
                (Expression::CooperativeLoad { data, .. }, Some((_, size))) => {
                    in_scalars(data, size, |it| output.push(it));
                }
                (&mut Expression::Load { pointer: base }, Some((ty, size))) => {
                    let component = |index| {
                        let pointer = output.push(Expression::AccessIndex { base, index });
                        output.push(Expression::Load { pointer })
                    };
                    let components = (0..size).map(component).collect();
                    expression = Expression::Compose { ty, components };
                }
                _ => {}
            }
            output.push(expression);
        });
    }

    for global in globals {
        let ty = &mut module.global_variables[global].ty;
        *ty = without_vectors(*ty, &mut module.types).ok_or(Error::TileInVectors)?;
    }
    // A copy of more than one vector at a time no longer has the right type.
    let mut validator = Validator::new(ValidationFlags::all(), Capabilities::all());
    validator
        .validate(module)
        .map(drop)
        .map_err(|_| Error::TileInVectors)
}

fn root(mut pointer: Value, arena: &Arena<Expression>) -> Option<Handle<GlobalVariable>> {
    loop {
        match arena[pointer] {
            Expression::Access { base, .. } | Expression::AccessIndex { base, .. } => {
                pointer = base
            }
            Expression::GlobalVariable(global) => return Some(global),
            _ => return None,
        }
    }
}

/// The type and the size of the vector that `pointer` leads to.
fn vector_at(
    pointer: Value,
    info: &FunctionInfo,
    types: &UniqueArena<Type>,
) -> Option<(Handle<Type>, u32)> {
    let TypeInner::Pointer { base, .. } = *info[pointer].ty.inner_with(types) else {
        return None;
    };
    Some((base, types[base].inner.vector_size_and_scalar()?.0? as u32))
}

/// `None` unless `ty` is a vector within nothing but arrays.
fn without_vectors(ty: Handle<Type>, types: &mut UniqueArena<Type>) -> Option<Handle<Type>> {
    let inner = match types[ty].inner {
        TypeInner::Array { base, size, stride } => {
            let base = without_vectors(base, types)?;
            TypeInner::Array { base, size, stride }
        }
        TypeInner::Vector { size, scalar } => {
            let inner = TypeInner::Scalar(scalar);
            TypeInner::Array {
                base: types.insert(Type { name: None, inner }, Span::UNDEFINED),
                size: ArraySize::Constant(NonZeroU32::new(size as u32)?),
                stride: scalar.width.into(),
            }
        }
        _ => return None,
    };
    Some(types.insert(Type { name: None, inner }, Span::UNDEFINED))
}

/// Makes a place that counts in vectors of `size` count in scalars.
fn in_scalars(data: &mut CooperativeData, size: u32, mut push: impl FnMut(Expression) -> Value) {
    let (base, expr, target) = (data.pointer, data.stride, Scalar::U32);
    data.pointer = push(Expression::AccessIndex { base, index: 0 });
    let left = push(Expression::As { expr, target });
    let right = push(Expression::Literal(Literal::U32(size)));
    let op = BinaryOperator::Multiply;
    data.stride = push(Expression::Binary { op, left, right });
}

fn stores(
    block: &mut Block,
    arena: &mut Arena<Expression>,
    vector: &impl Fn(&Value) -> Option<(Handle<Type>, u32)>,
) {
    for (mut statement, span) in std::mem::take(block).span_into_iter() {
        for inner in blocks(&mut statement) {
            stores(inner, arena, vector);
        }
        if let Statement::CooperativeStore { data, .. } = &mut statement
            && let Some((_, size)) = vector(&data.pointer)
        {
            in_scalars(data, size, |it| emit(arena, block, it, span));
        }
        if let Statement::Store { pointer, value } = statement
            && let Some((_, size)) = vector(&pointer)
        {
            for index in 0..size {
                let [pointer, value] = [pointer, value]
                    .map(|base| emit(arena, block, Expression::AccessIndex { base, index }, span));
                block.push(Statement::Store { pointer, value }, span);
            }
        } else {
            block.push(statement, span);
        }
    }
}
