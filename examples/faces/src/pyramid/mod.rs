//! The canvas that the detector reads: the photo at every scale, packed side by side.
//!
//! For a 24-megapixel photo it would take over 4 GB, so it is rendered one rectangle at a time.
//! Levels that fit in one buffer are cached. Each larger one is recomputed from the photo where
//! it is needed, in blocks.

mod layout;

use anyhow::Result;
use image::RgbImage;
use tripod::Buffer;
use tripod_tensor::{Device, Tensor};

use crate::geometry::Rect;
pub(crate) use layout::Layout;

tripod::kernels!(mod kernels = "src/pyramid/resample.wgsl");

const PIXEL_BYTES: i64 = 3 * size_of::<f32>() as i64;

/// A rectangle of a level or of the canvas, as three planes.
struct Patch {
    area: Rect,
    planes: Buffer<f32>,
}

/// A rectangle of a level, and the corner in the target patch that it is written to.
#[derive(Clone, Copy)]
struct Blit {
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
    cached: Vec<Option<Patch>>,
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
            cached: layout.levels.iter().map(|_| None).collect(),
        };
        for level in 0..layout.levels.len() {
            let area = pyramid.extent(level);
            if area.area() * PIXEL_BYTES <= buffer_bytes {
                pyramid.cached[level] = Some(pyramid.patch(level, area, Self::render)?);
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
                let blit = Blit {
                    level,
                    area: shared.within(place),
                    corner: shared.within(area).origin(),
                };
                self.render(blit, &mut patch)?;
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
        render: fn(&Self, Blit, &mut Patch) -> Result<()>,
    ) -> Result<Patch> {
        let (mut patch, corner) = (self.blank(area)?, [0, 0]);
        let blit = Blit {
            level,
            area,
            corner,
        };
        render(self, blit, &mut patch)?;
        Ok(patch)
    }

    fn render(&self, blit: Blit, target: &mut Patch) -> Result<()> {
        if let Some(source) = &self.cached[blit.level] {
            let params = blit.params(source.area, target);
            let call = kernels::copy(params, &mut target.planes, &source.planes);
            return Ok(self.device.launch(call.over(params.size))?);
        }
        if let Some(Some(source)) = self.cached[..blit.level].last() {
            return self.downsample(blit, source, target);
        }
        let side = (self.block_side / layout::RATIO.powi(blit.level as i32)).ceil() as i64;
        for area in blit.area.tiles([side, side]) {
            let offset = area.within(blit.area).origin();
            let block = Blit {
                area,
                corner: [0, 1].map(|axis| blit.corner[axis] + offset[axis]),
                ..blit
            };
            self.render_from_photo(block, target)?;
        }
        Ok(())
    }

    /// Works through every larger level, on only the pixels that `blit` depends on.
    fn render_from_photo(&self, blit: Blit, target: &mut Patch) -> Result<()> {
        let Some(larger) = blit.level.checked_sub(1) else {
            return self.normalise(blit, target);
        };
        let [x_step, y_step] = self.step(blit.level);
        // The kernel computes the same product to find the first source pixel.
        let under = |along: i64, step: f32| (along as f32 * step) as i64;
        let needed = Rect {
            left: under(blit.area.left, x_step),
            top: under(blit.area.top, y_step),
            right: under(blit.area.right, x_step) + 1,
            bottom: under(blit.area.bottom, y_step) + 1,
        };
        // A device may round that product the other way.
        let needed = needed.grown(1).intersection(self.extent(larger));
        let source = self.patch(larger, needed, Self::render_from_photo)?;
        self.downsample(blit, &source, target)
    }

    fn normalise(&self, blit: Blit, target: &mut Patch) -> Result<()> {
        let params = blit.params(blit.area, target);
        let ([left, top], [width, height]) = (
            params.first.map(|it| it as usize),
            params.size.map(|it| it as usize),
        );
        let (pixels, _) = self.photo.as_chunks();
        let rows = pixels.chunks_exact(self.photo.width() as usize);
        let mut words = Vec::with_capacity(width * height);
        for row in rows.skip(top).take(height) {
            let word = |&[red, green, blue]: &[u8; 3]| u32::from_le_bytes([red, green, blue, 0]);
            words.extend(row[left..][..width].iter().map(word));
        }
        let rgb = self.device.stream().upload(&words)?;
        let call = kernels::normalise(params, &mut target.planes, &rgb, self.means);
        Ok(self.device.launch(call.over(params.size))?)
    }

    fn downsample(&self, blit: Blit, source: &Patch, target: &mut Patch) -> Result<()> {
        let (params, step) = (blit.params(source.area, target), self.step(blit.level));
        let call = kernels::downsample(params, &mut target.planes, &source.planes, step);
        Ok(self.device.launch(call.over(params.size))?)
    }

    /// How far apart a level's pixels lie in the one before, with the corners aligned.
    fn step(&self, level: usize) -> [f32; 2] {
        let [from, to] = [level - 1, level].map(|level| self.layout.levels[level].size());
        [0, 1].map(|axis| (from[axis] - 1) as f32 / (to[axis] - 1).max(1) as f32)
    }
}

impl Blit {
    fn params(self, source: Rect, target: &Patch) -> kernels::Params {
        let words = |pair: [i64; 2]| pair.map(|it| it as u32);
        kernels::Params {
            size: words(self.area.size()),
            corner: words(self.corner),
            picture_size: words(target.area.size()),
            source_size: words(source.size()),
            source_corner: words(source.origin()),
            first: words(self.area.origin()),
        }
    }
}
