//! Padded copies of a batch of images, so that no routine has to test for an edge.

use super::Twins;
use super::axes::steps;
use super::routines::{Panels, Strided};
use crate::memory::Words;

/// Images as tensors hold them. Pairs are `[height, width]`.
#[derive(Clone, Copy)]
pub(super) struct Images<'a> {
    pub words: Words<'a>,
    pub batch: usize,
    pub channels: usize,
    pub size: [usize; 2],
}

/// Zeros before the first row and column, and the size with those after the last as well.
#[derive(Clone, Copy)]
pub(super) struct Frame {
    pub before: [usize; 2],
    pub size: [usize; 2],
}

impl Images<'_> {
    pub fn area(&self) -> usize {
        self.size[0] * self.size[1]
    }

    pub fn len(&self) -> usize {
        self.batch * self.channels * self.area()
    }

    /// Calls `work` with the images in a frame. That is refused if it is nearly all padding and
    /// large, as a huge dilation can make it.
    pub fn padded(
        self,
        twins: &Twins,
        frame: Frame,
        work: impl FnOnce(Images) -> Option<()>,
    ) -> Option<()> {
        if frame.size == self.size {
            return work(self);
        }
        let planes = self.batch * self.channels;
        let area = frame.size[0].checked_mul(frame.size[1])?;
        let len = planes.checked_mul(area)?;
        if len / 16 > self.len().max(1 << 20) {
            return None;
        }
        twins.with_shared(len, |words| {
            let width = self.size[1];
            twins.each_task([planes, 1, 1], 8 * area, [], |[plane, ..], []| {
                let from = self.words.skip(plane * self.area());
                self.frame_plane(words.skip(plane * area), frame, 1, |row, to| {
                    to.first(width).copy_from(from.skip(row * width));
                });
            })?;
            work(Images {
                words,
                size: frame.size,
                ..self
            })
        })
    }

    /// Calls `work` with the images in a frame, and with a vector of channels at each pixel. There
    /// is a plane for each such group of channels.
    pub fn in_vectors(
        self,
        twins: &Twins,
        frame: Frame,
        work: impl FnOnce(Words) -> Option<()>,
    ) -> Option<()> {
        let lanes = twins.routines.lanes();
        let groups = self.channels.div_ceil(lanes);
        let area = frame.size[0]
            .checked_mul(frame.size[1])?
            .checked_mul(lanes)?;
        twins.with_shared(area.checked_mul(self.batch * groups)?, |words| {
            let (width, pixels) = (self.size[1], steps(self.size[1], 1));
            twins.each_task(
                [groups, self.batch, 1],
                8 * area,
                [],
                |[group, image, _], []| {
                    let from = self
                        .words
                        .skip((image * self.channels + group * lanes) * self.area());
                    let to = words.skip((image * groups + group) * area);
                    let channels = lanes.min(self.channels - group * lanes);
                    self.frame_plane(to, frame, lanes, |row, to| {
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
                        twins.routines.pack(from, to, channels);
                    });
                },
            )?;
            work(words)
        })
    }

    /// Zeroes the frame of a plane whose pixels have `depth` words, and has each row copied in.
    fn frame_plane(&self, to: Words, frame: Frame, depth: usize, copy: impl Fn(usize, Words)) {
        let mut done = 0;
        for row in 0..self.size[0] {
            let start = ((row + frame.before[0]) * frame.size[1] + frame.before[1]) * depth;
            to.first(start).skip(done).fill(0);
            copy(row, to.skip(start));
            done = start + self.size[1] * depth;
        }
        to.first(frame.size[0] * frame.size[1] * depth)
            .skip(done)
            .fill(0);
    }
}
