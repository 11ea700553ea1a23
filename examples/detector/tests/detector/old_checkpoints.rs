//! Every release must find the same objects with a checkpoint of format 1. Do not edit it.

use std::fs;

use serde_json::{Value, json};
use tripod_tensor::nn::{ResNet, Store};
use tripod_tensor::optim::{Optimizer, Sgd};
use tripod_tensor::train::Checkpoint;
use tripod_tensor::{Device, Result, Rng, Tensor};

use crate::harness::{Folder, assert_near, numbers};

const CONFIG: &str = r#"
device = "cpu"
train = "../data/boxes.json"
train_images = "../data"
val = "../data/boxes.json"
val_images = "../data"
skip_bad = false
out = "."
backbone = "untrained"
short_side = 48
long_side = 84
anchor_sizes = [24]
head_width = 8
proposals = 8
iterations = 1
batch_size = 2
rois_per_image = 8
optimizer = "sgd"
learning_rate = 0.001
warmup = 30
weight_decay = 0.0001
flip = true
seed = 0
eval_every = 20
eval_images = 16
checkpoint_every = 20
"#;

const LAYERS: [(&str, &[usize]); 9] = [
    ("rpn.conv", &[256, 256, 3, 3]),
    ("rpn.cls_logits", &[3, 256, 1, 1]),
    ("rpn.bbox_pred", &[12, 256, 1, 1]),
    ("head.fc6", &[8, 7 * 7 * 256]),
    ("head.norm6", &[8]),
    ("head.fc7", &[8, 8]),
    ("head.norm7", &[8]),
    ("head.cls_score", &[3, 8]),
    ("head.bbox_pred", &[12, 8]),
];

fn metadata(version: u32) -> Value {
    json!({
        "detector_version": version,
        "architecture": {
            "backbone": {"depth": 18, "is_pretrained": false},
            "classes": [{"id": 3, "name": "red"}, {"id": 7, "name": "blue"}],
            "anchor_sizes": [24],
            "head_width": 8,
            "resize": {"short_side": 48, "long_side": 84},
            "proposals": 8,
        },
        "config": CONFIG,
    })
}

fn folder_with_run(version: u32) -> Result<Folder> {
    let (device, mut rng) = (Device::open("cpu")?, Rng::new(0));
    let mut noise = |shape: &[usize]| {
        let inputs = shape[1..].iter().product::<usize>() as f32;
        Tensor::randn(&device, shape, &mut rng)?.div(inputs.sqrt())
    };
    let store = Store::new(&device, 0);
    ResNet::backbone(&store.scope("backbone"), 18, 3)?;
    let mut filters = store.named_parameters();
    filters.retain(|(_, it)| it.tensor().rank() == 4);
    filters.sort_by(|a, b| a.0.cmp(&b.0));
    for (_, filter) in filters {
        filter.set(&noise(filter.tensor().shape())?)?;
    }
    for (name, shape) in LAYERS {
        store.scope(name).buffer("weight", &noise(shape)?)?;
        store
            .scope(name)
            .buffer("bias", &noise(&shape[..1])?.mul(0.1)?)?;
    }
    let (folder, optimizer) = (
        Folder::with_data(),
        Optimizer::new(store.parameters(), Sgd::new(0.0))?,
    );
    fs::create_dir(folder.path("run")).unwrap();
    let path = folder.path("run/checkpoint.safetensors");
    Checkpoint::save(path, &store, &optimizer, &metadata(version))?;
    Ok(folder)
}

#[test]
fn format_1_detects_and_resumes() -> Result<()> {
    let folder = folder_with_run(1)?;
    folder.run("detect run data/1.png").succeeds();
    let best = &folder.json("detections/detections.json")[0];
    let found = numbers(&json!([best["category_id"], best["score"], best["bbox"]]));
    // What the first release found.
    assert_near(&found[..2], &[7.0, 0.491], 1e-3);
    assert_near(&found[2..], &[0.0, 9.42, 64.0, 38.58], 0.05);
    folder
        .run("train --resume --out run")
        .ends(0, &["resuming from step 0"]);
    Ok(())
}

#[test]
fn a_newer_format_is_named() -> Result<()> {
    let ran = folder_with_run(2)?.run("detect run data/1.png");
    ran.ends(1, &["format 2", "upgrade"]);
    Ok(())
}
