//! The `cpu` names and their options.

use std::sync::Arc;

use tripod_core::backend::{Backend, Device};
use tripod_core::{CooperativeMatrix, DeviceInfo, DeviceKind, Error, Result};

use crate::check::{Printer, Settings};
use crate::device::{CpuDevice, Mode};
use crate::grid::Threads;
use crate::instruction_set::InstructionSet;
use crate::memory::{MAX_BINDING_BYTES, MAX_BUFFER_BYTES};

/// Far more than any machine has cores, and few enough to start.
const MAX_THREADS: usize = 4096;

/// The CPU backend.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Cpu {
    /// The threads to use, the calling one included. The default is the variable `TRIPOD_THREADS`,
    /// or else one per core.
    pub threads: Option<usize>,
    /// The instruction set for plain `cpu`. The default is the fastest.
    pub instruction_set: Option<InstructionSet>,
    /// The loop iterations that `cpu:check` allows a workgroup.
    pub loop_budget: Option<u64>,
    /// Where `cpu:check` sends what kernels print.
    pub printer: Printer,
    /// Whether to run the WGSL even of kernels that have a host routine.
    pub without_host_routines: bool,
    /// Whether to make no machine code at run time.
    pub without_jit: bool,
}

impl Cpu {
    fn threads(&self) -> Result<usize> {
        match self.threads {
            None => default_threads(),
            Some(threads @ 1..=MAX_THREADS) => Ok(threads),
            Some(threads) => Err(unavailable(format!(
                "the thread count must be from 1 to {MAX_THREADS}, not {threads}"
            ))),
        }
    }

    fn plain(&self, available: &[InstructionSet]) -> Result<InstructionSet> {
        let set = self.instruction_set.unwrap_or(available[0]);
        if available.contains(&set) {
            return Ok(set);
        }
        let names: Vec<String> = available.iter().map(ToString::to_string).collect();
        Err(unavailable(format!(
            "this processor has no {set}; available: {}",
            names.join(", ")
        )))
    }

    fn info(&self, set: InstructionSet, plain: InstructionSet) -> Result<DeviceInfo> {
        let name = if set == plain {
            "cpu".to_owned()
        } else {
            format!("cpu:{set}")
        };
        let threads = self.threads()?;
        let plural = if threads == 1 { "" } else { "s" };
        let description = format!(
            "{}, {set}, {threads} thread{plural}",
            std::env::consts::ARCH
        );
        let mut info = DeviceInfo::new(name, description, DeviceKind::Cpu);
        let limits = &mut info.limits;
        limits.buffer_bytes = MAX_BUFFER_BYTES;
        limits.storage_binding_bytes = MAX_BINDING_BYTES;
        (
            limits.storage_bindings,
            limits.uniform_bindings,
            limits.bind_groups,
        ) = (64, 64, 8);
        (limits.workgroup_size, limits.workgroup_invocations) = ([1024; 3], 1024);
        limits.immediate_bytes = limits.uniform_binding_bytes;
        limits.workgroup_bytes = 64 << 10;
        limits.workgroups = [u32::MAX; 3];
        info.capabilities.device_timing = true;
        info.capabilities.host_memory = true;
        info.capabilities.checked_indexes = true;
        info.capabilities.non_finite_floats = true;
        info.capabilities.f16 = true;
        info.capabilities.f32_atomics = true;
        info.capabilities.subgroups = true;
        info.capabilities.f64 = true;
        info.capabilities.i64 = true;
        info.capabilities.i64_atomics = true;
        info.capabilities.i16 = true;
        info.capabilities.cooperative_matrix = true;
        info.cooperative_matrices = CooperativeMatrix::all();
        Ok(info)
    }

    fn interpreter_info(&self, set: InstructionSet) -> Result<DeviceInfo> {
        let mut info = self.info(set, set)?;
        info.name = "cpu:interpreter".to_owned();
        info.description = format!("an interpreter on {}", info.description);
        Ok(info)
    }

    fn checking_info(&self, settings: &Settings, set: InstructionSet) -> Result<DeviceInfo> {
        let mut info = self.info(set, set)?;
        (info.name, info.description) = settings.describe();
        info.capabilities.finds_bugs = true;
        Ok(info)
    }
}

