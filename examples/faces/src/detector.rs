//! Finds faces with dlib's MMOD network: seven convolutions over an image pyramid, which give a
//! score to every eighth pixel.

use std::borrow::Cow;
use std::path::Path;

use anyhow::{Result, ensure};
use image::RgbImage;
use indicatif::ProgressBar;
use tripod_tensor::{Device, Tensor};

use crate::geometry::{Point, Rect};
use crate::model::{self, Conv, Fields, NetworkFile};
use crate::pyramid::{Layout, Pyramid};
use crate::upsample::{upsample, upsampled_size};

/// Outputs, inputs and side, and the stride, of each convolution that a ReLU follows.
const HIDDEN: [([usize; 3], usize); 6] = [
    ([16, 3, 5], 2),
    ([32, 16, 5], 2),
    ([32, 32, 5], 2),
    ([45, 32, 5], 1),
    ([45, 45, 5], 1),
    ([45, 45, 5], 1),
];
const LAST: [usize; 3] = [1, 45, 9];

/// The three strided convolutions turn this many pixels a side into one cell, every `CELL_STEP`.
const CELL_SIDE: i64 = 29;
const CELL_STEP: i64 = 8;
/// The receptive field of the other four reaches this many cells each way.
const HALO: i64 = 10;
/// Pixels a side of the box that a score stands for.
const WINDOW: i64 = 80;
/// The first convolution's output is the largest tensor: 16 channels at half the size.
const CELL_BYTES: i64 = 16 * (CELL_STEP / 2).pow(2) * size_of::<f32>() as i64;

/// At 64 MiB a tile has four million pixels, of which a sixth are its halo.
const BUFFER_BYTES: u64 = 64 << 20;
/// The upsampled photo is held whole, at three bytes a pixel, and positions in it are `f32`.
const MAX_PIXELS: u64 = 500_000_000;
const MAX_SIDE: u64 = 1 << 18;

/// A face's place in a photo.
#[derive(Clone, Copy, Debug)]
pub struct Detection {
    /// Not clipped to the photo.
    pub bounds: Rect,
    /// Above 0, and about 1 for a clear face.
    pub score: f32,
}

/// dlib's CNN face detector.
pub struct Detector {
    device: Device,
    means: [f32; 3],
    hidden: Vec<Conv>,
    last: Conv,
    /// Non-maximum suppression drops a box that shares more than this of its bounding box with another.
    nms_threshold: f64,
    buffer_bytes: u64,
}

impl Detector {
    /// The name of its model file.
    pub const FILE: &str = "mmod_human_face_detector.dat";

    /// Reads [`Self::FILE`] in the folder `models`.
    pub fn open(models: &Path, device: &Device) -> Result<Self> {
        let parse = |fields: &mut Fields| Self::parse(fields, device);
        model::read(models, Self::FILE, "CNN face detector", parse)
    }

    fn parse(fields: &mut Fields, device: &Device) -> Result<Self> {
        fields.expect("the version", &[1])?;
        fields.name(&["loss_mmod_"])?;
        fields.expect("the detector's version and window", &[1, WINDOW, WINDOW])?;
        let [_, _, _, nms_threshold, ..] = fields.floats::<7>()?;

        let (mut file, means) = NetworkFile::new(fields, device, "input_rgb_image_pyramid")?;
        let mut hidden = Vec::new();
        for (shape, stride) in HIDDEN {
            hidden.push(file.normalised_conv(shape, stride)?);
            file.relu()?;
        }
        Ok(Self {
            device: device.clone(),
            means,
            hidden,
            last: file.conv(LAST, 1)?,
            nms_threshold: nms_threshold.into(),
            buffer_bytes: BUFFER_BYTES.min(device.raw().info().limits.storage_binding_bytes),
        })
    }

    /// Works in smaller tiles, so that no buffer takes more than `bytes`, which is 1 MiB at least.
    /// The results stay the same.
    pub fn limit_buffers(&mut self, bytes: u64) {
        self.buffer_bytes = self.buffer_bytes.min(bytes.max(1 << 20));
    }

