//! `encode` and `match`, with the files that people really have.

use std::fs;
use std::path::Path;

use image::codecs::jpeg::JpegEncoder;
use image::{ImageEncoder as _, RgbImage, imageops};
use tripod_examples::picture;
use tripod_examples_testing::Ran;
use tripod_faces::distance;

use crate::harness::{Samples, bounds, encoding, faces, reports, text};

/// As a phone does: on its side, with an EXIF tag that says to turn it clockwise.
pub fn save_sideways(photo: &RgbImage, path: &Path) {
    let mut exif = b"II*\0\x08\0\0\0\x01\0".to_vec();
    let (orientation, short, clockwise) = (0x0112u16, 3, 6);
    exif.extend(
        [orientation, short, 1, 0, clockwise, 0, 0, 0]
            .map(u16::to_le_bytes)
            .concat(),
    );
    let mut bytes = Vec::new();
    let mut encoder = JpegEncoder::new_with_quality(&mut bytes, 95);
    encoder.set_exif_metadata(exif).unwrap();
    encoder.encode_image(&imageops::rotate270(photo)).unwrap();
    fs::write(path, bytes).unwrap();
}

#[test]
fn a_sideways_photo_is_turned_upright() {
    let Some(samples) = Samples::find() else {
        return;
    };
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("phone.jpg");
    save_sideways(&samples.photo("obama_400.png"), &path);
    let ran = samples.run(&["encode", "--upsample", "0", text(&path)]);
    let face = &reports(&ran.succeeds())[0]["faces"][0];
    let expected = samples.cnn_face("obama_400.png");
    assert_eq!(bounds(face), bounds(expected));
    assert!(distance(&encoding(face), &encoding(expected)) < 0.1);
}

#[test]
fn a_bad_photo_does_not_stop_the_rest_and_no_drawing_replaces_another() {
    let Some(samples) = Samples::find() else {
        return;
    };
    let folder = tempfile::tempdir().unwrap();
    let (name, out) = ("obama_400.png", folder.path().join("new/folder"));
    let photos = [name, "absent.png", "reference_dlib.json", name];
    let options = ["encode", "--upsample", "0", "--draw", text(&out)];
    let phrases = ["absent.png", "reference_dlib.json as a JPEG", "lack 2 of 4"];
    let ran = samples.run(&[&options[..], &photos].concat());
    assert_eq!(reports(&ran.ends(1, &phrases)).len(), 2);

    let (original, at) = (samples.photo(name), bounds(samples.cnn_face(name)));
    for drawing in ["obama_400.faces.png", "obama_400.faces-2.png"] {
        let drawing = picture::read_rgb(&out.join(drawing)).unwrap();
        let is_changed = |x: i64, y: i64| {
            let pixel = (x as u32, y as u32);
            drawing[pixel] != original[pixel]
        };
        assert!(is_changed(at.left, at.bottom) && is_changed(at.right, at.top));
        assert!(!is_changed(at.left + 5, at.top + 5) && !is_changed(0, 0));
    }
}

#[test]
fn match_names_people_and_calls_the_rest_unknown() {
    let Some(samples) = Samples::find() else {
        return;
    };
    let known = tempfile::tempdir().unwrap();
    fs::create_dir(known.path().join("Zoë, Jr.")).unwrap();
    for (sample, name) in [
        ("obama_small.jpg", "first.person.JPG"),
        ("obama-240p.jpg", "too small.jpg"),
        ("reference_dlib.json", "notes.txt"),
        ("reference_dlib.json", "._first.person.JPG"),
    ] {
        fs::copy(samples.folder.join(sample), known.path().join(name)).unwrap();
    }
    let webp = known.path().join("Zoë, Jr./2010.webp");
    samples.photo("biden_640.png").save(webp).unwrap();
    let run = |more: &[&str]| {
        samples.run(&[&["match", "--upsample", "0", text(known.path())], more].concat())
    };

    let warnings = ["too small.jpg is left out", "notes.txt is left out"];
    let ran = run(&["two_people_640.png", "astronaut.png", "coffee.png"]).ends(0, &warnings);
    let lines = Vec::from_iter(ran.stdout.lines());
    let starts = [
        "two_people_640.png: first.person (distance 0.3",
        "two_people_640.png: Zoë, Jr. (distance 0.081) from 452,52 to 531,131",
        "astronaut.png: unknown (distance 0.823) from 168,69 to 263,164",
        "coffee.png: no face",
    ];
    assert_eq!(lines.len(), starts.len());
    for (line, start) in lines.iter().zip(starts) {
        assert!(line.starts_with(start), "{line}");
    }

    let strict = run(&["two_people_640.png", "--json", "--tolerance", "0.2"]).succeeds();
    let faces = &reports(&strict)[0]["faces"];
    assert!(faces[0]["name"].is_null() && faces[0]["distance"].as_f64().unwrap() > 0.3);
    assert_eq!(faces[1]["name"], "Zoë, Jr.");
}

#[test]
fn match_refuses_a_folder_that_would_make_its_answers_wrong() {
    let Some(samples) = Samples::find() else {
        return;
    };
    let known = tempfile::tempdir().unwrap();
    let run = |folder| samples.run(&["match", folder, "astronaut.png"]);
    run("absent").ends(1, &["cannot read the folder absent"]);
    run(text(known.path())).ends(1, &["shows no face: put a picture"]);
    fs::write(known.path().join("broken.jpg"), "not a picture").unwrap();
    run(text(known.path())).ends(1, &["broken.jpg", "mend or remove"]);
}

#[test]
fn bad_usage_is_status_2() {
    for (arguments, phrase) in [
        (&["encode"][..], "<IMAGE>"),
        (&["encode", "a.jpg", "--upsample", "9"], "--upsample"),
        (
            &["match", "known", "a.jpg", "--tolerance", "nan"],
            "0 or more",
        ),
    ] {
        Ran::of(&mut faces(Path::new("."), arguments)).ends(2, &[phrase]);
    }
}
