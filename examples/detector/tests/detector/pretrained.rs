//! Models from transformers and torchvision: detecting with them, and fine-tuning them.

use std::fs;

use serde_json::{Value, json};
use tripod_examples_testing::{Ran, data};
use tripod_tensor::Device;
use tripod_tensor::weights::Reader;

use crate::devices::assert_same_detections;
use crate::harness::{Folder, TINY, assert_near, numbers};
use crate::peers::{self, recorded};

const TUNE: &str = "train --train data/boxes.json --out run";

/// `wanted` has rows of a category, a score and four corners, which the best detections must match.
#[track_caller]
fn assert_detected(folder: &Folder, wanted: &Value, score_tolerance: f64, pixels: f64) {
    let found = folder.json("detections/detections.json");
    for (index, wanted) in wanted.as_array().unwrap().iter().map(numbers).enumerate() {
        let found = &found[index];
        let head = numbers(&json!([found["category_id"], found["score"]]));
        assert_near(&head, &wanted[..2], score_tolerance);
        let [x, y, width, height] = numbers(&found["bbox"])[..] else {
            panic!("{found}")
        };
        assert_near(&[x, y, x + width, y + height], &wanted[2..], pixels);
    }
}

fn folder_with_detr() -> Folder {
    let folder = Folder::with_data();
    peers::save_detr(&folder.path("models/detr"));
    peers::picture(100, 70)
        .save(folder.path("photo.png"))
        .unwrap();
    folder
}

fn weight(folder: &Folder, file: &str, name: &str) -> Vec<f32> {
    let file = Reader::open(folder.path(file)).unwrap();
    let tensor = file.tensor(&Device::open("cpu").unwrap(), name).unwrap();
    tensor.to_vec().unwrap()
}

#[test]
fn detr_from_the_hub_finds_what_transformers_finds() {
    let Some(photo) = data("faces/coffee.png") else {
        return;
    };
    let folder = Folder::new();
    let ran = Ran::of(folder.command("detect facebook/detr-resnet-50").arg(photo)).succeeds();
    assert!(ran.stdout.contains("1 cup"), "{}", ran.stdout);
    image::open(folder.path("detections/coffee-boxes.png")).unwrap();
    assert_detected(&folder, &recorded("coffee"), 1e-3, 0.1);
}

#[test]
fn a_folder_or_its_weights_stand_for_a_detr() {
    let folder = folder_with_detr();
    for model in ["models/detr", "models/detr/model.safetensors"] {
        let ran = folder
            .run(&format!("detect {model} photo.png --min-score 0"))
            .succeeds();
        assert!(
            ran.stdout.contains(" cat") || ran.stdout.contains(" dog"),
            "{}",
            ran.stdout
        );
        assert_detected(&folder, &recorded("detr")["detections"], 1e-4, 0.021);
    }
    folder
        .run("detect models/detr photo.png --nms 0")
        .succeeds();
    let kept = folder
        .json("detections/detections.json")
        .as_array()
        .unwrap()
        .len();
    assert!((1..6).contains(&kept), "{kept}");
}

#[test]
fn shards_in_the_hubs_cache_need_no_network() {
    let (folder, commit) = (folder_with_detr(), "0".repeat(40));
    let snapshot = format!("hub/models--acme--detr/snapshots/{commit}");
    folder.write("hub/models--acme--detr/refs/main", commit);
    for (file, copy) in [
        ("config.json", "config.json"),
        ("preprocessor_config.json", "preprocessor_config.json"),
        ("model.safetensors", "shard.safetensors"),
    ] {
        folder.write(
            &format!("{snapshot}/{copy}"),
            folder.read(&format!("models/detr/{file}")),
        );
    }
    let mut places = recorded("detr")["shapes"].take();
    places
        .as_object_mut()
        .unwrap()
        .values_mut()
        .for_each(|it| *it = json!("shard.safetensors"));
    let index = json!({"weight_map": places}).to_string();
    folder.write(&format!("{snapshot}/model.safetensors.index.json"), index);
    let mut command = folder.command("detect acme/detr photo.png");
    Ran::of(command.envs([("HF_HUB_OFFLINE", "1"), ("HF_HUB_CACHE", "hub")])).succeeds();
    assert_detected(&folder, &recorded("detr")["detections"], 1e-4, 0.021);
}

