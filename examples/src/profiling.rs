//! `--profile` and `--trace`, and the profiler that they ask for once a device is open.

use std::path::PathBuf;

use anyhow::Result;
use tripod::{Device, Profiler};

use crate::console::note;
use crate::files;

// Clap would make a doc comment here the description of every program.
#[expect(missing_docs)]
#[derive(clap::Args)]
pub struct Profiling {
    /// Print each kernel's time at the end, on standard error
    #[arg(long, global = true, help_heading = "Profiling")]
    profile: bool,
    /// Save the kernels' timeline for Perfetto
    #[arg(long, value_name = "FILE.json", global = true)]
    #[arg(help_heading = "Profiling")]
    trace: Option<PathBuf>,
    #[arg(skip)]
    profiler: Option<Profiler>,
}

impl Profiling {
    /// Checks the trace's name, before any time is spent.
    pub fn check(&self) -> Result<()> {
        (self.trace.iter()).try_for_each(|path| files::check_output(path, &["json"]))
    }

    /// Starts to profile `device`, if a flag asks for that. Only the first device is profiled.
    pub fn start(&mut self, device: &Device) -> Result<()> {
        if self.is_wanted() && self.profiler.is_none() {
            self.profiler = Some(device.profiler()?);
        }
        Ok(())
    }

    /// Prints the table and saves the trace, as the flags ask.
    pub fn finish(self) -> Result<()> {
        let Some(profiler) = self.profiler else {
            if self.is_wanted() {
                note("there is no profile, because no device was opened");
            }
            return Ok(());
        };
        let profile = profiler.finish()?;
        if self.profile {
            note(&profile);
        }
        (self.trace.iter()).try_for_each(|path| files::write(path, profile.trace_json()))
    }

    fn is_wanted(&self) -> bool {
        self.profile || self.trace.is_some()
    }
}
