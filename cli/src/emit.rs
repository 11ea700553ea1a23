//! `tripod emit`.

use anyhow::{Context as _, Result};
use clap::error::ErrorKind;
use tripod_compiler::depth::on_large_stack;
use tripod_compiler::ir::Program;
use tripod_compiler::limits::NATIVE_STATEMENTS;
use tripod_compiler::{ptx, rust};

use crate::console;
use crate::shader::Shader;

#[derive(clap::Args)]
pub struct Args {
    /// What to print
    #[arg(long)]
    target: Target,
    /// The GPU to write PTX for [default: sm_30, which runs on them all]
    #[arg(long, value_name = "sm_NN")]
    arch: Option<ptx::Target>,
    #[command(flatten)]
    shader: Shader,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Target {
    /// Tripod's intermediate representation
    Ir,
    /// The SIMD Rust that `kernels!` writes for the CPU
    Rust,
    /// The PTX that the CUDA driver is given
    Ptx,
}

pub fn main(args: &Args) -> Result<()> {
    if args.arch.is_some() && args.target != Target::Ptx {
        let message = "`--arch` goes only with `--target ptx`\n";
        clap::Error::raw(ErrorKind::ArgumentConflict, message).exit();
    }
    let (module, compiled) = args.shader.compile()?;
    // The writers recurse once per level of nesting, and so does dropping the program.
    let text = on_large_stack(module.source().text(), move || {
        write(args, &{ compiled }.program)
    })??;
    console::line(text.trim_end())
}

fn write(args: &Args, program: &Program) -> Result<String> {
    match args.target {
        Target::Ir => Ok(program.to_string()),
        Target::Ptx => Ok(ptx::write(program, args.arch.unwrap_or_default()).text),
        Target::Rust => rust::write(program).with_context(|| {
            format!(
                "the kernel has more than {NATIVE_STATEMENTS} statements, so no Rust is written \
                 for it, and the CPU interprets it"
            )
        }),
    }
}
