//! Asks a child process, so that a driver that crashes or hangs takes only that with it.

use std::io::{self, BufRead as _, BufReader};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, bail};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::console;

/// Tells the answer from whatever a driver prints.
const ANSWER: &str = "tripod-answer: ";

/// How long a child that has finished or been killed is waited for. One that is stuck inside a
/// driver may never end.
const GRACE: Duration = Duration::from_secs(2);

/// Called in the child.
pub fn answer(value: &impl Serialize) -> Result<()> {
    console::line(format_args!("\n{ANSWER}{}", serde_json::to_string(value)?))
}

/// Runs a [`super::Step`]. `doing` says what the driver was asked for, should it not answer.
pub fn ask<T: DeserializeOwned>(step: &[&str], doing: &str, patience: Duration) -> Result<T> {
    let (mut child, lines) = start(step).context("the doctor cannot start a child process")?;
    let (deadline, mut last_words) = (Instant::now() + patience, String::new());
    let outcome = loop {
        match lines.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
            Ok(line) => match line.strip_prefix(ANSWER) {
                Some(json) => break Ok(serde_json::from_str(json)),
                None if Instant::now() > deadline => break Err(RecvTimeoutError::Timeout),
                // Tripod's own warnings repeat what the report says.
                None if line.trim().is_empty() || line.starts_with("tripod: ") => {}
                None => last_words = format!(". Its last words were \"{}\"", line.trim()),
            },
            Err(silence) => break Err(silence),
        }
    };
    let status = match outcome {
        Err(RecvTimeoutError::Timeout) => None,
        _ => wait(&mut child),
    };
    if status.is_none() && child.kill().is_ok() {
        wait(&mut child);
    }
    match (outcome, status) {
        (Ok(answer), _) => Ok(answer?),
        (_, Some(status)) => bail!(
            "the driver crashed while {doing} ({status}){last_words}. Reinstall or update it, and \
             name another device until then"
        ),
        (_, None) => bail!(
            "the driver hung while {doing}, and was stopped after {} s{last_words}. Reload it or \
             reboot; if it is only slow, raise `--timeout`",
            patience.as_secs()
        ),
    }
}

/// The child, and the lines that it prints on either stream.
fn start(step: &[&str]) -> io::Result<(Child, Receiver<String>)> {
    let (reader, writer) = io::pipe()?;
    let (sender, lines) = mpsc::sync_channel(64);
    thread::Builder::new().spawn(move || {
        let mut lines = BufReader::new(reader).split(b'\n').map_while(Result::ok);
        lines.try_for_each(|line| sender.send(String::from_utf8_lossy(&line).into_owned()))
    })?;
    let child = Command::new(std::env::current_exe()?)
        .arg("examine")
        .args(step)
        .stdin(Stdio::null())
        .stdout(writer.try_clone()?)
        .stderr(writer)
        .spawn()?;
    Ok((child, lines))
}

fn wait(child: &mut Child) -> Option<ExitStatus> {
    let start = Instant::now();
    while start.elapsed() < GRACE && child.try_wait().ok()?.is_none() {
        thread::sleep(Duration::from_millis(2));
    }
    child.try_wait().ok()?
}
