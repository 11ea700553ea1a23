//! What `cpu:check` looks for, and how its name says so.

use tripod_compiler::ir::{Program, TILE_LANES};
use tripod_core::{Error, Result};

use super::Printer;
use crate::Cpu;
use crate::interpreter::{Events, SUBGROUP_SIZE};

/// A few seconds of a short loop, and far more than a GPU's watchdog lets one workgroup take.
const DEFAULT_LOOP_BUDGET: u64 = 10_000_000;

/// The settings of one checking device.
#[derive(Clone)]
pub(crate) struct Settings {
    /// The iterations of all its loops that one workgroup may make.
    pub(crate) loop_budget: u64,
    pub(crate) printer: Printer,
    /// Whether making a NaN or an infinity is a finding.
    pub(crate) finite: bool,
    /// The size of a subgroup, if the name gives one.
    pub(crate) subgroup_size: Option<usize>,
}

impl Settings {
    /// Those of plain `cpu:check`.
    pub(crate) fn new(cpu: &Cpu) -> Self {
        Self {
            loop_budget: cpu.loop_budget.unwrap_or(DEFAULT_LOOP_BUDGET),
            printer: cpu.printer.clone(),
            finite: false,
            subgroup_size: None,
        }
    }

    /// Those of `cpu:{variant}`, unless that is not a name of a checking device.
    pub(crate) fn named(cpu: &Cpu, variant: &str) -> Result<Option<Self>> {
        let (mut settings, mut words) = (Self::new(cpu), variant.split(':'));
        if words.next() != Some("check") {
            return Ok(None);
        }
        for word in words {
            match word.split_once('=') {
                None if word == "finite" && !settings.finite => settings.finite = true,
                Some(("subgroup", size)) if settings.subgroup_size.is_none() => {
                    let is_valid = |it: &usize| it.is_power_of_two() && (4..=128).contains(it);
                    let refusal = || Error::Unavailable {
                        device: format!("cpu:{variant}"),
                        reason: format!(
                            "the subgroup size must be 4, 8, 16, 32, 64 or 128, not `{size}`"
                        ),
                    };
                    let size = size.parse().ok().filter(is_valid);
                    settings.subgroup_size = Some(size.ok_or_else(refusal)?);
                }
                _ => return Ok(None),
            }
        }
        Ok(Some(settings))
    }

    /// The device's name and its description.
    pub(crate) fn describe(&self) -> (String, String) {
        let mut name = "cpu:check".to_owned();
        let mut description =
            "an interpreter that finds races, bad indexes and endless loops".to_owned();
        name += if self.finite { ":finite" } else { "" };
        if let Some(size) = self.subgroup_size {
            name += &format!(":subgroup={size}");
            description += &format!(", with subgroups of {size}");
        }
        (name, description)
    }

    /// A cooperative matrix is laid out over 32 lanes, so a kernel that has one keeps that size.
    pub(crate) fn subgroup_size_for(&self, program: &Program) -> usize {
        match program.has_tiles {
            true => TILE_LANES as usize,
            false => self.subgroup_size.unwrap_or(SUBGROUP_SIZE),
        }
    }

    /// What the interpreter must report.
    pub(crate) fn events(&self) -> Events {
        if self.finite {
            Events::EffectsAndFloats
        } else {
            Events::Effects
        }
    }
}
