//! Runs this command again in a child process, so that a driver that crashes or hangs does not stop
//! the parent.

use std::ffi::{OsStr, OsString};
use std::io::{self, BufRead as _, BufReader};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, bail};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::console;

/// Marks the lines that are the child's answers, since a driver may print to the same pipe.
const ANSWER_PREFIX: &str = "tripod-answer: ";

/// How long a child that has finished or been killed is waited for. One that is stuck inside a
/// driver may never end.
const EXIT_TIMEOUT: Duration = Duration::from_secs(2);

/// Sends a value from the child to its parent.
pub fn answer(value: &impl Serialize) -> Result<()> {
    console::line(format_args!(
        "\n{ANSWER_PREFIX}{}",
        serde_json::to_string(value)?
    ))
}

/// Makes the child exit when its standard input closes. Otherwise it would keep the GPU after its
/// parent was killed.
pub fn end_with_parent() -> Result<()> {
    thread::Builder::new().spawn(|| {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        std::process::exit(1);
    })?;
    Ok(())
}

/// The `program` of a command that is an executable by itself.
pub fn this_executable() -> Result<OsString> {
    let path = std::env::current_exe().context("cannot start a child process")?;
    Ok(path.into())
}

/// A child process, which is killed if it outlives this value.
pub struct Child {
    process: std::process::Child,
    /// What it prints on either stream.
    lines: Receiver<String>,
    echoes: bool,
}

impl Child {
    /// `program` is the command line that starts this command, before its `arguments`.
    pub fn start(program: &[OsString], arguments: &[impl AsRef<OsStr>]) -> Result<Self> {
        let (executable, flags) = program.split_first().context("no program to start")?;
        let start = || -> io::Result<Self> {
            let (reader, writer) = io::pipe()?;
            let (sender, lines) = mpsc::sync_channel(64);
            thread::Builder::new().spawn(move || {
                let mut lines = BufReader::new(reader).split(b'\n').map_while(Result::ok);
                lines.try_for_each(|line| sender.send(String::from_utf8_lossy(&line).into_owned()))
            })?;
            let process = Command::new(executable)
                .args(flags)
                .args(arguments)
                .stdin(Stdio::piped())
                .stdout(writer.try_clone()?)
                .stderr(writer)
                .spawn()?;
            Ok(Self {
                process,
                lines,
                echoes: false,
            })
        };
        start().context("cannot start a child process")
    }

    /// Passes its warnings, and whatever a driver prints, on to standard error.
    pub fn echoing(mut self) -> Self {
        self.echoes = true;
        self
    }

    /// Its next answer. `activity` says what the driver is doing, for the error if none comes.
    pub fn answer<T: DeserializeOwned>(&mut self, activity: &str, timeout: Duration) -> Result<T> {
        let (start, mut last_output) = (Instant::now(), String::new());
        let failure = loop {
            match self
                .lines
                .recv_timeout(timeout.saturating_sub(start.elapsed()))
            {
                Ok(line) => match line.strip_prefix(ANSWER_PREFIX) {
                    Some(json) => return Ok(serde_json::from_str(json)?),
                    None if start.elapsed() > timeout => break RecvTimeoutError::Timeout,
                    None if line.trim().is_empty() => {}
                    None if self.echoes => console::report(line),
                    // Tripod's own warnings repeat what the doctor says.
                    None if line.starts_with("tripod: ") => {}
                    // A backend has panicked, and the line before this one says why.
                    None if line.starts_with("note: run with `RUST_BACKTRACE") => {}
                    None => last_output = format!(". Its last words were \"{}\"", line.trim()),
                },
                Err(failure) => break failure,
            }
        };
        if failure == RecvTimeoutError::Disconnected
            && let Some(status) = self.wait()
        {
            bail!(
                "the driver crashed while {activity} ({status}){last_output}. Reinstall or update it, \
                 and name another device until then"
            );
        }
        let _ = self.process.kill();
        bail!(
            "the driver hung while {activity}, and was stopped after {} s{last_output}. Reload it or \
             reboot; if it is only slow, raise `--timeout`",
            timeout.as_secs()
        )
    }

    fn wait(&mut self) -> Option<ExitStatus> {
        let start = Instant::now();
        while start.elapsed() < EXIT_TIMEOUT && self.process.try_wait().ok()?.is_none() {
            thread::sleep(Duration::from_millis(2));
        }
        self.process.try_wait().ok()?
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        if self.wait().is_none() && self.process.kill().is_ok() {
            self.wait();
        }
    }
}
