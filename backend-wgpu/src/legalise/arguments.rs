//! Gives an entry point its built-ins one by one. naga writes invalid HLSL for a subgroup's built-ins
//! inside a struct.

use std::ops::Range;

use wgpu::naga::{Expression, FunctionArgument, Handle, Module, Type, TypeInner};

use super::renumber;

pub(super) fn flatten(module: &mut Module) {
    for entry in &mut module.entry_points {
        let function = &mut entry.function;
        // For each old argument, the new ones, and the struct that they make up.
        let mut parts: Vec<(Range<u32>, Option<Handle<Type>>)> = Vec::new();
        for argument in std::mem::take(&mut function.arguments) {
            let (first, ty) = (function.arguments.len() as u32, argument.ty);
            let whole = if let TypeInner::Struct { members, .. } = &module.types[ty].inner {
                function
                    .arguments
                    .extend(members.iter().map(|member| FunctionArgument {
                        name: member.name.clone(),
                        ty: member.ty,
                        binding: member.binding.clone(),
                    }));
                Some(ty)
            } else {
                function.arguments.push(argument);
                None
            };
            parts.push((first..function.arguments.len() as u32, whole));
        }
        if parts.iter().all(|(_, whole)| whole.is_none()) {
            continue;
        }
        renumber::rewrite(function, |output, _, _, expression| {
            let Expression::FunctionArgument(at) = expression else {
                output.push(expression);
                return;
            };
            let (members, whole) = parts[at as usize].clone();
            let components = members
                .map(|at| output.push(Expression::FunctionArgument(at)))
                .collect();
            if let Some(ty) = whole {
                output.push(Expression::Compose { ty, components });
            }
        });
    }
    // The structs are now plain values.
    let structs = Vec::from_iter(module.types.iter().map(|(handle, ty)| (handle, ty.clone())));
    for (handle, mut ty) in structs {
        if let TypeInner::Struct { members, .. } = &mut ty.inner
            && members.iter().any(|member| member.binding.is_some())
        {
            members.iter_mut().for_each(|member| member.binding = None);
            module.types.replace(handle, ty);
        }
    }
}
