//! Whole runs. They take turns, so that each can report its time.

use std::io::Write as _;
use std::path::Path;
use std::sync::Mutex;
use std::time::Instant;

use serde_json::Value;
use tripod_examples::testing::{Ran, data};

use crate::devices::assert_same_detections;
use crate::harness::{Folder, numbers};

static TURN: Mutex<()> = Mutex::new(());

fn timed(what: &str, command: &mut std::process::Command) {
    let _turn = TURN.lock();
    let start = Instant::now();
    let scores = Ran::of(command).succeeds().stdout;
    let _ = writeln!(
        std::io::stderr(),
        "{what} took {:.0?}\n{scores}",
        start.elapsed()
    );
}

fn ap50(folder: &Folder, run: &str, truth: &Path) -> f64 {
    let mut command = folder.command(&format!(
        "eval --json --detections {run}/val_detections.json"
    ));
    let ran = Ran::of(command.arg("--truth").arg(truth)).succeeds();
    numbers(&serde_json::from_str::<Value>(&ran.stdout).unwrap()["stats"])[1]
}

/// Trains for the default 300 iterations.
fn reaches(least_ap50: f64, set: &str, file: &str, flags: &str) -> Option<Folder> {
    let data = data(&format!("detect/{set}"))?;
    let [train, val] = ["train", "val"].map(|it| data.join(it).join(file));
    let folder = Folder::new();
    let mut command = folder.command(&format!("train --out run {flags}"));
    timed(
        &format!("{set}/{file}"),
        command.arg("--train").arg(train).arg("--val").arg(&val),
    );
    let ap50 = ap50(&folder, "run", &val);
    assert!(ap50 >= least_ap50, "AP50 is {ap50}");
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
    reaches(0.67, "bccd", "instances.json", "");
}

#[test]
#[ignore = "a whole run"]
fn the_demo_learns() {
    let folder = Folder::new();
    timed("the demo", &mut folder.command("demo --out ."));
    let ap50 = ap50(&folder, "run", &folder.path("val/instances.json"));
    assert!(ap50 >= 0.9, "AP50 is {ap50}");
}
