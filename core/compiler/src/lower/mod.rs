//! naga's IR to ours.
//!
//! Calls are inlined, and a composite becomes the list of its scalars. Every variable, and every
//! function's result, becomes a private memory; `mem2reg` turns most of those into values.

mod arithmetic;
mod bits;
mod builtins;
mod conversions;
mod expression;
mod memory;
mod statement;
mod subgroup;
mod tiles;
mod trigonometry;

use std::collections::HashMap;
use std::sync::Arc;

use naga::common::wgsl::TryToWgsl;
use naga::valid::{FunctionInfo, ModuleInfo};
use naga::{AddressSpace, BuiltIn, Handle, Span, StorageAccess, TypeInner};

use crate::diagnostic::Diagnostic;
use crate::interface::{Binding, BindingKind, Capability, Interface, Scalar};
use crate::ir::{Address, Binary, Builder, Input, Label, MemoryId, Program, Space};
use crate::ir::{TILE_LANES, Value};
use crate::layout::{Layout, Layouts, Packing};
use crate::{limits, rules};

/// One entry point, with its overrides fixed.
#[derive(Clone, Debug)]
pub struct Compiled {
    /// What it needs from its caller.
    pub interface: Interface,
    /// The type of each of the interface's bindings.
    pub layouts: Vec<Arc<Layout>>,
    /// What it does.
    pub program: Program,
}

/// What decides the meaning of cooperative matrices, besides the module.
#[derive(Clone, Copy)]
pub(crate) struct Options {
    /// Whether the source has `enable tripod_tf32;`.
    pub(crate) allows_tf32: bool,
    /// Whether the program is for a GPU, whose workgroup memory can hold two `f16` in a word.
    pub(crate) is_for_gpu: bool,
}

type Result<T> = std::result::Result<T, Diagnostic>;

/// What an expression evaluates to.
#[derive(Clone)]
enum Operand {
    /// The scalars of a value, in memory order.
    Scalars(Arc<[Value]>),
    Pointer(Pointer),
}

#[derive(Clone)]
struct Pointer {
    address: Address,
    layout: Arc<Layout>,
}

/// One inlined call of a function.
struct Frame<'a> {
    function: &'a naga::Function,
    info: &'a FunctionInfo,
    arguments: Vec<Operand>,
    locals: Vec<Pointer>,
    evaluated: HashMap<Handle<naga::Expression>, Operand>,
    /// The keys of `evaluated` in order, so that those of a finished scope can be forgotten.
    history: Vec<Handle<naga::Expression>>,
    /// How deep the evaluation of forgotten expressions has recursed.
    recomputing: usize,
    result: Option<Pointer>,
    return_to: Label,
    break_to: Label,
    continue_to: Label,
}

struct Lowering<'a> {
    module: &'a naga::Module,
    info: &'a ModuleInfo,
    options: Options,
    has_tiles: bool,
    layouts: Layouts<'a>,
    b: Builder,
    globals: HashMap<Handle<naga::GlobalVariable>, Pointer>,
    constants: HashMap<Handle<naga::Expression>, Arc<[Value]>>,
    tables: HashMap<Vec<u32>, MemoryId>,
    size: usize,
}

