//! The quickstart, run as a user runs it.

use std::fs;
use std::io::Cursor;
use std::process::Command;

use image::codecs::jpeg::JpegEncoder;
use image::codecs::png::PngEncoder;
use image::{
    DynamicImage, GrayImage, ImageBuffer, ImageEncoder as _, ImageFormat, Luma, Rgb, RgbImage,
    Rgba, RgbaImage,
};

/// The picture that it writes, or its message.
fn quickstart(photo: &[u8], output: &str, options: &[&str]) -> Result<DynamicImage, String> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("photo"), photo).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_quickstart"));
    let ran = command
        .current_dir(&folder)
        .args(["photo", output])
        .args(options)
        .output()
        .unwrap();
    let message = String::from_utf8_lossy(&ran.stderr).into_owned();
    let files = fs::read_dir(&folder).unwrap().count();
    match (ran.status.code(), files) {
        (Some(0), 2) => Ok(image::open(folder.path().join(output)).unwrap()),
        (Some(1), 1) => Err(message),
        other => panic!("{other:?}: {message}"),
    }
}

fn png(image: impl Into<DynamicImage>) -> Vec<u8> {
    let mut bytes = Vec::new();
    image
        .into()
        .write_with_encoder(PngEncoder::new(&mut bytes))
        .unwrap();
    bytes
}

#[test]
fn a_point_spreads_into_a_bell_in_sixteen_bit_grey() {
    let point = ImageBuffer::from_fn(71, 23, |x, y| {
        Luma([if (x, y) == (63, 11) { u16::MAX } else { 0 }])
    });
    let blurred = quickstart(&png(point), "out.png", &["--radius", "3"]).unwrap();
    let bell =
        |distance: u32| f64::from(distance <= 3) * (-0.5 * f64::from(distance).powi(2)).exp();
    let area = bell(0) + 2.0 * (bell(1) + bell(2) + bell(3));
    for (x, y, pixel) in blurred.as_luma16().unwrap().enumerate_pixels() {
        let expected = 65535.0 * bell(x.abs_diff(63)) * bell(y.abs_diff(11)) / (area * area);
        assert!(
            (f64::from(pixel[0]) - expected).abs() <= 1.0,
            "{pixel:?} at {x}, {y}"
        );
    }
}

#[test]
fn edges_do_not_darken_and_the_checker_finds_nothing() {
    for (width, height) in [(1, 1), (67, 5)] {
        let flat = GrayImage::from_pixel(width, height, Luma([200]));
        let options = ["--device", "cpu:check:finite"];
        let blurred = quickstart(&png(flat.clone()), "out.png", &options).unwrap();
        assert_eq!(blurred.as_luma8(), Some(&flat));
    }
}

#[test]
fn invisible_colours_stay_invisible() {
    let colours = [Rgba([255, 0, 0, 255]), Rgba([0, 255, 0, 0])];
    let halves = png(RgbaImage::from_fn(64, 8, |x, _| colours[x as usize / 32]));
    let blurred = quickstart(&halves, "out.png", &[]).unwrap();
    let edge = blurred.as_rgba8().unwrap()[(32, 4)];
    assert!(matches!(edge.0, [255, 0, 0, 100..=128]), "{edge:?}");

    let flattened = quickstart(&halves, "out.jpg", &[]).unwrap();
    assert!(matches!(
        flattened.as_rgb8().unwrap()[(63, 4)].0,
        [250..=255, 250..=255, 250..=255]
    ));
}

#[test]
fn a_rotated_photo_comes_out_upright() {
    // One tag, Orientation, with the value 6: turn it clockwise.
    let exif = b"MM\0\x2a\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0";
    let bright_left = RgbImage::from_fn(64, 16, |x, _| Rgb([if x < 32 { 255 } else { 0 }; 3]));
    let mut jpeg = Vec::new();
    let mut encoder = JpegEncoder::new(&mut jpeg);
    encoder.set_exif_metadata(exif.to_vec()).unwrap();
    bright_left.write_with_encoder(encoder).unwrap();

    let blurred = quickstart(&jpeg, "out.png", &[]).unwrap().into_luma8();
    assert_eq!(blurred.dimensions(), (16, 64));
    assert!(blurred[(8, 0)][0] > 250 && blurred[(8, 63)][0] < 5);
}

