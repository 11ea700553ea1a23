//! The machine to simulate, as the environment describes it.

use crate::FUNCTIONS;
use crate::injection::Injection;
use crate::machine::heap::Heap;
use crate::ptx::{Element, min_version};

/// A variable that cannot be understood.
#[derive(Debug, thiserror::Error)]
#[error("{variable}={value} is not valid: see the documentation of tripod-cuda-sim")]
pub struct ProfileError {
    variable: &'static str,
    value: String,
}

#[derive(Clone)]
pub struct Gpu {
    pub name: String,
    pub sm: u32,
    pub multiprocessors: u32,
    /// Whether it says that it drives a display. No kernel is stopped for that.
    pub has_watchdog: bool,
    usual_driver: u32,
}

impl Gpu {
    fn named(key: &str) -> Option<Self> {
        let (name, sm, multiprocessors, usual_driver) = match key {
            "k520" => ("GRID K520", 30, 8, 10_010),
            "gt730" => ("GeForce GT 730", 35, 2, 10_020),
            "k80" => ("Tesla K80", 37, 13, 11_040),
            "quadro-m" => ("Quadro M1000M", 50, 4, 12_020),
            "h100" => ("NVIDIA H100", 90, 132, 13_000),
            _ => {
                let sm = key.strip_prefix("sm_")?.parse().ok()?;
                min_version(sm)?;
                (&*format!("{key} GPU"), sm, 16, 13_000)
            }
        };
        Some(Self {
            name: format!("{name} (simulated)"),
            sm,
            multiprocessors,
            has_watchdog: matches!(key, "gt730" | "quadro-m"),
            usual_driver,
        })
    }

    /// The most shared memory that a kernel may ask for.
    pub fn shared_limit(&self) -> usize {
        match self.sm {
            ..70 => 48 << 10,
            70..90 => 64 << 10,
            90..120 => 227 << 10,
            _ => 99 << 10,
        }
    }
}

#[derive(Default)]
pub struct Profile {
    pub gpus: Vec<Gpu>,
    /// As `cuDriverGetVersion` gives it.
    pub driver: u32,
    pub memory: usize,
    pub step_limit: u64,
    pub jit_disabled: bool,
    pub injections: Vec<Injection>,
    pub faulty_mma: Vec<Element>,
    pub hidden: Vec<&'static str>,
}

impl Profile {
    pub fn read(variables: impl Fn(&str) -> Option<String>) -> Result<Self, ProfileError> {
        let gpus = setting(&variables, "TRIPOD_SIM_GPUS", "h100", |text| match text {
            "none" => Some(Vec::new()),
            _ => list(text, Gpu::named).filter(|gpus| gpus.len() <= Heap::MAX_DEVICES),
        })?;
        let driver = setting(&variables, "TRIPOD_SIM_DRIVER", "", |text| match text {
            "" => Some(gpus.first().map_or(13_000, |gpu| gpu.usual_driver)),
            _ => driver_version(text),
        })?;
        let mut hidden = setting(&variables, "TRIPOD_SIM_HIDE", "", |text| {
            list(text, |name| {
                FUNCTIONS.iter().copied().find(|&known| known == name)
            })
        })?;
        if driver < 11_000 {
            hidden.push("cuDevicePrimaryCtxRelease_v2");
        }
        Ok(Self {
            gpus: match variables("CUDA_VISIBLE_DEVICES") {
                Some(ordinals) => visible(&gpus, &ordinals),
                None => gpus,
            },
            driver,
            memory: setting(&variables, "TRIPOD_SIM_MEMORY", "2G", size)?,
            step_limit: setting(&variables, "TRIPOD_SIM_STEP_LIMIT", "1000000000", |text| {
                text.parse().ok()
            })?,
            jit_disabled: ["CUDA_DISABLE_PTX_JIT", "CUDA_DISABLE_JIT"]
                .iter()
                .any(|name| variables(name).is_some_and(|value| value == "1")),
            injections: setting(&variables, "TRIPOD_SIM_FAIL", "", |text| {
                list(text, Injection::parse)
            })?,
            faulty_mma: setting(&variables, "TRIPOD_SIM_WRONG_MMA", "", |text| {
                list(text, |name| {
                    Element::named(name).filter(|&input| input != Element::F32)
                })
            })?,
            hidden,
        })
    }
}

fn setting<T>(
    variables: impl Fn(&str) -> Option<String>,
    variable: &'static str,
    default: &str,
    parse: impl FnOnce(&str) -> Option<T>,
) -> Result<T, ProfileError> {
    let value = variables(variable).filter(|value| !value.is_empty());
    let value = value.unwrap_or_else(|| default.to_owned());
    parse(&value).ok_or(ProfileError { variable, value })
}

fn list<T>(text: &str, item: impl Fn(&str) -> Option<T>) -> Option<Vec<T>> {
    text.split_terminator(',')
        .map(str::trim)
        .map(item)
        .collect()
}

/// As in the real driver, the list ends at the first entry that names no GPU.
fn visible(gpus: &[Gpu], ordinals: &str) -> Vec<Gpu> {
    let named = |ordinal: &str| gpus.get(ordinal.trim().parse::<usize>().ok()?).cloned();
    ordinals
        .split(',')
        .map_while(named)
        .take(gpus.len())
        .collect()
}

fn driver_version(text: &str) -> Option<u32> {
    let (major, minor) = text.split_once('.')?;
    let (major, minor): (u32, u32) = (major.parse().ok()?, minor.parse().ok()?);
    (major < 100 && minor < 100).then(|| major * 1000 + minor * 10)
}

fn size(text: &str) -> Option<usize> {
    let (digits, unit) = [('K', 1 << 10), ('M', 1 << 20), ('G', 1 << 30)]
        .into_iter()
        .find_map(|(suffix, unit)| Some((text.strip_suffix(suffix)?, unit)))
        .unwrap_or((text, 1));
    digits.parse::<usize>().ok()?.checked_mul(unit)
}
