//! Data sets as they really come, and what is said of bad ones before training starts.

use std::fs;

use image::codecs::jpeg::JpegEncoder;
use image::{DynamicImage, ImageEncoder as _, imageops};
use serde_json::json;
use tripod_examples_testing::data;

use crate::harness::{Folder, TINY, annotations, photo, read_json};

/// Stored on its side, with the EXIF tag that turns it upright.
fn rotated_jpeg(index: u32) -> Vec<u8> {
    let exif = b"II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0\x06\0\0\0\0\0\0\0";
    let mut bytes = Vec::new();
    let mut encoder = JpegEncoder::new(&mut bytes);
    encoder.set_exif_metadata(exif.to_vec()).unwrap();
    imageops::rotate270(&photo(index))
        .write_with_encoder(encoder)
        .unwrap();
    bytes
}

#[test]
fn trains_on_every_kind_of_image_in_cvats_layout() {
    let folder = Folder::new();
    let mut truth = annotations();
    let path = |index: u32| folder.path(&format!("images/default/{index}.png"));
    folder.write("images/default/sub/a b.c.jpg", rotated_jpeg(3));
    truth["images"][3]["file_name"] = json!("sub\\a b.c.jpg");
    DynamicImage::from(photo(0))
        .into_luma8()
        .save(path(0))
        .unwrap();
    DynamicImage::from(photo(1))
        .into_rgba8()
        .save(path(1))
        .unwrap();
    DynamicImage::from(photo(2))
        .into_rgb16()
        .save(path(2))
        .unwrap();
    // One without boxes, from a tool that ignores EXIF.
    let empty = json!({"id": 9, "file_name": "sub/a b.c.jpg", "width": 48, "height": 64});
    truth["images"].as_array_mut().unwrap().push(empty);
    folder.write(
        "annotations/instances_default.json",
        format!("\u{feff}{truth}"),
    );

    let file = "annotations/instances_default.json";
    let train = TINY.replace("data/boxes.json", file);
    let ran = folder.run(&format!("{train} --val {file} --iterations 2"));
    ran.ends(0, &["4 images", "red, blue", "read unrotated"]);
}

#[test]
fn names_every_problem_of_both_sets_before_training() {
    let folder = Folder::with_data();
    let mut truth = annotations();
    let mut add = |list: &str, entry| truth[list].as_array_mut().unwrap().push(entry);
    add("images", json!({"id": 10, "file_name": "gone.png"}));
    add("images", json!({"id": 11, "file_name": "cut.png"}));
    add("images", json!({"id": 12, "file_name": "cut.jpg"}));
    add(
        "images",
        json!({"id": 13, "file_name": "0.png", "width": 640, "height": 480}),
    );
    add("images", json!({"id": 1, "file_name": "0.png"}));
    let entry = |id: u32, image: u32, category: u32, bbox: &[f64]| json!({"id": id, "image_id": image, "category_id": category, "bbox": bbox});
    add("annotations", entry(20, 0, 3, &[5.0, 5.0, -4.0, 9.0]));
    add("annotations", entry(21, 0, 3, &[70.0, 5.0, 4.0, 9.0]));
    add("annotations", entry(22, 0, 3, &[0.1, 0.2, 0.3, 0.4]));
    add("annotations", entry(23, 0, 3, &[]));
    add("annotations", entry(24, 99, 3, &[1.0, 1.0, 9.0, 9.0]));
    add("annotations", entry(25, 0, 3, &[50.0, 5.0, 60.0, 9.0]));
    folder.write("data/boxes.json", truth.to_string());
    for (name, whole) in [
        ("cut.png", folder.read("data/0.png")),
        ("cut.jpg", rotated_jpeg(0)),
    ] {
        folder.write(&format!("data/{name}"), &whole[..whole.len() - 60]);
    }
    let mut val = annotations();
    val["annotations"][2]["category_id"] = json!(5);
    folder.write("data/val.json", val.to_string());

    let train = format!("{TINY} --val data/val.json --iterations 1");
    let problems = [
        "11 problems",
        "gone.png is missing",
        "cut.png",
        "cut.jpg",
        "is 64 by 48, but its boxes are for 640 by 480",
        "two images have the id 1",
        "annotation 20 in 0.png, [5.0, 5.0, -4.0, 9.0], has no area",
        "annotation 21 in 0.png, [70.0, 5.0, 4.0, 9.0], lies outside",
        "not fractions",
        "annotation 23 has no `bbox`",
        "annotation 24 has image_id 99",
        "annotation 25 in 0.png, [50.0, 5.0, 60.0, 9.0], reaches past",
        "val.json: annotation 2 has category_id 5",
    ];
    folder
        .run(&train)
        .ends(1, &problems)
        .ends(1, &["--skip-bad"]);
    assert!(!folder.path("run").exists());
    folder
        .run(&format!("{train} --skip-bad"))
        .ends(0, &problems);
}

#[test]
fn refuses_a_set_with_nothing_to_learn() {
    let folder = Folder::with_data();
    let ran = folder.run(&format!("{TINY} --train-images photos"));
    ran.ends(1, &["none of the 4 images", "photos", "--train-images"]);
    let mut truth = annotations();
    truth["annotations"] = json!([]);
    folder.write("data/boxes.json", truth.to_string());
    folder.run(TINY).ends(1, &["has no boxes"]);
}

#[test]
fn trains_on_each_tools_export() {
    let Some(exports) = data("coco-exports") else {
        return;
    };
    for (name, classes) in [
        ("roboflow_chess_valid.json", "12 classes"),
        ("cvat_potato_instances_default.json", "Early_blight"),
        ("labelme_converted_terrain.json", "human, car"),
        ("datumaro_instances_val.json", "1 class"),
    ] {
        // The exports come without images, so one blank of each size stands in for them.
        let folder = Folder::new();
        folder.write("data/boxes.json", fs::read(exports.join(name)).unwrap());
        for image in read_json(&exports.join(name))["images"].as_array().unwrap() {
            let [width, height] = ["width", "height"].map(|it| image[it].as_u64().unwrap() as u32);
            let blank = folder.path(&format!("{width}x{height}.png"));
            if !blank.exists() {
                image::GrayImage::new(width, height).save(&blank).unwrap();
            }
            let name = format!("data/{}", image["file_name"].as_str().unwrap());
            fs::hard_link(blank, folder.path(&name)).unwrap();
        }
        folder
            .run(&format!("{TINY} --iterations 1"))
            .ends(0, &[classes]);
    }
}
