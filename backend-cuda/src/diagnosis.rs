//! What `tripod doctor` says about the driver's installation. **Internal**.
//!
//! This loads the library but does not start it, so it still answers where `cuInit` would hang.

use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::driver::{self, Driver};
use crate::failure::STUB;
use crate::search_path;

const JIT: &str = "libnvidia-ptxjitcompiler.so";

/// The facts, each absent if it cannot be had.
#[derive(Clone, Debug, Default)]
pub struct Diagnosis {
    /// The library file in use, with links followed.
    pub library: Option<PathBuf>,
    /// The newest CUDA that it supports, such as `12.4`.
    pub cuda_version: Option<String>,
    /// Its release, such as `550.163.01`.
    pub library_release: Option<String>,
    /// The release of the kernel module that is loaded.
    pub module_release: Option<String>,
    /// The value of CUDA_VISIBLE_DEVICES.
    pub visible_devices: Option<String>,
    /// What is wrong or suspicious. Why a device does not open is in that error instead.
    pub findings: Vec<Finding>,
}

/// Something that is wrong or suspicious.
#[derive(Clone, Debug)]
pub struct Finding {
    /// What was seen.
    pub problem: String,
    /// What to do.
    pub remedy: &'static str,
}

/// Looks at this machine.
pub fn diagnose() -> Diagnosis {
    let library = driver::library().ok().map(|(_, path)| resolved(path));
    let version = Driver::load().ok().map(Driver::version);
    let is_stub = matches!(&version, Some(Err(failure)) if failure.code == STUB);
    let module = fs::read_to_string("/sys/module/nvidia/version").ok();
    let mut diagnosis = Diagnosis {
        cuda_version: version.and_then(Result::ok),
        library_release: library.as_deref().and_then(release),
        module_release: module.map(|text| text.trim().to_owned()),
        visible_devices: env::var_os("CUDA_VISIBLE_DEVICES").map(|it| it.display().to_string()),
        library,
        findings: Vec::new(),
    };
    diagnosis.check_libraries(is_stub);
    diagnosis.check_releases(&search_path::folders());
    diagnosis.check_variables();
    diagnosis
}

impl Diagnosis {
    fn report(&mut self, problem: String, remedy: &'static str) {
        self.findings.push(Finding { problem, remedy });
    }

    fn check_libraries(&mut self, in_use_is_stub: bool) {
        const STUB_REMEDY: &str =
            "Take its folder off the library path: a stub is only for linking.";
        let Some(in_use) = self.library.clone() else {
            return;
        };
        if in_use_is_stub {
            let problem = format!(
                "{} is the CUDA toolkit's stub, not a driver",
                in_use.display()
            );
            self.report(problem, STUB_REMEDY);
        }
        for other in search_path::libraries()
            .iter()
            .filter(|path| **path != in_use)
        {
            let name = other.display();
            if other
                .parent()
                .is_some_and(|folder| folder.ends_with("stubs"))
            {
                self.report(
                    format!("a toolkit's stub is on the library path: {name}"),
                    STUB_REMEDY,
                );
            } else if !is_copy(other, &in_use) {
                self.report(
                    format!("a second libcuda is on the library path, and is not in use: {name}"),
                    "Keep only the one that came with the installed driver.",
                );
            }
        }
    }

    /// Only a Linux driver has its release in its name, and its compiler in a file of its own.
    fn check_releases(&mut self, folders: &[PathBuf]) {
        let (Some(library), Some(release)) = (self.library.clone(), self.library_release.clone())
        else {
            return;
        };
        if let Some(module) = self.module_release.as_ref().filter(|it| **it != release) {
            self.report(
                format!("the library is of release {release}, but the kernel module of {module}"),
                "Reboot if the driver was just upgraded, or remove the stale library.",
            );
        }
        let mut folders = folders.iter().map(PathBuf::as_path).chain(library.parent());
        if !folders.any(|it| {
            ["1", &release]
                .iter()
                .any(|end| it.join(format!("{JIT}.{end}")).exists())
        }) {
            self.report(
                format!("the driver's PTX compiler, {JIT}.1, was not found"),
                "Install it from the same release as the driver, or add it to the container.",
            );
        }
    }

    fn check_variables(&mut self) {
        if let Some(visible) = &self.visible_devices {
            let effect = match visible.trim() {
                first if first.is_empty() || first.starts_with('-') => "hides every GPU",
                _ => "hides the GPUs that it does not list, and renumbers the rest",
            };
            let problem = format!("CUDA_VISIBLE_DEVICES is `{visible}`, which {effect}");
            self.report(problem, "Unset it to see them all.");
        }
        for name in ["CUDA_DISABLE_PTX_JIT", "CUDA_DISABLE_JIT"] {
            if env::var_os(name).is_some_and(|value| !value.is_empty() && value != "0") {
                let problem = format!("{name} switches off the driver's PTX compiler");
                self.report(
                    problem,
                    "Unset it: every Tripod kernel is compiled from PTX.",
                );
            }
        }
    }
}

fn resolved(path: &Path) -> PathBuf {
    fs::canonicalize(path).unwrap_or_else(|_| path.to_owned())
}

/// WSL has copies under several names, where other systems have links.
fn is_copy(a: &Path, b: &Path) -> bool {
    let size = |path: &Path| fs::metadata(path).map(|it| it.len()).ok();
    a.parent() == b.parent() && size(a) == size(b)
}

/// The `550.163.01` of `libcuda.so.550.163.01`. WSL and Jetson have `libcuda.so.1.1`.
fn release(library: &Path) -> Option<String> {
    let release = library.file_name()?.to_str()?.strip_prefix("libcuda.so.")?;
    let major: u32 = release.split('.').next()?.parse().ok()?;
    (major >= 100).then(|| release.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stale_library_and_a_missing_compiler_are_found() {
        let folder = tempfile::tempdir().unwrap();
        let problems = |file: &str, module: &str| {
            let library = folder.path().join(file);
            let mut diagnosis = Diagnosis {
                library_release: release(&library),
                library: Some(library),
                module_release: Some(module.to_owned()),
                ..Diagnosis::default()
            };
            diagnosis.check_releases(&[]);
            Vec::from_iter(diagnosis.findings.into_iter().map(|it| it.problem))
        };
        assert_eq!(
            problems("libcuda.so.550.163.01", "535.261.03"),
            [
                "the library is of release 550.163.01, but the kernel module of 535.261.03",
                "the driver's PTX compiler, libnvidia-ptxjitcompiler.so.1, was not found",
            ]
        );
        assert!(problems("libcuda.so.1.1", "535.261.03").is_empty());
        fs::write(folder.path().join(format!("{JIT}.1")), "").unwrap();
        assert!(problems("libcuda.so.550.163.01", "550.163.01").is_empty());
    }
}
