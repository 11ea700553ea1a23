//! Model files that are missing, cut short, foreign or hostile.

use std::fs;
use std::path::Path;

use image::RgbImage;
use tripod_examples_testing::Ran;
use tripod_faces::{Descriptor, Detector, Predictor, Rect, chip};

use crate::harness::{cpu, faces, models};

const FILES: [&str; 3] = [Detector::FILE, Predictor::FILE, Descriptor::FILE];

/// The message for a file called `name` that holds `bytes`.
fn refusal(name: &str, bytes: &[u8]) -> Option<String> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join(name), bytes).unwrap();
    let message = open(folder.path(), name)?;
    assert!(
        message.contains(&format!("{name} is not dlib's")),
        "{message}"
    );
    Some(message)
}

fn open(folder: &Path, name: &str) -> Option<String> {
    let error = match name {
        Detector::FILE => Detector::open(folder, &cpu()).err(),
        Predictor::FILE => Predictor::open(folder).err(),
        _ => Descriptor::open(folder, &cpu()).err(),
    };
    error.map(|error| format!("{error:#}"))
}

#[track_caller]
fn assert_refused(name: &str, bytes: &[u8], cause: &str) {
    let message = refusal(name, bytes).expect("the file is refused");
    assert!(message.contains(cause), "{message}");
}

/// With the first `old` replaced.
pub fn patched(bytes: &[u8], old: &[u8], new: &[u8]) -> Vec<u8> {
    let at = bytes.windows(old.len()).position(|it| it == old).unwrap();
    [&bytes[..at], new, &bytes[at + old.len()..]].concat()
}

#[test]
fn a_missing_file_says_where_to_get_it() {
    let folder = tempfile::tempdir().unwrap();
    let phrases = [Detector::FILE, "is missing", "face_recognition_models"];
    Ran::of(&mut faces(folder.path(), &["encode", "photo.jpg"])).ends(1, &phrases);
    for name in FILES {
        assert!(open(folder.path(), name).unwrap().contains("pip install"));
    }
}

#[test]
fn a_foreign_file_is_refused() {
    for name in FILES {
        assert_refused(name, b"", "cut short, after 0 bytes");
        assert_refused(name, b"<!DOCTYPE html>", "no number starts at byte 0");
        assert_refused(name, b"BZh91AY&SY", "bunzip2");
    }
    let folder = tempfile::tempdir().unwrap();
    let huge = fs::File::create(folder.path().join(Predictor::FILE)).unwrap();
    huge.set_len(1 << 32).unwrap();
    let message = open(folder.path(), Predictor::FILE).unwrap();
    assert!(message.contains("larger than 64 MiB"), "{message}");

    let Some(models) = models() else { return };
    let detector = fs::read(models.join(Detector::FILE)).unwrap();
    let cause = "has `loss_mmod_`, where `loss_metric_2` belongs";
    assert_refused(Descriptor::FILE, &detector, cause);
    assert_refused(Predictor::FILE, &detector, "for a matrix's size");
    let longer = [&detector[..], b"\n"].concat();
    assert_refused(Detector::FILE, &longer, "goes on after the model's end");
}

#[test]
fn a_file_that_is_cut_anywhere_is_refused() {
    let Some(models) = models() else { return };
    for name in FILES {
        let bytes = fs::read(models.join(name)).unwrap();
        for length in (0..400)
            .step_by(3)
            .chain([bytes.len() / 3, bytes.len() - 1])
        {
            let cause = format!("cut short, after {length} bytes");
            assert_refused(name, &bytes[..length], &cause);
        }
    }
}

#[test]
fn huge_lengths_and_bad_values_are_refused() {
    let Some(models) = models() else { return };
    let [detector, predictor] =
        [Detector::FILE, Predictor::FILE].map(|name| fs::read(models.join(name)).unwrap());
    let (huge, billion) = (b"\x08\0\0\0\0\0\0\0\x40", b"\x04\0\xca\x9a\x3b");

    let name = patched(&detector, b"\x01\x0aloss", &[huge, &b"loss"[..]].concat());
    assert_refused(Detector::FILE, &name, "for a name's length");
    // The first tensor's dimensions, and then those of the first that is skipped.
    let dimensions = [&b"\x01\x02"[..], &billion.repeat(4)].concat();
    let first = b"\x01\x02\x02\xc0\x04\x01\x01\x01\x01\x01\x01";
    let weights = patched(&detector, first, &dimensions);
    assert_refused(Detector::FILE, &weights, "where 1216 belong");
    let skipped = patched(&detector, b"\x01\x02\x01\0\x01\0\x01\0\x01\0", &dimensions);
    assert_refused(Detector::FILE, &skipped, "cut short");
    let nan = patched(&detector, b"\xb1\x0c\x35\xbb", &f32::NAN.to_le_bytes());
    assert_refused(Detector::FILE, &nan, "not finite");

    let trees = patched(&predictor, b"\x02\xf4\x01", huge);
    assert_refused(Predictor::FILE, &trees, "the number of trees");
    let sample = patched(&predictor, b"\x02\x5a\x01", b"\x02\x20\x03");
    assert_refused(Predictor::FILE, &sample, "800 for a sample");
}

#[test]
fn no_damaged_byte_of_a_header_causes_a_panic() {
    let Some(models) = models() else { return };
    let mut bytes = fs::read(models.join(Detector::FILE)).unwrap();
    let mut refused = 0;
    for at in (0..160).chain(bytes.len() - 100..bytes.len()) {
        let flip = [0x80, 0x07, 0xff][at % 3];
        bytes[at] ^= flip;
        refused += usize::from(refusal(Detector::FILE, &bytes).is_some());
        bytes[at] ^= flip;
    }
    // The rest only change a value.
    assert!(refused > 130, "{refused}");
}

#[test]
fn wild_landmarks_give_a_black_chip() {
    let white = RgbImage::from_pixel(40, 30, [255; 3].into());
    let (far, low) = (i32::MAX.into(), i32::MIN.into());
    let apart = [[far, 0], [low, far], [0, low], [far, far], [low, low]];
    for landmarks in [[[5, 5]; 5], [[low, far]; 5], apart] {
        assert!(chip(&white, &landmarks).iter().all(|&value| value == 0));
    }

    let Some(models) = models() else { return };
    let outside = Rect {
        left: -500,
        top: -500,
        right: -400,
        bottom: -400,
    };
    let landmarks = Predictor::open(&models).unwrap().landmarks(&white, outside);
    assert!(chip(&white, &landmarks).iter().all(|&value| value == 0));
}
