//! Files and pictures.

use std::fs;

use image::codecs::png::PngEncoder;
use image::{DynamicImage, ImageBuffer, ImageEncoder as _, LumaA, Rgb, RgbImage};
use tripod_examples::{files, picture, text};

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
fn an_old_encoding_is_guessed_and_named_and_lost_letters_are_reported() {
    let decode = |bytes: &[u8], named| {
        let (text, remark) = text::decode("f".as_ref(), bytes, named, "mend it");
        (text.into_owned(), remark.unwrap_or_default())
    };
    for (name, word) in [
        ("windows-1252", "Größe"),
        ("windows-1252", "naïve"),
        ("windows-1252", "£5"),
        ("windows-1251", "собака"),
        ("GBK", "自行车行人汽车"),
    ] {
        let text = format!("a,b\r\n1,{word}\r\n");
        let (found, remark) = decode(&text::encoding(name).unwrap().encode(&text).0, None);
        assert_eq!(found, text);
        let wanted =
            format!("read as {name}, in which line 2 has `{word}`; if that is wrong, mend it");
        assert!(remark.ends_with(&wanted), "{remark}");
        assert_eq!(decode(text.as_bytes(), None).1, "");
    }
    let (mostly, remark) = decode(b"b\xc3\xa4r\ncaf\xe9", None);
    assert!(mostly.starts_with("bär") && remark.starts_with("warning: line 2"));
    let (marked, utf8) = (b"\xef\xbb\xbfa\ncaf\xe9", text::encoding("utf-8").ok());
    for (_, remark) in [decode(marked, None), decode(&marked[3..], utf8)] {
        assert!(
            remark.starts_with("warning: line 2 of f is not UTF-8"),
            "{remark}"
        );
    }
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

#[cfg(unix)]
#[test]
fn a_pipe_is_written_to_and_not_replaced() {
    use std::io::Read as _;
    use std::os::fd::AsRawFd as _;

    let (mut reader, writer) = std::io::pipe().unwrap();
    files::write(format!("/dev/fd/{}", writer.as_raw_fd()).as_ref(), "text").unwrap();
    let mut read = [0; 4];
    reader.read_exact(&mut read).unwrap();
    assert_eq!(&read, b"text");
}
