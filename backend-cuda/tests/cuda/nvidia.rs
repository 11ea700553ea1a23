//! NVIDIA's compilers, which need no GPU.
#![allow(unsafe_code)]

use std::ffi::{CString, c_char, c_void};
use std::path::{Path, PathBuf};
use std::process::Command;

use libloading::Library;
use tripod_cuda_sim::testing::nvidia_tool;

pub enum Compiler {
    Ptxas(PathBuf),
    /// A driver's own. It is never unloaded.
    Jit(&'static Library),
}

impl Compiler {
    /// A tool of `scripts/fetch-nvidia-tools`. If it is missing, the test is skipped.
    pub fn find(tool: &str) -> Option<Self> {
        if tool.starts_with("ptxas") {
            return nvidia_tool(&format!("{tool}/ptxas")).map(Self::Ptxas);
        }
        let file = nvidia_tool(&format!("{tool}/libnvidia-ptxjitcompiler.so.1"))?;
        // SAFETY: loading NVIDIA's compiler has no effect on the rest of the process.
        let library = unsafe { Library::new(file) }.unwrap();
        Some(Self::Jit(Box::leak(Box::new(library))))
    }

    /// The cubin, or the log.
    pub fn compile(&self, sm: u32, ptx: &str, flags: &[&str]) -> Result<Vec<u8>, String> {
        let gpu = format!("sm_{sm}");
        let flags = [&["--gpu-name", &gpu], flags].concat();
        match self {
            Self::Ptxas(ptxas) => assemble(ptxas, ptx, &flags),
            Self::Jit(library) => jit(library, ptx, &flags),
        }
    }

    /// The machine code as nvdisasm prints it. If that is missing, the test is skipped.
    pub fn listing(&self, sm: u32, ptx: &str) -> Option<String> {
        self.listing_with(sm, ptx, &[])
    }

    pub fn listing_with(&self, sm: u32, ptx: &str, flags: &[&str]) -> Option<String> {
        let (nvdisasm, cubin) = (
            nvidia_tool("nvdisasm/nvdisasm")?,
            tempfile::NamedTempFile::new().unwrap(),
        );
        std::fs::write(&cubin, self.compile(sm, ptx, flags).unwrap()).unwrap();
        let done = Command::new(nvdisasm)
            .arg("-c")
            .arg(cubin.path())
            .output()
            .unwrap();
        Some(String::from_utf8(done.stdout).unwrap())
    }
}

fn assemble(ptxas: &Path, ptx: &str, flags: &[&str]) -> Result<Vec<u8>, String> {
    let folder = tempfile::tempdir().unwrap();
    let [input, output] = ["in.ptx", "out.cubin"].map(|name| folder.path().join(name));
    std::fs::write(&input, ptx).unwrap();
    let mut command = Command::new(ptxas);
    let done = command
        .args(flags)
        .arg(input)
        .arg("-o")
        .arg(&output)
        .output()
        .unwrap();
    match done.status.success() {
        true => Ok(std::fs::read(output).unwrap()),
        false => Err(String::from_utf8_lossy(&done.stderr).into_owned()),
    }
}

fn jit(library: &Library, ptx: &str, flags: &[&str]) -> Result<Vec<u8>, String> {
    type Handle = *mut c_void;
    type Create = unsafe extern "C" fn(*mut Handle, usize, *const c_char) -> u32;
    type Compile = unsafe extern "C" fn(Handle, i32, *const *const c_char) -> u32;
    type Size = unsafe extern "C" fn(Handle, *mut usize) -> u32;
    type Get = unsafe extern "C" fn(Handle, *mut u8) -> u32;
    type Destroy = unsafe extern "C" fn(*mut Handle) -> u32;

    let ptx = CString::new(ptx).unwrap();
    let flags = Vec::from_iter(flags.iter().map(|&flag| CString::new(flag).unwrap()));
    let flags = Vec::from_iter(flags.iter().map(|flag| flag.as_ptr()));
    let (mut handle, mut size) = (std::ptr::null_mut(), 0);
    // SAFETY: the types are those of nvPTXCompiler.h, and the result has the size that was asked for.
    unsafe {
        let create = library.get::<Create>("nvPTXCompilerCreate").unwrap();
        assert_eq!(create(&mut handle, ptx.count_bytes(), ptx.as_ptr()), 0);
        let compile = library.get::<Compile>("nvPTXCompilerCompile").unwrap();
        let succeeded = compile(handle, flags.len() as i32, flags.as_ptr()) == 0;
        let getter = match succeeded {
            true => "nvPTXCompilerGetCompiledProgram",
            false => "nvPTXCompilerGetErrorLog",
        };
        library.get::<Size>(&*format!("{getter}Size")).unwrap()(handle, &mut size);
        let mut result = vec![0; size + 1];
        library.get::<Get>(getter).unwrap()(handle, result.as_mut_ptr());
        library.get::<Destroy>("nvPTXCompilerDestroy").unwrap()(&mut handle);
        result.truncate(size);
        match succeeded {
            true => Ok(result),
            false => Err(String::from_utf8_lossy(&result).into_owned()),
        }
    }
}
