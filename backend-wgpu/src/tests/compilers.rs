//! Every kernel in the repository, legalised, through naga's writers for DirectX 12 and Metal, and
//! through Microsoft's compilers. The options are those of wgpu-hal.

use std::path::Path;
use std::process::Command;

use naga::back::{hlsl, msl};
use naga::proc::{BoundsCheckPolicies, BoundsCheckPolicy};
use naga::valid::{Capabilities, ModuleInfo, ValidationFlags, Validator};
use tripod_core::{Capability, Kernel};
use tripod_repository::KERNELS;
use wgpu::{Backend, Features};

use crate::legalise;
use crate::quirks::Quirks;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Compiler {
    Fxc,
    Dxc,
    Metal,
}

impl Compiler {
    fn has(self, capability: Capability) -> bool {
        use Capability::{F16, F64, I16, I64, I64Atomics, Subgroups};
        match self {
            Self::Fxc => false,
            // 64-bit atomics need shader model 6.6, and these tests use 6.2.
            Self::Dxc => matches!(capability, F16 | Subgroups | I64 | I16),
            Self::Metal => !matches!(capability, F64 | I64Atomics),
        }
    }

    /// What `kernel` needs that no device with this compiler has.
    fn lacks(self, kernel: &Kernel) -> Option<String> {
        let interface = kernel.interface();
        if interface.workgroup_bytes > 32 << 10 {
            return Some("more than 32 KiB of workgroup memory".to_owned());
        }
        if self == Self::Fxc && kernel.program().unwrap().private_bytes() >= 16 << 10 {
            return Some("registers for 16 KiB of private arrays".to_owned());
        }
        if interface.tiles.iter().any(|it| it.size > 8) {
            return Some("cooperative matrices of 16 by 16".to_owned());
        }
        let lacked = interface.requires.iter().find(|it| !self.has(**it));
        lacked.map(Capability::to_string)
    }

    /// The source of each kernel that it can take. The others are listed.
    fn sources(self) -> Vec<(&'static str, String)> {
        let mut sources = Vec::new();
        for (origin, kernel) in KERNELS.iter() {
            match self.lacks(kernel) {
                Some(lacked) => println!("skipped {origin}: {self:?} lacks {lacked}"),
                None => {
                    let source = self.write(kernel);
                    sources.push((
                        &**origin,
                        source.unwrap_or_else(|error| panic!("{origin}: {error:?}")),
                    ));
                }
            }
        }
        assert!(sources.len() > KERNELS.len() * 3 / 4);
        sources
    }

    fn write(self, kernel: &Kernel) -> Result<String, Box<dyn std::error::Error>> {
        let (quirks, capabilities) = match self {
            Self::Metal => (
                Quirks::of(Backend::Metal, Features::all()),
                msl::supported_capabilities(),
            ),
            Self::Fxc => (
                Quirks::of(Backend::Dx12, Features::empty()),
                hlsl::supported_capabilities(),
            ),
            Self::Dxc => (
                Quirks::of(Backend::Dx12, Features::SUBGROUP),
                hlsl::supported_capabilities(),
            ),
        };
        let mut module = legalise::module(kernel, quirks)?;
        module.entry_points[0].name = "kernel_under_test".to_owned();
        let info = validate(&module, capabilities)?;
        match self {
            Self::Fxc => write_hlsl(&module, &info, hlsl::ShaderModel::V5_1),
            Self::Dxc => write_hlsl(&module, &info, hlsl::ShaderModel::V6_2),
            Self::Metal => write_msl(&module, &info),
        }
    }
}

type Written = Result<String, Box<dyn std::error::Error>>;

fn validate(
    module: &naga::Module,
    capabilities: Capabilities,
) -> Result<ModuleInfo, Box<dyn std::error::Error>> {
    Ok(Validator::new(ValidationFlags::all(), capabilities).validate(module)?)
}

