//! Each example program, on the least input that reaches its kernels.

use std::env;

use tripod_examples_testing::{Ran, skip};

use crate::{Folder, json};

const PHOTO: &[u8] = include_bytes!("../../../../docs/pictures/faces.jpg");

#[track_caller]
fn run(folder: &Folder, program: &str, arguments: &str, launches: &[&str]) -> Ran {
    let mut command = folder.command(&format!("{arguments} --device toy"));
    let ran = Ran::of(command.env("TOY_PROGRAM", program)).ends(0, &["on toy (simulated"]);
    folder.assert_launched(launches);
    ran
}

#[test]
fn quickstart() {
    let folder = Folder::new();
    folder.write("photo.jpg", PHOTO);
    run(&folder, "quickstart", "photo.jpg --radius 1", &["toy blur"]);
}

#[test]
fn particles() {
    let arguments = "--particles 64 --seconds 0.01";
    run(&Folder::new(), "particles", arguments, &["toy advance"]);
}

#[test]
fn renderer() {
    let arguments = "demo --steps 1 --size 8 --frames 0";
    run(
        &Folder::new(),
        "renderer",
        arguments,
        &["toy shade", "toy backward"],
    );
}

#[test]
fn tsne() {
    let arguments = "demo --points 40 --perplexity 3 --iterations 2";
    run(
        &Folder::new(),
        "tsne",
        arguments,
        &["toy knn", "toy descend"],
    );
}

#[test]
fn detector() {
    let folder = Folder::new();
    folder.write("photo.jpg", PHOTO);
    let boxes = serde_json::json!({
        "images": [{ "id": 1, "file_name": "photo.jpg" }],
        "annotations": [{ "id": 1, "image_id": 1, "category_id": 1, "bbox": [90, 40, 120, 120] }],
        "categories": [{ "id": 1, "name": "face" }],
    });
    folder.write("boxes.json", boxes.to_string());
    for arguments in [
        "train --train boxes.json --out run --backbone untrained --short-side 48 --head-width 16 \
         --proposals 8 --rois-per-image 8 --iterations 1",
        "detect run photo.jpg",
        "eval --truth boxes.json --checkpoint run",
    ] {
        run(
            &folder,
            "detector",
            arguments,
            &["toy conv2d", "toy roi_align"],
        );
    }
}

#[test]
fn fashion() {
    let folder = Folder::new();
    for split in ["train", "t10k"] {
        for (file, header, bytes) in [
            ("images-idx3", &[0x803u32, 1, 28, 28][..], 28 * 28),
            ("labels-idx1", &[0x801, 1], 1),
        ] {
            let header = header.iter().flat_map(|word| word.to_be_bytes());
            let contents = Vec::from_iter(header.chain(vec![1; bytes]));
            folder.write(&format!("{split}-{file}-ubyte"), contents);
        }
    }
    run(&folder, "fashion", "--data . --steps 1", &["toy adam"]);
}

#[test]
fn faces() {
    if env::var_os("TRIPOD_FACE_MODELS").is_none() {
        return skip("set TRIPOD_FACE_MODELS, as scripts/install-tools does");
    }
    let folder = Folder::new();
    folder.write("photo.jpg", PHOTO);
    let ran = run(
        &folder,
        "faces",
        "encode photo.jpg --upsample 0",
        &["toy conv2d"],
    );
    assert!(json(&ran)[0]["faces"][0]["encoding"].is_array(), "{ran:?}");
}
