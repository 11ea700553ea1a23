//! What the driver says about a GPU. Asking creates no context, so it works on a busy one.
#![allow(unsafe_code)]

use std::ffi::CStr;

use cudarc::driver::sys::{CUdevice, CUdevice_attribute::*};
use tripod_compiler::ptx::Target;
use tripod_core::{CooperativeMatrix, DeviceInfo, DeviceKind, Error, Result, Scalar};

use crate::driver::{Driver, call};
use crate::failure::Failure;

/// Together with 12 uniform bindings, these stay well within the 4 KiB of a kernel's parameters.
const MAX_STORAGE_BINDINGS: u32 = 128;

/// The launch cost that one multiprocessor may be given in one submission, under a watchdog. With 64
/// lanes at 1 GHz and a tenth of peak speed, that takes a third of a second.
const MAX_COST_PER_MULTIPROCESSOR: u64 = 1 << 31;

pub(crate) struct Gpu {
    pub(crate) driver: &'static Driver,
    pub(crate) handle: CUdevice,
    /// What PTX for it and its driver may use, unless it is too old for any.
    pub(crate) target: Option<Target>,
    /// The most threads that it holds at once.
    pub(crate) resident_threads: u64,
    pub(crate) info: DeviceInfo,
}

impl Gpu {
    pub(crate) fn describe(driver: &'static Driver, ordinal: i32) -> Result<Self> {
        let name = format!("cuda:{ordinal}");
        Self::query(driver, ordinal, &name).map_err(|failure| Error::Unavailable {
            device: name,
            reason: driver.explain(&failure),
        })
    }

    fn query(driver: &'static Driver, ordinal: i32, name: &str) -> Result<Self, Failure> {
        let (mut handle, mut model, mut memory) = (0, [0u8; 256], 0);
        // SAFETY: the pointers are to locals, and the name's buffer is longer than it is said to be.
        unsafe {
            call!(cuDeviceGet(&mut handle, ordinal))?;
            call!(cuDeviceGetName(model.as_mut_ptr().cast(), 255, handle))?;
            call!(cuDeviceTotalMem_v2(&mut memory, handle))?;
        }
        let attribute = |which| {
            let mut value = 0;
            // SAFETY: the pointer is to a local.
            unsafe { call!(cuDeviceGetAttribute(&mut value, which, handle)) }?;
            Ok(value.max(0) as u32)
        };
        let sm = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?.saturating_mul(10)
            + attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
        let model = CStr::from_bytes_until_nul(&model)
            .unwrap_or_default()
            .to_string_lossy();
        let kind = match model.contains("(simulated)") {
            true => DeviceKind::Simulated,
            false => DeviceKind::Gpu,
        };
        let (mebibytes, version) = (memory >> 20, driver.version()?);
        let description = format!("{model}, sm_{sm}, {mebibytes} MiB, driver for CUDA {version}");

        let mut info = DeviceInfo::new(name, description, kind);
        info.capabilities.asynchronous = true;
        info.capabilities.concurrent_streams = true;
        info.capabilities.device_timing = true;
        info.capabilities.checked_indexes = true;
        info.capabilities.non_finite_floats = true;
        info.capabilities.f16 = true;
        info.capabilities.f32_atomics = true;
        info.capabilities.subgroups = true;
        info.capabilities.f64 = true;
        info.capabilities.i64 = true;
        info.capabilities.i64_atomics = true;
        info.capabilities.i16 = true;
        let version = driver.version_number()?;
        let target = Target::new(sm).map(|it| it.for_driver(version));
        info.capabilities.cooperative_matrix = true;
        info.capabilities.tf32 = target.is_some_and(Target::has_tf32);
        info.cooperative_matrices = CooperativeMatrix::all();
        for shape in &mut info.cooperative_matrices {
            shape.accelerated =
                shape.input == Scalar::F16 && target.is_some_and(Target::has_tensor_cores);
        }
        let limits = &mut info.limits;
        limits.buffer_bytes = memory as u64;
        // WGSL counts an array's elements in 32 bits.
        limits.storage_binding_bytes = limits.buffer_bytes.min(4 * u64::from(u32::MAX));
        limits.storage_bindings = MAX_STORAGE_BINDINGS;
        limits.immediate_bytes = limits.uniform_binding_bytes;
        limits.bind_groups = u32::MAX;
        limits.workgroup_invocations = attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?;
        limits.workgroup_bytes = u64::from(attribute(match sm {
            ..70 => CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK,
            _ => CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN,
        })?);
        limits.workgroup_size = [
            attribute(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X)?,
            attribute(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y)?,
            attribute(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z)?,
        ];
        limits.workgroups = [
            attribute(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X)?,
            attribute(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y)?,
            attribute(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z)?,
        ];
        let multiprocessors = u64::from(attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?);
        limits.multiprocessors = multiprocessors as u32;
        limits.registers = if sm == 30 { 63 } else { 255 };
        let threads = u64::from(attribute(
            CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR,
        )?);
        if attribute(CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT)? != 0 {
            limits.launch_cost = multiprocessors.max(1) * MAX_COST_PER_MULTIPROCESSOR;
        }
        Ok(Self {
            driver,
            handle,
            target,
            resident_threads: multiprocessors * threads,
            info,
        })
    }
}
