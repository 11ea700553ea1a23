//! The canvas that the detector reads: the photo at every scale, packed side by side.
//!
//! For a 24-megapixel photo it would take over 4 GB, so it is painted one rectangle at a time.
//! Levels that fit in one buffer are kept. Each larger one is worked out from the photo again where
//! it is wanted, in blocks.

mod layout;

use anyhow::Result;
use image::RgbImage;
use tripod::Buffer;
use tripod_tensor::{Device, Tensor};

use crate::geometry::Rect;
pub(crate) use layout::Layout;

tripod::kernels!(mod kernels = "src/pyramid/paint.wgsl");

const PIXEL_BYTES: i64 = 3 * size_of::<f32>() as i64;

/// A rectangle of a level or of the canvas, as three planes.
struct Patch {
    area: Rect,
    planes: Buffer<f32>,
}

/// Pixels of a level, and the corner of the patch where they go.
#[derive(Clone, Copy)]
struct Stroke {
    level: usize,
    area: Rect,
    corner: [i64; 2],
}

pub(crate) struct Pyramid<'a> {
    device: &'a Device,
    photo: &'a RgbImage,
    means: [f32; 3],
    layout: &'a Layout,
    /// The side of the photo's largest square that is worked on at once.
    block_side: f64,
    kept: Vec<Option<Patch>>,
}

impl<'a> Pyramid<'a> {
    /// No level or block takes more than `buffer_bytes`.
    pub fn new(
        device: &'a Device,
        photo: &'a RgbImage,
        means: [f32; 3],
        layout: &'a Layout,
        buffer_bytes: i64,
    ) -> Result<Self> {
        let mut pyramid = Self {
            device,
            photo,
            means,
            layout,
            // Well below the limit, which leaves room for margins and keeps a block in the cache.
            block_side: ((buffer_bytes / PIXEL_BYTES) as f64).sqrt() / 4.0,
            kept: layout.levels.iter().map(|_| None).collect(),
        };
        for level in 0..layout.levels.len() {
            let area = pyramid.extent(level);
            if area.area() * PIXEL_BYTES <= buffer_bytes {
                pyramid.kept[level] = Some(pyramid.patch(level, area, Self::paint)?);
            }
        }
        Ok(pyramid)
    }

    /// A rectangle of the canvas, as `[1, 3, height, width]`.
    pub fn canvas(&self, area: Rect) -> Result<Tensor> {
        let mut patch = self.blank(area)?;
        for (level, &place) in self.layout.levels.iter().enumerate() {
            let shared = place.intersection(area);
            if shared.area() > 0 {
                let stroke = Stroke {
                    level,
                    area: shared.within(place),
                    corner: shared.within(area).origin(),
                };
                self.paint(stroke, &mut patch)?;
            }
        }
        let [width, height] = area.size().map(|side| side as usize);
        let shape = [1, 3, height, width];
        Ok(Tensor::from_buffer(self.device, patch.planes, shape)?)
    }

    fn extent(&self, level: usize) -> Rect {
        Rect::at([0, 0], self.layout.levels[level].size())
    }

    fn blank(&self, area: Rect) -> Result<Patch> {
        let planes = self.device.raw().alloc(3 * area.area() as usize)?;
        Ok(Patch { area, planes })
    }

    fn patch(
        &self,
        level: usize,
        area: Rect,
        paint: fn(&Self, Stroke, &mut Patch) -> Result<()>,
    ) -> Result<Patch> {
        let (mut patch, corner) = (self.blank(area)?, [0, 0]);
        let stroke = Stroke {
            level,
            area,
            corner,
        };
        paint(self, stroke, &mut patch)?;
        Ok(patch)
    }

    fn paint(&self, stroke: Stroke, target: &mut Patch) -> Result<()> {
        if let Some(source) = &self.kept[stroke.level] {
            let job = stroke.job(source.area, target);
            let call = kernels::copy(job, &mut target.planes, &source.planes);
            return Ok(self.device.launch(call.over(job.size))?);
        }
        if let Some(Some(source)) = self.kept[..stroke.level].last() {
            return self.shrink(stroke, source, target);
        }
        let side = (self.block_side / layout::RATIO.powi(stroke.level as i32)).ceil() as i64;
        for area in stroke.area.tiles([side, side]) {
            let offset = area.within(stroke.area).origin();
            let block = Stroke {
                area,
                corner: [0, 1].map(|axis| stroke.corner[axis] + offset[axis]),
                ..stroke
            };
            self.paint_from_photo(block, target)?;
        }
        Ok(())
    }

    /// Works through every larger level, on only the pixels that `stroke` depends on.
    fn paint_from_photo(&self, stroke: Stroke, target: &mut Patch) -> Result<()> {
        let Some(larger) = stroke.level.checked_sub(1) else {
            return self.normalise(stroke, target);
        };
        let [x_step, y_step] = self.step(stroke.level);
        // The same product as in the kernel, so the same first neighbour.
        let under = |along: i64, step: f32| (along as f32 * step) as i64;
        let needed = Rect {
            left: under(stroke.area.left, x_step),
            top: under(stroke.area.top, y_step),
            right: under(stroke.area.right, x_step) + 1,
            bottom: under(stroke.area.bottom, y_step) + 1,
        };
        // A device may round that product the other way.
        let needed = needed.grown(1).intersection(self.extent(larger));
        let source = self.patch(larger, needed, Self::paint_from_photo)?;
        self.shrink(stroke, &source, target)
    }

    fn normalise(&self, stroke: Stroke, target: &mut Patch) -> Result<()> {
        let job = stroke.job(stroke.area, target);
        let ([left, top], [width, height]) = (
            job.first.map(|it| it as usize),
            job.size.map(|it| it as usize),
        );
        let (pixels, _) = self.photo.as_chunks();
        let rows = pixels.chunks_exact(self.photo.width() as usize);
        let mut words = Vec::with_capacity(width * height);
        for row in rows.skip(top).take(height) {
            let word = |&[red, green, blue]: &[u8; 3]| u32::from_le_bytes([red, green, blue, 0]);
            words.extend(row[left..][..width].iter().map(word));
        }
        let rgb = self.device.stream().upload(&words)?;
        let call = kernels::normalise(job, &mut target.planes, &rgb, self.means);
        Ok(self.device.launch(call.over(job.size))?)
    }

    fn shrink(&self, stroke: Stroke, source: &Patch, target: &mut Patch) -> Result<()> {
        let (job, step) = (stroke.job(source.area, target), self.step(stroke.level));
        let call = kernels::shrink(job, &mut target.planes, &source.planes, step);
        Ok(self.device.launch(call.over(job.size))?)
    }

    /// How far apart a level's pixels lie in the one before, with the corners aligned.
    fn step(&self, level: usize) -> [f32; 2] {
        let [from, to] = [level - 1, level].map(|level| self.layout.levels[level].size());
        [0, 1].map(|axis| (from[axis] - 1) as f32 / (to[axis] - 1).max(1) as f32)
    }
}

impl Stroke {
    fn job(self, source: Rect, target: &Patch) -> kernels::Job {
        let words = |pair: [i64; 2]| pair.map(|it| it as u32);
        kernels::Job {
            size: words(self.area.size()),
            corner: words(self.corner),
            picture_size: words(target.area.size()),
            source_size: words(source.size()),
            source_corner: words(source.origin()),
            first: words(self.area.origin()),
        }
    }
}
