//! Finds this machine's adapters, numbers them and describes them.

use std::sync::{Arc, LazyLock, OnceLock};

use tripod_core::{
    CooperativeMatrix, Defect, DeviceInfo, DeviceKind, Error, Limits, Result, Scalar,
};
use wgpu::{CooperativeScalarType, DeviceType, Features, InstanceFlags};

use crate::device::Device;
use crate::gpu::Gpu;
use crate::quirks::Quirks;
use crate::{defects, vulkan};

/// Timestamps between commands. Those at the edges of a pass do not wait for other passes on Metal.
pub(crate) const TIMESTAMPS: Features =
    Features::TIMESTAMP_QUERY.union(Features::TIMESTAMP_QUERY_INSIDE_ENCODERS);

pub(crate) const LANGUAGE: Features = Features::SHADER_F16
    .union(Features::SHADER_F64)
    .union(Features::SHADER_I16)
    .union(Features::SHADER_INT64)
    .union(Features::SHADER_INT64_ATOMIC_ALL_OPS)
    .union(Features::SHADER_FLOAT32_ATOMIC)
    .union(Features::IMMEDIATES)
    .union(Features::SUBGROUP)
    .union(Features::SUBGROUP_BARRIER);

/// Kept for the life of the process, so that a number always means the same adapter.
static ADAPTERS: LazyLock<Vec<Adapter>> = LazyLock::new(|| {
    let supported = wgpu::Backends::VULKAN | wgpu::Backends::METAL | wgpu::Backends::DX12;
    let backends = supported & supported.with_env();
    // A debug build would otherwise load the driver's slow validation layers.
    let mut found = enumerate(backends - wgpu::Backends::DX12, InstanceFlags::empty());
    if cfg!(windows) {
        // Without this flag, an indirect launch has no `num_workgroups` there. Elsewhere it would only
        // cost time, and limit a buffer to 4 GiB.
        let flags = InstanceFlags::VALIDATION_INDIRECT_CALL;
        found.extend(enumerate(backends & wgpu::Backends::DX12, flags));
    }
    found.sort_by_cached_key(|adapter| order(adapter.get_info()));
    let numbered = found.into_iter().enumerate();
    numbered
        .map(|(index, raw)| Adapter {
            name: format!("wgpu:{index}"),
            features: raw.features(),
            limits: raw.limits(),
            raw,
            defects: OnceLock::new(),
        })
        .collect()
});

fn enumerate(backends: wgpu::Backends, flags: InstanceFlags) -> Vec<wgpu::Adapter> {
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor {
        backends,
        flags: flags.with_env(),
        // Past its budget a driver pages or loses the device, where it should refuse a buffer.
        memory_budget_thresholds: wgpu::MemoryBudgetThresholds {
            for_resource_creation: Some(95),
            for_device_loss: None,
        },
        backend_options: wgpu::BackendOptions {
            dx12: wgpu::Dx12BackendOptions::from_env_or_default(),
            ..Default::default()
        },
        ..wgpu::InstanceDescriptor::new_without_display_handle()
    });
    pollster::block_on(instance.enumerate_adapters(backends))
}

pub(crate) struct Adapter {
    name: String,
    raw: wgpu::Adapter,
    /// The adapter's, or those that an application's device was given.
    features: Features,
    limits: wgpu::Limits,
    defects: OnceLock<Vec<Defect>>,
}

/// The adapters, best first. There is at least one.
pub(crate) fn all() -> Result<&'static [Adapter]> {
    match &ADAPTERS[..] {
        [] => Err(Error::Unavailable {
            device: "wgpu".to_owned(),
            reason: why_none(),
        }),
        adapters => Ok(adapters),
    }
}

pub(crate) fn find(variant: Option<&str>) -> Result<&'static Adapter> {
    let (adapters, variant) = (all()?, variant.unwrap_or("0"));
    let index = variant.parse::<usize>().ok();
    index
        .and_then(|index| adapters.get(index))
        .ok_or_else(|| Error::UnknownDevice {
            name: format!("wgpu:{variant}"),
            available: adapters.iter().map(|it| it.name.clone()).collect(),
        })
}

