//! Kernels that the driver has compiled, and their arguments.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_void};
use std::ptr::{null_mut, without_provenance_mut};
use std::sync::Arc;

use cudarc::driver::sys::CUfunction_attribute::{
    CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
};
use cudarc::driver::sys::{CUdeviceptr, CUfunction, CUjit_option, CUmodule};
use parking_lot::Mutex;
use smallvec::{SmallVec, smallvec};
use tripod_compiler::depth::on_large_stack;
use tripod_compiler::ir::Program;
use tripod_compiler::ptx::{self, Indirection, Parameters, Ptx, Slot, Target};
use tripod_core::backend::{RawArgument, Region};
use tripod_core::{Error, Kernel, Result};

use crate::context::{Context, Handle, Owned};
use crate::driver::call;
use crate::failure::Failure;
use crate::local_memory::LocalMemory;
use crate::memory;
use crate::stream::Stream;

const LOG_BYTES: usize = 16 << 10;

/// A module and its one kernel.
#[derive(Clone, Copy)]
pub(crate) struct Module(CUmodule, CUfunction);

impl Handle for Module {
    const OUTLIVES_WORK: bool = true;

    unsafe fn destroy(self) -> Result<(), Failure> {
        // SAFETY: the caller's promise.
        unsafe { call!(cuModuleUnload(self.0)) }
    }
}

/// Has the driver compile `ptx`. The context must be current.
fn compile(context: &Arc<Context>, ptx: &str, entry: &str) -> Result<Owned<Module>, Failure> {
    // The writer puts no NUL in either.
    let [ptx, entry] = [ptx, entry].map(|text| CString::new(text).unwrap_or_default());
    let mut log = vec![0u8; LOG_BYTES + 1];
    let mut options = [
        CUjit_option::CU_JIT_ERROR_LOG_BUFFER,
        CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
    ];
    let mut values: [*mut c_void; 2] = [log.as_mut_ptr().cast(), without_provenance_mut(LOG_BYTES)];
    let (options, values, mut raw) = (options.as_mut_ptr(), values.as_mut_ptr(), null_mut());
    // SAFETY: the text is a C string, and there are two options, which describe `log`.
    let loaded = unsafe {
        call!(cuModuleLoadDataEx(
            &mut raw,
            ptx.as_ptr().cast(),
            2,
            options,
            values
        ))
    };
    loaded.map_err(|mut failure| {
        let log = CStr::from_bytes_until_nul(&log).unwrap_or_default();
        failure.log = log.to_string_lossy().trim().to_owned();
        failure
    })?;
    // SAFETY: it has just been made.
    let mut module = unsafe { Owned::new(context, Module(raw, null_mut())) };
    // SAFETY: the module is alive, and the name is a C string.
    unsafe { call!(cuModuleGetFunction(&mut module.raw.1, raw, entry.as_ptr())) }?;
    Ok(module)
}

/// Compiles an empty kernel. A driver whose compiler is missing, switched off or too old for the GPU
/// fails only then, and that should happen at `open`, while another device can still be chosen.
pub(crate) fn probe(context: &Arc<Context>) -> Result<(), Failure> {
    const EMPTY: &str =
        ".version 6.0\n.target sm_30\n.address_size 64\n.visible .entry probe()\n{\n\tret;\n}\n";
    context.enter(|| compile(context, EMPTY, "probe").map(drop))
}

/// What a kernel is compiled again for.
#[derive(Default, PartialEq)]
struct Variant {
    indirection: Indirection,
    /// The bindings whose accesses are split, each with the size of the pieces.
    alignments: Vec<(u32, u32)>,
}

/// A kernel, with what is needed to compile it again for launches that take something from a buffer,
/// or whose adopted buffers are not aligned for its vector accesses.
pub(crate) struct Variants {
    pub(crate) direct: Arc<Loaded>,
    others: Mutex<Vec<(Variant, Arc<Loaded>)>>,
    program: Arc<Program>,
    names: Vec<String>,
    source: String,
    target: Target,
}