fn write_hlsl(
    module: &naga::Module,
    info: &ModuleInfo,
    shader_model: hlsl::ShaderModel,
) -> Written {
    let spare = |register| {
        Some(hlsl::BindTarget {
            space: 200,
            register,
            ..Default::default()
        })
    };
    let options = hlsl::Options {
        shader_model,
        special_constants_binding: spare(0),
        immediates_target: spare(1),
        ..Default::default()
    };
    let (mut text, pipeline) = (String::new(), hlsl::PipelineOptions::default());
    let written = hlsl::Writer::new(&mut text, &options, &pipeline).write(module, info, None)?;
    written
        .entry_point_names
        .into_iter()
        .try_for_each(|it| it.map(drop))?;
    Ok(text)
}

fn write_msl(module: &naga::Module, info: &ModuleInfo) -> Written {
    let options = msl::Options {
        lang_version: (3, 0),
        bounds_check_policies: BoundsCheckPolicies {
            index: BoundsCheckPolicy::Restrict,
            buffer: BoundsCheckPolicy::Restrict,
            ..Default::default()
        },
        ..Default::default()
    };
    let (text, written) = msl::write_string(module, info, &options, &Default::default())?;
    written
        .entry_point_names
        .into_iter()
        .try_for_each(|it| it.map(drop))?;
    Ok(text)
}

#[test]
fn naga_writes_hlsl_and_msl_for_every_kernel() {
    for compiler in [Compiler::Fxc, Compiler::Dxc, Compiler::Metal] {
        for (origin, source) in compiler.sources() {
            assert!(source.contains("kernel_under_test("), "{origin}");
        }
    }
}

/// Returns the origin and the log of each source that does not compile.
fn refused(tools: &Path, compiler: Compiler, sources: &[(&str, String)]) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    let mut command = Command::new("wine");
    command
        .arg(tools.join("compile-hlsl.exe"))
        .arg(format!("{compiler:?}"));
    for (at, (_, source)) in sources.iter().enumerate() {
        std::fs::write(folder.path().join(at.to_string()), source).unwrap();
        command.arg(at.to_string());
    }
    let done = command
        .current_dir(&folder)
        .env("WINEPREFIX", tools.join("wine"))
        .env("WINEDEBUG", "-all")
        // Wine has a compiler of its own by FXC's name.
        .env("WINEDLLOVERRIDES", "mscoree=;mshtml=;d3dcompiler_47=n")
        .output()
        .unwrap();
    assert!(done.status.success(), "{done:?}");
    let report = String::from_utf8_lossy(&done.stdout);
    let verdicts = Vec::from_iter(report.split("verdict: ").skip(1));
    assert_eq!(verdicts.len(), sources.len());
    let failures = sources
        .iter()
        .zip(verdicts)
        .filter(|it| !it.1.starts_with("compiled"));
    failures
        .map(|((origin, _), log)| format!("{origin}: {log}"))
        .collect()
}

#[test]
#[ignore = "needs wine, and takes minutes"]
fn every_kernel_compiles_with_fxc_and_dxc() {
    let Some(tools) = std::env::var_os("TRIPOD_DIRECTX_TOOLS") else {
        return super::skip(
            "it needs scripts/fetch-directx-tools DIR, and TRIPOD_DIRECTX_TOOLS=DIR",
        );
    };
    let tools = Path::new(&tools);
    let mut failures = Vec::new();
    for compiler in [Compiler::Fxc, Compiler::Dxc] {
        assert_eq!(
            refused(tools, compiler, &[("", "nonsense".to_owned())]).len(),
            1
        );
        let sources = compiler.sources();
        let (first, second) = sources.split_at(sources.len() / 2);
        std::thread::scope(|scope| {
            let halves =
                [first, second].map(|half| scope.spawn(move || refused(tools, compiler, half)));
            failures.extend(halves.into_iter().flat_map(|half| half.join().unwrap()));
        });
        println!("{compiler:?} was given {} kernels", sources.len());
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
