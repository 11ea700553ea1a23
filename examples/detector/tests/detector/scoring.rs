//! `eval` on files of detections, against pycocotools and against cases worked by hand.

use serde_json::{Value, json};
use tripod_examples_testing::{Ran, data};

use crate::harness::{Folder, annotations, assert_near, numbers, read_json};

fn eval(truth: &Value, detections: &Value) -> Ran {
    let folder = Folder::new();
    folder.write("truth.json", truth.to_string());
    folder.write("found.json", detections.to_string());
    folder.run("eval --truth truth.json --detections found.json --json")
}

#[track_caller]
fn stats(ran: Ran) -> Vec<f64> {
    numbers(&serde_json::from_str::<Value>(&ran.succeeds().stdout).unwrap()["stats"])
}

/// Every true box as a detection of score 1.
fn perfect(truth: &Value) -> Value {
    let mut detections = truth["annotations"].clone();
    for detection in detections.as_array_mut().unwrap() {
        detection["score"] = json!(1.0);
    }
    detections
}

#[test]
fn reproduces_pycocotools_on_the_reference_detections() {
    let Some(data) = data("detect") else { return };
    for (truth, run) in [
        ("bccd/val/instances_wbc.json", "bccd_wbc"),
        ("chess/val/instances.json", "chess_piece"),
    ] {
        let reference = |name: &str| data.join(format!("reference/{run}_{name}.json"));
        let mut command = Folder::new().command("eval --json --truth");
        command
            .current_dir(&data)
            .arg(truth)
            .arg("--detections")
            .arg(reference("val_detections"));
        let wanted = numbers(&read_json(&reference("training"))["val_coco_stats"]);
        assert_near(&stats(Ran::of(&mut command)), &wanted, 1e-9);
    }
}

#[test]
fn scores_each_tools_export_as_pycocotools_does() {
    let Some(exports) = data("coco-exports") else {
        return;
    };
    let reference = read_json(&exports.join("reference_pycocotools.json"));
    let mut scored = 0;
    for (name, facts) in reference["files"].as_object().unwrap() {
        // pycocotools takes a match with annotation 0 for a miss, which is not copied.
        let wanted = facts.get("same_with_annotation_ids_plus_1");
        if let Some(wanted) = wanted.or(facts.get("stats_when_ground_truth_is_submitted")) {
            let truth = read_json(&exports.join(name));
            assert_near(
                &stats(eval(&truth, &perfect(&truth))),
                &numbers(wanted),
                1e-6,
            );
            scored += 1;
        }
    }
    assert_eq!(scored, 4);
}

#[test]
fn reads_cocos_own_sample_of_results() {
    let Some(path) = data("coco-exports/pycocotools_fakebbox100_results.json") else {
        return;
    };
    let results = read_json(&path);
    let listed = |key: &str| {
        let ids = results
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it[key].as_u64());
        Vec::from_iter(
            std::collections::BTreeSet::from_iter(ids)
                .iter()
                .map(|id| json!({"id": id})),
        )
    };
    let truth = json!({
        "images": listed("image_id"), "categories": listed("category_id"), "annotations": results,
    });
    assert_near(&stats(eval(&truth, &results))[..3], &[1.0; 3], 1e-12);
}

#[test]
fn a_crowd_absorbs_detections_and_a_second_match_is_a_miss() {
    let truth = json!({
        "images": [{"id": 1}],
        "categories": [{"id": 1, "name": "a"}],
        "annotations": [
            {"image_id": 1, "category_id": 1, "bbox": [100, 0, 100, 100], "iscrowd": 1},
            {"image_id": 1, "category_id": 1, "bbox": [0, 0, 10, 10]},
            {"image_id": 1, "category_id": 1, "bbox": [0, 50, 10, 10]},
        ],
    });
    let found = |bbox: [u32; 4], score| json!({"image_id": 1, "category_id": 1, "bbox": bbox, "score": score});
    let detections = json!([
        found([110, 10, 10, 10], 0.9),
        found([130, 10, 10, 10], 0.8),
        found([0, 0, 10, 10], 0.7),
        found([0, 0, 10, 10], 0.6),
        // Its IoU is exactly 0.6, so it is a hit at three thresholds.
        found([0, 50, 10, 6], 0.5),
    ]);
    let (half, both) = (51.0 / 101.0, (51.0 + 50.0 * 2.0 / 3.0) / 101.0);
    let ap = 0.3 * both + 0.7 * half;
    let wanted = [
        ap, both, half, ap, -1.0, -1.0, 0.0, 0.65, 0.65, 0.65, -1.0, -1.0,
    ];
    assert_near(&stats(eval(&truth, &detections)), &wanted, 1e-12);
    assert_near(&stats(eval(&truth, &json!([])))[..3], &[0.0; 3], 0.0);
}

#[test]
fn reads_ids_and_numbers_in_quotes_after_a_byte_order_mark() {
    let folder = Folder::new();
    let truth = r#"{"images": [{"id": "7"}, {"id": "a.jpg", "width": null}],
        "categories": [{"id": 1.0, "name": "é"}],
        "annotations": [{"image_id": 7, "category_id": "1", "bbox": ["1", 2, 3.0, "4"], "iscrowd": false},
            {"image_id": "a.jpg", "category_id": 1, "bbox": [1, 2, 3, 4], "area": null}]}"#;
    let found = r#"[{"image_id": 7, "category_id": 1, "bbox": [1, 2, 3, 4], "score": "0.5"}]"#;
    folder.write("truth.json", format!("\u{feff}{truth}"));
    let utf16 = format!("\u{feff}{found}");
    folder.write(
        "found.json",
        Vec::from_iter(utf16.encode_utf16().flat_map(u16::to_le_bytes)),
    );
    let ran = folder
        .run("eval --truth truth.json --detections found.json")
        .succeeds();
    assert!(
        ran.stdout.contains("AR100  all      0.500"),
        "{}",
        ran.stdout
    );
}

#[test]
fn a_category_may_have_a_padded_name_a_number_or_none() {
    let mut truth = annotations();
    for (name, shown) in [(json!(" red "), "red"), (json!(5), "5"), (json!(null), "3")] {
        truth["categories"][1]["name"] = name;
        let scores: Value = serde_json::from_str(&eval(&truth, &perfect(&truth)).stdout).unwrap();
        assert_eq!(
            scores["categories"][0],
            json!({"id": 3, "name": shown, "ap": 1.0, "ap50": 1.0})
        );
    }
}

#[test]
fn says_what_is_wrong_with_the_files() {
    let truth = annotations();
    let with = |key: &str, value: Value| {
        let mut detections = perfect(&truth);
        detections[1][key] = value;
        eval(&truth, &detections)
    };
    with("image_id", json!(99)).ends(1, &["found.json", "image_id 99", "truth.json"]);
    with("category_id", json!(1)).ends(0, &["warning", "category_id 1"]);
    with("bbox", json!([1, 2, 3])).ends(1, &["found.json", "[x, y, width, height]", "line 1"]);
    with("score", json!("high")).ends(1, &["expected a number, not \"high\""]);
    eval(&perfect(&truth), &truth).ends(1, &["truth.json is a list"]);
    eval(&truth, &truth).ends(1, &["missing field `score`"]);
    let folder = Folder::new();
    folder
        .run("eval --truth truth.json")
        .ends(2, &["--detections"]);
    // Python writes this without complaint.
    folder.write("truth.json", r#"{"images": [{"id": "é", "width": NaN}]}"#);
    folder
        .run("eval --truth truth.json --detections x")
        .ends(1, &["line 1", "\"width\": NaN"]);
}
