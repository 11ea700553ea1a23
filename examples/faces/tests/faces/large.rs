//! Photos that do not fit in one buffer.

use std::fs;

use image::{RgbImage, imageops};
use indicatif::ProgressBar;
use tripod_examples_testing::has_device;
use tripod_faces::Detector;
use tripod_tensor::Device;

use crate::harness::{Samples, assert_same_detections, cpu, detect, models};
use crate::models::patched;

#[test]
fn tiles_change_no_result() {
    assert_tiles_agree_with_one_piece_on_cpu(&cpu());
}

#[test]
#[ignore = "slow on a software adapter"]
fn tiles_change_no_result_on_wgpu() {
    if has_device("wgpu") {
        assert_tiles_agree_with_one_piece_on_cpu(&Device::open("wgpu").unwrap());
    }
}

fn assert_tiles_agree_with_one_piece_on_cpu(device: &Device) {
    let Some(samples) = Samples::find() else {
        return;
    };
    // With a higher bias in its last layer, the detector reports boxes all over the canvas.
    let folder = tempfile::tempdir().unwrap();
    let model = fs::read(samples.models.join(Detector::FILE)).unwrap();
    let eager = patched(&model, b"\x98\x34\x7d\xbe", &1.5f32.to_le_bytes());
    fs::write(folder.path().join(Detector::FILE), eager).unwrap();
    let detector = Detector::open(folder.path(), &cpu()).unwrap();

    let photo = imageops::crop_imm(&samples.photo("astronaut.png"), 0, 0, 451, 333).to_image();
    let whole = detect(&detector, &photo, 0);
    assert!(whole.len() > 30, "{}", whole.len());

    // The first two levels are too large to keep in this much.
    let mut detector = Detector::open(folder.path(), device).unwrap();
    detector.limit_buffers(1 << 20);
    let bar = ProgressBar::hidden();
    let tiled = detector.detect(&photo, 0, &bar).unwrap();
    assert!(bar.position() > 50, "{}", bar.position());
    assert_same_detections(&tiled, &whole);
}

#[test]
fn tiny_and_thin_photos_have_no_face() {
    let Some(models) = models() else { return };
    let mut detector = Detector::open(&models, &cpu()).unwrap();
    detector.limit_buffers(1 << 20);
    for (width, height) in [
        (1, 1),
        (2, 7),
        (7, 7),
        (9, 40),
        (1, 700),
        (900, 1),
        (900, 7),
    ] {
        for upsamplings in [0, 1] {
            let photo = RgbImage::from_pixel(width, height, [90; 3].into());
            assert!(detect(&detector, &photo, upsamplings).is_empty());
        }
    }
}

#[test]
fn the_checker_finds_no_bug_in_painting_the_pyramid() {
    let Some(models) = models() else { return };
    let detector = Detector::open(&models, &Device::open("cpu:check").unwrap()).unwrap();
    let photo = RgbImage::from_pixel(35, 11, [90; 3].into());
    assert!(detect(&detector, &photo, 0).is_empty());
}

#[test]
fn too_much_upsampling_is_refused_before_it_starts() {
    let Some(models) = models() else { return };
    let detector = Detector::open(&models, &cpu()).unwrap();
    let found = detector.detect(&RgbImage::new(2000, 1500), 4, &ProgressBar::hidden());
    let message = found.unwrap_err().to_string();
    assert!(message.contains("limit of 500 million pixels"), "{message}");
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "takes three trillion operations"]
fn a_rotated_photo_of_24_megapixels_takes_under_2_gib() {
    use std::time::Duration;

    use tripod_faces::distance;

    use crate::command::save_sideways;
    use crate::harness::{bounds, encoding, text};

    let Some(samples) = Samples::find() else {
        return;
    };
    // One face of about 700 pixels, and one of 48 that would be lost if the photo were shrunk.
    let astronaut = samples.photo("astronaut.png");
    let mut photo = RgbImage::from_pixel(4000, 6000, [120, 130, 140].into());
    let copies = [(4000, [0, 0]), (256, [3500, 5600])];
    for (side, [x, y]) in copies {
        let copy = imageops::resize(&astronaut, side, side, imageops::CatmullRom);
        imageops::replace(&mut photo, &copy, x, y);
    }
    let folder = tempfile::tempdir().unwrap();
    let [path, output] = ["phone.jpg", "output"].map(|name| folder.path().join(name));
    save_sideways(&photo, &path);

    let mut command = samples.command(&["encode", text(&path), "--draw", text(folder.path())]);
    command.stdout(fs::File::create(&output).unwrap());
    let (mut child, mut peak_kib) = (command.spawn().unwrap(), 0u64);
    while child.try_wait().unwrap().is_none() {
        let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
        if let Some((_, rest)) = status.split_once("VmHWM:") {
            peak_kib = rest.split_whitespace().next().unwrap().parse().unwrap();
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    assert!(child.wait().unwrap().success());
    println!("peak memory: {} MiB", peak_kib >> 10);
    assert!((100 << 10..2 << 20).contains(&peak_kib));

    let reports: serde_json::Value = serde_json::from_slice(&fs::read(output).unwrap()).unwrap();
    let faces = reports[0]["faces"].as_array().unwrap();
    let expected = samples.cnn_face("astronaut.png");
    for (side, [x, y]) in copies {
        let nose = |axis: usize| expected["landmarks5"][4][axis].as_i64().unwrap();
        let [nose_x, nose_y] = [0, 1].map(|axis| nose(axis) * i64::from(side) / 512);
        let face = faces.iter().find(|face| {
            let at = bounds(face);
            (at.left..at.right).contains(&(x + nose_x))
                && (at.top..at.bottom).contains(&(y + nose_y))
        });
        let apart = distance(&encoding(face.unwrap()), &encoding(expected));
        println!("at {side} pixels, of {} faces: {apart} apart", faces.len());
        // Nearer than two photographs of one person are.
        assert!(apart < 0.3);
    }
}
