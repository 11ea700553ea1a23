//! Against dlib 20.0.1.

use serde_json::Value;
use tripod_faces::{Descriptor, Landmarks, Predictor, chip, distance};

use crate::harness::{Samples, bounds, cpu, encoding, reports};

fn landmarks(face: &Value) -> Landmarks {
    serde_json::from_value(face["landmarks5"].clone()).unwrap()
}

/// Runs `encode` on every photo that dlib ran `method` on, and counts photos and faces.
fn compare(samples: &Samples, method: &str, options: &[&str]) -> (usize, usize) {
    let results = samples.results(method);
    let names = Vec::from_iter(results.iter().map(|(name, _)| *name));
    let ran = samples.run(&[&["encode"], options, &names].concat());
    let reports = reports(&ran.succeeds());

    let mut count = 0;
    for (report, (name, expected)) in reports.iter().zip(results) {
        assert_eq!(report["image"], name);
        let faces = report["faces"].as_array().unwrap();
        assert_eq!(faces.len(), expected.len(), "{name}");
        for (face, expected) in faces.iter().zip(expected) {
            assert_eq!(bounds(face), bounds(expected), "{name}");
            let apart = distance(&encoding(face), &encoding(expected));
            let score = face["score"].as_f64().unwrap() - expected["confidence"].as_f64().unwrap();
            println!("{name}: encodings {apart:e} apart, scores {score:e}");
            // JPEG decoders may differ by a grey level here and there.
            if name.ends_with(".png") {
                assert_eq!(face["landmarks"], expected["landmarks5"], "{name}");
                assert!(apart < 1e-4 && score.abs() < 1e-4, "{name}");
            } else {
                assert!(apart < 0.1 && score.abs() < 0.01, "{name}");
            }
            count += 1;
        }
    }
    (reports.len(), count)
}

#[test]
fn every_photo_has_dlibs_faces_and_the_coffee_has_none() {
    let Some(samples) = Samples::find() else {
        return;
    };
    let counts = compare(&samples, "cnn_upsample0", &["--upsample", "0"]);
    assert_eq!(counts, (8, 8));

    let ran = samples.run(&["encode", "coffee.png"]).succeeds();
    assert_eq!(ran.stdout, "[{\"image\":\"coffee.png\",\"faces\":[]}]\n");
}

#[test]
fn a_small_face_is_found_because_the_default_is_to_upsample() {
    let Some(samples) = Samples::find() else {
        return;
    };
    assert_eq!(compare(&samples, "cnn_upsample1", &[]), (1, 1));
}

#[test]
fn chips_are_dlibs_to_the_byte() {
    let Some(samples) = Samples::find() else {
        return;
    };
    let mut results = samples.results("cnn_upsample0");
    results.retain(|(name, faces)| name.ends_with(".png") && !faces.is_empty());
    assert_eq!(results.len(), 4);
    for (name, faces) in results {
        for face in faces {
            let expected = samples.photo(face["chip"].as_str().unwrap());
            let found = chip(&samples.photo(name), &landmarks(face));
            assert!(found == expected, "{name}");
        }
    }
}

#[test]
fn more_chips_than_one_batch_have_dlibs_encodings() {
    let Some(samples) = Samples::find() else {
        return;
    };
    let results = samples.results("cnn_upsample0");
    let faces = results.iter().flat_map(|(_, faces)| *faces);
    let faces = Vec::from_iter(faces.cycle().take(35));
    let chips = faces.iter().map(|it| it["chip"].as_str().unwrap());
    let chips = Vec::from_iter(chips.map(|name| samples.photo(name)));

    let descriptor = Descriptor::open(&samples.models, &cpu()).unwrap();
    let encodings = descriptor.encode(&chips).unwrap();
    assert_eq!(encodings.len(), 35);
    for (found, face) in encodings.iter().zip(faces) {
        assert!(distance(found, &encoding(face)) < 1e-4, "{}", face["chip"]);
    }
}

/// Those of dlib's HOG detector, which include the only face that is large enough to be filtered.
#[test]
fn other_boxes_give_dlibs_landmarks_and_encodings() {
    let Some(samples) = Samples::find() else {
        return;
    };
    let predictor = Predictor::open(&samples.models).unwrap();
    let descriptor = Descriptor::open(&samples.models, &cpu()).unwrap();
    let results = samples.results("hog_upsample1");
    assert_eq!(results.len(), 10);
    for (name, faces) in results {
        let photo = samples.photo(name);
        for face in faces {
            let chips = [chip(&photo, &landmarks(face))];
            let apart = distance(&descriptor.encode(&chips).unwrap()[0], &encoding(face));
            println!("{name}: {apart:e}");
            if name.ends_with(".png") {
                assert_eq!(predictor.landmarks(&photo, bounds(face)), landmarks(face));
                assert!(apart < 1e-4, "{name}: {apart}");
            } else {
                // Without its filtering, a large face is 0.05 away or more.
                assert!(apart < 0.03, "{name}: {apart}");
            }
        }
    }
}
