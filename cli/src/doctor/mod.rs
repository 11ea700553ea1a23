//! `tripod doctor`. This process never loads a driver; each [`Step`] runs in a child process.

mod step;

use std::env::consts::{ARCH, OS};
use std::fmt;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde::Serialize;
use serde_json::json;
use tripod::Options;

use crate::child::Child;
use crate::{console, devices};
pub use step::Step;
use step::{Cores, Installation, Listed, Listing};

#[derive(clap::Args)]
pub struct Args {
    /// How long a driver may take over each step
    #[arg(long, value_name = "SECONDS", default_value_t = 30)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    timeout: u32,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Status {
    /// Each of its devices ran the kernel.
    Ok,
    /// It has no device, which is normal on a machine without such a GPU.
    Unavailable,
    /// Its driver crashed or hung, or a device that it lists does not work.
    Failed,
}

#[derive(Serialize)]
struct Backend {
    name: String,
    status: Status,
    /// Why no device was listed, and what to do.
    reason: Option<String>,
    #[serde(flatten)]
    installation: Installation,
    devices: Vec<Device>,
}

#[derive(Serialize)]
struct Device {
    #[serde(flatten)]
    listed: Listed,
    /// Why it did not run the kernel, and what to do.
    reason: Option<String>,
    /// They are checked if it has any, and ran the kernel.
    tensor_cores: Option<Cores>,
}

pub fn main(args: &Args, options: &Options) -> Result<()> {
    let (version, timeout) = (
        env!("CARGO_PKG_VERSION"),
        Duration::from_secs(args.timeout.into()),
    );
    if !args.json {
        console::line(format_args!("tripod {version} on {OS}, {ARCH}"))?;
    }
    let mut backends = Vec::new();
    for name in devices::backends(options) {
        let backend = Backend::examine(name, timeout);
        if !args.json {
            console::line(format_args!("\n{backend}"))?;
        }
        backends.push(backend);
    }
    if args.json {
        console::json(
            &json!({ "version": version, "os": OS, "arch": ARCH, "backends": backends }),
        )?;
    }
    let failed = backends.iter().filter(|it| it.status == Status::Failed);
    let failed: Vec<&str> = failed.map(|it| &*it.name).collect();
    ensure!(
        failed.is_empty(),
        "something is wrong with {}",
        failed.join(" and ")
    );
    Ok(())
}

impl Backend {
    fn examine(name: String, timeout: Duration) -> Self {
        let mut backend = Self {
            name,
            status: Status::Ok,
            reason: None,
            installation: Installation::default(),
            devices: Vec::new(),
        };
        if let Err(error) = backend.run_steps(timeout) {
            (backend.status, backend.reason) = (Status::Failed, Some(format!("{error:#}")));
        }
        backend
    }

    /// Stores each result as it comes, so that it is reported even if a later step crashes or hangs.
    fn run_steps(&mut self, timeout: Duration) -> Result<()> {
        if self.name == "cuda" {
            self.installation = ask(&["cuda-installation"], "loading", timeout)?;
        }
        let listing: Listing = ask(&["list", &self.name], "starting", timeout)?;
        self.installation.libraries.extend(listing.vulkan_libraries);
        let devices = listing.devices.unwrap_or_else(|reason| {
            (self.status, self.reason) = (Status::Unavailable, Some(reason));
            Vec::new()
        });
        for listed in devices {
            let answer = ask(&["try", &listed.name], "running a kernel", timeout);
            let reason = answer.unwrap_or_else(|error| Some(format!("{error:#}")));
            let tensor_cores = (listed.has_tensor_cores && reason.is_none()).then(|| {
                let answer = ask(
                    &["tensor-cores", &listed.name],
                    "checking tensor cores",
                    timeout,
                );
                answer.unwrap_or_else(|error| Cores::faulty(format!("{error:#}")))
            });
            if reason.is_some() || tensor_cores.as_ref().is_some_and(Cores::are_faulty) {
                self.status = Status::Failed;
            }
            self.devices.push(Device {
                listed,
                reason,
                tensor_cores,
            });
        }
        Ok(())
    }
}

/// `scripts/check-gpu` reads the `device` lines.
impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let status = match self.status {
            Status::Ok => "ok",
            Status::Unavailable => "unavailable",
            Status::Failed => "FAILED",
        };
        write!(f, "{}: {status}", self.name)?;
        let mut row = |label: &str, text: &str| write!(f, "\n  {label:<9}{text}");
        let Installation {
            libraries,
            driver,
            findings,
        } = &self.installation;
        libraries.iter().try_for_each(|it| row("library", it))?;
        driver.iter().try_for_each(|it| row("driver", it))?;
        self.reason.iter().try_for_each(|it| row("cause", it))?;
        for Device {
            listed,
            reason,
            tensor_cores,
        } in &self.devices
        {
            let Listed {
                name,
                kind,
                description,
                defects,
                ..
            } = listed;
            row("device", &format!("{name} ({kind}: {description})"))?;
            match reason {
                None => row("", "ran a kernel, with the right result")?,
                Some(reason) => row("", &format!("FAILED: {reason}"))?,
            }
            match tensor_cores {
                Some(cores) if cores.are_faulty() => {
                    row("", &format!("FAILED: {}", cores.message))?
                }
                Some(cores) => row("", &cores.message)?,
                None => {}
            }
            defects
                .iter()
                .try_for_each(|it| row("warning", &it.message))?;
        }
        for finding in findings {
            row("warning", &finding.problem)?;
            row("", &finding.remedy)?;
        }
        Ok(())
    }
}

/// Runs a [`Step`] in a child process.
fn ask<T: serde::de::DeserializeOwned>(
    step: &[&str],
    activity: &str,
    timeout: Duration,
) -> Result<T> {
    Child::start(&[&["examine"], step].concat())?.answer(activity, timeout)
}
