//! Modules and their functions.

use std::ffi::{CStr, c_char};
use std::sync::Arc;

use super::device::MAX_THREADS;
use super::{Out, answer, call, write_text};
use crate::code::{Code, Result, ensure};
use crate::driver::{Driver, Function, Handle};
use crate::machine::kernel::STATIC_SHARED_LIMIT;
use crate::ptx::{Hardware, LoadError, Module};

// Each is followed by the option that gives the buffer's size.
const INFO_LOG_BUFFER: u32 = 3;
const ERROR_LOG_BUFFER: u32 = 5;

const MAX_DYNAMIC_SHARED: u32 = 8;
const SHARED_CARVEOUT: u32 = 9;

#[unsafe(no_mangle)]
unsafe extern "C" fn cuModuleLoadDataEx(
    module: Out<Handle>,
    image: *const c_char,
    count: u32,
    options: *const u32,
    values: *mut *mut u8,
) -> Code {
    answer("cuModuleLoadDataEx", module, |driver| {
        let device = driver.current()?;
        ensure(!image.is_null() && (count == 0 || !(options.is_null() || values.is_null())))?;
        if driver.profile.jit_disabled {
            return Err(Code::JIT_COMPILATION_DISABLED);
        }
        // SAFETY: PTX is passed as a C string.
        let text = unsafe { CStr::from_ptr(image) }.to_bytes();
        let hardware = Hardware {
            sm: driver.profile.gpus[device].sm,
            faulty_mma: driver.profile.faulty_mma.clone(),
        };
        let (version, heap) = (driver.profile.driver, &mut driver.contexts[device].heap);
        let loaded = Module::load(text, version, &hardware, heap);
        if count > 0 {
            let log = loaded
                .as_ref()
                .err()
                .map(|error| format!("simulated ptxas: {error}"));
            // SAFETY: the caller passes `count` options and values, and buffers of the sizes given.
            unsafe {
                let options = std::slice::from_raw_parts(options, count as usize);
                let values = std::slice::from_raw_parts_mut(values, count as usize);
                write_log("", INFO_LOG_BUFFER, options, values);
                write_log(&log.unwrap_or_default(), ERROR_LOG_BUFFER, options, values);
            }
        }
        let loaded = loaded.map_err(|error| code_for(&error, version))?;
        let handle = driver.new_handle();
        driver.contexts[device].modules.insert(handle, loaded);
        Ok(handle)
    })
}

/// Fills the log that the option `buffer` names, and replaces its size by the bytes written.
///
/// # Safety
/// The buffer, if there is one, is valid for writing as many bytes as its size option says.
unsafe fn write_log(text: &str, buffer: u32, options: &[u32], values: &mut [*mut u8]) {
    let position = |wanted| options.iter().position(|&option| option == wanted);
    if let (Some(buffer), Some(size)) = (position(buffer), position(buffer + 1)) {
        let capacity = values[size].addr() as u32 as usize;
        // SAFETY: the caller's promise.
        let written = unsafe { write_text(text, values[buffer], capacity) };
        values[size] = std::ptr::without_provenance_mut(written.unwrap_or(0));
    }
}

fn code_for(error: &LoadError, driver: u32) -> Code {
    match error {
        // Older drivers have no code of its own for this.
        LoadError::VersionTooNew { .. } if driver >= 11_010 => Code::UNSUPPORTED_PTX_VERSION,
        LoadError::WrongTarget { .. } | LoadError::UnknownGpu { .. } => Code::NO_BINARY_FOR_GPU,
        LoadError::OutOfMemory => Code::OUT_OF_MEMORY,
        _ => Code::INVALID_PTX,
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuModuleGetFunction(
    function: Out<Handle>,
    module: Handle,
    name: *const c_char,
) -> Code {
    answer("cuModuleGetFunction", function, |driver| {
        let handle = driver.new_handle();
        let context = driver.context()?;
        ensure(!name.is_null())?;
        // SAFETY: the name is a C string.
        let name = unsafe { CStr::from_ptr(name) }.to_bytes();
        let kernels = &context
            .modules
            .get(&module)
            .ok_or(Code::INVALID_HANDLE)?
            .kernels;
        let kernel = kernels.iter().find(|kernel| kernel.name.as_bytes() == name);
        let kernel = Arc::clone(kernel.ok_or(Code::NOT_FOUND)?);
        let mut known = context.functions.iter();
        if let Some((&handle, _)) = known.find(|(_, known)| Arc::ptr_eq(&known.kernel, &kernel)) {
            return Ok(handle);
        }
        let function = Function {
            module,
            max_dynamic_shared: STATIC_SHARED_LIMIT - kernel.shared.size(),
            kernel,
        };
        context.functions.insert(handle, function);
        Ok(handle)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuModuleUnload(module: Handle) -> Code {
    call("cuModuleUnload", |driver| {
        let context = driver.context()?;
        let unloaded = context
            .modules
            .remove(&module)
            .ok_or(Code::INVALID_HANDLE)?;
        unloaded.unload(&mut context.heap);
        context
            .functions
            .retain(|_, function| function.module != module);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuFuncGetAttribute(value: Out<i32>, which: u32, function: Handle) -> Code {
    answer("cuFuncGetAttribute", value, |driver| {
        let sm = driver.profile.gpus[driver.current()?].sm;
        let function = find_function(driver, function)?;
        let kernel = &function.kernel;
        Ok(match which {
            0 => max_threads(function) as i32,
            1 => kernel.shared.size() as i32,
            2 => kernel.constants.size() as i32,
            3 => kernel.local.size() as i32,
            // Registers are not allocated, so this is a count with which any block fits.
            4 => 32,
            5 => kernel.target as i32,
            6 => sm as i32,
            MAX_DYNAMIC_SHARED => function.max_dynamic_shared as i32,
            _ => return Err(Code::INVALID_VALUE),
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuFuncSetAttribute(function: Handle, which: u32, value: i32) -> Code {
    call("cuFuncSetAttribute", |driver| {
        let limit = driver.profile.gpus[driver.current()?].shared_limit();
        let function = find_function(driver, function)?;
        match (which, usize::try_from(value)) {
            (MAX_DYNAMIC_SHARED, Ok(bytes)) if bytes + function.kernel.shared.size() <= limit => {
                function.max_dynamic_shared = bytes;
                Ok(())
            }
            _ => ensure(which == SHARED_CARVEOUT && (-1..=100).contains(&value)),
        }
    })
}

pub fn find_function(driver: &mut Driver, function: Handle) -> Result<&mut Function> {
    driver
        .context()?
        .functions
        .get_mut(&function)
        .ok_or(Code::INVALID_HANDLE)
}

pub fn max_threads(Function { kernel, .. }: &Function) -> u32 {
    let declared = kernel.required_threads.or(kernel.max_threads);
    let declared = declared.map_or(u32::MAX, |size| {
        size.into_iter().fold(1, u32::saturating_mul)
    });
    declared.min(MAX_THREADS)
}