#[test]
fn a_detr_that_cannot_be_run_says_why() {
    let folder = folder_with_detr();
    for (file, key, value, message) in [
        (
            "config",
            "model_type",
            json!("yolos"),
            "`model_type` = \"yolos\"",
        ),
        (
            "config",
            "backbone_config",
            json!({"hidden_act": "gelu"}),
            "hidden_act",
        ),
        ("config", "dilation", json!(true), "`dilation` = true"),
        ("config", "encoder_layers", json!(1e9 as u64), "config.json"),
        (
            "config",
            "encoder_layers",
            json!(2),
            "missing `encoder.layers.1.",
        ),
        (
            "config",
            "decoder_attention_heads",
            json!(0),
            "0 equal heads",
        ),
        ("config", "d_model", json!(40000), "misshapen"),
        (
            "preprocessor_config",
            "resample",
            json!(3),
            "`resample` = 3",
        ),
        (
            "preprocessor_config",
            "image_std",
            json!([1, 0, 1]),
            "`image_std`",
        ),
        (
            "preprocessor_config",
            "do_resize",
            json!("no"),
            "preprocessor_config.json",
        ),
    ] {
        let path = format!("models/detr/{file}.json");
        let (before, mut changed) = (folder.read(&path), folder.json(&path));
        changed[key] = value;
        folder.write(&path, changed.to_string());
        folder
            .run("detect models/detr photo.png")
            .ends(1, &[message]);
        folder.write(&path, before);
    }
    folder
        .run("detect models photo.png")
        .ends(1, &["has neither"]);
    fs::remove_file(folder.path("models/detr/model.safetensors")).unwrap();
    folder
        .run("detect models/detr photo.png")
        .ends(1, &["none of model.safetensors"]);
    for (model, message) in [
        ("models/dter", "write models/dter@main"),
        ("acme/dter", "acme/dter is no file or folder"),
        ("models/dter@main", "not in the cache"),
    ] {
        let mut command = folder.command(&format!("detect {model} photo.png"));
        Ran::of(command.env("HF_HUB_OFFLINE", "1")).ends(1, &[message]);
    }
}

#[test]
fn detr_is_fine_tuned_with_a_new_class_head_and_resumes_exactly() {
    let folder = folder_with_detr();
    let mut config = folder.json("models/detr/config.json");
    config["dropout"] = json!(0.1);
    folder.write("models/detr/config.json", config.to_string());
    folder.write("configs/tune.toml", "from = '../models/detr'\nwarmup = 0");
    let tune = format!("{TUNE} configs/tune.toml");
    for (flag, message) in [
        ("--pyramid", "`pyramid` cannot be set with `from`"),
        ("--proposals 5", "DETR has no"),
    ] {
        folder.run(&format!("{tune} {flag}")).ends(1, &[message]);
    }

    folder.run(&format!("{tune} --iterations 2")).succeeds();
    let (start, tuned) = (
        "models/detr/model.safetensors",
        "run/checkpoint.safetensors",
    );
    let change = |name: &str| {
        let pairs = weight(&folder, start, name)
            .into_iter()
            .zip(weight(&folder, tuned, name));
        pairs.map(|(a, b)| (a - b).abs()).fold(0.0, f32::max)
    };
    // Each of AdamW's two steps moves a weight by at most about the learning rate.
    assert!((1e-4..2.1e-4).contains(&change("bbox_predictor.layers.0.weight")));
    assert!(change("class_labels_classifier.weight") > 0.1);

    let unbroken = folder.read(tuned);
    fs::remove_dir_all(folder.path("run")).unwrap();
    folder.run(&format!("{tune} --iterations 1")).succeeds();
    fs::remove_dir_all(folder.path("models")).unwrap();
    folder
        .run("train --resume --out run --iterations 2")
        .succeeds();
    assert!(folder.read(tuned) == unbroken);
    folder
        .run("train --resume --out run --iterations 3 --precision bf16")
        .succeeds();

    let ran = folder.run("detect run data/1.png --min-score 0").succeeds();
    assert!(
        ran.stdout.contains(" red") || ran.stdout.contains(" blue"),
        "{}",
        ran.stdout
    );
    assert_same_detections(&folder, &folder.path("data/1.png"));
}

