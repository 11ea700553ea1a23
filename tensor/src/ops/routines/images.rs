//! Padded copies of a batch of images, so that no microkernel has to test for an edge.

use std::ops::{Deref, Range};

use tripod::Result;

use super::axes::{Blocks, strided_offsets};
use super::microkernels::{Panels, Strided};
use super::words::Words;
use super::{Host, MAX_WORKSPACE_WORDS};

/// The shape of a batch of images. Pairs are `[height, width]`.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub batch: usize,
    pub channels: usize,
    pub size: [usize; 2],
}

/// A batch of images in NCHW order.
#[derive(Clone, Copy)]
pub(super) struct Images<'a> {
    pub words: Words<'a>,
    pub shape: Shape,
}

/// The zeros before the first row and column, and the size with all the zeros included.
#[derive(Clone, Copy)]
pub(super) struct Padding {
    pub before: [usize; 2],
    pub size: [usize; 2],
}

impl Shape {
    pub fn of(self, words: Words) -> Images {
        Images { words, shape: self }
    }

    pub fn area(&self) -> usize {
        self.size[0] * self.size[1]
    }

    pub fn len(&self) -> usize {
        self.batch * self.channels * self.area()
    }

    /// Whether a padded copy is affordable. A huge dilation can make it large and nearly all zeros.
    pub fn can_pad(&self, padding: Padding) -> bool {
        let area = padding.size[0].saturating_mul(padding.size[1]);
        let len = area.saturating_mul(self.batch * self.channels);
        len <= MAX_WORKSPACE_WORDS && len / 16 <= self.len().max(1 << 20)
    }
}

impl Deref for Images<'_> {
    type Target = Shape;

    fn deref(&self) -> &Shape {
        &self.shape
    }
}

impl Images<'_> {
    /// Calls `work` with the images padded. `can_pad` must allow that.
    pub fn with_padding(
        self,
        host: &Host,
        padding: Padding,
        work: impl FnOnce(Images) -> Result<()>,
    ) -> Result<()> {
        if padding.size == self.size {
            return work(self);
        }
        let planes = self.batch * self.channels;
        let area = padding.size[0] * padding.size[1];
        host.with_workspace(planes * area, |words| {
            let (width, bands) = (self.size[1], self.bands(host, planes));
            let (tasks, cost) = ([bands.count(), planes, 1], 8 * area / bands.count());
            host.for_each_task(tasks, cost, [], |[band, plane, _], []| {
                let from = self.words.skip(plane * self.area());
                let to = words.skip(plane * area);
                self.pad_rows(bands.get(band), to, padding, 1, |row, to| {
                    to.first(width).copy_from(from.skip(row * width));
                });
            })?;
            let size = padding.size;
            work(Shape { size, ..self.shape }.of(words))
        })
    }

    /// Calls `work` with the images padded and blocked by channel (NCHWc): each pixel holds one
    /// vector of channels, and there is a plane for each such block.
    pub fn with_channel_blocks(
        self,
        host: &Host,
        padding: Padding,
        work: impl FnOnce(Words) -> Result<()>,
    ) -> Result<()> {
        let lanes = host.microkernels.lanes();
        let groups = self.channels.div_ceil(lanes);
        let area = padding.size[0] * padding.size[1] * lanes;
        host.with_workspace(area * self.batch * groups, |words| {
            let (width, pixels) = (self.size[1], strided_offsets(self.size[1], 1));
            let bands = self.bands(host, groups * self.batch);
            host.for_each_task(
                [bands.count(), groups, self.batch],
                8 * area / bands.count(),
                [],
                |[band, group, image], []| {
                    let from = self
                        .words
                        .skip((image * self.channels + group * lanes) * self.area());
                    let to = words.skip((image * groups + group) * area);
                    let channels = lanes.min(self.channels - group * lanes);
                    self.pad_rows(bands.get(band), to, padding, lanes, |row, to| {
                        let from = Strided {
                            words: from.skip(row * width),
                            rows: &pixels,
                            column_stride: self.area(),
                        };
                        let to = Panels {
                            words: to,
                            width: lanes,
                            stride: 0,
                        };
                        host.microkernels.pack(from, to, channels);
                    });
                },
            )?;
            work(words)
        })
    }

    /// Cuts the rows into bands, so that even a few planes give every thread work.
    fn bands(&self, host: &Host, planes: usize) -> Blocks {
        Blocks::about(host.balanced(1, planes), self.size[0], 1)
    }

    /// In a plane whose pixels have `depth` words, zeroes the padding that follows each of `rows`,
    /// and that before the plane's first row. It calls `copy` for each row.
    fn pad_rows(
        &self,
        rows: Range<usize>,
        to: Words,
        padding: Padding,
        depth: usize,
        copy: impl Fn(usize, Words),
    ) {
        let start = |row| match row < self.size[0] {
            true => ((row + padding.before[0]) * padding.size[1] + padding.before[1]) * depth,
            false => padding.size[0] * padding.size[1] * depth,
        };
        if rows.start == 0 {
            to.first(start(0)).fill_zero();
        }
        for row in rows {
            let padded_row = to.first(start(row + 1)).skip(start(row));
            copy(row, padded_row);
            padded_row.skip(self.size[1] * depth).fill_zero();
        }
    }
}
