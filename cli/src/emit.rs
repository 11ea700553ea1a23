//! `tripod emit`.

use anyhow::{Context as _, Result, bail};
use clap::error::ErrorKind;
use tripod_compiler::analysis::{Divergence, Lanes};
use tripod_compiler::depth::on_large_stack;
use tripod_compiler::diagnostic::choices;
use tripod_compiler::ir::Program;
use tripod_compiler::limits::CPU_STATEMENTS;
use tripod_compiler::passes::{Goal, cpu};
use tripod_compiler::{Compiled, Module, ptx, rust};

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
    /// Print the IR after this pass, such as `mem2reg` or `cpu-hoist`, or after `all` of them
    #[arg(long, value_name = "PASS")]
    after: Option<String>,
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
    let conflict = match (args.target, args.arch, &args.after) {
        (Target::Rust | Target::Ptx, _, Some(_)) => {
            Some("`--after` goes only with `--target ir`\n")
        }
        (Target::Rust | Target::Ir, Some(_), None) => {
            Some("`--arch` goes only with `--target ptx` or `--after`\n")
        }
        _ => None,
    };
    if let Some(message) = conflict {
        return Err(clap::Error::raw(ErrorKind::ArgumentConflict, message).into());
    }
    let (module, compiled) = args.shader.compile()?;
    // The writers recurse once per level of nesting, and so does dropping the program.
    let text = on_large_stack(module.source().text(), || {
        write(args, &module, &{ compiled })
    })??;
    console::line(text.trim_end())
}

fn write(args: &Args, module: &Module, compiled: &Compiled) -> Result<String> {
    let (program, arch) = (&compiled.program, args.arch.unwrap_or_default());
    match (args.target, &args.after) {
        (Target::Ir, None) => Ok(annotated(program)),
        (Target::Ir, Some(pass)) => after(pass, module, compiled, arch),
        (Target::Ptx, _) => Ok(ptx::write(&for_ptx(module, compiled)?, arch).text),
        (Target::Rust, _) => rust::write(program).context(TOO_LARGE),
    }
}

fn for_ptx(module: &Module, Compiled { interface, .. }: &Compiled) -> Result<Program> {
    let compiled = module.compile_for_ptx(Some(&interface.entry), &interface.overrides)?;
    Ok(compiled.program)
}

const TOO_LARGE: &str = "rustc would take too long over this kernel, so no Rust is written for it, and the CPU's JIT compiles it";

/// With each value's uniformity across a gang of SIMD lanes.
fn annotated(program: &Program) -> String {
    let divergence = Divergence::new(program, Lanes::gang(program.workgroup_size));
    program.annotated(&divergence).to_string()
}

/// The IR after each run of the `wanted` pass that changed it, or else after its first run.
fn after(wanted: &str, module: &Module, compiled: &Compiled, arch: ptx::Target) -> Result<String> {
    let (mut names, mut previous, mut text) = (vec!["all"], String::new(), String::new());
    let mut observer = |name: &'static str, program: &Program| {
        let ir = if name.starts_with("ptx-") {
            program.to_string()
        } else {
            annotated(program)
        };
        let is_first_run = !names.contains(&name);
        if (name == wanted && is_first_run) || ([name, "all"].contains(&wanted) && ir != previous) {
            text += &format!("// after {name}\n{ir}\n");
        }
        names.extend(is_first_run.then_some(name));
        previous = ir;
    };
    let Compiled {
        interface, program, ..
    } = compiled;
    module.compile_for(
        Goal::Speed,
        Some(&interface.entry),
        &interface.overrides,
        &mut observer,
    )?;
    let gang = match program.has_tiles {
        true => cpu::Gangs::of(program, cpu::Registers::AVX2, None).first,
        false => cpu::Width::of(program).gang(program),
    };
    let is_native = cpu::prepare(program, gang, CPU_STATEMENTS, &mut observer).is_some();
    ptx::prepare(&for_ptx(module, compiled)?, arch, &mut observer);
    match text.is_empty() {
        false => Ok(text),
        true if wanted.starts_with("cpu-") && !is_native => {
            bail!("the kernel is too large for the CPU's passes")
        }
        true => bail!("there is no pass `{wanted}`; {}", choices(wanted, names)),
    }
}
