//! Puts the answers of the steps together, and prints them.

use std::env::consts::{ARCH, OS};
use std::ffi::OsString;
use std::fmt;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use tripod::Options;

use crate::child::Child;
use crate::step::{Cores, Installation, Listed, Listing};
use crate::{CheckCores, console, devices};

/// The doctor's flags.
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
    /// They are checked if it has any, it ran the kernel, and the program has the check.
    tensor_cores: Option<Cores>,
}

/// Runs each step in a child process.
struct Examiner<'a> {
    program: &'a [OsString],
    timeout: Duration,
    checks_cores: bool,
}

impl Examiner<'_> {
    fn ask<T: DeserializeOwned>(&self, step: &[&str], activity: &str) -> Result<T> {
        Child::start(self.program, &[&["examine"], step].concat())?.answer(activity, self.timeout)
    }
}

/// Examines every backend, and fails if one of them does. `program` is the command line that starts
/// this command again, and `check_cores` is what it then gives to [`Step::answer`](crate::Step::answer).
pub fn report(
    args: &Args,
    options: &Options,
    program: &[OsString],
    check_cores: Option<CheckCores>,
) -> Result<()> {
    let version = env!("CARGO_PKG_VERSION");
    let examiner = Examiner {
        program,
        timeout: Duration::from_secs(args.timeout.into()),
        checks_cores: check_cores.is_some(),
    };
    if !args.json {
        console::line(format_args!("tripod {version} on {OS}, {ARCH}"))?;
    }
    let mut backends = Vec::new();
    for name in devices::backends(options) {
        let backend = Backend::examine(name, &examiner);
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
    fn examine(name: String, examiner: &Examiner) -> Self {
        let mut backend = Self {
            name,
            status: Status::Ok,
            reason: None,
            installation: Installation::default(),
            devices: Vec::new(),
        };
        if let Err(error) = backend.run_steps(examiner) {
            (backend.status, backend.reason) = (Status::Failed, Some(format!("{error:#}")));
        }
        backend
    }

    /// Stores each result as it comes, so that it is reported even if a later step crashes or hangs.
    fn run_steps(&mut self, examiner: &Examiner) -> Result<()> {
        if self.name == "cuda" {
            self.installation = examiner.ask(&["cuda-installation"], "loading")?;
        }
        let listing: Listing = examiner.ask(&["list", &self.name], "starting")?;
        self.installation.libraries.extend(listing.vulkan_libraries);
        let devices = listing.devices.unwrap_or_else(|reason| {
            (self.status, self.reason) = (Status::Unavailable, Some(reason));
            Vec::new()
        });
        for listed in devices {
            let answer = examiner.ask(&["try", &listed.name], "running a kernel");
            let reason = answer.unwrap_or_else(|error| Some(format!("{error:#}")));
            let is_checked = examiner.checks_cores && listed.has_tensor_cores && reason.is_none();
            let tensor_cores = is_checked.then(|| {
                let answer = examiner.ask(&["tensor-cores", &listed.name], "checking tensor cores");
                answer.unwrap_or_else(|error| Cores::Faulty(format!("{error:#}")))
            });
            if reason.is_some() || matches!(tensor_cores, Some(Cores::Faulty(_))) {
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
                Some(Cores::Faulty(message)) => row("", &format!("FAILED: {message}"))?,
                Some(Cores::Absent(message) | Cores::Working(message)) => row("", message)?,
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
