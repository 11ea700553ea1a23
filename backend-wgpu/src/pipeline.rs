//! Compiles a kernel, with a layout of exactly the bindings that it uses.

use std::borrow::Cow;
use std::num::NonZeroU64;

use tripod_core::{Binding, BindingKind, Interface, Kernel, Result};

use crate::gpu::Gpu;
use crate::legalise;

pub(crate) struct Pipeline {
    pub(crate) raw: wgpu::ComputePipeline,
    pub(crate) name: String,
    /// The groups that have a binding, in order.
    pub(crate) groups: Vec<Group>,
    pub(crate) workgroup_invocations: u64,
}

pub(crate) struct Group {
    pub(crate) index: u32,
    pub(crate) layout: wgpu::BindGroupLayout,
    /// The `@binding` of each of its variables.
    pub(crate) bindings: Vec<u32>,
}

impl Pipeline {
    pub(crate) fn new(gpu: &Gpu, kernel: &Kernel) -> Result<Self> {
        let Interface {
            entry,
            bindings,
            workgroup_size,
            tiles,
            ..
        } = kernel.interface();
        let subgroup = gpu.quirks.max_subgroup_size.filter(|_| !tiles.is_empty());
        if let Some(size) = subgroup.filter(|&it| !workgroup_size[0].is_multiple_of(it)) {
            return Err(gpu.failure(format_args!(
                "cannot load kernel `{entry}`: cooperative matrices need whole subgroups, so make the \
                 first number of `@workgroup_size` a multiple of {size}"
            )));
        }
        let module = shader(gpu, kernel)?;
        let (bindings, immediate_size) = match &bindings[..] {
            [rest @ .., last] if last.kind == BindingKind::Immediate => {
                (rest, last.min_bytes as u32)
            }
            all => (all, 0),
        };
        gpu.create(format_args!("load kernel `{entry}`"), |device| {
            let groups = groups(device, bindings);
            let count = groups.last().map_or(0, |last| last.index + 1);
            let layout_at = |index| Some(&groups.iter().find(|it| it.index == index)?.layout);
            let layout = device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
                bind_group_layouts: &(0..count).map(layout_at).collect::<Vec<_>>(),
                immediate_size,
                ..Default::default()
            });
            let raw = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label: Some(entry),
                layout: Some(&layout),
                module: &module,
                entry_point: Some(entry),
                compilation_options: wgpu::PipelineCompilationOptions {
                    constants: &[],
                    zero_initialize_workgroup_memory: true,
                },
                cache: None,
            });
            Self {
                raw,
                name: entry.clone(),
                groups,
                workgroup_invocations: workgroup_size.map(u64::from).iter().product(),
            }
        })
    }
}

fn shader(gpu: &Gpu, kernel: &Kernel) -> Result<wgpu::ShaderModule> {
    let mut messages = Vec::new();
    let name = kernel.name();
    let legal = legalise::module(kernel, gpu.quirks)
        .map_err(|error| gpu.failure(format_args!("cannot load kernel `{name}`: {error}")))?;
    let module = gpu.create(format_args!("load kernel `{name}`"), |device| {
        let module = device.create_shader_module(wgpu::ShaderModuleDescriptor {
            label: Some(name),
            source: wgpu::ShaderSource::Naga(Cow::Owned(legal)),
        });
        messages = pollster::block_on(module.get_compilation_info()).messages;
        module
    });
    // wgpu's error says only that there is one. The cause is among the module's messages.
    messages.retain(|it| it.message_type == wgpu::CompilationMessageType::Error);
    module.map_err(|error| match messages.first() {
        Some(cause) => {
            let cause = cause.message.trim();
            gpu.failure(format_args!("cannot load kernel `{name}`: {cause}"))
        }
        None => error,
    })
}

fn groups(device: &wgpu::Device, bindings: &[Binding]) -> Vec<Group> {
    let group = |bindings: &[Binding]| Group {
        index: bindings[0].group,
        layout: device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor {
            label: None,
            entries: &bindings.iter().map(layout_entry).collect::<Vec<_>>(),
        }),
        bindings: bindings.iter().map(|it| it.binding).collect(),
    };
    let by_group = bindings.chunk_by(|a, b| a.group == b.group);
    by_group.map(group).collect()
}

fn layout_entry(binding: &Binding) -> wgpu::BindGroupLayoutEntry {
    let ty = match binding.kind {
        BindingKind::Uniform => wgpu::BufferBindingType::Uniform,
        kind => wgpu::BufferBindingType::Storage {
            read_only: kind == BindingKind::Read,
        },
    };
    wgpu::BindGroupLayoutEntry {
        binding: binding.binding,
        visibility: wgpu::ShaderStages::COMPUTE,
        ty: wgpu::BindingType::Buffer {
            ty,
            has_dynamic_offset: false,
            // With this a short binding fails its own launch, and not the whole batch.
            min_binding_size: NonZeroU64::new(binding.min_bytes),
        },
        count: None,
    }
}
