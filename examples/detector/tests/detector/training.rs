//! Short runs, and what their checkpoints can do.

use std::fs;

use serde_json::Value;
use tripod_examples_testing::{Ran, data};
use tripod_tensor::train::Record;

use crate::harness::{Folder, TINY, annotations, numbers, photo, read_json};

#[test]
fn learns_four_pictures_and_detects_from_the_checkpoint_alone() {
    let folder = Folder::with_data();
    let trained = folder
        .run(&format!(
            "{TINY} --val data/boxes.json --iterations 60 --warmup 10 \
            --optimizer adamw --batch-size 4 --flip false"
        ))
        .succeeds();
    let records = Record::read_all(folder.path("run/metrics.jsonl")).unwrap();
    let evaluated = records
        .iter()
        .filter(|it| it.evaluation.contains_key("AP50"));
    assert_eq!(Vec::from_iter(evaluated.map(|it| it.step)), [20, 40, 60]);
    image::open(folder.path("run/plot.png")).unwrap();
    fs::rename(
        folder.path("run/checkpoint.safetensors"),
        folder.path("model"),
    )
    .unwrap();
    fs::remove_dir_all(folder.path("run")).unwrap();

    // Another export of the same set, in which the categories have other ids.
    let renumbered = annotations().to_string().replace("id\":7", "id\":70");
    folder.write("data/other.json", renumbered);
    let direct = folder
        .run("eval --truth data/other.json --checkpoint model")
        .succeeds();
    assert_eq!(direct.stdout, trained.stdout);
    folder
        .run("detect model data/3.png data/0.png data/1.png data/2.png --ids data/other.json")
        .succeeds();
    let eval = "eval --truth data/other.json --detections detections/detections.json";
    assert_eq!(folder.run(eval).succeeds().stdout, direct.stdout);
    let scores: Value =
        serde_json::from_str(&folder.run(&format!("{eval} --json")).stdout).unwrap();
    assert!(numbers(&scores["stats"])[1] > 0.7, "{}", direct.stdout);

    // A bad picture does not stop the others, and equal names do not collide.
    folder.write("more/0.png", folder.read("data/1.png"));
    folder.write("bad.jpg", "not a picture");
    let ran = folder.run("detect model data/0.png bad.jpg more/0.png --out again --min-score 0.05");
    ran.ends(1, &["bad.jpg", "1 of the 3 images"]);
    for (name, index) in [("again/0-boxes.png", 0), ("again/0-boxes-2.png", 1)] {
        let drawn = image::open(folder.path(name)).unwrap().into_rgb8();
        assert!(drawn.dimensions() == (64, 48) && drawn != photo(index));
    }
    assert_eq!(
        folder.json("again/detections.json")[0]["file_name"],
        "data/0.png"
    );
    folder
        .run("detect data/boxes.json data/0.png")
        .ends(1, &["boxes.json"]);
}

#[test]
fn a_resumed_run_ends_as_an_unbroken_one() {
    let folder = Folder::with_data();
    // Fewer than five iterations have no fall in the learning rate, so both have one schedule.
    folder.run(&format!("{TINY} --iterations 4")).succeeds();
    let unbroken = folder.read("run/checkpoint.safetensors");
    folder.run(TINY).ends(1, &["pass --resume"]);
    fs::remove_dir_all(folder.path("run")).unwrap();
    let checkpoint = std::path::Path::new("run").join("checkpoint.safetensors");
    folder
        .run("train --resume --out run")
        .ends(1, &[&format!("there is no {}", checkpoint.display())]);

    folder
        .run(&format!("{TINY} --iterations 2 --resume"))
        .succeeds();
    folder
        .run("train --resume --out run --head-width 9")
        .ends(1, &["`head_width` cannot change"]);
    folder
        .run("train --resume --out run --iterations 4")
        .ends(0, &["resuming from step 2"]);
    assert!(folder.read("run/checkpoint.safetensors") == unbroken);
}

#[test]
fn mixed_precision_starts_from_the_same_loss_and_resumes() {
    let folder = Folder::with_data();
    let records =
        |out: &str| Record::read_all(folder.path(&format!("{out}/metrics.jsonl"))).unwrap();
    folder.run(&format!("{TINY} --iterations 1")).succeeds();
    let exact = records("run")[0].losses["objectness"];
    fs::remove_dir_all(folder.path("run")).unwrap();
    folder
        .run(&format!("{TINY} --iterations 1 --precision f16 --tf32"))
        .succeeds();
    folder
        .run("train --resume --out run --iterations 2")
        .succeeds();
    let mixed = records("run");
    let error = (mixed[0].losses["objectness"] / exact - 1.0).abs();
    assert!(error > 0.0 && error < 0.01, "{error}");
    assert!(mixed[1].loss_scale.is_some());
}

#[test]
fn a_run_that_diverges_says_so() {
    let ran = Folder::with_data().run(&format!("{TINY} --learning-rate 1e25 --iterations 10"));
    ran.ends(1, &["step", "learning rate"]);
}

#[test]
fn the_demo_needs_nothing() {
    let folder = Folder::new();
    folder.run("demo --iterations 1").succeeds();
    image::open(folder.path("detector-demo/detections.png")).unwrap();
    folder.write("mine/train/photo.jpg", "");
    folder.run("demo --out mine").ends(1, &["would overwrite"]);
}

#[test]
fn the_first_stages_early_losses_are_near_torchvisions() {
    let Some(data) = data("detect") else { return };
    let folder = Folder::new();
    let mut command =
        folder.command("train --out run --iterations 20 --short-side 240 --anchor-sizes 32,64,128");
    command
        .arg("--train")
        .arg(data.join("bccd/train/instances_wbc.json"));
    Ran::of(&mut command).succeeds();

    let records = Record::read_all(folder.path("run/metrics.jsonl")).unwrap();
    let reference = &read_json(&data.join("reference/bccd_wbc_training.json"))["log"][0];
    // The head's losses are not compared: it has norms that torchvision's lacks, and this early
    // they differ more than twofold between seeds.
    for (name, theirs, factor) in [
        ("objectness", "loss_objectness", 1.15),
        ("proposal_box", "loss_rpn_box_reg", 2.0),
    ] {
        let mean = records.iter().map(|it| it.losses[name]).sum::<f64>() / 20.0;
        let ratio = mean / reference[theirs].as_f64().unwrap();
        assert!(
            (1.0 / factor..factor).contains(&ratio),
            "{name} is {ratio} times torchvision's"
        );
    }
}