fn default_threads() -> Result<usize> {
    let variable = std::env::var_os("TRIPOD_THREADS").unwrap_or_default();
    match variable.to_string_lossy().trim() {
        "" => Ok(crate::cores::default_threads()),
        text => match text.parse() {
            Ok(threads @ 1..=MAX_THREADS) => Ok(threads),
            _ => Err(unavailable(format!(
                "TRIPOD_THREADS must be a whole number from 1 to {MAX_THREADS}, not `{text}`"
            ))),
        },
    }
}

fn start_threads(count: usize) -> Result<Threads> {
    Threads::new(count)
        .map_err(|error| unavailable(format!("cannot start {count} threads: {error}")))
}

fn unavailable(reason: String) -> Error {
    Error::Unavailable {
        device: "cpu".to_owned(),
        reason,
    }
}

impl Backend for Cpu {
    fn name(&self) -> &str {
        "cpu"
    }

    fn devices(&self) -> Result<Vec<DeviceInfo>> {
        let available = InstructionSet::available();
        let plain = self.plain(&available)?;
        let sets = available.into_iter().map(|set| self.info(set, plain));
        sets.chain([
            self.interpreter_info(plain),
            self.checking_info(&Settings::new(self), plain),
        ])
        .collect()
    }

    fn open(&self, variant: Option<&str>) -> Result<Arc<dyn Device>> {
        let available = InstructionSet::available();
        let plain = self.plain(&available)?;
        if let Some(settings) = Settings::named(self, variant.unwrap_or_default())? {
            return Ok(Arc::new(CpuDevice::new(
                self.checking_info(&settings, plain)?,
                plain,
                start_threads(1)?,
                Mode::Checking(settings),
            )));
        }
        let set = match variant {
            None | Some("0") => plain,
            Some("interpreter") => {
                let (info, threads) = (
                    self.interpreter_info(plain)?,
                    start_threads(self.threads()?)?,
                );
                return Ok(Arc::new(CpuDevice::new(
                    info,
                    plain,
                    threads,
                    Mode::Interpreter,
                )));
            }
            Some(variant) => {
                let named = available.iter().find(|set| set.to_string() == variant);
                *named.ok_or_else(|| {
                    let sets = available.iter().map(|set| format!("cpu:{set}"));
                    let available = [
                        "cpu",
                        "cpu:check",
                        "cpu:check:finite",
                        "cpu:check:subgroup=N",
                        "cpu:interpreter",
                    ]
                    .map(String::from)
                    .into_iter()
                    .chain(sets)
                    .collect();
                    Error::UnknownDevice {
                        name: format!("cpu:{variant}"),
                        available,
                    }
                })?
            }
        };
        let threads = start_threads(self.threads()?)?;
        let mode = Mode::Native {
            uses_host_routines: !self.without_host_routines,
            uses_jit: !self.without_jit,
        };
        Ok(Arc::new(CpuDevice::new(
            self.info(set, plain)?,
            set,
            threads,
            mode,
        )))
    }
}

#[cfg(test)]
mod tests {
    use std::env;
    use std::process::Command;

    use super::*;

    /// It runs itself again for each value, since a test cannot safely change its own environment.
    #[test]
    fn the_variable_sets_the_threads_unless_the_options_do() {
        const EXPECTED: &str = "TRIPOD_TEST_EXPECTED";
        let describe = |threads| match (Cpu {
            threads,
            ..Cpu::default()
        })
        .open(None)
        {
            Ok(device) => device.info().description.clone(),
            Err(error) => error.to_string(),
        };
        if let Ok(expected) = env::var(EXPECTED) {
            assert!(describe(None).contains(&expected), "{}", describe(None));
            return assert!(describe(Some(5)).ends_with(", 5 threads"));
        }
        let cores = std::thread::available_parallelism().unwrap();
        let refusal = |value| {
            format!(
                "cpu is unavailable: TRIPOD_THREADS must be a whole number from 1 to 4096, not `{value}`"
            )
        };
        for (value, expected) in [
            ("3", ", 3 threads".to_owned()),
            (" 7\r", ", 7 threads".to_owned()),
            ("", format!(", {cores} thread")),
            ("0", refusal("0")),
            ("4097", refusal("4097")),
            ("all", refusal("all")),
        ] {
            let output = Command::new(env::current_exe().unwrap())
                .arg("the_variable_sets_the_threads_unless_the_options_do")
                .envs([("TRIPOD_THREADS", value), (EXPECTED, &expected)])
                .output()
                .unwrap();
            let said = String::from_utf8_lossy(&output.stdout);
            assert!(said.contains("ok. 1 passed"), "with `{value}`: {said}");
        }
    }
}