/// The system's own order can change with the display or the environment, so it only breaks ties.
pub(crate) fn order(info: wgpu::AdapterInfo) -> impl Ord {
    let rank = match info.device_type {
        DeviceType::DiscreteGpu => 0,
        DeviceType::IntegratedGpu => 1,
        DeviceType::VirtualGpu => 2,
        DeviceType::Other => 3,
        DeviceType::Cpu => 4,
    };
    let driver = (info.driver, info.driver_info);
    let place = info.device_pci_bus_id;
    (rank, info.backend as u8, place, info.name, driver)
}

fn why_none() -> String {
    if let Ok(chosen) = std::env::var("WGPU_BACKEND") {
        return format!(
            "no device was found with WGPU_BACKEND={chosen}; unset it, or name vulkan, metal or dx12"
        );
    }
    if cfg!(target_vendor = "apple") {
        return "no Metal device was found; a virtual machine may have none, so use `cpu`".into();
    }
    let chosen_drivers = ["VK_DRIVER_FILES", "VK_ICD_FILENAMES"]
        .into_iter()
        .find_map(|name| Some((name, std::env::var_os(name)?)));
    match chosen_drivers {
        _ if cfg!(windows) => {
            "no DirectX 12 or Vulkan device was found; install your GPU's driver".into()
        }
        Some((name, files)) => format!(
            "no Vulkan device was found, and {name} hides every driver but `{}`; correct or unset \
             it, and check that the Vulkan loader (libvulkan.so.1) is installed",
            files.display()
        ),
        None => "no Vulkan device was found; install the Vulkan loader (libvulkan.so.1) and your \
                 GPU's Vulkan driver, or Mesa's lavapipe to run without a GPU"
            .into(),
    }
}

/// Opens Tripod on an application's device, with no more features and limits than that has.
pub(crate) fn share(
    name: &str,
    adapter: &wgpu::Adapter,
    device: &wgpu::Device,
    queue: &wgpu::Queue,
) -> Result<Device> {
    let adapter = Adapter {
        name: name.to_owned(),
        raw: adapter.clone(),
        features: device.features(),
        limits: device.limits(),
        defects: OnceLock::new(),
    };
    let gpu = Gpu::new(name, device.clone(), queue.clone(), adapter.quirks(), true)?;
    Device::new(adapter.info(), gpu)
}

impl Adapter {
    pub(crate) fn info(&self) -> DeviceInfo {
        let mut info = self.advertised();
        info.defects
            .extend(self.defects.get_or_init(|| self.find_defects()));
        info
    }

    pub(crate) fn open(&self) -> Result<Device> {
        self.open_as(self.info(), self.quirks())
    }

    pub(crate) fn quirks(&self) -> Quirks {
        let info = self.raw.get_info();
        Quirks {
            max_subgroup_size: (info.backend == wgpu::Backend::Vulkan)
                .then_some(info.subgroup_max_size),
            ..Quirks::of(info.backend, self.features)
        }
    }

    pub(crate) fn open_as(&self, info: DeviceInfo, quirks: Quirks) -> Result<Device> {
        let mut wanted = LANGUAGE | TIMESTAMPS;
        let has_tiles = info.capabilities.cooperative_matrix;
        wanted.set(Features::EXPERIMENTAL_COOPERATIVE_MATRIX, has_tiles);
        // SAFETY: the only experimental feature is that one. wgpu leaves its shapes, its uniformity and
        // its bounds unchecked, and Tripod checks all three.
        #[allow(unsafe_code)]
        let experimental_features = unsafe { wgpu::ExperimentalFeatures::enabled() };
        let request = self.raw.request_device(&wgpu::DeviceDescriptor {
            required_features: self.features & wanted,
            experimental_features,
            required_limits: self.limits.clone(),
            ..Default::default()
        });
        let (device, queue) = pollster::block_on(request).map_err(|error| Error::Unavailable {
            device: info.name.clone(),
            reason: format!("{} did not open: {error}", info.description),
        })?;
        let gpu = Gpu::new(&info.name, device, queue, quirks, false)?;
        Device::new(info, gpu)
    }

