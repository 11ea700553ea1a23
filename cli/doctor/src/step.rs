//! All that the doctor does with a driver. Each step runs in a child process.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context as _, Result, ensure};
use serde::{Deserialize, Serialize};
use tripod::{DeviceInfo, Options};

use crate::{CheckCores, Defect, child};

tripod::kernels!(mod kernels = "src/sum_of_squares.wgsl");

/// What a child process is asked to do.
#[derive(clap::Subcommand)]
#[expect(missing_docs, reason = "each field is the name of what it says")]
pub enum Step {
    /// Looks at NVIDIA's driver without starting it, and answers with an `Installation`.
    CudaInstallation,
    /// Answers with a `Listing`.
    List { backend: String },
    /// Runs a kernel, and answers with the error if there is one.
    Try { device: String },
    /// Checks the tensor cores, and answers with [`Cores`].
    TensorCores { device: String },
}

#[derive(Default, Deserialize, Serialize)]
pub struct Installation {
    /// The driver's files that are in use.
    pub libraries: Vec<String>,
    pub driver: Option<String>,
    pub findings: Vec<Finding>,
}

/// Something that is wrong or suspicious.
#[derive(Deserialize, Serialize)]
pub struct Finding {
    pub problem: String,
    pub remedy: String,
}

#[derive(Deserialize, Serialize)]
pub struct Listing {
    pub vulkan_libraries: Vec<String>,
    pub devices: Result<Vec<Listed>, String>,
}

#[derive(Deserialize, Serialize)]
pub struct Listed {
    pub name: String,
    pub kind: String,
    pub description: String,
    pub defects: Vec<Defect>,
    /// Whether it has instructions for any shape of cooperative matrix.
    pub has_tensor_cores: bool,
}

/// What the tensor library makes of a device's tensor cores, with its message.
#[derive(Deserialize, Serialize)]
#[serde(tag = "status", content = "message", rename_all = "lowercase")]
pub enum Cores {
    /// None of their shapes suits it.
    Absent(String),
    /// They passed its check.
    Working(String),
    /// They failed it, or it could not run.
    Faulty(String),
}

impl Step {
    /// Takes the step, and prints the answer for the parent process.
    pub fn answer(&self, options: &Options, check_cores: Option<CheckCores>) -> Result<()> {
        match self {
            Self::CudaInstallation => child::answer(&cuda_installation()),
            Self::List { backend } => child::answer(&list(options, backend)),
            Self::Try { device } => {
                child::answer(&try_kernel(options, device).err().map(|it| it.to_string()))
            }
            Self::TensorCores { device } => {
                let check = check_cores.context("this program cannot check tensor cores")?;
                child::answer(&tensor_cores(options, device, check))
            }
        }
    }
}

#[cfg(not(feature = "cuda"))]
fn cuda_installation() -> Installation {
    Installation::default()
}

#[cfg(feature = "cuda")]
fn cuda_installation() -> Installation {
    let facts = tripod::cuda::diagnosis::diagnose();
    let versions = [
        facts.library_release.map(|it| format!("release {it}")),
        facts.cuda_version.map(|it| format!("for CUDA {it}")),
        facts.module_release.map(|it| format!("kernel module {it}")),
    ];
    let findings = facts.findings.into_iter().map(|it| Finding {
        problem: it.problem,
        remedy: it.remedy.to_owned(),
    });
    Installation {
        libraries: Vec::from_iter(facts.library.map(|it| it.display().to_string())),
        driver: versions.into_iter().flatten().reduce(|a, b| a + ", " + &b),
        findings: findings.collect(),
    }
}

fn list(options: &Options, backend: &str) -> Listing {
    let listed = |info: DeviceInfo| Listed {
        defects: Defect::all_of(&info),
        has_tensor_cores: info.cooperative_matrices.iter().any(|it| it.accelerated),
        name: info.name,
        kind: info.kind.to_string(),
        description: info.description,
    };
    let devices = match options.devices_of(backend) {
        Ok(devices) => Ok(devices.into_iter().map(listed).collect()),
        Err(tripod::Error::Unavailable { reason, .. }) => Err(reason),
        Err(other) => Err(other.to_string()),
    };
    Listing {
        vulkan_libraries: vulkan_libraries(),
        devices,
    }
}

/// The Vulkan loader and drivers in this process. wgpu does not report them, so they are read from
/// Linux's list of mapped files.
fn vulkan_libraries() -> Vec<String> {
    let is_vulkan = |path: &&str| {
        let name = Path::new(path)
            .file_name()
            .unwrap_or_default()
            .to_string_lossy();
        let marks = ["vulkan", "libGLX_nvidia", "amdvlk", "swiftshader"];
        name.contains(".so") && marks.iter().any(|mark| name.contains(mark))
    };
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap_or_default();
    let files = maps.lines().filter_map(|line| line.get(line.find('/')?..));
    let files: BTreeSet<&str> = files.filter(is_vulkan).collect();
    files.into_iter().map(str::to_owned).collect()
}

fn try_kernel(options: &Options, device: &str) -> Result<()> {
    let stream = options.open(device)?.stream()?;
    let values: Vec<u32> = (0..1024).collect();
    let input = stream.upload(&values)?;
    let mut total = stream.device().alloc(1)?;
    stream.launch(kernels::sum_of_squares(&input, &mut total).over(values.len()))?;
    let expected: u32 = values.iter().map(|value| value * value).sum();
    let got = stream.download(&total)?[0];
    ensure!(
        got == expected,
        "a kernel gave {got}, not {expected}. Update the driver; if that does not help, please \
         report this to the authors of its backend"
    );
    Ok(())
}

fn tensor_cores(options: &Options, device: &str, check: CheckCores) -> Cores {
    let outcome = || check(&options.open(device)?);
    outcome().unwrap_or_else(|error| Cores::Faulty(error.to_string()))
}
