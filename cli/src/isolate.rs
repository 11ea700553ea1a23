//! `tripod conformance --isolate`: runs cases in a child process, and starts another for the rest when
//! one hangs, crashes or loses the device.

use std::time::{Duration, Instant};

use anyhow::{Error, Result, anyhow, bail};
use serde::{Deserialize, Serialize};
use tripod::Device;
use tripod_doctor::child::{self, Child};

use crate::console;

/// How a case or a random kernel ended.
#[derive(Deserialize, Serialize)]
pub enum Verdict {
    Passed,
    Skipped(String),
    Failed(String),
}

/// A device, as a report names it.
#[derive(Clone, Deserialize, PartialEq, Serialize)]
pub struct Identity {
    pub name: String,
    pub kind: String,
    pub description: String,
}

impl Identity {
    pub fn of(device: &Device) -> Self {
        let info = device.info();
        Self {
            name: info.name.clone(),
            kind: info.kind.to_string(),
            description: info.description.clone(),
        }
    }
}

impl std::fmt::Display for Identity {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} ({}: {})", self.name, self.kind, self.description)
    }
}

/// The child's first answer.
type Opened = Result<Vec<Identity>, String>;

/// The child's answer for each item. `is_last` means that a device is lost, so the child exits.
#[derive(Deserialize, Serialize)]
struct Answer {
    verdict: Verdict,
    is_last: bool,
}

/// The child's side. It runs `items` in order on the devices.
pub fn serve<T>(
    open: impl FnOnce() -> Result<Vec<Device>>,
    items: impl Iterator<Item = T>,
    run: impl Fn(T, &[Device]) -> Verdict,
) -> Result<()> {
    child::end_with_parent()?;
    let devices = match open() {
        Ok(devices) => devices,
        Err(error) => return child::answer(&Opened::Err(error.to_string())),
    };
    child::answer(&Opened::Ok(devices.iter().map(Identity::of).collect()))?;
    for item in items {
        let verdict = run(item, &devices);
        // A fault that only shows late would otherwise be blamed on the next case.
        let lost = devices.iter().find_map(|it| round_trip(it).err());
        let is_last = lost.is_some();
        let verdict = match (verdict, lost) {
            (Verdict::Passed | Verdict::Skipped(_), Some(error)) => {
                Verdict::Failed(format!("afterwards, {error}"))
            }
            (verdict, _) => verdict,
        };
        child::answer(&Answer { verdict, is_last })?;
        if is_last {
            break;
        }
    }
    Ok(())
}

fn round_trip(device: &Device) -> tripod::Result<()> {
    let stream = device.stream()?;
    stream.download(&stream.upload(&[0u32])?).map(drop)
}

/// The parent's side. It opens no device itself.
pub struct Supervisor {
    arguments: Vec<String>,
    timeout: Duration,
    /// What the first child opened.
    devices: Vec<Identity>,
    /// How many items have ended.
    done: u64,
    child: Option<Child>,
    /// Why no new child could open the devices.
    restart_error: Option<String>,
}

impl Supervisor {
    /// `arguments` tell a child's `tripod conformance` what to run.
    pub fn start(arguments: Vec<String>, timeout: Duration) -> Result<Self> {
        let (child, devices) = spawn(&arguments, 0, timeout)?;
        Ok(Self {
            arguments,
            timeout,
            devices,
            done: 0,
            child: Some(child),
            restart_error: None,
        })
    }

    pub fn devices(&self) -> &[Identity] {
        &self.devices
    }

    /// The verdict on the next item, which it also prints at once. It fails once the devices are gone.
    pub fn next(&mut self, name: &str) -> Result<Verdict> {
        let mut child = match (self.child.take(), &self.restart_error) {
            (Some(child), _) => child,
            (None, Some(cause)) => bail!("{cause}"),
            (None, None) => self.restart().inspect_err(|error| {
                console::report(format_args!("stopped before {name}: {error}"));
                self.restart_error = Some(error.to_string());
            })?,
        };
        let start = Instant::now();
        let answer = child
            .answer("running it", self.timeout)
            .unwrap_or_else(|error| Answer {
                verdict: Verdict::Failed(error.to_string()),
                is_last: true,
            });
        self.done += 1;
        console::report(match &answer.verdict {
            Verdict::Passed => format!("passed {name} ({} ms)", start.elapsed().as_millis()),
            Verdict::Skipped(reason) => format!("skipped {name}: {reason}"),
            Verdict::Failed(reason) => format!("FAILED {name}: {reason}"),
        });
        self.child = (!answer.is_last).then_some(child);
        Ok(answer.verdict)
    }

    /// Keeps trying, since a driver may still be resetting the GPU.
    fn restart(&self) -> Result<Child> {
        let start = Instant::now();
        loop {
            let error = match spawn(&self.arguments, self.done, self.timeout) {
                Ok((child, devices)) if devices == self.devices => return Ok(child),
                // Names are indexes, so after a GPU drops out the same name may open another one.
                Ok((_, devices)) => {
                    let found = Vec::from_iter(devices.iter().map(Identity::to_string));
                    anyhow!(
                        "a device has gone, and a new process finds {}",
                        found.join(", ")
                    )
                }
                Err(error) => error,
            };
            if start.elapsed() > self.timeout {
                return Err(error);
            }
            std::thread::sleep(Duration::from_secs(1));
        }
    }
}

fn spawn(arguments: &[String], done: u64, timeout: Duration) -> Result<(Child, Vec<Identity>)> {
    let own = ["conformance".to_owned(), format!("--serve-from={done}")];
    let mut child =
        Child::start(&[child::this_executable()?], &[&own, arguments].concat())?.echoing();
    let opened: Opened = child.answer("opening the device", timeout)?;
    Ok((child, opened.map_err(Error::msg)?))
}
