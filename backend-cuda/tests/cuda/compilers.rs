//! NVIDIA's own compilers take every kernel in the repository, from Kepler to Blackwell.
#![allow(unsafe_code)]

use std::ffi::{CString, c_char, c_void};
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use libloading::Library;
use tripod_compiler::ir::Program;
use tripod_compiler::ptx;
use tripod_cuda_sim::testing::nvidia_tool;

static KERNELS: LazyLock<Vec<(String, Program)>> = LazyLock::new(crate::repository::kernels);

/// Gives `compile` the kernels for `sm` in one module for each header, since starting a compiler
/// costs more than most kernels do. If one fails, finds the kernel to blame.
fn compile_all(sm: u32, compile: impl Fn(&str) -> Result<(), String>) {
    let mut by_header = std::collections::BTreeMap::<String, Vec<(&str, String)>>::new();
    for (number, (origin, program)) in KERNELS.iter().enumerate() {
        let mut program = program.clone();
        program.name += &format!("_{number}");
        let text = ptx::write(&program, ptx::Target::new(sm).unwrap()).text;
        let (header, rest) = text.split_once("\n\n").unwrap();
        by_header
            .entry(format!("{header}\n"))
            .or_default()
            .push((origin, rest.to_owned()));
    }
    for (header, kernels) in by_header {
        let Err(log) = compile(&kernels.iter().fold(header.clone(), |all, it| all + &it.1)) else {
            continue;
        };
        for (origin, text) in kernels {
            if let Err(log) = compile(&format!("{header}{text}")) {
                panic!("{origin} does not compile for sm_{sm}:\n{log}\n{header}{text}");
            }
        }
        panic!("the kernels do not compile together for sm_{sm}:\n{log}");
    }
    assert!(compile(".version 6.0\n.target sm_30\nnonsense;\n").is_err());
}

fn jit(library: &Library, sm: u32, ptx: &str) -> Result<(), String> {
    type Compiler = *mut c_void;
    type Create = unsafe extern "C" fn(*mut Compiler, usize, *const u8) -> u32;
    type Compile = unsafe extern "C" fn(Compiler, i32, *const *const c_char) -> u32;
    type LogSize = unsafe extern "C" fn(Compiler, *mut usize) -> u32;
    type Log = unsafe extern "C" fn(Compiler, *mut u8) -> u32;
    type Destroy = unsafe extern "C" fn(*mut Compiler) -> u32;

    let [ptx, gpu] = [ptx, &format!("sm_{sm}")].map(|text| CString::new(text).unwrap());
    let options = [c"--gpu-name".as_ptr(), gpu.as_ptr()];
    let (mut compiler, mut size) = (std::ptr::null_mut(), 0);
    // SAFETY: the types are those of nvPTXCompiler.h, and the log has the size that was asked for.
    unsafe {
        let create = library.get::<Create>("nvPTXCompilerCreate").unwrap();
        assert_eq!(
            create(&mut compiler, ptx.count_bytes(), ptx.as_ptr().cast()),
            0
        );
        let code =
            library.get::<Compile>("nvPTXCompilerCompile").unwrap()(compiler, 2, options.as_ptr());
        library
            .get::<LogSize>("nvPTXCompilerGetErrorLogSize")
            .unwrap()(compiler, &mut size);
        let mut log = vec![0; size + 1];
        library.get::<Log>("nvPTXCompilerGetErrorLog").unwrap()(compiler, log.as_mut_ptr());
        library.get::<Destroy>("nvPTXCompilerDestroy").unwrap()(&mut compiler);
        (code == 0)
            .then_some(())
            .ok_or_else(|| String::from_utf8_lossy(&log).into_owned())
    }
}

fn assemble(ptxas: &Path, sm: u32, ptx: &str, flags: &[&str]) -> Result<(), String> {
    let folder = tempfile::tempdir().unwrap();
    let (input, output) = (
        folder.path().join("in.ptx"),
        folder.path().join("out.cubin"),
    );
    std::fs::write(&input, ptx).unwrap();
    let mut command = Command::new(ptxas);
    command
        .arg(format!("-arch=sm_{sm}"))
        .args(flags)
        .arg(input)
        .arg("-o")
        .arg(output);
    let done = command.output().unwrap();
    done.status
        .success()
        .then_some(())
        .ok_or_else(|| String::from_utf8_lossy(&done.stderr).into_owned())
}

#[test]
fn the_search_finds_files_calls_and_strings() {
    println!("{} kernels", KERNELS.len());
    for origin in ["`saxpy`", "`scale`", "`double`"] {
        assert!(
            KERNELS.iter().any(|it| it.0.starts_with(origin)),
            "{origin}"
        );
    }
}

#[test]
fn every_kernel_compiles_with_the_jit_of_driver_470() {
    let Some(file) = nvidia_tool("jit-470/libnvidia-ptxjitcompiler.so.1") else {
        return;
    };
    // SAFETY: loading NVIDIA's compiler has no effect on the rest of the process.
    let library = std::mem::ManuallyDrop::new(unsafe { Library::new(file) }.unwrap());
    for sm in [30, 35] {
        compile_all(sm, |ptx| jit(&library, sm, ptx));
    }
}

#[test]
fn every_kernel_compiles_with_ptxas() {
    let Some(ptxas) = &nvidia_tool("ptxas-12.9/ptxas") else {
        return;
    };
    std::thread::scope(|scope| {
        for sm in [50, 61, 75, 80, 90, 120] {
            scope.spawn(move || compile_all(sm, |ptx| assemble(ptxas, sm, ptx, &[])));
        }
    });
}

#[test]
fn matrix_product_and_convolution_load_vectors_and_stay_in_registers_on_sm_90() {
    let Some(ptxas) = &nvidia_tool("ptxas-12.9/ptxas") else {
        return;
    };
    let is_product = |origin: &str| origin.starts_with("`multiply`") && origin.contains("tensor");
    let products = Vec::from_iter(KERNELS.iter().filter(|it| is_product(&it.0)));
    assert_eq!(products.len(), 4);
    for (origin, program) in products {
        let text = ptx::write(program, ptx::Target::new(90).unwrap()).text;
        // A run of the left operand takes four vectors, and one of `matmul`'s right takes eight.
        let least = if text.contains("right_vectors") {
            12
        } else {
            4
        };
        let loads = text.matches("ld.global.nc.v4.b32").count();
        assert!(loads >= least, "{origin} loads {loads} vectors");
        assert!(text.contains("ld.shared.v4.b32"), "{origin}");
        let strict = [
            "--warn-on-spills",
            "--warn-on-local-memory-usage",
            "--warning-as-error",
        ];
        assert_eq!(assemble(ptxas, 90, &text, &strict), Ok(()), "{origin}");
    }
}
