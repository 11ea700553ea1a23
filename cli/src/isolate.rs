//! `tripod conformance --isolate`: runs cases in a child process, and starts another for the rest when
//! one hangs, crashes or loses the device.

use std::time::{Duration, Instant};

use anyhow::{Error, Result};
use serde::{Deserialize, Serialize};
use tripod::Device;

use crate::child::{self, Child};
use crate::console;

/// How a case or a random kernel ended.
#[derive(Deserialize, Serialize)]
pub enum Verdict {
    Passed,
    Skipped(String),
    Failed(String),
}

/// A device, as a report names it.
#[derive(Deserialize, Serialize)]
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

/// Each later one. `is_last` says that a device no longer works.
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
    patience: Duration,
    /// How many items have ended.
    done: u64,
    child: Option<Child>,
    /// Why no new child could open the devices.
    gone: Option<String>,
}

impl Supervisor {
    /// `arguments` tell a child's `tripod conformance` what to run.
    pub fn start(arguments: Vec<String>, patience: Duration) -> Result<(Self, Vec<Identity>)> {
        let mut supervisor = Self {
            arguments,
            patience,
            done: 0,
            child: None,
            gone: None,
        };
        let devices = supervisor.restart()?;
        Ok((supervisor, devices))
    }

    fn restart(&mut self) -> Result<Vec<Identity>> {
        let own = [
            "conformance".to_owned(),
            format!("--serve-from={}", self.done),
        ];
        let mut child = Child::start(&[&own, &self.arguments[..]].concat())?;
        let opened: Opened = child.answer("opening the device", self.patience)?;
        self.child = Some(child);
        opened.map_err(Error::msg)
    }

    /// The verdict on the next item, which it also prints at once.
    pub fn next(&mut self, name: &str) -> Verdict {
        if self.child.is_none() && self.gone.is_none() {
            self.gone = self.restart().err().map(|error| error.to_string());
        }
        let (start, child) = (
            Instant::now(),
            self.child.as_mut().filter(|_| self.gone.is_none()),
        );
        let Some(child) = child else {
            let cause = self.gone.as_deref().unwrap_or_default();
            return Verdict::Failed(format!("it did not run, because {cause}"));
        };
        let answer = child
            .answer("running it", self.patience)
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
        if answer.is_last {
            self.child = None;
        }
        answer.verdict
    }
}
