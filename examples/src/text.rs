//! Bytes to text, in whichever encoding they were saved.

use std::borrow::Cow;
use std::path::Path;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
pub use encoding_rs::Encoding;
use encoding_rs::UTF_8;

/// How much the detector sees from the first byte that is not ASCII. It is slow.
const SAMPLE_BYTES: usize = 1 << 18;

/// The text of the file at `path`, and a remark for the user if its encoding was guessed or some of
/// it was not text. The remark ends with `remedy`.
///
/// A byte-order mark decides the encoding, or else `named` does. Failing both, chardetng guesses,
/// unless the text is mostly UTF-8.
pub fn decode<'a>(
    path: &Path,
    bytes: &'a [u8],
    named: Option<&'static Encoding>,
    remedy: &str,
) -> (Cow<'a, str>, Option<String>) {
    let known = Encoding::for_bom(bytes).map(|it| it.0).or(named);
    let (text, encoding, has_errors) = known
        .or_else(|| guess(bytes))
        .unwrap_or(UTF_8)
        .decode(bytes);
    let (path, name) = (path.display(), encoding.name());
    let remark = if has_errors {
        let (line, word) = first_word(&text, |it| it == char::REPLACEMENT_CHARACTER);
        Some(format!(
            "warning: line {line} of {path} is not {name}, so letters are lost, as in `{word}`; {remedy}"
        ))
    } else if known.is_none() && encoding != UTF_8 {
        let (line, word) = first_word(&text, |it| !it.is_ascii());
        Some(format!(
            "{path} is not UTF-8, and was read as {name}, in which line {line} has `{word}`; if \
             that is wrong, {remedy}"
        ))
    } else {
        None
    };
    (text, remark)
}

/// For a flag that names an encoding.
pub fn encoding(name: &str) -> Result<&'static Encoding, &'static str> {
    Encoding::for_label_no_replacement(name.as_bytes())
        .ok_or("give a name such as utf-8, windows-1252, windows-1251 or shift_jis")
}

/// None if there is a byte-order mark, or the text is mostly UTF-8.
pub(crate) fn guess(bytes: &[u8]) -> Option<&'static Encoding> {
    let start = Encoding::ascii_valid_up_to(bytes);
    let end = (start + SAMPLE_BYTES).min(bytes.len());
    // One stray byte rules UTF-8 out for the detector, which would then spoil every other letter.
    let parts = bytes[start..end].utf8_chunks();
    let (letters, errors) = parts.fold((0, 0), |(letters, errors), it| {
        let found = it.valid().chars().filter(|it| !it.is_ascii()).count();
        (letters + found, errors + it.invalid().len())
    });
    if letters >= errors || Encoding::for_bom(bytes).is_some() {
        return None;
    }
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(&bytes[..end], end == bytes.len());
    // A few labels are little to go on. A Western domain settles close calls for Windows-1252, the
    // commonest: without it, `naïve` is taken for Latvian and `£5` for Polish.
    Some(detector.guess(Some(b"fr"), Utf8Detection::Allow))
}

/// The first word with such a letter, and its line from 1.
fn first_word(text: &str, is_wanted: impl Fn(char) -> bool) -> (usize, String) {
    let is_gap = |it: char| it.is_control() || it.is_ascii() && !it.is_ascii_alphanumeric();
    let before = &text[..text.find(is_wanted).unwrap_or(0)];
    let start = before.trim_end_matches(|it| !is_gap(it)).len();
    let word = text[start..].chars().take_while(|&it| !is_gap(it)).take(40);
    let ends = ['\n', '\r'].map(|end| before.matches(end).count());
    (1 + ends[0].max(ends[1]), word.collect())
}