    fn advertised(&self) -> DeviceInfo {
        let raw = self.raw.get_info();
        let api = format!("{:?}", raw.backend);
        let parts = [&raw.name, &api, &raw.driver_info].map(|part| part.trim());
        let parts: Vec<_> = parts.into_iter().filter(|it| !it.is_empty()).collect();
        let kind = match raw.device_type {
            DeviceType::Cpu => DeviceKind::Software,
            _ => DeviceKind::Gpu,
        };
        let mut info = DeviceInfo::new(&self.name, parts.join(", "), kind);
        info.limits = limits(&self.limits);
        // Windows resets a GPU after 2 s. These take a third of a second at 400 and 100 GFLOP/s.
        info.limits.launch_cost = match raw.device_type {
            DeviceType::Cpu => u64::MAX,
            DeviceType::DiscreteGpu => 1 << 36,
            _ => 1 << 34,
        };
        let has = |features| self.features.contains(features);
        if !has(Features::IMMEDIATES) {
            info.limits.immediate_bytes = 0;
        }
        info.capabilities.asynchronous = true;
        info.capabilities.device_timing = has(TIMESTAMPS);
        info.capabilities.f16 = has(Features::SHADER_F16);
        info.capabilities.f32_atomics = has(Features::SHADER_FLOAT32_ATOMIC);
        info.capabilities.subgroups = has(Features::SUBGROUP);
        // With vectors of 512 bits, lavapipe overruns its stack while it compiles 64-bit arithmetic,
        // and crashes on cooperative matrices.
        let has_wide =
            |it| has(it) && !(raw.name.contains("llvmpipe") && raw.name.contains("512 bits"));
        info.capabilities.f64 = has_wide(Features::SHADER_F64);
        info.capabilities.i64 = has_wide(Features::SHADER_INT64);
        // Metal has only `min` and `max` with no result, which is too little to count.
        info.capabilities.i64_atomics =
            has_wide(Features::SHADER_INT64 | Features::SHADER_INT64_ATOMIC_ALL_OPS);
        info.capabilities.i16 = has(Features::SHADER_I16);
        if has_wide(Features::EXPERIMENTAL_COOPERATIVE_MATRIX)
            && !vulkan::refuses_cooperative_matrices(&self.raw)
        {
            info.cooperative_matrices = self.cooperative_matrices(info.capabilities.f16);
        }
        info.capabilities.cooperative_matrix = !info.cooperative_matrices.is_empty();
        info.capabilities.host_memory =
            matches!(raw.device_type, DeviceType::Cpu | DeviceType::IntegratedGpu);
        info
    }

    /// Those of the adapter's shapes that WGSL can name.
    fn cooperative_matrices(&self, has_f16: bool) -> Vec<CooperativeMatrix> {
        let scalar = |ty| match ty {
            CooperativeScalarType::F16 if has_f16 => Some(Scalar::F16),
            CooperativeScalarType::F32 => Some(Scalar::F32),
            _ => None,
        };
        let advertised = self.raw.cooperative_matrix_properties();
        let mut shapes = CooperativeMatrix::all();
        shapes.retain_mut(|shape| {
            shape.accelerated = true;
            advertised.iter().any(|it| {
                [it.m_size, it.n_size, it.k_size] == [shape.size; 3]
                    && [it.ab_type, it.cr_type].map(scalar)
                        == [shape.input, shape.accumulator].map(Some)
                    && !it.saturating_accumulation
            })
        });
        shapes
    }

    fn find_defects(&self) -> Vec<Defect> {
        if !self.raw.get_info().name.contains("llvmpipe") {
            return Vec::new();
        }
        let opened = self.open_as(self.advertised(), self.quirks());
        opened.map_or(Vec::new(), |it| {
            defects::find(&tripod_core::Device::new(Arc::new(it)))
        })
    }
}

fn limits(raw: &wgpu::Limits) -> Limits {
    let mut limits = Limits::default();
    limits.buffer_bytes = raw.max_buffer_size;
    limits.storage_binding_bytes = raw.max_storage_buffer_binding_size;
    limits.uniform_binding_bytes = raw.max_uniform_buffer_binding_size;
    limits.immediate_bytes = raw.max_immediate_size.into();
    limits.storage_bindings = raw.max_storage_buffers_per_shader_stage;
    limits.uniform_bindings = raw.max_uniform_buffers_per_shader_stage;
    limits.bindings = raw.max_buffers_and_acceleration_structures_per_shader_stage;
    limits.bind_groups = raw.max_bind_groups;
    limits.workgroup_size = [
        raw.max_compute_workgroup_size_x,
        raw.max_compute_workgroup_size_y,
        raw.max_compute_workgroup_size_z,
    ];
    limits.workgroup_invocations = raw.max_compute_invocations_per_workgroup;
    limits.workgroup_bytes = raw.max_compute_workgroup_storage_size.into();
    limits.workgroups = [raw.max_compute_workgroups_per_dimension; 3];
    limits
}
