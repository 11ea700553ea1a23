//! Where each level of the pyramid lies on the canvas.

use std::iter;

use crate::geometry::{Point, Rect};

/// Each level is this much larger than the next.
pub(super) const RATIO: f64 = 1.2;
const MIN_HEIGHT: i64 = 5;
/// Blank pixels between levels, and round them all.
const GAP: i64 = 10;
const MARGIN: i64 = 11;

/// dlib's packing: large levels go down the left edge, and small ones back up the right edge.
pub(crate) struct Layout {
    pub canvas: Rect,
    /// The photo comes first.
    pub levels: Vec<Rect>,
}

impl Layout {
    pub fn new([width, height]: [i64; 2]) -> Self {
        let sizes: Vec<[i64; 2]> = iter::successors(Some([width, height]), |size| {
            let [width, height] = size.map(|side| side * 5 / 6);
            (width > 0 && height >= MIN_HEIGHT).then_some([width, height])
        })
        .collect();
        let total = sizes.iter().map(|size| size[1] + GAP).sum::<i64>() - 2 * GAP;

        let mut levels: Vec<Rect> = Vec::new();
        let mut used = 0;
        for &size in &sizes {
            let fits_beside = |last: &Rect| size[0] + GAP + last.size()[0] <= width;
            if levels.last().is_some_and(fits_beside) && 2 * (used - height) >= total - height {
                break;
            }
            levels.push(Rect::at([MARGIN, MARGIN + used], size));
            used += size[1] + GAP;
        }

        let mut bottom = MARGIN + used - GAP;
        let canvas = Rect::at([0, 0], [width + 2 * MARGIN, bottom + MARGIN]);
        for &size in &sizes[levels.len()..] {
            let level = Rect::at([MARGIN + width - size[0], bottom - size[1]], size);
            if level.intersection(levels[0]).area() > 0 {
                break;
            }
            levels.push(level);
            bottom -= size[1] + GAP;
        }
        Self { canvas, levels }
    }

    /// The pixels of the photo that a square on the canvas stands for.
    pub fn to_photo(&self, centre: Point, reach: f64) -> Rect {
        let distance = |level: &usize| self.levels[*level].distance_to(centre);
        let nearest = (0..self.levels.len()).min_by(|a, b| distance(a).total_cmp(&distance(b)));
        let level = nearest.unwrap_or_default();
        let centre = centre - self.levels[level].origin().into();
        Rect::between([-reach, reach].map(|reach| {
            let corner = centre + Point::new(reach, reach);
            (0..level).fold(corner, |point, _| point * RATIO + Point::new(0.3, 0.3))
        }))
    }
}