impl Variants {
    pub(crate) fn new(context: &Arc<Context>, target: Target, kernel: &Kernel) -> Result<Self> {
        let (program, bindings) = (kernel.program_for_ptx()?, &kernel.interface().bindings);
        let sizes = bindings.iter().zip(kernel.layouts()?);
        let sizes = sizes.map(|(binding, layout)| match binding.kind.is_value() {
            true => binding.min_bytes,
            // A type that ends halfway through a word has only 16-bit accesses, which stay inside it.
            false => binding.min_bytes.min(layout.size().into()),
        });
        let ptx = ptx::write(&program, target);
        Ok(Self {
            direct: Arc::new(Loaded::new(context, &program, ptx, sizes.collect())?),
            others: Mutex::default(),
            program,
            names: bindings.iter().map(|it| it.name.clone()).collect(),
            source: kernel.source().to_owned(),
            target,
        })
    }

    /// The variant for a launch, which is compiled if this is its first use.
    pub(crate) fn get(
        &self,
        context: &Arc<Context>,
        indirection: Indirection,
        arguments: &[RawArgument<'_>],
    ) -> Result<Arc<Loaded>> {
        let variant = |alignments| Variant {
            indirection: indirection.clone(),
            alignments,
        };
        let wide = self.compiled(context, variant(Vec::new()))?;
        if wide.misaligned(context, arguments).is_none() {
            return Ok(wide);
        }
        // Every buffer is narrowed, so that one variant serves all offsets in words.
        let narrowed = wide.parameters.alignments.iter().filter(|it| it.1 > 2);
        let narrowed = narrowed.map(|&(binding, _)| {
            let is_on_word = start(context, arguments, binding).is_multiple_of(4);
            (binding, if is_on_word { 4 } else { 2 })
        });
        let narrow = self.compiled(context, variant(narrowed.collect()))?;
        match narrow.misaligned(context, arguments) {
            None => Ok(narrow),
            Some((binding, bytes)) => Err(Error::bad_binding(
                &context.gpu.info.name,
                &self.program.name,
                &self.names[binding as usize],
                format_args!("is not aligned to {bytes} bytes, as its atomics need"),
            )),
        }
    }

    fn compiled(&self, context: &Arc<Context>, wanted: Variant) -> Result<Arc<Loaded>> {
        self.direct.module.within(context)?;
        if wanted == Variant::default() {
            return Ok(self.direct.clone());
        }
        let mut variants = self.others.lock();
        if let Some((_, loaded)) = variants.iter().find(|it| it.0 == wanted) {
            return Ok(loaded.clone());
        }
        let (program, target) = (&self.program, self.target);
        let write = || ptx::write_narrow(program, target, &wanted.indirection, &wanted.alignments);
        let ptx = on_large_stack(&self.source, write).map_err(|cause| Error::Backend {
            device: context.gpu.info.name.clone(),
            reason: cause.to_string(),
        })?;
        let min_bytes = self.direct.min_bytes.clone();
        let loaded = Arc::new(Loaded::new(context, program, ptx, min_bytes)?);
        variants.push((wanted, loaded.clone()));
        Ok(loaded)
    }
}

/// The address of a binding's buffer, or 0 if it has no valid one, which `pack` then reports.
fn start(context: &Context, arguments: &[RawArgument<'_>], binding: u32) -> CUdeviceptr {
    match arguments.get(binding as usize) {
        Some(&(RawArgument::Buffer(region) | RawArgument::Uniform(region))) => {
            memory::address(context, region).unwrap_or(0)
        }
        _ => 0,
    }
}

pub(crate) struct Loaded {
    pub(crate) module: Owned<Module>,
    pub(crate) parameters: Parameters,
    pub(crate) local_memory: LocalMemory,
    workgroup_size: [u32; 3],
    shared_bytes: u32,
    /// For each binding, the size that the generated code assumes without checking.
    min_bytes: Vec<u64>,
}

/// A launch's arguments, laid out as its kernel reads them.
pub(crate) struct Packed {
    block: SmallVec<[u8; 256]>,
    pub(crate) overflow: Vec<u8>,
}

impl Loaded {
    fn new(
        context: &Arc<Context>,
        program: &Program,
        ptx: Ptx,
        min_bytes: Vec<u64>,
    ) -> Result<Self> {
        let name = &program.name;
        let module = context.run(|| compile(context, &ptx.text, &ptx.entry));
        let module = module.map_err(|error| match error {
            Error::Backend { device, reason } => Error::Backend {
                device,
                reason: format!("cannot load kernel `{name}`: {reason}"),
            },
            other => other,
        })?;
        let (mut local_bytes, which) = (0, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES);
        // SAFETY: the function is alive, and the pointer is to a local.
        let ask = || unsafe { call!(cuFuncGetAttribute(&mut local_bytes, which, module.raw.1)) };
        context.run(ask)?;
        if let bytes @ 1.. = ptx.shared_bytes.cast_signed() {
            let which = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
            // SAFETY: the function is alive.
            context.run(|| unsafe { call!(cuFuncSetAttribute(module.raw.1, which, bytes)) })?;
        }
        Ok(Self {
            local_memory: LocalMemory::new(&context.gpu, name, local_bytes.max(0) as u64),
            module,
            parameters: ptx.parameters,
            workgroup_size: program.workgroup_size,
            shared_bytes: ptx.shared_bytes,
            min_bytes,
        })
    }

    /// The first binding whose buffer would fault this code, with the alignment that it needs.
    pub(crate) fn misaligned(
        &self,
        context: &Context,
        arguments: &[RawArgument<'_>],
    ) -> Option<(u32, u32)> {
        let mut needs = self.parameters.alignments.iter().copied();
        needs.find(|&(binding, bytes)| {
            !start(context, arguments, binding).is_multiple_of(bytes.into())
        })
    }

    /// `overflow_start` is where the caller will put [`Packed::overflow`].
    pub(crate) fn pack(
        &self,
        context: &Context,
        arguments: &[RawArgument<'_>],
        grid: Option<Region<'_>>,
        overflow_start: CUdeviceptr,
    ) -> Result<Packed> {
        let mut block = smallvec![0; self.parameters.bytes as usize];
        let mut overflow = vec![0; self.parameters.overflow_bytes as usize];
        let mut put =
            |at: u32, bytes: &[u8]| block[at as usize..][..bytes.len()].copy_from_slice(bytes);
        let misfit = || context.misuse("it was given arguments that do not fit the kernel");
        if let Some(at) = self.parameters.grid {
            let grid = grid.filter(|it| it.bytes >= 12);
            let address = memory::address(context, grid.ok_or_else(misfit)?)?;
            address.is_multiple_of(4).then_some(()).ok_or_else(misfit)?;
            put(at, &address.to_le_bytes());
        }
        for &(binding, slot) in &self.parameters.slots {
            let min_bytes = self.min_bytes[binding as usize];
            let is_whole = |value: &[u8]| value.len() as u64 == min_bytes;
            match (slot, arguments.get(binding as usize)) {
                (
                    Slot::Buffer { at, array },
                    Some(&(RawArgument::Buffer(region) | RawArgument::Uniform(region))),
                ) if region.bytes >= min_bytes && region.offset.is_multiple_of(16) => {
                    put(at, &memory::address(context, region)?.to_le_bytes());
                    if let Some((offset, stride)) = array {
                        let length = (region.bytes - u64::from(offset)) / u64::from(stride);
                        put(
                            at + 8,
                            &u32::try_from(length).unwrap_or(u32::MAX).to_le_bytes(),
                        );
                    }
                }
                (Slot::Value { at }, Some(RawArgument::Value(value))) if is_whole(value) => {
                    put(at, value);
                }
                (Slot::Overflow { at, offset }, Some(RawArgument::Value(value)))
                    if is_whole(value) =>
                {
                    overflow[offset as usize..][..value.len()].copy_from_slice(value);
                    put(at, &(overflow_start + offset).to_le_bytes());
                }
                _ => return Err(misfit()),
            }
        }
        Ok(Packed { block, overflow })
    }

    /// # Safety
    /// The context is current and owns `stream`, this kernel packed `arguments`, and their overflow
    /// has been queued on the stream.
    pub(crate) unsafe fn launch(
        &self,
        stream: &Stream,
        arguments: &mut Packed,
        [gx, gy, gz]: [u32; 3],
    ) -> Result<(), Failure> {
        let [x, y, z] = self.workgroup_size;
        let (function, stream) = (self.module.raw.1, stream.handle.raw);
        let mut block = arguments.block.as_mut_ptr().cast::<c_void>();
        // SAFETY: the kernel has at most one parameter, of the block's size, which the driver copies
        // before it returns. The kernel stays within the lengths that the block gives it.
        unsafe {
            call!(cuLaunchKernel(
                function,
                gx,
                gy,
                gz,
                x,
                y,
                z,
                self.shared_bytes,
                stream,
                &mut block,
                null_mut()
            ))
        }
    }
}
