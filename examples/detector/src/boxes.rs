//! The geometry of boxes: overlap, anchors, and the offsets that the network predicts.

use tripod_tensor::{DType, Device, Result, Tensor};

/// Left, top, right and bottom, in pixels.
pub type Rect = [f32; 4];

/// An anchor's height over its width.
pub const ASPECT_RATIOS: [f32; 3] = [0.5, 1.0, 2.0];

pub fn size([left, top, right, bottom]: Rect) -> [f32; 2] {
    [right - left, bottom - top]
}

/// False for NaN too.
pub fn has_area(rect: Rect) -> bool {
    size(rect).iter().all(|&side| side >= 1e-3)
}

fn area(rect: Rect) -> f32 {
    size(rect).map(|side| side.max(0.0)).iter().product()
}

/// The areas of the intersection and of the union.
fn overlap(a: Rect, b: Rect) -> [f32; 2] {
    let both = area([
        a[0].max(b[0]),
        a[1].max(b[1]),
        a[2].min(b[2]),
        a[3].min(b[3]),
    ]);
    [both, area(a) + area(b) - both]
}

pub fn iou(a: Rect, b: Rect) -> f32 {
    let [both, either] = overlap(a, b);
    both / either
}

/// The IoU, less the share of the box round both that neither covers. So it still falls as boxes that
/// do not touch move apart.
pub fn generalised_iou(a: Rect, b: Rect) -> f32 {
    let [both, either] = overlap(a, b);
    let hull = area([
        a[0].min(b[0]),
        a[1].min(b[1]),
        a[2].max(b[2]),
        a[3].max(b[3]),
    ]);
    both / either + either / hull - 1.0
}

/// The side of a square of the same area.
pub fn side(rect: Rect) -> f32 {
    area(rect).sqrt()
}

/// The box after its picture is resized from one width and height to another.
pub fn rescale(rect: Rect, from: [f32; 2], to: [f32; 2]) -> Rect {
    std::array::from_fn(|it| rect[it] / from[it % 2] * to[it % 2])
}

/// Every size and aspect ratio at every cell of a feature map, row by row. The strides are down
/// and across.
pub fn anchors([height, width]: [usize; 2], strides: [usize; 2], sizes: &[usize]) -> Vec<Rect> {
    let halves = |ratio: f32| {
        let half = move |size: &usize| {
            [1.0 / ratio, ratio].map(|it| (*size as f32 * it.sqrt() / 2.0).round())
        };
        sizes.iter().map(half)
    };
    let halves = Vec::from_iter(ASPECT_RATIOS.into_iter().flat_map(halves));
    let at_cell = |cell: usize| {
        let [x, y] = [cell % width * strides[1], cell / width * strides[0]].map(|it| it as f32);
        halves
            .iter()
            .map(move |[across, down]| [x - across, y - down, x + across, y + down])
    };
    (0..height * width).flat_map(at_cell).collect()
}

/// At least three powers of two, which span the 2nd to the 98th percentile of `sides`.
pub fn anchor_sizes(mut sides: Vec<f32>) -> Vec<usize> {
    sides.sort_by(f32::total_cmp);
    let exponent = |percent: usize| {
        let side = sides.get(sides.len() * percent / 100).unwrap_or(&64.0);
        side.log2().round().clamp(3.0, 11.0) as u32
    };
    let last = exponent(98).max(exponent(50) + 1).max(5);
    (exponent(2).min(last - 2)..=last)
        .map(|it| 1 << it)
        .collect()
}

pub fn upload(device: &Device, rects: &[Rect]) -> Result<Tensor> {
    Tensor::from_slice(device, rects.as_flattened(), [rects.len(), 4])
}

pub fn download(rects: &Tensor) -> Result<Vec<Rect>> {
    Ok(rects.to_vec()?.as_chunks().0.to_vec())
}

/// Encodes a box as offsets from a reference box: the shift of the centre, in units of the
/// reference's sides, and the logarithms of the ratios of their sides. The weights bring the four
/// to about the same size.
pub struct BoxCoder {
    pub centre_weight: f32,
    pub size_weight: f32,
}

impl BoxCoder {
    pub fn encode(&self, from: Rect, to: Rect) -> [f32; 4] {
        let (old, new) = (size(from), size(to));
        let shift = |i: usize| {
            (to[i] + new[i] / 2.0 - from[i] - old[i] / 2.0) / old[i] * self.centre_weight
        };
        let log_ratio = |i: usize| (new[i] / old[i]).ln() * self.size_weight;
        [shift(0), shift(1), log_ratio(0), log_ratio(1)]
    }

    /// The inverse, on the device, clipped to an image's width and height. Both tensors end in an
    /// axis of 4, and broadcast.
    pub fn decode(&self, from: &Tensor, offsets: &Tensor, within: [f32; 2]) -> Result<Tensor> {
        let (low, high) = (from.narrow(-1, 0, 2)?, from.narrow(-1, 2, 2)?);
        // In mixed precision they have too few digits for a position.
        let offsets = offsets.cast(DType::F32)?;
        let size = high.sub(&low)?;
        let shift = offsets
            .narrow(-1, 0, 2)?
            .mul_add(1.0 / self.centre_weight, 0.5)?;
        let centre = shift.mul_add(&size, &low)?;
        // An untrained network could otherwise overflow the exponential.
        let log_ratio = offsets
            .narrow(-1, 2, 2)?
            .div(self.size_weight)?
            .minimum(62.5f32.ln())?;
        let half = log_ratio.exp()?.mul(size.mul(0.5)?)?;
        let limits = Tensor::new(from.device(), [within[0], within[1], within[0], within[1]])?;
        Tensor::cat(&[centre.sub(&half)?, centre.add(&half)?], -1)?.clamp(0, limits)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decoding_undoes_encoding_and_clips() -> Result<()> {
        let (device, offsets) = (
            Device::open("cpu")?,
            BoxCoder {
                centre_weight: 10.0,
                size_weight: 5.0,
            },
        );
        let (from, to) = ([10.0, 20.0, 30.0, 60.0], [5.0, 40.0, 45.0, 80.0]);
        let encoded = offsets.encode(from, to);
        assert_eq!(encoded, [2.5, 5.0, 5.0 * 2f32.ln(), 0.0]);
        let both = upload(&device, &[encoded, [0.0, 0.0, 1e9, 1e9]])?;
        let decoded =
            download(&offsets.decode(&upload(&device, &[from])?, &both, [50.0, 90.0])?)?;
        assert!(iou(decoded[0], to) > 0.9999, "{decoded:?}");
        assert_eq!(decoded[1], [0.0, 0.0, 50.0, 90.0]);
        Ok(())
    }

    #[test]
    fn anchors_are_torchvisions() {
        let anchors = anchors([2, 3], [16; 2], &[32]);
        assert_eq!(anchors.len(), 18);
        assert_eq!(anchors[0], [-23.0, -11.0, 23.0, 11.0]);
        assert_eq!(anchors[16], [16.0, 0.0, 48.0, 32.0]);
    }

    #[test]
    fn anchor_sizes_follow_the_boxes() {
        assert_eq!(anchor_sizes(vec![30.0, 33.0, 35.0]), [16, 32, 64]);
        assert_eq!(
            anchor_sizes(vec![17.0, 50.0, 50.0, 240.0]),
            [16, 32, 64, 128, 256]
        );
        assert_eq!(anchor_sizes(vec![0.1]), [8, 16, 32]);
    }
}
