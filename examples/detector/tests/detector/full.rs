//! Whole runs. They run one at a time, so that each can report its time.

use std::io::Write as _;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use serde_json::Value;
use tripod_examples_testing::{Ran, data};

use crate::devices::assert_same_detections;
use crate::harness::{Folder, numbers};

static TURN: Mutex<()> = Mutex::new(());

/// Reports a run's time and scores, and on Linux asserts a peak memory of at most 2 GiB.
fn measure(what: &str, command: &mut Command) {
    let _turn = TURN.lock();
    let start = Instant::now();
    let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
    let mut peak_mib = None;
    while child.try_wait().unwrap().is_none() {
        peak_mib = peak_kib(child.id()).map(|it| it / 1024).or(peak_mib);
        thread::sleep(Duration::from_millis(50));
    }
    let (time, output) = (start.elapsed(), child.wait_with_output().unwrap());
    assert!(output.status.success());
    let peak = peak_mib
        .map(|it| format!(" and {it} MiB"))
        .unwrap_or_default();
    let scores = String::from_utf8_lossy(&output.stdout);
    let _ = writeln!(io::stderr(), "{what} took {time:.0?}{peak}\n{scores}");
    assert!(peak_mib.is_none_or(|it| it < 2048));
}

fn peak_kib(process: u32) -> Option<u64> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let line = status.lines().find_map(|it| it.strip_prefix("VmHWM:"))?;
    line.split_whitespace().next()?.parse().ok()
}

fn scores(folder: &Folder, run: &str, truth: &Path) -> Value {
    let mut command = folder.command(&format!(
        "eval --json --detections {run}/val_detections.json"
    ));
    let ran = Ran::of(command.arg("--truth").arg(truth)).succeeds();
    serde_json::from_str(&ran.stdout).unwrap()
}

fn ap50(folder: &Folder, run: &str, truth: &Path) -> f64 {
    numbers(&scores(folder, run, truth)["stats"])[1]
}

/// Trains for the default 300 iterations.
fn reaches(min_ap50: f64, set: &str, file: &str, flags: &str) -> Option<Folder> {
    let data = data(&format!("detect/{set}"))?;
    let [train, val] = ["train", "val"].map(|it| data.join(it).join(file));
    let folder = Folder::new();
    let mut command = folder.command(&format!("train --out run {flags}"));
    measure(
        &format!("{set}/{file}"),
        command.arg("--train").arg(train).arg("--val").arg(&val),
    );
    let ap50 = ap50(&folder, "run", &val);
    assert!(ap50 >= min_ap50, "AP50 is {ap50}");
    Some(folder)
}

#[test]
#[ignore = "a whole run"]
fn finds_white_blood_cells() {
    reaches(
        0.95,
        "bccd",
        "instances_wbc.json",
        "--short-side 240 --anchor-sizes 32,64,128",
    );
}

#[test]
#[ignore = "a whole run, and a full-sized image on a simulated GPU"]
fn finds_chess_pieces_alike_on_every_device() {
    if let Some(folder) = reaches(0.80, "chess", "instances.json", "--anchor-sizes 16,32,64") {
        assert_same_detections(&folder, &data("detect/chess/val/val_000.jpg").unwrap());
    }
}

#[test]
#[ignore = "a whole run"]
fn finds_three_kinds_of_blood_cell() {
    // Two classes of the three cannot reach this.
    reaches(0.67, "bccd", "instances.json", "--short-side 384");
}

#[test]
#[ignore = "two whole runs"]
fn the_pyramid_finds_more_platelets() {
    let platelets = |flags| {
        let folder = reaches(0.6, "bccd", "instances.json", flags)?;
        let scores = scores(&folder, "run", &data("detect/bccd/val/instances.json")?);
        let mut categories = scores["categories"].as_array().unwrap().iter();
        Some(numbers(&categories.find(|it| it["name"] == "Platelets").unwrap()["ap50"])[0])
    };
    if let (Some(without), Some(with)) = (platelets(""), platelets("--pyramid")) {
        assert!(with > without + 0.3, "{with} beside {without}");
    }
}

#[test]
#[ignore = "a whole run"]
fn the_demo_learns() {
    let folder = Folder::new();
    measure("the demo", &mut folder.command("demo --out ."));
    let ap50 = ap50(&folder, "run", &folder.path("val/instances.json"));
    assert!(ap50 >= 0.9, "AP50 is {ap50}");
}
