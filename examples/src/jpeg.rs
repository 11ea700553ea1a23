//! Damage that the JPEG decoder would paint over in silence.

use zune_jpeg::JpegDecoder;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::options::DecoderOptions;

/// A disk sector. A failed copy or download leaves at least this many zeros in a row.
const MIN_ZEROS: usize = 512;

const START_OF_SCAN: [u8; 2] = [0xff, 0xda];

pub enum Damage {
    /// The end marker is missing, and the rest of the picture would be grey.
    CutShort,
    /// This many bytes of the compressed picture have become zeros.
    Zeros(usize),
}

/// None for a sound JPEG, and for any other format.
pub fn damage(bytes: &[u8]) -> Option<Damage> {
    let mut scans = bytes.strip_prefix(&[0xff, 0xd8])?;
    let mut is_progressive = false;
    // The segments before the first scan are skipped, since a thumbnail has an end marker too.
    while let [0xff, marker @ (0xc0..=0xcf | 0xdb..=0xfe), high, low, ..] = *scans {
        is_progressive |= marker == 0xc2;
        let length = usize::from(u16::from_be_bytes([high, low]));
        scans = scans.get(2 + length..).unwrap_or_default();
    }
    let end = scans.windows(2).position(|pair| pair == [0xff, 0xd9]);
    let (mut longest, mut after, mut run) = (0, 0, 0);
    for (index, &byte) in scans[..end.unwrap_or(scans.len())].iter().enumerate() {
        run = if byte == 0 { run + 1 } else { 0 };
        if run > longest {
            (longest, after) = (run, bytes.len() - scans.len() + index + 1);
        }
    }
    if longest < MIN_ZEROS || end.is_none() && after < bytes.len() {
        return end.is_none().then_some(Damage::CutShort);
    }
    let (head, tail) = bytes.split_at(after);
    let is_sound = end.is_some()
        && match is_progressive {
            true => is_in_dc_scan(head) && tail.windows(2).any(|it| it == START_OF_SCAN),
            false => is_flat_or_padding(head, tail, longest),
        };
    (!is_sound).then_some(Damage::Zeros(longest))
}

/// Whether `head` ends in a progressive scan of the blocks' means. Only there does a flat area
/// become zeros: the other scans count empty blocks. The decoder cannot tell, as any scan may be the last.
fn is_in_dc_scan(head: &[u8]) -> bool {
    let first_coefficient = || {
        let header = &head[head.windows(2).rposition(|it| it == START_OF_SCAN)?..];
        header.get(5 + 2 * usize::from(*header.get(4)?))
    };
    first_coefficient() == Some(&0)
}

/// Of the `zeros` that end `head`: in a flat area each is needed, and in a camera's padding none is.
fn is_flat_or_padding(head: &[u8], tail: &[u8], zeros: usize) -> bool {
    let decodes_without = |count: usize| decodes(&[&head[..head.len() - count], tail].concat());
    // The first stays, since it may be the one that follows a byte of 0xff.
    decodes_without(0) && !decodes_without(MIN_ZEROS / 8) || decodes_without(zeros - 1)
}

/// In strict mode, which `image` does not offer, it is an error if the data ends before the picture.
fn decodes(bytes: &[u8]) -> bool {
    let options = DecoderOptions::default()
        .set_strict_mode(true)
        .set_max_width(usize::MAX)
        .set_max_height(usize::MAX);
    let mut decoder = JpegDecoder::new_with_options(ZCursor::new(bytes), options);
    decoder.decode().is_ok()
}