/// Lowers the module's only entry point.
pub(crate) fn lower(
    module: &naga::Module,
    info: &ModuleInfo,
    options: Options,
) -> Result<Compiled> {
    let (entry, entry_info) = (&module.entry_points[0], info.get_entry_point(0));
    let size = entry.workgroup_size;
    let invocations = size
        .iter()
        .fold(1u64, |all, &axis| all.saturating_mul(axis.into()));
    if invocations > limits::WORKGROUP_INVOCATIONS {
        return Err(Diagnostic::new(format!(
            "`{}` has {invocations} invocations in a workgroup; the limit is {}",
            entry.name,
            limits::WORKGROUP_INVOCATIONS
        )));
    }
    let (tiles, places): (Vec<_>, Vec<_>) = rules::tile_shapes(module, info).into_iter().unzip();
    let has_tiles = !tiles.is_empty();
    if has_tiles && !size[0].is_multiple_of(TILE_LANES) {
        let place = places.into_iter().find(Span::is_defined);
        return Err(Diagnostic::new(format!(
            "cooperative matrices need whole subgroups, but the workgroup of `{}` is {} wide",
            entry.name, size[0]
        ))
        .label(place.unwrap_or_default(), "a whole subgroup holds this")
        .note(format!(
            "make the first number of `@workgroup_size` a multiple of {TILE_LANES}, or of 64 to suit every GPU"
        )));
    }
    let mut lowering = Lowering {
        module,
        info,
        options,
        has_tiles,
        layouts: Layouts::new(module),
        b: Builder::new(Vec::new()),
        globals: HashMap::new(),
        constants: HashMap::new(),
        tables: HashMap::new(),
        size: 0,
    };
    let mut interface = Interface::from_parts(&entry.name, &[], Vec::new(), size, 0, &[], &tiles);
    let layouts = lowering.declare_globals(entry_info, &mut interface)?;
    let mut arguments = Vec::new();
    for argument in &entry.function.arguments {
        let scalars = lowering.entry_argument(argument.ty, argument.binding.as_ref(), size)?;
        arguments.push(Operand::Scalars(scalars.into()));
    }
    lowering.inline(&entry.function, entry_info, arguments, Label::ROOT, None)?;
    let mut requires = lowering.layouts.requires;
    requires.extend(has_tiles.then_some(Capability::CooperativeMatrix));
    interface.requires.extend(requires);
    Ok(Compiled {
        interface,
        layouts,
        program: Program {
            has_tiles,
            ..lowering.b.finish(entry.name.clone(), size)
        },
    })
}

