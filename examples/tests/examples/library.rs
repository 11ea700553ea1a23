//! Files, pictures, drawing and plots.

use std::fs;

use image::codecs::png::PngEncoder;
use image::{DynamicImage, ImageBuffer, ImageEncoder as _, LumaA, Rgb, RgbImage};
use tripod_examples::plot::{self, Panel, Series};
use tripod_examples::{draw, files, picture};

#[test]
fn text_reads_the_same_in_each_encoding_and_has_a_limit() {
    let marked = "\u{feff}größe";
    let utf16 = |unit: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(unit).collect();
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("text");
    for bytes in [
        Vec::from("größe"),
        Vec::from(marked),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
    ] {
        files::write(&path, bytes).unwrap();
        assert_eq!(files::read_text(&path, 12).unwrap(), "größe");
    }
    let refusal = files::read_text(&path, 11).unwrap_err();
    assert!(format!("{refusal:#}").contains("larger than the limit"));
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}

#[test]
fn a_rotated_translucent_sixteen_bit_picture_reads_upright_on_white() {
    let image = ImageBuffer::from_fn(2, 1, |x, _| LumaA([0, [u16::MAX, 0x3333][x as usize]]));
    let mut bytes = Vec::new();
    let mut encoder = PngEncoder::new(&mut bytes);
    let quarter_turn = b"II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0\x06\0\0\0\0\0\0\0";
    encoder.set_exif_metadata(quarter_turn.to_vec()).unwrap();
    DynamicImage::from(image)
        .write_with_encoder(encoder)
        .unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();

    assert_eq!(picture::size(file.path()).unwrap(), (1, 2));
    let read = picture::read_rgb(file.path()).unwrap();
    assert_eq!([read[(0, 0)], read[(0, 1)]], [Rgb([0; 3]), Rgb([204; 3])]);
}

#[test]
fn a_jpeg_that_is_cut_short_is_refused() {
    let file = tempfile::NamedTempFile::with_suffix(".jpg").unwrap();
    let stripes = RgbImage::from_fn(64, 64, |x, y| Rgb([(x * y) as u8; 3]));
    picture::save(file.path(), &stripes).unwrap();
    let whole = fs::read(&file).unwrap();
    fs::write(&file, [&whole[..], b"a trailer"].concat()).unwrap();
    picture::read(file.path()).unwrap();
    fs::write(&file, &whole[..whole.len() - 200]).unwrap();
    let error = picture::read(file.path()).unwrap_err();
    assert!(format!("{error:#}").ends_with("it is cut short"));
}

#[test]
fn a_dot_has_its_area_and_wild_shapes_are_cut_off() {
    let mut image = RgbImage::new(40, 40);
    draw::dot(&mut image, [20.3, 19.6], 10.0, draw::WHITE);
    let area: f32 = image.pixels().map(|it| f32::from(it[0]) / 255.0).sum();
    assert!((area - 314.16).abs() < 2.0, "{area}");

    let colour = draw::palette(0);
    draw::line(&mut image, [f32::NAN; 2], [f32::INFINITY; 2], 2.0, colour);
    draw::labelled_box(&mut image, [-1e9, -50.0, 1e9, 30.0], "猫 0.9", colour);
    assert_eq!([image[(0, 0)], image[(39, 30)]], [colour; 2]);
    assert_eq!(image[(20, 20)], draw::WHITE);
}

#[test]
fn a_chart_has_round_ticks_gaps_and_its_text_as_text() {
    let points = [[0.0, 0.31], [100.0, 0.9], [200.0, f64::NAN], [299.0, 0.5]];
    let panel = Panel {
        title: "<b> & \u{1}".into(),
        series: vec![Series::new("loss", points), Series::new("none", [])],
        y_includes: vec![0.0, 1.0],
        ..Panel::default()
    };
    let figure = plot::lines(&[panel, Panel::default()]);
    let svg = figure.to_svg();
    for part in [">&lt;b&gt; &amp;  <", ">0.0<", ">0.2<", ">1.0<", ">300<"] {
        assert!(svg.contains(part), "no {part} in {svg}");
    }
    assert!(!svg.contains("NaN"));
    assert_eq!(figure.to_picture().dimensions(), (1040, 380));
}

#[test]
fn a_scatter_plot_keeps_its_proportions() {
    let points = [[0.0, 0.0], [2.0, 1.0], [f32::NAN, 0.0]];
    let image = plot::scatter("", &points, &[0, 1, 0], &[]).to_picture();
    assert_eq!(image[(24, 618)], draw::palette(0));
    assert_eq!(image[(784, 238)], draw::palette(1));
}

#[cfg(not(unix))]
#[test]
fn writing_follows_a_link_and_keeps_permissions() {
    tripod_examples::testing::skip("it needs Unix");
}

#[cfg(unix)]
#[test]
fn writing_follows_a_link_and_keeps_permissions() {
    use std::os::unix::fs::{PermissionsExt as _, symlink};
    let folder = tempfile::tempdir().unwrap();
    let [file, link] = ["file", "link"].map(|name| folder.path().join(name));
    fs::write(&file, "old").unwrap();
    fs::set_permissions(&file, fs::Permissions::from_mode(0o600)).unwrap();
    symlink(&file, &link).unwrap();
    files::write(&link, "new").unwrap();
    assert!(link.is_symlink() && files::is_same(&link, &file));
    assert_eq!(fs::read(&file).unwrap(), b"new");
    assert_eq!(
        fs::metadata(&file).unwrap().permissions().mode() & 0o777,
        0o600
    );
}