#[test]
fn webp_bmp_and_tiff_give_what_png_gives() {
    let image = RgbImage::from_fn(19, 7, |x, y| Rgb([13 * x as u8, 40 * y as u8, 9]));
    let wanted = quickstart(&png(image.clone()), "out.png", &[]).unwrap();
    for format in [ImageFormat::WebP, ImageFormat::Bmp, ImageFormat::Tiff] {
        let mut file = Cursor::new(Vec::new());
        image.write_to(&mut file, format).unwrap();
        let blurred = quickstart(file.get_ref(), "out.png", &[]).unwrap();
        assert!(blurred == wanted, "{format:?}");
    }
}

#[test]
fn zeros_get_a_warning_if_they_replace_a_part_of_a_jpeg() {
    let folder = tempfile::tempdir().unwrap();
    let warns = |jpeg: &[u8]| {
        fs::write(folder.path().join("photo"), jpeg).unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_quickstart"));
        let ran = command.current_dir(&folder).arg("photo").output().unwrap();
        assert!(ran.status.success(), "{ran:?}");
        String::from_utf8_lossy(&ran.stderr).contains("warning: photo is damaged")
    };
    // The zeros are too few for the rest of the picture at low quality, and too many at high.
    for quality in [20, 100] {
        let noise = GrayImage::from_fn(160, 160, |x, y| Luma([(x * x * y + y * y * 7) as u8]));
        let mut jpeg = Vec::new();
        let encoder = JpegEncoder::new_with_quality(&mut jpeg, quality);
        noise.write_with_encoder(encoder).unwrap();
        let (half, end) = (jpeg.len() / 2, jpeg.len() - 2);
        let padded = [&jpeg[..end], &[0; 2000], &jpeg[end..]].concat();
        assert!(!warns(&jpeg) && !warns(&padded));
        for zeros in [half..end, half..jpeg.len()] {
            jpeg[zeros].fill(0);
            assert!(warns(&jpeg), "{quality}");
        }
    }

    // An optimising encoder gives a flat block two codes of one zero bit: 4,096 blocks in 1,024 bytes.
    let huffman = |class: u8| [&[0xff, 0xc4, 0, 20, class, 1][..], &[0; 16]].concat();
    let flat = |frame: u8, scans: &[&[u8]]| {
        let head = [
            &[0xff, 0xd8, 0xff, 0xdb, 0, 67, 0][..],
            &[1; 64],
            &[0xff, frame, 0, 11, 8, 2, 0, 2, 0, 1, 1, 0x11, 0],
            &huffman(0),
            &huffman(0x10),
        ];
        [head.concat(), scans.concat(), vec![0xff, 0xd9]].concat()
    };
    let scan = |first: u8, last: u8| [0xff, 0xda, 0, 8, 1, 1, 0, first, last, 0];
    assert!(!warns(&flat(0xc0, &[&scan(0, 63), &[0; 1024]])));
    // In a progressive one, zeros are sound only among the means, which other scans follow.
    let (means, rest) = (scan(0, 0), scan(1, 63));
    assert!(!warns(&flat(0xc2, &[&means, &[0; 512], &rest, &[0; 8]])));
    assert!(warns(&flat(0xc2, &[&means, &[0; 1000]])));
    assert!(warns(&flat(0xc2, &[&means, &[0; 512], &rest, &[0; 1000]])));
}

#[test]
fn a_failure_names_its_cause_and_leaves_no_file() {
    let photo = png(GrayImage::new(40, 40));
    for (photo, output, device, cause) in [
        (
            &photo[..photo.len() / 2],
            "out.png",
            "cpu",
            "cannot read photo",
        ),
        (b"not a picture", "out.png", "cpu", "as a JPEG, PNG, WebP"),
        (&photo, "out.doc", "cpu", "must end in .png or .jpg"),
        (
            &photo,
            "nowhere/out.png",
            "cpu",
            "its folder does not exist",
        ),
        (&photo, "out.png", "tpu", "there is no device `tpu`"),
    ] {
        let message = quickstart(photo, output, &["--device", device]).unwrap_err();
        assert!(message.contains(cause), "{message}");
    }
}