#[test]
fn torchvisions_faster_rcnn_finds_the_same_under_new_and_old_keys() {
    let folder = Folder::with_data();
    peers::picture(150, 31)
        .save(folder.path("photo.png"))
        .unwrap();
    let old = |name: &str| match name.split('.').collect::<Vec<_>>()[..] {
        ["backbone", "fpn", blocks, level, "0", part] => {
            format!("module.backbone.fpn.{blocks}.{level}.{part}")
        }
        _ => format!("module.{}", name.replace("head.conv.0.0.", "head.conv.")),
    };
    peers::save_weights(
        "faster_rcnn",
        &folder.path("new.safetensors"),
        str::to_owned,
    );
    peers::save_weights("faster_rcnn", &folder.path("old.safetensors"), old);
    for (file, key) in [
        ("new", "detections"),
        ("old", "detections with an epsilon of 0"),
    ] {
        folder
            .run(&format!("detect {file}.safetensors photo.png"))
            .succeeds();
        assert_detected(&folder, &recorded("faster_rcnn")[key], 1e-4, 0.021);
    }

    // Its labels are ids, even where the categories' names are other numbers.
    let ids = json!({
        "images": [{"id": 5, "file_name": "photo.png"}],
        "categories": [{"id": 2, "name": "1"}, {"id": 3, "name": "2"}],
    });
    folder.write("digits.json", ids.to_string());
    let ran = folder.run("detect new.safetensors photo.png --ids digits.json");
    ran.ends(0, &["no class names", "leaves them out: LABEL_1"]);
    assert_detected(&folder, &recorded("faster_rcnn")["detections"], 1e-4, 0.021);

    folder
        .run(&format!("{TUNE} --from old.safetensors --short-side 48 --proposals 8 --iterations 1 --val data/boxes.json"))
        .succeeds();
    let tuned = "run/checkpoint.safetensors";
    // The stem is frozen, and the class head is new.
    assert!(
        weight(&folder, tuned, "backbone.conv1.weight")
            == weight(&folder, "new.safetensors", "backbone.body.conv1.weight")
    );
    assert!(
        weight(&folder, tuned, "head.cls_score.bias")
            != weight(
                &folder,
                "new.safetensors",
                "roi_heads.box_predictor.cls_score.bias"
            )
    );
    // The settings that were saved can be used again, and so can the run.
    folder
        .run("train run/resolved-config.toml --out again")
        .succeeds();
    folder
        .run("train --train data/boxes.json --from run --out third --iterations 1")
        .succeeds();
}

#[test]
fn a_pyramid_is_trained_and_gives_the_same_detections_on_every_device() {
    let folder = Folder::with_data();
    folder
        .run(&format!("{TINY} --pyramid --anchor-sizes 16,32"))
        .ends(1, &["one for each of its 5 levels"]);
    folder
        .run(&format!("{TINY} --pyramid --iterations 5 --long-side 32"))
        .succeeds();
    assert_eq!(
        weight(
            &folder,
            "run/checkpoint.safetensors",
            "fpn.layer_blocks.3.bias"
        )
        .len(),
        128
    );
    folder
        .run("train --resume --out run --pyramid=false")
        .ends(1, &["`pyramid` cannot change"]);
    assert_same_detections(&folder, &folder.path("data/1.png"));
}