    /// The faces, best first. It sees those of about 80 pixels and more, and each of `upsamplings`
    /// halves that for four times the work. `bar` counts tiles.
    pub fn detect(
        &self,
        photo: &RgbImage,
        upsamplings: u8,
        bar: &ProgressBar,
    ) -> Result<Vec<Detection>> {
        let size = checked_size(photo, upsamplings)?;
        let mut photo = Cow::Borrowed(photo);
        for _ in 0..upsamplings {
            photo = Cow::Owned(upsample(&photo));
        }

        let layout = Layout::new(size);
        let bytes = self.buffer_bytes as i64;
        let pyramid = Pyramid::new(&self.device, &photo, self.means, &layout, bytes)?;
        let cell_count = |pixels: i64| (pixels - CELL_SIDE).div_euclid(CELL_STEP) + 1;
        let cells = Rect::at([0, 0], layout.canvas.size().map(cell_count));
        let tiles = self.tiles(cells);
        bar.reset();
        bar.set_length(tiles.len() as u64);

        let mut candidates = Vec::new();
        for tile in tiles {
            // The convolutions pad with zeros. That is right at the canvas's edge, and elsewhere
            // it spoils only the halo.
            let read = tile.grown(HALO).intersection(cells);
            let scores = self.scores(pyramid.canvas(pixels_under(read))?)?;
            let rows = (read.top..).zip(scores.chunks_exact(read.size()[0] as usize));
            for (row, scores) in rows.filter(|(row, _)| (tile.top..=tile.bottom).contains(row)) {
                for (column, &score) in (read.left..).zip(scores) {
                    if score > 0.0 && (tile.left..=tile.right).contains(&column) {
                        candidates.push(([row, column], score));
                    }
                }
            }
            bar.inc(1);
        }

        candidates.sort_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
        let mut faces: Vec<Detection> = Vec::new();
        for ([row, column], score) in candidates {
            let centre = [column, row].map(|cell| CELL_STEP * cell + CELL_SIDE / 2);
            let bounds = layout.to_photo(centre.into(), (WINDOW - 1) as f64 / 2.0);
            if !faces.iter().any(|face| self.overlap(face.bounds, bounds)) {
                faces.push(Detection { bounds, score });
            }
        }
        for face in &mut faces {
            let restore = |corner| (0..upsamplings).fold(corner, |it, _| Point::halved(it));
            face.bounds = Rect::between(face.bounds.corners().map(restore));
        }
        Ok(faces)
    }

    /// The fewest tiles that fit the buffers, since each recomputes its halo.
    fn tiles(&self, cells: Rect) -> Vec<Rect> {
        let max_cells = self.buffer_bytes as i64 / CELL_BYTES;
        let border = 2 * HALO + CELL_SIDE / CELL_STEP;
        let columns = cells.tiles([max_cells.isqrt() - border, i64::from(i32::MAX)]);
        let rows = |column: Rect| {
            let [width, _] = column.size();
            let read = (width + border).min(cells.size()[0] + border - 2 * HALO);
            column.tiles([width, max_cells / read - border])
        };
        columns.into_iter().flat_map(rows).collect()
    }

    fn scores(&self, mut x: Tensor) -> Result<Vec<f32>> {
        for conv in &self.hidden {
            x = conv.forward_relu(&x, None)?;
        }
        Ok(self.last.forward(&x)?.to_vec()?)
    }

    /// dlib divides by the area of the box round both, where IoU divides by that of their union.
    fn overlap(&self, a: Rect, b: Rect) -> bool {
        a.intersection(b).area() as f64 > self.nms_threshold * a.bounding_box(b).area() as f64
    }
}

fn pixels_under(cells: Rect) -> Rect {
    Rect::at(
        cells.origin().map(|cell| CELL_STEP * cell),
        cells
            .size()
            .map(|count| CELL_STEP * (count - 1) + CELL_SIDE),
    )
}

/// The size after upsampling, if that is within the limits.
fn checked_size(photo: &RgbImage, upsamplings: u8) -> Result<[i64; 2]> {
    let (width, height) = photo.dimensions();
    ensure!(width > 0 && height > 0, "the photo has no pixels");
    let mut size = [width, height].map(u64::from);
    for done in 0..=upsamplings {
        ensure!(
            size[0].max(size[1]) <= MAX_SIDE && size[0] * size[1] <= MAX_PIXELS,
            "{width} by {height} pixels with --upsample {upsamplings} is over the limit of \
             {} million pixels, or {MAX_SIDE} a side: lower --upsample, or shrink the photo",
            MAX_PIXELS / 1_000_000
        );
        if done < upsamplings {
            size = upsampled_size(size);
        }
    }
    Ok(size.map(|side| side as i64))
}