impl Lowering<'_> {
    /// Counts work against the limits, which inlining can pass however small the source is.
    fn grow(&mut self, by: usize) -> Result<()> {
        self.size = self.size.saturating_add(by);
        let (limit, what) = match (self.size, self.b.depth()) {
            (size, _) if size > limits::INLINED_SIZE => (limits::INLINED_SIZE, "operations"),
            (_, depth) if depth > limits::NESTING => (limits::NESTING, "nested blocks and calls"),
            _ => return Ok(()),
        };
        Err(
            Diagnostic::new(format!("the kernel passes the limit of {limit} {what}"))
                .label(self.b.span, "reached here")
                .note("every call is inlined, and an array that is copied counts once per number"),
        )
    }

    fn unsupported<T>(&self, what: impl std::fmt::Display) -> Result<T> {
        Err(Diagnostic::unsupported(what, self.b.span))
    }

    fn dense(&mut self, ty: Handle<naga::Type>) -> Result<Arc<Layout>> {
        self.layouts.of(ty, Packing::Dense, self.b.span)
    }

    /// Gives memory to the globals that the entry point uses, and returns the bindings' types.
    fn declare_globals(
        &mut self,
        used: &FunctionInfo,
        interface: &mut Interface,
    ) -> Result<Vec<Arc<Layout>>> {
        let module = self.module;
        let mut globals: Vec<_> = module.global_variables.iter().collect();
        globals.retain(|(handle, _)| !used[*handle].is_empty());
        globals.sort_by_key(|(_, global)| {
            let at = global.binding.map(|at| (at.group, at.binding));
            (global.space == AddressSpace::Immediate, at)
        });

        let mut layouts = Vec::new();
        for (handle, global) in globals {
            self.b.span = module.global_variables.get_span(handle);
            let name = global.name.as_deref().unwrap_or_default();
            let pointer = match (global.space, global.binding) {
                (AddressSpace::Immediate, at) | (_, at @ Some(_)) => {
                    let layout = self.layouts.of(global.ty, Packing::Host, self.b.span)?;
                    let binding = describe(name, at, global.space, &layout);
                    let kind = match binding.kind {
                        BindingKind::Immediate => BindingKind::Uniform,
                        kind => kind,
                    };
                    let space = Space::Binding(layouts.len() as u32, kind);
                    interface.bindings.push(binding);
                    layouts.push(layout.clone());
                    self.variable(name, space, layout)
                }
                (AddressSpace::WorkGroup, _) => {
                    let host = self.layouts.of(global.ty, Packing::Host, self.b.span)?;
                    let layout = self.dense(global.ty)?;
                    // The CPU still gives each a word, but has room to spare.
                    let packs = self.has_tiles && host.scalar() == Some(Scalar::F16);
                    let bytes = host.size().max(if packs { 0 } else { layout.size() });
                    interface.workgroup_bytes += u64::from(bytes).next_multiple_of(16);
                    let is_packed = packs && self.options.is_for_gpu;
                    let layout = if is_packed { host } else { layout };
                    let pointer = self.variable(name, Space::Workgroup, layout);
                    self.b.memories[pointer.address.memory.0 as usize].is_packed = is_packed;
                    pointer
                }
                (AddressSpace::Private, _) => {
                    let layout = self.dense(global.ty)?;
                    let first = global.init.map(|init| self.constant(init)).transpose()?;
                    self.private(name, layout, first.as_deref())?
                }
                _ => return self.unsupported(format!("the address space of `{name}`")),
            };
            self.globals.insert(handle, pointer);
        }
        self.b.span = Span::UNDEFINED;
        Ok(layouts)
    }

    fn entry_argument(
        &mut self,
        ty: Handle<naga::Type>,
        binding: Option<&naga::Binding>,
        size: [u32; 3],
    ) -> Result<Vec<Value>> {
        if let TypeInner::Struct { members, .. } = &self.module.types[ty].inner {
            let parts = members
                .iter()
                .map(|it| self.entry_argument(it.ty, it.binding.as_ref(), size));
            return Ok(parts.collect::<Result<Vec<_>>>()?.concat());
        }
        let b = &mut self.b;
        let local = |b: &mut Builder, axis: usize| match size[axis] {
            1 => Value::int(0),
            _ => b.input(Input::LocalId(axis)),
        };
        let axes = 0..3;
        Ok(match binding.and_then(naga::Binding::to_built_in) {
            Some(BuiltIn::LocalInvocationIndex) => vec![b.input(Input::LocalIndex)],
            Some(BuiltIn::LocalInvocationId) => axes.map(|axis| local(b, axis)).collect(),
            Some(BuiltIn::WorkGroupId) => axes.map(|a| b.input(Input::GroupId(a))).collect(),
            Some(BuiltIn::NumWorkGroups) => {
                axes.map(|axis| b.input(Input::GroupCount(axis))).collect()
            }
            Some(BuiltIn::GlobalInvocationId) => axes
                .map(|axis| {
                    let group = b.input(Input::GroupId(axis));
                    let first = b.binary(Binary::Mul, group, Value::int(size[axis]));
                    let within = local(b, axis);
                    b.binary(Binary::Add, first, within)
                })
                .collect(),
            Some(
                input @ (BuiltIn::NumSubgroups
                | BuiltIn::SubgroupId
                | BuiltIn::SubgroupSize
                | BuiltIn::SubgroupInvocationId),
            ) => {
                vec![self.subgroup_input(input, size.iter().product())]
            }
            other => {
                let name = other.and_then(BuiltIn::try_to_wgsl).unwrap_or("@location");
                return self.unsupported(format!("`{name}` as an input"));
            }
        })
    }
}

fn describe(
    name: &str,
    at: Option<naga::ResourceBinding>,
    space: AddressSpace,
    layout: &Layout,
) -> Binding {
    let kind = match space {
        AddressSpace::Storage { access } if access == StorageAccess::LOAD => BindingKind::Read,
        AddressSpace::Storage { .. } => BindingKind::ReadWrite,
        AddressSpace::Immediate => BindingKind::Immediate,
        _ => BindingKind::Uniform,
    };
    let element_bytes = match layout {
        Layout::Array { stride, .. } => *stride,
        _ => layout.size(),
    };
    let sizes = (layout.padded_size().into(), element_bytes.into());
    let type_name = layout.to_string();
    Binding::from_parts(
        name,
        at.map_or((0, 0), |at| (at.group, at.binding)),
        kind,
        &type_name,
        layout.scalar(),
        sizes,
    )
}
